//! Provers that follow `docs/proof-format.md` bit by bit, and share no code with the fast ones.
//! They can also cheat.

pub mod kkw;
mod netlist;
mod trees;
pub mod zkb;

use std::cell::RefCell;
use std::ops::Range;

pub use netlist::{Gate, Netlist};
use picnic_proof::rand_core::{Rng, SeedableRng};
use picnic_proof::{Engine, Input, Level, Params, Statement, System, Value};
use rand_chacha::ChaCha8Rng;
use shake::{ExtendableOutput, Shake128, Shake256};

pub type Bits = Vec<bool>;

/// A statement, which need not be true, and the secret that a prover uses for it.
#[derive(Clone)]
pub struct Claim {
    pub netlist: Netlist,
    pub inputs: Vec<Bits>,
    pub is_secret: Vec<bool>,
    pub outputs: Vec<Bits>,
    pub context: Vec<u8>,
}

/// Where a prover departs from the protocol.
#[derive(Clone, Debug)]
pub struct Cheat {
    pub step: Step,
    pub party: usize,
    pub repetitions: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// The party flips its bit at this AND gate.
    Gate(usize),
    /// The auxiliary bit of this AND gate is flipped.
    Aux(usize),
    /// The party's share of the output is the one that gives the claimed output.
    Output,
    /// In ZKBoo, the party's share of the secret is not its tape's, but the three still add up.
    InputShare,
}

impl Cheat {
    pub const NONE: Self = Self {
        step: Step::Output,
        party: 0,
        repetitions: 0..0,
    };

    fn is_at(&self, repetition: usize, step: Step) -> bool {
        self.step == step && self.repetitions.contains(&repetition)
    }

    /// Makes `shares` add up to `sum`, if this is the cheat.
    fn fix_output(&self, repetition: usize, shares: &mut [Bits], sum: &Bits) {
        if self.is_at(repetition, Step::Output) {
            let error = shares
                .iter()
                .fold(sum.clone(), |error, share| xor(&error, share));
            shares[self.party] = xor(&shares[self.party], &error);
        }
    }
}

/// A proof, and what its prover knew.
pub struct Made {
    pub proof: Vec<u8>,
    /// For each repetition, the party that is hidden, unless its preprocessing is shown.
    pub hidden: Vec<Option<usize>>,
    /// Every seed, tape, blinder and view that must stay secret.
    pub secrets: Vec<Vec<u8>>,
    /// Some seeds that the proof reveals.
    pub revealed: Vec<Vec<u8>>,
    pub hash_inputs: Vec<Vec<u8>>,
}

impl Claim {
    /// A true claim with random inputs, of which the first is secret and the others may be.
    pub fn random(netlist: Netlist, rng: &mut impl Rng) -> Self {
        let mut coin = || rng.next_u32() % 2 == 1;
        let inputs: Vec<Bits> = (netlist.input_widths.iter())
            .map(|&width| (0..width).map(|_| coin()).collect())
            .collect();
        Self {
            is_secret: (0..inputs.len())
                .map(|index| index == 0 || coin())
                .collect(),
            outputs: netlist.evaluate(&inputs, None),
            context: b"a test".to_vec(),
            inputs,
            netlist,
        }
    }

    pub fn statement(&self) -> Statement {
        let inputs = self.inputs.iter().zip(&self.is_secret);
        let public = inputs.map(|(bits, is_secret)| (!is_secret).then(|| value(bits)));
        let outputs = self.outputs.iter().map(value).collect();
        Statement::new(
            &self.netlist.build(),
            public.collect(),
            outputs,
            &self.context,
        )
        .unwrap()
    }

    pub fn prover_inputs(&self) -> Vec<Input> {
        let inputs = self.inputs.iter().zip(&self.is_secret);
        inputs
            .map(|(bits, &is_secret)| {
                if is_secret {
                    Input::Secret(value(bits))
                } else {
                    Input::Public(value(bits))
                }
            })
            .collect()
    }

    /// The fast prover's proof, with fresh bits from `seed`.
    pub fn prove_fast(&self, engine: &Engine, params: Params, seed: u64) -> Vec<u8> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let proved = engine.prove_with_rng(
            params,
            &self.netlist.build(),
            &self.prover_inputs(),
            &self.context,
            &mut rng,
        );
        proved.unwrap().proof
    }

    /// The plain prover's, with the same fresh bits.
    pub fn prove(&self, params: Params, seed: u64, cheat: &Cheat) -> Made {
        let session = Session::new(self, params, seed);
        match params.system {
            System::Kkw => kkw::prove(&session, cheat),
            _ => zkb::prove(&session, cheat),
        }
    }

    pub fn secret(&self) -> Bits {
        let inputs = self.inputs.iter().zip(&self.is_secret);
        inputs
            .filter(|(_, is_secret)| **is_secret)
            .flat_map(|(bits, _)| bits.clone())
            .collect()
    }

    /// The constants' and the inputs' wires, from a public bit or from the number of a secret one.
    fn first_wires<W>(&self, public: impl Fn(bool) -> W, secret: impl Fn(usize) -> W) -> Vec<W> {
        let mut wires = vec![public(false), public(true)];
        let mut numbers = 0..;
        for (bits, &is_secret) in self.inputs.iter().zip(&self.is_secret) {
            wires.extend(bits.iter().map(|&bit| {
                if is_secret {
                    secret(numbers.next().unwrap())
                } else {
                    public(bit)
                }
            }));
        }
        wires
    }
}

