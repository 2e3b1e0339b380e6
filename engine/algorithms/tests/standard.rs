//! The standard algorithms. The service's tests check them against OpenSSL.

#[path = "support/keys.rs"]
mod keys;

use std::io::Write;
use std::path::Path;

use picnic_algorithms::{Algorithm, Engine, Error, Inline, Prehash, PrivateKey, PublicKey};
use sha2::{Digest, Sha256};

use keys::key_of;

fn standards() -> impl Iterator<Item = Algorithm> {
    Algorithm::all().filter(|algorithm| !matches!(algorithm, Algorithm::Picnic(_)))
}

#[test]
fn each_signs_in_a_batch_beside_picnic_and_refuses_any_change() {
    let engine = Engine::best();
    let picnic = "picnic-l1-full".parse().unwrap();
    let keys: Vec<_> = standards()
        .flat_map(|one| [one, picnic])
        .map(key_of)
        .collect();
    assert_eq!(keys.len(), 28);
    let signatures = engine.sign_batch(
        &keys.iter().map(|key| (key, &b"m"[..])).collect::<Vec<_>>(),
        &Inline,
    );
    let signatures: Vec<_> = signatures.into_iter().map(Result::unwrap).collect();
    let public: Vec<_> = keys.iter().map(PrivateKey::public_key).collect();
    let items: Vec<_> = (0..28)
        .map(|n| {
            (
                &public[n],
                if n % 3 == 0 { &b"x"[..] } else { b"m" },
                &signatures[n][..],
            )
        })
        .collect();
    assert!(
        engine
            .verify_batch(&items, &Inline)
            .into_iter()
            .eq((0..28).map(|n| n % 3 != 0))
    );

    for (key, signature) in public.iter().zip(&signatures) {
        let algorithm = key.algorithm();
        assert!(signature.len() <= algorithm.max_signature_bytes());
        let mut flipped = signature.clone();
        flipped[signature.len() / 2] ^= 1;
        for wrong in [
            &flipped[..],
            &signature[1..],
            &[&signature[..], &[0]].concat(),
            &[],
        ] {
            assert!(!engine.verify(key, b"m", wrong), "{algorithm}");
        }
        for form in [key.to_raw(), key.to_der(), key.to_pem().into_bytes()] {
            assert_eq!(PublicKey::decode(&form, Some(algorithm)).as_ref(), Ok(key));
        }
        assert_eq!(key.to_raw().len(), algorithm.public_key_bytes());
    }
}

#[test]
fn all_but_ed25519_and_pkcs1_are_hedged() {
    for algorithm in standards().filter(|&algorithm| algorithm != Algorithm::SlhDsaShake128s) {
        let key = key_of(algorithm);
        let [first, second] = [(); 2].map(|()| Engine::best().sign(&key, b"").unwrap());
        assert_eq!(
            first == second,
            algorithm == Algorithm::Ed25519 || algorithm.name().starts_with("rsa-pkcs1"),
            "{algorithm}"
        );
    }
}

#[test]
fn a_prehashed_ecdsa_or_rsa_key_signs_the_digest_as_it_is() {
    let engine = Engine::best();
    for algorithm in ["ecdsa-p256", "ecdsa-p384", "rsa-pkcs1-2048", "rsa-pss-3072"]
        .map(|name| name.parse().unwrap())
    {
        let key = key_of(algorithm);
        let mut hasher = Prehash::usual_for(algorithm).hasher();
        hasher.update(b"m");
        let digest = hasher.finish();
        let signature = engine.sign(&key.clone().prehashed(), &digest).unwrap();
        assert!(engine.verify(&key.public_key(), b"m", &signature));
        assert!(engine.verify(&key.public_key().prehashed(), &digest, &signature));
        assert!(!engine.verify(&key.public_key(), &digest, &signature));
        assert!(matches!(
            engine.sign(&key.prehashed(), b"m"),
            Err(Error::Key(_))
        ));
    }
}

/// What is stored is the raw key, so each must give the same public key for good.
#[test]
fn raw_keys_keep_their_meaning() {
    let mut all = Sha256::new();
    // The self-test holds RSA to its raw keys.
    for algorithm in standards().filter(|one| one.rsa_padding().is_none()) {
        let key = PrivateKey::from_raw(algorithm, &vec![7; algorithm.private_key_bytes()]).unwrap();
        all.update(key.public_key().to_der());
        all.update(key.to_pem());
        assert!(PrivateKey::from_raw(algorithm, &[7; 31]).is_err());
    }
    assert_eq!(
        hex::encode(all.finalize()),
        "00580f765e1ee48e4d91350a2a4a32c639b0fff9c016b74b152f4751348bbdff"
    );
}

#[test]
fn importing_nists_ml_dsa_keys_gives_nists_public_keys() {
    let Some(shared) = std::env::var_os("PICNIC_SHARED_DIR").filter(|path| !path.is_empty()) else {
        // Past the test harness's capture.
        let notice = b"NOT RUN: NIST's ML-DSA keys, because PICNIC_SHARED_DIR is not set\n";
        return std::io::stderr().write_all(notice).unwrap();
    };
    let file = std::fs::read(Path::new(&shared).join("vectors/ml-dsa-keygen.json")).unwrap();
    let file: serde_json::Value = serde_json::from_slice(&file).unwrap();
    let engine = Engine::best();
    for algorithm in [Algorithm::MlDsa44, Algorithm::MlDsa65, Algorithm::MlDsa87] {
        let cases = file[algorithm.name()].as_array().unwrap();
        assert_eq!(cases.len(), 3);
        for case in cases {
            let field = |name: &str| hex::decode(case[name].as_str().unwrap()).unwrap();
            let public = PublicKey::from_raw(algorithm, &field("pk")).unwrap();
            for form in ["seed", "sk"] {
                let raw = PrivateKey::from_raw(algorithm, &field(form)).unwrap();
                let from_file = PrivateKey::decode(raw.to_pem().as_bytes()).unwrap();
                for key in [raw, from_file] {
                    assert_eq!(key.public_key(), public, "{form} of case {}", case["tcId"]);
                    assert!(engine.verify(&public, b"m", &engine.sign(&key, b"m").unwrap()));
                }
            }
        }
    }
}

#[test]
fn a_key_whose_halves_do_not_match_releases_nothing() {
    let key = PrivateKey::from_raw(Algorithm::SlhDsaShake128f, &[7; 64]).unwrap();
    assert_eq!(Engine::best().sign(&key, b""), Err(Error::Fault));
    assert!(PrivateKey::decode(key.to_pem().as_bytes()).is_err());
    for scalar in [[0; 32], [0xff; 32]] {
        assert!(PrivateKey::from_raw(Algorithm::EcdsaP256, &scalar).is_err());
    }
    assert!(PublicKey::from_raw(Algorithm::EcdsaP256, &[4; 65]).is_err());
}
