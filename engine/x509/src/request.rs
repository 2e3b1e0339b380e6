//! PKCS#10 certificate requests.

use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc5912::ID_EXTENSION_REQ;
use der::{Decode, Encode, Sequence};
use x509_cert::SubjectPublicKeyInfo;
use x509_cert::attr::{Attribute, Attributes};
use x509_cert::ext::Extension;
use x509_cert::request::{ExtensionReq, Version};

use crate::error::invalid;
use crate::signature::Envelope;
use crate::{Dn, Error, Extensions, Kind, Result, SignatureAlgorithm, SubjectKey, Unsigned};

/// Where older Windows puts the extensions that it asks for.
const MICROSOFT_EXTENSIONS: Oid = Oid::new_unwrap("1.3.6.1.4.1.311.2.1.14");

/// The attributes are required, but some tools leave them out.
#[derive(Sequence)]
struct Body {
    version: Version,
    subject: x509_cert::name::Name,
    key: SubjectPublicKeyInfo,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    attributes: Option<Attributes>,
}

/// A request that is well formed.
#[derive(Clone, Debug)]
pub struct Request {
    /// The subject that it asks for.
    pub subject: Dn,
    /// The key to certify.
    pub key: SubjectKey,
    /// The extensions that it asks for.
    pub extensions: Extensions,
    /// How it is signed.
    pub signature_algorithm: SignatureAlgorithm,
    der: Vec<u8>,
}

impl Request {
    /// Reads a file that has one request.
    ///
    /// # Errors
    /// Fails if the file has no request, more than one, or a malformed one.
    pub fn read(file: &[u8]) -> Result<Self> {
        let [der] = <[_; 1]>::try_from(Kind::Request.read(file)?)
            .map_err(|_| invalid!("it holds more than one request; keep only the one to use"))?;
        let envelope = Envelope::from_der(&der)?;
        let body: Body = envelope.body.decode_as()?;
        let attributes = body.attributes.unwrap_or_default();
        let with = |oid| {
            attributes
                .iter()
                .filter(move |attribute| attribute.oid == oid)
        };
        let oid = with(ID_EXTENSION_REQ)
            .next()
            .map_or(MICROSOFT_EXTENSIONS, |found| found.oid);
        let mut extensions = Vec::new();
        for value in with(oid).flat_map(|attribute| attribute.values.iter()) {
            extensions.extend(value.decode_as::<Vec<Extension>>()?);
        }
        Ok(Self {
            subject: Dn::new(body.subject),
            key: SubjectKey::new(body.key),
            extensions: Extensions::read(extensions)?,
            signature_algorithm: SignatureAlgorithm(envelope.algorithm),
            der,
        })
    }

    /// Returns its DER.
    pub fn der(&self) -> &[u8] {
        &self.der
    }

    /// Checks that the request was signed by its own key.
    ///
    /// # Errors
    /// Fails if the signature is wrong, or the algorithm is unsupported or insecure.
    pub fn verify(&self) -> Result<()> {
        Envelope::verify(&self.der, &self.key)
    }

    /// Builds the body of a request, which `key` must sign with `algorithm`.
    ///
    /// # Errors
    /// Fails if a field cannot be encoded.
    pub fn build(
        subject: &Dn,
        key: &SubjectKey,
        extensions: &Extensions,
        algorithm: SignatureAlgorithm,
    ) -> Result<Unsigned> {
        if subject.is_empty() && extensions.names.is_empty() {
            return Err(Error::Invalid(
                "a request needs a subject or a name".to_owned(),
            ));
        }
        let list = extensions.write(subject.is_empty())?;
        let mut attributes = Attributes::default();
        if !list.is_empty() {
            attributes.insert(Attribute::try_from(ExtensionReq(list))?)?;
        }
        let subject = subject.0.clone();
        let key = key.info().clone();
        let body = Body {
            version: Version::V1,
            subject,
            key,
            attributes: Some(attributes),
        };
        Ok(Unsigned {
            body: body.to_der()?,
            algorithm,
        })
    }
}
