//! The writer, through which a built circuit reaches the command line and other programs.

use std::io::{self, Write};

use crate::circuit::Program;
use crate::{Circuit, Wire};

impl Circuit {
    /// Writes the circuit in Bristol Fashion. Reading that back gives an equal circuit.
    ///
    /// The text has two more gates for the constants, and one for each output bit. They count
    /// towards the limit when it is read.
    ///
    /// # Errors
    /// Fails if `out` does.
    pub fn write_bristol(&self, mut out: impl Write) -> io::Result<()> {
        let program = self.program();
        let input_bits: usize = self.input_widths().iter().sum();
        // The format has no constant wires, and takes its last wires as the outputs.
        let gates = 2 + program.steps.len() + program.outputs.len();
        writeln!(out, "{gates} {}", input_bits + gates)?;
        for widths in [self.input_widths(), self.output_widths()] {
            let listed: Vec<_> = widths.iter().map(usize::to_string).collect();
            writeln!(out, "{} {}", widths.len(), listed.join(" "))?;
        }
        writeln!(out)?;

        let mut wire_in = vec![0; program.width];
        for bit in 0..input_bits {
            wire_in[Program::input_slot(bit) as usize] = bit;
        }
        let mut new_wires = input_bits..;
        for (constant, wire) in (0..2).zip(&mut new_wires) {
            writeln!(out, "1 1 {constant} {wire} EQ")?;
            wire_in[constant] = wire;
        }
        for ((step, is_and), wire) in program.gates().zip(&mut new_wires) {
            let [left, right] = [step.left, step.right].map(|slot| wire_in[slot as usize]);
            if is_and {
                writeln!(out, "2 1 {left} {right} {wire} AND")?;
            } else if step.right == Wire::ONE.0 {
                writeln!(out, "1 1 {left} {wire} INV")?;
            } else {
                writeln!(out, "2 1 {left} {right} {wire} XOR")?;
            }
            wire_in[step.result as usize] = wire;
        }
        for (&slot, wire) in program.outputs.iter().zip(new_wires) {
            writeln!(out, "1 1 {} {wire} EQW", wire_in[slot as usize])?;
        }
        out.flush()
    }
}
