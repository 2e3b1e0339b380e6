//! JWS and key sets.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL;
use picnic_algorithms::Algorithm;
use serde_json::json;

use super::*;

const NAMED: [&str; 6] = [
    "ecdsa-p256",
    "ecdsa-p384",
    "ed25519",
    "ml-dsa-44",
    "ml-dsa-65",
    "ml-dsa-87",
];

/// A JWS whose signature is right for whatever its header says.
fn with_header(party: &Party, header: &str) -> Vec<u8> {
    let body = format!("{}.{}", BASE64URL.encode(header), BASE64URL.encode(FILE));
    format!("{body}.{}", BASE64URL.encode(party.sign(body.as_bytes()))).into()
}

fn keys_of(set: &str) -> Vec<picnic_algorithms::PublicKey> {
    let keys = jwks::read(set.as_bytes()).unwrap().unwrap();
    keys.into_iter().map(|(key, _)| key).collect()
}

#[test]
fn an_algorithm_is_written_only_if_it_has_a_name() {
    for algorithm in Algorithm::all().filter(|algorithm| !algorithm.is_insecure()) {
        let party = Party::signer(algorithm.name());
        let keys = [party.key.public_key()];
        let line = ssh::write(&keys[0], None, "a comment");
        match NAMED[..3].contains(&algorithm.name()) || algorithm.name().starts_with("rsa-pkcs1") {
            true => assert_eq!(
                ssh::read(line.unwrap().as_bytes()).unwrap().unwrap(),
                keys[0]
            ),
            false => assert_refused(line, "no registered name"),
        }
        if !NAMED.contains(&algorithm.name()) && algorithm.rsa_padding().is_none() {
            assert_refused(jwks::write(&keys, None), "no registered name");
            assert_refused(
                JwsSigner::new(&keys[0], None, Vec::new()),
                "no registered name",
            );
            continue;
        }
        let set = jwks::write(&keys, None).unwrap().to_string();
        assert_eq!(keys_of(&set), keys);
        let pasted = format!("\u{feff}Our keys:\r\n```json\r\n{set}\r\n```");
        assert_eq!(keys_of(&pasted), keys);
        let token = party.jws();
        assert_eq!(party.verify(token.as_bytes(), FILE).unwrap(), "CN=Signer");
        assert_refused(
            party.verify_with_key(token.as_bytes(), b""),
            "not the one that was signed",
        );
    }
}

#[test]
fn a_prehash_must_leave_the_signature_as_jose_defines_it() {
    for (algorithm, prehash, has_name) in [
        ("ecdsa-p256", "sha256", true),
        ("ecdsa-p256", "sha512", false),
        ("rsa-pkcs1-2048", "sha384", true),
        ("rsa-pss-2048", "sha512", true),
        ("ed25519", "sha512", false),
        ("ml-dsa-44", "sha512", false),
    ] {
        let (key, prehash) = (
            new_key(algorithm).public_key(),
            Some(prehash.parse().unwrap()),
        );
        assert_eq!(JwsSigner::new(&key, prehash, Vec::new()).is_ok(), has_name);
        assert_eq!(jwks::write(&[key], prehash).is_ok(), has_name);
    }
}

