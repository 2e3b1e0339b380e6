//! Accounts, and the external account keys that create them.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL;
use hmac::Mac;
use picnic_algorithms::PrivateKey;
use picnic_store::Secret;
use serde_json::{Value, json};

use super::client::{Client, URL, csr, jwk, jws, signed};
use super::{Service, refused};
use crate::acme::ProblemType::*;
use crate::acme::{self, AcmeSpec, Problem};
use crate::pages::PageRequest;
use crate::reason::ErrorReason;
use crate::tests::assert_fails;
use crate::tests::caller::Caller;
use crate::tests::external_ca::new_key;
use crate::tests::login::Site;
use crate::tests::server::TestServer;

/// An external account key's ID and secret.
type External = (String, Secret);

async fn closed_service(once: bool) -> (Service, External) {
    let service = Service::open().await;
    service.enable("web", false, &["example.com"]).await;
    let (key, text) = acme::create_external_key(&service.admin.on("web"), "a".to_owned(), once)
        .await
        .unwrap();
    let secret = Secret::from_bytes(&BASE64URL.decode(&*text).unwrap()).unwrap();
    (service, (key.id, secret))
}

fn binding((id, secret): &External, key: &PrivateKey) -> Value {
    let header = json!({ "alg": "HS256", "kid": id, "url": URL });
    let mac = |text: &[u8]| {
        secret
            .hmac()
            .chain_update(text)
            .finalize()
            .into_bytes()
            .to_vec()
    };
    json!({ "externalAccountBinding": jws(&header, &jwk(key), mac) })
}

async fn bound<'a>(service: &'a Service, external: &External) -> Result<Client<'a>, Problem> {
    let mut client = service.stranger();
    client.register(binding(external, &client.key)).await?;
    Ok(client)
}

fn statuses(service: &Service) -> Vec<&'static str> {
    let page = acme::list_accounts(&service.admin.on("web"), &PageRequest::default());
    page.unwrap().items.iter().map(|one| one.status).collect()
}

#[tokio::test]
async fn a_key_has_one_account() {
    let service = Service::open().await;
    let mut client = service.stranger();
    refused(
        client.register(json!({ "onlyReturnExisting": true })).await,
        AccountDoesNotExist,
    );
    let (a, b) = (
        client.request(json!({})).await.unwrap(),
        client.request(json!({})).await.unwrap(),
    );
    let (a, b) = tokio::join!(service.acme.new_account(&a), service.acme.new_account(&b));
    let ((a, is_a_new), (b, is_b_new)) = (a.unwrap(), b.unwrap());
    assert!(a.id == b.id && is_a_new != is_b_new);
    assert!(
        !client
            .register(json!({ "onlyReturnExisting": true }))
            .await
            .unwrap()
    );
    assert_eq!(client.id, a.id);
}

#[tokio::test]
async fn contacts_are_plain_mailboxes() {
    let service = Service::open().await;
    let mut client = service.stranger();
    for (contact, kind) in [
        ("tel:+12025550100", UnsupportedContact),
        ("mailto:a@example.com?subject=x", InvalidContact),
        ("mailto:a@example.com,b@example.com", InvalidContact),
        ("mailto:a\u{1b}[2J@example.com", InvalidContact),
        ("mailto:", InvalidContact),
    ] {
        refused(client.register(json!({ "contact": [contact] })).await, kind);
    }
    client
        .register(json!({ "contact": ["mailto:a@example.com"] }))
        .await
        .unwrap();
    let update = async |by: &Client<'_>, payload| {
        service
            .acme
            .update_account(&by.request(payload).await?, &client.id)
            .await
    };
    update(&client, json!({ "contact": ["mailto:b@example.com"] }))
        .await
        .unwrap();
    refused(
        update(&service.account().await, json!({ "contact": [] })).await,
        Unauthorized,
    );
    assert_eq!(
        update(&client, Value::Null).await.unwrap().contacts,
        ["mailto:b@example.com"]
    );

    assert!(
        update(&client, json!({ "status": "deactivated" }))
            .await
            .unwrap()
            .is_deactivated
    );
    refused(
        update(&client, json!({ "status": "valid" })).await,
        Unauthorized,
    );
    refused(client.register(json!({})).await, Unauthorized);
}

