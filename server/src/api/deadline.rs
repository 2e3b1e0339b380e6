//! The caller's deadline, from the `grpc-timeout` header of gRPC over HTTP/2.

use std::time::{Duration, Instant};

/// A request extension.
#[derive(Clone, Copy)]
pub struct Deadline(pub Instant);

impl Deadline {
    /// Reads up to eight digits and a unit. Like tonic, it ignores anything else.
    pub fn from_header(value: &[u8], now: Instant) -> Option<Self> {
        let (unit, digits) = value.split_last().filter(|(_, digits)| digits.len() <= 8)?;
        let count: u32 = str::from_utf8(digits).ok()?.parse().ok()?;
        let unit = match unit {
            b'H' => Duration::from_secs(3600),
            b'M' => Duration::from_secs(60),
            b'S' => Duration::from_secs(1),
            b'm' => Duration::from_millis(1),
            b'u' => Duration::from_micros(1),
            b'n' => Duration::from_nanos(1),
            _ => return None,
        };
        now.checked_add(unit * count).map(Self)
    }

    pub fn of<T>(request: &tonic::Request<T>) -> Option<Instant> {
        request.extensions().get::<Self>().map(|deadline| deadline.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn timeout(value: &[u8]) -> Option<Duration> {
        let now = Instant::now();
        Deadline::from_header(value, now).map(|deadline| deadline.0 - now)
    }

    #[test]
    fn units_and_lengths() {
        assert_eq!(timeout(b"250m"), Some(Duration::from_millis(250)));
        assert_eq!(timeout(b"99999999H"), Some(Duration::from_secs(99_999_999 * 3600)));
        for malformed in ["", "S", "5", "-5S", "5s", "123456789n"] {
            assert_eq!(timeout(malformed.as_bytes()), None, "{malformed}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_a_known_unit_is_accepted(count in 0..100_000_000u32, unit: u8) {
            let value = [count.to_string().as_bytes(), &[unit]].concat();
            prop_assert_eq!(timeout(&value).is_some(), b"HMSmun".contains(&unit));
        }
    }
}
