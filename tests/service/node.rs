//! A production store in a folder of its own, and the commands that people run beside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use picnic_client::{Client, Grant, Profile};
use rustix::process::Signal;
use serde_json::Value;
use sha2::{Digest, Sha256};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};
use tempfile::TempDir;

use crate::harness::{Server, binary};
use crate::postgres::Postgres;

pub const FAST: &str = "picnic-l1-full";

/// Its store is `data`, inside the folder in which its commands run.
pub struct Node {
    server: Option<Server>,
    folder: TempDir,
    /// Its commands are given this database.
    pub postgres: Option<Postgres>,
}

impl Node {
    /// A host with nothing on it. `PICNIC_TEST_STORE` says which kind of store it is to have.
    pub fn clean() -> Self {
        match std::env::var("PICNIC_TEST_STORE").as_deref() {
            Ok("postgres") => Self::with_postgres(),
            Ok("sqlite") | Err(_) => Self::with_files(),
            Ok(other) => panic!("PICNIC_TEST_STORE is {other}; use sqlite or postgres"),
        }
    }

    /// For a test of the files themselves.
    pub fn with_files() -> Self {
        Self {
            server: None,
            folder: tempfile::tempdir().unwrap(),
            postgres: None,
        }
    }

    pub fn with_postgres() -> Self {
        Self {
            postgres: Some(Postgres::start()),
            ..Self::with_files()
        }
    }

    pub async fn serving(flags: &str) -> Self {
        Self::clean().initialized(flags).await
    }

    /// A running server with the key `k`, which `admin` may sign with.
    pub async fn initialized(self, flags: &str) -> Self {
        let mut node = self;
        node.picnicd("init", 0);
        node.start(flags);
        node.admin().create_key("k", FAST).await.unwrap();
        node.admin()
            .add_grant("admin", &Grant::new("signer", "*"))
            .await
            .unwrap();
        node
    }

    pub fn start(&mut self, flags: &str) {
        self.try_start(flags).unwrap();
    }

    pub fn try_start(&mut self, flags: &str) -> Result<(), String> {
        self.server = None;
        self.server = Some(Server::launch(
            &mut self.command("picnicd", &format!("serve {flags}")),
        )?);
        Ok(())
    }

    /// Returns its logs.
    pub fn stop(&mut self, signal: Signal) -> String {
        let mut server = self.server.take().unwrap();
        server.signal(signal);
        assert_eq!(server.wait().success(), signal == Signal::TERM);
        server.logs()
    }

    pub fn server(&self) -> &Server {
        self.server.as_ref().unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn admin(&self) -> Client {
        self.client("data/admin.toml")
    }

    pub fn client(&self, profile: &str) -> Client {
        self.client_at(profile, &self.server().address)
    }

    /// On a connection of its own. It does not retry, so that it hides nothing.
    pub fn client_at(&self, profile: &str, address: &str) -> Client {
        let profile = Profile::load(self.path(profile))
            .unwrap()
            .with_server(address);
        Client::from_profile(&profile)
            .unwrap()
            .with_retry_limit(Duration::ZERO)
    }

    /// Another server of the same store.
    pub fn replica(&self, flags: &str) -> Server {
        Server::launch(&mut self.command("picnicd", &format!("serve {flags}"))).unwrap()
    }

    pub fn database(&self) -> &Postgres {
        self.postgres.as_ref().unwrap()
    }

    /// Every byte of the records, or `None` if there is no store.
    pub fn stored(&self) -> Option<Vec<u8>> {
        match &self.postgres {
            Some(postgres) => postgres.table_file("records"),
            None => fs::read(self.path("data/keys.db")).ok(),
        }
    }

    /// The secret of a record, as the store has sealed it.
    pub async fn sealed_secret(&self, name: &str) -> Option<Vec<u8>> {
        if let Some(postgres) = &self.postgres {
            let digits = postgres.sql(&format!(
                "SELECT encode(secret, 'hex') FROM records WHERE name = '{name}'"
            ));
            return Some(hex::decode(digits).unwrap()).filter(|secret| !secret.is_empty());
        }
        let mut connection = SqliteConnectOptions::new()
            .filename(self.path("data/keys.db"))
            .connect()
            .await
            .unwrap();
        let query = sqlx::query_scalar("SELECT secret FROM records WHERE name = $1");
        query.bind(name).fetch_one(&mut connection).await.unwrap()
    }

    /// Edits the ledger behind the server's back.
    pub async fn edit_ledger(&self, statement: &str) {
        match &self.postgres {
            Some(postgres) => drop(postgres.sql(statement)),
            None => sql(&self.path("data/certificates.db"), statement).await,
        }
    }

    /// As after the loss of the store, with the rest of the host intact.
    pub fn lose_store(&self) {
        match &self.postgres {
            Some(postgres) => {
                drop(postgres.sql("DROP TABLE store, records, ledger, certificates, audit"))
            }
            None => fs::remove_file(self.path("data/keys.db")).unwrap(),
        }
    }

    fn state(&self) -> Option<Vec<u8>> {
        match &self.postgres {
            Some(postgres) => postgres
                .try_sql("SELECT * FROM store; SELECT * FROM records ORDER BY name")
                .ok()
                .map(Vec::from),
            None => self.stored(),
        }
    }

    /// Makes an identity, whose profile is `NAME.toml`.
    pub async fn identity(&self, name: &str, role: &str, keys: &str) -> Client {
        let grants = Vec::from_iter((!role.is_empty()).then(|| Grant::new(role, keys)));
        let (_, profile) = self
            .admin()
            .create_identity(name, &grants, 1)
            .await
            .unwrap();
        self.write(&format!("{name}.toml"), profile.to_toml());
        self.client(&format!("{name}.toml"))
    }

    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut command = binary(program);
        command
            .args(line.split_whitespace())
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        command
            .env("PICNICD_DATA_DIR", "data")
            .env("SOFTHSM2_CONF", self.path("softhsm.conf"));
        // A checkpoint changes the store and the log, so those that a test does not ask for are rare.
        command.env("PICNICD_AUDIT_CHECKPOINT_SECONDS", "3600");
        command.envs(
            self.postgres
                .as_ref()
                .map(|postgres| ("PICNICD_DATABASE_URL", postgres.url())),
        );
        command.env("PICNIC_PROFILE", "data/admin.toml");
        command.envs(
            self.server
                .as_ref()
                .map(|server| ("PICNIC_SERVER", &server.address)),
        );
        command
    }

