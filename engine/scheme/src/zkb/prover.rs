//! Signing (section 6.2).

use std::ops::Range;
use std::sync::Arc;

use picnic_simd::bits::{read_lane, xor_into};
use picnic_simd::{Cpu, Kernel, Lanes, Wiped, fault};

use super::checks::Expected;
use super::checksums::SlicedChecksums;
use super::encoding::{self, Proof, hidden_party};
use super::hashes::{Party, View, splat_salt, unmasked_share};
use super::records::Part;
use super::{Context, Params, TASKS_PER_THREAD, challenge};
use crate::check::release;
use crate::circuit::{Circuit, Strings};
use crate::executor::split;
use crate::keys::KeyPair;
use crate::proof::{Pending, Prover};
use crate::seeds::Seeds;
use crate::sizes::{OutputCheck, Sizes, splat_block, with_sizes};
use crate::{Error, Executor};

/// The fault campaign's name for each party's tape.
const TAPE_SITES: [&str; 3] = ["tape of party 0", "tape of party 1", "tape of party 2"];

pub(crate) fn prove(
    cpu: Cpu,
    key: &Arc<KeyPair>,
    seeds: Seeds,
    executor: &dyn Executor,
) -> Result<Simulated, Error> {
    let params = Params::of(key.public.parameter_set());
    let context = Context {
        cpu,
        params,
        key: key.public.clone(),
        salt: seeds.salt,
    };
    let begun = Arc::new(Begun {
        context,
        key: Arc::clone(key),
        seeds: seeds.secret,
    });
    let shared = Arc::clone(&begun);
    let parts = split(
        executor,
        params.repetitions,
        TASKS_PER_THREAD,
        move |range| cpu.run(Simulate(&shared, range)),
    );
    Ok(Simulated {
        begun,
        parts: parts
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(Error::Fault)?,
    })
}

/// A signature whose parties have their seeds (step 2).
struct Begun {
    context: Context,
    key: Arc<KeyPair>,
    seeds: Wiped<u8>,
}

impl Begun {
    #[inline(always)]
    fn seed<S: Sizes>(&self, repetition: usize, party: usize) -> &[u8] {
        self.context
            .params
            .fixed::<S>()
            .seed(&self.seeds, repetition, party)
    }
}

/// Step 3. Fails unless the output shares of every repetition add up to the ciphertext.
struct Simulate<'a>(&'a Begun, Range<usize>);

impl Kernel for Simulate<'_> {
    type Output = Option<Part>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Option<Part> {
        with_sizes!(self.0.context.params.instance, S => L::outlined(
            #[inline(always)]
            || simulate::<L, S>(self.0, self.1)
        ))
    }
}

