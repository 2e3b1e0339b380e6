//! Many long SHAKE computations that advance in step, a word at a time.

use crate::keccak::permute;
use crate::sponge::{PAD_FIRST, PAD_LAST};
use crate::{Lanes, Shake, State, Wiped};

/// A SHAKE computation in each lane of several vectors, which are its *rows*.
///
/// Unlike a [`Sponge`](crate::Sponge), it takes and gives whole words only, and keeps its place
/// between calls. So no input or output has to be in memory at once. It is wiped when dropped.
pub struct SpongeBank<L: Lanes> {
    states: Wiped<State<L>>,
    rate_words: usize,
    position: usize,
    is_squeezing: bool,
}

impl<L: Lanes> SpongeBank<L> {
    /// Starts `rows` hashes in each lane.
    pub fn new(shake: Shake, rows: usize) -> Self {
        Self {
            states: Wiped::new([L::ZERO; _], rows),
            rate_words: shake.rate() / 8,
            position: 0,
            is_squeezing: false,
        }
    }

    /// Absorbs one of `words` into each row.
    ///
    /// # Panics
    /// If output has been read, or there are fewer words than rows.
    #[inline(always)]
    pub fn absorb(&mut self, words: &[L]) {
        L::outlined(
            #[inline(always)]
            || {
                assert!(!self.is_squeezing, "the input has ended");
                let words = &words[..self.states.len()];
                for (state, &word) in self.states.iter_mut().zip(words) {
                    state[self.position] = state[self.position] ^ word;
                }
                self.position += 1;
                if self.position == self.rate_words {
                    self.permute();
                }
            },
        );
    }

    /// Writes each row's next word of output to `words`. The first call ends the input.
    ///
    /// # Panics
    /// If there are fewer words than rows.
    #[inline(always)]
    pub fn squeeze(&mut self, words: &mut [L]) {
        L::outlined(
            #[inline(always)]
            || {
                if !self.is_squeezing {
                    self.pad();
                }
                if self.position == self.rate_words {
                    self.permute();
                }
                let words = &mut words[..self.states.len()];
                for (word, state) in words.iter_mut().zip(&*self.states) {
                    *word = state[self.position];
                }
                self.position += 1;
            },
        );
    }

    #[inline(always)]
    fn pad(&mut self) {
        let last = self.rate_words - 1;
        for state in &mut *self.states {
            state[self.position] = state[self.position] ^ L::splat(PAD_FIRST.into());
            state[last] = state[last] ^ L::splat(u64::from(PAD_LAST) << 56);
        }
        self.position = self.rate_words;
        self.is_squeezing = true;
    }

    #[inline(always)]
    fn permute(&mut self) {
        for state in &mut *self.states {
            permute(state, 25);
        }
        self.position = 0;
    }
}
