//! Serial numbers.

use std::fmt;
use std::str::FromStr;

use der::Tag;
use der::asn1::AnyRef;
use x509_cert::serial_number::SerialNumber;

use crate::error::{invalid, quoted};
use crate::{Error, Result, radix};

const MAX_TEXT_BYTES: usize = 200;
/// A longer number in hex hardly ever lacks all of the letters.
const MAX_PLAIN_DIGITS: usize = 16;

/// A serial number. `Display` and `FromStr` are for its name in a store, which can never change:
/// lower-case hex, or for a negative one `-` and its encoded bytes. RFC 5280 forbids those, but some
/// CAs have issued them.
///
/// People get [`Serial::printed`], and what they type is a [`TypedSerial`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Serial(pub(crate) SerialNumber);

impl Serial {
    /// Draws a serial number of 16 bytes, with 126 random bits.
    ///
    /// # Errors
    /// Fails if the random source does.
    pub fn generate() -> Result<Self, getrandom::Error> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)?;
        bytes[0] = bytes[0] & 0x3f | 0x40;
        Ok(Self(SerialNumber::new(&bytes).expect("16 bytes fit")))
    }

    /// Returns it in lower-case hex as OpenSSL prints it, so that -200 is `-c8`.
    pub fn printed(&self) -> String {
        match self.0.as_bytes() {
            bytes @ [0x80..=0xff, ..] => {
                let magnitude = radix::convert(&negated(bytes), 256, 256);
                format!("-{}", hex::encode(magnitude))
            }
            _ => self.to_string(),
        }
    }

    /// Returns it with `0x`, which no [`TypedSerial`] reads in another way.
    pub fn unmistakable(&self) -> String {
        let printed = self.printed();
        let (sign, digits) = printed.split_at(printed.starts_with('-').into());
        format!("{sign}0x{digits}")
    }

    fn new(is_negative: bool, magnitude: &[u8]) -> Option<Self> {
        let mut bytes = [&[0], magnitude].concat();
        if is_negative {
            bytes = negated(&bytes);
        }
        let is_padding = |pair: &&[u8]| matches!(pair, [0, 0..0x80] | [0xff, 0x80..=0xff]);
        Self::from_encoded(&bytes[bytes.windows(2).take_while(is_padding).count()..])
    }

    fn from_encoded(bytes: &[u8]) -> Option<Self> {
        let integer = AnyRef::new(Tag::Integer, bytes).ok()?;
        integer.decode_as().ok().map(Self)
    }

    /// Reads the digits that follow the `-` in a store's name.
    fn from_stored_negative(bytes: &[u8]) -> Option<Self> {
        Self::from_encoded(bytes).filter(|_| bytes[0] >= 0x80)
    }

    /// Whether it is positive and within 20 bytes (RFC 5280, section 4.1.2.2).
    pub(crate) fn conforms(&self) -> bool {
        matches!(self.0.as_bytes(), bytes @ [0..0x80, ..] if bytes != [0] && bytes.len() <= 20)
    }
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_bytes() {
            bytes @ [0x80..=0xff, ..] => write!(f, "-{}", hex::encode(bytes)),
            [0, rest @ ..] if !rest.is_empty() => f.write_str(&hex::encode(rest)),
            bytes => f.write_str(&hex::encode(bytes)),
        }
    }
}

impl FromStr for Serial {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = |digits: Digits| match digits.is_negative {
            true => Self::from_stored_negative(&digits.as_hex()?),
            false => Self::new(false, &digits.as_hex()?),
        };
        Digits::of(text)
            .and_then(read)
            .ok_or_else(|| malformed(text))
    }
}

/// Two's complement.
fn negated(bytes: &[u8]) -> Vec<u8> {
    let mut result: Vec<u8> = bytes.iter().map(|byte| !byte).collect();
    for byte in result.iter_mut().rev() {
        *byte = byte.wrapping_add(1);
        if *byte != 0 {
            break;
        }
    }
    result
}

