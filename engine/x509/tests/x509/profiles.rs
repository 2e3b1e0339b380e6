//! What a profile gives, and what it refuses.

use super::*;

pub fn built_in(name: &str) -> Profile {
    BUILT_IN_PROFILES
        .iter()
        .find(|(own, _)| *own == name)
        .unwrap()
        .1
        .parse()
        .unwrap()
}

/// Through a request's encoding, as the server gets it.
pub fn apply(
    profile: &Profile,
    subject: &str,
    names: &[&str],
    change: impl FnOnce(&mut Template),
) -> Result<Template> {
    let key = new_key();
    let mut template = leaf(subject, names, &key);
    change(&mut template);
    let read = Request::read(&request(&template, &key))?;
    read.verify()?;
    profile.apply(IssuanceRequest {
        subject: read.subject,
        key: read.key,
        extensions: read.extensions,
        days: Some(template.days),
    })
}

#[test]
fn the_built_in_profiles() {
    let [server, client, code, intermediate] =
        ["server", "client", "code-signing", "intermediate"].map(built_in);
    let given = apply(
        &server,
        "CN=a",
        &["Bücher.example.", "bücher.example", "::1"],
        |_| (),
    )
    .unwrap()
    .extensions;
    assert_eq!(
        given.names,
        ["xn--bcher-kva.example", "ip:::1"].map(|name| name.parse().unwrap())
    );
    assert_eq!(
        (given.usage.unwrap().names(), given.is_ca()),
        (vec!["digital-signature"], false)
    );
    assert_refused(apply(&server, "CN=a.org", &[], |_| ()), "--san");
    assert!(apply(&client, "CN=Zoë", &[], |_| ()).is_ok());
    assert_refused(apply(&client, "CN=a", &["*.a.org"], |_| ()), "wildcard");
    assert_refused(
        apply(&code, "CN=a", &["a.org"], |_| ()),
        "does not allow the name",
    );
    assert_refused(
        apply(&server, "CN=a", &["a.org"], |asked| asked.days = 366),
        "longer than the 365",
    );

    let as_ca = |path_length| {
        move |asked: &mut Template| {
            asked.extensions.basic = Some(Basic {
                ca: true,
                path_length,
            })
        }
    };
    assert_refused(apply(&client, "CN=a", &[], as_ca(None)), "asks to be a CA");
    assert_refused(
        apply(&client, "CN=a", &[], |asked| {
            asked.extensions.usage = ca("CN=a", &new_key()).extensions.usage
        }),
        "asks to be a CA",
    );
    assert_refused(
        apply(&client, "CN=a", &[], |asked| {
            asked.extensions.purposes = Some(vec!["serverAuth".parse().unwrap()])
        }),
        "server-auth",
    );
    assert_refused(
        apply(&intermediate, "CN=a", &[], as_ca(Some(1))),
        "path length of 1",
    );
    assert_eq!(
        apply(&intermediate, "CN=a", &[], as_ca(None))
            .unwrap()
            .extensions
            .basic,
        Some(Basic {
            ca: true,
            path_length: Some(0)
        })
    );
}

