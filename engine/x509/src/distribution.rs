//! Distribution points: where a certificate's CRLs are, and which certificates a CRL is for
//! (RFC 5280, sections 4.2.1.13 and 5.2.5).

use der::asn1::{Any, Ia5StringRef};
use der::flagset::FlagSet;
use der::{Choice, Decode, Sequence, Tagged};
use x509_cert::ext::pkix::crl::dp::Reasons;

use crate::dn::Part;
use crate::error::invalid;
use crate::extensions::MAX_NAMES;
use crate::names::Form;
use crate::{Dn, Fields, Name, Result};

/// Reasons for revoking.
pub(crate) type ReasonSet = FlagSet<Reasons>;

pub(crate) fn all_reasons() -> ReasonSet {
    ReasonSet::full() - Reasons::Unused
}

pub(crate) fn covers_holds(reasons: ReasonSet) -> bool {
    reasons.contains(Reasons::CertificateHold)
}

/// One entry of a certificate's `cRLDistributionPoints`.
#[derive(Clone, Debug, Sequence)]
pub struct DistributionPoint {
    #[asn1(context_specific = "0", optional = "true")]
    name: Option<PointName>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    reasons: Option<ReasonSet>,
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
    fn resolve(&self, crl_issuer: &Dn) -> Vec<Name> {
        match self {
            Self::Full(names) => read_names(names),
            Self::Relative(part) => vec![Name::Directory(crl_issuer.child(part))],
        }
    }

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
    only_reasons: Option<ReasonSet>,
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
    pub fn read(der: &[u8]) -> Result<Self> {
        let scope = Self::from_der(der)?;
        if scope
            .name
            .as_ref()
            .is_some_and(|name| name.count() > MAX_NAMES)
        {
            return Err(invalid!(
                "its distribution point has over {MAX_NAMES} names"
            ));
        }
        Ok(scope)
    }

    pub fn is_partial(&self) -> bool {
        self.only_users
            || self.only_cas
            || self.only_attribute_certificates
            || self.only_reasons.is_some()
    }

    /// Returns the reasons for which a CRL of `signer` with this scope would list `subject`, or
    /// `None` if the signer has no say on it (section 6.3.3, steps (b) and (d)).
    pub fn coverage(&self, signer: &Dn, subject: &Fields) -> Option<ReasonSet> {
        let own_names = self.name.as_ref().map(|name| name.resolve(signer));
        let is_among = |names: &[Name]| {
            (own_names.as_ref()).is_none_or(|own| names.iter().any(|name| own.contains(name)))
        };
        let signers_name = Name::Directory(signer.clone());
        let is_direct = *signer == subject.issuer;

        // Besides its points, each certificate has one that is named for its issuer.
        let mut reasons = is_direct.then(ReasonSet::default);
        if is_direct && is_among(std::slice::from_ref(&signers_name)) {
            reasons = Some(all_reasons());
        }
        for point in &subject.extensions.crl_points {
            let crl_issuer = point.crl_issuer.as_deref().map(read_names);
            let is_its_signer = (crl_issuer.as_ref()).map_or(is_direct, |names| {
                self.is_indirect && names.contains(&signers_name)
            });
            let names = || point.name.as_ref().map(|name| name.resolve(signer));
            if is_its_signer && is_among(&names().or(crl_issuer).unwrap_or_default()) {
                *reasons.get_or_insert_default() |= point.reasons.unwrap_or(all_reasons());
            }
        }

        let is_for_others = self.only_attribute_certificates
            || if subject.extensions.is_ca() {
                self.only_users
            } else {
                self.only_cas
            };
        let own_reasons = match is_for_others {
            true => ReasonSet::default(),
            false => self.only_reasons.unwrap_or(all_reasons()),
        };
        Some(reasons? & own_reasons)
    }
}

/// A name that cannot be read matches nothing.
pub(crate) fn read_names(names: &[Any]) -> Vec<Name> {
    names
        .iter()
        .filter_map(|name| Name::read(name.clone()).ok())
        .collect()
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
