//! Grants that limit an issuer to certificate profiles and names.

use picnic_x509::Certificate;

use super::acme::csr;
use super::assert_fails;
use super::caller::{Caller, grant};
use super::external_ca::new_key;
use crate::access::Grant;
use crate::ca::IssueRequest;
use crate::error::ApiError;
use crate::identities;
use crate::reason::ErrorReason::*;

fn limited(profiles: &str, permit: &str) -> Result<Grant, ApiError> {
    let list = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
    grant("issuer web").limited_to(&list(profiles), &list(permit))
}

/// Returns an administrator, and an issuer with a grant for each pair of profiles and subtrees.
async fn issuer_with(grants: &[(&str, &str)]) -> (Caller, Caller) {
    let admin = Caller::on_new_server().await;
    admin.create_root("web").await;
    let issuer = admin
        .add_identity("team", &["issuer elsewhere", "tbs-signer web"])
        .await;
    let manage = admin.call().authorize_server().unwrap();
    for (profiles, permit) in grants {
        let grant = limited(profiles, permit).unwrap();
        identities::add_grant(&manage, "team".into(), grant)
            .await
            .unwrap();
    }
    (admin, issuer)
}

async fn ask(
    issuer: &Caller,
    profile: &str,
    subject: &str,
    names: &str,
) -> Result<Certificate, ApiError> {
    let names = Vec::from_iter(names.split_whitespace());
    issuer
        .issue("web", profile, &csr(&new_key(), subject, &names).into())
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn every_name_in_the_certificate_must_be_permitted() {
    let (_, issuer) = issuer_with(&[("", "team.example.com 10.0.0.0/8")]).await;
    for (subject, names) in [
        (
            "CN=a.team.example.com",
            "a.team.example.com team.example.com 10.1.1.1",
        ),
        ("CN=A.TEAM.example.com", ""),
        ("CN=10.1.1.1", "10.1.1.1"),
    ] {
        ask(&issuer, "client", subject, names).await.unwrap();
    }
    ask(
        &issuer,
        "server",
        "CN=*.team.example.com",
        "*.team.example.com",
    )
    .await
    .unwrap();
    assert_fails(
        ask(&issuer, "server", "CN=team.example.com", "*.example.com").await,
        PermissionDenied,
    );
    for (subject, names) in [
        ("CN=team.example.com", "team.example.com example.com"),
        ("CN=team.example.com", "otherteam.example.com"),
        ("CN=team.example.com", "192.0.2.1"),
        ("CN=team.example.com", "a@team.example.com"),
        ("CN=team.example.com", "spiffe://team.example.com/a"),
        ("CN=bank.example.com", "team.example.com"),
        (
            "CN=team.example.com,CN=bank.example.com",
            "team.example.com",
        ),
        ("CN=admin", "team.example.com"),
        ("CN=Bank or a.team.example.com", "team.example.com"),
        ("CN=192.0.2.1", "team.example.com"),
        ("CN=a@team.example.com", "team.example.com"),
        ("CN=https://bank.org/.team.example.com", "team.example.com"),
        ("CN=team.example.com,emailAddress=a@team.example.com", ""),
    ] {
        let refused = ask(&issuer, "client", subject, names).await;
        assert!(refused.is_err(), "{subject} {names}");
        assert_fails(refused, PermissionDenied);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn names_and_subjects_from_flags_count_and_a_csr_loses_its_other_attributes() {
    let (_, issuer) = issuer_with(&[("", "example.com")]).await;
    let stock = csr(&new_key(), "CN=example.com,O=system:masters,C=AU", &[]);
    let with = async |names: &[&str], subject: Option<&str>| {
        let request = IssueRequest {
            csr: stock.clone().into(),
            profile: "client".into(),
            names: names.iter().map(|&name| name.into()).collect(),
            subject: subject.map(str::to_owned),
            ..IssueRequest::default()
        };
        issuer.server.cas.issue(&issuer.on("web"), request).await
    };
    let issued = with(&["a.example.com"], None).await.unwrap();
    assert_eq!(issued.certificate.entry.summary.subject, "CN=example.com");
    assert_fails(with(&["example.org"], None).await, PermissionDenied);
    for subject in [
        "CN=example.org",
        "CN=example.com,O=Bank",
        "CN=example.com+OU=x",
    ] {
        assert_fails(with(&[], Some(subject)).await, PermissionDenied);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn under_a_permitted_subject_a_common_name_is_free_unless_it_is_a_host_or_a_mailbox() {
    let (_, issuer) = issuer_with(&[("", "dn:O=Acme example.com 10.0.0.0/8")]).await;
    for subject in [
        "CN=Jo Smith,OU=Sales,O=Acme",
        "CN=example.com,O=Acme",
        "CN=10.0.0.1,O=Acme",
        "CN=example.com",
    ] {
        let issued = ask(&issuer, "client", subject, "").await.unwrap();
        assert!(issued.subject == subject.parse().unwrap());
    }
    for subject in [
        "CN=Jo,O=Bank",
        "CN=Jo",
        "CN=admin,CN=Jo,O=Acme",
        "CN=Jo,O=system:masters,O=Acme",
        "CN=bank.org,O=Acme",
        "CN=192.0.2.1,O=Acme",
        "CN=::1,O=Acme",
        "CN=jo@example.com,O=Acme",
        "CN=spiffe://bank/a,O=Acme",
    ] {
        assert_fails(ask(&issuer, "client", subject, "").await, PermissionDenied);
    }
    ask(&issuer, "client", "CN=vault,O=Acme", "10.0.0.1")
        .await
        .unwrap();
    ask(&issuer, "server", "CN=vault,O=Acme", "example.com")
        .await
        .unwrap();
    assert_fails(
        ask(&issuer, "server", "CN=vault,O=Acme", "10.0.0.1").await,
        PermissionDenied,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_grant_must_allow_the_profile_and_all_the_names() {
    let grants = [
        ("Server", "a.org"),
        ("server client", "b.org"),
        ("code_signing", ""),
    ];
    let (_, issuer) = issuer_with(&grants).await;
    ask(&issuer, "SERVER", "CN=a.org", "a.org").await.unwrap();
    ask(&issuer, "server", "CN=b.org", "b.org").await.unwrap();
    ask(&issuer, "client", "CN=b.org", "").await.unwrap();
    let free = ask(&issuer, "code-signing", "CN=Anyone,O=Acme", "")
        .await
        .unwrap();
    assert!(free.subject == "CN=Anyone,O=Acme".parse().unwrap());
    for (profile, names) in [
        ("client", "a.org"),
        ("server", "a.org b.org"),
        ("server-client", "a.org"),
    ] {
        assert_fails(
            ask(&issuer, profile, "CN=a.org", names).await,
            PermissionDenied,
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_is_withheld_if_only_a_narrower_grant_is_left() {
    for wider in [("", ""), ("", "b.org")] {
        let (admin, issuer) = issuer_with(&[("", "a.org"), wider]).await;
        let manage = admin.call().authorize_server().unwrap();
        let narrow = async {
            let grant = limited(wider.0, wider.1).unwrap();
            identities::remove_grant(&manage, "team".into(), grant)
                .await
                .unwrap();
        };
        let asking = ask(&issuer, "client", "CN=b.org", "");
        assert_fails(
            admin.server.while_signing(asking, narrow).await,
            PermissionDenied,
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_limited_grant_raises_the_format_and_a_plain_one_does_not() {
    for (grant, format) in [(("", ""), 1), (("server", ""), 3), (("", "a.org"), 3)] {
        let (admin, _) = issuer_with(&[grant]).await;
        let stored = admin.server.vault.store.read().unwrap().format();
        assert_eq!(stored.unwrap(), format);
    }
}

#[test]
fn only_an_issuer_takes_limits_and_they_are_bounded() {
    for role in ["ca-manager web", "tbs-signer web", "signer web", "admin"] {
        assert_fails(
            grant(role).limited_to(&["server".into()], &[]),
            InvalidRequest,
        );
        assert_fails(
            grant(role).limited_to(&[], &["a.org".into()]),
            InvalidRequest,
        );
    }
    for (profiles, permit) in [("a/b", ""), ("", "*"), ("", "*.a.org"), ("", "dn:")] {
        assert_fails(limited(profiles, permit), InvalidRequest);
    }
    limited(&"a ".repeat(100), &"a.org ".repeat(100)).unwrap();
    assert_fails(limited(&"a ".repeat(101), ""), InvalidRequest);
    assert_fails(limited("", &"a.org ".repeat(101)), InvalidRequest);
    let long = format!("{0}.{0}.org ", "a".repeat(60));
    assert_fails(limited("", &long.repeat(66)), InvalidRequest);
    assert!(limited("b A", "B.org dns:a.org").unwrap() == limited("a b", "a.org b.org").unwrap());
}
