//! Provers that follow the specification bit by bit, as oracles for the fast ones.
//!
//! They share only LowMC's constants with the library, and use RustCrypto's SHAKE. They make none
//! of a signer's checks, so tests can also have them cheat.

pub mod kkw;
mod picnic2;
mod picnic3;
pub mod trees;
pub mod zkb;

use std::sync::LazyLock;

use picnic_lowmc::{Bits, LowMc};
use picnic_scheme::ParameterSet;
use picnic_scheme::signature::rand_core::Rng;
use shake::{ExtendableOutput, Shake128, Shake256};

pub struct Key {
    pub set: ParameterSet,
    pub cipher: &'static LowMc,
    pub secret: Bits,
    pub plaintext: Bits,
    pub ciphertext: Bits,
    /// 0, 1 or 2 for L1, L3 or L5.
    level: usize,
}

/// Where a signature's seeds come from.
#[derive(Clone, Copy)]
pub enum Seeding<'a> {
    Deterministic,
    Hedged(&'a [u8]),
}

/// A field of the signature whose padding bit a cheating signer sets, and commits to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Padded {
    Aux,
    MaskedKey,
    Messages,
    Challenge,
    Transcript,
    KeyShare,
}

#[derive(Default)]
pub struct Signed {
    pub bytes: Vec<u8>,
    /// The offset of the last byte of each field that has padding.
    pub padding: Vec<(Padded, usize)>,
    pub tapes: Vec<Vec<u8>>,
    pub commitments: Vec<Vec<u8>>,
}

impl Key {
    pub fn generate(set: ParameterSet, rng: &mut impl Rng) -> Self {
        let level = ["l1", "l3", "l5"]
            .iter()
            .position(|level| set.name().contains(level))
            .unwrap();
        static CIPHERS: LazyLock<[LowMc; 6]> = LazyLock::new(|| {
            let instances = [
                (128, 10, 20),
                (192, 10, 30),
                (256, 10, 38),
                (129, 43, 4),
                (192, 64, 4),
                (255, 85, 4),
            ];
            instances.map(|(n, sboxes, rounds)| LowMc::generate(n, sboxes, rounds).unwrap())
        });
        let full = set.name().starts_with("picnic3") || set.name().ends_with("full");
        let cipher = &CIPHERS[level + 3 * usize::from(full)];
        let n = cipher.block_bits();
        let [secret, plaintext] = [(); 2].map(|()| Bits::from_fn(n, |_| rng.next_u32() & 1 == 1));
        let ciphertext = cipher.encrypt(&secret, &plaintext);
        Self {
            set,
            cipher,
            secret,
            plaintext,
            ciphertext,
            level,
        }
    }

    pub fn public_bytes(&self) -> Vec<u8> {
        [vec![self.set.identifier()], self.pk()].concat()
    }

    pub fn private_bytes(&self) -> Vec<u8> {
        [
            vec![self.set.identifier()],
            self.secret.to_bytes(),
            self.pk(),
        ]
        .concat()
    }

    pub fn sign(&self, message: &[u8], seeding: Seeding, cheat: Option<Padded>) -> Signed {
        let sign = if self.is_zkb() { zkb::sign } else { kkw::sign };
        sign(self, message, seeding, cheat)
    }

    pub fn is_zkb(&self) -> bool {
        self.set.name().starts_with("picnic-")
    }

    pub fn seed_bytes(&self) -> usize {
        [16, 24, 32][self.level]
    }

    fn gates(&self) -> usize {
        3 * self.cipher.sboxes() * self.cipher.rounds().len()
    }

    fn pk(&self) -> Vec<u8> {
        [self.ciphertext.to_bytes(), self.plaintext.to_bytes()].concat()
    }

    fn kdf(&self, parts: &[&[u8]], len: usize) -> Vec<u8> {
        let mut output = vec![0; len];
        match self.level {
            0 => Shake128::digest_xof(parts.concat(), &mut output),
            _ => Shake256::digest_xof(parts.concat(), &mut output),
        }
        output
    }

    fn hash(&self, parts: &[&[u8]]) -> Vec<u8> {
        self.kdf(parts, 2 * self.seed_bytes())
    }

    /// Step 2 of signing.
    fn derive(&self, message: &[u8], seeding: Seeding, len: usize) -> Vec<u8> {
        let secret = self.secret.to_bytes();
        let pk = self.pk();
        match seeding {
            Seeding::Deterministic => {
                self.kdf(&[&secret, message, &pk, &le16(self.secret.len())], len)
            }
            Seeding::Hedged(random) => {
                let label = b"picnicd hedged seeds v1";
                self.kdf(
                    &[
                        label,
                        &[self.set.identifier()],
                        &secret,
                        random,
                        &pk,
                        message,
                    ],
                    len,
                )
            }
        }
    }
}

fn le16(value: usize) -> [u8; 2] {
    u16::try_from(value).unwrap().to_le_bytes()
}

fn unpack(bytes: &[u8]) -> Vec<bool> {
    (0..8 * bytes.len())
        .map(|bit| bytes[bit / 8] >> (7 - bit % 8) & 1 == 1)
        .collect()
}

/// Packs bits into bytes, with the last padding bit set if `cheat`.
fn pack(bits: &[bool], cheat: bool) -> Vec<u8> {
    let mut bytes = Bits::from_fn(bits.len(), |bit| bits[bit]).to_bytes();
    *bytes.last_mut().unwrap() |= u8::from(cheat && !bits.len().is_multiple_of(8));
    bytes
}

fn bools(bits: &Bits) -> Vec<bool> {
    (0..bits.len()).map(|bit| bits.get(bit)).collect()
}
