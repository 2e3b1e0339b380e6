//! The Keccak floor of a proof, counted from the hashes that `docs/proof-format.md` lists.
//!
//! The counts err low: they leave out the hashes of the statement, the hedge and the draws, and the
//! tree nodes whose number depends on the challenge.

use picnic_proof::{Level, Params, Statement, System};

use crate::floor::Permutation;

/// The domain, the salt and the label.
const PREFIX: usize = 6;
/// One of the numbered chunks that seeds are expanded into.
const CHUNK: usize = 16;

/// The seconds that the permutations of proving and of verifying take.
pub fn of(params: Params, statement: &Statement, permutation: Permutation) -> [f64; 2] {
    let words = Words::of(params, statement);
    let in_lanes = match params.system {
        System::Kkw => words.kkw(params),
        _ => words.zkb(params),
    };
    let challenge = words.hash(PREFIX + params.repetitions() * words.digest, words.digest);
    in_lanes
        .map(|count| count as f64 * permutation.in_lanes + challenge as f64 * permutation.in_series)
}

/// Lengths, in words of 64 bits.
struct Words {
    rate: usize,
    seed: usize,
    digest: usize,
    secret: usize,
    gates: usize,
    outputs: usize,
}

impl Words {
    fn of(params: Params, statement: &Statement) -> Self {
        let circuit = statement.circuit();
        let inputs = circuit.input_widths().iter().zip(statement.public_inputs());
        let secret_bits = inputs
            .filter(|(_, public)| public.is_none())
            .map(|(bits, _)| bits);
        Self {
            rate: if params.level == Level::L1 { 21 } else { 17 },
            seed: params.level.bits() / 64,
            digest: params.level.bits() / 32,
            secret: secret_bits.sum::<usize>().div_ceil(64),
            gates: circuit.and_gates().div_ceil(64),
            outputs: circuit.output_widths().iter().sum::<usize>().div_ceil(64),
        }
    }

    /// The permutations of one hash.
    fn hash(&self, input: usize, output: usize) -> usize {
        input / self.rate + output.div_ceil(self.rate)
    }

    fn commitment(&self, input: usize) -> usize {
        self.hash(PREFIX + input, self.digest)
    }

    fn kkw(&self, params: Params) -> [usize; 2] {
        let (parties, all, opened) = (params.parties(), params.repetitions(), params.opened());
        let tape = self.hash(PREFIX + self.seed, self.secret + 2 * self.gates);
        // Of a repetition whose hidden parties are left out, each with the seed that leads to it.
        let preprocessing = |known: usize| {
            known * tape
                + (known - 1) * (1 + self.commitment(self.seed))
                + self.commitment(self.seed + self.gates)
                + self.commitment(parties * self.digest)
        };
        let online =
            self.commitment(self.seed + self.secret + parties * (self.gates + self.outputs));
        let merkle = self.hash(5 + 2 * self.digest, self.digest);
        let trees_and_blinders = (all - 1) * (1 + merkle) + 2 * all * self.seed / CHUNK;
        [
            // The opened repetitions are run twice.
            (all + opened) * (preprocessing(parties) + online) + trees_and_blinders,
            (all - opened) * preprocessing(parties)
                + opened * (preprocessing(parties - 1) + online),
        ]
    }

    fn zkb(&self, params: Params) -> [usize; 2] {
        let seeds = if params.system == System::ZkBoo {
            2 * self.seed
        } else {
            self.seed
        };
        let tape = self.hash(PREFIX + self.seed, self.secret + self.gates);
        let party = tape + self.commitment(seeds + self.secret + self.gates);
        let digest = self.commitment(3 * (self.digest + self.outputs));
        let repetitions = params.repetitions();
        [
            // The seeds are derived twice, and so is the hidden party's tape.
            repetitions * (3 * party + tape + digest) + 2 * repetitions * 3 * seeds / CHUNK,
            repetitions * (2 * party + digest),
        ]
    }
}
