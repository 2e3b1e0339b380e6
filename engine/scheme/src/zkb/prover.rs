//! Signing (section 6.2).

use std::ops::Range;
use std::sync::Arc;

use picnic_simd::bits::{read_lane, xor_into};
use picnic_simd::{Cpu, Kernel, Lanes, Wiped};

use super::encoding::{self, Proof, hidden_party};
use super::hashes::{Party, View, product_share, splat_salt};
use super::records::{Column, Committed};
use super::{Context, Params, TASKS_PER_THREAD, challenge};
use crate::circuit::{Circuit, Strings};
use crate::executor::split;
use crate::keys::KeyPair;
use crate::proof::Pending;
use crate::seeds::Seeds;
use crate::sizes::{OutputCheck, Sizes, splat_block, with_sizes};
use crate::{Error, Executor};

pub(crate) fn prove(
    cpu: Cpu,
    key: &Arc<KeyPair>,
    seeds: Seeds,
    executor: &dyn Executor,
) -> Result<Simulated, Error> {
    let params = Params::of(key.public.parameter_set());
    let context = Context {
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
        cpu,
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
    fn seed(&self, repetition: usize, party: usize) -> &[u8] {
        let len = self.context.params.instance.level.seed_bytes();
        &self.seeds[(3 * repetition + party) * len..][..len]
    }
}

/// A range of repetitions, with the secret parts of their views.
struct Part {
    repetitions: Range<usize>,
    committed: Committed,
    transcripts: Column,
    /// Only the last party's.
    key_shares: Column,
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
    let mut part = Part {
        committed: Committed::new(context.params, &repetitions),
        transcripts: Column::new(&repetitions, [S::GATE_BYTES; 3]),
        key_shares: Column::new(&repetitions, [0, 0, S::BLOCK_BYTES]),
        repetitions,
    };
    let mut circuit = Circuit::<L, 3>::new(S::INSTANCE);
    circuit.shares[0].takes_constants = L::splat(u64::MAX);
    // Each gate replaces the parties' random bits by their shares of the product.
    let mut gates = [(); 3].map(|()| Strings::<L>::new(S::GATES));
    let salt = splat_salt(context);
    let ciphertext = splat_block(context.key.ciphertext());
    let secret = splat_block(&begun.key.secret);
    let mut check = OutputCheck::NEW;

    let indices: Vec<_> = part.repetitions.clone().collect();
    for slice in indices.chunks(64 * L::WIDTH) {
        for (place, group) in slice.chunks(L::WIDTH).enumerate() {
            let mut last_share = secret;
            for (number, (share, gates)) in circuit.shares.iter_mut().zip(&mut gates).enumerate() {
                let (key, random) =
                    Party::<L, S>::new(number, group, |index| begun.seed(index, number))
                        .tape(&salt);
                xor_into(&mut last_share, &key);
                share
                    .key
                    .set(place, if number == 2 { &last_share } else { &key });
                gates.set(place, &random);
            }
        }

        for (share, gates) in circuit.shares.iter_mut().zip(&mut gates) {
            share.key.transpose();
            gates.transpose();
        }
        circuit.run(
            context.key.plaintext(),
            #[inline(always)]
            |gate, a, b| {
                let random = [gates[0].0[gate], gates[1].0[gate], gates[2].0[gate]];
                let product = [
                    product_share([a[0], a[1]], [b[0], b[1]], [random[0], random[1]]),
                    product_share([a[1], a[2]], [b[1], b[2]], [random[1], random[2]]),
                    product_share([a[2], a[0]], [b[2], b[0]], [random[2], random[0]]),
                ];
                for (gates, share) in gates.iter_mut().zip(&product) {
                    gates.0[gate] = *share;
                }
                product
            },
        );
        for (share, gates) in circuit.shares.iter_mut().zip(&mut gates) {
            share.key.transpose();
            share.state.transpose();
            gates.transpose();
        }

        for (place, group) in slice.chunks(L::WIDTH).enumerate() {
            let mut sum = [L::ZERO; _];
            for (number, (share, gates)) in circuit.shares.iter().zip(&gates).enumerate() {
                let output = share.state.get(place);
                xor_into(&mut sum, &output);
                let view = View::from_bit_strings(share.key.get(place), gates.get(place), output);
                let party = Party::<L, S>::new(number, group, |index| begun.seed(index, number));
                party.commit(context, &view, &mut part.committed);
                for (lane, &index) in group.iter().enumerate() {
                    read_lane(
                        &view.transcript,
                        lane,
                        &mut part.transcripts.field_mut(index, number)[..S::GATE_BYTES],
                    );
                    read_lane(&view.key, lane, part.key_shares.field_mut(index, number));
                }
            }
            check.expect_equal(&sum, &ciphertext);
        }
    }
    check.passed().then_some(part)
}

/// A signature that waits for its challenge.
pub(crate) struct Simulated {
    cpu: Cpu,
    begun: Arc<Begun>,
    parts: Vec<Part>,
}

impl Pending<Vec<u8>> for Simulated {
    fn transcript(&self) -> Vec<&[u8]> {
        self.begun
            .context
            .transcript(self.parts.iter().map(|part| &part.committed))
    }

    /// Steps 5 and 6.
    fn finish(self: Box<Self>, digest: &[u8], _: &dyn Executor) -> Result<Vec<u8>, Error> {
        let Context { params, salt, .. } = &self.begun.context;
        let trits = challenge::expand(self.cpu, *params, digest);
        let mut signature = encoding::write_head(*params, &trits, salt);
        for part in &self.parts {
            for index in part.repetitions.clone() {
                let hidden = hidden_party(trits[index]);
                let opened = [(hidden + 1) % 3, (hidden + 2) % 3];
                let proof = Proof {
                    commitment: part.committed.commitments.field(index, hidden),
                    unruh: part.committed.unruh.field(index, hidden),
                    transcript: part.transcripts.field(index, opened[1]),
                    seeds: opened.map(|party| self.begun.seed(index, party)),
                    key_share: if hidden == 2 {
                        &[]
                    } else {
                        part.key_shares.field(index, 2)
                    },
                };
                proof.write(&mut signature);
            }
        }
        Ok(signature)
    }
}

#[cfg(test)]
mod tests {
    use picnic_lowmc::Bits;

    use super::*;
    use crate::{Inline, ParameterSet};

    #[test]
    fn output_shares_that_miss_the_ciphertext_release_nothing() {
        for set in ParameterSet::all().filter(|set| set.family().is_zkb()) {
            let block = Bits::zero(set.instance().block_bits());
            for (damage, expected) in [(0, None), (1, Some(Error::Fault))] {
                let mut key = KeyPair::derive(set, &block, &block);
                key.secret[9] ^= damage;
                let seeds = Seeds {
                    salt: [1; 32],
                    secret: Wiped::new(2, Params::of(set).all_seeds_bytes()),
                };
                assert_eq!(
                    prove(Cpu::best(), &Arc::new(key), seeds, &Inline).err(),
                    expected,
                    "{set}"
                );
            }
        }
    }
}
