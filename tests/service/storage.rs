//! What is on disk, and what start-up makes of it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use picnic_client::ErrorKind;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::harness::{Server, assert_fails, eventually};
use crate::node::{contents, sql};

/// A store with the keys `demo` and `second`.
async fn stopped_store() -> TempDir {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start_in(data.path(), &[]).unwrap();
    server
        .client()
        .create_key("second", "picnic3-l1-ds")
        .await
        .unwrap();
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
    let client = server.client();
    let address = server.address.clone();
    let mut signed = vec![(
        "demo".to_owned(),
        client.sign("demo", "x").await.unwrap().signature,
    )];
    for name in (0..3).map(|round| format!("key-{round}")) {
        let created = client.create_key(&name, "picnic3-l3-ds").await.unwrap();
        server.signal(Signal::KILL);
        server.wait();
        assert!(client.get_key(&name).await.is_err());
        server = Server::start_in(&data, &["--listen", &address]).unwrap();

        assert_eq!(client.get_key(&name).await.unwrap(), created);
        signed.push((
            name.clone(),
            client.sign(name, "x").await.unwrap().signature,
        ));
        for (name, signature) in &signed {
            client.verify(name, "x", signature.clone()).await.unwrap();
        }
    }
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&data), 0o700);
    assert_eq!(
        contents(&data)
            .keys()
            .map(|path| mode(path))
            .collect::<Vec<_>>(),
        [0o600; 7]
    );
}

#[tokio::test]
async fn a_second_server_on_one_directory_is_refused() {
    let data = tempfile::tempdir().unwrap();
    let first = Server::start_in(data.path(), &[]).unwrap();
    assert_refused(data.path(), "another picnicd", async || ()).await;
    first.client().sign("demo", "").await.unwrap();
}

#[tokio::test]
async fn a_bad_key_file_stops_start_up_and_nothing_is_overwritten() {
    let data = stopped_store().await;
    let other = stopped_store().await;
    let data = data.path();
    let key = data.join("seal.key");
    let other = fs::read(other.path().join("seal.key")).unwrap();
    assert_refused(data, "wrong key file", async || {
        fs::write(&key, &other).unwrap()
    })
    .await;
    assert_refused(data, "is damaged", async || {
        fs::write(&key, &other[..40]).unwrap()
    })
    .await;
    assert_refused(data, "is damaged", async || fs::write(&key, "").unwrap()).await;
    assert_refused(data, "seal.key is missing", async || {
        fs::remove_file(&key).unwrap()
    })
    .await;
    assert_refused(data, "chmod 600", async || {
        fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap()
    })
    .await;

    fs::write(
        &key,
        format!(
            "\u{feff}{}",
            fs::read_to_string(&key).unwrap().replace('\n', "\r\n")
        ),
    )
    .unwrap();
    Server::start_in(data, &[])
        .unwrap()
        .client()
        .sign("second", "")
        .await
        .unwrap();
}

