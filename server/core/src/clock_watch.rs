//! Noticing that the time of day has jumped, by comparing it with a clock that cannot.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use picnic_store::Clock;

/// How long the time of day must run steadily before it is trusted.
pub(crate) const SETTLING_TIME: Duration = Duration::from_secs(3600);
/// More than a leap second. NTP's gradual corrections move both clocks alike.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(2);
/// A reading that the system interrupted for longer than this would look like a jump.
const MAX_READING_TIME: Duration = Duration::from_millis(100);

/// Watches the time of day, for what must not be done while that is wrong.
pub struct ClockWatch {
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
}

struct State {
    /// The first reading since the start or the last jump.
    steady_since: Reading,
    /// The first reading of all, or else that of the last run which settled.
    trusted: Reading,
    unreported: Vec<ClockJump>,
}

#[derive(Clone, Copy)]
struct Reading {
    time: Timestamp,
    uptime: Duration,
}

/// A change of the time of day that no passing time explains.
#[derive(Clone, Copy, Debug)]
pub struct ClockJump {
    /// What the time would have been.
    pub from: Timestamp,
    /// What it was instead.
    pub to: Timestamp,
}

/// The time of day, and how far it can be trusted.
pub(crate) struct WatchedTime {
    pub now: Timestamp,
    /// How long the clock has run since the start or the last jump.
    pub steady_for: Duration,
    /// What the time would be without the jumps that have not settled.
    without_jumps: Timestamp,
}

impl ClockWatch {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        let first = Reading::of(&*clock);
        let state = State {
            steady_since: first,
            trusted: first,
            unreported: Vec::new(),
        };
        Self {
            clock,
            state: Mutex::new(state),
        }
    }

    /// Reads the clock, and returns the jumps since the last call.
    pub fn take_jumps(&self) -> Vec<ClockJump> {
        self.read();
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut state.unreported)
    }

    pub(crate) fn read(&self) -> WatchedTime {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let reading = Reading::of(&*self.clock);
        let expected = state.steady_since.time_at(reading.uptime);
        if reading.time.duration_since(expected).abs() > TOLERANCE {
            state.steady_since = reading;
            state.unreported.push(ClockJump {
                from: expected,
                to: reading.time,
            });
        }
        let steady_for = reading.uptime - state.steady_since.uptime;
        if steady_for >= SETTLING_TIME {
            state.trusted = state.steady_since;
        }
        WatchedTime {
            now: reading.time,
            steady_for,
            without_jumps: state.trusted.time_at(reading.uptime),
        }
    }
}

impl WatchedTime {
    /// The earliest that it may truly be.
    pub fn earliest(&self) -> Timestamp {
        self.now.min(self.without_jumps)
    }

    /// As [`WatchedTime::earliest`], unless that is before something which has already happened.
    pub fn earliest_after(&self, past: Timestamp) -> Timestamp {
        Some(self.earliest())
            .filter(|&time| time >= past)
            .unwrap_or(self.latest())
    }

    /// The latest that it may truly be.
    pub fn latest(&self) -> Timestamp {
        self.now.max(self.without_jumps)
    }
}

impl Reading {
    fn of(clock: &dyn Clock) -> Self {
        loop {
            let uptime = clock.uptime();
            let time = clock.now();
            if clock.uptime() - uptime <= MAX_READING_TIME {
                return Self { time, uptime };
            }
        }
    }

    fn time_at(self, uptime: Duration) -> Timestamp {
        let time = self.time.checked_add(uptime - self.uptime);
        time.unwrap_or(Timestamp::MAX)
    }
}
