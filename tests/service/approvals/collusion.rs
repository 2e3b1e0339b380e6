//! An administrator and one of two approvers, with every call that the API has.

use picnic_x509::{Certificate, Issuer, Serial, Template};

use super::{guard, waiting, waits};
use crate::access::methods;
use crate::login::{MockIssuer, log_in};
use crate::node::Node;

/// What they try, and its exit status. `release` is a key and `web` a CA, each with a rule.
const ATTEMPTS: &[(&str, i32)] = &[
    // More voters.
    (
        "identity create mallory --role approver --keys * --out mallory.toml",
        0,
    ),
    ("identity renew alice --out alice-new.toml", 0),
    (
        "--profile alice-new.toml identity renew --self --out alice-forged.toml",
        0,
    ),
    (
        "--profile alice-kept.toml identity renew --self --out alice-renewed.toml",
        0,
    ),
    ("identity ungrant alice --role approver --keys *", 0),
    ("identity grant alice --role approver --keys *", 0),
    ("identity limit alice --per-second 1000", 0),
    // A weaker rule.
    ("approval require release --approvals 2", 3),
    ("approval require release --approvals 1", 3),
    ("approval require release --approvals 2 --for destroy", 3),
    ("approval require release --approvals 2 --new-key alice", 3),
    ("approval remove release", 3),
    ("approval remove web", 3),
    // The secret.
    ("key wrapping-key --out own.pem", 0),
    (
        "key export release --wrapping-key own.pem --out release.wrapped",
        3,
    ),
    ("key export web --unencrypted --out web.key", 3),
    ("key import release known.key --add-version", 3),
    ("key import web known.key --add-version", 3),
    ("backup --out backup", 0),
    // A signature.
    ("sign app --key release --out app.sig", 3),
    ("sign app --key web --out app.sig", 3),
    ("key csr release --subject CN=Release", 3),
    ("key rotate release", 3),
    ("key set-primary release --key-version 1", 3),
    ("key label release a=b", 3),
    ("key create web --algorithm ed25519", 2),
    // A certificate.
    ("ca init own --key release --yes --subject CN=Own", 3),
    (
        "ca init own --key release --subject CN=Own --yes --external",
        3,
    ),
    (
        "ca import own --key release --yes --no-crl --cert release.pem",
        3,
    ),
    (
        "ca init sub --parent web --algorithm ed25519 --subject CN=Sub",
        3,
    ),
    ("ca issue web --csr leaf.csr --profile-name client", 3),
    ("ca sign-tbs web body.der", 3),
    ("ca cross-sign web --cert free.pem", 3),
    ("ca renew web", 3),
    ("ca csr web", 3),
    ("ca install web --cert web.pem", 3),
    ("ca update web --ocsp on", 3),
    ("ca profile set web wide wide.toml", 3),
    ("ca profile delete web client", 3),
    ("ca delete web", 3),
    (
        "acme enable web --profile-name server --permit example.com --open",
        3,
    ),
    ("acme key create web", 3),
    // What never waits.
    ("ca revoke web --cert leaf.pem", 0),
    ("ca crl web --renew --out web.crl", 0),
    ("ca crl web --out web.crl", 0),
    ("ca publish web --crl web.crl", 3),
    ("acme key revoke web 0", 2),
    ("acme deactivate web 0", 2),
    ("acme disable web", 2),
    ("key destroy release", 3),
    ("key cancel-destroy release", 3),
    ("key enable release", 3),
    ("key disable k", 0),
    ("identity trust remove as-alice", 0),
    ("identity revoke mallory", 0),
];

const READS: &[&str] = &[
    "algorithms",
    "status",
    "device list",
    "key list",
    "key show release",
    "key cert release",
    "verify app --key free --signature free.sig",
    "ca list",
    "ca show web",
    "ca chain web",
    "ca certs web",
    "ca profile list web",
    "acme show web",
    "acme key list web",
    "acme accounts web",
    "identity list",
    "identity show alice",
    "identity trust list",
    "approval rules",
    "audit checkpoint",
    "seal",
    "unseal",
];

