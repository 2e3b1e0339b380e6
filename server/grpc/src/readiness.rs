//! Whether the server takes calls.

use picnic_core::Health;
use tokio::sync::{Notify, watch};

/// Whether the server takes calls, and the signals that close its connections.
pub struct Readiness {
    core: Health,
    phase: watch::Sender<Phase>,
    turning_away: Notify,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Serving,
    NotServing,
    /// It is the last.
    Draining,
}

impl Readiness {
    /// Health checks see the server as not serving until the first [`Readiness::report`].
    pub fn new(core: Health) -> Self {
        Self {
            core,
            phase: watch::Sender::new(Phase::NotServing),
            turning_away: Notify::new(),
        }
    }

    /// Tells those who watch gRPC health, if the answer has changed.
    pub fn report(&self) {
        let now = match self.core.problem() {
            None => Phase::Serving,
            Some(_) => Phase::NotServing,
        };
        self.phase.send_if_modified(|phase| {
            *phase != Phase::Draining && std::mem::replace(phase, now) != now
        });
    }

    /// Returns why the server cannot sign now, or `None` if it can.
    pub fn problem(&self) -> Option<&'static str> {
        if *self.phase.borrow() == Phase::Draining {
            Some("draining")
        } else {
            self.core.problem()
        }
    }

    pub(crate) fn phases(&self) -> watch::Receiver<Phase> {
        self.phase.subscribe()
    }

    /// Reports the server as stopping, and asks every connection to close once its calls are
    /// answered.
    pub fn drain(&self) {
        self.phase.send_replace(Phase::Draining);
    }

    /// Asks every client that is connected now to connect again, and so to find another replica.
    pub fn turn_away(&self) {
        self.turning_away.notify_waiters();
    }

    pub(crate) async fn turning_away(&self) {
        self.turning_away.notified().await;
    }

    /// Ends when the drain starts.
    pub(crate) fn draining(&self) -> impl Future<Output = ()> + use<> {
        let mut phases = self.phases();
        async move { drop(phases.wait_for(|&phase| phase == Phase::Draining).await) }
    }
}
