//! Times, to the second.

use std::time::Duration;

use jiff::Timestamp;
use x509_cert::time::Time;

use crate::Result;

/// The year 9999, which means "never", ends a day after `Timestamp::MAX`.
pub(crate) fn read(time: Time) -> Timestamp {
    let seconds = time
        .to_unix_duration()
        .as_secs()
        .min(Timestamp::MAX.as_second() as u64);
    Timestamp::from_second(seconds as i64).unwrap_or(Timestamp::MAX)
}

/// `UTCTime` until 2049, as RFC 5280, section 4.1.2.5, asks.
pub(crate) fn write(time: Timestamp) -> Result<Time> {
    let seconds = Duration::from_secs(time.as_second().max(0) as u64);
    Ok(der::DateTime::from_unix_duration(seconds)?.into())
}
