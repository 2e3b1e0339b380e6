//! Import and export.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use picnic_algorithms::{KeyTerms, PrivateKey, UnwrappingKey, WrappingKey};
use picnic_client::{ErrorKind, Grant, KeyOptions, KeyRef};
use rustix::process::Signal;

use crate::harness::{Server, assert_fails, eventually};
use crate::node::{FAST, Node, contents, holds};

#[tokio::test]
async fn only_an_exportable_key_moves_and_it_keeps_its_prehash() {
    let from = Node::serving("").await;
    let to = Node::serving("").await;
    from.picnic(
        &format!("key create moving --algorithm {FAST} --exportable --prehash=sha384"),
        0,
    );
    from.write("to.pem", to.picnic("key wrapping-key", 0));
    assert!(
        from.picnic("key export moving --wrapping-key to.pem --out w", 3)
            .contains("exporter")
    );
    from.admin()
        .add_grant("admin", &Grant::new("exporter", "*"))
        .await
        .unwrap();
    assert!(
        from.picnic("key export k --wrapping-key to.pem --out w", 3)
            .contains("not created exportable")
    );
    from.picnic("key export moving --wrapping-key to.pem --out w", 0);
    assert!(
        from.picnic("key import again w", 2)
            .contains("another server")
    );

    to.write(
        "w",
        format!(
            "\u{feff}From the other site:\r\n{}",
            from.text("w").replace('\n', "\r\n")
        ),
    );
    assert!(
        to.picnic("key import moved w --exportable", 3)
            .contains("never to be exported")
    );
    to.picnic("key import moved w", 0);
    let signature = to
        .admin()
        .sign(KeyRef::from("moved").prehashed(), vec![1; 48])
        .await
        .unwrap()
        .signature;
    from.admin()
        .verify(KeyRef::from("moving").prehashed(), vec![1; 48], signature)
        .await
        .unwrap();
    assert!(!to.admin().get_key("moved").await.unwrap().exportable);

    from.picnic("key rotate moving", 0);
    from.picnic("key export moving --unencrypted --out plain.pem", 0);
    to.write("plain.pem", from.read("plain.pem"));
    to.picnic("key import moved plain.pem --add-version", 0);
    assert_eq!(
        to.picnic("key public moved --key-version 2", 0),
        from.picnic("key public moving", 0)
    );
    assert_eq!(
        from.records()
            .iter()
            .filter(|record| record["action"] == "ExportKey" && record["outcome"] == "OK")
            .count(),
        2
    );
    from.picnic("key disable moving", 0);
    from.picnic("key export moving --unencrypted --out late.pem", 3);
    assert!(!from.path("late.pem").exists());
}

