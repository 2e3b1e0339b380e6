//! Protobuf's common types and conventions, to and from the core's.

use std::time::SystemTime;

use jiff::{SignedDuration, Timestamp};
use picnic_core::ApiError;

pub fn timestamp(time: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp {
        seconds: time.as_second(),
        nanos: time.subsec_nanosecond(),
    }
    .normalized()
}

pub fn read_timestamp(time: prost_types::Timestamp) -> Result<Timestamp, ApiError> {
    let time = SystemTime::try_from(time)
        .ok()
        .and_then(|time| time.try_into().ok());
    time.ok_or_else(|| ApiError::invalid("a time is out of range; use the years 1 to 9999"))
}

pub fn seconds(seconds: u32) -> prost_types::Duration {
    prost_types::Duration {
        seconds: seconds.into(),
        nanos: 0,
    }
}

pub fn read_duration(duration: prost_types::Duration) -> SignedDuration {
    SignedDuration::from_secs(duration.seconds)
        .saturating_add(SignedDuration::from_nanos(duration.nanos.into()))
}

/// Protobuf sends an absent field as zero, or as empty.
pub fn present<T: Default + PartialEq>(field: T) -> Option<T> {
    (field != T::default()).then_some(field)
}

/// Writes an absent value as empty text.
pub fn text_or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
