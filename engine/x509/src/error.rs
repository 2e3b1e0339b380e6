//! Why something is refused.

/// Each message names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It cannot be read, or its signature is wrong.
    #[error("{0}")]
    Invalid(String),
    /// It may be sound, but it uses something that this crate cannot or will not check.
    #[error("{0}")]
    Unsupported(String),
    /// Its key is of a set whose signatures give the key away.
    #[error(
        "its key is {0}, whose signatures give away the private key; make a new key, of a -ds set \
         or another algorithm"
    )]
    Insecure(picnic_algorithms::Algorithm),
    /// It is well formed, but a profile, an issuer or a path does not allow it.
    #[error("{0}")]
    NotAllowed(String),
}

/// This crate's results.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Returns it as a fault of `what`, a part of a path.
    pub(crate) fn about(self, what: &str) -> Self {
        match self {
            Self::Unsupported(cause) => Self::Unsupported(format!("{what}: {cause}")),
            other => Self::NotAllowed(format!("{what}: {other}")),
        }
    }

    /// A CA does not allow what it cannot check.
    pub(crate) fn into_refusal(self) -> Self {
        match self {
            Self::Unsupported(cause) => Self::NotAllowed(cause),
            other => other,
        }
    }
}

/// Keeps back an [`Error::Unsupported`], since a later check may still find a certain fault.
#[derive(Default)]
pub(crate) struct Doubt(Option<Error>);

impl Doubt {
    /// Fails only if `result` is a certain fault.
    pub fn hold<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error @ Error::Unsupported(_)) => {
                self.0.get_or_insert(error);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Fails with the first error that was kept back.
    pub fn release(self) -> Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}

/// Who reads an error.
#[derive(Clone, Copy)]
pub(crate) enum Audience {
    /// Someone who runs `picnic`.
    Command,
    /// Someone with another tool, such as an ACME client.
    Anyone,
}

impl Audience {
    /// Returns advice on `picnic`'s arguments to those who can follow it.
    pub fn hint(self, advice: &str) -> &str {
        match self {
            Self::Command => advice,
            Self::Anyone => "",
        }
    }
}

impl From<der::Error> for Error {
    fn from(error: der::Error) -> Self {
        Self::Invalid(format!(
            "it is not well-formed DER ({error}); make or copy it again"
        ))
    }
}

macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}

macro_rules! not_allowed {
    ($($message:tt)*) => { $crate::Error::NotAllowed(format!($($message)*)) };
}

macro_rules! unsupported {
    ($($message:tt)*) => { $crate::Error::Unsupported(format!($($message)*)) };
}

pub(crate) use {invalid, not_allowed, unsupported};

/// Users' text in a message: cut short, quoted and escaped.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(100).collect::<String>())
}
