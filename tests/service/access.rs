//! Who may do what.

use futures_util::TryStreamExt;
use picnic_client::{ErrorKind, Grant, RateLimit};
use picnic_proto::v1::signer_service_client::SignerServiceClient;
use picnic_proto::v1::{BatchSignRequest, GetKeyRequest, SignRequest, batch_sign_response};
use prost::Message;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use crate::harness::assert_fails;
use crate::node::{FAST, Node};

const ON_KEYS: [&str; 8] = [
    "signer",
    "verifier",
    "key-manager",
    "exporter",
    "issuer",
    "tbs-signer",
    "ca-manager",
    "approver",
];
const ON_SERVER: [&str; 3] = ["admin", "operator", "auditor"];

/// The policy as the manual states it: methods, and the roles that may call them. `none` is an
/// identity without a grant.
const POLICY: [(&str, &str); 16] = [
    (
        "ListAlgorithms GetStatus RenewOwnIdentity ListApprovals GetApproval",
        "signer verifier key-manager exporter issuer tbs-signer ca-manager admin operator auditor \
         approver none",
    ),
    ("Sign BatchSign", "signer"),
    ("Verify BatchVerify", "signer verifier key-manager admin"),
    (
        "GetPublicKey GetKey ListKeys ListKeyVersions GetKeyCertificate",
        "signer verifier key-manager exporter admin",
    ),
    (
        "CreateKey UpdateKeyLabels RotateKey SetPrimaryVersion EnableKey DisableKey \
         ScheduleKeyDestruction CancelKeyDestruction ImportKey",
        "key-manager admin",
    ),
    ("GetWrappingKey", "key-manager ca-manager admin"),
    ("ExportKey", "exporter"),
    (
        "GetCa ListCas GetChain ListProfiles GetCrl GetCertificate ListCertificates \
         RevokeCertificate GetAcme",
        "issuer tbs-signer ca-manager admin",
    ),
    ("IssueCertificate", "issuer ca-manager admin"),
    ("SignTbs", "tbs-signer"),
    (
        "CreateCa ImportCa UpdateCa DeleteCa CreateCsr InstallChain RenewCa CrossSign SetProfile \
         DeleteProfile RenewCrl PublishCrl EnableAcme DisableAcme CreateAcmeKey \
         RevokeAcmeKey ListAcmeKeys ListAcmeAccounts DeactivateAcmeAccount",
        "ca-manager admin",
    ),
    (
        "CreateIdentity GetIdentity ListIdentities RenewIdentity RevokeIdentity AddGrant \
         RemoveGrant SetRateLimit AddTrustRule ListTrustRules RemoveTrustRule SetApprovalRule",
        "admin",
    ),
    (
        "ListApprovalRules",
        "approver key-manager ca-manager admin auditor",
    ),
    ("Approve Reject", "approver"),
    ("Seal Unseal ListDevices CreateBackup", "admin operator"),
    ("CreateAuditCheckpoint ReadAuditLog", "admin auditor"),
];

pub struct Method {
    pub name: String,
    path: String,
    /// Whether the request's first field is a key's name.
    names_a_key: bool,
}

pub fn methods() -> Vec<Method> {
    let files = prost_types::FileDescriptorSet::decode(picnic_proto::DESCRIPTORS)
        .unwrap()
        .file;
    let mut methods = Vec::new();
    for service in files.iter().flat_map(|file| &file.service) {
        for method in &service.method {
            let mut messages = files.iter().flat_map(|file| &file.message_type);
            let input = messages
                .find(|message| method.input_type() == format!(".picnic.v1.{}", message.name()))
                .unwrap();
            let is_named = input
                .field
                .iter()
                .any(|field| field.number() == 1 && ["key", "name", "ca"].contains(&field.name()));
            methods.push(Method {
                name: method.name().to_owned(),
                path: format!("/picnic.v1.{}/{}", service.name(), method.name()),
                names_a_key: is_named && service.name() != "AdminService",
            });
        }
    }
    methods
}

/// A profile is also a PEM bundle.
fn channel(node: &Node, name: &str) -> Channel {
    let profile = node.read(&format!("{name}.toml"));
    let config = ClientTlsConfig::new()
        .ca_certificate(Certificate::from_pem(&profile))
        .identity(Identity::from_pem(&profile, &profile));
    Channel::from_shared(format!("https://{}", node.server().address))
        .unwrap()
        .tls_config(config)
        .unwrap()
        .connect_lazy()
}

