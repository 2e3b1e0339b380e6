//! A limited quantity that no caller can use up.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;

/// Who holds a part of a budget.
#[derive(Clone)]
pub(crate) struct Holder {
    pub identity: Arc<str>,
    /// Callers often share an identity, and one that is stuck should not stop the others.
    pub connection: u64,
}

/// How much a caller needs what it asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// Its call fails without it.
    Required,
    /// It only lets a batch work ahead of its reader.
    ReadAhead,
}

pub(super) struct Budget {
    pub limit: u64,
    pub used: u64,
    by_identity: HashMap<Arc<str>, u64>,
    by_connection: HashMap<u64, u64>,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            used: 0,
            by_identity: HashMap::new(),
            by_connection: HashMap::new(),
        }
    }

    pub fn held_by(&self, identity: &str) -> u64 {
        self.by_identity.get(identity).copied().unwrap_or(0)
    }

    /// The more a caller holds, the more it must leave free. A lone one gets about six sevenths of
    /// the limit, and just over half for reading ahead.
    ///
    /// What it leaves grows with the square root of what it holds. Were that in proportion, each
    /// greedy caller would take most of what the last had left, and a handful would leave nothing.
    pub fn has_room(&self, holder: &Holder, more: u64, need: Need) -> bool {
        let root = |held: u64| (u128::from(held + more) * u128::from(self.limit)).isqrt();
        let of_connection = self.by_connection.get(&holder.connection).copied();
        let to_leave =
            root(self.held_by(&holder.identity)) / 8 + root(of_connection.unwrap_or(0)) / 32;
        let to_leave = match need {
            Need::Required => to_leave,
            Need::ReadAhead => 4 * to_leave,
        };
        u128::from(self.used + more) + to_leave <= u128::from(self.limit)
    }

    /// Changes one of a holder's reservations from `before` to `after`.
    pub fn change(&mut self, holder: &Holder, before: u64, after: u64) {
        self.used = self.used + after - before;
        change_entry(
            self.by_identity.entry(holder.identity.clone()),
            before,
            after,
        );
        change_entry(self.by_connection.entry(holder.connection), before, after);
    }
}

/// Forgets a holder that has nothing, so that the map is no larger than the calls in progress.
fn change_entry<Key: Hash>(entry: Entry<'_, Key, u64>, before: u64, after: u64) {
    let mut entry = match entry {
        Entry::Occupied(entry) => entry,
        Entry::Vacant(entry) => entry.insert_entry(0),
    };
    *entry.get_mut() = *entry.get() + after - before;
    if *entry.get() == 0 {
        entry.remove();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: u64 = 256 << 20;
    const SIGNATURE: u64 = 200 << 10;

    fn holder(identity: u64, connection: u64) -> Holder {
        Holder {
            identity: identity.to_string().into(),
            connection,
        }
    }

    /// Takes all that it can get, and returns its share of the limit.
    fn fill(budget: &mut Budget, holder: &Holder, need: Need) -> f64 {
        let before = budget.used;
        while budget.has_room(holder, SIGNATURE, need) {
            budget.change(holder, 0, SIGNATURE);
        }
        (budget.used - before) as f64 / LIMIT as f64
    }

    #[test]
    fn a_lone_caller_gets_most_of_a_budget() {
        for (need, share) in [(Need::Required, 0.85), (Need::ReadAhead, 0.54)] {
            let got = fill(&mut Budget::new(LIMIT), &holder(0, 0), need);
            assert!((share..share + 0.01).contains(&got), "{got}");
        }
    }

    #[test]
    fn greedy_callers_leave_room_for_another() {
        let mut budget = Budget::new(LIMIT);
        for connection in 0..1000 {
            fill(&mut budget, &holder(0, connection), Need::Required);
        }
        for identity in 1..6 {
            fill(
                &mut budget,
                &holder(identity, 1000 + identity),
                Need::Required,
            );
        }
        assert!(budget.has_room(&holder(9, 2000), SIGNATURE, Need::Required));
    }

    #[test]
    fn a_stuck_connection_leaves_room_for_its_identitys_others() {
        let mut budget = Budget::new(LIMIT);
        fill(&mut budget, &holder(0, 0), Need::Required);
        assert!(budget.has_room(&holder(0, 1), SIGNATURE, Need::Required));
    }

    #[test]
    fn nothing_is_kept_of_a_holder_that_has_left() {
        let mut budget = Budget::new(LIMIT);
        for (before, after) in [(0, 5), (5, 9), (9, 0)] {
            budget.change(&holder(0, 0), before, after);
        }
        assert!(budget.used == 0 && budget.by_identity.is_empty());
        assert!(budget.by_connection.is_empty());
    }
}
