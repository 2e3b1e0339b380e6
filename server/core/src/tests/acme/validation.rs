//! What passes a challenge, and where validation goes.

use picnic_x509::{IssuanceRequest, Profile};
use sha2::{Digest, Sha256};

use super::client::{Client, encode};
use super::{Service, refused};
use crate::acme::ProblemType::*;
use crate::acme::{ChallengeType, Problem};
use crate::tests::external_ca::{ExternalCa, leaf_template, new_key};

/// Orders a name and tries one challenge, after `set_up` has had the token and the key authorization.
async fn attempt(
    client: &Client<'_>,
    name: &str,
    kind: ChallengeType,
    set_up: impl FnOnce(&str, &str),
) -> Result<(), Problem> {
    let order = client.order(&[name]).await.unwrap();
    let token = &order.authorizations[0].token;
    set_up(token, &client.key_authorization(token));
    let result = client.answer(&order, 0, kind).await?.attempt.unwrap().1;
    assert!(!format!("{result:?}").contains("secret"), "{result:?}");
    result.map(drop)
}

fn challenge_url(token: &str) -> String {
    format!("http://example.com/.well-known/acme-challenge/{token}")
}

#[tokio::test]
async fn http_needs_this_accounts_key_authorization() {
    let service = Service::open().await;
    let (client, other) = (service.account().await, service.account().await);
    let serving = async |status, body: &dyn Fn(&str, &str) -> String| {
        let set_up = |token: &str, proof: &str| {
            service
                .network
                .serve(&challenge_url(token), status, &body(token, proof))
        };
        attempt(&client, "example.com", ChallengeType::Http, set_up).await
    };
    serving(200, &|_, proof| format!("{proof}\r\n"))
        .await
        .unwrap();
    refused(
        serving(200, &|_, proof| format!("{proof}secret")).await,
        IncorrectResponse,
    );
    refused(
        serving(200, &|token, _| other.key_authorization(token)).await,
        IncorrectResponse,
    );
    refused(
        serving(404, &|_, proof| proof.to_owned()).await,
        Unauthorized,
    );
}

#[tokio::test]
async fn only_allowed_addresses_are_tried_and_a_dead_one_is_passed_over() {
    let service = Service::open().await;
    let (client, network) = (service.account().await, &service.network);
    let set_up = |token: &str, proof: &str| network.serve(&challenge_url(token), 200, proof);
    network.place("example.com", &["127.0.0.1", "10.0.0.1", "2001:db8::1"]);
    attempt(&client, "example.com", ChallengeType::Http, set_up)
        .await
        .unwrap();
    assert_eq!(network.take_reached(), ["[2001:db8::1]:80", "10.0.0.1:80"]);

    service
        .enable("web", true, &["example.com", "0.0.0.0/0", "0x7f000001"])
        .await;
    network.place("example.com", &["127.0.0.1", "::ffff:169.254.169.254"]);
    for kind in [ChallengeType::Http, ChallengeType::TlsAlpn] {
        for name in ["example.com", "127.0.0.1"] {
            let problem = refused(attempt(&client, name, kind, set_up).await, Connection);
            assert!(problem.detail.contains("--acme-allow"));
        }
    }
    network.place("example.com", &[]);
    refused(
        attempt(&client, "example.com", ChallengeType::Http, set_up).await,
        Dns,
    );
    assert_eq!(network.take_reached(), [""; 0]);
}

#[tokio::test]
async fn a_redirect_is_followed_only_to_a_permitted_name_on_a_web_port_at_an_allowed_address() {
    let service = Service::open().await;
    let (client, network) = (service.account().await, &service.network);
    network.place("secret.example.com", &["127.0.0.1"]);
    let redirecting = async |target: &str| {
        let set_up = |token: &str, proof: &str| {
            network.serve(&challenge_url(token), 302, target);
            network.serve(target, 200, proof);
        };
        let result = attempt(&client, "example.com", ChallengeType::Http, set_up).await;
        (result, network.take_reached())
    };
    for (target, reached) in [
        ("https://www.example.com/a?b", "192.0.2.1:443"),
        ("http://192.0.2.9/", "192.0.2.9:80"),
    ] {
        let (result, all) = redirecting(target).await;
        result.unwrap();
        assert_eq!(all, ["192.0.2.1:80", reached]);
    }
    for target in [
        "http://secret.org/",
        "http://example.com:8200/secret",
        "ftp://example.com:80/secret",
        "http://secret@example.com/",
        "http://10.0.0.1/secret",
        "http://*.example.com/secret",
        "http://secret.example.com/",
    ] {
        let (result, all) = redirecting(target).await;
        refused(result, Connection);
        assert_eq!(all, ["192.0.2.1:80"], "{target}");
    }

    let in_circles = |token: &str, _: &str| network.serve(&challenge_url(token), 307, token);
    refused(
        attempt(&client, "example.com", ChallengeType::Http, in_circles).await,
        Connection,
    );
    assert_eq!(network.take_reached().len(), 11);
}

