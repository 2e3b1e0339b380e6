//! The parties' seeds and commitments, with one repetition in each lane (section 7.1, steps 4a,
//! 4b, 4d, 4g and 4h).

use std::marker::PhantomData;

use picnic_simd::bits::{read_lane, splat_bytes, swap_bytes, write_lane};
use picnic_simd::{Lanes, Sponge, Wiped, fault};

use super::{Commitment, Context, Opened, Opening, Proof, Repetition, party_count};
use crate::instance::SALT;
use crate::sizes::{Block, LaneDigest, Sizes, in_lane};

/// Used again for each group of repetitions.
pub(crate) struct Parties<L: Lanes, S> {
    /// The seed tree, as byte strings.
    seeds: Wiped<Block<L>>,
    commitments: Wiped<LaneDigest<L>>,
    /// `t`
    repetition: L,
    salt: Block<L>,
    domain_separated: bool,
    sizes: PhantomData<S>,
}

impl<L: Lanes, S: Sizes> Parties<L, S> {
    const COUNT: usize = party_count(S::INSTANCE);
    const DEPTH: usize = Self::COUNT.ilog2() as usize;
    const FIRST_LEAF: usize = Self::COUNT - 1;

    #[inline(always)]
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            seeds: Wiped::new([L::ZERO; _], Self::FIRST_LEAF + Self::COUNT),
            commitments: Wiped::new([L::ZERO; _], Self::COUNT),
            repetition: L::ZERO,
            salt: splat_bytes(&context.salt),
            domain_separated: context.params.family.is_domain_separated(),
            sizes: PhantomData,
        }
    }

    /// Derives every seed from each lane's initial seed.
    #[inline(always)]
    pub(crate) fn grow<'s>(&mut self, repetition: &dyn Fn(usize) -> Repetition<'s>) {
        for lane in 0..L::WIDTH {
            let Repetition { index, seed } = repetition(lane);
            self.repetition.words_mut()[lane] = index as u64;
            write_lane(&mut self.seeds[0], lane, &seed[..S::SEED_BYTES]);
        }
        fault::lanes("initial seeds", &mut self.seeds[0][..S::SEED_WORDS]);
        for depth in 0..Self::DEPTH {
            if !fault::skips("party seeds") {
                self.expand(depth);
            }
        }
    }

    /// Derives the seeds that `proofs` reveal.
    ///
    /// Each lane hides another party, so all are derived, the hidden one from whatever is left on
    /// its path. The caller must replace that party's tape.
    #[inline(always)]
    pub(crate) fn regrow(&mut self, proofs: &[(Opened, Proof<&[u8]>)]) {
        self.repetition = L::from_fn(|lane| in_lane(proofs, lane).0.index as u64);
        for height in (0..Self::DEPTH).rev() {
            for lane in 0..L::WIDTH {
                let (opened, proof) = in_lane(proofs, lane);
                let seed = &proof.seeds[height * S::SEED_BYTES..][..S::SEED_BYTES];
                write_lane(
                    &mut self.seeds[Self::sibling(opened.hidden, height)],
                    lane,
                    seed,
                );
            }
            if height > 0 {
                self.expand(Self::DEPTH - height);
            }
        }
    }

    /// Completes each proof with its seeds and its commitment, and records its checksum.
    #[inline(always)]
    pub(crate) fn reveal(&self, openings: &mut [Opening]) {
        for (lane, opening) in openings.iter_mut().enumerate() {
            let Opening { hidden, proof, .. } = opening;
            for (height, seed) in proof.seeds.chunks_exact_mut(S::SEED_BYTES).enumerate() {
                let node = fault::index("revealed party seed", Self::sibling(*hidden, height));
                read_lane(&self.seeds[node], lane, seed);
            }
            let party = fault::index("revealed commitment", *hidden);
            read_lane(&self.commitments[party], lane, proof.commitment);
            opening.checksum = opening.published().1.checksum();
        }
    }

    /// Fills `tape` with the start of `party`'s random tape, as a bit string.
    #[inline(always)]
    pub(crate) fn tape(&self, party: usize, state: &mut [L; 25], tape: &mut [L]) {
        let mut sponge = Sponge::new(S::SHAKE, state);
        sponge.absorb(&self.seeds[Self::FIRST_LEAF + party], S::SEED_BYTES);
        self.finish_hash(sponge, party, tape);
        swap_bytes(tape);
        fault::lanes("tape", tape);
    }

    /// Commits to each party's seed, and with the last to `aux`, a byte string.
    #[inline(always)]
    pub(crate) fn commit_to_seeds(&mut self, aux: &[L]) {
        L::outlined(
            #[inline(always)]
            || {
                if fault::skips("party commitment") {
                    return;
                }
                if S::INSTANCE.full && self.domain_separated {
                    self.commit_each::<true>(aux);
                } else {
                    self.commit_each::<false>(aux);
                }
            },
        );
    }

    /// Records `Ch`, for which `proofs`, if there are any, supply the hidden parties' commitments.
    #[inline(always)]
    pub(crate) fn hash_commitments(
        &mut self,
        proofs: &[(Opened, Proof<&[u8]>)],
        out: &mut [Commitment],
    ) {
        L::outlined(
            #[inline(always)]
            || {
                for (lane, (opened, proof)) in proofs.iter().enumerate() {
                    write_lane(&mut self.commitments[opened.hidden], lane, proof.commitment);
                }
                let mut state = [L::ZERO; _];
                let mut digest = [L::ZERO; 8];
                let mut sponge = Sponge::new(S::SHAKE, &mut state);
                for commitment in &*self.commitments {
                    sponge.absorb(commitment, S::DIGEST_BYTES);
                }
                sponge.squeeze(&mut digest[..S::DIGEST_WORDS]);
                fault::lanes("Ch", &mut digest[..S::DIGEST_WORDS]);
                for (lane, out) in out.iter_mut().enumerate() {
                    read_lane(&digest, lane, &mut out.preprocessing[..S::DIGEST_BYTES]);
                }
            },
        );
    }

    /// Records `Cv`. `messages` writes a party's `len` bytes, which are hashed at once and never
    /// stored. The masked key is a bit string.
    #[inline(always)]
    pub(crate) fn commit_to_views<const WORDS: usize>(
        mut masked_key: Block<L>,
        len: usize,
        messages: impl Fn(usize, &mut [L; WORDS]),
        out: &mut [Commitment],
    ) {
        let mut state = [L::ZERO; _];
        let mut digest = [L::ZERO; 8];
        let mut buffer = [L::ZERO; WORDS];
        let mut sponge = Sponge::new(S::SHAKE, &mut state);
        swap_bytes(&mut masked_key);
        sponge.absorb(&masked_key, S::BLOCK_BYTES);
        for party in 0..Self::COUNT {
            messages(party, &mut buffer);
            sponge.absorb(&buffer, len);
        }
        sponge.squeeze(&mut digest[..S::DIGEST_WORDS]);
        fault::lanes("Cv", &mut digest[..S::DIGEST_WORDS]);
        for (lane, out) in out.iter_mut().enumerate() {
            read_lane(&digest, lane, &mut out.online[..S::DIGEST_BYTES]);
        }
    }

    /// Derives the seeds one level below `depth`.
    #[inline(always)]
    fn expand(&mut self, depth: usize) {
        L::outlined(
            #[inline(always)]
            || {
                let mut state = [L::ZERO; _];
                let mut children = [L::ZERO; 8];
                for node in (1 << depth) - 1..(2 << depth) - 1 {
                    let mut sponge = Sponge::new(S::SHAKE, &mut state);
                    sponge.absorb_integer(1, 1);
                    sponge.absorb(&self.seeds[node], S::SEED_BYTES);
                    self.finish_hash(sponge, node, &mut children[..2 * S::SEED_WORDS]);
                    fault::lanes("party seeds", &mut children[..2 * S::SEED_WORDS]);
                    for side in 0..2 {
                        self.seeds[2 * node + 1 + side][..S::SEED_WORDS]
                            .copy_from_slice(&children[side * S::SEED_WORDS..][..S::SEED_WORDS]);
                    }
                }
            },
        );
    }

    /// Without the prefix, the input is that of the party's tape, and so is the output. That is
    /// the flaw of Picnic2 and Picnic3 as specified.
    #[inline(always)]
    fn commit_each<const PREFIX: bool>(&mut self, aux: &[L]) {
        let mut state = [L::ZERO; _];
        let mut digest = [L::ZERO; 8];
        for party in 0..Self::COUNT {
            let mut sponge = Sponge::new(S::SHAKE, &mut state);
            if PREFIX {
                sponge.absorb_integer(0, 1);
            }
            sponge.absorb(&self.seeds[Self::FIRST_LEAF + party], S::SEED_BYTES);
            let digest = &mut digest[..S::DIGEST_WORDS];
            // Two calls, so that each has a fixed layout.
            if party == Self::COUNT - 1 {
                sponge.absorb(aux, S::GATE_BYTES);
                self.finish_hash(sponge, party, digest);
            } else {
                self.finish_hash(sponge, party, digest);
            }
            fault::lanes("party commitment", digest);
            self.commitments[party][..S::DIGEST_WORDS].copy_from_slice(digest);
        }
    }

    /// Ends a hash input with `salt ‖ t ‖ number`.
    #[inline(always)]
    fn finish_hash(&self, mut sponge: Sponge<L>, number: usize, output: &mut [L]) {
        sponge.absorb(&self.salt, SALT);
        sponge.absorb_word(self.repetition | L::splat((number as u64) << 16), 4);
        sponge.squeeze(output);
    }

    /// The sibling of the node that is `height` levels above `party`'s leaf.
    #[inline(always)]
    fn sibling(party: usize, height: usize) -> usize {
        (((Self::FIRST_LEAF + party + 1) >> height) ^ 1) - 1
    }
}
