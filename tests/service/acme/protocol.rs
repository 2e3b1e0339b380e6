//! What goes over the wire, where stock clients do not look.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL;
use picnic_algorithms::{Algorithm, Engine, PrivateKey};
use rustix::process::Signal;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Site;
use crate::ca::add_root;
use crate::node::Node;
use crate::postgres::Postgres;

const JOSE: &str = "Content-Type: application/jose+json";

struct Reply {
    status: u16,
    /// By names in lower case.
    headers: HashMap<String, String>,
    text: String,
}

impl Reply {
    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    fn assert_problem(&self, status: u16, kind: &str) {
        assert_eq!(self.headers["content-type"], "application/problem+json");
        let expected = format!("urn:ietf:params:acme:error:{kind}");
        assert_eq!(
            (self.status, &self.json()["type"]),
            (status, &json!(expected)),
            "{}",
            self.text
        );
    }
}

/// A client with one account. It calls every server `ca.example`.
struct Client {
    config: Arc<ClientConfig>,
    address: String,
    key: PrivateKey,
    account: Option<String>,
}

impl Client {
    fn new(node: &Node) -> Self {
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(&node.read("data/tls/ca.pem")).unwrap())
            .unwrap();
        let config = ClientConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        Self {
            config: Arc::new(config.with_no_client_auth()),
            address: node.server().https_address.clone(),
            key: PrivateKey::generate(Algorithm::Ed25519).unwrap(),
            account: None,
        }
    }

    fn registered(node: &Node) -> Self {
        let mut client = Self::new(node);
        let reply = client.post("https://ca.example/acme/web/new-account", json!({}));
        assert_eq!(reply.status, 201);
        client.account = Some(reply.headers["location"].clone());
        client
    }

    fn send(&self, request: &str) -> Reply {
        let session = ClientConnection::new(self.config.clone(), "localhost".try_into().unwrap());
        let mut stream =
            StreamOwned::new(session.unwrap(), TcpStream::connect(&self.address).unwrap());
        // A server that refuses early may hang up before it has read all.
        drop(stream.write_all(request.as_bytes()));
        let mut reply = Vec::new();
        drop(stream.read_to_end(&mut reply));
        let reply = String::from_utf8(reply).unwrap();
        let (head, text) = reply.split_once("\r\n\r\n").unwrap();
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        Reply {
            status: head[9..12].parse().unwrap(),
            headers: headers
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
                .collect(),
            text: text.to_owned(),
        }
    }

    fn ask(&self, method: &str, path: &str, rest: &str) -> Reply {
        self.send(&format!(
            "{method} /acme/web/{path} HTTP/1.1\r\nHost: ca.example\r\n{rest}\r\n"
        ))
    }

    fn jwk(&self) -> Value {
        json!({ "crv": "Ed25519", "kty": "OKP", "x": BASE64URL.encode(self.key.public_key().to_raw()) })
    }

    /// Returns a whole request. A payload of `null` is the empty one.
    fn signed(&self, url: &str, payload: Value) -> String {
        let nonce = &self.ask("HEAD", "new-nonce", "").headers["replay-nonce"];
        let mut header = json!({ "alg": "EdDSA", "url": url, "nonce": nonce });
        match &self.account {
            Some(account) => header["kid"] = json!(account),
            None => header["jwk"] = self.jwk(),
        }
        let payload = if payload.is_null() {
            String::new()
        } else {
            payload.to_string()
        };
        let [protected, payload] = [header.to_string(), payload].map(|text| BASE64URL.encode(text));
        let signature = Engine::best().sign(&self.key, format!("{protected}.{payload}").as_bytes());
        let signature = BASE64URL.encode(signature.unwrap());
        let body = json!({ "protected": protected, "payload": payload, "signature": signature })
            .to_string();
        let path = url.strip_prefix("https://ca.example").unwrap();
        format!(
            "POST {path} HTTP/1.1\r\nHost: ca.example\r\n{JOSE}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    fn post(&self, url: &str, payload: Value) -> Reply {
        self.send(&self.signed(url, payload))
    }

    /// Returns a new order for `example.com`, its `http-01` challenge, and the key authorization.
    fn order(&self) -> (Value, String, String) {
        let names = json!({ "identifiers": [{ "type": "dns", "value": "example.com" }] });
        let order = self
            .post("https://ca.example/acme/web/new-order", names)
            .json();
        let authorization = self
            .post(text(&order["authorizations"][0]), Value::Null)
            .json();
        let challenge = &authorization["challenges"][0];
        assert_eq!(challenge["type"], "http-01");
        let thumbprint = BASE64URL.encode(Sha256::digest(self.jwk().to_string()));
        let proof = format!("{}.{thumbprint}", text(&challenge["token"]));
        (order, text(&challenge["url"]).to_owned(), proof)
    }

    /// Tries a challenge while a web server gives these replies, and returns it afterwards.
    fn answer(&self, site: &Site, challenge: &str, replies: Vec<String>) -> Value {
        let listener = TcpListener::bind(&*site.http).unwrap();
        let server = thread::spawn(move || {
            for reply in replies {
                let (mut stream, _) = listener.accept().unwrap();
                assert_ne!(stream.read(&mut [0; 2000]).unwrap(), 0);
                drop(stream.write_all(reply.as_bytes()));
            }
        });
        let challenge = self.post(challenge, json!({})).json();
        assert_ne!(challenge["status"], Value::Null, "{challenge}");
        server.join().unwrap();
        challenge
    }
}