#[tokio::test]
async fn dns_needs_the_digest_and_alone_proves_a_wildcard() {
    let service = Service::open().await;
    let client = service.account().await;
    let with_texts = async |texts: &dyn Fn(&str) -> Vec<String>| {
        let set_up = |_: &str, proof: &str| {
            let mut records = service.network.texts.lock().unwrap();
            records.insert("_acme-challenge.example.com".to_owned(), texts(proof));
        };
        attempt(&client, "*.example.com", ChallengeType::Dns, set_up).await
    };
    with_texts(&|proof| vec!["other".into(), encode(Sha256::digest(proof))])
        .await
        .unwrap();
    refused(
        with_texts(&|proof| vec!["secret".into(), proof.into()]).await,
        IncorrectResponse,
    );
    refused(with_texts(&|_| Vec::new()).await, Dns);
    for (name, kind) in [
        ("*.example.com", ChallengeType::Http),
        ("*.example.com", ChallengeType::TlsAlpn),
        ("192.0.2.1", ChallengeType::Dns),
    ] {
        assert_eq!(
            refused(attempt(&client, name, kind, |_, _| ()).await, Malformed).status,
            404
        );
    }
}

fn challenge_certificate(names: &[&str], proof: &str, critical: bool) -> Vec<u8> {
    let profile = format!(
        "days = 1\nkey_usage = ['digital-signature']\nnames = ['dns', 'ip']\n\
         extensions = [{{ oid = '1.3.6.1.5.5.7.1.31', critical = {critical}, der = '0420{}' }}]",
        hex::encode(Sha256::digest(proof))
    );
    let mut leaf = leaf_template("challenge", &new_key());
    leaf.extensions.names = names.iter().map(|name| name.parse().unwrap()).collect();
    let request = IssuanceRequest {
        subject: leaf.subject,
        key: leaf.key,
        extensions: leaf.extensions,
        days: None,
    };
    let template = profile.parse::<Profile>().unwrap().apply(request).unwrap();
    ExternalCa::root("any").issue(&template).der().to_vec()
}

#[tokio::test]
async fn tls_alpn_needs_one_name_and_the_critical_digest() {
    let service = Service::open().await;
    let client = service.account().await;
    let showing = async |name, server_name: &str, certificate: &dyn Fn(&str) -> Vec<u8>| {
        let set_up = |_: &str, proof: &str| {
            let mut certificates = service.network.certificates.lock().unwrap();
            certificates.insert(server_name.to_owned(), certificate(proof));
        };
        attempt(&client, name, ChallengeType::TlsAlpn, set_up).await
    };
    let host = "example.com";
    for (name, server_name) in [(host, host), ("192.0.2.7", "7.2.0.192.in-addr.arpa")] {
        showing(name, server_name, &|proof| {
            challenge_certificate(&[name], proof, true)
        })
        .await
        .unwrap();
    }
    assert_eq!(
        service.network.take_reached(),
        ["192.0.2.1:443", "192.0.2.7:443"]
    );
    for (names, suffix, critical) in [
        (&[host][..], "", false),
        (&[host], "x", true),
        (&["secret.example.com"], "", true),
        (&[host, "secret.example.com"], "", true),
    ] {
        let certificate =
            |proof: &str| challenge_certificate(names, &format!("{proof}{suffix}"), critical);
        refused(showing(host, host, &certificate).await, IncorrectResponse);
    }
    refused(showing(host, host, &|_| b"secret".to_vec()).await, Tls);
}

#[tokio::test]
async fn a_challenge_that_is_answered_twice_at_once_is_tried_once() {
    let service = Service::open().await;
    let client = service.account().await;
    let order = client.order(&["example.com"]).await.unwrap();
    let request = client.request(serde_json::json!({})).await.unwrap();
    let answer = || {
        service
            .acme
            .challenge(&request, (&client.id, &order.id, 0), ChallengeType::Http)
    };
    tokio::try_join!(answer(), answer()).unwrap();
    assert_eq!(service.network.take_reached(), ["192.0.2.1:80"]);
}
