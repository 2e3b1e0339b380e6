//! OpenSSL's traditional encrypted PEM, whose `DEK-Info` line has a cipher's name and an IV.

use picnic_algorithms::pem_note;

use super::cipher::Cipher;
use super::hash::MD5;
use super::password::Attempt;
use super::{Error, Result, Secret};

/// The start of the IV is the salt too.
const SALT_BYTES: usize = 8;

pub(super) struct Traditional {
    cipher: Cipher,
    iv: Vec<u8>,
    ciphertext: Secret,
}

impl Traditional {
    /// `contents` are those of the key's block in `file`.
    pub fn find(file: &[u8], contents: &Secret) -> Result<Option<Self>> {
        let Some(header) = pem_note(file, "DEK-Info:") else {
            return Ok(None);
        };
        let (name, iv) = header.split_once(',').unwrap_or((&header, ""));
        let cipher = match &*name.trim().to_ascii_uppercase() {
            "AES-128-CBC" => Cipher::Aes128,
            "AES-192-CBC" => Cipher::Aes192,
            "AES-256-CBC" => Cipher::Aes256,
            "DES-CBC" => Cipher::Des,
            "DES-EDE-CBC" => Cipher::TwoKeyDes,
            "DES-EDE3-CBC" => Cipher::TripleDes,
            other => {
                let shown: String = other.chars().take(40).collect();
                return Err(Error::Unsupported(format!("{shown:?}")));
            }
        };
        let iv = hex::decode(iv.trim())
            .ok()
            .filter(|iv| iv.len() >= SALT_BYTES);
        Ok(Some(Self {
            cipher,
            iv: iv.ok_or_else(|| Error::damaged("its DEK-Info line has no IV in hex"))?,
            ciphertext: contents.clone(),
        }))
    }

    /// The key is that of `EVP_BytesToKey`, with MD5 and one iteration.
    pub fn decrypt(&self, attempt: &Attempt) -> Result<Secret> {
        let salt = &self.iv[..SALT_BYTES];
        let first = (MD5.digest)(&[attempt.bytes, salt]);
        let second = (MD5.digest)(&[&first, attempt.bytes, salt]);
        let key = Secret::new([&first[..], &second].concat());
        let key = &key[..self.cipher.key_bytes()];
        self.cipher.decrypt(key, &self.iv, &self.ciphertext)
    }
}
