//! The one cursor over a signature's bytes.

use crate::Error;

pub(crate) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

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
        let padding = (1 << (8 * bytes.len() - len)) - 1;
        require(bytes.last().is_none_or(|last| last & padding == 0))?;
        Ok(bytes)
    }
}

/// Rejects the signature unless `condition` holds.
pub(crate) fn require(condition: bool) -> Result<(), Error> {
    if condition {
        Ok(())
    } else {
        Err(Error::InvalidSignature)
    }
}
