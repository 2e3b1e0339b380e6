//! The CRLs that come with a CA from elsewhere.

use bytes::Bytes;
use picnic_algorithms::KeyTerms;
use picnic_x509::{Crl, Reason};

use super::assert_fails;
use super::caller::Caller;
use super::external_ca::{ExternalCa, leaf_template, new_key};
use crate::ca::{CaImport, CaInfo, ImportedCaKey, Publishing};
use crate::error::ApiError;
use crate::reason::ErrorReason::*;

async fn take_over(
    admin: &Caller,
    root: &ExternalCa,
    crls: Vec<Bytes>,
    crl_number: Option<&str>,
) -> Result<CaInfo, ApiError> {
    let import = CaImport {
        key: Some(ImportedCaKey::Wrapped {
            key: admin.wrap(&root.key, KeyTerms::default()),
            exportable: false,
        }),
        chain: vec![root.certificate.der().to_vec().into()],
        crls,
        crl_number: crl_number.map(str::to_owned),
        publishing: Publishing::default(),
    };
    admin.server.cas.import(&admin.on("root"), import).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_takeover_keeps_every_revocation_but_a_hold_that_was_ended() {
    let admin = Caller::on_new_server().await;
    let root = ExternalCa::root("Root");
    let [revoked, released, held] =
        ["a", "b", "c"].map(|name| root.issue(&leaf_template(name, &new_key())));
    let earlier = root.crl(
        1,
        &[
            (&revoked, Reason::KEY_COMPROMISE),
            (&released, Reason::HOLD),
        ],
    );
    let later = root.crl(2, &[(&held, Reason::HOLD)]);
    let forged = ExternalCa::root("Root").crl(3, &[]);
    assert_fails(
        take_over(&admin, &root, vec![forged], None).await,
        InvalidX509,
    );
    let foreign = ExternalCa::root("Other").crl(1, &[]);
    for (count, reason) in [(1000, InvalidX509), (1001, InvalidRequest)] {
        assert_fails(
            take_over(&admin, &root, vec![foreign.clone(); count], None).await,
            reason,
        );
    }
    let last = root.crl(1 << 127, &[]);
    assert_fails(
        take_over(&admin, &root, vec![last], None).await,
        InvalidRequest,
    );

    let taken = take_over(&admin, &root, vec![later, earlier], Some("40"))
        .await
        .unwrap();
    let crl = Crl::read(&taken.crl.unwrap().der).unwrap().remove(0);
    assert_eq!(crl.number, Some(41));
    let is_listed = [revoked, released, held]
        .map(|leaf| crl.entries.iter().any(|entry| entry.serial == leaf.serial));
    assert_eq!(is_listed, [true, false, true]);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_cas_own_newer_crl_is_published() {
    let admin = Caller::on_new_server().await;
    let root = ExternalCa::root("Root");
    admin
        .import_ca("copy", None, &[&root.certificate])
        .await
        .unwrap();
    let publish = async |ca, crl| admin.server.cas.publish_crl(&admin.on(ca), crl).await;
    let second = root.crl(2, &[]);
    publish("copy", second.clone()).await.unwrap();
    publish("copy", second).await.unwrap();
    let other_second = root.crl(2, &[(&root.child("a").certificate, Reason::UNSPECIFIED)]);
    for stale in [root.crl(1, &[]), other_second] {
        assert_fails(publish("copy", stale).await, NotAllowed);
    }
    assert_fails(
        publish("copy", ExternalCa::root("Root").crl(3, &[])).await,
        InvalidX509,
    );
    publish("copy", root.crl(3, &[])).await.unwrap();

    take_over(&admin, &root, Vec::new(), None).await.unwrap();
    assert_fails(publish("root", root.crl(4, &[])).await, CaUnusable);
}
