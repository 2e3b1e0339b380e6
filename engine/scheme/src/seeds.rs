//! Where a signature's salt and seeds come from (specification, step 2 of signing, and 8.3).

use picnic_simd::{Cpu, Stream, Wiped};
use signature::rand_core::TryCryptoRng;

use crate::instance::{SALT, Salt};
use crate::keys::KeyPair;
use crate::{Error, ParameterSet, zkb};

/// No other hash input of the scheme starts with either label, except by a chance of 2^-128.
const HEDGE_LABEL: &[u8] = b"picnicd hedged seeds v1";
const BLOCK_LABEL: &[u8] = b"picnicd seed block v1";

/// How the key and the message become a salt and seeds.
pub(crate) enum Derivation {
    /// With `2S` fresh random bits.
    Hedged(Wiped<u8>),
    /// As specified, with `n` as a little-endian integer. One fault then reveals the key.
    #[cfg(feature = "hazmat")]
    Deterministic([u8; 2]),
}

impl Derivation {
    pub(crate) fn hedged<R>(set: ParameterSet, rng: &mut R) -> Result<Self, Error>
    where
        R: TryCryptoRng + ?Sized,
    {
        let mut random = Wiped::new(0, 2 * set.level().seed_bytes());
        rng.try_fill_bytes(&mut random)
            .map_err(|error| Error::Randomness(error.to_string()))?;
        Ok(Self::Hedged(random))
    }

    /// The input of the key derivation function.
    pub(crate) fn input<'a>(&'a self, key: &'a KeyPair, message: &'a [u8]) -> Vec<&'a [u8]> {
        let (identifier, public) = key.public.as_bytes().split_at(1);
        match self {
            Self::Hedged(random) => {
                vec![
                    HEDGE_LABEL,
                    identifier,
                    &key.secret,
                    random,
                    public,
                    message,
                ]
            }
            #[cfg(feature = "hazmat")]
            Self::Deterministic(block_bits) => vec![&key.secret, message, public, block_bits],
        }
    }

    /// Allocates the function's output.
    pub(crate) fn output(&self, set: ParameterSet) -> Wiped<u8> {
        match self {
            #[cfg(feature = "hazmat")]
            Self::Deterministic(_) if set.family().is_zkb() => {
                Wiped::new(0, zkb::Params::of(set).all_seeds_bytes() + SALT)
            }
            _ => Wiped::new(0, SALT + set.level().seed_bytes()),
        }
    }

    /// Interprets the function's output.
    pub(crate) fn seeds(&self, cpu: Cpu, set: ParameterSet, output: &[u8]) -> Seeds {
        const SIZED: &str = "the output has room for a salt";
        #[cfg(feature = "hazmat")]
        if set.family().is_zkb() && matches!(self, Self::Deterministic(_)) {
            let (seeds, salt) = output.split_last_chunk().expect(SIZED);
            return Seeds {
                salt: *salt,
                secret: Wiped::copy_of(seeds),
            };
        }
        let (salt, root) = output.split_first_chunk().expect(SIZED);
        let secret = if set.family().is_zkb() {
            expand(cpu, set, root, salt)
        } else {
            Wiped::copy_of(root)
        };
        Seeds {
            salt: *salt,
            secret,
        }
    }
}

/// All the seeds of a ZKB++ signature. The specification squeezes them in one chain of up to 310
/// permutations; numbered blocks fill the lanes instead. A verifier cannot tell.
fn expand(cpu: Cpu, set: ParameterSet, root: &[u8], salt: &Salt) -> Wiped<u8> {
    let shake = set.level().shake();
    let mut seeds = Wiped::new(0, zkb::Params::of(set).all_seeds_bytes());
    let numbers: Vec<_> = (0..seeds.len().div_ceil(shake.rate()) as u16)
        .map(u16::to_le_bytes)
        .collect();
    let inputs: Vec<_> = numbers
        .iter()
        .map(|number| [BLOCK_LABEL, root, salt, number])
        .collect();
    let blocks = inputs.iter().zip(seeds.chunks_mut(shake.rate()));
    cpu.shake(blocks.map(|(input, block)| Stream::of_parts(shake, input, block)));
    seeds
}

pub(crate) struct Seeds {
    pub(crate) salt: Salt,
    /// The root of the seed tree, or in ZKB++ the seed of every party of every repetition.
    pub(crate) secret: Wiped<u8>,
}