async fn call(channel: &Channel, method: &Method, key: &str) -> Status {
    let mut grpc = tonic::client::Grpc::new(channel.clone());
    grpc.ready().await.unwrap();
    let request = Request::new(GetKeyRequest {
        name: if method.names_a_key { key } else { "" }.to_owned(),
    });
    let replies = grpc
        .server_streaming(
            request,
            method.path.parse().unwrap(),
            ProstCodec::<_, ()>::default(),
        )
        .await;
    let ended = async { replies?.into_inner().try_collect::<Vec<_>>().await }.await;
    ended.err().unwrap_or_else(|| Status::ok(""))
}

#[tokio::test]
async fn every_method_has_a_rule_for_every_role() {
    let node = Node::serving("").await;
    let admin = node.admin();
    let methods = methods();
    assert_eq!(
        methods.len(),
        POLICY
            .iter()
            .map(|(names, _)| names.split(' ').count())
            .sum::<usize>()
    );
    admin.create_key("team-key", FAST).await.unwrap();
    for role in ON_KEYS
        .into_iter()
        .chain(ON_SERVER)
        .chain(["none", "revoked"])
    {
        let name = format!("a-{role}");
        let keys = if ON_KEYS.contains(&role) {
            "team-*"
        } else {
            ""
        };
        node.identity(
            &name,
            match role {
                "none" => "",
                "revoked" => "admin",
                role => role,
            },
            keys,
        )
        .await;
        if role == "revoked" {
            admin.revoke_identity(&name).await.unwrap();
        }
        let channel = channel(&node, &name);
        for method in &methods {
            let (_, roles) = POLICY
                .iter()
                .find(|(names, _)| names.split(' ').any(|name| name == method.name))
                .expect(&method.name);
            let code = call(&channel, method, "team-key").await.code();
            let refusal = [
                Code::PermissionDenied,
                Code::Unauthenticated,
                Code::Unimplemented,
                Code::Internal,
                Code::Unavailable,
            ]
            .contains(&code)
            .then_some(code);
            let expected = if role == "revoked" {
                Code::Unauthenticated
            } else {
                Code::PermissionDenied
            };
            assert_eq!(
                refusal,
                (!roles.split(' ').any(|allowed| allowed == role)).then_some(expected),
                "{role}: {}",
                method.name
            );
            if method.name == "Seal" {
                admin.unseal(&[]).await.unwrap();
            }
            // Outside the grant, a key that exists and one that does not get the same answer.
            if method.names_a_key && !keys.is_empty() {
                let present = call(&channel, method, "k").await;
                let absent = call(&channel, method, "j").await;
                assert_eq!(
                    present.code(),
                    Code::PermissionDenied,
                    "{role}: {}",
                    method.name
                );
                assert_eq!(
                    (present.message(), present.details()),
                    (absent.message(), absent.details())
                );
            }
        }
    }
}

#[tokio::test]
async fn grants_cover_names_or_prefixes_in_batches_and_lists_too() {
    let node = Node::serving("").await;
    let admin = node.admin();
    let caller = node.identity("caller", "signer", "web").await;
    for name in ["web", "web-2", "app-1"] {
        admin.create_key(name, FAST).await.unwrap();
    }
    node.picnic("identity grant caller --role signer --keys app-*", 0);
    let results = caller
        .sign_batch(["web", "web-2", "app-1", "app-2", "absent"].map(|key| (key, "")))
        .await
        .unwrap();
    let reasons: Vec<_> = results
        .iter()
        .map(|result| result.as_ref().err().and_then(|error| error.reason()))
        .collect();
    assert_eq!(
        reasons,
        [
            None,
            Some("PERMISSION_DENIED"),
            None,
            Some("KEY_NOT_FOUND"),
            Some("PERMISSION_DENIED")
        ]
    );
    assert_fails(
        caller.verify_each([("k", "", "")]).await.unwrap().remove(0),
        ErrorKind::Refused,
        "PERMISSION_DENIED",
    );
    assert_eq!(
        caller
            .list_keys()
            .await
            .unwrap()
            .into_iter()
            .map(|key| key.name)
            .collect::<Vec<_>>(),
        ["app-1", "web"]
    );

    assert!(
        node.picnic("identity ungrant caller --role signer --keys app-1", 2)
            .contains("no such grant")
    );
    node.picnic("identity ungrant caller --role signer --keys app-*", 0);
    assert_fails(
        caller.sign("app-1", "").await,
        ErrorKind::Refused,
        "PERMISSION_DENIED",
    );
    for (role, keys) in [
        ("signer", ""),
        ("auditor", "*"),
        ("root", "*"),
        ("signer", "a*b"),
    ] {
        assert_eq!(
            admin
                .add_grant("caller", &Grant::new(role, keys))
                .await
                .unwrap_err()
                .kind(),
            ErrorKind::InvalidInput
        );
    }
    node.picnic("identity renew caller --out renewed.toml", 0);
    node.client("renewed.toml").sign("web", "").await.unwrap();
}

