//! Taking over a CA, and giving one a certificate from elsewhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use picnic_algorithms::PublicKey;
use picnic_audit::{Event, sha256};
use picnic_x509::{Certificate, Crl, CrlEntry, Issuer, Reason, Serial, order_chain};

use super::approval::{approve_managing, with_fields};
use super::cas::Cas;
use super::chain::Chain;
use super::crl::external_crl;
use super::describe::CaInfo;
use super::hierarchy::{Placement, replace_chain};
use super::new_ca::{ExistingKey, KeySource, check_available, guards_of_new_ca, insert_ca};
use super::records::{CrlState, Revocation, Settings, scoped};
use super::revoke::{MAX_REVOCATIONS, fits_in_crl};
use super::settings::Publishing;
use super::state::Ca;
use super::x509::{read_chain, x509_error};
use crate::access::Authorized;
use crate::actions::ManageCa;
use crate::approvals::{Details, require};
use crate::error::ApiError;
use crate::keys::{KeyMaterial, unwrapping_key};
use crate::reason::ErrorReason;

const MAX_CRLS: usize = 1000;

/// A CA that was made elsewhere.
pub struct CaImport {
    /// Its key, or `None` to only publish its certificate and CRL.
    pub key: Option<ImportedCaKey>,
    /// Files with its certificate and those of its issuers, in any order.
    pub chain: Vec<Bytes>,
    /// Files with its CRLs, whose revocations it keeps.
    pub crls: Vec<Bytes>,
    /// The last CRL number that it used, in decimal, if that may be above those of `crls`.
    pub crl_number: Option<String>,
    /// How it publishes from now on.
    pub publishing: Publishing,
}

/// The key of a CA that is taken over.
pub enum ImportedCaKey {
    /// A key that is imported under the CA's name.
    Wrapped {
        /// The wrapped key.
        key: Bytes,
        /// Whether it may be exported again.
        exportable: bool,
    },
    /// A key that the server has.
    Existing(ExistingKey),
}

impl Cas {
    /// Takes over a CA, or starts to publish one whose key stays elsewhere.
    ///
    /// # Errors
    /// Fails if the name or the key is taken, the key cannot be imported, or the chain or a CRL is
    /// malformed, invalid or not for this key.
    pub async fn import(
        &self,
        proof: &Authorized<ManageCa>,
        import: CaImport,
    ) -> Result<CaInfo, ApiError> {
        let now = proof.now();
        let settings = Settings::new(&import.publishing, now)?;
        let given_number = read_crl_number(import.crl_number.as_deref())?;
        let source = match import.key {
            None => None,
            Some(ImportedCaKey::Existing(key)) => Some(KeySource::existing(key)?),
            Some(ImportedCaKey::Wrapped { key, exportable }) => {
                let unwrapping = unwrapping_key(&*proof.records()?)?;
                let material = self
                    .compute
                    .run(proof.caller(), move || {
                        KeyMaterial::unwrap(&unwrapping, &key)
                    })
                    .await?;
                Some(KeySource::New {
                    material,
                    exportable,
                })
            }
        };
        check_available(&*proof.records()?, proof.name(), source.as_ref())?;
        let public_key = match &source {
            Some(source) => Some(
                source
                    .signing_key(&*proof.records()?, proof.name())?
                    .private
                    .public_key(),
            ),
            None => None,
        };
        let details = import.publishing.describe(Details::of("import-ca"));
        let (chain, crls) = self
            .compute
            .run(proof.caller(), move || {
                let chain = checked_chain(&import.chain, public_key.as_ref(), now)?;
                let crls = read_crls(&import.crls, &chain[0])?;
                Ok((chain, crls))
            })
            .await?;

        let number = crls
            .iter()
            .filter_map(|crl| crl.number)
            .fold(given_number, u128::max);
        let (published, revocations) = match source {
            None => (
                crls.last().map(|crl| external_crl(crl, now)).transpose()?,
                BTreeMap::new(),
            ),
            Some(_) if number >= 1 << 127 => {
                return Err(ApiError::invalid(
                    "the CRL's number is 2^127 or more, too high to go on from",
                ));
            }
            Some(_) => (None, revocations_in(&crls)?),
        };
        let details = with_chain(details, &chain)
            .with_each("crl_sha256", crls.iter().map(|crl| sha256(crl.der())))
            .with("crl_number", number);
        let details = match &source {
            Some(key) => key.describe(details, &*proof.records()?)?,
            None => details,
        };
        require(
            proof,
            guards_of_new_ca(proof.name(), source.as_ref()),
            details,
        )
        .await?;
        proof
            .change(move |draft, event, proof| {
                let name = proof.name();
                describe(event, &chain[0]);
                let placement = Placement::find(draft, proof, chain, None)?;
                let credential = placement.credential();
                let parent = placement.parent;
                insert_ca(
                    draft,
                    event,
                    proof,
                    source.as_ref(),
                    Settings { parent, ..settings },
                    &credential,
                )?;
                event.note("revocations", revocations.len());
                event.note("crl_number", number.to_string());
                let state = CrlState {
                    revocations: revocations.len() as u64,
                    last_revocation: draft.now(),
                    changes: 0,
                    number,
                };
                draft.put(name.as_str(), &state);
                if let Some(crl) = &published {
                    draft.put(name.as_str(), crl);
                }
                for (serial, revocation) in &revocations {
                    draft.put(&scoped(name, serial), revocation);
                }
                Ok(())
            })
            .await?;
        self.sign_first_crl(proof.name()).await;
        CaInfo::of(proof)
    }

