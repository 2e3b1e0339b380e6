//! A circuit as steps over a small array of slots.
//!
//! A wire has a slot from the gate that sets it to the last one that reads it, and the slot then
//! serves another wire. The constants and the inputs start in the slots of their own numbers.

use super::{Builder, Wire};

/// A place for the value of one wire at a time.
pub(crate) type Slot = u32;

/// One gate.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) left: Slot,
    pub(super) right: Slot,
    pub(super) result: Slot,
}

pub(crate) struct Program {
    pub(super) steps: Vec<Step>,
    /// Which of the steps are AND gates. The others are XOR gates.
    pub(super) and_steps: Vec<u32>,
    /// The number of slots.
    pub(super) width: usize,
    /// Where the bits of all the outputs end up.
    pub(crate) outputs: Vec<Slot>,
}

/// Up to 64 consecutive AND gates, with the XOR gates before each. A party has one word for each
/// block in its messages.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub(crate) index: usize,
    pub(super) first_step: usize,
    pub(super) and_steps: &'a [u32],
}

impl Block<'_> {
    pub(crate) fn and_gates(self) -> usize {
        self.and_steps.len()
    }
}

impl Program {
    pub(super) fn compile(builder: &Builder) -> Self {
        const KEPT: u32 = u32::MAX;
        // For each wire, the wire of the last gate that reads it, or 0 if none does.
        let mut last_reader = vec![0; builder.wires()];
        for (gate, wire) in builder.gates.iter().zip(builder.first_gate as u32..) {
            last_reader[gate.left.number()] = wire;
            last_reader[gate.right.number()] = wire;
        }
        for wire in builder.outputs.iter().chain(&[Wire::ZERO, Wire::ONE]) {
            last_reader[wire.number()] = KEPT;
        }

        let mut slot_of: Vec<Slot> = Vec::with_capacity(builder.wires());
        slot_of.extend(0..builder.first_gate as Slot);
        let mut width = builder.first_gate;
        let mut free = Vec::new();
        let mut steps = Vec::with_capacity(builder.gates.len());
        let mut and_steps = Vec::new();
        for gate in &builder.gates {
            let wire = slot_of.len();
            let [left, right] = [gate.left, gate.right].map(|input| slot_of[input.number()]);
            let ends_here = |input: Wire| last_reader[input.number()] as usize == wire;
            if ends_here(gate.left) {
                free.push(left);
            }
            if ends_here(gate.right) && gate.right != gate.left {
                free.push(right);
            }
            let result = free.pop().unwrap_or_else(|| {
                width += 1;
                (width - 1) as Slot
            });
            if last_reader[wire] == 0 {
                free.push(result);
            }
            if gate.is_and {
                and_steps.push(steps.len() as u32);
            }
            steps.push(Step {
                left,
                right,
                result,
            });
            slot_of.push(result);
        }
        Self {
            steps,
            and_steps,
            width,
            outputs: builder
                .outputs
                .iter()
                .map(|wire| slot_of[wire.number()])
                .collect(),
        }
    }

    /// The slot in which bit `bit` of all the inputs together starts.
    pub(crate) fn input_slot(bit: usize) -> Slot {
        Wire::input(bit).0
    }

    /// Each step, and whether it is an AND gate.
    pub(super) fn gates(&self) -> impl Iterator<Item = (Step, bool)> {
        let mut and_steps = self.and_steps.iter().peekable();
        (self.steps.iter().zip(0..))
            .map(move |(&step, place)| (step, and_steps.next_if_eq(&&place).is_some()))
    }

    pub(crate) fn blocks(&self) -> impl ExactSizeIterator<Item = Block<'_>> {
        self.and_steps
            .chunks(64)
            .enumerate()
            .map(|(index, and_steps)| Block {
                index,
                first_step: self.step_after(64 * index),
                and_steps,
            })
    }

    /// The step that follows the first `count` AND gates.
    pub(super) fn step_after(&self, count: usize) -> usize {
        self.and_steps[..count]
            .last()
            .map_or(0, |&step| step as usize + 1)
    }
}
