//! What the calls of certificate authorities return.

use std::time::{Duration, SystemTime};

use picnic_proto::v1;

use crate::Error;
use crate::replies::{present, time};

/// A certificate authority.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ca {
    /// The name that calls and grants use.
    pub name: String,
    /// Whether it can issue.
    pub state: CaState,
    /// Its subject, as in RFC 4514.
    pub subject: String,
    /// Its key's algorithm.
    pub algorithm: String,
    /// The name and the version of its key, unless that is elsewhere.
    pub key: Option<(String, u32)>,
    /// The CA on the server that issued its certificate.
    pub parent: Option<String>,
    /// When its certificate, or one above it, expires.
    pub not_after: Option<SystemTime>,
    /// Where its CRL and certificate are published.
    pub base_url: Option<String>,
    /// How long each of its CRLs lasts.
    pub crl_life: Duration,
    /// Whether it answers OCSP.
    pub ocsp: bool,
    /// Its latest CRL.
    pub crl: Option<CrlSummary>,
    /// How many certificates it has revoked.
    pub revocations: u64,
    /// When it was created or imported.
    pub create_time: SystemTime,
}

impl Ca {
    pub(super) fn new(reply: Option<v1::Ca>) -> Result<Self, Error> {
        let reply = reply.ok_or_else(Error::malformed_reply)?;
        let crl = |crl: v1::CrlSummary| {
            let number = crl.number.parse().map_err(|_| Error::malformed_reply())?;
            Ok(CrlSummary {
                number,
                this_update: time(crl.this_update)?,
                next_update: time(crl.next_update)?,
            })
        };
        Ok(Self {
            state: CaState::new(reply.state()),
            name: reply.name,
            subject: reply.subject,
            algorithm: reply.algorithm,
            key: present(reply.key).map(|name| (name, reply.key_version)),
            parent: present(reply.parent),
            not_after: time(reply.not_after).ok(),
            base_url: present(reply.base_url),
            crl_life: reply
                .crl_life
                .and_then(|life| life.try_into().ok())
                .unwrap_or_default(),
            ocsp: reply.ocsp,
            crl: reply.crl.map(crl).transpose()?,
            revocations: reply.revocations,
            create_time: time(reply.create_time)?,
        })
    }
}

/// A CA whose settings have just been changed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UpdatedCa {
    /// The CA, as it is now.
    pub ca: Ca,
    /// Whether the server that answered has a listener for CRLs and OCSP.
    pub is_listening: bool,
}

/// Whether a CA can issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CaState {
    /// It can.
    Active,
    /// It waits for its certificate.
    Pending,
    /// Its key is disabled.
    Offline,
    /// Its key is elsewhere.
    PublishOnly,
    /// Its certificate, or one above it, has expired.
    Expired,
    /// Its certificate, or one above it, was revoked on the server.
    Revoked,
    /// Its key is destroyed, or is going to be.
    Retired,
    /// A state from a later release.
    Unknown,
}

impl CaState {
    fn new(state: v1::CaState) -> Self {
        match state {
            v1::CaState::Active => Self::Active,
            v1::CaState::Pending => Self::Pending,
            v1::CaState::Offline => Self::Offline,
            v1::CaState::PublishOnly => Self::PublishOnly,
            v1::CaState::Expired => Self::Expired,
            v1::CaState::Revoked => Self::Revoked,
            v1::CaState::Retired => Self::Retired,
            v1::CaState::Unspecified => Self::Unknown,
        }
    }

    /// Returns the state's name, such as `publish-only`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Pending => "pending",
            Self::Offline => "offline",
            Self::PublishOnly => "publish-only",
            Self::Expired => "expired",
            Self::Revoked => "revoked",
            Self::Retired => "retired",
            Self::Unknown => "unknown",
        }
    }
}

/// The facts of a CRL.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CrlSummary {
    /// Its number.
    pub number: u128,
    /// When it was made.
    pub this_update: SystemTime,
    /// When it expires.
    pub next_update: SystemTime,
}

/// What the record says of a certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Certificate {
    /// Its serial number, in hex.
    pub serial: String,
    /// Its subject, as in RFC 4514.
    pub subject: String,
    /// Its alternative names, such as `dns:example.com`.
    pub names: Vec<String>,
    /// Its key's algorithm.
    pub key_algorithm: String,
    /// Whether it is a CA's.
    pub is_ca: bool,
    /// Its first second.
    pub not_before: SystemTime,
    /// Its last second.
    pub not_after: SystemTime,
    /// The profile that made it.
    pub profile: Option<String>,
    /// The identity that asked for it.
    pub requester: String,
    /// Its revocation, if it has one.
    pub revocation: Option<Revocation>,
}

impl Certificate {
    pub(super) fn new(reply: v1::Certificate) -> Result<Self, Error> {
        let v1::Certificate {
            serial,
            subject,
            names,
            key_algorithm,
            is_ca,
            requester,
            ..
        } = reply;
        Ok(Self {
            serial,
            subject,
            names,
            key_algorithm,
            is_ca,
            not_before: time(reply.not_before)?,
            not_after: time(reply.not_after)?,
            profile: present(reply.profile),
            requester,
            revocation: reply.revocation.map(Revocation::new).transpose()?,
        })
    }
}

/// A certificate, and its record.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Issued {
    /// The certificate.
    pub der: Vec<u8>,
    /// If they were asked for, the CA's certificate and then its issuers'.
    pub chain: Vec<Vec<u8>>,
    /// What the record says.
    pub certificate: Certificate,
}

impl Issued {
    pub(super) fn new(reply: Option<v1::Certificate>, chain: Vec<Vec<u8>>) -> Result<Self, Error> {
        let reply = reply.ok_or_else(Error::malformed_reply)?;
        Ok(Self {
            der: reply.der.to_vec(),
            chain,
            certificate: Certificate::new(reply)?,
        })
    }
}

/// What is left of a deleted CA.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeletedCa {
    /// The name of its key, which is kept.
    pub key: String,
    /// Whether the key signs messages now. It does not if it is another CA's too, or was imported
    /// as one's.
    pub key_freed: bool,
}

/// The revocation of a certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Revocation {
    /// Its serial number, in hex.
    pub serial: String,
    /// When it was revoked.
    pub revoke_time: SystemTime,
    /// Why, such as `key-compromise`.
    pub reason: String,
}

impl Revocation {
    pub(super) fn new(reply: v1::Revocation) -> Result<Self, Error> {
        Ok(Self {
            serial: reply.serial,
            revoke_time: time(reply.revoke_time)?,
            reason: reply.reason,
        })
    }
}
