//! Running the items of a batch a few at a time, and only as fast as the caller reads. A batch thus
//! neither fills the queue nor holds all its signatures in memory.

use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use picnic_core::signing::Signer;
use picnic_core::{ApiError, Call, Rule};
use picnic_proto::v1::ItemError;

use crate::limits::Limits;
use crate::service::Replies;
use crate::status::{refuse, refuse_item};

/// Items of one batch call in progress for each worker: a batch running, one ready to follow, and
/// one on its way to the audit log.
const WINDOW_PER_WORKER: usize = 24;

/// The request of a method that also has a batch form.
pub trait BatchItem: Send + 'static {
    type Output: Send;
    type Reply: Send + 'static;

    /// What admits each item.
    const RULE: Rule;

    /// Returns the bytes that it takes in the queue.
    fn queue_bytes(&self) -> usize;

    fn run(
        self,
        signer: &Signer,
        call: &Call,
    ) -> impl Future<Output = Result<Self::Output, ApiError>> + Send;

    fn reply(index: u32, result: Result<Self::Output, ItemError>) -> Self::Reply;
}

pub fn run_batch<Item: BatchItem>(
    signer: Arc<Signer>,
    call: Call,
    items: Vec<Item>,
    limits: Limits,
    workers: usize,
) -> Result<Replies<Item::Reply>, ApiError> {
    if items.len() > limits.max_batch_items as usize {
        return Err(limits.batch_too_large());
    }
    // By itself, a batch must always fit in the queue.
    let largest = items
        .iter()
        .map(Item::queue_bytes)
        .max()
        .unwrap_or(0)
        .max(1);
    let most = (WINDOW_PER_WORKER * workers).min(limits.max_queue_items as usize);
    let window = (limits.max_queue_bytes as usize / largest).clamp(1, most);

    let replies = stream::iter(items.into_iter().zip(0..)).map(move |(item, index)| {
        let signer = signer.clone();
        let call = call.batch_item();
        async move {
            // The call itself was charged for the first item.
            let admitted = if index == 0 {
                Ok(())
            } else {
                call.admit(Item::RULE)
            };
            let result = match admitted {
                Ok(()) => item.run(&signer, &call).await,
                Err(error) => Err(error),
            };
            call.check_deadline()
                .map_err(|error| refuse(&call, error))?;
            Ok(Item::reply(
                index,
                result.map_err(|error| refuse_item(&call, error)),
            ))
        }
    });
    Ok(replies.buffered(window).boxed())
}
