//! Whether to trust a card: the checks on its work, and its quarantine.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use picnic_algorithms::{Algorithm, Engine, Error};
use picnic_scheduler::{Device, SignWork};

use crate::attempt::{Attempt, Outcome, Share};
use crate::fault::mismatch;
use crate::frame::Start;
use crate::link::lock;
use crate::self_test::{self, Tested};
use crate::{CardSpec, Fault, FaultKind, Link, OpenError, Transport};

const SAMPLE_INTERVAL: u64 = 32;
const MAX_RETRY_DOUBLINGS: u32 = 5;

/// How a card's work is checked before release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verification {
    /// Two engines compute each repetition and must agree, beside [`Verification::Sampled`]. With
    /// only one engine ready, it computes each twice, beside [`Verification::Always`].
    Twice,
    /// Every signature is verified in full.
    Always,
    /// The first is, and then one in 32.
    Sampled,
    /// None is.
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
    /// Jobs that it has answered, self-tests aside. A job that runs twice counts twice.
    pub jobs: u64,
    /// The cycles that it spent on them.
    pub cycles: u64,
    /// Faults that quarantined it, in the order of [`FaultKind::ALL`].
    pub faults: [u64; 4],
}

type Connect = dyn Fn() -> Result<Transport, OpenError> + Send + Sync;

/// A card in service.
pub struct Card {
    spec: CardSpec,
    connect: Box<Connect>,
    engine: Engine,
    settings: Settings,
    /// Those that could have been sampled.
    signatures: AtomicU64,
    state: Mutex<State>,
    this: Weak<Self>,
}

