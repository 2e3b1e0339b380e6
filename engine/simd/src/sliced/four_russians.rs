//! Products by the method of the Four Russians, on any lanes.
//!
//! Each pass tabulates all sums of `BITS` columns, `TABLES` times over, and then takes one entry
//! from each table for each row. The matrix picks the entries, and the data never does.

use crate::Lanes;

/// The tables of one product. They hold sums of its inputs afterwards.
pub(super) type Tables<L> = [L; 256];

/// A matrix as the entries that it picks.
pub(super) struct Picks<const BITS: usize, const TABLES: usize> {
    rows: usize,
    /// Pass after pass, and in each row after row. Loads are what limits the product, so four
    /// picks share a word. A pick is eight times an index below 256, which an addressing mode
    /// scales to a byte offset for any lane width.
    picks: Vec<[u64; 2]>,
}

impl<const BITS: usize, const TABLES: usize> Picks<BITS, TABLES> {
    const PASS: usize = BITS * TABLES;

    pub(super) fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> bool) -> Self {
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

    /// Adds `N` products, which share the work of reading each pick.
    #[inline(always)]
    pub(super) fn multiply_add<L: Lanes, const N: usize>(
        &self,
        sums: [&mut [L]; N],
        inputs: [&[L]; N],
        tables: &mut [Tables<L>; N],
    ) {
        const { assert!(size_of::<L>().is_multiple_of(8)) };
        L::outlined(
            #[inline(always)]
            move || {
                let mut sums = sums.map(|sum| &mut sum[..self.rows]);
                for (pass, picks) in self.picks.chunks_exact(self.rows).enumerate() {
                    for (tables, input) in tables.iter_mut().zip(inputs) {
                        let input = &input[pass * Self::PASS..];
                        Self::tabulate_pass(tables, &input[..input.len().min(Self::PASS)]);
                    }
                    for (row, picks) in picks.iter().enumerate() {
                        let mut totals = [L::ZERO; N];
                        for (total, sum) in totals.iter_mut().zip(&sums) {
                            *total = sum[row];
                        }
                        for table in 0..TABLES {
                            let pick = usize::from((picks[table / 4] >> (16 * (table % 4))) as u16);
                            let offset = pick * (size_of::<L>() / 8);
                            for (total, tables) in totals.iter_mut().zip(&*tables) {
                                // SAFETY: `new` makes each pick eight times an index below 256, so
                                // this is the address of that entry.
                                *total = *total ^ unsafe { *tables.as_ptr().byte_add(offset) };
                            }
                        }
                        for (sum, total) in sums.iter_mut().zip(totals) {
                            sum[row] = total;
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn tabulate_pass<L: Lanes>(tables: &mut Tables<L>, input: &[L]) {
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
