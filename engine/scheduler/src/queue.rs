//! The bounded queue, which shares the workers' time and its own room fairly between tenants, and
//! each tenant's share between its classes of work.
//!
//! Each class of each tenant has a line, and a clock that advances by the cost of what leaves it.
//! The line whose clock is furthest behind goes next (start-time fair queueing). A tenant with
//! three busy lines is charged three times the cost on each, so it gains nothing by having more.

use std::collections::BTreeMap;
use std::sync::Arc;

use picnic_algorithms::Algorithm;

use crate::work::{Admission, Class, Item, MAX_BATCH_COST};

/// The widest tier has eight lanes, so larger batches share no more hashing.
const MAX_BATCH: u64 = 8;

/// How much may wait. The items of an admitted batch wait for room instead, and are never shed.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Requests.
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
#[derive(Clone)]
pub(crate) struct Ticket(LineKey, u64);

/// Sorted by tenant first, so that a tenant's lines are neighbours.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct LineKey {
    tenant: Arc<str>,
    class: Class,
    can_be_shed: bool,
}

impl LineKey {
    fn of(item: &Item) -> Self {
        Self {
            tenant: item.options.tenant.clone(),
            class: item.class,
            can_be_shed: item.options.admission == Admission::Single,
        }
    }
}

#[derive(Default)]
struct Line {
    items: BTreeMap<u64, Item>,
    bytes: usize,
    /// Of its items, and of the work that will follow them.
    reserved_cost: u64,
    clock: u64,
}

/// The limit that a new item would pass.
#[derive(Clone, Copy)]
enum Shortage {
    Bytes,
    Items,
}

pub(crate) struct Queue {
    limits: Limits,
    /// An empty line stays while its clock is ahead, so that emptying it clears no debt.
    lines: BTreeMap<LineKey, Line>,
    total: Depth,
    sheddable: Depth,
    /// The clock of the line that went last, at which an empty line starts again.
    clock: u64,
    admitted: u64,
}

