//! OCSP over HTTP, with OpenSSL, and across replicas. `server/core` tests the rules.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use picnic_x509::ocsp::{CertId, IdHash, Refusal, Response, Status, write_request};

use super::*;
use crate::harness::{Server, eventually, tool};
use crate::postgres;
use crate::proxy::Proxy;

const LISTEN: &str = "--crl-listen 127.0.0.1:0";
const ISSUE: &str = "--csr leaf.csr --profile-name server";

/// One HTTP/1.1 connection to a server's listener.
struct Connection(BufReader<TcpStream>);

struct Reply {
    status: u16,
    /// By their names in lower case.
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

impl Connection {
    fn to(server: &Server) -> Self {
        let stream = TcpStream::connect(&server.crl_address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        Self(BufReader::new(stream))
    }

    fn get(&mut self, path: &str, headers: &str) -> Reply {
        self.send(&format!("GET {path}"), headers, &[]);
        self.reply()
    }

    fn post(&mut self, path: &str, body: &[u8]) -> Reply {
        let length = format!("Content-Length: {}\r\n", body.len());
        self.send(&format!("POST {path}"), &length, body);
        self.reply()
    }

    fn send(&mut self, start: &str, headers: &str, body: &[u8]) {
        let head = format!("{start} HTTP/1.1\r\nHost: pki\r\n{headers}\r\n");
        let whole = [head.as_bytes(), body].concat();
        self.0.get_mut().write_all(&whole).unwrap();
    }

    fn reply(&mut self) -> Reply {
        let mut lines = self.0.by_ref().lines().map(Result::unwrap);
        let status = lines.next().unwrap()[9..12].parse().unwrap();
        let header = |line: String| {
            let (name, value) = line.split_once(": ")?;
            Some((name.to_lowercase(), value.to_owned()))
        };
        let headers: HashMap<_, _> = lines.map_while(header).collect();
        let length = headers.get("content-length").filter(|_| status != 304);
        let mut body = vec![0; length.map_or(0, |text| text.parse().unwrap())];
        self.0.read_exact(&mut body).unwrap();
        Reply {
            status,
            headers,
            body,
        }
    }

    fn is_closed(&mut self) -> bool {
        self.0.fill_buf().unwrap().is_empty()
    }
}

impl Node {
    /// Turns on OCSP for `root`, issues `leaf.pem`, and returns a request about that.
    fn first_ocsp_request(&self) -> Vec<u8> {
        self.picnic("ca update root --ocsp on", 0);
        self.picnic(&format!("ca issue root {ISSUE} --out leaf.pem"), 0);
        let [leaf, root] = ["leaf.pem", "root.pem"].map(|file| self.certificate(file));
        write_request(&CertId::of(&leaf, &root, IdHash::Sha256).unwrap()).unwrap()
    }

