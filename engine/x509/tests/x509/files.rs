//! Files and text as people write them.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::{Digest, Sha256};

use super::*;

/// Ed25519 is deterministic, so these are the same bytes every time.
type Sample = (Kind, Vec<u8>);

static SAMPLES: LazyLock<(Party, [Sample; 3])> = LazyLock::new(|| {
    let key = PrivateKey::from_raw("ed25519".parse().unwrap(), &[7; 32]).unwrap();
    let mut template = ca("CN=Zoë, O=Acme, C=DE", &key);
    let time = "2026-01-01T00:00:00Z".parse().unwrap();
    template.extensions.constraints = constraints("a.org 10.0.0.0/8", "email:a.org");
    template.extensions.names = vec!["uri:spiffe://a.org".parse().unwrap()];
    template.days = 10_000;
    let (unsigned, _) = template
        .self_signed(&key.public_key(), "80".parse().unwrap(), time)
        .unwrap();
    let root = Party {
        certificate: Certificate::from_der(sign(&key, &unsigned)).unwrap(),
        key,
    };
    let files = [
        (Kind::Certificate, root.certificate.der().to_vec()),
        (Kind::Request, request(&template, &root.key)),
        (Kind::Crl, root.crl(time, &[&root]).der().to_vec()),
    ];
    (root, files)
});

#[test]
fn the_encodings_stay_as_they_are() {
    let all = SAMPLES
        .1
        .iter()
        .flat_map(|(_, der)| der.clone())
        .collect::<Vec<_>>();
    assert_eq!(
        hex::encode(Sha256::digest(all)),
        "d62d816d79de665c1c644e002742bebf8b2a3acfdc65bd6800f478c37129c37a"
    );
}

#[test]
fn every_way_of_saving_gives_the_same_bytes() {
    for (kind, der) in &SAMPLES.1 {
        let pem = kind.pem(der);
        let lines: Vec<_> = pem.lines().collect();
        let utf16 = format!("\u{feff}{pem}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let texts = [
            pem.replace('\n', "\r\n"),
            format!("\u{feff}{}", pem.trim_end()),
            format!("0 Zoë's file:\n{pem}\nRegards"),
            [
                lines[0],
                &lines[1..lines.len() - 1].concat(),
                lines[lines.len() - 1],
            ]
            .join("\n"),
            pem.replace("CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST"),
            format!("{}{pem}{pem}", *SAMPLES.0.key.to_pem()),
        ];
        for file in texts.map(String::into_bytes).into_iter().chain([
            der.clone(),
            [der, &b"\r\n"[..]].concat(),
            utf16,
        ]) {
            assert_eq!(kind.read(&file), Ok(vec![der.clone()]));
        }
        assert_refused(
            kind.read(format!("{pem}{}", &pem[..100]).as_bytes()),
            "END line is missing",
        );
    }
}

#[test]
fn a_file_of_another_kind_is_named_for_what_it_is() {
    let (root, [(_, certificate), (_, request), (_, crl)]) = &*SAMPLES;
    let private =
        picnic_algorithms::pem_contents(root.key.to_pem().as_bytes(), "PRIVATE KEY").unwrap();
    for (file, name) in [
        (certificate.clone(), "is a certificate,"),
        (
            Kind::Request.pem(certificate).into_bytes(),
            "is a certificate,",
        ),
        (crl.clone(), "is a CRL"),
        (private.to_vec(), "is a private key"),
        (root.key.to_pem().as_bytes().to_vec(), "is a private key"),
        (root.key.public_key().to_der(), "is a public key"),
        (b"hello".to_vec(), "text without"),
        (Vec::new(), "empty"),
        (request[..100].to_vec(), "neither PEM nor whole DER"),
        (vec![b' '; MAX_FILE_BYTES + 1], "too large"),
    ] {
        assert_refused(Request::read(&file), name);
    }
    assert_refused(Certificate::read(request), "is a certificate request");
}

/// A value in DER, or in BER with an indefinite length.
fn constructed(tag: u8, parts: &[&[u8]], is_ber: bool) -> Vec<u8> {
    let contents = parts.concat();
    if is_ber {
        return [&[tag, 0x80][..], &contents, &[0, 0]].concat();
    }
    let length = der::Length::try_from(contents.len()).unwrap();
    [vec![tag], der::Encode::to_der(&length).unwrap(), contents].concat()
}

fn bundle(certificates: &[&[u8]], crls: &[&[u8]], is_ber: bool) -> Vec<u8> {
    let value = |tag, parts: &[&[u8]]| constructed(tag, parts, is_ber);
    let start = hex::decode("0201013100300b06092a864886f70d010701").unwrap();
    let (certificates, crls) = (value(0xa0, certificates), value(0xa1, crls));
    let data = value(0x30, &[&start, &certificates, &crls, &[0x31, 0]]);
    let signed_data = hex::decode("06092a864886f70d010702").unwrap();
    value(0x30, &[&signed_data, &value(0xa0, &[&data])])
}

