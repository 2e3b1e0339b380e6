//! The four things that are done with a group of repetitions.

use picnic_simd::bits::{read_lane, swap_bytes, write_lane};
use picnic_simd::{Lanes, MAX_WIDTH, Wiped, fault};

use super::constants::Constants;
use super::merged::{self, Broadcast};
use super::simulation::simulate;
use super::tapes::Tape;
use super::{Gates, LAST_PARTY};
use crate::keys::KeyPair;
use crate::kkw::{self, Commitment, Context, Opened, Opening, Parties, Proof, Repetition, Work};
use crate::sizes::{Block, OutputCheck, Sizes, in_lane, splat_block};

pub(crate) struct Group<'a, L: Lanes, S> {
    context: &'a Context,
    constants: &'static Constants,
    parties: Parties<L, S>,
    tapes: Wiped<Tape<L>>,
    check: OutputCheck<L>,
}

impl<'a, L: Lanes, S: Sizes> kkw::Group<'a> for Group<'a, L, S> {
    #[inline(always)]
    fn new(context: &'a Context) -> Self {
        Self {
            context,
            constants: Constants::of(S::INSTANCE),
            parties: Parties::new(context),
            tapes: Wiped::new(Tape::ZERO, LAST_PARTY + 1),
            check: OutputCheck::NEW,
        }
    }

    #[inline(always)]
    fn run(&mut self, work: Work, out: &mut [Commitment]) {
        match work {
            Work::Commit(key, repetitions) => self.commit(key, repetitions, out),
            Work::Open(key, openings) => self.open(key, openings, out),
            Work::Preprocess(repetitions) => {
                self.set_up(&|lane| *in_lane(repetitions, lane), out);
            }
            Work::Replay(proofs) => self.replay(proofs, out),
        }
    }

    #[inline(always)]
    fn outputs_were_correct(&self) -> bool {
        self.check.passed()
    }
}

