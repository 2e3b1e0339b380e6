//! Which calls on a key each kind of rule covers, and what approvers see of a signature.

use der::{Decode, Encode};
use picnic_algorithms::{Algorithm, KeyTerms, Prehash, UnwrappingKey};
use picnic_audit::sha256;
use picnic_formats::signed::{CmsSigner, JwsSigner};
use picnic_x509::Digest;

use super::{Outcome, Team, shown, waits};
use crate::approvals::Operation::{self, *};
use crate::keys::{self, ImportTarget, KeySpec, Labels};
use crate::reason::ErrorReason::*;
use crate::signing::Input;
use crate::tests::assert_fails;
use crate::tests::caller::{CaOptions, Caller};
use crate::tests::external_ca::{ExternalCa, new_key};
use crate::tests::server::{DAY, MAX_MESSAGE_BYTES};

/// Each call, and the operations whose rules cover it.
const CALLS: [(&str, &[Operation]); 12] = [
    ("sign", &[Sign, Issue]),
    ("export", &[Sign, Issue, Export]),
    ("label", &[Manage]),
    ("rotate", &[Manage]),
    ("set-primary", &[Manage]),
    ("import-version", &[Sign, Issue, Manage]),
    ("disable", &[]),
    ("enable", &[Manage]),
    ("destroy", &[Destroy]),
    ("cancel-destroy", &[Manage]),
    ("create-ca", Operation::ALL),
    ("import-ca", Operation::ALL),
];