#[tokio::test]
async fn revoking_stops_an_open_connection_and_a_batch_in_progress() {
    let node = Node::serving("--workers 1").await;
    let caller = node.identity("thief", "signer", "*").await;
    caller.sign("k", "").await.unwrap();
    let requests = vec![
        SignRequest {
            key: "k".into(),
            ..Default::default()
        };
        1000
    ];
    let mut replies = SignerServiceClient::new(channel(&node, "thief"))
        .batch_sign(BatchSignRequest { requests })
        .await
        .unwrap()
        .into_inner();
    replies.message().await.unwrap();

    node.picnic("identity revoke thief", 0);
    assert_fails(
        caller.sign("k", "").await,
        ErrorKind::Refused,
        "UNAUTHENTICATED",
    );
    let last = replies
        .try_collect::<Vec<_>>()
        .await
        .unwrap()
        .pop()
        .unwrap()
        .result;
    assert!(
        matches!(last, Some(batch_sign_response::Result::Error(error)) if error.reason == "UNAUTHENTICATED")
    );
    assert_fails(
        node.admin().renew_identity("thief", 1).await,
        ErrorKind::Refused,
        "IDENTITY_REVOKED",
    );
    assert_fails(
        node.admin().create_identity("thief", &[], 1).await,
        ErrorKind::AlreadyExists,
        "IDENTITY_ALREADY_EXISTS",
    );
}

#[tokio::test]
async fn each_identity_has_its_own_rate_limit() {
    let node = Node::serving("--default-rate-limit 1000").await;
    let hasty = node.identity("hasty", "signer", "k").await;
    let other = node.identity("other", "signer", "k").await;
    node.admin()
        .set_rate_limit("hasty", Some(RateLimit::new(1, 5)))
        .await
        .unwrap();
    let results = hasty.sign_batch([("k", ""); 40]).await.unwrap();
    assert!(results[..5].iter().all(Result::is_ok) && results.iter().flatten().count() < 20);
    let error = assert_fails(
        results.into_iter().find(Result::is_err).unwrap(),
        ErrorKind::Overloaded,
        "RATE_LIMITED",
    );
    assert!(error.retry_delay().unwrap().as_secs_f64() < 1.1);
    assert_eq!(
        other
            .sign_batch([("k", ""); 40])
            .await
            .unwrap()
            .iter()
            .flatten()
            .count(),
        40
    );
    node.picnic("identity limit hasty --default", 0);
    assert_eq!(
        hasty
            .sign_batch([("k", ""); 40])
            .await
            .unwrap()
            .iter()
            .flatten()
            .count(),
        40
    );
}

#[tokio::test]
async fn a_call_that_was_opened_before_a_revocation_is_refused_after_it() {
    let node = Node::serving("").await;
    node.identity("thief", "operator", "").await;
    let (send, held) = tokio::sync::oneshot::channel();
    let mut grpc = tonic::client::Grpc::new(channel(&node, "thief"));
    let other = node.admin();
    grpc.ready().await.unwrap();
    let body = Request::new(futures_util::stream::once(async { held.await.unwrap() }));
    let path = "/picnic.v1.AdminService/Unseal".parse().unwrap();
    let (answer, ()) = tokio::join!(
        grpc.client_streaming(body, path, ProstCodec::<(), ()>::default()),
        async {
            other.rotate_key("k").await.unwrap();
            other.revoke_identity("thief").await.unwrap();
            other.seal().await.unwrap();
            send.send(()).unwrap();
        }
    );
    assert_eq!(answer.unwrap_err().code(), Code::Unauthenticated);
    assert!(other.status().await.unwrap().seal.sealed);
}
