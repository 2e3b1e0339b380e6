//! From an order to its certificate.

use jiff::SignedDuration;
use picnic_algorithms::PrivateKey;
use picnic_store::Condition;
use serde_json::{Value, json};

use super::client::{csr, identifiers};
use super::{Service, refused};
use crate::acme::ProblemType::*;
use crate::acme::{ChallengeType, Status};
use crate::ca::{ProfileInfo, set_profile};
use crate::tests::external_ca::new_key;

const NAME: [&str; 1] = ["www.example.com"];

#[tokio::test]
async fn a_certificate_has_the_proved_names_and_is_in_the_ledger_and_the_log() {
    let service = Service::open().await;
    let client = service.account().await;
    let order = client
        .order(&["*.Example.com", "example.com", "192.0.2.7", "EXAMPLE.com"])
        .await
        .unwrap();
    let key = PrivateKey::generate("picnic3-l1-ds".parse().unwrap()).unwrap();
    let csr = csr(
        &key,
        "CN=example.com,O=Not Proved",
        &["192.0.2.7", "*.example.com"],
    );
    for index in 0..3 {
        assert_eq!(client.status(&order).await.unwrap(), Status::Pending);
        refused(client.finalize(&order, &csr).await, OrderNotReady);
        client.prove(&order, index).await;
    }
    assert_eq!(client.status(&order).await.unwrap(), Status::Ready);
    let serial = client.finalize(&order, &csr).await.unwrap().serial.unwrap();
    assert_eq!(client.status(&order).await.unwrap(), Status::Valid);
    refused(client.finalize(&order, &csr).await, OrderNotReady);

    let chain = client.download(&serial).await.unwrap();
    let subjects: Vec<_> = chain.iter().map(|one| one.subject.to_string()).collect();
    assert_eq!(subjects, ["CN=example.com", "CN=web"]);
    chain[0].verify_issued_by(&chain[1]).unwrap();
    let recorded = service
        .admin
        .server
        .cas
        .certificate(&service.admin.on("web"), &serial)
        .await;
    let summary = recorded.unwrap().entry.summary;
    assert_eq!(
        summary.names,
        ["dns:*.example.com", "dns:example.com", "ip:192.0.2.7"]
    );
    assert_eq!(summary.key_algorithm, "picnic3-l1-ds");
    assert_eq!(summary.requester, format!("acme:{}", client.id));
    let log = service.admin.server.audit_records();
    let own: Vec<_> = log
        .iter()
        .filter(|one| one["identity"] == summary.requester)
        .collect();
    assert_eq!(own[2]["details"]["answered_by"], "192.0.2.7:80");
    assert_eq!(own[3]["details"]["serial"], serial);
    assert_eq!(own[3]["address"], "198.51.100.1");
}

#[tokio::test]
async fn a_name_too_long_for_a_common_name_leaves_the_subject_empty() {
    let service = Service::open().await;
    let name = format!("{}.example.com", "a".repeat(60));
    let certificate = service
        .account()
        .await
        .certificate(&new_key(), &[&name])
        .await;
    assert!(certificate.subject.is_empty());
}

#[tokio::test]
async fn only_permitted_names_in_their_normal_form_can_be_ordered() {
    let service = Service::open().await;
    let client = service.account().await;
    for name in [
        "example.org",
        "notexample.com",
        "example.com.evil.org",
        "*.com",
        "a.*.example.com",
        "example.com.",
        " example.com",
        "bücher.example.com",
        "a..example.com",
        "",
        "192.0.3.1",
        "::ffff:192.0.2.1",
        "2001:db8::1",
    ] {
        refused(
            client.order(&["example.com", name]).await,
            RejectedIdentifier,
        );
    }
    let order = async |payload| {
        service
            .acme
            .new_order(&client.request(payload).await?)
            .await
    };
    let one = |kind, value| json!({ "identifiers": [{ "type": kind, "value": value }] });
    refused(order(one("dns", "192.0.2.1")).await, RejectedIdentifier);
    refused(order(one("ip", "192.0.2.01")).await, RejectedIdentifier);
    refused(
        order(one("email", "a@example.com")).await,
        UnsupportedIdentifier,
    );
    refused(order(identifiers(&[])).await, Malformed);
    refused(order(identifiers(&["example.com"; 101])).await, Malformed);
    let mut dated = identifiers(&NAME);
    dated["notAfter"] = json!("2031-01-01T00:00:00Z");
    refused(order(dated).await, Malformed);
    client.order(&["xn--bcher-kva.example.com"]).await.unwrap();

    service.enable("web", true, &["example.com"]).await;
    assert!(
        refused(client.order(&["192.0.2.1"]).await, RejectedIdentifier)
            .detail
            .contains("its kind")
    );
}

