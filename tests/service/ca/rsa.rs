//! RSA keys and CAs, and the files that they come in.
