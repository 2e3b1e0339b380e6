//! Boolean circuits of XOR and AND gates.

mod bristol;
mod builder;
mod call;
mod digest;
mod lowmc;
mod program;
mod wires;

use std::fmt;
use std::sync::Arc;

pub use bristol::BristolError;
pub use builder::{Builder, LimitError, Wire};
pub(crate) use program::{Block, Program, Slot};
pub(crate) use wires::Wires;

/// A circuit that is ready to run. Clones share it.
///
/// It comes from [`Circuit::from_bristol`] or from a [`Builder`].
#[derive(Clone)]
pub struct Circuit(Arc<Parts>);

struct Parts {
    input_widths: Vec<usize>,
    output_widths: Vec<usize>,
    program: Program,
    digest: digest::Digest,
}

impl Circuit {
    /// The most gates that a circuit may have. SHA-256's compression function has about 135,000.
    pub const MAX_GATES: usize = 1 << 24;
    /// The most bits that all of a circuit's inputs may have together, and likewise its outputs.
    pub const MAX_VALUE_BITS: usize = 1 << 20;

    /// The bits of each input.
    pub fn input_widths(&self) -> &[usize] {
        &self.0.input_widths
    }

    /// The bits of each output.
    pub fn output_widths(&self) -> &[usize] {
        &self.0.output_widths
    }

    /// The number of gates, where a negation counts as an XOR.
    pub fn gates(&self) -> usize {
        self.0.program.steps.len()
    }

    /// The number of AND gates, which sets the size of a proof.
    pub fn and_gates(&self) -> usize {
        self.0.program.and_steps.len()
    }

    /// The most wires that must be kept at once, which sets the memory for running it.
    pub fn width(&self) -> usize {
        self.0.program.width
    }

    pub(crate) fn program(&self) -> &Program {
        &self.0.program
    }

    pub(crate) fn digest(&self) -> &[u8] {
        &self.0.digest
    }
}

/// Circuits are equal if a proof about one is a proof about the other.
impl PartialEq for Circuit {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for Circuit {}

impl fmt::Debug for Circuit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Circuit")
            .field("input_widths", &self.input_widths())
            .field("output_widths", &self.output_widths())
            .field("gates", &self.gates())
            .finish_non_exhaustive()
    }
}
