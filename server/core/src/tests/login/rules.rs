//! Which trust rules can be added.

use serde_json::json;

use super::issuer::jwk;
use super::{Site, spec};
use crate::login::{self, TrustRuleSpec};
use crate::pages::PageRequest;
use crate::reason::ErrorReason::*;
use crate::tests::assert_fails;
use crate::tests::credentials::{HOUR, SECOND};

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_that_is_malformed_or_lets_anyone_in_is_refused() {
    let site = Site::new().await;
    let key = jwk(&site.key);
    let mut private = key.clone();
    private["d"] = "AA".into();
    let file = |keys| Some(json!({ "keys": keys }).to_string().into());
    let changes: [&dyn Fn(&mut TrustRuleSpec); 21] = [
        &|spec| spec.claims.clear(),
        &|spec| spec.claims = (0..33).map(|n| (format!("c{n}"), "a".into())).collect(),
        &|spec| spec.claims = [("repository".into(), "*".into())].into(),
        &|spec| spec.claims = [("a\nb".into(), "a".into())].into(),
        &|spec| {
            (spec.issuer, spec.claims) = (
                "https://gitlab.com".into(),
                [("ref".into(), "main".into())].into(),
            )
        },
        &|spec| {
            spec.jwks = file(json!([{ "kty": "EC", "crv": "P-521", "x": "AAAA", "y": "AAAA" }]))
        },
        &|spec| spec.audience.clear(),
        &|spec| spec.audience = " a".into(),
        &|spec| spec.audience = "a".repeat(513),
        &|spec| spec.issuer = "http://issuer.example".into(),
        &|spec| spec.issuer = "https://issuer.example?a".into(),
        &|spec| spec.issuer = "https://issuer.example#a".into(),
        &|spec| spec.jwks_url = Some("http://issuer.example/keys".into()),
        &|spec| spec.valid_for = Some(HOUR + SECOND),
        &|spec| spec.valid_for = Some(SECOND / 2),
        &|spec| spec.jwks = Some("not JSON".into()),
        &|spec| spec.jwks = file(json!([{ "kty": "oct", "k": "AAAA" }])),
        &|spec| spec.jwks = file(json!([private])),
        &|spec| spec.jwks = file(json!(vec![&key; 101])),
        &|spec| (spec.jwks, spec.jwks_url) = (file(json!([key])), Some("https://a".into())),
        &|spec| (spec.jwks, spec.issuer_ca) = (file(json!([key])), Some("a".into())),
    ];
    for (place, change) in changes.into_iter().enumerate() {
        let mut bad = spec();
        change(&mut bad);
        let refused = site.add("new", bad).await;
        assert!(refused.is_err(), "change {place}");
        assert_fails(refused, InvalidRequest);
    }
    assert_fails(site.add("a/b", spec()).await, InvalidRequest);
    assert_fails(site.add("app", spec()).await, TrustRuleAlreadyExists);
    let identity = "absent".into();
    assert_fails(
        site.add("new", TrustRuleSpec { identity, ..spec() }).await,
        IdentityNotFound,
    );
    assert_fails(site.remove("new").await, TrustRuleNotFound);

    let most = TrustRuleSpec {
        jwks: file(json!(vec![&key; 100])),
        valid_for: Some(HOUR),
        ..spec()
    };
    assert_eq!(
        site.add("new", most).await.unwrap().rule.valid_seconds,
        3600
    );
    let proof = site.admin.call().authorize_server().unwrap();
    let listed = login::list_rules(&proof, &PageRequest::default()).unwrap();
    assert!(listed.items.iter().map(|one| &one.name).eq(["app", "new"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_raises_the_format_and_a_merge_does_not_bring_it_back() {
    let site = Site::new().await;
    let server = &site.admin.server;
    assert_eq!(server.vault.store.read().unwrap().format().unwrap(), 3);
    let backup = server.backup().await;
    site.remove("app").await.unwrap();
    server.merge(&backup).await.unwrap();
    assert_fails(site.log_in(site.token(json!({}))).await, Unauthenticated);
}
