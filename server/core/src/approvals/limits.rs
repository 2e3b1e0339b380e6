//! How many requests a caller can have in the store.

use std::sync::Arc;
use std::time::Duration;

use picnic_store::Draft;

use super::request::{LiveRequest, Request};
use crate::error::ApiError;
use crate::names::share_name;
use crate::reason::ErrorReason;

/// Of one identity, or of all ACME accounts together.
const MAX_REQUESTS: usize = 1000;
const MAX_OF_ONE_ACCOUNT: usize = 20;
const MAX_STORED_BYTES: usize = 16 << 20;
const RETRY_DELAY: Duration = Duration::from_secs(60);

/// Fails unless `caller` can have one more request.
pub(super) fn make_room(draft: &mut Draft, caller: &Arc<str>) -> Result<(), ApiError> {
    let (own, share) = (format!("{caller}/"), share_name(caller));
    if share == *caller {
        return make_room_under(draft, &own, MAX_REQUESTS);
    }
    make_room_under(draft, &own, MAX_OF_ONE_ACCOUNT)?;
    make_room_under(draft, &share, MAX_REQUESTS)
}

/// At the limit, removes the requests that can no longer pass.
fn make_room_under(draft: &mut Draft, prefix: &str, most: usize) -> Result<(), ApiError> {
    let is_full =
        |sizes: &[usize]| sizes.len() >= most || sizes.iter().sum::<usize>() >= MAX_STORED_BYTES;
    let rows = draft.rows_of::<Request>(prefix);
    let sizes = Vec::from_iter(rows.map(|(_, row)| row.body.len()));
    if !is_full(&sizes) {
        return Ok(());
    }
    let names = Vec::from_iter(draft.names::<Request>(prefix, "").map(str::to_owned));
    let mut kept = Vec::new();
    for (name, size) in names.iter().zip(sizes) {
        match LiveRequest::usable(draft, name, draft.now())? {
            Some(_) => kept.push(size),
            None => draft.remove::<Request>(name),
        }
    }
    if is_full(&kept) {
        let message = format!(
            "at most {most} requests for approval can wait, in {MAX_STORED_BYTES} bytes; use those \
             that are approved, or have some rejected"
        );
        return Err(ApiError::new(ErrorReason::RateLimited, message).retry_after(RETRY_DELAY));
    }
    Ok(())
}
