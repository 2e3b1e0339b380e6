//! The cipher as its designers define it.

use crate::generator::Generator;
use crate::{Bits, Error, Matrix, sbox};

/// A LowMC instance whose key is as long as its block.
#[derive(Clone, Debug)]
pub struct LowMc {
    sboxes: usize,
    whitening: Matrix,
    rounds: Vec<Round>,
}

/// The constants of one round, which maps `x` to `linear · sbox(x) + constant + key_matrix · key`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Round {
    /// The linear layer.
    pub linear: Matrix,
    /// The round constant.
    pub constant: Bits,
    /// Makes the round key from the key.
    pub key_matrix: Matrix,
}

impl LowMc {
    /// Generates the standard constants. The time grows with `rounds · block_bits³`.
    ///
    /// # Errors
    /// Fails if there is no round or no S-box, or the S-boxes need more bits than the block has.
    pub fn generate(block_bits: usize, sboxes: usize, rounds: usize) -> Result<Self, Error> {
        check_parameters(block_bits, sboxes, rounds)?;
        let mut generator = Generator::new();
        let linear: Vec<_> = (0..rounds)
            .map(|_| generator.invertible_matrix(block_bits))
            .collect();
        let constants: Vec<_> = (0..rounds).map(|_| generator.vector(block_bits)).collect();
        let whitening = generator.invertible_matrix(block_bits);
        let rounds = linear
            .into_iter()
            .zip(constants)
            .map(|(linear, constant)| Round {
                linear,
                constant,
                key_matrix: generator.invertible_matrix(block_bits),
            });
        Ok(Self {
            sboxes,
            whitening,
            rounds: rounds.collect(),
        })
    }

    /// The length of a block, and of a key.
    pub fn block_bits(&self) -> usize {
        self.whitening.rows()
    }

    /// The S-boxes in each round.
    pub fn sboxes(&self) -> usize {
        self.sboxes
    }

    /// Returns the matrix that turns the key into the round key added before the first round.
    pub fn whitening(&self) -> &Matrix {
        &self.whitening
    }

    /// The rounds, in order.
    pub fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    /// Encrypts one block.
    ///
    /// # Panics
    /// If the key or the plaintext is not one block long.
    pub fn encrypt(&self, key: &Bits, plaintext: &Bits) -> Bits {
        self.run(key, plaintext, |_, _| ())
    }

    /// Encrypts one block, and also returns the state at the start of each round. These states are
    /// as secret as the key.
    pub fn encrypt_with_trace(&self, key: &Bits, plaintext: &Bits) -> (Bits, Bits) {
        let mut trace = Bits::zero(self.rounds.len() * self.block_bits());
        let ciphertext = self.run(key, plaintext, |round, state| {
            trace.add_at(round * state.len(), state)
        });
        (ciphertext, trace)
    }

    fn run(&self, key: &Bits, plaintext: &Bits, mut observe: impl FnMut(usize, &Bits)) -> Bits {
        let mut state = self.whitening.apply(key) ^ plaintext;
        for (number, round) in self.rounds.iter().enumerate() {
            observe(number, &state);
            sbox::substitute(&mut state, self.sboxes);
            state = round.linear.apply(&state) ^ &round.constant ^ &round.key_matrix.apply(key);
        }
        state
    }
}

pub(crate) fn check_parameters(
    block_bits: usize,
    sboxes: usize,
    rounds: usize,
) -> Result<(), Error> {
    if sboxes == 0 || sboxes > block_bits / 3 {
        return Err(Error::Parameters(
            "the S-box count must be from 1 to a third of the block",
        ));
    }
    if rounds == 0 {
        return Err(Error::Parameters("the round count must be at least 1"));
    }
    Ok(())
}
