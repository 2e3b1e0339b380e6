//! A token issuer on loopback, which serves its discovery document and its keys over HTTPS.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL;
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::node::Node;

/// The thread ends after this many, if the tests have not ended first.
const MAX_CONNECTIONS: usize = 100;

pub struct MockIssuer {
    pub url: String,
    pub certificate: String,
    key: KeyPair,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The status line, the headers and the body for any path but that of discovery.
    keys_reply: String,
    paths: Vec<String>,
}

impl MockIssuer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let tls = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![tls.cert.der().clone()], tls.signing_key.into());
        let (config, state) = (Arc::new(config.unwrap()), Arc::<Mutex<State>>::default());
        let (own_url, shared) = (url.clone(), state.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().take(MAX_CONNECTIONS).flatten() {
                drop(answer(socket, &config, &own_url, &shared));
            }
        });
        let mut issuer = Self {
            url,
            certificate: tls.cert.pem(),
            key: new_key(),
            state,
        };
        issuer.rotate();
        issuer
    }

    pub fn rotate(&mut self) {
        self.key = new_key();
        self.answer_for_keys("200 OK", &self.keys());
    }

    pub fn keys(&self) -> String {
        let x = BASE64URL.encode(self.key.der_bytes());
        json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "x": x }] }).to_string()
    }

    pub fn answer_for_keys(&self, head: &str, body: &str) {
        self.state.lock().unwrap().keys_reply = reply(head, body);
    }

    pub fn paths(&self) -> Vec<String> {
        self.state.lock().unwrap().paths.clone()
    }

    /// Adds a trust rule for the repository `acme/app`.
    pub fn trust(&self, node: &Node, rule: &str, identity: &str) {
        node.write("issuer.pem", &self.certificate);
        let flags = format!(
            "--identity {identity} --issuer {} --issuer-ca issuer.pem",
            self.url
        );
        node.picnic(
            &format!(
                "identity trust add {rule} {flags} --audience picnicd --claim repository=acme/app"
            ),
            0,
        );
    }

    pub fn token(&self) -> String {
        self.token_for("acme/app")
    }

    pub fn token_for(&self, repository: &str) -> String {
        let expires = jiff::Timestamp::now().as_second() + 600;
        let claims = json!({ "iss": self.url, "aud": "picnicd", "exp": expires, "repository": repository, "run_id": "4711" });
        let encode = |part: Value| BASE64URL.encode(part.to_string());
        let body = [json!({ "alg": "EdDSA" }), claims].map(encode).join(".");
        format!(
            "{body}.{}",
            BASE64URL.encode(self.key.sign(body.as_bytes()).unwrap())
        )
    }
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap()
}

fn reply(head: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn answer(
    socket: TcpStream,
    config: &Arc<ServerConfig>,
    url: &str,
    state: &Mutex<State>,
) -> std::io::Result<()> {
    socket.set_read_timeout(Some(Duration::from_secs(10)))?;
    let connection = ServerConnection::new(config.clone()).unwrap();
    let mut stream = BufReader::new(StreamOwned::new(connection, socket));
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
    let path = head.split(' ').nth(1).unwrap_or_default();
    let text = {
        let mut state = state.lock().unwrap();
        state.paths.push(path.to_owned());
        match path {
            "/.well-known/openid-configuration" => reply(
                "200 OK",
                &json!({ "issuer": url, "jwks_uri": format!("{url}/keys") }).to_string(),
            ),
            _ => state.keys_reply.clone(),
        }
    };
    stream.get_mut().write_all(text.as_bytes())?;
    stream.get_mut().flush()
}
