//! RSA keys.
