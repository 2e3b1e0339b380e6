//! The calls that write client profiles. Each private key is made here, and never sent.

use std::time::{Duration, SystemTime};

use picnic_proto::v1;
use rcgen::{KeyPair, PublicKeyData};
use zeroize::Zeroizing;

use crate::replies::time;
use crate::requests::duration;
use crate::retry::rpc;
use crate::{Client, Error, ErrorKind, Grant, Identity, Profile};

/// How long a client certificate lasts, and for how long it can renew itself.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Lifetime {
    days: u32,
    valid_for: Option<Duration>,
    renewable_for: Option<Duration>,
}

impl Lifetime {
    /// A certificate for whole days. Zero, like the default, means a year.
    pub fn days(days: u32) -> Self {
        Self {
            days,
            ..Self::default()
        }
    }

    /// A certificate for a second or more.
    pub fn valid_for(life: Duration) -> Self {
        Self {
            valid_for: Some(life),
            ..Self::default()
        }
    }

    /// Lets [`Client::renew_own_identity`] replace it for so long from now.
    pub fn renewable_for(self, period: Duration) -> Self {
        Self {
            renewable_for: Some(period),
            ..self
        }
    }

    fn is_beyond_days(self) -> bool {
        self.valid_for.is_some() || self.renewable_for.is_some()
    }
}

/// A client profile that replaces the caller's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OwnRenewal {
    /// The caller's identity.
    pub identity: Identity,
    /// The profile, with its new key.
    pub profile: Profile,
    /// The SHA-256 of that key, as approval rules show it.
    pub key_sha256: String,
    /// When its certificate expires.
    pub expire_time: SystemTime,
    /// The time past which it cannot be renewed.
    pub renewable_until: SystemTime,
    /// The approval rules that have the caller as an approver, but with another key.
    pub rules_without_vote: Vec<String>,
}

/// A profile that waits for its certificate.
struct NewProfile {
    server: String,
    ca: String,
    key: Zeroizing<KeyPair>,
}

impl NewProfile {
    fn public_key(&self) -> bytes::Bytes {
        self.key.subject_public_key_info().into()
    }

    fn certified(self, certificate: String) -> Profile {
        Profile::new(self.server, self.ca, certificate, self.key.serialize_pem())
    }
}

impl Client {
    /// Adds a caller, with a certificate that lasts `days`. Its private key is made here.
    ///
    /// # Errors
    /// Fails if the name is malformed or has ever been used, or a grant is malformed.
    pub async fn create_identity(
        &self,
        name: &str,
        grants: &[Grant],
        days: u32,
    ) -> Result<(Identity, Profile), Error> {
        self.create_identity_with(name, grants, Lifetime::days(days))
            .await
    }

    /// As [`Client::create_identity`], with a certificate of any lifetime.
    ///
    /// # Errors
    /// Fails as that does, or if a period is under a second or over ten years.
    pub async fn create_identity_with(
        &self,
        name: &str,
        grants: &[Grant],
        lifetime: Lifetime,
    ) -> Result<(Identity, Profile), Error> {
        let profile = self.new_profile()?;
        self.require_limits_known(lifetime.is_beyond_days()).await?;
        let request = v1::CreateIdentityRequest {
            public_key: profile.public_key(),
            valid_days: lifetime.days,
            valid_for: lifetime.valid_for.map(duration),
            renewable_for: lifetime.renewable_for.map(duration),
            ..Default::default()
        };
        let reply = self.add_identity(name, grants, request).await?;
        Ok((
            Identity::new(reply.identity)?,
            profile.certified(reply.certificate_pem),
        ))
    }

    /// Makes another client profile for an identity. Its earlier ones last until they expire.
    ///
    /// # Errors
    /// Fails if the identity is missing or revoked.
    pub async fn renew_identity(
        &self,
        name: &str,
        days: u32,
    ) -> Result<(Identity, Profile), Error> {
        self.renew_identity_with(name, Lifetime::days(days)).await
    }

    /// As [`Client::renew_identity`], with a certificate of any lifetime.
    ///
    /// # Errors
    /// Fails as that does, or if a period is under a second or over ten years.
    pub async fn renew_identity_with(
        &self,
        name: &str,
        lifetime: Lifetime,
    ) -> Result<(Identity, Profile), Error> {
        let profile = self.new_profile()?;
        self.require_limits_known(lifetime.is_beyond_days()).await?;
        let request = v1::RenewIdentityRequest {
            name: name.into(),
            public_key: profile.public_key(),
            valid_days: lifetime.days,
            valid_for: lifetime.valid_for.map(duration),
            renewable_for: lifetime.renewable_for.map(duration),
        };
        let reply = rpc!(self.admin.renew_identity, Once, request).await?;
        Ok((
            Identity::new(reply.identity)?,
            profile.certified(reply.certificate_pem),
        ))
    }

    /// Makes the caller a profile with a new key, as long-lived as its present one, but not past the
    /// time until which that is renewable. An approver must keep it: only the new key votes.
    ///
    /// # Errors
    /// Fails if that time has passed, or the certificate came from a login or from another CA.
    pub async fn renew_own_identity(&self) -> Result<OwnRenewal, Error> {
        let profile = self.new_profile()?;
        let request = v1::RenewOwnIdentityRequest {
            public_key: profile.public_key(),
        };
        let reply = rpc!(self.admin.renew_own_identity, Repeatable, request).await?;
        Ok(OwnRenewal {
            identity: Identity::new(reply.identity)?,
            profile: profile.certified(reply.certificate_pem),
            expire_time: time(reply.expire_time)?,
            renewable_until: time(reply.renewable_until)?,
            key_sha256: reply.key_sha256,
            rules_without_vote: reply.rules_without_vote,
        })
    }

    fn new_profile(&self) -> Result<NewProfile, Error> {
        let ca = self.connection.ca_pem().ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidInput,
                "a dev server has no use for profiles; run `picnicd init` and `picnicd serve`",
            )
        })?;
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(|error| {
            Error::new(ErrorKind::Internal, format!("cannot make a key: {error}"))
        })?;
        Ok(NewProfile {
            server: self.server.clone(),
            ca,
            key: Zeroizing::new(key),
        })
    }
}
