//! The commitment to the online phase: the masked secret, and all that the parties broadcast.

use picnic_simd::Lanes;
use picnic_simd::bits::xor_into;

use super::PARTIES;
use crate::context::Context;
use crate::hash::Use;
use crate::lanes::{Group, Hashes, Square, Table, first_bits};

pub(super) struct Views<L: Lanes> {
    group: Group,
    hashes: Hashes<L>,
    /// What the parties say next: planes until it is committed to, and words afterwards.
    pub(super) messages: Square<L>,
}

impl<L: Lanes> Views<L> {
    /// Each hash starts with a secret *blinder*. The seeds of a repetition that is not opened are
    /// public, so without one its commitment would let anyone test a guess at the secret.
    #[inline(always)]
    pub(super) fn new<'a>(
        context: &Context,
        group: Group,
        repetitions: &[usize],
        blinder: &dyn Fn(usize) -> &'a [u8],
    ) -> Self {
        let mut hashes = Hashes::new(context, Use::Online, group, &|member| repetitions[member]);
        hashes.absorb_strings(blinder);
        Self {
            group,
            hashes,
            messages: Square::ZERO,
        }
    }

    /// Makes the next message a word of the masked secret, from the words of its mask's `shares`.
    #[inline(always)]
    pub(super) fn mask_secret(&mut self, secret: u64, bits: usize, shares: &Square<L>) {
        let masked = self.messages.rows_mut(self.group, 0);
        masked.fill(L::splat(secret));
        for party in 0..PARTIES {
            xor_into(masked, shares.rows(self.group, party));
        }
        for row in masked {
            *row = *row & L::splat(first_bits(bits));
        }
    }

    /// Commits to a word of the masked secret, which stands as the first party's message.
    #[inline(always)]
    pub(super) fn commit_to_masked_secret(&mut self) {
        self.hashes.absorb(self.messages.rows(self.group, 0));
    }

    /// Commits to the first `planes` planes of the messages, as a word of each party in turn.
    #[inline(always)]
    pub(super) fn commit_to_messages(&mut self, planes: usize) {
        self.messages.unslice(planes);
        for party in 0..PARTIES {
            self.hashes.absorb(self.messages.rows(self.group, party));
        }
    }

    #[inline(always)]
    pub(super) fn digests(self) -> Table {
        self.hashes.digests()
    }
}