fn malformed(text: &str) -> Error {
    invalid!(
        "{} is not a serial number; write up to 20 bytes in hex",
        quoted(text)
    )
}

/// A number without the label, the colons and the spaces that tools print with it.
struct Digits {
    is_negative: bool,
    digits: String,
    has_0x: bool,
    /// Whether it was written as no tool writes a decimal number.
    is_surely_hex: bool,
}

impl Digits {
    fn of(text: &str) -> Option<Self> {
        (text.len() <= MAX_TEXT_BYTES).then_some(())?;
        // Windows copies a left-to-right mark with the number.
        let lower = text.to_ascii_lowercase().replace('\u{200e}', "");
        let text = lower.trim();
        let labels = ["serial=", "serial:", "serial number:"];
        let number = labels.iter().find_map(|label| text.strip_prefix(label));
        let number = number.unwrap_or(text).trim_start();
        let magnitude = ["-", "(negative)"]
            .iter()
            .find_map(|sign| number.strip_prefix(sign));
        let written = magnitude.unwrap_or(number);
        let digits = written.strip_prefix("0x").unwrap_or(written);
        let digits = digits.replace(|c: char| c == ':' || c.is_whitespace(), "");
        (!digits.is_empty()).then(|| Self {
            is_negative: magnitude.is_some(),
            has_0x: written.starts_with("0x"),
            is_surely_hex: digits != written
                || digits.starts_with('0')
                || text.starts_with("serial=")
                || number.starts_with('('),
            digits,
        })
    }

    fn as_hex(&self) -> Option<Vec<u8>> {
        hex::decode("0".repeat(self.digits.len() % 2) + &self.digits).ok()
    }

    fn hex(&self) -> Option<Serial> {
        Serial::new(self.is_negative, &self.as_hex()?)
    }

    fn decimal(&self) -> Option<Serial> {
        Serial::new(self.is_negative, &radix::from_decimal(&self.digits, 256)?)
    }
}

/// The serial numbers that a person's text can stand for. OpenSSL and Java print hex, step and Go
/// print decimal, and a store has its own name for a negative one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedSerial {
    /// The text as hex, which is how [`Serial::printed`] means it, or else as decimal.
    pub usual: Serial,
    /// Any other ways to read it.
    pub others: Vec<Serial>,
    /// Whether the text looks more like one of those than like hex.
    pub is_doubtful: bool,
}

impl TypedSerial {
    fn parse(text: &str) -> Option<Self> {
        let certain = |usual| Self {
            usual,
            others: Vec::new(),
            is_doubtful: false,
        };
        // OpenSSL's `4660 (0x1234)`.
        if let Some((decimal, hex)) = text
            .trim_end()
            .strip_suffix(')')
            .and_then(|text| text.split_once('('))
        {
            let serial = Digits::of(hex)?.hex()?;
            return (Digits::of(decimal)?.decimal()? == serial).then(|| certain(serial));
        }
        let digits = Digits::of(text)?;
        let decimal = digits.decimal().filter(|_| !digits.is_surely_hex);
        let Some(usual) = digits.hex() else {
            return decimal.map(certain);
        };
        let stored = (digits
            .as_hex()
            .filter(|_| digits.is_negative && !digits.has_0x))
        .and_then(|bytes| Serial::from_stored_negative(&bytes));
        let is_doubtful = decimal.is_some() && digits.digits.len() > MAX_PLAIN_DIGITS
            || stored.as_ref().is_some_and(|stored| *stored != usual) && digits.digits.len() > 2;
        let others = [stored, decimal].into_iter().flatten();
        let others = others.filter(|other| *other != usual).collect();
        Some(Self {
            usual,
            others,
            is_doubtful,
        })
    }

    /// Every reading, from the usual one on.
    pub fn readings(&self) -> impl Iterator<Item = &Serial> {
        [&self.usual].into_iter().chain(&self.others)
    }
}

impl FromStr for TypedSerial {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| malformed(text))
    }
}
