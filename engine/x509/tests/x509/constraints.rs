//! Name constraints against names, and in spellings, that this CA would not write.

use der::Decode;

use super::by_hand::*;
use super::paths::{verify, verify_with};
use super::profiles::{apply, built_in};
use super::*;

fn permitting(subtree: Subtree) -> Party {
    Party::root(|root| root.extensions.constraints.permitted = vec![subtree])
}

fn excluding(subtree: Subtree) -> Party {
    Party::root(|root| root.extensions.constraints.excluded = vec![subtree])
}

fn subtree(text: &str) -> Subtree {
    text.parse().unwrap()
}

fn with_names(names: &[Name], key: &PrivateKey) -> Template {
    let mut template = leaf("CN=Leaf", &[], key);
    template.extensions.names = names.to_vec();
    template
}

/// Returns a verifier's verdict, and requires an issuer to refuse all that does not pass.
fn verdict(root: &Party, names: &[Name]) -> Result<()> {
    let end = root.issues(|key| with_names(names, key));
    let verdict = verify(&[&end, root]).map(drop);
    let issued = issue(&[root], &with_names(names, &new_key())).map(drop);
    for result in [issued, issuer(&[root]).check_names(names)] {
        match &verdict {
            Ok(()) => assert_eq!(result, Ok(())),
            Err(error) => assert_not_allowed(result, &error.to_string()),
        }
    }
    verdict
}

fn verdict_on_subject(root: &Party, subject: &Der) -> Result<()> {
    let body = ca_body(&common_name("Root"), subject, &new_key(), ALWAYS);
    let end = Party {
        certificate: Certificate::from_der(signed(&root.key, body)).unwrap(),
        key: new_key(),
    };
    verify(&[&end, root]).map(drop)
}

fn other_name(der: &[u8]) -> Name {
    Name::Other(Decode::from_der(der).unwrap())
}

fn utf8_mailbox(tag: u8, text: &str) -> Name {
    let value = tlv(0xa0, tlv(tag, text));
    other_name(&tlv(0xa0, [oid("1.3.6.1.5.5.7.8.9"), value].concat()))
}

#[test]
fn an_at_sign_and_a_domain_stand_for_its_mailboxes() {
    let base = || Subtree::Email("@a.org".into());
    let [inside, below] = ["x@a.org", "x@b.a.org"].map(|text| [Name::Email(text.into())]);
    assert_not_allowed(verdict(&excluding(base()), &inside), "exclude");
    assert_eq!(verdict(&excluding(base()), &below), Ok(()));
    assert_eq!(verdict(&permitting(base()), &inside), Ok(()));
    assert_not_allowed(verdict(&permitting(base()), &below), "outside");
    assert_eq!(subtree("email:@a.org"), subtree("email:a.org"));
}

#[test]
fn a_utf8_mailbox_is_bound_by_email_constraints() {
    let root = &permitting(subtree("email:bücher.example"));
    let check = |root, tag, text| verdict(root, &[utf8_mailbox(tag, text)]);
    for text in ["é@xn--bcher-kva.example", "é@bücher.example"] {
        assert_eq!(check(root, UTF8, text), Ok(()));
    }
    assert_not_allowed(check(root, UTF8, "é@a.org"), "\"email:é@a.org\" is outside");
    assert_undecided(check(root, IA5, "a@a.org"), "cannot be checked");
    let root = &excluding(subtree("email:a.org"));
    assert_not_allowed(check(root, UTF8, "é@A.org"), "exclude");
}

#[test]
fn a_subjects_mailbox_that_is_not_text_is_still_bound() {
    let root = permitting(subtree("email:a.org"));
    let check = |tag, bytes: &[u8]| {
        verdict_on_subject(
            &root,
            &name(&[attribute("1.2.840.113549.1.9.1", tag, bytes)]),
        )
    };
    assert_eq!(check(IA5, b"e@a.org"), Ok(()));
    assert_not_allowed(check(IA5, b"\xe9@b.org"), "outside");
    assert_undecided(check(IA5, b"\xe9@a.org"), "cannot be checked");
    assert_undecided(check(4, b"e@a.org"), "cannot be checked");
}

#[test]
fn an_odd_name_is_undecided_unless_its_host_is_refused() {
    for (base, form, text) in [
        (
            "uri:a.org",
            Name::Uri as fn(String) -> Name,
            "ssh://git@a.org/a",
        ),
        ("email:a.org", Name::Email, "\"a b\"@a.org"),
        ("email:a.org", Name::Email, "\"a@b.org\"@a.org"),
        ("dns:a.org", Name::Dns, "w*.a.org"),
    ] {
        let [inside, outside] = [text.into(), text.replace("a.org", "b.org")].map(form);
        let (root, both) = (permitting(subtree(base)), [inside, outside]);
        assert_undecided(verdict(&root, &both[..1]), "cannot be checked");
        assert_not_allowed(verdict(&root, &both), "outside");
        assert_not_allowed(verdict(&excluding(subtree(base)), &both), "exclude");
        let listed = PermittedNames::parse(&[base.into()]).unwrap();
        assert_not_allowed(listed.check(&both[0], "it"), "cannot be checked");
    }
    let root = excluding(subtree("uri:a.org"));
    for uri in ["urn:a", "file:///a", "ssh://git@10.0.0.1/", "http://[::1]/"] {
        assert_not_allowed(verdict(&root, &[Name::Uri(uri.into())]), "no host name");
    }
}

