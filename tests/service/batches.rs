//! `BatchSign` and `BatchVerify`.

use picnic_algorithms::Algorithm;
use picnic_client::{ErrorKind, KeyRef, Signatory};

use picnic_proto::v1::signer_service_client::SignerServiceClient;
use picnic_proto::v1::{BatchSignRequest, SignRequest};
use tonic::transport::Channel;

use crate::harness::{Server, assert_fails};

#[tokio::test]
async fn one_bad_item_in_a_hundred_fails_alone() {
    let server = Server::start(&[]);
    let client = server.client();
    let items = (0..100).map(|index| {
        (
            if index == 41 { "absent" } else { "demo" },
            index.to_string(),
        )
    });
    let mut signed = client.sign_batch(items).await.unwrap();
    assert_fails(signed[41].clone(), ErrorKind::NotFound, "KEY_NOT_FOUND");

    signed[41] = signed[40].clone();
    let items = (0..).zip(signed).map(|(index, signed)| {
        (
            if index == 7 { "" } else { "demo" },
            index.to_string(),
            signed.unwrap().signature,
        )
    });
    assert_eq!(
        client
            .verify_batch(items.clone().take(7))
            .await
            .unwrap()
            .len(),
        7
    );
    let error = client
        .verify_batch(items.clone().skip(8))
        .await
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidSignature && error.to_string().starts_with("item 33: ")
    );
    let verified = client.verify_each(items).await.unwrap();
    let failures = verified
        .iter()
        .enumerate()
        .filter_map(|(index, result)| Some((index, result.as_ref().err()?.kind())));
    assert_eq!(
        failures.collect::<Vec<_>>(),
        [
            (7, ErrorKind::InvalidInput),
            (41, ErrorKind::InvalidSignature)
        ]
    );
}

/// The queue holds fewer items than the batch, which must not refuse itself.
#[tokio::test]
async fn a_batch_may_reach_the_limit_but_not_pass_it() {
    let server = Server::start(&["--max-queue-items", "10"]);
    let client = server.client();
    let items = |count| std::iter::repeat_n(("demo", ""), count);
    assert_eq!(client.sign_batch(items(0)).await.unwrap().len(), 0);
    assert_eq!(
        client
            .sign_batch(items(1000))
            .await
            .unwrap()
            .iter()
            .flatten()
            .count(),
        1000
    );
    assert_fails(
        client.sign_batch(items(1001)).await,
        ErrorKind::InvalidInput,
        "BATCH_TOO_LARGE",
    );
    let checks = std::iter::repeat_n(("demo", "", ""), 1001);
    assert_fails(
        client.verify_each(checks).await,
        ErrorKind::InvalidInput,
        "BATCH_TOO_LARGE",
    );
    assert!(server.metric("picnic_batch_size_count") < 1000.0);
    assert_eq!(server.metric("picnic_batch_size_sum"), 1000.0);
}

#[tokio::test]
async fn any_version_works_in_a_batch_but_not_with_a_version_or_a_public_key() {
    let server = Server::start(&["--verify-signatures", "all"]);
    let client = server.client();
    let signature = client.sign("demo", "").await.unwrap().signature;
    let public_key = client.public_key("demo").await.unwrap().der;
    client.rotate_key("demo").await.unwrap();
    let signers = [
        Signatory::from("demo"),
        Signatory::from(KeyRef::version("demo", 1)),
        Signatory::public_key(public_key),
    ];
    let items = signers.map(|signer| (signer.any_version(), "", signature.clone()));
    let mut results = client.verify_each(items).await.unwrap();
    assert_eq!(results.remove(0).unwrap().key_version, Some(1));
    for result in results {
        assert_fails(result, ErrorKind::InvalidInput, "INVALID_REQUEST");
    }
    // The signature was verified too, but not for a caller.
    assert_eq!(server.metric("picnic_verifications_total"), 1.0);
    let checks = "picnic_batch_size_sum{algorithm=\"picnic3-l1-ds\",operation=\"verify\"";
    assert_eq!(server.metric(checks), 3.0);
}

#[tokio::test]
async fn the_largest_signatures_get_through_past_a_clients_default_cap() {
    let server = Server::start(&[]);
    let client = server.client();
    let signing = Algorithm::all().filter(|algorithm| !algorithm.is_insecure());
    let largest = signing
        .max_by_key(|algorithm| algorithm.max_signature_bytes())
        .unwrap();
    client.create_key("large", largest.name()).await.unwrap();
    let count = (5 << 20) / largest.max_signature_bytes();
    let signed = client
        .sign_batch(std::iter::repeat_n(("large", "x"), count))
        .await
        .unwrap();
    let signatures: Vec<_> = signed
        .into_iter()
        .map(|signed| signed.unwrap().signature)
        .collect();
    assert!(signatures.concat().len() > 4 << 20);
    let verified = client
        .verify_each(
            signatures
                .into_iter()
                .map(|signature| ("large", "x", signature)),
        )
        .await;
    assert_eq!(verified.unwrap().iter().flatten().count(), count);
}

#[tokio::test]
async fn a_flood_of_empty_items_is_refused_before_it_is_decoded() {
    let server = Server::start(&[]);
    let before = server.peak_memory_mib();
    let checks = std::iter::repeat_n(("", "", ""), 1_000_000);
    assert_fails(
        server.client().verify_each(checks).await,
        ErrorKind::InvalidInput,
        "BATCH_TOO_LARGE",
    );
    assert!(server.peak_memory_mib() < before + 40);
}

#[tokio::test]
async fn a_caller_that_stops_reading_holds_up_nobody_else() {
    let server = Server::start(&[]);
    let mut unread = Vec::new();
    for signed in 1..8 {
        let endpoint = Channel::from_shared(format!("http://{}", server.address)).unwrap();
        let mut signer =
            SignerServiceClient::new(endpoint.initial_stream_window_size(16_384).connect_lazy());
        let keys = (0..1000).map(|index| if index < signed { "demo" } else { "absent" });
        let requests = keys
            .map(|key| SignRequest {
                key: key.into(),
                ..Default::default()
            })
            .collect();
        unread.push(
            signer
                .batch_sign(BatchSignRequest { requests })
                .await
                .unwrap(),
        );
        for round in 0..5 {
            server
                .client()
                .create_key(&format!("key-{signed}-{round}"), "picnic3-l1-ds")
                .await
                .unwrap();
        }
    }
}
