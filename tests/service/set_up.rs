//! `init`, settings and profiles.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::harness::Server;
use crate::node::{Node, contents};

#[tokio::test]
async fn init_makes_a_private_store_and_never_overwrites() {
    let mut node = Node::clean();
    assert!(
        node.try_start("").unwrap_err().contains("picnicd init") && !node.path("data").exists()
    );
    node.picnicd("init", 0);
    let made = contents(&node.path("data"));
    assert!(
        made.keys()
            .all(|path| path.metadata().unwrap().permissions().mode() & 0o777 == 0o600)
    );
    node.refuses("init", "never overwrites");
    assert!(
        Server::start_in(&node.path("data"), &[])
            .err()
            .unwrap()
            .contains("production store")
    );
    assert!(contents(&node.path("data")) == made);

    fs::rename(node.path("data/keys.db"), node.path("keys.db")).unwrap();
    node.refuses("init", "keys.db is missing");
    fs::rename(node.path("keys.db"), node.path("data/keys.db")).unwrap();
    assert!(contents(&node.path("data")) == made);

    node.start("");
    assert!(node.picnic("status", 0).contains("admin"));
    let port = node.server().address.rsplit(':').next().unwrap();
    node.picnic(&format!("--server https://localhost:{port} key list"), 0);
    drop(Server::start_in(&node.path("dev"), &[]).unwrap());
    assert!(
        node.try_start("--data-dir dev")
            .unwrap_err()
            .contains("made by `picnicd dev`")
    );
}

#[tokio::test]
async fn flags_override_variables_which_override_the_file() {
    let mut node = Node::serving("").await;
    fs::create_dir(node.path("etc")).unwrap();
    fs::rename(node.path("data/seal.key"), node.path("etc/the.key")).unwrap();
    let settings = "\u{feff}# Saved on Windows\r\ndata_dir = 'elsewhere'\r\nseal-key-file = \
                    'the.key'\r\nmax_batch_items = 7\r\nworkers = 5\r\n";
    node.write("etc/picnicd.toml", settings);
    node.start("--config etc/picnicd.toml --workers 3");
    assert_eq!(
        node.admin().capabilities().await.unwrap().max_batch_items,
        7
    );
    assert_eq!(node.server().metric("picnic_workers"), 3.0);
    node.picnicd("seal rotate --config etc/picnicd.toml", 0);
}

#[test]
fn every_bad_setting_is_named_at_once() {
    let node = Node::clean();
    node.write(
        "bad.toml",
        "wrokers = 2\nlisten = 'nowhere'\ndrain_seconds = 1.5\nmax_queue_bytes = 10\n[tls]\nkey = \
         'k'\n",
    );
    let mut command = node.command(
        "picnicd",
        "serve --config bad.toml --workers 0 --seal-token-label a",
    );
    let output = command.env("PICNICD_CPU_TIER", "neon").output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    let named = [
        "\"wrokers\"",
        "'nowhere'",
        "\"drain_seconds\"",
        "--max-queue-bytes",
        "\"tls\"",
        "--workers",
        "PICNICD_CPU_TIER",
        "--seal-token-module",
    ];
    assert!(
        named.iter().all(|name| errors.contains(name)) && errors.lines().count() == named.len(),
        "{errors}"
    );
    assert_eq!(output.status.code(), Some(2));

    node.write("bad.toml", "workers = 1\nlisten =\n");
    assert!(
        node.picnicd("serve --config bad.toml", 2)
            .contains("line 2")
    );
    assert!(
        node.picnicd("serve --config absent.toml", 2)
            .contains("cannot read absent.toml")
    );
}

#[tokio::test]
async fn profiles_survive_windows_and_their_faults_are_named() {
    let node = Node::serving("").await;
    let profile = node.text("data/admin.toml");
    node.write(
        "windows.toml",
        format!("\u{feff}{}", profile.replace('\n', "\r\n")),
    );
    node.picnic("--profile windows.toml key show k", 0);
    node.write(
        "files.toml",
        "server = 'x'\nca_file = 'data/tls/ca.pem'\ncertificate_file = 'windows.toml'\nkey_file = \
         'windows.toml'",
    );
    node.picnic("--profile files.toml key show k", 0);

    for (text, cause) in [
        (format!("sever = 'a'\n{profile}"), "`sever`"),
        (
            profile.replace("format = 1", "format = 2\nnew = 1"),
            "upgrade",
        ),
        (profile.replace("PRIVATE KEY", "PUBLIC KEY"), "its `key`"),
        (profile[..profile.len() / 2].to_owned(), "near line"),
    ] {
        node.write("bad.toml", text);
        let error = node.picnic("--profile bad.toml status", 2);
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[tokio::test]
async fn the_host_lets_an_administrator_back_in_while_the_server_runs() {
    let node = Node::serving("").await;
    let signature = node.admin().sign("k", "x").await.unwrap().signature;
    node.admin().revoke_identity("admin").await.unwrap();
    assert!(node.picnic("key list", 3).contains("revoked"));

    node.refuses("admin-profile --out data/admin.toml", "never overwritten");
    assert!(
        node.picnicd("admin-profile --out new.toml", 0)
            .contains("admin-2")
    );
    let is_let_in = || {
        node.command("picnic", "--profile new.toml status")
            .output()
            .unwrap()
            .status
            .success()
    };
    crate::harness::eventually("the server learns of it", || is_let_in().then_some(()));
    node.client("new.toml")
        .verify("k", "x", signature)
        .await
        .unwrap();
    let log = node.picnic("--profile new.toml audit export", 0);
    assert!(
        log.lines()
            .any(|line| line.contains("(host user") && line.contains("admin-2"))
    );
}

#[tokio::test]
async fn core_dumps_are_off_and_memory_is_locked_or_that_is_said() {
    let mut node = Node::serving("").await;
    let read = |name: &str| {
        fs::read_to_string(format!(
            "/proc/{}/{name}",
            node.server().pid().as_raw_nonzero()
        ))
        .unwrap()
    };
    let field = |text: String, name: &str| {
        text.split_once(name)
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(field(read("limits"), "Max core file size"), "0");
    let is_locked = field(read("status"), "VmLck:") != "0";
    assert_eq!(
        node.admin().status().await.unwrap().memory_locked,
        is_locked
    );
    assert_eq!(
        node.stop(Signal::TERM).contains("memory is not locked"),
        !is_locked
    );
}
