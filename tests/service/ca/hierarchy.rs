//! CAs above and below each other, and their keys.

use std::fs::File;
use std::io::{Read, Write};

use picnic_client::{CaState, ErrorKind, KeyRef};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use super::*;
use crate::harness::assert_fails;

#[tokio::test]
async fn a_cas_key_refuses_sign_and_the_ca_keeps_its_version() {
    let node = with_root("").await;
    let admin = node.admin();
    admin.rotate_key("root").await.unwrap();
    for key in [KeyRef::version("root", 1), "root".into()] {
        assert_fails(
            admin.sign(key.clone(), "").await,
            ErrorKind::Refused,
            "KEY_RESERVED_FOR_CA",
        );
        assert_fails(
            admin.sign_batch([(key, "")]).await.unwrap().remove(0),
            ErrorKind::Refused,
            "KEY_RESERVED_FOR_CA",
        );
    }
    node.picnic(
        "ca issue root --csr leaf.csr --profile-name server --out leaf.pem",
        0,
    );
    node.picnic("cert verify leaf.pem --ca root.pem", 0);

    node.picnic("ca init next --key root --subject CN=Next", 0);
    assert_eq!(
        admin.get_ca("next").await.unwrap().key,
        Some(("root".into(), 2))
    );
    node.picnic("ca init adopted --key k --subject CN=Adopted", 0);
    node.picnic_fails("key csr k --subject CN=a", 3, "is a CA's");
    node.picnic("key create digests --algorithm ed25519 --prehash", 0);
    for (line, status, cause) in [
        ("again --key root --subject CN=a", 2, "another CA's"),
        ("new --key digests --subject CN=a", 2, "prehash"),
        ("root --algorithm ed25519 --subject CN=a", 2, "a CA named"),
        ("digests --algorithm ed25519 --subject CN=a", 2, "--key"),
        ("new --algorithm picnic3-l1 --subject CN=a", 3, "gives away"),
        ("new --algorithm ed25519 --subject Root", 2, "has no ="),
        (
            "new --algorithm ed25519 --subject CN=a --base-url https://a.org",
            2,
            "http://",
        ),
        (
            "new --algorithm ed25519 --subject CN=a --parent absent",
            2,
            "no CA is named",
        ),
    ] {
        node.picnic_fails(&format!("ca init {line}"), status, cause);
    }
    assert_eq!(
        (
            admin.list_cas().await.unwrap().len(),
            admin.list_keys().await.unwrap().len()
        ),
        (3, 3)
    );
}

#[tokio::test]
async fn renewing_cross_signing_and_revoking_a_ca() {
    let node = with_root("").await;
    node.picnic(
        "ca init web --parent root --algorithm ml-dsa-44 --subject CN=Web --days 10 --permit \
         example.com --out web.pem",
        0,
    );
    node.picnic(
        "ca issue web --csr leaf.csr --profile-name server --chain --out old.pem",
        0,
    );
    assert_eq!(
        node.certificate("old.pem").not_after,
        node.certificate("web.pem").not_after
    );
    node.picnic_fails(
        "ca init below --parent web --algorithm ed25519 --subject CN=Below",
        3,
        "allows no CA",
    );

    node.picnic("ca renew root --days 5000 --out root-2.pem", 0);
    node.picnic("ca renew web --days 500 --out web-2.pem", 0);
    node.picnic(
        "ca issue web --csr leaf.csr --profile-name server --chain --out new.pem",
        0,
    );
    assert!(node.certificate("new.pem").not_after > node.certificate("web.pem").not_after);
    assert_eq!(
        node.picnic("ca chain web", 0),
        node.text("web-2.pem") + &node.text("root-2.pem")
    );
    node.picnic_fails(
        "ca issue web --csr leaf.csr --profile-name server --san a.org",
        3,
        "name constraints",
    );
    node.picnic(
        "ca init other --algorithm picnic-l1-fs --subject CN=Other --path-length 2 --out other.pem",
        0,
    );
    node.picnic("ca cross-sign other --cert root.pem --out cross.pem", 0);
    node.picnic_fails("ca cross-sign other --cert new.pem", 3, "is not a CA");
    for leaf in ["old.pem", "new.pem"] {
        for trusted in ["root.pem", "root-2.pem", "other.pem --chain cross.pem"] {
            node.picnic(&format!("cert verify {leaf} --ca {trusted}"), 0);
        }
    }

    node.picnic("ca revoke root --cert web.pem --reason ca-compromise", 0);
    assert_eq!(
        node.admin().get_ca("web").await.unwrap().state,
        CaState::Revoked
    );
    for line in [
        "issue web --csr leaf.csr --profile-name server",
        "renew web",
        "install web --cert web-2.pem",
    ] {
        node.picnic_fails(&format!("ca {line}"), 3, "is revoked");
    }
    node.crl("root");
    node.crl("web");
    for leaf in ["old.pem", "new.pem"] {
        node.picnic_fails(
            &format!("cert verify {leaf} --ca root.pem --crl web.crl --crl root.crl"),
            1,
            "\"CN=Web\" was revoked",
        );
    }
}

