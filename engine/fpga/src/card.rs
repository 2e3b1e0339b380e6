//! Whether to trust a card: the checks on its work, and its quarantine.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use picnic_algorithms::{Algorithm, Engine, Error};
use picnic_scheduler::{Device, SignWork};

use crate::attempt::{Attempt, mismatch};
use crate::link::lock;
use crate::self_test::{Tested, connect_and_test};
use crate::{CardSpec, Fault, FaultKind, Link, OpenError};

const MIN_TIMEOUT: Duration = Duration::from_secs(2);
const TIMEOUT_IN_SELF_TESTS: u32 = 20;
const SAMPLE_INTERVAL: u64 = 32;
const MAX_RETRY_DOUBLINGS: u32 = 5;

/// Which of a card's signatures are verified in full before release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verification {
    /// Every one.
    Always,
    /// The first, and then one in 32.
    Sampled,
    /// None.
    Never,
}

/// How cards are run.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// On top of the check of the opened repetitions, which is always made.
    pub verification: Verification,
    /// For one job. By default 20 times the self-test's, and at least 2 seconds.
    pub timeout: Option<Duration>,
    /// Until a card whose link failed is tested again. It doubles while the test fails.
    pub retry: Duration,
}

/// A card's state and counts.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Why it takes no work, if it does not.
    pub quarantine: Option<Fault>,
    /// Its number of engines.
    pub engines: u32,
    /// Jobs that it has answered, self-tests aside.
    pub jobs: u64,
    /// The cycles that it spent on them.
    pub cycles: u64,
    /// Faults that quarantined it, in the order of [`FaultKind::ALL`].
    pub faults: [u64; 4],
}

/// A card in service.
pub struct Card {
    spec: CardSpec,
    engine: Engine,
    settings: Settings,
    state: Mutex<State>,
    this: Weak<Self>,
}

struct State {
    tested: Option<Tested>,
    report: Report,
    stopped: bool,
}

impl Card {
    /// Opens a card and tests it.
    ///
    /// # Errors
    /// Fails if the card is not the one described, or fails its known-answer job.
    pub fn open(
        spec: CardSpec,
        engine: Engine,
        settings: Settings,
    ) -> Result<Arc<Self>, OpenError> {
        let tested = connect_and_test(&spec, &engine)?;
        let report = Report {
            engines: tested.link.engines,
            ..Report::default()
        };
        let state = Mutex::new(State {
            tested: Some(tested),
            report,
            stopped: false,
        });
        Ok(Arc::new_cyclic(|this| Self {
            spec,
            engine,
            settings,
            state,
            this: this.clone(),
        }))
    }

    /// How the configuration names it.
    pub fn spec(&self) -> &CardSpec {
        &self.spec
    }

    /// Its state and counts.
    pub fn report(&self) -> Report {
        lock(&self.state).report.clone()
    }

    /// Returns `None` for a failure that is not the card's.
    fn sign_checked(&self, tested: &Tested, work: &SignWork) -> Result<Option<Vec<u8>>, Fault> {
        let by_default = (TIMEOUT_IN_SELF_TESTS * tested.elapsed).max(MIN_TIMEOUT);
        let attempt = Attempt::new(&tested.link, self.settings.timeout.unwrap_or(by_default));
        let signed = self.engine.sign_on(&attempt, &work.key, &work.message);
        let Some(cycles) = attempt.outcome.take().transpose()? else {
            return Ok(None);
        };

        let number = lock(&self.state).report.count_job(cycles);
        let verify = match self.settings.verification {
            Verification::Always => true,
            Verification::Sampled => number % SAMPLE_INTERVAL == 1,
            Verification::Never => false,
        };
        let signature = match signed {
            Err(Error::Fault) => return Err(mismatch("an opened repetition was wrong")),
            Err(_) => return Ok(None),
            Ok(signature) => signature,
        };
        if verify
            && !self
                .engine
                .verify(&work.key.public_key(), &work.message, &signature)
        {
            return Err(mismatch("a signature did not verify"));
        }
        // Another job may have shown the card to be faulty meanwhile.
        tested.link.check().map(|()| Some(signature))
    }

    /// A card that computed a wrong result can pass its self-test, so it is not tried again.
    fn quarantine(&self, link: Option<&Arc<Link>>, fault: Fault) {
        let mut state = lock(&self.state);
        let is_current = |tested: &Tested| link.is_some_and(|link| Arc::ptr_eq(link, &tested.link));
        let for_good = fault.kind == FaultKind::Mismatch;
        if state.is_final() || !(for_good || state.tested.as_ref().is_some_and(is_current)) {
            return;
        }
        let tested = state.tested.take();
        state.report.faults[fault.kind as usize] += 1;
        state.report.quarantine = Some(fault.clone());
        drop(state);

        tracing::error!(card = %self.spec, kind = fault.kind.name(), %fault, for_good, "quarantined a card");
        tested.inspect(|tested| tested.link.end(fault));
        if !for_good {
            let this = self.this.clone();
            let delay = self.settings.retry;
            let thread = std::thread::Builder::new().name("picnic-recover".to_owned());
            if let Err(error) = thread.spawn(move || Self::recover(&this, delay)) {
                tracing::error!(card = %self.spec, %error, "the card will not be tested again");
            }
        }
    }

    fn recover(this: &Weak<Self>, delay: Duration) {
        for attempt in 0.. {
            std::thread::sleep(delay * (1 << attempt.min(MAX_RETRY_DOUBLINGS)));
            let Some(card) = this.upgrade().filter(|card| !lock(&card.state).is_final()) else {
                return;
            };
            match connect_and_test(&card.spec, &card.engine) {
                Ok(tested) => {
                    let mut state = lock(&card.state);
                    if !state.is_final() {
                        state.report.quarantine = None;
                        state.report.engines = tested.link.engines;
                        state.tested = Some(tested);
                        tracing::info!(card = %card.spec, "a card is back in service");
                    }
                    return;
                }
                Err(OpenError::SelfTest(fault)) if fault.kind == FaultKind::Mismatch => {
                    return card.quarantine(None, fault);
                }
                Err(error) => tracing::warn!(card = %card.spec, %error, "a card stays quarantined"),
            }
        }
    }
}

impl Report {
    /// Returns the job's number, from 1.
    fn count_job(&mut self, cycles: u32) -> u64 {
        self.cycles += u64::from(cycles);
        self.jobs += 1;
        self.jobs
    }
}

impl State {
    fn is_final(&self) -> bool {
        self.stopped || self.report.faults[FaultKind::Mismatch as usize] > 0
    }
}

impl Device for Card {
    fn algorithm(&self) -> Algorithm {
        self.spec.level.algorithm()
    }

    fn ready(&self) -> Option<Duration> {
        lock(&self.state)
            .tested
            .as_ref()
            .map(|tested| tested.elapsed)
    }

    fn sign(&self, work: &SignWork) -> Option<Vec<u8>> {
        let tested = lock(&self.state).tested.clone();
        let tested = tested.filter(|_| work.key.algorithm() == self.algorithm())?;
        self.sign_checked(&tested, work).unwrap_or_else(|fault| {
            self.quarantine(Some(&tested.link), fault);
            None
        })
    }

    fn stop(&self) {
        let mut state = lock(&self.state);
        state.stopped = true;
        let tested = state.tested.take();
        drop(state);
        tested.inspect(|tested| {
            tested
                .link
                .end(FaultKind::Link.because("the server is stopping"))
        });
    }
}
