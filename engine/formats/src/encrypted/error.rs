//! Why a file does not open.

use const_oid::ObjectIdentifier as Oid;

/// Each message names the cause, and never the password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A file that was changed after it was encrypted looks the same.
    #[error("the password is wrong")]
    WrongPassword,
    /// The password passes the check of a PKCS#12 file, and does not decrypt all of it.
    #[error(
        "the password is right for the file, but wrong for something in it; export it again with \
         one password for both"
    )]
    TwoPasswords,
    /// It is not well formed.
    #[error("{0}; export or copy it again")]
    Damaged(String),
    /// It uses this cipher, hash or mode.
    #[error(
        "it is protected with {0}, which is not supported; export it again with AES and a password"
    )]
    Unsupported(String),
    /// Deriving its keys would take more than this.
    #[error("its password takes over {0} to check; export it again with a lower cost")]
    TooCostly(String),
    /// There is no telling which key is meant.
    #[error("it holds more than one private key; export only the one to use")]
    SeveralKeys,
}

/// This module's results.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(super) fn unknown(oid: Oid) -> Self {
        Self::Unsupported(match const_oid::db::DB.by_oid(&oid) {
            Some(name) => name.to_owned(),
            None => format!("OID {oid}"),
        })
    }

    pub(super) fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::Damaged(format!("it is damaged ({cause})"))
    }
}

impl From<der::Error> for Error {
    fn from(error: der::Error) -> Self {
        Self::damaged(error)
    }
}
