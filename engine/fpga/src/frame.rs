//! Jobs and replies as bytes. `docs/card.md` has the layouts.

use picnic_scheme::offload::Job;
use picnic_simd::Wiped;

use crate::{Fault, FaultKind, Level};

const BEAT: usize = 16;
const JOB_MAGIC: &[u8; 8] = b"picncjob";
const REPLY_MAGIC: u32 = u32::from_le_bytes(*b"rply");
/// Where the salt, the key, the S-box inputs and the seeds start.
const FIELDS: [usize; 4] = [16, 48, 80, 208];
const WITHOUT_PREFIX: u8 = 1;
const ROTATED_JOB: u8 = 2;
/// In the word of a reply's status.
const ROTATED_REPLY: u32 = 1 << 8;

/// Which engine takes a job's first repetition. The others follow in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The first, as on every card.
    First,
    /// The second, on a card that [can rotate](crate::Link::can_rotate).
    Second,
}

/// What a card gave for a job.
#[derive(Debug, PartialEq, Eq)]
pub struct Reply {
    /// `Ch ‖ Cv` of each repetition in turn.
    pub digests: Vec<u8>,
    /// The cycles that the card has worked since its last reply.
    pub cycles: u32,
    /// The engine that gave the first repetition.
    pub start: Start,
}

/// The length of every job of a level.
pub fn job_bytes(level: Level) -> usize {
    FIELDS[3] + level.repetitions() * level.seed_bytes().next_multiple_of(BEAT) + BEAT
}

/// The length of every reply of a level.
pub fn reply_bytes(level: Level) -> usize {
    (digest_bytes(level) + 2 * BEAT).next_multiple_of(64)
}

fn digest_bytes(level: Level) -> usize {
    level.repetitions() * 4 * level.seed_bytes()
}

/// Encodes a job of `level` that starts at the first engine.
pub fn encode(level: Level, id: u32, job: &Job) -> Wiped<u8> {
    encode_from(Start::First, level, id, job)
}

/// Encodes a job of `level`.
pub fn encode_from(start: Start, level: Level, id: u32, job: &Job) -> Wiped<u8> {
    let mut bytes = Wiped::new(0, job_bytes(level));
    let mut flags = 0;
    if job.set.leaks_key() {
        flags |= WITHOUT_PREFIX;
    }
    if start == Start::Second {
        flags |= ROTATED_JOB;
    }
    let length = (bytes.len() as u16).to_le_bytes();
    let header = [
        &JOB_MAGIC[..],
        &length,
        &[level as u8, flags],
        &id.to_le_bytes(),
    ]
    .concat();
    let starts = FIELDS[..3].iter().copied();
    let starts = starts.chain((FIELDS[3]..).step_by(level.seed_bytes().next_multiple_of(BEAT)));
    let fields = [job.salt, job.key, job.sbox_inputs]
        .into_iter()
        .chain(job.seeds.iter().copied());
    for (start, field) in starts.zip(fields).chain([(0, &header[..])]) {
        bytes[start..][..field.len()].copy_from_slice(field);
    }
    let (body, last) = bytes.split_at_mut(job_bytes(level) - BEAT);
    last.copy_from_slice(&crc(body));
    bytes
}

/// Checks and decodes the reply to job `id`.
///
/// # Errors
/// Fails if the reply is corrupt, answers another job, or reports a fault.
pub fn decode(level: Level, id: u32, bytes: &[u8]) -> Result<Reply, Fault> {
    let corrupt = |detail: &str| Err(FaultKind::Corrupt.because(detail));
    if bytes.len() != reply_bytes(level) {
        return corrupt("a reply had the wrong length");
    }
    let (body, last) = bytes.split_at(bytes.len() - BEAT);
    let (words, _) = body[body.len() - BEAT..].as_chunks();
    let [magic, echoed, status, cycles] = std::array::from_fn(|i| u32::from_le_bytes(words[i]));
    let start = match status & ROTATED_REPLY {
        0 => Start::First,
        _ => Start::Second,
    };
    match status & !ROTATED_REPLY {
        _ if last != crc(body) || magic != REPLY_MAGIC => corrupt("a reply failed its CRC"),
        0 if echoed == id => Ok(Reply {
            digests: body[..digest_bytes(level)].to_vec(),
            cycles,
            start,
        }),
        0 => corrupt("a reply was for another job"),
        1 => corrupt("the card found a bad magic number in a job"),
        2 => corrupt("the card found a bad level in a job"),
        3 => corrupt("the card found a bad length in a job"),
        4 => corrupt("the card found a bad CRC in a job"),
        _ => corrupt("a reply had an unknown status"),
    }
}

/// The last beat. With carry-less multiplication, which any host of such a card has, no secret
/// indexes a table.
fn crc(body: &[u8]) -> [u8; BEAT] {
    u128::from(crc32fast::hash(body)).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::CardSpec;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_reply_is_taken_only_whole_and_for_its_job(id: u32, fill: u8, bit in 0..8 * 16064usize) {
            let mut bytes = vec![fill; 16032];
            bytes.extend([REPLY_MAGIC, id, 0, 7].map(u32::to_le_bytes).as_flattened());
            bytes.extend(crc(&bytes));
            let reply = Reply { digests: vec![fill; 16000], cycles: 7, start: Start::First };
            prop_assert_eq!(decode(Level::L1, id, &bytes), Ok(reply));
            prop_assert!(decode(Level::L1, id ^ 1, &bytes).is_err());
            prop_assert!(decode(Level::L1, id, &bytes[..bit / 8]).is_err());
            bytes[bit / 8] ^= 1 << (bit % 8);
            prop_assert!(decode(Level::L1, id, &bytes).is_err());
        }

        #[test]
        fn a_card_s_name_survives_printing(text in "(l|L)[0-5]?:?(sim|SIM|/dev/x)?:?\\PC{0,4}") {
            if let Ok(spec) = text.parse::<CardSpec>() {
                prop_assert_eq!(spec.to_string().parse(), Ok(spec));
            }
        }
    }
}