#[inline(always)]
fn simulate<L: Lanes, S: Sizes>(begun: &Begun, repetitions: Range<usize>) -> Option<Part> {
    let context = &begun.context;
    let mut part = Part::new(context.params, repetitions);
    let mut circuit = Circuit::<L, 3>::new(context.cpu, S::INSTANCE);
    circuit.shares[0].takes_constants = L::splat(u64::MAX);
    // Each gate replaces the parties' random bits by their shares of the product.
    let mut gates = [(); 3].map(|()| Strings::<L>::new(S::GATES));
    let mut checksums = [(); 3].map(|()| SlicedChecksums::<L>::new());
    let salt = splat_salt(context);
    let ciphertext = splat_block(context.key.ciphertext());
    let secret = splat_block(&begun.key.secret);
    let mut check = OutputCheck::NEW;

    let indices: Vec<_> = part.repetitions.clone().collect();
    for slice in indices.chunks(64 * L::WIDTH) {
        for (place, group) in slice.chunks(L::WIDTH).enumerate() {
            let mut last_share = secret;
            for (number, (share, gates)) in circuit.shares.iter_mut().zip(&mut gates).enumerate() {
                let (mut key, mut random) =
                    Party::<L, S>::new(number, group, |index| begun.seed::<S>(index, number))
                        .tape(&salt);
                fault::lanes(TAPE_SITES[number], &mut key[..S::BLOCK_WORDS]);
                fault::lanes(TAPE_SITES[number], &mut random[..S::GATE_WORDS]);
                if !fault::skips("key share") {
                    xor_into(&mut last_share, &key);
                }
                fault::lanes("key share", &mut last_share[..S::BLOCK_WORDS]);
                share
                    .key
                    .set(place, if number == 2 { &last_share } else { &key });
                if !fault::skips(TAPE_SITES[number]) {
                    gates.set(place, &random[..S::GATE_WORDS]);
                }
            }
        }

        for (number, (share, gates)) in circuit.shares.iter_mut().zip(&mut gates).enumerate() {
            if !fault::skips("slicing") {
                share.key.transpose();
            }
            if !fault::skips("slicing") {
                gates.transpose();
            }
            fault::lanes(TAPE_SITES[number], &mut gates.0);
            checksums[number].start(&share.key.0[..S::BLOCK_BITS]);
        }
        circuit.run(
            context.key.plaintext(),
            slice.len().div_ceil(L::WIDTH),
            #[inline(always)]
            |gate, a, b| {
                let random = [gates[0].0[gate], gates[1].0[gate], gates[2].0[gate]];
                let mut product = [L::ZERO; 3];
                for number in 0..3 {
                    let next = (number + 1) % 3;
                    let mut share = unmasked_share([a[number], a[next]], [b[number], b[next]]);
                    fault::lanes("gate", std::slice::from_mut(&mut share));
                    checksums[number].add_gate(gate, random[number], share);
                    product[number] = share.xor3(random[number], random[next]);
                }
                fault::lanes("masked gate", &mut product);
                for (gates, share) in gates.iter_mut().zip(&product) {
                    gates.0[gate] = *share;
                }
                product
            },
        );
        for (number, (share, gates)) in circuit.shares.iter_mut().zip(&mut gates).enumerate() {
            for strings in [&mut share.key, &mut share.state, gates] {
                if !fault::skips("views") {
                    strings.transpose();
                }
                fault::lanes("views", &mut strings.0);
            }
            part.checksums.store(number, slice, &mut checksums[number]);
        }

        for (place, group) in slice.chunks(L::WIDTH).enumerate() {
            let mut sum = [L::ZERO; _];
            for (number, (share, gates)) in circuit.shares.iter().zip(&gates).enumerate() {
                let output = share.state.get_words(place, S::BLOCK_WORDS);
                xor_into(&mut sum, &output);
                let view = View::from_bit_strings(
                    share.key.get_words(place, S::BLOCK_WORDS),
                    gates.get_words(place, S::GATE_WORDS),
                    output,
                );
                let party =
                    Party::<L, S>::new(number, group, |index| begun.seed::<S>(index, number));
                if !fault::skips("party commitment") {
                    party.commit(context, &view, &mut part.committed);
                }
                for (lane, &index) in group.iter().enumerate() {
                    read_lane(
                        &view.transcript,
                        lane,
                        &mut part.transcripts.field_mut(index, number)[..S::GATE_BYTES],
                    );
                    if number == 2 {
                        let share = &mut part.key_shares.field_mut(index, 2)[..S::BLOCK_BYTES];
                        read_lane(&view.key, lane, share);
                        fault::bytes("proof field", share);
                    }
                }
            }
            check.expect_equal(&sum, &ciphertext);
        }
    }
    check.passed().then_some(part)
}

/// A signature that waits for its challenge.
pub(crate) struct Simulated {
    begun: Arc<Begun>,
    parts: Vec<Part>,
}

impl Simulated {
    /// Step 6.
    fn encode<S: Sizes>(&self, trits: &[u8]) -> Vec<u8> {
        let Context { params, salt, .. } = &self.begun.context;
        let mut signature = encoding::write_head(*params, trits, salt);
        for part in &self.parts {
            for index in part.repetitions.clone() {
                let hidden = fault::index("hidden party", hidden_party(trits[index]));
                let opened = [1, 2].map(|step| fault::index("opened party", (hidden + step) % 3));
                let proof = Proof {
                    commitment: &part.committed.commitments.field(index, hidden)[..S::DIGEST_BYTES],
                    unruh: part.committed.unruh.field(index, hidden),
                    transcript: &part.transcripts.field(index, opened[1])[..S::GATE_BYTES],
                    seeds: opened.map(|party| self.begun.seed::<S>(index, party)),
                    key_share: if hidden == 2 {
                        &[]
                    } else {
                        let index = fault::index("opened repetition", index);
                        &part.key_shares.field(index, 2)[..S::BLOCK_BYTES]
                    },
                };
                proof.write(&mut signature);
            }
        }
        signature
    }
}

