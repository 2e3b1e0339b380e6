//! A token issuer, as the server's fetches find it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL;
use futures_util::future::BoxFuture;
use picnic_algorithms::{Engine, PrivateKey};
use serde_json::{Value, json};
use url::Url;

use crate::login::Fetcher;

pub const ISSUER: &str = "https://issuer.example";
pub const DISCOVERY: &str = "https://issuer.example/.well-known/openid-configuration";
pub const KEYS: &str = "https://issuer.example/keys";

#[derive(Default)]
pub struct Documents {
    pub by_url: Mutex<HashMap<String, Value>>,
    pub fetched: Mutex<Vec<String>>,
}

impl Documents {
    pub fn with_key(key: &PrivateKey) -> Arc<Self> {
        let documents = Self::default();
        documents.set(DISCOVERY, json!({ "issuer": ISSUER, "jwks_uri": KEYS }));
        documents.set(KEYS, json!({ "keys": [jwk(key)] }));
        documents.into()
    }

    pub fn set(&self, url: &str, document: Value) {
        self.by_url.lock().unwrap().insert(url.to_owned(), document);
    }

    pub fn fetches_of(&self, url: &str) -> usize {
        self.fetched
            .lock()
            .unwrap()
            .iter()
            .filter(|one| *one == url)
            .count()
    }
}

impl Fetcher for Documents {
    fn get<'a>(
        &'a self,
        url: &'a Url,
        _: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        self.fetched.lock().unwrap().push(url.to_string());
        let document = self.by_url.lock().unwrap().get(url.as_str()).cloned();
        Box::pin(async move {
            tokio::task::yield_now().await;
            Ok(document.ok_or("it answered 404")?.to_string().into())
        })
    }
}

pub fn jwk(key: &PrivateKey) -> Value {
    json!({ "kty": "OKP", "crv": "Ed25519", "x": BASE64URL.encode(key.public_key().to_raw()) })
}

pub fn token(key: &PrivateKey, header: &Value, claims: &Value) -> String {
    let body = [header, claims]
        .map(|part| BASE64URL.encode(part.to_string()))
        .join(".");
    let signature = Engine::best().sign(key, body.as_bytes()).unwrap();
    format!("{body}.{}", BASE64URL.encode(signature))
}
