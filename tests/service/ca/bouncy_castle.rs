//! Bouncy Castle, the other implementation of Picnic in X.509.

use picnic_algorithms::Algorithm;

use super::*;
use crate::harness::{root, tool};

#[tokio::test]
#[ignore = "needs Bouncy Castle; `make test` runs it"]
async fn each_zkb_set_goes_both_ways() {
    let node = Node::serving("").await;
    let sets: Vec<_> = Algorithm::all()
        .map(Algorithm::name)
        .filter(|name| name.starts_with("picnic-"))
        .collect();
    assert_eq!(sets.len(), 9);
    for set in &sets {
        for line in [
            "ca init SET-root --algorithm SET --subject CN=Root --out SET.root",
            "ca init SET-ca --parent SET-root --algorithm SET --subject CN=Zoë --permit \
             example.com",
            "key create SET --algorithm SET",
            "key csr SET --subject CN=Leaf --san www.example.com --format der --out SET.csr",
            "ca issue SET-ca --csr SET.csr --profile-name server --chain --out SET.chain",
            "ca issue SET-ca --csr SET.csr --profile-name server --chain --out SET.revoked",
            "ca revoke SET-ca --cert SET.revoked --reason superseded",
        ] {
            node.picnic(&line.replace("SET", set), 0);
        }
        let crls = ["root", "ca"].map(|ca| node.picnic(&format!("ca crl {set}-{ca}"), 0));
        node.write(&format!("{set}.crls"), crls.concat());
    }

    let mut java = tool("bouncy-castle");
    java.arg(root().join("tests/interop/BouncyCastle.java"))
        .current_dir(node.path(""));
    let output = java
        .args(
            sets.iter()
                .map(|set| format!("{set}={}", set.replace('-', ""))),
        )
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert_eq!(
        String::from_utf8(output.stdout)
            .unwrap()
            .matches("is valid")
            .count(),
        9
    );

    for set in &sets {
        for (line, status) in [
            (
                "cert verify SET.bc-leaf --ca SET.bc-root --crl SET.bc-crl",
                0,
            ),
            ("cert verify SET.bc-revoked --ca SET.bc-root", 0),
            (
                "cert verify SET.bc-revoked --ca SET.bc-root --crl SET.bc-crl",
                1,
            ),
            (
                "ca import SET-bc --private-key SET.bc-key --cert SET.bc-root --crl SET.bc-crl",
                0,
            ),
            (
                "ca issue SET-bc --csr SET.bc-csr --profile-name client --out leaf.pem",
                0,
            ),
            ("cert verify leaf.pem --ca SET.bc-root", 0),
        ] {
            node.picnic(&line.replace("SET", set), status);
        }
    }
}

#[tokio::test]
async fn its_published_samples_are_read() {
    let Some(shared) = std::env::var_os("PICNIC_SHARED_DIR").filter(|folder| !folder.is_empty())
    else {
        let notice =
            b"NOT RUN: Bouncy Castle's sample certificates, because PICNIC_SHARED_DIR is not set\n";
        return std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
    };
    let node = with_root("").await;
    std::os::unix::fs::symlink(std::path::Path::new(&shared).join("x509"), node.path("bc"))
        .unwrap();
    for (leaf, status) in [("leaf", 0), ("leaf-revoked", 1)] {
        node.picnic(
            &format!(
                "cert verify bc/picnicl1fs-{leaf}.pem --ca bc/picnicl1fs-ca.pem --crl \
                 bc/picnicl1fs-crl.pem"
            ),
            status,
        );
    }
    node.picnic(
        "ca issue root --csr bc/picnicl1fs-csr.pem --profile-name client",
        0,
    );
    node.picnic_fails(
        "ca issue root --csr bc/picnic3l1-csr.pem --profile-name client",
        3,
        "give away",
    );
}