impl<L: Lanes, S: Sizes> Group<'_, L, S> {
    /// The merged prover.
    #[inline(always)]
    fn commit(&mut self, key: &KeyPair, repetitions: &[Repetition], out: &mut [Commitment]) {
        L::outlined(
            #[inline(always)]
            || {
                let masks = self.set_up(&|lane| *in_lane(repetitions, lane), out);
                let masked_key = merged::mask_key::<L, S>(key, &masks, self.constants);
                let masked_inputs = merged::mask_sbox_inputs::<L, S>(key, &masks);
                self.commit_to_views(&masked_key, &Broadcast::new(&masked_inputs), out);
            },
        );
    }

    /// The two-phase prover, which does not use the key's cached S-box inputs.
    #[cfg(feature = "hazmat")]
    #[inline(always)]
    pub(super) fn prove_in_two_phases<'s>(
        &mut self,
        key: &KeyPair,
        repetition: &dyn Fn(usize) -> Repetition<'s>,
        out: &mut [Commitment],
    ) {
        let masks = self.set_up(repetition, out);
        let masked_key = merged::mask_key::<L, S>(key, &masks, self.constants);
        self.run_online_phase(&masked_key, out);
    }

    /// Writes the proofs, and then runs the real simulation on what it wrote, as a verifier will.
    /// The commitments thus vouch for the published bytes, and not only for values in the lanes.
    #[inline(always)]
    fn open(&mut self, key: &KeyPair, openings: &mut [Opening], out: &mut [Commitment]) {
        L::outlined(
            #[inline(always)]
            || {
                let masks = self.preprocess(&|lane| in_lane(openings, lane).repetition);
                let mut masked_key = merged::mask_key::<L, S>(key, &masks, self.constants);
                swap_bytes(&mut masked_key);

                let mut hidden_tape = Tape::<L>::ZERO;
                for (lane, opening) in openings.iter().enumerate() {
                    let tape = &self.tapes[fault::index("hidden tape", opening.hidden)];
                    copy_lane(&mut hidden_tape.masks, &tape.masks, lane);
                    if !fault::skips("hidden tape") {
                        copy_lane(&mut hidden_tape.helpers, &tape.helpers, lane);
                    }
                }
                let aux = self.aux();
                let mut messages = [L::ZERO; _];
                Broadcast::<L, S>::new(&merged::mask_sbox_inputs::<L, S>(key, &masks))
                    .messages(&hidden_tape, &mut messages);

                for (lane, Opening { proof, .. }) in openings.iter_mut().enumerate() {
                    read_lane(&aux, lane, proof.aux);
                    read_lane(&masked_key, lane, proof.masked_key);
                    read_lane(&messages, lane, proof.messages);
                    for field in [&mut proof.aux, &mut proof.masked_key, &mut proof.messages] {
                        fault::bytes("proof field", field);
                    }
                }
                self.parties.reveal(openings);

                let proofs: [_; MAX_WIDTH] =
                    std::array::from_fn(|lane| in_lane(openings, lane).published());
                self.run_proofs(&proofs[..openings.len()], out);
            },
        );
    }

    /// The verifier's side of [`Group::open`].
    #[inline(always)]
    fn replay(&mut self, proofs: &[(Opened, Proof<&[u8]>)], out: &mut [Commitment]) {
        L::outlined(
            #[inline(always)]
            || {
                self.parties.regrow(proofs);
                Tape::expand_all(&mut self.tapes, &self.parties);
                let mut aux: Gates<L> = [L::ZERO; _];
                for lane in 0..L::WIDTH {
                    write_lane(&mut aux, lane, in_lane(proofs, lane).1.aux);
                }
                self.parties.commit_to_seeds(&aux);
                self.run_proofs(proofs, out);
            },
        );
    }

    /// Records `Ch` and `Cv`, with `proofs` in place of the hidden parties. The other parties must
    /// have their tapes and commitments.
    #[inline(always)]
    fn run_proofs(&mut self, proofs: &[(Opened, Proof<&[u8]>)], out: &mut [Commitment]) {
        L::outlined(
            #[inline(always)]
            || {
                self.parties.hash_commitments(proofs, out);

                let mut aux: Gates<L> = [L::ZERO; _];
                let mut messages: Gates<L> = [L::ZERO; _];
                let mut masked_key = [L::ZERO; _];
                for lane in 0..L::WIDTH {
                    let (_, proof) = in_lane(proofs, lane);
                    write_lane(&mut aux, lane, proof.aux);
                    write_lane(&mut messages, lane, proof.messages);
                    write_lane(&mut masked_key, lane, proof.masked_key);
                }
                swap_bytes(&mut aux);
                swap_bytes(&mut messages);
                swap_bytes(&mut masked_key);
                self.tapes[LAST_PARTY].helpers = aux;
                for lane in 0..L::WIDTH {
                    // A party without mask shares broadcasts exactly its helper bits.
                    let tape = &mut self.tapes[in_lane(proofs, lane).0.hidden];
                    copy_lane(&mut tape.masks, &[L::ZERO; _], lane);
                    copy_lane(&mut tape.helpers, &messages, lane);
                }
                self.run_online_phase(&masked_key, out);
            },
        );
    }

    /// As [`Group::preprocess`], and records `Ch`.
    #[inline(always)]
    fn set_up<'s>(
        &mut self,
        repetition: &dyn Fn(usize) -> Repetition<'s>,
        out: &mut [Commitment],
    ) -> Gates<L> {
        let masks = self.preprocess(repetition);
        self.parties.hash_commitments(&[], out);
        masks
    }

    /// Everything that follows from the initial seeds alone. Returns the S-box input masks.
    #[inline(always)]
    fn preprocess<'s>(&mut self, repetition: &dyn Fn(usize) -> Repetition<'s>) -> Gates<L> {
        L::outlined(
            #[inline(always)]
            || {
                self.parties.grow(repetition);
                if !fault::skips("tape") {
                    Tape::expand_all(&mut self.tapes, &self.parties);
                }
                let masks = merged::fix_last_party::<L, S>(&mut self.tapes, self.constants);
                self.parties.commit_to_seeds(&self.aux());
                masks
            },
        )
    }

    #[inline(always)]
    fn run_online_phase(&mut self, masked_key: &Block<L>, out: &mut [Commitment]) {
        L::outlined(
            #[inline(always)]
            || {
                let key = &self.context.key;
                let sum = Tape::sum::<S>(&self.tapes);
                let (output, masked_inputs) = simulate::<L, S>(
                    self.constants,
                    &sum,
                    masked_key,
                    &splat_block(key.plaintext()),
                );
                self.check
                    .expect_equal(&output, &splat_block(key.ciphertext()));
                self.commit_to_views(masked_key, &Broadcast::new(&masked_inputs), out);
            },
        );
    }

    #[inline(always)]
    fn commit_to_views(
        &self,
        masked_key: &Block<L>,
        broadcast: &Broadcast<L, S>,
        out: &mut [Commitment],
    ) {
        L::outlined(
            #[inline(always)]
            || {
                Parties::<L, S>::commit_to_views(
                    *masked_key,
                    S::GATE_BYTES,
                    #[inline(always)]
                    |party, messages| broadcast.messages(&self.tapes[party], messages),
                    out,
                );
            },
        );
    }

    /// The auxiliary bits, as a byte string.
    #[inline(always)]
    fn aux(&self) -> Gates<L> {
        let mut aux = self.tapes[LAST_PARTY].helpers;
        swap_bytes(&mut aux[..S::GATE_WORDS]);
        aux
    }
}

#[inline(always)]
fn copy_lane<L: Lanes>(to: &mut Gates<L>, from: &Gates<L>, lane: usize) {
    for (to, from) in to.iter_mut().zip(from) {
        to.words_mut()[lane] = from.words()[lane];
    }
}
