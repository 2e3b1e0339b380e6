//! The authenticated record of each certificate.

use std::sync::Arc;

use hmac::Mac;
use jiff::Timestamp;
use picnic_audit::sha256;
use picnic_simd::Cpu;
use picnic_store::{Draft, Ledger, LedgerRow, Secret, StoreError};
use picnic_x509::Fields;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::records::{LedgerKey, Settings};
use crate::access::Authorization;
use crate::error::ApiError;
use crate::reason::ErrorReason;
use crate::tasks::ComputePool;

/// A certificate in the ledger.
pub struct LedgerEntry {
    /// Its serial number, in hex.
    pub serial: String,
    /// What it says, and who asked for it.
    pub summary: Summary,
    /// The certificate. It is empty in a list.
    pub der: Vec<u8>,
    /// The fingerprint of the certified key.
    pub(crate) subject_key: String,
    pub(super) cursor: String,
    request: Option<String>,
}

/// What the ledger keeps of a certificate for lists and searches.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// Its subject.
    pub subject: String,
    /// Its subject alternative names.
    pub names: Vec<String>,
    /// The algorithm of the certified key.
    pub key_algorithm: String,
    /// Whether it is a CA's.
    pub is_ca: bool,
    /// Its first second.
    pub not_before: Timestamp,
    /// Its last second.
    pub not_after: Timestamp,
    /// The certificate profile, if it was issued under one.
    pub profile: Option<String>,
    /// The identity that asked for it.
    pub requester: String,
    request_sha256: Option<String>,
    der_sha256: String,
}

/// How a certificate was asked for.
#[derive(Default)]
pub(super) struct Origin {
    pub profile: Option<String>,
    pub idempotency_key: Option<IdempotencyKey>,
}

/// What makes a later call a retry of this one.
#[derive(Clone)]
pub(super) struct IdempotencyKey {
    id: String,
    request_sha256: String,
}

impl IdempotencyKey {
    pub fn new(id: &str, request: &[u8]) -> Self {
        Self {
            id: sha256(id.as_bytes()),
            request_sha256: sha256(request),
        }
    }
}

/// The ledger, as far as a caller's proof opens it.
#[derive(Clone)]
pub(super) struct CertificateLedger {
    pub table: Arc<Ledger>,
    pub compute: Arc<ComputePool>,
}

impl CertificateLedger {
    /// Adds a certificate, and returns once it is durable. Returns `None` if the CA already has one
    /// with its serial number or its idempotency key.
    pub async fn add(
        &self,
        proof: &Authorization,
        ca: &Settings,
        fields: &Fields,
        der: Vec<u8>,
        origin: &Origin,
    ) -> Result<Option<LedgerEntry>, ApiError> {
        let idempotency_key = origin.idempotency_key.as_ref();
        let summary = Summary {
            subject: fields.subject.to_string(),
            names: fields
                .extensions
                .names
                .iter()
                .map(ToString::to_string)
                .collect(),
            key_algorithm: fields.key.to_string(),
            is_ca: fields.extensions.is_ca(),
            not_before: fields.not_before,
            not_after: fields.not_after,
            profile: origin.profile.clone(),
            requester: proof.caller().to_string(),
            request_sha256: idempotency_key.map(|key| key.request_sha256.clone()),
            der_sha256: sha256(&der),
        };
        let mut row = LedgerRow {
            ca: ca.id.clone(),
            serial: fields.serial.to_string(),
            cursor: format!("{:016x}{}", proof.now().as_microsecond(), fields.serial),
            request: idempotency_key.map(|key| key.id.clone()),
            subject_key: fields.key.fingerprint(),
            body: serde_json::to_string(&summary).map_err(ApiError::internal)?,
            mac: String::new(),
            der,
        };
        row.mac = mac(&mac_key(proof)?, &row);
        let is_new = self
            .table
            .add_for_call(row.clone(), proof.call().age())
            .await?;
        Ok(is_new.then(|| LedgerEntry::new(row, summary)))
    }

    pub async fn by_serial(
        &self,
        proof: &Authorization,
        ca: &Settings,
        serial: &str,
    ) -> Result<Option<LedgerEntry>, ApiError> {
        let row = self.table.by_serial(&ca.id, serial).await?;
        row.map(|row| authenticate_whole(proof, row)).transpose()
    }

