//! A database that is put back to an earlier copy while replicas run.

use picnic_client::{ErrorKind, Issue};
use rustix::process::Signal;

use super::*;
use crate::harness::{assert_fails, eventually};
use crate::node::FAST;

impl Node {
    fn keep_copy(&self, tables: &[&str]) {
        for table in tables {
            self.database()
                .sql(&format!("CREATE TABLE kept_{table} AS TABLE {table}"));
        }
    }

    fn put_copy_back(&self, tables: &[&str]) {
        let put_back =
            |table| format!("DELETE FROM {table}; INSERT INTO {table} TABLE kept_{table};");
        self.database()
            .sql(&tables.iter().map(put_back).collect::<String>());
    }
}

async fn assert_seals_itself(node: &Node, server: &Server, cause: &str) {
    eventually("it seals itself", || {
        server.logs().contains("sealed itself").then_some(())
    });
    assert!(server.logs().contains(cause), "{}", server.logs());
    let admin = node.admin_at(server);
    eventually("it has its lease", || {
        (server.get("/readyz").1.trim() == "sealed").then_some(())
    });
    assert_fails(admin.sign("k", "").await, ErrorKind::Unavailable, "SEALED");
    let refusal = assert_fails(admin.unseal(&[]).await, ErrorKind::Refused, "UNSEAL_FAILED");
    assert!(refusal.to_string().contains("earlier copy"), "{refusal}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_paused_replica_follows_an_honest_history_but_not_one_that_lost_its_change() {
    let node = first_replica("").await;
    let change_elsewhere = async |prefix: &str| {
        let other = node.replica("");
        let admin = node.admin_at(&other);
        for number in 0..30 {
            let name = format!("{prefix}-{number}");
            admin.create_key(&name, FAST).await.unwrap();
        }
    };
    let is_ready = || (node.server().get("/readyz").0 == 200).then_some(());
    node.server().signal(Signal::STOP);
    change_elsewhere("honest").await;
    node.server().signal(Signal::CONT);
    eventually("it has its lease", is_ready);
    node.keep_copy(&["store", "records"]);
    node.admin().disable_key("k").await.unwrap();
    assert_eq!(node.admin().list_keys().await.unwrap().len(), 31);

    node.server().signal(Signal::STOP);
    node.put_copy_back(&["store", "records"]);
    change_elsewhere("forked").await;
    node.server().signal(Signal::CONT);
    assert_seals_itself(&node, node.server(), "lacks revision").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn replicas_whose_audit_records_are_gone_sign_no_more_and_the_log_keeps_the_gap() {
    let mut node = first_replica("").await;
    let idle = node.replica("");
    let bystander = node.replica("");
    node.keep_copy(&["audit"]);
    node.admin().sign("k", "").await.unwrap();
    node.admin_at(&idle).sign("k", "").await.unwrap();
    node.put_copy_back(&["audit"]);

    assert!(node.admin().sign("k", "").await.is_err());
    for server in [node.server(), &idle] {
        assert_seals_itself(&node, server, "the audit log lacks records").await;
        assert_eq!(server.metric("picnic_audit_damage_total"), 1.0);
    }
    node.admin_at(&bystander).sign("k", "").await.unwrap();

    drop((idle, bystander));
    node.stop(Signal::TERM);
    node.picnicd("audit verify", 1);
    node.start("");
    node.admin().sign("k", "").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn replicas_whose_certificates_are_gone_issue_no_more() {
    let node = crate::ca::add_root(first_replica("").await);
    let idle = node.replica("");
    let request = || Issue::new("root", node.read("leaf.csr"), "server");
    node.keep_copy(&["certificates"]);
    node.admin().issue(request()).await.unwrap();
    node.admin_at(&idle).issue(request()).await.unwrap();
    node.put_copy_back(&["certificates"]);

    let refused = node.admin().issue(request()).await;
    assert_fails(refused, ErrorKind::Unavailable, "SEALED");
    for server in [node.server(), &idle] {
        assert_seals_itself(&node, server, "the ledger lacks").await;
    }
}
