//! The four things that are done with a group of repetitions, one in each lane.
//!
//! A short group repeats its last repetition in the spare lanes, so every lane holds a real one.

use picnic_simd::Lanes;
use picnic_simd::bits::{read_lane, splat_bytes, splat_words, swap_bytes, write_lane, xor_into};

use super::constants::Constants;
use super::merged::{self, Broadcast};
use super::parties::{FIRST_LEAF, LAST_PARTY, Parties, Tape};
use super::simulation::simulate;
use super::{Block, Digest, Gates, PARTIES, Sizes};
use crate::keys::KeyPair;
use crate::kkw::{Commitment, Context, Opened, Opening, Proof, Repetition};

const DEPTH: u32 = PARTIES.ilog2();

pub(super) struct Group<'a, L: Lanes, S> {
    context: &'a Context,
    constants: &'static Constants,
    parties: Parties<L, S>,
    /// Nonzero in a lane once a simulation there has missed the ciphertext.
    wrong_output: L,
}

impl<'a, L: Lanes, S: Sizes> Group<'a, L, S> {
    #[inline(always)]
    pub(super) fn new(context: &'a Context) -> Self {
        let constants = Constants::of(S::INSTANCE);
        Self { context, constants, parties: Parties::new(context), wrong_output: L::ZERO }
    }

    #[inline(always)]
    pub(super) fn all_outputs_were_correct(&self) -> bool {
        self.wrong_output.words().iter().fold(0, |any, word| any | word) == 0
    }

    /// The merged prover.
    #[inline(always)]
    pub(super) fn commit(
        &mut self,
        key: &KeyPair,
        repetitions: &[Repetition],
        out: &mut [Commitment],
    ) {
        L::outlined(
            #[inline(always)]
            || {
                let masks = self.set_up(&|lane| *in_lane(repetitions, lane), out);
                let masked_key =
                    merged::mask_key::<L, S>(&bit_string(&key.secret), &masks, self.constants);
                let mut masked_inputs: Gates<L> = splat_words(key.sbox_inputs.words());
                xor_into(&mut masked_inputs[..S::GATE_WORDS], &masks);
                self.commit_to_views(&masked_key, &Broadcast::new(&masked_inputs), out);
            },
        );
    }

    #[inline(always)]
    pub(super) fn preprocess(&mut self, repetitions: &[Repetition], out: &mut [Commitment]) {
        self.set_up(&|lane| *in_lane(repetitions, lane), out);
    }

    /// The two-phase prover, which does not use the key's cached S-box inputs.
    #[inline(always)]
    pub(super) fn open(&mut self, key: &KeyPair, openings: &mut [Opening], out: &mut [Commitment]) {
        L::outlined(
            #[inline(always)]
            || {
                let masks = self.set_up(&|lane| in_lane(openings, lane).repetition, out);
                let mut masked_key =
                    merged::mask_key::<L, S>(&bit_string(&key.secret), &masks, self.constants);
                let broadcast = self.run_online_phase(&masked_key, out);

                let mut hidden_tape = Tape::<L>::ZERO;
                for (lane, opening) in openings.iter().enumerate() {
                    let tape = &self.parties.tapes[opening.hidden];
                    copy_lane(&mut hidden_tape.masks, &tape.masks, lane);
                    copy_lane(&mut hidden_tape.helpers, &tape.helpers, lane);
                }
                let mut messages = [L::ZERO; _];
                broadcast.messages(&hidden_tape, &mut messages);
                swap_bytes(&mut masked_key);
                let aux = self.parties.aux();

                for (lane, Opening { hidden, proof, .. }) in openings.iter_mut().enumerate() {
                    for (height, seed) in (0..).zip(proof.seeds.chunks_exact_mut(S::SEED_BYTES)) {
                        read_lane(&self.parties.seeds[sibling(*hidden, height)], lane, seed);
                    }
                    read_lane(&aux, lane, proof.aux);
                    read_lane(&masked_key, lane, proof.masked_key);
                    read_lane(&messages, lane, proof.messages);
                    read_lane(&self.parties.commitments[*hidden], lane, proof.commitment);
                }
            },
        );
    }

