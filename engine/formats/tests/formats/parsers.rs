//! No input makes a parser panic, and no change to a message verifies.

use std::sync::LazyLock;

use picnic_algorithms::pem_encode;
use picnic_formats::key_reference::KeyReference;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

static PARTY: LazyLock<Party> = LazyLock::new(|| Party::signer("ecdsa-p256"));
static JWS: LazyLock<String> = LazyLock::new(|| PARTY.jws());

/// One file for each parser.
static SAMPLES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let key = PARTY.key.public_key();
    let pem = pem_encode("CMS", &PARTY.cms());
    let body: Vec<_> = pem.lines().filter(|line| !line.starts_with('-')).collect();
    let headers = "Content-Type: application/pkcs7-mime\nContent-Transfer-Encoding: base64\n\n";
    let smime = headers.to_owned() + &body.join("\n");
    PARTY.verify(smime.as_bytes(), FILE).unwrap();
    let reference: KeyReference = "picnic:web?version=2".parse().unwrap();
    vec![
        PARTY.cms(),
        pem.into(),
        smime.into(),
        JWS.clone().into(),
        ssh::write(&key, None, "web").unwrap().into(),
        jwks::write(&[key], None).unwrap().to_string().into(),
        reference.to_der(),
    ]
});

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_and_signs_no_other(
        sample: Index,
        edits in prop::collection::vec((any::<Index>(), 0..4usize, prop::collection::vec(any::<u8>(), 0..4)), 1..4),
    ) {
        let mut file = sample.get(&SAMPLES).clone();
        for (place, removed, added) in edits {
            let start = place.index(file.len() - removed);
            file.splice(start..start + removed, added);
        }
        drop((jwks::read(&file), ssh::read(&file), KeyReference::from_der(&file)));
        prop_assert!(PARTY.verify(&file, b"another file").is_err());
    }

    #[test]
    fn no_character_of_a_jws_can_be_changed(place: Index, character in "[A-Za-z0-9_.=-]") {
        let mut token = JWS.clone();
        let place = place.index(token.len());
        token.replace_range(place..=place, &character);
        prop_assert_eq!(PARTY.verify(token.as_bytes(), FILE).is_ok(), token == *JWS);
    }

    #[test]
    fn a_uri_means_the_same_when_it_is_written_again(uri in r"(picnic:|PICNIC://)?[a-z?=/é]{0,6}(\?version=[0-9+-]{0,11})?") {
        if let Ok(reference) = uri.parse::<KeyReference>() {
            prop_assert_eq!(KeyReference::from_der(&reference.to_der()), Some(Ok(reference)));
        }
    }
}

#[test]
fn a_uri_names_a_key_and_perhaps_a_version() {
    let read = |uri: &str| {
        uri.parse::<KeyReference>()
            .map(|reference| reference.to_string())
    };
    assert_eq!(
        read("PICNIC://Web?version=02").unwrap(),
        "picnic:Web?version=2"
    );
    let long = format!("picnic:{}", "a".repeat(2000));
    for uri in [
        "web",
        "picnic:",
        "picnic:web?version=0",
        "picnic:web?v=1",
        "picnic:web?version=4294967296",
        &long,
    ] {
        assert_refused(read(uri), "write picnic:NAME");
    }
}
