//! A Picnic key as OpenSSL holds it: its public half, and perhaps where the private half is.

use std::num::NonZeroU32;
use std::sync::Arc;

use picnic_algorithms::{Algorithm, Prehash, PublicKey};
use picnic_client::KeyRef;
use picnic_formats::key_reference::{KeyReference, private_key_algorithm};
use picnic_x509::Digest;
use x509_cert::der::Decode;
use x509_cert::spki::SubjectPublicKeyInfoRef;

use crate::error::{Error, Reason, Result};
use crate::key_type::{KEY_TYPES, KeyType};
use crate::server::Server;

#[derive(Clone)]
pub struct Key {
    pub public: PublicKey,
    pub kind: &'static KeyType,
    pub private: Option<Arc<RemoteKey>>,
}

pub struct RemoteKey {
    server: Arc<Server>,
    /// It always names the version that was loaded, so that a rotation changes nothing.
    pub reference: KeyReference,
    /// The hash whose digests it signs, if it does not sign messages.
    pub prehash: Option<Digest>,
}

impl Key {
    /// Returns `None` if `der` is not a Picnic `SubjectPublicKeyInfo`.
    pub fn from_public_key_info(der: &[u8]) -> Result<Option<Self>> {
        let is_picnic = |oid| {
            Algorithm::all().any(|set| matches!(set, Algorithm::Picnic(_)) && set.key_oid() == oid)
        };
        if !SubjectPublicKeyInfoRef::from_der(der).is_ok_and(|info| is_picnic(info.algorithm.oid)) {
            return Ok(None);
        }
        let public = PublicKey::from_der(der).map_err(|error| {
            Reason::BadKey.because(format!("a Picnic key cannot be read: {error}"))
        })?;
        Self::new(public).map(Some)
    }

    /// Returns `None` if `der` is neither a reference file nor a Picnic private key.
    pub fn from_private_key_info(server: &Arc<Server>, der: &[u8]) -> Result<Option<Self>> {
        if let Some(reference) = KeyReference::from_der(der) {
            let reference = reference.map_err(|error| Reason::BadKey.because(error))?;
            return Self::fetch(server, &reference).map(Some);
        }
        let algorithm = private_key_algorithm(der);
        let mut sets = KEY_TYPES.iter().flat_map(KeyType::sets);
        if sets.any(|set| Some(set.key_oid()) == algorithm) {
            return Err(Reason::Unsupported.because(
                "the file holds a Picnic private key, and the provider signs only on the server; \
                 run `picnic key import`, and use picnic:NAME",
            ));
        }
        Ok(None)
    }

    pub fn fetch(server: &Arc<Server>, reference: &KeyReference) -> Result<Self> {
        let key = key_ref(reference);
        let reply = server
            .call(async |client| client.public_key(key).await)
            .map_err(|error| about(reference, error))?;
        let unknown = |what: &dyn std::fmt::Display| {
            Reason::BadKey.because(format!("{reference}: {what}; upgrade the provider"))
        };
        // The DER of an RSA key does not tell its padding.
        let public = PublicKey::decode(&reply.der, reply.algorithm.parse().ok())
            .map_err(|error| unknown(&error))?;
        let prehash = reply
            .prehash
            .map(|name| name.parse::<Prehash>())
            .transpose();
        let private = RemoteKey {
            server: server.clone(),
            reference: KeyReference {
                name: reference.name.clone(),
                version: NonZeroU32::new(reply.key_version),
            },
            prehash: prehash.map_err(|error| unknown(&error))?.map(Digest::from),
        };
        Ok(Self {
            private: Some(private.into()),
            ..Self::new(public).map_err(|error| about(reference, error))?
        })
    }

    fn new(public: PublicKey) -> Result<Self> {
        let algorithm = public.algorithm();
        let kind = KeyType::of(algorithm).ok_or_else(|| {
            Reason::BadKey.because(match algorithm.is_insecure() {
                true => format!(
                    "{algorithm} is never accepted, because its signatures reveal the private key; \
                     use a -ds set"
                ),
                false => format!(
                    "the key is {algorithm}, and this provider has only Picnic; use pkcs11-provider \
                     with libpicnic_pkcs11.so"
                ),
            })
        })?;
        Ok(Self {
            public,
            kind,
            private: None,
        })
    }

    pub fn without_private_half(self) -> Self {
        Self {
            private: None,
            ..self
        }
    }

    /// What `-text` prints.
    pub fn describe(&self, shows_private: bool) -> String {
        let mut text = format!("{} public key:\n", self.public.algorithm());
        for line in self.public.to_raw().chunks(15) {
            let bytes: Vec<_> = line.iter().map(|byte| format!("{byte:02x}")).collect();
            text += &format!("    {}\n", bytes.join(":"));
        }
        if let Some(private) = self.private.as_ref().filter(|_| shows_private) {
            text += &format!("The private key is on the server: {}\n", private.reference);
        }
        text
    }
}

impl RemoteKey {
    /// `input` is a digest if the key has a prehash.
    pub fn sign(&self, input: Vec<u8>) -> Result<Vec<u8>> {
        let key = key_ref(&self.reference);
        let key = match self.prehash {
            Some(_) => key.prehashed(),
            None => key,
        };
        let signed = self
            .server
            .call(async |client| client.sign(key, input).await);
        Ok(signed
            .map_err(|error| about(&self.reference, error))?
            .signature)
    }
}

fn key_ref(KeyReference { name, version }: &KeyReference) -> KeyRef {
    KeyRef::version(name, version.map_or(0, NonZeroU32::get))
}

fn about(key: &KeyReference, error: Error) -> Error {
    error.reason.because(format!("{key}: {}", error.cause))
}
