//! The vectors in `docs/ds-vectors.json`. `docs/ds-specification.md` describes their fields.

use std::fs;
use std::path::Path;

use picnic_lowmc::{Bits, LowMc, Matrix};
use picnic_scheme::hazmat::sign_deterministic;
use picnic_scheme::{Error, ParameterSet, SigningKey, VerifyingKey};
use serde_json::{Value, json};

use crate::plain::kkw::{Committed, expand_challenge};
use crate::plain::{Key, Padded, Seeding};
use crate::support::{engines, random_bytes, rng, sha256, sign_seeded};

const KEY_SEED: u64 = 0xd5;
const HEDGE_SEED: u64 = 0xd6;
const LAST_PARTY: usize = 15;

#[test]
fn the_committed_file_is_what_the_plain_prover_and_the_engine_make() {
    let rebuilt = json!({
        "format": 1,
        "valid": [
            // Node 62 has one child, and is revealed as it is.
            valid(ParameterSet::Picnic3L1Ds, |_, seed_nodes| seed_nodes.contains(&62)),
            // Node 464 gives way to its only child, the final leaf.
            valid(ParameterSet::Picnic3L3Ds, |opened, seed_nodes| {
                seed_nodes.contains(&929) && !opened.contains(&418)
            }),
            // The final leaf's path has both kinds of Merkle node with one child.
            valid(ParameterSet::Picnic3L5Ds, |opened, _| opened.contains(&600)),
        ],
        "invalid": invalid(),
    });
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/ds-vectors.json");
    let committed = fs::read(path).unwrap_or_default();
    // Values are compared, not text: the order of fields depends on serde_json's features.
    if serde_json::from_slice::<Value>(&committed).ok().as_ref() != Some(&rebuilt) {
        let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ds-vectors.json");
        fs::write(&copy, layout(&rebuilt)).unwrap();
        panic!("docs/ds-vectors.json differs from {}", copy.display());
    }
}

/// The vector of the first numbered message that hides the last party somewhere, and whose opened
/// repetitions and revealed seed nodes are `wanted`.
fn valid(set: ParameterSet, wanted: fn(&[usize], &[usize]) -> bool) -> Value {
    let key = Key::generate(set, &mut rng(KEY_SEED + u64::from(set.identifier())));
    let (message, committed, digest, opened, hidden) = (0..100)
        .find_map(|number| {
            let message = format!("{} vector {number}", set.name()).into_bytes();
            let committed = Committed::new(&key, &message, Seeding::Deterministic, None);
            let digest = committed.challenge_digest(&key, &committed.merkle.nodes[0], &message);
            let (opened, hidden) = expand_challenge(&key, &digest);
            let seed_nodes = committed.initial_seeds.seed_cover(&opened);
            (hidden.contains(&LAST_PARTY) && wanted(&opened, &seed_nodes))
                .then_some((message, committed, digest, opened, hidden))
        })
        .unwrap();

    let signature = key.sign(&message, Seeding::Deterministic, None).bytes;
    assert_engine_signs(&key, &message, &signature);
    assert_verdict(&key, &message, &signature, Ok(()));

    // A verifier can compute both traced parties in both traced repetitions.
    let unopened = (1..).find(|t| !opened.contains(t)).unwrap();
    let (&replayed, _) = (opened.iter().zip(&hidden))
        .find(|(_, party)| ![0, LAST_PARTY].contains(party))
        .unwrap();
    json!({
        "set": set.name(),
        "private_key": hex::encode(key.private_bytes()),
        "public_key": hex::encode(key.public_bytes()),
        "message": hex::encode(&message),
        "lowmc_first_row": hex::encode(&rows(&key.cipher.rounds()[0].linear)[0]),
        "lowmc_sha256": constants_sha256(key.cipher),
        "salt": hex::encode(&committed.salt),
        "root_seed": hex::encode(&committed.initial_seeds.nodes[0]),
        "unopened_repetition": repetition(&committed, unopened),
        "opened_repetition": repetition(&committed, replayed),
        "merkle_root": hex::encode(&committed.merkle.nodes[0]),
        "challenge_digest": hex::encode(digest),
        "opened_repetitions": opened,
        "hidden_parties": hidden,
        "seed_nodes": committed.initial_seeds.seed_cover(&opened),
        "merkle_nodes": committed.merkle.merkle_cover(&opened),
        "hedged": hedged(&key, &message),
        "signature": hex::encode(signature),
    })
}

fn repetition(committed: &Committed, t: usize) -> Value {
    let repetition = &committed.repetitions[t];
    let party = |i: usize| {
        json!({
            "seed": hex::encode(&repetition.seeds.leaves()[i]),
            "tape_start": hex::encode(&repetition.tapes[i][..32]),
            "commitment": hex::encode(&repetition.commitments[i]),
            "msgs": hex::encode(&repetition.messages[i]),
        })
    };
    json!({
        "t": t,
        "seed": hex::encode(&committed.initial_seeds.leaves()[t]),
        "party_0": party(0),
        "party_15": party(LAST_PARTY),
        "aux": hex::encode(&repetition.aux),
        "masked_key": hex::encode(&repetition.masked_key),
        "ch": hex::encode(&repetition.ch),
        "cv": hex::encode(&repetition.cv),
    })
}

