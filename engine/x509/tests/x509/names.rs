//! An alternative name goes into a certificate as it was asked for, or not at all.

use proptest::prelude::*;

use super::by_hand::*;
use super::profiles::{apply, built_in};
use super::*;

const UPN: &str = "1.3.6.1.4.1.311.20.2.3";
const BASE: &str = "days = 10\nkey_usage = ['digital-signature']\n";

fn asking_for_name(name: Der) -> Der {
    let names = extension("2.5.29.17", false, sequence(&[name]));
    odd_request(&common_name("a"), &[asking_for(vec![names])])
}

fn upn(tag: u8, text: &str) -> Der {
    tlv(0xa0, [oid(UPN), tlv(0xa0, tlv(tag, text))].concat())
}

#[test]
fn no_name_becomes_another() {
    let issued = |name| certify(&built_in("client"), &asking_for_name(name));
    for (tag, asked, given) in [
        (0x82, "BÜCHER.Example.", "bücher.example"),
        (0x82, "faß.de", "xn--fa-hia.de"),
        (0x81, "Zoe@Faß.de", "Zoe@xn--fa-hia.de"),
        (0x86, "HTTP://A.org:80/a/../%7e", "HTTP://A.org:80/a/../%7e"),
        (0x86, "https://u@[::1]:1/?a#b", "https://u@[::1]:1/?a#b"),
        (0x86, "urn:a:b", "urn:a:b"),
    ] {
        let given = given.replace("bücher", "xn--bcher-kva");
        assert_eq!(
            count(issued(tlv(tag, asked)).unwrap().der(), &tlv(tag, given)),
            1,
            "{asked}"
        );
    }
    let hosts = [
        "ｅxample.com",
        "ﬁle.org",
        "a。org",
        "a\u{ad}b.org",
        "\u{212a}ü.org",
        "FAẞ.de",
        "u\u{308}.org",
    ];
    let uris = [
        "https://a.org/é/../b",
        "https://ü.org/",
        "a:%zz",
        "a:b#c#d",
        "a:[b]",
        "file:///a",
        "http://0x7f.1/",
    ];
    let mailboxes = ["a@ｅxample.com", "a..b@c.org", ".a@c.org"];
    let mapped = "::ffff:10.0.0.1".parse::<std::net::Ipv6Addr>().unwrap();
    let all = (hosts.map(|host| tlv(0x82, host)).into_iter())
        .chain(uris.map(|uri| tlv(0x86, uri)))
        .chain(mailboxes.map(|mailbox| tlv(0x81, mailbox)))
        .chain([tlv(0x87, mapped.octets())]);
    for name in all {
        assert_refused(issued(name), "is not a valid name");
    }
}

#[test]
fn a_stored_profile_keeps_a_spelling_that_a_new_one_may_not_have() {
    let text = format!("{BASE}names = ['dns']\npermit = ['ｅxample.com']");
    assert_refused(text.parse::<Profile>(), "not a name constraint");
    let stored = Profile::from_stored(&text).unwrap();
    assert!(apply(&stored, "CN=a", &["example.com"], |_| ()).is_ok());
}

#[test]
fn an_excluded_network_excludes_its_mapped_addresses() {
    let root = Party::root(|root| root.extensions.constraints = constraints("", "10.0.0.0/8"));
    let mut template = leaf("CN=a", &[], &new_key());
    template.extensions.names = vec![Name::Ip("::ffff:10.0.0.1".parse().unwrap())];
    assert_refused(issue(&[&root], &template), "exclude");
}

#[test]
fn a_profile_can_allow_and_limit_upns() {
    let text =
        format!("{BASE}names = ['upn']\npermit = ['upn:a.org']\nexclude = ['upn:root@a.org']");
    let profile = text.parse().unwrap();
    let request = asking_for_name(upn(UTF8, "Zoë@A.org"));
    let issued = certify(&profile, &request).unwrap();
    assert_eq!(issued.extensions.names, ["upn:Zoë@A.org".parse().unwrap()]);
    assert_eq!(count(issued.der(), &upn(UTF8, "Zoë@A.org")), 1);
    assert_refused(certify(&built_in("client"), &request), "\"upn:Zoë@A.org\"");
    for (name, cause) in [
        (upn(UTF8, "a@b.a.org"), "outside the name constraints"),
        (upn(UTF8, "ROOT@a.org"), "exclude"),
        (upn(UTF8, "a\0@a.org"), "not a valid name"),
        (upn(UTF8, "a@b.org@a.org"), "not a valid name"),
        (upn(IA5, "a@a.org"), "UTF8String"),
    ] {
        assert_refused(certify(&profile, &asking_for_name(name)), cause);
    }
}

#[test]
fn a_mailbox_in_the_subject_is_an_alternative_name_too() {
    let subject = name(&[attribute("1.2.840.113549.1.9.1", IA5, "a@b.org")]);
    let request = odd_request(&subject, &[]);
    let issued = certify(&built_in("client"), &request).unwrap();
    assert_eq!(issued.extensions.names, ["a@b.org".parse().unwrap()]);
    assert!(apply(&built_in("server"), "E=a@b.org", &["b.org"], |_| ()).is_ok());
    assert_refused(
        certify(&BASE.parse().unwrap(), &request),
        "allows no mailbox",
    );
}

#[test]
fn a_refusal_names_the_profile_that_has_both_purposes() {
    let both = |asked: &mut Template| {
        asked.extensions.purposes = Some(vec![Purpose::SERVER, Purpose::CLIENT]);
    };
    for name in ["server", "client"] {
        assert_refused(
            apply(&built_in(name), "CN=a", &["a.org"], both),
            "\"server-client\"",
        );
    }
    assert!(apply(&built_in("server-client"), "CN=a", &["a.org"], both).is_ok());
}

#[test]
fn a_ca_does_not_get_malformed_limits_that_it_asks_for() {
    let ask = |change: fn(&mut Extensions)| {
        apply(&built_in("intermediate"), "CN=a", &[], |asked| {
            change(&mut asked.extensions)
        })
    };
    assert!(ask(|all| all.constraints = constraints(".a.org upn:a.org ::/0", "dn:O=a")).is_ok());
    assert_refused(
        ask(|all| all.constraints.permitted = vec![Subtree::Dns("ü.org".into())]),
        "is malformed",
    );
    assert_refused(ask(|all| all.purposes = Some(Vec::new())), "is empty");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_uri_or_a_upn_is_kept_as_it_was_typed(text in "(uri:https?://|uri:a:|upn:)[a-cA.@/%0-2é#:\\[\\]]{1,10}") {
        if let Ok(name) = text.parse::<Name>() {
            prop_assert_eq!(name.to_string(), text);
        }
    }
}
