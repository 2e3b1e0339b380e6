//! Chains that stop just below a CA whose key is here.
//!
//! A CA's revocations reach only the chains that hold its certificate. So when an issuer and a CA
//! below it come to share a store, in whichever order, the chain gains the issuer's certificate.

use std::sync::Arc;

use picnic_store::{Draft, Records, StoreError};
use picnic_x509::Certificate;

use super::chain::Chain;
use super::credential::ParsedCredential;
use super::records::{Credential, Settings};

/// Completes the chains below a CA that arrives with its key and `certificate`.
pub(super) fn complete_chains_below(
    draft: &mut Draft,
    certificate: &Arc<Certificate>,
) -> Result<(), StoreError> {
    let live = ChainEnds::of_store(draft)?;
    complete(draft, live.short, std::slice::from_ref(certificate));
    Ok(())
}

/// Completes the chains between a store's CAs and the `arrivals` whose certificates come from
/// `backup`, whichever side the issuer is on.
pub(crate) fn complete_chains_across(
    draft: &mut Draft,
    backup: &Records,
    arrivals: &[String],
) -> Result<(), StoreError> {
    let live = ChainEnds::of_store(draft)?;
    let arriving = ChainEnds::of(backup, arrivals.iter().map(String::as_str))?;
    complete(draft, live.short, &arriving.issuers);
    complete(draft, arriving.short, &live.issuers);
    Ok(())
}

fn complete(draft: &mut Draft, short: Vec<(String, Chain)>, issuers: &[Arc<Certificate>]) {
    for (name, mut chain) in short {
        let top = &chain[chain.len() - 1];
        if let Some(issuer) = issuers.iter().find(|one| top.verify_issued_by(one).is_ok()) {
            chain.push(issuer.clone());
            draft.put(&name, &Credential::of_chain(&chain));
        }
    }
}

/// Both ends of the chains of some CAs.
#[derive(Default)]
struct ChainEnds {
    /// The certificates of those whose keys are or were in the store.
    issuers: Vec<Arc<Certificate>>,
    /// The names and stored chains of those that reach neither a parent nor a root.
    short: Vec<(String, Chain)>,
}

impl ChainEnds {
    fn of_store(records: &Records) -> Result<Self, StoreError> {
        Self::of(records, records.names::<Settings>("", ""))
    }

    fn of<'a>(records: &Records, cas: impl Iterator<Item = &'a str>) -> Result<Self, StoreError> {
        let mut ends = Self::default();
        for name in cas {
            let settings: Settings = records.require(name)?;
            let chain = &ParsedCredential::load(records, name)?.chain;
            if settings.key.is_some() {
                ends.issuers.extend(chain.first().cloned());
            }
            if settings.parent.is_none() && chain.last().is_some_and(|top| !top.is_root()) {
                ends.short.push((name.to_owned(), chain.clone()));
            }
        }
        Ok(ends)
    }
}