#[test]
fn a_pkcs7_bundle_gives_its_chain_in_order_and_its_crls() {
    let (root, [_, _, (_, crl)]) = &*SAMPLES;
    let middle = root.issues(|key| ca("CN=Middle", key));
    let last = middle.issues(|key| ca("CN=Last", key));
    let [last, middle, root] = [&last, &middle, root].map(|party| party.certificate.der());
    for is_ber in [false, true] {
        let bytes = bundle(&[root, last, middle, root], &[crl], is_ber);
        let armored = ["PKCS7", "CMS", "CERTIFICATE", "PKCS #7 SIGNED DATA"]
            .map(|label| picnic_algorithms::pem_encode(label, &bytes).into_bytes());
        for file in armored
            .iter()
            .chain([&bytes, &[&bytes, &b"\n"[..]].concat()])
        {
            assert_eq!(Kind::Certificate.read(file).unwrap(), [last, middle, root]);
            assert_eq!(Kind::Crl.read(file).unwrap(), std::slice::from_ref(crl));
        }
        assert_refused(Certificate::read(&bytes[..bytes.len() - 3]), "cut short");
        assert_refused(
            Crl::read(&bundle(&[root], &[], is_ber)),
            "of other things, not a CRL",
        );
    }
}

#[test]
fn a_pkcs7_bundle_of_tiny_members_is_refused_before_they_are_kept() {
    for is_ber in [false, true] {
        let error = Kind::Certificate.read(&bundle(&[&b"\x30\0"[..]; 1000], &[], is_ber));
        assert!(error.unwrap_err().to_string().contains("damaged"));
    }
}

#[test]
fn names_and_serials_as_people_type_them() {
    for text in [
        "CN=Zoë\\, Jr,O=A/B,C=DE",
        " cn = Zo\\c3\\ab\\, Jr , o=A/B, c=DE ",
        "/C=DE/O=A\\/B/CN=Zoë, Jr/",
    ] {
        assert_eq!(
            text.parse::<Dn>().unwrap().to_string(),
            "CN=Zoë\\, Jr,O=A/B,C=DE"
        );
    }
    for bad in [
        "",
        "Root",
        "CN=",
        "XX=a",
        "C=USA",
        "CN=a\\",
        "CN=a\\00",
        "CN=a,,O=b",
        &format!("CN={}", "a".repeat(65)),
    ] {
        assert!(bad.parse::<Dn>().is_err(), "{bad}");
    }
    for text in ["80ab", "0x80AB", "00:80:AB", "serial=80AB", "080ab"] {
        assert_eq!(text.parse::<Serial>().unwrap().to_string(), "80ab");
    }
    assert_eq!(
        ["0", "-80"].map(|text| text.parse::<Serial>().unwrap().to_string()),
        ["00", "-80"]
    );
    assert!(
        ["", "0x", "xyz", "-1", &"1".repeat(44)]
            .iter()
            .all(|bad| bad.parse::<Serial>().is_err())
    );
}

#[test]
fn a_value_in_hex_is_der_and_escapes_are_those_of_rfc_4514() {
    for (typed, shown) in [
        ("CN=#0c0161", "CN=a"),
        ("cn = #1E0200E9 , C=#13024445", "CN=é,C=DE"),
        // As Java shows a mailbox.
        ("1.2.840.113549.1.9.1=#1603614062", "emailAddress=a@b"),
        (r"CN=\#0c0161", r"CN=\#0c0161"),
        ("/CN=#0c0161", r"CN=\#0c0161"),
        ("CN=#1 Supplier", r"CN=\#1 Supplier"),
        (r"CN=a\\/b", r"CN=a\\/b"),
        (r"CN=a\=b", "CN=a=b"),
    ] {
        assert_eq!(typed.parse::<Dn>().unwrap().to_string(), shown);
    }
    for (typed, cause) in [
        ("CN=#0c0261", "not DER"),
        ("CN=#0c016161", "not DER"),
        ("CN=#04024869", "is not text"),
        ("CN=#0c01ff", "is not text"),
        ("CN=#0c0100", "control character"),
        ("CN=#0c00", "1 to 64 characters"),
        ("CN=#130140", "that its type allows"),
        ("C=#0c024445", "must have the type PrintableString"),
    ] {
        assert_refused(typed.parse::<Dn>(), cause);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_change_to_a_signed_object_verifies_or_panics(which in 0..3usize, place: prop::sample::Index, change in 1..=255u8) {
        let root = &SAMPLES.0.certificate;
        let mut der = SAMPLES.1[which].1.clone();
        *place.get_mut(&mut der) ^= change;
        let verified = match which {
            0 => Certificate::read(&der).and_then(|read| read[0].verify_issued_by(root)),
            1 => Request::read(&der).and_then(|read| read.verify()),
            _ => Crl::read(&der).and_then(|read| read[0].verify_issued_by(root)),
        };
        prop_assert!(verified.is_err());
    }

    #[test]
    fn a_damaged_bundle_is_read_or_refused(is_ber: bool, place: prop::sample::Index, change in 1..=255u8) {
        let [(_, certificate), _, (_, crl)] = &SAMPLES.1;
        let mut file = bundle(&[certificate], &[crl], is_ber);
        *place.get_mut(&mut file) ^= change;
        prop_assert!(Kind::read_any(&file).unwrap_or_default().len() <= 2);
    }

    #[test]
    fn what_parses_shows_as_text_that_parses_the_same(text in "(dns:|uri:|ip:|email:|dn:CN=|CN=|/O=)?[ -~é\u{202e}]{0,12}") {
        if let Ok(name) = text.parse::<Dn>() {
            prop_assert_eq!(name.to_string().parse(), Ok(name));
        }
        if let Ok(name) = text.parse::<Name>() {
            prop_assert_eq!(name.to_string().parse(), Ok(name));
        }
        if let Ok(subtree) = text.parse::<Subtree>() {
            prop_assert_eq!(subtree.to_string().parse(), Ok(subtree));
        }
        prop_assert!(text.parse::<Profile>().is_err());
    }
}
