//! Signing through simulated cards. Each card's job 1 is its self-test, and by default a signature
//! takes two jobs.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use picnic_client::{Client, ErrorKind};
use picnic_proto::v1::signer_service_client::SignerServiceClient;
use picnic_proto::v1::{BatchSignRequest, SignRequest};
use rustix::process::Signal;
use serde_json::Value;
use tonic::{Code, Request};

use crate::harness::{Server, binary, eventually, root};

const ON_CARDS: &str = r#"picnic_signatures_total{algorithm="picnic3-l1-ds",backend="fpga"}"#;
const ON_CPU: &str = r#"picnic_signatures_total{algorithm="picnic3-l1-ds",backend="cpu"}"#;

/// A `--card` flag for the L1 simulator, started with `flags`.
fn card(folder: &Path, name: &str, flags: &str) -> String {
    let script = folder.join(name);
    let program = root().join("target/fpga/l1/picnic-card");
    // Written by a child: were it open here while another test forks, it could not be run.
    let write = r#"printf '#!/bin/sh\nexec "%s" %s\n' "$1" "$2" >"$0" && chmod +x "$0""#;
    let mut shell = Command::new("sh");
    assert!(
        shell
            .args(["-c", write])
            .args([&script, &program])
            .arg(flags)
            .status()
            .unwrap()
            .success()
    );
    format!("--card=l1:sim:{}", script.display())
}

async fn sign_and_verify(client: &Client, count: usize) {
    let calls = (0..count).map(async |number| {
        let signed = client.sign("demo", number.to_string()).await.unwrap();
        client
            .verify("demo", number.to_string(), signed.signature)
            .await
            .unwrap();
    });
    join_all(calls).await;
}

