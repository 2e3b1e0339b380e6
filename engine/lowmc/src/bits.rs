//! Vectors over GF(2).

use std::fmt;
use std::ops::{BitXor, BitXorAssign};

use zeroize::Zeroize;

use crate::Error;

/// A string of bits, wiped when dropped. Comparison takes constant time.
#[derive(Clone)]
pub struct Bits {
    words: Box<[u64]>,
    len: usize,
}

impl Bits {
    /// Returns `len` zero bits.
    pub fn zero(len: usize) -> Self {
        Self {
            words: vec![0; len.div_ceil(64)].into(),
            len,
        }
    }

    /// Builds `len` bits by calling a function with each index.
    pub fn from_fn(len: usize, mut bit: impl FnMut(usize) -> bool) -> Self {
        let mut bits = Self::zero(len);
        for index in 0..len {
            bits.words[index / 64] |= u64::from(bit(index)) << (63 - index % 64);
        }
        bits
    }

    /// Reads `len` bits from the fewest bytes that hold them.
    ///
    /// # Errors
    /// Fails if there are too few or too many bytes, or an unused bit of the last is set.
    pub fn from_bytes(len: usize, bytes: &[u8]) -> Result<Self, Error> {
        let expected = len.div_ceil(8);
        if bytes.len() != expected {
            return Err(Error::Length {
                expected,
                found: bytes.len(),
            });
        }
        if !len.is_multiple_of(8) && bytes[expected - 1] & (0xff >> (len % 8)) != 0 {
            return Err(Error::Padding);
        }
        let mut bits = Self::zero(len);
        for (index, &byte) in bytes.iter().enumerate() {
            bits.words[index / 8] |= u64::from(byte) << (56 - 8 * (index % 8));
        }
        Ok(bits)
    }

    /// The bits, padded with zeros to whole bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        (0..self.len.div_ceil(8))
            .map(|index| (self.words[index / 8] >> (56 - 8 * (index % 8))) as u8)
            .collect()
    }

    /// The number of bits.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bits.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Bit `index`.
    ///
    /// # Panics
    /// If `index` is past the end.
    #[inline]
    pub fn get(&self, index: usize) -> bool {
        assert!(index < self.len, "bit {index} of {}", self.len);
        self.words[index / 64] >> (63 - index % 64) & 1 == 1
    }

    /// The bits in words, top bit first, padded with zeros.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }

    /// Adds the `len` bits of `from` that begin at `start` to the first `len` bits.
    pub(crate) fn add_to_start(&mut self, from: &Bits, start: usize, len: usize) {
        let from = &from.words[start / 64..];
        for (index, word) in self.words[..len.div_ceil(64)].iter_mut().enumerate() {
            let bits = funnel(
                from[index],
                from.get(index + 1).copied().unwrap_or(0),
                start % 64,
            );
            *word ^= bits & first_bits(len - 64 * index);
        }
    }

    /// Adds `from` to the bits that begin at `start`.
    pub(crate) fn add_at(&mut self, start: usize, from: &Bits) {
        let mut previous = 0;
        for (word, &next) in self.words[start / 64..]
            .iter_mut()
            .zip(from.words.iter().chain(&[0]))
        {
            *word ^= ((u128::from(previous) << 64 | u128::from(next)) >> (start % 64)) as u64;
            previous = next;
        }
    }
}

/// The 64 bits that begin `shift` bits into a pair of words.
#[inline]
pub(crate) fn funnel(first: u64, second: u64, shift: usize) -> u64 {
    ((u128::from(first) << 64 | u128::from(second)) << shift >> 64) as u64
}

/// A word whose first `count` bits, or all 64, are set.
#[inline]
pub(crate) fn first_bits(count: usize) -> u64 {
    !u64::MAX.unbounded_shr(count.min(64) as u32)
}

/// Panics if the lengths differ.
impl BitXorAssign<&Bits> for Bits {
    fn bitxor_assign(&mut self, other: &Bits) {
        assert_eq!(
            self.len, other.len,
            "adding bit strings of different lengths"
        );
        for (word, other) in self.words.iter_mut().zip(&other.words) {
            *word ^= other;
        }
    }
}

/// Panics if the lengths differ.
impl BitXor<&Bits> for Bits {
    type Output = Bits;

    fn bitxor(mut self, other: &Bits) -> Bits {
        self ^= other;
        self
    }
}

impl PartialEq for Bits {
    fn eq(&self, other: &Self) -> bool {
        let words = self.words.iter().zip(&other.words);
        let difference = words.fold(0, |difference, (a, b)| difference | (a ^ b));
        self.len == other.len && std::hint::black_box(difference) == 0
    }
}

impl Eq for Bits {}

/// Shows the length alone, since the bits may be a key.
impl fmt::Debug for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bits")
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}

impl Drop for Bits {
    fn drop(&mut self) {
        self.words.zeroize();
    }
}
