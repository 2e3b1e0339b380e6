//! Starting and stopping.

use std::io::Write;
use std::net::TcpStream;

use picnic_client::ErrorKind;
use rustix::process::Signal;
use serde_json::Value;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::connections::{connect, request};
use crate::harness::{Server, eventually};

#[test]
fn bad_settings_are_refused_with_the_way_out() {
    let running = Server::start(&[]);
    for (flags, advice) in [
        (["--listen", "0.0.0.0:0"], "only on loopback"),
        (["--listen", "[::]:0"], "only on loopback"),
        (["--metrics-listen", "0.0.0.0:0"], "only on loopback"),
        (["--listen", "50051"], "such as 127.0.0.1:50051"),
        (
            ["--listen", &running.address],
            "choose another address with --listen",
        ),
        (["--workers", "0"], "1..=1024"),
        (["--cpu-tier", "neon"], "avx512, avx2 or portable"),
        (["--max-queue-bytes", "1000"], "lower --max-message-bytes"),
    ] {
        let data = tempfile::tempdir().unwrap();
        let logs = Server::start_in(data.path(), &flags).err().unwrap();
        assert!(logs.contains(advice), "{logs}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_answers_the_calls_in_progress_and_then_exits() {
    let mut server = Server::start(&["--workers", "1", "--drain-seconds", "600"]);
    assert_eq!(
        (server.get("/healthz").0, server.get("/readyz").0),
        (200, 200)
    );
    let request = HealthCheckRequest {
        service: "picnic.v1.SignerService".into(),
    };
    let mut health = HealthClient::new(server.channel())
        .watch(request)
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        health.message().await.unwrap().unwrap().status(),
        ServingStatus::Serving
    );

    let client = server.client();
    let batch = tokio::spawn(async move {
        client
            .sign_batch(std::iter::repeat_n(("demo", ""), 1000))
            .await
    });
    eventually("the batch starts", || {
        (server.metric("picnic_signatures_total") > 0.0).then_some(())
    });
    server.signal(Signal::TERM);
    assert_eq!(
        health.message().await.unwrap().unwrap().status(),
        ServingStatus::NotServing
    );
    eventually("readiness ends", || {
        (server.get("/readyz").0 == 503).then_some(())
    });

    assert_eq!(batch.await.unwrap().unwrap().iter().flatten().count(), 1000);
    assert!(server.wait().success());
    assert_eq!(
        server.client().sign("demo", "").await.unwrap_err().kind(),
        ErrorKind::Unavailable
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watcher_of_an_unknown_service_is_told_so_and_stays_until_the_drain() {
    let mut server = Server::start(&["--drain-seconds", "600"]);
    let mut health = HealthClient::new(server.channel());
    let request = HealthCheckRequest {
        service: "absent".into(),
    };
    let checked = health.check(request.clone()).await;
    assert_eq!(checked.unwrap_err().code(), tonic::Code::NotFound);
    let mut watch = health.watch(request).await.unwrap().into_inner();
    let first = watch.message().await.unwrap().unwrap();
    assert_eq!(first.status(), ServingStatus::ServiceUnknown);
    server.signal(Signal::TERM);
    let end = watch.message().await.unwrap_err();
    assert_eq!(end.message(), "the server is stopping");
    assert!(server.wait().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_client_cannot_outlast_the_drain_limit() {
    let mut server = Server::start(&["--drain-seconds", "3"]);
    let mut sender = connect(&server).await;
    let _unfinished = sender.send_request(request("Sign"), false).unwrap();
    // The answer to a later call shows that the server has taken this one.
    let (answer, _) = sender.send_request(request("Absent"), true).unwrap();
    answer.await.unwrap();
    server.signal(Signal::TERM);
    assert!(server.wait().success());
    eventually("the log says so", || {
        server.logs().find("the drain limit passed")
    });
}

#[test]
fn a_silent_client_with_no_call_does_not_hold_up_the_drain() {
    let mut server = Server::start(&["--drain-seconds", "600", "--stall-seconds", "600"]);
    let mut silent = TcpStream::connect(&server.address).unwrap();
    silent.write_all(b"PRI * HTTP/2.0\r\n").unwrap();
    // The server's settings show that it has accepted the connection.
    silent.peek(&mut [0]).unwrap();
    server.signal(Signal::TERM);
    assert!(server.wait().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn logs_are_json_lines_that_warn_of_dev_mode_and_hold_no_message() {
    let server = Server::start(&["--log-level", "debug"]);
    server.client().sign("demo", "confidential").await.unwrap();
    server
        .client()
        .sign("forged\n{\"level\":\"ERROR\"}", "")
        .await
        .unwrap_err();
    let logs = eventually("the calls are logged", || {
        Some(server.logs()).filter(|logs| logs.contains("InvalidArgument"))
    });
    for line in logs.lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        assert!(
            event["timestamp"].is_string() && event["level"] != "ERROR",
            "{line}"
        );
    }
    assert!(logs.contains("plaintext and unauthenticated") && !logs.contains("confidential"));
}
