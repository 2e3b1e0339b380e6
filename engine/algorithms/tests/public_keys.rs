//! Reading and writing public keys.

use picnic_algorithms::{Algorithm, DecodeError, MAX_KEY_FILE_BYTES, PrivateKey, PublicKey};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn key_of(algorithm: Algorithm, fill: u8) -> PublicKey {
    let Algorithm::Picnic(set) = algorithm else {
        unreachable!()
    };
    let mut raw = vec![fill; set.public_key_bytes()];
    raw[0] = set.identifier();
    raw[set.public_key_bytes() / 2] = 0x80;
    *raw.last_mut().unwrap() = 0x80;
    PublicKey::decode(&raw, Some(algorithm)).unwrap()
}

fn key(name: &str) -> PublicKey {
    key_of(name.parse().unwrap(), 0xab)
}

fn decode(bytes: impl AsRef<[u8]>) -> Result<PublicKey, DecodeError> {
    PublicKey::decode(bytes.as_ref(), None)
}

#[test]
fn every_form_reads_back() {
    for algorithm in Algorithm::all().filter(|algorithm| matches!(algorithm, Algorithm::Picnic(_)))
    {
        let key = key_of(algorithm, 0x2d);
        for bytes in [key.to_raw(), key.to_der(), key.to_pem().into_bytes()] {
            assert_eq!(
                PublicKey::decode(&bytes, Some(algorithm)).as_ref(),
                Ok(&key)
            );
        }
    }
}

#[test]
fn a_raw_key_that_happens_to_be_text_reads() {
    let raw = [&b"\x0b"[..], &[b'a'; 48]].concat();
    assert_eq!(decode(&raw).unwrap().to_raw(), raw);
}

#[test]
fn der_has_bouncy_castles_layout_and_our_oids() {
    for (name, header) in [
        (
            "picnic-l1-fs",
            "3036300e060c2b0601040181b01a020601010324000421",
        ),
        (
            "picnic3-l1",
            "3038300e060c2b0601040181b01a020601070326000423",
        ),
        (
            "picnic3-l1-ds",
            "305130270625\
             2a864886f71401be40937a82931f81cf1a83ee4b81874b82a92a87abaf0582b1ab74018107\
             0326000423",
        ),
    ] {
        let key = key(name);
        assert_eq!(
            hex::encode(key.to_der()),
            header.to_owned() + &hex::encode(key.to_raw())
        );
    }
}

#[test]
fn bouncy_castles_own_file_reads_and_is_written_back_unchanged() {
    let Some(shared) = std::env::var_os("PICNIC_SHARED_DIR").filter(|folder| !folder.is_empty())
    else {
        let notice = b"NOT RUN: Bouncy Castle's public key, because PICNIC_SHARED_DIR is not set\n";
        return std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
    };
    let file =
        std::fs::read_to_string(std::path::Path::new(&shared).join("x509/picnicl1fs-pub.pem"))
            .unwrap();
    let key = decode(&file).unwrap();
    assert_eq!(
        (key.algorithm().name(), key.to_pem()),
        ("picnic-l1-fs", file)
    );
}

#[test]
fn pem_as_people_save_it_gives_the_same_key() {
    let key = key("picnic3-l5-ds");
    let pem = key.to_pem();
    let certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for variant in [
        pem.replace('\n', "\r\n"),
        pem.replace('\n', "\r"),
        pem.replace('\n', "\n\n"),
        pem.replace('\n', " \t\n    "),
        pem.replace('\n', ""),
        pem.replace('\n', " "),
        pem.replace("BEGIN PUBLIC KEY", "begin public key")
            .replace("END PUBLIC KEY", "End Public Key"),
        format!("\u{feff}{pem}"),
        format!("0 is the key of Zoë:\n\n{pem}\nRegards"),
        format!("{certificate}{pem}{pem}"),
    ] {
        assert_eq!(decode(&variant).as_ref(), Ok(&key), "{variant:?}");
    }
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<_> = format!("\u{feff}{pem}")
            .encode_utf16()
            .flat_map(unit)
            .collect();
        assert_eq!(decode(utf16).as_ref(), Ok(&key));
    }
}

