//! What a key on the server looks like: a private key, a public key and its certificates.

use std::collections::BTreeMap;
use std::sync::Arc;

use cryptoki_sys::*;
use picnic_algorithms::{Algorithm, Prehash};
use sha2::{Digest, Sha256};
use x509_cert::Certificate;
use x509_cert::der::asn1::{OctetStringRef, UintRef};
use x509_cert::der::{self, Decode, Encode};
use x509_cert::spki::SubjectPublicKeyInfoRef;

use crate::certificates::{PlaceholderWarning, placeholder};
use crate::labels::hex;
use crate::rsa;
use crate::tokens::Token;

/// One version of a key. Its handles go on using that version after a rotation.
#[derive(Clone)]
pub struct Key {
    pub name: String,
    /// The `CKA_ID` that a program gave it.
    pub chosen_id: Option<Vec<u8>>,
    /// Whether this process generated it.
    pub is_new: bool,
    pub public: picnic_client::PublicKey,
    pub algorithm: Algorithm,
    pub prehash: Option<Prehash>,
    pub max_message_bytes: usize,
    pub token: &'static Token,
    pub placeholder_warning: Arc<PlaceholderWarning>,
}

/// Where an object comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The server's keys and CAs, or the folder of certificates.
    Found,
    /// A program stored it, in the key's labels.
    Labels,
    Placeholder,
}

#[derive(Clone)]
pub struct Object {
    pub class: CK_OBJECT_CLASS,
    pub key: Arc<Key>,
    pub source: Source,
    attributes: BTreeMap<CK_ATTRIBUTE_TYPE, Vec<u8>>,
}

pub type Template = Vec<(CK_ATTRIBUTE_TYPE, Vec<u8>)>;

pub fn value_in(template: &Template, kind: CK_ATTRIBUTE_TYPE) -> Option<&[u8]> {
    let found = template.iter().find(|(found, _)| *found == kind);
    found.map(|(_, value)| &**value)
}

/// Returns the value of `CKA_PARAMETER_SET`, which a curve and RSA lack.
pub fn parameter_set(algorithm: Algorithm) -> Option<CK_ULONG> {
    // `Algorithm` is non-exhaustive, so the lint must report a variant that has no arm.
    #[deny(clippy::wildcard_enum_match_arm)]
    let set = match algorithm {
        Algorithm::MlDsa44 => CKP_ML_DSA_44,
        Algorithm::MlDsa65 => CKP_ML_DSA_65,
        Algorithm::MlDsa87 => CKP_ML_DSA_87,
        Algorithm::SlhDsaShake128s => CKP_SLH_DSA_SHAKE_128S,
        Algorithm::SlhDsaShake128f => CKP_SLH_DSA_SHAKE_128F,
        Algorithm::Picnic(set) => set.identifier().into(),
        Algorithm::EcdsaP256 | Algorithm::EcdsaP384 | Algorithm::Ed25519 | Algorithm::Rsa(..) => {
            return None;
        }
        _ => return None,
    };
    Some(set)
}

pub const USUAL_ID_BYTES: usize = 20;

/// The key identifier of RFC 7093, method 1.
pub fn usual_id(public_key: &[u8]) -> Vec<u8> {
    Sha256::digest(public_key)[..USUAL_ID_BYTES].to_vec()
}

impl Key {
    pub fn version(&self) -> (String, u32) {
        (self.name.clone(), self.public.key_version)
    }

    pub fn id(&self) -> Vec<u8> {
        (self.chosen_id.clone()).unwrap_or_else(|| usual_id(&self.public.raw))
    }

    /// The hash that a key's signatures are over, if it is an ECDSA key.
    pub fn ecdsa_hash(&self) -> Option<Prehash> {
        (self.token.key_type == CKK_EC)
            .then(|| self.prehash.unwrap_or(Prehash::usual_for(self.algorithm)))
    }

    pub fn rsa_scheme(&self) -> Option<rsa::Scheme> {
        rsa::Scheme::of(self.algorithm, self.prehash)
    }

    /// The server hashes for an ECDSA or RSA key without a prehash, so that has only one mechanism.
    pub fn mechanisms(&self) -> Vec<CK_MECHANISM_TYPE> {
        if let Some(scheme) = self.rsa_scheme() {
            let for_digests = self.prehash.map(|_| scheme.for_digests());
            return for_digests
                .into_iter()
                .chain([scheme.for_messages()])
                .collect();
        }
        match self.ecdsa_hash().filter(|_| self.prehash.is_none()) {
            Some(Prehash::Sha256) => vec![CKM_ECDSA_SHA256],
            Some(Prehash::Sha384) => vec![CKM_ECDSA_SHA384],
            Some(_) => vec![CKM_ECDSA_SHA512],
            None => self.token.mechanisms.to_vec(),
        }
    }
}

