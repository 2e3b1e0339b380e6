//! Callers who take all that they can, and the others beside them.

use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use picnic_client::{Client, ErrorKind};
use picnic_proto::v1::signer_service_client::SignerServiceClient;
use picnic_proto::v1::{BatchSignRequest, SignRequest};
use tokio::task::JoinSet;
use tonic::Code;
use tonic::transport::Channel;
use tonic_types::StatusExt;

use crate::harness::{Server, assert_fails, binary, eventually};
use crate::node::Node;

const PATIENT: Duration = Duration::from_secs(3600);

fn batch_of(key: &str, count: usize) -> BatchSignRequest {
    let request = SignRequest {
        key: key.into(),
        ..Default::default()
    };
    BatchSignRequest {
        requests: vec![request; count],
    }
}

/// Starts batches of 1,000, which end when the result is dropped.
fn flood(client: &Client, key: &'static str, batches: usize) -> JoinSet<()> {
    let batch = |_| {
        let client = client.clone().with_timeout(PATIENT);
        async move { drop(client.sign_batch([(key, ""); 1000]).await) }
    };
    (0..batches).map(batch).collect()
}

#[track_caller]
fn until(server: &Server, metric: &str, holds: impl Fn(f64) -> bool) {
    eventually(metric, || holds(server.metric(metric)).then_some(()));
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_that_are_never_read_stay_within_the_limits_and_stop_nobody() {
    let server = Server::start(&["--workers", "16"]);
    let client = server.client();
    client.create_key("large", "picnic-l5-ur").await.unwrap();
    let mut unread = Vec::new();
    for _ in 0..64 {
        let endpoint = Channel::from_shared(format!("http://{}", server.address)).unwrap();
        let channel = endpoint.initial_stream_window_size(65_535).connect_lazy();
        let mut signer = SignerServiceClient::new(channel);
        unread.push(signer.batch_sign(batch_of("large", 1000)).await.unwrap());
    }
    until(&server, "picnic_queue_depth", |items| items == 0.0);
    client.sign("large", "").await.unwrap();
    let signed = client.sign_batch([("large", ""); 20]).await.unwrap();
    assert!(signed.iter().all(Result::is_ok));
    assert!(server.metric("picnic_held_bytes") <= f64::from(256 << 20));
    assert!(
        server.peak_memory_mib() < 560,
        "{}",
        server.peak_memory_mib()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn text_that_decoding_copies_is_counted_twice() {
    let server = Server::start(&["--workers", "1"]);
    let client = server.client();
    client
        .create_key("slow", "slh-dsa-shake-128s")
        .await
        .unwrap();
    let mut batch = batch_of("slow", 100);
    batch.requests[99].key = "x".repeat(4 << 20);
    let mut signer = SignerServiceClient::new(server.channel());
    let _unread = signer.batch_sign(batch).await.unwrap();
    assert!(server.metric("picnic_held_bytes") > f64::from(8 << 20));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quiet_identity_signs_beside_a_flood_on_the_same_key() {
    let node = Node::serving("--workers 1 --max-queue-items 50").await;
    node.admin()
        .create_key("l5", "picnic3-l5-ds")
        .await
        .unwrap();
    let quiet = node.identity("quiet", "signer", "*").await;
    let greedy = node.admin();
    let mut flood = flood(&greedy, "l5", 8);
    for _ in 0..60 {
        let greedy = greedy.clone().with_timeout(PATIENT);
        flood.spawn(async move {
            for _ in 0..1000 {
                drop(greedy.sign("l5", "").await);
            }
        });
    }
    until(
        node.server(),
        "picnic_refusals_total{reason=\"QUEUE_FULL\"}",
        |shed| shed > 0.0,
    );
    for _ in 0..10 {
        quiet.sign("l5", "").await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fast_algorithm_does_not_wait_for_a_slow_ones_signature() {
    let server = Server::start(&["--workers", "1"]);
    let client = server.client();
    client
        .create_key("slow", "slh-dsa-shake-128s")
        .await
        .unwrap();
    client.create_key("fast", "ed25519").await.unwrap();
    let _flood = flood(&client, "slow", 1);
    until(&server, "picnic_queue_depth", |items| items > 0.0);
    for _ in 0..10 {
        client.sign("fast", "").await.unwrap();
    }
    // Waiting, each would have let one of these by.
    let slow = "picnic_signatures_total{algorithm=\"slh-dsa-shake-128s\"";
    assert!(server.metric(slow) < 5.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_that_pass_the_queues_limit_together_wait_for_room() {
    let server = Server::start(&["--workers", "16", "--max-queue-items", "200"]);
    let client = server.client().with_timeout(PATIENT);
    for batch in join_all([(); 4].map(|()| client.sign_batch([("demo", ""); 400]))).await {
        assert_eq!(batch.unwrap().iter().flatten().count(), 400);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_that_would_only_wait_is_refused_whole_with_a_delay_for_any_client() {
    let server = Server::start(&["--workers", "1"]);
    let client = server.client();
    client
        .create_key("slow", "slh-dsa-shake-128f")
        .await
        .unwrap();
    let _flood = flood(&client, "slow", 2);
    until(&server, "picnic_queue_depth", |items| items > 30.0);
    let mut request = tonic::Request::new(batch_of("slow", 2));
    request.set_timeout(Duration::from_secs(10));
    let mut signer = SignerServiceClient::new(server.channel());
    let status = signer.batch_sign(request).await.unwrap_err();
    assert_eq!(status.code(), Code::ResourceExhausted);
    let delay = status.get_details_retry_info().unwrap().retry_delay;
    let pushback = status.metadata().get("grpc-retry-pushback-ms").unwrap();
    assert_eq!(pushback, &delay.unwrap().as_millis().to_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_past_the_queue_on_one_connection_are_shed_and_not_held_back_by_the_client() {
    let server = Server::start(&["--workers", "1"]);
    let client = server.client().with_timeout(PATIENT);
    client
        .create_key("slow", "slh-dsa-shake-128s")
        .await
        .unwrap();
    let call = |_| {
        let client = client.clone();
        async move { client.sign("slow", "").await }
    };
    let mut calls: JoinSet<_> = (0..2000).map(call).collect();
    let mut shed = 0;
    for _ in 0..100 {
        let result = calls.join_next().await.unwrap().unwrap();
        if result.is_err() {
            assert_fails(result, ErrorKind::Overloaded, "QUEUE_FULL");
            shed += 1;
        }
        assert!(server.metric("picnic_signatures_total") < 20.0 + f64::from(shed));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn idle_sockets_leave_descriptors_for_the_log() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::launch(
        Command::new("sh")
            .args(["-c", "ulimit -n 100 && exec \"$@\"", "-"])
            .arg(binary("picnicd").get_program())
            .args(["dev", "--crl-listen", "127.0.0.1:0"])
            .args(["--audit-segment-bytes", "16384", "--data-dir"])
            .arg(data.path()),
    );
    let server = server.unwrap();
    let client = server.client();
    client.create_key("fast", "ed25519").await.unwrap();
    let addresses = [
        &server.address,
        &server.metrics_address,
        &server.crl_address,
    ];
    let _idle = addresses.map(|address| [(); 100].map(|()| TcpStream::connect(address).unwrap()));
    // Their records fill several files.
    for _ in 0..100 {
        client.sign("fast", "").await.unwrap();
    }
    client.create_key("another", "ed25519").await.unwrap();
}

#[tokio::test]
async fn the_command_signs_under_a_limit_of_one_call_a_second() {
    let node = Node::serving("").await;
    node.identity("limited", "signer", "k").await;
    node.picnic("identity limit limited --per-second 1", 0);
    node.write("file", "text");
    node.picnic(
        "--profile limited.toml sign --key k file --out signature",
        0,
    );
    let refused = "picnic_refusals_total{reason=\"RATE_LIMITED\"}";
    assert_eq!(node.server().metric(refused), 0.0);
}
