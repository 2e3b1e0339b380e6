//! What the server does about requests by itself.

use jiff::Timestamp;
use picnic_store::{Records, StoreError};

use super::request::{ApprovalState, LiveRequest, Request};
use crate::error::ApiError;
use crate::vault::Vault;

/// Returns how many requests lack votes, for monitoring.
///
/// # Errors
/// Fails if the store is sealed.
pub fn count_waiting(vault: &Vault) -> Result<usize, ApiError> {
    let records = vault.store.read()?;
    let mut waiting = 0;
    for name in records.names::<Request>("", "") {
        let live = LiveRequest::load(&records, name, vault.store.now())?;
        waiting += usize::from(live.is_some_and(|live| live.state() == ApprovalState::Waiting));
    }
    Ok(waiting)
}

/// Removes the requests that have expired, or whose rules have changed.
///
/// # Errors
/// Fails if the store is sealed or unavailable.
pub async fn remove_ended(vault: &Vault) -> Result<(), ApiError> {
    if ended(&*vault.store.read()?, vault.store.now())?.is_empty() {
        return Ok(());
    }
    let removal = vault.change_unlogged(|draft| {
        for name in ended(draft, draft.now())? {
            draft.remove::<Request>(&name);
        }
        Ok(())
    });
    Ok(removal.await?)
}

fn ended(records: &Records, now: Timestamp) -> Result<Vec<String>, StoreError> {
    let mut names = Vec::new();
    for name in records.names::<Request>("", "") {
        if LiveRequest::load(records, name, now)?.is_none() {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}
