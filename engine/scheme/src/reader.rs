//! The one cursor over a signature's bytes.

use picnic_simd::taint;

use crate::Error;

pub(crate) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline(always)]
    pub(crate) fn bytes(&mut self, len: usize) -> Result<&'a [u8], Error> {
        self.0.split_off(..len).ok_or(Error::InvalidSignature)
    }

    pub(crate) fn array<const LEN: usize>(&mut self) -> Result<[u8; LEN], Error> {
        self.bytes(LEN)?
            .try_into()
            .map_err(|_| Error::InvalidSignature)
    }

    /// Reads a string of `len` bits, whose padding must be zero.
    pub(crate) fn bits(&mut self, len: usize) -> Result<&'a [u8], Error> {
        let bytes = self.bytes(len.div_ceil(8))?;
        // The signer reads its own signature while that is still secret.
        require(taint::reveal_is_zero(padding(bytes, len).into()))?;
        Ok(bytes)
    }
}

/// The padding bits of `bytes`, which are empty or hold a string of `len` bits.
pub(crate) fn padding(bytes: &[u8], len: usize) -> u8 {
    let mask = (1 << (len.next_multiple_of(8) - len)) - 1;
    bytes.last().map_or(0, |last| last & mask)
}

/// Rejects the signature unless `condition` holds.
pub(crate) fn require(condition: bool) -> Result<(), Error> {
    if condition {
        Ok(())
    } else {
        Err(Error::InvalidSignature)
    }
}
