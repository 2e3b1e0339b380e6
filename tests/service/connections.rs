//! Clients that hold too much, or stall.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use h2::client::{ResponseFuture, SendRequest};
use picnic_client::ErrorKind;
use picnic_proto::v1::{BatchSignRequest, SignRequest};
use prost::Message;
use tonic::Status;
use tonic::codegen::http::Request;
use tonic_types::StatusExt;

use crate::harness::{Server, assert_fails, eventually};
use crate::node::Node;

pub async fn connect(server: &Server) -> SendRequest<Bytes> {
    let (sender, connection) = h2::client::handshake(
        tokio::net::TcpStream::connect(&server.address)
            .await
            .unwrap(),
    )
    .await
    .unwrap();
    tokio::spawn(connection);
    sender
}

pub fn request(method: &str) -> Request<()> {
    let request = Request::post(format!("http://server/picnic.v1.SignerService/{method}"));
    request
        .header("content-type", "application/grpc")
        .body(())
        .unwrap()
}

fn framed(message: &impl Message) -> Bytes {
    [
        &[0][..],
        &(message.encoded_len() as u32).to_be_bytes(),
        &message.encode_to_vec(),
    ]
    .concat()
    .into()
}

/// All of a request to sign `bytes` bytes, but for the last.
fn unfinished(
    sender: &mut SendRequest<Bytes>,
    bytes: usize,
) -> (ResponseFuture, h2::SendStream<Bytes>) {
    let whole = framed(&SignRequest {
        key: "demo".into(),
        message: vec![0; bytes].into(),
        ..Default::default()
    });
    let (response, mut stream) = sender.send_request(request("Sign"), false).unwrap();
    stream
        .send_data(whole.slice(..whole.len() - 1), false)
        .unwrap();
    (response, stream)
}

async fn reason(response: ResponseFuture) -> String {
    let status = Status::from_header_map(response.await.unwrap().headers()).unwrap();
    status
        .get_details_error_info()
        .unwrap_or_else(|| panic!("{status}"))
        .reason
}

#[track_caller]
fn until(server: &Server, metric: &str, holds: impl Fn(f64) -> bool) {
    eventually(metric, || holds(server.metric(metric)).then_some(()));
}

