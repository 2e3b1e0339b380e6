//! Chains that stop just below a CA whose key is here.
//!
//! A CA's revocations reach only the chains that hold its certificate. So when an issuer and a CA
//! below it come to share a store, in whichever order, the chain gains the issuer's certificate.

use std::sync::Arc;

use picnic_store::{Draft, Records, StoreError};
use picnic_x509::Certificate;

use super::chain::{Chain, missing_issuer, stops_below};
use super::credential::ParsedCredential;
use super::records::{Credential, Settings};

/// Completes the chains below a CA that arrives with its key and `certificate`.
pub(super) fn complete_chains_below(
    draft: &mut Draft,
    certificate: &Arc<Certificate>,
) -> Result<(), StoreError> {
    for (name, chain) in unlinked_chains(draft)? {
        if stops_below(&chain, certificate) {
            store_with(draft, &name, chain, certificate.clone());
        }
    }
    Ok(())
}

/// Completes the chains between a store's CAs and the `arrivals` whose certificates come from
/// `backup`, whichever side the issuer is on.
pub(crate) fn complete_chains_across(
    draft: &mut Draft,
    backup: &Records,
    arrivals: &[String],
) -> Result<(), StoreError> {
    for (name, chain) in unlinked_chains(draft)? {
        if let Some(issuer) = missing_issuer(backup, &chain)?
            && arrivals.contains(&issuer.ca)
        {
            store_with(draft, &name, chain, issuer.certificate);
        }
    }
    for (name, chain) in unlinked_chains(backup)? {
        if arrivals.contains(&name)
            && let Some(issuer) = missing_issuer(draft, &chain)?
        {
            store_with(draft, &name, chain, issuer.certificate);
        }
    }
    Ok(())
}

/// Returns the name and the stored chain of each CA that has no parent.
fn unlinked_chains(records: &Records) -> Result<Vec<(String, Chain)>, StoreError> {
    let mut all = Vec::new();
    for name in records.names::<Settings>("", "") {
        if records.require::<Settings>(name)?.parent.is_none() {
            let chain = ParsedCredential::load(records, name)?.chain.clone();
            all.push((name.to_owned(), chain));
        }
    }
    Ok(all)
}

fn store_with(draft: &mut Draft, ca: &str, mut chain: Chain, issuer: Arc<Certificate>) {
    chain.push(issuer);
    draft.put(ca, &Credential::of_chain(&chain));
}
