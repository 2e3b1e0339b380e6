//! The CLI and the library, on keys that have a rule.

use std::io::Read;
use std::process::Stdio;

use rustix::process::Signal;

use super::{approve_all, guard, waiting, waits};
use crate::harness::{Process, eventually};
use crate::node::Node;
use crate::ports::reserve_address;

async fn guarded() -> Node {
    let node = Node::serving("").await;
    node.write("app", "the release");
    node.write("other", "something else");
    guard(&node, "k").await;
    node
}

fn in_background(node: &Node, line: &str, requests: usize) -> Process {
    let child = node
        .command("picnic", line)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn();
    let process = Process(child.unwrap());
    eventually("it asks", || {
        (waiting(node).len() == requests).then_some(())
    });
    process
}

/// Returns the exit status, and standard error.
fn finish(mut process: Process) -> (i32, String) {
    let status = eventually("it ends", || process.0.try_wait().unwrap());
    let mut said = String::new();
    process
        .0
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut said)
        .unwrap();
    (status.code().unwrap(), said)
}

#[tokio::test]
async fn every_format_is_the_same_on_the_second_try_and_shows_its_file() {
    let node = guarded().await;
    node.picnic(
        "ca init root --algorithm ed25519 --subject CN=Root --out root.pem",
        0,
    );
    for (key, kind) in [
        ("ed", "ed25519"),
        ("ec", "ecdsa-p256 --prehash"),
        ("rsa", "rsa-pss-2048 --prehash=sha512"),
    ] {
        node.picnic(&format!("key create {key} --algorithm {kind}"), 0);
        node.picnic(
            &format!("key csr {key} --subject CN=Signer --out {key}.csr"),
            0,
        );
        node.picnic(
            &format!("ca issue root --csr {key}.csr --profile-name code-signing --out {key}.pem"),
            0,
        );
        node.picnic(
            &format!("approval require {key} --approvals 2 --for sign"),
            0,
        );
        for format in ["raw", "cms", "jws"] {
            let sign = format!("sign app --key {key} --format {format} --out app.sig");
            let refusal = node.picnic(&format!("--json {sign}"), 3);
            let [id] = &waiting(&node)[..] else {
                panic!("{sign}: {refusal}")
            };
            assert!(
                refusal.contains(&format!(r#""approval_id":"{id}""#)),
                "{refusal}"
            );
            let wrong = node.picnic(
                &format!("--profile bob.toml approval approve {id} --file other"),
                2,
            );
            assert!(wrong.contains("another file"), "{wrong}");
            approve_all(&node, "--file app");
            node.picnic(&sign.replace("app.sig", "absent/app.sig"), 2);
            node.picnic(&sign, 0);
            node.picnic(&format!("verify app --signature app.sig --key {key}"), 0);
        }
    }
}

#[tokio::test]
async fn a_signature_that_cannot_be_written_beside_its_file_keeps_its_approval() {
    let node = guarded().await;
    let both = "sign app other --key k";
    node.picnic(both, 3);
    approve_all(&node, "");
    std::fs::create_dir(node.path("app.sig")).unwrap();
    node.picnic(both, 2);
    std::fs::remove_dir(node.path("app.sig")).unwrap();
    node.picnic("sign app --key k --out app.sig", 0);
}

#[tokio::test]
async fn each_item_of_a_batch_has_a_request_of_its_own() {
    let node = guarded().await;
    let admin = node.admin();
    admin.create_key("free", "ed25519").await.unwrap();
    let batch = async || {
        admin
            .sign_batch([("k", "a"), ("k", "a"), ("k", "b"), ("free", "a")])
            .await
            .unwrap()
    };
    let ids = Vec::from_iter(batch().await.into_iter().take(3).map(waits));
    assert!(ids[0] == ids[1] && ids[1] != ids[2]);
    eventually("the metric counts them", || {
        (node.server().metric("picnic_approvals_waiting") == 2.0).then_some(())
    });
    approve_all(&node, "");
    let signed = Vec::from_iter(batch().await.iter().map(Result::is_ok));
    assert!(
        signed[0] != signed[1] && signed[2] && signed[3],
        "{signed:?}"
    );
}

#[tokio::test]
async fn waiting_ends_with_the_signatures_a_rejection_or_the_expiry() {
    let node = guarded().await;
    let both = "sign app other --key k";
    assert_eq!(node.picnic(both, 3).matches("APPROVAL_REQUIRED").count(), 2);
    let signing = in_background(&node, &format!("{both} --wait"), 2);
    approve_all(&node, "");
    assert_eq!(finish(signing).0, 0);
    node.picnic("verify other --signature other.sig --key k", 0);

    let one = "sign app --key k --out again.sig --wait";
    let signing = in_background(&node, one, 1);
    node.picnic(
        &format!("--profile bob.toml approval reject {}", waiting(&node)[0]),
        0,
    );
    let (status, said) = finish(signing);
    assert!(
        status == 3 && said.contains("\"bob\" has rejected"),
        "{said}"
    );

    node.picnic("approval require k --approvals 2 --expires-after 1s", 0);
    assert!(node.picnic(one, 3).contains("has expired"));
    assert!(!node.path("again.sig").exists());
}

#[tokio::test]
async fn votes_and_a_wait_outlast_a_restart_and_a_used_approval_stays_used() {
    let address = reserve_address();
    let flags = format!("--listen {address}");
    let mut node = Node::serving(&flags).await;
    node.write("app", "the release");
    let [alice, _] = guard(&node, "k").await;
    let signing = in_background(&node, "sign app --key k --out app.sig --wait", 1);
    let id = waiting(&node).remove(0);
    alice.approve(&id).await.unwrap();
    node.stop(Signal::KILL);
    node.start(&flags);
    node.picnic(&format!("--profile bob.toml approval approve {id}"), 0);
    assert_eq!(finish(signing).0, 0);
    node.stop(Signal::KILL);
    node.start(&flags);
    assert_ne!(waits(node.admin().sign("k", "the release").await), id);
}

#[tokio::test]
async fn an_unencrypted_export_goes_only_to_the_machine_that_asked() {
    let node = guarded().await;
    node.picnic("key create out --algorithm ed25519 --exportable", 0);
    node.picnic("identity grant admin --role exporter --keys out", 0);
    node.picnic("approval require out --approvals 2 --for export", 0);
    let export = "key export out --unencrypted --out";
    node.picnic(&format!("{export} out.key"), 3);
    approve_all(&node, "");
    node.picnic(&format!("{export} stolen.key"), 3);
    node.picnic(&format!("{export} out.key"), 0);
    assert!(node.text("out.key").contains("PRIVATE KEY"));
    assert!(!node.path("out.key.waiting").exists() && !node.path("stolen.key").exists());
}

#[tokio::test]
async fn a_requesters_text_cannot_steer_an_approvers_terminal() {
    let node = guarded().await;
    let id = waits(
        node.admin()
            .update_key_labels("k", &[], &["\x1b[2J\nstate: x\u{202e}"])
            .await,
    );
    let shown = node.picnic(&format!("approval show {id}"), 0);
    assert!(shown.contains(r"\u{1b}[2J\nstate: x\u{202e}"), "{shown}");
}
