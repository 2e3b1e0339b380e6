//! Object identifiers with arcs of any size (X.690, section 8.19).
//!
//! The library's type holds arcs of 32 bits, but one under `2.25` is a UUID of 128.

use std::fmt;
use std::str::FromStr;

use const_oid::ObjectIdentifier;
use der::{DecodeValue, EncodeValue, FixedTag, Header, Length, Reader, Tag, Writer};

use crate::error::{invalid, quoted};
use crate::{Error, Result, radix};

const MAX_BYTES: usize = 127;
/// Each number is in base 128, with this bit set in all its bytes but the last.
const MORE: u8 = 0x80;
/// The first number, which joins the first two arcs, then fits a `u128`.
const MAX_FIRST_BYTES: usize = 18;

/// An object identifier of up to 127 bytes. Shown, and parsed, with dots.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Oid {
    length: u8,
    bytes: [u8; MAX_BYTES],
}

impl Oid {
    /// Converts one of the library's.
    pub(crate) const fn of(known: ObjectIdentifier) -> Self {
        Self::copy(known.as_bytes())
    }

    /// Returns it in the library's type, to match it against the library's constants.
    pub(crate) fn known(&self) -> Option<ObjectIdentifier> {
        ObjectIdentifier::from_bytes(self.as_bytes()).ok()
    }

    pub(crate) fn is(&self, known: ObjectIdentifier) -> bool {
        self.as_bytes() == known.as_bytes()
    }

    pub(crate) fn is_among(&self, all: &[ObjectIdentifier]) -> bool {
        all.iter().any(|&known| self.is(known))
    }

    pub(crate) fn is_under(&self, arc: ObjectIdentifier) -> bool {
        self.as_bytes().starts_with(arc.as_bytes())
    }

    /// Whether an arc has over 32 bits, as some readers do not allow.
    pub(crate) fn has_long_arc(&self) -> bool {
        numbers(self.as_bytes())
            .any(|number| number.len() > 5 || number.len() == 5 && number[0] & !MORE > 0xf)
    }

    const fn copy(encoded: &[u8]) -> Self {
        let mut bytes = [0; MAX_BYTES];
        let (start, _) = bytes.split_at_mut(encoded.len());
        start.copy_from_slice(encoded);
        let length = encoded.len() as u8;
        Self { length, bytes }
    }

    fn from_bytes(encoded: &[u8]) -> Option<Self> {
        let is_well_formed = encoded.len() <= MAX_BYTES
            && encoded.last()? & MORE == 0
            && numbers(encoded).next()?.len() <= MAX_FIRST_BYTES
            && numbers(encoded).all(|number| number[0] != MORE);
        is_well_formed.then(|| Self::copy(encoded))
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    fn parse(text: &str) -> Option<Self> {
        // No byte takes over four characters.
        (text.len() <= 4 * (MAX_BYTES + 1) && !text.contains('+')).then_some(())?;
        let mut arcs = text.split('.');
        let top: u128 = arcs.next()?.parse().ok()?;
        let second: u128 = arcs.next()?.parse().ok()?;
        (top == 2 || top < 2 && second < 40).then_some(())?;
        let first = second.checked_add(40 * top)?.to_string();
        let mut encoded = Vec::new();
        for number in [first.as_str()].into_iter().chain(arcs) {
            let digits = radix::from_decimal(number, 128)?;
            encoded.extend(digits.into_iter().map(|digit| digit | MORE));
            *encoded.last_mut()? &= !MORE;
        }
        Self::from_bytes(&encoded)
    }
}

fn numbers(encoded: &[u8]) -> impl Iterator<Item = &[u8]> {
    encoded.split_inclusive(|byte| byte & MORE == 0)
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, number) in numbers(self.as_bytes()).enumerate() {
            let digits: Vec<_> = number.iter().map(|byte| byte & !MORE).collect();
            if place == 0 {
                let both = (digits.iter()).fold(0, |sum, &digit| sum << 7 | u128::from(digit));
                let top = (both / 40).min(2);
                write!(f, "{top}.{}", both - 40 * top)?;
            } else {
                write!(f, ".{}", radix::to_decimal(&digits, 128))?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Oid({self})")
    }
}

impl FromStr for Oid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| {
            invalid!(
                "{} is not an OID; write numbers with dots, which encode to at most {MAX_BYTES} \
                 bytes",
                quoted(text)
            )
        })
    }
}

impl FixedTag for Oid {
    const TAG: Tag = Tag::ObjectIdentifier;
}

impl<'a> DecodeValue<'a> for Oid {
    type Error = der::Error;

    fn decode_value<R: Reader<'a>>(reader: &mut R, header: Header) -> der::Result<Self> {
        let encoded = reader.read_slice(header.length())?;
        let problem = match encoded.len() {
            1..=MAX_BYTES => Self::TAG.value_error(),
            _ => Self::TAG.length_error(),
        };
        Self::from_bytes(encoded).ok_or_else(|| reader.error(problem))
    }
}

impl EncodeValue for Oid {
    fn value_len(&self) -> der::Result<Length> {
        Ok(self.length.into())
    }

    fn encode_value(&self, writer: &mut impl Writer) -> der::Result<()> {
        writer.write(self.as_bytes())
    }
}