#[tokio::test]
async fn a_closed_ca_needs_a_binding_for_this_very_key() {
    let (service, external) = closed_service(false).await;
    let mut client = service.stranger();
    refused(client.register(json!({})).await, ExternalAccountRequired);
    refused(
        client.register(binding(&external, &new_key())).await,
        Unauthorized,
    );
    let wrong_secret = (external.0.clone(), Secret::generate().unwrap());
    let wrong_id = ("0".repeat(24), external.1.clone());
    for wrong in [wrong_secret, wrong_id] {
        refused(bound(&service, &wrong).await, Unauthorized);
    }
    service.enable("root", false, &["example.com"]).await;
    client.ca = "root";
    refused(
        client.register(binding(&external, &client.key)).await,
        Unauthorized,
    );

    for _ in 0..2 {
        bound(&service, &external)
            .await
            .unwrap()
            .certificate(&new_key(), &["example.com"])
            .await;
    }
    let log = format!("{:?}", service.admin.server.audit_records());
    assert!(log.contains(&external.0) && !log.contains(&BASE64URL.encode(external.1.bytes())));
}

#[tokio::test]
async fn a_key_for_one_account_makes_no_second() {
    let (service, external) = closed_service(true).await;
    let (a, b) = tokio::join!(bound(&service, &external), bound(&service, &external));
    assert_ne!(a.is_ok(), b.is_ok());
    refused(bound(&service, &external).await, Unauthorized);
    a.or(b).unwrap().order(&["example.com"]).await.unwrap();
}

#[tokio::test]
async fn revoking_an_external_key_stops_its_accounts_even_while_they_are_signed_for() {
    let (service, external) = closed_service(false).await;
    let client = bound(&service, &external).await.unwrap();
    let order = client.ready_order(&["example.com"]).await;
    let csr = csr(&new_key(), "", &["example.com"]);
    let revoke = async {
        acme::revoke_external_key(&service.admin.on("web"), external.0.to_uppercase())
            .await
            .unwrap();
    };
    refused(
        service
            .admin
            .server
            .while_signing(client.finalize(&order, &csr), revoke)
            .await,
        Unauthorized,
    );
    refused(client.status(&order).await, Unauthorized);
    refused(bound(&service, &external).await, Unauthorized);
    assert_eq!(statuses(&service), ["revoked"]);
}

#[tokio::test]
async fn closing_a_ca_shuts_out_the_accounts_of_strangers() {
    let service = Service::open().await;
    let client = service.account().await;
    service.enable("web", false, &["example.com"]).await;
    refused(client.order(&["example.com"]).await, Unauthorized);
}

#[tokio::test]
async fn a_key_change_needs_both_keys_and_frees_the_old_one() {
    let service = Service::open().await;
    let mut client = service.account().await;
    let other = service.account().await;
    let order = client.ready_order(&["example.com"]).await;
    let new = new_key();
    let change =
        async |key: &PrivateKey, signer: &PrivateKey, account: &Client<'_>, old: &PrivateKey| {
            let header = json!({ "alg": "EdDSA", "jwk": jwk(key), "url": URL });
            let inner = signed(
                signer,
                &header,
                &json!({ "account": account.account_url(), "oldKey": jwk(old) }),
            );
            service.acme.change_key(&client.request(inner).await?).await
        };
    refused(
        change(&new, &client.key, &client, &client.key).await,
        Malformed,
    );
    refused(change(&new, &new, &other, &client.key).await, Malformed);
    refused(change(&new, &new, &client, &other.key).await, Malformed);
    let conflict = refused(
        change(&other.key, &other.key, &client, &client.key).await,
        Malformed,
    );
    assert_eq!(
        (conflict.status, conflict.conflicting_account),
        (409, Some(other.id))
    );
    change(&new, &new, &client, &client.key).await.unwrap();

    refused(client.status(&order).await, Malformed);
    let mut with_old_key = service.stranger();
    with_old_key.key = std::mem::replace(&mut client.key, new);
    client
        .finalize(&order, &csr(&new_key(), "", &["example.com"]))
        .await
        .unwrap();
    assert!(with_old_key.register(json!({})).await.unwrap());
}

