//! Public keys as OpenSSH writes them.

use picnic_algorithms::{Algorithm, Prehash, PublicKey, RsaPadding, decode_text};
use ssh_key::Mpint;
use ssh_key::public::{EcdsaPublicKey, Ed25519PublicKey, KeyData, RsaPublicKey};

use super::Result;
use super::error::error;

/// Returns the line for an `authorized_keys` file.
///
/// # Errors
/// Fails if SSH has no name for the key's signatures.
pub fn write(key: &PublicKey, prehash: Option<Prehash>, comment: &str) -> Result<String> {
    let raw = key.to_raw();
    let data = match (key.algorithm(), prehash) {
        (Algorithm::EcdsaP256 | Algorithm::EcdsaP384, _) => {
            EcdsaPublicKey::from_sec1_bytes(&raw).map(KeyData::from)
        }
        (Algorithm::Ed25519, None) => Ed25519PublicKey::try_from(&raw[..]).map(KeyData::from),
        (Algorithm::Ed25519, Some(_)) => {
            return Err(error!(
                "SSH has no name for ed25519 with a prehash; use a key without one"
            ));
        }
        // RFC 8332 has only these two hashes.
        (Algorithm::Rsa(RsaPadding::Pkcs1, _), None | Some(Prehash::Sha256 | Prehash::Sha512)) => {
            rsa_data(key.rsa_numbers().unwrap_or_default())
        }
        (Algorithm::Rsa(RsaPadding::Pkcs1, _), Some(other)) => {
            return Err(error!(
                "SSH has no name for RSA with {other}; use a key with sha256 or sha512"
            ));
        }
        (other, _) => {
            return Err(error!(
                "SSH has no registered name for {other}; use a key of ECDSA, Ed25519 or rsa-pkcs1"
            ));
        }
    };
    let line = data.and_then(|data| ssh_key::PublicKey::new(data, comment).to_openssh());
    Ok(line.map_err(|cause| error!("the key cannot be encoded ({cause})"))? + "\n")
}

fn rsa_data([modulus, exponent]: [&[u8]; 2]) -> ssh_key::Result<KeyData> {
    let key = RsaPublicKey::new(Mpint::from_bytes(exponent)?, Mpint::from_bytes(modulus)?)?;
    Ok(key.into())
}

/// Reads a file that has one such line. Returns `None` if it does not start as one.
///
/// # Errors
/// Fails if the key is damaged or of another algorithm, or more lines follow.
pub fn read(file: &[u8]) -> Result<Option<PublicKey>> {
    let text = decode_text(file);
    let lines = text.split(['\r', '\n']).map(str::trim);
    let lines: Vec<_> = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let line = match lines[..] {
        [first, ..] if !first.starts_with("ssh-") && !first.starts_with("ecdsa-") => {
            return Ok(None);
        }
        [] => return Ok(None),
        [line] => line,
        _ => {
            return Err(error!(
                "it has more than one line; keep only the SSH key to use"
            ));
        }
    };
    let key = ssh_key::PublicKey::from_openssh(line)
        .map_err(|cause| error!("its SSH key is damaged ({cause})"))?;
    let (algorithm, raw) = match key.key_data() {
        KeyData::Ecdsa(point @ EcdsaPublicKey::NistP256(_)) => {
            (Algorithm::EcdsaP256, point.as_sec1_bytes())
        }
        KeyData::Ecdsa(point @ EcdsaPublicKey::NistP384(_)) => {
            (Algorithm::EcdsaP384, point.as_sec1_bytes())
        }
        KeyData::Ed25519(point) => (Algorithm::Ed25519, &point.0[..]),
        KeyData::Rsa(key) => {
            let numbers = [key.n().as_bytes(), key.e().as_bytes()];
            let key = PublicKey::from_rsa_numbers(RsaPadding::Pkcs1, numbers);
            return key.map(Some).map_err(|cause| error!("{cause}"));
        }
        _ => {
            return Err(error!(
                "its SSH key is not one of P-256, P-384, Ed25519 or RSA"
            ));
        }
    };
    let key = PublicKey::from_raw(algorithm, raw);
    key.map(Some)
        .map_err(|_| error!("its SSH key is not a valid {algorithm} key"))
}
