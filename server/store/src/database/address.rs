//! Where PostgreSQL is, and how to log in. No message here quotes the URL, which may hold a password.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use super::tls::TlsSettings;
use crate::directory;
use crate::error::StoreError;

/// sqlx ignores any other, and a misspelt `sslmode` must not turn verification off.
const PARAMETERS: [&str; 13] = [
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
    SESSION_KIND,
];
/// The parameters that may have a value for each server.
const LISTS: [&str; 3] = ["host", "hostaddr", "port"];
/// libpq's way to ask for the primary, which is all that picnicd ever uses.
const SESSION_KIND: &str = "target_session_attrs";
const FORM: &str = "write it as postgres://USER@HOST:PORT/DATABASE?sslmode=verify-full";

/// A PostgreSQL database, and how to log in to it.
#[derive(Clone)]
pub struct Address {
    url: String,
    password_file: Option<PathBuf>,
    /// The longest wait for any answer.
    pub answer_timeout: Duration,
    /// Which of the URL's servers took the last connection.
    pub(super) last_server: Arc<AtomicUsize>,
}

/// One of the hosts of a URL.
pub(super) struct Server {
    pub options: PgConnectOptions,
    /// Where to connect, in place of looking up the host's name.
    pub host_address: Option<IpAddr>,
}

impl Address {
    /// Keeps the settings without checking them; [`check`] checks a URL.
    pub fn new(url: &str, password_file: Option<PathBuf>, answer_timeout: Duration) -> Self {
        Self {
            url: url.trim().to_owned(),
            password_file,
            answer_timeout,
            last_server: Arc::default(),
        }
    }

    /// Returns the settings for one new connection, with the password that the file has now.
    pub(super) fn servers(&self) -> Result<(Vec<Server>, TlsSettings), StoreError> {
        let (mut servers, tls) = parse(&self.url).map_err(StoreError::Unavailable)?;
        if let Some(path) = &self.password_file {
            let text = directory::read_text(path)
                .map_err(|error| StoreError::Unavailable(format!("{error:#}")))?;
            let password = text.split(['\r', '\n']).next().unwrap_or_default();
            for server in &mut servers {
                server.options = server.options.clone().password(password);
            }
        }
        Ok((servers, tls))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ok((servers, _)) = parse(&self.url) else {
            return f.write_str("the database");
        };
        let options = &servers[0].options;
        let name = options.get_database().unwrap_or(options.get_username());
        let places: Vec<_> = servers.iter().map(Server::to_string).collect();
        write!(f, "the database {name:?} at {}", places.join(" or "))
    }
}

impl Server {
    /// Reads a URL that has one host.
    fn parse(url: &str) -> Result<Self, String> {
        // A stock PgBouncer refuses `extra_float_digits`, and no column here is a float.
        let mut options = PgConnectOptions::from_str(url)
            .map_err(|_| bad_host())?
            .extra_float_digits(None)
            .disable_statement_logging();
        if options.get_application_name().is_none() {
            options = options.application_name("picnicd");
        }
        let host_address = parameter(url, "hostaddr").and_then(|text| text.parse::<IpAddr>().ok());
        // libpq prefers an address or a later host to a socket. sqlx prefers the socket, on which
        // there is no TLS.
        let has_later_host = parameter(url, "host").is_some_and(|host| !host.starts_with('/'));
        if options.get_socket().is_some() && (host_address.is_some() || has_later_host) {
            return Err(
                "--database-url names a Unix socket, and another host, hostaddr or PGHOSTADDR is \
                 set too; give only one of them"
                    .to_owned(),
            );
        }
        if let Some(address) = host_address
            && options.get_host().starts_with('/')
        {
            options = options.host(&address.to_string());
        }
        Ok(Self {
            options,
            host_address,
        })
    }

    pub fn is_unix_socket(&self) -> bool {
        self.options.get_socket().is_some() || self.options.get_host().starts_with('/')
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.options.get_socket() {
            Some(socket) => socket.display().fmt(f),
            None => write!(f, "{}:{}", self.options.get_host(), self.options.get_port()),
        }
    }
}

/// Checks a PostgreSQL URL, together with the TLS settings of the environment.
///
/// # Errors
/// Fails, with advice that does not quote the URL, if it is malformed or has an unknown parameter,
/// or if the TLS settings conflict.
pub fn check(url: &str) -> Result<(), String> {
    parse(url).map(drop)
}

fn parse(url: &str) -> Result<(Vec<Server>, TlsSettings), String> {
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
    if parameters(url).any(|(name, _)| !PARAMETERS.contains(&name)) {
        return Err(format!(
            "--database-url has an unknown parameter; use only {}",
            PARAMETERS.join(", ")
        ));
    }
    if parameter(url, SESSION_KIND)
        .is_some_and(|kind| !matches!(&*kind, "any" | "primary" | "read-write"))
    {
        return Err(format!(
            "picnicd uses only the primary; set {SESSION_KIND} to read-write, or leave it out"
        ));
    }
    let tls = TlsSettings::new(|name| parameter(url, name))?;
    let urls = split_hosts(&with_default_addresses(url)?).ok_or_else(bad_host)?;
    let servers: Result<_, _> = urls.iter().map(|url| Server::parse(url)).collect();
    Ok((servers?, tls))
}

