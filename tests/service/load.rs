//! Overload, deadlines and metrics.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use picnic_client::{Client, ErrorKind};
use picnic_proto::v1::signer_service_client::SignerServiceClient;
use picnic_proto::v1::{BatchSignRequest, SignRequest};

use crate::harness::{Server, assert_fails, eventually};

/// One slow worker, and a key that it has loaded.
async fn slow_server(flags: &[&str]) -> (Server, Client) {
    let server = Server::start(&[&["--workers", "1", "--cpu-tier", "portable"], flags].concat());
    let client = server.client();
    client.create_key("slow", "picnic3-l5-ds").await.unwrap();
    client.public_key("slow").await.unwrap();
    (server, client)
}

#[tokio::test]
async fn a_full_queue_refuses_with_a_retry_delay_and_recovers() {
    let (server, client) = slow_server(&["--max-queue-items", "2"]).await;
    let results = join_all((0..100).map(|_| client.sign("slow", ""))).await;
    let (signed, refused): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    assert!(signed.len() >= 2 && !refused.is_empty());
    assert_eq!(
        server.metric("picnic_refusals_total{reason=\"QUEUE_FULL\"}"),
        refused.len() as f64
    );
    for result in refused {
        let error = assert_fails(result, ErrorKind::Overloaded, "QUEUE_FULL");
        assert!(error.retry_delay().unwrap() > Duration::ZERO);
    }
    client.sign("slow", "").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn work_whose_caller_gave_up_is_dropped() {
    let (server, client) = slow_server(&[]).await;
    let hasty = client.clone().with_timeout(Duration::from_millis(200));
    // On a busy machine, the deadline can pass before the batch has reached the queue.
    for _ in 0..10 {
        // A lone call would be shed at once, and never wait.
        let late = hasty.sign_batch([("slow", ""); 150]).await;
        assert_eq!(late.unwrap_err().kind(), ErrorKind::DeadlineExceeded);
        eventually("the queue empties", || {
            (server.metric("picnic_queue_depth") == 0.0).then_some(())
        });
        if server.metric("picnic_queue_dropped_total") > 0.0 {
            break;
        }
    }
    assert!(server.metric("picnic_queue_dropped_total") > 0.0);
    assert!(server.metric("picnic_compute_duration_seconds_count") < 100.0);

    let dropped = server.metric("picnic_queue_dropped_total{reason=\"cancelled\"}");
    let batch = tokio::spawn(async move {
        client
            .sign_batch(std::iter::repeat_n(("slow", ""), 1000))
            .await
    });
    eventually("the batch queues", || {
        (server.metric("picnic_queue_depth") > 8.0).then_some(())
    });
    batch.abort();
    let cancelled = || server.metric("picnic_queue_dropped_total{reason=\"cancelled\"}");
    eventually("the batch is dropped", || {
        (cancelled() > dropped).then_some(())
    });
}

#[tokio::test]
async fn the_server_reports_a_passed_deadline_by_its_own_code() {
    let (server, _) = slow_server(&[]).await;
    let request = SignRequest {
        key: "slow".into(),
        ..Default::default()
    };
    let mut request = tonic::Request::new(BatchSignRequest {
        requests: vec![request; 1000],
    });
    request.set_timeout(Duration::from_millis(500));
    // tonic's client times only the wait for the headers, so the stream's end is the server's.
    let replies = SignerServiceClient::new(server.channel())
        .batch_sign(request)
        .await
        .unwrap()
        .into_inner();
    let status = replies.try_collect::<Vec<_>>().await.unwrap_err();
    assert_eq!(status.code(), tonic::Code::DeadlineExceeded);
    assert!(server.metric("picnic_signatures_total") < 500.0);
}

#[tokio::test]
async fn metrics_count_the_work_and_do_not_grow_with_keys() {
    let server = Server::start(&[]);
    let client = server.client();
    let mut series = Vec::new();
    for name in (0..10).map(|index| format!("tenant-{index}")) {
        client.create_key(&name, "picnic3-l1-ds").await.unwrap();
        let signature = client.sign(&name, "x").await.unwrap().signature;
        client.verify(&name, "y", signature).await.unwrap_err();
        client
            .sign(format!("{name}-absent"), "x")
            .await
            .unwrap_err();
        client.capabilities().await.unwrap();
        series.push(
            server
                .get("/metrics")
                .1
                .lines()
                .filter(|line| !line.contains("ListAlgorithms"))
                .count(),
        );
    }
    assert_eq!(series[1], series[9]);
    assert!(!server.get("/metrics").1.contains("tenant"));
    for (prefix, value) in [
        (
            "picnic_signatures_total{algorithm=\"picnic3-l1-ds\",backend=\"cpu\"}",
            10.0,
        ),
        (
            "picnic_verifications_total{algorithm=\"picnic3-l1-ds\",result=\"invalid\"}",
            10.0,
        ),
        (
            "picnic_request_duration_seconds_count{method=\"Sign\",code=\"OK\"}",
            10.0,
        ),
        (
            "picnic_request_duration_seconds_count{method=\"Sign\",code=\"NOT_FOUND\"}",
            10.0,
        ),
        ("picnic_refusals_total{reason=\"KEY_NOT_FOUND\"}", 10.0),
        ("picnic_queue_wait_seconds_count", 20.0),
        ("picnic_compute_duration_seconds_count", 20.0),
        ("picnic_batch_size_sum", 20.0),
    ] {
        assert_eq!(server.metric(prefix), value, "{prefix}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_would_only_wait_for_its_deadline_is_shed_at_once() {
    let (server, client) = slow_server(&[]).await;
    let patient = client.clone().with_timeout(Duration::from_secs(3600));
    let backlog =
        tokio::spawn(async move { join_all((0..1000).map(|_| patient.sign("slow", ""))).await });
    eventually("the queue is long", || {
        (server.metric("picnic_queue_depth") > 900.0).then_some(())
    });
    let hasty = client.with_timeout(Duration::from_secs(2));
    assert_fails(
        hasty.sign("slow", "").await,
        ErrorKind::Overloaded,
        "QUEUE_FULL",
    );
    hasty.sign("demo", "").await.unwrap();
    backlog.abort();
}

#[tokio::test(flavor = "multi_thread")]
async fn each_of_2000_callers_is_answered_or_shed_within_the_memory_allowed() {
    let server = Server::start(&[]);
    server
        .client()
        .create_key("large", "picnic3-l5-ds")
        .await
        .unwrap();
    let clients: Vec<_> = (0..100)
        .map(|_| server.client().with_timeout(Duration::from_secs(600)))
        .collect();
    let results = join_all(
        clients
            .iter()
            .cycle()
            .take(2000)
            .map(|client| client.sign("large", "")),
    )
    .await;
    let (signed, shed): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    assert!(signed.len() >= 1024);
    shed.into_iter()
        .for_each(|result| drop(assert_fails(result, ErrorKind::Overloaded, "QUEUE_FULL")));
    assert!(server.peak_memory_mib() < 256);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_series_are_the_same_with_10_keys_and_with_300() {
    assert_series_do_not_grow(300).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it takes a minute; `make test-full` runs it"]
async fn slow_the_series_are_the_same_with_10_keys_and_with_10_000() {
    assert_series_do_not_grow(10_000).await;
}

async fn assert_series_do_not_grow(keys: u32) {
    // In memory, since each key waits for the disk several times.
    let data = tempfile::tempdir_in("/dev/shm").unwrap();
    let server = Server::start_in(data.path(), &[]).unwrap();
    let client = server.client();
    let mut series = Vec::new();
    for numbers in [0..10, 10..keys] {
        let uses = stream::iter(numbers)
            .map(|number| format!("tenant-{number}"))
            .map(async |name| {
                client.create_key(&name, "ed25519").await.unwrap();
                client.sign(name, "").await.unwrap();
            });
        uses.buffer_unordered(10).count().await;
        eventually("the calls end", || {
            (server.metric("picnic_calls_in_progress") == 0.0).then_some(())
        });
        series.push(server.get("/metrics").1.lines().count());
    }
    assert_eq!(series[0], series[1]);
}
