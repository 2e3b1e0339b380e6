//! Telling the caller how far long work has come.

use std::sync::{Arc, Mutex, PoisonError};

/// Gets the part of the work that is done, from 0 to 1.
pub(crate) type Listener = Arc<dyn Fn(f64) + Send + Sync>;

/// Counts the blocks that have been run, once for each repetition, on all threads.
pub(crate) struct Progress {
    listener: Option<Listener>,
    done: Mutex<usize>,
    total: usize,
}

impl Progress {
    pub(crate) fn new(listener: Option<Listener>, total: usize) -> Self {
        Self {
            listener,
            done: Mutex::new(0),
            total,
        }
    }

    pub(crate) fn advance(&self, blocks: usize) {
        if let Some(listener) = &self.listener {
            // The lock is held through the call, so that the listener never sees a step back.
            let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
            *done += blocks;
            listener(*done as f64 / self.total as f64);
        }
    }
}
