//! LowMC's matrices in the forms that the lanes multiply by.

use std::sync::OnceLock;

use picnic_lowmc::{Bits, Matrix};
use picnic_simd::Lanes;
use picnic_simd::gf2::{self, Column};

use super::ROUNDS;
use crate::instance::Instance;
use crate::sizes::{Block, Sizes};

/// A matrix, column by column.
pub(super) struct Columns(Vec<Column>);

impl Columns {
    fn new(matrix: &Matrix) -> Self {
        let column = |index| padded(&Bits::from_fn(matrix.rows(), |row| matrix.get(row, index)));
        Self((0..matrix.columns()).map(column).collect())
    }

    /// `sum += self · vector`
    #[inline(always)]
    pub(super) fn multiply_add<L: Lanes, S: Sizes>(&self, sum: &mut Block<L>, vector: &Block<L>) {
        if S::BLOCK_WORDS == 3 {
            gf2::multiply_add::<L, 3>(sum, &self.0, vector);
        } else {
            gf2::multiply_add::<L, 4>(sum, &self.0, vector);
        }
    }
}

pub(super) struct Constants {
    /// `K[0]`
    pub(super) whitening: Columns,
    /// `K[0]⁻¹`
    pub(super) inverse_whitening: Columns,
    pub(super) rounds: [Round; ROUNDS],
}

pub(super) struct Round {
    /// `L[j]`
    pub(super) linear: Columns,
    /// `L[j]⁻¹`
    pub(super) inverse_linear: Columns,
    /// `K[j+1]`
    pub(super) key: Columns,
    /// `L[j]⁻¹ · K[j+1] · K[0]⁻¹`: how the first round's input mask reaches this round's output.
    pub(super) first_mask: Columns,
    pub(super) constant: Column,
}

impl Constants {
    pub(super) fn of(instance: Instance) -> &'static Self {
        static LEVELS: [OnceLock<Constants>; 3] = [const { OnceLock::new() }; _];
        LEVELS[instance.level as usize].get_or_init(|| {
            let cipher = instance.cipher();
            let invert =
                |matrix: &Matrix| matrix.inverse().expect("LowMC's matrices are invertible");
            let inverse_whitening = invert(cipher.whitening());
            let rounds = std::array::from_fn(|index| {
                let round = &cipher.rounds()[index];
                let inverse_linear = invert(&round.linear);
                let first_mask = inverse_linear
                    .times(&round.key_matrix)
                    .times(&inverse_whitening);
                Round {
                    linear: Columns::new(&round.linear),
                    inverse_linear: Columns::new(&inverse_linear),
                    key: Columns::new(&round.key_matrix),
                    first_mask: Columns::new(&first_mask),
                    constant: padded(&round.constant),
                }
            });
            Self {
                whitening: Columns::new(cipher.whitening()),
                inverse_whitening: Columns::new(&inverse_whitening),
                rounds,
            }
        })
    }
}

fn padded(bits: &Bits) -> Column {
    std::array::from_fn(|index| bits.words().get(index).copied().unwrap_or(0))
}
