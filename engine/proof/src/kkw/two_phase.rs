//! KKW's prover as first described, for the benchmark: all the preprocessing, whose result is
//! stored, and then the online phase.

use std::ops::Range;

use picnic_simd::{Lanes, Wiped};

use super::gates::Randomness;
use super::online::Online;
use super::preprocessing::Parties;
use super::prover::Sources;
use super::{Commitments, PARTIES};
use crate::context::{Context, Pass};
use crate::lanes::word_of;

pub(super) struct TwoPhase(pub(super) Sources);

impl Pass for TwoPhase {
    const PARTIES: usize = PARTIES;
    type Output = Commitments;

    #[inline(always)]
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> Commitments {
        let Sources {
            witness,
            seeds,
            blinders,
        } = &self.0;
        let repetitions = Vec::from_iter(range);
        let blocks = context.statement.circuit().program().blocks();
        let secret_words = context.secret_words().count();

        let mut parties = Parties::<L>::new(context, seeds, &repetitions);
        let mut stored = Wiped::new(Randomness::ZERO, secret_words + blocks.len());
        let mut next = 0;
        parties.preprocess(
            #[inline(always)]
            |randomness| {
                stored[next] = *randomness;
                next += 1;
            },
        );

        let mut online = Online::new(context, parties.group, &repetitions, &|member| {
            blinders.get(repetitions[member])
        });
        for ((word, slots), stored) in context.secret_words().zip(&mut *stored) {
            let secret = word_of(witness.secret.as_le_bytes(), word);
            online.views.mask_secret(secret, slots.len(), &stored.masks);
            online.set_inputs(slots, &mut stored.masks);
        }
        for (block, stored) in blocks.zip(&mut stored[secret_words..]) {
            online.run(
                block,
                stored,
                |_, helpers, _| helpers,
                |_, messages| messages,
            );
        }
        Commitments {
            preprocessing: parties.finish(&|_, _| None).0,
            online: online.finish(L::ZERO),
        }
    }
}
