//! One signature's work on cards.

use std::cell::Cell;
use std::time::{Duration, Instant};

use picnic_scheme::offload::{Accelerator, Job};

use crate::{Fault, FaultKind, Link};

pub(crate) fn mismatch(detail: &str) -> Fault {
    FaultKind::Mismatch.because(detail)
}

/// One signature's job, and what became of it.
pub(crate) struct Attempt<'a> {
    link: &'a Link,
    timeout: Duration,
    /// The card's cycles, or the link's fault.
    pub(crate) outcome: Cell<Option<Result<u32, Fault>>>,
    pub(crate) elapsed: Cell<Duration>,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(link: &'a Link, timeout: Duration) -> Self {
        Self {
            link,
            timeout,
            outcome: Cell::default(),
            elapsed: Cell::default(),
        }
    }
}

impl Accelerator for Attempt<'_> {
    fn commit(&self, job: &Job) -> Option<Vec<u8>> {
        let start = Instant::now();
        let reply = self.link.run(job, self.timeout);
        self.elapsed.set(start.elapsed());
        self.outcome.set(Some(
            reply
                .as_ref()
                .map(|reply| reply.cycles)
                .map_err(Fault::clone),
        ));
        reply.ok().map(|reply| reply.digests)
    }
}
