//! LowMC's only non-linear step.

use crate::Bits;
use crate::bits::{first_bits, funnel};

/// A word holds 21 whole triples. This marks the first bit of each.
const TRIPLES: u64 = 0x9249_2492_4924_9248;
const BITS_AT_ONCE: usize = 63;

/// Applies the 3-bit S-box to the first `sboxes` triples of `state`.
pub(crate) fn substitute(state: &mut Bits, sboxes: usize) {
    let words = state.words_mut();
    for start in (0..3 * sboxes).step_by(BITS_AT_ONCE) {
        let (index, shift) = (start / 64, start % 64);
        let next = words.get(index + 1).copied().unwrap_or(0);
        let bits = funnel(words[index], next, shift);
        let firsts = TRIPLES & first_bits(3 * sboxes - start);
        let [c, b, a] = [0, 1, 2].map(|place| bits << place & firsts);
        let changes = (a ^ b ^ (a & b)) | (a ^ (c & a)) >> 1 | (b & c) >> 2;
        words[index] ^= changes >> shift;
        if let Some(next) = words.get_mut(index + 1) {
            *next ^= changes.unbounded_shl(64 - shift as u32);
        }
    }
}
