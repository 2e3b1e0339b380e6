//! The inside of a Picnic2 repetition (specification v2.1, sections 7.4 to 7.6).
//!
//! Each lane is a repetition, and the 64 bits of a word are its parties. Picnic2 leaks its key, so
//! this serves verification and known answers, and is not tuned.

use picnic_simd::Lanes;
use picnic_simd::bits::{read_lane, swap_bytes, write_lane, xor_into};

use crate::circuit::{Circuit, Strings, place};
use crate::keys::KeyPair;
use crate::kkw::{self, Commitment, Context, Opened, Opening, Parties, Proof, Work};
use crate::sizes::{Block, OutputCheck, Sizes, in_lane, splat_block};

const PARTIES: usize = 64;
const LAST_PARTY: usize = PARTIES - 1;
/// The circuit's two shares: the parties' mask shares, and the masked values in every place.
const MASKS: usize = 0;
const VALUES: usize = 1;

/// Room for a bit for each gate and a block.
type Messages<L> = [L; 22];

pub(crate) struct Group<'a, L: Lanes, S> {
    context: &'a Context,
    parties: Parties<L, S>,
    /// Shares of the key's mask, then for each gate those of its output mask and a helper bit.
    tapes: Strings<L>,
    /// A share for each gate, then shares of the output mask.
    messages: Strings<L>,
    /// In the last party's place.
    aux: Strings<L>,
    circuit: Circuit<L, 2>,
    check: OutputCheck<L>,
}

impl<'a, L: Lanes, S: Sizes> kkw::Group<'a> for Group<'a, L, S> {
    #[inline(always)]
    fn new(context: &'a Context) -> Self {
        let mut circuit = Circuit::new(context.cpu, S::INSTANCE);
        circuit.shares[VALUES].takes_constants = L::splat(u64::MAX);
        Self {
            context,
            parties: Parties::new(context),
            tapes: Strings::new(S::BLOCK_BITS + 2 * S::GATES),
            messages: Strings::new(S::GATES + S::BLOCK_BITS),
            aux: Strings::new(S::GATES),
            circuit,
            check: OutputCheck::NEW,
        }
    }

    #[inline(always)]
    fn run(&mut self, work: Work, out: &mut [Commitment]) {
        let (key, proofs) = match work {
            Work::Commit(key, _) | Work::Open(key, _) => (Some(key), &[][..]),
            Work::Preprocess(_) => (None, &[][..]),
            Work::Replay(proofs) => (None, proofs),
        };
        match &work {
            Work::Commit(_, repetitions) | Work::Preprocess(repetitions) => {
                self.parties.grow(&|lane| *in_lane(repetitions, lane));
            }
            Work::Open(_, openings) => self
                .parties
                .grow(&|lane| in_lane(openings, lane).repetition),
            Work::Replay(proofs) => self.parties.regrow(proofs),
        }

        let (masked_key, hidden) = self.load(key, proofs);
        let output = self.simulate(&masked_key, hidden, proofs.is_empty());
        self.parties
            .commit_to_seeds(&byte_string(&self.aux, LAST_PARTY));
        self.parties.hash_commitments(proofs, out);
        // Without a key or a proof, only the auxiliary bits mean anything.
        if !matches!(work, Work::Preprocess(_)) {
            self.check
                .expect_equal(&output, &splat_block(self.context.key.ciphertext()));
            Parties::<L, S>::commit_to_views(
                masked_key,
                S::GATE_BYTES + S::BLOCK_BYTES,
                #[inline(always)]
                |party, messages| *messages = byte_string(&self.messages, party),
                out,
            );
        }
        if let Work::Open(_, openings) = work {
            self.reveal(masked_key, openings);
        }
    }

    #[inline(always)]
    fn outputs_were_correct(&self) -> bool {
        self.check.passed()
    }
}

