//! Where a signature's salt and seeds come from (specification, step 2 of signing, and 8.3).

use picnic_simd::bits::{read_lane, splat_bytes};
use picnic_simd::{Cpu, Kernel, Lanes, Shake, Sponge, Stream, Wiped, fault};
use signature::rand_core::TryCryptoRng;
use zeroize::Zeroizing;

use crate::instance::{MAX_SEED, SALT, Salt};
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

    /// Prepares one derivation. The signer makes two, which share no buffer but their inputs.
    pub(crate) fn start<'a>(&'a self, key: &'a KeyPair, message: &'a [u8]) -> SeedHash<'a> {
        let set = key.public.parameter_set();
        let mut input = self.input(key, message);
        input.retain(|_| !fault::skips("derivation input"));
        zeroize::optimization_barrier(&*input);
        SeedHash {
            derivation: self,
            set,
            // To the compiler the input may now be anything, so it cannot merge two derivations.
            input: std::hint::black_box(input),
            output: self.output(set),
        }
    }

    /// The input of the key derivation function.
    fn input<'a>(&'a self, key: &'a KeyPair, message: &'a [u8]) -> Vec<&'a [u8]> {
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
    fn output(&self, set: ParameterSet) -> Wiped<u8> {
        match self {
            #[cfg(feature = "hazmat")]
            Self::Deterministic(_) if set.family().is_zkb() => {
                Wiped::new(0, zkb::Params::of(set).all_seeds_bytes() + SALT)
            }
            #[cfg(feature = "hazmat")]
            Self::Deterministic(_) => Wiped::new(0, SALT + set.level().seed_bytes()),
            Self::Hedged(_) => Wiped::new(0, SALT + set.level().seed_bytes()),
        }
    }

    /// Interprets the function's output.
    fn seeds(&self, cpu: Cpu, set: ParameterSet, output: &[u8]) -> Seeds {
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

/// One run of the key derivation function. The engine computes it, in the lanes beside others.
pub(crate) struct SeedHash<'a> {
    derivation: &'a Derivation,
    set: ParameterSet,
    input: Vec<&'a [u8]>,
    output: Wiped<u8>,
}

impl SeedHash<'_> {
    pub(crate) fn stream(&mut self) -> Stream<'_> {
        Stream::of_parts(self.set.level().shake(), &self.input, &mut self.output)
    }

    /// The salt and the seeds, once the stream has been computed.
    pub(crate) fn seeds(&mut self, cpu: Cpu) -> Seeds {
        fault::bytes("derivation output", &mut self.output);
        let mut seeds = self.derivation.seeds(cpu, self.set, &self.output);
        fault::bytes("seeds", &mut seeds.secret);
        fault::bytes("salt", &mut seeds.salt);
        seeds
    }
}

/// All the seeds of a ZKB++ signature. The specification squeezes them in one chain of up to 310
/// permutations; numbered blocks fill the lanes instead. A verifier cannot tell.
fn expand(cpu: Cpu, set: ParameterSet, root: &[u8], salt: &Salt) -> Wiped<u8> {
    let mut seeds = Wiped::new(0, zkb::Params::of(set).all_seeds_bytes());
    cpu.run(SeedBlocks {
        shake: set.level().shake(),
        prefix: &Zeroizing::new([BLOCK_LABEL, root, salt].concat()),
        seeds: &mut seeds,
    });
    seeds
}

/// Fills `seeds` with one block of `SHAKE(prefix ‖ number)` for each 16-bit number in turn.
struct SeedBlocks<'a> {
    shake: Shake,
    prefix: &'a [u8],
    seeds: &'a mut [u8],
}

impl Kernel for SeedBlocks<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        const PREFIX_WORDS: usize = (BLOCK_LABEL.len() + MAX_SEED + SALT).div_ceil(8);
        let prefix: [L; PREFIX_WORDS] = splat_bytes(self.prefix);
        let rate = self.shake.rate();
        let mut state = [L::ZERO; _];
        let mut output = [L::ZERO; Shake::Bits128.rate() / 8];
        for (group, blocks) in self.seeds.chunks_mut(L::WIDTH * rate).enumerate() {
            let mut sponge = Sponge::new(self.shake, &mut state);
            sponge.absorb(&prefix, self.prefix.len());
            sponge.absorb_word(L::from_fn(|lane| (L::WIDTH * group + lane) as u64), 2);
            sponge.squeeze(&mut output[..rate / 8]);
            for (lane, block) in blocks.chunks_mut(rate).enumerate() {
                read_lane(&output, lane, block);
            }
        }
    }
}

pub(crate) struct Seeds {
    pub(crate) salt: Salt,
    /// The root of the seed tree, or in ZKB++ the seed of every party of every repetition.
    pub(crate) secret: Wiped<u8>,
}
