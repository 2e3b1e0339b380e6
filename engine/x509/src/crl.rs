//! Certificate revocation lists.

use std::fmt;
use std::str::FromStr;

use const_oid::db::rfc5280::*;
use der::asn1::{Any, AnyRef, UintRef};
use der::{Decode, Encode, Reader, Sequence, SliceReader, Tag};
use jiff::Timestamp;
use x509_cert::ext::pkix::CrlReason;
use x509_cert::serial_number::SerialNumber;
use x509_cert::{AlgorithmIdentifier, Version};

use crate::distribution::{Scope, read_names};
use crate::error::{invalid, quoted, unsupported};
use crate::extensions::{self, extension, read_authority_key_id, write_authority_key_id};
use crate::signature::Envelope;
use crate::time::Time;
use crate::{
    Dn, Error, Extension, Fields, Kind, Name, Oid, Result, Serial, SignatureAlgorithm, Unsigned,
    time,
};

const MAX_IN_FILE: usize = 1000;

const REASONS: [(&str, CrlReason); 9] = [
    ("unspecified", CrlReason::Unspecified),
    ("key-compromise", CrlReason::KeyCompromise),
    ("ca-compromise", CrlReason::CaCompromise),
    ("affiliation-changed", CrlReason::AffiliationChanged),
    ("superseded", CrlReason::Superseded),
    ("cessation-of-operation", CrlReason::CessationOfOperation),
    ("certificate-hold", CrlReason::CertificateHold),
    ("privilege-withdrawn", CrlReason::PrivilegeWithdrawn),
    ("aa-compromise", CrlReason::AaCompromise),
];

/// Why a certificate is revoked. Shown, and parsed, as `key-compromise`; `keyCompromise` parses too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reason(pub(crate) CrlReason);

impl Reason {
    /// No reason was given.
    pub const UNSPECIFIED: Self = Self(CrlReason::Unspecified);
    /// Someone else has the private key.
    pub const KEY_COMPROMISE: Self = Self(CrlReason::KeyCompromise);
    /// A suspension.
    pub const HOLD: Self = Self(CrlReason::CertificateHold);
    /// The end of a suspension, in a delta CRL.
    pub(crate) const REMOVAL: Self = Self(CrlReason::RemoveFromCRL);

    /// Returns whether the reason says that someone else has the private key.
    pub fn is_compromise(self) -> bool {
        matches!(self.0, CrlReason::KeyCompromise | CrlReason::CaCompromise)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            REASONS
                .iter()
                .find(|row| row.1 == self.0)
                .map_or("remove-from-crl", |row| row.0),
        )
    }
}

impl FromStr for Reason {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        crate::usage::find(&REASONS, text).map(Self).ok_or_else(|| {
            let usual = REASONS
                .iter()
                .filter(|row| Self(row.1) != Self::HOLD)
                .map(|row| row.0);
            invalid!(
                "{} is not a reason; use {}",
                quoted(text),
                usual.collect::<Vec<_>>().join(", ")
            )
        })
    }
}

/// One revoked certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CrlEntry {
    /// Its serial number.
    pub serial: Serial,
    /// When it was revoked.
    pub time: Timestamp,
    /// Why.
    pub reason: Reason,
    /// Since when it is thought to have been invalid.
    pub invalid_since: Option<Timestamp>,
}

#[derive(Sequence)]
struct EncodedEntry {
    serial: SerialNumber,
    time: Time,
    extensions: Option<Vec<Extension>>,
}

/// What an entry says that bears on the rest of its CRL.
#[derive(Default)]
struct EntryNotes {
    /// Who issued its certificate, and those of the entries that follow (section 5.3.3).
    issuer: Option<Vec<Name>>,
    unknown_critical: Option<Oid>,
}

