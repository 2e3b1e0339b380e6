//! How often an address or an account may do each thing, on one replica. `docs/acme.md` states them.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::places::{Place, Places};
use super::problem::Problem;
use super::problem::ProblemType::RateLimited;
use crate::access::network_of;

const HOUR: Duration = Duration::from_secs(3600);
const LOGGED_REFUSALS: Quota =
    Quota::per_minute(NonZeroU32::MIN).allow_burst(NonZeroU32::new(100).unwrap());

pub(super) struct Limits {
    pub requests: Limit,
    /// A change of an account counts too, since it also changes the store.
    pub accounts: Limit,
    pub ordered_names: [Limit; 2],
    pub validations: [Limit; 2],
    /// A revocation is in the store and the CRL for good.
    pub revocations: [Limit; 2],
    /// Each of these uses up a nonce, which is a write to the database.
    pub without_account: Limit,
    /// Refusals that go to the audit log. All callers share its allowance for those, which this
    /// leaves most of.
    pub logged_refusals: DefaultDirectRateLimiter,
    connections: Places,
    multiplier: NonZeroU32,
}

/// Whom a limit counts for.
#[derive(Clone, Copy)]
enum Per {
    Address,
    Account,
}

/// A token bucket for each address, or for each account.
pub(super) struct Limit {
    what: &'static str,
    per: Per,
    per_hour: u32,
    buckets: DefaultKeyedRateLimiter<String>,
}

impl Limits {
    pub fn new(multiplier: NonZeroU32) -> Self {
        let limit = |what, per, burst: u32, per_hour: u32| {
            let scaled = |count| {
                NonZeroU32::new(count)
                    .expect("each is positive")
                    .saturating_mul(multiplier)
            };
            let per_hour = scaled(per_hour).get();
            let quota = Quota::with_period(HOUR / per_hour).expect("an hour has more nanoseconds");
            Limit {
                what,
                per,
                per_hour,
                buckets: RateLimiter::keyed(quota.allow_burst(scaled(burst))),
            }
        };
        // An address gets ten accounts' worth, since many clients can be behind one.
        let of_both = |what, per_hour| {
            [
                limit(what, Per::Account, 1000, per_hour),
                limit(what, Per::Address, 10_000, 10 * per_hour),
            ]
        };
        Self {
            requests: limit("requests", Per::Address, 10_000, 720_000),
            accounts: limit("new or changed accounts", Per::Address, 300, 600),
            ordered_names: of_both("ordered names", 3600),
            validations: of_both("validations", 3600),
            revocations: of_both("revocations", 60),
            without_account: limit(
                "signed requests without an account",
                Per::Address,
                10_000,
                36_000,
            ),
            logged_refusals: RateLimiter::direct(LOGGED_REFUSALS),
            connections: Places::default(),
            multiplier,
        }
    }

    /// An address gets a quarter of the listener's places.
    pub fn connect(&self, address: IpAddr, places: usize) -> Option<Place> {
        let most = (places / 4).saturating_mul(self.multiplier.get() as usize);
        self.connections.take(network_of(address).to_string(), most)
    }

    /// Forgets the buckets that are full again.
    pub fn tidy(&self) {
        let single = [&self.requests, &self.accounts, &self.without_account].into_iter();
        let pairs = [&self.ordered_names, &self.validations, &self.revocations];
        for limit in single.chain(pairs.into_iter().flatten()) {
            limit.buckets.retain_recent();
            limit.buckets.shrink_to_fit();
        }
    }
}

impl Limit {
    /// Takes `count` tokens. `account` is empty for a request that has none.
    pub fn take(&self, address: IpAddr, account: &str, count: usize) -> Result<(), Problem> {
        let (who, bucket) = match self.per {
            Per::Address => ("address", network_of(address).to_string()),
            Per::Account => ("account", account.to_owned()),
        };
        let count = u32::try_from(count).ok().and_then(NonZeroU32::new);
        let delay = match self
            .buckets
            .check_key_n(&bucket, count.unwrap_or(NonZeroU32::MIN))
        {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(empty)) => empty.wait_time_from(self.buckets.clock().now()),
            Err(_) => HOUR,
        };
        let detail = format!(
            "this {who} is over its limit of {} {} an hour; retry in {} s",
            self.per_hour,
            self.what,
            delay.as_secs() + 1
        );
        Err(Problem {
            retry_delay: Some(delay),
            ..RateLimited.because(detail)
        })
    }
}