fn hedged(key: &Key, message: &[u8]) -> Value {
    let random = random_bytes(&mut rng(HEDGE_SEED), 2 * key.seed_bytes());
    let signature = key.sign(message, Seeding::Hedged(&random), None).bytes;
    let signer = SigningKey::from_bytes(&key.private_bytes()).unwrap();
    for engine in engines() {
        let made = sign_seeded(&engine, &signer, message, HEDGE_SEED);
        assert!(made == signature, "{} on {}", key.set, engine.tier());
    }
    assert_verdict(key, message, &signature, Ok(()));
    json!({
        "random": hex::encode(random),
        "salt": hex::encode(&signature[2 * key.seed_bytes()..][..32]),
        "signature_sha256": sha256(&signature),
    })
}

/// Signatures that each break one rule, and are otherwise consistent.
fn invalid() -> Value {
    const MESSAGE: &[u8] = b"picnic3-l1-ds must refuse this";
    let key_of = |set| Key::generate(set, &mut rng(KEY_SEED));
    let sign = |key: &Key, cheat| key.sign(MESSAGE, Seeding::Deterministic, cheat).bytes;
    let key = key_of(ParameterSet::Picnic3L1Ds);
    assert_verdict(&key, MESSAGE, &sign(&key, None), Ok(()));

    let mut impostor = key_of(key.set);
    impostor.secret ^= &Bits::from_fn(key.secret.len(), |bit| bit == 0);

    let unrepaired = key_of(ParameterSet::Picnic3L1);
    assert_eq!(unrepaired.private_bytes()[1..], key.private_bytes()[1..]);
    let leaky = sign(&unrepaired, None);
    assert_engine_signs(&unrepaired, MESSAGE, &leaky);
    assert_verdict(&unrepaired, MESSAGE, &leaky, Ok(()));

    let cases = [
        ("wrong_secret", sign(&impostor, None)),
        ("unrepaired_commitments", leaky),
        ("masked_key_padding", sign(&key, Some(Padded::MaskedKey))),
    ];
    Value::from_iter(cases.map(|(reason, signature)| {
        assert_verdict(&key, MESSAGE, &signature, Err(Error::InvalidSignature));
        json!({
            "set": key.set.name(),
            "reason": reason,
            "public_key": hex::encode(key.public_bytes()),
            "message": hex::encode(MESSAGE),
            "signature": hex::encode(signature),
        })
    }))
}

#[track_caller]
fn assert_engine_signs(key: &Key, message: &[u8], expected: &[u8]) {
    for engine in engines() {
        let made = sign_deterministic(&engine, key.set, &key.private_bytes(), message).unwrap();
        assert!(
            made.as_ref() == expected,
            "{} on {}",
            key.set,
            engine.tier()
        );
    }
}

#[track_caller]
fn assert_verdict(key: &Key, message: &[u8], signature: &[u8], expected: Result<(), Error>) {
    let public = VerifyingKey::from_bytes_of(key.set, &key.public_bytes()).unwrap();
    for engine in engines() {
        let verdict = engine.verify(&public, message, signature);
        assert_eq!(verdict, expected, "{} on {}", key.set, engine.tier());
    }
}

/// Hashes the constants in the order in which they are drawn.
fn constants_sha256(cipher: &LowMc) -> String {
    let rounds = cipher.rounds();
    let vectors = (rounds.iter().flat_map(|round| rows(&round.linear)))
        .chain(rounds.iter().map(|round| round.constant.to_bytes()))
        .chain(rows(cipher.whitening()))
        .chain(rounds.iter().flat_map(|round| rows(&round.key_matrix)));
    sha256(&vectors.flatten().collect::<Vec<_>>())
}

fn rows(matrix: &Matrix) -> Vec<Vec<u8>> {
    (0..matrix.rows())
        .map(|row| Bits::from_fn(matrix.columns(), |column| matrix.get(row, column)).to_bytes())
        .collect()
}

/// Indented JSON, with each list of numbers on one line.
fn layout(value: &Value) -> String {
    let mut text = String::new();
    for line in serde_json::to_string_pretty(value).unwrap().lines() {
        let bare = line.trim_start();
        let is_number = bare.starts_with(|c: char| c.is_ascii_digit());
        let ends_numbers = text.trim_end().ends_with(|c: char| c.is_ascii_digit());
        if is_number || (ends_numbers && bare.starts_with(']')) {
            text.pop();
            text.push_str(bare);
        } else {
            text.push_str(line);
        }
        text.push('\n');
    }
    text
}