/// Gives the open CA `web` an account.
pub fn register_account(node: &Node) {
    Client::registered(node);
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn page(body: &str) -> String {
    format!("HTTP/1.0 200 OK\r\n\r\n{body}")
}

#[test]
fn an_order_and_its_used_nonces_outlast_a_crash_and_the_largest_request_is_certified() {
    let mut site = Site::start(Node::clean(), "ed25519", "--open");
    let mut client = Client::registered(&site.node);
    let (order, challenge, proof) = client.order();
    let redirect = "HTTP/1.1 302 Found\r\nLocation: /moved\r\n\r\n".to_owned();
    assert_eq!(
        client.answer(&site, &challenge, vec![redirect, page(&proof)])["status"],
        "valid"
    );
    let used = client.signed(&challenge, Value::Null);
    assert_eq!(client.send(&used).status, 200);
    site.node
        .picnic("key create large --algorithm picnic-l5-ur", 0);
    site.node
        .picnic("identity grant admin --role signer --keys large", 0);
    site.node.picnic(
        "key csr large --san example.com --format der --out large.csr",
        0,
    );
    let csr = json!({ "csr": BASE64URL.encode(site.node.read("large.csr")) });
    let unsent = client.signed(text(&order["finalize"]), csr);

    site.node.stop(Signal::KILL);
    site.node.start(&site.flags);
    client.address = site.node.server().https_address.clone();
    let replayed = client.send(&used);
    replayed.assert_problem(400, "badNonce");
    assert!(replayed.headers.contains_key("replay-nonce"));
    let chain = client.post(
        text(&client.send(&unsent).json()["certificate"]),
        Value::Null,
    );
    assert_eq!(
        chain.headers["content-type"],
        "application/pem-certificate-chain"
    );
    site.node.write("leaf.pem", chain.text);
    site.node
        .picnic("cert verify leaf.pem --ca root.pem --name example.com", 0);
}

#[test]
fn a_web_server_that_misbehaves_fails_its_challenge_and_is_not_quoted() {
    let site = Site::start(Node::clean(), "ed25519", "--open");
    let client = Client::registered(&site.node);
    for (replies, cause) in [
        (vec![page("secret")], "other than the key authorization"),
        (vec![page(&"secret".repeat(1 << 20))], "over 1024 bytes"),
        (
            vec![format!(
                "HTTP/1.1 200 OK\r\nX: {}\r\n\r\n",
                "secret".repeat(1 << 16)
            )],
            "no whole answer",
        ),
        (vec!["SSH-2.0-secret\r\n".to_owned()], "no whole answer"),
        (
            vec!["HTTP/1.1 500 secret\r\n\r\nsecret".to_owned()],
            "the status 500",
        ),
        (vec![String::new()], "no whole answer"),
    ] {
        let challenge = client.answer(&site, &client.order().1, replies);
        let detail = text(&challenge["error"]["detail"]);
        assert!(
            detail.contains(cause) && !detail.contains("secret"),
            "{detail}"
        );
        assert_eq!(challenge["status"], "invalid");
    }
    let unanswered = client.post(&client.order().1, json!({})).json();
    assert!(text(&unanswered["error"]["detail"]).contains("connection refused"));
    assert!(!site.node.log().contains("secret"));
}

#[test]
fn a_bad_request_gets_a_problem_document() {
    let site = Site::start(Node::clean(), "ed25519", "");
    let client = Client::new(&site.node);
    thread::scope(|scope| {
        scope.spawn(|| {
            let slow = client.ask(
                "POST",
                "new-order",
                &format!("{JOSE}\r\nContent-Length: 100\r\n\r\n{{"),
            );
            slow.assert_problem(408, "malformed");
        });
        let directory = client.ask("GET", "directory", "").json();
        assert_eq!(directory["meta"]["externalAccountRequired"], true);
        client
            .post(text(&directory["newAccount"]), json!({}))
            .assert_problem(400, "externalAccountRequired");
        for (method, status) in [("HEAD", 200), ("GET", 204)] {
            let reply = client.ask(method, "new-nonce", "");
            assert_eq!(
                (reply.status, &*reply.headers["cache-control"]),
                (status, "no-store")
            );
        }
        let chunked = format!(
            "{JOSE}\r\nTransfer-Encoding: chunked\r\n\r\n10001\r\n{}\r\n0\r\n",
            " ".repeat(0x10001)
        );
        for (method, path, rest, status) in [
            ("GET", "new-order", String::new(), 405),
            ("GET", "../root/directory", String::new(), 404),
            (
                "POST",
                "new-order",
                "Content-Type: application/json\r\n".to_owned(),
                415,
            ),
            (
                "POST",
                "new-order",
                format!("{JOSE}\r\nContent-Length: 1000000000\r\n"),
                413,
            ),
            ("POST", "new-order", chunked, 413),
            (
                "POST",
                "new-order",
                format!("{JOSE}\r\nContent-Length: 4\r\n\r\n[]"),
                400,
            ),
        ] {
            client
                .ask(method, path, &rest)
                .assert_problem(status, "malformed");
        }
        for (path, host, status) in [
            ("/acme/root/directory", "a", 404),
            ("/acme/web/directory", "a/>\"", 400),
        ] {
            let request = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n");
            client.send(&request).assert_problem(status, "malformed");
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL; `make test` runs it"]
fn a_move_to_postgres_keeps_the_accounts_and_frees_no_nonce() {
    let mut site = Site::start(Node::with_files(), "ed25519", "--open");
    let mut client = Client::registered(&site.node);
    let account = client.account.clone().unwrap();
    let used = client.signed(&account, Value::Null);
    assert_eq!(client.send(&used).status, 200);
    site.node.stop(Signal::TERM);
    site.node.postgres = Some(Postgres::start());
    site.node.picnicd("migrate", 0);
    assert_eq!(site.node.database().sql("SELECT format FROM store"), "2");
    site.node.start(&site.flags);
    client.address = site.node.server().https_address.clone();
    client.send(&used).assert_problem(400, "badNonce");
    assert_eq!(client.order().0["status"], "pending");
}

#[tokio::test]
async fn a_manager_is_warned_of_a_missing_listener_and_of_accounts_that_are_shut_out() {
    let node = add_root(Node::serving("").await);
    let enable = "acme enable root --profile-name server --permit example.com";
    for (line, warning) in [
        ("ca update root --ocsp on", "--crl-listen"),
        (&format!("{enable} --open"), "--https-listen"),
        (enable, "shut out"),
    ] {
        let output = node.command("picnic", line).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.success() && errors.contains(warning),
            "{errors}"
        );
    }
}