#[tokio::test]
#[ignore = "needs the card's simulator; `make test` runs it"]
async fn a_card_signs_its_level_and_the_cpu_signs_the_rest() {
    let server = Server::start(&["--backend", "fpga-sim"]);
    let client = server.client();
    sign_and_verify(&client, 1).await;
    client.create_key("other", "picnic3-l3-ds").await.unwrap();
    client.sign("other", "").await.unwrap();
    let counts = [ON_CARDS, ON_CPU, "picnic_signatures_total"].map(|name| server.metric(name));
    assert_eq!(counts, [1.0, 0.0, 2.0]);

    let list = |flags: &[&str]| {
        let mut command = binary("picnic");
        command
            .args(["--server", &server.address, "device", "list"])
            .args(flags);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    let device = &serde_json::from_str::<Value>(&list(&["--json"])).unwrap()["devices"][0];
    assert_eq!(
        (&device["state"], &device["jobs"]),
        (&"ready".into(), &2.into())
    );
    let cycles = server.metric(r#"picnic_device_cycles_total{device="card0"}"#);
    assert!(device["cycles"].as_f64() == Some(cycles) && (26_000.0..=28_000.0).contains(&cycles));
    assert!(
        list(&[])
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("card0  l1:sim    ready")
    );
}

#[tokio::test]
#[ignore = "needs the card's simulator; `make test` runs it"]
async fn two_cards_share_a_load() {
    let server = Server::start(&[
        "--backend=fpga-sim",
        "--card=l1:sim,L1:SIM",
        "--card-verification=always",
        "--workers=1",
    ]);
    sign_and_verify(&server.client(), 6).await;
    let devices = server.client().list_devices().await.unwrap();
    assert!(
        devices.len() == 2 && devices.iter().all(|device| device.jobs > 0),
        "{devices:?}"
    );
    assert_eq!(
        [ON_CARDS, "picnic_device_jobs_total"].map(|name| server.metric(name)),
        [6.0; 2]
    );
}

/// The fault is in a `Cv`, which verifying would not find.
#[tokio::test]
#[ignore = "needs the card's simulator; `make test` runs it"]
async fn by_default_two_cards_check_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let faulty = card(folder.path(), "card", "--fault lasting:3:4900:0");
    let server = Server::start(&["--backend=fpga-sim", "--card=l1:sim", &faulty]);
    for expected in [[(1, 0), (1, 0)], [(2, 0), (2, 1)]] {
        sign_and_verify(&server.client(), 1).await;
        let devices = server.client().list_devices().await.unwrap();
        let counts: Vec<_> = devices.iter().map(|one| (one.jobs, one.faults)).collect();
        assert_eq!(counts, expected);
    }
    assert_eq!([ON_CARDS, ON_CPU].map(|name| server.metric(name)), [1.0; 2]);
}

#[tokio::test]
#[ignore = "needs the card's simulator; `make test` runs it"]
async fn mixed_with_a_slow_card_a_lone_request_takes_the_cpu() {
    let server = Server::start(&["--card=l1:sim"]);
    sign_and_verify(&server.client(), 1).await;
    assert_eq!(
        [ON_CARDS, ON_CPU].map(|name| server.metric(name)),
        [0.0, 1.0]
    );
}

#[tokio::test]
#[ignore = "needs the card's simulator; `make test` runs it"]
async fn through_every_fault_no_request_is_lost_and_no_bad_signature_leaves() {
    let folder = tempfile::tempdir().unwrap();
    let faults = [
        ("upset:2:4700", "mismatch"),
        ("flip-job:2:2000", "corrupt"),
        ("flip-reply:3:2000", "corrupt"),
        ("short-job:3:640", "link"),
        ("short-reply:2:640", "link"),
        ("die:3", "link"),
        ("hang:2", "timeout"),
    ];
    let cards = faults.map(|(fault, _)| card(folder.path(), fault, &format!("--fault {fault}")));
    let mut flags = vec![
        "--backend=fpga-sim",
        "--workers=1",
        "--card-retry-seconds=600",
    ];
    flags.extend(cards.iter().map(String::as_str));
    let server = Server::start(&flags);
    sign_and_verify(&server.client().with_timeout(Duration::from_secs(600)), 40).await;

    assert_eq!(server.metric("picnic_signatures_total"), 40.0);
    assert_eq!(server.metric("picnic_device_quarantined"), 7.0);
    for (index, (_, kind)) in faults.iter().enumerate() {
        let series = format!(r#"picnic_device_faults_total{{device="card{index}",kind="{kind}"}}"#);
        assert_eq!(server.metric(&series), 1.0, "{series}");
    }
    let devices = server.client().list_devices().await.unwrap();
    assert!(
        devices
            .iter()
            .all(|device| device.faults == 1 && device.quarantine_cause.is_some())
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the card's simulator; `make test` runs it"]
async fn a_hung_card_holds_neither_a_call_past_its_deadline_nor_the_server_s_exit() {
    let folder = tempfile::tempdir().unwrap();
    let card = card(folder.path(), "card", "--fault hang:2");
    let mut server = Server::start(&[
        "--backend=fpga",
        &card,
        "--card-timeout-milliseconds=600000",
    ]);
    let hurried = server.client().with_timeout(Duration::from_millis(300));
    assert_eq!(
        hurried.sign("demo", "").await.unwrap_err().kind(),
        ErrorKind::DeadlineExceeded
    );

    // This client has no clock of its own once the stream has begun.
    let item = SignRequest {
        key: "demo".into(),
        ..Default::default()
    };
    let mut request = Request::new(BatchSignRequest {
        requests: vec![item],
    });
    request.set_timeout(Duration::from_millis(500));
    let ended = async {
        SignerServiceClient::new(server.channel())
            .batch_sign(request)
            .await?
            .into_inner()
            .message()
            .await
    };
    assert_eq!(ended.await.unwrap_err().code(), Code::DeadlineExceeded);
    assert_eq!(server.metric("picnic_device_quarantined"), 0.0);
    server.signal(Signal::TERM);
    assert!(server.wait().success());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the card's simulator; `make test` runs it"]
async fn a_card_whose_simulator_was_killed_returns_to_service() {
    let folder = tempfile::tempdir().unwrap();
    let card = card(folder.path(), "card", "--fault die:4");
    let server = Server::start(&["--backend=fpga-sim", &card, "--card-retry-seconds=1"]);
    for _ in 0..2 {
        sign_and_verify(&server.client(), 1).await;
    }
    eventually("it returns", || {
        (server.metric("picnic_device_quarantined") == 0.0).then_some(())
    });
    sign_and_verify(&server.client(), 1).await;
    assert_eq!(
        [ON_CARDS, ON_CPU].map(|name| server.metric(name)),
        [2.0, 1.0]
    );
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn start_up_names_what_is_wrong_with_a_card() {
    let data = tempfile::tempdir().unwrap();
    let absent = data.path().join("absent").display().to_string();
    let wrong_level = card(data.path(), "card", "").replace("=l1", "=l3");
    for (flags, advice) in [
        (
            vec![&*format!("--card=l1:{absent}")],
            "absent_c2h_0 is missing",
        ),
        (
            vec![&*format!("--card=l5:sim:{absent}")],
            "make simulator LEVELS=l5",
        ),
        (vec![&*wrong_level], "built for level l1, not l3"),
        (vec!["--card=l2:sim"], "LEVEL is l1, l3 or l5"),
        (vec!["--backend=fpga"], "needs a --card"),
        (
            vec!["--backend=cpu", "--card=l1:sim"],
            "remove one or the other",
        ),
    ] {
        let logs = Server::start_in(&data.path().join("data"), &flags)
            .err()
            .unwrap();
        assert!(logs.contains(advice), "{logs}");
    }
}

/// The manual's page has a card that passes.
#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn card_check_names_the_step_that_fails_and_what_to_look_at() {
    let folder = tempfile::tempdir().unwrap();
    let faulty = |fault| card(folder.path(), fault, &format!("--fault {fault}"));
    let absent = format!("--card=l1:{}", folder.path().join("absent").display());
    let wrong_level = card(folder.path(), "card", "").replace("=l1", "=l3");
    let steps = ["link", "registers", "known answer", "soak"];
    for (card, failing, cause, advice) in [
        (absent, 0, "absent_c2h_0 is missing", "lspci"),
        (wrong_level, 1, "level l1, not l3", "which bitstream"),
        (faulty("short-job:1:640"), 2, "only 640 of", "dmesg"),
        (faulty("upset:1:4900"), 2, "answer was wrong", "met timing"),
        (faulty("flip-reply:2:9"), 3, "failed its CRC", "128 bits"),
        (
            faulty("upset:3:4900"),
            3,
            "Cv for repetition 9",
            "temperature",
        ),
    ] {
        let mut command = binary("picnicd");
        command.current_dir(folder.path());
        let output = command.args(["card", "check", &card]).output().unwrap();
        let [said, error] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
        assert_eq!(output.status.code(), Some(1), "{said}{error}");
        assert_eq!(said.lines().count(), failing + 1, "{said}");
        for (index, line) in said.lines().enumerate() {
            let verdict = line.strip_prefix(steps[index]).unwrap().trim_start();
            assert!(verdict.starts_with(if index < failing { "ok" } else { "FAILED" }));
        }
        assert!(
            said.contains(cause) && error.contains(advice),
            "{said}{error}"
        );
    }
    assert!(!folder.path().join("picnicd-data").exists());
}