impl Pending for Simulated {
    fn transcript(&self) -> Vec<&[u8]> {
        self.begun
            .context
            .transcript(self.parts.iter().map(|part| &part.committed))
    }
}

impl Prover for Simulated {
    /// Steps 5 and 6.
    fn finish(
        self: Box<Self>,
        digest: &[u8],
        second: Seeds,
        executor: &dyn Executor,
    ) -> Result<Vec<u8>, Error> {
        let Context { cpu, params, .. } = self.begun.context;
        let trits = challenge::expand(cpu, params, digest);
        let signature = with_sizes!(params.instance, S => self.encode::<S>(&trits));
        let expected = Arc::new(Expected {
            cpu,
            params,
            // Expanded again, so that the checks do not share the encoder's copy.
            trits: challenge::expand(cpu, params, std::hint::black_box(digest)),
            seeds: second,
            parts: self.parts,
        });
        release(signature, |signature| {
            with_sizes!(params.instance, S => expected.check_encoding::<S>(signature))?;
            expected.check_hidden_tapes(executor)
        })
    }
}

#[cfg(test)]
mod tests {
    use picnic_lowmc::Bits;

    use super::*;
    use crate::{Inline, ParameterSet};

    fn sets() -> impl Iterator<Item = ParameterSet> {
        ParameterSet::all().filter(|set| set.family().is_zkb())
    }

    fn key(set: ParameterSet) -> KeyPair {
        let block = Bits::zero(set.instance().block_bits());
        KeyPair::derive(set, &block, &block)
    }

    fn seeds(set: ParameterSet) -> Seeds {
        let mut secret = Wiped::new(0, Params::of(set).all_seeds_bytes());
        for (index, byte) in secret.iter_mut().enumerate() {
            *byte = (index % 251) as u8;
        }
        Seeds {
            salt: [1; 32],
            secret,
        }
    }

    /// Signs from `first` for a challenge that starts by hiding parties 2, 0 and 1, after `fault`
    /// has seen the repetitions.
    fn sign(set: ParameterSet, first: Seeds, fault: impl Fn(&mut Part)) -> Result<Vec<u8>, Error> {
        let mut simulated = prove(Cpu::best(), &Arc::new(key(set)), first, &Inline)?;
        fault(&mut simulated.parts[0]);
        let digest = vec![0b00_01_10_11; set.level().digest_bytes()];
        Box::new(simulated).finish(&digest, seeds(set), &Inline)
    }

    #[test]
    fn output_shares_that_miss_the_ciphertext_release_nothing() {
        for set in sets() {
            for (damage, expected) in [(0, None), (1, Some(Error::Fault))] {
                let mut key = key(set);
                key.secret[9] ^= damage;
                let result = prove(Cpu::best(), &Arc::new(key), seeds(set), &Inline);
                assert_eq!(result.err(), expected, "{set}");
            }
        }
    }

    /// With a hidden party's seed zeroed, the signature would verify and reveal the key.
    #[test]
    fn a_zeroed_salt_or_seed_of_any_party_releases_nothing() {
        for set in sets() {
            assert!(sign(set, seeds(set), |_| ()).is_ok());
            let len = set.level().seed_bytes();
            for seed in 0..9 {
                let mut first = seeds(set);
                first.secret[seed * len..][..len].fill(0);
                assert_eq!(sign(set, first, |_| ()), Err(Error::Fault), "{set}, {seed}");
            }
            let unsalted = Seeds {
                salt: [0; 32],
                ..seeds(set)
            };
            assert_eq!(sign(set, unsalted, |_| ()), Err(Error::Fault), "{set}");
        }
    }

    /// The first repetition opens the other two shares of the key.
    #[test]
    fn the_key_share_of_another_repetition_releases_nothing() {
        for set in sets() {
            let result = sign(set, seeds(set), |part| {
                let hidden = part.key_shares.field(0, 2).to_vec();
                part.key_shares.field_mut(1, 2).copy_from_slice(&hidden);
            });
            assert_eq!(result, Err(Error::Fault), "{set}");
        }
    }
}
