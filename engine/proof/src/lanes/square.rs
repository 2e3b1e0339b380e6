//! One word of each party's string, as words or as planes.

use picnic_simd::Lanes;
use picnic_simd::bits::xor_into;
use picnic_simd::sliced::transpose;

use super::Group;

/// Holds either a word in each place, or a plane for each of the words' bits.
///
/// The places that no repetition uses hold leftovers, which never reach the others.
#[derive(Clone, Copy)]
pub(crate) struct Square<L>([L; 64]);

impl<L: Lanes> Square<L> {
    pub(crate) const ZERO: Self = Self([L::ZERO; 64]);

    /// Turns words into planes.
    #[inline(always)]
    pub(crate) fn slice(&mut self) {
        transpose(&mut self.0);
    }

    /// Turns the first `planes` planes into words, whose other bits are zero.
    #[inline(always)]
    pub(crate) fn unslice(&mut self, planes: usize) {
        self.0[..64 - planes].fill(L::ZERO);
        transpose(&mut self.0);
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, other: &Self) {
        xor_into(&mut self.0, &other.0);
    }

    /// The plane of the words' bit `bit`. The transposition counts from the top bit.
    #[inline(always)]
    pub(crate) fn plane(&self, bit: usize) -> L {
        self.0[63 - bit % 64]
    }

    #[inline(always)]
    pub(crate) fn set_plane(&mut self, bit: usize, plane: L) {
        self.0[63 - bit % 64] = plane;
    }

    /// The words of one party, for all repetitions.
    #[inline(always)]
    pub(crate) fn rows(&self, group: Group, party: usize) -> &[L] {
        &self.0[group.places(party)]
    }

    #[inline(always)]
    pub(crate) fn rows_mut(&mut self, group: Group, party: usize) -> &mut [L] {
        &mut self.0[group.places(party)]
    }

    #[inline(always)]
    pub(crate) fn word(&self, group: Group, party: usize, member: usize) -> u64 {
        let (place, lane) = group.position::<L>(party, member);
        self.0[place].words()[lane]
    }

    #[inline(always)]
    pub(crate) fn set_word(&mut self, group: Group, party: usize, member: usize, word: u64) {
        let (place, lane) = group.position::<L>(party, member);
        self.0[place].words_mut()[lane] = word;
    }
}
