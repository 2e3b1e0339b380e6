//! A CA's settings, and storing a new CA with its key.

use std::time::Duration;

use jiff::Timestamp;
use picnic_algorithms::PublicKey;
use picnic_audit::Event;
use picnic_proto::v1::{ErrorReason, ExistingKey, UpdateCaRequest};
use picnic_store::{Draft, Records};
use picnic_x509::{BUILT_IN_PROFILES, MAX_DAYS};
use tonic::transport::Uri;

use super::Ca;
use super::records::{Credential, CrlState, KeyBinding, ProfileText, Settings, under};
use crate::auth::Permission;
use crate::call::Call;
use crate::error::ApiError;
use crate::keys::create::{self, Material};
use crate::keys::{Found, Key, Labels};
use crate::names::KeyName;
use crate::signing::{KeyUse, SigningKey};

const MAX_CAS: usize = 1000;
const MAX_URL_BYTES: usize = 512;
const DEFAULT_CRL_LIFE_SECONDS: u32 = 7 * 86_400;
const CRL_LIFE_SECONDS: std::ops::RangeInclusive<u64> = 5..=MAX_DAYS as u64 * 86_400;

/// The key of a CA that is not stored yet.
pub enum NewKey {
    /// It will have the CA's name.
    Material {
        material: Material,
        exportable: bool,
    },
    Existing(KeyBinding),
    Elsewhere,
}

impl NewKey {
    pub fn existing(
        call: &Call,
        ExistingKey { name, key_version }: ExistingKey,
    ) -> Result<Self, ApiError> {
        let name = KeyName::new(&name)?;
        call.require(Permission::ManageKey, &name)?;
        let found = Found::new(&*call.records()?, &name, key_version)?;
        Ok(Self::Existing(KeyBinding { name: name.to_string(), version: found.number }))
    }

    pub fn public_key(&self, records: &Records, ca: &KeyName) -> Result<PublicKey, ApiError> {
        Ok(self.signing_key(records, ca)?.private.public_key())
    }

    pub fn signing_key(&self, records: &Records, ca: &KeyName) -> Result<SigningKey, ApiError> {
        match self {
            Self::Material { material, .. } => Ok(SigningKey::unstored(ca, material.private_key())),
            Self::Existing(key) => SigningKey::new(records, &find(records, key)?, KeyUse::Ca),
            Self::Elsewhere => Err(ApiError::internal("a key that is elsewhere was to sign")),
        }
    }

    /// Asked before anything is signed, and again when the CA is stored.
    pub fn check_room(&self, records: &Records, ca: &KeyName) -> Result<(), ApiError> {
        if records.has::<Settings>(ca.as_str()) {
            let message = format!("a CA named \"{ca}\" exists; choose another name");
            return Err(ApiError::new(ErrorReason::CaAlreadyExists, message));
        } else if records.names::<Settings>("", "").count() >= MAX_CAS {
            return Err(ApiError::invalid(format!("a store has at most {MAX_CAS} CAs")));
        }
        let prehash = match self {
            Self::Elsewhere => None,
            Self::Material { .. } if records.has::<Key>(ca.as_str()) => {
                let message = format!(
                    "a key named \"{ca}\" exists; choose another name, or give the CA that key with --key"
                );
                return Err(ApiError::new(ErrorReason::KeyAlreadyExists, message));
            }
            Self::Material { material, .. } => material.prehash(),
            Self::Existing(key) => {
                for other in records.names::<Settings>("", "") {
                    if records.require::<Settings>(other)?.key.as_ref() == Some(key) {
                        return Err(ApiError::invalid(
                            "this version of the key is another CA's; rotate the key, or use another",
                        ));
                    }
                }
                find(records, key)?.key.prehash
            }
        };
        match prehash {
            Some(_) => {
                Err(ApiError::invalid("a CA's key signs messages; use one without a prehash"))
            }
            None => Ok(()),
        }
    }

