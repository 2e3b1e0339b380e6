//! A caller of a test server. Each method does what a front end does for one request.

use std::net::Ipv4Addr;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use picnic_algorithms::{Algorithm, KeyTerms, PrivateKey};
use picnic_x509::Certificate;

use super::server::TestServer;
use crate::access::{Action, Authorized, Call, Grant, Principal};
use crate::ca::{
    self, CaImport, CaInfo, CaIssuer, CaSpec, CaState, ExistingKey, ImportedCaKey, IssueRequest,
    IssuedCertificate, NewCaKey, Publishing, Revocation, RevokeRequest, RevokeTarget,
};
use crate::error::ApiError;
use crate::identities;
use crate::keys::{self, ImportTarget, KeyInfo, KeySpec, Labels};
use crate::names::KeyName;
use crate::signing::{Input, Signature};

type Outcome<T> = Result<T, ApiError>;

pub struct Caller {
    pub server: Arc<TestServer>,
    pub principal: Principal,
}

/// How a new CA differs from a root with a new key. Its subject is `CN=` and its name.
#[derive(Clone, Copy, Default)]
pub struct CaOptions<'a> {
    pub key: Option<&'a str>,
    pub parent: Option<&'a str>,
    pub is_external: bool,
    pub path_length: Option<u32>,
    pub exportable: bool,
}

impl Caller {
    /// Starts a server, and returns a caller that may do everything on it.
    pub async fn on_new_server() -> Self {
        Self::unrestricted(TestServer::start().await)
    }

    pub fn unrestricted(server: Arc<TestServer>) -> Self {
        Self {
            server,
            principal: Principal::development(Ipv4Addr::LOCALHOST.into()),
        }
    }

    /// Creates an identity with grants such as `ca-manager lab-*`, and returns it as a caller.
    pub async fn add_identity(&self, name: &str, grants: &[&str]) -> Self {
        let grants = grants.iter().map(|text| grant(text)).collect();
        let proof = self.call().authorize_server().unwrap();
        identities::create(&proof, name.to_owned(), grants, None)
            .await
            .unwrap();
        self.with_certificate(name, Timestamp::MAX)
    }

    pub fn with_certificate(&self, name: &str, expires: Timestamp) -> Self {
        let principal = Principal::of_certificate(name, "01", expires, Ipv4Addr::LOCALHOST.into());
        Self {
            server: self.server.clone(),
            principal,
        }
    }

    pub fn call(&self) -> Call {
        Call::new(
            self.server.access.clone(),
            self.principal.clone(),
            Some("Test".into()),
            None,
            None,
        )
    }

    /// Returns a proof that the test expects this caller to get.
    #[track_caller]
    pub fn on<A: Action<Resource = KeyName>>(&self, name: &str) -> Authorized<A> {
        self.call().authorize(name).unwrap()
    }

    pub async fn create_key(&self, name: &str) -> KeyInfo {
        let spec = KeySpec {
            algorithm: Algorithm::Ed25519,
            prehash: None,
            exportable: true,
            labels: Labels::new(),
        };
        self.server.keys.create(&self.on(name), spec).await.unwrap()
    }

    pub async fn rotate_key(&self, name: &str) {
        self.server.keys.rotate(&self.on(name), true).await.unwrap();
    }

    /// Schedules the key's destruction, and lets the time pass.
    pub async fn destroy_key(&self, name: &str) {
        self.server
            .keys
            .schedule_destruction(&self.on(name), None, None)
            .await
            .unwrap();
        self.server.advance_clock(super::server::DAY * 30);
        self.server.destroy_due().await;
    }

    pub fn wrap(&self, key: &PrivateKey, terms: KeyTerms) -> Bytes {
        let recipient = keys::wrapping_key(&self.call().authorize_server().unwrap()).unwrap();
        recipient.wrap(key, terms).unwrap().into()
    }

    pub async fn import_key(&self, name: &str, wrapped: Bytes) -> Outcome<KeyInfo> {
        let target = ImportTarget::NewKey {
            exportable: false,
            labels: Labels::new(),
        };
        self.server
            .keys
            .import(&self.call().authorize(name)?, wrapped, target)
            .await
    }

    pub async fn sign(&self, name: &str) -> Outcome<Signature> {
        self.sign_with_version(name, None).await
    }

    pub async fn sign_with_version(&self, name: &str, number: Option<u32>) -> Outcome<Signature> {
        self.server
            .signer
            .sign(&self.call().authorize(name)?, number, Input::default())
            .await
    }

    pub async fn create_ca(&self, name: &str, options: CaOptions<'_>) -> Outcome<CaInfo> {
        let proof = self.call().authorize(name)?;
        let key = match options.key {
            Some(key) => NewCaKey::Existing(ExistingKey {
                proof: proof.also(key)?,
                number: None,
            }),
            None => NewCaKey::Generate {
                algorithm: Algorithm::Ed25519,
                exportable: options.exportable,
            },
        };
        let issuer = match options.parent {
            Some(parent) => CaIssuer::Parent(proof.also(parent)?),
            None if options.is_external => CaIssuer::External,
            None => CaIssuer::Itself,
        };
        let spec = CaSpec {
            key,
            issuer,
            subject: format!("CN={name}"),
            days: None,
            path_length: options.path_length,
            permitted_names: Vec::new(),
            excluded_names: Vec::new(),
            publishing: Publishing::default(),
        };
        self.server.cas.create(&proof, spec).await
    }

