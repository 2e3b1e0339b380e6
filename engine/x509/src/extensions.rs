//! The extensions of a certificate or a request.

use std::collections::HashSet;

use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc5280::*;
use der::asn1::{Any, Ia5String, OctetString};
use der::{Decode, Encode, Sequence};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::crl::dp::DistributionPoint;
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralName};
use x509_cert::ext::pkix::{AccessDescription, AuthorityKeyIdentifier, KeyUsage};

use crate::error::invalid;
use crate::{Constraints, Name, Purpose, Result, Usage};

pub(crate) const MAX_NAMES: usize = 1000;
const MAX_EXTENSIONS: usize = 100;

/// The extensions that have a field in [`Extensions`].
pub(crate) const UNDERSTOOD: [Oid; 9] = [
    ID_CE_BASIC_CONSTRAINTS,
    ID_CE_KEY_USAGE,
    ID_CE_EXT_KEY_USAGE,
    ID_CE_SUBJECT_ALT_NAME,
    ID_CE_NAME_CONSTRAINTS,
    ID_CE_SUBJECT_KEY_IDENTIFIER,
    ID_CE_AUTHORITY_KEY_IDENTIFIER,
    ID_CE_CRL_DISTRIBUTION_POINTS,
    ID_PE_AUTHORITY_INFO_ACCESS,
];

/// `basicConstraints`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Sequence)]
pub struct Basic {
    /// Whether the subject is a CA.
    #[asn1(default = "Default::default")]
    pub ca: bool,
    /// How many CAs may follow below it, or `None` for any number.
    pub path_length: Option<u32>,
}

/// What is absent is empty.
#[derive(Clone, Debug, Default)]
pub struct Extensions {
    /// `basicConstraints`
    pub basic: Option<Basic>,
    /// `keyUsage`
    pub usage: Option<Usage>,
    /// `extKeyUsage`
    pub purposes: Option<Vec<Purpose>>,
    /// `subjectAltName`
    pub names: Vec<Name>,
    /// `nameConstraints`
    pub constraints: Constraints,
    /// `subjectKeyIdentifier`
    pub key_id: Option<Vec<u8>>,
    /// `authorityKeyIdentifier`
    pub authority_key_id: Option<Vec<u8>>,
    /// The URIs of `cRLDistributionPoints`.
    pub crl_urls: Vec<String>,
    /// The URIs of `caIssuers` in `authorityInfoAccess`.
    pub issuer_urls: Vec<String>,
    /// The URIs of `ocsp` in `authorityInfoAccess`.
    pub ocsp_urls: Vec<String>,
    /// The rest, as they came.
    pub others: Vec<Extension>,
}

impl Extensions {
    /// Whether the subject is a CA.
    pub fn is_ca(&self) -> bool {
        self.basic.is_some_and(|basic| basic.ca)
    }

    /// Policies are understood, in that any policy is accepted.
    pub(crate) fn unknown_critical(&self) -> Option<Oid> {
        let critical = self.others.iter().filter(|other| other.critical);
        critical
            .map(|other| other.extn_id)
            .find(|&oid| oid != ID_CE_CERTIFICATE_POLICIES)
    }

    pub(crate) fn read(list: Vec<Extension>) -> Result<Self> {
        require_distinct(&list)?;
        let mut all = Self::default();
        for extension in list {
            let oid = extension.extn_id;
            all.add(extension)
                .map_err(|error| invalid!("in its extension {}: {error}", name(oid)))?;
        }
        Ok(all)
    }

    fn add(&mut self, extension: Extension) -> Result<()> {
        let der = extension.extn_value.as_bytes();
        match extension.extn_id {
            ID_CE_BASIC_CONSTRAINTS => self.basic = Some(Basic::from_der(der)?),
            ID_CE_KEY_USAGE => self.usage = Some(Usage(KeyUsage::from_der(der)?.0)),
            ID_CE_EXT_KEY_USAGE => {
                self.purposes = Some(Vec::from_der(der)?.into_iter().map(Purpose).collect());
            }
            ID_CE_SUBJECT_ALT_NAME => {
                let names = Vec::<Any>::from_der(der)?;
                if names.len() > MAX_NAMES {
                    return Err(invalid!("it has over {MAX_NAMES} names"));
                }
                self.names = names.into_iter().map(Name::read).collect::<Result<_>>()?;
            }
            ID_CE_NAME_CONSTRAINTS => self.constraints = Constraints::read(der)?,
            ID_CE_SUBJECT_KEY_IDENTIFIER => {
                self.key_id = Some(OctetString::from_der(der)?.as_bytes().to_vec());
            }
            ID_CE_AUTHORITY_KEY_IDENTIFIER => self.authority_key_id = read_authority_key_id(der)?,
            ID_CE_CRL_DISTRIBUTION_POINTS => {
                let points = Vec::<DistributionPoint>::from_der(der)?.into_iter();
                self.crl_urls = points
                    .filter_map(|point| point.distribution_point)
                    .flat_map(urls)
                    .collect();
            }
            ID_PE_AUTHORITY_INFO_ACCESS => {
                for way in Vec::<AccessDescription>::from_der(der)? {
                    match way.access_method {
                        ID_AD_CA_ISSUERS => self.issuer_urls.extend(url(way.access_location)),
                        ID_AD_OCSP => self.ocsp_urls.extend(url(way.access_location)),
                        _ => (),
                    }
                }
            }
            _ => self.others.push(extension),
        }
        Ok(())
    }