#[test]
fn an_operators_profile() {
    let text = "\u{feff}days = 30\r\nkey_usage = ['digitalSignature']\r\nextended_key_usage = \
                ['server-auth', '1.2.3']\r\nnames = ['dns']\r\npermit = \
                ['example.com']\r\nsubject_attributes = ['cn']\r\npolicies = \
                ['2.23.140.1.2.1']\r\nalgorithms = ['rsa', 'ED25519']\r\n[[extensions]]\r\noid = \
                '1.2.4'\r\nder = '0500'";
    let profile: Profile = text.parse().unwrap();
    let given = apply(&profile, "CN=a.example.com", &["a.example.com"], |_| ())
        .unwrap()
        .extensions;
    assert_eq!(
        given
            .other_names()
            .map(|(name, _)| name)
            .collect::<Vec<_>>(),
        ["certificatePolicies", "1.2.4"]
    );
    assert_refused(
        apply(&profile, "CN=a", &["a.org"], |_| ()),
        "name constraints of the profile",
    );
    assert_refused(
        apply(&profile, "CN=a.org", &["example.com"], |_| ()),
        "name constraints of the profile",
    );
    assert_refused(
        apply(&profile, "CN=a,O=b", &["example.com"], |_| ()),
        "O in the subject",
    );
    assert_refused(
        apply(
            &text.replace("ED25519", "ml-dsa-44").parse().unwrap(),
            "CN=a",
            &[],
            |_| (),
        ),
        "ed25519 keys",
    );

    let addresses = text.replace("['dns']", "['ip']").parse().unwrap();
    assert_refused(
        apply(&addresses, "CN=a.example.com", &["10.0.0.1"], |_| ()),
        "does not allow the name",
    );
    let limited = format!("{}permit = ['a.org']", BUILT_IN_PROFILES[2].1)
        .parse()
        .unwrap();
    assert_refused(
        apply(&limited, "CN=a", &[], |asked| {
            asked.extensions.constraints = constraints("b.a.org", "")
        }),
        "other name constraints",
    );

    for (old, new, cause) in [
        ("days = 30", "", "days must be"),
        ("names", "name", "line 4"),
        ("digitalSignature", "key-cert-sign", "only a CA"),
        ("'example.com'", "'*.example.com'", "not a name constraint"),
        ("1.2.4", "2.5.29.19", "other settings"),
        ("1.2.4", "2.5.29.32", "twice"),
        ("0500", "05", "not one DER value"),
    ] {
        assert_refused(text.replace(old, new).parse::<Profile>(), cause);
    }
}

#[test]
fn malformed_names_never_reach_a_certificate() {
    let profile = built_in("server");
    for host in [
        "",
        "a..org",
        "a.org\0.evil.org",
        "-a.org",
        "a b.org",
        "*.org",
        "a.*.org",
        "10.0.0.1",
        &"a".repeat(64),
    ] {
        assert_refused(
            apply(&profile, "CN=a", &[], |asked| {
                asked.extensions.names = vec![Name::Dns(host.into())]
            }),
            "not a valid name",
        );
    }
    let names = |count| {
        move |asked: &mut Template| {
            asked.extensions.names = (0..count).map(|n| Name::Dns(format!("h{n}.org"))).collect()
        }
    };
    assert!(apply(&profile, "CN=a", &[], names(1000)).is_ok());
    assert_refused(apply(&profile, "CN=a", &[], names(1001)), "over 1000 names");
}

#[test]
fn what_the_first_release_stored_is_still_read() {
    let base = "days = 10\nkey_usage = ['digital-signature']\n";
    for (permitted, subject) in [
        ("OU=#1234", "OU=\\#1234"),
        ("2.5.4.46=a_b", ""),
        ("2.5.4.24=a", ""),
        ("1.3.6.1.5.5.7.9.4=USA", ""),
    ] {
        let text = format!("{base}permit = ['dn:{permitted}']");
        assert!(text.parse::<Profile>().is_err(), "{permitted}");
        let stored = Profile::from_stored(&text).unwrap();
        assert_refused(apply(&stored, "OU=a", &[], |_| ()), "outside");
        assert!(subject.is_empty() || apply(&stored, subject, &[], |_| ()).is_ok());
    }
    let with = |der| {
        Profile::from_stored(&format!(
            "{base}[[extensions]]\noid = '1.2.4'\nder = '{der}'"
        ))
    };
    let given = apply(&with("9f2000").unwrap(), "CN=a", &[], |_| ()).unwrap();
    assert_eq!(
        given.extensions.others[0].extn_value.as_bytes(),
        [0x9f, 0x20, 0]
    );
    assert_refused(with("9f20"), "not one DER value");
}
