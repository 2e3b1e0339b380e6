//! Which calls on a CA each kind of rule covers.

use picnic_algorithms::{KeyTerms, UnwrappingKey};

use super::{Outcome, Team, shown, waits};
use crate::approvals::Operation::{self, *};
use crate::approvals::{ApprovalState, RuleSpec};
use crate::ca::{self, IssueRequest, ProfileInfo, Publishing};
use crate::keys;
use crate::reason::ErrorReason::*;
use crate::tests::assert_fails;
use crate::tests::caller::CaOptions;
use crate::tests::credentials::HOUR;
use crate::tests::external_ca::{
    ExternalCa, ca_template, csr, leaf_template, new_key, new_serial, unsigned,
};

const CERTIFYING: &[Operation] = &[Sign, Issue, Manage];
/// Each call, and the operations whose rules cover it.
const CALLS: [(&str, &[Operation]); 14] = [
    ("issue", &[Sign, Issue]),
    ("sign-tbs", &[Sign, Issue]),
    ("sign-tbs of a CA", CERTIFYING),
    ("cross-sign", CERTIFYING),
    ("create-ca", CERTIFYING),
    ("renew-ca of the child", CERTIFYING),
    ("renew-ca", CERTIFYING),
    ("ca-csr", CERTIFYING),
    ("install", &[Manage]),
    ("update-ca", &[Manage]),
    ("set-profile", &[Manage]),
    ("delete-profile", &[Manage]),
    ("export", &[Sign, Issue, Export]),
    ("destroy", &[Destroy]),
];

