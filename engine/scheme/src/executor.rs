//! The seam through which a caller lends threads to one operation.

use std::ops::Range;
use std::sync::{Arc, mpsc};

use picnic_simd::{Cpu, MAX_WIDTH};

/// A share of an operation's repetitions.
pub type Task = Box<dyn FnOnce() + Send>;

/// Runs the tasks of one operation, on any threads and in any order. The result is the same.
pub trait Executor {
    /// How many threads, the caller's included, could start work now.
    fn threads(&self) -> usize;

    /// Runs every task, and returns when all have ended.
    fn run(&self, tasks: Vec<Task>);
}

/// Keeps all work on the calling thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inline;

impl Executor for Inline {
    fn threads(&self) -> usize {
        1
    }

    fn run(&self, tasks: Vec<Task>) {
        tasks.into_iter().for_each(|task| task());
    }
}

/// Calls `work` on consecutive ranges that cover `0..count`, and returns the results in order.
///
/// More `tasks_per_thread` even out threads that start late. Ranges fill whole vectors.
pub fn split<T: Send + 'static>(
    executor: &dyn Executor,
    count: usize,
    tasks_per_thread: usize,
    work: impl Fn(Range<usize>) -> T + Send + Sync + 'static,
) -> Vec<T> {
    let threads = executor.threads();
    if threads <= 1 {
        return vec![work(0..count)];
    }
    let size = count
        .div_ceil(threads.saturating_mul(tasks_per_thread))
        .next_multiple_of(MAX_WIDTH);
    let work = Arc::new(work);
    let (tasks, results): (Vec<Task>, Vec<_>) = (0..count)
        .step_by(size)
        .map(|start| {
            let work = Arc::clone(&work);
            let (sender, receiver) = mpsc::sync_channel(1);
            let range = start..count.min(start + size);
            // The receiver is gone only if the caller is unwinding.
            let task = move || Cpu::scrubbed(|| drop(sender.send(work(range))));
            (Box::new(task) as Task, receiver)
        })
        .unzip();
    executor.run(tasks);
    results
        .iter()
        .map(|result| result.try_recv().expect("a task panicked or was not run"))
        .collect()
}
