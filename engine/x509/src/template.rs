//! New certificates, and what their issuer may put into them.

use der::{Decode, Encode};
use jiff::{SignedDuration, Timestamp};
use picnic_algorithms::PublicKey;
use x509_cert::Version;
use x509_cert::ext::pkix::KeyUsages::{CRLSign, KeyCertSign};

use crate::certificate::{Body, Validity};
use crate::chain::{MAX_CHAIN, check_link, check_purpose, depth_below, require_ca};
use crate::dn::EMAIL;
use crate::error::{invalid, not_allowed};
use crate::{
    Basic, Constraints, Dn, Error, Extensions, Fields, MAX_DAYS, Name, Result, Serial,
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

    /// Both ends are part of the period.
    fn validity(&self, now: Timestamp) -> Result<(Timestamp, Timestamp)> {
        if !(1..=MAX_DAYS).contains(&self.days) {
            return Err(invalid!("a certificate lasts from 1 to {MAX_DAYS} days"));
        }
        let start = now - BACKDATING;
        Ok((
            start,
            start + SignedDuration::from_hours(24 * i64::from(self.days)) - SECOND,
        ))
    }

    fn build(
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
fn check_form(new: &Fields) -> Result<()> {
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

/// A CA that is about to sign.
pub struct Issuer<'a> {
    /// Its certificate, and then its issuers'.
    pub chain: Vec<&'a Fields>,
    /// Where its CRL is published.
    pub crl_url: Option<String>,
    /// Where its certificate is.
    pub certificate_url: Option<String>,
    /// Where it answers OCSP.
    pub ocsp_url: Option<String>,
}

impl<'a> Issuer<'a> {
    /// Returns an issuer that publishes nothing.
    pub fn new(chain: Vec<&'a Fields>) -> Self {
        Self {
            chain,
            crl_url: None,
            certificate_url: None,
            ocsp_url: None,
        }
    }

    /// Checks that a certificate lets its CA sign both certificates and CRLs.
    ///
    /// # Errors
    /// Fails if its key usage lacks either.
    pub fn check_usage(certificate: &Fields) -> Result<()> {
        match certificate.extensions.usage {
            Some(usage) if !usage.0.contains(KeyCertSign | CRLSign) => Err(not_allowed!(
                "the key usage of {} does not let it sign both certificates and CRLs",
                certificate.label()
            )),
            _ => Ok(()),
        }
    }

    /// Returns the algorithm of its signatures.
    ///
    /// # Errors
    /// Fails if its key is not of an algorithm that signs here.
    pub fn algorithm(&self) -> Result<SignatureAlgorithm> {
        let key = self.chain[0].key.decoded();
        SignatureAlgorithm::of(key.map_err(|error| invalid!("{error}"))?, None)
    }

    /// Checks names before there is a request for them.
    ///
    /// # Errors
    /// Fails if the name constraints of its chain do not allow one.
    pub fn check_names(&self, names: &[Name]) -> Result<()> {
        let check = |ca: &&Fields| ca.extensions.constraints.check(names, &ca.label());
        self.chain.iter().try_for_each(check)
    }

    /// The period in which its whole chain is valid.
    pub fn validity(&self) -> (Timestamp, Timestamp) {
        self.chain.iter().fold(
            (Timestamp::MIN, Timestamp::MAX),
            |(start, end), certificate| {
                (
                    start.max(certificate.not_before),
                    end.min(certificate.not_after),
                )
            },
        )
    }

    /// Builds the body of a new certificate, cut short to the issuer's own life.
    ///
    /// # Errors
    /// Fails if the life is out of range, or the issuer's chain does not allow the certificate.
    pub fn issue(
        &self,
        template: &Template,
        serial: Serial,
        now: Timestamp,
    ) -> Result<(Unsigned, Fields)> {
        self.issue_between(template, serial, template.validity(now)?)
    }

    /// Does as [`Issuer::issue`] does, for a given period in place of the template's days.
    ///
    /// # Errors
    /// Fails if the issuer's chain does not allow the certificate.
    pub fn issue_between(
        &self,
        template: &Template,
        serial: Serial,
        (start, end): (Timestamp, Timestamp),
    ) -> Result<(Unsigned, Fields)> {
        let (first, last) = self.validity();
        let mut extensions = template.extensions.clone();
        extensions
            .key_id
            .get_or_insert_with(|| template.key.identifier());
        extensions.authority_key_id = Some(self.chain[0].key_id());
        extensions.crl_urls = self.crl_url.iter().cloned().collect();
        extensions.issuer_urls = self.certificate_url.iter().cloned().collect();
        extensions.ocsp_urls = self.ocsp_url.iter().cloned().collect();
        let name = &self.chain[0].subject;
        let validity = (start.max(first), end.min(last));
        let (unsigned, new) =
            template.build(serial, name, validity, extensions, self.algorithm()?)?;
        self.check(&new, &unsigned.algorithm)?;
        Ok((unsigned, new))
    }

    /// Checks a `TBSCertificate`, whoever built it, against RFC 5280 and the issuer's chain.
    ///
    /// # Errors
    /// Fails if the body is malformed, names another issuer or algorithm, or goes beyond the
    /// chain's life, depth, purposes, name constraints or policy constraints.
    pub fn adopt(&self, body: Vec<u8>) -> Result<(Unsigned, Fields)> {
        let is_strict = |read: &Body| {
            read.validity.not_before.conforms()
                && read.validity.not_after.conforms()
                && read.to_der().is_ok_and(|der| der == body)
        };
        let read = Body::from_der(&body)
            .ok()
            .filter(is_strict)
            .ok_or_else(|| {
                invalid!("it is not the to-be-signed body of a certificate, in strict DER")
            })?;
        let mut new = Fields::new(read)?;
        if new.subject.0 == self.chain[0].subject.0 {
            new.subject = new.subject.established();
        }
        let algorithm = self.algorithm()?;
        self.check(&new, &algorithm)?;
        new.extensions.names.iter().try_for_each(Name::check)?;
        Ok((Unsigned { body, algorithm }, new))
    }

    fn check(&self, new: &Fields, algorithm: &SignatureAlgorithm) -> Result<()> {
        let own = self.chain[0];
        let (first, last) = self.validity();
        check_form(new)?;
        if new.issuer.0 != own.subject.0 || !new.names_as_issuer(own) {
            return Err(invalid!(
                "its issuer and authority key identifier must be exactly those of {}",
                own.label()
            ));
        } else if new.signature_algorithm != *algorithm {
            return Err(invalid!(
                "its signature algorithm must be {algorithm}, OID {}, with no parameters",
                algorithm.0.oid
            ));
        } else if new.not_before < first || new.not_after > last || new.not_before > new.not_after {
            return Err(not_allowed!(
                "its validity must lie within its issuer's, from {first} to {last}"
            ));
        }
        if new.extensions.is_ca() {
            self.check_depth(new)?;
        } else if new.is_self_issued() {
            return Err(not_allowed!("only a CA may have its issuer's own subject"));
        }
        for &purpose in new.extensions.purposes.iter().flatten() {
            check_purpose(purpose, &self.chain)?;
        }
        check_link(new, &self.chain, true)
            .and_then(|()| policies::check(&[&[new], &self.chain[..]].concat()))
            .map_err(Error::into_refusal)
    }

    fn check_depth(&self, new: &Fields) -> Result<()> {
        let whose = self.chain[0].label();
        let wanted = new.extensions.basic.and_then(|basic| basic.path_length);
        let own = u32::from(!new.is_self_issued());
        match depth_below(&self.chain).map(|depth| depth.checked_sub(own)) {
            _ if self.chain.len() + 2 > MAX_CHAIN => {
                Err(not_allowed!("a chain has at most {MAX_CHAIN} certificates"))
            }
            Some(None) => Err(not_allowed!(
                "the path length of {whose} allows no CA below it; issue from its parent"
            )),
            Some(Some(most)) if wanted.is_none_or(|wanted| wanted > most) => Err(not_allowed!(
                "a CA below {whose} needs a path length of at most {most}"
            )),
            _ => Ok(()),
        }
    }
}
