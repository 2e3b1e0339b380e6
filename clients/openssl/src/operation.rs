//! One signature or verification. If OpenSSL names a digest, the message's digest is what is signed.

use std::borrow::Cow;

use picnic_algorithms::Engine;
use picnic_formats::signed::is_signed_attributes;
use picnic_x509::{Digest, Hasher};
use x509_cert::AlgorithmIdentifier;
use x509_cert::der::Encode;

use crate::error::{Reason, Result};
use crate::key::{Key, RemoteKey};
use crate::stack::with_room;

/// Picnic needs a message whole. This is the most that a server can be set to sign.
const MAX_MESSAGE_BYTES: usize = 1 << 30;
/// How much of a message is kept beside its digest, to tell what kind it is.
const MAX_KEPT_BYTES: usize = 1 << 20;
/// What TLS 1.3 signs starts with 64 spaces and this (RFC 8446, section 4.4.3).
const TLS_CONTEXT: &[u8] = b"TLS 1.3, ";
const MAX_TLS_SIGNATURE_BYTES: usize = u16::MAX as usize;

#[derive(Clone)]
pub struct Operation {
    pub key: Key,
    hasher: Option<Hasher>,
    /// None once it has outgrown [`MAX_KEPT_BYTES`].
    message: Option<Vec<u8>>,
}

impl Operation {
    pub fn new(key: Key, digest: Option<Digest>) -> Self {
        Self {
            key,
            hasher: digest.map(Digest::hasher),
            message: Some(Vec::new()),
        }
    }

    pub fn digest(&self) -> Option<Digest> {
        self.hasher.as_ref().map(Hasher::digest)
    }

    pub fn update(&mut self, bytes: &[u8]) -> Result {
        let held = self.message.as_ref().map_or(0, Vec::len) + bytes.len();
        match &mut self.hasher {
            Some(hasher) => {
                hasher.update(bytes);
                self.message.take_if(|_| held > MAX_KEPT_BYTES);
            }
            None if held > MAX_MESSAGE_BYTES => {
                // What was taken so far must not pass for the message.
                self.message = None;
            }
            None => (),
        }
        self.message.iter_mut().for_each(|all| all.extend(bytes));
        self.require_whole()
    }

    fn require_whole(&self) -> Result {
        if self.hasher.is_none() && self.message.is_none() {
            return Err(Reason::Unsupported.because(format!(
                "the message is over {MAX_MESSAGE_BYTES} bytes; name a digest, or use CMS"
            )));
        }
        Ok(())
    }

    /// What Picnic takes: the message, or its digest.
    fn input(&self) -> Result<Cow<'_, [u8]>> {
        self.require_whole()?;
        let Some(hasher) = self.hasher.clone() else {
            return Ok(self.message.as_deref().unwrap_or_default().into());
        };
        let (digest, algorithm) = (hasher.digest(), self.key.public.algorithm());
        if 4 * digest.bytes() < algorithm.classical_security_bits() as usize {
            return Err(Reason::Unsupported
                .because(format!("{digest} is too weak for {algorithm}; use SHA512")));
        }
        Ok(hasher.finish().into())
    }

    /// The DER that names the signature in a certificate, a request or a CRL.
    pub fn algorithm_identifier(&self) -> Result<Vec<u8>> {
        let oid = self.key.kind.family.oid(self.digest()).ok_or_else(|| {
            Reason::Unsupported.because(
                "X.509 has no name for Picnic with this digest; use a key without a prehash, and \
                 name no digest",
            )
        })?;
        let identifier = AlgorithmIdentifier {
            oid,
            parameters: None,
        };
        identifier
            .to_der()
            .map_err(|error| Reason::Internal.because(error))
    }

    pub fn sign(&self) -> Result<Vec<u8>> {
        let private = self.key.private.as_ref().ok_or_else(|| {
            Reason::BadKey.because("a public key cannot sign; use picnic:NAME or a reference file")
        })?;
        self.check_tls(private)?;
        let refused = |problem: &str| {
            Err(Reason::Unsupported.because(format!("{} signs only {problem}", private.reference)))
        };
        match (self.signed_attributes(), private.prehash) {
            (Some(attributes), None) => private.sign(attributes.to_vec()),
            (Some(_), Some(_)) => {
                refused("digests, which OpenSSL cannot say in CMS; use `picnic sign --format cms`")
            }
            (None, Some(own)) if Some(own) != self.digest() => {
                refused(&format!("{own} digests; name that digest"))
            }
            (None, _) => private.sign(self.input()?.into_owned()),
        }
    }

    /// Returns the message, if it is for CMS. A digest's name then says nothing of the signature:
    /// before 3.5, OpenSSL always names the hash of the file, and from then on none.
    fn signed_attributes(&self) -> Option<&[u8]> {
        self.message
            .as_deref()
            .filter(|all| is_signed_attributes(all))
    }

    /// OpenSSL would let such a handshake fail later, with no cause.
    fn check_tls(
        &self,
        RemoteKey {
            reference, prehash, ..
        }: &RemoteKey,
    ) -> Result {
        let after_spaces = self
            .message
            .as_ref()
            .and_then(|all| all.strip_prefix(&[b' '; 64]));
        let algorithm = self.key.public.algorithm();
        let problem = if !after_spaces.is_some_and(|rest| rest.starts_with(TLS_CONTEXT)) {
            return Ok(());
        } else if algorithm.max_signature_bytes() > MAX_TLS_SIGNATURE_BYTES {
            format!(
                "a {algorithm} signature is over its {MAX_TLS_SIGNATURE_BYTES} bytes; use a -ds or an L1 set"
            )
        } else if prehash.is_some() {
            "the key signs only digests; use one without a prehash".to_owned()
        } else {
            return Ok(());
        };
        Err(Reason::Unsupported.because(format!("{reference} cannot sign for TLS: {problem}")))
    }

    pub fn verify(&self, signature: &[u8]) -> Result {
        let verifies = |input: &[u8]| Engine::best().verify(&self.key.public, input, signature);
        let is_valid = with_room(|| {
            Ok(match self.signed_attributes() {
                // OpenSSL does not pass on which of the two the message names.
                Some(attributes) => {
                    verifies(attributes) || verifies(&Digest::Sha512.of(attributes))
                }
                None => verifies(&self.input()?),
            })
        })?;
        is_valid.then_some(()).ok_or_else(|| {
            let algorithm = self.key.public.algorithm();
            Reason::BadSignature.because(format!(
                "it is not valid for this {algorithm} key and message"
            ))
        })
    }
}
