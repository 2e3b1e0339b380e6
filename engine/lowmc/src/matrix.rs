//! Public matrices over GF(2).

use std::ops::Range;

use crate::Bits;
use crate::bits::first_bits;

/// A matrix of public bits. Only [`Matrix::apply`] takes a secret, and takes constant time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    /// Row after row, each laid out as [`Bits::words`].
    words: Vec<u64>,
}

impl Matrix {
    pub(crate) fn zero(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            words: vec![0; rows * columns.div_ceil(64)],
        }
    }

    pub(crate) fn identity(size: usize) -> Self {
        let mut matrix = Self::zero(size, size);
        (0..size).for_each(|row| matrix.row_mut(row)[row / 64] = 1 << (63 - row % 64));
        matrix
    }

    /// Fills each entry from its row and column.
    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> bool) -> Self {
        let mut matrix = Self::zero(rows, columns);
        for row in 0..rows {
            let words = matrix.row_mut(row);
            for column in 0..columns {
                words[column / 64] |= u64::from(entry(row, column)) << (63 - column % 64);
            }
        }
        matrix
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One entry.
    ///
    /// # Panics
    /// If it is outside the matrix.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> bool {
        assert!(column < self.columns, "column {column} of {}", self.columns);
        self.row(row)[column / 64] >> (63 - column % 64) & 1 == 1
    }

    /// The product `self · vector`.
    ///
    /// # Panics
    /// If the vector does not have a bit for each column.
    pub fn apply(&self, vector: &Bits) -> Bits {
        let mut product = Bits::zero(self.rows);
        self.apply_to_start(vector, &mut product);
        product
    }

    /// Writes the product over the first bits of `output`.
    pub(crate) fn apply_to_start(&self, vector: &Bits, output: &mut Bits) {
        assert_eq!(
            vector.len(),
            self.columns,
            "the vector does not fit the matrix"
        );
        let vector = vector.words();
        let output = output.words_mut();
        // The same call with a length that the compiler knows, for the sizes that Picnic uses.
        match vector.len() {
            0 => self.products(&[], output),
            2 => self.products(&vector[..2], output),
            3 => self.products(&vector[..3], output),
            4 => self.products(&vector[..4], output),
            _ => self.products(vector, output),
        }
    }

    #[inline(always)]
    fn products(&self, vector: &[u64], output: &mut [u64]) {
        let stride = vector.len();
        for (index, word) in output[..self.rows.div_ceil(64)].iter_mut().enumerate() {
            let count = (self.rows - 64 * index).min(64);
            let rows =
                self.words[64 * index * stride..][..count * stride].chunks_exact(stride.max(1));
            let mut sums = [0; 64];
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = row.iter().zip(vector).fold(0, |sum, (a, b)| sum ^ (a & b));
            }
            *word = *word & !first_bits(count) | parities(&mut sums);
        }
    }

    /// Adds to `sum` each row for which `vector` has a one at that row's entry of `places`.
    pub(crate) fn add_rows(&self, sum: &mut Bits, vector: &Bits, places: &[usize]) {
        let sum = sum.words_mut();
        match sum.len() {
            2 => self.add_masked_rows(&mut sum[..2], vector.words(), places),
            3 => self.add_masked_rows(&mut sum[..3], vector.words(), places),
            4 => self.add_masked_rows(&mut sum[..4], vector.words(), places),
            _ => self.add_masked_rows(sum, vector.words(), places),
        }
    }

    #[inline(always)]
    fn add_masked_rows(&self, sum: &mut [u64], vector: &[u64], places: &[usize]) {
        // The optimiser could turn a mask into a branch, if it knew it to be all or nothing.
        let one = std::hint::black_box(1);
        for (row, &place) in self.words.chunks_exact(sum.len()).zip(places) {
            let mask = (vector[place / 64] >> (63 - place % 64) & one).wrapping_neg();
            for (sum, word) in sum.iter_mut().zip(row) {
                *sum ^= word & mask;
            }
        }
    }

    pub(crate) fn plus(mut self, other: &Self) -> Self {
        add_if(&mut self.words, &other.words, true);
        self
    }

    pub(crate) fn row_range(&self, rows: Range<usize>) -> Self {
        let words = self.words[rows.start * self.stride()..rows.end * self.stride()].to_vec();
        Self {
            rows: rows.len(),
            columns: self.columns,
            words,
        }
    }

    /// The product `self · right`.
    ///
    /// # Panics
    /// If `right` does not have a row for each column of `self`.
    pub fn times(&self, right: &Self) -> Self {
        assert_eq!(right.rows, self.columns, "the matrices do not fit");
        let mut product = Self::zero(self.rows, right.columns);
        for row in 0..self.rows {
            let sum = product.row_mut(row);
            for column in 0..self.columns {
                add_if(sum, right.row(column), self.get(row, column));
            }
        }
        product
    }

    /// Returns the inverse, or `None` if the matrix has none.
    pub fn inverse(&self) -> Option<Self> {
        let (pivots, operations) = self.clone().reduce(0..self.columns);
        (self.rows == self.columns && pivots.len() == self.rows).then_some(operations)
    }

    /// Whether the matrix has an inverse; faster than finding it.
    pub(crate) fn is_invertible(&self) -> bool {
        let mut echelon = self.clone();
        self.rows == self.columns
            && (0..self.columns).all(|column| {
                let pivot = (column..self.rows).find(|&row| echelon.get(row, column));
                pivot.is_some_and(|pivot| {
                    echelon.swap_rows(column, pivot);
                    let stride = echelon.stride();
                    let (above, below) = echelon.words.split_at_mut((column + 1) * stride);
                    for row in below.chunks_exact_mut(stride) {
                        let is_set = row[column / 64] >> (63 - column % 64) & 1 == 1;
                        add_if(row, &above[column * stride..], is_set);
                    }
                    true
                })
            })
    }

    /// Brings the matrix to reduced echelon form, seeking pivots among `columns` in that order.
    /// Returns each row's pivot column, and the matrix of the row operations.
    pub(crate) fn reduce(&mut self, columns: impl Iterator<Item = usize>) -> (Vec<usize>, Self) {
        let mut operations = Self::identity(self.rows);
        let mut pivots = Vec::new();
        for column in columns {
            let rank = pivots.len();
            let Some(found) = (rank..self.rows).find(|&row| self.get(row, column)) else {
                continue;
            };
            self.swap_rows(rank, found);
            operations.swap_rows(rank, found);
            let pivot = self.row(rank).to_vec();
            let operation = operations.row(rank).to_vec();
            for row in (0..self.rows).filter(|&row| row != rank) {
                let is_set = self.get(row, column);
                add_if(self.row_mut(row), &pivot, is_set);
                add_if(operations.row_mut(row), &operation, is_set);
            }
            pivots.push(column);
        }
        (pivots, operations)
    }

    fn swap_rows(&mut self, a: usize, b: usize) {
        let stride = self.stride();
        for word in 0..stride {
            self.words.swap(a * stride + word, b * stride + word);
        }
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &[u64] {
        &self.words[row * self.stride()..][..self.stride()]
    }

    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [u64] {
        let stride = self.stride();
        &mut self.words[row * stride..][..stride]
    }

    #[inline]
    fn stride(&self) -> usize {
        self.columns.div_ceil(64)
    }
}

/// The parity of each word, the first in the top bit. Each step folds every word to half its bits,
/// and so fits two into one, which takes a third of the work of counting bits word by word.
#[inline(always)]
fn parities(words: &mut [u64; 64]) -> u64 {
    #[inline(always)]
    fn fold<const HALF: usize>(words: &mut [u64; 64]) {
        let low = const { u64::MAX / ((1 << HALF) + 1) };
        for index in 0..HALF {
            let (a, b) = (words[index], words[index + HALF]);
            words[index] = (a ^ a << HALF) & !low | (b ^ b >> HALF) & low;
        }
    }

    fold::<32>(words);
    fold::<16>(words);
    fold::<8>(words);
    fold::<4>(words);
    fold::<2>(words);
    fold::<1>(words);
    words[0]
}

/// Adds `row` to `sum` if `condition` holds, without branching on it.
#[inline]
fn add_if(sum: &mut [u64], row: &[u64], condition: bool) {
    let mask = std::hint::black_box(u64::from(condition).wrapping_neg());
    for (sum, word) in sum.iter_mut().zip(row) {
        *sum ^= word & mask;
    }
}
