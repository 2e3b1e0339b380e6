//! Running the items of a batch a few at a time, and only as fast as its caller reads and the
//! limit on bytes allows. Once a batch is admitted, its items wait for room and are never shed.

use std::iter::{Enumerate, Peekable};
use std::sync::Arc;
use std::vec;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, FuturesOrdered};
use futures_util::{FutureExt, StreamExt};

use super::signer::Signer;
use crate::access::{BatchPlace, Call, Rule};
use crate::admission::Permit;
use crate::error::ApiError;
use crate::reason::ErrorReason;

/// Items of one batch in progress for each worker: a batch running, one ready to follow, and one on
/// its way to the audit log.
const WINDOW_PER_WORKER: usize = 24;
/// About what the server keeps for an item in progress, apart from its reply.
const ITEM_OVERHEAD_BYTES: u64 = 4 << 10;

/// A request that also has a batch form.
pub trait BatchItem: Send + 'static {
    /// The answer to one item.
    type Output: Send;

    /// What admits each item.
    const RULE: Rule;

    /// Returns the size of the largest answer that any such item can have.
    fn max_reply_bytes() -> usize;

    /// Authorizes the item, and runs it.
    fn run(
        self,
        signer: &Signer,
        call: &Call,
    ) -> impl Future<Output = Result<Self::Output, ApiError>> + Send;
}

/// Each item's own result, in order. An outer error ends the whole batch.
pub type BatchResults<Output> = BoxStream<'static, Result<Result<Output, ApiError>, ApiError>>;

struct Batch<Item: BatchItem> {
    signer: Arc<Signer>,
    call: Call,
    window: usize,
    max_reply_bytes: u64,
    waiting: Peekable<Enumerate<vec::IntoIter<Item>>>,
    running: FuturesOrdered<BoxFuture<'static, Finished<Item::Output>>>,
}

struct Finished<Output> {
    /// It holds the room for the result, until that is handed on.
    item: Call,
    result: Result<Output, ApiError>,
}

impl Signer {
    /// Starts a batch. The refusal of an item is recorded here, and that of the whole is not.
    ///
    /// # Errors
    /// Fails if the server has no room for it, or it would wait for most of its deadline.
    pub fn run_batch<Item: BatchItem>(
        self: &Arc<Self>,
        call: &Call,
        items: Vec<Item>,
    ) -> Result<BatchResults<Item::Output>, ApiError> {
        // With room for one reply of its own, a batch can always go on.
        let max_reply_bytes = Item::max_reply_bytes();
        call.reserve_request(items.capacity() * size_of::<Item>())?;
        call.reserve_reply(max_reply_bytes)?;
        let batch = Batch {
            signer: self.clone(),
            call: call.clone(),
            window: WINDOW_PER_WORKER * self.scheduler.workers(),
            max_reply_bytes: max_reply_bytes as u64,
            waiting: items.into_iter().enumerate().peekable(),
            running: FuturesOrdered::new(),
        };
        let mut results = stream::try_unfold(batch, Batch::next).boxed();
        // Clients retry by themselves only a call that has failed before its first reply.
        let first = results.next().now_or_never();
        match first {
            None => Ok(results),
            Some(Some(Err(error))) => Err(error),
            Some(Some(first)) => Ok(stream::iter([first]).chain(results).boxed()),
            Some(None) => Ok(stream::empty().boxed()),
        }
    }
}

impl<Item: BatchItem> Batch<Item> {
    async fn next(mut self) -> Result<Option<(Result<Item::Output, ApiError>, Self)>, ApiError> {
        self.start_items().await;
        let Some(Finished { item, result }) = self.running.next().await else {
            return Ok(None);
        };
        self.call.check_deadline()?;
        if let Err(error) = &result {
            // Only the first item is ever refused by the queue, and it stands for them all.
            if error.reason == ErrorReason::QueueFull {
                return Err(error.clone());
            }
            item.record_refusal(error);
        }
        Ok(Some((result, self)))
    }

    /// Items get their room in order, so the one whose reply is due never waits for a later one's.
    async fn start_items(&mut self) {
        while self.running.len() < self.window && self.waiting.peek().is_some() {
            let own = self.call.permit();
            let permit = match own.read_ahead(ITEM_OVERHEAD_BYTES, self.max_reply_bytes) {
                Some(permit) => permit,
                None if self.running.is_empty() => {
                    own.all_read().await;
                    own.uncounted()
                }
                None => break,
            };
            self.start_item(permit);
        }
    }

    fn start_item(&mut self, permit: Arc<Permit>) {
        let Some((index, request)) = self.waiting.next() else {
            return;
        };
        let place = BatchPlace {
            is_first: index == 0,
            followers: (self.waiting.len() / self.window) as u64,
        };
        let item = self.call.batch_item(place, permit);
        let signer = self.signer.clone();
        self.running.push_back(Box::pin(async move {
            let run = async {
                // The call itself was charged for the first item.
                if !place.is_first {
                    item.admit(Item::RULE)?;
                }
                request.run(&signer, &item).await
            };
            let result = run.await;
            Finished { item, result }
        }));
    }
}
