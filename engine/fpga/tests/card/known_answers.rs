//! Whole signatures through the RTL, byte for byte.

use std::io::Write;
use std::path::PathBuf;

use picnic_scheme::hazmat::{sign_deterministic, sign_deterministic_on};
use picnic_scheme::{Engine, ParameterSet, SigningKey, offload};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::{Counted, Simulator, builds};

fn set(build: &str, suffix: &str) -> ParameterSet {
    ParameterSet::from_name(&format!("picnic3-{}{suffix}", &build[..2])).unwrap()
}

fn sign(card: &Counted, set: ParameterSet, key: &[u8], message: &[u8]) -> Vec<u8> {
    let jobs = card.cycles.lock().unwrap().len();
    let signature = sign_deterministic_on(Engine::best(), Some(card), set, key, message).unwrap();
    assert!(card.cycles.lock().unwrap().len() > jobs);
    signature.into()
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn the_published_vectors_match() {
    let Some(shared) = std::env::var_os("PICNIC_SHARED_DIR").filter(|folder| !folder.is_empty())
    else {
        let notice =
            b"NOT RUN: the card's published vectors, because PICNIC_SHARED_DIR is not set\n";
        return std::io::stderr().write_all(notice).unwrap();
    };
    let read =
        |name: &str| std::fs::read_to_string(PathBuf::from(&shared).join("vectors").join(name));
    let repaired: Value = serde_json::from_str(&read("picnic3-ds.json").unwrap()).unwrap();
    for build in builds() {
        let card = Simulator::new(&build, "").link();
        let official = read(&format!("kats/kat_picnic3_{}.txt", &build[..2])).unwrap();
        let [key, message, signed] = ["sk = ", "msg = ", "sm = "].map(|name| {
            let line = official.lines().find_map(|line| line.strip_prefix(name));
            hex::decode(line.unwrap().trim()).unwrap()
        });
        assert!(sign(&card, set(&build, ""), &key, &message) == signed[4 + message.len()..]);

        let set = set(&build, "-ds");
        let vectors = repaired["vectors"].as_array().unwrap();
        for vector in vectors.iter().filter(|vector| vector["set"] == set.name()) {
            let [key, message, digest] = ["private_key", "message", "signature_sha256"]
                .map(|field| hex::decode(vector[field].as_str().unwrap()).unwrap());
            assert_eq!(Sha256::digest(sign(&card, set, &key, &message))[..], digest);
        }
        assert_eq!(card.cycles.lock().unwrap().len(), 5);
    }
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn under_seeded_stalls_jobs_back_to_back_match_the_cpu_in_both_modes() {
    for build in builds() {
        for (seed, stalls) in [(1, 10), (2, 60)] {
            let card = Simulator::new(&build, &format!("--seed {seed} --stalls {stalls}")).link();
            assert!(offload::passes_self_test(
                Engine::best(),
                &card,
                set(&build, "-ds")
            ));
            let mut key = SigningKey::generate(set(&build, "-ds")).unwrap().to_bytes();
            std::thread::scope(|scope| {
                for set in ["-ds", "", "-ds"].map(|suffix| set(&build, suffix)) {
                    key[0] = set.identifier();
                    let card = &card;
                    let key = key.clone();
                    scope.spawn(move || {
                        let expected = sign_deterministic(Engine::best(), set, &key, b"m").unwrap();
                        assert!(sign(card, set, &key, b"m") == expected.as_ref(), "{set}");
                    });
                }
            });
        }
    }
}

/// Simulated cycles, which do not depend on the host's speed.
#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn jobs_back_to_back_take_their_documented_cycles() {
    for build in builds() {
        let card = Simulator::new(&build, "").link();
        let key = SigningKey::generate(set(&build, "-ds")).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| offload::sign(Engine::best(), &card, &key, b"").unwrap());
            }
        });
        let (engines, documented) = match &*build {
            "l1" => (1, 13_450),
            "l1x2" => (2, 6_950),
            "l3" => (1, 43_500),
            _ => (1, 62_150),
        };
        assert_eq!(card.link.engines, engines);
        for cycles in card.cycles.into_inner().unwrap() {
            println!("{build}: {cycles} cycles");
            assert!(cycles.abs_diff(documented) < 50, "{build}: {cycles}");
        }
    }
}
