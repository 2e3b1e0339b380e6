//! The bounded queue, which shares the workers' time and its own room fairly between classes.
//!
//! Each class has a line, and a clock that advances by the cost of what leaves it. The line whose
//! clock is furthest behind goes next (start-time fair queueing), so a flood of costly work takes
//! no more than its share from cheap work.

use std::collections::BTreeMap;

use picnic_algorithms::Algorithm;

use crate::work::{Class, Item, Operation};

/// The widest tier has eight lanes, so larger batches share no more hashing.
const MAX_BATCH: u64 = 8;
/// Bounds how long the proofs of one batch keep a worker from other classes: some 20 ms. Long
/// messages come on top, since they are hashed side by side and gain the most from a full batch.
const MAX_BATCH_COST: u64 = 160_000;

/// How much may wait.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Requests, counting each item of a batch call.
    pub items: usize,
    /// Bytes of messages and signatures.
    pub bytes: usize,
}

/// How much waits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    /// Requests, counting each item of a batch call.
    pub items: usize,
    /// Bytes of messages and signatures.
    pub bytes: usize,
}

/// Names an admitted item.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(Class, u64);

#[derive(Default)]
struct Line {
    items: BTreeMap<u64, Item>,
    bytes: usize,
    cost: u64,
    clock: u64,
}

pub(crate) struct Queue {
    limits: Limits,
    lines: BTreeMap<Class, Line>,
    depth: Depth,
    /// The clock of the line that went last, at which an empty line starts again.
    clock: u64,
    admitted: u64,
}

impl Queue {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            limits,
            lines: BTreeMap::new(),
            depth: Depth::default(),
            clock: 0,
            admitted: 0,
        }
    }

    pub(crate) fn depth(&self) -> Depth {
        self.depth
    }

    pub(crate) fn cost(&self) -> u64 {
        self.lines.values().map(|line| line.cost).sum()
    }

    /// The work that the workers would do before the last item of this kind left. Every other
    /// line gets as much of their time as its own.
    pub(crate) fn cost_until_done(&self, algorithm: Algorithm, operation: Operation) -> u64 {
        let own = self
            .lines
            .iter()
            .filter(|(class, _)| (class.algorithm, class.operation) == (algorithm, operation));
        let own = own.map(|(_, line)| line.cost).max().unwrap_or(0);
        self.lines.values().map(|line| line.cost.min(own)).sum()
    }

    /// How many items wait, apart from signatures of `reserved` algorithms.
    pub(crate) fn items_but(&self, reserved: &[Algorithm]) -> usize {
        self.waiting(reserved)
            .map(|(_, line)| line.items.len())
            .sum()
    }

    fn waiting(&self, reserved: &[Algorithm]) -> impl Iterator<Item = (&Class, &Line)> {
        self.lines.iter().filter(|(class, line)| {
            !line.items.is_empty() && !reserved.iter().any(|&other| class.signs_with(other))
        })
    }

    /// Admits `item`, or adds it to `shed`. When the queue is full, the newest items of a line that
    /// holds more than this one would are shed in its place.
    pub(crate) fn push(&mut self, item: Item, shed: &mut Vec<Item>) -> Option<Ticket> {
        let mut displaced = Vec::new();
        loop {
            let (weight, added): (fn(&Line) -> u64, _) =
                if self.depth.bytes + item.bytes > self.limits.bytes {
                    (|line| line.bytes as u64, item.bytes as u64)
                } else if self.depth.items >= self.limits.items {
                    (|line| line.cost, item.cost)
                } else {
                    break;
                };
            let own = self.lines.get(&item.class).map_or(0, weight) + added;
            let heavier = self.lines.iter().filter(|(_, line)| weight(line) > own);
            let newest = heavier
                .max_by_key(|(_, line)| weight(line))
                .and_then(|(&class, line)| Some(Ticket(class, *line.items.last_key_value()?.0)));
            let Some(victim) = newest.and_then(|ticket| Some((ticket, self.remove(ticket)?)))
            else {
                // There is no room even so, and nobody else need lose a place.
                displaced
                    .into_iter()
                    .for_each(|(ticket, item)| self.insert(ticket, item));
                shed.push(item);
                return None;
            };
            displaced.push(victim);
        }
        shed.extend(displaced.into_iter().map(|(_, item)| item));
        self.admitted += 1;
        let ticket = Ticket(item.class, self.admitted);
        self.insert(ticket, item);
        Some(ticket)
    }

    fn insert(&mut self, Ticket(class, number): Ticket, item: Item) {
        let line = self.lines.entry(class).or_default();
        line.clock = line.clock.max(self.clock);
        line.bytes += item.bytes;
        line.cost += item.cost;
        self.depth.items += 1;
        self.depth.bytes += item.bytes;
        line.items.insert(number, item);
    }

    /// Takes an item out, if it still waits.
    pub(crate) fn remove(&mut self, Ticket(class, number): Ticket) -> Option<Item> {
        let line = self.lines.get_mut(&class)?;
        let item = line.items.remove(&number)?;
        line.bytes -= item.bytes;
        line.cost -= item.cost;
        self.depth.items -= 1;
        self.depth.bytes -= item.bytes;
        Some(item)
    }

    /// The oldest message to sign with `algorithm`. It costs its line none of the workers' time.
    pub(crate) fn pop_signature(&mut self, algorithm: Algorithm) -> Option<Item> {
        let lines = self
            .lines
            .iter()
            .filter(|(class, _)| class.signs_with(algorithm));
        let heads =
            lines.filter_map(|(&class, line)| Some(Ticket(class, *line.items.keys().next()?)));
        self.remove(heads.min_by_key(|ticket| ticket.1)?)
    }

    /// The next batch, all of one class, leaving an equal share of its line for each of the
    /// `workers` that are free. Empty if nothing waits but signatures of `reserved` algorithms.
    pub(crate) fn pop(&mut self, workers: usize, reserved: &[Algorithm]) -> Vec<Item> {
        let Some((&class, line)) = self.waiting(reserved).min_by_key(|(_, line)| line.clock) else {
            return Vec::new();
        };
        let clock = line.clock;
        let most = (MAX_BATCH_COST / class.cost()).clamp(1, MAX_BATCH) as usize;
        let count = line.items.len().div_ceil(workers).min(most);
        let tickets: Vec<_> = line
            .items
            .keys()
            .take(count)
            .map(|&number| Ticket(class, number))
            .collect();
        self.clock = clock;
        let batch: Vec<_> = tickets
            .into_iter()
            .filter_map(|ticket| self.remove(ticket))
            .collect();
        self.lines.entry(class).or_default().clock +=
            batch.iter().map(|item| item.cost).sum::<u64>();
        batch
    }
}
