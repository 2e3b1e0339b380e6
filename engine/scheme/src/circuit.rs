//! LowMC on bit-sliced shares, with reduced round keys and linear layers.
//!
//! A *plane* is a vector with one bit of the state for 64 strings in each lane: repetitions in
//! ZKB++, parties in Picnic2. Linear steps act on each share alone, and the caller supplies the
//! AND gate.

use std::sync::OnceLock;

use picnic_lowmc::{Affine, Bits};
use picnic_simd::sliced::{self, Multiplier};
use picnic_simd::{Cpu, Lanes, Wiped, fault};

use crate::instance::Instance;

/// For some 30 rows.
type Short = sliced::Matrix<4, 8>;
/// For hundreds of rows. One pass covers all the sources of a narrow layer.
type Tall = sliced::Matrix<5, 7>;

/// With no more places in use than this, the last two shares are packed into one plane.
///
/// A signer's three are never packed together. A fault in that plane would hit the true value, and
/// whether the output check then failed would tell a secret bit.
const PACKED_PLACES: u32 = 32;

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
    /// The input of a product whose sum is `state`.
    spare: Wiped<L>,
}

/// Shares, and the room to run the circuit on them.
pub(crate) struct Circuit<L: Lanes, const SHARES: usize> {
    pub(crate) shares: [Share<L>; SHARES],
    instance: Instance,
    multiplier: Multiplier<L, SHARES>,
}

impl<L: Lanes, const SHARES: usize> Circuit<L, SHARES> {
    #[inline(always)]
    pub(crate) fn new(cpu: Cpu, instance: Instance) -> Self {
        let n = instance.block_bits();
        let share = |_| Share {
            key: Strings::new(n),
            state: Strings::new(n),
            takes_constants: L::ZERO,
            round_keys: Wiped::new(L::ZERO, instance.gates()),
            spare: Wiped::new(L::ZERO, n),
        };
        Self {
            shares: std::array::from_fn(share),
            instance,
            multiplier: Multiplier::new(cpu),
        }
    }

    /// Encrypts `plaintext` under the shared key, in the first `places` of each lane. What the other
    /// places hold is undefined, and secret. `and` takes a gate's number and its two inputs.
    #[inline(always)]
    pub(crate) fn run(
        &mut self,
        plaintext: &[u8],
        places: usize,
        and: impl FnMut(usize, [L; SHARES], [L; SHARES]) -> [L; SHARES],
    ) {
        let is_packed = places <= PACKED_PLACES as usize;
        self.multiplier.places = if is_packed { 64 } else { places };
        if !is_packed {
            self.encrypt::<SHARES>(plaintext, and);
        } else if const { SHARES == 3 } {
            self.encrypt::<2>(plaintext, and);
        } else {
            self.encrypt::<1>(plaintext, and);
        }
    }

    /// Works in the planes of the first `N` shares: all of them, or all but the last, which is then
    /// packed beside the one before it. That saves a product in each linear step.
    #[inline(always)]
    fn encrypt<const N: usize>(
        &mut self,
        plaintext: &[u8],
        mut and: impl FnMut(usize, [L; SHARES], [L; SHARES]) -> [L; SHARES],
    ) {
        let n = self.instance.block_bits();
        let head = 3 * self.instance.sboxes();
        let constants = Constants::of(self.instance);
        self.schedule_keys::<N>(constants, plaintext);

        for (layer, first_gate) in constants.layers.iter().zip((0..).step_by(head)) {
            // Sections 6.4.1 and 7.5.4.
            for bit in (0..head).step_by(3) {
                let (c, b, a) = (
                    self.read::<N>(bit),
                    self.read::<N>(bit + 1),
                    self.read::<N>(bit + 2),
                );
                let gate = first_gate + bit;
                let ab = Self::pack::<N>(and(gate, a, b));
                let bc = Self::pack::<N>(and(gate + 1, b, c));
                let ca = Self::pack::<N>(and(gate + 2, c, a));
                let (c, b, a) = (Self::pack::<N>(c), Self::pack::<N>(b), Self::pack::<N>(a));
                for (index, share) in self.shares[..N].iter_mut().enumerate() {
                    let triple = &mut share.state.0[bit..bit + 3];
                    let keys = &share.round_keys[gate..gate + 3];
                    let sum = a[index] ^ b[index];
                    triple[0] = sum.xor3(c[index], ab[index]) ^ keys[0];
                    triple[1] = sum.xor3(ca[index], keys[1]);
                    triple[2] = a[index].xor3(bc[index], keys[2]);
                }
            }
            if !fault::skips("linear layer") {
                layer.apply(
                    first::<L, N>(&mut self.shares),
                    n,
                    head,
                    &mut self.multiplier,
                );
            }
            for share in &mut self.shares[..N] {
                fault::lanes("simulation", &mut share.state.0[..n]);
            }
        }

        if N < SHARES {
            // With the padding, where the last share still has an earlier slice's output.
            for bit in 0..n.next_multiple_of(64) {
                let planes = self.read::<N>(bit);
                for (share, plane) in self.shares.iter_mut().zip(planes) {
                    share.state.0[bit] = plane;
                }
            }
        }
    }

