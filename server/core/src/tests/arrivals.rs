//! What the key of an offline CA does to the CAs here, when it arrives between two of them.

use picnic_x509::{Certificate, MAX_CHAIN};

use super::assert_fails;
use super::caller::{CaOptions, Caller};
use super::external_ca::{ExternalCa, ca_template};
use crate::ca::CaState;
use crate::reason::ErrorReason::*;

/// `root` and `web` are on the server. The CA between them is not, and `lab` has its key.
struct Gap {
    admin: Caller,
    lab: Caller,
    root: ExternalCa,
    middle: ExternalCa,
    web: ExternalCa,
}

impl Gap {
    async fn new() -> Self {
        let admin = Caller::on_new_server().await;
        let lab = admin
            .add_identity("lab", &["ca-manager lab-*", "key-manager lab-*"])
            .await;
        let root = ExternalCa::root("Root");
        let middle = root.child("lab-middle");
        let web = middle.child("Web");
        let whole = [&web.certificate, &middle.certificate, &root.certificate];
        for (name, ca, chain) in [("root", &root, &whole[2..]), ("web", &web, &whole[..])] {
            admin.import_ca(name, Some(&ca.key), chain).await.unwrap();
        }
        Self {
            admin,
            lab,
            root,
            middle,
            web,
        }
    }

    /// Returns a certificate for the middle CA from an issuer that is not on the server.
    fn middle_from_elsewhere(&self) -> Certificate {
        ExternalCa::root("Elsewhere").issue(&ca_template("lab-middle", &self.middle.key, None))
    }

