//! The first records of a store, and the credentials that the host can always make again.

use anyhow::{Context, Result};
use picnic_algorithms::{Algorithm, ParameterSet};
use picnic_audit::{AuditKey, Event};
use picnic_store::{Draft, Record, RecordKind};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::access::{Grant, Identity};
use crate::ca::create_ledger_key;
use crate::identities::{ClientCertificateRequest, certify, insert_identity};
use crate::installation::Installation;
use crate::keys::{Key, KeyMaterial, Labels, create_fingerprint_key, insert_key};
use crate::names::KeyName;
use crate::tls_authority::{TlsAuthority, generate_tls_key};
use crate::vault::Vault;

const LOOPBACK: [&str; 2] = ["localhost", "127.0.0.1"];

/// The names in the server's certificate, for its renewals.
#[derive(Default, Serialize, Deserialize)]
struct ServerNames(Vec<String>);

impl ServerNames {
    const NAME: &str = "tls";
}

impl Record for ServerNames {
    const KIND: RecordKind = RecordKind::ServerNames;
}

/// A TLS certificate for the server.
pub struct ServerCertificate {
    /// The certificate and then its private key, in PEM.
    pub pem: Zeroizing<String>,
    /// The certificate of the store's TLS authority, in PEM.
    pub authority_pem: String,
    /// The names in the certificate.
    pub names: Vec<String>,
}

/// What a new administrator's client profile needs.
pub struct NewAdministrator {
    /// The identity's name.
    pub name: String,
    /// Its certificate, in PEM.
    pub certificate_pem: String,
    /// Its private key, in PEM.
    pub key_pem: Zeroizing<String>,
    /// The certificate of the store's TLS authority, in PEM.
    pub authority_pem: String,
}

/// Puts everything that a new store needs but its slots.
///
/// # Errors
/// Fails if the random source does.
pub fn fill_new_store(draft: &mut Draft, development: bool) -> Result<()> {
    let installation = Installation {
        store_id: getrandom::u64()?.to_be_bytes(),
        id: getrandom::u32()?.to_be_bytes(),
        development,
    };
    draft.put(Installation::NAME, &installation);
    create_fingerprint_key(draft)?;
    create_ledger_key(draft)?;
    AuditKey::create(draft)?;
    TlsAuthority::create(draft, &installation.store_id)
}

/// Issues a certificate for the loopback names and `names`, or with none, for the names of the one
/// before.
///
/// # Errors
/// Fails if a name cannot go into a certificate, or the authority's record is damaged.
pub fn issue_server_certificate(
    draft: &mut Draft,
    event: &mut Event,
    names: &[String],
    days: u32,
) -> Result<ServerCertificate> {
    let ServerNames(earlier) = draft.get(ServerNames::NAME)?.unwrap_or_default();
    let mut all = Vec::from(LOOPBACK.map(str::to_owned));
    for name in if names.is_empty() { &earlier } else { names } {
        if !all.contains(name) {
            all.push(name.clone());
        }
    }
    draft.put(ServerNames::NAME, &ServerNames(all.clone()));
    let authority = TlsAuthority::load(draft, draft.now())?;
    let key = generate_tls_key()?;
    let certificate = authority.certify_server(event, &all, &key.public_key(), days)?;
    let pem = Zeroizing::new([certificate.as_str(), &key.to_pem()].concat());
    Ok(ServerCertificate {
        pem,
        authority_pem: authority.certificate_pem,
        names: all,
    })
}

/// Creates an administrator. Its name is by default the first that is free of `admin`, `admin-2`
/// and so on.
///
/// # Errors
/// Fails if the name is malformed or has ever been used, or the authority's record is damaged.
pub fn create_administrator(
    draft: &mut Draft,
    event: &mut Event,
    name: Option<String>,
) -> Result<NewAdministrator> {
    let numbered = (2u32..).map(|number| format!("admin-{number}"));
    let mut candidates = std::iter::once("admin".to_owned()).chain(numbered);
    let name = name
        .or_else(|| candidates.find(|name| !draft.has::<Identity>(name)))
        .context("no name is free")?;
    let mut identity = insert_identity(draft, event, &name, vec![Grant::new("admin", "")?])?;
    let authority = TlsAuthority::load(draft, draft.now())?;
    let key = generate_tls_key()?;
    let request = ClientCertificateRequest {
        public_key: key.public_key().to_der().into(),
        ..ClientCertificateRequest::default()
    };
    let certificate_pem = certify(draft, event, &name, &mut identity, &request)?;
    Ok(NewAdministrator {
        name,
        certificate_pem,
        key_pem: key.to_pem(),
        authority_pem: authority.certificate_pem,
    })
}

/// Gives a development store the key `demo`, unless it has it.
///
/// # Errors
/// Fails if the store or the log cannot be written.
pub async fn create_demo_key(vault: &Vault) -> Result<()> {
    let name = KeyName::new("demo")?;
    if vault.store.read()?.has::<Key>(name.as_str()) {
        return Ok(());
    }
    let material = KeyMaterial::generate(Algorithm::Picnic(ParameterSet::Picnic3L1Ds), None)?;
    let create = |draft: &mut Draft, event: &mut Event| {
        let key = material.new_key(false, Labels::new(), draft.now());
        insert_key(draft, event, &name, key, &material)
    };
    Ok(vault.change(Event::own("CreateKey"), create).await?)
}
