//! What callers ask for.

use std::time::Instant;

use bytes::Bytes;
use picnic_algorithms::{Algorithm, PrivateKey, PublicKey};
use tokio::sync::oneshot;

use crate::{Error, Signed, Verified};

/// Message bytes that cost as much as one permutation: hashing one message fills only one lane.
const BYTES_PER_COST: u64 = 48;
/// From this size, hashing the message is a large share of the work.
const LONG_MESSAGE: usize = 256 << 10;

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

/// Work of one class costs about the same, waits in one line and shares batches.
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
    pub(crate) deadline: Option<Instant>,
}

impl Item {
    pub(crate) fn new(request: Request, deadline: Option<Instant>) -> Self {
        // Signing hashes the message twice: for the seeds, and for the challenge.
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
            deadline,
        }
    }

    pub(crate) fn is_expired(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }

    /// A caller that has gone needs no answer.
    pub(crate) fn fail(self, error: Error) {
        match self.request {
            Request::Sign(_, reply) => drop(reply.send(Err(error))),
            Request::Verify(_, reply) => drop(reply.send(Err(error))),
        }
    }
}