    /// Each is critical where RFC 5280 says that it must or should be.
    pub(crate) fn write(&self, is_subject_empty: bool) -> Result<Vec<Extension>> {
        let mut list = Vec::new();
        let mut add = |oid, critical, der| extension(oid, critical, der).map(|one| list.push(one));
        let location =
            |url: &String| Ia5String::new(url).map(GeneralName::UniformResourceIdentifier);
        if let Some(basic) = self.basic {
            add(ID_CE_BASIC_CONSTRAINTS, true, basic.to_der()?)?;
        }
        if let Some(usage) = self.usage {
            add(ID_CE_KEY_USAGE, true, KeyUsage(usage.0).to_der()?)?;
        }
        if let Some(purposes) = &self.purposes {
            let oids: Vec<_> = purposes.iter().map(|purpose| purpose.0).collect();
            // RFC 3161, section 2.3.
            add(
                ID_CE_EXT_KEY_USAGE,
                *purposes == [Purpose::TIME_STAMPING],
                oids.to_der()?,
            )?;
        }
        if !self.names.is_empty() {
            let names = self
                .names
                .iter()
                .map(Name::write)
                .collect::<Result<Vec<_>>>()?;
            add(ID_CE_SUBJECT_ALT_NAME, is_subject_empty, names.to_der()?)?;
        }
        if !self.constraints.is_empty() {
            add(ID_CE_NAME_CONSTRAINTS, true, self.constraints.write()?)?;
        }
        if let Some(id) = &self.key_id {
            add(
                ID_CE_SUBJECT_KEY_IDENTIFIER,
                false,
                OctetString::new(&id[..])?.to_der()?,
            )?;
        }
        if let Some(id) = &self.authority_key_id {
            add(
                ID_CE_AUTHORITY_KEY_IDENTIFIER,
                false,
                write_authority_key_id(id)?,
            )?;
        }
        if !self.crl_urls.is_empty() {
            let names = self
                .crl_urls
                .iter()
                .map(location)
                .collect::<der::Result<_>>()?;
            let distribution_point = Some(DistributionPointName::FullName(names));
            let point = DistributionPoint {
                distribution_point,
                reasons: None,
                crl_issuer: None,
            };
            add(ID_CE_CRL_DISTRIBUTION_POINTS, false, vec![point].to_der()?)?;
        }
        let ways = (self.ocsp_urls.iter().map(|url| (ID_AD_OCSP, url)))
            .chain(self.issuer_urls.iter().map(|url| (ID_AD_CA_ISSUERS, url)))
            .map(|(access_method, url)| {
                Ok(AccessDescription {
                    access_method,
                    access_location: location(url)?,
                })
            })
            .collect::<der::Result<Vec<_>>>()?;
        if !ways.is_empty() {
            add(ID_PE_AUTHORITY_INFO_ACCESS, false, ways.to_der()?)?;
        }
        list.extend(self.others.iter().cloned());
        Ok(list)
    }

    /// Returns the DER value of a critical extension that has no field, by its dotted OID.
    pub fn critical_value(&self, oid: &str) -> Option<&[u8]> {
        let mut critical = self.others.iter().filter(|other| other.critical);
        let found = critical.find(|other| other.extn_id.to_string() == oid)?;
        Some(found.extn_value.as_bytes())
    }

    /// The name, or else the OID, of each extension that has no field, and whether it is critical.
    pub fn other_names(&self) -> impl Iterator<Item = (String, bool)> {
        self.others
            .iter()
            .map(|other| (name(other.extn_id), other.critical))
    }
}

pub(crate) fn name(oid: Oid) -> String {
    let known = const_oid::db::DB.by_oid(&oid);
    known.map_or_else(
        || oid.to_string(),
        |name| name.trim_start_matches("id-ce-").to_owned(),
    )
}

pub(crate) fn extension(extn_id: Oid, critical: bool, der: Vec<u8>) -> Result<Extension> {
    Ok(Extension {
        extn_id,
        critical,
        extn_value: OctetString::new(der)?,
    })
}

pub(crate) fn require_distinct(list: &[Extension]) -> Result<()> {
    if list.len() > MAX_EXTENSIONS {
        return Err(invalid!("it has over {MAX_EXTENSIONS} extensions"));
    }
    let mut seen = HashSet::new();
    match list
        .iter()
        .find(|extension| !seen.insert(extension.extn_id))
    {
        Some(twice) => Err(invalid!(
            "it has the extension {} twice",
            name(twice.extn_id)
        )),
        None => Ok(()),
    }
}

pub(crate) fn read_authority_key_id(der: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(AuthorityKeyIdentifier::from_der(der)?
        .key_identifier
        .map(|id| id.as_bytes().to_vec()))
}

pub(crate) fn write_authority_key_id(id: &[u8]) -> Result<Vec<u8>> {
    let key_identifier = Some(OctetString::new(id)?);
    Ok(AuthorityKeyIdentifier {
        key_identifier,
        ..Default::default()
    }
    .to_der()?)
}

pub(crate) fn urls(point: DistributionPointName) -> Vec<String> {
    match point {
        DistributionPointName::FullName(names) => names.into_iter().filter_map(url).collect(),
        DistributionPointName::NameRelativeToCRLIssuer(_) => Vec::new(),
    }
}

fn url(name: GeneralName) -> Option<String> {
    let GeneralName::UniformResourceIdentifier(url) = name else {
        return None;
    };
    Some(url.to_string())
}
