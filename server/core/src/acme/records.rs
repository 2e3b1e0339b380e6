//! What ACME keeps for good. Each record has its CA's name, or that, a slash and a name of its own.

use std::sync::Arc;

use jiff::Timestamp;
use picnic_store::{Record, RecordKind, Records, StoreError};
use picnic_x509::PermittedNames;
use serde::{Deserialize, Serialize};

use super::jws::AccountKey;
use crate::ca::records::scoped;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;

/// How a CA serves ACME. It stays when ACME is turned off, so that no backup turns that on again.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AcmeSettings {
    pub enabled: bool,
    pub profile: String,
    pub permit: Vec<String>,
    /// Whether an account needs no external account key.
    pub open: bool,
}

impl Record for AcmeSettings {
    const KIND: RecordKind = RecordKind::Acme;

    fn format(&self) -> u32 {
        2
    }
}

/// The settings of a CA that serves ACME now.
pub(super) struct Served {
    pub settings: AcmeSettings,
    pub permitted: PermittedNames,
}

impl Served {
    pub fn load(records: &Records, ca: &KeyName) -> Result<Arc<Self>, ApiError> {
        let parse = || {
            let settings: AcmeSettings = records.require(ca.as_str())?;
            let damaged =
                |_| StoreError::in_record(&AcmeSettings::path(ca.as_str()), "is malformed");
            Ok(Self {
                permitted: PermittedNames::parse(&settings.permit).map_err(damaged)?,
                settings,
            })
        };
        let served = records.cached::<AcmeSettings, _>(ca.as_str(), parse)?;
        // The same answer whether or not the CA exists.
        served
            .filter(|served| served.settings.enabled)
            .ok_or_else(|| {
                let message = format!(
                    "no CA named \"{ca}\" serves ACME; check the address, or have its manager run \
                 `picnic acme enable`"
                );
                ApiError::new(ErrorReason::AcmeNotFound, message)
            })
    }
}

/// An external account key. Its record's secret is the key of its MACs, until it is revoked.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ExternalKey {
    pub comment: String,
    /// Whether it may create only one account.
    pub once: bool,
    pub used: bool,
    pub created: Timestamp,
    pub revoked: Option<Timestamp>,
}

impl Record for ExternalKey {
    const KIND: RecordKind = RecordKind::AcmeKey;
}

/// An account. It is never removed, so its ID in the ledger and the log is never another's.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Account {
    pub key: AccountKey,
    pub contacts: Vec<String>,
    /// The ID of the external account key that created it.
    pub external_key: Option<String>,
    pub created: Timestamp,
    pub deactivated: Option<Timestamp>,
}

impl Record for Account {
    const KIND: RecordKind = RecordKind::AcmeAccount;
}

/// Why an account can do nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Barred {
    Deactivated,
    KeyRevoked,
    /// It was made while the CA was open, which that no longer is.
    Unbound,
}

impl Account {
    pub(super) fn barred(
        &self,
        records: &Records,
        ca: &KeyName,
        settings: &AcmeSettings,
    ) -> Result<Option<Barred>, StoreError> {
        Ok(match &self.external_key {
            _ if self.deactivated.is_some() => Some(Barred::Deactivated),
            Some(id) => (records.require::<ExternalKey>(&scoped(ca, id))?.revoked)
                .map(|_| Barred::KeyRevoked),
            None => (!settings.open).then_some(Barred::Unbound),
        })
    }

    /// Finds the account whose present key is `key`, with its ID.
    pub(super) fn with_key(
        records: &Records,
        ca: &KeyName,
        key: &AccountKey,
    ) -> Result<Option<(String, Self)>, StoreError> {
        let Some(AccountByKey(id)) = records.get(&scoped(ca, &key.fingerprint))? else {
            return Ok(None);
        };
        let account: Self = records.require(&scoped(ca, &id))?;
        Ok((account.key.fingerprint == key.fingerprint).then_some((id, account)))
    }
}

/// Named for a key's fingerprint. It has the ID of the last account that took that key.
#[derive(Serialize, Deserialize)]
pub(crate) struct AccountByKey(pub String);

impl Record for AccountByKey {
    const KIND: RecordKind = RecordKind::AcmeAccountByKey;
}

/// Draws the ID of an account, a key or an order.
pub(super) fn new_id() -> Result<String, ApiError> {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).map_err(ApiError::internal)?;
    Ok(hex::encode(bytes))
}

/// Returns whether a client's text could be such an ID, and so may go into a name.
pub(super) fn is_id(text: &str) -> bool {
    text.len() == 24 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
