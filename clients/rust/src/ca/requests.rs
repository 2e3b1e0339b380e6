//! What the calls of certificate authorities take.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use picnic_proto::v1::{self, create_ca_request, import_ca_request};

use crate::KeyRef;
use crate::requests::duration;

/// A CA to make. It is a root, unless it is given a parent.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewCa(pub(super) v1::CreateCaRequest);

impl NewCa {
    /// Describes a CA with a new key of `algorithm`, named as the CA is. `subject` is like
    /// `CN=Root, O=Acme`.
    pub fn new(name: &str, subject: &str, algorithm: &str) -> Self {
        let key = Some(create_ca_request::Key::Algorithm(algorithm.into()));
        Self(v1::CreateCaRequest {
            name: name.into(),
            subject: subject.into(),
            key,
            ..Default::default()
        })
    }

    /// Describes a CA that takes a key on the server. That key then signs only for a CA.
    pub fn with_key(name: &str, subject: &str, key: impl Into<KeyRef>) -> Self {
        let key = Some(create_ca_request::Key::ExistingKey(existing(key.into())));
        Self(v1::CreateCaRequest {
            key,
            ..Self::new(name, subject, "").0
        })
    }

    /// Has a CA on the server sign it.
    pub fn parent(mut self, parent: &str) -> Self {
        self.0.issuer = Some(create_ca_request::Issuer::Parent(parent.into()));
        self
    }

    /// Has it wait for a certificate from elsewhere.
    pub fn external(mut self) -> Self {
        self.0.issuer = Some(create_ca_request::Issuer::External(true));
        self
    }

    /// Sets the life of its certificate.
    pub fn days(mut self, days: u32) -> Self {
        self.0.days = days;
        self
    }

    /// Sets how many CAs may follow below it.
    pub fn path_length(mut self, path_length: u32) -> Self {
        self.0.path_length = Some(path_length);
        self
    }

    /// Adds a name constraint, such as `dns:example.com`.
    pub fn permit(mut self, subtree: impl Into<String>) -> Self {
        self.0.permitted_names.push(subtree.into());
        self
    }

    /// Adds names that it may never certify.
    pub fn exclude(mut self, subtree: impl Into<String>) -> Self {
        self.0.excluded_names.push(subtree.into());
        self
    }

    /// Sets where its CRL and certificate are published.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.0.base_url = url.into();
        self
    }

    /// Sets how long each of its CRLs lasts.
    pub fn crl_life(mut self, life: Duration) -> Self {
        self.0.crl_life = Some(duration(life));
        self
    }

    /// Sets whether a new key may ever be exported.
    pub fn exportable(mut self, exportable: bool) -> Self {
        self.0.exportable = exportable;
        self
    }
}

/// A CA from elsewhere.
#[derive(Clone, Debug)]
#[must_use]
pub struct CaImport(pub(super) v1::ImportCaRequest);

impl CaImport {
    /// Describes a takeover with a private key that is wrapped to
    /// [`Client::wrapping_key`](crate::Client::wrapping_key).
    pub fn with_wrapped_key(name: &str, wrapped: impl Into<Bytes>) -> Self {
        Self::new(name, import_ca_request::Key::WrappedKey(wrapped.into()))
    }

    /// Describes a takeover with a key on the server. That key then signs only for a CA.
    pub fn with_key(name: &str, key: impl Into<KeyRef>) -> Self {
        Self::new(
            name,
            import_ca_request::Key::ExistingKey(existing(key.into())),
        )
    }

    /// Describes a CA whose key stays elsewhere. The server publishes its certificate and CRL.
    pub fn publish_only(name: &str) -> Self {
        Self::new(name, import_ca_request::Key::PublishOnly(true))
    }

    fn new(name: &str, key: import_ca_request::Key) -> Self {
        Self(v1::ImportCaRequest {
            name: name.into(),
            key: Some(key),
            ..Default::default()
        })
    }

    /// Adds its certificate, or an issuer's.
    pub fn certificate(mut self, certificate: impl Into<Bytes>) -> Self {
        self.0.chain.push(certificate.into());
        self
    }

