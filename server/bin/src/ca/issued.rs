//! The record of each certificate.

use hmac::Mac;
use jiff::Timestamp;
use picnic_audit::sha256;
use picnic_proto::v1::ErrorReason;
use picnic_simd::Cpu;
use picnic_store::{Draft, LedgerRow, Secret, StoreError};
use picnic_x509::Fields;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::records::{LedgerKey, Settings};
use crate::call::Call;
use crate::error::ApiError;

pub struct Issued {
    pub serial: String,
    pub cursor: String,
    /// Its fingerprint.
    pub subject_key: String,
    pub summary: Summary,
    /// Empty in a list.
    pub der: Vec<u8>,
    request: Option<String>,
}

/// The body of its row.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub subject: String,
    pub names: Vec<String>,
    pub key_algorithm: String,
    pub is_ca: bool,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub profile: Option<String>,
    pub requester: String,
    request_sha256: Option<String>,
    der_sha256: String,
}

/// How a certificate was asked for.
#[derive(Default)]
pub struct Origin {
    pub profile: Option<String>,
    pub retry: Option<Retry>,
}

/// What makes a later call a retry of this one.
#[derive(Clone)]
pub struct Retry {
    id: String,
    request_sha256: String,
}

impl Retry {
    pub fn new(id: &str, request: &[u8]) -> Self {
        Self { id: sha256(id.as_bytes()), request_sha256: sha256(request) }
    }
}

impl Issued {
    pub fn is_for(&self, retry: &Retry) -> bool {
        self.request.as_ref() == Some(&retry.id)
    }

    fn check(key: &Secret, row: LedgerRow) -> Result<Self, StoreError> {
        let is_authentic: bool = mac(key, &row).as_bytes().ct_eq(row.mac.as_bytes()).into();
        let summary = serde_json::from_str::<Summary>(&row.body).ok().filter(|_| is_authentic);
        let summary = summary.ok_or_else(|| damaged(&row.serial))?;
        Ok(Self {
            serial: row.serial,
            cursor: row.cursor,
            subject_key: row.subject_key,
            summary,
            der: row.der,
            request: row.request,
        })
    }
}

impl AsRef<str> for Issued {
    fn as_ref(&self) -> &str {
        &self.cursor
    }
}

fn damaged(serial: &str) -> StoreError {
    StoreError::in_record(&format!("certificate {serial}"), "fails authentication")
}

fn mac(key: &Secret, row: &LedgerRow) -> String {
    let fields =
        serde_json::json!([row.ca, row.serial, row.cursor, row.request, row.subject_key, row.body])
            .to_string();
    Cpu::scrubbed(|| hex::encode(&key.hmac().chain_update(fields).finalize().into_bytes()[..16]))
}

fn key(call: &Call) -> Result<Secret, ApiError> {
    Ok(call.records()?.seed::<LedgerKey>(LedgerKey::NAME)?)
}

/// What a store needs before its first certificate.
pub fn prepare(draft: &mut Draft) -> Result<(), StoreError> {
    draft.put_with_secret(LedgerKey::NAME, &LedgerKey {}, Some(Secret::generate()?.bytes()))
}

/// Returns once the certificate is durable, or else the one that a twin of this call recorded first.
/// The flag says which.
pub async fn record(
    call: &Call,
    ca: &Settings,
    fields: &Fields,
    der: Vec<u8>,
    Origin { profile, retry }: Origin,
) -> Result<(Issued, bool), ApiError> {
    let summary = Summary {
        subject: fields.subject.to_string(),
        names: fields.extensions.names.iter().map(ToString::to_string).collect(),
        key_algorithm: fields.key.to_string(),
        is_ca: fields.extensions.is_ca(),
        not_before: fields.not_before,
        not_after: fields.not_after,
        profile,
        requester: call.peer.actor.identity.to_string(),
        request_sha256: retry.as_ref().map(|retry| retry.request_sha256.clone()),
        der_sha256: sha256(&der),
    };
    let (serial, request) =
        (fields.serial.to_string(), retry.as_ref().map(|retry| retry.id.clone()));
    let cursor = format!("{:016x}{serial}", Timestamp::now().as_microsecond());
    let subject_key = fields.key.fingerprint();
    let mut row = LedgerRow {
        ca: ca.id.clone(),
        serial: serial.clone(),
        cursor: cursor.clone(),
        request: request.clone(),
        subject_key: subject_key.clone(),
        body: serde_json::to_string(&summary).map_err(ApiError::internal)?,
        mac: String::new(),
        der: der.clone(),
    };
    row.mac = mac(&key(call)?, &row);
    if call.service.vault.ledger.add(row).await? {
        call.service.metrics.certificates_issued.inc();
        return Ok((Issued { serial, cursor, subject_key, summary, der, request }, true));
    }
    Ok((find_retry(call, ca, retry.as_ref()).await?.ok_or_else(serial_taken)?, false))
}

pub fn serial_taken() -> ApiError {
    let message = "the CA has another certificate with this serial number; draw a new one";
    ApiError::new(ErrorReason::CertificateAlreadyExists, message)
}

pub async fn find(call: &Call, ca: &Settings, serial: &str) -> Result<Option<Issued>, ApiError> {
    whole(call, call.service.vault.ledger.by_serial(&ca.id, serial).await?)
}

pub async fn find_retry(
    call: &Call,
    ca: &Settings,
    retry: Option<&Retry>,
) -> Result<Option<Issued>, ApiError> {
    let Some(Retry { id, request_sha256 }) = retry else { return Ok(None) };
    match whole(call, call.service.vault.ledger.by_request(&ca.id, id).await?)? {
        Some(found) if found.summary.request_sha256.as_ref() != Some(request_sha256) => {
            Err(ApiError::new(
                ErrorReason::CertificateAlreadyExists,
                format!(
                    "this request ID was used for another request, which got the serial number {}; use a new ID",
                    found.serial
                ),
            ))
        }
        found => Ok(found),
    }
}

fn whole(call: &Call, row: Option<LedgerRow>) -> Result<Option<Issued>, ApiError> {
    let Some(row) = row else { return Ok(None) };
    let issued = Issued::check(&key(call)?, row)?;
    if sha256(&issued.der) != issued.summary.der_sha256 {
        return Err(damaged(&issued.serial).into());
    }
    Ok(Some(issued))
}

/// The next ones of a CA, or only of those for one key, without their DER.
pub async fn summaries(
    call: &Call,
    ca: &Settings,
    subject_key: Option<&str>,
    after: &str,
) -> Result<Vec<Issued>, ApiError> {
    let (key, rows) =
        (key(call)?, call.service.vault.ledger.summaries(&ca.id, subject_key, after).await?);
    call.service
        .compute(move || rows.into_iter().map(|row| Ok(Issued::check(&key, row)?)).collect())
        .await
}