#[test]
fn a_header_must_name_the_algorithm_of_the_key() {
    let party = Party::signer("ed25519");
    let verify = |header| party.verify_with_key(&with_header(&party, header), FILE);
    verify(r#"{"alg":"EdDSA"}"#).unwrap();
    verify(r#"{"alg":"Ed25519","kid":7,"typ":"JWT"}"#).unwrap();
    for (header, cause) in [
        (r#"{"alg":"none"}"#, "not accepted"),
        (r#"{"alg":"HS256"}"#, "not accepted"),
        (r#"{"alg":"eddsa"}"#, "not accepted"),
        (
            r#"{"alg":"ES256"}"#,
            "names ecdsa-p256, but the key is ed25519",
        ),
        (r#"{"alg":"none","alg":"EdDSA"}"#, "damaged"),
        (r#"["EdDSA"]"#, "damaged"),
        ("{}", "damaged"),
        (r#"{"alg":"EdDSA","crit":["b64"],"b64":false}"#, "critical"),
    ] {
        assert_refused(verify(header), cause);
    }
    let unsigned = format!(
        "{}.{}.",
        BASE64URL.encode(r#"{"alg":"none"}"#),
        BASE64URL.encode(FILE)
    );
    assert_refused(
        party.verify_with_key(unsigned.as_bytes(), FILE),
        "not accepted",
    );
}

#[test]
fn an_ecdsa_signature_has_one_length() {
    let party = Party::signer("ecdsa-p256");
    let token = party.jws();
    let (body, signature) = token.rsplit_once('.').unwrap();
    let signature = BASE64URL.decode(signature).unwrap();
    let padded = [&[0], &signature[..32], &[0], &signature[32..]].concat();
    for other in [padded, party.sign(body.as_bytes())] {
        let token = format!("{body}.{}", BASE64URL.encode(other));
        assert_refused(party.verify_with_key(token.as_bytes(), FILE), "not valid");
    }
}

#[test]
fn a_jws_may_be_saved_as_any_text() {
    let party = Party::signer("ed25519");
    let token = party.jws();
    let saved = format!("\u{feff}{}\r\n  {}\r\n", &token[..50], &token[50..]);
    party.verify(saved.as_bytes(), FILE).unwrap();
    let utf16: Vec<_> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
    party.verify(&utf16, FILE).unwrap();
}

#[test]
fn a_key_is_used_only_as_its_set_allows() {
    let key = new_key("ed25519").public_key();
    let entry = jwks::write(std::slice::from_ref(&key), None).unwrap()["keys"][0].take();
    let read = |name: &str, value| {
        let mut entry = entry.clone();
        entry[name] = value;
        jwks::read(entry.to_string().as_bytes())
    };
    assert_eq!(
        read("key_ops", json!(["verify"])).unwrap().unwrap(),
        [(key, None)]
    );
    for (name, value) in [
        ("use", json!("enc")),
        ("key_ops", json!(["deriveKey"])),
        ("alg", json!("ES256")),
        ("crv", json!("X25519")),
    ] {
        assert_refused(read(name, value), "no JWK for signatures");
    }
    assert_refused(read("x", json!("AAAA")), "not a valid ed25519 key");
    assert_refused(read("keys", json!(vec![&entry; 1001])), "over 1000 keys");
}

#[test]
fn a_payload_is_held_only_up_to_its_limit() {
    let party = Party::signer("ed25519");
    let (_, mut content) = open(party.jws().as_bytes(), b"").unwrap();
    content.update(&vec![0; MAX_PAYLOAD_BYTES]).unwrap();
    assert_refused(content.update(b"x"), "is over");

    let signer = JwsSigner::new(&party.key.public_key(), None, Vec::new()).unwrap();
    for limit in 1000..1004 {
        assert!(
            signer
                .begin(&vec![0; signer.max_payload_bytes(limit)])
                .body
                .len()
                <= limit
        );
    }
}

#[test]
fn an_rsa_key_verifies_only_its_own_padding() {
    let [pkcs1, pss] = ["rsa-pkcs1-2048", "rsa-pss-2048"].map(Party::signer);
    for (signer, other) in [(&pkcs1, &pss), (&pss, &pkcs1)] {
        for message in [signer.jws().into_bytes(), signer.cms()] {
            signer.verify_with_key(&message, FILE).unwrap();
            assert_refused(
                other.verify_with_key(&message, FILE),
                "that the key is not for",
            );
        }
    }
    let mislabelled = with_header(&pss, r#"{"alg":"RS256"}"#);
    assert_refused(pkcs1.verify_with_key(&mislabelled, FILE), "not valid");

    let both = [pkcs1.key.public_key(), pss.key.public_key()];
    let mut set = jwks::write(&both[1..], None).unwrap();
    set["keys"][0].as_object_mut().unwrap().remove("alg");
    assert_eq!(keys_of(&set.to_string()), both);
    set["keys"][0]["n"] = BASE64URL.encode([0xff; 128]).into();
    assert_refused(jwks::read(set.to_string().as_bytes()), "2048, 3072 or 4096");
}
