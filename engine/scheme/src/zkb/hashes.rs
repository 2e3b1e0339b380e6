//! One party's tape and commitments, for a group of repetitions with one in each lane
//! (section 6.2, steps 3a, 3b and 3d).

use std::marker::PhantomData;

use picnic_simd::bits::{self, read_lane, splat_bytes, swap_bytes, write_lane};
use picnic_simd::{Lanes, Sponge, fault};

use super::records::Committed;
use super::{Context, Gates};
use crate::instance::SALT;
use crate::sizes::{Block, LaneDigest, Sizes, in_lane};

/// The longest tape or second commitment, in words.
const MAX_OUTPUT: usize = 26;

/// What a party saw, as byte strings.
pub(super) struct View<L> {
    pub(super) key: Block<L>,
    pub(super) transcript: Gates<L>,
    pub(super) output: Block<L>,
}

impl<L: Lanes> View<L> {
    #[inline(always)]
    pub(super) fn from_bit_strings(
        mut key: Block<L>,
        mut transcript: Gates<L>,
        mut output: Block<L>,
    ) -> Self {
        swap_bytes(&mut key);
        swap_bytes(&mut transcript);
        swap_bytes(&mut output);
        Self {
            key,
            transcript,
            output,
        }
    }
}

pub(super) struct Party<'a, L, S> {
    number: usize,
    repetitions: &'a [usize],
    seed: Block<L>,
    sizes: PhantomData<S>,
}