/// One proof's hash function and seeds.
pub struct Session<'a> {
    claim: &'a Claim,
    params: Params,
    header: Vec<u8>,
    seed_bytes: usize,
    statement: Vec<u8>,
    salt: Vec<u8>,
    root: Vec<u8>,
    hash_inputs: RefCell<Vec<Vec<u8>>>,
}

impl<'a> Session<'a> {
    fn new(claim: &'a Claim, params: Params, seed: u64) -> Self {
        let system = ["zkboo", "zkb++", "kkw"]
            .iter()
            .position(|&name| name == params.system.name());
        let level = params.level.name()[1..].parse().unwrap();
        let mut session = Self {
            claim,
            params,
            header: [&b"PNZK"[..], &[1, 1 + system.unwrap() as u8, level]].concat(),
            seed_bytes: 12 + 4 * usize::from(level),
            statement: Vec::new(),
            salt: Vec::new(),
            root: Vec::new(),
            hash_inputs: RefCell::default(),
        };
        let mut input = claim.netlist.digest();
        for (bits, &is_secret) in claim.inputs.iter().zip(&claim.is_secret) {
            input.extend(if is_secret {
                vec![0]
            } else {
                [vec![1], bytes(bits)].concat()
            });
        }
        input.extend(claim.outputs.iter().flat_map(bytes));
        session.statement = session.digest(3, &[&input, &claim.context]);

        let mut fresh = vec![0; 2 * session.seed_bytes];
        ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut fresh);
        session.salt = session.hash(
            4,
            &[&fresh, &session.statement, &bytes(&claim.secret())],
            32 + session.seed_bytes,
        );
        session.root = session.salt.split_off(32);
        session
    }

    fn hash(&self, domain: u8, parts: &[&[u8]], len: usize) -> Vec<u8> {
        let input = [&self.header[..], &[domain], &parts.concat()].concat();
        let mut output = vec![0; len];
        match self.params.level {
            Level::L1 => Shake128::digest_xof(&input, &mut output),
            _ => Shake256::digest_xof(&input, &mut output),
        }
        self.hash_inputs.borrow_mut().push(input);
        output
    }

    fn digest(&self, domain: u8, parts: &[&[u8]]) -> Vec<u8> {
        self.hash(domain, parts, 2 * self.seed_bytes)
    }

    fn endless(&self, domain: u8, input: Vec<u8>) -> impl Iterator<Item = u8> {
        (0u64..).flat_map(move |number| self.hash(domain, &[&input, &number.to_le_bytes()], 128))
    }

    fn seeds(&self, domain: u8, count: usize) -> Vec<Vec<u8>> {
        let mut string = self.endless(domain, [&self.salt[..], &self.root].concat());
        (0..count)
            .map(|_| string.by_ref().take(self.seed_bytes).collect())
            .collect()
    }

    fn label(&self, repetition: usize, party: usize) -> Vec<u8> {
        [
            &self.salt[..],
            &((repetition + 65536 * party) as u64).to_le_bytes(),
        ]
        .concat()
    }

    /// A tape with room for the secret and `per_block` words for each block, and where those start.
    fn tape(
        &self,
        repetition: usize,
        party: usize,
        seed: &[u8],
        per_block: usize,
    ) -> (Bits, usize) {
        let start = self.claim.secret().len().next_multiple_of(64);
        let len = start + per_block * self.claim.netlist.and_gates().next_multiple_of(64);
        let tape = self.hash(8, &[&self.label(repetition, party), seed], len / 8);
        (
            (0..len)
                .map(|bit| tape[bit / 8] >> (bit % 8) & 1 == 1)
                .collect(),
            start,
        )
    }

    /// Returns the start of the proof, and a function that draws a number below a bound.
    fn challenge(&self, commitments: &[u8]) -> (Vec<u8>, impl FnMut(usize) -> usize) {
        let challenge = self.digest(13, &[&self.statement, &self.salt, commitments]);
        let start = [&self.header[..], &challenge, &self.salt].concat();
        let mut string = self.endless(14, challenge);
        let draw = move |bound: usize| loop {
            let word = u16::from_le_bytes([string.next().unwrap(), string.next().unwrap()]);
            let number = usize::from(word) % bound.next_power_of_two();
            if number < bound {
                return number;
            }
        };
        (start, draw)
    }
}

pub fn value(bits: &Bits) -> Value {
    Value::from_fn(bits.len(), |bit| bits[bit])
}

pub fn bytes(bits: &Bits) -> Vec<u8> {
    (bits.chunks(8))
        .map(|byte| {
            byte.iter()
                .rev()
                .fold(0, |byte, &bit| byte << 1 | u8::from(bit))
        })
        .collect()
}

fn words(bits: &Bits) -> Vec<u8> {
    let mut bytes = bytes(bits);
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

fn xor(a: &Bits, b: &Bits) -> Bits {
    a.iter().zip(b).map(|(a, b)| a ^ b).collect()
}

fn sum(bits: &[bool]) -> bool {
    bits.iter().fold(false, |sum, bit| sum ^ bit)
}

/// Each party's bit of every one of `shares`.
fn by_party<const N: usize>(shares: &[[bool; N]]) -> [Bits; N] {
    std::array::from_fn(|party| shares.iter().map(|shares| shares[party]).collect())
}

fn xor_shares<const N: usize>(a: [bool; N], b: [bool; N]) -> [bool; N] {
    std::array::from_fn(|party| a[party] ^ b[party])
}
