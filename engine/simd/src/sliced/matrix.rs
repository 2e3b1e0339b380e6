//! Public matrices that act on planes, by whichever method suits the tier.

use super::four_russians::{Picks, Tables};
#[cfg(target_arch = "x86_64")]
use super::gfni::{Blocks, Gfni};
use crate::{Cpu, Lanes, Wiped};

/// Products go side by side only while their tables fit in a first-level cache of 32 KiB.
const MAX_TABLE_BYTES: usize = 24 << 10;

/// A public matrix of up to 256 columns.
///
/// `BITS` and `TABLES` shape the tables of the Four Russians. More rows are worth larger tables.
pub struct Matrix<const BITS: usize, const TABLES: usize> {
    rows: usize,
    columns: usize,
    picks: Picks<BITS, TABLES>,
    /// Only on a CPU that can use them.
    #[cfg(target_arch = "x86_64")]
    blocks: Option<Blocks>,
}

impl<const BITS: usize, const TABLES: usize> Matrix<BITS, TABLES> {
    /// Takes each entry from its row and column.
    ///
    /// # Panics
    /// If there is no row, no column, or over 256 columns.
    pub fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> bool) -> Self {
        assert!(rows > 0 && (1..=256).contains(&columns));
        Self {
            rows,
            columns,
            picks: Picks::new(rows, columns, &entry),
            #[cfg(target_arch = "x86_64")]
            blocks: Gfni::detect().map(|_| Blocks::new(rows, columns, entry)),
        }
    }
}

/// The method and the scratch space for up to `MOST` products at once.
pub struct Multiplier<L: Lanes, const MOST: usize> {
    /// How many of each lane's first places are in use. A product leaves the others undefined.
    pub places: usize,
    tables: Wiped<L>,
    #[cfg(target_arch = "x86_64")]
    gfni: Option<Gfni>,
}

impl<L: Lanes, const MOST: usize> Multiplier<L, MOST> {
    const SIDE_BY_SIDE: bool = MOST * size_of::<Tables<L>>() <= MAX_TABLE_BYTES;

    /// Returns one for a kernel that `cpu` runs.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub fn new(cpu: Cpu) -> Self {
        let products = if Self::SIDE_BY_SIDE { MOST } else { 1 };
        Self {
            places: 64,
            tables: Wiped::new(L::ZERO, 256 * products),
            #[cfg(target_arch = "x86_64")]
            gfni: Gfni::detect().filter(|_| cpu.tier() == crate::Tier::Avx512Gfni),
        }
    }

    /// Adds the product of `matrix` and the start of each input to the start of its sum.
    #[inline(always)]
    pub fn multiply_add<const N: usize, const BITS: usize, const TABLES: usize>(
        &mut self,
        sums: [&mut [L]; N],
        matrix: &Matrix<BITS, TABLES>,
        inputs: [&[L]; N],
    ) {
        const { assert!(N <= MOST) };
        let sums = sums.map(|sum| &mut sum[..matrix.rows]);
        let inputs = inputs.map(|input| &input[..matrix.columns]);
        #[cfg(target_arch = "x86_64")]
        if let (8, Some(gfni), Some(blocks)) = (L::WIDTH, self.gfni, &matrix.blocks) {
            for (sum, input) in sums.into_iter().zip(inputs) {
                gfni.multiply_add(blocks, self.places, sum, input, &mut self.tables);
            }
            return;
        }
        const MADE: &str = "made with this length";
        let tables = self.tables.as_chunks_mut().0;
        if Self::SIDE_BY_SIDE {
            let tables = tables.first_chunk_mut().expect(MADE);
            matrix.picks.multiply_add(sums, inputs, tables);
        } else {
            let tables = tables.first_chunk_mut().expect(MADE);
            for (sum, input) in sums.into_iter().zip(inputs) {
                matrix.picks.multiply_add([sum], [input], tables);
            }
        }
    }
}
