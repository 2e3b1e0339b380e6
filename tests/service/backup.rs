//! Backups and restores.

use std::time::Duration;

use picnic_client::{ErrorKind, KeyOptions, KeyRef, KeyState};
use rustix::process::Signal;

use crate::harness::{assert_fails, eventually};
use crate::node::{FAST, Node};

#[tokio::test(flavor = "multi_thread")]
async fn with_the_key_file_gone_a_backup_and_the_shares_bring_signing_back_on_a_clean_host() {
    let old = Node::serving("").await;
    let mut new = Node::clean();
    let shares = old.picnicd("seal add-shares", 0);
    let alice = old.identity("alice", "signer", "k").await;
    let admin = old.admin();
    let signature = alice.sign("k", "x").await.unwrap().signature;
    let changes = tokio::spawn(async move {
        for _ in 0..40 {
            admin.rotate_key("k").await.unwrap();
        }
    });
    old.picnic("backup --out backup", 0);
    changes.await.unwrap();
    new.write("backup", old.read("backup"));
    new.write("alice.toml", old.read("alice.toml"));
    new.write("audit.pem", old.read("data/audit.pem"));
    drop(old);

    new.refuses("restore backup", "--shares");
    new.write(
        "shares",
        shares.lines().take(2).collect::<Vec<_>>().join("\r\n"),
    );
    new.refuses("restore backup --shares shares", "3 different shares");
    new.write("third", shares.lines().last().unwrap());
    new.picnicd("restore backup --shares shares --shares third", 0);
    new.picnicd(
        "seal add-key-file data/seal.key --shares shares --shares third",
        0,
    );
    new.picnicd("admin-profile --out data/admin.toml", 0);
    new.start("");
    let alice = new.client("alice.toml");
    alice
        .verify(KeyRef::version("k", 1), "x", signature)
        .await
        .unwrap();
    let latest = alice.get_key("k").await.unwrap().latest_version;
    assert_eq!(alice.sign("k", "").await.unwrap().key_version, latest);
    assert_eq!(
        alice.list_key_versions("k").await.unwrap().len(),
        latest as usize
    );
    new.picnicd("audit verify --public-key audit.pem", 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn restoring_over_a_live_store_revives_nothing() {
    let node = Node::serving("--min-destruction-delay-seconds 1").await;
    let admin = node.admin();
    let thief = node.identity("thief", "signer", "*").await;
    for name in ["destroyed", "scheduled", "cancelled"] {
        admin.create_key(name, FAST).await.unwrap();
    }
    admin
        .schedule_key_destruction("cancelled", None)
        .await
        .unwrap();
    node.picnicd("backup --out backup", 0);
    for line in [
        "key disable k",
        "key destroy scheduled",
        "key cancel-destroy cancelled",
        "identity revoke thief",
    ] {
        node.picnic(line, 0);
    }
    admin
        .schedule_key_destruction("destroyed", Some(Duration::from_secs(1)))
        .await
        .unwrap();
    eventually("it is destroyed", || {
        (node
            .picnic("--json key show destroyed", 0)
            .contains("\"state\":\"destroyed\""))
        .then_some(())
    });
    node.picnicd("seal rotate", 0);

    assert!(
        node.picnicd("restore backup", 0)
            .contains("0 keys, 0 key versions and 0 identities")
    );
    admin.create_key("later", FAST).await.unwrap();
    let states: Vec<_> = admin
        .list_keys()
        .await
        .unwrap()
        .iter()
        .map(|key| key.state)
        .collect();
    assert_eq!(
        states,
        [
            KeyState::Disabled,
            KeyState::Destroyed,
            KeyState::Disabled,
            KeyState::Enabled,
            KeyState::DestructionScheduled
        ]
    );
    assert_fails(
        thief.sign("later", "").await,
        ErrorKind::Refused,
        "UNAUTHENTICATED",
    );
}

#[tokio::test]
async fn a_newer_backup_adds_to_an_older_store_unless_they_conflict() {
    let mut node = Node::serving("").await;
    node.identity("thief", "signer", "*").await;
    node.picnic("backup --out older", 0);
    for line in [
        "identity revoke thief",
        "key rotate k",
        &format!("key create new --algorithm {FAST}"),
        "backup --out newer",
    ] {
        node.picnic(line, 0);
    }
    let signature = node.admin().sign("k", "").await.unwrap().signature;
    for is_forked in [false, true] {
        node.stop(Signal::TERM);
        node.lose_store();
        node.picnicd("restore older", 0);
        node.start("");
        if is_forked {
            node.picnic("key rotate k", 0);
            assert!(
                node.picnicd("restore newer", 1)
                    .contains("another key pair")
            );
        } else {
            assert!(
                node.picnicd("restore newer", 0)
                    .contains("1 keys, 2 key versions")
            );
            assert_eq!(
                node.admin().rotate_key("k").await.unwrap().latest_version,
                3
            );
            node.picnic("--profile thief.toml status", 3);
            node.admin()
                .verify(KeyRef::version("k", 2), "", signature.clone())
                .await
                .unwrap();
        }
    }
    node.picnicd("audit verify", 0);
}

#[tokio::test]
async fn a_damaged_backup_is_named_and_changes_nothing() {
    let mut node = Node::serving("").await;
    let clean = Node::clean();
    let labels = (0..64).fold(KeyOptions::default(), |options, index| {
        options.label(format!("l{index}"), "v".repeat(256))
    });
    for index in 0..8 {
        node.admin()
            .create_key_with(&format!("large-{index}"), FAST, None, labels.clone())
            .await
            .unwrap();
    }
    node.picnic("backup --out backup", 0);
    node.stop(Signal::TERM);
    let good = node.read("backup");
    let body = good
        .split_inclusive(|&byte| byte == b'\n')
        .take(2)
        .map(<[u8]>::len)
        .sum::<usize>();
    let flipped = |place: usize| [&good[..place], &[good[place] ^ 1], &good[place + 1..]].concat();
    for (bytes, cause) in [
        (Vec::new(), "not a picnicd backup"),
        (node.stored().unwrap(), "not a picnicd backup"),
        (
            [b"picnicd backup 4", &good[16..]].concat(),
            "upgrade picnicd",
        ),
        (flipped(200), "header is damaged"),
        (flipped(body), "in chunk 1"),
        (flipped(good.len() - 1), "in chunk 3"),
        (good[..body + 65_552].to_vec(), "cut short"),
        ([&good[..], b"\n"].concat(), "damaged"),
    ] {
        for host in [&node, &clean] {
            host.write("bad", &bytes);
            host.refuses(
                &format!(
                    "restore bad --seal-key-file {}",
                    node.path("data/seal.key").display()
                ),
                cause,
            );
        }
        assert!(!clean.path("data").exists());
    }
    clean.picnicd("init", 0);
    clean.write("backup", &good);
    clean.refuses("restore backup", "wrong key file");
    clean.lose_store();
    clean.write("data/seal.key", node.read("data/seal.key"));
    clean.refuses("restore backup", "files of another store");
}
