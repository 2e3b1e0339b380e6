//! Group commit: whatever arrives during one flush goes out with the next.

use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::sync::{mpsc, oneshot};

/// How many items may wait for a commit.
const QUEUE_ITEMS: usize = 4096;
/// A flush costs the CPU as much as several signatures. So under load an item waits for company,
/// for a quarter of the time that its call has taken so far, within these limits.
const PATIENCE: (Duration, Duration) = (Duration::from_micros(200), Duration::from_millis(4));

struct Waiting<Item, Outcome> {
    item: Item,
    /// When it stops waiting for company.
    due: Instant,
    reply: Option<oneshot::Sender<Outcome>>,
}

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

    /// Queues an item of a call that has taken `age` so far, and waits for its outcome. Returns
    /// `None` if the thread has died.
    pub async fn submit(&self, item: Item, age: Duration) -> Option<Outcome> {
        let (reply, outcome) = oneshot::channel();
        self.queue
            .send(Waiting::new(item, age, Some(reply)))
            .await
            .ok()?;
        outcome.await.ok()
    }

    /// Queues an item without waiting for anything.
    ///
    /// # Errors
    /// Gives the item back if the queue is full.
    pub fn try_submit(&self, item: Item) -> Result<(), Item> {
        self.queue
            .try_send(Waiting::new(item, Duration::ZERO, None))
            .map_err(|refused| refused.into_inner().item)
    }
}

impl<Item, Outcome> Waiting<Item, Outcome> {
    fn new(item: Item, age: Duration, reply: Option<oneshot::Sender<Outcome>>) -> Self {
        Self {
            item,
            due: Instant::now() + (age / 4).clamp(PATIENCE.0, PATIENCE.1),
            reply,
        }
    }
}

fn run<Item, Outcome>(
    mut waiting: mpsc::Receiver<Waiting<Item, Outcome>>,
    mut commit: impl FnMut(&[Item]) -> Vec<Outcome>,
) {
    let mut group = Vec::<Waiting<Item, Outcome>>::new();
    let mut is_busy = false;
    while waiting.blocking_recv_many(&mut group, QUEUE_ITEMS) > 0 {
        // A lone caller never waits.
        if let Some(due) = group.iter().map(|one| one.due).min().filter(|_| is_busy) {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            group.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(QUEUE_ITEMS));
        }
        is_busy = group.len() > 1;
        let (items, replies): (Vec<_>, Vec<_>) =
            group.drain(..).map(|one| (one.item, one.reply)).unzip();
        for (outcome, reply) in commit(&items).into_iter().zip(replies) {
            // A caller that has gone needs no answer.
            drop(reply.map(|reply| reply.send(outcome)));
        }
    }
}
