//! Reading a CMS message, and verifying each of its signers (RFC 5652, section 5.6).

use cms::content_info::CmsVersion;
use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc5911::*;
use const_oid::db::rfc6211::ID_AA_CMS_ALGORITHM_PROTECTION;
use der::asn1::{OctetString, SetOfVec};
use der::{Any, Decode, DecodeOwned, Encode};
use picnic_algorithms::Algorithm;
use picnic_x509::{Certificate, Digest, SignatureAlgorithm, SubjectKey};
use x509_cert::AlgorithmIdentifier;
use x509_cert::attr::Attributes;

use super::asn1::*;
use crate::signed::error::{ensure, error};
use crate::signed::message::{Needs, Signature, read_certificates, wrong_signature};
use crate::signed::{Content, Format, Message, Result, Summary};

const MAX_SIGNERS: usize = 8;
/// Without attributes, a signature covers the file itself, which is then held in memory.
const MAX_FILE_WITHOUT_ATTRIBUTES: usize = 1 << 30;
const MAIL_HINT: &str = "; if `openssl cms` signed it without -binary, that changed its line ends";

pub fn read(ber: &[u8]) -> Result<Message> {
    let ContentInfo {
        content_type,
        content: data,
    } = ContentInfo::from_der(&super::ber::to_der(ber)?)?;
    ensure!(
        content_type == ID_SIGNED_DATA && data.content.content_type == ID_DATA,
        "the CMS message is not the signature of a file, but of another type of content"
    );
    ensure!(!data.signers.is_empty(), "the CMS message has no signer");
    ensure!(
        data.signers.len() <= MAX_SIGNERS,
        "the CMS message has over {MAX_SIGNERS} signers"
    );
    check_version(&data)?;

    let signer = |info| Ok(Box::new(Signer::new(info, &data)?) as Box<dyn Signature>);
    let signatures = data.signers.iter().map(signer).collect::<Result<_>>()?;
    let certificates = data
        .certificates
        .map(SetOfVec::into_vec)
        .unwrap_or_default();
    Ok(Message {
        format: Format::Cms,
        certificates: read_certificates(certificates.iter().map(|one| Ok(one.to_der()?)))?,
        signatures,
    })
}

/// Sections 5.1 and 5.3. Version 5 allows other kinds of revocation data, which are not read.
fn check_version(data: &SignedData) -> Result<()> {
    let due = |signer: &SignerInfo| match signer.sid {
        SignerIdentifier::IssuerAndSerialNumber(_) => CmsVersion::V1,
        SignerIdentifier::SubjectKeyIdentifier(_) => CmsVersion::V3,
    };
    let signers = || data.signers.iter();
    let has_other_crls = data.version == CmsVersion::V5 && data.crls.is_some();
    ensure!(
        signers().all(|signer| signer.version == due(signer))
            && (has_other_crls || Some(data.version) == signers().map(due).max()),
        "the CMS message has the wrong version for what it holds"
    );
    Ok(())
}

struct Signer {
    name: SignerIdentifier,
    digest: Digest,
    algorithm: SignatureAlgorithm,
    signature: OctetString,
    attributes: Option<SignedAttributes>,
    /// The digest of the copy of the file that is in the message.
    copy_digest: Option<Vec<u8>>,
}

struct SignedAttributes {
    der: Vec<u8>,
    file_digest: OctetString,
    certificate: Option<CertificateHash>,
    is_for_mail: bool,
}

impl Signer {
    fn new(info: &SignerInfo, data: &SignedData) -> Result<Self> {
        let digest = digest(&info.digest_alg)?;
        ensure!(
            (data.digest_algorithms.iter()).any(|listed| is_same(listed, &info.digest_alg)),
            "the CMS message does not list {digest}, the hash of its signer"
        );
        let attributes = info.signed_attrs.as_ref();
        Ok(Self {
            name: info.sid.clone(),
            digest,
            algorithm: SignatureAlgorithm::of_signer(&info.signature_algorithm, digest)
                .map_err(of_message)?,
            signature: info.signature.clone(),
            attributes: (attributes.map(|all| SignedAttributes::new(all, info))).transpose()?,
            copy_digest: (data.content.bytes.as_ref()).map(|copy| digest.of(copy.as_bytes())),
        })
    }
}