    /// Gives a CA a certificate from elsewhere. `files` hold it and those of its issuers, in any
    /// order. If that takes the CA away from an issuer here, it needs [`ManageCa`] on that too.
    ///
    /// # Errors
    /// Fails if the CA is missing or revoked, or the chain is malformed, invalid or revoked, or has
    /// another key or subject than the CA has.
    pub async fn install(
        &self,
        proof: &Authorized<ManageCa>,
        files: Vec<Bytes>,
    ) -> Result<CaInfo, ApiError> {
        let before = Ca::of(proof)?;
        let public_key = before
            .key(&*proof.records()?)?
            .map(|version| version.public_key())
            .transpose()?;
        let now = proof.now();
        let chain = self
            .compute
            .run(proof.caller(), move || {
                checked_chain(&files, public_key.as_ref(), now)
            })
            .await?;
        approve_managing(proof, with_chain(Details::of("install"), &chain)).await?;
        proof
            .change(move |draft, event, proof| {
                let ca = Ca::load(draft, proof.name(), draft.now())?;
                check_successor(&ca, &before, &chain[0])?;
                describe(event, &chain[0]);
                replace_chain(draft, proof, ca, chain)
            })
            .await?;
        self.sign_first_crl(proof.name()).await;
        CaInfo::of(proof)
    }
}

fn read_crl_number(text: Option<&str>) -> Result<u128, ApiError> {
    let Some(text) = text.map(str::trim).filter(|text| !text.is_empty()) else {
        return Ok(0);
    };
    let number = text
        .parse::<i128>()
        .ok()
        .and_then(|number| number.try_into().ok());
    number.ok_or_else(|| {
        ApiError::invalid("the CRL number must be a whole number below 2^127, in decimal")
    })
}

/// Reads a chain and puts it in order. It starts at the certificate of `key`, or else at the first.
fn checked_chain(
    files: &[Bytes],
    key: Option<&PublicKey>,
    now: Timestamp,
) -> Result<Chain, ApiError> {
    let mut all = read_chain(files)?;
    let is_own = |certificate: &Certificate| key.is_none_or(|key| certificate.key.is_for(key));
    let own = all.iter().position(is_own).ok_or_else(|| {
        ApiError::new(
            ErrorReason::InvalidX509,
            "no certificate is for the CA's key; check that they go together",
        )
    })?;
    let own = all.remove(own);
    let checked = Issuer::check_usage(&own).and_then(|()| order_chain(own, all, now));
    let chain = checked.map_err(x509_error("cannot use the certificate"))?;
    Ok(chain.into_iter().map(Arc::new).collect())
}

/// Checks that `new`, which was read for the CA as it was `before`, can be this CA's certificate.
fn check_successor(ca: &Ca, before: &Ca, new: &Certificate) -> Result<(), ApiError> {
    if ca.settings.id != before.settings.id {
        return Err(ca.unusable("was deleted and created again meanwhile; look at it first"));
    }
    if let Some(old) = ca.chain.first().filter(|old| !new.succeeds(old)) {
        let message = format!(
            "the certificate must have the key, the key identifier and the subject ({}) of the \
             one before, or what the CA has issued would not find it",
            old.subject
        );
        return Err(ApiError::new(ErrorReason::NotAllowed, message));
    }
    Ok(())
}

/// Reads the CRLs of `issuer`, and puts them in order, oldest first.
fn read_crls(files: &[Bytes], issuer: &Certificate) -> Result<Vec<Crl>, ApiError> {
    let mut all = Vec::new();
    for file in files {
        all.extend(Crl::read(file).map_err(x509_error("cannot read the CRL"))?);
        if all.len() > MAX_CRLS {
            return Err(ApiError::invalid(format!("send at most {MAX_CRLS} CRLs")));
        }
    }
    all.iter()
        .try_for_each(|crl| {
            crl.require_plain()
                .and_then(|()| crl.verify_issued_by(issuer))
        })
        .map_err(x509_error("cannot use the CRL"))?;
    all.sort_by_key(|crl| (crl.this_update, crl.number));
    Ok(all)
}

fn revocations_in(crls: &[Crl]) -> Result<BTreeMap<Serial, Revocation>, ApiError> {
    let mut revocations = BTreeMap::new();
    for crl in crls {
        // A later CRL can end a hold, and nothing else.
        let is_superseded = crls.iter().any(|later| later.supersedes(crl));
        for CrlEntry {
            serial,
            time,
            reason,
            invalid_since,
        } in crl.entries.iter().cloned()
        {
            if !is_superseded || reason != Reason::HOLD {
                revocations.insert(
                    serial,
                    Revocation {
                        time,
                        reason,
                        invalid_since,
                    },
                );
            }
        }
    }
    if !fits_in_crl(revocations.len() as u64) {
        return Err(ApiError::invalid(format!(
            "a CA has at most {MAX_REVOCATIONS} revocations"
        )));
    }
    Ok(revocations)
}

fn with_chain(details: Details, chain: &Chain) -> Details {
    let name = |one: &Arc<Certificate>| format!("{}, SHA-256 {}", one.subject, sha256(one.der()));
    with_fields(details, &chain[0], chain[0].der()).with_each("issuer", chain[1..].iter().map(name))
}

fn describe(event: &mut Event, certificate: &Certificate) {
    event.note("certificate_sha256", sha256(certificate.der()));
    event.note("not_after", certificate.not_after);
}
