//! The extensions of a certificate or a request.

use std::collections::BTreeSet;

use const_oid::ObjectIdentifier;
use const_oid::db::rfc5280::*;
use der::asn1::{Any, OctetString};
use der::{Decode, Encode, Sequence};
use x509_cert::ext::pkix::KeyUsage;

use crate::distribution::{url_of, write_url};
use crate::error::invalid;
use crate::{Constraints, DistributionPoint, Name, Oid, Purpose, Result, Usage, policies};

pub(crate) const MAX_NAMES: usize = 1000;
const MAX_EXTENSIONS: usize = 100;

/// The extensions that have a field in [`Extensions`].
pub(crate) const UNDERSTOOD: [ObjectIdentifier; 9] = [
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

/// One extension, as it is encoded.
#[derive(Clone, Debug, PartialEq, Eq, Sequence)]
pub struct Extension {
    /// Which it is.
    pub extn_id: Oid,
    /// Whether a reader that does not know it must refuse the whole.
    #[asn1(default = "Default::default")]
    pub critical: bool,
    /// Its DER.
    pub extn_value: OctetString,
}

#[derive(Sequence)]
struct AccessDescription {
    method: Oid,
    location: Any,
}

#[derive(Sequence)]
struct AuthorityKeyIdentifier {
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    key_id: Option<OctetString>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    issuer: Option<Vec<Any>>,
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    serial: Option<OctetString>,
}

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
    /// `cRLDistributionPoints`, as it was read. Only `crl_urls` is written.
    pub crl_points: Vec<DistributionPoint>,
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

    pub(crate) fn unknown_critical(&self) -> Option<Oid> {
        let critical = self.others.iter().filter(|other| other.critical);
        critical
            .map(|other| other.extn_id)
            .find(|oid| !oid.is_among(&policies::EXTENSIONS))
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
        match extension.extn_id.known() {
            Some(ID_CE_BASIC_CONSTRAINTS) => self.basic = Some(Basic::from_der(der)?),
            Some(ID_CE_KEY_USAGE) => self.usage = Some(Usage(KeyUsage::from_der(der)?.0)),
            Some(ID_CE_EXT_KEY_USAGE) => {
                self.purposes = Some(Vec::from_der(der)?.into_iter().map(Purpose).collect());
            }
            Some(ID_CE_SUBJECT_ALT_NAME) => {
                let names = Vec::<Any>::from_der(der)?;
                if names.len() > MAX_NAMES {
                    return Err(invalid!("it has over {MAX_NAMES} names"));
                }
                self.names = names.into_iter().map(Name::read).collect::<Result<_>>()?;
            }
            Some(ID_CE_NAME_CONSTRAINTS) => self.constraints = Constraints::read(der)?,
            Some(ID_CE_SUBJECT_KEY_IDENTIFIER) => {
                self.key_id = Some(OctetString::from_der(der)?.as_bytes().to_vec());
            }
            Some(ID_CE_AUTHORITY_KEY_IDENTIFIER) => {
                self.authority_key_id = read_authority_key_id(der)?
            }
            Some(ID_CE_CRL_DISTRIBUTION_POINTS) => {
                self.crl_points = DistributionPoint::read_all(der)?;
                self.crl_urls = self
                    .crl_points
                    .iter()
                    .flat_map(DistributionPoint::urls)
                    .collect();
            }
            Some(ID_PE_AUTHORITY_INFO_ACCESS) => {
                for way in Vec::<AccessDescription>::from_der(der)? {
                    match way.method.known() {
                        Some(ID_AD_CA_ISSUERS) => self.issuer_urls.extend(url_of(&way.location)),
                        Some(ID_AD_OCSP) => self.ocsp_urls.extend(url_of(&way.location)),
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
                purposes.contains(&Purpose::TIME_STAMPING),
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
            let point = DistributionPoint::at(&self.crl_urls)?;
            add(ID_CE_CRL_DISTRIBUTION_POINTS, false, vec![point].to_der()?)?;
        }
        let ways = (self.ocsp_urls.iter().map(|url| (ID_AD_OCSP, url)))
            .chain(self.issuer_urls.iter().map(|url| (ID_AD_CA_ISSUERS, url)))
            .map(|(method, url)| {
                Ok(AccessDescription {
                    method: Oid::of(method),
                    location: write_url(url)?,
                })
            })
            .collect::<Result<Vec<_>>>()?;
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
    let known = oid.known().and_then(|oid| const_oid::db::DB.by_oid(&oid));
    known.map_or_else(
        || oid.to_string(),
        |name| name.trim_start_matches("id-ce-").to_owned(),
    )
}

pub(crate) fn extension(oid: ObjectIdentifier, critical: bool, der: Vec<u8>) -> Result<Extension> {
    Ok(Extension {
        extn_id: Oid::of(oid),
        critical,
        extn_value: OctetString::new(der)?,
    })
}

pub(crate) fn require_distinct(list: &[Extension]) -> Result<()> {
    if list.len() > MAX_EXTENSIONS {
        return Err(invalid!("it has over {MAX_EXTENSIONS} extensions"));
    }
    let mut seen = BTreeSet::new();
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
        .key_id
        .map(|id| id.as_bytes().to_vec()))
}

pub(crate) fn write_authority_key_id(id: &[u8]) -> Result<Vec<u8>> {
    let identifier = AuthorityKeyIdentifier {
        key_id: Some(OctetString::new(id)?),
        issuer: None,
        serial: None,
    };
    Ok(identifier.to_der()?)
}
