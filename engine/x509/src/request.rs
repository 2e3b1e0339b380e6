//! PKCS#10 certificate requests.

use const_oid::ObjectIdentifier;
use const_oid::db::rfc5912::ID_EXTENSION_REQ;
use der::{Decode, Encode, Sequence};
use x509_cert::SubjectPublicKeyInfo;
use x509_cert::request::Version;

use crate::asn1::{Set, Value};
use crate::error::invalid;
use crate::signature::Envelope;
use crate::{
    Dn, Error, Extension, Extensions, Kind, Oid, Result, SignatureAlgorithm, SubjectKey, Unsigned,
};

/// Where older Windows puts the extensions that it asks for.
const MICROSOFT_EXTENSIONS: ObjectIdentifier =
    ObjectIdentifier::new_unwrap("1.3.6.1.4.1.311.2.1.14");

/// The attributes are required, but some tools leave them out.
#[derive(Sequence)]
struct Body {
    version: Version,
    subject: Dn,
    key: SubjectPublicKeyInfo,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    attributes: Option<Set<Attribute>>,
}

#[derive(Sequence)]
struct Attribute {
    oid: Oid,
    values: Set<Value>,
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
        let attributes = body.attributes.map_or_else(Vec::new, |set| set.0);
        let with = |oid| {
            attributes
                .iter()
                .filter(move |attribute| attribute.oid.is(oid))
        };
        let oid = with(ID_EXTENSION_REQ)
            .next()
            .map_or(MICROSOFT_EXTENSIONS, |_| ID_EXTENSION_REQ);
        let mut extensions = Vec::new();
        for value in with(oid).flat_map(|attribute| &attribute.values.0) {
            extensions.extend(Vec::<Extension>::from_der(&value.to_der()?)?);
        }
        Ok(Self {
            subject: body.subject,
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
        let mut attributes = Vec::new();
        if !list.is_empty() {
            attributes.push(Attribute {
                oid: Oid::of(ID_EXTENSION_REQ),
                values: Set(vec![Value::from_der(&list.to_der()?)?]),
            });
        }
        let subject = subject.clone();
        let key = key.info().clone();
        let body = Body {
            version: Version::V1,
            subject,
            key,
            attributes: Some(Set(attributes)),
        };
        Ok(Unsigned {
            body: body.to_der()?,
            algorithm,
        })
    }
}
