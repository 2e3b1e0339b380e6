//! The structures that the `cms` crate lacks, or decodes too far.

use std::cmp::Ordering;

use cms::content_info::CmsVersion;
use const_oid::ObjectIdentifier as Oid;
use der::asn1::{OctetString, SetOfVec};
use der::{Any, Choice, Encode, Sequence, ValueOrd};
use picnic_x509::Dn;
use x509_cert::AlgorithmIdentifier;
use x509_cert::attr::Attributes;
use x509_cert::ext::pkix::SubjectKeyIdentifier;
use x509_cert::serial_number::SerialNumber;

#[derive(Sequence)]
pub struct ContentInfo {
    pub content_type: Oid,
    #[asn1(context_specific = "0")]
    pub content: SignedData,
}

/// Certificates stay as bytes, since encoding one again can change what its issuer signed.
#[derive(Sequence)]
pub struct SignedData {
    pub version: CmsVersion,
    pub digest_algorithms: SetOfVec<AlgorithmIdentifier>,
    pub content: EncapsulatedContent,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    pub certificates: Option<SetOfVec<Any>>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    pub crls: Option<SetOfVec<Any>>,
    pub signers: SetOfVec<SignerInfo>,
}

/// The library's would sort the parts of the issuer's name, and cannot hold every name.
#[derive(Sequence)]
pub struct SignerInfo {
    pub version: CmsVersion,
    pub sid: SignerIdentifier,
    pub digest_alg: AlgorithmIdentifier,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    pub signed_attrs: Option<Attributes>,
    pub signature_algorithm: AlgorithmIdentifier,
    pub signature: OctetString,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    pub unsigned_attrs: Option<Attributes>,
}

impl ValueOrd for SignerInfo {
    fn value_cmp(&self, other: &Self) -> der::Result<Ordering> {
        Ok(self.to_der()?.cmp(&other.to_der()?))
    }
}

#[derive(Clone, Choice)]
pub enum SignerIdentifier {
    IssuerAndSerialNumber(IssuerAndSerialNumber),
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT")]
    SubjectKeyIdentifier(SubjectKeyIdentifier),
}

#[derive(Clone, Sequence)]
pub struct IssuerAndSerialNumber {
    pub issuer: Dn,
    pub serial_number: SerialNumber,
}

#[derive(Sequence)]
pub struct EncapsulatedContent {
    pub content_type: Oid,
    #[asn1(context_specific = "0", optional = "true")]
    pub bytes: Option<OctetString>,
}

/// RFC 6211. It brings the signer's two algorithm identifiers under the signature.
#[derive(Sequence)]
pub struct AlgorithmProtection {
    pub digest: AlgorithmIdentifier,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT")]
    pub signature: AlgorithmIdentifier,
}

/// RFC 5035. It brings the signer's certificate under the signature.
#[derive(Sequence)]
pub struct SigningCertificate {
    /// The signer's is the first.
    pub certificates: Vec<CertificateHash>,
    pub policies: Option<Any>,
}

#[derive(Sequence)]
pub struct CertificateHash {
    /// SHA-256, if absent.
    pub algorithm: Option<AlgorithmIdentifier>,
    pub digest: OctetString,
    pub issuer_and_serial: Option<Any>,
}
