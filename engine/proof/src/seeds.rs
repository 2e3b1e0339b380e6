//! Where a proof's salt and seeds come from.

use std::sync::Arc;

use picnic_scheme::shared::{SALT, Salt};
use picnic_scheme::signature::rand_core::TryCryptoRng;
use picnic_simd::Wiped;

use crate::context::Context;
use crate::hash::{Hasher, Use};
use crate::witness::Witness;
use crate::{Error, Params, Value};

/// A prover's secrets.
pub(crate) struct Secrets {
    pub(crate) witness: Arc<Witness>,
    pub(crate) root: Root,
    pub(crate) hedge: Hedge,
}

impl Secrets {
    /// Derives the root a second time, for the prover's checks.
    pub(crate) fn second_root(&self, context: &Context) -> Root {
        self.hedge.derive(
            context.hasher,
            &context.statement_digest,
            &self.witness.secret,
        )
    }
}

/// Fresh random bits, which are hashed with the statement and the secret.
///
/// If the random source repeats itself, two proofs still share seeds only when they are the same
/// proof. Otherwise each could open a party that the other hides.
pub(crate) struct Hedge(Wiped<u8>);

impl Hedge {
    pub(crate) fn draw<R: TryCryptoRng + ?Sized>(
        params: Params,
        rng: &mut R,
    ) -> Result<Self, Error> {
        let mut random = Wiped::new(0, 2 * params.seed_bytes());
        rng.try_fill_bytes(&mut random)
            .map_err(|error| Error::Randomness(error.to_string()))?;
        Ok(Self(random))
    }

    /// The prover derives twice, since a check must not share its input with what it checks.
    pub(crate) fn derive(&self, hasher: Hasher, statement_digest: &[u8], secret: &Value) -> Root {
        let mut output = Wiped::new(0, SALT + hasher.params.seed_bytes());
        // To the compiler the input may now be anything, so it cannot merge two derivations.
        let input = std::hint::black_box([&self.0, statement_digest, secret.as_le_bytes()]);
        hasher.fill(Use::Hedge, &input, &mut output);
        let (salt, seed) = output
            .split_first_chunk()
            .expect("the output has room for a salt");
        Root {
            salt: *salt,
            seed: Wiped::copy_of(seed),
        }
    }
}

/// The salt of a proof, and the seed that all its other secrets come from.
pub(crate) struct Root {
    pub(crate) salt: Salt,
    pub(crate) seed: Wiped<u8>,
}

impl Root {
    /// Derives `count` strings of a seed's length.
    pub(crate) fn expand(&self, hasher: Hasher, purpose: Use, count: usize) -> SeedList {
        let seed_bytes = hasher.params.seed_bytes();
        SeedList {
            seed_bytes,
            bytes: hasher.expand(purpose, &self.salt, &self.seed, count * seed_bytes),
        }
    }
}

pub(crate) struct SeedList {
    seed_bytes: usize,
    pub(crate) bytes: Wiped<u8>,
}

impl SeedList {
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index * self.seed_bytes..][..self.seed_bytes]
    }
}
