//! A token issuer's public keys (RFC 7517). No error repeats what was read, which may be fetched.

use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, JwkSet, PublicKeyUse};
use serde_json::{Value, json};

use super::token::Token;

/// An issuer has a handful. This bounds the work of a token that names none.
const MAX_KEYS: usize = 100;

const NO_KEY: &str = "it has no well-formed RSA, P-256, P-384 or Ed25519 key for signatures";

pub(super) struct KeySet(Vec<(Jwk, DecodingKey)>);

impl KeySet {
    /// Reads a JWK set or a single JWK. Keys that cannot verify a token are left out (section 5).
    pub fn read(file: &[u8]) -> Result<Self, String> {
        let keys = Self::read_published(file)?;
        if keys.0.is_empty() {
            return Err(NO_KEY.to_owned());
        }
        Ok(keys)
    }

    /// As [`KeySet::read`], but a set may be empty: its issuer has then withdrawn every key.
    pub fn read_published(file: &[u8]) -> Result<Self, String> {
        let json = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        let mut json: Value = serde_json::from_slice(json).map_err(|error| {
            format!(
                "it is not JSON, at line {}; a JWK set looks like {{\"keys\": […]}}",
                error.line()
            )
        })?;
        let is_set = json.get("keys").is_some_and(Value::is_array);
        let all = match json.get_mut("keys").map(Value::take) {
            Some(Value::Array(all)) => all,
            _ => vec![json],
        };
        if all.len() > MAX_KEYS {
            return Err(format!("it has over {MAX_KEYS} keys"));
        } else if all.iter().any(|key| key.get("d").is_some()) {
            return Err("it has a private key, where only public ones belong".to_owned());
        }
        let usable: Vec<_> = all.into_iter().filter_map(read_key).collect();
        if usable.is_empty() && !is_set {
            return Err(NO_KEY.to_owned());
        }
        Ok(Self(usable))
    }

    pub fn to_json(&self) -> String {
        let keys = self.0.iter().map(|(jwk, _)| jwk.clone()).collect();
        json!(JwkSet { keys }).to_string()
    }

    /// A key that names its algorithm or its ID must agree with the token.
    pub fn verifies(&self, token: &Token) -> bool {
        let header = &token.header;
        self.0.iter().any(|(Jwk { common, .. }, key)| {
            let ids = common.key_id.as_ref().zip(header.kid.as_ref());
            ids.is_none_or(|(own, named)| own == named)
                && (common.key_algorithm).is_none_or(|own| json!(own) == json!(header.alg))
                && token.is_signed_by(key)
        })
    }
}

fn read_key(json: Value) -> Option<(Jwk, DecodingKey)> {
    let is_supported = json.get("crv").is_none_or(|curve| {
        ["P-256", "P-384", "Ed25519"]
            .iter()
            .any(|name| curve == name)
    });
    let jwk: Jwk = serde_json::from_value(json).ok()?;
    let is_public = !matches!(jwk.algorithm, AlgorithmParameters::OctetKey(_));
    let signs = matches!(
        jwk.common.public_key_use,
        None | Some(PublicKeyUse::Signature)
    );
    let key = DecodingKey::from_jwk(&jwk).ok()?;
    (is_supported && is_public && signs).then_some((jwk, key))
}
