//! Importing and exporting keys. A private key crosses the API only wrapped.

use bytes::Bytes;
use picnic_algorithms::{KeyTerms, WrappingKey};

use super::describe::KeyInfo;
use super::insert::{check_name_free, insert_key, insert_version};
use super::labels::{check_labels, with_labels};
use super::manage::{Keys, change_key};
use super::material::{KeyMaterial, unwrapping_key};
use super::records::Labels;
use super::version::KeyVersion;
use crate::access::Authorized;
use crate::actions::{ExportKey, GetWrappingKey, ManageKey};
use crate::approvals::{Details, Guard, guarded_by, require};
use crate::error::ApiError;
use crate::reason::ErrorReason;

/// What an imported key pair becomes.
pub enum ImportTarget {
    /// The first version of a new key.
    NewKey {
        /// Whether it may be exported again.
        exportable: bool,
        /// Its labels.
        labels: Labels,
    },
    /// Another version, and not the primary, of a key that exists.
    NewVersion,
}

/// A version on its way out.
pub struct ExportedKey {
    /// The wrapped key, in PEM.
    pub wrapped: String,
    /// The version's number.
    pub number: u32,
}

/// Returns the public key to which imports are wrapped.
///
/// # Errors
/// Fails only for the reasons that [every operation](crate) shares.
pub fn wrapping_key(proof: &Authorized<GetWrappingKey>) -> Result<WrappingKey, ApiError> {
    Ok(unwrapping_key(&*proof.records()?)?.wrapping_key().clone())
}

impl Keys {
    /// Imports a wrapped key, with the limits that it was wrapped with.
    ///
    /// # Errors
    /// Fails if the wrapped key is damaged or for another server, its secret is in use here, or it
    /// does not fit `target`.
    pub async fn import(
        &self,
        proof: &Authorized<ManageKey>,
        wrapped: Bytes,
        target: ImportTarget,
    ) -> Result<KeyInfo, ApiError> {
        let unwrapping = unwrapping_key(&*proof.records()?)?;
        let material = self
            .compute
            .run(proof.caller(), move || {
                KeyMaterial::unwrap(&unwrapping, &wrapped)
            })
            .await?;
        let details = match &target {
            ImportTarget::NewKey { exportable, labels } => {
                check_labels(labels)?;
                check_name_free(&*proof.records()?, proof.name())?;
                with_labels(
                    Details::of("import-key").with("exportable", exportable),
                    labels,
                )
            }
            ImportTarget::NewVersion => Details::of("import-version"),
        };
        let guard = Guard::key(proof.name(), guarded_by::SIGNING_OR_MANAGING);
        require(proof, [guard], material.describe(details)).await?;
        change_key(proof, move |draft, event, name| match target {
            ImportTarget::NewKey { exportable, labels } => {
                let key = material.new_key(exportable, labels, draft.now());
                insert_key(draft, event, name, key, &material)
            }
            ImportTarget::NewVersion => {
                let key = KeyVersion::load(draft, name, None)?.key;
                insert_version(draft, event, name, key, &material, false)
            }
        })
        .await
    }
}

/// Wraps a version, or else the primary, to the wrapping key `recipient`. `exportable` says whether
/// the recipient may export it in turn.
///
/// # Errors
/// Fails if the wrapping key is malformed, or the version is missing, not enabled or not
/// exportable.
pub async fn export(
    proof: &Authorized<ExportKey>,
    number: Option<u32>,
    recipient: &[u8],
    exportable: bool,
) -> Result<ExportedKey, ApiError> {
    let unusable = |error| ApiError::invalid(format!("cannot use the wrapping key: {error}"));
    let recipient = WrappingKey::decode(recipient).map_err(unusable)?;
    let (version, wrapped) = {
        let records = proof.records()?;
        let version = KeyVersion::load(&records, proof.name(), number)?.enabled()?;
        if !version.key.exportable {
            let message = format!(
                "key \"{}\" was not created exportable, and never leaves the server; a backup \
                 holds it",
                version.name
            );
            return Err(ApiError::new(ErrorReason::KeyNotExportable, message));
        }
        let terms = KeyTerms::new(version.key.prehash, exportable).ca_only(version.key.ca_only);
        let wrapped = recipient
            .wrap(&version.private_key(&records)?, terms)
            .map_err(unusable)?;
        (version, wrapped)
    };
    let recipient = hex::encode(recipient.fingerprint());
    let details = Details::of("export")
        .with("version", version.number)
        .with("wrapping_key_sha256", &recipient)
        .with("exportable_again", exportable);
    require(
        proof,
        [Guard::key(proof.name(), guarded_by::EXPORTING)],
        details,
    )
    .await?;
    let mut event = proof.event().with("wrapping_key_sha256", recipient);
    version.describe(&mut event);
    proof.record(event.with("exportable", exportable)).await?;
    Ok(ExportedKey {
        wrapped,
        number: version.number,
    })
}
