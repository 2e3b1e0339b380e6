//! A private key on its way into the store, generated or imported.

use jiff::Timestamp;
use picnic_algorithms::{Algorithm, KeyTerms, Prehash, PrivateKey, UnwrappingKey};
use picnic_audit::sha256;
use picnic_store::{Records, StoreError};
use zeroize::Zeroizing;

use super::records::{Key, Labels};
use crate::approvals::Details;
use crate::error::ApiError;
use crate::reason::ErrorReason;

pub(crate) struct KeyMaterial {
    pub private: PrivateKey,
    pub terms: KeyTerms,
    pub imported: bool,
    /// For an imported key, what its secret would be known by under each other algorithm.
    pub aliases: Vec<Zeroizing<Vec<u8>>>,
}

impl KeyMaterial {
    pub fn generate(algorithm: Algorithm, prehash: Option<Prehash>) -> Result<Self, ApiError> {
        let key = PrivateKey::generate(algorithm).map_err(|error| match error {
            picnic_algorithms::Error::LeaksKey(_) => {
                ApiError::new(ErrorReason::InsecureAlgorithm, error)
            }
            failure => ApiError::internal(failure),
        })?;
        Self::new(key, KeyTerms::new(prehash, true), false)
    }

    pub fn unwrap(unwrapping: &UnwrappingKey, wrapped: &[u8]) -> Result<Self, ApiError> {
        use picnic_algorithms::{Error, PrivateKeyError, WrapError};
        let (key, terms) = unwrapping.open(wrapped).map_err(|error| {
            let leaks = matches!(
                error,
                WrapError::Contents(PrivateKeyError::Key(Error::LeaksKey(_)))
            );
            let reason = if leaks {
                ErrorReason::InsecureAlgorithm
            } else {
                ErrorReason::InvalidWrappedKey
            };
            ApiError::new(reason, format!("cannot import the wrapped key: {error}"))
        })?;
        Self::new(key, terms, true)
    }

    fn new(key: PrivateKey, terms: KeyTerms, imported: bool) -> Result<Self, ApiError> {
        let algorithm = key.algorithm();
        if let Some(weak) = terms.prehash.filter(|prehash| !prehash.suits(algorithm)) {
            return Err(ApiError::invalid(format!(
                "{weak} is weaker than {algorithm}; use sha512"
            )));
        }
        let aliases = if imported {
            key.secret_aliases()
        } else {
            Vec::new()
        };
        Ok(Self {
            aliases,
            private: key,
            terms,
            imported,
        })
    }

    /// Names an imported key for approvers. Its wrapping differs on each try, and it does not.
    pub fn describe(&self, details: Details) -> Details {
        let public = self.private.public_key();
        details
            .with("algorithm", public.algorithm())
            .with("public_key_sha256", sha256(&public.to_der()))
            .with_each("prehash", self.terms.prehash)
            .with("only_for_a_ca", self.terms.ca_only)
    }

    /// The record of a key whose first version this is to be.
    pub fn new_key(&self, exportable: bool, labels: Labels, created: Timestamp) -> Key {
        Key {
            algorithm: self.private.algorithm(),
            prehash: self.terms.prehash,
            exportable,
            created,
            primary: 1,
            latest: 0,
            disabled: false,
            labels,
            ca_only: false,
        }
    }
}

/// Returns the key that opens imports. It changes with the master key.
pub(crate) fn unwrapping_key(records: &Records) -> Result<UnwrappingKey, StoreError> {
    Ok(UnwrappingKey::derive(
        records.master()?.secret.derive("picnicd v1 import").bytes(),
    ))
}
