//! A CA's chain, and the CAs here that have power over it.
//!
//! That power comes from holding the key that signed a certificate of the chain. Anyone can import
//! a public certificate, so a CA without its key has none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use picnic_store::{Record, Records, StoreError};
use picnic_x509::Certificate;

use super::credential::ParsedCredential;
use super::records::{CompromisedKey, Revocation, Settings, scoped};
use crate::keys::Version;

/// A CA's certificate, and then its issuers'.
pub(super) type Chain = Vec<Arc<Certificate>>;

/// Returns a CA's chain, which is empty while it is pending. From the first certificate that a CA
/// here has signed, it goes on as that CA's chain does now.
pub(super) fn load_chain(records: &Records, ca: &str) -> Result<Chain, StoreError> {
    let mut chain = Chain::new();
    let mut visited = HashSet::new();
    // CAs that have cross-signed each other lead in a circle. The chain then ends as it was stored.
    let mut as_stored = None;
    let mut name = ca.to_owned();
    while visited.insert(name.clone()) {
        let stored = &ParsedCredential::load(records, &name)?.chain;
        if let Some(parent) = records.require::<Settings>(&name)?.parent {
            chain.extend_from_slice(stored);
            name = parent;
            continue;
        }
        let whole = [&chain[..], stored].concat();
        let Some(nearest) = nearest_issuance(records, stored)? else {
            return Ok(whole);
        };
        as_stored = Some(whole);
        chain.extend_from_slice(&stored[..=nearest.position]);
        name = nearest.ca;
    }
    as_stored.ok_or_else(|| StoreError::in_record(&Settings::path(ca), "is linked in a circle"))
}

/// Returns whether a CA here has revoked a certificate of `chain` that it signed, or that one's key.
pub(super) fn is_revoked(
    records: &Records,
    chain: &[Arc<Certificate>],
) -> Result<bool, StoreError> {
    Ok(issuances(records, chain)?
        .iter()
        .any(|issuance| issuance.is_revoked))
}

fn has_revoked(records: &Records, ca: &str, certificate: &Certificate) -> bool {
    records.has::<Revocation>(&scoped(ca, &certificate.serial))
        || records.has::<CompromisedKey>(&scoped(ca, certificate.key.fingerprint()))
}

/// A certificate of a chain that a CA here has signed.
pub(super) struct Issuance {
    /// Where the certificate is in the chain.
    pub position: usize,
    pub ca: String,
    /// False once the CA's key is destroyed. Its revocations stand, but it has no more power.
    pub has_key: bool,
    /// Whether the CA has revoked the certificate, or its key.
    pub is_revoked: bool,
    /// False if the CA's own certificate has another key identifier than this one asks for.
    continues_chain: bool,
}

/// Returns the first certificate of `chain` that was signed by a CA which still has its key here,
/// and whose own certificate can come next.
pub(super) fn nearest_issuance(
    records: &Records,
    chain: &[Arc<Certificate>],
) -> Result<Option<Issuance>, StoreError> {
    Ok(issuances(records, chain)?
        .into_iter()
        .find(|issuance| issuance.has_key && issuance.continues_chain))
}

/// Returns whether `issuer` signed the last certificate of `chain`, and is not in it.
pub(super) fn stops_below(chain: &[Arc<Certificate>], issuer: &Certificate) -> bool {
    chain.iter().all(|one| one.key != issuer.key)
        && chain
            .last()
            .is_some_and(|top| !top.is_root() && top.verify_issued_by(issuer).is_ok())
}

/// Returns the CA here that `chain` stops below, if that can revoke its last certificate or has.
pub(super) fn missing_issuer(
    records: &Records,
    chain: &[Arc<Certificate>],
) -> Result<Option<KeyHolder>, StoreError> {
    let Some(top) = chain.last() else {
        return Ok(None);
    };
    let index = records.derived(|| KeyHolders::build(records))?;
    let issuer = index.0.values().flatten().find(|holder| {
        stops_below(chain, &holder.certificate)
            && (holder.has_key || has_revoked(records, &holder.ca, top))
    });
    Ok(issuer.cloned())
}

/// Returns whether a CA's key is here, and has not been destroyed.
pub(super) fn has_key(records: &Records, ca: &Settings) -> Result<bool, StoreError> {
    let Some(key) = &ca.key else {
        return Ok(false);
    };
    let version: Version = records.require(&Version::name(&key.name, key.version))?;
    Ok(!version.destroyed)
}

/// Returns the certificates of `chain` that CAs here have signed, nearest first. Each signature was
/// checked when the chain came in, so the issuer's key and name are enough.
pub(super) fn issuances(
    records: &Records,
    chain: &[Arc<Certificate>],
) -> Result<Vec<Issuance>, StoreError> {
    let mut found = Vec::new();
    for (position, issuer) in chain.iter().skip(1).enumerate() {
        let index = records.derived(|| KeyHolders::build(records))?;
        let holders = index.0.get(&issuer.key.fingerprint()).into_iter().flatten();
        for holder in holders.filter(|holder| holder.certificate.subject == issuer.subject) {
            found.push(Issuance {
                position,
                ca: holder.ca.clone(),
                has_key: holder.has_key,
                is_revoked: has_revoked(records, &holder.ca, &chain[position]),
                continues_chain: chain[position].names_as_issuer(&holder.certificate),
            });
        }
    }
    Ok(found)
}

/// The CAs whose keys are or were here, by each key's fingerprint. A key has two CAs if it was
/// destroyed and then imported again.
struct KeyHolders(HashMap<String, Vec<KeyHolder>>);

/// A CA whose key is or was here.
#[derive(Clone)]
pub(super) struct KeyHolder {
    pub ca: String,
    pub certificate: Arc<Certificate>,
    has_key: bool,
}

impl KeyHolders {
    fn build(records: &Records) -> Result<Self, StoreError> {
        let mut index = Self(HashMap::new());
        for name in records.names::<Settings>("", "") {
            let settings: Settings = records.require(name)?;
            if settings.key.is_some()
                && let Some(own) = ParsedCredential::load(records, name)?.chain.first()
            {
                index
                    .0
                    .entry(own.key.fingerprint())
                    .or_default()
                    .push(KeyHolder {
                        ca: name.to_owned(),
                        certificate: own.clone(),
                        has_key: has_key(records, &settings)?,
                    });
            }
        }
        Ok(index)
    }
}
