//! What a CA may put into a certificate, given its own chain.

use der::{Decode, Encode};
use jiff::Timestamp;
use picnic_algorithms::Algorithm;
use x509_cert::ext::pkix::KeyUsages::{CRLSign, KeyCertSign};

use crate::certificate::Body;
use crate::chain::{MAX_CHAIN, check_link, check_purpose, depth_below};
use crate::error::{invalid, not_allowed};
use crate::template::check_form;
use crate::{
    Error, Fields, Name, Result, Serial, SignatureAlgorithm, Template, Unsigned, policies,
};

/// A CA that is about to sign.
pub struct Issuer<'a> {
    /// Its certificate, and then its issuers'.
    pub chain: Vec<&'a Fields>,
    /// That of its private key, if it is known. Only this tells an RSA key's padding.
    pub key_algorithm: Option<Algorithm>,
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
            key_algorithm: None,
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
        SignatureAlgorithm::of_issuer(&self.chain[0].key, self.key_algorithm)
    }

    /// Checks names before there is a request for them.
    ///
    /// # Errors
    /// Fails if the name constraints of its chain do not allow one.
    pub fn check_names(&self, names: &[Name]) -> Result<()> {
        let check = |ca: &&Fields| ca.extensions.constraints.check(names, &ca.label());
        self.chain
            .iter()
            .try_for_each(check)
            .map_err(Error::into_refusal)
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
                "its signature algorithm must be {algorithm}, OID {}, with the parameters that \
                 this CA writes",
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