    /// Adds a CRL, whose revocations and number carry over.
    pub fn crl(mut self, crl: impl Into<Bytes>) -> Self {
        self.0.crls.push(crl.into());
        self
    }

    /// Sets the number of its last CRL.
    pub fn crl_number(mut self, number: u128) -> Self {
        self.0.crl_number = number.to_string();
        self
    }

    /// Sets where its CRL and certificate are published.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.0.base_url = url.into();
        self
    }

    /// Sets how long each of its CRLs lasts.
    pub fn crl_life(mut self, life: Duration) -> Self {
        self.0.crl_life = Some(duration(life));
        self
    }

    /// Sets whether a wrapped key may be exported again.
    pub fn exportable(mut self, exportable: bool) -> Self {
        self.0.exportable = exportable;
        self
    }
}

fn existing(key: KeyRef) -> v1::ExistingKey {
    v1::ExistingKey {
        name: key.name,
        key_version: key.version,
    }
}

/// A certificate to issue.
#[derive(Clone, Debug)]
#[must_use]
pub struct Issue(pub(super) v1::IssueCertificateRequest);

impl Issue {
    /// Asks `ca` to certify a PKCS#10 request, under a certificate profile such as `server`.
    pub fn new(ca: &str, csr: impl Into<Bytes>, profile: &str) -> Self {
        let ca = ca.into();
        let csr = csr.into();
        let profile = profile.into();
        Self(v1::IssueCertificateRequest {
            ca,
            csr,
            profile,
            ..Default::default()
        })
    }

    /// Adds a name, such as `dns:example.com`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.0.names.push(name.into());
        self
    }

    /// Sets whether to leave out the request's own names.
    pub fn replace_names(mut self, replace_names: bool) -> Self {
        self.0.replace_names = replace_names;
        self
    }

    /// Sets a subject in place of the request's.
    pub fn subject(mut self, subject: impl Into<String>) -> Self {
        self.0.subject = subject.into();
        self
    }

    /// Sets a life that is shorter than the certificate profile's.
    pub fn days(mut self, days: u32) -> Self {
        self.0.days = days;
        self
    }

    /// Sets the ID by which a retry gets the same certificate. Without one, each call draws its
    /// own.
    pub fn request_id(mut self, id: impl Into<String>) -> Self {
        self.0.request_id = id.into();
        self
    }

    /// Sets whether to fill in [`Issued::chain`](crate::Issued::chain).
    pub fn with_chain(mut self, include_chain: bool) -> Self {
        self.0.include_chain = include_chain;
        self
    }
}

/// A certificate to revoke.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Revoke {
    /// The serial number, in hex, of one on record.
    Serial(String),
    /// That of one from before the CA was taken over.
    UnrecordedSerial(String),
    /// The certificate.
    Certificate(Vec<u8>),
}

/// Which certificates to list. Each field that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CertificateFilter {
    /// Part of the subject, a name, the serial number, the profile or the requester.
    pub search: Option<String>,
    /// Their state.
    pub state: Option<CertificateState>,
    /// A time before which they expire.
    pub expires_before: Option<SystemTime>,
}

/// How a certificate stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CertificateState {
    /// It is neither expired nor revoked.
    Valid,
    /// It has expired.
    Expired,
    /// It is revoked.
    Revoked,
}

impl CertificateFilter {
    pub(super) fn request(&self, ca: &str, page_token: String) -> v1::ListCertificatesRequest {
        let state = match self.state {
            None => v1::CertificateState::Unspecified,
            Some(CertificateState::Valid) => v1::CertificateState::Valid,
            Some(CertificateState::Expired) => v1::CertificateState::Expired,
            Some(CertificateState::Revoked) => v1::CertificateState::Revoked,
        };
        v1::ListCertificatesRequest {
            ca: ca.into(),
            page_size: 0,
            page_token,
            search: self.search.clone().unwrap_or_default(),
            state: state.into(),
            expires_before: self.expires_before.map(Into::into),
            unrecorded: false,
        }
    }
}
