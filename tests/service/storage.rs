//! What is on disk, and what start-up makes of it.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};
use tempfile::TempDir;

use crate::harness::Server;

fn contents(data: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(data).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// A store with the keys `demo` and `second`.
async fn stopped_store() -> TempDir {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start_in(data.path(), &[]).unwrap();
    server.client().create_key("second", "picnic3-l1-ds").await.unwrap();
    data
}

/// Start-up must fail with `cause` and leave every file as it was. The damage is then undone.
async fn assert_refused(data: &Path, cause: &str, damage: impl AsyncFnOnce()) {
    let healthy = contents(data);
    damage().await;
    let damaged = contents(data);
    let logs = Server::start_in(data, &[]).err().expect(cause);
    assert!(logs.contains(cause), "{cause}: {logs}");
    assert!(contents(data) == damaged, "{cause}: a file changed");
    for (path, bytes) in healthy {
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
    }
}

#[tokio::test]
async fn keys_survive_kill_9_and_the_client_carries_on() {
    let parent = tempfile::tempdir().unwrap();
    let data = parent.path().join("a folder?/data #1");
    let mut server = Server::start_in(&data, &[]).unwrap();
    let (client, address) = (server.client(), server.address.clone());
    let mut signed = vec![("demo".to_owned(), client.sign("demo", "x").await.unwrap().signature)];
    for name in (0..3).map(|round| format!("key-{round}")) {
        let created = client.create_key(&name, "picnic3-l3-ds").await.unwrap();
        server.signal(Signal::KILL);
        server.wait();
        assert!(client.get_key(&name).await.is_err());
        server = Server::start_in(&data, &["--listen", &address]).unwrap();

        assert_eq!(client.get_key(&name).await.unwrap(), created);
        signed.push((name.clone(), client.sign(name, "x").await.unwrap().signature));
        for (name, signature) in &signed {
            client.verify(name, "x", signature.clone()).await.unwrap();
        }
    }
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&data), 0o700);
    assert_eq!(contents(&data).keys().map(|path| mode(path)).collect::<Vec<_>>(), [0o600; 2]);
}

#[tokio::test]
async fn a_second_server_on_one_directory_is_refused() {
    let data = tempfile::tempdir().unwrap();
    let first = Server::start_in(data.path(), &[]).unwrap();
    assert_refused(data.path(), "another picnicd", async || ()).await;
    first.client().sign("demo", "").await.unwrap();
}

#[tokio::test]
async fn a_bad_master_key_stops_start_up_and_nothing_is_overwritten() {
    let (data, other) = (stopped_store().await, stopped_store().await);
    let (data, key) = (data.path(), data.path().join("master.key"));
    let other = fs::read(other.path().join("master.key")).unwrap();
    assert_refused(data, "wrong master key", async || fs::write(&key, &other).unwrap()).await;
    assert_refused(data, "is damaged", async || fs::write(&key, &other[..40]).unwrap()).await;
    assert_refused(data, "is damaged", async || fs::write(&key, "").unwrap()).await;
    assert_refused(data, "master.key is missing", async || fs::remove_file(&key).unwrap()).await;
    assert_refused(data, "chmod 600", async || {
        fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap()
    })
    .await;

    fs::write(&key, format!("\u{feff}{}", fs::read_to_string(&key).unwrap().replace('\n', "\r\n")))
        .unwrap();
    Server::start_in(data, &[]).unwrap().client().sign("second", "").await.unwrap();
}

#[tokio::test]
async fn a_damaged_store_stops_start_up_and_nothing_is_overwritten() {
    let data = stopped_store().await;
    let (data, database) = (data.path(), data.path().join("keys.db"));
    let healthy = fs::read(&database).unwrap();
    let scribbled = [&healthy[..8192], &vec![0x55; healthy.len() - 8192]].concat();
    for bytes in [&[][..], b"not a database", &healthy[..healthy.len() / 2], &scribbled] {
        assert_refused(data, "store is damaged", async || fs::write(&database, bytes).unwrap())
            .await;
    }
    assert_refused(data, "keys.db is missing", async || fs::remove_file(&database).unwrap()).await;

    for (cause, edit) in [
        ("upgrade picnicd", "UPDATE store SET format = 2"),
        (
            "fails authentication",
            "UPDATE keys SET algorithm = 'picnic3-l3-ds' WHERE name = 'second'",
        ),
        (
            "fails authentication",
            "UPDATE key_versions SET sealed_key = (SELECT min(sealed_key) FROM key_versions)",
        ),
        (
            "fails authentication",
            "UPDATE key_versions SET sealed_key = x'00' WHERE name = 'second'",
        ),
        ("fails authentication", "DELETE FROM keys WHERE name = 'second'"),
        ("lost its primary version", "DELETE FROM key_versions WHERE name = 'demo'"),
    ] {
        let options = SqliteConnectOptions::new().filename(&database).foreign_keys(false);
        assert_refused(data, cause, async || {
            let mut connection = options.connect().await.unwrap();
            sqlx::query(edit).execute(&mut connection).await.unwrap();
            connection.close().await.unwrap();
        })
        .await;
    }
    Server::start_in(data, &[]).unwrap().client().sign("second", "").await.unwrap();
}

#[tokio::test]
async fn a_first_start_that_was_cut_short_is_completed() {
    let data = stopped_store().await;
    let key = fs::read(data.path().join("master.key")).unwrap();
    // A restore in progress is not one.
    fs::rename(data.path().join("keys.db"), data.path().join("keys.db.new")).unwrap();
    assert_refused(data.path(), "keys.db is missing", async || ()).await;
    fs::write(data.path().join(".picnicd-first-start-database"), "half written").unwrap();
    Server::start_in(data.path(), &[]).unwrap().client().sign("demo", "").await.unwrap();
    assert_eq!(fs::read(data.path().join("master.key")).unwrap(), key);
}
