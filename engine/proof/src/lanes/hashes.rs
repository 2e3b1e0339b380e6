//! The hashes that run beside the circuit: tapes, which feed it, and commitments, which it feeds.
//!
//! No tape or view is ever whole in memory.

use picnic_simd::{Lanes, SpongeBank};

use super::{Group, Square, Table, word_of};
use crate::context::Context;
use crate::hash::Use;

/// The most rows that a party has, which is when there is one party.
const MAX_ROWS: usize = 64;

/// One running hash for each repetition of a group.
pub(crate) struct Hashes<L: Lanes> {
    bank: SpongeBank<L>,
    group: Group,
    digest_bytes: usize,
}

impl<L: Lanes> Hashes<L> {
    /// Starts each with `domain ‖ salt ‖ label`, where the label is a word.
    #[inline(never)]
    pub(crate) fn new(
        context: &Context,
        purpose: Use,
        group: Group,
        label: &dyn Fn(usize) -> usize,
    ) -> Self {
        let mut bank = SpongeBank::new(context.params().shake(), group.rows);
        let mut rows = [L::ZERO; MAX_ROWS];
        let rows = &mut rows[..group.rows];
        for word in [context.hasher.domain(purpose)]
            .iter()
            .chain(context.salt.as_chunks().0)
        {
            rows.iter_mut()
                .for_each(|row| row.words_mut().fill(u64::from_le_bytes(*word)));
            bank.absorb(rows);
        }
        for member in 0..group.repetitions {
            rows[member / L::WIDTH].words_mut()[member % L::WIDTH] = label(member) as u64;
        }
        bank.absorb(rows);
        Self {
            bank,
            group,
            digest_bytes: context.params().digest_bytes(),
        }
    }

    /// Absorbs one word into each.
    #[inline(always)]
    pub(crate) fn absorb(&mut self, rows: &[L]) {
        self.bank.absorb(rows);
    }

    /// Absorbs a string into each, padded with zeros to whole words. All have the same length.
    #[inline(never)]
    pub(crate) fn absorb_strings<'a>(&mut self, string: &dyn Fn(usize) -> &'a [u8]) {
        let strings: Vec<_> = (0..self.group.repetitions).map(string).collect();
        let mut rows = [L::ZERO; MAX_ROWS];
        for index in 0..strings[0].len().div_ceil(8) {
            for (row, strings) in rows.iter_mut().zip(strings.chunks(L::WIDTH)) {
                for (word, string) in row.words_mut().iter_mut().zip(strings) {
                    *word = word_of(string, index);
                }
            }
            self.bank.absorb(&rows);
        }
    }

    #[inline(never)]
    pub(crate) fn digests(mut self) -> Table {
        let mut digests = Table::new(self.group.repetitions, 8 * self.digest_bytes);
        let mut rows = [L::ZERO; MAX_ROWS];
        for index in 0..self.digest_bytes / 8 {
            self.bank.squeeze(&mut rows);
            digests.set_words(index, &rows);
        }
        digests
    }
}

/// Who has a place in a group.
#[derive(Clone, Copy)]
pub(crate) struct Party<'a> {
    /// Its repetition's number in the whole proof.
    pub(crate) repetition: usize,
    pub(crate) number: usize,
    pub(crate) seed: &'a [u8],
}

/// One running hash for each party of each repetition of a group.
pub(crate) struct PartyHashes<L: Lanes> {
    group: Group,
    pub(crate) by_party: Vec<Hashes<L>>,
}

impl<L: Lanes> PartyHashes<L> {
    /// Starts each with `domain ‖ salt ‖ label ‖ seed`. `who` gets a party and a member.
    pub(crate) fn new<'a>(
        context: &Context,
        purpose: Use,
        group: Group,
        who: &dyn Fn(usize, usize) -> Party<'a>,
    ) -> Self {
        let start = |party| {
            let mut hashes = Hashes::new(context, purpose, group, &|member| {
                let Party {
                    repetition, number, ..
                } = who(party, member);
                repetition | number << 16
            });
            hashes.absorb_strings(&|member| who(party, member).seed);
            hashes
        };
        Self {
            group,
            by_party: (0..group.parties).map(start).collect(),
        }
    }

    /// Fills `words` with the next word of each tape.
    #[inline(always)]
    pub(crate) fn squeeze(&mut self, words: &mut Square<L>) {
        for (party, hashes) in self.by_party.iter_mut().enumerate() {
            hashes.bank.squeeze(words.rows_mut(self.group, party));
        }
    }

    /// Adds each party's word to its commitment.
    #[inline(always)]
    pub(crate) fn absorb(&mut self, words: &Square<L>) {
        for (party, hashes) in self.by_party.iter_mut().enumerate() {
            hashes.absorb(words.rows(self.group, party));
        }
    }

    /// Each party's digests.
    pub(crate) fn digests(self) -> Vec<Table> {
        self.by_party.into_iter().map(Hashes::digests).collect()
    }
}