    async fn revoke_middle(&self) {
        self.admin
            .revoke("root", &self.middle.certificate, "superseded")
            .await
            .unwrap();
        assert_eq!(self.admin.state("web"), CaState::Revoked);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn creating_a_ca_on_that_key_needs_a_grant_on_the_issuer_that_it_displaces() {
    let gap = Gap::new().await;
    let wrapped = gap.lab.wrap(&gap.middle.key, Default::default());
    gap.lab.import_key("lab-key", wrapped).await.unwrap();
    gap.lab.create_root("lab-root").await;
    let on_key = |parent| CaOptions {
        key: Some("lab-key"),
        parent,
        ..CaOptions::default()
    };
    for parent in [None, Some("lab-root")] {
        let created = gap.lab.create_ca("lab-middle", on_key(parent)).await;
        assert_fails(created, PermissionDenied);
    }
    gap.revoke_middle().await;

    let created = gap.admin.create_ca("lab-middle", on_key(None)).await;
    created.unwrap();
    assert_eq!(gap.admin.state("web"), CaState::Active);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_that_is_created_on_an_old_key_reaches_a_chain_that_stopped_below_it() {
    let admin = Caller::on_new_server().await;
    let root = ExternalCa::root("root");
    let web = root.child("Web");
    admin
        .import_ca("web", Some(&web.key), &[&web.certificate])
        .await
        .unwrap();
    let wrapped = admin.wrap(&root.key, Default::default());
    admin.import_key("key", wrapped).await.unwrap();
    let on_key = CaOptions {
        key: Some("key"),
        ..CaOptions::default()
    };
    admin.create_ca("root", on_key).await.unwrap();
    admin.assert_chain("web", &[&web.certificate, &admin.chain("root")[0]]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_does_not_leave_its_issuer_by_standing_above_itself() {
    let gap = Gap::new().await;
    let helper = gap.middle.child("Helper");
    let again = helper.issue(&ca_template("lab-middle", &gap.middle.key, None));
    let twice = [
        &again,
        &helper.certificate,
        &gap.middle.certificate,
        &gap.root.certificate,
    ];
    let key = Some(&gap.middle.key);
    let imported = gap.lab.import_ca("lab-middle", key, &twice).await;
    assert_fails(imported, PermissionDenied);

    let imported = gap.admin.import_ca("lab-middle", key, &twice).await;
    imported.unwrap();
    let elsewhere = gap.middle_from_elsewhere();
    let installed = gap.lab.install("lab-middle", &[&elsewhere]).await;
    assert_fails(installed, PermissionDenied);
    gap.revoke_middle().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_is_not_let_go_by_an_issuer_that_descends_from_it() {
    let gap = Gap::new().await;
    let first = gap.middle.child("lab-first");
    let second = gap.middle.child("lab-second");
    // The first two certify each other, so that their chains do not follow the middle CA's.
    for (name, ca, issuer) in [
        ("lab-first", &first, &second),
        ("lab-second", &second, &first),
        ("lab-middle", &gap.middle, &first),
    ] {
        let chain = [
            &issuer.issue(&ca_template(name, &ca.key, None)),
            &issuer.certificate,
            &gap.middle.certificate,
            &gap.root.certificate,
        ];
        gap.admin
            .import_ca(name, Some(&ca.key), &chain)
            .await
            .unwrap();
    }
    let elsewhere = gap.middle_from_elsewhere();
    let installed = gap.lab.install("lab-middle", &[&elsewhere]).await;
    assert_fails(installed, PermissionDenied);
    gap.revoke_middle().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn only_closing_a_circle_needs_a_grant_on_the_cas_in_it() {
    let admin = Caller::on_new_server().await;
    let lab = admin.add_identity("lab", &["ca-manager lab-*"]).await;
    let ours = lab.create_root("lab-root").await;
    let theirs = admin.create_root("root").await;
    let theirs_by_ours = lab.cross_sign("lab-root", &theirs).await;
    let ours_by_theirs = admin.cross_sign("root", &ours).await;
    admin.install("root", &[&theirs_by_ours]).await.unwrap();

    let closing = [&ours_by_theirs, &theirs];
    assert_fails(lab.install("lab-root", &closing).await, PermissionDenied);
    admin.install("lab-root", &closing).await.unwrap();
    lab.create_child("lab-child", "lab-root").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issuer_is_asked_before_it_comes_to_stand_above_a_circle() {
    let admin = Caller::on_new_server().await;
    let lab = admin.add_identity("lab", &["ca-manager lab-*"]).await;
    let root = admin.create_root("root").await;
    let a = lab.create_root("lab-a").await;
    let b = lab.create_root("lab-b").await;
    let a_by_b = lab.cross_sign("lab-b", &a).await;
    let b_by_a = lab.cross_sign("lab-a", &b).await;
    lab.install("lab-b", &[&b_by_a]).await.unwrap();
    lab.install("lab-a", &[&a_by_b, &b]).await.unwrap();
    lab.install("lab-b", &[&b_by_a, &a]).await.unwrap();

    let a_by_root = admin.cross_sign("root", &a).await;
    let below_root = [&b_by_a, &a_by_root, &root];
    assert_fails(lab.install("lab-b", &below_root).await, PermissionDenied);
    admin.install("lab-b", &below_root).await.unwrap();

    admin
        .revoke("root", &a_by_root, "superseded")
        .await
        .unwrap();
    admin.destroy_key("lab-b").await;
    assert_eq!(admin.state("lab-a"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renewal_in_a_circle_asks_nobody_again() {
    let admin = Caller::on_new_server().await;
    let lab = admin.add_identity("lab", &["ca-manager lab-*"]).await;
    let mut crossed = Vec::new();
    let circle = [("lab-a", "lab-b"), ("lab-b", "c"), ("c", "lab-a")];
    for (name, _) in circle {
        admin.create_root(name).await;
    }
    for (name, issuer) in circle {
        crossed.push((name, admin.cross_sign(issuer, &admin.chain(name)[0]).await));
    }
    for (name, certificate) in &crossed {
        admin.install(name, &[certificate]).await.unwrap();
    }
    lab.renew("lab-a").await.unwrap();
    assert_ne!(admin.chain("lab-a")[0].der(), crossed[0].1.der());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_ca_in_a_circle_keeps_to_the_longest_chain() {
    let admin = Caller::on_new_server().await;
    let mut line = vec![ExternalCa::root("0")];
    for depth in 1..MAX_CHAIN - 1 {
        line.push(line[depth - 1].child(&depth.to_string()));
    }
    let [.., upper, lower] = &line[..] else {
        unreachable!()
    };
    let whole: Vec<_> = line.iter().rev().map(|ca| &ca.certificate).collect();
    admin
        .import_ca("lower", Some(&lower.key), &whole)
        .await
        .unwrap();
    let name = (MAX_CHAIN - 3).to_string();
    let crossed = lower.issue(&ca_template(&name, &upper.key, None));
    let imported = admin
        .import_ca("upper", Some(&upper.key), &[&crossed])
        .await;
    assert!(assert_fails(imported, NotAllowed).contains("\"upper\""));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issuer_lets_its_child_go_without_a_grant_on_those_above_it() {
    let gap = Gap::new().await;
    let Gap {
        admin, middle, web, ..
    } = &gap;
    gap.lab
        .import_ca("lab-middle", Some(&middle.key), &[&middle.certificate])
        .await
        .unwrap();
    let both = admin
        .add_identity("both", &["ca-manager lab-*", "ca-manager web"])
        .await;
    let elsewhere = ExternalCa::root("Elsewhere").issue(&ca_template("Web", &web.key, None));
    both.install("web", &[&elsewhere]).await.unwrap();
    admin.assert_chain("web", &[&elsewhere]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_does_not_undo_the_revocation_of_an_issuer_whose_key_is_destroyed() {
    let gap = Gap::new().await;
    gap.revoke_middle().await;
    gap.admin.destroy_key("root").await;
    let elsewhere = gap.middle_from_elsewhere();
    let imported = gap
        .lab
        .import_ca("lab-middle", Some(&gap.middle.key), &[&elsewhere])
        .await;
    assert_fails(imported, PermissionDenied);
    assert_eq!(gap.admin.state("web"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_child_does_not_follow_a_certificate_with_another_key_identifier() {
    let gap = Gap::new().await;
    let mut template = ca_template("lab-middle", &gap.middle.key, None);
    template.extensions.key_id = Some(vec![1; 20]);
    let other = gap.root.issue(&template);
    gap.lab
        .import_ca("lab-middle", Some(&gap.middle.key), &[&other])
        .await
        .unwrap();
    let unchanged = [&gap.web, &gap.middle, &gap.root].map(|ca| &ca.certificate);
    gap.admin.assert_chain("web", &unchanged);

    gap.admin.renew("web").await.unwrap();
    assert_eq!(gap.admin.chain("web")[1].der(), other.der());
}

#[tokio::test(flavor = "multi_thread")]
async fn issuers_that_arrive_from_the_bottom_up_keep_to_the_longest_chain() {
    let admin = Caller::on_new_server().await;
    let mut line = vec![ExternalCa::root("0")];
    for depth in 1..MAX_CHAIN {
        line.push(line[depth - 1].child(&depth.to_string()));
    }
    let import = async |depth: usize| {
        let ExternalCa { key, certificate } = &line[depth];
        let name = format!("ca-{depth}");
        admin.import_ca(&name, Some(key), &[certificate]).await
    };
    for depth in (1..MAX_CHAIN).rev() {
        import(depth).await.unwrap();
    }
    assert!(assert_fails(import(0).await, NotAllowed).contains("\"ca-9\""));

    admin.destroy_key("ca-9").await;
    import(0).await.unwrap();
}