impl CrlEntry {
    fn read(entry: EncodedEntry, scope: &Scope) -> Result<(Self, EntryNotes)> {
        let mut reason = CrlReason::Unspecified;
        let mut invalid_since = None;
        let mut notes = EntryNotes::default();
        for extension in entry.extensions.unwrap_or_default() {
            let value = extension.extn_value.as_bytes();
            match extension.extn_id.known() {
                Some(ID_CE_CRL_REASONS) => reason = Decode::from_der(value)?,
                Some(ID_CE_INVALIDITY_DATE) => {
                    invalid_since = Some(time::read(Decode::from_der(value)?))
                }
                Some(ID_CE_CERTIFICATE_ISSUER) if scope.is_indirect => {
                    notes.issuer = Some(read_names(&Vec::from_der(value)?));
                }
                Some(ID_CE_CERTIFICATE_ISSUER) => {
                    return Err(invalid!(
                        "an entry names its own issuer, but the CRL is not indirect"
                    ));
                }
                _ if extension.critical => notes.unknown_critical = Some(extension.extn_id),
                _ => (),
            }
        }
        let entry = Self {
            serial: Serial(entry.serial),
            time: time::read(entry.time),
            reason: Reason(reason),
            invalid_since,
        };
        Ok((entry, notes))
    }

    fn write(self, out: &mut Vec<u8>) -> Result<()> {
        let mut list = Vec::new();
        // RFC 5280, section 5.3.1, has this reason left out.
        if self.reason != Reason::UNSPECIFIED {
            list.push(extension(
                ID_CE_CRL_REASONS,
                false,
                self.reason.0.to_der()?,
            )?);
        }
        if let Some(since) = self.invalid_since {
            let since = time::generalized(since)?;
            list.push(extension(ID_CE_INVALIDITY_DATE, false, since.to_der()?)?);
        }
        let entry = EncodedEntry {
            serial: self.serial.0,
            time: time::write(self.time)?,
            extensions: Some(list).filter(|list| !list.is_empty()),
        };
        Ok(entry.encode_to_vec(out).map(drop)?)
    }
}

/// Anything above `u128::MAX` is read as that.
fn read_number(der: &[u8]) -> Result<u128> {
    UintRef::from_der(der)?;
    Ok(u128::from_der(der).unwrap_or(u128::MAX))
}

/// The entries stay bytes here, and are taken one at a time.
struct Body<'a> {
    algorithm: AlgorithmIdentifier,
    issuer: Dn,
    this_update: Time,
    next_update: Option<Time>,
    entries: &'a [u8],
    extensions: Vec<Extension>,
}

impl<'a> Body<'a> {
    fn read(body: AnyRef<'a>) -> der::Result<Self> {
        body.sequence(|reader| {
            let _version: Option<u8> = reader.decode()?;
            let algorithm = reader.decode()?;
            let issuer = reader.decode()?;
            let this_update = reader.decode()?;
            let next_update = reader.decode()?;
            let has_entries = reader.peek_byte() == Some(0x30);
            let entries = if has_entries {
                reader.decode::<AnyRef>()?.value()
            } else {
                &[]
            };
            let extensions = reader.context_specific(der::TagNumber(0), der::TagMode::Explicit)?;
            let extensions = extensions.unwrap_or_default();
            Ok(Self {
                algorithm,
                issuer,
                this_update,
                next_update,
                entries,
                extensions,
            })
        })
    }
}

#[derive(Sequence)]
struct NewBody {
    version: Version,
    algorithm: AlgorithmIdentifier,
    issuer: Dn,
    this_update: Time,
    next_update: Time,
    entries: Option<Any>,
    #[asn1(context_specific = "0")]
    extensions: Vec<Extension>,
}

/// A CRL that is well formed. Nothing else about it has been checked.
#[derive(Clone, Debug)]
pub struct Crl {
    /// Who signed it.
    pub issuer: Dn,
    /// How.
    pub signature_algorithm: SignatureAlgorithm,
    /// When it was made.
    pub this_update: Timestamp,
    /// When there will be another.
    pub next_update: Option<Timestamp>,
    /// Its place among its issuer's CRLs, or `u128::MAX` for anything higher.
    pub number: Option<u128>,
    /// What it revokes.
    pub entries: Vec<CrlEntry>,
    /// For a delta CRL, the number of the complete one from which it starts.
    pub base_number: Option<u128>,
    pub(crate) scope: Scope,
    pub(crate) unknown_critical: Option<Oid>,
    /// In an indirect CRL, each place in `entries` at which the issuer changes, with its names.
    entry_issuers: Vec<(usize, Vec<Name>)>,
    authority_key_id: Option<Vec<u8>>,
    der: Vec<u8>,
}

