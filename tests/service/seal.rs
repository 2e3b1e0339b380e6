//! Slots, sealing, and rotating the master key.

use std::fs;

use picnic_client::ErrorKind;
use rustix::process::Signal;

use crate::harness::{assert_fails, eventually, tool};
use crate::node::{Node, holds};

const SOFTHSM: &str = "/usr/lib/softhsm/libsofthsm2.so";
const TOKEN: &str = "--seal-token-module /usr/lib/softhsm/libsofthsm2.so --seal-token-label vault \
                     --seal-token-pin-file pin";

fn make_token(node: &Node) {
    fs::create_dir(node.path("tokens")).unwrap();
    offer_mechanisms(node, "ALL");
    let made = tool("softhsm2-util")
        .args("--init-token --free --label vault --pin 1234 --so-pin 5678".split(' '))
        .env("SOFTHSM2_CONF", node.path("softhsm.conf"))
        .output();
    assert!(made.unwrap().status.success());
    node.write("pin", "1234\r\n");
}

fn offer_mechanisms(node: &Node, mechanisms: &str) {
    let folder = node.path("tokens");
    let settings = format!(
        "directories.tokendir = {}\nslots.mechanisms = {mechanisms}\n",
        folder.display()
    );
    node.write("softhsm.conf", settings);
}

fn slot(node: &Node, kind: &str) -> String {
    node.picnicd("seal list", 0)
        .lines()
        .find(|line| line.contains(kind))
        .unwrap()[..8]
        .to_owned()
}

#[tokio::test]
async fn a_sealed_server_refuses_and_shares_add_up_to_open_it() {
    let mut node = Node::serving("").await;
    node.picnic("seal", 0);
    assert!(
        assert_fails(
            node.admin().sign("k", "").await,
            ErrorKind::Unavailable,
            "SEALED"
        )
        .retry_delay()
        .is_some()
    );
    assert_fails(
        node.admin().create_identity("new", &[], 1).await,
        ErrorKind::Unavailable,
        "SEALED",
    );
    assert_eq!(
        (
            node.server().get("/readyz").0,
            node.server().metric("picnic_sealed")
        ),
        (503, 1.0)
    );
    node.picnic("unseal", 0);
    let signature = node.admin().sign("k", "").await.unwrap().signature;

    let [shares, others, foreign] =
        [&node, &node, &Node::serving("").await].map(|node| node.picnicd("seal add-shares", 0));
    let [shares, others, foreign] =
        [&shares, &others, &foreign].map(|text| Vec::from_iter(text.lines()));
    fs::remove_file(node.path("data/seal.key")).unwrap();
    node.start("");
    let client = node.admin();
    assert!(node.picnic("unseal", 3).contains("--shares"));
    assert_eq!(
        client
            .unseal(&[shares[4], shares[4]])
            .await
            .unwrap()
            .shares_given,
        1
    );
    let mistyped = shares[1].replace("v1:02", "v1:03");
    for (wrong, cause) in [
        (&*mistyped, "mistyped"),
        (&shares[1][..60], "cut short"),
        (foreign[1], "another store"),
        (others[1], "another set"),
    ] {
        let error = assert_fails(
            client.unseal(&[shares[0], wrong]).await,
            ErrorKind::InvalidInput,
            "INVALID_SHARE",
        );
        assert!(
            error.to_string().contains(cause) && error.to_string().contains("share 2"),
            "{error}"
        );
    }
    node.write(
        "mine",
        format!(
            "\u{feff}Keep this safe: \"{}\".\r\n",
            shares[2].to_uppercase()
        ),
    );
    assert!(node.picnic("unseal --shares mine", 0).contains("2 of 3"));
    assert!(!client.unseal(&[shares[0]]).await.unwrap().sealed);
    client.verify("k", "", signature).await.unwrap();
    assert_eq!(node.server().get("/readyz").0, 200);

    node.stop(Signal::TERM);
    node.refuses("seal rotate --shares mine", "3 different shares are needed");
    assert!(node.picnicd("audit verify", 0).contains("taken on trust"));
}

#[tokio::test(flavor = "multi_thread")]
async fn rotation_keeps_every_slot_and_removal_shuts_one_out() {
    let mut node = Node::serving("").await;
    let client = node.admin();
    node.write(
        "shares",
        node.picnicd("seal add-shares --count 2 --threshold 2", 0),
    );
    let old = node.sealed_secret("version/k/0000000001").await.unwrap();
    node.picnicd("seal rotate", 0);
    assert!(!holds(&node.stored().unwrap(), &old[..24]));
    // A change always starts from the latest store.
    client.rotate_key("k").await.unwrap();
    client
        .sign(picnic_client::KeyRef::version("k", 1), "")
        .await
        .unwrap();

    let first = slot(&node, "key file");
    node.refuses(&format!("seal remove {first}"), "another works");
    node.picnicd("seal add-key-file new.key", 0);
    let said = node.picnicd(&format!("seal remove {first} --shares shares"), 0);
    assert!(said.contains("With an earlier copy of the store"), "{said}");
    eventually("the server's slot is gone", || {
        (node.server().get("/readyz").0 == 503).then_some(())
    });
    assert!(node.try_start("").unwrap_err().contains("wrong key file"));
    node.start("--seal-key-file new.key");
    node.admin().sign("k", "").await.unwrap();
    node.picnicd("audit verify --shares shares", 0);
}