impl<L: Lanes, S: Sizes> Group<'_, L, S> {
    /// Derives the tapes and takes in what `proofs` give, all as planes. Returns the masked key,
    /// and each lane's hidden place, if it has one.
    #[inline(always)]
    fn load(&mut self, key: Option<&KeyPair>, proofs: &[(Opened, Proof<&[u8]>)]) -> (Block<L>, L) {
        let mut masked_key = match key {
            Some(key) => splat_block(&key.secret),
            None => [L::ZERO; _],
        };
        let mut state = [L::ZERO; _];
        let mut tape = [L::ZERO; 40];
        for party in 0..PARTIES {
            self.parties.tape(
                party,
                &mut state,
                &mut tape[..(S::BLOCK_BITS + 2 * S::GATES).div_ceil(64)],
            );
            xor_into(&mut masked_key[..S::BLOCK_WORDS], &tape);
            self.tapes.set(party, &tape);
        }
        self.tapes.transpose();

        self.aux.0.fill(L::ZERO);
        self.messages.0.fill(L::ZERO);
        if proofs.is_empty() {
            return (masked_key, L::ZERO);
        }
        let mut aux: Messages<L> = [L::ZERO; _];
        let mut messages: Messages<L> = [L::ZERO; _];
        for lane in 0..L::WIDTH {
            let (_, proof) = in_lane(proofs, lane);
            write_lane(&mut aux, lane, proof.aux);
            write_lane(&mut messages, lane, proof.messages);
            write_lane(&mut masked_key, lane, proof.masked_key);
        }
        swap_bytes(&mut aux);
        swap_bytes(&mut messages);
        swap_bytes(&mut masked_key);
        self.aux.set(LAST_PARTY, &aux);
        self.aux.transpose();
        // In every place for now; the simulation keeps only the hidden one.
        for party in 0..PARTIES {
            self.messages.set(party, &messages);
        }
        self.messages.transpose();
        (
            masked_key,
            L::from_fn(|lane| place(in_lane(proofs, lane).0.hidden)),
        )
    }

    /// Preprocessing and the online phase in one pass. Returns the unmasked output, and leaves the
    /// auxiliary bits and the messages as strings.
    ///
    /// Shares never mix between places, so what the hidden party computes reaches only its own
    /// messages, for which those of the proof stand in.
    #[inline(always)]
    fn simulate(&mut self, masked_key: &Block<L>, hidden: L, computes_aux: bool) -> Block<L> {
        let n = S::BLOCK_BITS;
        let last = L::splat(place(LAST_PARTY));
        let tapes = &self.tapes.0;
        let aux = &mut self.aux.0;
        let messages = &mut self.messages.0;
        self.circuit.shares[MASKS]
            .key
            .0
            .copy_from_slice(&tapes[..n]);
        for party in 0..PARTIES {
            self.circuit.shares[VALUES].key.set(party, masked_key);
        }
        self.circuit.shares[VALUES].key.transpose();

        self.circuit.run(
            self.context.key.plaintext(),
            64,
            #[inline(always)]
            |gate, [mask_a, a], [mask_b, b]| {
                let mask = tapes[n + 2 * gate];
                let helpers = last.not_and(tapes[n + 2 * gate + 1]);
                if computes_aux {
                    aux[gate] = last & parity(helpers).xor_and(parity(mask_a), parity(mask_b));
                }
                let shares = mask
                    .xor3(helpers, aux[gate])
                    .xor_and(a, mask_b)
                    .xor_and(b, mask_a);
                messages[gate] = hidden.select(messages[gate], shares);
                [mask, parity(messages[gate]).xor_and(a, b)]
            },
        );

        let [masks, values] = &mut self.circuit.shares;
        for (bit, message) in messages[S::GATES..][..n].iter_mut().enumerate() {
            *message = hidden.select(*message, masks.state.0[bit]);
            values.state.0[bit] = values.state.0[bit] ^ parity(*message);
        }
        self.aux.transpose();
        self.messages.transpose();
        values.state.transpose();
        values.state.get(0)
    }

    #[inline(always)]
    fn reveal(&self, mut masked_key: Block<L>, openings: &mut [Opening]) {
        swap_bytes(&mut masked_key);
        for (lane, Opening { hidden, proof, .. }) in openings.iter_mut().enumerate() {
            read_lane(&byte_string(&self.aux, LAST_PARTY), lane, proof.aux);
            read_lane(&masked_key, lane, proof.masked_key);
            read_lane(&byte_string(&self.messages, *hidden), lane, proof.messages);
        }
        self.parties.reveal(openings);
    }
}

#[inline(always)]
fn byte_string<L: Lanes>(strings: &Strings<L>, party: usize) -> Messages<L> {
    let mut string = strings.get(party);
    swap_bytes(&mut string);
    string
}

/// The sum of all parties' shares, in every place.
#[inline(always)]
fn parity<L: Lanes>(mut shares: L) -> L {
    for distance in [32, 16, 8, 4, 2, 1] {
        shares = shares ^ shares.rotate_left(distance);
    }
    shares
}
