//! ZKBoo and ZKB++ (Picnic's design document, schemes 1 to 4).
//!
//! Three parties hold shares of every wire. Each computes its share of an AND gate from its own
//! shares and the next party's, and those shares are its *transcript*. The challenge opens two
//! parties of each repetition: the *first*, and the one after it.
//!
//! The two systems differ only in what a proof holds, and in that ZKBoo's commitments have
//! randomness of their own.

mod encoding;
mod prover;
mod simulation;
mod verifier;

pub(crate) use encoding::longest_proof_bytes;
use picnic_simd::Lanes;
pub(crate) use prover::prove;
pub(crate) use verifier::recompute_challenge;

use crate::System;
use crate::context::Context;
use crate::draws::Draws;
use crate::hash::{Hasher, Use};
use crate::lanes::{Group, Hashes, Table};

const PARTIES: usize = System::ZkBoo.parties();
/// The party whose share of the secret makes up the sum, and so is not its tape's.
const LAST: usize = PARTIES - 1;

/// The party that is `steps` after `party`.
fn after(party: usize, steps: usize) -> usize {
    (party + steps) % PARTIES
}

/// The first opened party of each repetition.
fn expand_challenge(hasher: Hasher, digest: &[u8]) -> Vec<usize> {
    let mut draws = Draws::new(hasher, digest);
    (0..hasher.params.repetitions())
        .map(|_| draws.below(PARTIES))
        .collect()
}

/// A party's share of a product, from its own shares and random bit, and then the next party's.
#[inline(always)]
fn product_share<L: Lanes>(left: [L; 2], right: [L; 2], random: [L; 2]) -> L {
    (left[0] & (right[0] ^ right[1]))
        .xor_and(left[1], right[0])
        .xor3(random[0], random[1])
}

/// Hashes each repetition's three commitments and three output shares, for the challenge. Both
/// functions get a party and a member of the group.
fn repetition_digests<'a, L: Lanes>(
    context: &Context,
    group: Group,
    first_repetition: usize,
    commitment: &dyn Fn(usize, usize) -> &'a [u8],
    output: &dyn Fn(usize, usize) -> &'a [u8],
) -> Table {
    let mut hashes = Hashes::<L>::new(context, Use::Repetition, group, &|member| {
        first_repetition + member
    });
    for party in 0..PARTIES {
        hashes.absorb_strings(&|member| commitment(party, member));
        hashes.absorb_strings(&|member| output(party, member));
    }
    hashes.digests()
}
