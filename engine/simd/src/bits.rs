//! Strings that are held one to a lane, as arrays of vectors.
//!
//! A *byte string* is little-endian words, as Keccak takes them. A *bit string* is big-endian
//! words, so that Picnic's bit `i` is bit `63 - i % 64` of word `i / 64` and moving along the
//! string is a shift. [`swap_bytes`] converts one into the other.

use crate::Lanes;

/// Stores `bytes` in one lane of a byte string, zeroing the rest of its last word.
#[inline(always)]
pub fn write_lane<L: Lanes>(string: &mut [L], lane: usize, bytes: &[u8]) {
    let (whole, tail) = bytes.as_chunks();
    for (word, bytes) in string[..whole.len()].iter_mut().zip(whole) {
        word.words_mut()[lane] = u64::from_le_bytes(*bytes);
    }
    if !tail.is_empty() {
        let last = tail
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte));
        string[whole.len()].words_mut()[lane] = last;
    }
}

/// Fills `bytes` from the start of one lane of a byte string.
#[inline(always)]
pub fn read_lane<L: Lanes>(string: &[L], lane: usize, bytes: &mut [u8]) {
    let (whole, tail) = bytes.as_chunks_mut();
    for (word, bytes) in string[..whole.len()].iter().zip(&mut *whole) {
        *bytes = word.words()[lane].to_le_bytes();
    }
    if !tail.is_empty() {
        let mut last = string[whole.len()].words()[lane];
        for byte in tail {
            *byte = last as u8;
            last >>= 8;
        }
    }
}

/// The byte string `bytes` in every lane.
#[inline(always)]
pub fn splat_bytes<L: Lanes, const WORDS: usize>(bytes: &[u8]) -> [L; WORDS] {
    let mut string = [L::ZERO; WORDS];
    for lane in 0..L::WIDTH {
        write_lane(&mut string, lane, bytes);
    }
    string
}

/// The string `words` in every lane.
#[inline(always)]
pub fn splat_words<L: Lanes, const WORDS: usize>(words: &[u64]) -> [L; WORDS] {
    let mut string = [L::ZERO; WORDS];
    for (slot, &word) in string.iter_mut().zip(words) {
        *slot = L::splat(word);
    }
    string
}

/// Turns a byte string into a bit string, or back.
#[inline(always)]
pub fn swap_bytes<L: Lanes>(string: &mut [L]) {
    for word in string {
        *word = word.swap_bytes();
    }
}

/// Adds `from` to `to`, as far as the shorter one goes.
#[inline(always)]
pub fn xor_into<L: Lanes>(to: &mut [L], from: &[L]) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = *to ^ from;
    }
}

/// The 64 bits of a bit string from position `start`, which is above -64. Bits outside it are zero.
#[inline(always)]
pub fn window<L: Lanes>(string: &[L], start: isize) -> L {
    let index = start.div_euclid(64);
    let shift = start.rem_euclid(64) as u32;
    let first = word_or_zero(string, index);
    if shift == 0 {
        first
    } else {
        first.shift_left(shift) | word_or_zero(string, index + 1).shift_right(64 - shift)
    }
}

#[inline(always)]
fn word_or_zero<L: Lanes>(string: &[L], index: isize) -> L {
    match string.get(index.cast_unsigned()) {
        Some(&word) => word,
        None => L::ZERO,
    }
}

/// Copies `len` bits between bit strings, and clears the rest of the last word that it writes.
/// Consecutive calls thus build a zero-padded string.
#[inline(always)]
pub fn copy<L: Lanes>(to: &mut [L], to_start: usize, from: &[L], from_start: usize, len: usize) {
    let end = to_start + len;
    let offset = from_start.cast_signed() - to_start.cast_signed();
    let first = to_start / 64;
    let last = (end - 1) / 64;
    let kept = to[first];
    for (index, word) in to[..last + 1].iter_mut().enumerate().skip(first) {
        *word = window(from, 64 * index.cast_signed() + offset);
    }
    if !to_start.is_multiple_of(64) {
        to[first] = L::splat(u64::MAX >> (to_start % 64)).select(to[first], kept);
    }
    if !end.is_multiple_of(64) {
        to[last] = to[last] & L::splat(!(u64::MAX >> (end % 64)));
    }
}
