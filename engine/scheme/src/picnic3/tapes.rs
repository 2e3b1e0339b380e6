//! The sixteen parties' random tapes, sorted by use.

use picnic_simd::{Lanes, bits};

use super::{Gates, for_each_round};
use crate::kkw::Parties;
use crate::sizes::Sizes;

#[derive(Clone, Copy)]
pub(super) struct Tape<L> {
    /// Shares of the masks on the S-box inputs.
    pub(super) masks: Gates<L>,
    /// One helper bit for each gate. The last party's are replaced by the auxiliary bits.
    pub(super) helpers: Gates<L>,
}

impl<L: Lanes> Tape<L> {
    pub(super) const ZERO: Self = Self {
        masks: [L::ZERO; _],
        helpers: [L::ZERO; _],
    };

    /// Derives the tapes. Each round takes a block of mask shares, then a block of helper bits.
    #[inline(always)]
    pub(super) fn expand_all<S: Sizes>(tapes: &mut [Self], parties: &Parties<L, S>) {
        L::outlined(
            #[inline(always)]
            move || {
                let mut state = [L::ZERO; _];
                let mut tape = [L::ZERO; 32];
                let n = S::BLOCK_BITS;
                let tape = &mut tape[..(2 * S::GATES).div_ceil(64)];
                for (party, Self { masks, helpers }) in tapes.iter_mut().enumerate() {
                    parties.tape(party, &mut state, tape);
                    for_each_round!(round => {
                        bits::copy(masks, n * round, tape, 2 * n * round, n);
                        bits::copy(helpers, n * round, tape, 2 * n * round + n, n);
                    });
                }
            },
        );
    }

    #[inline(always)]
    pub(super) fn sum<S: Sizes>(tapes: &[Self]) -> Self {
        let mut sum = Self::ZERO;
        for tape in tapes {
            bits::xor_into(&mut sum.masks[..S::GATE_WORDS], &tape.masks);
        }
        for tape in tapes {
            bits::xor_into(&mut sum.helpers[..S::GATE_WORDS], &tape.helpers);
        }
        sum
    }
}