    /// Finds the certificate that an earlier call with this key got. Fails if that call asked for
    /// something else.
    pub async fn by_idempotency_key(
        &self,
        proof: &Authorization,
        ca: &Settings,
        key: Option<&IdempotencyKey>,
    ) -> Result<Option<LedgerEntry>, ApiError> {
        let Some(IdempotencyKey { id, request_sha256 }) = key else {
            return Ok(None);
        };
        let Some(row) = self.table.by_request(&ca.id, id).await? else {
            return Ok(None);
        };
        let entry = authenticate_whole(proof, row)?;
        if entry.summary.request_sha256.as_ref() != Some(request_sha256) {
            let message = format!(
                "this request ID was used for another request, which got the serial number {}; \
                 use a new ID",
                entry.serial
            );
            return Err(ApiError::new(
                ErrorReason::CertificateAlreadyExists,
                message,
            ));
        }
        self.table.confirm(&ca.id, &entry.serial).await?;
        Ok(Some(entry))
    }

    /// Returns the next entries of a CA without their DER, and only those for `subject_key` if it
    /// is given.
    pub async fn summaries(
        &self,
        proof: &Authorization,
        ca: &Settings,
        subject_key: Option<&str>,
        after: &str,
    ) -> Result<Vec<LedgerEntry>, ApiError> {
        let key = mac_key(proof)?;
        let rows = self.table.summaries(&ca.id, subject_key, after).await?;
        self.compute
            .run(proof.caller(), move || {
                rows.into_iter()
                    .map(|row| Ok(authenticate(&key, row)?))
                    .collect()
            })
            .await
    }
}

impl LedgerEntry {
    fn new(row: LedgerRow, summary: Summary) -> Self {
        let LedgerRow {
            serial,
            cursor,
            request,
            subject_key,
            der,
            ..
        } = row;
        Self {
            serial,
            summary,
            der,
            subject_key,
            cursor,
            request,
        }
    }

    pub(super) fn answers(&self, key: &IdempotencyKey) -> bool {
        self.request.as_ref() == Some(&key.id)
    }
}

impl AsRef<str> for LedgerEntry {
    fn as_ref(&self) -> &str {
        &self.cursor
    }
}

/// Creates what a store needs before its first certificate.
pub(crate) fn create_ledger_key(draft: &mut Draft) -> Result<(), StoreError> {
    draft.put_with_secret(
        LedgerKey::NAME,
        &LedgerKey {},
        Some(Secret::generate()?.bytes()),
    )
}

pub(super) fn serial_taken() -> ApiError {
    let message = "the CA has another certificate with this serial number; draw a new one";
    ApiError::new(ErrorReason::CertificateAlreadyExists, message)
}

fn authenticate_whole(proof: &Authorization, row: LedgerRow) -> Result<LedgerEntry, ApiError> {
    let entry = authenticate(&mac_key(proof)?, row)?;
    if sha256(&entry.der) != entry.summary.der_sha256 {
        return Err(damaged(&entry.serial).into());
    }
    Ok(entry)
}

fn authenticate(key: &Secret, row: LedgerRow) -> Result<LedgerEntry, StoreError> {
    let is_authentic: bool = mac(key, &row).as_bytes().ct_eq(row.mac.as_bytes()).into();
    let summary = serde_json::from_str(&row.body)
        .ok()
        .filter(|_| is_authentic);
    let summary = summary.ok_or_else(|| damaged(&row.serial))?;
    Ok(LedgerEntry::new(row, summary))
}

fn mac_key(proof: &Authorization) -> Result<Secret, ApiError> {
    Ok(proof.records()?.seed::<LedgerKey>(LedgerKey::NAME)?)
}

fn mac(key: &Secret, row: &LedgerRow) -> String {
    let fields = serde_json::json!([
        row.ca,
        row.serial,
        row.cursor,
        row.request,
        row.subject_key,
        row.body
    ])
    .to_string();
    Cpu::scrubbed(|| hex::encode(&key.hmac().chain_update(fields).finalize().into_bytes()[..16]))
}

fn damaged(serial: &str) -> StoreError {
    StoreError::in_record(&format!("certificate {serial}"), "fails authentication")
}
