//! The store's own certificate authority, which serves only the TLS of its API. It is P-256,
//! which every gRPC client can verify.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use picnic_audit::Event;
use picnic_store::{Draft, Record, RecordKind, Records};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, PublicKeyData, SerialNumber,
    SignatureAlgorithm,
};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

pub const MAX_DAYS: u32 = 3650;
pub const DEFAULT_DAYS: u32 = 365;
const AUTHORITY_DAYS: u32 = 50 * 365;
/// For clocks that run behind.
const BACKDATING: Duration = Duration::from_secs(3600);
const NAME: &str = "tls";

/// Its record's secret is its PKCS#8 key.
#[derive(Serialize, Deserialize)]
struct Stored {
    common_name: String,
    certificate_pem: String,
}

impl Record for Stored {
    const KIND: RecordKind = RecordKind::Authority;
}

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub certificate_pem: String,
}

impl Authority {
    pub fn create(draft: &mut Draft, store_id: &[u8]) -> Result<()> {
        let (key, common_name) = (new_key()?, format!("picnicd {}", hex::encode(store_id)));
        let certificate_pem = authority_params(&common_name)?.self_signed(&*key)?.pem();
        Ok(draft.put_with_secret(
            NAME,
            &Stored { common_name, certificate_pem },
            Some(key.serialized_der()),
        )?)
    }

    pub fn load(records: &Records) -> Result<Self> {
        let Stored { common_name, certificate_pem } = records.require(NAME)?;
        let key = KeyPair::try_from(&records.secret::<Stored>(NAME)?[..])?;
        Ok(Self { issuer: Issuer::new(authority_params(&common_name)?, key), certificate_pem })
    }

    /// A certificate and a new key, in PEM. Each of `names` is a host name or an IP address.
    pub fn server(
        &self,
        event: &mut Event,
        names: &[String],
        days: u32,
    ) -> Result<Zeroizing<String>> {
        let mut params = params("picnicd server", days)?;
        params.subject_alt_names = CertificateParams::new(names)?.subject_alt_names;
        event.note("names", names);
        let key = new_key()?;
        let certificate = self.issue(event, params, ExtendedKeyUsagePurpose::ServerAuth, &*key)?;
        Ok(Zeroizing::new([certificate.as_str(), &Zeroizing::new(key.serialize_pem())].concat()))
    }

    pub fn client(
        &self,
        event: &mut Event,
        identity: &str,
        key: &impl PublicKeyData,
        days: u32,
    ) -> Result<String> {
        self.issue(event, params(identity, days)?, ExtendedKeyUsagePurpose::ClientAuth, key)
    }

    fn issue(
        &self,
        event: &mut Event,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
        key: &impl PublicKeyData,
    ) -> Result<String> {
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        event.note(
            "certificate",
            params.serial_number.as_ref().map(|serial| hex::encode(serial.to_bytes())),
        );
        event.note("expires", jiff::Timestamp::from_second(params.not_after.unix_timestamp())?);
        Ok(params.signed_by(key, &self.issuer).context("cannot sign the certificate")?.pem())
    }
}

pub fn new_key() -> Result<Zeroizing<KeyPair>> {
    Ok(Zeroizing::new(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?))
}

fn authority_params(common_name: &str) -> Result<CertificateParams> {
    let mut params = params(common_name, AUTHORITY_DAYS)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(params)
}

fn params(common_name: &str, days: u32) -> Result<CertificateParams> {
    let mut serial = [0; 12];
    getrandom::fill(&mut serial)?;
    // Positive, with no leading zero.
    serial[0] = serial[0] & 0x3f | 0x40;
    let (mut params, now) = (CertificateParams::default(), SystemTime::now());
    params.serial_number = Some(SerialNumber::from_slice(&serial));
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = (now - BACKDATING).into();
    params.not_after = (now + Duration::from_hours(24) * days).into();
    Ok(params)
}

/// A client's P-256 point.
pub struct ClientKey(Vec<u8>);

impl ClientKey {
    pub fn from_der(der: &[u8]) -> Option<Self> {
        const POINT_BYTES: usize = 65;
        let key = Self(der.last_chunk::<POINT_BYTES>()?.to_vec());
        let curve = &aws_lc_rs::signature::ECDSA_P256_SHA256_ASN1;
        let is_on_curve = aws_lc_rs::signature::ParsedPublicKey::new(curve, &key.0).is_ok();
        (is_on_curve && key.subject_public_key_info() == der).then_some(key)
    }
}

impl PublicKeyData for ClientKey {
    fn der_bytes(&self) -> &[u8] {
        &self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ECDSA_P256_SHA256
    }
}
