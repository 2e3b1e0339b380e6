//! Signatures, nonces and limits.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::client::{encode, jwk, signed};
use super::{Service, refused};
use crate::acme::ProblemType::*;
use crate::acme::disable;
use crate::error::ApiError;
use crate::tests::caller::Caller;
use crate::tests::external_ca::new_key;
use crate::tests::server::TestServer;

#[tokio::test]
async fn a_nonce_is_taken_once_even_after_its_row_is_gone() {
    let service = Service::open().await;
    let client = service.account().await;
    let body = signed(&client.key, &client.header(), &Value::Null);
    let (first, second) = tokio::join!(client.send(&body), client.send(&body));
    assert_ne!(first.is_ok(), second.is_ok());
    for minutes in [0, 14, 2, 60] {
        service
            .admin
            .server
            .advance_clock(SignedDuration::from_mins(minutes));
        service.acme.remove_expired().await.unwrap();
        refused(client.send(&body).await, BadNonce);
    }
}

#[tokio::test]
async fn a_clock_that_jumps_ahead_and_back_frees_no_nonce() {
    let service = Service::open().await;
    let client = service.account().await;
    let body = signed(&client.key, &client.header(), &Value::Null);
    client.send(&body).await.unwrap();
    service
        .admin
        .server
        .jump_clock(SignedDuration::from_hours(48));
    service.acme.remove_expired().await.unwrap();
    service
        .admin
        .server
        .jump_clock(SignedDuration::from_hours(-48));
    refused(client.send(&body).await, BadNonce);
}

#[tokio::test]
async fn a_restored_store_has_the_accounts_and_takes_no_earlier_nonce() {
    let service = Service::open().await;
    let mut client = service.account().await;
    let body = signed(&client.key, &client.header(), &Value::Null);
    client.send(&body).await.unwrap();
    let backup = service.admin.server.backup().await;
    let restored = Service::on(Caller::unrestricted(TestServer::restore(&backup).await));
    client.service = &restored;
    refused(client.send(&body).await, BadNonce);
    client.certificate(&new_key(), &["example.com"]).await;
}

#[tokio::test]
async fn each_fault_of_a_header_has_its_problem() {
    let service = Service::open().await;
    let client = service.account().await;
    let other = service.account().await;
    let unknown = client.account_url().replace(&client.id, &"0".repeat(24));
    for (member, value, kind) in [
        ("nonce", Value::Null, BadNonce),
        ("nonce", json!(encode([7; 40])), BadNonce),
        ("nonce", json!("not base64"), Malformed),
        (
            "url",
            json!("https://ca.example/acme/web/other"),
            Unauthorized,
        ),
        (
            "url",
            json!("https://other.example/acme/web/any"),
            Unauthorized,
        ),
        ("url", Value::Null, Malformed),
        ("alg", json!("none"), BadSignatureAlgorithm),
        ("alg", json!("HS256"), BadSignatureAlgorithm),
        ("alg", json!("ES256"), Malformed),
        ("crit", json!(["b64"]), Malformed),
        ("jwk", jwk(&client.key), Malformed),
        ("kid", Value::Null, Malformed),
        ("kid", json!(other.account_url()), Malformed),
        ("kid", json!(unknown), AccountDoesNotExist),
        (
            "kid",
            json!(client.account_url().replace("/web/", "/root/")),
            AccountDoesNotExist,
        ),
    ] {
        let mut header = client.header();
        header[member] = value;
        refused(
            client
                .send(&signed(&client.key, &header, &Value::Null))
                .await,
            kind,
        );
    }

    let good = signed(&client.key, &client.header(), &json!({}));
    for (member, value) in [
        ("payload", json!(encode("{ }"))),
        ("header", json!({})),
        ("signature", json!("")),
    ] {
        let mut body = good.clone();
        body[member] = value;
        refused(client.send(&body).await, Malformed);
    }
    // None of those used up its nonce.
    client.send(&good).await.unwrap();
}

