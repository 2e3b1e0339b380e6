//! The record of certificates, across crashes, damage and restores.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use picnic_client::{CertificateFilter, Issue, Revoke};
use rustix::process::Signal;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn after_kills_every_released_certificate_and_revocation_is_on_record() {
    let mut node = with_root("").await;
    let csr = node.read("leaf.csr");
    let mut released = Vec::new();
    let mut revoked = Vec::new();
    let mut numbers = Vec::new();
    for round in 0..12 {
        let client = node.admin();
        released.push(
            client
                .issue(Issue::new("root", csr.clone(), "server"))
                .await
                .unwrap(),
        );
        let callers = join_all((0..6).map(|caller| {
            let client = client.clone();
            let csr = csr.clone();
            tokio::spawn(async move {
                let mut released = Vec::new();
                let mut revoked = Vec::new();
                while let (..5000, Ok(issued)) = (
                    released.len(),
                    client
                        .issue(Issue::new("root", csr.clone(), "server"))
                        .await,
                ) {
                    if caller == 0 {
                        revoked.extend(
                            client
                                .revoke(
                                    "root",
                                    Revoke::Serial(issued.certificate.serial.clone()),
                                    None,
                                )
                                .await,
                        );
                        drop(client.crl("root").await);
                    }
                    released.push(issued);
                }
                (released, revoked)
            })
        }));
        tokio::time::sleep(Duration::from_millis(100 + round * 37 % 200)).await;
        node.stop(Signal::KILL);
        for (issued, revocations) in callers.await.into_iter().map(Result::unwrap) {
            released.extend(issued);
            revoked.extend(revocations);
        }
        node.start("");
        node.picnic("ca crl root --renew", 0);
        numbers.push(node.crl("root").number);
    }

    let admin = node.admin();
    let records = node.records();
    let logged: HashSet<_> = records
        .iter()
        .filter_map(|record| record["details"]["serial"].as_str())
        .collect();
    assert!(released.len() > 12 && numbers.is_sorted_by(|a, b| a < b));
    for issued in &released {
        assert_eq!(
            admin
                .get_certificate("root", &issued.certificate.serial)
                .await
                .unwrap()
                .der,
            issued.der
        );
    }
    let on_record = admin
        .list_certificates("root", &CertificateFilter::default())
        .await
        .unwrap();
    assert!(
        on_record
            .iter()
            .all(|certificate| logged.contains(&*certificate.serial))
    );
    let listed: HashSet<_> = node
        .crl("root")
        .entries
        .iter()
        .map(|entry| entry.serial.to_string())
        .collect();
    assert!(
        revoked
            .iter()
            .all(|revocation| listed.contains(&revocation.serial))
    );
    node.picnicd("audit verify", 0);
}

#[tokio::test]
async fn a_backup_brings_the_ca_back_and_never_repeats_a_crl_number() {
    let mut old = with_root("").await;
    let mut new = Node::clean();
    let issue = "ca issue big --csr leaf.csr --profile-name server --request-id 1 --out leaf.pem";
    old.picnic("backup --out before", 0);
    old.picnic(
        "ca init big --parent root --algorithm picnic-l5-ur --subject CN=Big",
        0,
    );
    old.picnic(issue, 0);
    old.picnic("ca revoke big --cert leaf.pem", 0);
    old.picnicd("seal rotate", 0);
    old.picnic("backup --out after", 0);
    old.picnic("ca crl big --renew", 0);
    let last = old.crl("big").number;
    for file in ["before", "after", "leaf.csr", "root.pem"] {
        new.write(file, old.read(file));
    }
    std::fs::create_dir(new.path("data")).unwrap();
    std::fs::copy(old.path("data/seal.key"), new.path("data/seal.key")).unwrap();
    new.picnicd("restore before", 0);
    assert!(
        new.picnicd("restore after", 0)
            .contains("1 CAs, 2 certificates and 1 revocations")
    );
    new.write("data/admin.toml", old.read("data/admin.toml"));
    new.start("");
    new.picnic(issue, 0);
    assert_eq!(new.read("leaf.pem"), old.read("leaf.pem"));
    new.picnic("ca crl big --renew", 0);
    assert!(new.crl("big").number > last);
    new.picnic("ca chain big --out chain.pem", 0);
    new.picnic_fails(
        "cert verify leaf.pem --chain chain.pem --ca root.pem --crl big.crl",
        1,
        "was revoked",
    );

    old.stop(Signal::TERM);
    old.edit_ledger("UPDATE certificates SET body = replace(body, 'Leaf', 'Loaf')")
        .await;
    old.start("");
    old.picnic("ca certs big", 4);
    old.stop(Signal::TERM);
    if old.postgres.is_some() {
        old.edit_ledger("DELETE FROM certificates").await;
    } else {
        std::fs::remove_file(old.path("data/certificates.db")).unwrap();
        assert!(
            old.try_start("")
                .unwrap_err()
                .contains("certificates.db is missing")
        );
    }
    old.picnicd("restore after", 0);
    old.start("");
    assert_eq!(old.issued_count("big --state revoked"), 1);
}