    /// Returns standard output after success, and both outputs after anything else.
    #[track_caller]
    pub fn picnicd(&self, line: &str, status: i32) -> String {
        self.run("picnicd", line, status)
    }

    #[track_caller]
    pub fn picnic(&self, line: &str, status: i32) -> String {
        self.run("picnic", line, status)
    }

    /// The command must fail with `cause`, and leave the store as it was.
    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let before = self.state();
        let output = self.picnicd(line, 1);
        assert!(output.contains(cause), "{line}: {output}");
        assert!(self.state() == before, "{line}: the store changed");
    }

    #[track_caller]
    fn run(&self, program: &str, line: &str, status: i32) -> String {
        let output = self.command(program, line).output().unwrap();
        let both =
            String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(status), "{line}: {both}");
        if status == 0 {
            String::from_utf8_lossy(&output.stdout).into_owned()
        } else {
            both
        }
    }

    /// The server's segments, oldest first.
    pub fn segments(&self) -> Vec<PathBuf> {
        let is_the_servers = |path: &PathBuf| {
            path.parent()
                .unwrap()
                .file_name()
                .unwrap()
                .to_str()
                .unwrap()
                .starts_with("server-")
        };
        let paths = contents(&self.path("data/audit")).into_keys();
        paths
            .filter(|path| is_the_servers(path) && path.extension().unwrap() == "jsonl")
            .collect()
    }

    /// The log as it is stored, read without the server's help.
    pub fn log(&self) -> String {
        match &self.postgres {
            Some(postgres) => postgres.sql("SELECT convert_from(lines, 'UTF8') FROM audit"),
            None => String::from_utf8(
                contents(&self.path("data/audit"))
                    .into_values()
                    .flatten()
                    .collect(),
            )
            .unwrap(),
        }
    }

    /// The whole log, as `picnic audit export` gives it.
    pub fn records(&self) -> Vec<Value> {
        self.picnic("audit export", 0)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// Every file under a folder.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    // A running server's journal comes and goes.
    paths
        .flat_map(|path| {
            if path.is_dir() {
                contents(&path)
            } else {
                fs::read(&path)
                    .map(|bytes| (path, bytes))
                    .into_iter()
                    .collect()
            }
        })
        .collect()
}

pub fn holds(haystack: &[u8], needle: &[u8]) -> bool {
    haystack
        .windows(needle.len())
        .any(|window| window == needle)
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub async fn sql(database: &Path, statements: &str) {
    let mut connection = SqliteConnectOptions::new()
        .filename(database)
        .connect()
        .await
        .unwrap();
    sqlx::raw_sql(AssertSqlSafe(statements))
        .execute(&mut connection)
        .await
        .unwrap();
    connection.close().await.unwrap();
}
