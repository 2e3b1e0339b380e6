//! A log that is full, removed, torn or not being read.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use picnic_client::{AuditFilter, ErrorKind, KeyOptions};
use rustix::process::{Resource, Rlimit, Signal, prlimit};

use crate::harness::{Server, assert_fails, binary, eventually};
use crate::node::{FAST, Node, contents, sha256};

#[tokio::test(flavor = "multi_thread")]
async fn while_the_log_is_full_nothing_is_signed_or_changed() {
    let node = Node::serving("").await;
    let client = node.admin();
    // The log must outgrow the database, which the same limit applies to.
    client.sign_batch([("k", ""); 400]).await.unwrap();
    let limit = |current| {
        prlimit(
            Some(node.server().pid()),
            Resource::Fsize,
            Rlimit {
                current,
                maximum: None,
            },
        )
        .unwrap()
    };
    limit(Some(node.segments()[0].metadata().unwrap().len() + 100));

    assert_fails(
        client.sign("k", "").await,
        ErrorKind::Unavailable,
        "AUDIT_UNAVAILABLE",
    );
    assert_fails(
        client.create_key("new", FAST).await,
        ErrorKind::Unavailable,
        "AUDIT_UNAVAILABLE",
    );
    assert!(
        client
            .sign_batch([("k", ""); 3])
            .await
            .unwrap()
            .iter()
            .all(Result::is_err)
    );
    assert_eq!(node.server().metric("picnic_signatures_total"), 400.0);
    assert_eq!(
        (
            node.server().get("/readyz").0,
            node.server().metric("picnic_audit_failing")
        ),
        (503, 1.0)
    );

    limit(None);
    eventually("the log resumes", || {
        (node.server().get("/readyz").0 == 200).then_some(())
    });
    client.sign("k", "").await.unwrap();
    assert_fails(
        client.get_key("new").await,
        ErrorKind::NotFound,
        "KEY_NOT_FOUND",
    );
    node.picnicd("audit verify", 0);
}

#[tokio::test]
async fn a_deleted_or_replaced_log_is_written_again_and_a_shortened_one_reported() {
    let node = Node::serving("").await;
    let client = node.admin();
    let segment = node.segments().remove(0);
    let delete = || fs::remove_dir_all(segment.parent().unwrap()).unwrap();
    let replace = || {
        node.write("other", "someone else's\n");
        fs::rename(node.path("other"), &segment).unwrap();
    };
    let mut digests = vec![sha256(client.sign("k", "").await.unwrap().signature)];
    for harm in [&delete as &dyn Fn(), &replace] {
        harm();
        digests.push(sha256(client.sign("k", "").await.unwrap().signature));
        let log = fs::read_to_string(&segment).unwrap();
        assert!(digests.iter().all(|digest| log.contains(digest)));
        node.picnicd("audit verify", 0);
    }
    assert!(
        contents(segment.parent().unwrap())
            .values()
            .any(|file| file == b"someone else's\n")
    );

    fs::write(&segment, "").unwrap();
    let digest = sha256(client.sign("k", "").await.unwrap().signature);
    assert!(
        fs::read_to_string(&node.segments()[1])
            .unwrap()
            .contains(&digest)
    );
    assert_eq!(node.server().metric("picnic_audit_damage_total"), 3.0);
    node.refuses("audit verify", "missing");
}

#[tokio::test]
async fn a_torn_tail_recovers_and_real_damage_is_kept_and_reported() {
    let mut node = Node::serving("").await;
    let segment = node.segments().remove(0);
    for torn in [&b"{\"format\":1,\"chain\":\"ser"[..], &[0; 300]] {
        node.stop(Signal::KILL);
        OpenOptions::new()
            .append(true)
            .open(&segment)
            .unwrap()
            .write_all(torn)
            .unwrap();
        assert!(node.picnicd("audit verify", 0).contains("part of a record"));
        node.start("");
        assert!(
            node.records()
                .iter()
                .any(|record| record["details"]["torn_bytes"] == torn.len())
        );
        assert!(!node.picnicd("audit verify", 0).contains("part of a record"));
    }

    node.stop(Signal::TERM);
    let damaged = fs::read_to_string(&segment)
        .unwrap()
        .replace("CreateKey", "CreateKex");
    fs::write(&segment, &damaged).unwrap();
    node.start("");
    node.admin().sign("k", "").await.unwrap();
    assert!(node.stop(Signal::TERM).contains("audit log is damaged"));
    assert_eq!(fs::read_to_string(&segment).unwrap(), damaged);
    node.refuses("audit verify", "was edited");

    fs::remove_dir_all(segment.parent().unwrap()).unwrap();
    node.start("");
    assert!(
        node.records()
            .iter()
            .any(|record| record["action"] == "LogDamaged")
    );
    node.stop(Signal::TERM);
    node.refuses("audit verify", "missing");
}

