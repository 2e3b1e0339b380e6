//! The calls that say which OIDC tokens log in as an identity.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use picnic_proto::v1;

use crate::replies::{period, present, time};
use crate::requests::duration;
use crate::retry::rpc;
use crate::{Client, Error};

/// A trust rule to add. It needs at least one claim.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewTrustRule(v1::TrustRule);

impl NewTrustRule {
    /// Describes a rule that takes the tokens of `issuer` for `audience` as `identity`.
    pub fn new(name: &str, issuer: &str, audience: &str, identity: &str) -> Self {
        Self(v1::TrustRule {
            name: name.into(),
            issuer: issuer.into(),
            audience: audience.into(),
            identity: identity.into(),
            ..Default::default()
        })
    }

    /// Sets the pattern that a claim must match. In it, `*` stands for any text.
    pub fn claim(mut self, name: impl Into<String>, pattern: impl Into<String>) -> Self {
        self.0.claims.insert(name.into(), pattern.into());
        self
    }

    /// Gives the issuer's keys as a JWK set, so that the server fetches none.
    pub fn jwks(mut self, keys: impl Into<Bytes>) -> Self {
        self.0.jwks = keys.into();
        self
    }

    /// Sets where the server fetches the keys, in place of the issuer's discovery document.
    pub fn jwks_url(mut self, url: impl Into<String>) -> Self {
        self.0.jwks_url = url.into();
        self
    }

    /// Sets the certificates that the server trusts for its fetches, in place of its system's.
    pub fn issuer_ca(mut self, certificates: impl Into<Bytes>) -> Self {
        self.0.issuer_ca = certificates.into();
        self
    }

    /// Sets the life of each credential, which is at most an hour.
    pub fn valid_for(mut self, life: Duration) -> Self {
        self.0.valid_for = Some(duration(life));
        self
    }
}

/// Which OIDC tokens log in as an identity.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TrustRule {
    /// Its name.
    pub name: String,
    /// The tokens' `iss`.
    pub issuer: String,
    /// What their `aud` must be, or include.
    pub audience: String,
    /// The pattern that each of these claims must match.
    pub claims: BTreeMap<String, String>,
    /// The identity that a token's holder becomes.
    pub identity: String,
    /// The issuer's keys, if they came with the rule.
    pub jwks: Option<String>,
    /// Where the server fetches them, if not where the discovery document says.
    pub jwks_url: Option<String>,
    /// The certificates that it trusts for those fetches, in PEM, if not its system's.
    pub issuer_ca: Option<String>,
    /// The life of each credential.
    pub valid_for: Duration,
    /// When it was added.
    pub create_time: SystemTime,
}

impl TrustRule {
    fn new(reply: Option<v1::TrustRule>) -> Result<Self, Error> {
        let reply = reply.ok_or_else(Error::malformed_reply)?;
        let text = |bytes: &[u8]| present(String::from_utf8_lossy(bytes).into_owned());
        Ok(Self {
            name: reply.name,
            issuer: reply.issuer,
            audience: reply.audience,
            claims: reply.claims.into_iter().collect(),
            identity: reply.identity,
            jwks: text(&reply.jwks),
            jwks_url: present(reply.jwks_url),
            issuer_ca: text(&reply.issuer_ca),
            valid_for: period(reply.valid_for)?,
            create_time: time(reply.create_time)?,
        })
    }
}

impl Client {
    /// Adds a trust rule. Returns it, and whether the server that answered listens for logins.
    ///
    /// # Errors
    /// Fails if the name is taken, the identity is missing or revoked, a field is malformed, or the
    /// claims would let anyone in.
    pub async fn add_trust_rule(&self, rule: NewTrustRule) -> Result<(TrustRule, bool), Error> {
        let request = v1::AddTrustRuleRequest { rule: Some(rule.0) };
        let reply = rpc!(self.admin.add_trust_rule, Once, request).await?;
        Ok((TrustRule::new(reply.rule)?, reply.is_listening))
    }

    /// Describes every trust rule, in the order of their names.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn list_trust_rules(&self) -> Result<Vec<TrustRule>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListTrustRulesRequest {
                page_size: 0,
                page_token,
            };
            let page = rpc!(self.admin.list_trust_rules, Repeatable, request).await?;
            Ok((page.rules, page.next_page_token))
        });
        pages
            .await?
            .into_iter()
            .map(Some)
            .map(TrustRule::new)
            .collect()
    }

    /// Removes a trust rule, which ends every credential that it gave.
    ///
    /// # Errors
    /// Fails if none has this name.
    pub async fn remove_trust_rule(&self, name: &str) -> Result<TrustRule, Error> {
        let request = v1::RemoveTrustRuleRequest { name: name.into() };
        TrustRule::new(
            rpc!(self.admin.remove_trust_rule, Once, request)
                .await?
                .rule,
        )
    }
}
