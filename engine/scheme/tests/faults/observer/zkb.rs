//! Judges a ZKB++ signature.
//!
//! Its challenge and its hidden parties' commitments may differ from the right ones. So may the
//! transcript and the key share of a repetition that *opens* the party whose tape was struck. The
//! hidden party's tape masks both of those, whatever the opened tapes are, so they reveal nothing.

use super::{Fields, Harm, Harmless};
use crate::plain::Key;
use crate::plain::zkb::{Committed, View};

pub fn judge(
    key: &Key,
    message: &[u8],
    known: &Committed,
    fields: &mut Fields,
    struck_tape: Option<usize>,
) -> Result<Harmless, Harm> {
    let trits = read_trits(fields, known.views.len())?;
    fields.expect(&known.salt, "the salt is wrong")?;

    let secret = key.secret.to_bytes();
    let mut claimed = known.clone();
    let mut views_are_right = true;
    for (views, &trit) in claimed.views.iter_mut().zip(&trits) {
        let [first, second, hidden] = [0, 1, 2].map(|step| (trit + step) % 3);
        views[hidden].commitment = fields.digest(&views[hidden].commitment)?.to_vec();
        views[hidden].unruh = fields.digest(&views[hidden].unruh)?.to_vec();

        let View {
            seed,
            share,
            transcript,
            ..
        } = &views[hidden];
        // Not its tape: a transcript is masked by that, and equals it if the opened tape is zero.
        let secrets = [&secret[..], seed, share, transcript];
        let mut is_right = fields.masked(&views[second].transcript, &secrets)?;
        for party in [first, second] {
            fields.expect(&views[party].seed, "a seed is wrong or should be secret")?;
        }
        if hidden != 2 {
            is_right &= fields.masked(&views[2].share, &secrets)?;
        }
        if !is_right && struck_tape.is_none_or(|party| party == hidden) {
            return Err("a transcript or a key share has the wrong mask");
        }
        views_are_right &= is_right;
    }

    // With the right views, a verifier would find the known commitments of the opened parties.
    if views_are_right && claimed.challenge(key, message) == trits {
        Ok(Harmless::Valid)
    } else {
        Ok(Harmless::Invalid)
    }
}

/// Each trit has two bits, of which the low one comes first.
fn read_trits(fields: &mut Fields, count: usize) -> Result<Vec<usize>, Harm> {
    let packed = fields.take(count.div_ceil(4))?;
    let bit = |index: usize| usize::from(packed[index / 8] >> (7 - index % 8) & 1);
    (0..count)
        .map(|index| bit(2 * index) + 2 * bit(2 * index + 1))
        .map(|trit| (trit < 3).then_some(trit).ok_or("a trit is 3"))
        .collect()
}
