//! A database that restarts, is slow, or is not what it was.

use std::io::Write;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use picnic_client::{CertificateFilter, ErrorKind, Issue};
use rustix::process::Signal;

use super::*;
use crate::harness::{Process, assert_fails, eventually};
use crate::node::{FAST, sha256};
use crate::ports::reserve_address;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn across_restarts_of_the_database_and_of_each_replica_a_retrying_client_loses_no_call() {
    let mut node = crate::ca::add_root(first_replica("").await);
    node.stop(Signal::TERM);
    let mut replicas = [(); 3].map(|()| node.replica(""));
    let addresses = replicas.each_ref().map(|replica| replica.address.clone());
    let balancer = Proxy::balancing(&addresses.each_ref().map(String::as_str));
    let is_done = Arc::new(AtomicBool::new(false));
    let calls = Arc::new(AtomicUsize::new(0));
    let mut callers = Vec::new();
    for caller in 0..6 {
        let client = node
            .client_at("data/admin.toml", &balancer.address)
            .with_retry_limit(Duration::from_secs(60));
        client.status().await.unwrap();
        let is_done = is_done.clone();
        let calls = calls.clone();
        let csr = node.read("leaf.csr");
        callers.push(tokio::spawn(async move {
            let mut digests = Vec::new();
            let mut certificates = 0;
            for _ in (0..20_000).take_while(|_| !is_done.load(SeqCst)) {
                digests.push(sha256(client.sign("k", "").await.unwrap().signature));
                if caller == 0 {
                    client
                        .issue(Issue::new("root", csr.clone(), "server"))
                        .await
                        .unwrap();
                    certificates += 1;
                }
                calls.fetch_add(1, SeqCst);
            }
            (digests, certificates)
        }));
    }
    let under_load = || {
        let before = calls.load(SeqCst);
        eventually("calls are answered", || {
            (calls.load(SeqCst) > before + 60).then_some(())
        });
    };
    // The second outage outlasts the lease.
    for (signal, seconds) in [(Signal::INT, 0), (Signal::QUIT, 5)] {
        under_load();
        let postgres = node.postgres.as_mut().unwrap();
        postgres.stop(signal);
        std::thread::sleep(Duration::from_secs(seconds));
        postgres.resume("");
    }
    for (replica, signal) in replicas
        .iter_mut()
        .zip([Signal::TERM, Signal::TERM, Signal::KILL])
    {
        under_load();
        replica.signal(signal);
        replica.wait();
        *replica = node.replica(&format!("--listen {}", replica.address));
    }
    under_load();
    is_done.store(true, SeqCst);

    let mut results = Vec::new();
    for caller in callers {
        results.push(caller.await.unwrap());
    }
    node.start("");
    let logged = node.logged_signatures();
    assert!(
        results
            .iter()
            .flat_map(|(digests, _)| digests)
            .all(|digest| logged.contains(digest))
    );
    let on_record = node
        .admin()
        .list_certificates("root", &CertificateFilter::default())
        .await
        .unwrap();
    assert_eq!(on_record.len(), 1 + results[0].1);
    node.picnicd("audit verify", 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn signing_reads_no_record_and_outlasts_its_lease_while_changes_wait_for_a_lock() {
    let node = first_replica("").await;
    let holder = hold(
        &node,
        "BEGIN; SELECT FROM store FOR UPDATE; LOCK records, certificates;",
    );
    let admin = node.admin();
    for name in ["a", "b", "c", "d", "e"] {
        let late = admin
            .clone()
            .with_timeout(Duration::from_secs(1))
            .create_key(name, FAST)
            .await;
        assert_eq!(late.unwrap_err().kind(), ErrorKind::DeadlineExceeded);
        admin.sign("k", "").await.unwrap();
    }
    drop(holder);
    admin.create_key("later", FAST).await.unwrap();
    assert_eq!(admin.list_keys().await.unwrap().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_dump_holds_up_no_change_and_a_destroyed_key_leaves_the_table_after_it() {
    let node = first_replica("--min-destruction-delay-seconds 1").await;
    let admin = node.admin();
    let sealed = node.sealed_secret("version/k/0000000001").await.unwrap();
    let is_on_disk = || crate::node::holds(&node.stored().unwrap(), &sealed);
    let dump = hold(
        &node,
        "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM records, certificates;",
    );
    admin
        .schedule_key_destruction("k", Some(Duration::from_secs(1)))
        .await
        .unwrap();
    eventually("it is destroyed", || {
        node.log().contains("DestroyKeyVersion").then_some(())
    });
    for name in ["a", "b", "c"] {
        admin.create_key(name, FAST).await.unwrap();
        admin.sign(name, "").await.unwrap();
    }
    assert!(is_on_disk());
    drop(dump);
    eventually("the secret is gone", || (!is_on_disk()).then_some(()));
}

/// Keeps a transaction open, which must end by taking a lock on `certificates`.
fn hold(node: &Node, statements: &str) -> Process {
    let mut psql = node.database().psql();
    let mut holder = Process(
        psql.stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    writeln!(holder.0.stdin.as_mut().unwrap(), "{statements}").unwrap();
    let held = "SELECT count(*) FROM pg_locks WHERE relation = 'certificates'::regclass";
    eventually("the locks are held", || {
        (node.database().sql(held) == "1").then_some(())
    });
    holder
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_write_of_the_log_whose_answer_is_lost_breaks_no_chain() {
    let node = first_replica("").await;
    let (far, link) = node.distant_replica();
    let admin = node.admin_at(&far);
    link.lose_replies_to(Some(b"signature_sha256"));
    assert_fails(
        admin.sign("k", "unanswered").await,
        ErrorKind::Unavailable,
        "AUDIT_UNAVAILABLE",
    );
    link.lose_replies_to(None);
    eventually("the log resumes", || {
        (far.get("/readyz").0 == 200).then_some(())
    });
    admin.sign("k", "").await.unwrap();

    let records = node.records();
    let lost: Vec<_> = records
        .iter()
        .filter(|record| record["message_sha256"] == sha256("unanswered"))
        .collect();
    let note = records
        .iter()
        .find(|record| record["action"] == "LogInterrupted")
        .unwrap();
    assert_eq!(
        (lost.len(), &lost[0]["sequence"]),
        (1, &note["details"]["first"])
    );
    node.picnicd("audit verify", 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_newer_schema_or_an_edited_record_is_refused_and_left_as_it_is() {
    let mut node = first_replica("").await;
    node.database().sql("UPDATE store SET format = 4");
    let log = node.log();
    eventually("it notices", || {
        node.server().logs().contains("sealed itself").then_some(())
    });
    node.stop(Signal::TERM);
    assert!(node.log() == log);
    let everything =
        "SELECT * FROM store; SELECT * FROM records ORDER BY name; SELECT count(*) FROM audit";
    for (edit, cause) in [
        ("ALTER TABLE store RENAME mac TO tag", "upgrade picnicd"),
        (
            "ALTER TABLE store RENAME tag TO mac; UPDATE store SET format = 1; UPDATE ledger SET \
             format = 2",
            "upgrade picnicd",
        ),
        (
            "UPDATE records SET body = replace(body, 'l1-full', 'l3-full')",
            "fails authentication",
        ),
    ] {
        node.database().sql(edit);
        let before = node.database().sql(everything);
        let logs = node.try_start("").unwrap_err();
        assert!(logs.contains(cause), "{logs}");
        node.refuses("backup --out backup", cause);
        node.refuses("init --data-dir new", "already has a store");
        assert!(node.database().sql(everything) == before);
    }
}

#[test]
#[ignore = "needs PostgreSQL; `make test` runs it"]
fn an_absent_silent_or_standby_database_stops_start_up() {
    let mut node = Node::with_postgres();
    node.refuses("serve", "has no store");
    node.picnicd("init", 0);
    let absent = reserve_address();
    node.refuses(
        &format!("serve --database-url {}", postgres::url(&absent)),
        "refused",
    );
    let link = Proxy::to_postgres(&node.database().address);
    link.cut(true);
    node.refuses(
        &format!("serve --database-url {}", postgres::url(&link.address)),
        "no answer in 5 s",
    );

    let postgres = node.postgres.as_mut().unwrap();
    postgres.stop(Signal::INT);
    postgres.write("standby.signal", "");
    postgres.resume("");
    node.refuses("serve", "is a standby");
}
