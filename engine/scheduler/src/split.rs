//! The tasks of one operation, which its own worker and any idle ones take in turn.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, PoisonError};

use picnic_algorithms::Task;

use crate::pool::lock;

pub(crate) struct Split {
    progress: Mutex<Progress>,
    ended: Condvar,
}

struct Progress {
    waiting: std::vec::IntoIter<Task>,
    unfinished: usize,
}

impl Split {
    pub(crate) fn new(tasks: Vec<Task>) -> Self {
        let progress = Progress {
            unfinished: tasks.len(),
            waiting: tasks.into_iter(),
        };
        Self {
            progress: Mutex::new(progress),
            ended: Condvar::new(),
        }
    }

    pub(crate) fn has_waiting_tasks(&self) -> bool {
        lock(&self.progress).waiting.len() > 0
    }

    /// Runs one task. Returns whether there was one.
    pub(crate) fn run_one(&self) -> bool {
        let Some(task) = lock(&self.progress).waiting.next() else {
            return false;
        };
        // The operation notices the missing result, and fails on its own worker.
        drop(catch_unwind(AssertUnwindSafe(task)));
        let mut progress = lock(&self.progress);
        progress.unfinished -= 1;
        if progress.unfinished == 0 {
            self.ended.notify_one();
        }
        true
    }

    /// Waits for the tasks that other workers took.
    pub(crate) fn wait(&self) {
        let progress = self
            .ended
            .wait_while(lock(&self.progress), |progress| progress.unfinished > 0);
        drop(progress.unwrap_or_else(PoisonError::into_inner));
    }
}
