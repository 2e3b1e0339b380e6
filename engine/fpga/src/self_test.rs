//! The known-answer job that a card passes before it signs.

use std::sync::Arc;
use std::time::Duration;

use picnic_algorithms::Engine;

use crate::attempt::{Attempt, Share};
use crate::fault::mismatch;
use crate::frame::Start;
use crate::{Fault, Level, Link, OpenError, Transport};

const SELF_TEST_TIMEOUT: Duration = Duration::from_secs(120);
const MIN_TIMEOUT: Duration = Duration::from_secs(2);
const TIMEOUT_IN_SELF_TESTS: u32 = 20;

#[derive(Clone)]
pub(crate) struct Tested {
    pub(crate) link: Arc<Link>,
    /// For one run of the job.
    pub(crate) elapsed: Duration,
}

/// Brings up a card and tests it.
pub(crate) fn open(
    transport: Transport,
    level: Level,
    engine: &Engine,
) -> Result<Tested, OpenError> {
    let link = Link::open(transport, level)?;
    let elapsed = run(&link, level, engine).map_err(OpenError::SelfTest)?;
    Ok(Tested {
        link: Arc::new(link),
        elapsed,
    })
}

/// Runs the job from each engine that the card can start at, and returns the time of one run.
pub(crate) fn run(link: &Link, level: Level, engine: &Engine) -> Result<Duration, Fault> {
    let starts = starts(link);
    let shares = [Share {
        link,
        starts,
        timeout: SELF_TEST_TIMEOUT,
    }];
    let attempt = Attempt::new(&shares, engine.tier());
    let passed = engine.self_test_on(&attempt, level.algorithm());
    let elapsed = attempt.elapsed() / starts.len() as u32;
    match attempt.into_outcomes().pop().and_then(|one| one.fault) {
        Some(fault) => Err(fault),
        None if passed => Ok(elapsed),
        None => Err(mismatch("its answer was wrong")),
    }
}

/// How long any job may take, if the self-test took `elapsed`.
pub(crate) fn default_timeout(elapsed: Duration) -> Duration {
    (TIMEOUT_IN_SELF_TESTS * elapsed).max(MIN_TIMEOUT)
}

pub(crate) fn starts(link: &Link) -> &'static [Start] {
    if link.can_rotate {
        &[Start::First, Start::Second]
    } else {
        &[Start::First]
    }
}