#[tokio::test]
async fn a_merge_brings_what_was_shut_out_and_revives_nothing() {
    let (service, external) = closed_service(false).await;
    let client = bound(&service, &external).await.unwrap();
    let server = &service.admin.server;
    let before = server.backup().await;
    acme::deactivate_account(&service.admin.on("web"), format!("acme:{}", client.id))
        .await
        .unwrap();
    acme::revoke_external_key(&service.admin.on("web"), external.0.clone())
        .await
        .unwrap();
    acme::disable(&service.admin.on("web")).await.unwrap();
    server.merge(&before).await.unwrap();
    assert_eq!(statuses(&service), ["deactivated"]);
    assert!(!acme::describe(&service.admin.on("web")).unwrap().enabled);

    let earlier = Service::on(Caller::unrestricted(TestServer::restore(&before).await));
    assert_eq!(statuses(&earlier), ["valid"]);
    assert_eq!(
        earlier
            .admin
            .server
            .merge(&server.backup().await)
            .await
            .unwrap()
            .shut_out,
        2
    );
    assert_eq!(statuses(&earlier), ["deactivated"]);
    refused(bound(&earlier, &external).await, Unauthorized);
}

#[tokio::test]
async fn settings_that_could_not_work_are_refused_and_leave_the_format_alone() {
    let service = Service::on(Caller::on_new_server().await);
    service.admin.create_root("web").await;
    service.admin.create_pending("pending", None).await;
    for (ca, profile, name, reason) in [
        (
            "web",
            "intermediate",
            "example.com",
            ErrorReason::NotAllowed,
        ),
        (
            "web",
            "code-signing",
            "example.com",
            ErrorReason::NotAllowed,
        ),
        ("web", "none", "example.com", ErrorReason::ProfileNotFound),
        (
            "web",
            "server",
            "email:example.com",
            ErrorReason::InvalidRequest,
        ),
        ("web", "server", "dns:", ErrorReason::InvalidRequest),
        ("pending", "server", "example.com", ErrorReason::CaUnusable),
        ("none", "server", "example.com", ErrorReason::CaNotFound),
    ] {
        let spec = AcmeSpec {
            profile: profile.to_owned(),
            permitted_names: vec![name.to_owned()],
            open: false,
        };
        assert_fails(
            service.acme.enable(&service.admin.on(ca), spec).await,
            reason,
        );
    }
    let format = |server: &TestServer| server.vault.store.read().unwrap().format().unwrap();
    let server = &service.admin.server;
    let earlier = TestServer::restore(&server.backup().await).await;
    assert_eq!([format(server), format(&earlier)], [1, 1]);
    service.enable("web", true, &["example.com"]).await;
    earlier.merge(&server.backup().await).await.unwrap();
    assert_eq!([format(server), format(&earlier)], [2, 2]);
}

#[tokio::test]
async fn a_job_that_has_logged_in_lets_no_client_in() {
    let service = Service::open().await;
    service.admin.add_identity("ci", &["ca-manager web"]).await;
    let site = Site::for_identity(Caller::unrestricted(service.admin.server.clone()), "ci").await;
    let proof = site.job().await.on("web");
    let created = crate::acme::create_external_key(&proof, String::new(), false).await;
    assert_fails(created, ErrorReason::PermissionDenied);
    let enabled = service.acme.enable(&proof, Default::default()).await;
    assert_fails(enabled, ErrorReason::PermissionDenied);
}
