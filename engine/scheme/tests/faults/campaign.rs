//! Strikes every stage of one way to sign, and counts what comes out.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Once;

use picnic_scheme::signature::rand_core::Rng;
use picnic_scheme::{Engine, Error, Signature};
use picnic_simd::fault::{self, Effect, Fault, Point, Target};

use crate::observer::{Harm, Harmless};
use crate::signer::{MESSAGES, Path, Signer};

/// What came of one fault, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// The signature is the one that no fault would have given.
    Unchanged,
    /// A check failed.
    Withheld,
    /// An index went out of range, so the call ended with no signature.
    Panicked,
    Valid,
    Invalid,
    Harmful(Harm),
}

/// A site, or the Keccak permutations that lead up to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stage {
    pub site: &'static str,
    pub in_keccak: bool,
}

/// How many faults at each stage had each outcome.
pub type Counts = BTreeMap<(Stage, Outcome), usize>;

pub struct Campaign<'a> {
    pub signer: &'a Signer<'a>,
    pub engine: &'a Engine,
    pub path: Path,
    pub removed_check: Option<&'static str>,
    /// The one site to strike, or `None` for all.
    pub only_site: Option<&'static str>,
}

impl Campaign<'_> {
    /// Plants at least `faults` faults, one to a call. They are spread evenly over the stages and
    /// effects, so that a step which runs once is struck as often as one which runs a thousand times.
    pub fn run(&self, faults: usize, rng: &mut impl Rng, counts: &mut Counts) {
        let sound = self.sign_soundly();
        let trace = fault::trace(|| drop(self.signer.sign(self.engine, self.path)));
        let mut choices = Vec::new();
        for ((stage, target), points) in points_by_stage(&trace) {
            if self.only_site.is_some_and(|site| site != stage.site) {
                continue;
            }
            let effects: &[fn(usize) -> Effect] = match target {
                Target::Step => &[|_| Effect::Skip],
                Target::Buffer | Target::Index => &[Effect::Flip, |_| Effect::Zero],
            };
            choices.extend(effects.iter().map(|effect| (stage, effect, points.clone())));
        }

        for _ in 0..faults.div_ceil(choices.len()) {
            for (stage, effect, points) in &choices {
                let fault = Fault {
                    point: points[rng.next_u32() as usize % points.len()],
                    effect: effect(rng.next_u32() as usize),
                    removed_check: self.removed_check,
                };
                let outcome = self.strike(fault, *stage, &sound);
                *counts.entry((*stage, outcome)).or_default() += 1;
            }
        }
    }

    /// The signatures without a fault, which the observers must find valid.
    fn sign_soundly(&self) -> Vec<Signature> {
        let results = self.signer.sign(self.engine, self.path);
        let signatures: Vec<_> = results.into_iter().map(Result::unwrap).collect();
        for (signature, observer) in signatures.iter().zip(&self.signer.observers) {
            assert_eq!(
                observer.judge(signature.as_ref(), None),
                Ok(Harmless::Valid)
            );
        }
        signatures
    }

    /// The worst outcome among the signatures of one call.
    fn strike(&self, fault: Fault, stage: Stage, sound: &[Signature]) -> Outcome {
        let sign = || quietly(|| self.signer.sign(self.engine, self.path));
        let Some(results) = fault::inject(fault, sign) else {
            return Outcome::Panicked;
        };
        let outcomes = (results.iter().enumerate()).map(|(item, result)| match result {
            Ok(signature) if *signature == sound[item] => Outcome::Unchanged,
            Ok(signature) => self.judge(item, signature.as_ref(), stage),
            Err(error) => {
                assert_eq!(*error, Error::Fault);
                Outcome::Withheld
            }
        });
        outcomes.max().unwrap()
    }

    fn judge(&self, item: usize, signature: &[u8], stage: Stage) -> Outcome {
        let party = stage.site.strip_prefix("tape of party ");
        let struck_tape = party.map(|party| party.parse().unwrap());
        let outcome = match self.signer.observers[item].judge(signature, struck_tape) {
            Ok(Harmless::Valid) => Outcome::Valid,
            Ok(Harmless::Invalid) => Outcome::Invalid,
            Err(harm) => return Outcome::Harmful(harm),
        };
        // So a caller that verifies each signature releases only valid ones.
        let public = self.signer.key.verifying_key();
        let verdict = Engine::best().verify(public, MESSAGES[item], signature);
        assert_eq!(verdict.is_ok(), outcome == Outcome::Valid, "{stage:?}");
        outcome
    }
}

fn points_by_stage(trace: &[Point]) -> BTreeMap<(Stage, Target), Vec<usize>> {
    let mut stages: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut site = "end of the checks";
    for (number, point) in trace.iter().enumerate().rev() {
        let in_keccak = point.site == "keccak";
        if !in_keccak {
            site = point.site;
        }
        let stage = Stage { site, in_keccak };
        stages
            .entry((stage, point.target))
            .or_default()
            .push(number);
    }
    stages
}

/// Calls `body`, and prints nothing if it panics.
fn quietly<R>(body: impl FnOnce() -> R) -> R {
    thread_local!(static IS_QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IS_QUIET.replace(false) {
                report(panic);
            }
        }));
    });
    IS_QUIET.set(true);
    let result = body();
    IS_QUIET.set(false);
    result
}
