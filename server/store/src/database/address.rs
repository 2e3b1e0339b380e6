//! Where PostgreSQL is, and how to log in. No message here quotes the URL, which may hold a password.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use crate::directory;
use crate::error::StoreError;

/// sqlx ignores any other, and a misspelt `sslmode` must not turn verification off.
const PARAMETERS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

/// A PostgreSQL database, and how to log in to it.
#[derive(Clone)]
pub struct Address {
    url: String,
    password_file: Option<PathBuf>,
    /// The longest wait for any answer.
    pub answer_timeout: Duration,
}

impl Address {
    /// Keeps the settings without checking them; [`parse`] checks a URL.
    pub fn new(url: &str, password_file: Option<PathBuf>, answer_timeout: Duration) -> Self {
        Self {
            url: url.trim().to_owned(),
            password_file,
            answer_timeout,
        }
    }

    /// Returns the options for one new connection, with the password that the file has now.
    ///
    /// # Errors
    /// Fails if the URL is bad, or the password file cannot be read.
    pub fn options(&self) -> Result<PgConnectOptions, StoreError> {
        let mut options = parse(&self.url).map_err(StoreError::Unavailable)?;
        if let Some(path) = &self.password_file {
            let password = directory::read_text(path)
                .map_err(|error| StoreError::Unavailable(format!("{error:#}")))?;
            options = options.password(password.split(['\r', '\n']).next().unwrap_or_default());
        }
        if options.get_application_name().is_none() {
            options = options.application_name("picnicd");
        }
        Ok(options.disable_statement_logging())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ok(options) = parse(&self.url) else {
            return f.write_str("the database");
        };
        let name = options.get_database().unwrap_or(options.get_username());
        match options.get_socket() {
            Some(socket) => write!(f, "the database {name:?} at {}", socket.display()),
            None => {
                write!(
                    f,
                    "the database {name:?} at {}:{}",
                    options.get_host(),
                    options.get_port()
                )
            }
        }
    }
}

/// Reads a PostgreSQL URL.
///
/// # Errors
/// Fails, with advice that does not quote the URL, if it is malformed or has an unknown parameter.
pub fn parse(url: &str) -> Result<PgConnectOptions, String> {
    const FORM: &str = "write it as postgres://USER@HOST:PORT/DATABASE?sslmode=verify-full";
    let url = url.trim();
    let is_postgres = |scheme: &str| matches!(&*scheme.to_lowercase(), "postgres" | "postgresql");
    if !url
        .split_once("://")
        .is_some_and(|(scheme, _)| is_postgres(scheme))
    {
        return Err(format!("--database-url is not a PostgreSQL URL; {FORM}"));
    }
    // An unescaped "/", "?" or "#" in a password would move the rest of it into what is logged.
    let past_login = url
        .split_once("://")
        .and_then(|(_, rest)| Some(&rest[rest.find(['/', '?', '#'])?..]));
    if past_login.is_some_and(|rest| rest.contains(['@', '#'])) {
        return Err(
            "--database-url has a misplaced @ or #; percent-encode it, or use \
             --database-password-file"
                .to_owned(),
        );
    }
    if parameters(url).any(|name| !PARAMETERS.contains(&name)) {
        return Err(format!(
            "--database-url has an unknown parameter; use only {}",
            PARAMETERS.join(", ")
        ));
    }
    PgConnectOptions::from_str(url)
        .map_err(|_| format!("--database-url has a bad host, port or sslmode; {FORM}"))
}

/// Returns whether a URL holds a password.
pub fn has_password(url: &str) -> bool {
    let login = url
        .split_once("://")
        .and_then(|(_, rest)| rest.rsplit_once('@'));
    login.is_some_and(|(login, _)| login.contains(':'))
        || parameters(url).any(|name| name == "password")
}

fn parameters(url: &str) -> impl Iterator<Item = &str> {
    let pairs = url
        .split_once('?')
        .map_or("", |(_, query)| query)
        .split('&')
        .filter(|pair| !pair.is_empty());
    pairs.map(|pair| pair.split_once('=').map_or(pair, |(name, _)| name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_password_is_never_shown(before in "[0-9/?#@:%&= ]{0,3}", after in "[0-9/?#@:%&= ]{0,3}") {
            let url = format!("postgres://user:{before}secret{after}@host/name");
            let shown = format!("{:?} {}", parse(&url).err(), Address::new(&url, None, Duration::ZERO));
            prop_assert!(has_password(&url) && !shown.contains("secret"), "{}", shown);
        }
    }
}