impl Crl {
    /// Reads all the CRLs of a PEM or DER file.
    ///
    /// # Errors
    /// Fails if there is none, or one is malformed.
    pub fn read(file: &[u8]) -> Result<Vec<Self>> {
        let all = Kind::Crl.read(file)?;
        if all.len() > MAX_IN_FILE {
            return Err(invalid!("it has over {MAX_IN_FILE} CRLs"));
        }
        all.into_iter().map(Self::from_der).collect()
    }

    /// Reads one CRL.
    ///
    /// # Errors
    /// Fails if the bytes are not a well-formed CRL.
    pub fn from_der(der: Vec<u8>) -> Result<Self> {
        let envelope = Envelope::from_der(&der)?;
        let body = Body::read(envelope.body)?;
        let signature_algorithm = SignatureAlgorithm(body.algorithm);
        envelope.require_algorithm(&signature_algorithm)?;
        extensions::require_distinct(&body.extensions)?;
        let mut number = None;
        let mut base_number = None;
        let mut unknown_critical = None;
        let mut scope = Scope::default();
        let mut authority_key_id = None;
        for Extension {
            extn_id,
            critical,
            extn_value,
        } in body.extensions
        {
            let value = extn_value.as_bytes();
            match extn_id.known() {
                Some(ID_CE_CRL_NUMBER) => number = Some(read_number(value)?),
                Some(ID_CE_DELTA_CRL_INDICATOR) => base_number = Some(read_number(value)?),
                Some(ID_CE_AUTHORITY_KEY_IDENTIFIER) => {
                    authority_key_id = read_authority_key_id(value)?
                }
                Some(ID_CE_ISSUING_DISTRIBUTION_POINT) => scope = Scope::read(value)?,
                _ if critical => unknown_critical = Some(extn_id),
                _ => (),
            }
        }
        let mut reader = SliceReader::new(body.entries)?;
        let mut entries = Vec::new();
        let mut entry_issuers = Vec::new();
        while !reader.is_finished() {
            let (entry, notes) = CrlEntry::read(reader.decode()?, &scope)?;
            if entry.reason == Reason::REMOVAL && base_number.is_none() {
                return Err(invalid!(
                    "an entry has the reason {}, but it is not a delta CRL",
                    entry.reason
                ));
            }
            unknown_critical = unknown_critical.or(notes.unknown_critical);
            entry_issuers.extend(notes.issuer.map(|names| (entries.len(), names)));
            entries.push(entry);
        }
        Ok(Self {
            issuer: body.issuer,
            signature_algorithm,
            this_update: time::read(body.this_update),
            next_update: body.next_update.map(time::read),
            number,
            entries,
            base_number,
            scope,
            unknown_critical,
            entry_issuers,
            authority_key_id,
            der,
        })
    }

    /// Returns its DER.
    pub fn der(&self) -> &[u8] {
        &self.der
    }

    /// Whether it is for only some of its issuer's certificates, or some reasons.
    pub fn is_partial(&self) -> bool {
        self.scope.is_partial()
    }

