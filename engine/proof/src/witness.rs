//! What only the prover knows.

use picnic_simd::Wiped;

use crate::circuit::Wires;
use crate::statement::{InputSlots, check_widths};
use crate::{Circuit, Error, Statement, Value};

/// One of the inputs that a prover gives a circuit.
#[derive(Clone, Debug)]
pub enum Input {
    /// The proof shows that the prover knows it, and nothing more about it.
    Secret(Value),
    /// The verifier must be given it.
    Public(Value),
}

pub(crate) struct Witness {
    /// All the secret inputs as one string.
    pub(crate) secret: Value,
    /// For each block, the bits that enter its AND gates on the left and on the right. They are as
    /// secret as the inputs.
    pub(crate) and_inputs: Wiped<[u64; 2]>,
}

impl Witness {
    /// Runs the circuit in the clear, and returns the statement that its outputs make true.
    pub(crate) fn new(
        circuit: &Circuit,
        inputs: &[Input],
        context: &[u8],
    ) -> Result<(Self, Statement), Error> {
        let values = inputs
            .iter()
            .map(|(Input::Secret(value) | Input::Public(value))| Some(value));
        check_widths("input", circuit.input_widths(), values)?;
        let secret = Value::concat(inputs.iter().filter_map(|input| match input {
            Input::Secret(value) => Some(value),
            Input::Public(_) => None,
        }));
        let public_inputs: Vec<_> = inputs
            .iter()
            .map(|input| match input {
                Input::Secret(_) => None,
                Input::Public(value) => Some(value.clone()),
            })
            .collect();

        let program = circuit.program();
        let slots = InputSlots::new(circuit, &public_inputs);
        let mut wires = Wires::new(program, 0u32, 1, &slots.ones);
        for (bit, &slot) in slots.secret.iter().enumerate() {
            wires.set(slot, secret.bit(bit).into());
        }
        let mut and_inputs = Wiped::new([0; 2], program.blocks().len());
        for (block, words) in program.blocks().zip(&mut *and_inputs) {
            wires.run(block, |gate, left, right| {
                words[0] |= u64::from(left) << gate;
                words[1] |= u64::from(right) << gate;
                left & right
            });
        }
        wires.finish();

        let mut start = 0;
        let outputs = circuit.output_widths().iter().map(|&width| {
            let slots = &program.outputs[start..][..width];
            start += width;
            Value::from_fn(width, |bit| wires.get(slots[bit]) & 1 == 1).published()
        });
        let statement = Statement::new(circuit, public_inputs, outputs.collect(), context)?;
        Ok((Self { secret, and_inputs }, statement))
    }
}
