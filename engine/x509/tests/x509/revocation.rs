//! CRLs for some certificates or reasons, from other signers, and as deltas.

use der::Encode;

use super::by_hand::*;
use super::paths::{three, verify_with};
use super::*;

const KEY_COMPROMISE: u8 = 1;
const HOLD: u8 = 6;
const REMOVAL: u8 = 8;

fn subject(party: &Party) -> Der {
    party.certificate.subject.to_der().unwrap()
}

fn crl(signer: &Party, number: u8, entries: &[Der], mut extensions: Vec<Extension>) -> Crl {
    let key_id = signer.certificate.extensions.key_id.as_ref().unwrap();
    extensions.push(extension(
        "2.5.29.35",
        false,
        sequence(&[tlv(0x80, key_id)]),
    ));
    extensions.push(extension("2.5.29.20", false, tlv(2, [number])));
    let body = sequence(&[
        tlv(2, [1]),
        ed25519(),
        subject(signer),
        time(ALWAYS[0]),
        time(ALWAYS[1]),
        sequence(entries),
        tlv(0xa0, extensions.to_der().unwrap()),
    ]);
    Crl::from_der(signed(&signer.key, body)).unwrap()
}

fn entry(party: &Party, reason: u8, mut extensions: Vec<Extension>) -> Der {
    let serial = hex::decode(party.certificate.serial.to_string()).unwrap();
    extensions.push(extension("2.5.29.21", false, tlv(10, [reason])));
    sequence(&[
        tlv(2, serial),
        time(ALWAYS[0]),
        extensions.to_der().unwrap(),
    ])
}

fn scope(fields: &[Der]) -> Vec<Extension> {
    vec![extension("2.5.29.28", true, sequence(fields))]
}

fn leaf_with_point(issuer: &Party, fields: &[Der]) -> Party {
    issuer.issues(|key| {
        let mut template = leaf("CN=Leaf", &[], key);
        template.extensions.others =
            vec![extension("2.5.29.31", false, sequence(&[sequence(fields)]))];
        template
    })
}

/// An end certificate whose key only signs CRLs.
fn crl_signer(issuer: &Party, name: &str) -> Party {
    issuer.issues(|key| {
        let mut template = leaf(name, &[], key);
        template.extensions.others = vec![extension("2.5.29.15", true, tlv(3, [1, 2]))];
        template
    })
}

fn check(chain: &[&Party], crls: &[Crl]) -> Result<()> {
    verify_with(chain, crls, |_| ()).map(drop)
}

#[test]
fn a_point_may_have_a_directory_name_or_a_relative_one() {
    let root = Party::root(|_| ());
    let full = |name: &str| {
        tlv(
            0xa0,
            tlv(
                0xa0,
                tlv(0xa4, name.parse::<Dn>().unwrap().to_der().unwrap()),
            ),
        )
    };
    let relative = tlv(0xa0, tlv(0xa1, attribute(CN, UTF8, "one")));
    let end = leaf_with_point(&root, &[full("CN=One,CN=Root")]);
    let with = |point| check(&[&end, &root], &[crl(&root, 1, &[], scope(&[point]))]);
    assert_eq!(with(full("CN=One,CN=Root")), Ok(()));
    assert_eq!(with(relative), Ok(()));
    assert_refused(with(full("CN=Two,CN=Root")), "no CRL covers");
}

#[test]
fn crls_for_some_reasons_must_add_up_to_all() {
    let [end, middle, root] = &three();
    let crls = [&[6, 0x40][..], &[7, 0x3f, 0x80]]
        .map(|bits| crl(middle, 1, &[], scope(&[tlv(0x83, bits)])));
    assert_eq!(check(&[end, middle, root], &crls), Ok(()));
    assert_refused(check(&[end, middle, root], &crls[1..]), "only some reasons");
}

