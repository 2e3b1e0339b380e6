//! Two token buckets for each identity: one for reads, and one for its other calls.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde::{Deserialize, Serialize};

use crate::error::ApiError;
use crate::reason::ErrorReason;

/// A client often reads a key before it signs, so reads get this many times the limit.
const READS_PER_CALL: NonZeroU32 = NonZeroU32::new(10).unwrap();

/// How many calls an identity may make.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RateLimit {
    /// The steady rate.
    pub per_second: NonZeroU32,
    /// How many may come at once.
    pub burst: NonZeroU32,
}

impl RateLimit {
    /// The highest rate or burst.
    pub const MAX: u32 = 1_000_000;

    /// Checks a limit. A burst of zero means a second's worth.
    ///
    /// # Errors
    /// Fails if the rate is zero, or either number is over [`RateLimit::MAX`].
    pub fn new(per_second: u32, burst: u32) -> Result<Self, ApiError> {
        let per_second = NonZeroU32::new(per_second).filter(|_| per_second.max(burst) <= Self::MAX);
        let per_second = per_second.ok_or_else(|| {
            ApiError::invalid(format!("a rate and a burst go from 1 to {}", Self::MAX))
        })?;
        Ok(Self {
            per_second,
            burst: NonZeroU32::new(burst).unwrap_or(per_second),
        })
    }

    fn for_reads(self) -> Self {
        Self {
            per_second: self.per_second.saturating_mul(READS_PER_CALL),
            burst: self.burst.saturating_mul(READS_PER_CALL),
        }
    }
}

/// An identity, and whether the bucket is for its reads.
type BucketName = (Arc<str>, bool);

pub struct RateLimits {
    default: Option<RateLimit>,
    /// Holds only identities that exist, so callers cannot grow it past the store.
    buckets: Mutex<HashMap<BucketName, (RateLimit, DefaultDirectRateLimiter)>>,
}

impl RateLimits {
    pub fn new(default: Option<RateLimit>) -> Self {
        Self {
            default,
            buckets: Mutex::default(),
        }
    }

    pub fn take_token(
        &self,
        identity: &Arc<str>,
        own: Option<RateLimit>,
        is_read: bool,
    ) -> Result<(), ApiError> {
        let Some(limit) = own.or(self.default) else {
            return Ok(());
        };
        let (limit, unit) = if is_read {
            (limit.for_reads(), "reads")
        } else {
            (limit, "calls")
        };
        let full = || {
            (
                limit,
                RateLimiter::direct(Quota::per_second(limit.per_second).allow_burst(limit.burst)),
            )
        };
        let mut buckets = self.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        let bucket = buckets
            .entry((identity.clone(), is_read))
            .or_insert_with(full);
        if bucket.0 != limit {
            *bucket = full();
        }
        bucket.1.check().map_err(|empty| {
            let delay = empty.wait_time_from(bucket.1.clock().now()) + Duration::from_millis(1);
            let message = format!(
                "\"{identity}\" is over its limit of {} {unit} a second; retry in {} ms",
                limit.per_second,
                delay.as_millis()
            );
            ApiError::new(ErrorReason::RateLimited, message).retry_after(delay)
        })
    }
}

/// Returns what a limit for each address counts by. One IPv6 host has a whole /64 to choose from.
pub(crate) fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
