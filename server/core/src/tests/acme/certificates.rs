//! Revoking and renewing.

use jiff::SignedDuration;
use picnic_x509::Certificate;

use super::client::{Client, csr, encode, identifiers};
use super::{Service, refused};
use crate::acme::ProblemType::*;
use crate::acme::{OrderInfo, Problem, RenewalWindow};
use crate::ca::records::CrlState;
use crate::tests::external_ca::new_key;

const NAMES: [&str; 2] = ["a.example.com", "b.example.com"];

async fn reason(service: &Service, certificate: &Certificate) -> Option<String> {
    let serial = certificate.serial.to_string();
    let info = service
        .admin
        .server
        .cas
        .certificate(&service.admin.on("web"), &serial)
        .await;
    info.unwrap()
        .revocation
        .map(|revocation| revocation.reason.to_string())
}

fn renewal_id(certificate: &Certificate) -> String {
    let key_id = certificate.extensions.authority_key_id.as_ref().unwrap();
    format!(
        "{}.{}",
        encode(key_id),
        encode(hex::decode(certificate.serial.to_string()).unwrap())
    )
}

async fn window(service: &Service, id: &str) -> Result<RenewalWindow, Problem> {
    let visit = service
        .acme
        .visit("web", service.stranger().address, "Test")
        .await?;
    service.acme.renewal_window(&visit, id).await
}

async fn replace(client: &Client<'_>, id: &str, name: &str) -> Result<OrderInfo, Problem> {
    let mut payload = identifiers(&[name]);
    payload["replaces"] = id.into();
    client
        .service
        .acme
        .new_order(&client.request(payload).await?)
        .await
}

#[tokio::test]
async fn an_accounts_word_revokes_its_certificate_and_condemns_no_key() {
    let service = Service::open().await;
    let (owner, key) = (service.account().await, new_key());
    let (certificate, sibling) = (
        owner.certificate(&key, &NAMES).await,
        owner.certificate(&key, &NAMES).await,
    );
    for code in [2, 6, 7, 8, 11] {
        refused(owner.revoke(&certificate, code).await, BadRevocationReason);
    }
    owner.revoke(&certificate, 1).await.unwrap();
    refused(owner.revoke(&certificate, 1).await, AlreadyRevoked);
    assert_eq!(
        reason(&service, &certificate).await.unwrap(),
        "key-compromise"
    );
    assert_eq!(reason(&service, &sibling).await, None);
}

#[tokio::test]
async fn the_holder_of_a_key_revokes_all_its_certificates_as_compromised() {
    for earlier_code in [1, 4] {
        let service = Service::open().await;
        let (owner, holder) = (service.account().await, service.stranger());
        let certificate = owner.certificate(&holder.key, &NAMES).await;
        let sibling = owner.certificate(&holder.key, &NAMES).await;
        refused(
            service.stranger().revoke(&certificate, 1).await,
            Unauthorized,
        );
        owner.revoke(&certificate, earlier_code).await.unwrap();
        holder.revoke(&certificate, 1).await.unwrap();
        refused(holder.revoke(&certificate, 1).await, AlreadyRevoked);
        for revoked in [&certificate, &sibling] {
            assert_eq!(reason(&service, revoked).await.unwrap(), "key-compromise");
        }
        let order = owner.ready_order(&NAMES).await;
        refused(
            owner.finalize(&order, &csr(&holder.key, "", &NAMES)).await,
            BadCsr,
        );
    }
}

#[tokio::test]
async fn another_account_revokes_only_with_a_current_proof_of_every_name() {
    let service = Service::open().await;
    let certificate = service
        .account()
        .await
        .certificate(&new_key(), &NAMES)
        .await;
    let other = service.account().await;
    other.ready_order(&NAMES[..1]).await;
    other.order(&NAMES[1..]).await.unwrap();
    refused(other.revoke(&certificate, 0).await, Unauthorized);
    service
        .admin
        .server
        .advance_clock(SignedDuration::from_hours(25));
    other.ready_order(&NAMES[1..]).await;
    refused(other.revoke(&certificate, 0).await, Unauthorized);
    other.ready_order(&NAMES[..1]).await;
    refused(other.revoke(&certificate, 1).await, BadRevocationReason);
    other.revoke(&certificate, 5).await.unwrap();
    assert_eq!(
        reason(&service, &certificate).await.unwrap(),
        "cessation-of-operation"
    );
}

