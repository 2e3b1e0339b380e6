//! The string types, the bounds and the bytes of distinguished names.

use der::{Decode, Encode};
use proptest::prelude::*;

use super::by_hand::*;
use super::profiles::built_in;
use super::*;

const NUMERIC: u8 = 0x12;
const TELETEX: u8 = 0x14;
const VISIBLE: u8 = 0x1a;
const UNIVERSAL: u8 = 0x1c;
const BMP: u8 = 0x1e;
const COUNTRY: &str = "2.5.4.6";
const EMAIL: &str = "1.2.840.113549.1.9.1";
const JURISDICTION_L: &str = "1.3.6.1.4.1.311.60.2.1.1";
const DC: &str = "0.9.2342.19200300.100.1.25";

fn issued_subject(attributes: &[Der]) -> Result<Der> {
    let issued = certify(&built_in("client"), &odd_request(&name(attributes), &[]))?;
    Ok(issued.subject.to_der().unwrap())
}

fn unsorted() -> [Der; 2] {
    [
        attribute(CN, UTF8, "Two-valued"),
        attribute("2.5.4.11", UTF8, "a"),
    ]
}

#[test]
fn a_subject_gets_a_string_type_that_goes_with_its_attribute_and_its_text() {
    for (id, tag, bytes, new_tag, text) in [
        (CN, PRINTABLE, &b"my host"[..], PRINTABLE, "my host"),
        (CN, PRINTABLE, b"my_host", UTF8, "my_host"),
        (CN, PRINTABLE, "Zoë".as_bytes(), UTF8, "Zoë"),
        (CN, TELETEX, b"Zo\xeb", UTF8, "Zoë"),
        (CN, BMP, b"\x65\xe5", UTF8, "日"),
        (CN, UNIVERSAL, b"\0\x01\xf5\x11", UTF8, "🔑"),
        (CN, IA5, b"a", UTF8, "a"),
        (CN, VISIBLE, b"a", UTF8, "a"),
        (CN, NUMERIC, b"1", UTF8, "1"),
        (COUNTRY, UTF8, b"DE", PRINTABLE, "DE"),
        ("2.5.4.5", BMP, b"\x001", PRINTABLE, "1"),
        (EMAIL, UTF8, b"a@b.org", IA5, "a@b.org"),
        (DC, PRINTABLE, b"org", IA5, "org"),
        ("2.5.4.13", IA5, b"a", UTF8, "a"),
        (JURISDICTION_L, IA5, b"a", UTF8, "a"),
        ("2.5.4.24", UTF8, b"1 2", NUMERIC, "1 2"),
        ("1.2.3", PRINTABLE, b"a", PRINTABLE, "a"),
        ("1.2.3", IA5, b"a", UTF8, "a"),
        ("1.2.3", NUMERIC, b"1 2", UTF8, "1 2"),
        ("1.2.3", NUMERIC, b"1-2", UTF8, "1-2"),
    ] {
        let expected = name(&[attribute(id, new_tag, text)]);
        assert_eq!(
            issued_subject(&[attribute(id, tag, bytes)]),
            Ok(expected),
            "{text}"
        );
    }
    assert!(issued_subject(&[attribute(CN, UTF8, "é".repeat(64))]).is_ok());
}

