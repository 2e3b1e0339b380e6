//! A `fork` holds the library's lock, so that the child gets the state whole and the lock free.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// The state of a library, of which a child process gets a copy.
pub trait Inherited: Send {
    /// Runs in the child, before `fork` returns there.
    fn enter_child(&mut self);
}

impl<T: Inherited> Inherited for Option<T> {
    fn enter_child(&mut self) {
        self.iter_mut().for_each(T::enter_child);
    }
}

type Guard = MutexGuard<'static, dyn Inherited>;

/// Each library has its own copy of this crate, and so of this.
static STATE: OnceLock<&'static Mutex<dyn Inherited>> = OnceLock::new();

// With nothing to drop, it can be used at any point in a thread's life.
thread_local!(static HELD: Cell<Option<ManuallyDrop<Guard>>> = const { Cell::new(None) });

/// Has every later `fork` hold the lock of `state`. Only a library's first call counts.
///
/// The handlers cannot be removed, so the library must be linked with `-z nodelete`.
pub fn hold_across_fork(state: &'static Mutex<dyn Inherited>) {
    if STATE.set(state).is_ok() {
        // SAFETY: the handlers stay mapped for good.
        _ = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) }
    }
}

extern "C" fn before() {
    let lock = |state: &&'static Mutex<_>| state.lock().unwrap_or_else(PoisonError::into_inner);
    HELD.set(STATE.get().map(lock).map(ManuallyDrop::new));
}

extern "C" fn in_parent() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    if let Some(mut held) = HELD.take().map(ManuallyDrop::into_inner) {
        held.enter_child();
    }
}
