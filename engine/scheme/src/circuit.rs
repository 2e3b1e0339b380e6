//! LowMC on bit-sliced shares, with reduced round keys and linear layers.
//!
//! A *plane* is a vector with one bit of the state for 64 strings in each lane: repetitions in
//! ZKB++, parties in Picnic2. Linear steps act on each share alone, and the caller supplies the
//! AND gate.

use std::sync::OnceLock;

use picnic_lowmc::{Affine, Bits};
use picnic_simd::sliced::{self, Tables};
use picnic_simd::{Lanes, Wiped, fault};

use crate::instance::Instance;

/// For some 30 rows.
type Short = sliced::Matrix<4, 8>;
/// For hundreds of rows. One pass covers all the sources of a narrow layer.
type Tall = sliced::Matrix<5, 7>;

/// Strings of some length, 64 in each lane, either word by word or as planes.
pub(crate) struct Strings<L: Lanes>(pub(crate) Wiped<L>);

impl<L: Lanes> Strings<L> {
    #[inline(always)]
    pub(crate) fn new(bits: usize) -> Self {
        Self(Wiped::new(L::ZERO, bits.next_multiple_of(64)))
    }

    /// Stores the bit string number `index`.
    #[inline(always)]
    pub(crate) fn set(&mut self, index: usize, string: &[L]) {
        for (square, &word) in self.0.as_chunks_mut::<64>().0.iter_mut().zip(string) {
            square[index] = word;
        }
    }

    /// The bit string number `index`.
    #[inline(always)]
    pub(crate) fn get<const WORDS: usize>(&self, index: usize) -> [L; WORDS] {
        self.get_words(index, self.0.len() / 64)
    }

    /// As [`Strings::get`], and quicker if the string's length in `words` is a constant.
    #[inline(always)]
    pub(crate) fn get_words<const WORDS: usize>(&self, index: usize, words: usize) -> [L; WORDS] {
        let mut string = [L::ZERO; WORDS];
        for (square, word) in self.0.as_chunks::<64>().0[..words].iter().zip(&mut string) {
            *word = square[index];
        }
        string
    }

    /// Changes from words to planes, or back.
    #[inline(always)]
    pub(crate) fn transpose(&mut self) {
        sliced::transpose(&mut self.0);
    }
}

/// The bit that string number `index` has in a plane.
pub(crate) const fn place(index: usize) -> u64 {
    1 << (63 - index)
}

/// One share's planes.
pub(crate) struct Share<L: Lanes> {
    pub(crate) key: Strings<L>,
    /// The output, after [`Circuit::run`].
    pub(crate) state: Strings<L>,
    /// The places at which this share takes the plaintext and the round constants.
    pub(crate) takes_constants: L,
    round_keys: Wiped<L>,
}

/// Shares, and the room to run the circuit on them.
pub(crate) struct Circuit<L: Lanes, const SHARES: usize> {
    pub(crate) shares: [Share<L>; SHARES],
    instance: Instance,
    spare: Wiped<L>,
    tables: Wiped<L>,
}

impl<L: Lanes, const SHARES: usize> Circuit<L, SHARES> {
    #[inline(always)]
    pub(crate) fn new(instance: Instance) -> Self {
        let n = instance.block_bits();
        let share = |_| Share {
            key: Strings::new(n),
            state: Strings::new(n),
            takes_constants: L::ZERO,
            round_keys: Wiped::new(L::ZERO, instance.gates()),
        };
        let spare = Wiped::new(L::ZERO, n);
        let tables = Wiped::new(L::ZERO, 256);
        Self {
            shares: std::array::from_fn(share),
            instance,
            spare,
            tables,
        }
    }

