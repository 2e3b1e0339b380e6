//! How a CA is stored. Each record has the CA's name, or that, a slash and a name of its own.

use bytes::Bytes;
use jiff::Timestamp;
use picnic_store::{Record, RecordKind};
use picnic_x509::Reason;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// Names it in the ledger, where a creation that failed can have left a row.
    pub id: String,
    /// Nothing, if it is elsewhere.
    pub key: Option<KeyBinding>,
    /// The CA here that issued its certificate.
    pub parent: Option<String>,
    pub base_url: Option<String>,
    pub crl_life_seconds: u32,
    pub created: Timestamp,
}

impl Record for Settings {
    const KIND: RecordKind = RecordKind::Ca;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyBinding {
    pub name: String,
    pub version: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Der(#[serde(with = "serde_with::As::<serde_with::base64::Base64>")] pub Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Credential {
    /// It waits for a certificate from elsewhere.
    Request(Der),
    /// Its certificate, and unless its parent is here, its issuers'.
    Chain(Vec<Der>),
}

impl Record for Credential {
    const KIND: RecordKind = RecordKind::CaCredential;
}

#[derive(Serialize, Deserialize)]
pub struct ProfileText(pub String);

impl Record for ProfileText {
    const KIND: RecordKind = RecordKind::CaProfile;
}

/// Named for its serial number.
#[derive(Clone, Serialize, Deserialize)]
pub struct Revocation {
    pub time: Timestamp,
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    pub reason: Reason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid_since: Option<Timestamp>,
}

impl Record for Revocation {
    const KIND: RecordKind = RecordKind::Revocation;
}

/// Named for the fingerprint of a key that the CA never certifies again.
#[derive(Serialize, Deserialize)]
pub struct CompromisedKey {}

impl Record for CompromisedKey {
    const KIND: RecordKind = RecordKind::CompromisedKey;
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct CrlState {
    pub revocations: u64,
    pub last_revocation: Timestamp,
    /// Goes up with whatever calls for a new CRL.
    pub changes: u64,
    /// Of the last CRL that was begun, here or before a takeover.
    pub number: u128,
}

impl CrlState {
    /// Past the numbers that may have been used since the backup, even by an earlier restore of it.
    pub fn restored(self) -> Self {
        Self {
            number: self.number + u128::from(Timestamp::now().as_microsecond().unsigned_abs()),
            ..self
        }
    }
}

impl Record for CrlState {
    const KIND: RecordKind = RecordKind::CrlState;
}

#[derive(Serialize, Deserialize)]
pub struct Published {
    pub number: u128,
    pub this_update: Timestamp,
    pub next_update: Timestamp,
    /// [`CrlState::changes`] when it was begun.
    pub changes: u64,
    #[serde(with = "serde_with::As::<serde_with::base64::Base64>")]
    pub der: Bytes,
}

impl Record for Published {
    const KIND: RecordKind = RecordKind::Crl;
}

/// Its record's secret is the key of the ledger's MACs, which outlasts master keys.
#[derive(Serialize, Deserialize)]
pub struct LedgerKey {}

impl LedgerKey {
    pub const NAME: &str = "certificates";
}

impl Record for LedgerKey {
    const KIND: RecordKind = RecordKind::LedgerKey;
}

/// The name of a record that belongs to `ca`.
pub fn under(ca: impl std::fmt::Display, name: impl std::fmt::Display) -> String {
    format!("{ca}/{name}")
}
