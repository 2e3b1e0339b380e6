//! Times, to the second (RFC 5280, section 4.1.2.5). The library's start in 1970, and a
//! certificate's can be in any year from 0 to 9999.

use der::asn1::AnyRef;
use der::{Choice, Decode, EncodeValue, Length, Reader, Tag, Tagged, Writer};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::Result;
use crate::error::invalid;

/// The years that must be written as `UTCTime`, with two digits.
const SHORT_YEARS: std::ops::Range<i16> = 1950..2050;
/// It means "never". `Timestamp` ends a day sooner, so its last second stands for this one.
const END_OF_TIME: DateTime = DateTime::constant(9999, 12, 31, 23, 59, 59, 0);

/// A `UTCTime` or a `GeneralizedTime`.
#[derive(Clone, Copy)]
pub(crate) struct Time {
    utc: DateTime,
    tag: Tag,
}

impl Time {
    /// Whether it has the type that its year calls for.
    pub fn conforms(&self) -> bool {
        (self.tag == Tag::UtcTime) == SHORT_YEARS.contains(&self.utc.year())
    }

    fn parse(any: AnyRef<'_>) -> Option<Self> {
        let digits = any.value().strip_suffix(b"Z")?;
        let (pairs, []) = digits.as_chunks() else {
            return None;
        };
        digits.iter().all(u8::is_ascii_digit).then_some(())?;
        let number = |[tens, ones]: &[u8; 2]| (10 * (tens - b'0') + (ones - b'0')) as i8;
        let numbers: Vec<_> = pairs.iter().map(number).collect();
        let (year, &[month, day, hour, minute, second]) = numbers.split_last_chunk()?;
        let tag = any.tag();
        let year = match (tag, year) {
            (Tag::UtcTime, &[year @ 50..=99]) => 1900 + i16::from(year),
            (Tag::UtcTime, &[year]) => 2000 + i16::from(year),
            (Tag::GeneralizedTime, &[century, year]) => 100 * i16::from(century) + i16::from(year),
            _ => return None,
        };
        let utc = DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
        Some(Self { utc, tag })
    }
}

pub(crate) fn read(time: Time) -> Timestamp {
    let exact = Offset::UTC.to_timestamp(time.utc);
    exact.unwrap_or(Timestamp::constant(Timestamp::MAX.as_second(), 0))
}

/// In the type that its year calls for.
pub(crate) fn write(time: Timestamp) -> Result<Time> {
    let mut written = generalized(time)?;
    if SHORT_YEARS.contains(&written.utc.year()) {
        written.tag = Tag::UtcTime;
    }
    Ok(written)
}

/// As a `GeneralizedTime`, whatever its year.
pub(crate) fn generalized(time: Timestamp) -> Result<Time> {
    let utc = in_utc(time);
    if utc.year() < 0 {
        return Err(invalid!("the time {time} is before the year 0"));
    }
    let tag = Tag::GeneralizedTime;
    Ok(Time { utc, tag })
}

/// Shows a time of a certificate or a CRL, in the form of RFC 3339.
pub fn show_time(time: Timestamp) -> String {
    format!("{}Z", in_utc(time))
}

fn in_utc(time: Timestamp) -> DateTime {
    if time.as_second() == Timestamp::MAX.as_second() {
        return END_OF_TIME;
    }
    Offset::UTC.to_datetime(time)
}

impl<'a> Decode<'a> for Time {
    type Error = der::Error;

    fn decode<R: Reader<'a>>(reader: &mut R) -> der::Result<Self> {
        let any = AnyRef::decode(reader)?;
        Self::parse(any).ok_or_else(|| reader.error(any.tag().value_error()))
    }
}

impl Choice<'_> for Time {
    fn can_decode(tag: Tag) -> bool {
        matches!(tag, Tag::UtcTime | Tag::GeneralizedTime)
    }
}

impl Tagged for Time {
    fn tag(&self) -> Tag {
        self.tag
    }
}

impl EncodeValue for Time {
    fn value_len(&self) -> der::Result<Length> {
        Ok(Length::new(if self.tag == Tag::UtcTime { 13 } else { 15 }))
    }

    fn encode_value(&self, writer: &mut impl Writer) -> der::Result<()> {
        let utc = self.utc;
        let numbers = [
            (utc.year() / 100) as i8,
            (utc.year() % 100) as i8,
            utc.month(),
            utc.day(),
            utc.hour(),
            utc.minute(),
            utc.second(),
        ];
        let without_century = usize::from(self.tag == Tag::UtcTime);
        for number in numbers.into_iter().skip(without_century) {
            writer.write(&[number / 10, number % 10].map(|digit| b'0' + digit as u8))?;
        }
        writer.write_byte(b'Z')
    }
}
