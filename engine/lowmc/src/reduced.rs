//! The same cipher with less linear work (Kales, Perrin, Promitzer, Ramacher and Rechberger,
//! "Improvements to the Linear Operations of LowMC").
//!
//! Both reductions rest on the *tail* of the state, the bits that meet no S-box. They change no
//! S-box input and no output, and they are linear, so they also apply to each share of a state.

use crate::{Bits, LowMc, Matrix, sbox};

/// LowMC with reduced round-key computation (RRKC, section 3.1).
///
/// What a round key or constant adds to the tail can be added a round earlier, and so on to the
/// start. Each round keeps only what it adds to the S-box outputs.
#[derive(Clone, Debug)]
pub struct Reduced {
    sboxes: usize,
    whitening: Affine,
    round_keys: Affine,
    layers: Vec<Layer>,
}

/// The map `key ↦ matrix · key + constant`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Affine {
    /// The linear part.
    pub matrix: Matrix,
    /// The constant part.
    pub constant: Bits,
}

/// One round's linear layer.
#[derive(Clone, Debug)]
pub enum Layer {
    /// A product with a square matrix.
    Dense(Matrix),
    /// A layer that leaves the tail in a basis of its own.
    Narrow {
        /// Gives the next S-box inputs from the whole state.
        head: Matrix,
        /// The few bits that change the tail: the S-box outputs, then any others.
        sources: Vec<usize>,
        /// For each source, a row that it adds to the state. The rows are zero outside the tail.
        updates: Matrix,
    },
}

impl Reduced {
    /// Rewrites a cipher with the reduced round key computation (RRKC).
    pub fn new(cipher: &LowMc) -> Self {
        let n = cipher.block_bits();
        let head = 3 * cipher.sboxes();
        let rounds = cipher.rounds();
        let mut keys = Matrix::zero(head * rounds.len(), n);
        let mut constants = vec![false; head * rounds.len()];
        let mut tail = Affine {
            matrix: Matrix::zero(n, n),
            constant: Bits::zero(n),
        };
        for (number, round) in rounds.iter().enumerate().rev() {
            let inverse = round
                .linear
                .inverse()
                .expect("generated layers are invertible");
            let mut matrix = inverse.times(&tail.matrix.plus(&round.key_matrix));
            let constant = inverse.apply(&(tail.constant ^ &round.constant));
            for bit in 0..head {
                keys.row_mut(head * number + bit)
                    .swap_with_slice(matrix.row_mut(bit));
                constants[head * number + bit] = constant.get(bit);
            }
            tail = Affine {
                matrix,
                constant: Bits::from_fn(n, |bit| bit >= head && constant.get(bit)),
            };
        }
        Self {
            sboxes: cipher.sboxes(),
            whitening: Affine {
                matrix: tail.matrix.plus(cipher.whitening()),
                ..tail
            },
            round_keys: Affine {
                matrix: keys,
                constant: Bits::from_fn(constants.len(), |bit| constants[bit]),
            },
            layers: rounds
                .iter()
                .map(|round| Layer::Dense(round.linear.clone()))
                .collect(),
        }
    }

    /// Applies RRKC and the reduced linear layer (RLL), which gains nothing without a tail.
    ///
    /// The paper's RLL (section 3.2) needs the tail's block of every layer to be invertible. That
    /// holds for only three layers in ten, so it changes the cipher. Row reduction needs no such
    /// luck: where the tail lacks a pivot, an S-box output supplies one.
    pub fn with_narrow_layers(cipher: &LowMc) -> Self {
        let n = cipher.block_bits();
        let head = 3 * cipher.sboxes();
        let mut reduced = Self::new(cipher);
        if head == n {
            return reduced;
        }
        // Takes a state from the basis that it is held in to the standard one.
        let mut to_standard = Matrix::identity(n);
        for (number, round) in cipher.rounds().iter().enumerate() {
            let linear = round.linear.times(&to_standard);
            reduced.layers[number] = if number + 1 == cipher.rounds().len() {
                Layer::Dense(linear)
            } else {
                let layer;
                (layer, to_standard) = narrow(&linear, head);
                layer
            };
        }
        reduced
    }

    /// Returns the matrix that turns the key into the bits added to the plaintext.
    pub fn whitening(&self) -> &Affine {
        &self.whitening
    }

    /// Returns the matrix that turns the key into the bits added to each round's S-box outputs.
    pub fn round_keys(&self) -> &Affine {
        &self.round_keys
    }

    /// The linear layers, in order.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Encrypts one block, as [`LowMc::encrypt`] does.
    pub fn encrypt(&self, key: &Bits, plaintext: &Bits) -> Bits {
        let head = 3 * self.sboxes;
        let round_keys = self.round_keys.apply(key);
        let mut state = self.whitening.apply(key) ^ plaintext;
        let mut next = Bits::zero(state.len());
        for (number, layer) in self.layers.iter().enumerate() {
            sbox::substitute(&mut state, self.sboxes);
            state.add_to_start(&round_keys, head * number, head);
            layer.apply(&state, &mut next);
            std::mem::swap(&mut state, &mut next);
        }
        state
    }
}

impl Affine {
    fn apply(&self, key: &Bits) -> Bits {
        self.matrix.apply(key) ^ &self.constant
    }
}

impl Layer {
    fn apply(&self, state: &Bits, next: &mut Bits) {
        match self {
            Self::Dense(matrix) => matrix.apply_to_start(state, next),
            Self::Narrow {
                head,
                sources,
                updates,
            } => {
                next.words_mut().copy_from_slice(state.words());
                updates.add_rows(next, state, sources);
                head.apply_to_start(state, next);
            }
        }
    }
}

/// Splits `linear` into a narrow layer and the change of basis that is left for the next round.
fn narrow(linear: &Matrix, head: usize) -> (Layer, Matrix) {
    let n = linear.rows();
    let mut echelon = linear.row_range(head..n);
    let (pivots, _) = echelon.reduce((head..n).chain(0..head));

    // A row whose pivot is in the tail stays at that place, so most bits stay where they are. The
    // rows whose pivots are S-box outputs fill the holes.
    let holes: Vec<_> = (head..n)
        .filter(|column| !pivots.contains(column))
        .collect();
    let mut free = holes.iter().copied();
    let mut row_at = vec![0; n];
    for (row, &pivot) in pivots.iter().enumerate() {
        let place = if pivot >= head {
            Some(pivot)
        } else {
            free.next()
        };
        row_at[place.expect("the rows of an invertible matrix are independent")] = row;
    }

    let sources: Vec<_> = (0..head).chain(holes).collect();
    let updates = Matrix::from_fn(sources.len(), n, |index, place| {
        place >= head && echelon.get(row_at[place], sources[index]) != (place == sources[index])
    });
    // The echelon rows are an identity on the pivots, so the layer's pivot columns undo them.
    let to_standard = Matrix::from_fn(n, n, |row, place| {
        if row < head || place < head {
            row == place
        } else {
            linear.get(row, pivots[row_at[place]])
        }
    });
    (
        Layer::Narrow {
            head: linear.row_range(0..head),
            sources,
            updates,
        },
        to_standard,
    )
}
