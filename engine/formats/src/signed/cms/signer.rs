//! Making a detached CMS signature.

use cms::content_info::CmsVersion;
use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc5911::*;
use const_oid::db::rfc6211::ID_AA_CMS_ALGORITHM_PROTECTION;
use der::asn1::{OctetString, SetOfVec};
use der::{Any, Decode, Encode};
use picnic_algorithms::{Algorithm, Prehash, PublicKey};
use picnic_x509::{Certificate, Digest, SignatureAlgorithm};
use x509_cert::AlgorithmIdentifier;
use x509_cert::attr::{Attribute, Attributes};

use super::asn1::*;
use crate::signed::Result;
use crate::signed::error::error;
use crate::signed::message::chain_to_send;

/// A key and its certificates, for any number of files.
pub struct CmsSigner {
    algorithm: SignatureAlgorithm,
    digest: Digest,
    chain: Vec<Certificate>,
}

impl CmsSigner {
    /// `certificates` has that of `key` and its issuers, in any order.
    ///
    /// # Errors
    /// Fails if no certificate is for the key, or CMS has no name for the key with its prehash.
    pub fn new(
        key: &PublicKey,
        prehash: Option<Prehash>,
        certificates: Vec<Certificate>,
    ) -> Result<Self> {
        let algorithm = SignatureAlgorithm::of(key, prehash).map_err(|_| {
            error!(
                "CMS has no name for {} with this prehash; use a key without one, which signs \
                 files of any size as CMS",
                key.algorithm()
            )
        })?;
        // Each is the hash that its RFC requires every verifier to have.
        let digest = match key.algorithm() {
            Algorithm::SlhDsaShake128s | Algorithm::SlhDsaShake128f => Digest::Shake128,
            other => prehash.unwrap_or(Prehash::usual_for(other)).into(),
        };
        Ok(Self {
            algorithm,
            digest,
            chain: chain_to_send(key, prehash, certificates)?,
        })
    }

    /// The key's certificate.
    pub fn certificate(&self) -> &Certificate {
        &self.chain[0]
    }

    /// The hash to take of a file.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Starts the signature of the file that has this digest. It claims no time of signing, which
    /// nobody could check, so the same file always gives the same bytes to sign.
    ///
    /// # Errors
    /// Fails if the attributes cannot be encoded.
    pub fn begin(&self, file_digest: &[u8]) -> Result<UnsignedCms<'_>> {
        let protection = AlgorithmProtection {
            digest: self.digest_identifier(),
            signature: self.algorithm.identifier().clone(),
        };
        let certificate = SigningCertificate {
            certificates: vec![CertificateHash {
                algorithm: None,
                digest: OctetString::new(Digest::Sha256.of(self.certificate().der()))?,
                issuer_and_serial: None,
            }],
            policies: None,
        };
        let attributes = Attributes::try_from([
            attribute(ID_CONTENT_TYPE, &ID_DATA)?,
            attribute(ID_MESSAGE_DIGEST, &OctetString::new(file_digest)?)?,
            attribute(ID_AA_CMS_ALGORITHM_PROTECTION, &protection)?,
            attribute(ID_AA_SIGNING_CERTIFICATE_V_2, &certificate)?,
        ])?;
        Ok(UnsignedCms {
            body: attributes.to_der()?,
            attributes,
            signer: self,
        })
    }

    fn digest_identifier(&self) -> AlgorithmIdentifier {
        AlgorithmIdentifier {
            oid: self.digest.oid(),
            parameters: None,
        }
    }
}

fn attribute(oid: Oid, value: &impl Encode) -> der::Result<Attribute> {
    let values = [Any::from_der(&value.to_der()?)?].try_into()?;
    Ok(Attribute { oid, values })
}

/// A message that waits for its signature.
pub struct UnsignedCms<'a> {
    /// What to sign.
    pub body: Vec<u8>,
    attributes: Attributes,
    signer: &'a CmsSigner,
}

impl UnsignedCms<'_> {
    /// Returns the DER of the whole message.
    ///
    /// # Errors
    /// Fails if it cannot be encoded.
    pub fn signed(self, signature: &[u8]) -> Result<Vec<u8>> {
        let signer = self.signer;
        let (issuer, serial) = signer.certificate().issuer_and_serial();
        let info = SignerInfo {
            version: CmsVersion::V1,
            sid: SignerIdentifier::IssuerAndSerialNumber(IssuerAndSerialNumber {
                issuer: issuer.clone(),
                serial_number: serial.clone(),
            }),
            digest_alg: signer.digest_identifier(),
            signed_attrs: Some(self.attributes),
            signature_algorithm: signer.algorithm.identifier().clone(),
            signature: OctetString::new(signature)?,
            unsigned_attrs: None,
        };
        let chain = signer.chain.iter().map(|one| Any::from_der(one.der()));
        let message = ContentInfo {
            content_type: ID_SIGNED_DATA,
            content: SignedData {
                version: CmsVersion::V1,
                digest_algorithms: [signer.digest_identifier()].try_into()?,
                content: EncapsulatedContent {
                    content_type: ID_DATA,
                    bytes: None,
                },
                certificates: Some(SetOfVec::try_from(chain.collect::<der::Result<Vec<_>>>()?)?),
                crls: None,
                signers: [info].try_into()?,
            },
        };
        Ok(message.to_der()?)
    }
}
