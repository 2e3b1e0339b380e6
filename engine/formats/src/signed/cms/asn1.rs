//! The structures that the `cms` crate lacks, or decodes too far.

use cms::content_info::CmsVersion;
use cms::signed_data::SignerInfo;
use const_oid::ObjectIdentifier as Oid;
use der::asn1::{OctetString, SetOfVec};
use der::{Any, Sequence};
use x509_cert::AlgorithmIdentifier;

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
