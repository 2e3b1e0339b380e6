//! The Fibonacci Feistel network of Kales et al. (section 3.3), as a compact linear layer.
//!
//! It makes another cipher than LowMC, with no analysis of its own, so no signature set uses it.

use crate::generator::Generator;
use crate::{Bits, Error, Matrix, cipher, sbox};

/// An invertible linear map on two halves of `b` branches of `w` bits.
///
/// Each round sends every branch of the left half through an invertible `w × w` box, rotates the
/// branches by the next Fibonacci number, and adds them to the right half. There are just enough
/// rounds for every input branch to reach every output branch.
///
/// Bit `k` of a half belongs to branch `k mod b`. In that order a whole round is `w` rotations
/// and masks.
#[derive(Clone, Debug)]
pub struct Feistel {
    branches: usize,
    width: usize,
    /// For each round: the rotation in branches, and a row of mask bits for each rotation of the half.
    rounds: Vec<(usize, Matrix)>,
}

impl Feistel {
    /// Generates the boxes, for a block of `2 · branches · width` bits.
    ///
    /// # Errors
    /// Fails unless there are at least 2 branches of at least 4 bits.
    pub fn generate(branches: usize, width: usize) -> Result<Self, Error> {
        Self::draw(&mut Generator::new(), branches, width)
    }

    fn draw(generator: &mut Generator, branches: usize, width: usize) -> Result<Self, Error> {
        if branches < 2 || width < 4 {
            return Err(Error::Parameters(
                "a Feistel half needs at least 2 branches of at least 4 bits",
            ));
        }
        let half = branches * width;
        let fibonacci =
            std::iter::successors(Some((0, 1)), |&(a, b)| Some((b, a + b))).map(|pair| pair.0);
        // Lemma 3: one more round in front carries the right half into the left.
        let shifts = std::iter::once(0).chain(fibonacci.take_while(|&shift| shift <= branches));
        let rounds = shifts.map(|shift| {
            let boxes: Vec<_> = (0..branches)
                .map(|_| generator.invertible_matrix(width))
                .collect();
            let masks = Matrix::from_fn(width, half, |step, bit| {
                let source = (bit + rotation(step, shift, branches)) % half;
                boxes[source % branches].get(bit / branches, source / branches)
            });
            (shift, masks)
        });
        Ok(Self {
            branches,
            width,
            rounds: rounds.collect(),
        })
    }

    /// The length of a block.
    pub fn block_bits(&self) -> usize {
        2 * self.branches * self.width
    }

    /// The number of Feistel rounds.
    pub fn rounds(&self) -> usize {
        self.rounds.len()
    }

    /// Maps a block.
    ///
    /// # Panics
    /// If the block has another length.
    pub fn apply(&self, block: &Bits) -> Bits {
        self.run(block, self.rounds.iter(), 0)
    }

    /// Undoes [`Feistel::apply`].
    pub fn invert(&self, block: &Bits) -> Bits {
        self.run(block, self.rounds.iter().rev(), 1)
    }

    /// Half number `first` feeds the first round.
    fn run<'a>(
        &self,
        block: &Bits,
        rounds: impl Iterator<Item = &'a (usize, Matrix)>,
        first: usize,
    ) -> Bits {
        assert_eq!(
            block.len(),
            self.block_bits(),
            "the block does not fit the layer"
        );
        let half = block.len() / 2;
        let [mut source, mut target] = [first, 1 - first].map(|side| {
            let mut bits = Bits::zero(half);
            bits.add_to_start(block, side * half, half);
            bits
        });
        // The source three times over, so that every rotation is a run of it with a word to spare.
        let mut repeated = Bits::zero(3 * half + 128);
        for (shift, masks) in rounds {
            repeated.words_mut().fill(0);
            (0..3).for_each(|copy| repeated.add_at(copy * half, &source));
            for step in 0..self.width {
                let start = rotation(step, *shift, self.branches);
                let pairs = repeated.words()[start / 64..].windows(2);
                for ((word, mask), pair) in target
                    .words_mut()
                    .iter_mut()
                    .zip(masks.row(step))
                    .zip(pairs)
                {
                    *word ^= mask & crate::bits::funnel(pair[0], pair[1], start % 64);
                }
            }
            std::mem::swap(&mut source, &mut target);
        }
        let mut output = Bits::zero(block.len());
        output.add_at(first * half, &source);
        output.add_at((1 - first) * half, &target);
        output
    }
}

/// How far along the half an output bit finds its input number `step`.
fn rotation(step: usize, shift: usize, branches: usize) -> usize {
    (step + 1) * branches - shift
}

/// LowMC's rounds with a [`Feistel`] network as each linear layer.
#[derive(Clone, Debug)]
pub struct FeistelLowMc {
    sboxes: usize,
    whitening: Matrix,
    /// The layer, the constant and the key matrix of each round.
    rounds: Vec<(Feistel, Bits, Matrix)>,
}

impl FeistelLowMc {
    /// Generates the constants, for a block and a key of `2 · branches · width` bits.
    ///
    /// # Errors
    /// Fails if the parameters describe no Feistel layer, or no LowMC cipher.
    pub fn generate(
        branches: usize,
        width: usize,
        sboxes: usize,
        rounds: usize,
    ) -> Result<Self, Error> {
        let n = 2 * branches * width;
        cipher::check_parameters(n, sboxes, rounds)?;
        let mut generator = Generator::new();
        let whitening = generator.invertible_matrix(n);
        let rounds = (0..rounds).map(|_| {
            Ok((
                Feistel::draw(&mut generator, branches, width)?,
                generator.vector(n),
                generator.invertible_matrix(n),
            ))
        });
        Ok(Self {
            sboxes,
            whitening,
            rounds: rounds.collect::<Result<_, _>>()?,
        })
    }

    /// Encrypts one block.
    ///
    /// # Panics
    /// If the key or the plaintext is not one block long.
    pub fn encrypt(&self, key: &Bits, plaintext: &Bits) -> Bits {
        let mut state = self.whitening.apply(key) ^ plaintext;
        for (layer, constant, key_matrix) in &self.rounds {
            sbox::substitute(&mut state, self.sboxes);
            state = layer.apply(&state) ^ constant ^ &key_matrix.apply(key);
        }
        state
    }
}
