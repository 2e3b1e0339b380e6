//! The program that has loaded the module.
//!
//! OpenSSH reads every object of every token, and has no setting to choose among them. It prints
//! errors for each that it cannot parse, and takes an issuer's certificate for one more key. So it
//! is shown only what it can use.
//!
//! Java generates a key before it tells the module any name, so keytool's comes from its arguments.

use std::path::Path;

use cryptoki_sys::*;

/// Those of OpenSSH's programs that load a module themselves.
const OPENSSH_PROGRAMS: [&str; 3] = ["ssh", "ssh-keygen", "ssh-pkcs11-helper"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    OpenSsh {
        reads_ed25519: bool,
    },
    Keytool,
    /// Any other program that the `java` command runs.
    Java,
    Other,
}

impl Program {
    pub fn current() -> Self {
        let path = std::env::current_exe().unwrap_or_default();
        if OPENSSH_PROGRAMS.iter().any(|name| path.ends_with(name)) {
            Self::OpenSsh {
                reads_ed25519: !is_before_openssh_10_1(&path),
            }
        } else if path.ends_with("keytool") {
            Self::Keytool
        } else if path.ends_with("java") {
            Self::Java
        } else {
            Self::Other
        }
    }

    pub fn is_java(self) -> bool {
        matches!(self, Self::Keytool | Self::Java)
    }

    /// Returns NAME, if this is `keytool -genkeypair -alias NAME`.
    pub fn name_of_new_key(self) -> Option<String> {
        if self != Self::Keytool {
            return None;
        }
        // Outside glibc, a library's `std::env::args` is empty.
        let line = std::fs::read("/proc/self/cmdline").ok()?;
        let line = String::from_utf8_lossy(&line);
        let words: Vec<_> = line.split('\0').collect();
        let is = |word: &str, option| word.eq_ignore_ascii_case(option);
        let generates = words
            .iter()
            .any(|word| is(word, "-genkeypair") || is(word, "-genkey"));
        let alias = words.windows(2).rfind(|pair| is(pair[0], "-alias"))?[1];
        generates.then(|| alias.to_owned())
    }

    pub fn reads_key_type(self, key_type: CK_KEY_TYPE) -> bool {
        match self {
            Self::OpenSsh { reads_ed25519 } => {
                matches!(key_type, CKK_EC | CKK_RSA) || key_type == CKK_EC_EDWARDS && reads_ed25519
            }
            Self::Keytool | Self::Java | Self::Other => true,
        }
    }

    pub fn reads_certificates(self) -> bool {
        !matches!(self, Self::OpenSsh { .. })
    }

    /// When OpenSSH finds a token empty, it asks for a PIN, unless the token needs none typed.
    pub fn token_flags(self) -> CK_FLAGS {
        match self {
            Self::OpenSsh { .. } => CKF_PROTECTED_AUTHENTICATION_PATH,
            Self::Keytool | Self::Java | Self::Other => 0,
        }
    }
}

/// OpenSSH reads Ed25519 keys from 10.1 on. It tells a module nothing of its version, but its
/// programs hold the names of their functions for logging. In doubt this returns false, because
/// hiding a key that works is worse than a line of noise.
fn is_before_openssh_10_1(program: &Path) -> bool {
    let contents = std::fs::read(program).unwrap_or_default();
    let has = |name: &[u8]| contents.windows(name.len()).any(|window| window == name);
    has(b"pkcs11_fetch_ecdsa_pubkey") && !has(b"pkcs11_fetch_ed25519_pubkey")
}
