//! The CAs whose chains follow another's because it holds their issuer's key.
//!
//! They stop following when that key is destroyed, which must not free them from a CA further up.

use picnic_store::{Draft, StoreError};

use super::chain::{load_chain, nearest_issuance};
use super::credential::ParsedCredential;
use super::records::{Credential, KeyBinding, Settings};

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
