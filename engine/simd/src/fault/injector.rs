//! Plants one fault in what the calling thread does.

use std::cell::{Cell, RefCell};

use super::{Effect, Target};

/// One visit to a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    /// The site's name.
    pub site: &'static str,
    /// What a fault there hits.
    pub target: Target,
}

/// A fault that strikes once.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// Where it strikes, as an index into the [`trace`] of the same computation.
    pub point: usize,
    /// What it does there.
    pub effect: Effect,
    /// A check to leave out meanwhile.
    pub removed_check: Option<&'static str>,
}

thread_local! {
    static FAULT: Cell<Option<Fault>> = const { Cell::new(None) };
    static VISITED: Cell<usize> = const { Cell::new(0) };
    static TRACE: RefCell<Option<Vec<Point>>> = const { RefCell::new(None) };
}

/// Runs `body` with no fault, and lists the points that it passes.
pub fn trace(body: impl FnOnce()) -> Vec<Point> {
    TRACE.set(Some(Vec::new()));
    body();
    TRACE.take().unwrap_or_default()
}

/// Runs `body` with `fault`. Returns `None` if that made it panic.
///
/// # Panics
/// If `body` ends before it reaches the fault's point.
pub fn inject<R>(fault: Fault, body: impl FnOnce() -> R) -> Option<R> {
    VISITED.set(0);
    FAULT.set(Some(fault));
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
    FAULT.set(None);
    assert!(VISITED.get() > fault.point, "{fault:?} never struck");
    result.ok()
}

#[inline(never)]
pub(super) fn strike(site: &'static str, target: Target) -> Option<Effect> {
    let Some(fault) = FAULT.get() else {
        TRACE.with_borrow_mut(|trace| {
            if let Some(trace) = trace {
                trace.push(Point { site, target });
            }
        });
        return None;
    };
    let point = VISITED.replace(VISITED.get() + 1);
    (point == fault.point).then_some(fault.effect)
}

pub(super) fn is_removed(check: &'static str) -> bool {
    FAULT
        .get()
        .is_some_and(|fault| fault.removed_check == Some(check))
}