impl SignedAttributes {
    fn new(all: &Attributes, info: &SignerInfo) -> Result<Self> {
        ensure!(
            find(all, ID_CONTENT_TYPE, "content type")? == Some(ID_DATA),
            "the signed attributes do not say that a file was signed"
        );
        let protection: Option<AlgorithmProtection> =
            find(all, ID_AA_CMS_ALGORITHM_PROTECTION, "algorithm protection")?;
        ensure!(
            protection.is_none_or(|signed| is_same(&signed.digest, &info.digest_alg)
                && is_same(&signed.signature, &info.signature_algorithm)),
            "the CMS message names other algorithms than its signed attributes do"
        );
        let certificate: Option<SigningCertificate> =
            find(all, ID_AA_SIGNING_CERTIFICATE_V_2, "signing certificate")?;
        Ok(Self {
            der: all.to_der()?,
            is_for_mail: all.iter().any(|one| one.oid == SMIME_CAPABILITIES),
            file_digest: find(all, ID_MESSAGE_DIGEST, "message digest")?
                .ok_or_else(|| error!("the signed attributes lack the file's digest"))?,
            certificate: certificate.and_then(|signed| signed.certificates.into_iter().next()),
        })
    }
}

impl Signature for Signer {
    fn needs(&self) -> Needs {
        match self.attributes {
            Some(_) => Needs::Digest(self.digest),
            None => Needs::Whole {
                most_bytes: MAX_FILE_WITHOUT_ATTRIBUTES,
            },
        }
    }

    fn names(&self, certificate: &Certificate) -> bool {
        let is_named = match &self.name {
            SignerIdentifier::IssuerAndSerialNumber(name) => {
                let (issuer, serial) = certificate.issuer_and_serial();
                *serial == name.serial_number && issuer.has_same_values(&name.issuer)
            }
            SignerIdentifier::SubjectKeyIdentifier(name) => {
                certificate.extensions.key_id.as_deref() == Some(name.0.as_bytes())
            }
        };
        let has_hash = |signed: &CertificateHash| {
            let hash = signed.algorithm.as_ref().map_or(Ok(Digest::Sha256), digest);
            hash.is_ok_and(|hash| hash.of(certificate.der()) == signed.digest.as_bytes())
        };
        let signed = self
            .attributes
            .as_ref()
            .and_then(|all| all.certificate.as_ref());
        is_named && signed.is_none_or(has_hash)
    }

    fn is_bare(&self) -> bool {
        self.attributes.is_none()
    }

    fn verify(&self, content: &Content, key: &SubjectKey) -> Result<()> {
        // With its attributes stripped, a signature of their digest would pass for one of a file.
        ensure!(
            !(self.is_bare() && matches!(key.algorithm(), Some(Algorithm::Picnic(_)))),
            "a Picnic signature in CMS must have signed attributes"
        );
        let body = match &self.attributes {
            Some(attributes) => &attributes.der,
            None => content.whole(),
        };
        let is_valid = self
            .algorithm
            .verifies(key, body, self.signature.as_bytes());
        let algorithm = &self.algorithm;
        is_valid
            .map_err(
                |cause| match key.algorithm().filter(|ours| !ours.is_insecure()) {
                    Some(_) => error!(
                        "the signature's algorithm, {algorithm}, is not one of this {key} key"
                    ),
                    None => of_message(cause),
                },
            )?
            .then_some(())
            .ok_or_else(wrong_signature)
    }

