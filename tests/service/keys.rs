//! A key's life.

use std::time::{Duration, SystemTime};

use picnic_algorithms::Prehash;
use picnic_client::{ErrorKind, KeyOptions, KeyRef, KeyState};

use crate::harness::{Server, assert_fails, eventually};
use crate::node::{FAST, Node, contents, holds};

fn version(number: u32) -> KeyRef {
    KeyRef::version("k", number)
}

#[tokio::test]
async fn replies_name_the_version_and_version_1_still_verifies_after_rotation() {
    let node = Node::serving("").await;
    let client = node.admin();
    let first = client.sign("k", "x").await.unwrap();
    assert_eq!(client.rotate_key("k").await.unwrap().primary_version, 2);
    let second = client.sign("k", "x").await.unwrap();
    assert_eq!((first.key_version, second.key_version), (1, 2));
    client
        .verify(version(1), "x", first.signature.clone())
        .await
        .unwrap();
    assert_eq!(
        client
            .verify("k", "x", second.signature)
            .await
            .unwrap()
            .key_version,
        Some(2)
    );

    node.write("message", "x");
    node.write("first", &first.signature);
    assert!(
        node.picnic("--json verify --key k message --signature first", 0)
            .contains("\"key_version\":1")
    );
    node.picnic(
        "verify --key k --key-version 2 message --signature first",
        1,
    );

    let key = client.add_key_version("k").await.unwrap();
    assert_eq!((key.primary_version, key.latest_version), (2, 3));
    node.picnic("key set-primary k --key-version 3", 0);
    assert_eq!(client.sign("k", "").await.unwrap().key_version, 3);
    assert_fails(
        client.set_primary_version("k", 4).await,
        ErrorKind::NotFound,
        "KEY_VERSION_NOT_FOUND",
    );
}

#[tokio::test]
async fn every_client_turns_a_wrong_key_message_or_signature_into_an_error() {
    let node = Node::serving("").await;
    let client = node.admin();
    client.create_key("other", FAST).await.unwrap();
    let good = client.sign("k", "message").await.unwrap().signature;
    let mut bad = good.clone();
    bad[500] ^= 1;
    for (key, message, signature, status) in [
        ("k", "message", &good, 0),
        ("other", "message", &good, 1),
        ("k", "massage", &good, 1),
        ("k", "message", &bad, 1),
    ] {
        let verdict = client
            .verify(key, message, signature.clone())
            .await
            .map_err(|error| error.kind());
        assert_eq!(
            verdict.err(),
            (status == 1).then_some(ErrorKind::InvalidSignature)
        );
        node.write("m", message);
        node.write("s", signature);
        node.picnic(&format!("key public {key} --out p"), 0);
        node.picnic(&format!("verify --key {key} m --signature s"), status);
        node.picnic("verify --public-key p m --signature s", status);
    }
}

#[tokio::test]
async fn enabling_a_key_leaves_a_version_that_was_disabled_alone() {
    let node = Node::serving("").await;
    let client = node.admin();
    let signature = client.sign("k", "").await.unwrap().signature;
    for line in [
        "rotate k",
        "disable k --key-version 1",
        "disable k",
        "rotate k",
    ] {
        node.picnic(&format!("key {line}"), 0);
    }
    for number in 0..=3 {
        assert_fails(
            client.sign(version(number), "").await,
            ErrorKind::Refused,
            "KEY_DISABLED",
        );
    }
    node.picnic("key enable k", 0);
    for line in ["destroy k --key-version 1", "cancel-destroy k"] {
        node.picnic(&format!("key {line}"), 0);
    }
    client.sign(version(2), "").await.unwrap();
    assert_fails(
        client.verify(version(1), "", signature.clone()).await,
        ErrorKind::Refused,
        "KEY_DISABLED",
    );
    assert_fails(
        client.set_primary_version("k", 1).await,
        ErrorKind::Refused,
        "KEY_DISABLED",
    );
    client.public_key(version(1)).await.unwrap();
    client.enable_key(version(1)).await.unwrap();
    client.verify(version(1), "", signature).await.unwrap();
}