#[tokio::test(flavor = "multi_thread")]
async fn each_operation_covers_its_calls_and_those_that_would_get_around_it() {
    let recipient = UnwrappingKey::generate().unwrap().wrapping_key().to_pem();
    for operation in Operation::ALL {
        let team = Team::without_rule().await;
        let (admin, outside) = (&team.admin, ExternalCa::root("outside"));
        team.require("k", 2, &[*operation]).await.unwrap();
        assert!(keys::public_key(&admin.on("k"), None).unwrap().is_guarded);
        let call = async |name| -> Outcome<()> {
            let (manage, all) = (admin.on("k"), &admin.server.keys);
            match name {
                "sign" => admin.sign("k").await.map(drop),
                "export" => keys::export(&admin.on("k"), None, recipient.as_bytes(), false)
                    .await
                    .map(drop),
                "label" => keys::update_labels(&manage, Labels::new(), vec!["a".into()])
                    .await
                    .map(drop),
                "rotate" => all.rotate(&manage, true).await.map(drop),
                "set-primary" => keys::set_primary(&manage, 1).await.map(drop),
                "import-version" => {
                    let wrapped = admin.wrap(&outside.key, KeyTerms::new(None, true));
                    all.import(&manage, wrapped, ImportTarget::NewVersion)
                        .await
                        .map(drop)
                }
                "disable" => keys::disable(&manage, None).await.map(drop),
                "enable" => keys::enable(&manage, None).await.map(drop),
                "destroy" => all
                    .schedule_destruction(&manage, Some(2), None)
                    .await
                    .map(drop),
                "cancel-destroy" => keys::cancel_destruction(&manage, Some(2)).await.map(drop),
                "create-ca" => {
                    let options = CaOptions {
                        key: Some("k"),
                        ..CaOptions::default()
                    };
                    admin.create_ca("new", options).await.map(drop)
                }
                _ => admin
                    .import_ca("k", None, &[&outside.certificate])
                    .await
                    .map(drop),
            }
        };
        for (name, operations) in CALLS {
            if operations.contains(operation) {
                assert_eq!(team.passes(async || call(name).await).await.action, name);
            } else {
                call(name).await.unwrap();
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_differ_in_any_way_have_requests_of_their_own() {
    let team = Team::without_rule().await;
    let admin = &team.admin;
    admin.rotate_key("k").await;
    team.require("k", 2, &[]).await.unwrap();
    let (manage, all) = (|| admin.on("k"), &admin.server.keys);
    let mut ids = Vec::new();
    for (number, flag) in [(None, true), (Some(1), true), (Some(1), false)] {
        let recipient = UnwrappingKey::derive(&[1; 32]).wrapping_key().to_pem();
        let other = UnwrappingKey::generate().unwrap().wrapping_key().to_pem();
        for recipient in [recipient, other] {
            ids.push(waits(
                keys::export(&admin.on("k"), number, recipient.as_bytes(), flag).await,
            ));
        }
        ids.push(waits(
            all.schedule_destruction(&manage(), number, flag.then_some(DAY))
                .await,
        ));
        let wrapped = admin.wrap(&new_key(), KeyTerms::new(None, true));
        ids.push(waits(
            all.import(&manage(), wrapped, ImportTarget::NewVersion)
                .await,
        ));
    }
    for (number, flag) in [(1, true), (2, false)] {
        ids.push(waits(all.rotate(&manage(), flag).await));
        ids.push(waits(keys::set_primary(&manage(), number).await));
        ids.push(waits(keys::enable(&manage(), Some(number)).await));
        let labels = [("a".to_owned(), flag.to_string())].into();
        ids.push(waits(
            keys::update_labels(&manage(), labels, Vec::new()).await,
        ));
    }
    assert_eq!(admin.approval_ids(false).await.len(), ids.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_destroyed_secret_comes_back_only_under_its_rule() {
    let team = Team::without_rule().await;
    let (admin, secret) = (&team.admin, new_key());
    let wrapped = || admin.wrap(&secret, KeyTerms::default());
    admin.import_key("old", wrapped()).await.unwrap();
    team.require("old", 2, &[Sign]).await.unwrap();
    admin.destroy_key("old").await;
    assert_fails(admin.import_key("free", wrapped()).await, SecretReused);
    let import = async || {
        admin
            .server
            .keys
            .import(&admin.on("old"), wrapped(), ImportTarget::NewVersion)
            .await
    };
    team.passes(import).await;
}

async fn sign_digest(caller: &Caller, digest: &[u8], preimage: &[u8]) -> Outcome<()> {
    let input = Input {
        digest: digest.to_vec().into(),
        preimage: preimage.to_vec().into(),
        ..Input::default()
    };
    caller
        .server
        .signer
        .sign(&caller.on("hashed"), None, input)
        .await
        .map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn approvers_see_the_files_digest_in_every_format() {
    let team = Team::new().await;
    let (admin, other) = (&team.admin, ExternalCa::root("other"));
    let spec = KeySpec {
        algorithm: Algorithm::EcdsaP256,
        prehash: Some(Prehash::Sha256),
        exportable: false,
        labels: Labels::new(),
    };
    admin
        .server
        .keys
        .create(&admin.on("hashed"), spec)
        .await
        .unwrap();
    assert!(
        !keys::public_key(&admin.on("hashed"), None)
            .unwrap()
            .is_guarded
    );
    team.require("hashed", 2, &[]).await.unwrap();

    let key = other.key.public_key();
    let jws = JwsSigner::new(&key, None, Vec::new())
        .unwrap()
        .begin(b"app")
        .body;
    let seen = team.passes(async || admin.sign_text(&jws).await).await;
    assert_eq!(shown(&seen, "file_sha256"), sha256(b"app"));
    assert_eq!(shown(&seen, "signed_sha256"), sha256(jws.as_bytes()));
    assert!(shown(&seen, "header").contains("EdDSA"));

    let signer = CmsSigner::new(&key, None, vec![other.certificate]).unwrap();
    let file_digest = Digest::Sha512.of(b"app");
    let cms = signer.begin(&file_digest).unwrap().body;
    let digest = Digest::Sha256.of(&cms);
    let seen = team
        .passes(async || sign_digest(admin, &digest, &cms).await)
        .await;
    assert_eq!(shown(&seen, "format"), "CMS");
    assert_eq!(shown(&seen, "file_sha512"), hex::encode(file_digest));
    let seen = team
        .passes(async || sign_digest(admin, &digest, b"").await)
        .await;
    assert_eq!(shown(&seen, "file_sha256"), hex::encode(&digest));

    // With room for another file inside, they see the digest of the whole.
    let mut wrapping = der::Any::from_der(&cms).unwrap().value().to_vec();
    wrapping.extend(
        [
            &[0x30, 0x6a, 6, 2, 42, 3, 0x31, 0x64, 4, 0x62][..],
            &[b'x'; 0x62],
        ]
        .concat(),
    );
    let padded = der::Any::new(der::Tag::Set, wrapping)
        .unwrap()
        .to_der()
        .unwrap();
    let digest = Digest::Sha256.of(&padded);
    let seen = team
        .passes(async || sign_digest(admin, &digest, &padded).await)
        .await;
    assert_eq!(shown(&seen, "file_sha256"), hex::encode(&digest));

    assert_fails(sign_digest(admin, &[0; 32], &cms).await, WrongInput);
    let long = [0; MAX_MESSAGE_BYTES + 1];
    assert_fails(
        sign_digest(admin, &Digest::Sha256.of(&long), &long).await,
        WrongInput,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn no_new_key_takes_the_place_of_a_guarded_one() {
    let team = Team::without_rule().await;
    let admin = &team.admin;
    team.require("k", 2, &[Destroy]).await.unwrap();
    let wrapped = admin.wrap(&new_key(), KeyTerms::default());
    assert_fails(admin.import_key("k", wrapped).await, KeyAlreadyExists);
}
