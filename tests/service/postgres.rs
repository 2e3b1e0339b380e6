//! A PostgreSQL server of one test's own, on loopback.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::harness::{eventually, tool};
use crate::ports::{ReservedAddress, reserve_address};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    process: Option<Child>,
    folder: TempDir,
    pub address: ReservedAddress,
}

fn program(name: &str) -> Command {
    static SERVER: LazyLock<PathBuf> = LazyLock::new(|| {
        Path::new(tool("postgres").get_program())
            .canonicalize()
            .unwrap()
    });
    let mut command = Command::new(SERVER.with_file_name(name));
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.env_clear().current_dir("/");
    command
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

impl Postgres {
    /// Its collation is not that of bytes, as in most installations.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        hand_over(folder.path());
        let flags = "--username=picnicd --auth=trust --encoding=UTF8 --no-sync \
                     --locale-provider=icu --icu-locale=en";
        let made = program("initdb")
            .args(flags.split(' '))
            .arg(folder.path())
            .output()
            .unwrap();
        assert!(
            made.status.success(),
            "{}",
            String::from_utf8_lossy(&made.stderr)
        );
        let mut postgres = Self {
            process: None,
            folder,
            address: reserve_address(),
        };
        postgres.resume("");
        postgres
    }

    /// Starts a streaming standby of this server. `flags` are for `pg_basebackup`.
    pub fn standby(&self, flags: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o700)).unwrap();
        hand_over(folder.path());
        let copied = program("pg_basebackup")
            .args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync"])
            .args(["--dbname", &self.url()])
            .args(flags.split_whitespace())
            .arg("--pgdata")
            .arg(folder.path())
            .output()
            .unwrap();
        assert!(copied.status.success(), "{copied:?}");
        let mut standby = Self {
            process: None,
            folder,
            address: reserve_address(),
        };
        standby.resume("hot_standby_feedback=on wal_receiver_status_interval=2s");
        eventually("the standby streams", || {
            (standby.sql("SELECT status FROM pg_stat_wal_receiver") == "streaming").then_some(())
        });
        standby
    }

    pub fn resume(&mut self, settings: &str) {
        let port = self.address.port();
        let settings = format!(
            "port={port} listen_addresses=127.0.0.1 fsync=off shared_buffers=16MB {settings}"
        );
        let mut server = program("postgres");
        server
            .arg("-D")
            .arg(self.folder.path())
            .arg("-k")
            .arg(self.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.process = Some(
            server
                .args(
                    settings
                        .split_whitespace()
                        .map(|setting| format!("--{setting}")),
                )
                .spawn()
                .unwrap(),
        );
        eventually("PostgreSQL starts", || self.try_sql("SELECT 1").ok());
    }

    /// `INT` is its fast shutdown, and `QUIT` is as a crash.
    pub fn stop(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take() {
            kill_process(Pid::from_child(&process), signal).unwrap();
            process.wait().unwrap();
        }
    }

    pub fn url(&self) -> String {
        url(&self.address)
    }

    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        hand_over(&path);
        path
    }

    pub fn psql(&self) -> Command {
        let mut psql = program("psql");
        psql.args([
            "-XAtq",
            "-vON_ERROR_STOP=1",
            "-Upicnicd",
            "-dpostgres",
            "-p",
            self.address.port(),
        ]);
        psql.arg("-h").arg(self.folder.path());
        psql
    }

    pub fn try_sql(&self, statements: &str) -> Result<String, String> {
        let output = self.psql().args(["-c", statements]).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stderr))
        }
    }

    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.try_sql(statements).unwrap()
    }

    pub fn dump(&self) -> Vec<u8> {
        let dumped = program("pg_dump")
            .args(["--no-owner", "--dbname", &self.url()])
            .output()
            .unwrap();
        assert!(
            dumped.status.success(),
            "{}",
            String::from_utf8_lossy(&dumped.stderr)
        );
        // Only the newest psql knows the lines `\restrict` and `\unrestrict`.
        let lines = str::from_utf8(&dumped.stdout)
            .unwrap()
            .split_inclusive('\n');
        lines
            .filter(|line| !(line.starts_with('\\') && line.contains("restrict ")))
            .flat_map(str::bytes)
            .collect()
    }

    pub fn load(&self, dump: fs::File) {
        let loaded = self.psql().stdin(dump).output().unwrap();
        assert!(
            loaded.status.success(),
            "{}",
            String::from_utf8_lossy(&loaded.stderr)
        );
    }

    pub fn table_file(&self, table: &str) -> Option<Vec<u8>> {
        self.sql("CHECKPOINT");
        let path = self
            .try_sql(&format!("SELECT pg_relation_filepath('{table}')"))
            .ok()?;
        Some(fs::read(self.folder.path().join(path)).unwrap())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop(Signal::QUIT);
    }
}

pub fn url(address: &str) -> String {
    format!("postgres://picnicd@{address}/postgres?sslmode=disable")
}
