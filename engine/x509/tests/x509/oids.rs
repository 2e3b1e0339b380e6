//! OIDs with long arcs, wherever one may stand.

use der::{Decode, Encode};
use proptest::prelude::*;

use super::by_hand::*;
use super::profiles::built_in;
use super::*;

/// The example of X.667.
const UUID: &str = "2.25.329800735698586629295641978511506172918";

#[test]
fn known_encodings() {
    for (text, der) in [
        (UUID, "06146983f09da7ebcfdee0c7a1a7b2c0948cc8f9d776"),
        ("2.999.3", "0603883703"),
        ("0.0", "060100"),
        ("1.2.4294967296", "06062a9080808000"),
    ] {
        assert_eq!(hex::encode(oid(text)), der);
    }
    let too_long = format!("1.2{}", ".3".repeat(127));
    for bad in [
        "", "1", "3.1", "1.40", "1.2.", "1..2", "1.+2", "1.2.a", &too_long,
    ] {
        assert_refused(bad.parse::<Oid>(), "is not an OID");
    }
}

#[test]
fn a_long_arc_may_stand_anywhere_in_a_request_and_a_profile() {
    let profile = format!(
        "days = 1\nkey_usage = ['digital-signature']\nextended_key_usage = ['{UUID}']\n\
         policies = ['{UUID}']\nsubject_attributes = ['{UUID}']\n\
         [[extensions]]\noid = '{UUID}'\nder = '0500'"
    );
    let subject = name(&[attribute(UUID, UTF8, "a")]);
    let access = sequence(&[sequence(&[oid(UUID), tlv(0x86, "http://a.org")])]);
    let extensions = vec![
        extension(UUID, true, tlv(5, [])),
        extension("2.5.29.37", false, sequence(&[oid(UUID)])),
        extension("1.3.6.1.5.5.7.1.1", false, access),
    ];
    let attributes = [
        asking_for(extensions),
        attribute(UUID, 0x31, tlv(0x1c, [0, 0, 0, 97])),
    ];
    let request = odd_request(&subject, &attributes);
    let issued = certify(&profile.parse().unwrap(), &request).unwrap();
    assert_eq!(issued.subject, format!("{UUID}=a").parse().unwrap());
    assert_eq!(count(issued.der(), &oid(UUID)), 4);
    assert_refused(certify(&built_in("client"), &request), UUID);

    let other_name = tlv(0xa0, [oid(UUID), tlv(0xa0, tlv(UTF8, "a"))].concat());
    let names = extension("2.5.29.17", false, sequence(&[other_name]));
    let request = odd_request(&common_name("a"), &[asking_for(vec![names])]);
    assert_refused(
        certify(&built_in("client"), &request),
        "does not allow the name",
    );
}

#[test]
fn a_long_arc_gets_into_a_certificate_only_if_the_profile_lists_it() {
    let with_type = |id| odd_request(&name(&[attribute(id, UTF8, "a")]), &[]);
    assert!(certify(&built_in("client"), &with_type("1.2.4294967295")).is_ok());
    assert_refused(
        certify(&built_in("client"), &with_type("1.2.4294967296")),
        "`subject_attributes`",
    );
    let purposes = extension("2.5.29.37", false, sequence(&[oid(UUID)]));
    let request = odd_request(&common_name("a"), &[asking_for(vec![purposes])]);
    assert_refused(
        certify(&built_in("intermediate"), &request),
        "`extended_key_usage`",
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_comes_back_from_der(text in "([01]\\.[1-3]?[0-9]|2\\.[1-9][0-9]{0,20})(\\.(0|[1-9][0-9]{0,50})){0,4}") {
        prop_assert_eq!(Oid::from_der(&oid(&text)).unwrap().to_string(), text);
    }

    #[test]
    fn der_comes_back_from_text(bytes in prop::collection::vec(any::<u8>(), 0..140)) {
        let der = tlv(6, bytes);
        if let Ok(read) = Oid::from_der(&der) {
            prop_assert_eq!(read.to_string().parse::<Oid>().unwrap().to_der().unwrap(), der);
        }
    }
}
