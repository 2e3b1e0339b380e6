//! LowMC as a circuit.
//!
//! Nearly all its gates are the XORs of its matrices. They add nothing to a proof's size, but each
//! takes time, so the circuit has the reduced round keys and linear layers of Kales et al.

use picnic_lowmc::{Affine, Layer, LowMc, Matrix, Reduced};

use super::{Builder, Wire};

impl Builder {
    /// Adds one encryption with `cipher`, and returns the ciphertext's wires.
    ///
    /// LowMC's bit 0 is the most significant bit of each number, and so its last wire.
    ///
    /// # Panics
    /// If the key or the plaintext is not one block long.
    pub fn lowmc(&mut self, cipher: &LowMc, key: &[Wire], plaintext: &[Wire]) -> Vec<Wire> {
        let [key, mut state] = [key, plaintext].map(|wires| {
            assert_eq!(wires.len(), cipher.block_bits(), "the width of a block");
            Vec::from_iter(wires.iter().rev().copied())
        });
        let reduced = Reduced::with_narrow_layers(cipher);
        let key_bits = self.key_schedule([reduced.whitening(), reduced.round_keys()], &key);
        let (whitening, round_keys) = key_bits.split_at(state.len());
        self.add_vector(&mut state, whitening);
        for (layer, round_key) in reduced
            .layers()
            .iter()
            .zip(round_keys.chunks(3 * cipher.sboxes()))
        {
            for triple in &mut state.as_chunks_mut().0[..cipher.sboxes()] {
                *triple = self.sbox(*triple);
            }
            self.add_vector(&mut state, round_key);
            state = self.linear_layer(layer, &state);
        }
        state.reverse();
        state
    }

    /// Applies both maps to the key as one product, so that they share its tables.
    fn key_schedule(&mut self, maps: [&Affine; 2], key: &[Wire]) -> Vec<Wire> {
        let rows: Vec<_> = (maps.iter())
            .flat_map(|&map| (0..map.matrix.rows()).map(move |row| (map, row)))
            .collect();
        let mut bits: Vec<_> = (rows.iter())
            .map(|&(map, row)| {
                if map.constant.get(row) {
                    Wire::ONE
                } else {
                    Wire::ZERO
                }
            })
            .collect();
        self.add_product(
            &mut bits,
            |row, column| rows[row].0.matrix.get(rows[row].1, column),
            key,
        );
        bits
    }

    fn sbox(&mut self, [c, b, a]: [Wire; 3]) -> [Wire; 3] {
        let [ab, bc, ca] = [(a, b), (b, c), (c, a)].map(|(left, right)| self.and(left, right));
        let a_b = self.xor(a, b);
        let a_b_c = self.xor(a_b, c);
        [self.xor(a_b_c, ab), self.xor(a_b, ca), self.xor(a, bc)]
    }

    fn linear_layer(&mut self, layer: &Layer, state: &[Wire]) -> Vec<Wire> {
        match layer {
            Layer::Dense(matrix) => self.product(matrix, state),
            Layer::Narrow {
                head,
                sources,
                updates,
            } => {
                let mut next = self.product(head, state);
                next.extend(&state[head.rows()..]);
                let sources: Vec<_> = sources.iter().map(|&bit| state[bit]).collect();
                self.add_product(&mut next, |row, column| updates.get(column, row), &sources);
                next
            }
        }
    }

    fn product(&mut self, matrix: &Matrix, vector: &[Wire]) -> Vec<Wire> {
        let mut product = vec![Wire::ZERO; matrix.rows()];
        self.add_product(&mut product, |row, column| matrix.get(row, column), vector);
        product
    }

    /// Adds a matrix times `vector` to `sum`, by the method of four Russians: all sums of a few of
    /// the vector's bits are tabulated, and each row then takes one gate for those few.
    fn add_product(
        &mut self,
        sum: &mut [Wire],
        entry: impl Fn(usize, usize) -> bool,
        vector: &[Wire],
    ) {
        // A table about a quarter as long as the product gives the fewest gates.
        let table_bits = (sum.len() / 4).next_power_of_two().ilog2().max(1) as usize;
        for (first, wires) in (0..).step_by(table_bits).zip(vector.chunks(table_bits)) {
            let mut table = vec![Wire::ZERO];
            for &wire in wires {
                for place in 0..table.len() {
                    table.push(self.xor_unless_zero(table[place], wire));
                }
            }
            for (row, sum) in sum.iter_mut().enumerate() {
                let place: usize = (0..wires.len())
                    .map(|bit| usize::from(entry(row, first + bit)) << bit)
                    .sum();
                *sum = self.xor_unless_zero(*sum, table[place]);
            }
        }
    }

    fn add_vector(&mut self, sum: &mut [Wire], vector: &[Wire]) {
        for (sum, &wire) in sum.iter_mut().zip(vector) {
            *sum = self.xor(*sum, wire);
        }
    }

    fn xor_unless_zero(&mut self, left: Wire, right: Wire) -> Wire {
        match (left, right) {
            (Wire::ZERO, other) | (other, Wire::ZERO) => other,
            _ => self.xor(left, right),
        }
    }
}
