//! Keys that leave and enter, and the limits that go with them.

use bytes::Bytes;
use hmac::Mac;
use picnic_algorithms::{Algorithm, KeyTerms, Prehash, PrivateKey};
use picnic_store::Draft;

use super::assert_fails;
use super::caller::{CaOptions, Caller};
use super::external_ca::{ExternalCa, new_key};
use crate::error::ApiError;
use crate::keys::{self, FingerprintKey, ImportTarget, KeyInfo, Labels, SecretUse};
use crate::reason::ErrorReason::*;

async fn export(
    from: &Caller,
    name: &str,
    to: &Caller,
    exportable: bool,
) -> Result<Bytes, ApiError> {
    let recipient = keys::wrapping_key(&to.call().authorize_server()?)?.to_pem();
    let exported = keys::export(&from.on(name), None, recipient.as_bytes(), exportable).await?;
    Ok(exported.wrapped.into())
}

async fn import_exportable(to: &Caller, name: &str, wrapped: Bytes) -> Result<KeyInfo, ApiError> {
    let target = ImportTarget::NewKey {
        exportable: true,
        labels: Labels::new(),
    };
    to.server.keys.import(&to.on(name), wrapped, target).await
}

async fn add_version(to: &Caller, name: &str, wrapped: Bytes) -> Result<KeyInfo, ApiError> {
    to.server
        .keys
        .import(&to.on(name), wrapped, ImportTarget::NewVersion)
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_leaves_only_if_it_is_exportable_and_enabled() {
    let from = Caller::on_new_server().await;
    let to = Caller::on_new_server().await;
    from.create_key("k").await;
    let wrapped = export(&from, "k", &to, false).await.unwrap();
    assert_fails(
        from.import_key("back", wrapped.clone()).await,
        InvalidWrappedKey,
    );
    assert_fails(
        import_exportable(&to, "k", wrapped.clone()).await,
        KeyNotExportable,
    );
    to.import_key("k", wrapped).await.unwrap();
    to.sign("k").await.unwrap();
    assert_fails(export(&to, "k", &from, false).await, KeyNotExportable);
    assert_fails(
        to.import_key("k", to.wrap(&new_key(), KeyTerms::default()))
            .await,
        KeyAlreadyExists,
    );

    keys::disable(&from.on("k"), None).await.unwrap();
    assert_fails(export(&from, "k", &to, false).await, KeyDisabled);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_version_must_have_the_algorithm_and_prehash_of_its_key() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let other = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    for (key, prehash) in [(other, None), (new_key(), Some(Prehash::Sha512))] {
        let wrapped = admin.wrap(&key, KeyTerms::new(prehash, true));
        assert_fails(add_version(&admin, "k", wrapped).await, InvalidRequest);
    }
    let wrapped = admin.wrap(&new_key(), KeyTerms::new(None, true));
    let key = add_version(&admin, "k", wrapped).await.unwrap().key;
    assert_eq!((key.primary, key.latest), (1, 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cas_key_signs_only_for_a_ca_wherever_it_is_imported() {
    let first = Caller::on_new_server().await;
    let second = Caller::on_new_server().await;
    let third = Caller::on_new_server().await;
    let exportable = CaOptions {
        exportable: true,
        ..CaOptions::default()
    };
    first.create_ca("root", exportable).await.unwrap();

    let wrapped = export(&first, "root", &second, true).await.unwrap();
    second.create_key("plain").await;
    assert_fails(
        add_version(&second, "plain", wrapped.clone()).await,
        KeyReservedForCa,
    );
    import_exportable(&second, "moved", wrapped).await.unwrap();
    assert_fails(second.sign("moved").await, KeyReservedForCa);

    let wrapped = export(&second, "moved", &third, false).await.unwrap();
    third.import_key("moved", wrapped).await.unwrap();
    assert_fails(third.sign("moved").await, KeyReservedForCa);
    let adopting = CaOptions {
        key: Some("moved"),
        ..CaOptions::default()
    };
    third.create_ca("next", adopting).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cas_key_that_was_destroyed_comes_back_only_for_a_ca() {
    let admin = Caller::on_new_server().await;
    let root = ExternalCa::root("Root");
    admin
        .import_ca("root", Some(&root.key), &[&root.certificate])
        .await
        .unwrap();
    admin.destroy_key("root").await;
    admin
        .import_key("again", admin.wrap(&root.key, KeyTerms::default()))
        .await
        .unwrap();
    assert_fails(admin.sign("again").await, KeyReservedForCa);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_secret_serves_one_algorithm() {
    let picnic = PrivateKey::generate("picnic-l5-fs".parse().unwrap()).unwrap();
    let secret = &picnic.to_raw()[1..33];
    let standard = |algorithm, raw| PrivateKey::from_raw(algorithm, raw).unwrap();
    let padded = [secret, &[0; 16]].concat();
    let widened = [&[0; 16], secret].concat();
    let keys = [
        picnic,
        standard(Algorithm::Ed25519, secret),
        standard(Algorithm::EcdsaP256, secret),
        standard(Algorithm::MlDsa44, secret),
        standard(Algorithm::MlDsa87, secret),
        standard(Algorithm::EcdsaP384, &padded),
        standard(Algorithm::EcdsaP384, &widened),
    ];
    for first in &keys {
        let admin = Caller::on_new_server().await;
        let import = |name, key| admin.import_key(name, admin.wrap(key, KeyTerms::default()));
        import("first", first).await.unwrap();
        for second in &keys {
            assert_fails(import("second", second).await, SecretReused);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_destroyed_secret_comes_back_only_as_what_it_was() {
    let admin = Caller::on_new_server().await;
    let key = new_key();
    let other = PrivateKey::from_raw(Algorithm::MlDsa65, &key.to_raw()).unwrap();
    let import =
        |name, key, prehash| admin.import_key(name, admin.wrap(key, KeyTerms::new(prehash, false)));
    import("first", &key, None).await.unwrap();
    admin.destroy_key("first").await;
    assert_fails(import("second", &other, None).await, SecretReused);
    assert_fails(
        import("second", &key, Some(Prehash::Sha512)).await,
        SecretReused,
    );
    import("second", &key, None).await.unwrap();
    admin.sign("second").await.unwrap();
    assert_fails(import("third", &key, None).await, SecretReused);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exported_secret_cannot_return_under_a_second_name() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let wrapped = export(&admin, "k", &admin, false).await.unwrap();
    assert_fails(admin.import_key("twin", wrapped).await, SecretReused);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_that_an_earlier_release_stored_serves_one_algorithm_too() {
    let admin = Caller::on_new_server().await;
    let key = new_key();
    admin
        .import_key("first", admin.wrap(&key, KeyTerms::default()))
        .await
        .unwrap();
    // That release noted a standard key only by its public key.
    let forget_prefix = |draft: &mut Draft| {
        let hashing = draft.seed::<FingerprintKey>(FingerprintKey::NAME).unwrap();
        let mac = hashing.hmac().chain_update(key.secret_prefix().unwrap());
        let name = hex::encode(mac.finalize().into_bytes());
        assert!(draft.has::<SecretUse>(&name));
        draft.remove::<SecretUse>(&name);
    };
    admin.server.edit(forget_prefix).await;
    for algorithm in [Algorithm::Ed25519, Algorithm::EcdsaP256, Algorithm::MlDsa44] {
        let alias = PrivateKey::from_raw(algorithm, &key.to_raw()).unwrap();
        let wrapped = admin.wrap(&alias, KeyTerms::default());
        assert_fails(admin.import_key("second", wrapped).await, SecretReused);
    }
}