    /// Computes the state before the first round, and every round key.
    #[inline(always)]
    fn schedule_keys<const N: usize>(&mut self, constants: &Constants, plaintext: &[u8]) {
        let n = self.instance.block_bits();
        let mut planes = [L::ZERO; SHARES];
        for bit in 0..n {
            for (plane, share) in planes.iter_mut().zip(&self.shares) {
                *plane = share.key.0[bit];
            }
            for (share, plane) in self.shares.iter_mut().zip(Self::pack::<N>(planes)) {
                share.spare[bit] = plane;
            }
        }
        let plaintext = Bits::from_bytes(n, plaintext).expect("checked when the key was read");
        let first_constant = plaintext ^ &constants.whitening.1;
        let takes_constants =
            Self::pack::<N>(self.shares.each_ref().map(|share| share.takes_constants));
        let shares = first::<L, N>(&mut self.shares);
        for (share, ones) in shares.iter_mut().zip(takes_constants) {
            spread(&mut share.state.0, &first_constant, ones);
            spread(&mut share.round_keys, &constants.round_keys.1, ones);
        }
        let (states, keys) = unzip(shares, |share| (&mut share.state.0, &share.spare));
        (self.multiplier).multiply_add(states, &constants.whitening.0, keys);
        let (round_keys, keys) = unzip(shares, |share| (&mut share.round_keys, &share.spare));
        (self.multiplier).multiply_add(round_keys, &constants.round_keys.0, keys);
    }

    /// Each share of one bit of the state.
    #[inline(always)]
    fn read<const N: usize>(&self, bit: usize) -> [L; SHARES] {
        let mut planes = [L::ZERO; SHARES];
        for (index, plane) in planes.iter_mut().enumerate() {
            *plane = if index < N {
                self.shares[index].state.0[bit]
            } else {
                Self::unpack(self.shares[N - 1].state.0[bit])
            };
            fault::lanes("S-box input", std::slice::from_mut(plane));
        }
        planes
    }

    /// The last share of a packed plane.
    ///
    /// A signer hides it from the compiler, which would otherwise take an S-box's linear terms from
    /// the packed plane. A fault in this shift would then reach the gates alone, and pass the output
    /// check exactly when the S-box's other two inputs were zero.
    #[inline(always)]
    fn unpack(packed: L) -> L {
        let last = packed.shift_left(PACKED_PLACES);
        if const { SHARES == 3 } {
            std::hint::black_box(last)
        } else {
            last
        }
    }

    /// Puts a plane of each share into `N` planes.
    #[inline(always)]
    fn pack<const N: usize>(planes: [L; SHARES]) -> [L; N] {
        let in_use = L::splat(!(u64::MAX >> PACKED_PLACES));
        let mut packed = [L::ZERO; N];
        for (index, plane) in planes.into_iter().enumerate() {
            if index < N {
                packed[index] = plane;
            } else {
                packed[N - 1] = (packed[N - 1] & in_use) | plane.shift_right(PACKED_PLACES);
            }
        }
        packed
    }
}

#[inline(always)]
fn first<L: Lanes, const N: usize>(shares: &mut [Share<L>]) -> &mut [Share<L>; N] {
    shares.first_chunk_mut().expect("no more than there are")
}

/// The sum and the input of a product, from each share.
#[inline(always)]
fn unzip<L: Lanes, const N: usize>(
    shares: &mut [Share<L>; N],
    parts: impl Fn(&mut Share<L>) -> (&mut [L], &[L]),
) -> ([&mut [L]; N], [&[L]; N]) {
    let pairs = shares.each_mut().map(parts);
    let inputs = pairs.each_ref().map(|pair| pair.1);
    (pairs.map(|pair| pair.0), inputs)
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

    /// Acts on the first `n` planes of each share's state.
    #[inline(always)]
    fn apply<L: Lanes, const N: usize, const SHARES: usize>(
        &self,
        shares: &mut [Share<L>; N],
        n: usize,
        head_bits: usize,
        multiplier: &mut Multiplier<L, SHARES>,
    ) {
        match self {
            Self::Dense(matrix) => {
                for Share { state, spare, .. } in &mut *shares {
                    spare.copy_from_slice(&state.0[..n]);
                    state.0[..n].fill(L::ZERO);
                }
                let (states, inputs) = unzip(shares, |share| (&mut share.state.0, &share.spare));
                multiplier.multiply_add(states, matrix, inputs);
            }
            // The spare planes hold the next head, and then the sources.
            Self::Narrow {
                head,
                sources,
                tail,
            } => {
                for Share { state, spare, .. } in &mut *shares {
                    let (next_head, inputs) = spare.split_at_mut(head_bits);
                    next_head.fill(L::ZERO);
                    for (input, &source) in inputs.iter_mut().zip(sources) {
                        *input = state.0[source];
                    }
                }
                let (heads, states) = unzip(shares, |share| (&mut share.spare, &share.state.0));
                multiplier.multiply_add(heads, head, states);
                let (tails, inputs) = unzip(shares, |share| {
                    (&mut share.state.0[head_bits..], &share.spare[head_bits..])
                });
                multiplier.multiply_add(tails, tail, inputs);
                for Share { state, spare, .. } in shares {
                    state.0[..head_bits].copy_from_slice(&spare[..head_bits]);
                }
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
