//! Times at the edges of their two encodings.

use proptest::prelude::*;

use super::by_hand::*;
use super::*;

const EDGES: [(&str, &str); 9] = [
    ("00000101000000Z", "0000-01-01T00:00:00Z"),
    ("16010101000000Z", "1601-01-01T00:00:00Z"),
    ("19491231235959Z", "1949-12-31T23:59:59Z"),
    ("500101000000Z", "1950-01-01T00:00:00Z"),
    ("691231235959Z", "1969-12-31T23:59:59Z"),
    ("000229120000Z", "2000-02-29T12:00:00Z"),
    ("491231235959Z", "2049-12-31T23:59:59Z"),
    ("20500101000000Z", "2050-01-01T00:00:00Z"),
    ("99991231235959Z", "9999-12-31T23:59:59Z"),
];

#[test]
fn every_year_is_read_and_written_back_in_certificates_and_crls() {
    for (encoded, shown) in EDGES {
        let root = root(&common_name("Root"), [encoded; 2]).unwrap();
        let read = root.certificate.not_before;
        assert_eq!(show_time(read), shown);

        let entry = CrlEntry {
            serial: "01".parse().unwrap(),
            time: read,
            reason: Reason::KEY_COMPROMISE,
            invalid_since: Some(read),
        };
        let template = CrlTemplate {
            number: 1,
            this_update: read,
            next_update: read,
        };
        let algorithm = issuer(&[&root]).algorithm().unwrap();
        let entries = [Ok::<_, Error>(entry.clone())].into_iter();
        let unsigned = template
            .build(&root.certificate, algorithm, entries)
            .unwrap();
        // The invalidity date always has four digits for its year.
        let expected = if encoded.len() == 13 { 3 } else { 4 };
        assert_eq!(count(&unsigned.body, &time(encoded)), expected, "{shown}");
        let crl = Crl::from_der(sign(&root.key, &unsigned)).unwrap();
        assert_eq!((crl.this_update, crl.entries), (read, vec![entry]));
    }
}

#[test]
fn a_time_that_does_not_exist_is_refused() {
    for bad in [
        "210229000000Z",
        "211301000000Z",
        "210101240000Z",
        "2101010000+0Z",
    ] {
        assert_refused(root(&common_name("Root"), [bad; 2]), "UTCTime");
    }
}

#[test]
fn a_body_must_have_the_type_of_time_that_its_year_calls_for() {
    let own = common_name("Root");
    let root = root(&own, ALWAYS).unwrap();
    let adopt =
        |validity| issuer(&[&root]).adopt(ca_body(&own, &common_name("New"), &new_key(), validity));
    assert!(adopt(ALWAYS).is_ok());
    assert_refused(adopt(["20200101000000Z", ALWAYS[1]]), "strict DER");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_time_that_is_read_shows_its_own_digits(text in "([0-9]{2}){1,2}[01][0-9][0-3][0-9][0-2][0-9][0-6][0-9Z][0-6][0-9]Z") {
        if let Ok(root) = root(&common_name("Root"), [&text; 2]) {
            let shown = show_time(root.certificate.not_after).replace(['-', 'T', ':'], "");
            prop_assert!(shown.ends_with(&text), "{shown}");
        }
    }
}