#[tokio::test]
async fn no_single_call_destroys_a_key_and_cancelling_leaves_it_disabled() {
    let node = Node::serving("").await;
    let client = node.admin();
    let day = Duration::from_hours(24);
    for delay in [
        Duration::ZERO,
        day - Duration::from_secs(1),
        366 * day,
        Duration::MAX,
    ] {
        assert_fails(
            client.schedule_key_destruction("k", Some(delay)).await,
            ErrorKind::InvalidInput,
            "INVALID_REQUEST",
        );
    }
    let signature = client.sign("k", "").await.unwrap().signature;
    for (target, flag) in [(version(0), ""), (version(1), "--key-version 1")] {
        let start = SystemTime::now();
        node.picnic(&format!("key destroy k {flag}"), 0);
        // Asking again brings it no nearer.
        node.picnic(&format!("key destroy k {flag} --after 1d"), 0);
        let due = client.list_key_versions("k").await.unwrap()[0]
            .destroy_time
            .unwrap();
        assert!((start..SystemTime::now()).contains(&(due - 30 * day)));
        assert_fails(
            client.sign("k", "").await,
            ErrorKind::Refused,
            "KEY_DESTRUCTION_SCHEDULED",
        );
        assert_fails(
            client.enable_key(target.clone()).await,
            ErrorKind::Refused,
            "KEY_DESTRUCTION_SCHEDULED",
        );

        node.picnic(&format!("key cancel-destroy k {flag}"), 0);
        assert_fails(
            client.sign("k", "").await,
            ErrorKind::Refused,
            "KEY_DISABLED",
        );
        assert_eq!(
            client.enable_key(target).await.unwrap().state,
            KeyState::Enabled
        );
        client.verify("k", "", signature.clone()).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn destruction_removes_the_material_and_spares_what_was_cancelled() {
    let node = Node::serving("--min-destruction-delay-seconds 1").await;
    let client = node.admin();
    client.create_key("spared", FAST).await.unwrap();
    client
        .schedule_key_destruction("spared", Some(Duration::from_secs(3)))
        .await
        .unwrap();
    client.cancel_key_destruction("spared").await.unwrap();
    // Enough rows to move this one between pages.
    for _ in 0..40 {
        client.rotate_key("k").await.unwrap();
    }
    let sealed = node.sealed_secret("version/k/0000000001").await.unwrap();
    let is_on_disk = || {
        contents(&node.path("data"))
            .into_values()
            .chain(node.stored())
            .any(|file| sealed.chunks_exact(16).any(|part| holds(&file, part)))
    };
    assert!(is_on_disk());

    node.picnic("key destroy k --key-version 1 --after 3s", 0);
    eventually("the secret is gone", || (!is_on_disk()).then_some(()));
    for result in [
        client.enable_key(version(1)).await,
        client.cancel_key_destruction(version(1)).await,
    ] {
        assert_fails(result, ErrorKind::Refused, "KEY_DESTROYED");
    }
    assert_fails(
        client.sign(version(1), "").await,
        ErrorKind::Refused,
        "KEY_DESTROYED",
    );
    assert!(
        node.records()
            .iter()
            .any(|record| record["action"] == "DestroyKeyVersion" && record["key_version"] == 1)
    );
    client.enable_key("spared").await.unwrap();
    for key in ["k", "spared"] {
        client.sign(key, "").await.unwrap();
    }
}

#[tokio::test]
async fn labels_are_text_within_limits_and_select_keys() {
    let server = Server::start(&[]);
    let client = server.client();
    let odd = "\"'; DROP TABLE records; -- é";
    client
        .create_key_with(
            "a-1",
            FAST,
            None,
            KeyOptions::default().label("team", odd).label("old", ""),
        )
        .await
        .unwrap();
    client
        .create_key_with("b-1", FAST, None, KeyOptions::default().label("team", odd))
        .await
        .unwrap();
    let key = client
        .update_key_labels("a-1", &[("new", &"v".repeat(256))], &["old"])
        .await
        .unwrap();
    assert_eq!(Vec::from_iter(key.labels.keys()), ["new", "team"]);
    assert_eq!(
        client.find_keys("", &[("team", odd)]).await.unwrap().len(),
        2
    );
    assert_eq!(
        client.find_keys("a-", &[("team", odd)]).await.unwrap(),
        std::slice::from_ref(&key)
    );

    let names: Vec<_> = (0..63).map(|index| format!("l{index}")).collect();
    let many: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    for bad in [
        &[("a b", "")][..],
        &[("a", "\n")],
        &[("a", &"v".repeat(257))],
        &many,
    ] {
        assert_fails(
            client.update_key_labels("a-1", bad, &[]).await,
            ErrorKind::InvalidInput,
            "INVALID_REQUEST",
        );
    }
    assert_eq!(client.get_key("a-1").await.unwrap(), key);
    assert_eq!(
        client
            .update_key_labels("a-1", &many[1..], &[])
            .await
            .unwrap()
            .labels
            .len(),
        64
    );
}

#[tokio::test]
async fn a_key_takes_digests_or_messages_and_never_both() {
    let server = Server::start(&[]);
    let client = server.client();
    let create = async |algorithm, prehash| {
        client
            .create_key_with("d", algorithm, Some(prehash), KeyOptions::default())
            .await
    };
    for (algorithm, prehash) in [("picnic3-l5-ds", "sha384"), (FAST, "md5")] {
        assert_fails(
            create(algorithm, prehash).await,
            ErrorKind::InvalidInput,
            "INVALID_REQUEST",
        );
    }
    create(FAST, "SHA-256").await.unwrap();
    let plain = KeyRef::from("d");
    let digests = KeyRef::from("d").prehashed();
    let signature = client
        .sign(digests.clone(), vec![7; 32])
        .await
        .unwrap()
        .signature;
    client
        .verify(digests.clone(), vec![7; 32], signature.clone())
        .await
        .unwrap();
    for (key, len) in [
        (plain, 32),
        (digests.clone(), 31),
        (digests, 0),
        (KeyRef::from("demo").prehashed(), 32),
    ] {
        assert_fails(
            client.sign(key.clone(), vec![7; len]).await,
            ErrorKind::InvalidInput,
            "WRONG_INPUT",
        );
        assert_fails(
            client.verify(key, vec![7; len], signature.clone()).await,
            ErrorKind::InvalidInput,
            "WRONG_INPUT",
        );
    }
}

#[tokio::test]
async fn a_file_larger_than_the_memory_allowed_is_signed_and_verified_offline() {
    const LEN: usize = 200 << 20;
    let node = Node::serving("").await;
    std::fs::File::create(node.path("large"))
        .unwrap()
        .set_len(LEN as u64)
        .unwrap();
    node.picnic(&format!("key create big --algorithm {FAST} --prehash"), 0);
    node.picnic("key public big --out big.pem", 0);
    node.picnic("key public big --format der --out big.der", 0);
    assert!(
        node.picnic("sign --key k large --out s", 2)
            .contains("--prehash")
    );
    for line in [
        "sign --key big large --out s",
        "verify --key big large --signature s",
        "verify --public-key big.pem large --signature s",
        "verify --public-key big.der --prehash sha512 large --signature s",
    ] {
        let picnic = node.command("picnic", line);
        let mut limited = std::process::Command::new("bash");
        limited
            .args(["-c", "ulimit -d 65536 && exec \"$@\"", "-"])
            .arg(picnic.get_program())
            .args(picnic.get_args());
        limited
            .envs(
                picnic
                    .get_envs()
                    .map(|(name, value)| (name, value.unwrap())),
            )
            .current_dir(node.path(""));
        let output = limited.output().unwrap();
        assert!(
            output.status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    let mut hasher = Prehash::Sha512.hasher();
    (0..LEN >> 20).for_each(|_| hasher.update(&vec![0; 1 << 20]));
    node.admin()
        .verify(
            KeyRef::from("big").prehashed(),
            hasher.finish(),
            node.read("s"),
        )
        .await
        .unwrap();
    node.picnic("verify --public-key big.pem big.pem --signature s", 1);
    assert!(
        node.picnic("audit find --key big --message large", 0)
            .contains("admin")
    );
}
