//! LowMC's only non-linear step.

use crate::Bits;

/// Applies the 3-bit S-box to the first `sboxes` triples of `state`.
pub(crate) fn substitute(state: &mut Bits, sboxes: usize) {
    let words = state.words_mut();
    for first in (0..3 * sboxes).step_by(3) {
        let places = [first, first + 1, first + 2].map(|index| (index / 64, 63 - index % 64));
        let [c, b, a] = places.map(|(word, shift)| words[word] >> shift & 1);
        let changes = [a ^ b ^ (a & b), a ^ (c & a), b & c];
        for ((word, shift), change) in places.into_iter().zip(changes) {
            words[word] ^= change << shift;
        }
    }
}
