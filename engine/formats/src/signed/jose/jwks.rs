//! Public keys as a JWK set.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL;
use jsonwebtoken::jwk::*;
use picnic_algorithms::{Algorithm, Prehash, PublicKey, RsaPadding, RsaSize, decode_text};
use picnic_x509::Digest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::algorithms::{self, Scheme};
use crate::signed::Result;
use crate::signed::error::{ensure, error};

/// Each may have to be tried on a signature.
const MAX_KEYS: usize = 1000;
/// The type of an ML-DSA key (RFC 9964), which the library knows only as some other type.
const KEY_PAIR_TYPE: &str = "AKP";

/// A key and, for RSA, the hash that its `alg` names.
pub type KeyAndHash = (PublicKey, Option<Prehash>);

/// Returns the set of keys that have this prehash.
///
/// # Errors
/// Fails if JOSE has no name for a key's signatures.
pub fn write(keys: &[PublicKey], prehash: Option<Prehash>) -> Result<Value> {
    let describe = |key: &PublicKey| {
        let name = algorithms::name(key.algorithm(), prehash)?;
        let mut members = required_members(key, name);
        let id = thumbprint(&members);
        let others = [("alg", name), ("use", "sig"), ("kid", &id)];
        members.extend(others.map(|(name, value)| (name.into(), value.into())));
        Ok(members)
    };
    let keys = keys.iter().map(describe).collect::<Result<Vec<_>>>()?;
    Ok(json!({ "keys": keys }))
}

/// The `kid` of a key, whose algorithm has this name.
pub(super) fn key_id(key: &PublicKey, name: &str) -> String {
    thumbprint(&required_members(key, name))
}

/// RFC 7638.
fn thumbprint(required: &BTreeMap<String, Value>) -> String {
    let text = serde_json::to_vec(required).expect("these are plain strings");
    BASE64URL.encode(Digest::Sha256.of(&text))
}

fn required_members(key: &PublicKey, name: &str) -> BTreeMap<String, Value> {
    let raw = key.to_raw();
    let point = |curve| {
        let (x, y) = raw[1..].split_at(raw.len() / 2);
        json!(EllipticCurveKeyParameters {
            key_type: EllipticCurveKeyType::EC,
            curve,
            x: BASE64URL.encode(x),
            y: BASE64URL.encode(y),
        })
    };
    let members = match (key.algorithm(), key.rsa_numbers()) {
        (_, Some([modulus, exponent])) => json!(RSAKeyParameters {
            key_type: RSAKeyType::RSA,
            n: BASE64URL.encode(modulus),
            e: BASE64URL.encode(exponent),
        }),
        (Algorithm::EcdsaP256, _) => point(EllipticCurve::P256),
        (Algorithm::EcdsaP384, _) => point(EllipticCurve::P384),
        (Algorithm::Ed25519, _) => json!(OctetKeyPairParameters {
            key_type: OctetKeyPairType::OctetKeyPair,
            curve: EllipticCurve::Ed25519,
            x: BASE64URL.encode(&raw),
        }),
        _ => json!({ "kty": KEY_PAIR_TYPE, "alg": name, "pub": BASE64URL.encode(&raw) }),
    };
    serde_json::from_value(members).expect("each is an object")
}

