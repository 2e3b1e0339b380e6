//! SHAKE over unrelated byte strings of any length, sharing permutations.
//!
//! Each lane takes the next stream as soon as it has finished one, so a long input delays only
//! its own lane.

use crate::keccak::{permute, rounds};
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
        Self {
            rate: shake.rate(),
            current: input,
            rest: &[],
            absorbed: false,
            output,
        }
    }

    /// Fills `output` with the hash of the concatenation of `parts`.
    pub fn of_parts(shake: Shake, parts: &'a [&'a [u8]], output: &'a mut [u8]) -> Self {
        Self {
            rest: parts,
            ..Self::new(shake, &[], output)
        }
    }

    /// The next block of input, which is empty once all of it is in.
    #[inline(always)]
    fn next_block<'b>(&mut self, buffer: &'b mut [u8; MAX_RATE]) -> &'b [u8]
    where
        'a: 'b,
    {
        if self.absorbed {
            return &[];
        }
        self.current.split_off(..self.rate).unwrap_or_else(|| {
            let block = &mut buffer[..self.rate];
            self.gather(block);
            block
        })
    }

    /// How many words of the next permutation this stream will need.
    #[inline(always)]
    fn needed(&self) -> usize {
        let last = self.absorbed && self.output.len() <= self.rate;
        if last {
            self.output.len().div_ceil(8)
        } else {
            25
        }
    }

    /// Assembles a block that spans parts, or pads the final one.
    fn gather(&mut self, block: &mut [u8]) {
        let mut filled = 0;
        loop {
            let (head, tail) = self
                .current
                .split_at(self.current.len().min(self.rate - filled));
            block[filled..][..head.len()].copy_from_slice(head);
            filled += head.len();
            self.current = tail;
            if filled == self.rate {
                return;
            }
            let Some(next) = self.rest.split_off_first() else {
                break;
            };
            self.current = next;
        }
        block[filled..].fill(0);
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
        let mut buffers = [[0; MAX_RATE]; MAX_WIDTH];
        loop {
            if slots.iter().all(Option::is_none) {
                state = [L::ZERO; 25];
                slots.fill_with(|| self.0.next());
            } else {
                for (lane, slot) in slots
                    .iter_mut()
                    .enumerate()
                    .filter(|(_, slot)| slot.is_none())
                {
                    *slot = self.0.next();
                    state.iter_mut().for_each(|word| word.words_mut()[lane] = 0);
                }
            }
            let busy = slots.iter().flatten().count();
            // An empty lane means that no stream is left to start.
            if busy < L::WIDTH && busy <= L::Narrow::WIDTH {
                return finish_narrow(slots, &state, &mut buffers);
            }
            step(slots, &mut state, &mut buffers, permute);
        }
    }
}

type Buffers = [[u8; MAX_RATE]; MAX_WIDTH];

/// Advances every busy lane by one permutation.
#[inline(always)]
fn step<L: Lanes>(
    slots: &mut [Option<Stream>],
    state: &mut State<L>,
    buffers: &mut Buffers,
    permute: impl Fn(&mut State<L>, usize),
) {
    let mut blocks = [&[][..]; MAX_WIDTH];
    let mut needed = 0;
    for ((slot, buffer), block) in slots.iter_mut().zip(buffers).zip(&mut blocks) {
        if let Some(stream) = slot {
            *block = stream.next_block(buffer);
            needed = needed.max(stream.needed());
        }
    }
    let [words @ .., _] = state;
    L::xor_rows(words, &blocks);
    permute(state, needed);
    for (lane, slot) in slots.iter_mut().enumerate() {
        if slot
            .as_mut()
            .is_some_and(|stream| stream.drain(state, lane))
        {
            *slot = None;
        }
    }
}

/// Moves the last streams into narrow lanes, keeping the tier's instructions.
#[inline(always)]
fn finish_narrow<L: Lanes>(slots: &mut [Option<Stream>], wide: &State<L>, buffers: &mut Buffers) {
    let mut state = [L::Narrow::ZERO; 25];
    let mut busy = 0;
    for lane in 0..slots.len() {
        if slots[lane].is_some() {
            for (to, from) in state.iter_mut().zip(wide) {
                to.words_mut()[busy] = from.words()[lane];
            }
            slots.swap(busy, lane);
            busy += 1;
        }
    }
    let slots = &mut slots[..busy.min(L::Narrow::WIDTH)];
    while slots.iter().any(Option::is_some) {
        step(slots, &mut state, buffers, |state, needed| {
            L::outlined(
                #[inline(always)]
                move || rounds(state, needed),
            );
        });
    }
}
