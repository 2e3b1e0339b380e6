//! The file that a message is checked against.

use picnic_x509::{Digest, Hasher};

use super::Result;
use super::error::ensure;

/// As much of a file as one message needs: some digests, and sometimes the bytes themselves.
pub struct Content {
    hashers: Vec<Hasher>,
    /// The bytes so far, and the most that are held.
    whole: Option<(Vec<u8>, usize)>,
}

impl Content {
    pub(super) fn new(digests: impl Iterator<Item = Digest>, most_held: Option<usize>) -> Self {
        let mut hashers = Vec::<Hasher>::new();
        for digest in digests {
            if hashers.iter().all(|hasher| hasher.digest() != digest) {
                hashers.push(digest.hasher());
            }
        }
        Self {
            hashers,
            whole: most_held.map(|limit| (Vec::new(), limit)),
        }
    }

    /// Adds the next bytes of the file.
    ///
    /// # Errors
    /// Fails if the message signs the file itself and not its digest, and the file is too large to
    /// hold.
    pub fn update(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some((whole, limit)) = &mut self.whole {
            ensure!(
                whole.len() + bytes.len() <= *limit,
                "the file is over {limit} bytes, the limit for a signature that covers more than a \
                 digest; have it signed as CMS with signed attributes"
            );
            whole.extend(bytes);
        }
        (self.hashers.iter_mut()).for_each(|hasher| hasher.update(bytes));
        Ok(())
    }

    pub(super) fn digest(&self, digest: Digest) -> Vec<u8> {
        let hasher = self.hashers.iter().find(|one| one.digest() == digest);
        hasher.expect("the message asked for it").clone().finish()
    }

    pub(super) fn whole(&self) -> &[u8] {
        &self.whole.as_ref().expect("the message asked for it").0
    }
}
