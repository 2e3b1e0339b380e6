//! A database that has standbys.

use std::time::Duration;

use picnic_client::Issue;

use super::*;
use crate::harness::eventually;
use crate::node::holds;

async fn destroy_key(node: &Node) -> Vec<u8> {
    let sealed = node.sealed_secret("version/k/0000000001").await.unwrap();
    let soon = Some(Duration::from_secs(1));
    node.admin()
        .schedule_key_destruction("k", soon)
        .await
        .unwrap();
    eventually("it is destroyed", || {
        node.log().contains("DestroyKeyVersion").then_some(())
    });
    sealed
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_standbys_feedback_only_delays_the_removal_of_old_secrets() {
    let node = first_replica("--min-destruction-delay-seconds 1").await;
    let _standby = node.database().standby("");
    let sealed = destroy_key(&node).await;
    let is_on_disk = |sealed: &[u8]| holds(&node.stored().unwrap(), sealed);
    eventually("the secret is gone", || {
        (!is_on_disk(&sealed)).then_some(())
    });

    let sealed = node.sealed_secret("ledger-key/certificates").await.unwrap();
    node.picnicd("seal rotate", 0);
    assert!(!is_on_disk(&sealed));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_destroyed_key_leaves_the_table_once_a_replication_slot_lets_it() {
    let node = first_replica("--min-destruction-delay-seconds 1").await;
    let database = node.database();
    let standby = database.standby("--create-slot --slot behind");
    eventually("the slot holds rows back", || {
        (database.sql("SELECT xmin IS NOT NULL FROM pg_replication_slots") == "t").then_some(())
    });
    drop(standby);
    let sealed = destroy_key(&node).await;
    let is_on_disk = || holds(&node.stored().unwrap(), &sealed);
    eventually("the server names the slot", || {
        let logs = node.server().logs();
        logs.contains("the replication slot behind").then_some(())
    });
    assert!(is_on_disk());
    database.sql("SELECT pg_drop_replication_slot('behind')");
    eventually("the secret is gone", || (!is_on_disk()).then_some(()));
}

impl Node {
    /// Makes each commit wait for the standby of this name, or for none.
    fn await_standby(&self, name: &str) {
        let database = self.database();
        database.sql(&format!(
            "ALTER SYSTEM SET synchronous_standby_names = '{name}'"
        ));
        database.sql("SELECT pg_reload_conf()");
    }

    /// Returns the process of a statement that waits for the standby, other than `earlier`.
    fn waiting_commit(&self, statement: &str, earlier: &str) -> Option<String> {
        let process = self.database().sql(&format!(
            "SELECT min(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'
             AND query LIKE '{statement}%' AND pid <> {earlier}"
        ));
        (!process.is_empty()).then_some(process)
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_retry_releases_nothing_before_the_synchronous_standby_has_its_row() {
    let node = crate::ca::add_root(first_replica("").await);
    let admin = node.admin();
    let request = || Issue::new("root", node.read("leaf.csr"), "server").request_id("once");
    let issued = admin.issue(request()).await.unwrap();
    node.await_standby("absent");
    eventually("commits wait", || {
        let mut psql = node.database().psql();
        let probe = psql.args([
            "-c",
            "CREATE TABLE IF NOT EXISTS probe (); INSERT INTO probe DEFAULT VALUES",
        ]);
        let mut probe = crate::harness::Process(probe.spawn().unwrap());
        eventually("the probe ends or waits", || {
            match probe.0.try_wait().unwrap() {
                Some(_) => Some(None),
                None => node.waiting_commit("CREATE TABLE", "0").map(Some),
            }
        })
    });

    let signer = admin.clone();
    let signing = tokio::spawn(async move { signer.sign("k", "").await });
    let first = eventually("the record waits", || {
        node.waiting_commit("INSERT INTO audit", "0")
    });
    // The row is now visible, although no standby has it.
    node.database()
        .sql(&format!("SELECT pg_terminate_backend({first})"));
    let again = request();
    let issuing = tokio::spawn(async move { admin.issue(again).await });
    eventually("both retries wait", || {
        assert!(!signing.is_finished() && !issuing.is_finished());
        node.waiting_commit("INSERT INTO audit", &first)?;
        node.waiting_commit("UPDATE certificates", "0")
    });

    node.await_standby("");
    signing.await.unwrap().unwrap();
    assert_eq!(issuing.await.unwrap().unwrap().der, issued.der);
    node.picnicd("audit verify", 0);
}
