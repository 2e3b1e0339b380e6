//! The sixteen parties' seeds, tapes and commitments (section 7.1, steps 4a, 4b, 4d, 4g and 4h).

use std::marker::PhantomData;

use picnic_simd::bits::{self, splat_bytes, swap_bytes};
use picnic_simd::{Lanes, Sponge, State, Wiped};

use super::merged::Broadcast;
use super::{Block, Digest, Gates, PARTIES, Sizes, for_each_round};
use crate::instance::SALT;
use crate::kkw::Context;
use crate::parameter_set::Family;

/// The node of party 0 in a repetition's seed tree.
pub(super) const FIRST_LEAF: usize = PARTIES - 1;
pub(super) const LAST_PARTY: usize = PARTIES - 1;

/// A party's random tape, sorted by use.
#[derive(Clone, Copy)]
pub(super) struct Tape<L> {
    /// Shares of the masks on the S-box inputs.
    pub(super) masks: Gates<L>,
    /// One helper bit for each gate. The last party's are replaced by the auxiliary bits.
    pub(super) helpers: Gates<L>,
}

impl<L: Lanes> Tape<L> {
    pub(super) const ZERO: Self = Self { masks: [L::ZERO; _], helpers: [L::ZERO; _] };
}

/// The working memory of one repetition in each lane, used again for each group of repetitions.
pub(super) struct Parties<L: Lanes, S> {
    /// The seed tree, as byte strings.
    pub(super) seeds: Wiped<Block<L>>,
    pub(super) tapes: Wiped<Tape<L>>,
    pub(super) commitments: Wiped<Digest<L>>,
    /// `t`
    pub(super) repetition: L,
    salt: Block<L>,
    domain_separated: bool,
    sizes: PhantomData<S>,
}

impl<L: Lanes, S: Sizes> Parties<L, S> {
    #[inline(always)]
    pub(super) fn new(context: &Context) -> Self {
        Self {
            seeds: Wiped::new([L::ZERO; _], FIRST_LEAF + PARTIES),
            tapes: Wiped::new(Tape::ZERO, PARTIES),
            commitments: Wiped::new([L::ZERO; _], PARTIES),
            repetition: L::ZERO,
            salt: splat_bytes(&context.salt),
            domain_separated: context.params.family == Family::Picnic3Ds,
            sizes: PhantomData,
        }
    }

    /// Derives the seeds one level below `depth`.
    #[inline(always)]
    pub(super) fn expand_seeds(&mut self, depth: u32) {
        L::outlined(
            #[inline(always)]
            || {
                let (mut state, mut children) = ([L::ZERO; _], [L::ZERO; 8]);
                for node in (1 << depth) - 1..(2 << depth) - 1 {
                    let mut sponge = Sponge::new(S::SHAKE, &mut state);
                    sponge.absorb_integer(1, 1);
                    sponge.absorb(&self.seeds[node], S::SEED_BYTES);
                    self.finish_hash(sponge, node, &mut children[..2 * S::SEED_WORDS]);
                    for side in 0..2 {
                        self.seeds[2 * node + 1 + side][..S::SEED_WORDS]
                            .copy_from_slice(&children[side * S::SEED_WORDS..][..S::SEED_WORDS]);
                    }
                }
            },
        );
    }

    /// Derives the tapes. Each round takes a block of mask shares, then a block of helper bits.
    #[inline(always)]
    pub(super) fn expand_tapes(&mut self) {
        L::outlined(
            #[inline(always)]
            || {
                let (mut state, mut tape) = ([L::ZERO; _], [L::ZERO; 32]);
                let (n, tape) = (S::BLOCK_BITS, &mut tape[..(8 * S::BLOCK_BITS).div_ceil(64)]);
                for party in 0..PARTIES {
                    let mut sponge = Sponge::new(S::SHAKE, &mut state);
                    sponge.absorb(&self.seeds[FIRST_LEAF + party], S::SEED_BYTES);
                    self.finish_hash(sponge, party, tape);
                    swap_bytes(tape);
                    let Tape { masks, helpers } = &mut self.tapes[party];
                    for_each_round!(round => {
                        bits::copy(masks, n * round, tape, 2 * n * round, n);
                        bits::copy(helpers, n * round, tape, 2 * n * round + n, n);
                    });
                }
            },
        );
    }

