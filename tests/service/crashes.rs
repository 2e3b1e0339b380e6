//! `kill -9` at any moment.

use std::collections::HashSet;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rustix::process::Signal;

use crate::harness::Process;
use crate::node::{FAST, Node, sha256};

/// Bounds each round, should the server outlive its signal.
const MAX_CALLS: usize = 10_000;

#[tokio::test(flavor = "multi_thread")]
async fn fifty_kills_under_load_lose_no_key_and_no_record() {
    let flags = "--audit-segment-bytes 65536 --audit-checkpoint-seconds 1";
    let mut node = Node::serving(flags).await;
    let mut keys = Vec::new();
    let mut signatures = Vec::new();
    for round in 0..50 {
        let client = node.admin();
        client.sign("k", "").await.unwrap();
        let signers = join_all((0..6).map(|_| client.clone()).map(|client| {
            tokio::spawn(async move {
                let mut digests = Vec::new();
                while let (true, Ok(signed)) =
                    (digests.len() < MAX_CALLS, client.sign("k", "").await)
                {
                    digests.push(sha256(signed.signature));
                }
                digests
            })
        }));
        let creator = tokio::spawn(async move {
            let mut created = Vec::new();
            while let (true, Ok(key)) = (
                created.len() < MAX_CALLS,
                client
                    .create_key(&format!("key-{round}-{}", created.len()), FAST)
                    .await,
            ) {
                created.push(key);
            }
            created
        });
        tokio::time::sleep(Duration::from_millis(50 + round * 37 % 200)).await;
        node.stop(Signal::KILL);
        signatures.extend(signers.await.into_iter().flat_map(Result::unwrap));
        keys.extend(creator.await.unwrap());
        node.start(flags);
    }

    let stored = node.admin().list_keys().await.unwrap();
    let records = node.records();
    let logged = |field: &str| {
        records
            .iter()
            .filter_map(|record| record[field].as_str())
            .collect::<HashSet<_>>()
    };
    let logged_keys = logged("key");
    let logged_signatures = logged("signature_sha256");
    assert!(!keys.is_empty() && !signatures.is_empty());
    assert!(keys.iter().all(|key| stored.contains(key)));
    assert!(stored.iter().all(|key| logged_keys.contains(&*key.name)));
    assert!(
        signatures
            .iter()
            .all(|digest| logged_signatures.contains(&**digest))
    );
    assert!(!logged("action").contains("LogDamaged"));
    for batch in keys.chunks(1000) {
        assert!(
            node.admin()
                .sign_batch(batch.iter().map(|key| (&key.name, "")))
                .await
                .unwrap()
                .iter()
                .all(Result::is_ok)
        );
    }
    node.picnicd("audit verify", 0);
}

/// Kills the command at moments spread over the time that it takes, and checks after each.
fn interrupt(node: &Node, line: impl Fn(u32) -> String, check: impl Fn(u32)) {
    const MOMENTS: u32 = 15;
    let start = Instant::now();
    node.picnicd(&line(0), 0);
    let whole = start.elapsed();
    for moment in 1..=MOMENTS {
        let process = Process(
            node.command("picnicd", &line(moment))
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        );
        std::thread::sleep(whole * moment / MOMENTS);
        drop(process);
        check(moment);
    }
}

#[tokio::test]
async fn a_rotation_that_is_killed_leaves_every_slot_working() {
    let mut node = Node::serving("").await;
    node.write("shares", node.picnicd("seal add-shares", 0));
    node.stop(Signal::TERM);
    interrupt(
        &node,
        |_| "seal rotate".to_owned(),
        |_| drop(node.picnicd("audit verify --shares shares", 0)),
    );
    node.start("");
    node.admin().sign("k", "").await.unwrap();
}

#[test]
fn an_init_that_is_killed_is_whole_or_can_be_run_again() {
    let node = Node::with_files();
    interrupt(
        &node,
        |moment| format!("init --data-dir {moment}"),
        |moment| {
            if !node.path(&format!("{moment}/keys.db")).exists() {
                node.picnicd(&format!("init --data-dir {moment}"), 0);
            }
            assert!(node.path(&format!("{moment}/admin.toml")).exists());
            node.picnicd(
                &format!("audit verify --data-dir {moment} --public-key {moment}/audit.pem"),
                0,
            );
        },
    );
}
