//! Single calls, through the Rust client.

use picnic_algorithms::{Algorithm, Engine, PublicKey, Tier};
use picnic_client::{ErrorKind, KeyRef, Signatory};
use picnic_proto::v1::key_service_client::KeyServiceClient;
use picnic_proto::v1::signer_service_client::SignerServiceClient;
use picnic_proto::v1::{ListKeysRequest, VerifyRequest, verify_request};
use tonic::Code;
use tonic_types::StatusExt;

use crate::harness::{Server, assert_fails, insecure_signature};

#[tokio::test]
async fn every_algorithm_signs_and_verifies_on_every_tier() {
    for tier in [Tier::Portable, Tier::Avx2, Tier::Avx512, Tier::Avx512Gfni] {
        if !tier.is_available() {
            let data = tempfile::tempdir().unwrap();
            let logs = Server::start_in(data.path(), &["--cpu-tier", tier.name()])
                .err()
                .unwrap();
            assert!(
                logs.contains(&format!("cannot run the {tier} tier")),
                "{logs}"
            );
            continue;
        }
        let server = Server::start(&["--cpu-tier", tier.name()]);
        assert_eq!(
            server.metric(&format!("picnic_cpu_tier_info{{tier=\"{tier}\"}}")),
            1.0
        );
        let client = server.client();
        let algorithms = client.capabilities().await.unwrap().algorithms;
        assert!(
            algorithms
                .iter()
                .map(|info| &*info.name)
                .eq(Algorithm::all().map(Algorithm::name))
        );
        for info in algorithms.iter().filter(|info| info.can_sign) {
            let name = &info.name;
            // RSA does not depend on the tier, and its keys take long to generate.
            if name.starts_with("rsa-") && tier != Engine::best().tier() {
                continue;
            }
            client
                .create_key(name, &name.to_uppercase().replace('-', "_"))
                .await
                .unwrap();
            let public = client.public_key(name).await.unwrap();
            assert_eq!(public.raw.len(), info.public_key_bytes);
            for message in ["", "hello"] {
                let signed = client.sign(name, message).await.unwrap();
                assert_eq!((signed.key_version, &signed.algorithm), (1, name));
                assert!(signed.signature.len() <= info.max_signature_bytes);
                let verified = client
                    .verify(name, message, signed.signature.clone())
                    .await
                    .unwrap();
                assert_eq!(verified.key_version, Some(1));
                let offline = PublicKey::decode(&public.der, name.parse().ok()).unwrap();
                assert!(Engine::best().verify(&offline, message.as_bytes(), &signed.signature));
            }
        }
    }
}

#[tokio::test]
async fn a_public_key_verifies_in_any_form() {
    let server = Server::start(&[]);
    let client = server.client();
    let signature = client.sign("demo", "hello").await.unwrap().signature;
    assert_ne!(
        client.sign("demo", "hello").await.unwrap().signature,
        signature
    );
    let public = client.public_key("demo").await.unwrap();
    let padded = format!("{}\n{}", "notes ".repeat(2000), public.pem);
    for form in [
        public.pem.into_bytes(),
        public.der,
        public.raw,
        padded.into_bytes(),
    ] {
        let verified = client
            .verify(Signatory::public_key(form), "hello", signature.clone())
            .await
            .unwrap();
        assert_eq!(
            (verified.key_version, &*verified.algorithm),
            (None, "picnic3-l1-ds")
        );
    }
}

