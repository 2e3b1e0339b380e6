//! How OCSP names a certificate: by hashes of its issuer's name and key, and by its serial number
//! (RFC 6960, section 4.1.1).

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc5912::{ID_SHA_1, ID_SHA_256};
use der::asn1::{Any, Int, OctetString};
use der::{Decode, Encode, Sequence};
use x509_cert::AlgorithmIdentifier;

use crate::error::{invalid, unsupported};
use crate::{Certificate, Result, Serial};

/// The hash with which a request names the issuer. Nothing rests on its strength.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IdHash {
    /// SHA-1, which most clients use.
    Sha1,
    /// SHA-256, which RFC 9919 asks for.
    Sha256,
}

impl IdHash {
    fn oid(self) -> Oid {
        match self {
            Self::Sha1 => ID_SHA_1,
            Self::Sha256 => ID_SHA_256,
        }
    }

    fn of(self, bytes: &[u8]) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha1 => &SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => &SHA256,
        };
        digest(algorithm, bytes).as_ref().to_vec()
    }
}

/// The hashes of a CA's name and key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IssuerId {
    hash: IdHash,
    name: Vec<u8>,
    pub(super) key: Vec<u8>,
}

impl IssuerId {
    /// Hashes the subject and the key of a CA's certificate, exactly as it encodes them.
    ///
    /// # Errors
    /// Fails if the certificate is malformed.
    pub fn of(issuer: &Certificate, hash: IdHash) -> Result<Self> {
        Ok(Self {
            hash,
            name: hash.of(&issuer.subject.to_der()?),
            key: hash.of(issuer.key.info().subject_public_key.raw_bytes()),
        })
    }
}

/// Names one certificate. All the encodings of one identifier give equal values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CertId {
    /// Who issued it.
    pub issuer: IssuerId,
    /// The DER of its serial number.
    serial: Vec<u8>,
}

impl CertId {
    /// Names `certificate` as one of `issuer`'s.
    ///
    /// # Errors
    /// Fails if either is malformed.
    pub fn of(certificate: &Certificate, issuer: &Certificate, hash: IdHash) -> Result<Self> {
        Ok(Self {
            issuer: IssuerId::of(issuer, hash)?,
            serial: certificate.serial.0.to_der()?,
        })
    }

    /// Returns its serial number.
    ///
    /// # Errors
    /// Fails if that is longer than any certificate's.
    pub fn serial(&self) -> Result<Serial> {
        Ok(Serial(Decode::from_der(&self.serial)?))
    }

    pub(super) fn read(id: EncodedId) -> Result<Self> {
        let AlgorithmIdentifier { oid, parameters } = id.hash;
        let hash = [IdHash::Sha1, IdHash::Sha256]
            .into_iter()
            .find(|hash| hash.oid() == oid)
            .ok_or_else(|| unsupported!("it names the issuer by {oid}; use SHA-256 or SHA-1"))?;
        // RFC 5754, section 2: absent parameters and NULL mean the same.
        if parameters.is_some_and(|any| any != Any::null()) {
            return Err(invalid!("its hash algorithm has parameters"));
        }
        Ok(Self {
            issuer: IssuerId {
                hash,
                name: id.issuer_name.as_bytes().to_vec(),
                key: id.issuer_key.as_bytes().to_vec(),
            },
            serial: id.serial.to_der()?,
        })
    }

    pub(super) fn write(&self) -> Result<EncodedId> {
        Ok(EncodedId {
            // Nearly every client writes the NULL, and some compare the bytes.
            hash: AlgorithmIdentifier {
                oid: self.issuer.hash.oid(),
                parameters: Some(Any::null()),
            },
            issuer_name: OctetString::new(self.issuer.name.clone())?,
            issuer_key: OctetString::new(self.issuer.key.clone())?,
            serial: Int::from_der(&self.serial)?,
        })
    }
}

/// `CertID`.
#[derive(Sequence)]
pub(super) struct EncodedId {
    hash: AlgorithmIdentifier,
    issuer_name: OctetString,
    issuer_key: OctetString,
    serial: Int,
}
