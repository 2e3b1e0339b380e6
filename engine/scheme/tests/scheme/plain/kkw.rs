//! The two-phase prover of the specification, section 7.

use picnic_lowmc::Matrix;

use super::trees::Tree;
use super::{Key, Padded, Seeding, Signed, bools, le16, pack, picnic2, picnic3, unpack};

pub struct Repetition {
    pub seeds: Tree,
    pub tapes: Vec<Vec<u8>>,
    pub aux: Vec<u8>,
    pub commitments: Vec<Vec<u8>>,
    pub masked_key: Vec<u8>,
    pub messages: Vec<Vec<u8>>,
    pub ch: Vec<u8>,
    pub cv: Vec<u8>,
}

/// All that a signer knows before the challenge.
pub struct Committed {
    pub salt: Vec<u8>,
    pub initial_seeds: Tree,
    pub repetitions: Vec<Repetition>,
    pub merkle: Tree,
}

impl Committed {
    /// Section 7.1, steps 2 to 5.
    pub fn new(key: &Key, message: &[u8], seeding: Seeding, cheat: Option<Padded>) -> Self {
        let derived = key.derive(message, seeding, 32 + key.seed_bytes());
        let (salt, root) = derived.split_at(32);
        let initial_seeds = Tree::of_seeds(key, root, salt, 0, counts(key).0);
        let inverses = inverses(key);
        let repetitions: Vec<_> = (initial_seeds.leaves().iter().enumerate())
            .map(|(t, seed)| repetition(key, &inverses, seed, salt, t, cheat))
            .collect();
        let cv: Vec<_> = repetitions.iter().map(|r| r.cv.clone()).collect();
        Self {
            salt: salt.to_vec(),
            initial_seeds,
            repetitions,
            merkle: Tree::merkle(key, &cv, salt),
        }
    }

    /// Step 6.
    pub fn challenge_digest(&self, key: &Key, merkle_root: &[u8], message: &[u8]) -> Vec<u8> {
        let ch: Vec<_> = self.repetitions.iter().map(|r| &r.ch[..]).collect();
        key.hash(&[&ch.concat(), merkle_root, &self.salt, &key.pk(), message])
    }
}

/// Section 7.1.
pub fn sign(key: &Key, message: &[u8], seeding: Seeding, cheat: Option<Padded>) -> Signed {
    let committed = Committed::new(key, message, seeding, cheat);
    let digest = committed.challenge_digest(key, &committed.merkle.nodes[0], message);
    let (lc, lp) = expand_challenge(key, &digest);
    let Committed {
        salt,
        initial_seeds,
        repetitions,
        merkle,
    } = committed;

    let lists: Vec<_> = lc
        .iter()
        .chain(&lp)
        .flat_map(|&value| le16(value))
        .collect();
    let digest = if is_picnic2(key) { lists } else { digest };
    let mut bytes = [
        digest,
        salt,
        initial_seeds.reveal_seeds(&lc),
        merkle.open_merkle(&lc),
    ]
    .concat();
    let mut padding = Vec::new();
    for (t, r) in repetitions.iter().enumerate() {
        let Some(position) = lc.iter().position(|&opened| opened == t) else {
            continue;
        };
        let hidden = lp[position];
        bytes.extend(r.seeds.reveal_seeds(&[hidden]));
        let fields = [
            (Padded::Aux, &r.aux),
            (Padded::MaskedKey, &r.masked_key),
            (Padded::Messages, &r.messages[hidden]),
        ];
        for (name, field) in fields
            .into_iter()
            .skip(usize::from(hidden == parties(key) - 1))
        {
            bytes.extend(field);
            let bits = if name == Padded::MaskedKey {
                key.secret.len()
            } else {
                key.gates()
            };
            if !bits.is_multiple_of(8) {
                padding.push((name, bytes.len() - 1));
            }
        }
        bytes.extend(&r.commitments[hidden]);
    }
    let tapes = repetitions.iter().flat_map(|r| r.tapes.clone()).collect();
    let commitments = repetitions
        .iter()
        .flat_map(|r| r.commitments.clone())
        .collect();
    Signed {
        bytes,
        padding,
        tapes,
        commitments,
    }
}

