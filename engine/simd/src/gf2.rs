//! Products of public GF(2) matrices with secret vectors.

use crate::Lanes;

/// A matrix column of up to 256 bits, as a bit string.
pub type Column = [u64; 4];

/// Adds `matrix · vector` to the first `WORDS` words of `sum`, with one vector in each lane.
///
/// Each bit of the vector becomes a mask for its column, so it decides no branch or address.
#[inline(always)]
pub fn multiply_add<L: Lanes, const WORDS: usize>(
    sum: &mut [L; 4],
    matrix: &[Column],
    vector: &[L; 4],
) {
    L::outlined(
        #[inline(always)]
        move || {
            let mut total = *sum;
            for (columns, &word) in matrix.chunks(64).zip(vector) {
                let mut bits = word;
                for column in columns {
                    let mask = bits.spread_top_bit();
                    bits = bits.shift_left(1);
                    for index in 0..WORDS {
                        total[index] = total[index].xor_and(mask, L::splat(column[index]));
                    }
                }
            }
            *sum = total;
        },
    );
}
