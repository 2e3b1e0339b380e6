//! A bound on how often strangers can cause some work.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use picnic_x509::ocsp::Refusal;

/// Requests past the rate wait in line for up to this long. A client that floods the server then
/// gets one turn for each of its connections, where it would otherwise take every turn.
const MAX_WAIT: Duration = Duration::from_secs(1);

/// Gives out turns, each of which uses up some time. Unused time is saved, up to `burst`.
pub(super) struct Pace {
    burst: Duration,
    /// The uptime at which all the turns so far are paid for.
    paid_at: Mutex<Duration>,
}

impl Pace {
    pub fn new(burst: Duration) -> Self {
        Self {
            burst,
            paid_at: Mutex::default(),
        }
    }

    /// Waits for a turn that uses up `price`, unless the line is too long.
    pub async fn take_turn(&self, price: Duration, uptime: Duration) -> Result<(), Refusal> {
        let wait = self.reserve(price, uptime).ok_or(Refusal::TryLater)?;
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        Ok(())
    }

    /// A turn is paid for after it starts, so one may cost more than the whole burst.
    fn reserve(&self, price: Duration, uptime: Duration) -> Option<Duration> {
        let mut paid_at = self.paid_at.lock().unwrap_or_else(PoisonError::into_inner);
        let wait = paid_at.saturating_sub(uptime + self.burst);
        (wait <= MAX_WAIT).then(|| {
            *paid_at = uptime.max(*paid_at) + price;
            wait
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_then_a_short_line_forms() {
        let pace = Pace::new(Duration::from_secs(1));
        let waits = |price_ms, second| {
            let (price, uptime) = (Duration::from_millis(price_ms), Duration::from_secs(second));
            let turns = std::iter::from_fn(|| pace.reserve(price, uptime));
            Vec::from_iter(turns.map(|wait| wait.as_millis()))
        };
        assert_eq!(waits(500, 0), [0, 0, 0, 500, 1000]);
        assert_eq!(waits(500, 1), [500, 1000]);
        // A long rest saves no more than the burst.
        assert_eq!(waits(500, 100), [0, 0, 0, 500, 1000]);
        assert_eq!(waits(10_000, 200), [0]);
        assert_eq!([waits(1000, 207), waits(1000, 208)], [vec![], vec![1000]]);
    }
}