#[tokio::test]
async fn a_bad_wrapped_key_is_named_and_changes_nothing() {
    let server = Server::start(&[]);
    let client = server.client();
    let recipient = WrappingKey::decode(client.wrapping_key().await.unwrap().as_bytes()).unwrap();
    let key = PrivateKey::generate(FAST.parse().unwrap()).unwrap();
    let wrapped = recipient.wrap(&key, KeyTerms::default()).unwrap();
    let mut flipped = picnic_algorithms::pem_contents(wrapped.as_bytes(), "PICNIC WRAPPED KEY")
        .unwrap()
        .to_vec();
    *flipped.last_mut().unwrap() ^= 1;
    for (bytes, cause) in [
        (flipped.clone(), "damaged"),
        (flipped[..100].to_vec(), "damaged"),
        (
            UnwrappingKey::generate()
                .unwrap()
                .wrapping_key()
                .wrap(&key, KeyTerms::default())
                .unwrap()
                .into(),
            "another server",
        ),
        (key.to_pem().as_bytes().to_vec(), "\"PRIVATE KEY\" block"),
        (Vec::new(), "not a wrapped key"),
    ] {
        let error = assert_fails(
            client.import_key("new", bytes, KeyOptions::default()).await,
            ErrorKind::InvalidInput,
            "INVALID_WRAPPED_KEY",
        );
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_fails(
        client.import_key_version("demo", wrapped.clone()).await,
        ErrorKind::InvalidInput,
        "INVALID_REQUEST",
    );
    assert_eq!(
        client
            .list_keys()
            .await
            .unwrap()
            .iter()
            .map(|key| key.latest_version)
            .collect::<Vec<_>>(),
        [1]
    );
    client
        .import_key("new", wrapped, KeyOptions::default())
        .await
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn one_secret_has_one_set_for_life() {
    let node = Node::serving("--min-destruction-delay-seconds 1").await;
    let mut raw = PrivateKey::generate("picnic-l1-fs".parse().unwrap())
        .unwrap()
        .to_raw();
    node.write("fs", &raw);
    raw[0] = 2;
    node.write("ur", &raw);
    node.picnic("key import first fs", 0);
    node.picnicd("seal rotate", 0);
    node.picnic("key rotate k", 0);
    for line in ["key import second fs", "key import second ur"] {
        assert!(
            node.picnic(&format!("--json {line}"), 3)
                .contains("SECRET_REUSED")
        );
    }
    node.admin()
        .schedule_key_destruction("first", Some(Duration::from_secs(1)))
        .await
        .unwrap();
    eventually("it is destroyed", || {
        node.picnic("key show first", 0)
            .contains("destroyed")
            .then_some(())
    });
    node.picnic("key import second ur", 3);
    node.picnic("key import second fs --prehash", 3);
    node.picnic("key import second fs", 0);

    let mut leaky = PrivateKey::generate(FAST.parse().unwrap())
        .unwrap()
        .to_raw();
    leaky[0] = 7;
    node.write("picnic3", &leaky);
    assert!(
        node.picnic("key import third picnic3", 3)
            .contains("gives away the private key")
    );
}

#[tokio::test]
async fn no_byte_of_a_secret_is_in_the_data_directory_a_backup_or_the_logs() {
    let mut node = Node::serving("--log-level debug").await;
    let key = PrivateKey::generate("picnic3-l5-ds".parse().unwrap()).unwrap();
    node.write("needle.pem", &*key.to_pem());
    node.picnic("key import needle needle.pem --exportable", 0);
    node.picnic("key import twice needle.pem", 3);
    node.admin()
        .add_grant("admin", &Grant::new("exporter", "needle"))
        .await
        .unwrap();
    node.picnic("key export needle --unencrypted --out back.pem", 0);
    assert_eq!(node.text("back.pem"), *key.to_pem());
    node.admin()
        .sign("needle", "a confidential message")
        .await
        .unwrap();
    let shares = node.picnicd("seal add-shares", 0);
    node.write("shares", &shares);
    for line in ["seal", "unseal --shares shares", "backup --out backup"] {
        node.picnic(line, 0);
    }
    node.picnicd("seal rotate", 0);

    let mut haystacks = Vec::from_iter(contents(&node.path("data")).into_values());
    haystacks.extend([
        node.read("backup"),
        node.stored().unwrap(),
        node.log().into(),
        node.server().get("/metrics").1.into(),
        node.stop(Signal::TERM).into(),
    ]);
    let is_found = |needle: &[u8]| haystacks.iter().any(|haystack| holds(haystack, needle));
    assert!(is_found(b"needle") && is_found(hex::encode(key.public_key().to_raw()).as_bytes()));
    assert!(
        !is_found(b"confidential")
            && shares
                .lines()
                .all(|share| !is_found(&share.as_bytes()[20..40]))
    );
    assert!(!holds(&node.read("backup"), b"needle"));
    for part in key.to_raw()[1..33].windows(6) {
        let forms = [
            hex::encode(part),
            hex::encode_upper(part),
            BASE64_STANDARD.encode(part),
            format!("{part:?}").trim_matches(['[', ']']).to_owned(),
        ];
        assert!(!is_found(part) && !forms.iter().any(|form| is_found(form.as_bytes())));
    }
}
