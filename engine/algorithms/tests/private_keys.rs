//! Private key files, in the clear and wrapped.

use std::sync::LazyLock;

use picnic_algorithms::{
    Algorithm, KeyTerms, Prehash, PrivateKey, PrivateKeyError, UnwrappingKey, WrapError,
    WrappingKey, pem_contents,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::{Digest, Sha256};

static KEY: LazyLock<PrivateKey> =
    LazyLock::new(|| PrivateKey::generate("picnic-l1-fs".parse().unwrap()).unwrap());
static RECIPIENT: LazyLock<UnwrappingKey> = LazyLock::new(|| UnwrappingKey::derive(&[7; 32]));
static WRAPPED: LazyLock<Vec<u8>> = LazyLock::new(|| wrapped(&KEY, KeyTerms::default()));

fn der(key: &PrivateKey) -> Vec<u8> {
    pem_contents(key.to_pem().as_bytes(), "PRIVATE KEY")
        .unwrap()
        .to_vec()
}

fn wrapped(key: &PrivateKey, terms: KeyTerms) -> Vec<u8> {
    let recipient = WrappingKey::decode(RECIPIENT.wrapping_key().to_pem().as_bytes()).unwrap();
    pem_contents(
        recipient.wrap(key, terms).unwrap().as_bytes(),
        "PICNIC WRAPPED KEY",
    )
    .unwrap()
    .to_vec()
}

#[test]
fn exported_keys_have_exact_lengths_and_read_back() {
    // The length of an RSA key varies, and `rsa.rs` reads those back.
    let has_one_length = |one: &Algorithm| !one.is_insecure() && one.rsa_padding().is_none();
    for algorithm in Algorithm::all().filter(has_one_length) {
        let key = PrivateKey::generate(algorithm).unwrap();
        let raw = key.to_raw();
        let der = der(&key);
        let framing = match algorithm {
            // The OID of a `-ds` set is 25 bytes longer, and L5 then needs a long-form length.
            _ if algorithm.name().ends_with("-ds") => 50 + usize::from(raw.len() > 79),
            Algorithm::Picnic(_) => 25,
            Algorithm::Ed25519 => 16,
            Algorithm::SlhDsaShake128s | Algorithm::SlhDsaShake128f => 20,
            Algorithm::EcdsaP256 => 47,
            Algorithm::EcdsaP384 => 41,
            _ => 22,
        };
        assert_eq!(
            (raw.len(), der.len()),
            (algorithm.private_key_bytes(), raw.len() + framing),
            "{algorithm}"
        );
        assert!(der.windows(raw.len()).any(|bytes| *bytes == **raw));
        let saved = format!(
            "\u{feff}Bag Attributes\r\n{}",
            key.to_pem().replace('\n', "\r\n")
        );
        let bare = matches!(algorithm, Algorithm::Picnic(_)).then_some(&raw[..]);
        for file in [&der, saved.as_bytes()].into_iter().chain(bare) {
            assert_eq!(PrivateKey::decode(file).unwrap().to_raw(), raw);
        }

        let terms = KeyTerms::new(Some(Prehash::Sha512), true);
        let wrapped = wrapped(&key, terms);
        assert_eq!(wrapped.len(), 19 + 1120 + der.len() + 16);
        let (opened, bound) = RECIPIENT.open(&wrapped).unwrap();
        assert_eq!((opened.to_raw(), bound), (raw, terms));
    }
}

#[test]
fn the_layouts_are_bouncy_castles_and_the_documented_one() {
    assert_eq!(
        hex::encode(&der(&KEY)[..25]),
        "3048020100300e060c2b0601040181b01a0206010104330431"
    );
    let public = pem_contents(
        RECIPIENT.wrapping_key().to_pem().as_bytes(),
        "PICNIC WRAPPING KEY",
    )
    .unwrap();
    assert_eq!(public.len(), 1184 + 32);
    assert_eq!(
        WRAPPED[..19],
        [b"PICNICWK\x01\x00\x00", &Sha256::digest(&public)[..8]].concat()
    );
}

#[test]
fn pkcs8_is_read_as_other_libraries_write_it() {
    let key = PrivateKey::from_raw(Algorithm::Ed25519, &[7; 32]).unwrap();
    let public = hex::encode(key.public_key().to_raw());
    let secret = format!("04220420{}", "07".repeat(32));
    let (plain, with_null) = ("300506032b6570", "300706032b65700500");
    let key_usage = "a00d300b0603551d0f310403020780".to_owned();
    let read = |version: u8, algorithm: &str, rest: &str| {
        let fields = hex::decode(format!("0201{version:02x}{algorithm}{secret}{rest}")).unwrap();
        let file = [&[0x30, fields.len() as u8][..], &fields].concat();
        PrivateKey::decode(&file).map(|read| read.to_raw())
    };
    for (version, algorithm, rest) in [
        (0, with_null, String::new()),
        (0, plain, key_usage.clone()),
        (1, plain, String::new()),
        (0, plain, format!("812100{public}")),
        (1, plain, format!("{key_usage}812100{public}")),
        (1, plain, format!("a123032100{public}")),
    ] {
        assert_eq!(read(version, algorithm, &rest), Ok(key.to_raw()), "{rest}");
    }
    for tag in ["812100", "a123032100"] {
        assert!(read(1, plain, &format!("{tag}{}", "09".repeat(32))).is_err());
    }
}

#[test]
fn a_file_of_another_kind_is_named_for_what_it_is() {
    let encrypted = hex::decode("3012300b06092a864886f70d01050d0403010203").unwrap();
    let x25519 = hex::decode(format!(
        "302e020100300506032b656e04220420{}",
        "07".repeat(32)
    ))
    .unwrap();
    for (file, cause) in [
        (
            KEY.public_key().to_pem().into_bytes(),
            "\"PUBLIC KEY\" block",
        ),
        (KEY.public_key().to_der(), "a public key"),
        (
            KEY.to_pem()
                .replace("PRIVATE", "ENCRYPTED PRIVATE")
                .into_bytes(),
            "password",
        ),
        (encrypted, "password"),
        (x25519, "1.3.101.110"),
    ] {
        let error = PrivateKey::decode(&file).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
    assert_eq!(
        UnwrappingKey::generate()
            .unwrap()
            .open(&WRAPPED)
            .unwrap_err(),
        WrapError::OtherRecipient
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_change_to_a_key_file_is_refused(place: prop::sample::Index, change in 1..=255u8) {
        let mut der = der(&KEY);
        let mut wrapped = WRAPPED.clone();
        prop_assert!(RECIPIENT.open(&wrapped[..place.index(wrapped.len())]).is_err());
        *place.get_mut(&mut der) ^= change;
        *place.get_mut(&mut wrapped) ^= change;
        prop_assert!(matches!(PrivateKey::decode(&der), Err(PrivateKeyError::Malformed(_) | PrivateKeyError::UnknownOid(_) | PrivateKeyError::Key(_))));
        prop_assert!(RECIPIENT.open(&wrapped).is_err());
    }
}

/// Never make the fixture again: it stands for the files that users have kept.
#[test]
fn a_cas_key_in_format_2_opens_and_cannot_be_passed_off_as_format_1() {
    let file = include_bytes!("fixtures/format-2.wrapped");
    let (key, terms) = RECIPIENT.open(file).unwrap();
    assert_eq!(key.algorithm(), Algorithm::Ed25519);
    assert_eq!(*key.to_raw(), [9; 32]);
    assert_eq!(terms, KeyTerms::new(None, true).ca_only(true));

    const FORMAT: usize = 8;
    let mut bytes = pem::parse(file).unwrap().into_contents();
    assert_eq!(bytes[FORMAT], 2);
    assert_eq!(WRAPPED[FORMAT], 1);
    bytes[FORMAT] = 1;
    assert_eq!(RECIPIENT.open(&bytes).unwrap_err(), WrapError::Damaged);
    bytes[FORMAT] = 3;
    assert_eq!(
        RECIPIENT.open(&bytes).unwrap_err(),
        WrapError::LaterFormat(3)
    );
}
