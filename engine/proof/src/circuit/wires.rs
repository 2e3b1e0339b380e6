//! Running a circuit on any kind of value that can be added.
//!
//! Every proof system computes an XOR gate in the same way, and differs only in its AND gates.

use std::ops::BitXor;

use picnic_simd::Wiped;

use super::program::Step;
use super::{Block, Program, Slot, Wire};

/// The values of the wires that are in use. They are wiped when dropped.
pub(crate) struct Wires<'a, W: Copy> {
    program: &'a Program,
    slots: Wiped<W>,
}

impl<'a, W: Copy + BitXor<Output = W>> Wires<'a, W> {
    /// Starts with the constant 1 and the slots of `ones` at `one`, and all else at `zero`.
    #[inline(always)]
    pub(crate) fn new(program: &'a Program, zero: W, one: W, ones: &[Slot]) -> Self {
        let mut slots = Wiped::new(zero, program.width.next_power_of_two());
        for &slot in ones.iter().chain(&[Wire::ONE.0]) {
            slots[slot as usize] = one;
        }
        Self { program, slots }
    }

    #[inline(always)]
    pub(crate) fn get(&self, slot: Slot) -> W {
        self.slots[slot as usize]
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, slot: Slot, value: W) {
        self.slots[slot as usize] = value;
    }

    /// Runs the next block. `and` gets each AND gate's number within the block and its inputs, and
    /// returns its output. Mark it `#[inline(always)]`.
    #[inline(always)]
    pub(crate) fn run(&mut self, block: Block, mut and: impl FnMut(usize, W, W) -> W) {
        let steps = &self.program.steps[..];
        let slots = &mut *self.slots;
        let mut next = block.first_step;
        for (gate, &index) in block.and_steps.iter().enumerate() {
            let index = index as usize;
            run_xors(slots, &steps[next..index]);
            let Step {
                left,
                right,
                result,
            } = steps[index];
            slots[result as usize] = and(gate, slots[left as usize], slots[right as usize]);
            next = index + 1;
        }
    }

    /// Runs the XOR gates that follow the last block, after which the outputs are in their slots.
    #[inline(always)]
    pub(crate) fn finish(&mut self) {
        let next = self.program.step_after(self.program.and_steps.len());
        run_xors(&mut self.slots, &self.program.steps[next..]);
    }
}

#[inline(always)]
fn run_xors<W: Copy + BitXor<Output = W>>(slots: &mut [W], steps: &[Step]) {
    // The length is a power of two, so the mask changes no index. It spares the bounds checks.
    let mask = slots.len().saturating_sub(1);
    let slots = &mut slots[..mask + 1];
    // Four at a time, since the loop itself would cost a fifth of a gate.
    let (fours, rest) = steps.as_chunks::<4>();
    for four in fours {
        for step in four {
            run_xor(slots, step, mask);
        }
    }
    for step in rest {
        run_xor(slots, step, mask);
    }
}

#[inline(always)]
fn run_xor<W: Copy + BitXor<Output = W>>(slots: &mut [W], step: &Step, mask: usize) {
    let [left, right, result] =
        [step.left, step.right, step.result].map(|slot| slot as usize & mask);
    slots[result] = slots[left] ^ slots[right];
}
