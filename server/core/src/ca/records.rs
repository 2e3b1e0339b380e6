//! How a CA is stored. Each record has the CA's name, or that, a slash and a name of its own.

use std::fmt::Display;

use bytes::Bytes;
use jiff::Timestamp;
use picnic_store::{Draft, Record, RecordKind, StoreError};
use picnic_x509::Reason;
use serde::{Deserialize, Serialize};

/// A CA's main record.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// Names it in the ledger, where a creation that failed can have left a row.
    pub(crate) id: String,
    /// Its key, or `None` if that is elsewhere and the CA is only published here.
    pub key: Option<KeyBinding>,
    /// The CA here that it is linked to, as the issuer of its certificate.
    pub parent: Option<String>,
    /// Where its CRL and certificate are published.
    pub base_url: Option<String>,
    /// How long each of its CRLs lasts.
    pub crl_life_seconds: u32,
    /// Whether it answers OCSP. While it does not, the record is as earlier releases wrote it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ocsp: bool,
    /// When it was created or imported.
    pub created: Timestamp,
}

impl Record for Settings {
    const KIND: RecordKind = RecordKind::Ca;

    /// The first release would issue without the OCSP address, and drop the setting.
    fn format(&self) -> u32 {
        if self.ocsp { 2 } else { 1 }
    }
}

/// Named for the ID of a pending CA that was deleted, so that no backup brings it back.
#[derive(Serialize, Deserialize)]
pub(crate) struct DeletedCa {}

impl Record for DeletedCa {
    const KIND: RecordKind = RecordKind::DeletedCa;
}

/// The version of a key that a CA signs with.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyBinding {
    /// The key's name.
    pub name: String,
    /// The version's number.
    pub version: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Der(#[serde(with = "serde_with::As::<serde_with::base64::Base64>")] pub Vec<u8>);

/// What a CA has for a certificate.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Credential {
    /// It waits for a certificate from elsewhere.
    Request(Der),
    /// Its certificate, and unless it is linked to a parent, its issuers'.
    Chain(Vec<Der>),
}

impl Record for Credential {
    const KIND: RecordKind = RecordKind::CaCredential;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ProfileText(pub String);

impl Record for ProfileText {
    const KIND: RecordKind = RecordKind::CaProfile;
}

/// The revocation of the serial number that it is named for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Revocation {
    /// When the certificate was revoked. After a jump of the clock, the earliest that this may be.
    pub time: Timestamp,
    /// Why.
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    pub reason: Reason,
    /// When it stopped being trustworthy, if an imported CRL said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid_since: Option<Timestamp>,
}

impl Record for Revocation {
    const KIND: RecordKind = RecordKind::Revocation;
}

/// Named for the fingerprint of a key that the CA never certifies again.
#[derive(Serialize, Deserialize)]
pub(crate) struct CompromisedKey {}

impl Record for CompromisedKey {
    const KIND: RecordKind = RecordKind::CompromisedKey;
}

/// The counters from which a CA's CRLs are made.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct CrlState {
    pub revocations: u64,
    pub last_revocation: Timestamp,
    /// Goes up with whatever calls for a new CRL.
    pub changes: u64,
    /// Of the last CRL that was begun, here or before a takeover.
    pub number: u128,
}

impl CrlState {
    /// Skips the numbers that may have been used since a backup, even by an earlier restore of it.
    pub fn restored(self, now: Timestamp) -> Self {
        Self {
            number: self.number + u128::from(now.as_microsecond().unsigned_abs()),
            ..self
        }
    }

    /// Returns whether [`CrlState::restored`] has ever applied. No CA signs that many CRLs.
    pub fn was_restored(self) -> bool {
        const MICROSECONDS_TO_2001: u128 = 1_000_000_000_000_000;
        self.number >= MICROSECONDS_TO_2001
    }
}

impl Record for CrlState {
    const KIND: RecordKind = RecordKind::CrlState;
}

/// A CA's latest CRL.
#[derive(Serialize, Deserialize)]
pub struct Published {
    /// Its CRL number.
    pub number: u128,
    /// When it was issued.
    pub this_update: Timestamp,
    /// When it expires.
    pub next_update: Timestamp,
    /// [`CrlState::changes`] when it was begun.
    pub(crate) changes: u64,
    #[serde(with = "serde_with::As::<serde_with::base64::Base64>")]
    /// The CRL.
    pub der: Bytes,
}

impl Record for Published {
    const KIND: RecordKind = RecordKind::Crl;
}

/// Its record's secret is the key of the ledger's MACs, which outlasts master keys.
#[derive(Serialize, Deserialize)]
pub(crate) struct LedgerKey {}

impl LedgerKey {
    pub const NAME: &str = "certificates";
}

impl Record for LedgerKey {
    const KIND: RecordKind = RecordKind::LedgerKey;
}

/// Returns the name of a record that belongs to `ca`.
pub(crate) fn scoped(ca: impl Display, name: impl Display) -> String {
    format!("{ca}/{name}")
}

/// Stores a revocation, and returns it with the CA's new counters.
///
/// An earlier revocation keeps its time, and gives up its reason only for a graver one.
pub(crate) fn apply_revocation(
    draft: &mut Draft,
    name: &str,
    new: Revocation,
    mut state: CrlState,
) -> Result<(Revocation, CrlState), StoreError> {
    let gravity = |reason: Reason| (reason.is_compromise(), reason != Reason::HOLD);
    let revocation = match draft.get::<Revocation>(name)? {
        Some(old) if gravity(new.reason) <= gravity(old.reason) => return Ok((old, state)),
        Some(old) => Revocation {
            reason: new.reason,
            ..old
        },
        None => {
            state.revocations += 1;
            new
        }
    };
    draft.put(name, &revocation);
    let last_revocation = state.last_revocation.max(revocation.time);
    Ok((
        revocation,
        CrlState {
            changes: state.changes + 1,
            last_revocation,
            ..state
        },
    ))
}
