//! From the challenge digest to the repetitions and parties that it picks (section 7.6).

use picnic_simd::{Cpu, Stream};

use super::{Opened, Params};

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Challenge {
    /// `LC`, in the order drawn, which the order of the revealed seeds follows.
    pub(super) repetitions: Vec<usize>,
    /// `LP`
    pub(super) parties: Vec<usize>,
}

impl Challenge {
    pub(super) fn expand(cpu: Cpu, params: Params, digest: &[u8]) -> Self {
        let mut digests = std::iter::successors(Some(digest.to_vec()), |digest| {
            let mut next = vec![0; digest.len()];
            cpu.shake([Stream::of_parts(
                params.instance.level.shake(),
                &[&[1], digest],
                &mut next,
            )]);
            Some(next)
        });
        let mut drawn = vec![false; params.repetitions];
        let repetitions = draw(&mut digests, params.repetitions)
            .filter(|&index| !std::mem::replace(&mut drawn[index], true))
            .take(params.opened)
            .collect();
        let parties = draw(&mut digests, params.parties).take(params.opened).collect();
        Self { repetitions, parties }
    }

    /// The opened repetitions in ascending order, which is that of their proofs.
    pub(super) fn opened(&self) -> Vec<Opened> {
        let pairs = self.repetitions.iter().zip(&self.parties);
        let mut opened: Vec<_> = pairs.map(|(&index, &hidden)| Opened { index, hidden }).collect();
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
            (0..width).map(|place| bit(chunk * width + place) << place).sum()
        })
    });
    chunks.filter(move |&value| value < bound)
}
