//! An OIDC token: a JWT in the compact form (RFC 7519). No error has any of its signed bytes.

use jiff::Timestamp;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use serde_json::Value;

use super::claims::{Claims, matches};
use crate::access::TrustRule;
use crate::names::quoted;

/// Several times the longest of GitHub, GitLab and Kubernetes.
pub const MAX_TOKEN_BYTES: usize = 16 << 10;
/// How far the issuer's clock may be ahead. A token that has expired gets no such allowance.
const SKEW_SECONDS: f64 = 60.0;

/// A token that has been read. Nothing in it is verified.
pub(super) struct Token {
    text: String,
    pub header: Header,
    pub claims: Claims,
}

impl Token {
    pub fn read(text: &str) -> Result<Self, String> {
        if text.len() > MAX_TOKEN_BYTES {
            return Err(format!("it is over {MAX_TOKEN_BYTES} bytes"));
        }
        // The library's error could quote the token.
        let header = jsonwebtoken::decode_header(text)
            .map_err(|_| "it is no JWT, is unsigned, or names an unknown algorithm")?;
        let claims = jsonwebtoken::dangerous::insecure_decode_claims(text)
            .map_err(|_| "its claims are no JSON object")?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(format!(
                "its algorithm {:?} takes no public key",
                header.alg
            ));
        } else if header.crit.is_some() {
            return Err("it has a critical header parameter, and none is supported".to_owned());
        }
        Ok(Self {
            text: text.to_owned(),
            header,
            claims: Claims(claims),
        })
    }

    pub fn issuer(&self) -> Option<&str> {
        self.claims.0.get("iss")?.as_str()
    }

    pub fn is_signed_by(&self, key: &DecodingKey) -> bool {
        let (signed, signature) = self.text.rsplit_once('.').unwrap_or_default();
        // The library fails for an algorithm of another family than the key's.
        jsonwebtoken::crypto::verify(signature, signed.as_bytes(), key, self.header.alg)
            .unwrap_or(false)
    }

    pub fn check_time(&self, now: Timestamp) -> Result<(), String> {
        let now = now.as_second() as f64;
        let time = |name| self.claims.0.get(name).map(Value::as_f64);
        let expires = time("exp").flatten().ok_or("it has no expiry")?;
        if expires <= now {
            return Err(format!("it expired {:.0} s ago", now - expires));
        }
        for name in ["nbf", "iat"] {
            if time(name).is_some_and(|time| time.is_none_or(|time| time > now + SKEW_SECONDS)) {
                return Err(format!("its {name} is in the future, or is no number"));
            }
        }
        Ok(())
    }

    /// Checks the audience and the claims.
    pub fn check_against(&self, rule: &TrustRule) -> Result<(), String> {
        let mismatch = |claim: &str, wanted: &str| {
            let found = self.claims.texts(claim).join(" ");
            format!("its {claim} is {}, not {}", quoted(&found), quoted(wanted))
        };
        if !self.claims.texts("aud").contains(&rule.audience) {
            return Err(mismatch("aud", &rule.audience));
        }
        for (claim, pattern) in &rule.claims {
            if !self
                .claims
                .texts(claim)
                .iter()
                .any(|text| matches(pattern, text))
            {
                return Err(mismatch(claim, pattern));
            }
        }
        Ok(())
    }
}
