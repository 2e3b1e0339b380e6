//! The body of a ZKBoo or ZKB++ proof: the fields of each repetition in turn.

use super::{LAST, PARTIES, after};
use crate::encoding::{Reader, prefix_bytes};
use crate::{Level, Params, Rejection, Statement, System};

/// Something that each party has.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Seed,
    /// The randomness of a commitment.
    Blinder,
    InputShare,
    Transcript,
    OutputShare,
    Commitment,
}

impl Field {
    const COUNT: usize = Self::Commitment as usize + 1;

    pub(super) fn bits(self, params: Params, statement: &Statement) -> usize {
        match self {
            Self::Seed | Self::Blinder => 8 * params.seed_bytes(),
            Self::InputShare => statement.inputs.secret.len(),
            Self::Transcript => statement.circuit().and_gates(),
            Self::OutputShare => statement.output_bits.bits(),
            Self::Commitment => 8 * params.digest_bytes(),
        }
    }
}

/// The fields of one repetition and whose they are, for each choice of its first opened party.
pub(super) fn layouts(system: System) -> [Vec<(Field, usize)>; PARTIES] {
    use Field::{Blinder, Commitment, InputShare, OutputShare, Seed, Transcript};
    std::array::from_fn(|first| {
        let [second, hidden] = [1, 2].map(|steps| after(first, steps));
        let mut fields = Vec::new();
        if system == System::ZkBoo {
            for party in 0..PARTIES {
                fields.extend([(Commitment, party), (OutputShare, party)]);
            }
            for party in [first, second] {
                fields.extend([Seed, Blinder, InputShare, Transcript].map(|field| (field, party)));
            }
        } else {
            fields.extend([(Commitment, hidden), (Seed, first), (Seed, second)]);
            if hidden != LAST {
                fields.push((InputShare, LAST));
            }
            fields.push((Transcript, second));
        }
        fields
    })
}

/// The length of a ZKBoo proof at the highest level, which no other proof reaches.
pub(crate) fn longest_proof_bytes(statement: &Statement) -> usize {
    let params = Params {
        system: System::ZkBoo,
        level: Level::L5,
    };
    let [layout, ..] = layouts(params.system);
    let lengths = layout
        .iter()
        .map(|(field, _)| field.bits(params, statement).div_ceil(8));
    prefix_bytes(params) + params.repetitions() * lengths.sum::<usize>()
}

/// What a proof holds of one repetition.
pub(super) struct Opening<'a> {
    pub(super) first: usize,
    fields: [[Option<&'a [u8]>; Field::COUNT]; PARTIES],
}

impl<'a> Opening<'a> {
    /// Reads a body of the exact length that `firsts` ask for, with all its padding zero.
    pub(super) fn read_all(
        params: Params,
        statement: &Statement,
        firsts: &[usize],
        body: &'a [u8],
    ) -> Result<Vec<Self>, Rejection> {
        let layouts = layouts(params.system);
        let mut reader = Reader::new(body);
        let mut openings = Vec::with_capacity(firsts.len());
        for &first in firsts {
            let mut fields = [[None; _]; _];
            for &(field, party) in &layouts[first] {
                fields[party][field as usize] = Some(reader.bits(field.bits(params, statement))?);
            }
            openings.push(Self { first, fields });
        }
        reader.finish()?;
        Ok(openings)
    }

    /// A field of the party that is `steps` after the first, if the proof has it.
    #[inline(always)]
    pub(super) fn get(&self, field: Field, steps: usize) -> Option<&'a [u8]> {
        self.fields[after(self.first, steps)][field as usize]
    }

    /// A field that the layout of this system has.
    #[inline(always)]
    pub(super) fn field(&self, field: Field, steps: usize) -> &'a [u8] {
        self.get(field, steps).expect("the layout has it")
    }
}
