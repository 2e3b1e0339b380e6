//! The calls that manage callers.

use std::time::SystemTime;

use picnic_proto::v1;

use crate::replies::time;
use crate::retry::rpc;
use crate::{Client, Error, ErrorKind};

/// A caller: whoever holds a trusted client certificate with this common name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// Its name.
    pub name: String,
    /// What it may do.
    pub grants: Vec<Grant>,
    /// Its own limit, if the server's default does not apply.
    pub rate_limit: Option<RateLimit>,
    /// When it was created.
    pub create_time: SystemTime,
    /// When it was revoked, if it was.
    pub revoke_time: Option<SystemTime>,
    /// When the last of the certificates that the server gave it expires, if the server knows.
    pub expire_time: Option<SystemTime>,
    /// The time past which none of its certificates can renew itself, if that is not each one's expiry.
    pub renewable_until: Option<SystemTime>,
}

impl Identity {
    pub(crate) fn new(reply: Option<v1::Identity>) -> Result<Self, Error> {
        let v1::Identity {
            name,
            grants,
            rate_limit,
            create_time,
            revoke_time,
            expire_time,
            renewable_until,
        } = reply.ok_or_else(Error::malformed_reply)?;
        Ok(Self {
            name,
            grants: grants.into_iter().map(Grant::read).collect(),
            rate_limit: rate_limit.map(|limit| RateLimit::new(limit.per_second, limit.burst)),
            create_time: time(create_time)?,
            revoke_time: time(revoke_time).ok(),
            expire_time: time(expire_time).ok(),
            renewable_until: time(renewable_until).ok(),
        })
    }
}

/// A role, and the keys that it is on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grant {
    /// Such as `signer`.
    pub role: String,
    /// A key's name, or a prefix and `*`. Empty for a role on the server.
    pub keys: String,
    /// For an issuer, the only certificate profiles that it may use. Empty means any.
    pub profiles: Vec<String>,
    /// For an issuer, the only subtrees in which it may have names certified. Empty means any.
    pub permitted_names: Vec<String>,
}

impl Grant {
    /// A grant of `role` on `keys`.
    pub fn new(role: impl Into<String>, keys: impl Into<String>) -> Self {
        Self {
            role: role.into(),
            keys: keys.into(),
            profiles: Vec::new(),
            permitted_names: Vec::new(),
        }
    }

    /// Adds a certificate profile to those to which an issuer is limited.
    #[must_use]
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profiles.push(name.into());
        self
    }

    /// Adds a subtree, such as `example.com`, to those to which an issuer is limited.
    #[must_use]
    pub fn permit(mut self, subtree: impl Into<String>) -> Self {
        self.permitted_names.push(subtree.into());
        self
    }

    fn is_limited(&self) -> bool {
        !(self.profiles.is_empty() && self.permitted_names.is_empty())
    }

    fn read(reply: v1::Grant) -> Self {
        Self {
            role: reply.role,
            keys: reply.keys,
            profiles: reply.profiles,
            permitted_names: reply.permitted_names,
        }
    }

    fn message(&self) -> v1::Grant {
        v1::Grant {
            role: self.role.clone(),
            keys: self.keys.clone(),
            profiles: self.profiles.clone(),
            permitted_names: self.permitted_names.clone(),
        }
    }
}

/// A token bucket. A call takes one token, and a batch one for each item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RateLimit {
    /// Tokens added each second.
    pub per_second: u32,
    /// The most tokens.
    pub burst: u32,
}

impl RateLimit {
    /// Returns a rate limit. A burst of zero means one second's worth of calls.
    pub fn new(per_second: u32, burst: u32) -> Self {
        Self { per_second, burst }
    }
}

impl Client {
    /// Adds a caller whose certificate comes from another CA that the server trusts.
    ///
    /// # Errors
    /// Fails if the name is malformed or has ever been used, or a grant is malformed.
    pub async fn create_external_identity(
        &self,
        name: &str,
        grants: &[Grant],
    ) -> Result<Identity, Error> {
        Identity::new(
            self.add_identity(name, grants, Default::default())
                .await?
                .identity,
        )
    }