impl Queue {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            limits,
            lines: BTreeMap::new(),
            total: Depth::default(),
            sheddable: Depth::default(),
            clock: 0,
            admitted: 0,
        }
    }

    /// What is past the limits is waiting for room, and is not counted.
    pub(crate) fn depth(&self) -> Depth {
        Depth {
            items: self.total.items.min(self.limits.items),
            bytes: self.total.bytes.min(self.limits.bytes),
        }
    }

    /// The cost of all that waits, and of the work that will follow it.
    pub(crate) fn reserved_cost(&self) -> u64 {
        self.lines.values().map(|line| line.reserved_cost).sum()
    }

    /// The work that the workers would do before `item` left the queue.
    pub(crate) fn cost_before(&self, item: &Item) -> u64 {
        let key = LineKey::of(item);
        let own = self.lines.get(&key).map_or(0, |line| line.reserved_cost);
        self.cost_during(own * self.busy_lines(&key.tenant))
    }

    /// The work that the workers would do before the last signature of `algorithm` left.
    pub(crate) fn cost_until_signed(&self, algorithm: Algorithm) -> u64 {
        let times = self
            .waiting(|class| class.signs_with(algorithm))
            .map(|(key, line)| line.reserved_cost * self.busy_lines(&key.tenant));
        self.cost_during(times.max().unwrap_or(0))
    }

    /// The work that is done while the clocks advance by `time`.
    fn cost_during(&self, time: u64) -> u64 {
        if time == 0 {
            return 0;
        }
        let lines: Vec<_> = self.waiting(|_| true).collect();
        let tenants = lines.chunk_by(|a, b| a.0.tenant == b.0.tenant);
        let costs = tenants.flat_map(|lines| {
            let share = time / lines.len() as u64;
            lines
                .iter()
                .map(move |(_, line)| line.reserved_cost.min(share))
        });
        costs.sum()
    }

    /// How many items of the `wanted` classes wait.
    pub(crate) fn count(&self, wanted: impl Fn(Class) -> bool) -> usize {
        self.waiting(wanted).map(|(_, line)| line.items.len()).sum()
    }

    fn waiting(&self, wanted: impl Fn(Class) -> bool) -> impl Iterator<Item = (&LineKey, &Line)> {
        (self.lines.iter()).filter(move |(key, line)| !line.items.is_empty() && wanted(key.class))
    }

    fn busy_lines(&self, tenant: &str) -> u64 {
        let lines = self.waiting(|_| true);
        lines.filter(|(key, _)| *key.tenant == *tenant).count() as u64
    }

    /// Admits `item`, or adds it to `shed`. When the queue is full, the newest items of those who
    /// hold more of it are shed in its place.
    pub(crate) fn push(&mut self, item: Item, shed: &mut Vec<Item>) -> Option<Ticket> {
        let key = LineKey::of(&item);
        let mut displaced = Vec::new();
        while let Some(shortage) = self.shortage(&item).filter(|_| key.can_be_shed) {
            let Some(victim) = self
                .victim(&key, &item, shortage)
                .and_then(|ticket| Some((ticket.clone(), self.remove(&ticket)?)))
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
        let ticket = Ticket(key, self.admitted);
        self.insert(ticket.clone(), item);
        Some(ticket)
    }

    fn shortage(&self, item: &Item) -> Option<Shortage> {
        if self.sheddable.bytes + item.bytes > self.limits.bytes {
            Some(Shortage::Bytes)
        } else {
            (self.sheddable.items >= self.limits.items).then_some(Shortage::Items)
        }
    }

    /// The newest item of the heaviest line of the tenant that has the most room, or else of a
    /// heavier line of the item's own tenant. Tenants are compared by room, not by cost, or a flood
    /// of cheap items would push out another tenant's one costly item.
    fn victim(&self, key: &LineKey, item: &Item, shortage: Shortage) -> Option<Ticket> {
        let room = |line: &Line| match shortage {
            Shortage::Bytes => line.bytes,
            Shortage::Items => line.items.len(),
        };
        let weight = |line: &Line| match shortage {
            Shortage::Bytes => line.bytes as u64,
            Shortage::Items => line.reserved_cost,
        };
        let (added_room, added_weight) = match shortage {
            Shortage::Bytes => (item.bytes, item.bytes as u64),
            Shortage::Items => (1, item.reserved_cost()),
        };
        let sheddable = || self.waiting(|_| true).filter(|(key, _)| key.can_be_shed);
        let mut rooms = BTreeMap::from([(&key.tenant, added_room)]);
        for (key, line) in sheddable() {
            *rooms.entry(&key.tenant).or_default() += room(line);
        }
        let (tenant, _) = rooms
            .into_iter()
            .max_by_key(|&(tenant, room)| (room, *tenant == key.tenant))?;
        let (heaviest, line) = sheddable()
            .filter(|(key, _)| key.tenant == *tenant)
            .max_by_key(|(_, line)| weight(line))?;
        let own_weight = self.lines.get(key).map_or(0, weight) + added_weight;
        let newest = *line.items.keys().next_back()?;
        (*tenant != key.tenant || weight(line) > own_weight)
            .then(|| Ticket(heaviest.clone(), newest))
    }

    fn insert(&mut self, Ticket(key, number): Ticket, item: Item) {
        self.total.add(&item);
        if key.can_be_shed {
            self.sheddable.add(&item);
        }
        let line = self.lines.entry(key).or_default();
        if line.items.is_empty() {
            line.clock = line.clock.max(self.clock);
        }
        line.bytes += item.bytes;
        line.reserved_cost += item.reserved_cost();
        line.items.insert(number, item);
    }

    /// Takes an item out, if it still waits.
    pub(crate) fn remove(&mut self, Ticket(key, number): &Ticket) -> Option<Item> {
        let line = self.lines.get_mut(key)?;
        let item = line.items.remove(number)?;
        line.bytes -= item.bytes;
        line.reserved_cost -= item.reserved_cost();
        self.total.subtract(&item);
        if key.can_be_shed {
            self.sheddable.subtract(&item);
        }
        Some(item)
    }

    /// The next message to sign with `algorithm`.
    pub(crate) fn pop_signature(&mut self, algorithm: Algorithm) -> Option<Item> {
        self.pop(usize::MAX, |class| class.signs_with(algorithm))
            .pop()
    }

    /// The next batch of the `wanted` classes, or an empty one. It is all of one class, from any
    /// tenants, and leaves an equal share of that class for each of the `workers` that are free.
    pub(crate) fn pop(&mut self, workers: usize, wanted: impl Fn(Class) -> bool) -> Vec<Item> {
        let Some((clock, Ticket(LineKey { class, .. }, _))) = self.next(wanted) else {
            return Vec::new();
        };
        self.clock = self.clock.max(clock);
        let most = (MAX_BATCH_COST / class.cost()).clamp(1, MAX_BATCH) as usize;
        let count = self.count(|other| other == class).div_ceil(workers);
        let batch = (0..count.min(most))
            .map_while(|_| self.pop_one(class))
            .collect();
        let (now, is_empty) = (self.clock, self.total.items == 0);
        self.lines
            .retain(|_, line| !is_empty && (!line.items.is_empty() || line.clock > now));
        batch
    }

    fn pop_one(&mut self, class: Class) -> Option<Item> {
        let (_, ticket) = self.next(|other| other == class)?;
        let busy_lines = self.busy_lines(&ticket.0.tenant);
        let item = self.remove(&ticket)?;
        let line = self.lines.get_mut(&ticket.0)?;
        // A line that was passed over while a card or the spare thread worked gets no credit for it.
        line.clock = line.clock.max(self.clock) + item.cost * busy_lines;
        Some(item)
    }

    /// The lowest clock among the lines of the `wanted` classes, and that line's oldest item.
    fn next(&self, wanted: impl Fn(Class) -> bool) -> Option<(u64, Ticket)> {
        let heads = self
            .waiting(wanted)
            .filter_map(|(key, line)| Some((line.clock, *line.items.keys().next()?, key)));
        let (clock, number, key) = heads.min_by_key(|&(clock, number, _)| (clock, number))?;
        Some((clock, Ticket(key.clone(), number)))
    }
}

impl Depth {
    fn add(&mut self, item: &Item) {
        self.items += 1;
        self.bytes += item.bytes;
    }

    fn subtract(&mut self, item: &Item) {
        self.items -= 1;
        self.bytes -= item.bytes;
    }
}