    /// The auxiliary bits, as a byte string.
    #[inline(always)]
    pub(super) fn aux(&self) -> Gates<L> {
        let mut aux = self.tapes[LAST_PARTY].helpers;
        swap_bytes(&mut aux[..S::GATE_WORDS]);
        aux
    }

    /// Commits to each party's seed, and to the auxiliary bits with the last.
    #[inline(always)]
    pub(super) fn commit(&mut self) {
        if self.domain_separated { self.commit_with::<true>() } else { self.commit_with::<false>() }
    }

    /// Without the prefix, the input is that of the party's tape, and so is the output. That is
    /// the flaw of Picnic3 as specified.
    #[inline(always)]
    fn commit_with<const PREFIX: bool>(&mut self) {
        L::outlined(
            #[inline(always)]
            || {
                let (mut state, mut digest) = ([L::ZERO; _], [L::ZERO; 8]);
                for party in 0..PARTIES {
                    let mut sponge = Sponge::new(S::SHAKE, &mut state);
                    if PREFIX {
                        sponge.absorb_integer(0, 1);
                    }
                    sponge.absorb(&self.seeds[FIRST_LEAF + party], S::SEED_BYTES);
                    let digest = &mut digest[..S::DIGEST_WORDS];
                    // Two calls, so that each has a fixed layout.
                    if party == LAST_PARTY {
                        sponge.absorb(&self.aux(), S::GATE_BYTES);
                        self.finish_hash(sponge, party, digest);
                    } else {
                        self.finish_hash(sponge, party, digest);
                    }
                    self.commitments[party][..S::DIGEST_WORDS].copy_from_slice(digest);
                }
            },
        );
    }

    /// `Ch`
    #[inline(always)]
    pub(super) fn hash_commitments(&self) -> Digest<L> {
        L::outlined(
            #[inline(always)]
            || {
                let (mut state, mut digest): (State<L>, _) = ([L::ZERO; _], [L::ZERO; _]);
                let mut sponge = Sponge::new(S::SHAKE, &mut state);
                for commitment in &*self.commitments {
                    sponge.absorb(commitment, S::DIGEST_BYTES);
                }
                sponge.squeeze(&mut digest[..S::DIGEST_WORDS]);
                digest
            },
        )
    }

    /// `Cv`. Each party's messages are computed as the hash takes them, and are never stored.
    #[inline(always)]
    pub(super) fn hash_views(
        &self,
        masked_key: &Block<L>,
        broadcast: &Broadcast<L, S>,
    ) -> Digest<L> {
        L::outlined(
            #[inline(always)]
            || {
                let (mut state, mut digest): (State<L>, _) = ([L::ZERO; _], [L::ZERO; _]);
                let mut sponge = Sponge::new(S::SHAKE, &mut state);
                let mut masked_key = *masked_key;
                swap_bytes(&mut masked_key);
                sponge.absorb(&masked_key, S::BLOCK_BYTES);
                let mut messages = [L::ZERO; _];
                for tape in &*self.tapes {
                    broadcast.messages(tape, &mut messages);
                    sponge.absorb(&messages, S::GATE_BYTES);
                }
                sponge.squeeze(&mut digest[..S::DIGEST_WORDS]);
                digest
            },
        )
    }

    /// The sum of all tapes.
    #[inline(always)]
    pub(super) fn sum(&self) -> Tape<L> {
        let mut sum = Tape::ZERO;
        for tape in &*self.tapes {
            bits::xor_into(&mut sum.masks[..S::GATE_WORDS], &tape.masks);
        }
        for tape in &*self.tapes {
            bits::xor_into(&mut sum.helpers[..S::GATE_WORDS], &tape.helpers);
        }
        sum
    }

    /// Ends a hash input with `salt ‖ t ‖ number`.
    #[inline(always)]
    fn finish_hash(&self, mut sponge: Sponge<L>, number: usize, output: &mut [L]) {
        sponge.absorb(&self.salt, SALT);
        sponge.absorb_word(self.repetition | L::splat((number as u64) << 16), 4);
        sponge.squeeze(output);
    }
}
