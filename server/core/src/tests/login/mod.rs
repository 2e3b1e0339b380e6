//! Trading tokens for credentials.

mod issuer;
mod issuer_keys;
mod rules;
mod tokens;

use std::net::Ipv4Addr;
use std::sync::Arc;

use picnic_algorithms::PrivateKey;
use serde_json::{Value, json};

use super::caller::Caller;
use super::credentials::client_key;
use super::external_ca::new_key;
use crate::error::ApiError;
use crate::login::{self, LoginRequest, Logins, NamedTrustRule, TrustRuleSpec};
use issuer::{Documents, ISSUER, token};

/// A server with the key `k`, and the rule `app` for the identity `ci`, which signs with it.
pub struct Site {
    pub admin: Caller,
    logins: Arc<Logins>,
    documents: Arc<Documents>,
    key: PrivateKey,
}

fn spec() -> TrustRuleSpec {
    TrustRuleSpec {
        issuer: ISSUER.into(),
        audience: "picnicd".into(),
        claims: [("repository".into(), "acme/*".into())].into(),
        identity: "ci".into(),
        ..TrustRuleSpec::default()
    }
}

impl Site {
    async fn new() -> Self {
        let admin = Caller::on_new_server().await;
        admin.create_key("k").await;
        admin.add_identity("ci", &["signer k"]).await;
        Self::for_identity(admin, "ci").await
    }

    pub async fn for_identity(admin: Caller, identity: &str) -> Self {
        let key = new_key();
        let documents = Documents::with_key(&key);
        let (vault, access) = (admin.server.vault.clone(), admin.server.access.clone());
        let site = Self {
            logins: Logins::new(vault, access, documents.clone(), Arc::new(())).into(),
            admin,
            documents,
            key,
        };
        let identity = identity.to_owned();
        site.add("app", TrustRuleSpec { identity, ..spec() })
            .await
            .unwrap();
        site
    }

    async fn add(&self, name: &str, spec: TrustRuleSpec) -> Result<NamedTrustRule, ApiError> {
        login::add_rule(&self.admin.call().authorize_server()?, name.into(), spec).await
    }

    async fn remove(&self, name: &str) -> Result<NamedTrustRule, ApiError> {
        login::remove_rule(&self.admin.call().authorize_server()?, name.into()).await
    }

    fn now(&self) -> i64 {
        self.admin.server.vault.store.now().as_second()
    }

    /// Returns good claims, with `changes`. A null takes one out.
    fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({
            "iss": ISSUER, "aud": "picnicd", "exp": self.now() + 300,
            "repository": "acme/app", "run_id": "77", "colour": "red",
        });
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        claims
    }

    fn token(&self, changes: Value) -> String {
        self.token_by(&self.key, changes)
    }

    fn token_by(&self, key: &PrivateKey, changes: Value) -> String {
        token(key, &json!({ "alg": "EdDSA" }), &self.claims(changes))
    }

    async fn log_in(&self, token: String) -> Result<Caller, ApiError> {
        self.log_in_under(None, token).await
    }

    async fn log_in_under(&self, rule: Option<&str>, token: String) -> Result<Caller, ApiError> {
        let request = LoginRequest {
            token,
            public_key: client_key().into(),
            rule: rule.map(str::to_owned),
        };
        let logged_in = self
            .logins
            .log_in(Ipv4Addr::LOCALHOST.into(), request)
            .await?;
        Ok(self
            .admin
            .holding(&logged_in.identity, logged_in.certificate.as_bytes()))
    }

    pub async fn job(&self) -> Caller {
        self.log_in(self.token(json!({}))).await.unwrap()
    }
}