#[tokio::test]
async fn an_intermediate_whose_root_is_on_another_server() {
    let offline = with_root("").await;
    let online = Node::serving("").await;
    online.picnic(
        "ca init web --external --algorithm picnic3-l1-ds --subject CN=Web --permit example.com \
         --out web.csr",
        0,
    );
    online.write("leaf.csr", offline.read("leaf.csr"));
    online.write("root.pem", offline.read("root.pem"));
    online.picnic_fails(
        "ca issue web --csr leaf.csr --profile-name server",
        3,
        "ca install",
    );
    online.picnic_fails(
        "ca install web --cert root.pem",
        2,
        "no certificate is for the CA's key",
    );
    for _first_and_renewal in 0..2 {
        offline.write("web.csr", online.picnic("ca csr web", 0));
        online.write(
            "web.pem",
            offline.picnic("ca issue root --csr web.csr --profile-name intermediate", 0),
        );
        online.picnic("ca install web --cert root.pem --cert web.pem", 0);
        online.picnic(
            "ca issue web --csr leaf.csr --profile-name server --chain --out leaf.pem",
            0,
        );
        online.picnic("cert verify leaf.pem --ca root.pem", 0);
        online.picnic_fails(
            "ca issue web --csr leaf.csr --profile-name server --san a.org",
            3,
            "name constraints",
        );
    }
    online.picnic_fails("ca renew web", 3, "ca csr");
    online.write(
        "renamed.pem",
        offline.picnic(
            "ca issue root --csr web.csr --profile-name intermediate --subject CN=Renamed",
            0,
        ),
    );
    online.picnic_fails("ca install web --cert renamed.pem", 3, "of the one before");
}

#[tokio::test]
async fn a_ca_finds_its_parent_here_however_it_got_its_certificate() {
    let node = with_root("").await;
    node.picnic(
        "ca init web --external --algorithm ed25519 --subject CN=Web --out web.csr",
        0,
    );
    node.picnic(
        "ca issue root --csr web.csr --profile-name intermediate --out web.pem",
        0,
    );
    node.picnic("ca install web --cert web.pem", 0);
    node.picnic("ca revoke root --cert web.pem", 0);
    node.picnic_fails(
        "ca issue web --csr leaf.csr --profile-name server",
        3,
        "is revoked",
    );
}

#[tokio::test]
async fn a_person_is_asked_before_a_ca_takes_a_key_and_a_script_is_warned() {
    let node = Node::serving("").await;
    let line = "ca init x --key k --external --subject CN=X --out x.csr";
    let at_a_terminal = |answer: &str| {
        let mut keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        unlockpt(&keyboard).unwrap();
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
        let terminal = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        keyboard.write_all(answer.as_bytes()).unwrap();
        let mut command = node.command("picnic", line);
        let status = command
            .stdin(terminal.try_clone().unwrap())
            .stderr(terminal)
            .status();
        drop(command);
        let mut screen = Vec::new();
        // Reading ends in an error once the terminal's last user has gone.
        drop(keyboard.read_to_end(&mut screen));
        assert!(
            String::from_utf8(screen)
                .unwrap()
                .contains("signs no messages")
        );
        status.unwrap().code()
    };
    let signs = async || node.admin().sign("k", "").await.is_ok();

    assert_eq!(at_a_terminal("\n"), Some(2));
    assert!(signs().await);
    assert_eq!(at_a_terminal("y\n"), Some(0));
    assert!(!signs().await);
    assert!(
        node.picnic("--json ca delete x", 0)
            .contains(r#""key_freed":true"#)
    );
    assert!(signs().await);

    let script = node.command("picnic", line).output().unwrap();
    assert!(script.status.success());
    assert!(
        String::from_utf8(script.stderr)
            .unwrap()
            .contains("`picnic ca delete x` frees it")
    );
    assert!(!signs().await);
}
