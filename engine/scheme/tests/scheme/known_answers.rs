//! Published vectors, and digests of our own output that stand in when those are absent.

use std::collections::HashMap;
use std::path::PathBuf;

use picnic_scheme::hazmat::sign_deterministic;
use picnic_scheme::{ParameterSet, VerifyingKey};
use serde_json::Value;

use crate::support::{engines, notice, raw_keys, sha256};

/// The start of the SHA-256 of each set's signature of "pinned", under the key of seed 1.
const PINNED: &[(&str, &str)] = &[
    ("picnic3-l1-ds", "8a5d1f64b37e3bdfd714cfe57e3d7cbb"),
    ("picnic3-l3-ds", "a240d3fb29e0e16ebb575278c7451fe2"),
    ("picnic3-l5-ds", "9eb1fbb8ccb61e8b54532a22fb732261"),
    ("picnic-l1-fs", "72f8fd9a2041732328dffcd6c3f4ad8d"),
    ("picnic-l3-fs", "adc30b801e0e7fd8f963fb339682d07d"),
    ("picnic-l5-fs", "07669500f7e992fb5ab18dd065874ae9"),
    ("picnic-l1-ur", "6c1d87729d20fd373ece05b870422526"),
    ("picnic-l3-ur", "dd170a995237c389742508b87fcf36b9"),
    ("picnic-l5-ur", "68d27f8d25c5e80190b8952d97926291"),
    ("picnic-l1-full", "ff57e4861dc9b5497726d1bfd814e862"),
    ("picnic-l3-full", "5aacb61d228b4f55d58791711e1415b2"),
    ("picnic-l5-full", "19422c5a24f9024351fc5e30de72aab2"),
    ("picnic3-l1", "7b76b2dfe3e70e954d7bb5830260d2ce"),
    ("picnic3-l3", "11c642eb04cadc7cfb0d8c8235839499"),
    ("picnic3-l5", "eb2c7e4a0ced1c4bf139117d4d2a8e97"),
    ("picnic2-l1", "185933932222a0cd52546c674daba990"),
    ("picnic2-l3", "001c2470ff710ee3ec1f57699ea78ba4"),
    ("picnic2-l5", "b55781478a465845f0d618fc7c5f5f53"),
];

#[test]
fn signatures_have_their_pinned_digests_on_every_tier() {
    let keys: Vec<_> = ParameterSet::all()
        .map(|set| (set, raw_keys(set, 1).0))
        .collect();
    for engine in engines() {
        let digests: Vec<_> = (keys.iter())
            .map(|(set, key)| {
                sha256(
                    sign_deterministic(&engine, *set, key, b"pinned")
                        .unwrap()
                        .as_ref(),
                )
            })
            .collect();
        let found: Vec<_> = keys
            .iter()
            .zip(&digests)
            .map(|(key, hex)| (key.0.name(), &hex[..32]))
            .collect();
        assert_eq!(found, PINNED, "{}", engine.tier());
    }
}

#[test]
fn official_known_answers_match_on_every_tier() {
    let Some(folder) = vectors("the official known answers") else {
        return;
    };
    for set in ParameterSet::all().filter(|set| !set.name().ends_with("-ds")) {
        let record = official_record(&folder, set);
        let signature = &record["sm"][4 + record["msg"].len()..];
        let public = VerifyingKey::from_bytes_of(set, &record["pk"]).unwrap();
        assert_eq!(public.as_bytes(), public_of(&record["sk"]));
        check(set, &record["sk"], &record["msg"], &sha256(signature));
    }
}

#[test]
fn extra_vectors_match_on_every_tier() {
    let Some(folder) = vectors("the extra vectors") else {
        return;
    };
    let file = json(folder.join("checkpoints.json"));
    let mut checked = 0;
    for vector in file["extra_vectors"]["vectors"].as_array().unwrap() {
        let set = ParameterSet::from_name(text(&vector["set"])).unwrap();
        let key = &official_record(&folder, set)["sk"];
        check(
            set,
            key,
            &bytes(&vector["message"]),
            text(&vector["signature_sha256"]),
        );
        checked += 1;
    }
    assert_eq!(checked, 8);
}

#[test]
fn repaired_sets_match_their_vectors_on_every_tier() {
    let Some(folder) = vectors("the vectors of the repaired sets") else {
        return;
    };
    let file = json(folder.join("picnic3-ds.json"));
    let vectors = file["vectors"].as_array().unwrap();
    assert_eq!(vectors.len(), 12);
    for vector in vectors {
        let set = ParameterSet::from_name(text(&vector["set"])).unwrap();
        let key = bytes(&vector["private_key"]);
        let message = bytes(&vector["message"]);
        check(set, &key, &message, text(&vector["signature_sha256"]));
    }
}

fn check(set: ParameterSet, private_key: &[u8], message: &[u8], digest: &str) {
    let public = VerifyingKey::from_bytes_of(set, &public_of(private_key)).unwrap();
    for engine in engines() {
        let signature = sign_deterministic(&engine, set, private_key, message).unwrap();
        assert_eq!(
            sha256(signature.as_ref()),
            digest,
            "{set} on {}",
            engine.tier()
        );
        assert_eq!(
            engine.verify(&public, message, signature.as_ref()),
            Ok(()),
            "{set}"
        );
    }
}

fn public_of(private_key: &[u8]) -> Vec<u8> {
    [&private_key[..1], &private_key[1 + private_key.len() / 3..]].concat()
}

fn vectors(what: &str) -> Option<PathBuf> {
    let shared = std::env::var_os("PICNIC_SHARED_DIR").filter(|folder| !folder.is_empty());
    if shared.is_none() {
        notice(&format!("{what}, because PICNIC_SHARED_DIR is not set"));
    }
    Some(PathBuf::from(shared?).join("vectors"))
}

fn official_record(folder: &std::path::Path, set: ParameterSet) -> HashMap<String, Vec<u8>> {
    let stem = set.name().trim_start_matches("picnic-").replace('-', "_");
    let stem = if stem.starts_with("picnic2") {
        stem + "_fs"
    } else {
        stem
    };
    let file = std::fs::read_to_string(folder.join(format!("kats/kat_{stem}.txt"))).unwrap();
    (file.lines().filter_map(|line| line.split_once(" = ")))
        .filter(|(name, _)| ["msg", "pk", "sk", "sm"].contains(name))
        .map(|(name, value)| (name.to_owned(), hex::decode(value.trim()).unwrap()))
        .collect()
}

fn json(path: PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn bytes(value: &Value) -> Vec<u8> {
    hex::decode(text(value)).unwrap()
}
