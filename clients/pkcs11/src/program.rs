//! The program that has loaded the module.
//!
//! OpenSSH reads every object of every token, and has no setting to choose among them. It prints
//! errors for each that it cannot parse, and takes an issuer's certificate for one more key. So it
//! is shown only what it can use.

use std::path::Path;

use cryptoki_sys::*;

/// Those of OpenSSH's programs that load a module themselves.
const OPENSSH_PROGRAMS: [&str; 3] = ["ssh", "ssh-keygen", "ssh-pkcs11-helper"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    OpenSsh { reads_ed25519: bool },
    Other,
}

impl Program {
    pub fn current() -> Self {
        let path = std::env::current_exe().unwrap_or_default();
        if OPENSSH_PROGRAMS.iter().any(|name| path.ends_with(name)) {
            Self::OpenSsh {
                reads_ed25519: !is_before_openssh_10_1(&path),
            }
        } else {
            Self::Other
        }
    }

    pub fn reads_key_type(self, key_type: CK_KEY_TYPE) -> bool {
        match self {
            Self::OpenSsh { reads_ed25519 } => {
                key_type == CKK_EC || key_type == CKK_EC_EDWARDS && reads_ed25519
            }
            Self::Other => true,
        }
    }

    pub fn reads_certificates(self) -> bool {
        self == Self::Other
    }

    /// When OpenSSH finds a token empty, it asks for a PIN, unless the token needs none typed.
    pub fn token_flags(self) -> CK_FLAGS {
        match self {
            Self::OpenSsh { .. } => CKF_PROTECTED_AUTHENTICATION_PATH,
            Self::Other => 0,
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
