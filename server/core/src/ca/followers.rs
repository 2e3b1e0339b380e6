//! The CAs whose chains follow another's because it holds their issuer's key.
//!
//! They start to follow when that key arrives, and stop when it is destroyed. Neither may free them
//! from a CA further up.

use std::collections::BTreeSet;

use picnic_store::{Draft, Records, StoreError};

use super::chain::{Chain, has_key, issuer_left, load_chain, missing_issuer, nearest_issuance};
use super::credential::ParsedCredential;
use super::records::{Credential, KeyBinding, Settings};

/// Returns the CAs that would lose their power over others if a CA arrived with its key and `chain`.
pub(super) fn displaced_issuers(
    records: &Records,
    chain: &Chain,
) -> Result<BTreeSet<String>, StoreError> {
    let mut displaced = BTreeSet::new();
    for name in records.names::<Settings>("", "") {
        // Anyone can import a public chain, and must not stand in the way with it.
        if records.require::<Settings>(name)?.key.is_none() {
            continue;
        }
        let below = load_chain(records, name)?;
        let replaced = (1..below.len())
            .find(|&at| below[at].key == chain[0].key && below[at].subject == chain[0].subject);
        if let Some(start) = replaced {
            displaced.extend(issuer_left(records, &below[start..], chain)?);
        }
    }
    Ok(displaced)
}

/// Returns a CA that would lose its power over others if the CA `name` arrived from `backup`.
pub(crate) fn displaced_by_restoring(
    records: &Records,
    backup: &Records,
    name: &str,
) -> Result<Option<String>, StoreError> {
    let mut chain = load_chain(backup, name)?;
    if chain.is_empty() || !has_key(backup, &backup.require(name)?)? {
        return Ok(None);
    }
    chain.extend(missing_issuer(records, &chain)?.map(|issuer| issuer.certificate));
    Ok(displaced_issuers(records, &chain)?.pop_first())
}

/// Before `key` is destroyed, stores the present chain of each CA that follows the one that holds it.
pub(crate) fn keep_followers_chains(draft: &mut Draft, key: &KeyBinding) -> Result<(), StoreError> {
    let mut chains = Vec::new();
    for name in draft.names::<Settings>("", "") {
        let stored = &ParsedCredential::load(draft, name)?.chain;
        if draft.require::<Settings>(name)?.parent.is_none()
            && let Some(followed) = nearest_issuance(draft, stored)?
            && draft.require::<Settings>(&followed.ca)?.key.as_ref() == Some(key)
        {
            chains.push((name.to_owned(), load_chain(draft, name)?));
        }
    }
    for (name, chain) in chains {
        draft.put(&name, &Credential::of_chain(&chain));
    }
    Ok(())
}
