//! Path validation, and the same limits as an issuer keeps them.

use super::*;

/// The last of `chain` is trusted. Gives whether a CRL vouched for each.
pub fn verify_with(
    chain: &[&Party],
    crls: &[Crl],
    change: impl FnOnce(&mut Policy),
) -> Result<Vec<bool>> {
    let all: Vec<_> = chain
        .iter()
        .map(|party| party.certificate.clone())
        .collect();
    let (rest, roots) = all.split_at(all.len() - 1);
    let intermediates: Vec<_> = rest.iter().rev().cloned().collect();
    let mut policy = Policy {
        roots,
        intermediates: &intermediates,
        crls,
        requires_every_crl: false,
        at: Timestamp::now(),
        name: None,
        purpose: None,
    };
    change(&mut policy);
    Ok(policy
        .verify(&all[0])?
        .path
        .iter()
        .map(|(_, is_vouched)| *is_vouched)
        .collect())
}

pub fn verify(chain: &[&Party]) -> Result<Vec<bool>> {
    verify_with(chain, &[], |_| ())
}

pub fn three() -> [Party; 3] {
    let root = Party::root(|_| ());
    let middle = root.issues(|key| ca("CN=Middle", key));
    [
        middle.issues(|key| leaf("CN=Leaf", &["*.a.org", "10.0.0.1"], key)),
        middle,
        root,
    ]
}

#[test]
fn dates_names_and_purposes() {
    let [end, middle, root] = &three();
    let chain = [end, middle, root];
    assert_eq!(verify(&chain), Ok(vec![false; 3]));
    assert_eq!(verify(&[root]), Ok(vec![false]));
    let at = |time| verify_with(&chain, &[], |policy| policy.at = time);
    assert!(at(end.certificate.not_after).is_ok());
    assert_refused(
        at(end.certificate.not_after + SignedDuration::from_secs(1)),
        "\"CN=Leaf\" expired",
    );
    assert_refused(at(Timestamp::now() - DAY), "not valid until");
    for (name, is_covered) in [
        ("B.a.org", true),
        ("10.0.0.1", true),
        ("a.org", false),
        ("c.b.a.org", false),
    ] {
        assert_eq!(
            verify_with(&chain, &[], |policy| policy.name = name.parse().ok()).is_ok(),
            is_covered,
            "{name}"
        );
    }
    let narrow =
        Party::root(|root| root.extensions.purposes = Some(vec!["clientAuth".parse().unwrap()]));
    let end = narrow.issues(|key| leaf("CN=Leaf", &[], key));
    assert_refused(
        verify_with(&[&end, &narrow], &[], |policy| {
            policy.purpose = "server-auth".parse().ok()
        }),
        "does not allow server-auth",
    );
}

#[test]
fn wrong_signatures_and_wrong_issuers() {
    let [end, middle, root] = &three();
    let damaged = |party: &Party| {
        let mut der = party.certificate.der().to_vec();
        *der.last_mut().unwrap() ^= 1;
        Party {
            certificate: Certificate::from_der(der).unwrap(),
            ..party.clone()
        }
    };
    for chain in [
        [&damaged(end), middle, root],
        [end, &damaged(middle), root],
        [end, middle, &damaged(root)],
    ] {
        assert_refused(verify(&chain), "is not valid");
    }
    assert_refused(verify(&[end, root]), "not among the trusted");
    assert_refused(
        verify(&[end, middle, root, &Party::root(|_| ())]),
        "not among the trusted",
    );
    let below_leaf = end.issues(|key| leaf("CN=Below", &[], key));
    assert_refused(
        verify(&[&below_leaf, end, middle, root]),
        "\"CN=Leaf\" is not a CA",
    );
}

#[test]
fn an_unknown_critical_extension_is_rejected() {
    let root = Party::root(|_| ());
    for critical in [false, true] {
        let end = root.issues(|key| {
            let mut template = leaf("CN=Leaf", &[], key);
            let extn_value = der::asn1::OctetString::new([5, 0]).unwrap();
            template.extensions.others.push(Extension {
                extn_id: "1.2.3.4".parse().unwrap(),
                critical,
                extn_value,
            });
            template
        });
        assert_eq!(
            verify(&[&end, &root])
                .is_err_and(|error| error.to_string().contains("critical extension 1.2.3.4")),
            critical
        );
    }
}

