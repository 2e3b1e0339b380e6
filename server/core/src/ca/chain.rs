//! A CA's chain, and the CAs here that have power over it.
//!
//! That power comes from holding the key that signed a certificate of the chain. Anyone can import
//! a public certificate, so a CA without its key has none.

use std::collections::HashMap;
use std::sync::Arc;

use picnic_store::{Record, Records, StoreError};
use picnic_x509::Certificate;

use super::credential::ParsedCredential;
use super::records::{CompromisedKey, MAX_CAS, Revocation, Settings, scoped};

/// A CA's certificate, and then its issuers'.
pub(super) type Chain = Vec<Arc<Certificate>>;

/// Returns a CA's chain, through the links to its parents. It is empty while the CA is pending.
pub(super) fn load_chain(records: &Records, ca: &str) -> Result<Chain, StoreError> {
    let mut chain = Chain::new();
    let mut name = ca.to_owned();
    for _ in 0..MAX_CAS {
        chain.extend_from_slice(&ParsedCredential::load(records, &name)?.chain);
        match records.require::<Settings>(&name)?.parent {
            Some(parent) => name = parent,
            None => return Ok(chain),
        }
    }
    Err(StoreError::in_record(
        &Settings::path(ca),
        "is linked in a circle",
    ))
}

/// Returns whether a CA here has revoked a certificate of `chain` that it signed, or that one's key.
pub(super) fn is_revoked(
    records: &Records,
    chain: &[Arc<Certificate>],
) -> Result<bool, StoreError> {
    Ok(local_issuances(records, chain)?.iter().any(|issuance| {
        let Issuance { certificate, ca } = issuance;
        records.has::<Revocation>(&scoped(ca, &certificate.serial))
            || records.has::<CompromisedKey>(&scoped(ca, certificate.key.fingerprint()))
    }))
}

/// A certificate of a chain that a CA here has signed.
pub(super) struct Issuance<'a> {
    pub certificate: &'a Certificate,
    pub ca: String,
}

/// Returns the certificates of `chain` that CAs here have signed, from its start upwards. Each
/// signature was checked when the chain came in.
pub(super) fn local_issuances<'a>(
    records: &Records,
    chain: &'a [Arc<Certificate>],
) -> Result<Vec<Issuance<'a>>, StoreError> {
    let mut found = Vec::new();
    for (certificate, issuer) in chain.iter().zip(chain.iter().skip(1)) {
        let index = records.derived(|| KeyHolders::build(records))?;
        let holders = index.0.get(&issuer.key.fingerprint()).into_iter().flatten();
        for (ca, _) in holders.filter(|(_, own)| own.subject == issuer.subject) {
            found.push(Issuance {
                certificate,
                ca: ca.clone(),
            });
        }
    }
    Ok(found)
}

/// The name and the certificate of each CA whose key is here, by that key's fingerprint. A key has
/// two CAs if it was destroyed and then imported again.
struct KeyHolders(HashMap<String, Vec<(String, Arc<Certificate>)>>);

impl KeyHolders {
    fn build(records: &Records) -> Result<Self, StoreError> {
        let mut index = Self(HashMap::new());
        for name in records.names::<Settings>("", "") {
            if records.require::<Settings>(name)?.key.is_some()
                && let Some(own) = ParsedCredential::load(records, name)?.chain.first()
            {
                let holders = index.0.entry(own.key.fingerprint()).or_default();
                holders.push((name.to_owned(), own.clone()));
            }
        }
        Ok(index)
    }
}
