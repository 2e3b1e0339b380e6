//! What can be wrong with a circuit's text.

use crate::LimitError;

/// A header in Bristol Fashion that has lost a line looks like one of the older format.
const OLDER_FORMAT: &str =
    " (the header has two lines, so it was read as the older Bristol format)";

/// Why text is not a circuit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}{}", if *is_older_format { OLDER_FORMAT } else { "" })]
pub struct BristolError {
    pub(super) line: usize,
    pub(super) problem: Problem,
    pub(super) is_older_format: bool,
}

impl BristolError {
    /// The line that is at fault, from 1.
    pub fn line(&self) -> usize {
        self.line
    }
}

/// None of these quotes a whole line, since the file may be a secret that was named by mistake.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Problem {
    #[error(
        "expected the number of gates and the number of wires, which start a circuit in Bristol Fashion; check that the file is one, as plain text with no comments"
    )]
    Header,
    #[error("expected the number of {0}s, and then that many widths")]
    Widths(&'static str),
    #[error(
        "expected two input widths and one output width, since the next line is a gate, as in the older Bristol format"
    )]
    OlderWidths,
    #[error(transparent)]
    Limit(#[from] LimitError),
    #[error("the header's count of wires is past the limit of {0}")]
    WireLimit(usize),
    #[error("the header counts {wires} wires, but the {kind}s alone have {bits}")]
    TooFewWires {
        wires: usize,
        kind: &'static str,
        bits: usize,
    },
    #[error(
        "the header counts {0} wires, which is more than a file of this size can set; check the count, and that the file is whole"
    )]
    TooManyWires(usize),
    #[error(
        "the header counts {counted} gates, but the file has {found}; check the count, and that the file is whole"
    )]
    MissingGates { counted: usize, found: usize },
    #[error("this gate is one more than the {0} that the header counts")]
    ExtraGate(usize),
    #[error(
        "expected a gate: its numbers of inputs and outputs, that many wires, and its name; if this is the last line, check that the file is whole"
    )]
    Gate,
    #[error("unknown gate {0:?}; use XOR, AND, INV, NOT, EQ, EQW or MAND")]
    UnknownGate(String),
    #[error("{0}")]
    Arity(&'static str),
    #[error("EQ takes the constant 0 or 1")]
    Constant,
    #[error("wire {wire} is past the {wires} that the header counts")]
    NoSuchWire { wire: usize, wires: usize },
    #[error("wire {0} is read before it is set")]
    Unset(usize),
    #[error("wire {0} is set twice")]
    SetTwice(usize),
    #[error("wire {0} is an input, so this gate would set it twice")]
    SetsInput(usize),
    #[error(
        "the outputs are the last wires, but wire {0} is never set; check the header's count of wires"
    )]
    UnsetOutput(usize),
}

impl Problem {
    pub(super) fn at(self, line: usize) -> BristolError {
        BristolError {
            line,
            problem: self,
            is_older_format: false,
        }
    }
}