impl Object {
    pub fn keys(key: &Arc<Key>) -> der::Result<Vec<Self>> {
        Ok(vec![Self::private_key(key)?, Self::public_key(key)?])
    }

    /// `chain` is in DER, and starts with the key's own certificate.
    pub fn certificates(
        key: &Arc<Key>,
        chain: impl IntoIterator<Item = impl AsRef<[u8]>>,
        source: Source,
    ) -> der::Result<Vec<Self>> {
        chain
            .into_iter()
            .map(|der| Self::certificate(key, der.as_ref(), source))
            .collect()
    }

    pub fn placeholder(key: &Arc<Key>) -> der::Result<Vec<Self>> {
        let der = placeholder(&key.name, &key.public.der)?;
        Self::certificates(key, [der], Source::Placeholder)
    }

    /// Returns the same object, for its key under a new ID.
    pub fn of_changed_key(&self, key: &Arc<Key>) -> Self {
        let object = Self {
            key: key.clone(),
            ..self.clone()
        };
        if self.attribute(CKA_ID) == Ok(&self.key.id()) {
            object.with(CKA_ID, key.id())
        } else {
            object
        }
    }

    /// Returns an attribute for the program, and notes whether that is a placeholder certificate.
    pub fn read(&self, kind: CK_ATTRIBUTE_TYPE) -> Result<&[u8], CK_RV> {
        if self.source == Source::Placeholder && kind == CKA_VALUE {
            self.key.placeholder_warning.arm();
        }
        self.attribute(kind)
    }

    pub fn attribute(&self, kind: CK_ATTRIBUTE_TYPE) -> Result<&[u8], CK_RV> {
        match self.attributes.get(&kind) {
            Some(value) => Ok(value),
            None if self.class == CKO_PRIVATE_KEY && self.is_secret(kind) => {
                Err(CKR_ATTRIBUTE_SENSITIVE)
            }
            None => Err(CKR_ATTRIBUTE_TYPE_INVALID),
        }
    }

    fn is_secret(&self, kind: CK_ATTRIBUTE_TYPE) -> bool {
        match self.key.token.key_type {
            // The private exponent, the primes, and the three numbers derived from them.
            CKK_RSA => (CKA_PRIVATE_EXPONENT..=CKA_COEFFICIENT).contains(&kind),
            _ => matches!(kind, CKA_VALUE | CKA_SEED),
        }
    }

    pub fn matches(&self, template: &Template) -> bool {
        // step-ca's library looks for a certificate by both names, and stores none if it finds one.
        if self.source == Source::Placeholder
            && self.key.chosen_id.is_some()
            && value_in(template, CKA_ID)
                .and(value_in(template, CKA_LABEL))
                .is_some()
        {
            return false;
        }
        template
            .iter()
            .all(|(kind, value)| self.attribute(*kind) == Ok(value))
    }

    fn private_key(key: &Arc<Key>) -> der::Result<Self> {
        let object = Self::either_key(CKO_PRIVATE_KEY, key)?
            .unique_id("private-key")
            .flags(true, &[CKA_PRIVATE, CKA_SIGN, CKA_SENSITIVE]);
        let never = [
            CKA_DECRYPT,
            CKA_SIGN_RECOVER,
            CKA_UNWRAP,
            CKA_DECAPSULATE,
            CKA_EXTRACTABLE,
        ];
        // The server's list does not say which keys were imported, so none claims more than this.
        let unclaimed = [
            CKA_ALWAYS_SENSITIVE,
            CKA_NEVER_EXTRACTABLE,
            CKA_ALWAYS_AUTHENTICATE,
            CKA_WRAP_WITH_TRUSTED,
        ];
        Ok(object.flags(false, &never).flags(false, &unclaimed))
    }

    fn public_key(key: &Arc<Key>) -> der::Result<Self> {
        let never = [
            CKA_ENCRYPT,
            CKA_VERIFY_RECOVER,
            CKA_WRAP,
            CKA_ENCAPSULATE,
            CKA_TRUSTED,
        ];
        let object = Self::either_key(CKO_PUBLIC_KEY, key)?
            .unique_id("public-key")
            .flags(true, &[CKA_VERIFY])
            .flags(false, &never);
        Ok(match key.token.key_type {
            CKK_EC | CKK_EC_EDWARDS => object.with(
                CKA_EC_POINT,
                OctetStringRef::new(&key.public.raw)?.to_der()?,
            ),
            CKK_RSA => object,
            _ => object.with(CKA_VALUE, &key.public.raw),
        })
    }