#[tokio::test]
async fn a_certificate_that_acme_did_not_issue_is_out_of_its_reach() {
    let service = Service::open().await;
    let (holder, owner) = (service.stranger(), service.account().await);
    let request = csr(&holder.key, "", &NAMES).into();
    let of_operator = service
        .admin
        .issue("web", "server", &request)
        .await
        .unwrap();
    assert_eq!(
        refused(holder.revoke(&of_operator, 0).await, Malformed).status,
        404
    );
    refused(window(&service, &renewal_id(&of_operator)).await, Malformed);

    // A real serial number, with a key that the sender has.
    let victims_key = new_key();
    let victim = owner.certificate(&victims_key, &NAMES).await;
    let (theirs, mine) = (
        victims_key.public_key().to_raw(),
        holder.key.public_key().to_raw(),
    );
    let mut forged = victim.der().to_vec();
    let place = forged
        .windows(32)
        .position(|bytes| bytes == theirs)
        .unwrap();
    forged[place..place + 32].copy_from_slice(&mine);
    refused(
        holder
            .revoke(&Certificate::from_der(forged).unwrap(), 0)
            .await,
        Malformed,
    );
    assert_eq!(reason(&service, &victim).await, None);
}

#[tokio::test]
async fn renewal_is_due_after_two_thirds_of_a_life_or_at_once_after_a_revocation() {
    let service = Service::open().await;
    let owner = service.account().await;
    let certificate = owner.certificate(&new_key(), &NAMES).await;
    let id = renewal_id(&certificate);
    let due = window(&service, &id).await.unwrap();
    let days = [due.start, due.end]
        .map(|time| time.duration_since(certificate.not_before).as_hours() / 24);
    assert_eq!((days, due.ask_again_in.as_hours()), ([243, 273], 6));
    owner.revoke(&certificate, 4).await.unwrap();
    assert!(window(&service, &id).await.unwrap().end < service.admin.server.vault.store.now());

    let (key_id, serial) = id.split_once('.').unwrap();
    for (id, status) in [
        (format!("AAAA.{serial}"), 404),
        (format!("{key_id}.AQ"), 404),
        (format!("{key_id}."), 404),
        (format!("{key_id}.{}", "A".repeat(400)), 404),
        (format!("{id}="), 400),
        (serial.to_owned(), 400),
    ] {
        assert_eq!(
            refused(window(&service, &id).await, Malformed).status,
            status,
            "{id}"
        );
    }
}

#[tokio::test]
async fn a_certificate_is_replaced_once_and_by_its_own_account() {
    let service = Service::open().await;
    let owner = service.account().await;
    let id = renewal_id(&owner.certificate(&new_key(), &NAMES).await);
    refused(
        replace(&service.account().await, &id, NAMES[0]).await,
        Unauthorized,
    );
    refused(replace(&owner, &id, "c.example.com").await, Malformed);
    refused(replace(&owner, "AAAA.AQ", NAMES[0]).await, Malformed);
    // This one is abandoned.
    replace(&owner, &id, NAMES[0]).await.unwrap();
    let order = replace(&owner, &id, NAMES[0]).await.unwrap();
    assert_eq!(order.replaces.as_ref(), Some(&id));
    owner.prove(&order, 0).await;
    owner
        .finalize(&order, &csr(&new_key(), "", &NAMES[..1]))
        .await
        .unwrap();
    assert_eq!(
        refused(replace(&owner, &id, NAMES[0]).await, AlreadyReplaced).status,
        409
    );
}

#[tokio::test]
async fn clients_cannot_fill_the_crl() {
    let service = Service::open().await;
    let (owner, holder) = (service.account().await, service.stranger());
    let certificate = owner.certificate(&holder.key, &NAMES).await;
    let request = csr(&holder.key, "", &NAMES).into();
    for _ in 1..500 {
        service
            .admin
            .issue("web", "server", &request)
            .await
            .unwrap();
    }
    refused(holder.revoke(&certificate, 1).await, RateLimited);

    let half_full = CrlState {
        revocations: 500_000,
        ..CrlState::default()
    };
    service
        .admin
        .server
        .edit(|draft| draft.put("web", &half_full))
        .await;
    refused(owner.revoke(&certificate, 0).await, RateLimited);
    service
        .admin
        .revoke("web", &certificate, "superseded")
        .await
        .unwrap();
}
