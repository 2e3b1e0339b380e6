//! RSA keys.

#[path = "../../../../engine/algorithms/tests/support/keys.rs"]
mod keys;

use picnic_algorithms::{Algorithm, KeyTerms, Prehash, PrivateKey};

use super::assert_fails;
use super::caller::{CaOptions, Caller};
use crate::reason::ErrorReason::*;
use crate::signing::VerifyRequest;

fn key(name: &str) -> PrivateKey {
    keys::key_of(name.parse().unwrap())
}

async fn with_key(name: &str) -> Caller {
    let admin = Caller::on_new_server().await;
    let wrapped = admin.wrap(&key(name), KeyTerms::default());
    admin.import_key("k", wrapped).await.unwrap();
    admin
}

#[tokio::test(flavor = "multi_thread")]
async fn one_modulus_serves_one_padding_and_one_hash() {
    let admin = with_key("rsa-pkcs1-2048").await;
    let import = |name, prehash| {
        admin.import_key(
            "again",
            admin.wrap(&key(name), KeyTerms::new(prehash, true)),
        )
    };
    assert_fails(import("rsa-pkcs1-2048", None).await, SecretReused);
    admin.destroy_key("k").await;
    assert_fails(import("rsa-pss-2048", None).await, SecretReused);
    let digests = Some(Prehash::Sha256);
    assert_fails(import("rsa-pkcs1-2048", digests).await, SecretReused);
    import("rsa-pkcs1-2048", None).await.unwrap();

    // Every RSA key starts with much the same bytes, which must not pass for one secret.
    let other = PrivateKey::generate("rsa-pkcs1-2048".parse().unwrap()).unwrap();
    let wrapped = admin.wrap(&other, KeyTerms::default());
    admin.import_key("other", wrapped).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_public_key_is_tried_with_both_paddings_unless_one_is_named() {
    let admin = with_key("rsa-pss-2048").await;
    let signature = admin.sign("k").await.unwrap().bytes;
    let public = key("rsa-pss-2048").public_key();
    let verify = async |algorithm: Option<Algorithm>| {
        let request = VerifyRequest {
            signature: signature.clone().into(),
            algorithm,
            ..VerifyRequest::default()
        };
        let proof = admin.call().authorize_server().unwrap();
        let verified =
            (admin.server.signer).verify_with_public_key(&proof, public.to_der().into(), request);
        let verified = verified.await.unwrap();
        (verified.is_valid, verified.algorithm.name())
    };
    assert_eq!(verify(None).await, (true, "rsa-pss-2048"));
    let named = "rsa-pkcs1-2048";
    assert_eq!(verify(named.parse().ok()).await, (false, named));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_signs_with_the_padding_of_its_key() {
    for (name, expected) in [
        ("rsa-pkcs1-2048", "sha256WithRSAEncryption"),
        ("rsa-pss-2048", "RSASSA-PSS"),
    ] {
        let admin = with_key(name).await;
        let options = CaOptions {
            key: Some("k"),
            ..CaOptions::default()
        };
        admin.create_ca("root", options).await.unwrap();
        let child = admin.create_child("child", "root").await;
        admin.renew("root").await.unwrap();
        let root = admin.chain("root").remove(0);
        assert_eq!(root.key.to_string(), "rsa-2048");
        for certificate in [&root, &child] {
            assert_eq!(certificate.signature_algorithm.to_string(), expected);
            certificate.verify_issued_by(&root).unwrap();
        }
    }
}
