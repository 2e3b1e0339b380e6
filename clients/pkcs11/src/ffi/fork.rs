//! A `fork` holds the module's lock, so that the child gets the sessions whole and the lock free.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{MutexGuard, Once};

use crate::module::{self, Module};

type Guard = MutexGuard<'static, Option<Module>>;

// With nothing to drop, it can be used at any point in a thread's life.
thread_local!(static HELD: Cell<Option<ManuallyDrop<Guard>>> = const { Cell::new(None) });

pub fn watch() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handlers stay mapped for good; see build.rs.
        _ = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) }
    });
}

extern "C" fn before() {
    HELD.set(Some(ManuallyDrop::new(module::lock())));
}

extern "C" fn in_parent() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    if let Some(mut held) = HELD.take().map(ManuallyDrop::into_inner) {
        held.iter_mut().for_each(Module::enter_child);
    }
}
