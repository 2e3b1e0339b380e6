//! Responses (RFC 6960, section 4.2), which the CA signs with its own key.

use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc6960::ID_PKIX_OCSP_BASIC;
use der::asn1::{Null, OctetString};
use der::{Choice, Decode, Encode, Enumerated, Sequence};
use jiff::Timestamp;
use x509_cert::ext::pkix::CrlReason;

use super::id::{CertId, EncodedId, IdHash, IssuerId};
use crate::error::invalid;
use crate::signature::Envelope;
use crate::time::{self, Time};
use crate::{Certificate, Reason, Result, SignatureAlgorithm, Unsigned};

/// The code of each reason but `unspecified`, which is left out, as it is in a CRL.
const REASON_CODES: [(&str, CrlReason); 8] = [
    ("key-compromise", CrlReason::KeyCompromise),
    ("ca-compromise", CrlReason::CaCompromise),
    ("affiliation-changed", CrlReason::AffiliationChanged),
    ("superseded", CrlReason::Superseded),
    ("cessation-of-operation", CrlReason::CessationOfOperation),
    ("certificate-hold", CrlReason::CertificateHold),
    ("privilege-withdrawn", CrlReason::PrivilegeWithdrawn),
    ("aa-compromise", CrlReason::AaCompromise),
];

/// A response that has no status and no signature (section 2.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The request cannot be read.
    MalformedRequest = 1,
    /// The responder has failed.
    InternalError = 2,
    /// The responder cannot answer now.
    TryLater = 3,
    /// The responder does not answer for this certificate.
    Unauthorized = 6,
}

impl Refusal {
    /// Returns the whole response: a `SEQUENCE` of one `ENUMERATED`.
    pub fn to_der(self) -> [u8; 5] {
        [0x30, 3, 0x0a, 1, self as u8]
    }
}

/// What a CA says of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It is not revoked.
    Good,
    /// It is revoked, or on hold.
    Revoked {
        /// Since when.
        time: Timestamp,
        /// Why.
        reason: Reason,
    },
}

/// What a signed response says. Its times are cut to whole seconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    /// The certificate.
    pub id: CertId,
    /// Its status.
    pub status: Status,
    /// When the response was signed.
    pub produced_at: Timestamp,
    /// When the status was known to be right.
    pub this_update: Timestamp,
    /// When the response expires.
    pub next_update: Timestamp,
}

impl Response {
    /// Builds the body that `issuer` must sign with `algorithm`. [`successful`] then wraps it.
    ///
    /// # Errors
    /// Fails if a field cannot be encoded.
    pub fn build(&self, issuer: &Certificate, algorithm: SignatureAlgorithm) -> Result<Unsigned> {
        let status = match self.status {
            Status::Good => EncodedStatus::Good(Null),
            Status::Revoked { time, reason } => EncodedStatus::Revoked(RevokedInfo {
                time: time::generalized(time)?,
                reason: write_reason(reason),
            }),
        };
        let body = Body {
            // Section 4.2.1 fixes this hash, whichever the request used.
            responder_key: OctetString::new(IssuerId::of(issuer, IdHash::Sha1)?.key)?,
            produced_at: time::generalized(self.produced_at)?,
            list: vec![Item {
                id: self.id.write()?,
                status,
                this_update: time::generalized(self.this_update)?,
                next_update: time::generalized(self.next_update)?,
            }],
        };
        Ok(Unsigned {
            body: body.to_der()?,
            algorithm,
        })
    }

    /// Reads a response of the form that [`Response::build`] gives, and checks its signature.
    ///
    /// # Errors
    /// Fails if it is a refusal, has another form, or was not signed by `issuer`.
    pub fn verified(der: &[u8], issuer: &Certificate) -> Result<Self> {
        let Typed { kind, response } = Successful::from_der(der)?.typed;
        if kind != ID_PKIX_OCSP_BASIC {
            return Err(invalid!("it is not a basic response"));
        }
        Envelope::verify(response.as_bytes(), &issuer.key)?;
        let body: Body = Envelope::from_der(response.as_bytes())?.body.decode_as()?;
        let Ok([item]) = <[Item; 1]>::try_from(body.list) else {
            return Err(invalid!("it is not about exactly one certificate"));
        };
        let status = match item.status {
            EncodedStatus::Good(Null) => Status::Good,
            EncodedStatus::Revoked(RevokedInfo { time, reason }) => Status::Revoked {
                time: time::read(time),
                reason: read_reason(reason)?,
            },
        };
        Ok(Self {
            id: CertId::read(item.id)?,
            status,
            produced_at: time::read(body.produced_at),
            this_update: time::read(item.this_update),
            next_update: time::read(item.next_update),
        })
    }
}

/// Joins a body and its signature, and returns the whole response.
///
/// # Errors
/// Fails if the result cannot be encoded.
pub fn successful(unsigned: &Unsigned, signature: &[u8]) -> Result<Vec<u8>> {
    // With no certificates, a `BasicOCSPResponse` has the same three parts as a certificate.
    let response = Successful {
        outcome: Outcome::Successful,
        typed: Typed {
            kind: ID_PKIX_OCSP_BASIC,
            response: OctetString::new(unsigned.signed(signature)?)?,
        },
    };
    Ok(response.to_der()?)
}

fn write_reason(reason: Reason) -> Option<CrlReason> {
    let name = reason.to_string();
    let row = REASON_CODES.iter().find(|row| row.0 == name);
    row.map(|row| row.1)
}

fn read_reason(code: Option<CrlReason>) -> Result<Reason> {
    let row = REASON_CODES.iter().find(|row| Some(row.1) == code);
    row.map_or(Ok(Reason::UNSPECIFIED), |row| row.0.parse())
}

/// `OCSPResponse`, when it is no refusal.
#[derive(Sequence)]
struct Successful {
    outcome: Outcome,
    #[asn1(context_specific = "0")]
    typed: Typed,
}

/// `OCSPResponseStatus`. [`Refusal`] has its other values.
#[derive(Clone, Copy, Enumerated)]
#[repr(u32)]
enum Outcome {
    Successful = 0,
}

/// `ResponseBytes`.
#[derive(Sequence)]
struct Typed {
    kind: Oid,
    response: OctetString,
}

/// `ResponseData`, with the `ResponderID` that is `byKey`.
#[derive(Sequence)]
struct Body {
    #[asn1(context_specific = "2")]
    responder_key: OctetString,
    produced_at: Time,
    list: Vec<Item>,
}

/// `SingleResponse`.
#[derive(Sequence)]
struct Item {
    id: EncodedId,
    status: EncodedStatus,
    this_update: Time,
    #[asn1(context_specific = "0")]
    next_update: Time,
}

/// `CertStatus`. It lacks `unknown`, since anyone could have that signed for ever more serials.
#[derive(Choice)]
enum EncodedStatus {
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT")]
    Good(Null),
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", constructed = "true")]
    Revoked(RevokedInfo),
}

#[derive(Sequence)]
struct RevokedInfo {
    time: Time,
    #[asn1(context_specific = "0", optional = "true")]
    reason: Option<CrlReason>,
}
