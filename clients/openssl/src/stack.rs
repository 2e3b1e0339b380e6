//! A program in `SSL_MODE_ASYNC` calls the provider on a stack of 32 KiB, with no guard below it.

use corosensei::stack::DefaultStack;

use crate::error::{Reason, Result};

/// As much as a thread of Rust's own has. Only the pages that are used take memory.
const STACK_BYTES: usize = 2 << 20;

/// Runs `work` on this thread, but on a new stack. There is no telling how much of a foreign one is left.
pub fn with_room<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let stack = DefaultStack::new(STACK_BYTES).map_err(|error| Reason::Internal.because(error))?;
    corosensei::on_stack(stack, work)
}
