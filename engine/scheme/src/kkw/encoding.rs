//! The bytes of a signature (section 7.7):
//! `challenge ‖ salt ‖ initial seeds ‖ Merkle nodes ‖ proofs`.

use picnic_simd::{Cpu, fault};

use super::challenge::Challenge;
use super::{Opened, Params};
use crate::Error;
use crate::check::checksum;
use crate::instance::{SALT, Salt};
use crate::reader::{Reader, require};
use crate::trees::Tree;

/// The fields that open one repetition, in their order.
#[derive(Clone, Copy)]
pub(crate) struct Proof<Field> {
    /// The siblings of the hidden party's path, from the leaf upward.
    pub(crate) seeds: Field,
    /// Empty when the last party is hidden.
    pub(crate) aux: Field,
    pub(crate) masked_key: Field,
    /// Those of the hidden party.
    pub(crate) messages: Field,
    /// That of the hidden party.
    pub(crate) commitment: Field,
}

impl<Field> Proof<Field> {
    /// Calls `field` with the length in bits of each field in turn.
    fn lay_out<E>(
        params: Params,
        hidden: usize,
        mut field: impl FnMut(usize) -> Result<Field, E>,
    ) -> Result<Self, E> {
        Ok(Self {
            seeds: field(8 * params.seed_bytes() * params.parties.ilog2() as usize)?,
            aux: field(if hidden == params.parties - 1 {
                0
            } else {
                params.instance.gates()
            })?,
            masked_key: field(params.instance.block_bits())?,
            messages: field(params.message_bits)?,
            commitment: field(8 * params.digest_bytes())?,
        })
    }
}

impl<'a> Proof<&'a mut [u8]> {
    /// Takes the room for one proof from the front of `bytes`.
    pub(super) fn carve(params: Params, hidden: usize, bytes: &mut &'a mut [u8]) -> Self {
        Self::lay_out(params, hidden, |bits| {
            bytes.split_off_mut(..bits.div_ceil(8)).ok_or(())
        })
        .expect("the signature was sized for its proofs")
    }
}

impl<'a> Proof<&'a [u8]> {
    /// Reads the proofs of `opened`, refusing padding that is not zero.
    pub(super) fn read_all(
        params: Params,
        opened: &[Opened],
        bytes: &'a [u8],
    ) -> Result<Vec<(Opened, Self)>, Error> {
        let mut reader = Reader::new(bytes);
        let mut proofs = Vec::with_capacity(opened.len());
        for &opened in opened {
            let proof = Self::lay_out(params, opened.hidden, |bits| reader.bits(bits))?;
            proofs.push((opened, proof));
        }
        Ok(proofs)
    }

    /// A checksum of every field.
    pub(super) fn checksum(&self) -> u64 {
        let fields = [
            self.seeds,
            self.aux,
            self.masked_key,
            self.messages,
            self.commitment,
        ];
        // The rotation tells the fields apart.
        fields
            .iter()
            .fold(0, |sum: u64, field| sum.rotate_left(1) ^ checksum(field))
    }
}

pub(super) fn proof_bytes(params: Params, hidden: usize) -> usize {
    let mut total = 0;
    let Ok(_) = Proof::lay_out(params, hidden, |bits| {
        total += bits.div_ceil(8);
        Ok::<_, std::convert::Infallible>(())
    });
    total
}

/// What a challenge asks the signature to hold.
pub(super) struct Layout {
    pub(super) opened: Vec<Opened>,
    pub(super) seed_nodes: Vec<usize>,
    pub(super) merkle_nodes: Vec<usize>,
    pub(super) proofs_bytes: usize,
    pub(super) total_bytes: usize,
}

impl Layout {
    pub(super) fn new(params: Params, challenge: &Challenge) -> Self {
        let tree = Tree::new(params.repetitions);
        let mut seed_nodes = tree.seed_cover(&challenge.repetitions);
        for node in &mut seed_nodes {
            *node = fault::index("revealed node", *node);
        }
        let proofs_bytes = challenge
            .parties
            .iter()
            .map(|&hidden| proof_bytes(params, hidden))
            .sum();
        Self {
            opened: challenge.opened(),
            total_bytes: bytes_before_proofs(params, seed_nodes.len()) + proofs_bytes,
            seed_nodes,
            merkle_nodes: tree.merkle_cover(&challenge.repetitions),
            proofs_bytes,
        }
    }
}

fn bytes_before_proofs(params: Params, cover: usize) -> usize {
    Challenge::field_bytes(params) + SALT + cover * (params.seed_bytes() + params.digest_bytes())
}

pub(crate) fn max_signature_bytes(params: Params) -> usize {
    let cover = Tree::new(params.repetitions).largest_cover(params.opened);
    bytes_before_proofs(params, cover) + params.opened * proof_bytes(params, 0)
}

/// A signature of the exact length that its challenge asks for, with all its padding zero.
pub(super) struct Parsed<'a> {
    pub(super) challenge: &'a [u8],
    pub(super) layout: Layout,
    pub(super) salt: Salt,
    pub(super) seeds: &'a [u8],
    pub(super) merkle_digests: &'a [u8],
    pub(super) proofs: &'a [u8],
}

impl<'a> Parsed<'a> {
    pub(super) fn read(cpu: Cpu, params: Params, signature: &'a [u8]) -> Result<Self, Error> {
        let mut reader = Reader::new(signature);
        let challenge = reader.bytes(Challenge::field_bytes(params))?;
        let layout = Layout::new(params, &Challenge::from_field(cpu, params, challenge)?);
        require(signature.len() == layout.total_bytes)?;
        let salt = reader.array()?;
        let seeds = reader.bytes(layout.seed_nodes.len() * params.seed_bytes())?;
        let merkle_digests = reader.bytes(layout.merkle_nodes.len() * params.digest_bytes())?;
        let proofs = reader.bytes(layout.proofs_bytes)?;
        Proof::read_all(params, &layout.opened, proofs)?;
        Ok(Self {
            challenge,
            layout,
            salt,
            seeds,
            merkle_digests,
            proofs,
        })
    }
}