fn is_closed(mut stream: &TcpStream) -> bool {
    stream
        .set_read_timeout(Some(Duration::from_secs(8)))
        .unwrap();
    !stream
        .read_to_end(&mut Vec::new())
        .is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_that_stalls_or_trickles_is_cut_off_and_a_slow_one_is_not() {
    let server = Server::start(&["--stall-seconds", "2"]);
    let mut sender = connect(&server).await;
    let (stalled, _stream) = unfinished(&mut sender, 100_000);
    let whole = framed(&SignRequest {
        key: "demo".into(),
        message: vec![0; 200_000].into(),
        ..Default::default()
    });
    let [(trickling, mut drops), (slow, mut pieces)] =
        [(); 2].map(|()| sender.send_request(request("Sign"), false).unwrap());
    for (index, piece) in whole.chunks(20_000).enumerate() {
        drop(drops.send_data(whole.slice(index..index + 1), false));
        pieces
            .send_data(whole.slice_ref(piece), piece.len() < 20_000)
            .unwrap();
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    assert_eq!(
        [reason(stalled).await, reason(trickling).await],
        ["REQUEST_STALLED"; 2]
    );
    assert!(
        slow.await
            .unwrap()
            .into_body()
            .data()
            .await
            .unwrap()
            .unwrap()
            .len()
            > 1000
    );
    until(&server, "picnic_held_bytes", |bytes| bytes == 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_reads_nothing_or_never_starts_is_cut_off_and_an_idle_one_is_not() {
    let server = Server::start(&["--stall-seconds", "2"]);
    let idle = server.client();
    idle.sign("demo", "").await.unwrap();
    let silent = TcpStream::connect(&server.address).unwrap();
    let mut halting = TcpStream::connect(&server.address).unwrap();
    halting.write_all(b"PRI * HTTP/2.0\r\n").unwrap();
    let mut sender = connect(&server).await;
    let (_unread, mut stream) = sender.send_request(request("BatchSign"), false).unwrap();
    let requests = vec![
        SignRequest {
            key: "demo".into(),
            ..Default::default()
        };
        1000
    ];
    stream
        .send_data(framed(&BatchSignRequest { requests }), true)
        .unwrap();

    until(
        &server,
        "picnic_connections_cut_total{cause=\"stalled\"}",
        |cut| cut == 3.0,
    );
    assert!(is_closed(&silent) && is_closed(&halting));
    assert!(server.metric("picnic_signatures_total") < 200.0);
    until(&server, "picnic_held_bytes", |bytes| bytes == 0.0);
    until(&server, "picnic_calls_in_progress", |calls| calls == 0.0);
    until(&server, "picnic_connections ", |open| open == 1.0);
    idle.sign("demo", "").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_and_their_bytes_are_bounded_and_small_calls_pass_large_ones() {
    let limits = "--max-calls 3 --max-held-bytes 2200000 --max-request-bytes 2000000 \
                  --max-message-bytes 1000000";
    let server = Server::start(&limits.split(' ').collect::<Vec<_>>());
    let mut sender = connect(&server).await;
    let client = server.client();
    let mut held = vec![
        unfinished(&mut sender, 900_000),
        unfinished(&mut sender, 900_000),
    ];
    until(&server, "picnic_held_bytes", |bytes| bytes > 1_760_000.0);
    let refusal = assert_fails(
        client.sign("demo", vec![0; 900_000]).await,
        ErrorKind::Overloaded,
        "SERVER_BUSY",
    );
    assert!(refusal.retry_delay().is_some() && refusal.to_string().contains("2200000 bytes"));
    until(&server, "picnic_calls_in_progress", |calls| calls == 2.0);
    client.sign("demo", "small").await.unwrap();

    held.push(unfinished(&mut sender, 10));
    until(&server, "picnic_calls_in_progress", |calls| calls == 3.0);
    assert_fails(
        client.sign("demo", "").await,
        ErrorKind::Overloaded,
        "SERVER_BUSY",
    );
    drop(held);
    until(&server, "picnic_calls_in_progress", |calls| calls == 0.0);
    client.sign("demo", vec![0; 900_000]).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn streams_and_headers_are_bounded() {
    let server = Server::start(&[]);
    let mut sender = connect(&server).await;
    let mut list = async |padding: usize| {
        let mut request = request("ListAlgorithms");
        request
            .headers_mut()
            .insert("padding", "x".repeat(padding).try_into().unwrap());
        let (response, mut stream) = sender.send_request(request, false).unwrap();
        stream.send_data(framed(&()), true).unwrap();
        response
            .await
            .is_ok_and(|response| response.status() == 200)
    };
    assert!(list(15 << 10).await && !list(16 << 10).await);
    assert_eq!(sender.current_max_send_streams(), 2048);
}

#[tokio::test(flavor = "multi_thread")]
async fn connections_are_bounded_and_strangers_give_way_to_clients() {
    let node = Node::serving("--max-connections 3").await;
    let revoked = node.identity("thief", "", "").await;
    node.admin().revoke_identity("thief").await.unwrap();
    until(node.server(), "picnic_connections ", |open| open == 0.0);
    assert_fails(
        revoked.status().await,
        ErrorKind::Refused,
        "UNAUTHENTICATED",
    );
    let strangers = [(); 2].map(|()| TcpStream::connect(&node.server().address).unwrap());
    let clients = [(); 4].map(|()| node.admin());
    for client in &clients[..3] {
        client.sign("k", "").await.unwrap();
    }
    assert!(strangers.iter().all(is_closed));
    assert_eq!(
        clients[3].sign("k", "").await.unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    assert_eq!(
        node.server()
            .metric("picnic_connections_cut_total{cause=\"limit\"}"),
        1.0
    );
    clients[0].sign("k", "").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connection_passes_its_maximum_age_under_load_with_no_lost_call() {
    let server = Server::start(&["--max-connection-age-seconds", "1"]);
    let mut sender = connect(&server).await;
    let client = server.client();
    let (begun, mut stream) = unfinished(&mut sender, 10);
    let end = std::time::Instant::now() + Duration::from_secs(4);
    let signed = join_all((0..16).map(async |_| {
        let mut signed = 0.0;
        while std::time::Instant::now() < end {
            client.sign("demo", "").await.unwrap();
            signed += 1.0;
        }
        signed
    }));
    assert_eq!(
        signed.await.iter().sum::<f64>(),
        server.metric("picnic_signatures_total")
    );
    assert!(
        sender
            .send_request(request("Sign"), false)
            .unwrap_err()
            .is_go_away()
    );
    stream.send_data(vec![0].into(), true).unwrap();
    assert!(
        begun
            .await
            .unwrap()
            .into_body()
            .data()
            .await
            .unwrap()
            .unwrap()
            .len()
            > 1000
    );
}