#[tokio::test]
async fn narrower_settings_reach_orders_that_have_begun() {
    let service = Service::open().await;
    let client = service.account().await;
    let ready = client.ready_order(&["*.example.com"]).await;
    let pending = client.order(&NAME).await.unwrap();
    let profile = ProfileInfo {
        name: "server".to_owned(),
        definition: "days = 7\nkey_usage = ['digital-signature']\nnames = ['dns']".to_owned(),
    };
    set_profile(&service.admin.on("web"), profile)
        .await
        .unwrap();
    refused(
        client
            .finalize(&ready, &csr(&new_key(), "", &["*.example.com"]))
            .await,
        RejectedIdentifier,
    );
    service.enable("web", true, &["lab.example.com"]).await;
    refused(
        client.answer(&pending, 0, ChallengeType::Http).await,
        RejectedIdentifier,
    );
    assert_eq!(service.network.take_reached(), [""; 0]);
}

#[tokio::test]
async fn a_csr_must_have_just_the_orders_names_and_a_bad_one_does_not_end_the_order() {
    let service = Service::open().await;
    let client = service.account().await;
    let names = ["a.example.com", "b.example.com"];
    let order = client.ready_order(&names).await;
    let key = new_key();
    let mut forged = csr(&key, "", &names);
    *forged.last_mut().unwrap() ^= 1;
    for csr in [
        csr(&key, "", &names[..1]),
        csr(&key, "", &[names[0], names[1], "c.example.com"]),
        csr(&key, "", &[names[0], names[1], "email:a@example.com"]),
        csr(&key, "", &["*.example.com"]),
        csr(&key, "CN=c.example.com", &names),
        csr(&client.key, "", &names),
        forged,
        b"junk".to_vec(),
    ] {
        refused(client.finalize(&order, &csr).await, BadCsr);
    }
    client
        .finalize(&order, &csr(&key, "", &names))
        .await
        .unwrap();
}

#[tokio::test]
async fn an_order_gives_one_certificate_even_if_its_row_is_put_back() {
    let service = Service::open().await;
    let client = service.account().await;
    let order = client.ready_order(&NAME).await;
    let table = service.admin.server.ledger.expiring().unwrap();
    let unfinalized = table
        .get(&format!("order/{}/{}", client.id, order.id))
        .await
        .unwrap()
        .unwrap();
    let csrs = [(); 2].map(|()| csr(&new_key(), "", &NAME));
    let (a, b) = tokio::join!(
        client.finalize(&order, &csrs[0]),
        client.finalize(&order, &csrs[1])
    );
    assert_ne!(a.is_ok(), b.is_ok());
    let winner = usize::from(b.is_ok());

    table
        .write(vec![(unfinalized, Condition::None)])
        .await
        .unwrap();
    refused(
        client.finalize(&order, &csrs[1 - winner]).await,
        OrderNotReady,
    );
    assert_eq!(
        client.finalize(&order, &csrs[winner]).await.unwrap().serial,
        a.or(b).unwrap().serial
    );
}

#[tokio::test]
async fn an_authorization_that_was_edited_in_the_database_is_refused() {
    let service = Service::open().await;
    let client = service.account().await;
    let (proved, order) = (
        client.ready_order(&["example.com"]).await,
        client.order(&NAME).await.unwrap(),
    );
    let table = service.admin.server.ledger.expiring().unwrap();
    let name = |id: &str| format!("authorization/{}/{id}/000", client.id);
    let mut edited = table.get(&name(&order.id)).await.unwrap().unwrap();
    edited.body = edited.body.replace("pending", "valid");
    let mut moved = table.get(&name(&proved.id)).await.unwrap().unwrap();
    moved.name = name(&order.id);
    for row in [edited, moved] {
        table.write(vec![(row, Condition::None)]).await.unwrap();
        refused(
            client.finalize(&order, &csr(&new_key(), "", &NAME)).await,
            ServerInternal,
        );
    }
}

