//! The proof of Katz, Kolesnikov and Wang, as in figures 1 and 6 of Liu et al., "Improving MPCitH
//! with Preprocessing: Mask Is All You Need".
//!
//! Every wire has a random *mask*, of which each party holds a share, and a *masked value* that all
//! of them know. *Preprocessing* needs no secret, and gives each AND gate shares of the product of
//! its inputs' masks. In the *online* phase each party broadcasts one bit for each AND gate. The
//! challenge opens the online phase of a few repetitions, each with one party hidden, and the
//! preprocessing of all the others.

mod challenge;
mod encoding;
mod gates;
mod merged;
mod online;
mod open;
mod preprocessing;
mod prover;
mod trees;
#[cfg(feature = "two-phase")]
mod two_phase;
mod verifier;
mod views;

pub(crate) use prover::{Prover, prove};
pub(crate) use verifier::recompute_challenge;

use crate::System;
use crate::lanes::Table;

const PARTIES: usize = System::Kkw.parties();
/// The party whose helper bits are the auxiliary bits, and not its tape's.
const LAST: usize = PARTIES - 1;

/// The two commitments of each repetition of a group.
struct Commitments {
    /// To the parties' seeds and the auxiliary bits.
    preprocessing: Table,
    /// To the masked secret and all that the parties broadcast.
    online: Table,
}

impl Commitments {
    fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.preprocessing.iter().zip(self.online.iter())
    }
}