    fn store(
        &self,
        draft: &mut Draft,
        event: &mut Event,
        ca: &KeyName,
    ) -> Result<Option<KeyBinding>, ApiError> {
        match self {
            Self::Elsewhere => Ok(None),
            Self::Material { material, exportable } => {
                let key = Key { ca_only: true, ..material.new_key(*exportable, Labels::new()) };
                create::key(draft, event, ca, key, material)?;
                Ok(Some(KeyBinding { name: ca.to_string(), version: 1 }))
            }
            Self::Existing(binding) => {
                let found = find(draft, binding)?;
                found.describe(event);
                draft.put(&binding.name, &Key { ca_only: true, ..found.key });
                Ok(Some(binding.clone()))
            }
        }
    }
}

fn find(records: &Records, key: &KeyBinding) -> Result<Found, ApiError> {
    Found::new(records, &KeyName::new(&key.name)?, key.version)?.enabled()
}

impl Settings {
    pub fn new(base_url: &str, life: Option<prost_types::Duration>) -> Result<Self, ApiError> {
        Ok(Self {
            id: format!("{:016x}", getrandom::u64().map_err(ApiError::internal)?),
            key: None,
            parent: None,
            base_url: checked_url(base_url)?,
            crl_life_seconds: life.map_or(Ok(DEFAULT_CRL_LIFE_SECONDS), checked_life)?,
            created: Timestamp::now(),
        })
    }

    fn describe(&self, event: &mut Event, name: &KeyName) {
        event.note("ca", name.as_str());
        event.note("base_url", &self.base_url);
        event.note("crl_life_seconds", self.crl_life_seconds);
    }
}

/// Stores a new CA, whole.
pub fn store(
    draft: &mut Draft,
    event: &mut Event,
    name: &KeyName,
    key: &NewKey,
    mut settings: Settings,
    credential: &Credential,
) -> Result<(), ApiError> {
    key.check_room(draft, name)?;
    settings.key = key.store(draft, event, name)?;
    settings.describe(event, name);
    event.note("parent", &settings.parent);
    draft.put(name.as_str(), &settings);
    draft.put(name.as_str(), credential);
    draft.put(name.as_str(), &CrlState::default());
    for (profile, text) in BUILT_IN_PROFILES.iter().filter(|_| settings.key.is_some()) {
        draft.put(&under(name, profile), &ProfileText((*text).to_owned()));
    }
    Ok(())
}

pub async fn update(call: &Call, request: UpdateCaRequest) -> Result<KeyName, ApiError> {
    let name = call.key(&request.name)?;
    call.change(move |draft, event| {
        let mut settings = Ca::load(draft, &name)?.settings;
        if let Some(url) = &request.base_url {
            settings.base_url = checked_url(url)?;
        }
        if let Some(life) = request.crl_life {
            settings.crl_life_seconds = checked_life(life)?;
            let state: CrlState = draft.require(name.as_str())?;
            draft.put(name.as_str(), &CrlState { changes: state.changes + 1, ..state });
        }
        settings.describe(event, &name);
        draft.put(name.as_str(), &settings);
        Ok(name)
    })
    .await
}

fn checked_url(text: &str) -> Result<Option<String>, ApiError> {
    let url = text.trim().trim_end_matches('/');
    let is_plain = |uri: Uri| {
        uri.scheme_str() == Some("http")
            && uri.authority().is_some_and(|authority| {
                !authority.host().is_empty()
                    && (authority.port().is_some() || authority == authority.host())
            })
    };
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c);
    if url.len() <= MAX_URL_BYTES && url.chars().all(is_allowed) && url.parse().is_ok_and(is_plain)
    {
        return Ok(Some(format!("http{}", &url[4..])));
    }
    url.is_empty().then_some(None).ok_or_else(|| {
        ApiError::invalid(
            "the base URL must be like http://pki.example.com, in ASCII and with no query; clients do not fetch CRLs over https",
        )
    })
}

fn checked_life(life: prost_types::Duration) -> Result<u32, ApiError> {
    let seconds = Duration::try_from(life).ok().map(|life| life.as_secs());
    let seconds = seconds.filter(|seconds| CRL_LIFE_SECONDS.contains(seconds));
    seconds
        .and_then(|seconds| seconds.try_into().ok())
        .ok_or_else(|| ApiError::invalid("a CRL lasts from 5 seconds to 100 years"))
}
