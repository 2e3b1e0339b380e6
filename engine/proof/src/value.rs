//! The value of one of a circuit's inputs or outputs.

use std::fmt;

use picnic_scheme::shared::difference;
use picnic_simd::{Wiped, taint};
use zeroize::Zeroizing;

/// A number of a fixed width, whose least significant bit is on the first wire.
///
/// It may be secret, so it is wiped when dropped and `Debug` shows only its width.
pub struct Value {
    bits: usize,
    /// Little-endian, and padded with zeros.
    bytes: Wiped<u8>,
}

/// Why text or bytes are not a value. It never quotes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ValueError {
    /// The text has something other than hex digits and white space.
    #[error(
        "it is not hexadecimal; use only the digits 0 to 9 and a to f, which `xxd -p` makes from raw bytes"
    )]
    NotHex,
    /// The number is written with too few or too many digits.
    #[error("the number of hex digits is {digits}, but a {bits}-bit value takes {}, leading zeros included", bits.div_ceil(4))]
    Length {
        /// The value's width.
        bits: usize,
        /// The digits that were given.
        digits: usize,
    },
    /// The number has a bit set beyond its width.
    #[error("it is too large for its {0}-bit width")]
    TooLarge(usize),
}

impl Value {
    /// Builds a value by calling `bit` for each wire, from the first.
    pub fn from_fn(bits: usize, mut bit: impl FnMut(usize) -> bool) -> Self {
        let mut bytes = Wiped::new(0, bits.div_ceil(8));
        for wire in 0..bits {
            bytes[wire / 8] |= u8::from(bit(wire)) << (wire % 8);
        }
        Self { bits, bytes }
    }

    /// Reads a big-endian number, which is as wide as `bytes`.
    pub fn from_be_bytes(bytes: &[u8]) -> Self {
        let mut bytes = Wiped::copy_of(bytes);
        bytes.reverse();
        Self {
            bits: 8 * bytes.len(),
            bytes,
        }
    }

    /// Reads a big-endian number in hex. White space and a leading `0x` are ignored.
    ///
    /// # Errors
    /// Fails unless it has the digits of exactly `bits` bits, or of the fewest bytes that hold
    /// them. A key that was cut short would otherwise be read as a small number.
    pub fn from_hex(bits: usize, text: &str) -> Result<Self, ValueError> {
        let text = text.trim_ascii_start();
        // Only the second character is tested, since a secret's first digit may be a zero.
        let text = match text.split_at_checked(2) {
            Some((prefix, rest)) if prefix.ends_with(['x', 'X']) && prefix.starts_with('0') => rest,
            _ => text,
        };
        // The spare zero completes the first byte of an odd number of digits.
        let mut padded = Zeroizing::new(Vec::with_capacity(text.len() + 1));
        padded.push(b'0');
        padded.extend(text.bytes().filter(|&byte| !is_space(byte)));
        let digits = padded.len() - 1;
        let mut bytes = Wiped::new(0, digits.div_ceil(2));
        base16ct::mixed::decode(&padded[padded.len() % 2..], &mut bytes)
            .map_err(|_| ValueError::NotHex)?;
        if digits != bits.div_ceil(4) && digits != 2 * bits.div_ceil(8) {
            return Err(ValueError::Length { bits, digits });
        }
        bytes.reverse();
        if padding(&bytes, bits) != 0 {
            return Err(ValueError::TooLarge(bits));
        }
        Ok(Self { bits, bytes })
    }

    /// The number in lower-case hex, with leading zeros.
    pub fn to_hex(&self) -> String {
        let mut bytes = Wiped::copy_of(&self.bytes);
        bytes.reverse();
        let mut text = base16ct::lower::encode_string(&bytes);
        text.drain(..text.len() - self.bits.div_ceil(4));
        text
    }

    /// The width.
    pub fn bits(&self) -> usize {
        self.bits
    }

    /// The bit on `wire`, which counts from 0.
    ///
    /// # Panics
    /// If the value is not that wide.
    pub fn bit(&self, wire: usize) -> bool {
        assert!(wire < self.bits, "bit {wire} of {}", self.bits);
        self.bytes[wire / 8] >> (wire % 8) & 1 == 1
    }

    /// The wires of all of `values`, in order, as one value.
    pub(crate) fn concat<'a>(values: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let bits = values.clone().map(Self::bits).sum();
        let mut bytes = Wiped::new(0, usize::div_ceil(bits, 8));
        let mut place = 0;
        for value in values {
            for wire in 0..value.bits {
                bytes[place / 8] |= u8::from(value.bit(wire)) << (place % 8);
                place += 1;
            }
        }
        Self { bits, bytes }
    }

    pub(crate) fn as_le_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Tells the constant-time check that a value which was computed from secrets is published.
    pub(crate) fn published(mut self) -> Self {
        taint::public(&mut self.bytes);
        self
    }
}

/// The first comparison has the same result for every digit, so a secret's decide no branch.
fn is_space(byte: u8) -> bool {
    byte <= b' ' && byte.is_ascii_whitespace()
}

/// The bits of `bytes` that lie past the end of a string of `bits` bits.
pub(crate) fn padding(bytes: &[u8], bits: usize) -> u8 {
    match (bytes.last(), bits % 8) {
        (Some(last), used @ 1..) => last >> used,
        _ => 0,
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        Self {
            bits: self.bits,
            bytes: Wiped::copy_of(&self.bytes),
        }
    }
}

/// Its time depends only on the widths.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.bits == other.bits && taint::reveal_is_zero(difference(&self.bytes, &other.bytes))
    }
}

impl Eq for Value {}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Value")
            .field("bits", &self.bits)
            .finish_non_exhaustive()
    }
}
