//! One try at a password, and the work that a file may ask for.

use zeroize::Zeroizing;

use super::{Error, Result, Secret};

/// The most iterations in one file, over all of its parts. An iteration of scrypt is 128 bytes.
pub const MAX_ITERATIONS: u64 = 20_000_000;
/// The most memory that scrypt may take.
pub const MAX_SCRYPT_BYTES: u64 = 256 << 20;

pub(super) struct Attempt<'a> {
    /// The password, as PKCS#5 takes it.
    pub bytes: &'a [u8],
    wide: Secret,
    has_used_wide: bool,
    iterations: u64,
}

impl<'a> Attempt<'a> {
    /// Calls `open` with each way in which programs have given this password to PKCS#12's key
    /// derivation, until one is not wrong.
    pub fn each_spelling<T>(
        password: &'a [u8],
        open: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut spellings = Vec::new();
        // RFC 7292, appendix B.1.
        if let Ok(text) = str::from_utf8(password) {
            spellings.push(terminated(password.len(), text.encode_utf16()));
        }
        // OpenSSL before 1.1 took each byte for a character, which is right for Latin-1.
        if !password.is_ascii() {
            let units = password.iter().map(|&byte| byte.into());
            spellings.push(terminated(password.len(), units));
        }
        // Windows and OpenSSL tell no password from an empty one.
        if password.is_empty() {
            spellings.push(Secret::default());
        }
        for wide in spellings {
            let mut attempt = Self {
                bytes: password,
                wide,
                has_used_wide: false,
                iterations: 0,
            };
            match open(&mut attempt) {
                Err(Error::WrongPassword) if attempt.has_used_wide => (),
                outcome => return outcome,
            }
        }
        Err(Error::WrongPassword)
    }

    /// The password, as PKCS#12 takes it.
    pub fn wide(&mut self) -> &[u8] {
        self.has_used_wide = true;
        &self.wide
    }

    /// Counts work before it is done.
    pub fn spend(&mut self, iterations: u64) -> Result<u32> {
        self.iterations = self.iterations.saturating_add(iterations);
        if iterations == 0 {
            Err(Error::damaged("it asks for no iterations"))
        } else if self.iterations > MAX_ITERATIONS {
            Err(Error::TooCostly(format!("{MAX_ITERATIONS} iterations")))
        } else {
            Ok(iterations as u32)
        }
    }
}

/// Big-endian UTF-16 with a zero at its end, in a buffer that never has to grow.
fn terminated(most_units: usize, units: impl Iterator<Item = u16>) -> Secret {
    let mut bytes = Zeroizing::new(Vec::with_capacity(2 * most_units + 2));
    bytes.extend(units.chain([0]).flat_map(u16::to_be_bytes));
    bytes
}