#[test]
fn path_lengths_count_all_but_self_issued_cas() {
    let root = Party::root(|root| {
        root.extensions.basic = Some(Basic {
            ca: true,
            path_length: Some(1),
        })
    });
    let first = root.issues(|key| ca("CN=First", key));
    let second = first.issues(|key| ca("CN=Second", key));
    let rolled = first.issues(|key| ca("CN=First", key));
    let under = |party: &Party| party.issues(|key| leaf("CN=Leaf", &[], key));
    assert!(verify(&[&under(&rolled), &rolled, &first, &root]).is_ok());
    assert_refused(
        verify(&[&under(&second), &second, &first, &root]),
        "path length",
    );

    let issue = |chain: &[&Party], path_length| {
        let mut template = ca("CN=New", &new_key());
        template.extensions.basic = Some(Basic {
            ca: true,
            path_length,
        });
        issuer(chain).issue(&template, Serial::generate().unwrap(), Timestamp::now())
    };
    assert!(issue(&[&root], Some(0)).is_ok());
    assert_refused(issue(&[&root], Some(1)), "at most 0");
    assert_refused(issue(&[&root], None), "at most 0");
    assert_refused(issue(&[&first, &root], Some(0)), "allows no CA");
}

#[test]
fn name_constraints_bind_issuers_and_verifiers_alike() {
    let limits = constraints(
        "example.com .sub.org 10.0.0.0/8 uri:.example.com email:example.com dn:O=Acme",
        "secret.example.com 10.9.0.0/16 email:root@example.com",
    );
    let root = Party::root(|root| root.extensions.constraints = limits);
    let middle = root.issues(|key| ca("CN=Middle,O=Acme", key));
    for (subject, name, is_allowed) in [
        ("CN=a,O=ACME", "example.com", true),
        ("CN=a,O=Other", "example.com", false),
        ("O=Acme", "A.b.Example.com", true),
        ("O=Acme", "badexample.com", false),
        ("O=Acme", "sub.org", false),
        ("O=Acme", "*.sub.org", true),
        ("O=Acme", "x.secret.example.com", false),
        ("O=Acme", "*.example.com", false),
        ("O=Acme", "10.1.2.3", true),
        ("O=Acme", "10.9.2.3", false),
        ("O=Acme", "::1", false),
        ("O=Acme", "spiffe://a.example.com/b", true),
        ("O=Acme", "https://example.com/", false),
        ("O=Acme", "https://a.example.com@evil.org/", false),
        ("O=Acme", "urn:a.example.com", false),
        ("O=Acme", "a@example.com", true),
        ("O=Acme", "root@example.com", false),
        ("E=a@evil.org,O=Acme", "example.com", false),
        ("CN=evil.org,O=Acme", "10.1.2.3", false),
        ("CN=w*.evil.org,O=Acme", "10.1.2.3", false),
    ] {
        let issued = issuer(&[&middle, &root]).issue(
            &leaf(subject, &[name], &new_key()),
            Serial::generate().unwrap(),
            Timestamp::now(),
        );
        let end = middle.issues(|key| leaf(subject, &[name], key));
        for result in [issued.map(drop), verify(&[&end, &middle, &root]).map(drop)] {
            match is_allowed {
                true => assert_eq!(result, Ok(()), "{subject} {name}"),
                false => assert_refused(result, "name constraints"),
            }
        }
    }
}

#[test]
fn nothing_outlives_its_issuer() {
    let root = Party::root(|root| root.days = 5);
    let middle = root.issues(|key| ca("CN=Middle", key));
    assert_eq!(middle.certificate.not_after, root.certificate.not_after);
    let long = Party::root(|root| root.days = MAX_DAYS);
    let mut twin = long.clone();
    twin.certificate = Certificate::from_der(sign(
        &long.key,
        &Template::renewing(&long.certificate, Some(1))
            .self_signed(
                &long.key.public_key(),
                Serial::generate().unwrap(),
                Timestamp::now(),
            )
            .unwrap()
            .0,
    ))
    .unwrap();
    let (body, _) = issuer(&[&long])
        .issue(
            &leaf("CN=Leaf", &[], &new_key()),
            Serial::generate().unwrap(),
            Timestamp::now(),
        )
        .unwrap();
    assert_refused(issuer(&[&twin]).adopt(body.body), "within its issuer's");
}