    fn either_key(class: CK_OBJECT_CLASS, key: &Arc<Key>) -> der::Result<Self> {
        let mechanisms: Vec<_> = key
            .mechanisms()
            .into_iter()
            .flat_map(CK_ULONG::to_ne_bytes)
            .collect();
        let object = (Self::new(class, key, &key.public.raw)
            .with(CKA_PUBLIC_KEY_INFO, &key.public.der))
        .number(CKA_KEY_TYPE, key.token.key_type)
        .number(CKA_KEY_GEN_MECHANISM, CK_UNAVAILABLE_INFORMATION)
        .with(CKA_ALLOWED_MECHANISMS, mechanisms)
        .with(CKA_SUBJECT, [])
        .flags(key.is_new, &[CKA_MODIFIABLE])
        .flags(false, &[CKA_DERIVE, CKA_LOCAL]);
        if let Some(set) = parameter_set(key.algorithm) {
            return Ok(object.number(CKA_PARAMETER_SET, set));
        } else if let Algorithm::Rsa(_, size) = key.algorithm {
            let [modulus, exponent] = Vec::<UintRef>::from_der(&key.public.raw)?
                .try_into()
                .map_err(|_| der::Error::from(der::ErrorKind::Failed))?;
            return Ok(object
                .with(CKA_MODULUS, modulus.as_bytes())
                .with(CKA_PUBLIC_EXPONENT, exponent.as_bytes())
                .number(CKA_MODULUS_BITS, size.bits() as CK_ULONG));
        }
        let identifier = SubjectPublicKeyInfoRef::from_der(&key.public.der)?.algorithm;
        let curve = identifier.parameters_oid().unwrap_or(identifier.oid);
        Ok(object.with(CKA_EC_PARAMS, curve.to_der()?))
    }

    fn certificate(key: &Arc<Key>, der: &[u8], source: Source) -> der::Result<Self> {
        let certificate = Certificate::from_der(der)?;
        let fields = certificate.tbs_certificate();
        let public = fields.subject_public_key_info();
        let digest = hex(&Sha256::digest(der)[..16]);
        let object = (Self::new(CKO_CERTIFICATE, key, public.subject_public_key.raw_bytes()))
            .unique_id(&format!("certificate/{digest}"))
            .number(CKA_CERTIFICATE_TYPE, CKC_X_509)
            .number(
                CKA_CERTIFICATE_CATEGORY,
                CK_CERTIFICATE_CATEGORY_UNSPECIFIED,
            )
            .flags(false, &[CKA_TRUSTED])
            .with(CKA_SUBJECT, fields.subject().to_der()?)
            .with(CKA_ISSUER, fields.issuer().to_der()?)
            .with(CKA_SERIAL_NUMBER, fields.serial_number().to_der()?)
            .with(CKA_PUBLIC_KEY_INFO, public.to_der()?)
            .with(CKA_VALUE, der);
        let is_own = public.subject_public_key.raw_bytes() == key.public.raw;
        let object = Self { source, ..object }.flags(source == Source::Labels, &[CKA_DESTROYABLE]);
        if is_own {
            return Ok(object);
        }
        let object = object.with(CKA_LABEL, fields.subject().to_string());
        // Its key may be in the token, and Java takes a key's alias from any certificate of its ID.
        Ok(match source {
            Source::Labels => object.with(CKA_ID, usual_id(der)),
            Source::Found | Source::Placeholder => object,
        })
    }

    fn new(class: CK_OBJECT_CLASS, key: &Arc<Key>, public_key: &[u8]) -> Self {
        let id = if public_key == key.public.raw {
            key.id()
        } else {
            usual_id(public_key)
        };
        (Self {
            class,
            key: key.clone(),
            source: Source::Found,
            attributes: BTreeMap::new(),
        }
        .number(CKA_CLASS, class))
        .with(CKA_LABEL, &key.name)
        .with(CKA_ID, id)
        .with(CKA_START_DATE, [])
        .with(CKA_END_DATE, [])
        .flags(true, &[CKA_TOKEN])
        .flags(
            false,
            &[CKA_PRIVATE, CKA_MODIFIABLE, CKA_COPYABLE, CKA_DESTROYABLE],
        )
    }

    /// A key's name is never given to another, so the ID means the same object in every process.
    fn unique_id(self, part: &str) -> Self {
        let id = format!("{}/{}/{part}", self.key.name, self.key.public.key_version);
        self.with(CKA_UNIQUE_ID, id)
    }

    fn with(mut self, kind: CK_ATTRIBUTE_TYPE, value: impl AsRef<[u8]>) -> Self {
        self.attributes.insert(kind, value.as_ref().to_vec());
        self
    }

    fn number(self, kind: CK_ATTRIBUTE_TYPE, value: CK_ULONG) -> Self {
        self.with(kind, value.to_ne_bytes())
    }

    fn flags(self, value: bool, kinds: &[CK_ATTRIBUTE_TYPE]) -> Self {
        kinds
            .iter()
            .fold(self, |object, &kind| object.with(kind, [value.into()]))
    }
}
