//! Verification (section 6.3).

use std::ops::Range;

use picnic_simd::bits::{read_lane, splat_bytes, swap_bytes, write_lane, xor_into};
use picnic_simd::{Cpu, Kernel, Lanes};

use super::encoding::{Parsed, Proof, hidden_party};
use super::hashes::{Party, View, product_share, splat_salt};
use super::records::Committed;
use super::{Context, Params, TASKS_PER_THREAD, challenge};
use crate::circuit::{self, Circuit, Strings};
use crate::executor::split;
use crate::proof::{Pending, Verifier};
use crate::reader::require;
use crate::sizes::{Block, Sizes, in_lane, with_sizes};
use crate::{Error, Executor, VerifyingKey};

/// A signature whose commitments have been recomputed.
pub(crate) struct Recomputed {
    context: Context,
    trits: Vec<u8>,
    parts: Vec<Committed>,
}

pub(crate) fn verify(
    cpu: Cpu,
    key: &VerifyingKey,
    signature: &[u8],
    executor: &dyn Executor,
) -> Result<Recomputed, Error> {
    let params = Params::of(key.parameter_set());
    let parsed = Parsed::read(params, signature)?;
    let context = Context {
        cpu,
        params,
        key: key.clone(),
        salt: parsed.salt,
    };
    let parts = if executor.threads() <= 1 {
        vec![cpu.run(Replay(&context, &parsed, 0..params.repetitions))]
    } else {
        // Other threads cannot borrow, so they get a copy to read for themselves.
        let context = context.clone();
        let signature = signature.to_vec();
        let parts = split(
            executor,
            params.repetitions,
            TASKS_PER_THREAD,
            move |range| Ok(cpu.run(Replay(&context, &Parsed::read(params, &signature)?, range))),
        );
        parts.into_iter().collect::<Result<_, Error>>()?
    };
    Ok(Recomputed {
        context,
        trits: parsed.trits,
        parts,
    })
}

/// Steps 3a to 3c.
struct Replay<'a>(&'a Context, &'a Parsed<'a>, Range<usize>);

impl Kernel for Replay<'_> {
    type Output = Committed;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Committed {
        with_sizes!(self.0.params.instance, S => L::outlined(
            #[inline(always)]
            || replay::<L, S>(self.0, self.1, self.2)
        ))
    }
}

#[inline(always)]
fn replay<L: Lanes, S: Sizes>(
    context: &Context,
    parsed: &Parsed,
    repetitions: Range<usize>,
) -> Committed {
    let mut committed = Committed::new(context.params, &repetitions);
    let mut circuit = Circuit::<L, 2>::new(context.cpu, S::INSTANCE);
    let mut gates = [(); 2].map(|()| Strings::<L>::new(S::GATES));
    let mut given = Strings::<L>::new(S::GATES);
    let salt = splat_salt(context);
    let ciphertext = splat_bytes(context.key.ciphertext());

    // The lanes of a group must open the same parties, whose tapes and hashes differ in length.
    let mut indices: Vec<_> = repetitions.collect();
    indices.sort_by_key(|&index| parsed.trits[index]);
    let runs = indices.chunk_by(|&a, &b| parsed.trits[a] == parsed.trits[b]);
    let groups: Vec<_> = runs.flat_map(|run| run.chunks(L::WIDTH)).collect();
    let number = |group: &[usize], slot: usize| (usize::from(parsed.trits[group[0]]) + slot) % 3;

    for slice in groups.chunks(64) {
        let mut party_zero = [0; 2];
        for (place, &group) in slice.iter().enumerate() {
            for (slot, (share, gates)) in circuit.shares.iter_mut().zip(&mut gates).enumerate() {
                let number = number(group, slot);
                let party =
                    Party::<L, S>::new(number, group, |index| parsed.proofs[index].seeds[slot]);
                let (mut key, random) = party.tape(&salt);
                match number {
                    0 => party_zero[slot] |= circuit::place(place),
                    2 => key = gather(parsed, group, |proof| &proof.key_share[..S::BLOCK_BYTES]),
                    _ => (),
                }
                share.key.set(place, &key);
                gates.set(place, &random);
            }
            given.set(
                place,
                &gather::<L, 18>(parsed, group, |proof| &proof.transcript[..S::GATE_BYTES]),
            );
        }

        for ((share, gates), places) in circuit.shares.iter_mut().zip(&mut gates).zip(party_zero) {
            share.takes_constants = L::splat(places);
            share.key.transpose();
            gates.transpose();
        }
        given.transpose();
        circuit.run(
            context.key.plaintext(),
            slice.len(),
            #[inline(always)]
            |gate, a, b| {
                gates[0].0[gate] = product_share(a, b, [gates[0].0[gate], gates[1].0[gate]]);
                [gates[0].0[gate], given.0[gate]]
            },
        );
        for share in &mut circuit.shares {
            share.key.transpose();
            share.state.transpose();
        }
        gates[0].transpose();

        for (place, &group) in slice.iter().enumerate() {
            let mut hidden_output: Block<L> = ciphertext;
            for (slot, share) in circuit.shares.iter().enumerate() {
                let transcript = match slot {
                    0 => gates[0].get(place),
                    _ => gather(parsed, group, |proof| &proof.transcript[..S::GATE_BYTES]),
                };
                let view = View::from_bit_strings(
                    share.key.get(place),
                    transcript,
                    share.state.get(place),
                );
                xor_into(&mut hidden_output, &view.output);
                let party = Party::<L, S>::new(number(group, slot), group, |index| {
                    parsed.proofs[index].seeds[slot]
                });
                party.commit(context, &view, &mut committed);
            }
            for (lane, &index) in group.iter().enumerate() {
                let hidden = hidden_party(parsed.trits[index]);
                let proof = &parsed.proofs[index];
                read_lane(
                    &hidden_output,
                    lane,
                    &mut committed.outputs.field_mut(index, hidden)[..S::BLOCK_BYTES],
                );
                committed
                    .commitments
                    .field_mut(index, hidden)
                    .copy_from_slice(proof.commitment);
                committed
                    .unruh
                    .field_mut(index, hidden)
                    .copy_from_slice(proof.unruh);
            }
        }
    }
    committed
}

/// One field of each proof of a group, as a bit string.
#[inline(always)]
fn gather<'a, L: Lanes, const WORDS: usize>(
    parsed: &Parsed<'a>,
    group: &[usize],
    field: impl Fn(&Proof<'a>) -> &'a [u8],
) -> [L; WORDS] {
    let mut string = [L::ZERO; WORDS];
    for lane in 0..L::WIDTH {
        write_lane(
            &mut string,
            lane,
            field(&parsed.proofs[*in_lane(group, lane)]),
        );
    }
    swap_bytes(&mut string);
    string
}

impl Pending for Recomputed {
    fn transcript(&self) -> Vec<&[u8]> {
        self.context.transcript(self.parts.iter())
    }
}

impl Verifier for Recomputed {
    /// Step 3e.
    fn finish(&self, digest: &[u8]) -> Result<(), Error> {
        require(challenge::expand(self.context.cpu, self.context.params, digest) == self.trits)
    }
}
