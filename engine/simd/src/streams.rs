//! SHAKE over unrelated byte strings of any length, sharing permutations.
//!
//! Each lane takes the next stream as soon as it has finished one, so a long input delays only
//! its own lane.

use crate::keccak::{permute, rounds};
use crate::portable::Scalar;
use crate::sponge::{PAD_FIRST, PAD_LAST};
use crate::{Cpu, Kernel, Lanes, MAX_WIDTH, Shake, State};

const MAX_RATE: usize = Shake::Bits128.rate();

/// One hash to compute.
pub struct Stream<'a> {
    rate: usize,
    current: &'a [u8],
    rest: &'a [&'a [u8]],
    absorbed: bool,
    output: &'a mut [u8],
}

impl<'a> Stream<'a> {
    /// Fills `output` with the hash of `input`.
    pub fn new(shake: Shake, input: &'a [u8], output: &'a mut [u8]) -> Self {
        Self { rate: shake.rate(), current: input, rest: &[], absorbed: false, output }
    }

    /// Fills `output` with the hash of the concatenation of `parts`.
    pub fn of_parts(shake: Shake, parts: &'a [&'a [u8]], output: &'a mut [u8]) -> Self {
        Self { rest: parts, ..Self::new(shake, &[], output) }
    }

    /// Adds the next block, if there is one, to `lane`. Returns how many words of the permuted
    /// state this stream will need.
    #[inline(always)]
    fn feed<L: Lanes>(&mut self, state: &mut State<L>, lane: usize) -> usize {
        if !self.absorbed {
            let mut buffer;
            let block = match self.current.split_off(..self.rate) {
                Some(block) => block,
                None => {
                    buffer = [0; MAX_RATE];
                    self.gather(&mut buffer[..self.rate]);
                    &buffer[..self.rate]
                }
            };
            for (word, bytes) in state.iter_mut().zip(block.as_chunks().0) {
                word.words_mut()[lane] ^= u64::from_le_bytes(*bytes);
            }
        }
        let last = self.absorbed && self.output.len() <= self.rate;
        if last { self.output.len().div_ceil(8) } else { 25 }
    }

    /// Assembles a block that spans parts, or pads the final one.
    fn gather(&mut self, block: &mut [u8]) {
        let mut filled = 0;
        loop {
            let (head, tail) = self.current.split_at(self.current.len().min(self.rate - filled));
            block[filled..][..head.len()].copy_from_slice(head);
            (filled, self.current) = (filled + head.len(), tail);
            if filled == self.rate {
                return;
            }
            let Some(next) = self.rest.split_off_first() else { break };
            self.current = next;
        }
        block[filled] = PAD_FIRST;
        block[self.rate - 1] |= PAD_LAST;
        self.absorbed = true;
    }

    /// Reads a block of output from `lane`, once the input is in. Returns whether it was the last.
    #[inline(always)]
    fn drain<L: Lanes>(&mut self, state: &State<L>, lane: usize) -> bool {
        if !self.absorbed {
            return false;
        }
        let output = std::mem::take(&mut self.output);
        let (block, rest) = output.split_at_mut(output.len().min(self.rate));
        crate::bits::read_lane(state, lane, block);
        self.output = rest;
        self.output.is_empty()
    }
}

impl Cpu {
    /// Computes every stream.
    pub fn shake<'a>(self, streams: impl IntoIterator<Item = Stream<'a>>) {
        self.shake_dyn(&mut streams.into_iter().fuse());
    }

    /// Not generic, so that the kernel is compiled once for each tier.
    fn shake_dyn(self, streams: &mut dyn Iterator<Item = Stream<'_>>) {
        self.run(Streams(streams));
    }
}

struct Streams<'i, 'a>(&'i mut dyn Iterator<Item = Stream<'a>>);

impl Kernel for Streams<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let mut state = [L::ZERO; 25];
        let mut slots: [Option<Stream>; MAX_WIDTH] = Default::default();
        let slots = &mut slots[..L::WIDTH];
        loop {
            if slots.iter().all(Option::is_none) {
                state = [L::ZERO; 25];
                slots.fill_with(|| self.0.next());
            } else {
                for (lane, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| slot.is_none())
                {
                    *slot = self.0.next();
                    state.iter_mut().for_each(|word| word.words_mut()[lane] = 0);
                }
            }
            let mut busy = slots.iter_mut().enumerate().filter(|(_, slot)| slot.is_some());
            match (busy.next(), busy.next()) {
                (None, _) => return,
                (Some((lane, Some(stream))), None) if L::SCALAR_IS_FASTER => {
                    return finish_alone(stream, &state, lane);
                }
                _ => step(slots, &mut state),
            }
        }
    }
}

/// Advances every busy lane by one permutation.
#[inline(always)]
fn step<L: Lanes>(slots: &mut [Option<Stream>], state: &mut State<L>) {
    let mut needed = 0;
    for (lane, slot) in slots.iter_mut().enumerate() {
        if let Some(stream) = slot {
            needed = needed.max(stream.feed(state, lane));
        }
    }
    permute(state, needed);
    for (lane, slot) in slots.iter_mut().enumerate() {
        if slot.as_mut().is_some_and(|stream| stream.drain(state, lane)) {
            *slot = None;
        }
    }
}

/// Moves the last stream into plain registers, keeping the tier's scalar instructions.
#[inline(always)]
fn finish_alone<L: Lanes>(stream: &mut Stream, state: &State<L>, lane: usize) {
    let mut alone = state.map(|word| Scalar::splat(word.words()[lane]));
    loop {
        let needed = stream.feed(&mut alone, 0);
        let state = &mut alone;
        L::outlined(
            #[inline(always)]
            move || rounds(state, needed),
        );
        if stream.drain(&alone, 0) {
            return;
        }
    }
}
