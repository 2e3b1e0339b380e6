//! ACME on a CA that has an approval rule.

use super::client::csr;
use super::{Service, refused};
use crate::acme::ProblemType::{RateLimited, Unauthorized};
use crate::acme::{self, AcmeSpec, Status};
use crate::tests::approvals::{Team, waits};
use crate::tests::caller::Caller;
use crate::tests::external_ca::new_key;

const NAME: [&str; 1] = ["www.example.com"];

async fn guarded() -> (Service, Team) {
    let service = Service::open().await;
    let team = Team::of(Caller::unrestricted(service.admin.server.clone())).await;
    team.require("web", 2, &[]).await.unwrap();
    (service, team)
}

#[tokio::test]
async fn an_order_is_finalized_once_its_request_is_approved() {
    let (service, team) = guarded().await;
    let client = service.account().await;
    let (order, request) = (client.ready_order(&NAME).await, csr(&new_key(), "", &NAME));
    let problem = client.finalize(&order, &request).await.err().unwrap();
    assert_eq!((problem.kind, problem.status), (Unauthorized, 403));
    assert_eq!(client.status(&order).await.unwrap(), Status::Ready);
    let id = problem.detail.split(' ').nth(1).unwrap();
    team.both_approve(id).await;

    let other = service.account().await;
    refused(
        other
            .finalize(&other.ready_order(&NAME).await, &request)
            .await,
        Unauthorized,
    );
    // Stock clients start again with a new order.
    let order = client.ready_order(&NAME).await;
    client.finalize(&order, &request).await.unwrap();
    refused(
        client
            .finalize(&client.ready_order(&NAME).await, &request)
            .await,
        Unauthorized,
    );
}

#[tokio::test]
async fn one_account_cannot_take_the_room_of_all() {
    let (service, _) = guarded().await;
    let [greedy, other] = [service.account().await, service.account().await];
    let order = greedy.ready_order(&NAME).await;
    for kind in [Unauthorized; 20].into_iter().chain([RateLimited]) {
        refused(
            greedy.finalize(&order, &csr(&new_key(), "", &NAME)).await,
            kind,
        );
    }
    let order = other.ready_order(&NAME).await;
    refused(
        other.finalize(&order, &csr(&new_key(), "", &NAME)).await,
        Unauthorized,
    );
}

#[tokio::test]
async fn letting_clients_in_waits_and_shutting_them_out_does_not() {
    let (service, team) = guarded().await;
    let admin = &service.admin;
    let manager = admin.add_person("manager", &["ca-manager web"]).await;
    let create = async |caller: &Caller| {
        acme::create_external_key(&caller.on("web"), String::new(), false).await
    };
    team.both_approve(&waits(create(&manager).await)).await;
    waits(create(&admin.write_profile("manager", None, None).await.unwrap()).await);
    let (key, _) = create(&manager).await.unwrap();
    acme::revoke_external_key(&admin.on("web"), key.id)
        .await
        .unwrap();
    acme::disable(&admin.on("web")).await.unwrap();
    team.passes(async || {
        let spec = AcmeSpec {
            profile: "server".into(),
            permitted_names: vec!["example.org".into()],
            open: false,
        };
        service.acme.enable(&admin.on("web"), spec).await
    })
    .await;
}