#[test]
fn each_kind_of_bad_file_has_its_own_error() {
    let key = key("picnic3-l1");
    let pem = key.to_pem();
    let der = hex::encode(key.to_der());
    let from_hex = |text: String| decode(hex::decode(text).unwrap());

    assert!(matches!(decode(""), Err(DecodeError::Raw(_))));
    assert_eq!(decode(hex::encode(key.to_raw())), Err(DecodeError::NoPem));
    assert_eq!(decode(&pem[..pem.len() - 10]), Err(DecodeError::NoPem));
    assert!(matches!(
        decode(pem.replace("MD", "M!")),
        Err(DecodeError::Pem(_))
    ));
    assert_eq!(
        decode(pem.replace("PUBLIC", "PRIVATE")),
        Err(DecodeError::WrongLabel("PRIVATE KEY".into()))
    );
    assert_eq!(
        decode(pem + &key_of(key.algorithm(), 1).to_pem()),
        Err(DecodeError::Several)
    );
    assert!(matches!(
        decode([key.to_raw(), vec![0]].concat()),
        Err(DecodeError::Raw(_))
    ));

    let raw = hex::encode(key.to_raw());
    for malformed in [
        format!("{der}00"),
        der[..der.len() - 2].to_owned(),
        der.replace("02060107", "02060108"),
        format!("303a3010060c2b0601040181b01a0206010705000326000423{raw}"),
        format!("3036300e060c2b0601040181b01a02060107032400{raw}"),
    ] {
        assert!(
            matches!(from_hex(malformed.clone()), Err(DecodeError::Der(_))),
            "{malformed}"
        );
    }
    let open_quantum_safe = format!("3035300d060b2b06010401823759020115032400{raw}");
    assert_eq!(
        from_hex(open_quantum_safe),
        Err(DecodeError::OpenQuantumSafe)
    );
    let ed448 = format!("3043300506032b6571033a00{}", "ab".repeat(57));
    assert_eq!(
        from_hex(ed448),
        Err(DecodeError::UnknownOid("1.3.101.113".into()))
    );

    let other = "picnic3-l1-ds".parse().ok();
    assert!(matches!(
        PublicKey::decode(&key.to_der(), other),
        Err(DecodeError::Raw(_))
    ));
}

#[test]
fn the_size_limit_is_exact() {
    let key = key("picnic3-l1-ds");
    let mut file = key.to_pem().into_bytes();
    file.resize(MAX_KEY_FILE_BYTES, b'-');
    assert_eq!(decode(&file), Ok(key));
    file.push(b'-');
    assert_eq!(decode(&file), Err(DecodeError::TooLarge));
}

#[test]
fn a_private_key_loads_only_under_its_own_algorithm() {
    let [l1, l3] = ["PICNIC3_L1_DS", "picnic3-l3-ds"].map(|name| name.parse().unwrap());
    let key = PrivateKey::generate(l1).unwrap();
    assert_eq!(
        PrivateKey::from_raw(l1, &key.to_raw())
            .unwrap()
            .public_key(),
        key.public_key()
    );
    assert!(PrivateKey::from_raw(l3, &key.to_raw()).is_err());
    assert!(decode(key.to_raw()).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// DER and raw keys have one encoding each, so whatever is accepted must be that encoding.
    #[test]
    fn damaged_files_never_panic_and_binary_forms_stay_canonical(
        form in 0..3usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<Option<u8>>()), 1..4),
    ) {
        let key = key("picnic3-l1-ds");
        let mut bytes = [key.to_raw(), key.to_der(), key.to_pem().into_bytes()][form].clone();
        for (index, byte) in edits {
            let index = index.index(bytes.len());
            bytes.splice(index..=index, byte);
        }
        if let Ok(read) = decode(&bytes) {
            prop_assert!(form == 2 || bytes == read.to_raw() || bytes == read.to_der());
        }
    }
}
