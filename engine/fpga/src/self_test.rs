//! The known-answer job that a card passes before it signs.

use std::sync::Arc;
use std::time::Duration;

use picnic_algorithms::Engine;

use crate::attempt::{Attempt, mismatch};
use crate::{CardSpec, Link, OpenError};

const SELF_TEST_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(crate) struct Tested {
    pub(crate) link: Arc<Link>,
    pub(crate) elapsed: Duration,
}

pub(crate) fn connect_and_test(spec: &CardSpec, engine: &Engine) -> Result<Tested, OpenError> {
    let link = Link::open(spec.connect()?, spec.level)?;
    let attempt = Attempt::new(&link, SELF_TEST_TIMEOUT);
    let passed = engine.self_test_on(&attempt, spec.level.algorithm());
    attempt
        .outcome
        .take()
        .transpose()
        .map_err(OpenError::SelfTest)?;
    if !passed {
        return Err(OpenError::SelfTest(mismatch("its answer was wrong")));
    }
    let elapsed = attempt.elapsed.get();
    Ok(Tested {
        link: Arc::new(link),
        elapsed,
    })
}
