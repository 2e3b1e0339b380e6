//! Certificate policies, their mappings and their constraints. Policy `n` is `2.999.n`.

use super::by_hand::*;
use super::paths::verify;
use super::*;

const ANY: u32 = 0;

fn policy(number: u32) -> Der {
    match number {
        ANY => oid("2.5.29.32.0"),
        _ => oid(&format!("2.999.{number}")),
    }
}

fn policies(numbers: &[u32]) -> Extension {
    let all: Vec<_> = numbers
        .iter()
        .map(|&one| sequence(&[policy(one)]))
        .collect();
    extension("2.5.29.32", false, sequence(&all))
}

fn mappings(pairs: &[[u32; 2]]) -> Extension {
    let all: Vec<_> = pairs
        .iter()
        .map(|pair| sequence(&pair.map(policy)))
        .collect();
    extension("2.5.29.33", true, sequence(&all))
}

fn require_after(skip: u8) -> Extension {
    extension("2.5.29.36", false, sequence(&[tlv(0x80, [skip])]))
}

/// Makes a CA for each list of extensions, from the root down, and returns them from the last up.
fn hierarchy(levels: Vec<Vec<Extension>>) -> Vec<Party> {
    let mut all = vec![Party::root(|_| ())];
    for others in levels {
        let below = all[0].issues(|key| {
            let mut template = ca(&format!("CN=CA {}", all.len()), key);
            template.extensions.others = others;
            template
        });
        all.insert(0, below);
    }
    all
}

/// Returns what both an issuer and a verifier say of a certificate with these policies.
fn judge(cas: &[Party], own: &[u32]) -> Result<()> {
    let template = |key: &PrivateKey| {
        let mut template = leaf("CN=Leaf", &[], key);
        template
            .extensions
            .others
            .extend((!own.is_empty()).then(|| policies(own)));
        template
    };
    let end = cas[0].issues(template);
    let chain: Vec<_> = [&end].into_iter().chain(cas).collect();
    let verified = verify(&chain).map(drop);
    assert_eq!(issue(&chain[1..], &template(&end.key)).map(drop), verified);
    verified
}

#[test]
fn an_explicit_policy_binds_issuers_and_verifiers_alike() {
    let cas = hierarchy(vec![vec![policies(&[1]), require_after(0)]]);
    for cas in [&cas[..], &cas[..1]] {
        assert_eq!(judge(cas, &[2, 1]), Ok(()));
        assert_eq!(judge(cas, &[ANY]), Ok(()));
        assert_refused(judge(cas, &[2]), "needs one of 2.999.1");
        assert_refused(judge(cas, &[]), "\"CN=CA 1\" requires an explicit policy");
    }
    assert_eq!(judge(&hierarchy(vec![vec![policies(&[1])]]), &[2]), Ok(()));
    assert_eq!(judge(&hierarchy(vec![vec![require_after(2)]]), &[]), Ok(()));
    assert_refused(
        judge(&hierarchy(vec![vec![require_after(2)], vec![]]), &[]),
        "explicit policy",
    );
}

#[test]
fn mappings_and_any_policy_hold_unless_they_are_inhibited() {
    let strict = vec![policies(&[1]), require_after(0)];
    let mapping = vec![policies(&[1]), mappings(&[[1, 2]])];
    let cas = hierarchy(vec![strict.clone(), mapping.clone()]);
    assert_eq!(judge(&cas, &[2]), Ok(()));
    assert_refused(judge(&cas, &[1]), "needs one of 2.999.2");
    let chain: Vec<_> = cas.iter().map(|one| one.certificate.clone()).collect();
    assert!(order_chain(chain[0].clone(), chain[1..].to_vec(), Timestamp::now()).is_ok());

    let both = extension(
        "2.5.29.36",
        true,
        sequence(&[tlv(0x80, [0]), tlv(0x81, [0])]),
    );
    let cas = hierarchy(vec![vec![policies(&[1]), both], mapping]);
    assert_refused(judge(&cas, &[1, 2]), "none in common");

    let no_any = extension("2.5.29.54", true, tlv(2, [0]));
    let cas = hierarchy(vec![[strict, vec![no_any]].concat()]);
    assert_refused(judge(&cas, &[ANY]), "explicit policy");
    assert_refused(
        judge(&hierarchy(vec![vec![mappings(&[[ANY, 1]])]]), &[1]),
        "anyPolicy",
    );
}

#[test]
fn a_cross_certificate_keeps_policy_constraints_that_are_not_critical() {
    let cas = hierarchy(vec![vec![policies(&[1]), require_after(0)]]);
    let (own, other) = (&cas[0].certificate, Party::root(|_| ()));
    let cross = Template::cross_signing(own, None, &issuer(&[&other]), Timestamp::now());
    assert_eq!(cross.unwrap().extensions.others, own.extensions.others);
}

/// RFC 5280's tree would have 20 to the power of 8 nodes.
#[test]
fn mappings_from_each_policy_to_each_take_no_time() {
    let all: Vec<_> = (1..=20).collect();
    let pairs: Vec<_> = (0..400).map(|n| [n / 20 + 1, n % 20 + 1]).collect();
    let level = vec![policies(&all), mappings(&pairs), require_after(0)];
    assert_eq!(judge(&hierarchy(vec![level; 8]), &[7]), Ok(()));
}
