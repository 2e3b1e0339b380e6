//! A private key that is about to sign, and what it may sign for.

use picnic_algorithms::{PrivateKey, PublicKey};
use picnic_store::Records;

use crate::error::ApiError;
use crate::keys::KeyVersion;
use crate::names::KeyName;
use crate::reason::ErrorReason;

pub(crate) struct SigningKey {
    pub private: PrivateKey,
    pub(super) name: KeyName,
    pub(super) number: u32,
    /// `None` for the key of a new CA, which is stored only once it has signed.
    stored_for: Option<KeyUse>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyUse {
    Plain,
    Ca,
}

impl SigningKey {
    pub fn new(records: &Records, version: &KeyVersion, usage: KeyUse) -> Result<Self, ApiError> {
        check_use(version, usage)?;
        let private = version.private_key(records)?;
        let private = if version.key.prehash.is_some() {
            private.prehashed()
        } else {
            private
        };
        Ok(Self {
            private,
            name: version.name.clone(),
            number: version.number,
            stored_for: Some(usage),
        })
    }

    pub fn unstored(name: &KeyName, private: PrivateKey) -> Self {
        Self {
            private,
            name: name.clone(),
            number: 1,
            stored_for: None,
        }
    }

    pub(super) fn is_for_ca(&self) -> bool {
        self.stored_for != Some(KeyUse::Plain)
    }

    /// Reads the public key that callers are given, so that a check with it shares nothing with the
    /// private key that signed.
    pub(super) fn public_key(&self, records: &Records) -> Result<PublicKey, ApiError> {
        if self.stored_for.is_none() {
            return Ok(self.private.public_key());
        }
        let version = KeyVersion::load(records, &self.name, Some(self.number))?;
        let key = version.public_key()?;
        Ok(match version.key.prehash {
            Some(_) => key.prehashed(),
            None => key,
        })
    }

    /// Returns the most bytes that `body` and its signature can have together.
    pub fn signed_bytes(&self, body: &[u8]) -> usize {
        body.len() + self.private.algorithm().max_signature_bytes()
    }

    /// Fails if the key has since been disabled, or been taken by a CA.
    pub(super) fn check_again(&self, records: &Records) -> Result<(), ApiError> {
        let Some(usage) = self.stored_for else {
            return Ok(());
        };
        check_use(
            &KeyVersion::load(records, &self.name, Some(self.number))?.enabled()?,
            usage,
        )
    }
}

/// A CA's key signs no plain message, since any bytes could be the body of a certificate.
fn check_use(version: &KeyVersion, usage: KeyUse) -> Result<(), ApiError> {
    if version.key.ca_only && usage == KeyUse::Plain {
        let message = format!(
            "key \"{}\" is a CA's, and signs only through `picnic ca`; use another key",
            version.name
        );
        return Err(ApiError::new(ErrorReason::KeyReservedForCa, message));
    }
    Ok(())
}