/// The CA `root` has the key `k`, so that a rule on either name can be tried.
async fn team_with_root() -> Team {
    let team = Team::without_rule().await;
    let options = CaOptions {
        key: Some("k"),
        ..CaOptions::default()
    };
    team.admin.create_ca("root", options).await.unwrap();
    team
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_on_a_ca_or_on_its_key_covers_both() {
    let recipient = UnwrappingKey::generate().unwrap().wrapping_key().to_pem();
    let (key, outside) = (new_key(), ExternalCa::root("outside"));
    for (guarded, operation) in ["root", "k"]
        .iter()
        .flat_map(|name| Operation::ALL.iter().map(move |one| (name, one)))
    {
        let team = team_with_root().await;
        let (admin, cas) = (&team.admin, &team.admin.server.cas);
        let root = admin.chain("root").remove(0);
        let bodies = [
            leaf_template("leaf", &key),
            ca_template("sub", &key, Some(0)),
        ]
        .map(|template| unsigned(&root, &template, new_serial()).body);
        team.require(guarded, 2, &[*operation]).await.unwrap();
        let call = async |name| -> Outcome<()> {
            let manage = admin.on("root");
            match name {
                "issue" => admin
                    .issue("root", "client", &csr("leaf", &key))
                    .await
                    .map(drop),
                "sign-tbs" => admin.sign_tbs("root", bodies[0].clone()).await.map(drop),
                "sign-tbs of a CA" => admin.sign_tbs("root", bodies[1].clone()).await.map(drop),
                "cross-sign" => cas
                    .cross_sign(&manage, outside.certificate.der().to_vec().into(), None)
                    .await
                    .map(drop),
                "create-ca" => {
                    let options = CaOptions {
                        parent: Some("root"),
                        ..CaOptions::default()
                    };
                    admin.create_ca("child", options).await.map(drop)
                }
                "renew-ca of the child" => admin.renew("child").await.map(drop),
                "renew-ca" => admin.renew("root").await.map(drop),
                "ca-csr" => cas.create_csr(&manage).await.map(drop),
                "install" => admin.install("root", &[&root]).await.map(drop),
                "update-ca" => {
                    let publishing = Publishing {
                        ocsp: Some(true),
                        ..Publishing::default()
                    };
                    ca::update(&manage, publishing).await.map(drop)
                }
                "set-profile" => {
                    let definition = picnic_x509::BUILT_IN_PROFILES[0].1.to_owned();
                    ca::set_profile(
                        &manage,
                        ProfileInfo {
                            name: "new".into(),
                            definition,
                        },
                    )
                    .await
                }
                "delete-profile" => ca::delete_profile(&manage, "new".into()).await,
                "export" => keys::export(&admin.on("k"), None, recipient.as_bytes(), false)
                    .await
                    .map(drop),
                _ => admin
                    .server
                    .keys
                    .schedule_destruction(&admin.on("k"), None, None)
                    .await
                    .map(drop),
            }
        };
        for (name, operations) in CALLS {
            if operations.contains(operation) {
                let seen = team.passes(async || call(name).await).await;
                assert_eq!(name.split(' ').next(), Some(&*seen.action));
            } else {
                call(name).await.unwrap();
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_covers_the_names_the_key_the_profile_and_the_life_that_were_shown() {
    let team = team_with_root().await;
    team.require("root", 2, &[Issue]).await.unwrap();
    let (admin, key) = (&team.admin, new_key());
    let issue = async |change: fn(&mut IssueRequest)| {
        let mut request = IssueRequest {
            csr: csr("a.example", &key),
            profile: "server".into(),
            names: vec!["a.example".into(), "10.0.0.1".into()],
            ..IssueRequest::default()
        };
        change(&mut request);
        admin.server.cas.issue(&admin.on("root"), request).await
    };
    let seen = team.both_approve(&waits(issue(|_| ()).await)).await;
    assert_eq!(shown(&seen, "subject"), "CN=a.example");
    assert_eq!(shown(&seen, "name"), "dns:a.example ip:10.0.0.1");
    assert_eq!(shown(&seen, "is_a_ca"), "no");
    let changes: [fn(&mut IssueRequest); 5] = [
        |request| request.names.push("b.example".into()),
        |request| request.subject = Some("CN=a.example,O=Bank".into()),
        |request| request.days = Some(3),
        |request| request.profile = "server-client".into(),
        |request| request.csr = csr("a.example", &new_key()),
    ];
    for change in changes {
        assert_ne!(waits(issue(change).await), seen.id);
    }
    admin.server.advance_clock(HOUR);
    for url in ["http://elsewhere.example", ""] {
        let publishing = Publishing {
            base_url: Some(url.into()),
            ..Publishing::default()
        };
        ca::update(&admin.on("root"), publishing).await.unwrap();
        if !url.is_empty() {
            waits(issue(|_| ()).await);
        }
    }
    issue(|_| ()).await.unwrap();

    let root = admin.chain("root").remove(0);
    let body = || unsigned(&root, &leaf_template("leaf", &key), new_serial()).body;
    team.both_approve(&waits(admin.sign_tbs("root", body()).await))
        .await;
    waits(admin.sign_tbs("root", body()).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn revoking_and_crls_never_wait_and_other_cas_are_free() {
    let team = team_with_root().await;
    let admin = &team.admin;
    let leaf = admin
        .issue("root", "client", &csr("leaf", &new_key()))
        .await
        .unwrap();
    team.require("root", 2, &[]).await.unwrap();
    admin.revoke("root", &leaf, "key-compromise").await.unwrap();
    let name = crate::KeyName::new("root").unwrap();
    let crl = admin.server.cas.public_crl(&name).await.unwrap();
    assert_eq!(
        picnic_x509::Crl::read(&crl.der).unwrap()[0].entries.len(),
        1
    );

    admin.create_root("free").await;
    admin.rotate_key("free").await;
    admin
        .issue("free", "client", &csr("leaf", &new_key()))
        .await
        .unwrap();
    assert!(admin.approval_ids(true).await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn each_rule_that_applies_needs_its_own_approvers() {
    let team = team_with_root().await;
    let Team { admin, alice, .. } = &team;
    team.require("root", 1, &[]).await.unwrap();
    admin.ungrant("alice", "approver *").await;
    admin.grant("alice", "approver root").await;
    let mallory = admin
        .add_person("mallory", &["approver k", "approver root"])
        .await;
    let spec = RuleSpec {
        count: 1,
        life: Some(HOUR),
        ..RuleSpec::default()
    };
    team.set("k", spec).await.unwrap();

    let request = csr("leaf", &new_key());
    let id = waits(admin.issue("root", "client", &request).await);
    let seen = mallory.approve(&id).await.unwrap();
    assert_eq!(seen.state, ApprovalState::Waiting);
    assert_eq!(seen.expires, seen.created + HOUR);
    let seen = alice.approve(&id).await.unwrap();
    assert!(
        seen.tallies
            .iter()
            .map(|tally| tally.approvers.concat())
            .eq(["mallory", "alice"])
    );
    admin.issue("root", "client", &request).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_does_not_leave_the_rule_of_its_ca() {
    let team = Team::without_rule().await;
    let admin = &team.admin;
    admin.create_pending("pending", Some("k")).await;
    team.require("pending", 2, &[Destroy]).await.unwrap();
    admin.rotate_key("k").await;
    let options = CaOptions {
        key: Some("k"),
        ..CaOptions::default()
    };
    waits(admin.create_ca("second", options).await);
    assert_fails(admin.sign("k").await, KeyReservedForCa);
    team.passes(async || ca::delete(&admin.on("pending")).await)
        .await;
    waits(admin.create_ca("pending", CaOptions::default()).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_guarded_ca_gets_no_key_of_its_name_and_no_renewal_unasked() {
    let team = team_with_root().await;
    let admin = &team.admin;
    admin.create_child("child", "root").await;
    team.require("child", 2, &[Manage]).await.unwrap();
    team.passes(async || admin.renew("child").await).await;
    team.require("root", 2, &[Sign]).await.unwrap();
    let secret = new_key();
    team.passes(async || {
        admin
            .import_key("root", admin.wrap(&secret, KeyTerms::default()))
            .await
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_approvers_of_a_new_ca_see_where_its_key_came_from_and_how_it_can_be_revoked() {
    let team = team_with_root().await;
    let admin = &team.admin;
    team.require("root", 2, &[Issue]).await.unwrap();
    let wrapped = admin.wrap(&new_key(), KeyTerms::default());
    admin.import_key("sub", wrapped).await.unwrap();
    let options = CaOptions {
        key: Some("sub"),
        parent: Some("root"),
        ..CaOptions::default()
    };
    let seen = team
        .both_approve(&waits(admin.create_ca("sub", options).await))
        .await;
    assert_eq!(shown(&seen, "imported"), "true");

    let move_crl = async {
        let base_url = Some("http://elsewhere.example".into());
        let publishing = Publishing {
            base_url,
            ..Publishing::default()
        };
        ca::update(&admin.on("root"), publishing).await.unwrap();
    };
    let created = admin
        .server
        .while_signing(admin.create_ca("sub", options), move_crl);
    assert_fails(created.await, CaUnusable);
    assert_ne!(waits(admin.create_ca("sub", options).await), seen.id);
}
