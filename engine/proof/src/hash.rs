//! Every use of the hash function, and the domain that sets it apart from the others.

use std::ops::Range;

use picnic_scheme::shared::{Salt, TreeHash};
use picnic_simd::{Cpu, Stream, Wiped};

use crate::Params;
use crate::encoding::header;

/// The output of one numbered hash, when a long string is needed.
const CHUNK_BYTES: usize = 128;

/// What a hash is for. `docs/proof-format.md` gives the input of each.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    Gates = 1,
    Circuit = 2,
    Statement = 3,
    Hedge = 4,
    SeedTree = 5,
    PartySeeds = 6,
    Blinders = 7,
    Tape = 8,
    PartyCommitment = 9,
    Repetition = 10,
    Online = 11,
    MerkleTree = 12,
    Challenge = 13,
    Draws = 14,
}

impl Use {
    /// The first word of the hash's input. A circuit's digest serves all `params`, and has none.
    pub(crate) fn domain(self, params: Option<Params>) -> [u8; 8] {
        let mut domain = [self as u8; 8];
        domain[..7].copy_from_slice(&header(params));
        domain
    }
}

/// The hash function of one system and level.
#[derive(Clone, Copy)]
pub(crate) struct Hasher {
    pub(crate) cpu: Cpu,
    pub(crate) params: Params,
}

impl Hasher {
    pub(crate) fn domain(self, purpose: Use) -> [u8; 8] {
        purpose.domain(Some(self.params))
    }

    pub(crate) fn fill(self, purpose: Use, parts: &[&[u8]], output: &mut [u8]) {
        let domain = self.domain(purpose);
        let input = [&[&domain[..]], parts].concat();
        self.cpu
            .shake([Stream::of_parts(self.params.shake(), &input, output)]);
    }

    pub(crate) fn digest(self, purpose: Use, parts: &[&[u8]]) -> Vec<u8> {
        let mut digest = vec![0; self.params.digest_bytes()];
        self.fill(purpose, parts, &mut digest);
        digest
    }

    /// At least `bytes` bytes from `salt` and `seed`.
    pub(crate) fn expand(self, purpose: Use, salt: &Salt, seed: &[u8], bytes: usize) -> Wiped<u8> {
        self.chunks(purpose, [salt, seed], 0..bytes.div_ceil(CHUNK_BYTES))
    }

    /// Some chunks of an endless string. They are numbered, not chained, so they share the lanes.
    pub(crate) fn chunks(
        self,
        purpose: Use,
        [first, second]: [&[u8]; 2],
        range: Range<usize>,
    ) -> Wiped<u8> {
        let domain = self.domain(purpose);
        let numbers: Vec<_> = range.map(|number| (number as u64).to_le_bytes()).collect();
        let inputs: Vec<[&[u8]; 4]> = numbers
            .iter()
            .map(|number| [&domain, first, second, number])
            .collect();
        let mut output = Wiped::new(0, inputs.len() * CHUNK_BYTES);
        let pairs = inputs.iter().zip(output.chunks_mut(CHUNK_BYTES));
        self.cpu
            .shake(pairs.map(|(input, chunk)| Stream::of_parts(self.params.shake(), input, chunk)));
        output
    }

    pub(crate) fn for_tree<'a>(
        self,
        domain: &'a [u8],
        salt: &'a Salt,
        node_bytes: usize,
    ) -> TreeHash<'a> {
        TreeHash {
            cpu: self.cpu,
            shake: self.params.shake(),
            domain,
            salt,
            node_bytes,
        }
    }
}
