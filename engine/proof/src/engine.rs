//! The one path that every proof and verification takes.

use std::sync::Arc;

use picnic_scheme::shared::Salt;
use picnic_scheme::signature::rand_core::TryCryptoRng;
use picnic_simd::Cpu;

use crate::context::Context;
use crate::encoding::Prefix;
use crate::hash::Hasher;
use crate::progress::{Listener, Progress};
use crate::seeds::{Hedge, Secrets};
use crate::witness::Witness;
use crate::{
    Circuit, Error, Executor, Inline, Input, Level, Params, Rejection, Statement, System, Tier,
    TierError, kkw, zkb,
};

/// Makes and verifies proofs. Neither the tier nor the threads change a proof's bytes.
#[derive(Clone)]
pub struct Engine<'a> {
    cpu: Cpu,
    executor: &'a dyn Executor,
    listener: Option<Listener>,
    kkw_prover: kkw::Prover,
}

/// A new proof, and what it proves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proved {
    /// The statement, which has the outputs that the inputs gave.
    pub statement: Statement,
    /// The proof's bytes.
    pub proof: Vec<u8>,
}

impl<'a> Engine<'a> {
    /// The engine for the fastest tier of this CPU, which works on the calling thread.
    pub fn best() -> Self {
        Self::on(Cpu::best())
    }

    /// Returns an engine for `tier`.
    ///
    /// # Errors
    /// Fails if this CPU lacks the tier.
    pub fn new(tier: Tier) -> Result<Self, TierError> {
        Cpu::new(tier).map(Self::on)
    }

    fn on(cpu: Cpu) -> Self {
        Self {
            cpu,
            executor: &Inline,
            listener: None,
            kkw_prover: kkw::Prover::Merged,
        }
    }

    /// Splits the repetitions among the threads of `executor`.
    pub fn with_executor(self, executor: &'a dyn Executor) -> Self {
        Self { executor, ..self }
    }

    /// Calls `listener` now and then with the part of the work that is done, from 0 to 1.
    pub fn with_progress(self, listener: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self {
            listener: Some(Arc::new(listener)),
            ..self
        }
    }

    /// Has KKW's prover run its two phases one after the other. The proof is the same.
    #[cfg(feature = "two-phase")]
    pub fn with_two_phases(self) -> Self {
        Self {
            kkw_prover: kkw::Prover::TwoPhase,
            ..self
        }
    }

    /// Runs `circuit` on `inputs`, and proves knowledge of the secret ones. The seeds are hedged
    /// with the operating system's random source.
    ///
    /// # Errors
    /// Fails if the inputs do not fit the circuit, the random source fails, or the check of the new
    /// proof fails.
    pub fn prove(
        &self,
        params: Params,
        circuit: &Circuit,
        inputs: &[Input],
        context: &[u8],
    ) -> Result<Proved, Error> {
        self.prove_with_rng(params, circuit, inputs, context, &mut getrandom::SysRng)
    }

    /// As [`Engine::prove`], with randomness from `rng`.
    ///
    /// # Errors
    /// Fails as [`Engine::prove`] does.
    pub fn prove_with_rng<R: TryCryptoRng + ?Sized>(
        &self,
        params: Params,
        circuit: &Circuit,
        inputs: &[Input],
        context: &[u8],
        rng: &mut R,
    ) -> Result<Proved, Error> {
        Cpu::scrubbed(|| {
            self.prove_hedged(params, circuit, inputs, context, Hedge::draw(params, rng)?)
        })
    }

    /// Verifies a proof in any system, at the `required` level or above. Returns which they are.
    ///
    /// # Errors
    /// Fails unless `proof` is a proof of exactly this statement.
    pub fn verify(
        &self,
        statement: &Statement,
        required: Level,
        proof: &[u8],
    ) -> Result<Params, Rejection> {
        let Prefix {
            params,
            challenge,
            salt,
            body,
        } = Prefix::read(proof)?;
        if params.level < required {
            return Err(Rejection::Level {
                found: params.level,
                required,
            });
        }
        let hasher = Hasher {
            cpu: self.cpu,
            params,
        };
        let context = Arc::new(self.context(
            hasher,
            statement.clone(),
            statement.digest(hasher),
            salt,
            params.repetitions(),
        ));
        let recomputed = match params.system {
            System::Kkw => kkw::recompute_challenge(&context, challenge, body, self.executor),
            System::ZkbPlusPlus | System::ZkBoo => {
                zkb::recompute_challenge(&context, challenge, body, self.executor)
            }
        }?;
        match recomputed == challenge {
            true => Ok(params),
            false => Err(Rejection::Wrong),
        }
    }

    /// Not generic, so that the provers are compiled once, and in this crate.
    fn prove_hedged(
        &self,
        params: Params,
        circuit: &Circuit,
        inputs: &[Input],
        user_context: &[u8],
        hedge: Hedge,
    ) -> Result<Proved, Error> {
        let (context, secrets) = self.begin(params, circuit, inputs, user_context, hedge)?;
        let statement = context.statement.clone();
        Ok(Proved {
            statement,
            proof: self.finish(context, &secrets)?,
        })
    }

    /// Runs the circuit in the clear, and derives the salt and the root seed.
    pub(crate) fn begin(
        &self,
        params: Params,
        circuit: &Circuit,
        inputs: &[Input],
        user_context: &[u8],
        hedge: Hedge,
    ) -> Result<(Context, Secrets), Error> {
        let (witness, statement) = Witness::new(circuit, inputs, user_context)?;
        let hasher = Hasher {
            cpu: self.cpu,
            params,
        };
        let digest = statement.digest(hasher);
        let root = hedge.derive(hasher, &digest, &witness.secret);
        let runs = match params.system {
            System::Kkw => params.repetitions() + params.opened(),
            System::ZkbPlusPlus | System::ZkBoo => params.repetitions(),
        };
        let context = self.context(hasher, statement, digest, root.salt, runs);
        Ok((
            context,
            Secrets {
                witness: Arc::new(witness),
                root,
                hedge,
            },
        ))
    }

    pub(crate) fn finish(&self, context: Context, secrets: &Secrets) -> Result<Vec<u8>, Error> {
        let context = Arc::new(context);
        match context.params().system {
            System::Kkw => kkw::prove(&context, secrets, self.kkw_prover, self.executor),
            System::ZkbPlusPlus | System::ZkBoo => zkb::prove(&context, secrets, self.executor),
        }
    }

    /// `runs` is the number of repetitions that will go through the circuit.
    fn context(
        &self,
        hasher: Hasher,
        statement: Statement,
        statement_digest: Vec<u8>,
        salt: Salt,
        runs: usize,
    ) -> Context {
        let blocks = statement.circuit().program().blocks().len();
        Context {
            hasher,
            statement,
            statement_digest,
            salt,
            progress: Progress::new(self.listener.clone(), blocks * runs),
        }
    }
}
