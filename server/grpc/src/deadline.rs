//! The caller's deadline, from the `grpc-timeout` header of gRPC over HTTP/2.

use std::time::{Duration, Instant};

/// Reads up to eight digits and a unit. Like tonic, it ignores anything else.
pub fn from_header(value: &[u8], now: Instant) -> Option<Instant> {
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
    now.checked_add(unit * count)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn timeout(value: &[u8]) -> Option<Duration> {
        let now = Instant::now();
        from_header(value, now).map(|deadline| deadline - now)
    }

    #[test]
    fn units_and_lengths() {
        assert_eq!(timeout(b"250m"), Some(Duration::from_millis(250)));
        assert_eq!(
            timeout(b"99999999H"),
            Some(Duration::from_secs(99_999_999 * 3600))
        );
        for malformed in ["", "S", "5", "-5S", "5s", "123456789n"] {
            assert_eq!(timeout(malformed.as_bytes()), None, "{malformed}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_a_known_unit_is_accepted(count in 0..100_000_000u32, unit: u8) {
            let value = [count.to_string().as_bytes(), &[unit]].concat();
            prop_assert_eq!(timeout(&value).is_some(), b"HMSmun".contains(&unit));
        }
    }
}
