//! What one replica changes, all obey.

use std::time::Duration;

use futures_util::future::join_all;
use picnic_client::{CertificateFilter, ErrorKind, Issue, Revoke};
use picnic_x509::Crl;
use tokio::time::sleep;

use super::*;
use crate::harness::{assert_fails, eventually};
use crate::node::FAST;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_change_holds_everywhere_after_a_second_even_with_every_notification_dropped() {
    let node = first_replica("").await;
    node.identity("thief", "signer", "*").await;
    node.admin().create_key("other", FAST).await.unwrap();
    let near = node.replica("");
    let (far, _link) = node.distant_replica();
    let clients = [node.server(), &near, &far].map(|server| {
        (
            node.admin_at(server),
            node.client_at("thief.toml", &server.address),
        )
    });
    for (admin, thief) in &clients {
        admin.sign("k", "").await.unwrap();
        thief.sign("other", "").await.unwrap();
    }
    clients[0].0.disable_key("k").await.unwrap();
    clients[1].0.revoke_identity("thief").await.unwrap();
    sleep(Duration::from_secs(1)).await;
    for (admin, thief) in &clients {
        assert_fails(
            admin.sign("k", "").await,
            ErrorKind::Refused,
            "KEY_DISABLED",
        );
        assert_fails(
            thief.sign("other", "").await,
            ErrorKind::Refused,
            "UNAUTHENTICATED",
        );
    }

    node.picnicd("seal rotate", 0);
    clients[2].0.enable_key("k").await.unwrap();
    sleep(Duration::from_secs(1)).await;
    for (admin, _) in &clients {
        admin.sign("k", "").await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_replica_that_is_cut_off_stops_within_five_seconds_and_comes_back_up_to_date() {
    let node = first_replica("").await;
    node.identity("thief", "signer", "*").await;
    let (far, link) = node.distant_replica();
    let admin = node.admin_at(&far);
    let thief = node.client_at("thief.toml", &far.address);
    let signature = admin.sign("k", "").await.unwrap().signature;

    link.cut(true);
    let five_seconds = sleep(Duration::from_secs(5));
    node.admin().disable_key("k").await.unwrap();
    node.admin().revoke_identity("thief").await.unwrap();
    // With no log it can release nothing, even while its lease lasts.
    let hasty = admin.clone().with_timeout(Duration::from_millis(300));
    hasty.sign("k", "").await.unwrap_err();
    hasty.create_key("new", FAST).await.unwrap_err();
    five_seconds.await;
    let [admin, thief] =
        [admin, thief].map(|client| client.with_retry_limit(Duration::from_millis(500)));
    assert_fails(
        admin.verify("k", "", signature).await,
        ErrorKind::Unavailable,
        "STORE_UNAVAILABLE",
    );
    assert_fails(
        thief.status().await,
        ErrorKind::Unavailable,
        "STORE_UNAVAILABLE",
    );
    assert_eq!(
        (
            far.get("/readyz").0,
            far.get("/healthz").0,
            far.metric("picnic_lease_lapsed")
        ),
        (503, 200, 1.0)
    );
    eventually("its clients are sent elsewhere", || {
        (far.metric("picnic_connections ") == 0.0).then_some(())
    });

    link.cut(false);
    eventually("it is back", || (far.get("/readyz").0 == 200).then_some(()));
    assert_fails(
        admin.sign("k", "").await,
        ErrorKind::Refused,
        "KEY_DISABLED",
    );
    assert_fails(thief.status().await, ErrorKind::Refused, "UNAUTHENTICATED");
    node.picnicd("audit verify", 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn no_serial_or_crl_number_is_issued_twice_and_each_crl_has_every_revocation() {
    let node = crate::ca::add_root(first_replica("").await);
    let near = node.replica("");
    let (far, _link) = node.distant_replica();
    let clients = [node.server(), &near, &far].map(|server| node.admin_at(server));
    let csr = node.read("leaf.csr");
    let work = async |index: usize| {
        let here = &clients[index % 3];
        let elsewhere = &clients[(index + 1) % 3];
        let mut seen = Vec::new();
        for round in 0..5 {
            let request = || Issue::new("root", csr.clone(), "server");
            let shared = here
                .issue(request().request_id(round.to_string()))
                .await
                .unwrap()
                .certificate
                .serial;
            let serial = here.issue(request()).await.unwrap().certificate.serial;
            here.revoke("root", Revoke::Serial(serial.clone()), None)
                .await
                .unwrap();
            let crl = Crl::read(&elsewhere.crl("root").await.unwrap())
                .unwrap()
                .remove(0);
            assert!(
                crl.entries
                    .iter()
                    .any(|entry| entry.serial.to_string() == serial)
            );
            seen.extend([shared, serial]);
        }
        seen
    };
    let serials: HashSet<_> = join_all((0..6).map(work))
        .await
        .into_iter()
        .flatten()
        .collect();
    assert_eq!(serials.len(), 5 + 6 * 5);
    let on_record = node
        .admin()
        .list_certificates("root", &CertificateFilter::default())
        .await
        .unwrap();
    assert_eq!(on_record.len(), 1 + serials.len());

    let records = node.records();
    let numbers: Vec<_> = records
        .iter()
        .filter_map(|record| record["details"]["crl_number"].as_str())
        .collect();
    assert!(numbers.len() > 5);
    assert_eq!(numbers.iter().collect::<HashSet<_>>().len(), numbers.len());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn clients_find_a_new_replica_as_their_connections_age_and_lose_no_call() {
    let flags = "--max-connection-age-seconds 1";
    let node = first_replica(flags).await;
    let balancer = Proxy::balancing(&[&node.server().address]);
    let clients = [(); 4].map(|()| {
        node.client_at("data/admin.toml", &balancer.address)
            .with_retry_limit(Duration::from_secs(5))
    });
    for client in &clients {
        client.sign("k", "").await.unwrap();
    }
    let new = node.replica(flags);
    balancer.set_targets(&[&node.server().address, &new.address]);
    let before = node.server().metric("picnic_signatures_total");
    let end = std::time::Instant::now() + Duration::from_secs(5);
    join_all(clients.iter().map(async |client| {
        while std::time::Instant::now() < end {
            client.sign("k", "").await.unwrap();
        }
    }))
    .await;
    let old = node.server().metric("picnic_signatures_total") - before;
    let new = new.metric("picnic_signatures_total");
    assert!(
        (0.15..0.85).contains(&(new / (old + new))),
        "{old} and {new}"
    );
}