#[test]
fn another_signer_needs_a_valid_path_of_its_own_to_the_same_root() {
    let [end, middle, root] = &three();
    let signer = &crl_signer(root, "CN=Middle");
    let [empty, revoking] = [&[][..], &[entry(end, KEY_COMPROMISE, vec![])]]
        .map(|entries| [crl(signer, 1, entries, vec![])]);
    for chain in [[end, signer, middle, root], [end, middle, signer, root]] {
        assert_eq!(check(&chain, &empty), Ok(()));
        assert_refused(check(&chain, &revoking), "\"CN=Leaf\" was revoked");
        let crls = [empty[0].clone(), root.crl(Timestamp::now(), &[signer])];
        assert_refused(
            check(&chain, &crls),
            "is refused: \"CN=Middle\" was revoked",
        );
    }
    assert_refused(check(&[end, middle, root], &empty), "--chain");

    let unfit = &root.issues(|key| leaf("CN=Middle", &[], key));
    assert_refused(
        check(&[end, middle, unfit, root], &[crl(unfit, 1, &[], vec![])]),
        "does not let it sign CRLs",
    );

    let other_root = Party::root(|_| ());
    let stranger = crl_signer(&other_root, "CN=Middle");
    let policy = Policy {
        roots: &[root.certificate.clone(), other_root.certificate],
        intermediates: &[middle.certificate.clone(), stranger.certificate.clone()],
        crls: &[crl(&stranger, 1, &[], vec![])],
        requires_every_crl: false,
        at: Timestamp::now(),
        name: None,
        purpose: None,
    };
    assert_refused(policy.verify(&end.certificate), "does not end at");
}

#[test]
fn an_indirect_crl_counts_for_certificates_that_name_its_signer() {
    let root = &Party::root(|_| ());
    let signer = &crl_signer(root, "CN=Signer");
    let end = &leaf_with_point(root, &[tlv(0xa2, tlv(0xa4, subject(signer)))]);
    let indirect = |entries: &[Der]| [crl(signer, 1, entries, scope(&[tlv(0x84, [0xff])]))];
    let chain = [end, signer, root];
    // Until an entry names an issuer, the serial numbers are those of the CRL's signer.
    let listed = entry(end, KEY_COMPROMISE, vec![]);
    assert_eq!(
        check(&chain, &indirect(std::slice::from_ref(&listed))),
        Ok(())
    );
    let of_root = extension("2.5.29.29", true, sequence(&[tlv(0xa4, subject(root))]));
    let crls = indirect(&[entry(root, KEY_COMPROMISE, vec![of_root]), listed]);
    assert_refused(check(&chain, &crls), "was revoked");
    assert_refused(crls[0].require_plain(), "full, direct CRL");

    assert_refused(
        check(&chain, &[crl(signer, 1, &[], vec![])]),
        "no CRL covers",
    );
    let plain = &root.issues(|key| leaf("CN=Leaf", &[], key));
    assert_refused(
        check(&[plain, signer, root], &indirect(&[])),
        "no CRL covers",
    );
}

#[test]
fn a_delta_revokes_and_ends_holds_but_does_not_stand_alone() {
    let [end, middle, root] = &three();
    let chain = [end, middle, root];
    let base = |reason| crl(middle, 1, &[entry(end, reason, vec![])], vec![]);
    let delta = |reason| {
        crl(
            middle,
            2,
            &[entry(end, reason, vec![])],
            vec![extension("2.5.29.27", true, tlv(2, [1]))],
        )
    };
    assert_eq!(check(&chain, &[base(HOLD), delta(REMOVAL)]), Ok(()));
    assert_refused(check(&chain, &[base(HOLD)]), "certificate-hold");
    assert_refused(
        check(&chain, &[base(KEY_COMPROMISE), delta(REMOVAL)]),
        "key-compromise",
    );
    assert_refused(
        check(&chain, &[crl(middle, 1, &[], vec![]), delta(HOLD)]),
        "was revoked",
    );
    assert_refused(check(&chain, &[delta(REMOVAL)]), "pass the complete CRL");
    assert_refused(delta(HOLD).require_plain(), "deltaCRLIndicator");
}

#[test]
fn a_crl_with_an_unknown_critical_extension_vouches_for_nothing() {
    let [end, middle, root] = &three();
    let odd = || vec![extension("2.25.18446744073709551616", true, tlv(5, []))];
    for crl in [
        crl(middle, 1, &[], odd()),
        crl(middle, 1, &[entry(root, HOLD, odd())], vec![]),
    ] {
        assert_refused(crl.require_plain(), "2.25.18446744073709551616");
        assert_refused(
            check(&[end, middle, root], &[crl]),
            "unknown critical extension",
        );
    }
}

