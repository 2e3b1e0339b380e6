//! Public matrices over GF(2).

use crate::Bits;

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
        Self { rows, columns, words: vec![0; rows * columns.div_ceil(64)] }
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
        assert_eq!(vector.len(), self.columns, "the vector does not fit the matrix");
        Bits::from_fn(self.rows, |row| {
            let terms = self.row(row).iter().zip(vector.words());
            terms.fold(0, |sum, (a, b)| sum ^ (a & b)).count_ones() & 1 == 1
        })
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

    /// The inverse, if there is one.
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
        let mut operations = Self::from_fn(self.rows, self.rows, |row, column| row == column);
        let mut pivots = Vec::new();
        for column in columns {
            let rank = pivots.len();
            let Some(found) = (rank..self.rows).find(|&row| self.get(row, column)) else {
                continue;
            };
            self.swap_rows(rank, found);
            operations.swap_rows(rank, found);
            let (pivot, operation) = (self.row(rank).to_vec(), operations.row(rank).to_vec());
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

/// Masks rather than branches, because the condition is a coin toss to the branch predictor.
#[inline]
fn add_if(sum: &mut [u64], row: &[u64], condition: bool) {
    let mask = std::hint::black_box(u64::from(condition).wrapping_neg());
    for (sum, word) in sum.iter_mut().zip(row) {
        *sum ^= word & mask;
    }
}
