//! A CA as it is at one moment, and what it may do then.

use std::sync::Arc;

use jiff::Timestamp;
use picnic_algorithms::Algorithm;
use picnic_store::Records;
use picnic_x509::{Certificate, Issuer, Request};

use super::chain::{is_revoked, load_chain};
use super::credential::ParsedCredential;
use super::records::{KeyBinding, Settings};
use crate::access::Authorization;
use crate::error::ApiError;
use crate::keys::{KeyState, KeyVersion};
use crate::names::KeyName;
use crate::reason::ErrorReason;
use crate::signing::{KeyUse, SigningKey};

/// What a CA can do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaState {
    /// It issues certificates and CRLs.
    Active,
    /// It waits for its certificate.
    Pending,
    /// Its key is disabled.
    Offline,
    /// Its key is elsewhere. Its certificate and CRL are published here.
    PublishOnly,
    /// Its certificate, or one above it, has expired.
    Expired,
    /// A CA here has revoked its certificate, or one above it.
    Revoked,
    /// Its key is destroyed, or about to be.
    Retired,
}

#[derive(Clone)]
pub(crate) struct Ca {
    pub name: KeyName,
    pub settings: Settings,
    /// Its certificate and then its issuers'. Empty while it is pending.
    pub chain: Vec<Arc<Certificate>>,
    /// Its request for a certificate, while it is pending.
    pub request: Option<Arc<Request>>,
    pub state: CaState,
    /// That of its key, if the key is here.
    pub key_algorithm: Option<Algorithm>,
}

impl Ca {
    /// Loads the CA that a proof is for.
    pub fn of(proof: &Authorization) -> Result<Self, ApiError> {
        Self::load(&*proof.records()?, proof.name(), proof.now())
    }

    pub fn load(records: &Records, name: &KeyName, now: Timestamp) -> Result<Self, ApiError> {
        let settings: Settings = records.get_kept(name.as_str())?.ok_or_else(|| {
            let message = format!("no CA is named \"{name}\"; list the CAs, or create it");
            ApiError::new(ErrorReason::CaNotFound, message)
        })?;
        let mut ca = Self {
            name: name.clone(),
            settings,
            chain: load_chain(records, name.as_str())?,
            request: ParsedCredential::load(records, name.as_str())?
                .request
                .clone(),
            state: CaState::Active,
            key_algorithm: None,
        };
        let version = ca.key(records)?;
        ca.key_algorithm = version.as_ref().map(|version| version.key.algorithm);
        ca.state = match version.map(|version| version.state()) {
            _ if is_revoked(records, &ca.chain)? => CaState::Revoked,
            Some(KeyState::Destroyed | KeyState::DestructionScheduled) => CaState::Retired,
            _ if ca.chain.is_empty() => CaState::Pending,
            _ if ca.issuer().validity().1 < now => CaState::Expired,
            None => CaState::PublishOnly,
            Some(KeyState::Enabled) => CaState::Active,
            Some(KeyState::Disabled) => CaState::Offline,
        };
        Ok(ca)
    }

    pub fn certificate(&self) -> Result<&Arc<Certificate>, ApiError> {
        self.chain.first().ok_or_else(|| {
            self.unusable("waits for its certificate; give it one with `picnic ca install`")
        })
    }

    /// Call it only for a CA that has a certificate.
    pub fn issuer(&self) -> Issuer<'_> {
        let url = |extension| {
            Some(format!(
                "{}/{}.{extension}",
                self.settings.base_url.as_ref()?,
                self.name
            ))
        };
        Issuer {
            chain: self
                .chain
                .iter()
                .map(|certificate| &***certificate)
                .collect(),
            key_algorithm: self.key_algorithm,
            crl_url: url("crl"),
            certificate_url: url("crt"),
            ocsp_url: url("ocsp").filter(|_| self.settings.ocsp),
        }
    }

    /// Returns its key, whatever has become of its certificate.
    pub fn signing_key(&self, records: &Records) -> Result<SigningKey, ApiError> {
        let version = self
            .key(records)?
            .ok_or_else(|| self.unusable("has its key elsewhere; do this there"))?;
        SigningKey::new(records, &version.enabled()?, KeyUse::Ca)
    }

    /// Returns its key, if it may issue.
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

    pub fn key(&self, records: &Records) -> Result<Option<KeyVersion>, ApiError> {
        let find = |key: &KeyBinding| {
            KeyVersion::load(records, &KeyName::new(&key.name)?, Some(key.version))
        };
        self.settings.key.as_ref().map(find).transpose()
    }

    /// Returns whether its key was generated together with it, and not given or imported.
    pub fn generated_its_key(&self, records: &Records) -> Result<bool, ApiError> {
        Ok(self.key(records)?.is_some_and(|key| {
            key.name == self.name
                && !key.version.imported
                && self.settings.created <= key.key.created
        }))
    }

    pub fn unusable(&self, problem: &str) -> ApiError {
        ApiError::new(
            ErrorReason::CaUnusable,
            format!("the CA \"{}\" {problem}", self.name),
        )
    }
}