impl<'a, L: Lanes, S: Sizes> Party<'a, L, S> {
    #[inline(always)]
    pub(super) fn new<'s>(
        number: usize,
        repetitions: &'a [usize],
        seed_of: impl Fn(usize) -> &'s [u8],
    ) -> Self {
        let mut seed = [L::ZERO; _];
        for lane in 0..L::WIDTH {
            write_lane(
                &mut seed,
                lane,
                &seed_of(*in_lane(repetitions, lane))[..S::SEED_BYTES],
            );
        }
        Self {
            number,
            repetitions,
            seed,
            sizes: PhantomData,
        }
    }

    /// The key share and the gates' random bits, as bit strings. The last party's tape has no key
    /// share, and gives zero for it.
    #[inline(always)]
    pub(super) fn tape(&self, salt: &Block<L>) -> (Block<L>, Gates<L>) {
        if self.number == 2 {
            self.tape_with::<false>(salt)
        } else {
            self.tape_with::<true>(salt)
        }
    }

    #[inline(always)]
    fn tape_with<const SHARE: bool>(&self, salt: &Block<L>) -> (Block<L>, Gates<L>) {
        L::outlined(
            #[inline(always)]
            || {
                let share_bytes = if SHARE { S::BLOCK_BYTES } else { 0 };
                let len = share_bytes + S::GATE_BYTES;
                let mut state = [L::ZERO; _];
                let mut tape = [L::ZERO; MAX_OUTPUT];
                let hashed_seed = self.hash_seed(2);
                let tape = &mut tape[..len.div_ceil(8)];
                let mut sponge = Sponge::new(S::SHAKE, &mut state);
                sponge.absorb(&hashed_seed, S::DIGEST_BYTES);
                sponge.absorb(salt, SALT);
                let repetition = L::from_fn(|lane| *in_lane(self.repetitions, lane) as u64);
                sponge.absorb_word(
                    repetition | L::splat((self.number as u64) << 16 | (len as u64) << 32),
                    6,
                );
                sponge.squeeze(tape);
                swap_bytes(tape);

                let mut key = [L::ZERO; _];
                let mut gates = [L::ZERO; _];
                if SHARE {
                    bits::copy(&mut key, 0, tape, 0, S::BLOCK_BITS);
                }
                bits::copy(&mut gates, 0, tape, 8 * share_bytes, S::GATES);
                (key, gates)
            },
        )
    }

    /// Records the output share and the commitments to `view`.
    #[inline(always)]
    pub(super) fn commit(&self, context: &Context, view: &View<L>, committed: &mut Committed) {
        L::outlined(
            #[inline(always)]
            || {
                let hashed_seed = self.hash_seed(4);
                let mut state = [L::ZERO; _];
                let mut digest = [L::ZERO; 8];
                let mut sponge = Sponge::new(S::SHAKE, &mut state);
                sponge.absorb_integer(0, 1);
                sponge.absorb(&hashed_seed, S::DIGEST_BYTES);
                sponge.absorb(&view.key, S::BLOCK_BYTES);
                sponge.absorb(&view.transcript, S::GATE_BYTES);
                sponge.absorb(&view.output, S::BLOCK_BYTES);
                sponge.squeeze(&mut digest[..S::DIGEST_WORDS]);
                fault::lanes("party commitment", &mut digest[..S::DIGEST_WORDS]);
                for (lane, &index) in self.repetitions.iter().enumerate() {
                    read_lane(
                        &digest,
                        lane,
                        &mut committed.commitments.field_mut(index, self.number)[..S::DIGEST_BYTES],
                    );
                    read_lane(
                        &view.output,
                        lane,
                        &mut committed.outputs.field_mut(index, self.number)[..S::BLOCK_BYTES],
                    );
                }
            },
        );
        if !S::INSTANCE.full && context.params.unruh {
            if self.number == 2 {
                self.unruh::<true>(view, committed)
            } else {
                self.unruh::<false>(view, committed)
            }
        }
    }

    /// `G` (section 6.4.6). The known answers give it the seed itself, not `H4` of it.
    #[inline(always)]
    fn unruh<const SHARE: bool>(&self, view: &View<L>, committed: &mut Committed) {
        L::outlined(
            #[inline(always)]
            || {
                let len = S::SEED_BYTES + S::GATE_BYTES + if SHARE { S::BLOCK_BYTES } else { 0 };
                let hashed_seed = self.hash_seed(5);
                let mut state = [L::ZERO; _];
                let mut output = [L::ZERO; MAX_OUTPUT];
                let mut sponge = Sponge::new(S::SHAKE, &mut state);
                sponge.absorb(&hashed_seed, S::DIGEST_BYTES);
                if SHARE {
                    sponge.absorb(&view.key, S::BLOCK_BYTES);
                }
                sponge.absorb(&view.transcript, S::GATE_BYTES);
                sponge.absorb_integer(len as u64, 2);
                sponge.squeeze(&mut output[..len.div_ceil(8)]);
                fault::lanes("second commitment", &mut output[..len.div_ceil(8)]);
                for (lane, &index) in self.repetitions.iter().enumerate() {
                    read_lane(
                        &output,
                        lane,
                        &mut committed.unruh.field_mut(index, self.number)[..len],
                    );
                }
            },
        );
    }

    #[inline(always)]
    fn hash_seed(&self, prefix: u64) -> LaneDigest<L> {
        let mut state = [L::ZERO; _];
        let mut digest = [L::ZERO; _];
        let mut sponge = Sponge::new(S::SHAKE, &mut state);
        sponge.absorb_integer(prefix, 1);
        sponge.absorb(&self.seed, S::SEED_BYTES);
        sponge.squeeze(&mut digest[..S::DIGEST_WORDS]);
        digest
    }
}

#[inline(always)]
pub(super) fn splat_salt<L: Lanes>(context: &Context) -> Block<L> {
    splat_bytes(&context.salt)
}

/// A party's share of the product of two shared bits, from its own shares and the next party's
/// (section 6.4.2).
#[inline(always)]
pub(super) fn product_share<L: Lanes>(a: [L; 2], b: [L; 2], random: [L; 2]) -> L {
    unmasked_share(a, b).xor3(random[0], random[1])
}

/// A [`product_share`] before the two parties' random bits mask it.
#[inline(always)]
pub(super) fn unmasked_share<L: Lanes>(a: [L; 2], b: [L; 2]) -> L {
    (a[0] & (b[0] ^ b[1])).xor_and(a[1], b[0])
}
