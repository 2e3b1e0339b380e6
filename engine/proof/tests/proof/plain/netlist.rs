//! A circuit as a plain list of gates, with the wire numbers of the format.

use picnic_proof::rand_core::Rng;
use picnic_proof::{Builder, Circuit, Wire};
use shake::{ExtendableOutput, Shake256};

use super::Bits;

#[derive(Clone, Copy, Debug)]
pub struct Gate {
    pub is_and: bool,
    pub left: usize,
    pub right: usize,
}

#[derive(Clone, Debug)]
pub struct Netlist {
    pub input_widths: Vec<usize>,
    pub gates: Vec<Gate>,
    pub outputs: Vec<Vec<usize>>,
}

impl Netlist {
    /// Any gate may read a constant or one wire twice, or be read by none. An output may be any wire.
    pub fn random(
        rng: &mut impl Rng,
        input_widths: &[usize],
        and_gates: usize,
        output_widths: &[usize],
    ) -> Self {
        let mut below = |bound: usize| rng.next_u32() as usize % bound;
        let mut netlist = Self {
            input_widths: input_widths.to_vec(),
            gates: Vec::new(),
            outputs: Vec::new(),
        };
        let mut ands_left = and_gates;
        while ands_left > 0 || below(4) > 0 {
            let wires = netlist.wires();
            let [left, right] = [(); 2].map(|()| match below(16) {
                0 => below(2),
                1..8 => wires - 1 - below(wires.min(6)),
                _ => below(wires),
            });
            let is_and = ands_left > 0 && below(3) == 0;
            ands_left -= usize::from(is_and);
            netlist.gates.push(Gate {
                is_and,
                left,
                right,
            });
        }
        for &width in output_widths {
            let wires = (0..width).map(|_| below(netlist.wires())).collect();
            netlist.outputs.push(wires);
        }
        netlist
    }

    /// Adds an AND gate of two of the first input's bits. Returns its wire, and its number among
    /// the AND gates.
    pub fn add_and_gate(&mut self) -> (usize, usize) {
        self.gates.push(Gate {
            is_and: true,
            left: 2,
            right: 3,
        });
        (self.wires() - 1, self.and_gates() - 1)
    }

    pub fn wires(&self) -> usize {
        2 + self.input_widths.iter().sum::<usize>() + self.gates.len()
    }

    pub fn and_gates(&self) -> usize {
        self.gates.iter().filter(|gate| gate.is_and).count()
    }

    /// Extends the constants' and inputs' `wires` through every gate, and returns the output bits.
    /// `and` also gets the gate's number among the AND gates.
    pub fn run<W: Copy>(
        &self,
        mut wires: Vec<W>,
        xor: impl Fn(W, W) -> W,
        mut and: impl FnMut(usize, W, W) -> W,
    ) -> Vec<W> {
        let mut numbers = 0..;
        for gate in &self.gates {
            let (left, right) = (wires[gate.left], wires[gate.right]);
            wires.push(match gate.is_and {
                true => and(numbers.next().unwrap(), left, right),
                false => xor(left, right),
            });
        }
        self.outputs
            .iter()
            .flatten()
            .map(|&wire| wires[wire])
            .collect()
    }

    /// The outputs, if the AND gate numbered `wrong` gives the wrong bit.
    pub fn evaluate(&self, inputs: &[Bits], wrong: Option<usize>) -> Vec<Bits> {
        let wires = [vec![false, true], inputs.concat()].concat();
        let bits = self.run(
            wires,
            |a, b| a ^ b,
            |gate, a, b| a & b ^ (wrong == Some(gate)),
        );
        let mut bits = bits.into_iter();
        (self.outputs.iter())
            .map(|wires| bits.by_ref().take(wires.len()).collect())
            .collect()
    }

    pub fn build(&self) -> Circuit {
        let mut builder = Builder::new(&self.input_widths).unwrap();
        let mut wires = vec![Wire::ZERO, Wire::ONE];
        wires.extend((0..self.input_widths.len()).flat_map(|input| builder.input(input)));
        for gate in &self.gates {
            wires.push(match gate.is_and {
                true => builder.and(wires[gate.left], wires[gate.right]),
                false => builder.xor(wires[gate.left], wires[gate.right]),
            });
        }
        for output in &self.outputs {
            builder.output(&Vec::from_iter(output.iter().map(|&wire| wires[wire])));
        }
        builder.finish().unwrap()
    }

    pub fn digest(&self) -> Vec<u8> {
        let hash = |domain: u8, numbers: &[usize], rest: &[u8]| {
            let numbers: Vec<_> = numbers
                .iter()
                .flat_map(|&number| (number as u32).to_le_bytes())
                .collect();
            let mut digest = vec![0; 64];
            Shake256::digest_xof(
                [&b"PNZK\x01\0\0"[..], &[domain], &numbers, rest].concat(),
                &mut digest,
            );
            digest
        };
        let mut runs = Vec::new();
        for run in self.gates.chunks(1024) {
            let gates = run
                .iter()
                .flat_map(|gate| [gate.left + (usize::from(gate.is_and) << 31), gate.right]);
            runs.extend(hash(1, &Vec::from_iter(gates), &[]));
        }
        let mut numbers = vec![self.input_widths.len()];
        numbers.extend(&self.input_widths);
        numbers.push(self.outputs.len());
        numbers.extend(self.outputs.iter().map(Vec::len));
        numbers.extend(self.outputs.concat());
        numbers.push(self.gates.len());
        hash(2, &numbers, &runs)
    }
}
