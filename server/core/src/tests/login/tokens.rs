//! Which tokens get a credential, and what that can do.

use jiff::SignedDuration;
use picnic_audit::Event;
use proptest::prelude::*;
use serde_json::json;

use super::issuer::{KEYS, jwk, token};
use super::{Site, spec};
use crate::actions::ManageIdentities;
use crate::login::fuzzing::parse_all;
use crate::login::{LoginRequest, MAX_TOKEN_BYTES, TrustRuleSpec};
use crate::reason::ErrorReason::*;
use crate::tests::assert_fails;
use crate::tests::credentials::{SECOND, client_key};
use crate::tests::external_ca::new_key;

#[tokio::test(flavor = "multi_thread")]
async fn a_signature_leads_to_the_claims_and_the_token_is_not_logged() {
    let site = Site::new().await;
    let token = site.token(json!({}));
    site.log_in(token.clone())
        .await
        .unwrap()
        .sign("k")
        .await
        .unwrap();

    let records = site.admin.server.audit_records();
    let [.., login, signature] = &records[..] else {
        panic!()
    };
    assert_eq!(signature["identity"], "ci");
    assert_eq!(signature["login"]["rule"], "app");
    assert_eq!(signature["login"]["claims"]["run_id"], "77");
    assert_eq!(signature["certificate"], login["certificate"]);
    assert_eq!(login["details"]["claims"]["colour"], "red");
    let log = json!(records).to_string();
    assert!(token.split('.').skip(1).all(|part| !log.contains(part)));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_bad_token_gets_the_same_answer() {
    let site = Site::new().await;
    let (now, good) = (site.now(), site.token(json!({})));
    let headed = |header| token(&site.key, &header, &site.claims(json!({})));
    let unsigned = |token: String| format!("{}.", token.rsplit_once('.').unwrap().0);
    let changed = [
        json!({ "exp": now }),
        json!({ "exp": now - 1 }),
        json!({ "exp": null }),
        json!({ "exp": "9999999999" }),
        json!({ "nbf": now + 61 }),
        json!({ "iat": now + 61 }),
        json!({ "nbf": "0" }),
        json!({ "aud": "other" }),
        json!({ "aud": ["picnicd.evil"] }),
        json!({ "aud": null }),
        json!({ "iss": "https://issuer.example/" }),
        json!({ "iss": null }),
        json!({ "repository": "evil/acme/app" }),
        json!({ "repository": null }),
        json!({ "padding": "x".repeat(MAX_TOKEN_BYTES) }),
    ];
    let others = [
        site.token_by(&new_key(), json!({})),
        unsigned(good.clone()),
        unsigned(headed(json!({ "alg": "none" }))),
        headed(json!({ "alg": "HS256" })),
        headed(json!({ "alg": "RS256" })),
        headed(json!({ "alg": "ES256" })),
        headed(json!({ "alg": "EdDSA", "crit": ["exp"] })),
        format!("{good}A"),
        String::new(),
    ];
    let bad = changed
        .map(|changes| site.token(changes))
        .into_iter()
        .chain(others);
    for (place, token) in bad.enumerate() {
        let refused = site.log_in(token).await;
        assert!(refused.is_err(), "token {place}");
        let told = assert_fails(refused, Unauthenticated);
        assert_eq!(
            told,
            "the token was not accepted; the server's log has the cause"
        );
    }
    let records = json!(site.admin.server.audit_records()).to_string();
    assert!(records.contains("it expired"), "{records}");

    for changes in [
        json!({ "exp": now + 1, "nbf": now + 60, "iat": now + 60 }),
        json!({ "aud": ["other", "picnicd"], "padding": "x".repeat(11_000) }),
    ] {
        site.log_in(site.token(changes)).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_names_its_id_or_its_algorithm_must_agree() {
    for (member, value, is_accepted) in [
        ("kid", "a", true),
        ("kid", "b", false),
        ("alg", "EdDSA", true),
        ("alg", "ES256", false),
        ("use", "sig", true),
        ("use", "enc", false),
    ] {
        let site = Site::new().await;
        let mut key = jwk(&site.key);
        key[member] = value.into();
        site.documents
            .set(KEYS, json!({ "keys": [key, jwk(&new_key())] }));
        let header = json!({ "alg": "EdDSA", "kid": "a" });
        let result = site
            .log_in(token(&site.key, &header, &site.claims(json!({}))))
            .await;
        assert_eq!(result.is_ok(), is_accepted, "{member} {value}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_credential_lasts_minutes_and_gets_no_other() {
    let site = Site::new().await;
    site.admin.grant("ci", "admin").await;
    let job = site.job().await;
    assert_fails(job.renew_own(client_key()).await, PermissionDenied);
    assert_fails(
        job.call().authorize_server::<ManageIdentities>(),
        PermissionDenied,
    );
    site.admin
        .server
        .advance_clock(SignedDuration::from_mins(15) - SECOND);
    job.sign("k").await.unwrap();
    site.admin.server.advance_clock(SECOND);
    assert_fails(job.sign("k").await, Unauthenticated);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_credential_ends_with_its_rule_for_good_and_with_its_identity() {
    let site = Site::new().await;
    let job = site.job().await;
    let remove = async { drop(site.remove("app").await.unwrap()) };
    let signed = site.admin.server.while_signing(job.sign("k"), remove).await;
    assert_fails(signed, Unauthenticated);
    assert_fails(site.log_in(site.token(json!({}))).await, Unauthenticated);

    site.add("app", spec()).await.unwrap();
    assert_fails(job.sign("k").await, Unauthenticated);
    let later = site.job().await;
    site.admin.revoke_identity("ci").await;
    assert_fails(later.sign("k").await, Unauthenticated);
    let told = assert_fails(site.log_in(site.token(json!({}))).await, Unauthenticated);
    assert!(!told.contains("revoked"), "{told}");
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_that_disagree_on_the_identity_need_a_choice() {
    let site = Site::new().await;
    site.add("twin", spec()).await.unwrap();
    site.job().await;
    site.admin.add_identity("other", &[]).await;
    let identity = "other".into();
    site.add("wide", TrustRuleSpec { identity, ..spec() })
        .await
        .unwrap();

    let token = || site.token(json!({}));
    assert_fails(site.log_in(token()).await, InvalidRequest);
    assert_fails(
        site.log_in_under(Some("absent"), token()).await,
        Unauthenticated,
    );
    for (rule, identity) in [("app", "ci"), ("wide", "other")] {
        let job = site.log_in_under(Some(rule), token()).await.unwrap();
        assert_eq!(&**job.principal.name(), identity);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_address_has_a_limit_and_a_sealed_server_gives_nothing() {
    let site = Site::new().await;
    let token = site.token(json!({}));
    site.admin.server.vault.store.seal().await;
    assert_fails(site.log_in(token).await, Sealed);
    let mut reasons = Vec::new();
    while reasons.last() != Some(&RateLimited) && reasons.len() < 20_000 {
        reasons.push(site.log_in(String::new()).await.err().unwrap().reason);
    }
    assert!((1000..20_000).contains(&reasons.len()));

    // That flood leaves room in the log for another address.
    let request = LoginRequest {
        token: String::new(),
        public_key: client_key().into(),
        rule: None,
    };
    assert_fails(
        site.logins.log_in([192, 0, 2, 1].into(), request).await,
        Sealed,
    );
    let audit = &site.admin.server.vault.audit;
    audit.record(Event::own("Test")).await.unwrap();
    let records = site.admin.server.audit_records();
    let refusal = records
        .iter()
        .find(|record| record["address"] == "192.0.2.1")
        .unwrap();
    assert_eq!(
        [&refusal["identity"], &refusal["outcome"]],
        ["(login)", "SEALED"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_change_to_a_token_or_a_key_set_causes_a_panic(edits: Vec<(usize, u8)>, length: usize) {
        let key = new_key();
        let claims = json!({ "exp": 1, "sub": "a*b", "kubernetes.io": { "pod": { "name": "p" } } });
        let token = token(&key, &json!({ "alg": "EdDSA" }), &claims);
        let mut file = format!("{token}\n{}", json!({ "keys": [jwk(&key)] })).into_bytes();
        let size = file.len();
        for (place, byte) in edits.into_iter().take(3) {
            file[place % size] = byte;
        }
        parse_all(&file);
        parse_all(&file[..length % size]);
    }
}
