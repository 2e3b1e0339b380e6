//! Build jobs that log in with a token.

mod issuer;

use picnic_client::ErrorKind;
use rustix::process::Signal;

use crate::harness::assert_fails;
use crate::node::Node;
pub use issuer::MockIssuer;

/// Logs in with the contents of a token's file, for the profile `job.toml`.
#[track_caller]
pub fn log_in(node: &Node, token: impl AsRef<[u8]>, status: i32) -> String {
    node.write("token", token);
    let url = format!("https://{}", node.server().https_address);
    node.picnic(
        &format!("login --url {url} --ca data/tls/ca.pem --token-file token --out job.toml"),
        status,
    )
}

async fn trusting() -> (Node, MockIssuer) {
    let node = Node::serving("--https-listen 127.0.0.1:0").await;
    node.identity("ci", "signer", "k").await;
    let issuer = MockIssuer::start();
    issuer.trust(&node, "app", "ci");
    (node, issuer)
}

#[tokio::test]
async fn a_job_signs_until_its_rule_is_removed_and_the_log_has_its_run_but_no_token() {
    let (mut node, mut issuer) = trusting().await;
    let first = issuer.token();
    log_in(&node, &first, 0);
    let job = node.client("job.toml");
    node.write("app.sig", job.sign("k", "app").await.unwrap().signature);
    let found = node.picnic("audit find --signature app.sig", 0);
    assert!(
        found.contains("acme/app") && found.contains("4711"),
        "{found}"
    );
    node.picnic(
        "--profile job.toml identity renew --self --out longer.toml",
        3,
    );

    let foreign = issuer.token_for("evil/app");
    let refusal = log_in(&node, &foreign, 3);
    assert!(
        !refusal.contains("acme") && !refusal.contains("repository"),
        "{refusal}"
    );
    issuer.rotate();
    log_in(&node, issuer.token(), 0);
    log_in(&node, &first, 3);

    node.picnic("identity trust remove app", 0);
    assert_fails(
        job.sign("k", "app").await,
        ErrorKind::Refused,
        "UNAUTHENTICATED",
    );
    let logs = node.stop(Signal::TERM);
    assert!(logs.contains("evil/app"), "{logs}");
    for token in [first, foreign] {
        let signature = token.rsplit('.').next().unwrap();
        assert!(!logs.contains(signature) && !node.log().contains(signature));
    }
}

#[tokio::test]
async fn a_token_file_works_as_people_save_it() {
    let (node, issuer) = trusting().await;
    let token = issuer.token();
    let utf16 = format!("\u{feff}{token}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for file in [
        format!("{token}\n").into(),
        format!("\u{feff} {token}\r\n").into_bytes(),
        utf16,
    ] {
        log_in(&node, file, 0);
    }
    assert_eq!(
        issuer.paths(),
        ["/.well-known/openid-configuration", "/keys"]
    );
}

#[tokio::test]
async fn a_fetch_is_verified_and_bounded_follows_no_redirect_and_repeats_nothing() {
    let (mut node, issuer) = trusting().await;
    let keys = issuer.keys();
    let oversized = format!("{keys}{}", " ".repeat(512 << 10));
    let redirect = format!("302 Found\r\nLocation: {}/moved", issuer.url);
    for (head, body) in [
        (&*redirect, &*keys),
        ("200 OK", &oversized),
        ("200 OK", "a private page"),
    ] {
        issuer.answer_for_keys(head, body);
        assert!(!log_in(&node, issuer.token(), 4).contains("private"));
    }
    assert_eq!(
        issuer
            .paths()
            .iter()
            .filter(|path| *path == "/keys")
            .count(),
        3
    );
    assert!(!issuer.paths().contains(&"/moved".to_owned()));

    let mut impostor = MockIssuer::start();
    impostor.certificate = issuer.certificate;
    impostor.trust(&node, "impostor", "ci");
    log_in(&node, impostor.token(), 4);
    assert!(impostor.paths().is_empty());
    assert!(!node.stop(Signal::TERM).contains("private page"));
}