/// Gives a URL that has no `hostaddr` that of the environment, which may be a list too.
fn with_default_addresses(url: &str) -> Result<String, String> {
    let list = std::env::var("PGHOSTADDR").unwrap_or_default();
    if list.is_empty() || parameter(url, "hostaddr").is_some() {
        return Ok(url.to_owned());
    }
    if list.split(',').any(|text| text.parse::<IpAddr>().is_err()) {
        return Err("PGHOSTADDR must have an IP address for each host; correct it".to_owned());
    }
    let separator = if url.contains('?') { '&' } else { '?' };
    Ok(format!("{url}{separator}hostaddr={list}"))
}

fn bad_host() -> String {
    format!("--database-url has a bad host or port; {FORM}")
}

/// Returns a URL for each host, or `None` if the lists of hosts and ports differ in length.
fn split_hosts(url: &str) -> Option<Vec<String>> {
    let (scheme, rest) = url.split('?').next()?.split_once("://")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (login, mut hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    // sqlx wants a host after a user's name, even if a parameter then replaces it.
    if hosts.is_empty() && parameter(url, "host").is_some() {
        hosts = "localhost";
    }
    let lists = parameters(url).filter(|(name, _)| LISTS.contains(name));
    let lists = lists.map(|(_, list)| list).chain([hosts]);
    let count = lists.map(|list| list.split(',').count()).max()?;
    let url_of = |index: usize| {
        let pick = |list: &str| match list.split(',').collect::<Vec<_>>()[..] {
            [only] => Some(only.to_owned()),
            ref all => (all.len() == count).then(|| all[index].to_owned()),
        };
        let mut single = format!("{scheme}://{login}{}{path}?", pick(hosts)?);
        for (name, value) in parameters(url).filter(|&(name, _)| name != SESSION_KIND) {
            let value = if LISTS.contains(&name) {
                &pick(value)?
            } else {
                value
            };
            single += &format!("{name}={value}&");
        }
        Some(single)
    };
    (0..count).map(url_of).collect()
}

/// Returns whether a URL holds a password.
pub fn has_password(url: &str) -> bool {
    let login = url
        .split_once("://")
        .and_then(|(_, rest)| rest.rsplit_once('@'));
    login.is_some_and(|(login, _)| login.contains(':'))
        || parameters(url).any(|(name, _)| name == "password")
}

/// Returns the last value of a parameter, decoded.
fn parameter(url: &str, name: &str) -> Option<String> {
    let pairs = url::form_urlencoded::parse(url.split_once('?')?.1.as_bytes());
    let (_, value) = pairs.filter(|(found, _)| found == name).last()?;
    Some(value.into_owned())
}

/// Returns each name and value as it is written.
fn parameters(url: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = url
        .split_once('?')
        .map_or("", |(_, query)| query)
        .split('&')
        .filter(|pair| !pair.is_empty());
    pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn several_hosts_are_read_in_each_of_libpqs_forms() {
        for (url, places) in [
            (
                "me:a,b@one:1,[::1]:2,three:3/keys",
                "one:1 or [::1]:2 or three:3",
            ),
            ("me@/keys?host=one,two&port=1,2", "one:1 or two:2"),
            (
                "me@one,two/keys?port=7&target_session_attrs=primary",
                "one:7 or two:7",
            ),
            (
                "me@/keys?host=/run/postgresql,two&port=7",
                "/run/postgresql or two:7",
            ),
        ] {
            let address = Address::new(&format!("postgres://{url}"), None, Duration::ZERO);
            assert_eq!(
                address.to_string(),
                format!("the database \"keys\" at {places}")
            );
        }
        for (url, cause) in [
            ("one,two,three/keys?port=1,2", "bad host or port"),
            ("one:1,two:x/keys", "bad host or port"),
            ("/keys?host=/tmp&hostaddr=127.0.0.1", "give only one"),
            ("/keys?host=/tmp&host=db.example", "give only one"),
            ("%2Ftmp/keys?host=db.example", "give only one"),
            (
                "one,two/keys?target_session_attrs=standby",
                "only the primary",
            ),
        ] {
            let error = check(&format!("postgres://{url}")).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_list_of_hosts_is_read_or_refused(rest in "([a1,:/@?&=é]|host=|port=){0,12}") {
            if let Ok((servers, _)) = parse(&format!("postgres://{rest}")) {
                prop_assert!((1..=rest.matches(',').count() + 1).contains(&servers.len()));
            }
        }

        #[test]
        fn a_password_is_never_shown(before in "[0-9/?#@:%&=, ]{0,3}", after in "[0-9/?#@:%&=, ]{0,3}") {
            let url = format!("postgres://user:{before}secret{after}@host/name");
            let shown = format!("{:?} {}", parse(&url).err(), Address::new(&url, None, Duration::ZERO));
            prop_assert!(has_password(&url) && !shown.contains("secret"), "{}", shown);
        }
    }
}