#[test]
fn signers_that_all_cover_each_other_end_the_search() {
    let [end, middle, root] = &three();
    let signers: Vec<_> = (0..60)
        .map(|_| middle.issues(|key| ca("CN=Middle", key)))
        .collect();
    let crls: Vec<_> = signers
        .iter()
        .map(|one| crl(one, 1, &[entry(end, KEY_COMPROMISE, vec![])], vec![]))
        .collect();
    let chain: Vec<_> = [end]
        .into_iter()
        .chain(&signers)
        .chain([middle, root])
        .collect();
    assert!(check(&chain, &crls).is_err());
}

#[test]
fn a_listing_by_an_unproven_signer_leaves_the_status_undecided() {
    let [end, middle, root] = &three();
    let vouching = crl(middle, 1, &[], vec![]);
    let listing = |signer: &Party, party, reason| {
        let entries = [entry(party, reason, vec![])];
        [vouching.clone(), crl(signer, 2, &entries, vec![])]
    };
    let signer = &root.issues(|key| Template {
        days: 1,
        ..ca("CN=Middle", key)
    });
    let crls = listing(signer, end, KEY_COMPROMISE);
    assert_undecided(check(&[end, middle, root], &crls), "--chain");
    let chain = [end, signer, middle, root];
    assert_not_allowed(check(&chain, &crls), "was revoked");
    let later = verify_with(&chain, &crls, |policy| policy.at += DAY * 2);
    assert_undecided(later, "expired");
    assert_eq!(
        check(&[end, middle, root], &listing(signer, root, HOLD)),
        Ok(())
    );

    let new_root = &root.issues(|key| ca("CN=Root", key));
    let [_, of_middle] = listing(new_root, middle, KEY_COMPROMISE);
    let crls = [vouching.clone(), of_middle.clone()];
    assert_undecided(
        check(&[end, middle, root], &crls),
        "\"CN=Middle\" may be revoked",
    );
}

#[test]
fn a_revoked_ca_outweighs_a_doubt_about_what_it_issued() {
    let [end, middle, root] = &three();
    let unproven = crl_signer(root, "CN=Middle");
    let now = Timestamp::now();
    let crls = [
        middle.crl(now, &[]),
        unproven.crl(now, &[end]),
        root.crl(now, &[middle]),
    ];
    assert_undecided(check(&[end, middle, root], &crls[..2]), "may be revoked");
    assert_not_allowed(check(&[end, middle, root], &crls), "was revoked");
}

#[test]
fn signers_that_revoke_each_other_decide_nothing_in_any_order() {
    let [end, middle, root] = &three();
    let [one, other] = &[(); 2].map(|()| middle.issues(|key| ca("CN=Middle", key)));
    let listed = |party| entry(party, KEY_COMPROMISE, vec![]);
    let mut crls = [
        crl(one, 1, &[listed(other)], vec![]),
        crl(other, 1, &[listed(one), listed(end)], vec![]),
    ];
    for _ in 0..2 {
        for chain in [
            [end, one, other, middle, root],
            [end, other, one, middle, root],
        ] {
            assert_undecided(check(&chain, &crls), "may be revoked");
        }
        crls.reverse();
    }
}

#[test]
fn within_a_second_the_number_tells_which_crl_ends_a_hold() {
    let [end, middle, root] = &three();
    let hold = crl(middle, 2, &[entry(end, HOLD, vec![])], vec![]);
    let with = |other| check(&[end, middle, root], &[hold.clone(), other]);
    assert_eq!(with(crl(middle, 3, &[], vec![])), Ok(()));
    assert_refused(with(crl(middle, 1, &[], vec![])), "certificate-hold");
    let of_another_series = crl(middle, 3, &[], scope(&[tlv(0x81, [0xff])]));
    assert_refused(with(of_another_series), "certificate-hold");
}

#[test]
fn the_names_of_an_entrys_issuer_are_searched_once() {
    // Each name against each entry would be billions of comparisons.
    const COUNT: usize = 60_000;
    let [end, middle, root] = &three();
    let names = tlv(0x30, tlv(0x82, "a").repeat(COUNT));
    let entries = [
        entry(end, HOLD, vec![extension("2.5.29.29", true, names)]),
        entry(end, HOLD, vec![]).repeat(COUNT),
    ];
    let crls = [crl(middle, 1, &entries, scope(&[tlv(0x84, [0xff])]))];
    let start = std::time::Instant::now();
    assert_eq!(check(&[end, middle, root], &crls), Ok(()));
    assert!(start.elapsed().as_secs() < 10);
}
