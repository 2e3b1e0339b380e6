//! Why the store cannot do something.

/// Why the store cannot do something.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// The master key is not in memory.
    #[error("the store is sealed")]
    Sealed,
    /// The secret that was given opens no slot.
    #[error("this secret opens none of the store's slots")]
    WrongSecret,
    /// A later release wrote the store, in this format.
    #[error("the key store has format {0}, from a later release; upgrade picnicd")]
    LaterFormat(i64),
    /// Something stored is malformed or fails authentication.
    #[error("the key store is damaged ({0}); move it aside, and restore a backup")]
    Damaged(String),
    /// The database lacks something that this process has written or read.
    #[error(
        "the database seems to have been replaced by an earlier copy ({0}), which may revive keys, \
         identities and certificates; put the right one back, or see \"A database that went back \
         in time\" in the runbooks"
    )]
    RolledBack(String),
    /// The database cannot be reached. A retry may work.
    #[error("the key store cannot be used: {0}")]
    Unavailable(String),
    /// The replica's lease has ended, so its records may be out of date.
    #[error("this replica has lost touch with the database")]
    Lapsed,
    /// The system's random source failed.
    #[error("the random source failed: {0}")]
    Randomness(#[from] getrandom::Error),
}

impl StoreError {
    /// Returns the error for a damaged record.
    pub fn in_record(name: &str, problem: &str) -> Self {
        Self::Damaged(format!("the record {name:?} {problem}"))
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        // SQLite's primary result codes ERROR (a missing table or column), CORRUPT and NOTADB.
        const DAMAGE: [u32; 3] = [1, 11, 26];
        let code = error
            .as_database_error()
            .and_then(|error| error.code()?.parse::<u32>().ok());
        match error {
            sqlx::Error::Database(error)
                if code.is_some_and(|code| DAMAGE.contains(&(code & 0xff))) =>
            {
                Self::Damaged(error.message().to_owned())
            }
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::RowNotFound => {
                Self::Damaged(error.to_string())
            }
            error => Self::Unavailable(error.to_string()),
        }
    }
}
