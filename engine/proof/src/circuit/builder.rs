//! Writing a circuit gate by gate.

use std::sync::Arc;

use super::{Circuit, Parts, Program, digest};

/// One bit of a circuit under construction.
///
/// The two constants come first, then the inputs' bits, and then one wire for each gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wire(pub(super) u32);

impl Wire {
    /// The constant 0.
    pub const ZERO: Self = Self(0);
    /// The constant 1.
    pub const ONE: Self = Self(1);

    /// Bit `bit` of all the inputs together.
    pub(super) fn input(bit: usize) -> Self {
        Self(2 + bit as u32)
    }

    pub(super) fn number(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Gate {
    pub(super) is_and: bool,
    pub(super) left: Wire,
    pub(super) right: Wire,
}

/// Why a circuit is past a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LimitError {
    /// There are more gates than [`Circuit::MAX_GATES`].
    #[error("the circuit is past the limit of {} gates", Circuit::MAX_GATES)]
    Gates,
    /// The inputs or the outputs have more bits than [`Circuit::MAX_VALUE_BITS`].
    #[error("the {0}s are past the limit of {limit} bits in all", limit = Circuit::MAX_VALUE_BITS)]
    Bits(&'static str),
    /// There is no input or no output, or one of them has no bits.
    #[error("a circuit needs at least one {0}, and each {0} at least one bit")]
    Empty(&'static str),
}

/// Builds a [`Circuit`].
///
/// # Panics
/// Its methods panic on a wire that this builder does not have.
#[derive(Debug)]
pub struct Builder {
    pub(super) input_widths: Vec<usize>,
    /// The number of the first gate's wire.
    pub(super) first_gate: usize,
    pub(super) gates: Vec<Gate>,
    pub(super) output_widths: Vec<usize>,
    pub(super) outputs: Vec<Wire>,
}

impl Builder {
    /// Starts a circuit with inputs of these widths.
    ///
    /// # Errors
    /// Fails if there is no input, one has no bits, or together they are past the limit.
    pub fn new(input_widths: &[usize]) -> Result<Self, LimitError> {
        Ok(Self {
            first_gate: Wire::input(total_bits("input", input_widths)?).number(),
            input_widths: input_widths.to_vec(),
            gates: Vec::new(),
            output_widths: Vec::new(),
            outputs: Vec::new(),
        })
    }

    /// The wires of input `index`, from its least significant bit.
    pub fn input(&self, index: usize) -> Vec<Wire> {
        let start: usize = self.input_widths[..index].iter().sum();
        (start..start + self.input_widths[index])
            .map(Wire::input)
            .collect()
    }

    /// Adds an XOR gate, which adds nothing to a proof's size.
    pub fn xor(&mut self, left: Wire, right: Wire) -> Wire {
        self.add(Gate {
            is_and: false,
            left,
            right,
        })
    }

    /// Adds an AND gate.
    pub fn and(&mut self, left: Wire, right: Wire) -> Wire {
        self.add(Gate {
            is_and: true,
            left,
            right,
        })
    }

    /// Negates a wire.
    pub fn not(&mut self, wire: Wire) -> Wire {
        self.xor(wire, Wire::ONE)
    }

    /// Adds an output with these wires, from its least significant bit.
    pub fn output(&mut self, wires: &[Wire]) {
        wires.iter().for_each(|&wire| self.assert_has(wire));
        self.output_widths.push(wires.len());
        self.outputs.extend(wires);
    }

    /// Returns the circuit.
    ///
    /// # Errors
    /// Fails if there is no output, one has no bits, or the outputs or gates are past their limit.
    pub fn finish(self) -> Result<Circuit, LimitError> {
        total_bits("output", &self.output_widths)?;
        if self.gates.len() > Circuit::MAX_GATES {
            return Err(LimitError::Gates);
        }
        Ok(Circuit(Arc::new(Parts {
            digest: digest::of(&self),
            program: Program::compile(&self),
            input_widths: self.input_widths,
            output_widths: self.output_widths,
        })))
    }

    pub(super) fn wires(&self) -> usize {
        self.first_gate + self.gates.len()
    }

    fn add(&mut self, gate: Gate) -> Wire {
        self.assert_has(gate.left);
        self.assert_has(gate.right);
        let wire = Wire(self.wires() as u32);
        self.gates.push(gate);
        wire
    }

    fn assert_has(&self, wire: Wire) {
        assert!(
            wire.number() < self.wires(),
            "{wire:?} is another builder's"
        );
    }
}

/// The sum of the widths of the inputs or the outputs, if it is within the limits.
pub(super) fn total_bits(kind: &'static str, widths: &[usize]) -> Result<usize, LimitError> {
    if widths.is_empty() || widths.contains(&0) {
        return Err(LimitError::Empty(kind));
    }
    match widths
        .iter()
        .fold(0, |sum, &width| usize::saturating_add(sum, width))
    {
        sum @ ..=Circuit::MAX_VALUE_BITS => Ok(sum),
        _ => Err(LimitError::Bits(kind)),
    }
}