/// The inverses of `K[0]` and then of each `L[i]`.
pub fn inverses(key: &Key) -> Vec<Matrix> {
    let linear = key.cipher.rounds().iter().map(|round| &round.linear);
    (std::iter::once(key.cipher.whitening()).chain(linear))
        .map(|matrix| matrix.inverse().unwrap())
        .collect()
}

/// Step 4.
pub fn repetition(
    key: &Key,
    inverses: &[Matrix],
    seed: &[u8],
    salt: &[u8],
    t: usize,
    cheat: Option<Padded>,
) -> Repetition {
    let parties = parties(key);
    let tape_len = (key.secret.len() + 2 * key.gates()).div_ceil(8);
    let seeds = Tree::of_seeds(key, seed, salt, t, parties);
    let tape_bytes: Vec<_> = (0..parties)
        .map(|i| key.kdf(&[&seeds.leaves()[i], salt, &le16(t), &le16(i)], tape_len))
        .collect();
    let mut tapes: Vec<_> = tape_bytes.iter().map(|tape| unpack(tape)).collect();
    let (key_mask, aux) = if is_picnic2(key) {
        picnic2::compute_aux(key, &mut tapes)
    } else {
        picnic3::compute_aux(key, inverses, &mut tapes)
    };
    let aux = pack(&aux, cheat == Some(Padded::Aux));

    let prefix: &[u8] = if key.set.name().ends_with("-ds") {
        &[0]
    } else {
        &[]
    };
    let commitments = (0..parties).map(|i| {
        let aux = if i == parties - 1 { &aux[..] } else { &[] };
        key.hash(&[prefix, &seeds.leaves()[i], aux, salt, &le16(t), &le16(i)])
    });
    let commitments: Vec<_> = commitments.collect();

    let masked_key = key_mask ^ &key.secret;
    let simulate = if is_picnic2(key) {
        picnic2::simulate
    } else {
        picnic3::simulate
    };
    let messages: Vec<_> = simulate(key, &masked_key, &tapes)
        .iter()
        .map(|bits| pack(bits, cheat == Some(Padded::Messages)))
        .collect();
    let masked_key = pack(&bools(&masked_key), cheat == Some(Padded::MaskedKey));
    Repetition {
        ch: key.hash(&[&commitments.concat()]),
        cv: key.hash(&[&masked_key, &messages.concat()]),
        seeds,
        tapes: tape_bytes,
        aux,
        commitments,
        masked_key,
        messages,
    }
}

/// Section 7.6. Returns `LC` and `LP`.
pub fn expand_challenge(key: &Key, digest: &[u8]) -> (Vec<usize>, Vec<usize>) {
    let (count, opened) = counts(key);
    let mut digest = digest.to_vec();
    let mut draw = |bound: usize, distinct: bool| {
        let mut list = Vec::new();
        while list.len() < opened {
            for chunk in unpack(&digest).chunks_exact(bound.next_power_of_two().ilog2() as usize) {
                let value = chunk
                    .iter()
                    .rev()
                    .fold(0, |value, &bit| 2 * value + usize::from(bit));
                if list.len() < opened && value < bound && !(distinct && list.contains(&value)) {
                    list.push(value);
                }
            }
            digest = key.hash(&[&[1], &digest]);
        }
        list
    };
    (draw(count, true), draw(parties(key), false))
}

/// `T` and `u`.
fn counts(key: &Key) -> (usize, usize) {
    if is_picnic2(key) {
        [(343, 27), (570, 39), (803, 50)][key.level]
    } else {
        [(250, 36), (419, 52), (601, 68)][key.level]
    }
}

fn is_picnic2(key: &Key) -> bool {
    key.set.name().starts_with("picnic2")
}

fn parties(key: &Key) -> usize {
    if is_picnic2(key) { 64 } else { 16 }
}
