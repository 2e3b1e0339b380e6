//! A key's life.

use jiff::SignedDuration;
use picnic_algorithms::{Algorithm, Prehash};

use super::assert_fails;
use super::caller::Caller;
use super::server::{DAY, MAX_MESSAGE_BYTES};
use crate::keys::{self, KeyFilter, KeySpec, KeyState, Labels};
use crate::pages::PageRequest;
use crate::reason::ErrorReason::*;
use crate::signing::{Input, VerifyRequest};

const SECOND: SignedDuration = SignedDuration::from_secs(1);

#[tokio::test(flavor = "multi_thread")]
async fn enabling_a_key_leaves_a_version_that_was_disabled_alone() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let manage = admin.on("k");
    let signature = admin.sign("k").await.unwrap().bytes;
    let verify_first = async || {
        let request = VerifyRequest {
            signature: signature.clone().into(),
            ..VerifyRequest::default()
        };
        admin
            .server
            .signer
            .verify(&admin.on("k"), Some(1), request)
            .await
    };
    admin.rotate_key("k").await;
    keys::disable(&manage, Some(1)).await.unwrap();
    keys::disable(&manage, None).await.unwrap();
    admin.rotate_key("k").await;
    for number in [None, Some(1), Some(2), Some(3)] {
        assert_fails(admin.sign_with_version("k", number).await, KeyDisabled);
    }

    keys::enable(&manage, None).await.unwrap();
    admin
        .server
        .keys
        .schedule_destruction(&manage, Some(1), None)
        .await
        .unwrap();
    keys::cancel_destruction(&manage, None).await.unwrap();
    admin.sign_with_version("k", Some(2)).await.unwrap();
    assert_fails(verify_first().await, KeyDisabled);
    assert_fails(keys::set_primary(&manage, 1).await, KeyDisabled);
    keys::public_key(&admin.on("k"), Some(1)).unwrap();

    keys::enable(&manage, Some(1)).await.unwrap();
    assert!(verify_first().await.unwrap().is_valid);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_single_call_destroys_a_key_and_cancelling_leaves_it_disabled() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let manage = admin.on("k");
    let schedule = |number, delay| {
        admin
            .server
            .keys
            .schedule_destruction(&manage, number, delay)
    };
    for delay in [
        SignedDuration::ZERO,
        DAY - SECOND,
        DAY * 365 + SECOND,
        SignedDuration::MAX,
    ] {
        assert_fails(schedule(None, Some(delay)).await, InvalidRequest);
    }
    for number in [None, Some(1)] {
        schedule(number, None).await.unwrap();
        // Asking again brings it no nearer.
        schedule(number, Some(DAY)).await.unwrap();
        admin.server.advance_clock(DAY * 30 - SECOND);
        admin.server.destroy_due().await;
        assert_fails(admin.sign("k").await, KeyDestructionScheduled);
        assert_fails(keys::enable(&manage, number).await, KeyDestructionScheduled);

        keys::cancel_destruction(&manage, number).await.unwrap();
        admin.server.advance_clock(DAY);
        admin.server.destroy_due().await;
        assert_fails(admin.sign("k").await, KeyDisabled);
        assert_eq!(
            keys::enable(&manage, number).await.unwrap().state,
            KeyState::Enabled
        );
        admin.sign("k").await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_destroyed_key_never_comes_back() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let backup = admin.server.backup().await;
    admin.destroy_key("k").await;
    admin.server.merge(&backup).await.unwrap();
    let manage = admin.on("k");
    assert_fails(admin.sign("k").await, KeyDestroyed);
    assert_fails(keys::enable(&manage, None).await, KeyDestroyed);
    assert_fails(keys::cancel_destruction(&manage, None).await, KeyDestroyed);
    assert_fails(keys::set_primary(&manage, 1).await, KeyDestroyed);
}

#[tokio::test(flavor = "multi_thread")]
async fn labels_are_within_limits_and_select_keys() {
    let admin = Caller::on_new_server().await;
    let label = |name: &str, value: &str| Labels::from([(name.to_owned(), value.to_owned())]);
    for (name, team) in [("a-1", "red"), ("a-2", "blue"), ("b-1", "red")] {
        admin.create_key(name).await;
        keys::update_labels(&admin.on(name), label("team", team), Vec::new())
            .await
            .unwrap();
    }
    for (prefix, expected) in [("", &["a-1", "b-1"][..]), ("a-", &["a-1"])] {
        let filter = KeyFilter {
            prefix: prefix.to_owned(),
            labels: label("team", "red"),
        };
        let proof = admin.call().authorize_server().unwrap();
        let found = keys::list(&proof, filter, PageRequest::default())
            .await
            .unwrap()
            .items;
        assert_eq!(
            Vec::from_iter(found.iter().map(|key| key.name.as_str())),
            expected
        );
    }

    let manage = admin.on("a-1");
    let many = Labels::from_iter((0..64).map(|number| (format!("l{number}"), "v".repeat(256))));
    for bad in [
        label("a b", ""),
        label("a", "\n"),
        label("a", &"v".repeat(257)),
        many.clone(),
    ] {
        assert_fails(
            keys::update_labels(&manage, bad, Vec::new()).await,
            InvalidRequest,
        );
    }
    assert_eq!(
        keys::get(&admin.on("a-1")).unwrap().key.labels,
        label("team", "red")
    );
    let updated = keys::update_labels(&manage, many.clone(), vec!["team".to_owned()]).await;
    assert_eq!(updated.unwrap().key.labels, many);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_takes_digests_or_messages_and_never_both() {
    let admin = Caller::on_new_server().await;
    let create = async |algorithm, prehash| {
        let spec = KeySpec {
            algorithm,
            prehash: Some(prehash),
            exportable: false,
            labels: Labels::new(),
        };
        admin.server.keys.create(&admin.on("digests"), spec).await
    };
    assert_fails(
        create(Algorithm::MlDsa87, Prehash::Sha384).await,
        InvalidRequest,
    );
    assert_fails(
        create("picnic3-l1".parse().unwrap(), Prehash::Sha512).await,
        InsecureAlgorithm,
    );
    create(Algorithm::Ed25519, Prehash::Sha256).await.unwrap();
    admin.create_key("messages").await;

    let signer = &admin.server.signer;
    let input = |message, digest| Input {
        preimage: Default::default(),
        message: vec![7; message].into(),
        digest: vec![7; digest].into(),
    };
    for (key, message, digest, refusal) in [
        ("digests", 0, 32, None),
        ("digests", 32, 0, Some(WrongInput)),
        ("digests", 1, 32, Some(WrongInput)),
        ("digests", 0, 31, Some(WrongInput)),
        ("digests", 0, 0, Some(WrongInput)),
        ("messages", MAX_MESSAGE_BYTES, 0, None),
        ("messages", MAX_MESSAGE_BYTES + 1, 0, Some(MessageTooLarge)),
        ("messages", 0, 32, Some(WrongInput)),
    ] {
        let signed = signer
            .sign(&admin.on(key), None, input(message, digest))
            .await;
        let request = VerifyRequest {
            input: input(message, digest),
            ..VerifyRequest::default()
        };
        let verified = signer.verify(&admin.on(key), None, request).await;
        for error in [signed.err(), verified.err()] {
            assert_eq!(
                error.map(|error| error.reason),
                refusal,
                "{key} {message} {digest}"
            );
        }
    }
}
