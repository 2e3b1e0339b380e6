//! Certificates.

use std::ops::Deref;

use der::asn1::BitString;
use der::{Decode, Sequence};
use jiff::Timestamp;
use x509_cert::serial_number::SerialNumber;
use x509_cert::{AlgorithmIdentifier, SubjectPublicKeyInfo, Version};

use crate::error::invalid;
use crate::signature::Envelope;
use crate::time::Time;
use crate::{
    Dn, Extension, Extensions, Kind, Result, Serial, SignatureAlgorithm, SubjectKey, time,
};

/// Far above any chain, and room for a system's bundle of roots.
const MAX_IN_FILE: usize = 1000;

/// A `TBSCertificate`. The library's cannot hold every name, time and OID.
#[derive(Sequence)]
pub(crate) struct Body {
    #[asn1(context_specific = "0", default = "Default::default")]
    pub version: Version,
    pub serial: SerialNumber,
    pub algorithm: AlgorithmIdentifier,
    pub issuer: Dn,
    pub validity: Validity,
    pub subject: Dn,
    pub key: SubjectPublicKeyInfo,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    pub issuer_unique_id: Option<BitString>,
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    pub subject_unique_id: Option<BitString>,
    #[asn1(context_specific = "3", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

#[derive(Sequence)]
pub(crate) struct Validity {
    pub not_before: Time,
    pub not_after: Time,
}

/// What a certificate says.
#[derive(Clone, Debug)]
pub struct Fields {
    /// Its serial number.
    pub serial: Serial,
    /// How it is signed.
    pub signature_algorithm: SignatureAlgorithm,
    /// Who signed it.
    pub issuer: Dn,
    /// Its first second.
    pub not_before: Timestamp,
    /// Its last second.
    pub not_after: Timestamp,
    /// Whose it is.
    pub subject: Dn,
    /// The subject's key.
    pub key: SubjectKey,
    /// Its extensions.
    pub extensions: Extensions,
    pub(crate) version: Version,
}

impl Fields {
    pub(crate) fn new(body: Body) -> Result<Self> {
        if body.version != Version::V3 && body.extensions.is_some() {
            return Err(invalid!("it has extensions, but not version 3"));
        }
        Ok(Self {
            serial: Serial(body.serial),
            signature_algorithm: SignatureAlgorithm(body.algorithm),
            issuer: body.issuer,
            not_before: time::read(body.validity.not_before),
            not_after: time::read(body.validity.not_after),
            subject: body.subject,
            key: SubjectKey::new(body.key),
            extensions: Extensions::read(body.extensions.unwrap_or_default())?,
            version: body.version,
        })
    }

    /// Returns whether its subject and its issuer are the same name, whatever their keys.
    pub fn is_self_issued(&self) -> bool {
        self.subject == self.issuer
    }

    /// Returns its issuer and its serial number, by which CMS names it.
    pub fn issuer_and_serial(&self) -> (&Dn, &SerialNumber) {
        (&self.issuer, &self.serial.0)
    }

    /// Returns whether it names itself as its issuer. The signature is not checked.
    pub fn is_root(&self) -> bool {
        self.names_as_issuer(self)
    }

    /// Returns whether `issuer` has the name of its signer, and no other key identifier.
    pub fn names_as_issuer(&self, issuer: &Self) -> bool {
        issuer.has_name(&self.issuer, self.extensions.authority_key_id.as_deref())
    }

    pub(crate) fn has_name(&self, name: &Dn, key_id: Option<&[u8]>) -> bool {
        let ids = self.extensions.key_id.as_deref().zip(key_id);
        ids.is_none_or(|(own, wanted)| own == wanted) && self.subject == *name
    }

    /// Returns whether it can replace `old`: it has the same key, key identifier and subject.
    pub fn succeeds(&self, old: &Self) -> bool {
        self.key == old.key && self.has_name(&old.subject, Some(&old.key_id()))
    }

    /// The identifier by which what it signs names its key.
    pub(crate) fn key_id(&self) -> Vec<u8> {
        self.extensions
            .key_id
            .clone()
            .unwrap_or_else(|| self.key.identifier())
    }

    /// Returns its subject, or else its first name, in quotes, for an error.
    pub fn label(&self) -> String {
        match self
            .extensions
            .names
            .first()
            .filter(|_| self.subject.is_empty())
        {
            Some(name) => crate::error::quoted(&name.to_string()),
            None => crate::error::quoted(&self.subject.to_string()),
        }
    }
}

/// A certificate that is well formed. Nothing else about it has been checked.
#[derive(Clone, Debug)]
pub struct Certificate {
    der: Vec<u8>,
    fields: Fields,
}

impl Certificate {
    /// Reads one certificate.
    ///
    /// # Errors
    /// Fails if the bytes are not a well-formed certificate.
    pub fn from_der(der: Vec<u8>) -> Result<Self> {
        let envelope = Envelope::from_der(&der)?;
        let fields = Fields::new(envelope.body.decode_as()?)?;
        envelope.require_algorithm(&fields.signature_algorithm)?;
        Ok(Self { der, fields })
    }

    /// Reads all the certificates of a PEM or DER file.
    ///
    /// # Errors
    /// Fails if there is none, one is malformed, or there are over 1,000.
    pub fn read(file: &[u8]) -> Result<Vec<Self>> {
        let all = Kind::Certificate.read(file)?;
        if all.len() > MAX_IN_FILE {
            return Err(invalid!("it has over {MAX_IN_FILE} certificates"));
        }
        all.into_iter().map(Self::from_der).collect()
    }

    /// Returns its DER.
    pub fn der(&self) -> &[u8] {
        &self.der
    }

    /// Returns the bytes of its signature.
    pub fn signature(&self) -> &[u8] {
        Envelope::from_der(&self.der).map_or(&[], |envelope| envelope.signature.raw_bytes())
    }

    /// Checks that `issuer` issued it.
    ///
    /// # Errors
    /// Fails if it names another issuer, or its signature is wrong or of an algorithm that is
    /// refused.
    pub fn verify_issued_by(&self, issuer: &Fields) -> Result<()> {
        if !self.names_as_issuer(issuer) {
            return Err(invalid!("its issuer is another CA than {}", issuer.label()));
        }
        Envelope::verify(&self.der, &issuer.key)
    }
}

impl Deref for Certificate {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.fields
    }
}
