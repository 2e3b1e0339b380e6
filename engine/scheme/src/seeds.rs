//! Where a signature's salt and seeds come from (specification, step 2 of signing, and 8.3).

use picnic_simd::Wiped;
use signature::rand_core::TryCryptoRng;

use crate::instance::{SALT, Salt};
use crate::keys::KeyPair;
use crate::{Error, ParameterSet};

/// No other hash input of the scheme starts with these bytes, except by a chance of 2^-128.
const HEDGE_LABEL: &[u8] = b"picnicd hedged seeds v1";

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
        rng.try_fill_bytes(&mut random).map_err(|error| Error::Randomness(error.to_string()))?;
        Ok(Self::Hedged(random))
    }

    /// The input of the key derivation function.
    pub(crate) fn input<'a>(&'a self, key: &'a KeyPair, message: &'a [u8]) -> Vec<&'a [u8]> {
        let (identifier, public) = key.public.as_bytes().split_at(1);
        match self {
            Self::Hedged(random) => {
                vec![HEDGE_LABEL, identifier, &key.secret, random, public, message]
            }
            #[cfg(feature = "hazmat")]
            Self::Deterministic(block_bits) => vec![&key.secret, message, public, block_bits],
        }
    }

    /// Room for the function's output.
    pub(crate) fn output(&self, set: ParameterSet) -> Wiped<u8> {
        Wiped::new(0, SALT + set.level().seed_bytes())
    }

    /// Interprets the function's output.
    pub(crate) fn seeds(&self, output: &[u8]) -> Seeds {
        let (salt, root) = output.split_first_chunk().expect("the output starts with a salt");
        let mut secret = Wiped::new(0, root.len());
        secret.copy_from_slice(root);
        Seeds { salt: *salt, secret }
    }
}

pub(crate) struct Seeds {
    pub(crate) salt: Salt,
    /// The root of the seed tree.
    pub(crate) secret: Wiped<u8>,
}
