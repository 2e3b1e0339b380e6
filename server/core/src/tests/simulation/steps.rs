//! What can happen in a history.

use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::tests::server::DAY;

pub const REPLICAS: usize = 3;
pub const KEYS: usize = 3;
pub const SNAPSHOTS: usize = 2;

#[derive(Clone, Debug)]
pub enum Step {
    Call {
        replica: usize,
        work: Work,
    },
    /// The replica dies in the work, after this many commits, and starts again.
    Crash {
        replica: usize,
        work: Work,
        commits: i64,
    },
    Restart {
        replica: usize,
    },
    /// Sets a replica's clock this far from the true time, until the next `Wait`.
    SetClock {
        replica: usize,
        error: SignedDuration,
    },
    /// Every clock is put right, and time passes.
    Wait(SignedDuration),
    Snapshot(usize),
    Rollback(usize),
}

#[derive(Clone, Debug)]
pub enum Work {
    Sign(usize),
    Disable(usize),
    Enable(usize),
    ScheduleDestruction(usize),
    CancelDestruction(usize),
    Issue,
    /// One of the certificates in the ledger.
    Revoke(Index),
    GetCrl,
    /// What a server does by itself every second.
    Upkeep,
}

pub fn history() -> impl Strategy<Value = Vec<Step>> {
    let replica = || 0..REPLICAS;
    let errors = select(vec![
        DAY * 365,
        DAY * -365,
        DAY * 2,
        DAY * -2,
        SignedDuration::ZERO,
    ]);
    let waits = select(vec![SignedDuration::from_mins(10), DAY / 12, DAY * 4]);
    let step = prop_oneof![
        30 => (replica(), work()).prop_map(|(replica, work)| Step::Call { replica, work }),
        3 => (replica(), work(), 0..2i64)
            .prop_map(|(replica, work, commits)| Step::Crash { replica, work, commits }),
        2 => replica().prop_map(|replica| Step::Restart { replica }),
        3 => (replica(), errors).prop_map(|(replica, error)| Step::SetClock { replica, error }),
        3 => waits.prop_map(Step::Wait),
        2 => (0..SNAPSHOTS).prop_map(Step::Snapshot),
        1 => (0..SNAPSHOTS).prop_map(Step::Rollback),
    ];
    prop::collection::vec(step, 1..100)
}

fn work() -> impl Strategy<Value = Work> {
    prop_oneof![
        8 => (0..KEYS).prop_map(Work::Sign),
        3 => (0..KEYS).prop_map(Work::Disable),
        3 => (0..KEYS).prop_map(Work::Enable),
        1 => (0..KEYS).prop_map(Work::ScheduleDestruction),
        1 => (0..KEYS).prop_map(Work::CancelDestruction),
        3 => Just(Work::Issue),
        3 => any::<Index>().prop_map(Work::Revoke),
        3 => Just(Work::GetCrl),
        5 => Just(Work::Upkeep),
    ]
}
