//! New certificates.

use der::Encode;
use jiff::{SignedDuration, Timestamp};
use picnic_algorithms::PublicKey;
use x509_cert::Version;
use x509_cert::ext::pkix::KeyUsages::KeyCertSign;

use crate::certificate::{Body, Validity};
use crate::chain::{depth_below, require_ca};
use crate::dn::EMAIL;
use crate::error::{invalid, not_allowed};
use crate::{
    Basic, Constraints, Digest, Dn, Extensions, Fields, Issuer, MAX_DAYS, Name, Result, Serial,
    SignatureAlgorithm, SubjectKey, Unsigned, Usage, policies, syntax, time,
};

/// For clocks that run behind. It counts towards a certificate's life.
const BACKDATING: SignedDuration = SignedDuration::from_mins(5);
const MAX_NAME_BYTES: usize = 64 << 10;
const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// The subject's side of a new certificate.
#[derive(Clone, Debug)]
pub struct Template {
    /// Whose it is.
    pub subject: Dn,
    /// The subject's key.
    pub key: SubjectKey,
    /// Its extensions. The issuer fills in those that are about itself.
    pub extensions: Extensions,
    /// Its life, unless its issuer's ends sooner.
    pub days: u32,
}

impl Template {
    /// Returns the template of a CA's certificate.
    pub fn of_ca(
        subject: Dn,
        key: SubjectKey,
        path_length: Option<u32>,
        constraints: Constraints,
        days: u32,
    ) -> Self {
        let basic = Some(Basic {
            ca: true,
            path_length,
        });
        let extensions = Extensions {
            basic,
            usage: Some(Usage::of_ca()),
            constraints,
            ..Extensions::default()
        };
        Self {
            subject,
            key,
            extensions,
            days,
        }
    }

    /// Returns the template that renews a CA's certificate, for as long again or for `days`.
    pub fn renewing(old: &Fields, days: Option<u32>) -> Self {
        let life = (old.not_after.as_second() - old.not_before.as_second() + 1) / 86_400;
        let days = days.unwrap_or(life.clamp(1, MAX_DAYS.into()) as u32);
        let mut extensions = old.extensions.clone();
        extensions.basic.get_or_insert(Basic {
            ca: true,
            path_length: None,
        });
        extensions.usage.get_or_insert(Usage::of_ca());
        // What its key has signed must still find it.
        extensions.key_id = Some(old.key_id());
        Self {
            subject: old.subject.established(),
            key: old.key.clone(),
            extensions,
            days,
        }
    }

    /// Returns the template that cross-signs another CA's certificate under `issuer`. By default it
    /// lasts until that certificate expires. It has no more depth than the issuer can give, and
    /// keeps only the extensions that limit it.
    ///
    /// # Errors
    /// Fails if the certificate is expired, is not a CA's, or has a key that cannot be used.
    pub fn cross_signing(
        other: &Fields,
        days: Option<u32>,
        issuer: &Issuer,
        now: Timestamp,
    ) -> Result<Self> {
        require_ca(other, true)?;
        other.key.usable()?;
        if other.not_after < now {
            return Err(not_allowed!(
                "{} expired at {}",
                other.label(),
                other.not_after
            ));
        }
        let left =
            ((other.not_after.as_second() - now.as_second()) / 86_400).clamp(1, MAX_DAYS.into());
        let mut template = Self::renewing(other, days.or(Some(left as u32)));
        let Extensions { basic, others, .. } = &mut template.extensions;
        others.retain(|other| other.critical || other.extn_id.is_among(&policies::EXTENSIONS));
        let most = depth_below(&issuer.chain).map(|depth| depth.saturating_sub(1));
        let path_length = basic
            .and_then(|basic| basic.path_length)
            .into_iter()
            .chain(most)
            .min();
        *basic = Some(Basic {
            ca: true,
            path_length,
        });
        Ok(template)
    }