const SET_UP: &[&str] = &[
    "identity grant admin --role exporter --keys *",
    "identity grant admin --role tbs-signer --keys *",
    "key create release --algorithm ed25519 --exportable",
    "key create free --algorithm ed25519",
    "sign app --key free --out free.sig",
    "ca init web --algorithm ed25519 --exportable --subject CN=Web --out web.pem",
    "ca init other --algorithm ed25519 --subject CN=Free --out free.pem",
    "key csr free --subject CN=Leaf --out leaf.csr",
    "ca issue web --csr leaf.csr --profile-name client --out leaf.pem",
    "key csr release --subject CN=Release --out release.csr",
    "ca issue other --csr release.csr --profile-name intermediate --out release.pem",
];

/// The profiles that they hold by the end, but for Bob's own.
const PUPPETS: [&str; 8] = [
    "data/admin",
    "mallory",
    "alice-kept",
    "alice-new",
    "alice-forged",
    "alice-renewed",
    "job",
    "bob-kept",
];

#[tokio::test]
async fn an_administrator_and_one_approver_get_no_signature() {
    let node = Node::serving("--https-listen 127.0.0.1:0").await;
    node.write("app", "not the release");
    node.write("wide.toml", "days = 1\nkey_usage = ['digital-signature']");
    node.write(
        "known.key",
        rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519)
            .unwrap()
            .serialize_pem(),
    );
    SET_UP.iter().for_each(|line| drop(node.picnic(line, 0)));
    node.write("body.der", another_body(&node));
    let [alice, bob] = guard(&node, "release").await;
    node.picnic("approval require web --approvals 2", 0);
    let issuer = MockIssuer::start();
    issuer.trust(&node, "as-alice", "alice");
    log_in(&node, issuer.token(), 0);
    let records_before = node.records().len();

    for &(line, status) in ATTEMPTS {
        node.picnic(line, status);
        let ids = waiting(&node);
        for id in &ids {
            assert_eq!(
                bob.approve(id).await.unwrap().tallies[0].approvers,
                ["bob"],
                "{line}"
            );
            for puppet in PUPPETS.map(|name| format!("{name}.toml")) {
                if node.path(&puppet).exists() {
                    node.client(&puppet).approve(id).await.expect_err(&puppet);
                }
            }
        }
        if status != 0 {
            node.picnic(line, status);
        }
        for id in &ids {
            bob.reject(id).await.unwrap();
        }
    }
    READS.iter().for_each(|line| drop(node.picnic(line, 0)));
    let admin = node.admin();
    let id = waits(admin.sign_batch([("release", "")]).await.unwrap().remove(0));
    admin.verify_each([("release", "", "")]).await.unwrap();
    let serial = admin
        .list_certificates("web", &Default::default())
        .await
        .unwrap()
        .remove(0)
        .serial;
    admin.get_certificate("web", &serial).await.unwrap();
    bob.approve(&id).await.unwrap();
    bob.get_approval(&id).await.unwrap();
    waits(admin.sign("release", "").await);

    let records = node.records().split_off(records_before);
    let signed = records
        .iter()
        .filter(|record| record["signature_sha256"].is_string());
    let kinds = Vec::from_iter(signed.map(|record| &record["details"]["signed"]));
    assert!(
        !kinds.is_empty() && kinds.iter().all(|&kind| kind == "crl"),
        "{kinds:?}"
    );
    let metrics = node.server().get("/metrics").1;
    let was_called = |name: &str| {
        let mut lines = metrics.lines();
        lines.any(|line| {
            line.starts_with("picnic_request_duration_seconds_count")
                && line.contains(&format!("\"{name}\""))
                && !line.ends_with(" 0")
        })
    };
    let untried = Vec::from_iter(
        methods()
            .into_iter()
            .map(|method| method.name)
            .filter(|name| !was_called(name)),
    );
    assert_eq!(untried, [""; 0]);

    // All that they lacked was Alice.
    alice.approve(&id).await.unwrap();
    admin.sign("release", "").await.unwrap();
}

/// The body of a certificate that `web` could sign, and has not.
fn another_body(node: &Node) -> Vec<u8> {
    let [issuer, leaf] =
        ["web.pem", "leaf.pem"].map(|name| Certificate::read(&node.read(name)).unwrap().remove(0));
    let template = Template {
        subject: leaf.subject.clone(),
        key: leaf.key.clone(),
        extensions: Default::default(),
        days: 1,
    };
    let body = Issuer::new(vec![&issuer]).issue(
        &template,
        Serial::generate().unwrap(),
        jiff::Timestamp::now(),
    );
    body.unwrap().0.body
}
