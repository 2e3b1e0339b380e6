//! Who may do what, and for how long a proof holds.

use std::net::Ipv4Addr;

use picnic_algorithms::{Algorithm, PrivateKey};
use picnic_x509::Certificate;

use super::assert_fails;
use super::caller::{Caller, grant};
use super::server::{DAY, START};
use crate::access::{Action, Grant, Principal, RateLimit, Role};
use crate::actions::*;
use crate::keys::{self, KeyFilter};
use crate::pages::PageRequest;
use crate::reason::ErrorReason::*;
use crate::{ca, identities};

#[tokio::test(flavor = "multi_thread")]
async fn each_role_has_exactly_its_actions() {
    macro_rules! rules {
        ($($action:ident)*) => { [$((stringify!($action), $action::RULE)),*] };
    }
    let rules = rules! {
        Sign Verify VerifyWithPublicKey ViewKey ListKeys ManageKey GetWrappingKey ExportKey
        ViewCa ListCas Issue SignTbs Revoke ManageCa
        SetApprovalRule ListApprovalRules Vote
        ManageIdentities Operate SealOrUnseal ReadAudit ReadStatus ViewApprovals RenewOwnIdentity
    };
    let admin = Caller::on_new_server().await;
    let expected = [
        (
            "signer *",
            "Sign Verify VerifyWithPublicKey ViewKey ListKeys",
        ),
        ("verifier *", "Verify VerifyWithPublicKey ViewKey ListKeys"),
        (
            "key-manager *",
            "Verify VerifyWithPublicKey ViewKey ListKeys ManageKey GetWrappingKey ListApprovalRules",
        ),
        ("exporter *", "ViewKey ListKeys ExportKey"),
        ("issuer *", "ViewCa ListCas Issue Revoke"),
        ("tbs-signer *", "ViewCa ListCas SignTbs Revoke"),
        (
            "ca-manager *",
            "GetWrappingKey ViewCa ListCas Issue Revoke ManageCa ListApprovalRules",
        ),
        (
            "admin",
            "Verify VerifyWithPublicKey ViewKey ListKeys ManageKey GetWrappingKey ViewCa ListCas \
             Issue Revoke ManageCa SetApprovalRule ListApprovalRules ManageIdentities Operate \
             SealOrUnseal ReadAudit",
        ),
        ("operator", "Operate SealOrUnseal"),
        ("auditor", "ListApprovalRules ReadAudit"),
        ("approver *", "ListApprovalRules Vote"),
    ];
    assert_eq!(expected.len(), Role::ALL.len());
    for (text, actions) in expected {
        let call = admin
            .add_identity(grant(text).role.name(), &[text])
            .await
            .call();
        let allowed = rules.iter().filter(|(_, rule)| call.admit(*rule).is_ok());
        let allowed: Vec<_> = allowed.map(|(name, _)| *name).collect();
        assert_eq!(
            allowed.join(" "),
            format!("{actions} ReadStatus ViewApprovals RenewOwnIdentity"),
            "{text}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_grant_covers_its_own_role_on_a_name_or_a_prefix() {
    let admin = Caller::on_new_server().await;
    let caller = admin
        .add_identity("a", &["signer one", "signer team-*", "verifier *"])
        .await;
    for name in ["one", "team-", "team-x"] {
        caller.on::<Sign>(name);
    }
    for name in ["on", "one-more", "One", "team", "my-team-x"] {
        assert_fails(caller.call().authorize::<Sign>(name), PermissionDenied);
    }
    assert_fails(caller.call().authorize::<Sign>("team-x/1"), InvalidKeyName);
    assert_fails(
        caller.call().authorize_server::<Operate>(),
        PermissionDenied,
    );
}

#[test]
fn a_grant_names_keys_exactly_when_its_role_is_on_keys() {
    for (role, keys) in [
        ("admin", "*"),
        ("auditor", "a"),
        ("signer", ""),
        ("root", "*"),
    ] {
        assert_fails(Grant::new(role, keys), InvalidRequest);
    }
    assert_fails(Grant::new("signer", "a*b"), InvalidKeyName);
    assert!(Grant::new(" KEY_MANAGER ", "a*").unwrap() == grant("key-manager a*"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_identity_has_at_most_256_grants() {
    let admin = Caller::on_new_server().await;
    let manage = admin.call().authorize_server().unwrap();
    let grants = (0..256).map(|number| grant(&format!("signer k{number}")));
    identities::create(&manage, "a".into(), grants.collect(), None)
        .await
        .unwrap();
    let add = |text| identities::add_grant(&manage, "a".into(), grant(text));
    add("signer k0").await.unwrap();
    assert_fails(add("signer more").await, InvalidRequest);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denial_and_a_list_tell_nothing_of_other_names() {
    let admin = Caller::on_new_server().await;
    let caller = admin
        .add_identity("a", &["signer team-*", "issuer team-*"])
        .await;
    let before = assert_fails(caller.sign("secret").await, PermissionDenied);
    admin.create_root("secret").await;
    admin.create_root("team-ca").await;
    assert_eq!(
        assert_fails(caller.sign("secret").await, PermissionDenied),
        before
    );

    let page = PageRequest::default();
    let cas = ca::list(&caller.call().authorize_server().unwrap(), &page).unwrap();
    let proof = caller.call().authorize_server().unwrap();
    let keys = keys::list(&proof, KeyFilter::default(), page)
        .await
        .unwrap();
    assert!(cas.items.iter().map(|ca| ca.name.as_str()).eq(["team-ca"]));
    assert!(
        keys.items
            .iter()
            .map(|key| key.name.as_str())
            .eq(["team-ca"])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proof_ends_with_its_grant_and_takes_derived_proofs_with_it() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let caller = admin
        .add_identity("a", &["ca-manager c", "key-manager k"])
        .await;
    let derived = caller.on::<ManageCa>("c").also::<ManageKey>("k").unwrap();
    keys::enable(&derived, None).await.unwrap();

    let manage = admin.call().authorize_server().unwrap();
    let remove = |text| identities::remove_grant(&manage, "a".into(), grant(text));
    assert_fails(remove("ca-manager *").await, InvalidRequest);
    remove("ca-manager c").await.unwrap();
    assert_fails(keys::disable(&derived, None).await, PermissionDenied);
    assert_fails(caller.call().authorize::<ManageCa>("c"), PermissionDenied);
    caller.on::<ManageKey>("k");
    admin.sign("k").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_expired_or_revoked_identity_may_do_nothing() {
    let admin = Caller::on_new_server().await;
    let lasting = admin.add_identity("a", &["admin"]).await;
    let status = |caller: &Caller| caller.call().authorize_server::<ReadStatus>();
    let expiring = admin.with_certificate("a", START + DAY);
    let proof = status(&expiring).unwrap();
    admin.server.advance_clock(DAY);
    assert_fails(proof.check(), Unauthenticated);

    for name in ["b", "A", "(dev)", ""] {
        assert_fails(
            status(&admin.with_certificate(name, START + DAY * 9)),
            Unauthenticated,
        );
    }
    let principal = Principal::nameless(Ipv4Addr::LOCALHOST.into());
    assert_fails(
        status(&Caller {
            server: admin.server.clone(),
            principal,
        }),
        Unauthenticated,
    );

    let manage = lasting.call().authorize_server().unwrap();
    identities::revoke(&manage, "a".into()).await.unwrap();
    assert_fails(status(&lasting), Unauthenticated);
    let manage = admin.call().authorize_server().unwrap();
    assert_fails(
        identities::create(&manage, "a".into(), Vec::new(), None).await,
        IdentityAlreadyExists,
    );
    assert_fails(
        identities::add_grant(&manage, "a".into(), grant("auditor")).await,
        IdentityRevoked,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sealed_store_allows_only_status_and_unsealing() {
    let admin = Caller::on_new_server().await;
    let signer = admin.add_identity("a", &["signer *"]).await;
    admin.server.vault.store.seal().await;
    assert_fails(admin.call().authorize::<Sign>("k"), Sealed);
    assert_fails(admin.call().authorize_server::<Operate>(), Sealed);
    admin.call().admit(SealOrUnseal::RULE).unwrap();
    signer.call().admit(ReadStatus::RULE).unwrap();
    assert_fails(signer.call().admit(SealOrUnseal::RULE), PermissionDenied);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_holds_for_its_identity_alone() {
    let admin = Caller::on_new_server().await;
    let limited = admin.add_identity("a", &["signer *"]).await;
    let free = admin.add_identity("b", &["signer *"]).await;
    let manage = admin.call().authorize_server().unwrap();
    let limit = RateLimit::new(1, 2).unwrap();
    identities::set_rate_limit(&manage, "a".into(), Some(limit))
        .await
        .unwrap();
    let admitted = |caller: &Caller, rule| {
        (0..100)
            .filter(|_| caller.call().admit(rule).is_ok())
            .count()
    };
    // Reads have ten times the allowance, and take nothing from the other calls.
    assert!((20..70).contains(&admitted(&limited, ReadStatus::RULE)));
    assert!((2..20).contains(&admitted(&limited, Sign::RULE)));
    assert_eq!(admitted(&free, Sign::RULE), 100);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signature_is_withheld_if_the_right_to_it_ends_while_it_is_made() {
    let admin = Caller::on_new_server().await;
    let server = &admin.server;
    let signer = admin.add_identity("a", &["signer *"]).await;
    admin.create_key("disabled").await;
    admin.create_key("kept").await;

    let disable = async { drop(keys::disable(&admin.on("disabled"), None).await.unwrap()) };
    assert_fails(
        server.while_signing(signer.sign("disabled"), disable).await,
        KeyDisabled,
    );

    let manage = admin.call().authorize_server().unwrap();
    let revoke = async { drop(identities::revoke(&manage, "a".into()).await.unwrap()) };
    assert_fails(
        server.while_signing(signer.sign("kept"), revoke).await,
        Unauthenticated,
    );

    let seal = server.vault.store.seal();
    assert_fails(server.while_signing(admin.sign("kept"), seal).await, Sealed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_certificate_names_its_identity_and_lasts_at_most_ten_years() {
    let admin = Caller::on_new_server().await;
    let team = admin.add_identity("team", &[]).await;
    let proof = admin.call().authorize_server().unwrap();
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    let renew = |days| {
        let request = identities::ClientCertificateRequest {
            public_key: key.public_key().to_der().into(),
            valid_for: Some(DAY * days),
            renewable_for: None,
        };
        identities::renew(&proof, "team".to_owned(), request)
    };
    assert_fails(renew(3651).await, InvalidRequest);
    assert_fails(renew(9000).await, InvalidRequest);
    let (_, pem) = renew(3650).await.unwrap();
    let certificate = Certificate::read(pem.as_bytes()).unwrap().remove(0);
    assert_eq!(certificate.subject.to_string(), "CN=team");

    assert!(admin.server.access.is_known(&team.principal));
    identities::revoke(&proof, "team".to_owned()).await.unwrap();
    assert!(!admin.server.access.is_known(&team.principal));
    assert_fails(renew(1).await, IdentityRevoked);
}
