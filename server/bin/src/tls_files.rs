//! The certificates and the key of TLS, from files as a PKI hands them out.

use anyhow::{Context, Result, bail};
use picnic_algorithms::decode_text;
use picnic_formats::encrypted::{Contents, Encrypted, Error, Wanted};
use picnic_x509::Kind;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// Reads PEM, DER, PKCS#7 or PKCS#12. There is at least one.
pub fn certificates(file: &[u8], password: &str) -> Result<Vec<CertificateDer<'static>>> {
    let all = match decrypt(file, password, Wanted::Public)? {
        Some(contents) => contents.certificates,
        None => Kind::Certificate.read(file)?,
    };
    if all.is_empty() {
        bail!("it holds no certificate");
    }
    Ok(all.into_iter().map(CertificateDer::from).collect())
}

/// Reads PKCS#8, PKCS#1 or SEC 1, in PEM or DER and encrypted or not, or PKCS#12.
pub fn private_key(file: &[u8], password: &str) -> Result<PrivateKeyDer<'static>> {
    let from_der = |der| Some(PrivateKeyDer::try_from(der).ok()?.clone_key());
    let decrypted = decrypt(file, password, Wanted::All)?;
    let key = match &decrypted {
        Some(contents) if contents.keys.len() > 1 => bail!(Error::SeveralKeys),
        Some(contents) => contents.keys.first().and_then(|der| from_der(&der[..])),
        None => PrivateKeyDer::from_pem_slice(decode_text(file).as_bytes())
            .ok()
            .or_else(|| from_der(file)),
    };
    key.context("it holds no private key; check --tls-key")
}

fn decrypt(file: &[u8], password: &str, wanted: Wanted) -> Result<Option<Contents>> {
    let Some(encrypted) = Encrypted::find(file, wanted)? else {
        return Ok(None);
    };
    // The password may be for another of the files, and this one have an empty one.
    let opened = match encrypted.open(password.as_bytes(), wanted) {
        Err(Error::WrongPassword) if !password.is_empty() => encrypted.open(b"", wanted),
        opened => opened,
    };
    match opened {
        Err(Error::WrongPassword) if password.is_empty() => {
            bail!("it is encrypted; pass its password with --tls-password-file FILE")
        }
        Err(Error::WrongPassword) => bail!("wrong password; check --tls-password-file"),
        opened => Ok(Some(opened?)),
    }
}
