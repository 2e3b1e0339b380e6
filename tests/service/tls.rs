//! Handshakes, and certificates that change under a running server.

use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use picnic_client::{Client, ErrorKind, Profile};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, NamedGroup, ProtocolVersion, RootCertStore};

use crate::harness::{assert_fails, eventually, tool};
use crate::node::Node;

fn handshake(node: &Node, name: &'static str) -> std::io::Result<ClientConnection> {
    let profile = node.read("data/admin.toml");
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(
        CertificateDer::pem_slice_iter(&profile)
            .skip(1)
            .map(Result::unwrap),
    );
    let chain = vec![CertificateDer::from_pem_slice(&profile).unwrap()];
    let config =
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(&profile).unwrap());
    let mut connection =
        ClientConnection::new(config.unwrap().into(), name.try_into().unwrap()).unwrap();
    connection.complete_io(&mut TcpStream::connect(&node.server().address)?)?;
    Ok(connection)
}

fn outside_ca() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn client_of(node: &Node, ca: &CertifiedIssuer<KeyPair>, name: &str, last_year: i32) -> Client {
    let mut params = CertificateParams::default();
    let key = KeyPair::generate().unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
    let certificate = params.signed_by(&key, ca).unwrap().pem();
    Client::from_profile(&Profile::new(
        &node.server().address,
        node.text("data/tls/ca.pem"),
        certificate,
        key.serialize_pem(),
    ))
    .unwrap()
    .with_retry_limit(std::time::Duration::ZERO)
}

#[tokio::test]
#[ignore = "needs grpcurl; `make test` runs it"]
async fn tls_is_mutual_version_1_3_and_post_quantum() {
    let node = Node::serving("").await;
    let connection = handshake(&node, "localhost").unwrap();
    assert_eq!(
        connection.protocol_version(),
        Some(ProtocolVersion::TLSv1_3)
    );
    assert_eq!(
        connection.negotiated_key_exchange_group().unwrap().name(),
        NamedGroup::X25519MLKEM768
    );

    let grpcurl = |flags: &str| {
        let arguments = [
            "-connect-timeout",
            "5",
            "-d",
            r#"{"key": "k"}"#,
            &node.server().address,
            "picnic.v1.SignerService/Sign",
        ];
        tool("grpcurl")
            .args(flags.split(' '))
            .args(arguments)
            .current_dir(node.path("data"))
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(grpcurl(
        "-cacert admin.toml -cert admin.toml -key admin.toml"
    ));
    assert!(!grpcurl("-cacert admin.toml") && !grpcurl("-plaintext"));
    assert!(
        node.server()
            .client()
            .list_keys()
            .await
            .unwrap_err()
            .to_string()
            .contains("pass a profile")
    );
    client_of(&node, &outside_ca(), "admin", 2999)
        .list_keys()
        .await
        .unwrap_err();
    assert!(node.server().metric("picnic_tls_handshake_failures_total") > 0.0);
    assert_eq!(node.server().metric("picnic_signatures_total"), 1.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn certificates_and_client_cas_reload_under_load_and_a_bad_pair_keeps_the_old_one() {
    let node = Node::serving("").await;
    let is_done = Arc::new(AtomicBool::new(false));
    let profile = Profile::load(node.path("data/admin.toml")).unwrap();
    let stop = is_done.clone();
    let profile = profile.with_server(&node.server().address);
    let load = tokio::spawn(async move {
        for _ in (0..100_000).take_while(|_| !stop.load(Ordering::Relaxed)) {
            Client::from_profile(&profile)
                .unwrap()
                .sign("k", "")
                .await
                .unwrap();
        }
    });
    let reloads = |count| {
        eventually("the files reload", || {
            (node.server().logs().matches("reloaded the TLS").count() == count).then_some(())
        })
    };

    assert!(handshake(&node, "signer.example").is_err());
    node.picnicd("renew-certificate --name Signer.Example", 0);
    reloads(1);
    assert!(
        node.picnicd("renew-certificate --days 90", 0)
            .contains("signer.example")
    );
    reloads(2);
    handshake(&node, "signer.example").unwrap();

    let ca = outside_ca();
    node.write("both.pem", node.text("data/tls/ca.pem") + &ca.pem());
    std::fs::rename(node.path("both.pem"), node.path("data/tls/ca.pem")).unwrap();
    reloads(3);
    for name in ["outsider", "not a name"] {
        assert_fails(
            client_of(&node, &ca, name, 2999).status().await,
            ErrorKind::Refused,
            "UNAUTHENTICATED",
        );
    }
    node.picnic(
        "identity create outsider --external --role signer --keys k",
        0,
    );
    client_of(&node, &ca, "outsider", 2999)
        .sign("k", "")
        .await
        .unwrap();
    let expired = client_of(&node, &ca, "outsider", 2020)
        .sign("k", "")
        .await
        .unwrap_err();
    assert!(
        expired.kind() == ErrorKind::Refused && expired.to_string().contains("Expired"),
        "{expired}"
    );

    let certificate = node
        .text("data/tls/server.pem")
        .split_once("-----BEGIN PRIVATE")
        .unwrap()
        .0
        .to_owned();
    node.write(
        "data/tls/server.pem",
        certificate + &KeyPair::generate().unwrap().serialize_pem(),
    );
    eventually("the bad pair is reported", || {
        node.server()
            .logs()
            .contains("does not go with")
            .then_some(())
    });
    handshake(&node, "signer.example").unwrap();
    is_done.store(true, Ordering::Relaxed);
    load.await.unwrap();
}