    /// Checks that its entries are just the revocations of its issuer, so that a CA can take them
    /// over or publish them.
    ///
    /// # Errors
    /// Fails for a delta CRL, an indirect one, and one with an unknown critical extension.
    pub fn require_plain(&self) -> Result<()> {
        let delta = self.base_number.map(|_| Oid::of(ID_CE_DELTA_CRL_INDICATOR));
        let indirect = self
            .scope
            .is_indirect
            .then_some(Oid::of(ID_CE_CERTIFICATE_ISSUER));
        match delta.or(indirect).or(self.unknown_critical) {
            Some(oid) => Err(unsupported!(
                "it needs the extension {}, which is not supported; use a full, direct CRL",
                extensions::name(oid)
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn is_current(&self, at: Timestamp) -> bool {
        self.this_update <= at && self.next_update.is_none_or(|next| at <= next)
    }

    /// Whether it is a delta CRL that goes with the complete CRL `base` (section 5.2.4).
    pub(crate) fn updates(&self, base: &Self) -> bool {
        self.base_number.is_some()
            && self.base_number <= base.number
            && base.number < self.number
            && (&self.issuer, &self.scope) == (&base.issuer, &base.scope)
            && self.authority_key_id == base.authority_key_id
    }

    /// Returns the entry for a certificate. If there are several, that is one which revokes it for
    /// good, if any does.
    pub(crate) fn entry_for(&self, subject: &Fields) -> Option<&CrlEntry> {
        let issuer = Name::Directory(subject.issuer.clone());
        // Each list of names is searched once, however many entries it is for.
        let is_direct = self.issuer == subject.issuer;
        let changes: Vec<_> = (self.entry_issuers.iter())
            .map(|(start, names)| (*start, names.contains(&issuer)))
            .collect();
        let is_of_its_issuer = |place: usize| {
            let so_far = &changes[..changes.partition_point(|(start, _)| *start <= place)];
            so_far.last().map_or(is_direct, |(_, is_named)| *is_named)
        };
        (self.entries.iter().enumerate())
            .filter(|(place, entry)| entry.serial == subject.serial && is_of_its_issuer(*place))
            .map(|(_, entry)| entry)
            .min_by_key(|entry| matches!(entry.reason, Reason::HOLD | Reason::REMOVAL))
    }

    /// Whether it is a later CRL for the same certificates.
    pub fn supersedes(&self, other: &Self) -> bool {
        self.scope == other.scope
            && (self.this_update, self.number) > (other.this_update, other.number)
    }

    /// Whether it was made after `other`. Within a second only the numbers tell, and each issuer
    /// and scope has its own series of those (section 5.2.3).
    pub(crate) fn is_later_than(&self, other: &Self) -> bool {
        self.this_update > other.this_update
            || other.number.is_some() && self.issuer == other.issuer && self.supersedes(other)
    }

    pub(crate) fn names_as_issuer(&self, issuer: &Fields) -> bool {
        issuer.has_name(&self.issuer, self.authority_key_id.as_deref())
    }

    /// Checks that `issuer` signed it.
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

/// What a new CRL says, apart from its entries.
pub struct CrlTemplate {
    /// Its place among its issuer's CRLs.
    pub number: u128,
    /// When it is made.
    pub this_update: Timestamp,
    /// When there will be another.
    pub next_update: Timestamp,
}

impl CrlTemplate {
    /// Builds the body that `issuer` must sign with `algorithm`.
    ///
    /// # Errors
    /// Fails if `entries` yields an error, or a field cannot be encoded.
    pub fn build<E: From<Error>>(
        &self,
        issuer: &Fields,
        algorithm: SignatureAlgorithm,
        entries: impl Iterator<Item = Result<CrlEntry, E>>,
    ) -> Result<Unsigned, E> {
        let mut list = Vec::new();
        for entry in entries {
            entry?.write(&mut list)?;
        }
        Ok(Unsigned {
            body: self.body(issuer, &algorithm, list)?,
            algorithm,
        })
    }

    fn body(
        &self,
        issuer: &Fields,
        algorithm: &SignatureAlgorithm,
        list: Vec<u8>,
    ) -> Result<Vec<u8>> {
        let key_id = write_authority_key_id(&issuer.key_id())?;
        let body = NewBody {
            version: Version::V2,
            algorithm: algorithm.0.clone(),
            issuer: issuer.subject.clone(),
            this_update: time::write(self.this_update)?,
            next_update: time::write(self.next_update)?,
            // An empty list must be left out.
            entries: (!list.is_empty())
                .then(|| Any::new(Tag::Sequence, list))
                .transpose()?,
            extensions: vec![
                extension(ID_CE_AUTHORITY_KEY_IDENTIFIER, false, key_id)?,
                extension(ID_CE_CRL_NUMBER, false, self.number.to_der()?)?,
            ],
        };
        Ok(body.to_der()?)
    }
}
