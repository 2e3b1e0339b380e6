//! What the Rust client sends again, and what it does not.

use std::time::{Duration, Instant};

use picnic_client::{Client, ErrorKind};
use rustix::process::Signal;

use crate::harness::{Server, assert_fails};
use crate::ports::reserve_address;
use crate::proxy::Proxy;

#[tokio::test]
async fn a_client_waits_out_the_delay_that_the_server_asks_for() {
    let server = Server::start(&["--default-rate-limit", "1"]);
    let client = Client::new(&server.address).unwrap();
    let start = Instant::now();
    client.sign("demo", "").await.unwrap();
    client.rotate_key("demo").await.unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1));
    assert!(server.metric("picnic_refusals_total") <= 1.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_whose_answer_was_lost_is_not_sent_again() {
    let server = Server::start(&[]);
    server
        .client()
        .create_key("unanswered", "ed25519")
        .await
        .unwrap();
    let network = Proxy::balancing(&[&server.address]);
    let client = Client::new(&network.address)
        .unwrap()
        .with_retry_limit(Duration::from_secs(2));
    client.status().await.unwrap();
    network.lose_replies_to(Some(b"unanswered"));
    for (attempts, result) in [
        (
            1..2,
            client
                .rotate_key("unanswered")
                .await
                .map(|_| ())
                .map_err(|error| (error, network.connections())),
        ),
        (
            3..20,
            client
                .sign("unanswered", "")
                .await
                .map(|_| ())
                .map_err(|error| (error, network.connections())),
        ),
    ] {
        let (error, connections) = result.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unavailable && attempts.contains(&connections),
            "{connections}: {error}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restart_is_waited_for_but_a_wrong_address_or_a_seal_is_not() {
    let data = tempfile::tempdir().unwrap();
    let address = reserve_address();
    let client = Client::new(&address)
        .unwrap()
        .with_retry_limit(Duration::from_secs(3600));
    assert_eq!(
        client.sign("demo", "").await.unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    let start = || Server::start_in(data.path(), &["--listen", &address]).unwrap();
    let mut server = start();
    client.sign("demo", "").await.unwrap();
    server.signal(Signal::TERM);
    server.wait();

    let waiting = client.clone();
    let waiting = tokio::spawn(async move { waiting.sign("demo", "").await });
    let server = start();
    waiting.await.unwrap().unwrap();
    client.seal().await.unwrap();
    assert_fails(
        client.sign("demo", "").await,
        ErrorKind::Unavailable,
        "SEALED",
    );
    assert_eq!(server.metric("picnic_refusals_total"), 1.0);
}
