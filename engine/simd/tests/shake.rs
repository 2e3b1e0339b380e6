//! Each form of multi-lane SHAKE against RustCrypto's, on every tier that this CPU has.

use picnic_simd::bits::{read_lane, write_lane};
use picnic_simd::{Cpu, Kernel, Lanes, Shake, Sponge, SpongeBank, Stream, Tier};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use shake::{ExtendableOutput, Shake128, Shake256};

const LENGTHS: [usize; 16] = [
    0, 1, 7, 8, 9, 40, 41, 81, 135, 136, 137, 167, 168, 169, 336, 1000,
];

fn cpus() -> impl Iterator<Item = Cpu> {
    Tier::ALL.iter().filter_map(|&tier| Cpu::new(tier).ok())
}

fn expected(shake: Shake, input: &[u8], len: usize) -> Vec<u8> {
    let mut output = vec![0; len];
    match shake {
        Shake::Bits128 => Shake128::digest_xof(input, &mut output),
        Shake::Bits256 => Shake256::digest_xof(input, &mut output),
    }
    output
}

fn random(rng: &mut ChaCha8Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill_bytes(&mut bytes);
    bytes
}

struct CheckSponge(Shake, [usize; 2], usize);

impl Kernel for CheckSponge {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self(shake, parts, output_len) = self;
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut inputs = vec![Vec::new(); L::WIDTH];
        let mut state = [L::ZERO; 25];
        let mut sponge = Sponge::new(shake, &mut state);
        for len in parts {
            let mut words = vec![L::ZERO; len.div_ceil(8)];
            for (lane, input) in inputs.iter_mut().enumerate() {
                let part = random(&mut rng, len);
                write_lane(&mut words, lane, &part);
                input.extend(part);
            }
            sponge.absorb(&words, len);
        }
        let mut words = vec![L::ZERO; output_len.div_ceil(8)];
        sponge.squeeze(&mut words);
        for (lane, input) in inputs.iter().enumerate() {
            let mut output = vec![0; output_len];
            read_lane(&words, lane, &mut output);
            assert_eq!(
                output,
                expected(shake, input, output_len),
                "{parts:?} {output_len}"
            );
        }
    }
}

#[test]
fn sponge_matches_around_word_and_block_boundaries() {
    for cpu in cpus() {
        for shake in [Shake::Bits128, Shake::Bits256] {
            for first in LENGTHS {
                for second in LENGTHS {
                    cpu.run(CheckSponge(shake, [first, second], second + 1));
                }
            }
        }
    }
}

#[test]
fn streams_of_mixed_lengths_rates_and_alignments_match() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let pool = random(&mut rng, 2000);
    let mut below = |bound: usize| rng.next_u32() as usize % bound;
    for cpu in cpus() {
        for count in (0..20).chain([200]) {
            let mut jobs: Vec<_> = (0..count)
                .map(|_| {
                    let shake = [Shake::Bits128, Shake::Bits256][below(2)];
                    let parts: Vec<_> = (0..below(4))
                        .map(|_| &pool[below(64)..][..LENGTHS[below(16)]])
                        .collect();
                    (shake, parts, vec![0; LENGTHS[below(16)]])
                })
                .collect();
            cpu.shake(
                jobs.iter_mut()
                    .map(|(shake, parts, out)| Stream::of_parts(*shake, parts, out)),
            );
            for (shake, parts, output) in jobs {
                assert_eq!(
                    output,
                    expected(shake, &parts.concat(), output.len()),
                    "{cpu:?}"
                );
            }
        }
    }
}

/// Absorbs this many words into three rows, and squeezes two blocks and a word.
struct CheckBank(Shake, usize);

impl Kernel for CheckBank {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self(shake, words) = self;
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut bank = SpongeBank::new(shake, 3);
        let mut rows = [L::ZERO; 3];
        let mut inputs = vec![Vec::new(); 3 * L::WIDTH];
        for _ in 0..words {
            for (word, input) in rows.iter_mut().flat_map(L::words_mut).zip(&mut inputs) {
                *word = rng.next_u64();
                input.extend(word.to_le_bytes());
            }
            bank.absorb(&rows);
        }
        let mut outputs = vec![Vec::new(); 3 * L::WIDTH];
        for _ in 0..=2 * shake.rate() / 8 {
            bank.squeeze(&mut rows);
            for (word, output) in rows.iter().flat_map(L::words).zip(&mut outputs) {
                output.extend(word.to_le_bytes());
            }
        }
        for (input, output) in inputs.iter().zip(outputs) {
            assert_eq!(
                output,
                expected(shake, input, output.len()),
                "{words} words"
            );
        }
    }
}

#[test]
fn a_bank_takes_any_number_of_words() {
    for cpu in cpus() {
        for shake in [Shake::Bits128, Shake::Bits256] {
            (0..44).for_each(|words| cpu.run(CheckBank(shake, words)));
        }
    }
}