#[test]
fn revocation() {
    let [end, middle, root] = &three();
    let chain = [end, middle, root];
    let now = Timestamp::now() - SignedDuration::from_secs(5);
    let check = |crls: &[Crl]| verify_with(&chain, crls, |_| ());
    assert_eq!(
        check(&[middle.crl(now, &[root])]),
        Ok(vec![true, false, false])
    );
    assert_eq!(
        check(&[root.crl(now, &[]), middle.crl(now, &[])]),
        Ok(vec![true, true, false])
    );
    assert_refused(
        check(&[middle.crl(now, &[]), middle.crl(now - DAY * 2, &[end])]),
        "\"CN=Leaf\" was revoked",
    );
    assert_refused(
        check(&[root.crl(now, &[middle]), middle.crl(now, &[])]),
        "\"CN=Middle\" was revoked",
    );
    assert_refused(check(&[middle.crl(now - DAY * 2, &[])]), "expired");
    assert_refused(check(&[middle.crl(now + DAY, &[])]), "not valid until");
    assert_refused(check(&[root.crl(now, &[])]), "no CRL covers \"CN=Leaf\"");
    assert_refused(
        check(&[Party {
            key: new_key(),
            ..middle.clone()
        }
        .crl(now, &[])]),
        "signature is not valid",
    );
    assert_refused(
        verify_with(&chain, &[middle.crl(now, &[])], |policy| {
            policy.requires_every_crl = true
        }),
        "no CRL covers \"CN=Middle\"",
    );
}

#[test]
fn a_trusted_intermediate_still_answers_to_a_trusted_root() {
    let [end, middle, root] = &three();
    let crls = [
        root.crl(Timestamp::now(), &[middle]),
        middle.crl(Timestamp::now(), &[]),
    ];
    let roots = [middle.certificate.clone(), root.certificate.clone()];
    let verify = |roots| {
        let at = Timestamp::now();
        Policy {
            roots,
            intermediates: &[],
            crls: &crls,
            requires_every_crl: false,
            at,
            name: None,
            purpose: None,
        }
        .verify(&end.certificate)
    };
    assert!(verify(&roots[..1]).is_ok());
    assert_refused(verify(&roots), "\"CN=Middle\" was revoked");
}

#[test]
fn certificates_that_all_name_each_other_end_the_search() {
    let root = Party::root(|_| ());
    let same_key = |_: &_| Template {
        subject: "CN=Root".parse().unwrap(),
        ..ca("CN=x", &root.key)
    };
    let mut maze: Vec<_> = (0..30).map(|_| root.issues(same_key)).collect();
    maze.push(Party::root(|root| {
        root.subject = "CN=Other".parse().unwrap()
    }));
    assert_refused(
        verify(&maze.iter().collect::<Vec<_>>()),
        "no path was found",
    );
}

#[test]
fn what_cannot_be_checked_is_neither_valid_nor_invalid() {
    let [end, middle, root] = &three();
    // Ed448 takes the place of Ed25519 as the algorithm of its signature.
    let foreign = |party: &Party| {
        let mut der = party.certificate.der().to_vec();
        let known = by_hand::ed25519();
        let places: Vec<_> = (0..der.len())
            .filter(|&at| der[at..].starts_with(&known))
            .collect();
        for at in [places[0], places[2]] {
            der[at + known.len() - 1] += 1;
        }
        Party {
            certificate: Certificate::from_der(der).unwrap(),
            ..party.clone()
        }
    };
    let (odd_middle, odd_root) = (&foreign(middle), &foreign(root));
    for chain in [&[end, odd_middle, root][..], &[odd_root]] {
        assert!(matches!(verify(chain), Err(Error::Unsupported(cause)) if cause.contains("448")));
    }
    assert!(verify(&[end, middle, odd_root]).is_ok());
    assert!(verify(&[end, middle, odd_middle, root]).is_ok());
    let crls = [middle.crl(Timestamp::now(), &[end])];
    let revoked = verify_with(&[end, odd_middle, root], &crls, |_| ());
    assert!(matches!(revoked, Err(Error::NotAllowed(cause)) if cause.contains("revoked")));
}
