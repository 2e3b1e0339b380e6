//! Whose `CKA_ID` is whose. Some programs find a key by its ID alone, and a chosen ID is only a
//! label. Whoever may label one key must not make it stand in for another.

use std::collections::HashSet;
use std::sync::Arc;

use picnic_client::{ErrorKind, KeyRef, KeyState};

use crate::error::{Result, warn};
use crate::labels::{self, Labels};
use crate::objects::{Key, USUAL_ID_BYTES, usual_id};
use crate::remote::Remote;
use crate::tokens::Token;

/// Leaves out each key that has chosen the usual ID of another among these.
pub fn drop_borrowed(keys: &mut Vec<(Arc<Key>, Labels)>) {
    let usual: HashSet<_> = (keys.iter())
        .filter(|(key, _)| key.chosen_id.is_none())
        .map(|(key, _)| key.id())
        .collect();
    let borrows = |key: &Key| key.chosen_id.as_ref().is_some_and(|id| usual.contains(id));
    for (key, _) in keys.extract_if(.., |(key, _)| borrows(key)) {
        warn(format_args!(
            "key {:?} is hidden, because its label {} is another key's ID",
            key.name,
            labels::ID
        ));
    }
}

/// For a search by `id` alone, leaves out the keys that have chosen it, if it has a rival.
pub fn drop_contested(remote: &Remote, keys: &mut Vec<(Arc<Key>, Labels)>, id: &[u8]) -> Result {
    let has_chosen = |key: &Key| key.chosen_id.as_deref() == Some(id);
    if let Some((key, _)) = keys.iter().find(|(key, _)| has_chosen(key))
        && let Some(rival) = rival(remote, key.token, id, &key.name)?
    {
        warn(format_args!(
            "keys {:?} and {rival:?} have one ID, so it finds neither; search by label too, or \
             remove the wrong label {}",
            key.name,
            labels::ID
        ));
        keys.retain(|(key, _)| !has_chosen(key));
    }
    Ok(())
}

/// Returns a key besides `name` that has chosen `id`, or that had it before it was rotated or
/// disabled. Programs may still be set to use it for that key.
pub fn rival(remote: &Remote, token: &Token, id: &[u8], name: &str) -> Result<Option<String>> {
    remote.call(async |client| {
        let mut others = client.find_keys(&remote.settings.key_prefix, &[]).await?;
        others.retain(|key| {
            key.name != name && key.algorithm.parse().is_ok_and(|kind| token.holds(kind))
        });
        for key in others {
            if labels::id(&key.labels, 1).as_deref() == Some(id) {
                return Ok(Some(key.name));
            }
            let is_shown =
                |version| version == key.primary_version && key.state == KeyState::Enabled;
            let hidden = (1..=key.latest_version).filter(|&version| !is_shown(version));
            for version in hidden.filter(|_| id.len() == USUAL_ID_BYTES) {
                match client.public_key(KeyRef::version(&key.name, version)).await {
                    Ok(public) if usual_id(&public.raw) == id => return Ok(Some(key.name.clone())),
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                    _ => (),
                }
            }
        }
        Ok(None)
    })
}
