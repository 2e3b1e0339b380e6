//! Changes of very many records.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::*;
use crate::ca::write_old_ca;
use crate::harness::{eventually, http_get};

const IMPORT: &str =
    "--timeout 900 ca import old --private-key old.key --cert old.pem --crl old.crl";

fn is_ready(server: &Server) -> bool {
    server.get("/readyz").0 == 200
}

/// Returns a replica that has been reading a large change for longer than a lease, and its link.
async fn reading_a_large_change() -> (Node, Server, Proxy) {
    // A replica that missed a checkpoint just before the import would get no extension.
    let node = first_replica("--audit-checkpoint-seconds 3600").await;
    let (far, link) = node.distant_replica();
    // The pages of a large change are the only answers with a line feed before a record's name.
    link.hold(Some(b"\nrevocation/old/"));
    write_old_ca(&node, 3000);
    node.picnic(IMPORT, 0);
    tokio::time::sleep(Duration::from_secs(5)).await;
    let admin = node.admin_at(&far);
    assert!(admin.list_cas().await.unwrap().is_empty());
    admin.sign("k", "").await.unwrap();
    (node, far, link)
}

/// Returns a replica that has been reading a CRL for longer than a lease, and its link.
async fn reading_a_crl() -> (Node, Server, Proxy) {
    let node = crate::ca::add_root(first_replica("").await);
    let (far, link) = node.distant_replica();
    link.hold(Some(b"this_update"));
    node.picnic("ca crl root --renew --out root.crl", 0);
    tokio::time::sleep(Duration::from_secs(5)).await;
    node.admin_at(&far).sign("k", "").await.unwrap();
    (node, far, link)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_replica_keeps_its_lease_while_it_reads_a_large_change_but_not_past_a_disabled_key() {
    let (node, far, link) = reading_a_large_change().await;
    node.admin().disable_key("k").await.unwrap();
    eventually("its lease ends", || (!is_ready(&far)).then_some(()));
    link.hold(None);
    eventually("it has caught up", || is_ready(&far).then_some(()));
    let admin = node.admin_at(&far);
    assert_eq!(admin.list_cas().await.unwrap().len(), 1);
    assert!(admin.sign("k", "").await.is_err());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_second_try_at_a_large_change_does_not_excuse_a_key_disabled_since() {
    let (node, far, link) = reading_a_large_change().await;
    node.admin().disable_key("k").await.unwrap();
    link.hang_up_on_held();
    eventually("its lease ends", || (!is_ready(&far)).then_some(()));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_replica_keeps_its_lease_while_it_reads_a_crl_but_not_a_disabled_key() {
    let (node, far, _link) = reading_a_crl().await;
    node.admin().disable_key("k").await.unwrap();
    eventually("its lease ends", || (!is_ready(&far)).then_some(()));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_change_that_only_removes_a_record_ends_an_extended_lease() {
    let (node, far, _link) = reading_a_crl().await;
    node.picnic("ca profile delete root client", 0);
    eventually("its lease ends", || (!is_ready(&far)).then_some(()));
}

/// It prints how long each step takes.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow; `make test-full` runs it"]
async fn slow_replicas_stay_ready_through_the_largest_import_a_rotation_and_a_removal() {
    let node = first_replica("").await;
    let other = node.replica("");
    write_old_ca(&node, 999_999);
    let probes = [node.server(), &other].map(|server| server.metrics_address.clone());
    let step = |name: &str, work: &dyn Fn()| {
        let is_done = AtomicBool::new(false);
        let start = Instant::now();
        std::thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                while !is_done.load(SeqCst) && start.elapsed() < Duration::from_secs(1800) {
                    for address in &probes {
                        let (status, problem) = http_get(address, "/readyz").unwrap();
                        assert_eq!(
                            status,
                            200,
                            "{name}, after {:?}: {problem}",
                            start.elapsed()
                        );
                    }
                    std::thread::sleep(Duration::from_millis(100));
                }
            });
            let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                work();
                println!("{name}: {:?}", start.elapsed());
                // It reads the database first.
                let crl = format!(
                    "--server {} --timeout 900 ca crl old --out old.crl",
                    other.address
                );
                node.picnic(&crl, 0);
            }));
            is_done.store(true, SeqCst);
            assert!(watcher.join().is_ok() && worked.is_ok(), "{name}");
        });
    };
    step("import", &|| drop(node.picnic(IMPORT, 0)));
    step("rotation", &|| drop(node.picnicd("seal rotate", 0)));
    step("removal", &|| {
        node.picnic(
            "ca init pending --external --algorithm ed25519 --subject CN=P --out p.csr",
            0,
        );
        node.picnic("ca delete pending", 0);
    });
    node.admin_at(&other).sign("k", "").await.unwrap();
}
