//! Group commit: whatever arrives during one flush goes out with the next.

use std::time::Duration;
use std::{io, thread};

use tokio::sync::{mpsc, oneshot};

/// How many items may wait for a commit.
const QUEUE_ITEMS: usize = 4096;
/// Under load, the rest of a worker's batch is this close behind its first item.
const GROUP_COMMIT_DELAY: Duration = Duration::from_micros(200);

type Waiting<Item, Outcome> = (Item, Option<oneshot::Sender<Outcome>>);

/// A queue whose items one thread commits in groups. The thread ends when this is dropped.
///
/// An item that has been queued is committed even if its caller stops waiting.
pub struct GroupCommit<Item, Outcome> {
    queue: mpsc::Sender<Waiting<Item, Outcome>>,
}

impl<Item: Send + 'static, Outcome: Send + 'static> GroupCommit<Item, Outcome> {
    /// Starts the thread. `commit` makes a group durable, and returns an outcome for each item.
    ///
    /// # Errors
    /// Fails if the system refuses another thread.
    pub fn start(
        thread_name: &str,
        commit: impl FnMut(&[Item]) -> Vec<Outcome> + Send + 'static,
    ) -> io::Result<Self> {
        let (queue, waiting) = mpsc::channel(QUEUE_ITEMS);
        thread::Builder::new()
            .name(thread_name.to_owned())
            .spawn(|| run(waiting, commit))?;
        Ok(Self { queue })
    }

    /// Queues an item, and waits for its outcome. Returns `None` if the thread has died.
    pub async fn submit(&self, item: Item) -> Option<Outcome> {
        let (reply, outcome) = oneshot::channel();
        self.queue.send((item, Some(reply))).await.ok()?;
        outcome.await.ok()
    }

    /// Queues an item without waiting for anything.
    ///
    /// # Errors
    /// Gives the item back if the queue is full.
    pub fn try_submit(&self, item: Item) -> Result<(), Item> {
        self.queue
            .try_send((item, None))
            .map_err(|refused| refused.into_inner().0)
    }
}

fn run<Item, Outcome>(
    mut waiting: mpsc::Receiver<Waiting<Item, Outcome>>,
    mut commit: impl FnMut(&[Item]) -> Vec<Outcome>,
) {
    let mut group = Vec::new();
    let mut is_busy = false;
    while waiting.blocking_recv_many(&mut group, QUEUE_ITEMS) > 0 {
        if is_busy {
            thread::sleep(GROUP_COMMIT_DELAY);
            group.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(QUEUE_ITEMS));
        }
        is_busy = group.len() > 1;
        let (items, replies): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        for (outcome, reply) in commit(&items).into_iter().zip(replies) {
            // A caller that has gone needs no answer.
            drop(reply.map(|reply| reply.send(outcome)));
        }
    }
}