#[tokio::test]
async fn a_wrong_or_malformed_signature_is_a_verdict_and_not_an_error() {
    let server = Server::start(&[]);
    let client = server.client();
    client.create_key("other", "picnic3-l1-ds").await.unwrap();
    let good = client.sign("demo", "hello").await.unwrap().signature;
    for (key, message, signature) in [
        ("other", "hello", good.clone()),
        ("demo", "hullo", good.clone()),
        ("demo", "hello", good[1..].to_vec()),
        ("demo", "hello", [&good[..], &[0]].concat()),
        ("demo", "hello", Vec::new()),
        ("demo", "hello", vec![0xff; 5 << 20]),
    ] {
        let signer = Some(verify_request::Signer::Key(key.into()));
        let request = VerifyRequest {
            signer,
            message: message.into(),
            signature: signature.clone().into(),
            ..Default::default()
        };
        assert!(
            !SignerServiceClient::new(server.channel())
                .verify(request)
                .await
                .unwrap()
                .get_ref()
                .valid
        );
        assert_eq!(
            client
                .verify(key, message, signature)
                .await
                .unwrap_err()
                .kind(),
            ErrorKind::InvalidSignature
        );
    }
}

#[tokio::test]
async fn each_kind_of_bad_input_has_its_own_error() {
    use ErrorKind::{AlreadyExists, InvalidInput, NotFound};
    let server = Server::start(&[]);
    let client = server.client();

    assert_fails(client.sign("absent", "").await, NotFound, "KEY_NOT_FOUND");
    assert_fails(client.get_key("Demo").await, NotFound, "KEY_NOT_FOUND");
    assert_fails(
        client.sign(KeyRef::version("demo", 2), "").await,
        NotFound,
        "KEY_VERSION_NOT_FOUND",
    );
    for name in [
        "",
        "a b",
        "../x",
        "-x",
        "x'; DROP TABLE keys; --",
        "é",
        "x\n",
        "x\0",
        &"x".repeat(129),
    ] {
        assert_fails(
            client.create_key(name, "picnic3-l1-ds").await,
            InvalidInput,
            "INVALID_KEY_NAME",
        );
        assert_fails(
            client.sign(name, "").await,
            InvalidInput,
            "INVALID_KEY_NAME",
        );
    }
    client
        .create_key(&"x".repeat(128), "picnic3-l1-ds")
        .await
        .unwrap();

    let before = client.public_key("demo").await.unwrap();
    assert_fails(
        client.create_key("demo", "picnic3-l3-ds").await,
        AlreadyExists,
        "KEY_ALREADY_EXISTS",
    );
    assert_eq!(client.public_key("demo").await.unwrap(), before);
    for algorithm in ["", "rsa", &"é".repeat(100_000)] {
        let error = assert_fails(
            client.create_key("new", algorithm).await,
            InvalidInput,
            "UNKNOWN_ALGORITHM",
        );
        assert!(error.to_string().contains("picnic3-l1-ds"));
    }
    for bytes in [&b""[..], b"junk", &before.raw[..34], &before.der[..40]] {
        let signer = Signatory::public_key(bytes.to_vec());
        assert_fails(
            client.verify(signer, "", "").await,
            InvalidInput,
            "INVALID_PUBLIC_KEY",
        );
    }
    let mismatch = Signatory::from("demo").algorithm("picnic3-l3-ds");
    assert_fails(
        client.verify(mismatch, "", "").await,
        InvalidInput,
        "INVALID_REQUEST",
    );

    let status = SignerServiceClient::new(server.channel())
        .verify(VerifyRequest::default())
        .await
        .unwrap_err();
    let info = status.get_details_error_info().unwrap();
    assert_eq!(
        (status.code(), &*info.reason, &*info.domain),
        (Code::InvalidArgument, "INVALID_REQUEST", "picnicd")
    );
}

