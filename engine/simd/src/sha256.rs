//! SHA-256 (FIPS 180-4) of several public strings, one in each lane.
//!
//! A lane holds its 32-bit word in both halves, so that rotating the lane rotates the word.

use crate::{Cpu, Kernel, Lanes, MAX_WIDTH};

const BLOCK: usize = 64;
/// Section 5.3.3.
const INITIAL: [u32; 8] = root_fractions(2);
/// Section 4.2.2.
const ROUND_CONSTANTS: [u32; 64] = root_fractions(3);

impl Cpu {
    /// Whether [`Cpu::sha256`] hashes `count` strings of about one length sooner than a library
    /// would. A CPU's own SHA instructions are faster, and so is anything that leaves lanes empty.
    pub fn sha256_pays(self, count: usize) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.tier() != crate::Tier::Portable && !is_x86_feature_detected!("sha") {
            return count >= 3;
        }
        _ = count;
        false
    }

    /// Hashes each input. Those that go side by side take the time of the longest.
    pub fn sha256(self, inputs: &[&[u8]]) -> Vec<[u8; 32]> {
        self.run(Hashes(inputs))
    }
}

struct Hashes<'a>(&'a [&'a [u8]]);

impl Kernel for Hashes<'_> {
    type Output = Vec<[u8; 32]>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Self::Output {
        let mut digests = vec![[0; 32]; self.0.len()];
        for (inputs, digests) in self.0.chunks(L::WIDTH).zip(digests.chunks_mut(L::WIDTH)) {
            let padded: Vec<_> = inputs.iter().map(|input| Padded::new(input)).collect();
            let mut state = [L::ZERO; 8];
            for (word, initial) in state.iter_mut().zip(INITIAL) {
                *word = L::splat(doubled(initial));
            }
            for index in 0..padded.iter().map(Padded::blocks).max().unwrap_or(0) {
                let mut blocks = [&[][..]; MAX_WIDTH];
                for (block, input) in blocks.iter_mut().zip(&padded) {
                    *block = input.block(index);
                }
                compress(&mut state, &blocks);
                for (lane, (input, digest)) in padded.iter().zip(&mut *digests).enumerate() {
                    if input.blocks() == index + 1 {
                        for (bytes, word) in digest.as_chunks_mut().0.iter_mut().zip(&state) {
                            *bytes = (word.words()[lane] as u32).to_be_bytes();
                        }
                    }
                }
            }
        }
        digests
    }
}

/// An input with the padding of section 5.1.1.
struct Padded<'a> {
    whole: &'a [[u8; BLOCK]],
    last: Vec<u8>,
}

impl<'a> Padded<'a> {
    fn new(input: &'a [u8]) -> Self {
        let (whole, rest) = input.as_chunks();
        let mut last = [rest, &[0x80]].concat();
        last.resize((last.len() + 8).next_multiple_of(BLOCK) - 8, 0);
        last.extend((8 * input.len() as u64).to_be_bytes());
        Self { whole, last }
    }

    fn blocks(&self) -> usize {
        self.whole.len() + self.last.len() / BLOCK
    }

    /// Empty past the end.
    #[inline(always)]
    fn block(&self, index: usize) -> &[u8] {
        match self.whole.get(index) {
            Some(block) => block,
            None => (self.last.chunks(BLOCK).nth(index - self.whole.len())).unwrap_or_default(),
        }
    }
}

/// Section 6.2.2.
#[inline(always)]
fn compress<L: Lanes>(state: &mut [L; 8], blocks: &[&[u8]; MAX_WIDTH]) {
    let mut pairs = [L::ZERO; 24];
    L::xor_rows(&mut pairs, blocks);
    let mut schedule = [L::ZERO; 64];
    let high = L::splat(u64::MAX << 32);
    for (words, pair) in schedule[..16].chunks_exact_mut(2).zip(&pairs) {
        let pair = pair.swap_bytes();
        let crossed = pair.rotate_left(32);
        words[0] = high.select(pair, crossed);
        words[1] = high.select(crossed, pair);
    }
    for t in 16..64 {
        let (early, late) = (schedule[t - 15], schedule[t - 2]);
        let sigma0 = rotate(early, 7).xor3(rotate(early, 18), shift(early, 3));
        let sigma1 = rotate(late, 17).xor3(rotate(late, 19), shift(late, 10));
        schedule[t] =
            (sigma0.add_halves(schedule[t - 16])).add_halves(sigma1.add_halves(schedule[t - 7]));
    }

    let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = *state;
    for (&word, &constant) in schedule.iter().zip(&ROUND_CONSTANTS) {
        let t1 = (h.add_halves(word).add_halves(L::splat(doubled(constant))))
            .add_halves(e.select(f, g))
            .add_halves(rotate(e, 6).xor3(rotate(e, 11), rotate(e, 25)));
        let majority = (a ^ b).select(c, b);
        let t2 = majority.add_halves(rotate(a, 2).xor3(rotate(a, 13), rotate(a, 22)));
        [h, g, f, e] = [g, f, e, d.add_halves(t1)];
        [d, c, b, a] = [c, b, a, t1.add_halves(t2)];
    }
    for (word, added) in state.iter_mut().zip([a, b, c, d, e, f, g, h]) {
        *word = word.add_halves(added);
    }
}

#[inline(always)]
fn rotate<L: Lanes>(word: L, bits: u32) -> L {
    word.rotate_left(32 - bits)
}

#[inline(always)]
fn shift<L: Lanes>(word: L, bits: u32) -> L {
    word.shift_right(bits) & L::splat(doubled(u32::MAX >> bits))
}

const fn doubled(word: u32) -> u64 {
    (word as u64) << 32 | word as u64
}

/// The first 32 bits of the fraction of the `degree`th root of each of the first primes.
const fn root_fractions<const N: usize>(degree: u32) -> [u32; N] {
    let mut fractions = [0; N];
    let (mut found, mut candidate) = (0, 2u128);
    while found < N {
        let mut divisor = 2;
        while candidate % divisor != 0 {
            divisor += 1;
        }
        if divisor == candidate {
            let (mut root, mut bit) = (0u128, 1 << 35);
            while bit > 0 {
                if (root | bit).pow(degree) <= candidate << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            fractions[found] = root as u32;
            found += 1;
        }
        candidate += 1;
    }
    fractions
}
