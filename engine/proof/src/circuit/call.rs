//! Using one circuit inside another.

use super::{Builder, Circuit, Program, Wire};

impl Builder {
    /// Adds a copy of `circuit`'s gates, and returns the wires of each of its outputs. A hash of
    /// several blocks, say, calls a compression function once for each.
    ///
    /// # Panics
    /// If the number or the widths of `inputs` are not the circuit's.
    pub fn call(&mut self, circuit: &Circuit, inputs: &[&[Wire]]) -> Vec<Vec<Wire>> {
        let widths: Vec<_> = inputs.iter().map(|wires| wires.len()).collect();
        assert_eq!(widths, circuit.input_widths(), "the widths of the inputs");
        let program = circuit.program();
        let mut wire_in = vec![Wire::ZERO; program.width];
        wire_in[Wire::ONE.number()] = Wire::ONE;
        for (bit, &wire) in inputs.iter().copied().flatten().enumerate() {
            wire_in[Program::input_slot(bit) as usize] = wire;
        }
        for (step, is_and) in program.gates() {
            let [left, right] = [step.left, step.right].map(|slot| wire_in[slot as usize]);
            wire_in[step.result as usize] = match is_and {
                true => self.and(left, right),
                false => self.xor(left, right),
            };
        }
        let mut outputs = program.outputs.iter().map(|&slot| wire_in[slot as usize]);
        (circuit.output_widths().iter())
            .map(|&width| outputs.by_ref().take(width).collect())
            .collect()
    }
}
