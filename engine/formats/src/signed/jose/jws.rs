//! Making and verifying a JWS in its compact form.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64URL};
use picnic_algorithms::{Algorithm, Prehash, PublicKey};
use picnic_x509::{
    Certificate, Digest, SignatureAlgorithm, SubjectKey, ecdsa_from_der, ecdsa_to_der,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::algorithms::{self, Scheme};
use super::jwks;
use crate::signed::error::{ensure, error};
use crate::signed::message::{Needs, Signature, chain_to_send, read_certificates, wrong_signature};
use crate::signed::{Content, Format, Message, Result, Summary};

/// A JWS signs the file itself, so the file is held in memory.
pub const MAX_PAYLOAD_BYTES: usize = 16 << 20;

/// The library's header takes no ML-DSA. A member that comes twice is an error.
#[derive(Serialize, Deserialize)]
struct Header {
    alg: String,
    #[serde(skip_deserializing)]
    kid: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    x5c: Vec<String>,
    #[serde(skip_serializing)]
    crit: Option<Value>,
}

/// A key, for any number of files.
pub struct JwsSigner {
    algorithm: Algorithm,
    encoded_header: String,
}

impl JwsSigner {
    /// `certificates` is empty, or has that of `key` and its issuers, in any order.
    ///
    /// # Errors
    /// Fails if JOSE has no name for the key's signatures, or no certificate is for the key.
    pub fn new(
        key: &PublicKey,
        prehash: Option<Prehash>,
        mut certificates: Vec<Certificate>,
    ) -> Result<Self> {
        let name = algorithms::name(key.algorithm(), prehash)?;
        if !certificates.is_empty() {
            certificates = chain_to_send(key, prehash, certificates)?;
        }
        let encode = |certificate: &Certificate| BASE64_STANDARD.encode(certificate.der());
        let header = Header {
            alg: name.to_owned(),
            kid: jwks::key_id(key, name),
            x5c: certificates.iter().map(encode).collect(),
            crit: None,
        };
        let header = serde_json::to_vec(&header).expect("these are plain strings");
        Ok(Self {
            algorithm: key.algorithm(),
            encoded_header: BASE64URL.encode(header),
        })
    }

    /// The longest file whose JWS can be signed, if at most `message_bytes` can.
    pub fn max_payload_bytes(&self, message_bytes: usize) -> usize {
        let encoded = message_bytes.saturating_sub(self.encoded_header.len() + 1);
        MAX_PAYLOAD_BYTES.min(encoded / 4 * 3)
    }

    /// Starts the JWS whose payload is `file`.
    pub fn begin(&self, file: &[u8]) -> UnsignedJws {
        UnsignedJws {
            body: signing_input(&self.encoded_header, file),
            algorithm: self.algorithm,
        }
    }
}

fn signing_input(encoded_header: &str, payload: &[u8]) -> String {
    format!("{encoded_header}.{}", BASE64URL.encode(payload))
}

/// A JWS that waits for its signature.
pub struct UnsignedJws {
    /// What to sign.
    pub body: String,
    algorithm: Algorithm,
}

impl UnsignedJws {
    /// Returns the whole JWS.
    ///
    /// # Errors
    /// Fails if an ECDSA signature is not DER.
    pub fn signed(self, signature: &[u8]) -> Result<String> {
        let signature = match algorithms::scalar_bytes(self.algorithm) {
            Some(bytes) => ecdsa_from_der(signature, bytes)
                .ok_or_else(|| error!("the ECDSA signature is malformed"))?,
            None => signature.to_vec(),
        };
        Ok(format!("{}.{}", self.body, BASE64URL.encode(signature)))
    }
}

/// Returns `None` unless these bytes are a header and a payload in base64url.
pub fn summarise(bytes: &[u8]) -> Option<Summary> {
    let (header, payload) = str::from_utf8(bytes).ok()?.split_once('.')?;
    let header = BASE64URL.decode(header).ok()?;
    let mut members: Map<String, Value> = serde_json::from_slice(&header).ok()?;
    members.remove("x5c");
    // With that member the payload may not be encoded at all (RFC 7797).
    if members.contains_key("b64") {
        return None;
    }
    Some(Summary {
        format: Format::Jws,
        digest: Digest::Sha256,
        file_digest: Digest::Sha256.of(&BASE64URL.decode(payload).ok()?),
        header: Some(Value::Object(members).to_string()),
    })
}

/// Returns `None` unless the text is three pieces of base64url, which may be broken into lines.
pub fn read(text: &str) -> Result<Option<Message>> {
    let text: String = text.split_ascii_whitespace().collect();
    let is_base64url = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let parts: Vec<_> = text.splitn(4, '.').collect();
    let ([encoded_header, payload, signature], true) = (&parts[..], text.bytes().all(is_base64url))
    else {
        return Ok(None);
    };
    let decode = |part: &str| {
        let bytes = BASE64URL.decode(part);
        bytes.map_err(|cause| error!("the JWS is damaged ({cause})"))
    };
    let header: Header = serde_json::from_slice(&decode(encoded_header)?)
        .map_err(|_| error!("the header of the JWS is damaged"))?;
    let scheme = algorithms::named(&header.alg).ok_or_else(|| {
        let name: String = header.alg.chars().take(40).collect();
        error!("the JWS names the algorithm {name:?}, which is not accepted")
    })?;
    ensure!(
        header.crit.is_none(),
        "the JWS has a critical extension, and none is supported"
    );
    let certificates = read_certificates(header.x5c.iter().map(|text| {
        let der = BASE64_STANDARD.decode(text);
        der.map_err(|_| error!("a certificate in the JWS is not base64"))
    }))?;
    let jws = Jws {
        encoded_header: (*encoded_header).to_owned(),
        scheme,
        certificate: certificates.first().map(|one| one.der().to_vec()),
        payload: Some(decode(payload)?).filter(|bytes| !bytes.is_empty()),
        signature: decode(signature)?,
    };
    Ok(Some(Message {
        format: Format::Jws,
        certificates,
        signatures: vec![Box::new(jws)],
    }))
}

struct Jws {
    encoded_header: String,
    scheme: Scheme,
    certificate: Option<Vec<u8>>,
    /// None if it is detached (RFC 7515, appendix F).
    payload: Option<Vec<u8>>,
    signature: Vec<u8>,
}

impl Jws {
    fn verifies(&self, algorithm: Algorithm, key: &SubjectKey, body: &[u8]) -> Result<bool> {
        let key = (key.public_key().filter(|key| key.algorithm() == algorithm))
            .ok_or_else(|| error!("the JWS names {algorithm}, but the key is {key}"))?;
        let signature = match algorithms::scalar_bytes(algorithm) {
            Some(bytes) => {
                ecdsa_to_der(&self.signature).filter(|_| self.signature.len() == 2 * bytes)
            }
            None => Some(self.signature.clone()),
        };
        let engine = picnic_algorithms::Engine::best();
        Ok(signature.is_some_and(|bytes| engine.verify(key, body, &bytes)))
    }
}

impl Signature for Jws {
    fn needs(&self) -> Needs {
        Needs::Whole {
            most_bytes: MAX_PAYLOAD_BYTES,
        }
    }

    fn names(&self, certificate: &Certificate) -> bool {
        self.certificate.as_deref() == Some(certificate.der())
    }

    fn is_bare(&self) -> bool {
        false
    }

    fn verify(&self, content: &Content, key: &SubjectKey) -> Result<()> {
        let payload = self.payload.as_deref().unwrap_or(content.whole());
        let body = signing_input(&self.encoded_header, payload);
        let is_valid = match self.scheme {
            Scheme::Only(algorithm) => self.verifies(algorithm, key, body.as_bytes())?,
            Scheme::Rsa(padding, hash) => {
                ensure!(key.is_rsa(), "the JWS names RSA, but the key is {key}");
                SignatureAlgorithm::of_rsa(padding, hash)
                    .verifies(key, body.as_bytes(), &self.signature)
                    .map_err(|cause| error!("the signer of the JWS is refused: {cause}"))?
            }
        };
        is_valid.then_some(()).ok_or_else(wrong_signature)
    }

    fn check_content(&self, content: &Content) -> Result<()> {
        ensure!(
            (self.payload.as_deref()).is_none_or(|payload| payload == content.whole()),
            "the file is not the one that was signed: the JWS holds another"
        );
        Ok(())
    }
}
