//! Distribution points: where a certificate's CRLs are, and which certificates a CRL is for
//! (RFC 5280, sections 4.2.1.13 and 5.2.5).

use der::asn1::{Any, Ia5StringRef};
use der::flagset::FlagSet;
use der::{Choice, Decode, Sequence, Tagged};
use x509_cert::ext::pkix::crl::dp::Reasons;

use crate::Result;
use crate::dn::Part;
use crate::error::invalid;
use crate::extensions::MAX_NAMES;
use crate::names::Form;

/// One entry of a certificate's `cRLDistributionPoints`.
#[derive(Clone, Debug, Sequence)]
pub struct DistributionPoint {
    #[asn1(context_specific = "0", optional = "true")]
    name: Option<PointName>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    reasons: Option<FlagSet<Reasons>>,
    /// Who signs its CRLs, if not the certificate's issuer.
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    crl_issuer: Option<Vec<Any>>,
}

#[derive(Clone, Debug, PartialEq, Choice)]
enum PointName {
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", constructed = "true")]
    Full(Vec<Any>),
    /// The last part of a name that starts with that of the CRL's issuer.
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", constructed = "true")]
    Relative(Part),
}

impl PointName {
    fn count(&self) -> usize {
        match self {
            Self::Full(names) => names.len(),
            Self::Relative(_) => 1,
        }
    }
}

impl DistributionPoint {
    pub(crate) fn read_all(der: &[u8]) -> Result<Vec<Self>> {
        let all = Vec::<Self>::from_der(der)?;
        let count = |point: &Self| {
            point.name.as_ref().map_or(1, PointName::count)
                + point.crl_issuer.as_ref().map_or(0, Vec::len)
        };
        if all.len() > MAX_NAMES || all.iter().map(count).sum::<usize>() > MAX_NAMES {
            return Err(invalid!("it has over {MAX_NAMES} names"));
        }
        Ok(all)
    }

    /// Returns the point of a CRL that is at each of `urls`.
    pub(crate) fn at(urls: &[String]) -> Result<Self> {
        let names = urls.iter().map(|url| write_url(url));
        Ok(Self {
            name: Some(PointName::Full(names.collect::<Result<_>>()?)),
            reasons: None,
            crl_issuer: None,
        })
    }

    pub(crate) fn urls(&self) -> Vec<String> {
        match &self.name {
            Some(PointName::Full(names)) => names.iter().filter_map(url_of).collect(),
            _ => Vec::new(),
        }
    }
}

/// A CRL's `issuingDistributionPoint`.
#[derive(Clone, Debug, Default, PartialEq, Sequence)]
pub(crate) struct Scope {
    #[asn1(context_specific = "0", optional = "true")]
    name: Option<PointName>,
    #[asn1(
        context_specific = "1",
        tag_mode = "IMPLICIT",
        default = "bool::default"
    )]
    only_users: bool,
    #[asn1(
        context_specific = "2",
        tag_mode = "IMPLICIT",
        default = "bool::default"
    )]
    only_cas: bool,
    #[asn1(context_specific = "3", tag_mode = "IMPLICIT", optional = "true")]
    only_reasons: Option<FlagSet<Reasons>>,
    /// Whether it may list the certificates of other issuers.
    #[asn1(
        context_specific = "4",
        tag_mode = "IMPLICIT",
        default = "bool::default"
    )]
    pub is_indirect: bool,
    #[asn1(
        context_specific = "5",
        tag_mode = "IMPLICIT",
        default = "bool::default"
    )]
    only_attribute_certificates: bool,
}

impl Scope {
    pub fn is_partial(&self) -> bool {
        self.only_users
            || self.only_cas
            || self.only_attribute_certificates
            || self.only_reasons.is_some()
    }

    /// Whether the CRL would list the certificate, whatever it was revoked for.
    pub fn covers(&self, subject: &crate::Extensions) -> bool {
        let is_its_point = match &self.name {
            Some(PointName::Full(names)) => names
                .iter()
                .filter_map(url_of)
                .any(|url| subject.crl_urls.contains(&url)),
            other => other.is_none(),
        };
        let is_for_others = if subject.is_ca() {
            self.only_users
        } else {
            self.only_cas
        };
        is_its_point
            && !is_for_others
            && !self.only_attribute_certificates
            && self.only_reasons.is_none()
    }
}

/// Returns the text of a `GeneralName` that is a URI.
pub(crate) fn url_of(name: &Any) -> Option<String> {
    (name.tag() == Form::Uri.tag()).then(|| String::from_utf8_lossy(name.value()).into_owned())
}

pub(crate) fn write_url(url: &str) -> Result<Any> {
    Ok(Any::new(
        Form::Uri.tag(),
        Ia5StringRef::new(url)?.as_bytes(),
    )?)
}
