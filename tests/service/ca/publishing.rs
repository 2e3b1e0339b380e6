//! CRLs, and the listener that serves them.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;
use crate::harness::{eventually, http_bytes};

const LISTEN: &str = "--crl-listen 127.0.0.1:0";

impl Node {
    fn fetch(&self, path: &str) -> (u16, Vec<u8>) {
        http_bytes(&self.server().crl_address, path).unwrap()
    }

    fn served(&self, ca: &str) -> Crl {
        Crl::from_der(self.fetch(&format!("/{ca}.crl")).1).unwrap()
    }
}

#[tokio::test]
async fn crls_renew_themselves_and_are_served_even_while_sealed() {
    let node = with_root(LISTEN).await;
    node.picnic(
        "ca update root --crl-life 5s --base-url HTTP://pki.example.com/a/",
        0,
    );
    node.picnic(
        "ca issue root --csr leaf.csr --profile-name server --out leaf.pem",
        0,
    );
    let urls = node.certificate("leaf.pem").extensions.clone();
    assert_eq!(
        [urls.crl_urls, urls.issuer_urls].concat(),
        [
            "http://pki.example.com/a/root.crl",
            "http://pki.example.com/a/root.crt"
        ]
    );
    assert_eq!(
        node.fetch("/a/root.crt"),
        (200, node.certificate("root.pem").der().to_vec())
    );
    node.picnic("ca revoke root --cert leaf.pem", 0);
    let first = node.served("root");
    assert_eq!(first.entries.len(), 1);
    let next = format!("\"number\":\"{}\"", first.number.unwrap());
    eventually("upkeep signs another", || {
        (!node.picnic("--json ca show root", 0).contains(&next)).then_some(())
    });

    node.picnic("seal", 0);
    assert!(node.served("root").number > first.number);
    for path in ["/", "/metrics", "/k.crl", "/root.key", "/../keys.db"] {
        assert_eq!(node.fetch(path).0, 404, "{path}");
    }
    eventually("it is overdue", || {
        (node.server().metric("picnic_crls_overdue") == 1.0).then_some(())
    });

    // A client that never finishes its request is cut off.
    let mut stalled = TcpStream::connect(&node.server().crl_address).unwrap();
    stalled
        .set_read_timeout(Some(std::time::Duration::from_secs(60)))
        .unwrap();
    stalled.write_all(b"GET /root.crl HTTP/1.1\r\n").unwrap();
    stalled.read_to_end(&mut Vec::new()).unwrap();
}

#[tokio::test]
async fn a_root_stays_offline_behind_a_long_lived_crl() {
    let offline = with_root("").await;
    let online = Node::serving(LISTEN).await;
    offline.picnic("ca update root --crl-life 365d", 0);
    offline.picnic(
        "ca issue root --csr leaf.csr --profile-name server --out leaf.pem",
        0,
    );
    let first = offline.crl("root");
    assert_eq!(
        first.next_update.unwrap().as_second() - first.this_update.as_second(),
        365 * 86_400
    );
    offline.picnic("key disable root", 0);
    assert_eq!(offline.crl("root").der(), first.der());
    offline.picnic("ca revoke root --cert leaf.pem", 0);
    offline.picnic_fails("ca crl root", 3, "is disabled");
    offline.picnic("key enable root", 0);

    online.write("root.pem", offline.read("root.pem"));
    online.write("first.crl", first.der());
    online.write("second.crl", offline.crl("root").der());
    online.picnic(
        "ca import root --publish-only --cert root.pem --crl first.crl",
        0,
    );
    assert_eq!(online.served("root").der(), first.der());
    online.picnic("ca publish root --crl second.crl", 0);
    assert_eq!(online.served("root").entries.len(), 1);
    online.picnic_fails("ca publish root --crl first.crl", 3, "not newer");
    online.picnic("ca init other --algorithm ed25519 --subject CN=Root", 0);
    online.crl("other");
    online.picnic_fails("ca publish root --crl other.crl", 2, "another CA");
    online.picnic_fails("ca revoke root --serial 01 --unrecorded", 3, "elsewhere");
}

/// `loadtest/crl.py` measures how its time and memory grow.
#[tokio::test]
#[ignore = "slow; `make test-full` runs it"]
async fn slow_a_crl_of_100_000_entries_is_signed_and_delivered() {
    let node = Node::serving(LISTEN).await;
    let fields = write_old_ca(&node, 100_000);
    node.picnic(
        "--timeout 300 ca import old --private-key old.key --cert old.pem --crl old.crl",
        0,
    );
    node.picnic("ca revoke old --serial 01 --unrecorded", 0);

    node.picnic("--timeout 300 ca crl old --format der --out new.crl", 0);
    let served = node.served("old");
    served.verify_issued_by(&fields).unwrap();
    assert!(served.der() == node.read("new.crl") && served.der().len() > 4 << 20);
    assert_eq!(
        (served.entries.len(), served.number),
        (100_001, Some((1 << 100) + 2))
    );
}

#[tokio::test]
async fn metrics_say_when_the_next_identity_and_the_next_certificate_expire() {
    let node = with_root("").await;
    for days in [10, 20, 30] {
        let issue = "ca issue root --csr leaf.csr --profile-name server";
        node.picnic(&format!("{issue} --days {days} --out {days}.pem"), 0);
        node.picnic(
            &format!("identity create for-{days} --days {days} --out {days}.toml"),
            0,
        );
    }
    node.picnic("ca revoke root --cert 10.pem", 0);
    node.picnic("identity revoke for-10", 0);
    let now = Timestamp::now().as_second() as f64;
    for kind in ["identity", "issued_certificate"] {
        let metric = format!("picnic_{kind}_expiry_timestamp_seconds");
        eventually(&metric, || {
            let days = (node.server().metric(&metric) - now) / 86_400.0;
            (days.round() == 20.0).then_some(())
        });
    }
}