    /// The verifier's side of [`Group::open`].
    ///
    /// Each lane hides another party, so all sixteen are derived, the hidden one from whatever is
    /// left on its path. Its commitment and its tape are then replaced.
    #[inline(always)]
    pub(super) fn replay(&mut self, proofs: &[(Opened, Proof<&[u8]>)], out: &mut [Commitment]) {
        L::outlined(
            #[inline(always)]
            || {
                let parties = &mut self.parties;
                parties.repetition = L::from_fn(|lane| in_lane(proofs, lane).0.index as u64);
                for depth in 1..=DEPTH {
                    let height = DEPTH - depth;
                    for lane in 0..L::WIDTH {
                        let (opened, proof) = in_lane(proofs, lane);
                        let seed = &proof.seeds[height as usize * S::SEED_BYTES..][..S::SEED_BYTES];
                        write_lane(&mut parties.seeds[sibling(opened.hidden, height)], lane, seed);
                    }
                    if depth < DEPTH {
                        parties.expand_seeds(depth);
                    }
                }
                parties.expand_tapes();

                let (mut aux, mut messages): (Gates<L>, Gates<L>) = ([L::ZERO; _], [L::ZERO; _]);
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
                parties.tapes[LAST_PARTY].helpers = aux;
                parties.commit();

                for lane in 0..L::WIDTH {
                    let (Opened { hidden, .. }, proof) = in_lane(proofs, lane);
                    write_lane(&mut parties.commitments[*hidden], lane, proof.commitment);
                    // A party without mask shares broadcasts exactly its helper bits.
                    let tape = &mut parties.tapes[*hidden];
                    copy_lane(&mut tape.masks, &[L::ZERO; _], lane);
                    copy_lane(&mut tape.helpers, &messages, lane);
                }
                self.commit_to_preprocessing(out);
                self.run_online_phase(&masked_key, out);
            },
        );
    }

    /// Everything that follows from the initial seeds alone. Returns the S-box input masks.
    #[inline(always)]
    fn set_up<'s>(
        &mut self,
        repetition: &dyn Fn(usize) -> Repetition<'s>,
        out: &mut [Commitment],
    ) -> Gates<L> {
        L::outlined(
            #[inline(always)]
            || {
                for lane in 0..L::WIDTH {
                    let Repetition { index, seed } = repetition(lane);
                    self.parties.repetition.words_mut()[lane] = index as u64;
                    write_lane(&mut self.parties.seeds[0], lane, &seed[..S::SEED_BYTES]);
                }
                for depth in 0..DEPTH {
                    self.parties.expand_seeds(depth);
                }
                self.parties.expand_tapes();
                let masks = merged::fix_last_party(&mut self.parties, self.constants);
                self.parties.commit();
                self.commit_to_preprocessing(out);
                masks
            },
        )
    }

    #[inline(always)]
    fn run_online_phase(
        &mut self,
        masked_key: &Block<L>,
        out: &mut [Commitment],
    ) -> Broadcast<L, S> {
        L::outlined(
            #[inline(always)]
            || {
                let key = &self.context.key;
                let plaintext = bit_string(key.plaintext());
                let (mut output, masked_inputs) =
                    simulate::<L, S>(self.constants, &self.parties.sum(), masked_key, &plaintext);
                xor_into(&mut output, &bit_string(key.ciphertext()));
                for difference in output {
                    self.wrong_output = self.wrong_output | difference;
                }
                let broadcast = Broadcast::new(&masked_inputs);
                self.commit_to_views(masked_key, &broadcast, out);
                broadcast
            },
        )
    }

    #[inline(always)]
    fn commit_to_preprocessing(&self, out: &mut [Commitment]) {
        let digest: Digest<L> = self.parties.hash_commitments();
        for (lane, out) in out.iter_mut().enumerate() {
            read_lane(&digest, lane, &mut out.preprocessing[..S::DIGEST_BYTES]);
        }
    }

    #[inline(always)]
    fn commit_to_views(
        &self,
        masked_key: &Block<L>,
        broadcast: &Broadcast<L, S>,
        out: &mut [Commitment],
    ) {
        let digest = self.parties.hash_views(masked_key, broadcast);
        for (lane, out) in out.iter_mut().enumerate() {
            read_lane(&digest, lane, &mut out.online[..S::DIGEST_BYTES]);
        }
    }
}

#[inline(always)]
fn in_lane<T>(items: &[T], lane: usize) -> &T {
    &items[lane.min(items.len() - 1)]
}

/// The sibling of the node that is `height` levels above `party`'s leaf.
#[inline(always)]
fn sibling(party: usize, height: u32) -> usize {
    (((FIRST_LEAF + party + 1) >> height) ^ 1) - 1
}

#[inline(always)]
fn bit_string<L: Lanes>(bytes: &[u8]) -> Block<L> {
    let mut block = splat_bytes(bytes);
    swap_bytes(&mut block);
    block
}

#[inline(always)]
fn copy_lane<L: Lanes>(to: &mut Gates<L>, from: &Gates<L>, lane: usize) {
    for (to, from) in to.iter_mut().zip(from) {
        to.words_mut()[lane] = from.words()[lane];
    }
}
