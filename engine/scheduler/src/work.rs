//! What callers ask for.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use picnic_algorithms::{Algorithm, PrivateKey, PublicKey};
use tokio::sync::oneshot;

use crate::{Error, Signed, Verified};

/// Message bytes that cost as much as one permutation: hashing one message fills only one lane.
const BYTES_PER_COST: u64 = 48;
/// From this size, hashing the message is a large share of the work.
const LONG_MESSAGE: usize = 256 << 10;
/// Bounds how long the proofs of one batch keep a worker from other classes: some 20 ms. Long
/// messages come on top, since they are hashed side by side and gain the most from a full batch.
pub(crate) const MAX_BATCH_COST: u64 = 160_000;

/// A message to sign.
pub struct SignWork {
    /// The key to sign with.
    pub key: PrivateKey,
    /// The message.
    pub message: Bytes,
}

/// A signature to check.
pub struct VerifyWork {
    /// The key to check against.
    pub key: PublicKey,
    /// The message.
    pub message: Bytes,
    /// The signature.
    pub signature: Bytes,
}

/// Whose work an item is, and on what terms it waits.
#[derive(Clone, Default)]
pub struct JobOptions {
    /// Tenants get equal shares of the workers' time, and of the queue's room.
    pub tenant: Arc<str>,
    /// When its result stops being of use.
    pub deadline: Option<Instant>,
    /// When it may be refused.
    pub admission: Admission,
    /// The [`Algorithm::cost`] of what the caller will queue once this item is done. Later arrivals
    /// count that as time which is already taken.
    pub later_cost: u64,
}

/// When an item may be refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Admission {
    /// When the queue is full, or too long for its deadline.
    #[default]
    Single,
    /// When the queue is too long for its deadline. It stands for its whole batch.
    FirstOfBatch,
    /// Never, since it continues a request that was admitted.
    Admitted,
}

/// The kind of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operation {
    /// Signing.
    Sign,
    /// Verifying.
    Verify,
}

/// Why admitted work never reached a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dropped {
    /// Its deadline passed.
    Expired,
    /// Its caller went away.
    Cancelled,
}

pub(crate) type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub(crate) enum Request {
    Sign(SignWork, Reply<Signed>),
    Verify(VerifyWork, Reply<Verified>),
}

/// Work of one class costs about the same, and shares batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    pub(crate) algorithm: Algorithm,
    pub(crate) operation: Operation,
    pub(crate) long_message: bool,
}

impl Class {
    /// Of one item with a short message.
    pub(crate) fn cost(self) -> u64 {
        match self.operation {
            Operation::Sign => self.algorithm.cost(),
            Operation::Verify => self.algorithm.verification_cost(),
        }
    }

    /// Whether one batch can keep a worker for much longer than [`MAX_BATCH_COST`].
    pub(crate) fn is_slow(self) -> bool {
        self.long_message || self.cost() > MAX_BATCH_COST
    }

    /// Whether it is left to the workers, while signatures of `reserved` algorithms wait for devices.
    pub(crate) fn is_for_workers(self, reserved: &[Algorithm]) -> bool {
        !reserved.iter().any(|&algorithm| self.signs_with(algorithm))
    }

    pub(crate) fn signs_with(self, algorithm: Algorithm) -> bool {
        (self.algorithm, self.operation) == (algorithm, Operation::Sign)
    }
}

pub(crate) struct Item {
    pub(crate) request: Request,
    pub(crate) class: Class,
    pub(crate) bytes: usize,
    pub(crate) cost: u64,
    pub(crate) arrived: Instant,
    pub(crate) options: JobOptions,
}

impl Item {
    pub(crate) fn new(request: Request, options: JobOptions) -> Self {
        // Signing reads the message twice: for the seeds, and for the challenge beside their check.
        let (algorithm, operation, message, signature, passes) = match &request {
            Request::Sign(work, _) => (
                work.key.algorithm(),
                Operation::Sign,
                work.message.len(),
                0,
                2,
            ),
            Request::Verify(work, _) => (
                work.key.algorithm(),
                Operation::Verify,
                work.message.len(),
                work.signature.len(),
                1,
            ),
        };
        let class = Class {
            algorithm,
            operation,
            long_message: message >= LONG_MESSAGE,
        };
        Self {
            request,
            class,
            bytes: message + signature,
            cost: class.cost() + passes * message as u64 / BYTES_PER_COST,
            arrived: Instant::now(),
            options,
        }
    }

    pub(crate) fn reserved_cost(&self) -> u64 {
        self.cost + self.options.later_cost
    }

    pub(crate) fn is_expired(&self, now: Instant) -> bool {
        self.options
            .deadline
            .is_some_and(|deadline| deadline <= now)
    }

    /// A caller that has gone needs no answer.
    pub(crate) fn fail(self, error: Error) {
        match self.request {
            Request::Sign(_, reply) => drop(reply.send(Err(error))),
            Request::Verify(_, reply) => drop(reply.send(Err(error))),
        }
    }
}
