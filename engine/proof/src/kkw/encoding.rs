//! The body of a KKW proof: `seed nodes ‖ Merkle nodes ‖ openings`.

use picnic_scheme::shared::{MerkleTree, SeedTree};

use super::LAST;
use super::challenge::Challenge;
use crate::Rejection;
use crate::context::Context;
use crate::encoding::Reader;

/// The fields that open one repetition, in their order.
#[derive(Clone, Copy)]
pub(super) struct Opening<'a> {
    pub(super) blinder: &'a [u8],
    /// That of the hidden party.
    pub(super) commitment: &'a [u8],
    pub(super) masked_secret: &'a [u8],
    /// Left out when the last party is hidden.
    pub(super) aux: &'a [u8],
    /// What the hidden party broadcasts at the AND gates.
    pub(super) messages: &'a [u8],
}

/// Lists the fields of a proof.
pub(super) fn fields<'a>(
    challenge: &Challenge,
    seeds: &'a SeedTree,
    merkle: &'a MerkleTree,
    openings: impl Iterator<Item = Opening<'a>>,
) -> Vec<&'a [u8]> {
    let mut fields: Vec<_> = challenge
        .seed_nodes
        .iter()
        .map(|&node| seeds.node(node))
        .collect();
    fields.extend(challenge.merkle_nodes.iter().map(|&node| merkle.node(node)));
    for (opened, opening) in challenge.opened.iter().zip(openings) {
        fields.extend([opening.blinder, opening.commitment, opening.masked_secret]);
        if opened.hidden != LAST {
            fields.push(opening.aux);
        }
        fields.push(opening.messages);
    }
    fields
}

/// A body of the exact length that its challenge asks for, with all its padding zero.
pub(super) struct Parsed<'a> {
    pub(super) seeds: Vec<(usize, &'a [u8])>,
    pub(super) merkle_digests: Vec<(usize, &'a [u8])>,
    pub(super) openings: Vec<Opening<'a>>,
}

impl<'a> Parsed<'a> {
    pub(super) fn read(
        context: &Context,
        challenge: &Challenge,
        body: &'a [u8],
    ) -> Result<Self, Rejection> {
        let params = context.params();
        let and_gates = context.statement.circuit().and_gates();
        let mut reader = Reader::new(body);
        let mut read_nodes = |nodes: &[usize], bytes| -> Result<Vec<_>, Rejection> {
            nodes
                .iter()
                .map(|&node| Ok((node, reader.bytes(bytes)?)))
                .collect()
        };
        let seeds = read_nodes(&challenge.seed_nodes, params.seed_bytes())?;
        let merkle_digests = read_nodes(&challenge.merkle_nodes, params.digest_bytes())?;
        let mut openings = Vec::with_capacity(challenge.opened.len());
        for opened in &challenge.opened {
            openings.push(Opening {
                blinder: reader.bytes(params.seed_bytes())?,
                commitment: reader.bytes(params.digest_bytes())?,
                masked_secret: reader.bits(context.statement.inputs.secret.len())?,
                aux: reader.bits(if opened.hidden == LAST { 0 } else { and_gates })?,
                messages: reader.bits(and_gates)?,
            });
        }
        reader.finish()?;
        Ok(Self {
            seeds,
            merkle_digests,
            openings,
        })
    }
}
