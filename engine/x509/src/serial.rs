//! Serial numbers.

use std::fmt;
use std::str::FromStr;

use der::asn1::AnyRef;
use der::{Decode, Encode, Tag};
use x509_cert::serial_number::SerialNumber;

use crate::error::{invalid, quoted};
use crate::{Error, Result};

/// Shown in lower-case hex. A negative one, which RFC 5280 forbids but some CAs have issued, is
/// shown as `-` and its encoded bytes.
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

    /// Hex as tools print it: any letter case, with or without `serial=`, `0x`, colons and spaces.
    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let lower = text.trim().to_ascii_lowercase();
            let number = lower.trim_start_matches("serial=").replace([':', ' '], "");
            let digits = number.trim_start_matches('-').trim_start_matches("0x");
            let mut bytes =
                hex::decode(format!("{}{digits}", "0".repeat(digits.len() % 2))).ok()?;
            let first = *bytes.first()?;
            if number.starts_with('-') {
                (first >= 0x80).then_some(())?;
            } else {
                bytes.insert(0, 0);
                let padding = bytes
                    .windows(2)
                    .take_while(|pair| matches!(pair, [0, 0..0x80]))
                    .count();
                bytes.drain(..padding);
            }
            SerialNumber::from_der(&AnyRef::new(Tag::Integer, &bytes).ok()?.to_der().ok()?).ok()
        };
        let serial = (text.len() <= 100).then(read).flatten();
        serial.map(Self).ok_or_else(|| {
            invalid!(
                "{} is not a serial number; write up to 20 bytes in hex",
                quoted(text)
            )
        })
    }
}