struct State {
    tested: Option<Tested>,
    report: Report,
    stopped: bool,
    /// The other cards of its level.
    partners: Vec<Weak<Card>>,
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
        let location = spec.clone();
        Self::open_through(move || location.connect(), spec, engine, settings)
    }

    /// As [`Card::open`], with a transport that the configuration cannot name.
    ///
    /// # Errors
    /// Fails as [`Card::open`] does.
    pub fn open_through(
        connect: impl Fn() -> Result<Transport, OpenError> + Send + Sync + 'static,
        spec: CardSpec,
        engine: Engine,
        settings: Settings,
    ) -> Result<Arc<Self>, OpenError> {
        let tested = self_test::open(connect()?, spec.level, &engine)?;
        let report = Report {
            engines: tested.link.engines,
            ..Report::default()
        };
        let state = Mutex::new(State {
            tested: Some(tested),
            report,
            stopped: false,
            partners: Vec::new(),
        });
        Ok(Arc::new_cyclic(|this| Self {
            spec,
            connect: Box::new(connect),
            engine,
            settings,
            signatures: AtomicU64::new(0),
            state,
            this: this.clone(),
        }))
    }

    /// Lets the cards of each level compute each other's jobs a second time.
    pub fn pair(cards: &[Arc<Self>]) {
        for card in cards {
            let others = cards.iter().filter(|other| !Arc::ptr_eq(card, other));
            let partners = others.filter(|other| other.spec.level == card.spec.level);
            lock(&card.state).partners = partners.map(Arc::downgrade).collect();
        }
    }

    /// How the configuration names it.
    pub fn spec(&self) -> &CardSpec {
        &self.spec
    }

    /// Its state and counts.
    pub fn report(&self) -> Report {
        lock(&self.state).report.clone()
    }

    fn tested(&self) -> Option<Tested> {
        lock(&self.state).tested.clone()
    }

    /// The ready partner that has the fewest jobs before ours.
    fn partner(&self) -> Option<(Arc<Self>, Tested)> {
        let partners = lock(&self.state).partners.clone();
        let ready = partners.iter().filter_map(|partner| {
            let partner = partner.upgrade()?;
            let tested = partner.tested()?;
            Some((tested.link.backlog()?, (partner, tested)))
        });
        let least_busy = ready.min_by_key(|&(backlog, _)| backlog);
        least_busy.map(|(_, partner)| partner)
    }

    fn share<'a>(&self, tested: &'a Tested, starts: &'a [Start]) -> Share<'a> {
        let by_default = self_test::default_timeout(tested.elapsed);
        Share {
            link: &tested.link,
            starts,
            timeout: self.settings.timeout.unwrap_or(by_default),
        }
    }

    /// Signs with each of `cards` running the job from each of `starts`, and quarantines those that
    /// are at fault.
    fn sign_on(
        &self,
        cards: &[(&Self, &Tested)],
        starts: &[Start],
        verifies: &dyn Fn() -> bool,
        work: &SignWork,
    ) -> Option<Vec<u8>> {
        let shares: Vec<_> = (cards.iter())
            .map(|(card, tested)| card.share(tested, starts))
            .collect();
        let attempt = Attempt::new(&shares, self.engine.tier());
        let signed = self.engine.sign_on(&attempt, &work.key, &work.message);
        let outcomes = attempt.into_outcomes();

        // Without outcomes, the host failed before it made the job.
        let mut agreed = !outcomes.is_empty();
        for ((card, tested), outcome) in cards.iter().zip(outcomes) {
            lock(&card.state).report.count(&outcome);
            if let Some(fault) = outcome.fault {
                card.quarantine(Some(&tested.link), fault);
                agreed = false;
            }
        }
        if !agreed {
            return None;
        }

        // Every card gave the same answer, so what is wrong with it is wrong with them all.
        let condemn = |detail| {
            for (card, tested) in cards {
                card.quarantine(Some(&tested.link), mismatch(detail));
            }
            None
        };
        let signature = match signed {
            Err(Error::Fault) => return condemn("an opened repetition was wrong"),
            Err(_) => return None,
            Ok(signature) => signature,
        };
        if verifies() && !(self.engine).verify(&work.key.public_key(), &work.message, &signature) {
            return condemn("a signature did not verify");
        }
        // Another job may have shown a card to be faulty meanwhile.
        for (card, tested) in cards {
            if let Err(fault) = tested.link.check() {
                card.quarantine(Some(&tested.link), fault);
                return None;
            }
        }
        Some(signature)
    }

    /// True for the first call, and then for one in 32.
    fn takes_sample(&self) -> bool {
        let earlier = self.signatures.fetch_add(1, Ordering::Relaxed);
        earlier.is_multiple_of(SAMPLE_INTERVAL)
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
            let test = |transport| self_test::open(transport, card.spec.level, &card.engine);
            match (card.connect)().and_then(test) {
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
    fn count(&mut self, outcome: &Outcome) {
        self.jobs += outcome.jobs;
        self.cycles += outcome.cycles;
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
        // Two partners under load each run the other's jobs too, so it is the same for them.
        let runs = match self.settings.verification {
            Verification::Twice => 2,
            Verification::Always | Verification::Sampled | Verification::Never => 1,
        };
        let state = lock(&self.state);
        state.tested.as_ref().map(|tested| runs * tested.elapsed)
    }

    fn sign(&self, work: &SignWork) -> Option<Vec<u8>> {
        use Start::{First, Second};

        let tested = (self.tested()).filter(|_| work.key.algorithm() == self.algorithm())?;
        let alone = [(self, &tested)];
        let sampled = &|| self.takes_sample();
        match self.settings.verification {
            Verification::Always => self.sign_on(&alone, &[First], &|| true, work),
            Verification::Sampled => self.sign_on(&alone, &[First], sampled, work),
            Verification::Never => self.sign_on(&alone, &[First], &|| false, work),
            Verification::Twice if tested.link.can_rotate => {
                self.sign_on(&alone, &[First, Second], sampled, work)
            }
            Verification::Twice => match self.partner() {
                Some((partner, theirs)) => {
                    let both = [(self, &tested), (&*partner, &theirs)];
                    self.sign_on(&both, &[First], sampled, work)
                }
                // A lasting fault would give the same wrong answer twice.
                None => self.sign_on(&alone, &[First, First], &|| true, work),
            },
        }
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