    pub async fn create_root(&self, name: &str) -> Certificate {
        self.create_ca(name, CaOptions::default()).await.unwrap();
        self.chain(name).remove(0)
    }

    pub async fn create_child(&self, name: &str, parent: &str) -> Certificate {
        let options = CaOptions {
            parent: Some(parent),
            ..CaOptions::default()
        };
        self.create_ca(name, options).await.unwrap();
        self.chain(name).remove(0)
    }

    /// Creates a CA that waits for its certificate, and returns its CSR.
    pub async fn create_pending(&self, name: &str, key: Option<&str>) -> Bytes {
        let options = CaOptions {
            key,
            is_external: true,
            ..CaOptions::default()
        };
        let created = self.create_ca(name, options).await.unwrap();
        Bytes::copy_from_slice(created.request.unwrap().der())
    }

    /// Takes over a CA, or without its key, only publishes it.
    pub async fn import_ca(
        &self,
        name: &str,
        key: Option<&PrivateKey>,
        chain: &[&Certificate],
    ) -> Outcome<CaInfo> {
        let wrapped = |key| ImportedCaKey::Wrapped {
            key: self.wrap(key, KeyTerms::default()),
            exportable: false,
        };
        let import = CaImport {
            key: key.map(wrapped),
            chain: files(chain),
            crls: Vec::new(),
            crl_number: None,
            publishing: Publishing::default(),
        };
        self.server
            .cas
            .import(&self.call().authorize(name)?, import)
            .await
    }

    pub async fn install(&self, name: &str, chain: &[&Certificate]) -> Outcome<CaInfo> {
        self.server
            .cas
            .install(&self.call().authorize(name)?, files(chain))
            .await
    }

    pub async fn renew(&self, name: &str) -> Outcome<CaInfo> {
        self.server
            .cas
            .renew(&self.call().authorize(name)?, None)
            .await
    }

    pub async fn cross_sign(&self, ca: &str, other: &Certificate) -> Certificate {
        let issued = self
            .server
            .cas
            .cross_sign(&self.on(ca), file(other), None)
            .await;
        certificate(issued.unwrap())
    }

    pub async fn issue(&self, ca: &str, profile: &str, csr: &Bytes) -> Outcome<Certificate> {
        let request = IssueRequest {
            csr: csr.clone(),
            profile: profile.to_owned(),
            ..IssueRequest::default()
        };
        self.server
            .cas
            .issue(&self.call().authorize(ca)?, request)
            .await
            .map(certificate)
    }

    pub async fn sign_tbs(&self, ca: &str, body: Vec<u8>) -> Outcome<Certificate> {
        self.server
            .cas
            .sign_tbs(&self.call().authorize(ca)?, body.into())
            .await
            .map(certificate)
    }

    pub async fn revoke(
        &self,
        ca: &str,
        target: &Certificate,
        reason: &str,
    ) -> Outcome<Revocation> {
        let request = RevokeRequest {
            target: RevokeTarget::Certificate(file(target)),
            reason: Some(reason.to_owned()),
            unrecorded: false,
        };
        let revoked = self
            .server
            .cas
            .revoke(&self.call().authorize(ca)?, request)
            .await;
        revoked.map(|(_, revocation)| revocation)
    }

    pub fn ca(&self, name: &str) -> CaInfo {
        ca::get(&self.on(name)).unwrap()
    }

    pub fn state(&self, ca: &str) -> CaState {
        self.ca(ca).state
    }

    pub fn chain(&self, ca: &str) -> Vec<Certificate> {
        self.ca(ca)
            .chain
            .iter()
            .map(|certificate| Certificate::clone(certificate))
            .collect()
    }

    #[track_caller]
    pub fn assert_chain(&self, ca: &str, expected: &[&Certificate]) {
        let chain = self.chain(ca);
        let subjects: Vec<_> = chain.iter().map(|one| one.subject.to_string()).collect();
        let is_expected = chain
            .iter()
            .map(Certificate::der)
            .eq(expected.iter().map(|one| one.der()));
        assert!(is_expected, "the chain of {ca} is {subjects:?}");
    }
}

/// Reads a grant such as `signer team-*`, or `admin`.
pub fn grant(text: &str) -> Grant {
    let (role, keys) = text.split_once(' ').unwrap_or((text, ""));
    Grant::new(role, keys).unwrap()
}

fn certificate(issued: IssuedCertificate) -> Certificate {
    Certificate::from_der(issued.certificate.entry.der).unwrap()
}

fn file(certificate: &Certificate) -> Bytes {
    Bytes::copy_from_slice(certificate.der())
}

fn files(chain: &[&Certificate]) -> Vec<Bytes> {
    chain.iter().copied().map(file).collect()
}
