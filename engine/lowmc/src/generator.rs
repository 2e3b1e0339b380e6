//! The source of LowMC's constants: the Grain LFSR as a self-shrinking generator.

use crate::{Bits, Matrix};

/// `reg[i + 80]` is the sum of `reg[i + tap]`.
const TAPS: [usize; 6] = [0, 13, 23, 38, 51, 62];
const REGISTER: usize = 80;
/// The all-ones initial state and 160 warm-up bits.
const DISCARDED: usize = 240;

/// For each byte of four pairs: the bits that it outputs, and how many.
const SHRUNK: [(u8, u8); 256] = {
    let mut table = [(0, 0); 256];
    let mut step = 0;
    while step < 4 * 256 {
        let byte = step / 4;
        let pair = step % 4;
        let bits = (byte >> (6 - 2 * pair)) as u8;
        if bits & 2 != 0 {
            table[byte] = (table[byte].0 << 1 | bits & 1, table[byte].1 + 1);
        }
        step += 1;
    }
    table
};

pub(crate) struct Generator {
    /// The next 80 words of the register's sequence, as a ring. Squaring a polynomial over GF(2)
    /// doubles its exponents, so the recurrence holds for whole words as it does for bits.
    ring: [u64; REGISTER],
    next: usize,
    /// Output not yet handed out, in the low `available` bits.
    pending: u128,
    available: u32,
}

impl Generator {
    pub(crate) fn new() -> Self {
        let mut sequence = vec![true; REGISTER];
        for start in 0..DISCARDED + 63 * REGISTER {
            sequence.push(
                TAPS.iter()
                    .fold(false, |sum, tap| sum ^ sequence[start + tap]),
            );
        }
        let bits = Bits::from_fn(64 * REGISTER, |index| sequence[DISCARDED + index]);
        let ring = std::array::from_fn(|index| bits.words()[index]);
        Self {
            ring,
            next: 0,
            pending: 0,
            available: 0,
        }
    }

    pub(crate) fn vector(&mut self, len: usize) -> Bits {
        let mut vector = Bits::zero(len);
        self.fill(vector.words_mut(), len);
        vector
    }

    /// Draws square matrices until one is invertible.
    pub(crate) fn invertible_matrix(&mut self, size: usize) -> Matrix {
        let mut matrix = Matrix::zero(size, size);
        loop {
            for row in 0..size {
                self.fill(matrix.row_mut(row), size);
            }
            if matrix.is_invertible() {
                return matrix;
            }
        }
    }

    fn fill(&mut self, words: &mut [u64], len: usize) {
        for (index, word) in words.iter_mut().enumerate() {
            let count = (len - 64 * index).min(64) as u32;
            while self.available < count {
                self.refill();
            }
            self.available -= count;
            *word = ((self.pending >> self.available) as u64) << (64 - count);
        }
    }

    fn refill(&mut self) {
        let word = self.ring[self.next];
        self.ring[self.next] = TAPS
            .iter()
            .fold(0, |sum, tap| sum ^ self.ring[(self.next + tap) % REGISTER]);
        self.next = (self.next + 1) % REGISTER;
        let mut output = 0u64;
        let mut count = 0;
        for byte in word.to_be_bytes() {
            let (bits, len) = SHRUNK[usize::from(byte)];
            output = output << len | u64::from(bits);
            count += u32::from(len);
        }
        self.pending = self.pending << count | u128::from(output);
        self.available += count;
    }
}
