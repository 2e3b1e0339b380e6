//! Storing a new CA together with its key.

use std::sync::Arc;

use picnic_audit::{Event, sha256};
use picnic_store::{Draft, Records};
use picnic_x509::{BUILT_IN_PROFILES, Certificate};

use super::hierarchy::check_moves;
use super::records::{Credential, CrlState, Der, KeyBinding, ProfileText, Settings, scoped};
use super::short_chains::complete_chains_below;
use crate::access::{Authorization, Authorized};
use crate::actions::ManageKey;
use crate::approvals::{Details, Guard, guarded_by};
use crate::error::ApiError;
use crate::keys::{Key, KeyMaterial, KeyVersion, Labels, insert_key};
use crate::names::KeyName;
use crate::reason::ErrorReason;
use crate::signing::{KeyUse, SigningKey};

const MAX_CAS: usize = 1000;

/// A stored key that a new CA takes. From then on, every version of it signs only for a CA.
pub struct ExistingKey {
    /// Proof that the caller manages the key, from [`crate::Authorization::also`].
    pub proof: Authorized<ManageKey>,
    /// The version, or `None` for the primary.
    pub number: Option<u32>,
}

/// The key of a CA that is not stored yet.
pub(super) enum KeySource {
    /// A key that will have the CA's name.
    New {
        material: KeyMaterial,
        exportable: bool,
    },
    Existing {
        proof: Authorized<ManageKey>,
        binding: KeyBinding,
    },
}

impl KeySource {
    pub fn existing(ExistingKey { proof, number }: ExistingKey) -> Result<Self, ApiError> {
        let version = KeyVersion::load(&*proof.records()?, proof.name(), number)?.number;
        Ok(Self::Existing {
            binding: KeyBinding {
                name: proof.name().to_string(),
                version,
            },
            proof,
        })
    }

    pub fn signing_key(&self, records: &Records, ca: &KeyName) -> Result<SigningKey, ApiError> {
        match self {
            Self::New { material, .. } => Ok(SigningKey::unstored(ca, material.private.clone())),
            Self::Existing { binding, .. } => {
                SigningKey::new(records, &load_enabled(records, binding)?, KeyUse::Ca)
            }
        }
    }

    /// A generated key is another one on each try, so only its kind is approved.
    pub fn describe(&self, details: Details, records: &Records) -> Result<Details, ApiError> {
        Ok(match self {
            Self::New {
                material,
                exportable,
            } => {
                let details = details.with("exportable", exportable);
                match material.imported {
                    true => material.describe(details),
                    false => details.with("new_key", material.private.algorithm()),
                }
            }
            Self::Existing { binding, .. } => {
                let taken = load_enabled(records, binding)?;
                details
                    .with("takes_key", &binding.name)
                    .with("version", binding.version)
                    .with("algorithm", taken.key.algorithm)
                    .with("public_key_sha256", sha256(&taken.public_key()?.to_der()))
                    .with("imported", taken.version.imported)
                    .with("exportable", taken.key.exportable)
            }
        })
    }

    fn check_available(&self, records: &Records, ca: &KeyName) -> Result<(), ApiError> {
        let prehash = match self {
            Self::New { .. } if records.has::<Key>(ca.as_str()) => {
                let message = format!(
                    "a key named \"{ca}\" exists; choose another name, or give the CA that key \
                     with --key"
                );
                return Err(ApiError::new(ErrorReason::KeyAlreadyExists, message));
            }
            Self::New { material, .. } => material.terms.prehash,
            Self::Existing { proof, binding } => {
                proof.check_in(records)?;
                for other in records.names::<Settings>("", "") {
                    if records.require::<Settings>(other)?.key.as_ref() == Some(binding) {
                        return Err(ApiError::invalid(
                            "this version of the key is another CA's; rotate the key, or use \
                             another",
                        ));
                    }
                }
                load_enabled(records, binding)?.key.prehash
            }
        };
        if prehash.is_some() {
            return Err(ApiError::invalid(
                "a CA's key signs messages; use one without a prehash",
            ));
        }
        Ok(())
    }

    fn reserve(
        &self,
        draft: &mut Draft,
        event: &mut Event,
        ca: &KeyName,
    ) -> Result<KeyBinding, ApiError> {
        match self {
            Self::New {
                material,
                exportable,
            } => {
                let key = Key {
                    ca_only: true,
                    ..material.new_key(*exportable, Labels::new(), draft.now())
                };
                insert_key(draft, event, ca, key, material)?;
                Ok(KeyBinding {
                    name: ca.to_string(),
                    version: 1,
                })
            }
            Self::Existing { binding, .. } => {
                let version = load_enabled(draft, binding)?;
                version.describe(event);
                draft.put(
                    &binding.name,
                    &Key {
                        ca_only: true,
                        ..version.key
                    },
                );
                Ok(binding.clone())
            }
        }
    }
}

/// A CA signs with its key in ways that no rule waits for, and a rule on its name is for another
/// key, or for an earlier CA. So any rule on either applies.
pub(super) fn guards_of_new_ca(name: &KeyName, key: Option<&KeySource>) -> Vec<Guard> {
    let mut guards = vec![Guard::name_alone(name, guarded_by::ANY_RULE)];
    if let Some(KeySource::Existing { proof, .. }) = key {
        guards.push(Guard::key(proof.name(), guarded_by::ANY_RULE));
    }
    guards
}

/// Checks that a new CA can have this name and key. It is asked before anything is signed, and
/// again when the CA is stored.
pub(super) fn check_available(
    records: &Records,
    name: &KeyName,
    key: Option<&KeySource>,
) -> Result<(), ApiError> {
    if records.has::<Settings>(name.as_str()) {
        let message = format!("a CA named \"{name}\" exists; choose another name");
        return Err(ApiError::new(ErrorReason::CaAlreadyExists, message));
    }
    if records.names::<Settings>("", "").count() >= MAX_CAS {
        return Err(ApiError::invalid(format!(
            "a store has at most {MAX_CAS} CAs"
        )));
    }
    key.map_or(Ok(()), |key| key.check_available(records, name))
}

/// Stores the CA of `proof`, whole, and puts the CAs that its key has certified below it. Without a
/// key, it is only published here.
pub(super) fn insert_ca(
    draft: &mut Draft,
    event: &mut Event,
    proof: &Authorization,
    key: Option<&KeySource>,
    mut settings: Settings,
    credential: &Credential,
) -> Result<(), ApiError> {
    let name = proof.name();
    check_available(draft, name, key)?;
    settings.key = key.map(|key| key.reserve(draft, event, name)).transpose()?;
    settings.describe(event, name);
    event.note("parent", &settings.parent);
    draft.put(name.as_str(), &settings);
    draft.put(name.as_str(), credential);
    draft.put(name.as_str(), &CrlState::default());
    for (profile, text) in BUILT_IN_PROFILES.iter().filter(|_| key.is_some()) {
        draft.put(&scoped(name, profile), &ProfileText((*text).to_owned()));
    }
    if key.is_some()
        && let Credential::Chain(chain) = credential
        && let Some(Der(own)) = chain.first()
    {
        complete_chains_below(draft, &Arc::new(Certificate::from_der(own.clone())?))?;
        check_moves(draft, proof, None)?;
    }
    Ok(())
}

fn load_enabled(records: &Records, key: &KeyBinding) -> Result<KeyVersion, ApiError> {
    KeyVersion::load(records, &KeyName::new(&key.name)?, Some(key.version))?.enabled()
}
