//! Certificate authorities. `docs/ca.md` says what they do.

pub mod create;
pub mod crl;
pub mod http;
pub mod import;
pub mod issue;
pub mod issued;
pub mod profiles;
pub mod records;
pub mod renew;
pub mod revoke;
pub mod settings;

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use picnic_proto::v1::{CaState, ErrorReason, KeyState};
use picnic_store::{Record, Records, StoreError};
use picnic_x509::{Certificate, Issuer, Request};

use crate::call::Call;
use crate::error::ApiError;
use crate::keys::Found;
use crate::names::KeyName;
use crate::signing::{KeyUse, SigningKey};
use records::{CompromisedKey, Credential, Der, Revocation, Settings, under};

/// A CA as it is at one moment.
#[derive(Clone)]
pub struct Ca {
    pub name: KeyName,
    pub settings: Settings,
    /// Its certificate and then its issuers'. Empty while it is pending.
    pub chain: Vec<Arc<Certificate>>,
    /// While it is pending.
    pub request: Option<Arc<Request>>,
    pub state: CaState,
}

/// A [`Credential`], parsed.
#[derive(Default)]
struct Parsed {
    chain: Vec<Arc<Certificate>>,
    request: Option<Arc<Request>>,
}

impl Ca {
    /// The CA that a request names.
    pub fn named(call: &Call, name: &str) -> Result<Self, ApiError> {
        let name = call.key(name)?;
        Self::load(&*call.records()?, &name)
    }

    pub fn load(records: &Records, name: &KeyName) -> Result<Self, ApiError> {
        let settings: Settings = records.get(name.as_str())?.ok_or_else(|| {
            let message = format!("no CA is named \"{name}\"; list the CAs, or create it");
            ApiError::new(ErrorReason::CaNotFound, message)
        })?;
        let own = parsed(records, name)?;
        let (mut chain, mut is_revoked) = (own.chain.clone(), false);
        if let Some((parent, certificate)) = settings.parent.as_ref().zip(own.chain.first()) {
            let above = Self::load(records, &KeyName::new(parent)?)?;
            is_revoked = above.state == CaState::Revoked
                || records.has::<Revocation>(&under(parent, &certificate.serial))
                || records.has::<CompromisedKey>(&under(parent, certificate.key.fingerprint()));
            chain.extend(above.chain);
        }
        let mut ca = Self {
            name: name.clone(),
            settings,
            chain,
            request: own.request.clone(),
            state: CaState::Active,
        };
        ca.state = match ca.key(records)?.map(|found| found.state()) {
            _ if is_revoked => CaState::Revoked,
            Some(KeyState::Destroyed | KeyState::DestructionScheduled) => CaState::Retired,
            _ if ca.chain.is_empty() => CaState::Pending,
            _ if ca.issuer().validity().1 < Timestamp::now() => CaState::Expired,
            None => CaState::PublishOnly,
            Some(KeyState::Enabled) => CaState::Active,
            Some(_) => CaState::Offline,
        };
        Ok(ca)
    }

    pub fn certificate(&self) -> Result<&Arc<Certificate>, ApiError> {
        self.chain.first().ok_or_else(|| {
            self.unusable("waits for its certificate; give it one with `picnic ca install`")
        })
    }

    /// Only for a CA that has a certificate.
    pub fn issuer(&self) -> Issuer<'_> {
        let url = |extension| {
            Some(format!("{}/{}.{extension}", self.settings.base_url.as_ref()?, self.name))
        };
        Issuer {
            chain: self.chain.iter().map(|certificate| &***certificate).collect(),
            crl_url: url("crl"),
            certificate_url: url("crt"),
        }
    }

    /// Its key, whatever has become of its certificate.
    pub fn signing_key(&self, records: &Records) -> Result<SigningKey, ApiError> {
        let found = self
            .key(records)?
            .ok_or_else(|| self.unusable("has its key elsewhere; do this there"))?;
        SigningKey::new(records, &found.enabled()?, KeyUse::Ca)
    }

    /// Its key, if it may issue.
    pub fn issuing_key(&self, records: &Records) -> Result<SigningKey, ApiError> {
        self.certificate()?;
        self.require_unrevoked()?;
        match self.state {
            CaState::Expired => Err(self.unusable("has expired, or a CA above it has; renew that")),
            _ => self.signing_key(records),
        }
    }

    pub fn require_unrevoked(&self) -> Result<(), ApiError> {
        match self.state {
            CaState::Revoked => {
                Err(self.unusable("is revoked, or a CA above it is; create another"))
            }
            _ => Ok(()),
        }
    }

    pub fn chain_der(&self) -> Vec<Bytes> {
        self.chain.iter().map(|certificate| Bytes::copy_from_slice(certificate.der())).collect()
    }

    pub fn key(&self, records: &Records) -> Result<Option<Found>, ApiError> {
        let find =
            |key: &records::KeyBinding| Found::new(records, &KeyName::new(&key.name)?, key.version);
        self.settings.key.as_ref().map(find).transpose()
    }

    pub fn unusable(&self, problem: &str) -> ApiError {
        ApiError::new(ErrorReason::CaUnusable, format!("the CA \"{}\" {problem}", self.name))
    }
}

fn parsed(records: &Records, name: &KeyName) -> Result<Arc<Parsed>, StoreError> {
    let read = |credential| match credential {
        Credential::Request(Der(der)) => {
            Ok(Parsed { request: Some(Arc::new(Request::read(&der)?)), ..Parsed::default() })
        }
        Credential::Chain(all) => {
            let chain = all.into_iter().map(|Der(der)| Certificate::from_der(der).map(Arc::new));
            chain.collect::<picnic_x509::Result<_>>().map(|chain| Parsed { chain, request: None })
        }
    };
    let damaged = || StoreError::in_record(&Credential::path(name.as_str()), "is malformed");
    let parse = || read(records.require(name.as_str())?).map_err(|_| damaged());
    records.cached::<Credential, _>(name.as_str(), parse)?.ok_or_else(damaged)
}

/// Says what the error is about.
pub fn about(what: &'static str) -> impl Fn(picnic_x509::Error) -> ApiError {
    move |error| {
        let reason = match error {
            picnic_x509::Error::Invalid(_) => ErrorReason::InvalidX509,
            picnic_x509::Error::Insecure(_) => ErrorReason::InsecureAlgorithm,
            picnic_x509::Error::NotAllowed(_) => ErrorReason::NotAllowed,
        };
        ApiError::new(reason, format!("{what}: {error}"))
    }
}

/// The certificates of several fields, each of which may hold several.
pub fn read_chain(files: &[Bytes]) -> Result<Vec<Certificate>, ApiError> {
    let mut all: Vec<Certificate> = Vec::new();
    for file in files {
        for certificate in Certificate::read(file).map_err(about("cannot read the certificate"))? {
            if all.len() > picnic_x509::MAX_CHAIN {
                return Err(ApiError::invalid(
                    "there are more certificates than any chain has; send only the CA's and its issuers'",
                ));
            }
            all.extend(
                (!all.iter().any(|seen| seen.der() == certificate.der())).then_some(certificate),
            );
        }
    }
    Ok(all)
}

/// Protobuf sends an absent number as zero.
fn days(days: u32) -> Option<u32> {
    Some(days).filter(|&days| days != 0)
}