#[tokio::test]
async fn weak_and_secret_keys_are_refused() {
    let service = Service::open().await;
    let client = service.stranger();
    for key in [
        json!({ "kty": "RSA", "n": encode([0xff; 128]), "e": "AQAB" }),
        json!({ "kty": "oct", "k": encode([1; 32]) }),
        json!({ "kty": "EC", "crv": "P-256", "x": encode([1; 31]), "y": encode([1; 33]) }),
        json!({ "kty": "AKP" }),
    ] {
        let mut header = client.header();
        header["jwk"] = key;
        refused(
            client.send(&signed(&client.key, &header, &json!({}))).await,
            BadPublicKey,
        );
    }
}

#[tokio::test]
async fn a_ca_is_served_only_while_acme_is_on_for_it() {
    let service = Service::open().await;
    let mut client = service.account().await;
    let order = client.ready_order(&["example.com"]).await;
    let begun = client.request(Value::Null).await.unwrap();
    disable(&service.admin.on("web")).await.unwrap();
    assert_eq!(refused(client.status(&order).await, Malformed).status, 404);
    refused(
        service.acme.order(&begun, &order.account, &order.id).await,
        Malformed,
    );
    service.enable("web", true, &["example.com"]).await;
    client.status(&order).await.unwrap();

    for ca in ["root", "nowhere"] {
        client.ca = ca;
        assert_eq!(refused(client.status(&order).await, Malformed).status, 404);
    }
    service.enable("root", true, &["example.com"]).await;
    client.ca = "root";
    refused(client.status(&order).await, AccountDoesNotExist);
}

#[tokio::test]
async fn a_sealed_server_says_to_try_again() {
    let service = Service::open().await;
    let client = service.account().await;
    let body = signed(&client.key, &client.header(), &Value::Null);
    service.admin.server.vault.store.seal().await;
    let problem = refused(client.send(&body).await, ServerInternal);
    assert!(problem.status == 503 && problem.retry_delay.is_some());
}

#[tokio::test]
async fn an_account_past_its_limit_of_names_holds_up_no_other() {
    let service = Service::open().await;
    let client = service.account().await;
    let names: Vec<_> = (0..100)
        .map(|host| format!("h{host}.example.com"))
        .collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for _ in 0..10 {
        client.order(&names).await.unwrap();
    }
    let problem = refused(client.order(&names).await, RateLimited);
    assert!(problem.status == 429 && problem.retry_delay.is_some());
    service.account().await.order(&names).await.unwrap();
}

#[tokio::test]
async fn an_ipv6_network_has_one_limit_of_accounts() {
    let service = Service::open().await;
    let register = async |network: u16, host: u16| {
        let mut client = service.stranger();
        client.address = [0x2001, 0xdb8, 0, network, 0, 0, 0, host].into();
        client.register(json!({})).await
    };
    let mut accounts = 0;
    // The bucket gains one in six seconds.
    while register(1, accounts).await.is_ok() && accounts < 400 {
        accounts += 1;
    }
    assert!((300..400).contains(&accounts), "{accounts}");
    register(2, 0).await.unwrap();
}

#[tokio::test]
async fn one_address_gets_a_quarter_of_the_connections() {
    let service = Service::open().await;
    let connect = |host| service.acme.connect([192, 0, 2, host].into(), 8);
    let mut held = vec![connect(1).unwrap(), connect(1).unwrap()];
    assert!(connect(1).is_none() && connect(2).is_some());
    held.pop();
    assert!(connect(1).is_some());
}

#[tokio::test]
async fn a_flood_of_refusals_leaves_room_in_the_log_for_other_callers() {
    let service = Service::open().await;
    let visit = service
        .acme
        .visit("web", service.stranger().address, "Flood")
        .await
        .unwrap();
    for _ in 0..1100 {
        service
            .acme
            .record_refusal(&visit, &Malformed.because("junk"));
    }
    service
        .admin
        .call()
        .record_refusal(&ApiError::invalid("another"));
    // Its record is durable, and so are those before it.
    service.admin.create_key("last").await;
    let log = service.admin.server.audit_records();
    let refusals = |action: &str| {
        let is_wanted =
            |one: &&Value| one["action"] == action && one["outcome"] == "INVALID_REQUEST";
        log.iter().filter(is_wanted).count()
    };
    assert_eq!([refusals("Flood"), refusals("Test")], [100, 1]);
}