#[tokio::test]
async fn nothing_of_another_account_can_be_read_or_used() {
    let service = Service::open().await;
    let (owner, other) = (service.account().await, service.account().await);
    let mut order = owner.ready_order(&NAME).await;
    let csr = csr(&new_key(), "", &NAME);
    refused(other.status(&order).await, Unauthorized);
    refused(
        other.answer(&order, 0, ChallengeType::Dns).await,
        Unauthorized,
    );
    refused(other.finalize(&order, &csr).await, Unauthorized);
    let request = other.request(Value::Null).await.unwrap();
    refused(
        service.acme.orders(&request, &owner.id, None).await,
        Unauthorized,
    );
    refused(
        service
            .acme
            .authorization(&request, (&owner.id, &order.id, 0))
            .await,
        Unauthorized,
    );
    let serial = owner.finalize(&order, &csr).await.unwrap().serial.unwrap();
    refused(other.download(&serial).await, Unauthorized);
    order.account = other.id.clone();
    assert_eq!(
        refused(other.finalize(&order, &csr).await, Malformed).status,
        404
    );
}

#[tokio::test]
async fn a_failed_or_deactivated_authorization_ends_its_order() {
    let service = Service::open().await;
    let client = service.account().await;
    let failed = client.order(&NAME).await.unwrap();
    assert_eq!(
        client
            .answer(&failed, 0, ChallengeType::Dns)
            .await
            .unwrap()
            .status,
        Status::Invalid
    );
    assert_eq!(
        client
            .answer(&failed, 0, ChallengeType::Http)
            .await
            .unwrap()
            .status,
        Status::Invalid
    );
    assert_eq!(service.network.take_reached(), [""; 0]);
    let given_up = client.ready_order(&NAME).await;
    let request = client
        .request(json!({ "status": "deactivated" }))
        .await
        .unwrap();
    service
        .acme
        .authorization(&request, (&client.id, &given_up.id, 0))
        .await
        .unwrap();
    for order in [&failed, &given_up] {
        assert_eq!(client.status(order).await.unwrap(), Status::Invalid);
        refused(
            client.finalize(order, &csr(&new_key(), "", &NAME)).await,
            OrderNotReady,
        );
    }

    let mut live = Vec::new();
    for _ in 0..60 {
        live.push(client.order(&NAME).await.unwrap().id);
    }
    live.sort();
    let request = client.request(Value::Null).await.unwrap();
    let (first, next) = service
        .acme
        .orders(&request, &client.id, None)
        .await
        .unwrap();
    let (second, end) = service
        .acme
        .orders(&request, &client.id, next.as_deref())
        .await
        .unwrap();
    assert_eq!(([first, second].concat(), end), (live, None));
}

#[tokio::test]
async fn orders_expire_and_leave_nothing_in_the_store_or_the_database() {
    let service = Service::open().await;
    let client = service.account().await;
    let server = &service.admin.server;
    let revision = server.vault.store.read().unwrap().revision();
    let order = client.ready_order(&NAME).await;
    let certificate = client.certificate(&new_key(), &NAME).await;
    assert_eq!(server.vault.store.read().unwrap().revision(), revision);

    server.advance_clock(SignedDuration::from_mins(24 * 60 + 1));
    assert_eq!(client.status(&order).await.unwrap(), Status::Invalid);
    refused(
        client.finalize(&order, &csr(&new_key(), "", &NAME)).await,
        OrderNotReady,
    );
    server.advance_clock(SignedDuration::from_hours(1));
    let table = server.ledger.expiring().unwrap();
    let folders = ["order", "authorization", "proof", "nonce"];
    for is_removed in [false, true] {
        for folder in folders {
            assert_eq!(
                table.list(folder, "", 1).await.unwrap().is_empty(),
                is_removed,
                "{folder}"
            );
        }
        service.acme.remove_expired().await.unwrap();
    }
    assert_eq!(refused(client.status(&order).await, Malformed).status, 404);
    client
        .download(&certificate.serial.to_string())
        .await
        .unwrap();
}