#[tokio::test]
async fn a_damaged_store_stops_start_up_and_nothing_is_overwritten() {
    let data = stopped_store().await;
    let data = data.path();
    let database = data.join("keys.db");
    let healthy = fs::read(&database).unwrap();
    let scribbled = [&healthy[..8192], &vec![0x55; healthy.len() - 8192]].concat();
    for bytes in [
        &[][..],
        b"not a database",
        &healthy[..healthy.len() / 2],
        &scribbled,
    ] {
        assert_refused(data, "store is damaged", async || {
            fs::write(&database, bytes).unwrap()
        })
        .await;
    }
    assert_refused(data, "keys.db is missing", async || {
        fs::remove_file(&database).unwrap()
    })
    .await;

    let versions = "name LIKE 'version/%'";
    for (cause, edit) in [
        ("upgrade picnicd", "UPDATE store SET format = 4".to_owned()),
        (
            "fails authentication",
            "UPDATE records SET body = replace(body, 'l1-ds', 'l3-ds')".to_owned(),
        ),
        (
            "fails authentication",
            "UPDATE records SET body = replace(body, '\"exportable\":false', \
             '\"exportable\":true')"
                .to_owned(),
        ),
        (
            "fails authentication",
            format!(
                "UPDATE records SET secret = (SELECT min(secret) FROM records WHERE {versions}) \
                 WHERE {versions}"
            ),
        ),
        (
            "fails authentication",
            format!(
                "UPDATE records SET (body, secret, mac) = (SELECT body, secret, mac FROM records \
                 WHERE {versions} LIMIT 1) WHERE {versions}"
            ),
        ),
        (
            "fails authentication",
            "UPDATE records SET name = 'key/third' WHERE name = 'key/second'".to_owned(),
        ),
        (
            "was removed",
            "DELETE FROM records WHERE name LIKE '%second%'".to_owned(),
        ),
        (
            "was removed",
            "UPDATE store SET revision = revision + 1".to_owned(),
        ),
        (
            "store is damaged",
            "UPDATE records SET body = body || char(10)".to_owned(),
        ),
        (
            "store is damaged",
            "UPDATE records SET name = CAST(name AS BLOB)".to_owned(),
        ),
    ] {
        assert_refused(data, cause, async || sql(&database, &edit).await).await;
    }
    Server::start_in(data, &[])
        .unwrap()
        .client()
        .sign("second", "")
        .await
        .unwrap();
}

#[tokio::test]
async fn a_first_start_that_was_cut_short_is_completed() {
    let data = stopped_store().await;
    let key = fs::read(data.path().join("seal.key")).unwrap();
    // A restore in progress is not one.
    fs::rename(data.path().join("keys.db"), data.path().join("keys.db.new")).unwrap();
    assert_refused(data.path(), "keys.db is missing", async || ()).await;
    fs::write(
        data.path().join(".picnicd-first-start-database"),
        "half written",
    )
    .unwrap();
    Server::start_in(data.path(), &[])
        .unwrap()
        .client()
        .sign("demo", "")
        .await
        .unwrap();
    assert_eq!(fs::read(data.path().join("seal.key")).unwrap(), key);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_earlier_copy_of_a_row_or_of_the_store_does_not_enable_a_key() {
    let data = stopped_store().await;
    let data = data.path();
    let database = data.join("keys.db");
    sql(
        &database,
        "CREATE TABLE kept AS SELECT * FROM records WHERE name = 'key/second'",
    )
    .await;
    let earlier = fs::read(&database).unwrap();
    let server = Server::start_in(data, &[]).unwrap();
    server.client().disable_key("second").await.unwrap();
    server.client().audit_checkpoint().await.unwrap();
    drop(server);
    assert_refused(data, "earlier copy", async || {
        fs::write(&database, &earlier).unwrap()
    })
    .await;
    let put_back = "REPLACE INTO records SELECT * FROM kept";
    assert_refused(data, "earlier copy", async || {
        sql(&database, put_back).await
    })
    .await;

    let server = Server::start_in(data, &[]).unwrap();
    let client = server.client();
    let copy = data.join("earlier.db");
    fs::write(&copy, earlier).unwrap();
    let replace = format!(
        "ATTACH '{}' AS old; BEGIN IMMEDIATE; DELETE FROM records; INSERT INTO records SELECT * \
         FROM old.records;
         DELETE FROM store; INSERT INTO store SELECT * FROM old.store; COMMIT",
        copy.display()
    );
    sql(&database, &replace).await;
    eventually("the server notices", || {
        server.logs().contains("sealed itself").then_some(())
    });
    assert_fails(
        client.sign("second", "").await,
        ErrorKind::Unavailable,
        "SEALED",
    );
    assert_fails(
        client.unseal(&[]).await,
        ErrorKind::Refused,
        "UNSEAL_FAILED",
    );
}
