//! One signature's job: running it on one or two cards, and comparing their answers.

use std::cell::{Cell, LazyCell, RefCell};
use std::time::{Duration, Instant};

use picnic_algorithms::Tier;
use picnic_scheme::offload::{Accelerator, Job};
use zeroize::Zeroize;

use crate::fault::mismatch;
use crate::frame::{Reply, Start};
use crate::{Fault, Link};

/// A card's reply to each run.
type Answer = Result<Vec<Reply>, Fault>;

/// One card's part in an attempt.
pub(crate) struct Share<'a> {
    pub(crate) link: &'a Link,
    /// The job runs once for each.
    pub(crate) starts: &'a [Start],
    pub(crate) timeout: Duration,
}

/// What became of a [`Share`].
pub(crate) struct Outcome {
    pub(crate) jobs: u64,
    pub(crate) cycles: u64,
    /// This card's own, and never its partner's.
    pub(crate) fault: Option<Fault>,
}

/// Gives the signer an answer only if every run gave the same.
pub(crate) struct Attempt<'a> {
    shares: &'a [Share<'a>],
    /// For the host to settle a disagreement on.
    tier: Tier,
    outcomes: RefCell<Vec<Outcome>>,
    elapsed: Cell<Duration>,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(shares: &'a [Share<'a>], tier: Tier) -> Self {
        Self {
            shares,
            tier,
            outcomes: RefCell::default(),
            elapsed: Cell::default(),
        }
    }

    /// How long the cards took over all the runs.
    pub(crate) fn elapsed(&self) -> Duration {
        self.elapsed.get()
    }

    /// One for each share, or none if the signer made no job.
    pub(crate) fn into_outcomes(self) -> Vec<Outcome> {
        self.outcomes.into_inner()
    }

    /// Every card has the job before any is waited for, so that they work side by side.
    fn run(&self, job: &Job) -> Vec<Answer> {
        let start = Instant::now();
        let submitted: Vec<_> = (self.shares.iter())
            .map(|share| share.link.submit(job, share.starts))
            .collect();
        let answers = (submitted.into_iter().zip(self.shares))
            .map(|(submitted, share)| submitted?.wait(share.timeout))
            .collect();
        self.elapsed.set(start.elapsed());
        answers
    }

    /// Blames each card that answered, and not as the host does.
    fn settle(&self, job: &Job, answers: &[Answer], outcomes: &mut [Outcome]) {
        let expected = LazyCell::new(|| on_host(self.tier, job));
        for (answer, outcome) in answers.iter().zip(outcomes) {
            let Ok(replies) = answer else { continue };
            if !all_are(&replies[0].digests, &replies[1..]) {
                outcome.fault = Some(mismatch("two runs of a job gave different answers"));
            } else if !(*expected)
                .as_ref()
                .is_some_and(|right| all_are(right, replies))
            {
                outcome.fault = Some(mismatch(
                    "its partner and the CPU did not confirm its answer",
                ));
            }
        }
    }
}

impl Accelerator for Attempt<'_> {
    fn commit(&self, job: &Job) -> Option<Vec<u8>> {
        let mut answers = self.run(job);
        let mut outcomes = self.outcomes.borrow_mut();
        *outcomes = answers.iter().map(Outcome::of).collect();

        let mut replies = answers.iter().flatten().flatten();
        let first = replies.next()?;
        if answers.iter().any(Result::is_err) || !all_are(&first.digests, replies) {
            self.settle(job, &answers, &mut outcomes);
            // A faulty digest can hold secret bits.
            for reply in answers.iter_mut().flatten().flatten() {
                reply.digests.zeroize();
            }
            return None;
        }
        Some(answers.swap_remove(0).ok()?.swap_remove(0).digests)
    }
}

impl Outcome {
    fn of(answer: &Answer) -> Self {
        let replies = answer.as_deref().unwrap_or_default();
        Self {
            jobs: replies.len() as u64,
            cycles: replies.iter().map(|reply| u64::from(reply.cycles)).sum(),
            fault: answer.as_ref().err().cloned(),
        }
    }
}

/// The digests that a card should give.
pub(crate) fn on_host(tier: Tier, job: &Job) -> Option<Vec<u8>> {
    picnic_scheme::Engine::new(tier).ok()?.commit(job)
}

/// Its time does not tell where a reply differs, since a faulty digest can hold secret bits.
fn all_are<'a>(digests: &[u8], replies: impl IntoIterator<Item = &'a Reply>) -> bool {
    replies.into_iter().all(|reply| {
        let pairs = digests.iter().zip(&reply.digests);
        let differences = pairs.fold(0, |sum, (a, b)| sum | (a ^ b));
        std::hint::black_box(differences) == 0 && digests.len() == reply.digests.len()
    })
}
