//! Reading and listing keys.

use picnic_algorithms::{Prehash, PublicKey};
use picnic_store::Records;

use super::labels::check_labels;
use super::records::{Key, KeyState, Labels, Version};
use super::version::KeyVersion;
use crate::access::{Action, Authorized};
use crate::actions::{ListKeys, ViewKey};
use crate::approvals::{Guard, guarded_by};
use crate::error::ApiError;
use crate::names::KeyName;
use crate::pages::{Listed, Page, PageRequest};
use crate::tasks::off_thread;

/// A key, as callers see it.
pub struct KeyInfo {
    /// Its name.
    pub name: KeyName,
    /// Its record.
    pub key: Key,
    /// The state of its primary version.
    pub state: KeyState,
}

/// A version, as callers see it.
pub struct VersionInfo {
    /// Its number, counted from 1.
    pub number: u32,
    /// Its record.
    pub version: Version,
    /// Its state, which counts its key's too.
    pub state: KeyState,
}

/// The public half of a version.
pub struct PublicKeyInfo {
    /// The public key.
    pub public_key: PublicKey,
    /// The version's number.
    pub number: u32,
    /// The hash whose digests it signs, if it does not sign messages.
    pub prehash: Option<Prehash>,
    /// Whether an approval rule applies to anything that is done with the key.
    pub is_guarded: bool,
}

/// Which keys a list has.
#[derive(Default)]
pub struct KeyFilter {
    /// What their names start with.
    pub prefix: String,
    /// Labels that they all have.
    pub labels: Labels,
}

impl KeyInfo {
    pub(super) fn load(records: &Records, name: &KeyName) -> Result<Self, ApiError> {
        let primary = KeyVersion::load(records, name, None)?;
        Ok(Self {
            state: primary.state(),
            name: primary.name,
            key: primary.key,
        })
    }
}

impl Listed for KeyInfo {
    fn text_bytes(&self) -> usize {
        self.key
            .labels
            .iter()
            .map(|(name, value)| name.len() + value.len())
            .sum()
    }
}

impl Listed for VersionInfo {
    fn text_bytes(&self) -> usize {
        0
    }
}

/// Describes a key.
///
/// # Errors
/// Fails if no key has this name.
pub fn get(proof: &Authorized<ViewKey>) -> Result<KeyInfo, ApiError> {
    KeyInfo::load(&*proof.records()?, proof.name())
}

/// Returns the public key of a version, or else of the primary, whatever its state.
///
/// # Errors
/// Fails if there is no such key or version.
pub fn public_key(
    proof: &Authorized<ViewKey>,
    number: Option<u32>,
) -> Result<PublicKeyInfo, ApiError> {
    let records = proof.records()?;
    let version = KeyVersion::load(&records, proof.name(), number)?;
    Ok(PublicKeyInfo {
        is_guarded: Guard::key(proof.name(), guarded_by::ANY_RULE).has_rule(&records)?,
        public_key: version.public_key()?,
        number: version.number,
        prehash: version.key.prehash,
    })
}

/// Lists the keys that the caller may view.
///
/// # Errors
/// Fails if a label or the page token is malformed.
pub async fn list(
    proof: &Authorized<ListKeys>,
    filter: KeyFilter,
    page: PageRequest,
) -> Result<Page<KeyInfo>, ApiError> {
    check_labels(&filter.labels)?;
    let proof = proof.clone();
    off_thread(move || {
        let records = proof.records()?;
        let caller = proof.check_in(&records)?;
        let names = records.names::<Key>(&filter.prefix, &page.cursor()?);
        let visible = names.filter(|name| caller.may(<ViewKey as Action>::RULE, Some(name)));
        page.fill(visible, |name| {
            let info = KeyInfo::load(&records, &KeyName::new(name)?)?;
            let has_label = |(label, value)| info.key.labels.get(label) == Some(value);
            Ok(filter.labels.iter().all(has_label).then_some(info))
        })
    })
    .await?
}

/// Lists a key's versions, oldest first.
///
/// # Errors
/// Fails if no key has this name, or the page token is malformed.
pub fn list_versions(
    proof: &Authorized<ViewKey>,
    page: &PageRequest,
) -> Result<Page<VersionInfo>, ApiError> {
    let records = proof.records()?;
    let key = KeyVersion::load(&records, proof.name(), None)?.key;
    let names = records.names::<Version>(&format!("{}/", proof.name()), &page.cursor()?);
    page.fill(names, |name| {
        let version: Version = records.require(name)?;
        let (_, number) = Version::split_name(name)?;
        Ok(Some(VersionInfo {
            number,
            state: version.state(&key),
            version,
        }))
    })
}
