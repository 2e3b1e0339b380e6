//! The replicas' audit chains.

use rustix::process::Signal;

use super::*;
use crate::node::sha256;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn export_find_and_verify_cover_running_stopped_and_killed_replicas() {
    let node = first_replica("").await;
    let auditor = Node::with_files();
    let mut replicas = [(); 3].map(|()| node.replica(""));
    let mut digests = Vec::new();
    for replica in &replicas {
        digests.push(sha256(
            node.admin_at(replica)
                .sign("k", "")
                .await
                .unwrap()
                .signature,
        ));
    }
    for (replica, signal) in replicas.iter_mut().zip([Signal::TERM, Signal::KILL]) {
        replica.signal(signal);
        replica.wait();
    }
    for digest in &digests {
        assert!(
            node.picnic(&format!("audit find --signature-sha256 {digest}"), 0)
                .contains("admin")
        );
    }
    node.write("kept", node.picnic("audit checkpoint", 0));
    assert_eq!(
        node.picnicd("audit verify --checkpoint kept", 0)
            .matches("\"server-")
            .count(),
        4
    );

    let export = node.picnic("audit export", 0);
    let chain_of = |digest: &str| {
        // The record of a search has the digest too.
        let is_signing = |line: &&str| line.contains(digest) && !line.contains("filter");
        let line = export.lines().find(is_signing).unwrap();
        serde_json::from_str::<serde_json::Value>(line).unwrap()["chain"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let without = |text: &str| {
        let lines = export.split_inclusive('\n');
        lines
            .filter(|line| !line.contains(text) || line.contains("filter"))
            .collect::<String>()
    };
    let verify = "audit verify --public-key key.pem log";
    auditor.write("key.pem", node.read("data/audit.pem"));
    auditor.write("log", &export);
    auditor.picnicd(verify, 0);
    for (gone, cause) in [
        (
            format!("\"chain\":\"{}", chain_of(&digests[0])),
            "is missing",
        ),
        (digests[1].clone(), "cut short"),
        (
            "\"chain\":\"witness".to_owned(),
            "does not end with a checkpoint",
        ),
    ] {
        auditor.write("log", without(&gone));
        auditor.refuses(verify, cause);
    }

    let row_of = |digest: &str| {
        format!(
            "chain = '{}' AND position('{digest}' IN lines) > 0",
            chain_of(digest)
        )
    };
    node.database()
        .sql(&format!("DELETE FROM audit WHERE {}", row_of(&digests[1])));
    node.picnicd("audit verify", 0);
    node.refuses("audit verify --checkpoint kept", "cut short");
    let edit = "convert_to(replace(convert_from(lines, 'UTF8'), 'admin', 'alice'), 'UTF8')";
    node.database().sql(&format!(
        "UPDATE audit SET lines = {edit} WHERE {}",
        row_of(&digests[2])
    ));
    node.refuses("audit verify", "was edited");
    node.database().sql(&format!(
        "DELETE FROM audit WHERE chain = '{}'",
        chain_of(&digests[0])
    ));
    node.refuses("audit verify", "is missing");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn closed_segments_and_ended_chains_leave_the_database_for_the_archive() {
    let flags = "--audit-segment-bytes 16384";
    let mut node = first_replica(flags).await;
    let mut digests = Vec::new();
    for round in 0..4 {
        if round == 2 {
            node.stop(Signal::TERM);
            node.start(flags);
        }
        let signed = node.admin().sign_batch([("k", ""); 40]).await.unwrap();
        digests.extend(
            signed
                .into_iter()
                .map(|signed| sha256(signed.unwrap().signature)),
        );
    }
    node.write("kept", node.picnic("audit checkpoint", 0));
    node.picnicd("audit archive --to archive", 0);
    let left = "SELECT count(DISTINCT (chain, segment)) FROM audit WHERE chain LIKE 'server%'";
    assert_eq!(node.database().sql(left), "1");

    node.admin().sign("k", "").await.unwrap();
    node.picnicd("audit verify --checkpoint kept", 0);
    node.picnic("audit export --out rest", 0);
    node.picnicd(
        "audit verify --public-key data/audit.pem archive rest --checkpoint kept",
        0,
    );
    let all = crate::node::contents(&node.path("archive"))
        .into_values()
        .flatten()
        .chain(node.read("rest"));
    let all = String::from_utf8(all.collect()).unwrap();
    assert!(
        digests
            .iter()
            .all(|digest| all.matches(digest).count() == 1)
    );
}