/// Reads the signing keys of a set, or a single key. Returns `None` if the file is not a JSON object.
/// Keys of other types and uses are passed over, as RFC 7517, section 5, asks. An RSA key
/// that names no algorithm is returned once for each padding.
///
/// # Errors
/// Fails if the JSON or a key is damaged, or the set has too many keys or none to use.
pub fn read(file: &[u8]) -> Result<Option<Vec<KeyAndHash>>> {
    let text = decode_text(file);
    // People paste a set with other text around it.
    let object = text.find('{').zip(text.rfind('}'));
    let text = match object.and_then(|(start, end)| text.get(start..=end)) {
        Some(object) if object.contains("\"kty\"") => object,
        _ if text.trim_start().starts_with('{') => &text,
        _ => return Ok(None),
    };
    let all: Value =
        serde_json::from_str(text).map_err(|cause| error!("its JSON is damaged ({cause})"))?;
    let entries = all["keys"]
        .as_array()
        .map_or(std::slice::from_ref(&all), Vec::as_slice);
    ensure!(entries.len() <= MAX_KEYS, "it has over {MAX_KEYS} keys");
    let mut keys = Vec::new();
    for entry in entries {
        let key = read_key(entry)?;
        let is_open = entry["alg"].is_null();
        let twin = key
            .as_ref()
            .filter(|_| is_open)
            .and_then(PublicKey::pss_twin);
        let hash = match entry["alg"].as_str().and_then(algorithms::named) {
            Some(Scheme::Rsa(_, hash)) => Some(hash),
            Some(Scheme::Only(_)) | None => None,
        };
        keys.extend(key.into_iter().chain(twin).map(|key| (key, hash)));
    }
    ensure!(
        !keys.is_empty(),
        "it has no JWK for signatures of ECDSA, Ed25519, ML-DSA, or RSA of 2048, 3072 or 4096 bits"
    );
    Ok(Some(keys))
}

fn read_key(entry: &Value) -> Result<Option<PublicKey>> {
    let Ok(Jwk { common, algorithm }) = Jwk::deserialize(entry) else {
        return Ok(None);
    };
    let named = entry["alg"].as_str().map(algorithms::named);
    let decode = |text: &str| {
        let bytes = BASE64URL.decode(text);
        bytes.map_err(|_| error!("a key in it is not base64url"))
    };
    let is_for_verifying = (common.public_key_use)
        .is_none_or(|purpose| purpose == PublicKeyUse::Signature)
        && (common.key_operations).is_none_or(|all| all.contains(&KeyOperations::Verify));
    let (algorithm, raw) = match (algorithm, named.flatten()) {
        (AlgorithmParameters::RSA(key), scheme) => {
            let padding = match scheme {
                Some(Scheme::Rsa(padding, _)) if is_for_verifying => padding,
                _ if named.is_none() && is_for_verifying => RsaPadding::Pkcs1,
                _ => return Ok(None),
            };
            return rsa_key(padding, &decode(&key.n)?, &decode(&key.e)?);
        }
        (AlgorithmParameters::EllipticCurve(key), _) => {
            let algorithm = match key.curve {
                EllipticCurve::P256 => Algorithm::EcdsaP256,
                EllipticCurve::P384 => Algorithm::EcdsaP384,
                _ => return Ok(None),
            };
            (
                algorithm,
                [vec![4], decode(&key.x)?, decode(&key.y)?].concat(),
            )
        }
        (AlgorithmParameters::OctetKeyPair(key), _) if key.curve == EllipticCurve::Ed25519 => {
            (Algorithm::Ed25519, decode(&key.x)?)
        }
        (_, Some(Scheme::Only(algorithm))) if entry["kty"] == KEY_PAIR_TYPE => (
            algorithm,
            decode(entry["pub"].as_str().unwrap_or_default())?,
        ),
        _ => return Ok(None),
    };
    let verifies =
        is_for_verifying && named.is_none_or(|named| named == Some(Scheme::Only(algorithm)));
    let key = verifies.then(|| PublicKey::from_raw(algorithm, &raw));
    key.transpose()
        .map_err(|_| error!("a key in it is not a valid {algorithm} key"))
}

/// Returns `None` for a key of another size than ours.
fn rsa_key(padding: RsaPadding, modulus: &[u8], exponent: &[u8]) -> Result<Option<PublicKey>> {
    // Some libraries put a zero in front (RFC 7518, section 6.3.1.1).
    let modulus = modulus.strip_prefix(&[0]).unwrap_or(modulus);
    let unused = modulus.first().map_or(0, |byte| byte.leading_zeros());
    let size = RsaSize::from_bits(8 * modulus.len() - unused as usize);
    let key = size.map(|_| PublicKey::from_rsa_numbers(padding, [modulus, exponent]));
    key.transpose()
        .map_err(|_| error!("a key in it is not a valid RSA key"))
}
