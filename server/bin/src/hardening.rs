//! The process's own limits, which keep secrets out of core dumps and swap.

use anyhow::{Context, Result};
use rustix::mm::{MlockAllFlags, mlockall};
use rustix::process::{
    DumpableBehavior, Resource, Rlimit, getrlimit, set_dumpable_behavior, setrlimit,
};

/// Also keeps the user's other processes from attaching to this one.
pub fn forbid_core_dumps() -> Result<()> {
    setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    )
    .and_then(|()| set_dumpable_behavior(DumpableBehavior::NotDumpable))
    .context("cannot turn off core dumps")
}

/// Locks every page as it comes into use, since a signature's seeds and tapes give the key away as
/// surely as the key does. Returns whether the system allows that.
pub fn lock_memory() -> bool {
    // Under a finite limit, allocations would fail once they reached it. With a limit of zero the
    // call succeeds only for a process that is exempt.
    let limit = getrlimit(Resource::Memlock);
    let trial = Rlimit {
        current: limit.maximum.map(|_| 0),
        ..limit
    };
    let flags = MlockAllFlags::CURRENT | MlockAllFlags::FUTURE | MlockAllFlags::ONFAULT;
    let is_locked = setrlimit(Resource::Memlock, trial)
        .and_then(|()| mlockall(flags))
        .is_ok();
    if !is_locked {
        _ = setrlimit(Resource::Memlock, limit);
    }
    is_locked
}
