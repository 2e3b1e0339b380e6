//! From the challenge digest to the repetitions and parties that it picks (section 7.6).

use picnic_simd::{Cpu, fault};

use super::{Opened, Params};
use crate::Error;
use crate::proof::rehashed;
use crate::reader::require;

pub(super) struct Challenge {
    /// `LC`, in the order drawn, which the order of the revealed seeds follows.
    pub(super) repetitions: Vec<usize>,
    /// `LP`
    pub(super) parties: Vec<usize>,
}

impl Challenge {
    pub(super) fn expand(cpu: Cpu, params: Params, digest: &[u8]) -> Self {
        let mut digests = rehashed(cpu, params.instance.level, digest);
        let mut drawn = vec![false; params.repetitions];
        let mut repetitions = Vec::with_capacity(params.opened);
        repetitions.extend(
            draw(&mut digests, params.repetitions)
                .filter(|&index| !std::mem::replace(&mut drawn[index], true))
                .take(params.opened)
                .map(|index| fault::index("challenge", index)),
        );
        let mut parties = Vec::with_capacity(params.opened);
        parties.extend(
            draw(&mut digests, params.parties)
                .take(params.opened)
                .map(|party| fault::index("challenge", party)),
        );
        Self {
            repetitions,
            parties,
        }
    }

    /// The length of a signature's first field: the digest, or in Picnic2 the two lists.
    pub(super) fn field_bytes(params: Params) -> usize {
        if params.family.publishes_digest() {
            params.digest_bytes()
        } else {
            4 * params.opened
        }
    }

    /// A signature's first field.
    pub(super) fn field(cpu: Cpu, params: Params, digest: &[u8]) -> Vec<u8> {
        if params.family.publishes_digest() {
            return digest.to_vec();
        }
        let Self {
            repetitions,
            parties,
        } = Self::expand(cpu, params, digest);
        repetitions
            .into_iter()
            .chain(parties)
            .flat_map(|value| (value as u16).to_le_bytes())
            .collect()
    }

    /// Reads a signature's first field. Picnic2's lists are checked before they serve as indices.
    pub(super) fn from_field(cpu: Cpu, params: Params, field: &[u8]) -> Result<Self, Error> {
        if params.family.publishes_digest() {
            return Ok(Self::expand(cpu, params, field));
        }
        let mut repetitions: Vec<usize> = field
            .as_chunks()
            .0
            .iter()
            .map(|&pair| u16::from_le_bytes(pair).into())
            .collect();
        let parties = repetitions.split_off(params.opened);
        for (place, index) in repetitions.iter().enumerate() {
            require(*index < params.repetitions && !repetitions[..place].contains(index))?;
        }
        require(parties.iter().all(|&party| party < params.parties))?;
        Ok(Self {
            repetitions,
            parties,
        })
    }

    /// The opened repetitions in ascending order, which is that of their proofs.
    pub(super) fn opened(&self) -> Vec<Opened> {
        let pairs = self.repetitions.iter().zip(&self.parties);
        let mut opened: Vec<_> = pairs
            .map(|(&index, &hidden)| Opened { index, hidden })
            .collect();
        opened.sort_unstable();
        opened
    }
}

/// The chunks of `digests` that are below `bound`. A chunk's first bit is its lowest.
fn draw(digests: impl Iterator<Item = Vec<u8>>, bound: usize) -> impl Iterator<Item = usize> {
    let width = bound.next_power_of_two().ilog2() as usize;
    let chunks = digests.flat_map(move |digest| {
        (0..8 * digest.len() / width).map(move |chunk| {
            let bit = |index: usize| usize::from(digest[index / 8] >> (7 - index % 8) & 1);
            (0..width)
                .map(|place| bit(chunk * width + place) << place)
                .sum()
        })
    });
    chunks.filter(move |&value| value < bound)
}