#[tokio::test]
#[ignore = "needs SoftHSM; `make test` runs it"]
async fn a_pkcs11_token_opens_the_store() {
    let mut node = Node::serving("").await;
    make_token(&node);
    node.write("wrong", "4321");
    let flags = TOKEN;

    assert!(
        node.try_start(flags)
            .unwrap_err()
            .contains("the key of no slot")
    );
    node.picnicd(&format!("seal add-token {flags}"), 0);
    node.picnicd(
        &format!("seal remove {} {flags}", slot(&node, "key file")),
        0,
    );
    fs::remove_file(node.path("data/seal.key")).unwrap();
    for (from, to, cause) in [
        ("file pin", "file wrong", "check the PIN"),
        ("vault", "other", "no token has this label"),
        ("libsofthsm2", "absent", "cannot load"),
    ] {
        assert!(
            node.try_start(&flags.replace(from, to))
                .unwrap_err()
                .contains(cause),
            "{cause}"
        );
    }
    node.start(flags);
    node.admin().seal().await.unwrap();
    node.admin().unseal(&[]).await.unwrap();
    node.admin().sign("k", "").await.unwrap();

    node.stop(Signal::TERM);
    node.postgres = Node::clean().postgres;
    node.picnicd(&format!("init --data-dir second {flags}"), 0);
    assert!(!node.path("second/seal.key").exists());
    node.start(&format!("--data-dir second {flags}"));
}

#[test]
#[ignore = "needs SoftHSM; `make test` runs it"]
fn a_token_without_gcm_keeps_the_secret_with_cbc_and_a_changed_one_is_noticed() {
    let node = Node::with_files();
    node.picnicd("init", 0);
    make_token(&node);
    offer_mechanisms(&node, "CKM_AES_KEY_GEN,CKM_AES_ECB");
    node.refuses(
        &format!("seal add-token {TOKEN}"),
        "neither AES-GCM nor AES-CBC",
    );
    offer_mechanisms(&node, "CKM_AES_KEY_GEN,CKM_AES_CBC");
    node.picnicd(&format!("seal add-token {TOKEN}"), 0);
    fs::remove_file(node.path("data/seal.key")).unwrap();
    for _ in 0..2 {
        node.picnicd(&format!("seal rotate {TOKEN}"), 0);
    }

    let mut store = node.read("data/keys.db");
    let field = b"\"sealed_secret\":\"";
    let digit = store
        .windows(field.len())
        .position(|bytes| bytes == field)
        .unwrap()
        + field.len();
    store[digit] = if store[digit] == b'0' { b'1' } else { b'0' };
    node.write("data/keys.db", store);
    node.refuses(&format!("seal rotate {TOKEN}"), "is damaged");
}

#[test]
#[ignore = "needs SoftHSM and python-pkcs11; `make test` runs it"]
fn a_ready_made_key_counts_only_if_it_decrypts_what_it_encrypted() {
    let node = Node::with_files();
    node.picnicd("init", 0);
    make_token(&node);
    let make_key = |may_decrypt: &str| {
        let script = format!(
            "import pkcs11 as p\n\
             s = p.lib('{SOFTHSM}').get_token(token_label='vault').open(user_pin='1234', rw=True)\n\
             for key in list(s.get_objects()): key.destroy()\n\
             s.generate_key(p.KeyType.AES, 256, label='picnicd-seal', store=True, \
             template={{p.Attribute.DECRYPT: {may_decrypt}}})"
        );
        offer_mechanisms(&node, "ALL");
        let mut python = tool("client-python");
        let made = python
            .args(["-c", &script])
            .env("SOFTHSM2_CONF", node.path("softhsm.conf"));
        assert!(made.status().unwrap().success());
        offer_mechanisms(&node, "CKM_AES_GCM,CKM_AES_CBC");
    };
    let add = format!("seal add-token {TOKEN}");
    offer_mechanisms(&node, "CKM_AES_GCM,CKM_AES_CBC");
    node.refuses(&add, "label it picnicd-seal");
    make_key("False");
    node.refuses(&add, "does not both encrypt and decrypt");
    make_key("True");
    node.picnicd(&add, 0);
    node.picnicd(
        &format!("seal remove {} {TOKEN}", slot(&node, "key file")),
        0,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_key_file_is_replaced_under_a_running_server() {
    let node = Node::serving("").await;
    node.write("shares", node.picnicd("seal add-shares", 0));
    let lost = slot(&node, "key file");
    fs::remove_file(node.path("data/seal.key")).unwrap();
    node.picnicd("seal add-key-file data/seal.key --shares shares", 0);
    node.picnicd(&format!("seal remove {lost}"), 0);

    let has_reopened = || {
        let log = node.log();
        log.contains("\"action\":\"Unseal\"") && node.server().get("/readyz").0 == 200
    };
    eventually("the new key file opens it", || has_reopened().then_some(()));
    node.admin().sign("k", "").await.unwrap();
}
