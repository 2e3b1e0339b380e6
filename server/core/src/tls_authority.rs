//! The store's own certificate authority, which serves only the TLS of its API. It is P-256, which
//! every gRPC client can verify.

use jiff::{SignedDuration, Timestamp};
use picnic_algorithms::{Engine, PrivateKey, PublicKey, pem_contents, pem_encode};
use picnic_audit::Event;
use picnic_store::{Draft, Record, RecordKind, Records};
use picnic_x509::{
    Basic, Certificate, Constraints, Dn, Extensions, Fields, Issuer, Name, Purpose, Serial,
    Template, Unsigned, Usage,
};
use serde::{Deserialize, Serialize};

use crate::access::Terms;
use crate::error::ApiError;
use crate::reason::ErrorReason;

/// The longest life of a TLS certificate.
pub const MAX_TLS_DAYS: u32 = 3650;
/// The life of a TLS certificate, unless another is asked for.
pub const DEFAULT_TLS_DAYS: u32 = 365;
const AUTHORITY_DAYS: u32 = 50 * 365;
const ALGORITHM: &str = "ecdsa-p256";
/// For clocks that run behind.
const BACKDATING: SignedDuration = SignedDuration::from_hours(1);
const RECORD_NAME: &str = "tls";

/// Its record's secret is its PKCS#8 key.
#[derive(Serialize, Deserialize)]
struct AuthorityRecord {
    common_name: String,
    certificate_pem: String,
}

impl Record for AuthorityRecord {
    const KIND: RecordKind = RecordKind::Authority;
}

/// A certificate that the authority has just issued.
pub(crate) struct TlsCertificate {
    pub pem: String,
    pub fields: Fields,
}

pub(crate) struct TlsAuthority {
    key: PrivateKey,
    certificate: Certificate,
    pub certificate_pem: String,
    now: Timestamp,
}

impl TlsAuthority {
    pub fn create(draft: &mut Draft, store_id: &[u8]) -> anyhow::Result<()> {
        let key = generate_tls_key()?;
        let public = key.public_key();
        let common_name = format!("picnicd {}", hex::encode(store_id));
        let template = Template::of_ca(
            subject(&common_name)?,
            (&public).into(),
            Some(0),
            Constraints::default(),
            AUTHORITY_DAYS,
        );
        let (unsigned, _) =
            template.self_signed(&public, Serial::generate()?, draft.now() - BACKDATING)?;
        let record = AuthorityRecord {
            common_name,
            certificate_pem: sign(&key, &unsigned)?,
        };
        let key_pem = key.to_pem();
        let secret = pem_contents(key_pem.as_bytes(), "PRIVATE KEY")?;
        Ok(draft.put_with_secret(RECORD_NAME, &record, Some(&secret))?)
    }

    pub fn load(records: &Records, now: Timestamp) -> anyhow::Result<Self> {
        let AuthorityRecord {
            certificate_pem, ..
        } = records.require(RECORD_NAME)?;
        Ok(Self {
            key: PrivateKey::decode(&records.secret::<AuthorityRecord>(RECORD_NAME)?)?,
            certificate: Certificate::read(certificate_pem.as_bytes())?.remove(0),
            certificate_pem,
            now,
        })
    }

    /// Each of `names` is a host name or an IP address.
    pub fn certify_server(
        &self,
        event: &mut Event,
        names: &[String],
        key: &PublicKey,
        days: u32,
    ) -> anyhow::Result<String> {
        event.note("names", names);
        let names = names.iter().map(|name| {
            name.parse()
                .map_or_else(|_| Name::Dns(name.clone()), Name::Ip)
        });
        let extensions = Extensions {
            names: names.collect(),
            ..extensions(Purpose::SERVER)
        };
        let expires = self.now + days_long(days);
        self.issue(event, "picnicd server", key, extensions, expires)
            .map(|issued| issued.pem)
    }

    pub fn certify_client(
        &self,
        event: &mut Event,
        identity: &str,
        key: &PublicKey,
        expires: Timestamp,
        terms: &Terms,
    ) -> anyhow::Result<TlsCertificate> {
        let extensions = Extensions {
            names: terms.to_names(),
            ..extensions(Purpose::CLIENT)
        };
        // A certificate has whole seconds, and callers are told the time that it has.
        let expires = Timestamp::from_second(expires.as_second())?;
        self.issue(event, identity, key, extensions, expires)
    }

    /// Returns how long a certificate was to last, or `None` if another CA issued it.
    pub fn life_of(&self, certificate: &Certificate) -> Option<SignedDuration> {
        certificate.verify_issued_by(&self.certificate).ok()?;
        Some(
            certificate
                .not_after
                .duration_since(certificate.not_before + BACKDATING),
        )
    }

    fn issue(
        &self,
        event: &mut Event,
        common_name: &str,
        key: &PublicKey,
        extensions: Extensions,
        expires: Timestamp,
    ) -> anyhow::Result<TlsCertificate> {
        let own: &Fields = &self.certificate;
        let issuer = Issuer::new(vec![own]);
        let template = Template {
            subject: subject(common_name)?,
            key: key.into(),
            extensions,
            days: 0,
        };
        let validity = (self.now - BACKDATING, expires);
        let (unsigned, fields) = issuer.issue_between(&template, Serial::generate()?, validity)?;
        event.note("certificate", fields.serial.to_string());
        event.note("expires", fields.not_after);
        Ok(TlsCertificate {
            pem: sign(&self.key, &unsigned)?,
            fields,
        })
    }
}

pub(crate) fn days_long(days: u32) -> SignedDuration {
    SignedDuration::from_hours(24 * i64::from(days))
}

pub(crate) fn generate_tls_key() -> anyhow::Result<PrivateKey> {
    Ok(PrivateKey::generate(ALGORITHM.parse()?)?)
}

/// Reads a client's key from a DER `SubjectPublicKeyInfo`.
pub(crate) fn read_tls_key(der: &[u8]) -> Result<PublicKey, ApiError> {
    let key = PublicKey::from_der(der)
        .ok()
        .filter(|key| key.algorithm().name() == ALGORITHM && key.to_der() == der);
    key.ok_or_else(|| {
        ApiError::new(
            ErrorReason::InvalidPublicKey,
            "the client's key must be P-256, as a DER SubjectPublicKeyInfo",
        )
    })
}

/// No name here has a character that a distinguished name would need escaped.
fn subject(common_name: &str) -> picnic_x509::Result<Dn> {
    format!("CN={common_name}").parse()
}

fn extensions(purpose: Purpose) -> Extensions {
    Extensions {
        basic: Some(Basic {
            ca: false,
            path_length: None,
        }),
        usage: Some(Usage::signing_only()),
        purposes: Some(vec![purpose]),
        ..Extensions::default()
    }
}

fn sign(key: &PrivateKey, unsigned: &Unsigned) -> anyhow::Result<String> {
    let signature = Engine::best().sign(key, &unsigned.body)?;
    Ok(pem_encode("CERTIFICATE", &unsigned.signed(&signature)?))
}
