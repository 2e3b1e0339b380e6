//! The certificates that go with keys. Java shows no key that lacks one.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use cryptoki_sys::CKR_FUNCTION_FAILED;
use picnic_x509::{Certificate, Kind};
use x509_cert::der::asn1::{Any, BitStringRef, ObjectIdentifier};
use x509_cert::der::{self, DateTime, Decode, Encode, Tag};
use x509_cert::name::Name;
use x509_cert::time::Time;

use crate::error::{Result, report, warn};

/// `id-alg-unsigned` of RFC 9925.
const UNSIGNED: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.6.36");
const EXTENSIONS: [&str; 6] = ["pem", "crt", "cer", "der", "p7b", "p7c"];

/// Chains in DER, by the `SubjectPublicKeyInfo` of their first certificates.
#[derive(Default)]
pub struct Certificates(HashMap<Vec<u8>, Vec<Vec<u8>>>);

impl Certificates {
    /// Of two chains for one key, the one that ends later is kept.
    pub fn read(folder: &Path) -> Result<Self> {
        let failed = |path: &Path, cause: &dyn std::fmt::Display| {
            report(
                CKR_FUNCTION_FAILED,
                format!(
                    "PICNIC_PKCS11_CERTIFICATES: cannot read {}: {cause}",
                    path.display()
                ),
            )
        };
        let mut chains = Vec::new();
        for entry in folder.read_dir().map_err(|error| failed(folder, &error))? {
            let path = entry.map_err(|error| failed(folder, &error))?.path();
            if path.extension().is_some_and(|found| {
                EXTENSIONS
                    .iter()
                    .any(|known| found.eq_ignore_ascii_case(known))
            }) {
                chains.push(read_chain(&path).map_err(|error| failed(&path, &error))?);
            }
        }
        chains.sort_by_key(|chain| chain[0].not_after);
        let entry = |chain: Vec<Certificate>| {
            (
                chain[0].key.der(),
                chain.iter().map(|one| one.der().to_vec()).collect(),
            )
        };
        Ok(Self(chains.into_iter().map(entry).collect()))
    }

    pub fn chain_of(&self, key_info: &[u8]) -> Option<&[Vec<u8>]> {
        self.0.get(key_info).map(Vec::as_slice)
    }
}

/// Warns once when a key signs for a program that has read its placeholder certificate. Such a
/// program, like jarsigner, may put the placeholder into what it signs.
#[derive(Default)]
pub struct PlaceholderWarning {
    is_armed: AtomicBool,
    was_given: AtomicBool,
}

impl PlaceholderWarning {
    pub fn arm(&self) {
        self.is_armed.store(true, Ordering::Relaxed);
    }

    pub fn give(&self, name: &str, version: u32) {
        if self.is_armed.load(Ordering::Relaxed) && !self.was_given.swap(true, Ordering::Relaxed) {
            warn(format_args!(
                "version {version} of key {name:?} has no certificate, so this program was given \
                 a placeholder that no verifier trusts; have a CA on the server certify the \
                 output of `picnic key csr {name}` and name it in PICNIC_PKCS11_CA, or put a \
                 certificate from elsewhere into PICNIC_PKCS11_CERTIFICATES"
            ));
        }
    }
}

fn read_chain(path: &Path) -> std::result::Result<Vec<Certificate>, Box<dyn std::error::Error>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(Kind::Certificate.max_file_bytes() as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(Certificate::read(&bytes)?)
}

/// Returns an unsigned certificate, which only carries the key. Signing one would need a grant, and
/// put a record in the log.
pub fn placeholder(name: &str, key_info: &[u8]) -> der::Result<Vec<u8>> {
    let sequence = |parts: &[&[u8]]| Any::new(Tag::Sequence, parts.concat())?.to_der();
    let algorithm = sequence(&[&UNSIGNED.to_der()?])?;
    let name = format!("CN={name}").parse::<Name>()?.to_der()?;
    let start = Time::from(DateTime::new(2000, 1, 1, 0, 0, 0)?);
    let validity = sequence(&[&start.to_der()?, &Time::INFINITY.to_der()?])?;
    let key_info = Any::from_der(key_info)?.to_der()?;
    let body = sequence(&[
        &1u8.to_der()?,
        &algorithm,
        &name,
        &validity,
        &name,
        &key_info,
    ])?;
    sequence(&[&body, &algorithm, &BitStringRef::from_bytes(&[])?.to_der()?])
}
