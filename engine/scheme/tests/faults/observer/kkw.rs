//! Judges a `-ds` signature. Only its challenge and its Merkle nodes may differ from the right ones.

use std::collections::BTreeSet;

use super::{Fields, Harm, Harmless};
use crate::plain::Key;
use crate::plain::kkw::{Committed, expand_challenge};

const LAST_PARTY: usize = 15;

pub fn judge(
    key: &Key,
    message: &[u8],
    known: &Committed,
    fields: &mut Fields,
) -> Result<Harmless, Harm> {
    let digest = fields.digest(&vec![0; 2 * key.seed_bytes()])?;
    let (opened, hidden) = expand_challenge(key, digest);
    fields.expect(&known.salt, "the salt is wrong")?;
    fields.expect(
        &known.initial_seeds.reveal_seeds(&opened),
        "an initial seed is wrong or should be secret",
    )?;

    let mut merkle = known.merkle.clone();
    for node in merkle.merkle_cover(&opened) {
        merkle.nodes[node] = fields.digest(&merkle.nodes[node])?.to_vec();
    }

    let in_order: BTreeSet<_> = opened.iter().copied().zip(hidden).collect();
    for (index, hidden) in in_order {
        let repetition = &known.repetitions[index];
        fields.expect(
            &repetition.seeds.reveal_seeds(&[hidden]),
            "a party's seed is wrong or should be secret",
        )?;
        if hidden != LAST_PARTY {
            fields.expect(&repetition.aux, "the auxiliary bits are wrong")?;
        }
        fields.expect(&repetition.masked_key, "the key has the wrong mask")?;
        fields.expect(
            &repetition.messages[hidden],
            "the hidden party's messages are wrong",
        )?;
        fields.expect(
            &repetition.commitments[hidden],
            "the hidden party's commitment is wrong",
        )?;
    }

    // All else is right, so a verifier would find the known `Ch` and `Cv` of each repetition.
    let computed: BTreeSet<_> = opened.iter().flat_map(|&leaf| merkle.path(leaf)).collect();
    for &node in computed.iter().rev().chain(&[0]) {
        if node < merkle.first_leaf {
            merkle.hash_children(key, node, &known.salt);
        }
    }
    if known.challenge_digest(key, &merkle.nodes[0], message) == digest {
        Ok(Harmless::Valid)
    } else {
        Ok(Harmless::Invalid)
    }
}
