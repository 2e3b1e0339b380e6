//! Products of a public matrix with bit-sliced data, by GFNI's affine instruction on 512 bits.
//!
//! The instruction multiplies each byte by a matrix of 8 × 8 bits. So every eight planes are first
//! turned into vectors that have a byte for each string, and the sums are turned back.

use std::arch::x86_64::*;

use crate::Lanes;

/// The side of a block, and the planes that are turned together.
const SIDE: usize = 8;
/// Two blocks of rows share each load of the input, and their sums still fit in registers.
const ROWS: usize = 2 * SIDE;

/// Proof that this CPU has GFNI and the AVX-512 tier.
#[derive(Clone, Copy)]
pub(super) struct Gfni(());

impl Gfni {
    pub(super) fn detect() -> Option<Self> {
        crate::avx512::gfni_detected().then_some(Self(()))
    }

    /// Adds the product with `input` to `sum`, in at least the first `places` of each lane.
    /// `scratch` needs a vector for each column, rounded up to a whole block.
    #[inline(always)]
    pub(super) fn multiply_add<L: Lanes>(
        self,
        blocks: &Blocks,
        places: usize,
        sum: &mut [L],
        input: &[L],
        scratch: &mut [L],
    ) {
        // SAFETY: `self` comes only from `detect`.
        unsafe {
            match places {
                ..=32 => multiply_add::<L, 4>(blocks, sum, input, scratch),
                33..=48 => multiply_add::<L, 6>(blocks, sum, input, scratch),
                _ => multiply_add::<L, 8>(blocks, sum, input, scratch),
            }
        }
    }
}

/// A matrix as the instruction takes it: a block's byte `r` is its row `r`, with the first column in
/// the top bit. Pairs of blocks, one above the other, run from left to right and then downwards.
pub(super) struct Blocks(Vec<[i64; 2]>);

impl Blocks {
    pub(super) fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> bool) -> Self {
        let block = |top: usize, left: usize| {
            let mut block = 0;
            for row in top..rows.min(top + SIDE) {
                for column in left..columns.min(left + SIDE) {
                    block |=
                        i64::from(entry(row, column)) << (8 * (row - top) + 7 - (column - left));
                }
            }
            block
        };
        let mut pairs = Vec::new();
        for top in (0..rows).step_by(ROWS) {
            for left in (0..columns).step_by(SIDE) {
                pairs.push([block(top, left), block(top + SIDE, left)]);
            }
        }
        Self(pairs)
    }
}

/// Works on the top `BYTES` bytes of each lane, where its first places are.
#[target_feature(enable = "avx512f,avx512bw,gfni")]
#[inline(never)]
fn multiply_add<L: Lanes, const BYTES: usize>(
    blocks: &Blocks,
    sum: &mut [L],
    input: &[L],
    scratch: &mut [L],
) {
    let width = input.len().div_ceil(SIDE);
    let turned = &mut scratch.as_chunks_mut::<BYTES>().0[..width];
    for (planes, turned) in input.chunks(SIDE).zip(&mut *turned) {
        let mut square = [_mm512_setzero_si512(); SIDE];
        for (index, vector) in square.iter_mut().enumerate() {
            if let Some(plane) = planes.get(index) {
                *vector = load(plane);
            }
        }
        for (to, &from) in turned
            .iter_mut()
            .zip(&transpose_bytes(square)[SIDE - BYTES..])
        {
            store(to, transpose_bits(from));
        }
    }

    for (pairs, sum) in blocks.0.chunks_exact(width).zip(sum.chunks_mut(ROWS)) {
        let mut totals = [[_mm512_setzero_si512(); BYTES]; 2];
        for (pair, turned) in pairs.iter().zip(&*turned) {
            for (totals, &block) in totals.iter_mut().zip(pair) {
                for (total, strings) in totals.iter_mut().zip(turned) {
                    let product =
                        _mm512_gf2p8affine_epi64_epi8::<0>(load(strings), _mm512_set1_epi64(block));
                    *total = _mm512_xor_si512(*total, product);
                }
            }
        }
        for (planes, totals) in sum.chunks_mut(SIDE).zip(totals) {
            let mut square = [_mm512_setzero_si512(); SIDE];
            for (to, from) in square[SIDE - BYTES..].iter_mut().zip(totals) {
                *to = transpose_bits(from);
            }
            for (index, added) in transpose_bytes(square).into_iter().enumerate() {
                if let Some(plane) = planes.get_mut(index) {
                    store(plane, _mm512_xor_si512(load(plane), added));
                }
            }
        }
    }
}

/// In each lane, byte `j` of vector `i` changes places with byte `i` of vector `j`.
#[target_feature(enable = "avx512f,avx512bw")]
#[inline]
fn transpose_bytes(mut square: [__m512i; SIDE]) -> [__m512i; SIDE] {
    let low = 0x0706_0504_0302_0100;
    let high = 0x0f0e_0d0c_0b0a_0908;
    let in_place = _mm512_setr4_epi64(low, high, low, high);
    for (distance, upper_bytes) in [(4, 0xf0), (2, 0xcc), (1, 0xaa)] {
        let upper = u64::from_ne_bytes([upper_bytes; 8]);
        let across = _mm512_xor_si512(in_place, _mm512_set1_epi8(distance as i8));
        for pair in 0..SIDE / 2 {
            let first = pair + pair / distance * distance;
            let (a, b) = (square[first], square[first + distance]);
            square[first] = _mm512_mask_shuffle_epi8(a, upper, b, across);
            square[first + distance] = _mm512_mask_shuffle_epi8(b, !upper, a, across);
        }
    }
    square
}

/// Transposes each lane as 8 bytes of 8 bits, top bit first. The data is the instruction's matrix.
#[target_feature(enable = "avx512f,gfni")]
#[inline]
fn transpose_bits(vector: __m512i) -> __m512i {
    _mm512_gf2p8affine_epi64_epi8::<0>(_mm512_set1_epi64(0x0102_0408_1020_4080), vector)
}

#[target_feature(enable = "avx512f")]
#[inline]
fn load<L: Lanes>(lanes: &L) -> __m512i {
    // SAFETY: the slice has the eight words that are read.
    unsafe { _mm512_loadu_si512(lanes.words()[..8].as_ptr().cast()) }
}

#[target_feature(enable = "avx512f")]
#[inline]
fn store<L: Lanes>(lanes: &mut L, vector: __m512i) {
    // SAFETY: the slice has the eight words that are written.
    unsafe { _mm512_storeu_si512(lanes.words_mut()[..8].as_mut_ptr().cast(), vector) }
}
