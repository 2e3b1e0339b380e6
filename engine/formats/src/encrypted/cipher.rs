//! The block ciphers of encrypted files, all in CBC mode.

use aes::{Aes128, Aes192, Aes256};
use cbc::cipher::array::Array;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, InnerIvInit, KeyInit};
use des::{Des, TdesEde2, TdesEde3};
use rc2::Rc2;

use super::{Error, Result, Secret, to_der};

#[derive(Clone, Copy)]
pub(super) enum Cipher {
    Aes128,
    Aes192,
    Aes256,
    Des,
    TwoKeyDes,
    TripleDes,
    /// With a key of this many bytes, all of them effective.
    Rc2(usize),
}

impl Cipher {
    pub fn key_bytes(self) -> usize {
        match self {
            Self::Des => 8,
            Self::Aes128 | Self::TwoKeyDes => 16,
            Self::Aes192 | Self::TripleDes => 24,
            Self::Aes256 => 32,
            Self::Rc2(bytes) => bytes,
        }
    }

    /// Returns the DER of the one value that was encrypted.
    ///
    /// These ciphers have no check of their own. A wrong key shows in the padding, and the one
    /// time in 256 that it does not, in the encoding.
    pub fn decrypt(self, key: &[u8], iv: &[u8], ciphertext: &[u8]) -> Result<Secret> {
        let padded = match self {
            Self::Aes128 => in_cbc_mode::<Aes128>(key, iv, ciphertext),
            Self::Aes192 => in_cbc_mode::<Aes192>(key, iv, ciphertext),
            Self::Aes256 => in_cbc_mode::<Aes256>(key, iv, ciphertext),
            Self::Des => in_cbc_mode::<Des>(key, iv, ciphertext),
            Self::TwoKeyDes => in_cbc_mode::<TdesEde2>(key, iv, ciphertext),
            Self::TripleDes => in_cbc_mode::<TdesEde3>(key, iv, ciphertext),
            Self::Rc2(_) => in_cbc_mode::<Rc2>(key, iv, ciphertext),
        };
        let padded = padded
            .ok_or_else(|| Error::damaged("its IV or its ciphertext has the wrong length"))?;
        unpadded(&padded, iv.len())
            .filter(|ber| ber.first() == Some(&SEQUENCE))
            .and_then(|ber| to_der(ber, "it").ok())
            .ok_or(Error::WrongPassword)
    }
}

const SEQUENCE: u8 = 0x30;

fn in_cbc_mode<C: BlockCipherDecrypt + KeyInit>(
    key: &[u8],
    iv: &[u8],
    ciphertext: &[u8],
) -> Option<Secret> {
    let mut mode = cbc::Decryptor::inner_iv_slice_init(C::new_from_slice(key).ok()?, iv).ok()?;
    let mut bytes = Secret::new(ciphertext.to_vec());
    let (blocks @ [_, ..], []) = Array::slice_as_chunks_mut(&mut bytes) else {
        return None;
    };
    mode.decrypt_blocks(blocks);
    Some(bytes)
}

/// RFC 8018, section 6.1.1: each byte of the padding is its length.
fn unpadded(padded: &[u8], block_bytes: usize) -> Option<&[u8]> {
    let &count = padded.last()?;
    let (plain, padding) = padded.split_at(padded.len().checked_sub(count.into())?);
    let is_padding =
        (1..=block_bytes).contains(&padding.len()) && padding.iter().all(|&byte| byte == count);
    is_padding.then_some(plain)
}