#[tokio::test]
async fn sets_that_leak_get_no_key_and_verify_only_on_request() {
    let server = Server::start(&[]);
    let client = server.client();
    for algorithm in Algorithm::all().filter(|algorithm| algorithm.is_insecure()) {
        let error = assert_fails(
            client.create_key("leaky", algorithm.name()).await,
            ErrorKind::Refused,
            "INSECURE_ALGORITHM",
        );
        let repaired = format!("picnic3-{}-ds", &algorithm.name()[8..]);
        assert!(
            error.to_string().contains(&repaired) && error.to_string().contains("private key"),
            "{error}"
        );
    }
    assert_eq!(client.list_keys().await.unwrap().len(), 1);

    let (key, signature) = insecure_signature("picnic3-l1", "picnic3-l1-ds", b"hello");
    let signer = Signatory::public_key(key.to_der());
    assert_fails(
        client
            .verify(signer.clone(), "hello", signature.clone())
            .await,
        ErrorKind::Refused,
        "INSECURE_ALGORITHM",
    );
    client
        .verify(signer.allow_insecure(true), "hello", signature)
        .await
        .unwrap();

    let (key, signature) = insecure_signature("picnic2-l3", "picnic-l3-fs", b"hello");
    let signer = Signatory::public_key(key.to_raw()).allow_insecure(true);
    let as_picnic3 = client
        .verify(signer.clone(), "hello", signature.clone())
        .await;
    assert_eq!(as_picnic3.unwrap_err().kind(), ErrorKind::InvalidSignature);
    let verified = client
        .verify(signer.algorithm("picnic2-l3"), "hello", signature)
        .await
        .unwrap();
    assert_eq!(verified.algorithm, "picnic2-l3");
}

#[tokio::test]
async fn a_message_may_reach_the_limit_but_not_pass_it() {
    let server = Server::start(&[]);
    let client = server.client();
    let limits = client.capabilities().await.unwrap();
    assert_eq!(
        (limits.max_message_bytes, limits.max_batch_items),
        (16 << 20, 1000)
    );

    let message = bytes::Bytes::from(vec![7; limits.max_message_bytes + 1]);
    let signature = client
        .sign("demo", message.slice(1..))
        .await
        .unwrap()
        .signature;
    client
        .verify("demo", message.slice(1..), signature.clone())
        .await
        .unwrap();
    assert_fails(
        client.sign("demo", message.clone()).await,
        ErrorKind::InvalidInput,
        "MESSAGE_TOO_LARGE",
    );
    assert_fails(
        client.verify("demo", message, signature).await,
        ErrorKind::InvalidInput,
        "MESSAGE_TOO_LARGE",
    );
}

#[tokio::test]
async fn a_request_may_reach_the_limit_but_not_pass_it() {
    let server = Server::start(&[
        "--max-message-bytes",
        "10",
        "--max-request-bytes",
        "1000000",
    ]);
    let client = server.client();
    // The key takes 6 bytes, and the message's tag and length 4.
    assert_fails(
        client.sign("demo", vec![0; 999_990]).await,
        ErrorKind::InvalidInput,
        "MESSAGE_TOO_LARGE",
    );
    for len in [999_991, 30 << 20] {
        assert_fails(
            client.sign("demo", vec![0; len]).await,
            ErrorKind::InvalidInput,
            "REQUEST_TOO_LARGE",
        );
    }
    client.sign("demo", vec![0; 10]).await.unwrap();
}

#[tokio::test]
async fn keys_are_listed_in_pages() {
    let server = Server::start(&[]);
    let client = server.client();
    for name in ["c", "a", "b.1"] {
        let created = client.create_key(name, "picnic3-l3-ds").await.unwrap();
        assert_eq!(client.get_key(name).await.unwrap(), created);
    }
    let mut keys = KeyServiceClient::new(server.channel());
    let mut page = async |page_token| {
        keys.list_keys(ListKeysRequest {
            page_size: 2,
            page_token,
            ..Default::default()
        })
        .await
    };
    let first = page(String::new()).await.unwrap().into_inner();
    let second = page(first.next_page_token).await.unwrap().into_inner();
    assert!(
        first
            .keys
            .iter()
            .chain(&second.keys)
            .map(|key| &key.name)
            .eq(["a", "b.1", "c", "demo"])
    );
    assert_eq!(second.next_page_token, "");
    assert_eq!(
        page("made up".into()).await.unwrap_err().code(),
        Code::InvalidArgument
    );
}
