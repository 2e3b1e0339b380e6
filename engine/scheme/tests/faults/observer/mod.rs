//! Judges a signature that was released, knowing the key and the fresh bits.
//!
//! The plain provers give it every seed, tape and view that the signer should have had. It reads the
//! challenge from the signature, and compares each field with the right answer to *that* challenge.
//! It only compares: it never tries to work out a key. It calls no code of the signer or its checks.

mod kkw;
mod zkb;

use std::collections::HashSet;

use crate::plain::{self, Key, Seeding};
use crate::secrets;

/// What is wrong with a harmful signature.
pub type Harm = &'static str;

/// A signature that opens no hidden party, and whose salt, seeds and hidden tapes are right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harmless {
    /// It verifies, though a digest that no verifier can compute may be wrong.
    Valid,
    /// It does not verify.
    Invalid,
}

/// Watches the signatures of one key, message and draw of fresh bits.
pub struct Observer<'a> {
    key: &'a Key,
    message: &'a [u8],
    pub committed: Committed,
    /// Each aligned word of the key and of every seed, tape and view.
    secret_words: HashSet<[u8; 8]>,
}

pub enum Committed {
    Kkw(plain::kkw::Committed),
    Zkb(plain::zkb::Committed),
}

impl<'a> Observer<'a> {
    pub fn new(key: &'a Key, message: &'a [u8], fresh_bits: &[u8]) -> Self {
        let seeding = Seeding::Hedged(fresh_bits);
        let committed = if key.is_zkb() {
            Committed::Zkb(plain::zkb::Committed::new(key, message, seeding, None))
        } else {
            Committed::Kkw(plain::kkw::Committed::new(key, message, seeding, None))
        };
        let secret = key.secret.to_bytes();
        let mut secrets = match &committed {
            Committed::Kkw(committed) => secrets::of_kkw(committed),
            Committed::Zkb(committed) => secrets::of_zkb(committed),
        };
        secrets.push(&secret);
        let words = secrets.iter().flat_map(|secret| secret.as_chunks().0);
        Self {
            key,
            message,
            secret_words: words.copied().collect(),
            committed,
        }
    }

    /// `struck_tape` is the ZKB++ party whose tape the fault hit, if it hit one.
    pub fn judge(&self, signature: &[u8], struck_tape: Option<usize>) -> Result<Harmless, Harm> {
        let mut fields = Fields {
            rest: signature,
            secret_words: &self.secret_words,
        };
        let verdict = match &self.committed {
            Committed::Kkw(known) => kkw::judge(self.key, self.message, known, &mut fields)?,
            Committed::Zkb(known) => {
                zkb::judge(self.key, self.message, known, &mut fields, struck_tape)?
            }
        };
        if fields.rest.is_empty() {
            Ok(verdict)
        } else {
            Err("it is too long")
        }
    }
}

/// The part of a signature that is still to be judged.
struct Fields<'a> {
    rest: &'a [u8],
    secret_words: &'a HashSet<[u8; 8]>,
}

impl<'a> Fields<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8], Harm> {
        self.rest.split_off(..len).ok_or("it is too short")
    }

    /// The next field must be `right`.
    fn expect(&mut self, right: &[u8], harm: Harm) -> Result<(), Harm> {
        (self.take(right.len())? == right).then_some(()).ok_or(harm)
    }

    /// Returns whether the next field is `right`. If not, it must hold no word of the `secrets`.
    fn masked(&mut self, right: &[u8], secrets: &[&[u8]]) -> Result<bool, Harm> {
        let found = self.take(right.len())?;
        let mut words = secrets.iter().flat_map(|secret| secret.chunks_exact(8));
        if found != right && words.any(|word| found.windows(8).any(|window| window == word)) {
            return Err("a masked field holds a secret in the clear");
        }
        Ok(found == right)
    }

    /// The next field is a digest, which may differ from `right` if it holds no word of a secret.
    fn digest(&mut self, right: &[u8]) -> Result<&'a [u8], Harm> {
        let found = self.take(right.len())?;
        let is_secret = |word: &[u8]| self.secret_words.contains(word);
        if found != right && found.windows(8).any(is_secret) {
            return Err("a digest holds a secret in the clear");
        }
        Ok(found)
    }
}
