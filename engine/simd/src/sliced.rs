//! Bit slicing: one vector holds the same bit of 64 strings in each lane.
//!
//! A public matrix then acts by XORs alone. Its entries pick which vectors to add, so the tables
//! here are indexed by the matrix and never by the data.

use crate::Lanes;

/// Transposes, within each lane, every run of 64 words as a matrix of bits.
///
/// Word `w` of 64 bit strings becomes bits `64w` to `64w + 63` of all of them, and back. String
/// `k` has bit `63 - k` of each result.
#[inline(always)]
pub fn transpose<L: Lanes>(words: &mut [L]) {
    L::outlined(
        #[inline(always)]
        move || {
            // Eight words at a time fit in registers: first those 8 apart, then neighbours.
            for square in words.as_chunks_mut::<64>().0 {
                for first in 0..8 {
                    exchange::<L, 8>(square, first);
                }
                for first in 0..8 {
                    exchange::<L, 1>(square, 8 * first);
                }
            }
        },
    );
}

/// Three of the six block swaps, on eight rows that are `STEP` apart.
#[inline(always)]
fn exchange<L: Lanes, const STEP: usize>(square: &mut [L; 64], first: usize) {
    let mut rows = [L::ZERO; 8];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = square[first + STEP * index];
    }
    swap_blocks::<L, STEP, 4>(&mut rows);
    swap_blocks::<L, STEP, 2>(&mut rows);
    swap_blocks::<L, STEP, 1>(&mut rows);
    for index in 0..8 {
        square[first + STEP * index] = rows[index];
    }
}

#[inline(always)]
fn swap_blocks<L: Lanes, const STEP: usize, const DISTANCE: usize>(rows: &mut [L; 8]) {
    let bits = (DISTANCE * STEP) as u32;
    let low = L::splat(const { u64::MAX / ((1 << (DISTANCE * STEP)) + 1) });
    for pair in 0..4 {
        let upper = pair + pair / DISTANCE * DISTANCE;
        let swapped = (rows[upper] ^ rows[upper + DISTANCE].shift_right(bits)) & low;
        rows[upper] = rows[upper] ^ swapped;
        rows[upper + DISTANCE] = rows[upper + DISTANCE] ^ swapped.shift_left(bits);
    }
}

/// Scratch space for [`Matrix::multiply_add`]. It holds sums of the inputs afterwards.
pub type Tables<L> = [L; 256];

/// A public matrix, prepared for the method of the Four Russians.
///
/// Each pass tabulates all sums of `BITS` columns, `TABLES` times over, and then takes one entry
/// from each table for each row. More rows are worth larger tables.
pub struct Matrix<const BITS: usize, const TABLES: usize> {
    rows: usize,
    /// Pass after pass, and in each row after row. Loads are what limits the product, so four
    /// picks share a word. A pick is eight times an index below 256, which an addressing mode
    /// scales to a byte offset for any lane width.
    picks: Vec<[u64; 2]>,
}

impl<const BITS: usize, const TABLES: usize> Matrix<BITS, TABLES> {
    const PASS: usize = BITS * TABLES;

    /// Takes each entry from its row and column.
    pub fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> bool) -> Self {
        const { assert!(TABLES <= 8 && TABLES << BITS <= 256) };
        let pick = |row, first: usize| {
            let present = first..columns.min(first + BITS);
            present
                .map(|column| usize::from(entry(row, column)) << (column - first))
                .sum::<usize>()
        };
        let picks = (0..columns).step_by(Self::PASS).flat_map(|pass| {
            (0..rows).map(move |row| {
                let mut words = [0; 2];
                for table in 0..TABLES {
                    let index = table << BITS | pick(row, pass + BITS * table);
                    words[table / 4] |= (8 * index as u64) << (16 * (table % 4));
                }
                words
            })
        });
        Self {
            rows,
            picks: picks.collect(),
        }
    }

    /// Adds the product with `input` to the start of `sum`.
    #[inline(always)]
    pub fn multiply_add<L: Lanes>(&self, sum: &mut [L], input: &[L], tables: &mut Tables<L>) {
        const { assert!(size_of::<L>().is_multiple_of(8)) };
        L::outlined(
            #[inline(always)]
            move || {
                let sum = &mut sum[..self.rows];
                for (picks, input) in self
                    .picks
                    .chunks_exact(self.rows)
                    .zip(input.chunks(Self::PASS))
                {
                    let (whole, rest) = input.as_chunks::<BITS>();
                    for (table, columns) in tables.chunks_exact_mut(1 << BITS).zip(whole) {
                        tabulate(table, columns);
                    }
                    if whole.len() < TABLES {
                        let mut padded = [L::ZERO; BITS];
                        padded[..rest.len()].copy_from_slice(rest);
                        tabulate(&mut tables[whole.len() << BITS..], &padded);
                        // Tables past the last column are only asked for their empty sum.
                        for table in whole.len() + 1..TABLES {
                            tables[table << BITS] = L::ZERO;
                        }
                    }
                    for (total, picks) in sum.iter_mut().zip(picks) {
                        let mut row = *total;
                        for table in 0..TABLES {
                            let pick = usize::from((picks[table / 4] >> (16 * (table % 4))) as u16);
                            // SAFETY: `new` makes each pick eight times an index below 256, so this
                            // is the address of that entry.
                            row = row
                                ^ unsafe { *tables.as_ptr().byte_add(pick * (size_of::<L>() / 8)) };
                        }
                        *total = row;
                    }
                }
            },
        );
    }
}

/// Fills `table` with every sum of `columns`, in Gray code order so that each takes one XOR.
#[inline(always)]
fn tabulate<L: Lanes, const BITS: usize>(table: &mut [L], columns: &[L; BITS]) {
    let table = &mut table[..1 << BITS];
    let mut sum = L::ZERO;
    table[0] = sum;
    for step in 1..1usize << BITS {
        sum = sum ^ columns[step.trailing_zeros() as usize];
        table[step ^ step >> 1] = sum;
    }
}
