//! The master key, its file, and the keys that are derived from it.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use hkdf::Hkdf;
use hmac::{Hmac, Mac};
use picnic_simd::Cpu;
use sha2::Sha256;
use zeroize::Zeroizing;

use super::StoreError;
use super::directory::failed;

/// The file is this, 64 hex digits and a line end.
const FILE_PREFIX: &str = "picnicd-master-key-v1:";
const MAX_FILE_BYTES: usize = 1024;
/// Long enough to be drawn at random without counting.
const NONCE_BYTES: usize = 24;

type Secret = Zeroizing<[u8; 32]>;

pub struct MasterKey {
    cipher: XChaCha20Poly1305,
    fingerprints: Hmac<Sha256>,
}

impl MasterKey {
    /// The contents of a new master key file.
    pub fn generate_file() -> Result<Zeroizing<Vec<u8>>, StoreError> {
        let mut secret = Secret::default();
        getrandom::fill(&mut *secret).map_err(StoreError::Randomness)?;
        let mut file = Zeroizing::new([FILE_PREFIX.as_bytes(), &[b'\n'; 65]].concat());
        hex::encode_to_slice(&secret, &mut file[FILE_PREFIX.len()..][..64])
            .expect("two digits for each byte");
        Ok(file)
    }

    pub fn read(path: &Path) -> Result<Self, StoreError> {
        Cpu::scrubbed(|| Self::read_and_derive(path))
    }

    fn read_and_derive(path: &Path) -> Result<Self, StoreError> {
        let mut contents = Zeroizing::new(Vec::with_capacity(2 * MAX_FILE_BYTES));
        let mut read = || {
            let file = File::open(path)?;
            (&file).take(MAX_FILE_BYTES as u64).read_to_end(&mut contents)?;
            file.metadata()
        };
        let metadata = read().map_err(failed("read the master key", path))?;
        let secret =
            parse(&contents).ok_or_else(|| StoreError::MalformedMasterKey(path.to_owned()))?;
        if metadata.permissions().mode() & 0o077 != 0 {
            return Err(StoreError::ExposedMasterKey(path.to_owned()));
        }

        let derive = |purpose: &str| {
            let mut key = Secret::default();
            Hkdf::<Sha256>::new(None, &*secret)
                .expand(purpose.as_bytes(), &mut *key)
                .expect("one block");
            key
        };
        Ok(Self {
            cipher: XChaCha20Poly1305::new((&*derive("picnicd v1 sealing")).into()),
            fingerprints: Hmac::new_from_slice(&*derive("picnicd v1 fingerprints"))
                .expect("any length fits"),
        })
    }

    /// Returns `nonce ‖ ciphertext ‖ tag`.
    pub fn seal(&self, secret: &[u8], context: &[u8]) -> Result<Vec<u8>, StoreError> {
        let mut nonce = XNonce::default();
        getrandom::fill(&mut nonce).map_err(StoreError::Randomness)?;
        let sealed =
            Cpu::scrubbed(|| self.cipher.encrypt(&nonce, Payload { msg: secret, aad: context }));
        Ok([&nonce[..], &sealed.expect("a key is far below the cipher's limit")].concat())
    }

    pub fn open(&self, sealed: &[u8], context: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let payload = Payload { msg: ciphertext, aad: context };
        Cpu::scrubbed(|| self.cipher.decrypt(nonce.into(), payload).ok().map(Zeroizing::new))
    }

    /// Equal for equal secrets, and useless without the master key.
    pub fn fingerprint(&self, secret: &[u8]) -> Vec<u8> {
        Cpu::scrubbed(|| {
            self.fingerprints.clone().chain_update(secret).finalize().into_bytes().to_vec()
        })
    }
}

/// Allows what an editor or a password manager adds: a byte order mark, spaces and line ends.
fn parse(contents: &[u8]) -> Option<Secret> {
    let text = str::from_utf8(contents).ok()?.trim_start_matches('\u{feff}').trim();
    let (prefix, digits) = text.split_at_checked(FILE_PREFIX.len())?;
    let mut secret = Secret::default();
    hex::decode_to_slice(digits.trim_start(), &mut *secret).ok()?;
    prefix.eq_ignore_ascii_case(FILE_PREFIX).then_some(secret)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_file_survives_an_editor_but_not_a_lost_character(secret: [u8; 32], lost in 0..86usize) {
            let line = format!("{FILE_PREFIX}{}", hex::encode(secret));
            for saved in [line.clone(), format!("\u{feff}{line} \r\n\r\n"), line.to_uppercase()] {
                prop_assert_eq!(parse(saved.as_bytes()).map(|secret| *secret), Some(secret));
            }
            prop_assert!(parse([&line[..lost], &line[lost + 1..]].concat().as_bytes()).is_none());
        }

        #[test]
        fn other_text_is_refused(text: String) {
            prop_assert!(parse(text.as_bytes()).is_none());
        }
    }
}