#[tokio::test]
async fn a_second_writer_is_refused() {
    let node = Node::serving("").await;
    assert!(
        Server::launch(&mut node.command("picnicd", "serve"))
            .err()
            .unwrap()
            .contains("another picnicd")
    );
    // A copy of the store that shares the log.
    fs::create_dir(node.path("copy")).unwrap();
    for name in ["keys.db", "seal.key"] {
        fs::copy(node.path("data").join(name), node.path("copy").join(name)).unwrap();
    }
    for name in ["audit", "tls"] {
        std::os::unix::fs::symlink(node.path("data").join(name), node.path("copy").join(name))
            .unwrap();
    }
    let refusal = Server::launch(&mut node.command("picnicd", "serve --data-dir copy"))
        .err()
        .unwrap();
    assert!(
        refusal.contains("another picnicd is writing the audit log"),
        "{refusal}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exporter_that_never_reads_does_not_stall_signing() {
    let node = Node::serving("").await;
    let client = node.admin();
    let exporter = node.admin();
    let value = "v".repeat(256);
    // Past every buffer between the server and the exporter.
    let labels = (0..64).fold(KeyOptions::default(), |options, index| {
        options.label(format!("label-{index}"), &value)
    });
    client
        .create_key_with("large", FAST, None, labels)
        .await
        .unwrap();
    for _ in 0..150 {
        client.update_key_labels("large", &[], &[]).await.unwrap();
    }
    let mut unread = Vec::new();
    for _ in 0..2 {
        unread.push(
            exporter
                .read_audit_log(AuditFilter::default())
                .await
                .unwrap(),
        );
        unread.push(node.admin().backup().await.unwrap());
    }
    assert_eq!(
        client
            .sign_batch([("k", ""); 200])
            .await
            .unwrap()
            .iter()
            .flatten()
            .count(),
        200
    );
    client.rotate_key("k").await.unwrap();
}

/// Runs the calling test again where it may mount a file system. Returns true in that second run.
fn is_in_mount_namespace() -> bool {
    const MARKER: &str = "PICNIC_TEST_IN_NAMESPACE";
    if std::env::var_os(MARKER).is_some() {
        return true;
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--user", "--map-root-user", "--mount"]);
        command
    };
    let trial = unshare()
        .args(["mount", "-t", "tmpfs", "none", "/tmp"])
        .output();
    if !trial.is_ok_and(|trial| trial.status.success()) {
        let notice =
            b"NOT RUN: archiving on a full disk, because this system forbids user namespaces\n";
        std::io::stderr().write_all(notice).unwrap();
        return false;
    }
    let picnicd = binary("picnicd");
    let second = unshare()
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(MARKER, "1")
        .env(
            "PICNIC_TEST_BINARIES",
            Path::new(picnicd.get_program()).parent().unwrap(),
        )
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&second.stdout);
    assert!(report.contains("1 passed"), "{report}");
    false
}

async fn with_closed_segments(node: Node) -> Node {
    let node = node.initialized("--audit-segment-bytes 65536").await;
    for _ in 0..4 {
        node.admin().sign_batch([("k", ""); 120]).await.unwrap();
    }
    node.admin().audit_checkpoint().await.unwrap();
    node
}

#[tokio::test(flavor = "multi_thread")]
async fn archiving_frees_a_full_disk_and_the_server_signs_again() {
    if !is_in_mount_namespace() {
        return;
    }
    let node = Node::with_files();
    let on_data = |line: &str| {
        let mut words = line.split(' ');
        let status = Command::new(words.next().unwrap())
            .args(words)
            .arg(node.path("data"))
            .status();
        assert!(status.unwrap().success());
    };
    on_data("mkdir");
    on_data("mount -t tmpfs -o size=2m,mode=700 none");
    let node = with_closed_segments(node).await;
    let full = fs::write(node.path("data/other"), vec![0; 2 << 20]).unwrap_err();
    assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
    let refused = node.admin().sign_batch([("k", ""); 20]).await;
    assert!(!refused.is_ok_and(|items| items.iter().all(Result::is_ok)));

    assert!(
        !node
            .picnicd("audit archive --to archive", 0)
            .contains("Moved 0")
    );
    eventually("the log resumes", || {
        (node.server().get("/readyz").0 == 200).then_some(())
    });
    node.admin().sign("k", "").await.unwrap();
    node.picnicd("audit verify", 0);
    assert!(node.log().contains("ArchiveAuditLog"));
    let unmounted = Command::new("umount")
        .arg("--lazy")
        .arg(node.path("data"))
        .status();
    assert!(unmounted.unwrap().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_archive_that_was_interrupted_before_its_note_is_completed() {
    let node = with_closed_segments(Node::with_files()).await;
    let first = node.segments().remove(0);
    let moved = node
        .path("archive")
        .join(first.strip_prefix(node.path("data/audit")).unwrap());
    let lines = fs::read_to_string(&first).unwrap();
    fs::create_dir_all(moved.parent().unwrap()).unwrap();
    fs::remove_file(first).unwrap();
    node.refuses("audit verify", "missing");
    node.refuses("audit archive --to elsewhere", "would hide damage");
    fs::write(&moved, lines.replace("admin", "alice")).unwrap();
    node.refuses("audit archive --to archive", "would hide damage");

    fs::write(&moved, &lines).unwrap();
    node.picnicd("audit archive --to archive", 0);
    node.picnicd("audit verify", 0);
    assert_eq!(fs::read_to_string(moved).unwrap(), lines);
}