#[test]
fn a_subject_that_no_string_type_can_mend_is_refused() {
    for (id, tag, bytes, cause) in [
        (
            CN,
            UTF8,
            &[b'a'; 65][..],
            "CN has 65 characters, and may have 64",
        ),
        (CN, UTF8, b"a\0b", "control character"),
        (CN, BMP, b"\0a\0\0", "control character"),
        (CN, BMP, b"\xd8\0", "is not text"),
        (CN, UNIVERSAL, b"\0\0a", "is not text"),
        (CN, PRINTABLE, b"Zo\xeb", "is not text"),
        (CN, TELETEX, "Zoë".as_bytes(), "either Latin-1 or UTF-8"),
        (
            COUNTRY,
            PRINTABLE,
            b"USA",
            "C has 3 characters, and must have 2",
        ),
        ("2.5.4.5", UTF8, b"a_b", "serialNumber may have only"),
        (EMAIL, UTF8, "ë@b.org".as_bytes(), "only ASCII"),
        (EMAIL, IA5, b"nobody", "not a mailbox"),
        (DC, IA5, b"a b", "not one label"),
        (JURISDICTION_L, UTF8, &[b'a'; 129], "may have 128"),
        ("2.5.4.24", UTF8, b"a", "only digits"),
        ("2.5.4.16", UTF8, b"1 Main St", "holds text"),
        ("2.5.4.45", UTF8, b"a", "holds text"),
        ("2.16.840.1.113730.3.1.216", UTF8, b"a", "holds text"),
    ] {
        assert_refused(issued_subject(&[attribute(id, tag, bytes)]), cause);
    }
    let twice = ["a", "b"].map(|text| attribute(CN, UTF8, text));
    assert_refused(issued_subject(&twice), "twice in one part");
}

#[test]
fn a_new_subject_is_sorted_unless_a_ca_may_have_signed_under_it() {
    let [long, short] = unsorted();
    assert_eq!(issued_subject(&unsorted()), Ok(name(&[short, long])));
    let key_id = asking_for(vec![extension("2.5.29.14", false, tlv(4, [1; 20]))]);
    let request = odd_request(&name(&unsorted()), &[key_id]);
    let issued = certify(&built_in("intermediate"), &request).unwrap();
    assert_eq!(count(issued.der(), &name(&unsorted())), 1);
}

#[test]
fn a_cas_name_is_copied_byte_for_byte() {
    for own in [
        name(&unsorted()),
        name(&[attribute(CN, PRINTABLE, "my_ca")]),
        name(&[attribute(CN, UNIVERSAL, b"\0\0\0a")]),
        name(&[attribute(COUNTRY, UTF8, "Unknown")]),
    ] {
        let (root, other) = (root(&own, ALWAYS).unwrap(), Party::root(|_| ()));
        let now = Timestamp::now();
        let end = issue(&[&root], &leaf("CN=Leaf", &[], &new_key())).unwrap();
        assert_eq!(count(end.der(), &own), 1);
        assert_eq!(count(root.crl(now, &[]).der(), &own), 1);

        let renewal = Template::renewing(&root.certificate, None);
        assert_eq!(count(&request(&renewal, &root.key), &own), 1);
        let renewed = renewal.self_signed(&root.key.public_key(), end.serial.clone(), now);
        assert_eq!(count(&renewed.unwrap().0.body, &own), 2);
        let cross = Template::cross_signing(&root.certificate, None, &issuer(&[&other]), now);
        assert_eq!(
            count(issue(&[&other], &cross.unwrap()).unwrap().der(), &own),
            1
        );
    }
}

#[test]
fn a_body_that_a_caller_built_must_have_a_well_formed_subject() {
    let own = common_name("Root");
    let root = root(&own, ALWAYS).unwrap();
    for (subject, cause) in [
        (name(&[attribute(CN, PRINTABLE, "my_host")]), "string type"),
        (name(&unsorted()), "order of DER"),
    ] {
        let body = ca_body(&own, &subject, &new_key(), ALWAYS);
        assert_refused(issuer(&[&root]).adopt(body), cause);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_value_is_read_shown_and_written_back(tag in 0..0x1fu8, bytes in prop::collection::vec(any::<u8>(), 0..9)) {
        let der = name(&[attribute(CN, tag, bytes), attribute(COUNTRY, UTF8, "a")]);
        let read = Dn::from_der(&der).unwrap();
        prop_assert!(!read.to_string().contains(char::is_control));
        prop_assert_eq!(read.to_der().unwrap(), der);
    }
}
