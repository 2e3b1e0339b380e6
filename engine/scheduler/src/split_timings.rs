//! Whether idle workers should help with a lone request.
//!
//! That depends on how soon the host wakes a thread, which can be 5 µs or 500. So each class of work
//! is timed both ways, and gets the way that has been faster.

use std::collections::BTreeMap;

use crate::work::Class;

/// One request in so many goes the slower way, to see whether it still is.
const TRIAL_INTERVAL: u64 = 64;
/// Each way is tried this often before either is preferred. The first try finds the caches cold.
const FIRST_TRIALS: u64 = 3;
/// Help takes another core, so it must save more than the timings' noise.
const MOST_TIME_WITH_HELP: f64 = 0.95;

#[derive(Default)]
pub(crate) struct SplitTimings(BTreeMap<Class, Timings>);

#[derive(Default)]
struct Timings {
    requests: u64,
    alone: Timing,
    helped: Timing,
}

#[derive(Default)]
struct Timing {
    samples: u64,
    seconds_per_cost: f64,
}

impl SplitTimings {
    /// Decides for the next lone request of `class`.
    pub(crate) fn wants_help(&mut self, class: Class) -> bool {
        let Timings {
            requests,
            alone,
            helped,
        } = self.0.entry(class).or_default();
        *requests += 1;
        if helped.samples < FIRST_TRIALS || alone.samples < FIRST_TRIALS {
            return helped.samples < FIRST_TRIALS;
        }
        let is_faster = helped.seconds_per_cost < MOST_TIME_WITH_HELP * alone.seconds_per_cost;
        is_faster != requests.is_multiple_of(TRIAL_INTERVAL)
    }

    /// A disturbance only ever adds time, so a faster request counts for more than a slower one.
    pub(crate) fn record(&mut self, class: Class, was_helped: bool, seconds_per_cost: f64) {
        let Timings { alone, helped, .. } = self.0.entry(class).or_default();
        let timing = if was_helped { helped } else { alone };
        timing.samples += 1;
        if timing.samples == 1 {
            timing.seconds_per_cost = seconds_per_cost;
        }
        let change = seconds_per_cost.min(2.0 * timing.seconds_per_cost) - timing.seconds_per_cost;
        timing.seconds_per_cost += change * if change < 0.0 { 0.5 } else { 0.25 };
    }
}

#[cfg(test)]
mod tests {
    use picnic_algorithms::Algorithm;

    use super::*;
    use crate::Operation;

    /// How many of 640 requests get help, when that takes `with_help` of the time.
    fn helped(timings: &mut SplitTimings, operation: Operation, with_help: f64) -> usize {
        let class = Class {
            algorithm: Algorithm::Ed25519,
            operation,
            long_message: false,
        };
        let gets_help = |_: &u32| {
            let wanted = timings.wants_help(class);
            timings.record(class, wanted, if wanted { with_help } else { 1.0 });
            wanted
        };
        (0..640).filter(gets_help).count()
    }

    #[test]
    fn each_class_gets_help_only_while_that_is_faster() {
        let mut timings = SplitTimings::default();
        assert_eq!(helped(&mut timings, Operation::Sign, 1.25), 3 + 10);
        assert_eq!(helped(&mut timings, Operation::Verify, 0.7), 640 - 3 - 10);
        assert_eq!(helped(&mut timings, Operation::Sign, 1.0), 10);
        assert!(helped(&mut timings, Operation::Sign, 0.7) > 500);
        assert!(helped(&mut timings, Operation::Verify, 1.25) < 20);
    }
}