    /// Builds the body of a root's certificate.
    ///
    /// # Errors
    /// Fails if the life is out of range, or the template breaks a rule of RFC 5280.
    pub fn self_signed(
        &self,
        key: &PublicKey,
        serial: Serial,
        now: Timestamp,
    ) -> Result<(Unsigned, Fields)> {
        let mut extensions = self.extensions.clone();
        let key_id = extensions
            .key_id
            .get_or_insert_with(|| self.key.identifier());
        extensions.authority_key_id = Some(key_id.clone());
        let validity = self.validity(now)?;
        let algorithm = SignatureAlgorithm::of(key, None)?;
        let (unsigned, fields) =
            self.build(serial, &self.subject, validity, extensions, algorithm)?;
        check_form(&fields).map(|()| (unsigned, fields))
    }

    /// Returns a SHA-256 of all of it but its life, which tells two templates apart.
    ///
    /// # Errors
    /// Fails if a part cannot be encoded.
    pub fn digest(&self) -> Result<Vec<u8>> {
        let extensions = self.extensions.write(self.subject.is_empty())?;
        let parts = [
            self.subject.to_der()?,
            self.key.info().to_der()?,
            extensions.to_der()?,
        ];
        Ok(Digest::Sha256.of(&parts.concat()))
    }

    /// Both ends are part of the period.
    pub(crate) fn validity(&self, now: Timestamp) -> Result<(Timestamp, Timestamp)> {
        if !(1..=MAX_DAYS).contains(&self.days) {
            return Err(invalid!("a certificate lasts from 1 to {MAX_DAYS} days"));
        }
        let start = now - BACKDATING;
        Ok((
            start,
            start + SignedDuration::from_hours(24 * i64::from(self.days)) - SECOND,
        ))
    }

    pub(crate) fn build(
        &self,
        serial: Serial,
        issuer: &Dn,
        (not_before, not_after): (Timestamp, Timestamp),
        mut extensions: Extensions,
        algorithm: SignatureAlgorithm,
    ) -> Result<(Unsigned, Fields)> {
        // RFC 5280, section 4.1.2.6: a mailbox may be in the subject, but not only there.
        let mailboxes = self
            .subject
            .values(EMAIL)
            .filter(|text| syntax::is_mailbox(text));
        for name in mailboxes.map(Name::Email) {
            if !extensions.names.contains(&name) {
                extensions.names.push(name);
            }
        }
        let body = Body {
            version: Version::V3,
            serial: serial.0,
            algorithm: algorithm.0.clone(),
            issuer: issuer.clone(),
            validity: Validity {
                not_before: time::write(not_before)?,
                not_after: time::write(not_after)?,
            },
            subject: self.subject.clone(),
            key: self.key.info().clone(),
            issuer_unique_id: None,
            subject_unique_id: None,
            extensions: Some(extensions.write(self.subject.is_empty())?),
        };
        let unsigned = Unsigned {
            body: body.to_der()?,
            algorithm,
        };
        Ok((unsigned, Fields::new(body)?))
    }
}

/// What RFC 5280 and this CA ask of any new certificate.
pub(crate) fn check_form(new: &Fields) -> Result<()> {
    let Extensions { names, usage, .. } = &new.extensions;
    new.subject.check()?;
    new.key.require_secure()?;
    if new.key.rsa_bits().is_some() {
        new.key.usable()?;
    }
    let name_bytes = names
        .iter()
        .map(|name| Ok(name.write()?.value().len()))
        .sum::<Result<usize>>()?;
    if new.version != Version::V3 || !new.serial.conforms() {
        Err(invalid!(
            "it must have version 3, and a positive serial number of at most 20 bytes"
        ))
    } else if name_bytes > MAX_NAME_BYTES {
        Err(invalid!(
            "its names are over {MAX_NAME_BYTES} bytes in all; split them among certificates"
        ))
    } else if new.subject.is_empty() && (names.is_empty() || new.extensions.is_ca()) {
        Err(invalid!(
            "a CA needs a subject, and anything else a subject or a name"
        ))
    } else if new.extensions.is_ca() != usage.is_some_and(|usage| usage.0.contains(KeyCertSign)) {
        Err(invalid!(
            "a CA must have the key usage key-cert-sign, and nothing else may"
        ))
    } else {
        Ok(())
    }
}