    /// Encrypts `plaintext` under the shared key. `and` takes a gate's number and its two inputs.
    #[inline(always)]
    pub(crate) fn run(
        &mut self,
        plaintext: &[u8],
        mut and: impl FnMut(usize, [L; SHARES], [L; SHARES]) -> [L; SHARES],
    ) {
        let n = self.instance.block_bits();
        let head = 3 * self.instance.sboxes();
        let constants = Constants::of(self.instance);
        let tables = self
            .tables
            .first_chunk_mut()
            .expect("made with this length");
        let plaintext = Bits::from_bytes(n, plaintext).expect("checked when the key was read");
        let first_constant = plaintext ^ &constants.whitening.1;
        for Share {
            key,
            state,
            takes_constants,
            round_keys,
        } in &mut self.shares
        {
            spread(&mut state.0, &first_constant, *takes_constants);
            constants
                .whitening
                .0
                .multiply_add(&mut state.0, &key.0[..n], tables);
            spread(round_keys, &constants.round_keys.1, *takes_constants);
            constants
                .round_keys
                .0
                .multiply_add(round_keys, &key.0[..n], tables);
        }

        for (layer, first_gate) in constants.layers.iter().zip((0..).step_by(head)) {
            // Sections 6.4.1 and 7.5.4.
            for bit in (0..head).step_by(3) {
                let [mut c, mut b, mut a] = [[L::ZERO; SHARES]; 3];
                for (index, share) in self.shares.iter().enumerate() {
                    let triple = &share.state.0[bit..bit + 3];
                    c[index] = triple[0];
                    b[index] = triple[1];
                    a[index] = triple[2];
                }
                let gate = first_gate + bit;
                let ab = and(gate, a, b);
                let bc = and(gate + 1, b, c);
                let ca = and(gate + 2, c, a);
                for (index, share) in self.shares.iter_mut().enumerate() {
                    let triple = &mut share.state.0[bit..bit + 3];
                    let keys = &share.round_keys[gate..gate + 3];
                    let sum = a[index] ^ b[index];
                    triple[0] = sum.xor3(c[index], ab[index]) ^ keys[0];
                    triple[1] = sum.xor3(ca[index], keys[1]);
                    triple[2] = a[index].xor3(bc[index], keys[2]);
                }
            }
            for share in &mut self.shares {
                if !fault::skips("linear layer") {
                    layer.apply(&mut share.state.0[..n], head, &mut self.spare, tables);
                }
                fault::lanes("simulation", &mut share.state.0[..n]);
            }
        }
    }
}

/// Sets each plane to `ones` where `bits` has a one, and to zero elsewhere.
#[inline(always)]
fn spread<L: Lanes>(planes: &mut [L], bits: &Bits, ones: L) {
    for (planes, &word) in planes.chunks_mut(64).zip(bits.words()) {
        let mut rest = L::splat(word);
        for plane in planes {
            *plane = rest.spread_top_bit() & ones;
            rest = rest.shift_left(1);
        }
    }
}

struct Constants {
    whitening: (Tall, Bits),
    round_keys: (Tall, Bits),
    layers: Vec<Layer>,
}

enum Layer {
    Dense(Tall),
    Narrow {
        head: Short,
        sources: Vec<usize>,
        tail: Tall,
    },
}

impl Constants {
    fn of(instance: Instance) -> &'static Self {
        static ALL: [OnceLock<Constants>; Instance::COUNT] = [const { OnceLock::new() }; _];
        ALL[instance.index()].get_or_init(|| {
            let cipher = instance.reduced_cipher();
            let affine = |map: &Affine| (slice(&map.matrix), map.constant.clone());
            Self {
                whitening: affine(cipher.whitening()),
                round_keys: affine(cipher.round_keys()),
                layers: cipher.layers().iter().map(Layer::new).collect(),
            }
        })
    }
}

impl Layer {
    fn new(layer: &picnic_lowmc::Layer) -> Self {
        match layer {
            picnic_lowmc::Layer::Dense(matrix) => Self::Dense(slice(matrix)),
            picnic_lowmc::Layer::Narrow {
                head,
                sources,
                updates,
            } => Self::Narrow {
                head: slice(head),
                sources: sources.clone(),
                tail: Tall::new(
                    head.columns() - head.rows(),
                    sources.len(),
                    |row, source| updates.get(source, head.rows() + row),
                ),
            },
        }
    }

    #[inline(always)]
    fn apply<L: Lanes>(
        &self,
        state: &mut [L],
        head_bits: usize,
        spare: &mut [L],
        tables: &mut Tables<L>,
    ) {
        match self {
            Self::Dense(matrix) => {
                spare.copy_from_slice(state);
                state.fill(L::ZERO);
                matrix.multiply_add(state, spare, tables);
            }
            Self::Narrow {
                head,
                sources,
                tail,
            } => {
                let (next_head, inputs) =
                    spare[..head_bits + sources.len()].split_at_mut(head_bits);
                next_head.fill(L::ZERO);
                head.multiply_add(next_head, state, tables);
                for (input, &source) in inputs.iter_mut().zip(sources) {
                    *input = state[source];
                }
                tail.multiply_add(&mut state[head_bits..], inputs, tables);
                state[..head_bits].copy_from_slice(next_head);
            }
        }
    }
}

fn slice<const BITS: usize, const TABLES: usize>(
    matrix: &picnic_lowmc::Matrix,
) -> sliced::Matrix<BITS, TABLES> {
    sliced::Matrix::new(matrix.rows(), matrix.columns(), |row, column| {
        matrix.get(row, column)
    })
}