    fn check_content(&self, content: &Content) -> Result<()> {
        let file_digest = match &self.attributes {
            Some(attributes) => {
                let file_digest = content.digest(self.digest);
                ensure!(
                    file_digest == attributes.file_digest.as_bytes(),
                    "the file is not the one that was signed: its {} digest differs{}",
                    self.digest,
                    if attributes.is_for_mail {
                        MAIL_HINT
                    } else {
                        ""
                    }
                );
                file_digest
            }
            None => {
                // Anyone can strip a message of its attributes, and offer those as the file.
                ensure!(
                    !is_signed_attributes(content.whole()),
                    "the file is the signed attributes of another message"
                );
                self.digest.of(content.whole())
            }
        };
        ensure!(
            (self.copy_digest.as_ref()).is_none_or(|copy| *copy == file_digest),
            "the CMS message holds another file than the one that was signed"
        );
        Ok(())
    }
}

/// Whether these bytes are what a CMS signer signs in place of a file.
pub fn is_signed_attributes(bytes: &[u8]) -> bool {
    Attributes::from_der(bytes).is_ok_and(|all| all.iter().any(|one| one.oid == ID_MESSAGE_DIGEST))
}

/// Returns `None` unless these are just the attributes that [`CmsSigner`](super::CmsSigner) writes.
/// Anything more could hide a file of its own, which a bare signature of the same bytes would cover.
pub fn summarise(bytes: &[u8]) -> Option<Summary> {
    /// Those of RSA-PSS with SHA-512 are the longest.
    const MAX_BYTES: usize = 320;
    let all = Attributes::from_der(bytes)
        .ok()
        .filter(|all| all.len() == 4)?;
    let content_type: Oid = find(&all, ID_CONTENT_TYPE, "content type").ok()??;
    let file_digest: OctetString = find(&all, ID_MESSAGE_DIGEST, "message digest").ok()??;
    let protection: AlgorithmProtection =
        find(&all, ID_AA_CMS_ALGORITHM_PROTECTION, "algorithm protection").ok()??;
    let _: SigningCertificate =
        find(&all, ID_AA_SIGNING_CERTIFICATE_V_2, "signing certificate").ok()??;
    let digest = Digest::identified_by(protection.digest.oid)?;
    let is_plain = bytes.len() <= MAX_BYTES
        && content_type == ID_DATA
        && file_digest.as_bytes().len() == digest.bytes();
    is_plain.then(|| Summary {
        format: Format::Cms,
        digest,
        file_digest: file_digest.as_bytes().to_vec(),
        header: None,
    })
}

fn of_message(cause: picnic_x509::Error) -> crate::signed::Error {
    error!("the CMS signer is refused: {cause}")
}

/// Returns the one value of an attribute (section 11).
fn find<T: DecodeOwned<Error = der::Error>>(
    all: &Attributes,
    oid: Oid,
    name: &str,
) -> Result<Option<T>> {
    let found: Vec<_> = all.iter().filter(|one| one.oid == oid).collect();
    let value = match found[..] {
        [] => return Ok(None),
        [attribute] if attribute.values.len() == 1 => &attribute.values.as_slice()[0],
        _ => return Err(error!("the signed attributes must have just one {name}")),
    };
    let value = T::from_der(&value.to_der()?);
    value
        .map(Some)
        .map_err(|cause| error!("the signed {name} is damaged ({cause})"))
}

fn digest(identifier: &AlgorithmIdentifier) -> Result<Digest> {
    let oid = identifier.oid;
    let digest = Digest::identified_by(oid).filter(|_| parameters(identifier).is_none());
    digest.ok_or_else(|| {
        let name = const_oid::db::DB
            .by_oid(&oid)
            .map_or_else(|| oid.to_string(), Into::into);
        error!("the hash {name} is not accepted; sign the file again, with SHA-256 or better")
    })
}

fn is_same(one: &AlgorithmIdentifier, other: &AlgorithmIdentifier) -> bool {
    one.oid == other.oid && parameters(one) == parameters(other)
}

/// Some write a NULL for none (RFC 5754, section 2).
fn parameters(identifier: &AlgorithmIdentifier) -> Option<&Any> {
    identifier.parameters.as_ref().filter(|any| !any.is_null())
}
