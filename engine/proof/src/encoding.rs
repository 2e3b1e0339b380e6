//! What the bytes of every proof have in common: `header ‖ challenge ‖ salt`, and then fields whose
//! lengths follow from those and from the statement.

use picnic_scheme::shared::{SALT, Salt};

use crate::value::padding;
use crate::{Params, Rejection};

const MAGIC: [u8; 4] = *b"PNZK";
const FORMAT: u8 = 1;

pub(crate) type Header = [u8; 7];

/// The first bytes of a proof, and of each hash input. Without `params`, their places are zero.
pub(crate) fn header(params: Option<Params>) -> Header {
    let [system, level] = params.map_or([0, 0], |params| [params.system as u8, params.level as u8]);
    let [a, b, c, d] = MAGIC;
    [a, b, c, d, FORMAT, system, level]
}

/// The length of a proof before its system's own fields.
pub(crate) fn prefix_bytes(params: Params) -> usize {
    size_of::<Header>() + params.digest_bytes() + SALT
}

/// A proof whose common fields have been read.
pub(crate) struct Prefix<'a> {
    pub(crate) params: Params,
    pub(crate) challenge: &'a [u8],
    pub(crate) salt: Salt,
    pub(crate) body: &'a [u8],
}

impl<'a> Prefix<'a> {
    pub(crate) fn read(proof: &'a [u8]) -> Result<Self, Rejection> {
        let (found, rest): (&Header, _) = proof.split_first_chunk().ok_or(Rejection::NotAProof)?;
        let [magic @ .., format, _, _] = *found;
        if magic != MAGIC {
            return Err(Rejection::NotAProof);
        } else if format != FORMAT {
            return Err(Rejection::Format(format));
        }
        let params = Params::all().find(|&params| header(Some(params)) == *found);
        let params = params.ok_or(Rejection::NotAProof)?;
        let mut reader = Reader::new(rest);
        let challenge = reader.bytes(params.digest_bytes())?;
        let (salt, body) = reader.0.split_first_chunk().ok_or(Rejection::Malformed)?;
        Ok(Self {
            params,
            challenge,
            salt: *salt,
            body,
        })
    }
}

/// The one cursor over a proof's bytes.
pub(crate) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Result<&'a [u8], Rejection> {
        self.0.split_off(..len).ok_or(Rejection::Malformed)
    }

    /// Reads a string of `len` bits, whose padding must be zero.
    pub(crate) fn bits(&mut self, len: usize) -> Result<&'a [u8], Rejection> {
        let bytes = self.bytes(len.div_ceil(8))?;
        match padding(bytes, len) {
            0 => Ok(bytes),
            _ => Err(Rejection::Malformed),
        }
    }

    /// Fails if any byte is left.
    pub(crate) fn finish(self) -> Result<(), Rejection> {
        match self.0 {
            [] => Ok(()),
            _ => Err(Rejection::Malformed),
        }
    }
}
