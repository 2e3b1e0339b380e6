//! What a proof claims.

use crate::circuit::{Program, Slot};
use crate::hash::{Hasher, Use};
use crate::{Circuit, Error, Value};

/// The claim that someone knows secret inputs which take a circuit, with its public inputs, to
/// given outputs. Everything in it is public.
#[derive(Clone, Debug)]
pub struct Statement {
    circuit: Circuit,
    public_inputs: Vec<Option<Value>>,
    outputs: Vec<Value>,
    context: Vec<u8>,
    pub(crate) inputs: InputSlots,
    /// All the outputs as one string.
    pub(crate) output_bits: Value,
}

impl Statement {
    /// Makes a statement. `public_inputs` has `None` for each input that is secret.
    ///
    /// A proof holds only for its own `context`, so that it cannot be used for another purpose.
    ///
    /// # Errors
    /// Fails if the number or the width of the values is not the circuit's.
    pub fn new(
        circuit: &Circuit,
        public_inputs: Vec<Option<Value>>,
        outputs: Vec<Value>,
        context: &[u8],
    ) -> Result<Self, Error> {
        check_widths(
            "input",
            circuit.input_widths(),
            public_inputs.iter().map(Option::as_ref),
        )?;
        check_widths("output", circuit.output_widths(), outputs.iter().map(Some))?;
        Ok(Self {
            circuit: circuit.clone(),
            inputs: InputSlots::new(circuit, &public_inputs),
            output_bits: Value::concat(outputs.iter()),
            public_inputs,
            outputs,
            context: context.to_vec(),
        })
    }

    /// The circuit.
    pub fn circuit(&self) -> &Circuit {
        &self.circuit
    }

    /// Each input's value, or `None` if it is secret.
    pub fn public_inputs(&self) -> &[Option<Value>] {
        &self.public_inputs
    }

    /// Each output's value.
    pub fn outputs(&self) -> &[Value] {
        &self.outputs
    }

    /// The length of the longest proof of this statement, in any system and at any level.
    pub fn max_proof_bytes(&self) -> usize {
        crate::zkb::longest_proof_bytes(self)
    }

    /// Covers every part of the statement. The circuit's digest fixes the length of each value, so
    /// the parts cannot run into each other.
    pub(crate) fn digest(&self, hasher: Hasher) -> Vec<u8> {
        let mut parts = vec![self.circuit.digest()];
        for input in &self.public_inputs {
            match input {
                None => parts.push(&[0]),
                Some(value) => parts.extend([&[1], value.as_le_bytes()]),
            }
        }
        parts.extend(self.outputs.iter().map(Value::as_le_bytes));
        parts.push(&self.context);
        hasher.digest(Use::Statement, &parts)
    }
}

/// Where the bits of the inputs start when the circuit runs.
#[derive(Clone, Debug)]
pub(crate) struct InputSlots {
    /// Those of all the secret inputs, in order.
    pub(crate) secret: Vec<Slot>,
    /// Those of the public bits that are set.
    pub(crate) ones: Vec<Slot>,
}

impl InputSlots {
    pub(crate) fn new(circuit: &Circuit, public_inputs: &[Option<Value>]) -> Self {
        let mut secret = Vec::new();
        let mut ones = Vec::new();
        let mut start = 0;
        for (&width, input) in circuit.input_widths().iter().zip(public_inputs) {
            let slot = |bit| Program::input_slot(start + bit);
            match input {
                None => secret.extend((0..width).map(slot)),
                Some(value) => ones.extend((0..width).filter(|&bit| value.bit(bit)).map(slot)),
            }
            start += width;
        }
        Self { secret, ones }
    }
}

pub(crate) fn check_widths<'a>(
    kind: &'static str,
    widths: &[usize],
    values: impl ExactSizeIterator<Item = Option<&'a Value>>,
) -> Result<(), Error> {
    if values.len() != widths.len() {
        return Err(Error::Count {
            kind,
            expected: widths.len(),
            found: values.len(),
        });
    }
    for (index, (&expected, value)) in widths.iter().zip(values).enumerate() {
        if let Some(found) = value.map(Value::bits).filter(|&found| found != expected) {
            return Err(Error::Width {
                kind,
                index,
                expected,
                found,
            });
        }
    }
    Ok(())
}
