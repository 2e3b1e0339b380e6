//! Where an issuer's keys come from, and how often.

use futures_util::future::join_all;
use jiff::SignedDuration;
use serde_json::json;

use super::issuer::{DISCOVERY, ISSUER, KEYS, jwk};
use super::{Site, spec};
use crate::login::TrustRuleSpec;
use crate::reason::ErrorReason::*;
use crate::tests::assert_fails;
use crate::tests::credentials::{HOUR, SECOND};
use crate::tests::external_ca::new_key;

#[tokio::test(flavor = "multi_thread")]
async fn a_new_key_works_at_once_and_a_withdrawn_one_ends_in_five_minutes() {
    let site = Site::new().await;
    site.job().await;
    site.logins.tidy();
    site.job().await;
    assert_eq!(site.documents.fetches_of(KEYS), 1);

    let next = new_key();
    site.documents
        .set(KEYS, json!({ "keys": [jwk(&site.key), jwk(&next)] }));
    site.log_in(site.token_by(&next, json!({}))).await.unwrap();
    site.documents.set(KEYS, json!({ "keys": [jwk(&next)] }));
    site.admin.server.advance_clock(SECOND * 299);
    site.job().await;
    site.admin.server.advance_clock(SECOND);
    assert_fails(site.log_in(site.token(json!({}))).await, Unauthenticated);
}

#[tokio::test(flavor = "multi_thread")]
async fn kept_keys_outlast_an_outage_for_an_hour() {
    let site = Site::new().await;
    site.job().await;
    site.documents.by_url.lock().unwrap().clear();
    site.admin.server.advance_clock(HOUR - SECOND);
    site.job().await;
    assert!(
        site.log_in(site.token_by(&new_key(), json!({})))
            .await
            .is_err()
    );
    site.admin.server.advance_clock(SECOND);
    assert_fails(site.log_in(site.token(json!({}))).await, StoreUnavailable);
}

#[tokio::test(flavor = "multi_thread")]
async fn forged_tokens_cause_three_fetches_and_then_one_in_five_seconds() {
    let site = Site::new().await;
    let forged = || site.log_in(site.token_by(&new_key(), json!({})));
    for (rest, fetches) in [(0, 3), (4, 3), (1, 4), (10, 6), (600, 9)] {
        site.admin
            .server
            .advance_clock(SignedDuration::from_secs(rest));
        for _ in 0..6 {
            assert_fails(forged().await, Unauthenticated);
        }
        assert_eq!(site.documents.fetches_of(KEYS), fetches, "after {rest} s");
    }
    for logged_in in join_all((0..8).map(|_| site.log_in(site.token(json!({}))))).await {
        logged_in.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn discovery_leads_only_to_the_issuers_own_host() {
    for (issuer, keys) in [
        (ISSUER, "https://elsewhere.example/keys"),
        (ISSUER, "https://issuer.example:8443/keys"),
        (ISSUER, "http://issuer.example/keys"),
        (ISSUER, "https://user@issuer.example/keys"),
        (ISSUER, "https://:password@issuer.example/keys"),
        ("https://elsewhere.example", KEYS),
    ] {
        let site = Site::new().await;
        site.documents
            .set(DISCOVERY, json!({ "issuer": issuer, "jwks_uri": keys }));
        site.documents
            .set(keys, json!({ "keys": [jwk(&site.key)] }));
        assert_fails(site.log_in(site.token(json!({}))).await, StoreUnavailable);
        assert_eq!(*site.documents.fetched.lock().unwrap(), [DISCOVERY]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_come_from_a_file_or_a_given_address_and_serve_only_their_rule() {
    let site = Site::new().await;
    let (filed, hosted) = (new_key(), new_key());
    let url = "https://keys.example/set";
    site.documents.set(url, json!({ "keys": [jwk(&hosted)] }));
    let jwks = Some(format!("\u{feff}{}\r\n", jwk(&filed)).into());
    site.add("filed", TrustRuleSpec { jwks, ..spec() })
        .await
        .unwrap();
    let jwks_url = Some(url.to_owned());
    site.add("hosted", TrustRuleSpec { jwks_url, ..spec() })
        .await
        .unwrap();

    for (rule, key, other) in [("filed", &filed, &hosted), ("hosted", &hosted, &filed)] {
        let log_in = |key| site.log_in_under(Some(rule), site.token_by(key, json!({})));
        log_in(key).await.unwrap();
        assert_fails(log_in(other).await, Unauthenticated);
    }
    assert_eq!(site.documents.fetches_of(DISCOVERY), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_key_set_withdraws_every_key_and_a_stray_page_none() {
    let site = Site::new().await;
    site.job().await;
    site.admin.server.advance_clock(SECOND * 301);
    site.documents.set(KEYS, json!({ "error": "try later" }));
    site.job().await;
    site.documents.set(KEYS, json!({ "keys": [] }));
    assert_fails(site.log_in(site.token(json!({}))).await, Unauthenticated);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_keys_of_a_removed_rule_are_forgotten() {
    let site = Site::new().await;
    site.job().await;
    site.remove("app").await.unwrap();
    site.logins.tidy();
    site.add("app", spec()).await.unwrap();
    site.job().await;
    assert_eq!(site.documents.fetches_of(KEYS), 2);
}