#[test]
fn no_spelling_gets_a_subject_past_a_constraint() {
    let subject = |text| name(&[attribute("2.5.4.10", UTF8, text)]);
    let root = excluding(subtree("dn:O=Café Straße"));
    for text in [
        "Cafe\u{301} Straße",
        "Ｃafé\u{a0}STRASSE",
        "Ca\u{ad}fé Stra\u{200b}ße",
    ] {
        assert_not_allowed(verdict_on_subject(&root, &subject(text)), "exclude");
    }
    assert_eq!(verdict_on_subject(&root, &subject("Cafe Straße")), Ok(()));
    assert_ne!("O=ı".parse::<Dn>(), "O=i".parse());
}

#[test]
fn no_spelling_gets_a_upn_past_a_constraint() {
    let upn = |text: &str| [Name::Upn(text.into())];
    let root = permitting(subtree("upn:katë@a.org"));
    assert_eq!(verdict(&root, &upn("KATË@a.org")), Ok(()));
    assert_not_allowed(verdict(&root, &upn("\u{212a}atë@a.org")), "outside");
    let root = excluding(subtree("upn:katë@a.org"));
    for text in ["\u{212a}atë@a.org", "kate\u{308}@a.org", "katë@ａ.org"] {
        assert_not_allowed(verdict(&root, &upn(text)), "exclude");
    }
}

#[test]
fn a_constraints_domain_need_not_be_ascii() {
    for (base, name) in [
        (
            Subtree::Upn("@bücher.example".into()),
            "upn:a@bücher.example",
        ),
        (
            Subtree::Upn(".bücher.example".into()),
            "upn:a@b.bücher.example",
        ),
        (
            Subtree::Email("a@bücher.example".into()),
            "a@bücher.example",
        ),
        (Subtree::Dns("bücher.example".into()), "a.bücher.example"),
    ] {
        let names = [name.parse().unwrap()];
        assert_eq!(verdict(&permitting(base.clone()), &names), Ok(()));
        assert_not_allowed(verdict(&excluding(base), &names), "exclude");
    }
}

#[test]
fn a_certain_fault_outweighs_a_constraint_that_cannot_be_checked() {
    let registered_id = tlv(0x88, [0x2a, 3]);
    let root = &Party::root(|_| ());
    let middle = &root.issues(|key| {
        let mut template = ca("CN=Middle", key);
        let base = Subtree::Other(Decode::from_der(&registered_id).unwrap());
        template.extensions.constraints.permitted = vec![base];
        template
    });
    let end = &middle.issues(|key| with_names(&[other_name(&registered_id)], key));
    let chain = [end, middle, root];
    assert_undecided(verify(&chain), "not supported");
    let crls = [middle.crl(Timestamp::now(), &[end])];
    assert_not_allowed(verify_with(&chain, &crls, |_| ()), "was revoked");
    let named = verify_with(&chain, &[], |policy| policy.name = "a.org".parse().ok());
    assert_not_allowed(named, "does not have the name");

    let brief = &root.issues(|_| Template::renewing(&middle.certificate, Some(1)));
    let later = verify_with(&[end, brief, root], &[], |policy| policy.at += DAY * 2);
    assert_not_allowed(later, "\"CN=Middle\" expired");
}

#[test]
fn a_mistaken_constraint_gets_advice_that_fits() {
    for (text, advice) in [
        (
            "*.a.org",
            "write .a.org for the names below it, or a.org to include the domain",
        ),
        ("uri:*.a.org", "write uri:.a.org for"),
        ("a.org,b.org", "repeat the flag"),
        ("dns:a.org, ip:10.0.0.0/8", "repeat the flag"),
    ] {
        assert_refused(text.parse::<Subtree>(), advice);
    }
}

#[test]
fn checking_names_advises_no_argument_of_the_command() {
    let profile = built_in("server");
    for (names, cause, advice) in [
        (vec![], "no subject alternative name", "--san"),
        (
            vec![Name::Email("a@a.org".into())],
            "its kind",
            "--only-san",
        ),
        (
            vec![Name::Dns("10.0.0.1".into())],
            "not a valid name",
            "ip:ADDRESS",
        ),
    ] {
        let error = profile.check_names(&names).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains(advice), "{error}");
        let applied = apply(&profile, "CN=a", &[], |asked| {
            asked.extensions.names = names
        });
        assert_refused(applied, advice);
    }
}