    #[track_caller]
    fn ocsp_status(&self, reply: &Reply) -> Status {
        let response = Response::verified(&reply.body, &self.certificate("root.pem"));
        response.unwrap().status
    }
}

#[tokio::test]
async fn get_and_post_share_one_cached_answer_on_one_connection() {
    let node = with_root(LISTEN).await;
    let request = node.first_ocsp_request();
    assert!(
        node.picnic("--json ca show root", 0)
            .contains(r#""ocsp":true"#)
    );
    let mut connection = Connection::to(node.server());
    let first = connection.post("/pki/v1.0/root.ocsp", &request);
    assert_eq!(node.ocsp_status(&first), Status::Good);
    let header = |name: &str| first.headers[name].as_str();
    assert_eq!(header("content-type"), "application/ocsp-response");
    assert_eq!(
        header("cache-control"),
        "max-age=60, public, no-transform, must-revalidate"
    );
    assert!(header("expires").ends_with(" GMT") && header("last-modified").ends_with(" GMT"));

    let plain = BASE64_STANDARD.encode(&request);
    let escaped: String = plain.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let [path, escaped] = [plain, escaped].map(|text| format!("/pki/v1.0/root.ocsp/{text}"));
    // ECDSA never gives one signature twice.
    assert_eq!(connection.get(&path, "").body, first.body);
    assert_eq!(connection.get(&escaped, "").body, first.body);
    let known = format!("If-None-Match: {}\r\n", header("etag"));
    assert_eq!(connection.get(&path, &known).status, 304);

    for (path, refusal) in [
        ("/root.ocsp", Refusal::MalformedRequest),
        ("/root.ocsp/%", Refusal::MalformedRequest),
        (&path.replace("root.", "other."), Refusal::Unauthorized),
    ] {
        let Reply {
            status,
            headers,
            body,
        } = connection.get(path, "");
        assert_eq!((status, body), (200, refusal.to_der().to_vec()), "{path}");
        assert_eq!(headers["cache-control"], "no-store");
    }
    assert_eq!(connection.post("/root.crl", &[]).status, 405);

    node.picnic("ca revoke root --cert leaf.pem", 0);
    let revoked = Connection::to(node.server()).get(&path, &known);
    assert!(matches!(node.ocsp_status(&revoked), Status::Revoked { .. }));
    let counts = ["good", "revoked", "malformed", "unauthorized", "try-later"].map(|result| {
        let series = format!("picnic_ocsp_answers_total{{result=\"{result}\"}}");
        node.server().metric(&series)
    });
    assert_eq!(counts, [4.0, 1.0, 2.0, 1.0, 0.0]);
}

#[tokio::test]
async fn long_bodies_slow_bodies_and_idle_connections_are_cut_off() {
    let server = Server::start(&Vec::from_iter(LISTEN.split(' ')));
    let [mut idle, mut slow, mut long, mut chunked] = [(); 4].map(|()| Connection::to(&server));
    assert_eq!(idle.get("/root.ocsp", "").status, 200);
    slow.send("POST /root.ocsp", "Content-Length: 100\r\n", b"0");
    long.send("POST /root.ocsp", "Content-Length: 8193\r\n", &[]);
    let chunk = [&b"2001\r\n"[..], &[0; 0x2001]].concat();
    chunked.send("POST /root.ocsp", "Transfer-Encoding: chunked\r\n", &chunk);
    for (mut connection, status) in [(long, 413), (chunked, 413), (slow, 408)] {
        assert_eq!(connection.reply().status, status);
        assert!(connection.is_closed());
    }
    assert!(idle.is_closed());
}

#[tokio::test]
async fn a_listener_that_is_half_full_keeps_no_connection() {
    let server = Server::start(&Vec::from_iter(LISTEN.split(' ')));
    let is_kept = || {
        let mut connection = Connection::to(&server);
        let reply = connection.get("/", "");
        (!reply.headers.contains_key("connection")).then_some(connection)
    };
    let kept = Vec::from_iter(std::iter::from_fn(is_kept).take(512));
    assert!((1..=256).contains(&kept.len()), "{}", kept.len());
    drop(kept);
    eventually("there is room again", is_kept);
}

#[tokio::test]
#[ignore = "needs OpenSSL; `make test` runs it"]
async fn openssl_gets_good_and_then_revoked_from_the_address_in_the_certificate() {
    let node = with_root(LISTEN).await;
    let base = format!("http://{}/pki", node.server().crl_address);
    for (program, algorithm) in [
        ("openssl-3.0", "ecdsa-p256"),
        ("openssl-3.0", "ed25519"),
        ("openssl-3.5", "ecdsa-p384"),
        ("openssl-3.5", "ml-dsa-65"),
    ] {
        let openssl = |line: &str| {
            let mut command = tool(program);
            command.args(line.split(' ')).current_dir(node.path(""));
            let output = command.env("no_proxy", "127.0.0.1").output().unwrap();
            let both = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(output.status.success(), "{line}: {both}");
            both
        };
        let (ca, leaf) = (algorithm, format!("{algorithm}-leaf.pem"));
        let init = format!("ca init {ca} --algorithm {ca} --subject CN={ca} --parent root");
        node.picnic(&format!("{init} --out {ca}.pem"), 0);
        node.picnic(&format!("ca update {ca} --ocsp on --base-url {base}"), 0);
        node.picnic(&format!("ca issue {ca} {ISSUE} --out {leaf}"), 0);
        let url = openssl(&format!("x509 -in {leaf} -noout -ocsp_uri"));
        assert_eq!(url.trim(), format!("{base}/{ca}.ocsp"));
        let assert_says = |expected: &str| {
            for hash in ["-sha1", "-sha256"] {
                let files = format!("-CAfile root.pem -issuer {ca}.pem {hash} -cert {leaf}");
                let output = openssl(&format!("ocsp {files} -url {}", url.trim()));
                assert!(output.contains("Response verify OK"), "{output}");
                assert!(
                    output.starts_with(&format!("{leaf}: {expected}\n")),
                    "{output}"
                );
            }
        };
        assert_says("good");
        node.picnic(
            &format!("ca revoke {ca} --cert {leaf} --reason superseded"),
            0,
        );
        assert_says("revoked");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_second_after_a_revocation_no_replica_says_good_even_if_it_is_cut_off() {
    let node = add_root(Node::with_postgres().initialized("").await);
    let request = node.first_ocsp_request();
    let link = Proxy::to_postgres(&node.database().address);
    let near = node.replica(LISTEN);
    let far = node.replica(&format!(
        "{LISTEN} --database-url {}",
        postgres::url(&link.address)
    ));
    let ask = |server| Connection::to(server).post("/root.ocsp", &request);
    for server in [&near, &far] {
        assert_eq!(node.ocsp_status(&ask(server)), Status::Good);
    }
    link.cut(true);
    node.picnic("ca revoke root --cert leaf.pem", 0);
    // The lease of the one that is cut off lasts longer than this.
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(matches!(
        node.ocsp_status(&ask(&near)),
        Status::Revoked { .. }
    ));
    assert_eq!(ask(&far).body, Refusal::TryLater.to_der());
    link.cut(false);
    let reply = eventually("it answers again", || {
        Some(ask(&far)).filter(|reply| reply.body != Refusal::TryLater.to_der())
    });
    assert!(matches!(node.ocsp_status(&reply), Status::Revoked { .. }));
}