    /// Describes one caller.
    ///
    /// # Errors
    /// Fails if there is no such identity.
    pub async fn get_identity(&self, name: &str) -> Result<Identity, Error> {
        let request = v1::GetIdentityRequest { name: name.into() };
        Identity::new(
            rpc!(self.admin.get_identity, Repeatable, request)
                .await?
                .identity,
        )
    }

    /// Describes every caller, in the order of their names.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn list_identities(&self) -> Result<Vec<Identity>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListIdentitiesRequest {
                page_size: 0,
                page_token,
            };
            rpc!(self.admin.list_identities, Repeatable, request)
                .await
                .map(|page| (page.identities, page.next_page_token))
        });
        pages
            .await?
            .into_iter()
            .map(Some)
            .map(Identity::new)
            .collect()
    }

    /// Shuts a caller out for good, on its open connections too.
    ///
    /// # Errors
    /// Fails if there is no such identity.
    pub async fn revoke_identity(&self, name: &str) -> Result<Identity, Error> {
        let request = v1::RevokeIdentityRequest { name: name.into() };
        Identity::new(
            rpc!(self.admin.revoke_identity, Repeatable, request)
                .await?
                .identity,
        )
    }

    /// Gives a caller a role.
    ///
    /// # Errors
    /// Fails if the identity is missing or revoked, or the grant is malformed.
    pub async fn add_grant(&self, name: &str, grant: &Grant) -> Result<Identity, Error> {
        self.require_limits_known(grant.is_limited()).await?;
        let request = v1::AddGrantRequest {
            name: name.into(),
            grant: Some(grant.message()),
        };
        Identity::new(
            rpc!(self.admin.add_grant, Repeatable, request)
                .await?
                .identity,
        )
    }

    /// Takes back a grant, exactly as it was given.
    ///
    /// # Errors
    /// Fails if the identity is missing or revoked, or has no such grant.
    pub async fn remove_grant(&self, name: &str, grant: &Grant) -> Result<Identity, Error> {
        self.require_limits_known(grant.is_limited()).await?;
        let request = v1::RemoveGrantRequest {
            name: name.into(),
            grant: Some(grant.message()),
        };
        Identity::new(rpc!(self.admin.remove_grant, Once, request).await?.identity)
    }

    /// Limits how fast a caller may call, or returns it to the server's default.
    ///
    /// # Errors
    /// Fails if the identity is missing or revoked.
    pub async fn set_rate_limit(
        &self,
        name: &str,
        limit: Option<RateLimit>,
    ) -> Result<Identity, Error> {
        let rate_limit =
            limit.map(|RateLimit { per_second, burst }| v1::RateLimit { per_second, burst });
        let request = v1::SetRateLimitRequest {
            name: name.into(),
            rate_limit,
        };
        Identity::new(
            rpc!(self.admin.set_rate_limit, Repeatable, request)
                .await?
                .identity,
        )
    }

    /// A server of an earlier release would ignore a limit, and so give more than was meant.
    pub(crate) async fn require_limits_known(&self, has_limits: bool) -> Result<(), Error> {
        if !has_limits {
            return Ok(());
        }
        let request = v1::ListTrustRulesRequest {
            page_size: 1,
            page_token: String::new(),
        };
        match rpc!(self.admin.list_trust_rules, Repeatable, request).await {
            Err(error) if error.is_unimplemented() => Err(Error::new(
                ErrorKind::Refused,
                "the server is too old for limited grants and short certificates; upgrade it",
            )),
            result => result.map(drop),
        }
    }

    /// Adds the name and the grants to a request for a certificate, and sends it.
    pub(crate) async fn add_identity(
        &self,
        name: &str,
        grants: &[Grant],
        request: v1::CreateIdentityRequest,
    ) -> Result<v1::CreateIdentityResponse, Error> {
        self.require_limits_known(grants.iter().any(Grant::is_limited))
            .await?;
        let request = v1::CreateIdentityRequest {
            name: name.into(),
            grants: grants.iter().map(Grant::message).collect(),
            ..request
        };
        rpc!(self.admin.create_identity, Once, request).await
    }
}
