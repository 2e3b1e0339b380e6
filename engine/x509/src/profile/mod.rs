//! Profiles: what a certificate gets, and what its request may ask for. `docs/profiles.md` has the
//! format.

mod apply;

use std::collections::BTreeSet;
use std::str::FromStr;

use const_oid::db::rfc5280::ID_CE_CERTIFICATE_POLICIES;
use der::asn1::{AnyRef, OctetString};
use der::{Decode, Encode};
use picnic_algorithms::Algorithm;
use serde::Deserialize;
use x509_cert::ext::pkix::KeyUsages::KeyCertSign;

pub use self::apply::IssuanceRequest;
use crate::asn1::Value;
use crate::constraints::Source;
use crate::error::invalid;
use crate::extensions::{self, UNDERSTOOD, extension};
use crate::names::Form;
use crate::{Constraints, Error, Extension, Oid, Purpose, Result, Usage};

/// A hundred years.
pub const MAX_DAYS: u32 = 36_525;
const MAX_BYTES: usize = 64 << 10;

/// The names and the texts of the profiles that a CA starts with.
pub const BUILT_IN_PROFILES: [(&str, &str); 5] = [
    ("client", include_str!("../../profiles/client.toml")),
    (
        "code-signing",
        include_str!("../../profiles/code-signing.toml"),
    ),
    (
        "intermediate",
        include_str!("../../profiles/intermediate.toml"),
    ),
    ("server", include_str!("../../profiles/server.toml")),
    (
        "server-client",
        include_str!("../../profiles/server-client.toml"),
    ),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Text {
    days: u32,
    ca: bool,
    path_length: Option<u32>,
    key_usage: Vec<String>,
    extended_key_usage: Vec<String>,
    names: Vec<Form>,
    require_name: bool,
    require_subject: bool,
    wildcards: bool,
    permit: Vec<String>,
    exclude: Vec<String>,
    subject_attributes: Option<Vec<String>>,
    algorithms: Option<Vec<String>>,
    policies: Vec<String>,
    extensions: Vec<ExtensionText>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExtensionText {
    oid: String,
    #[serde(default)]
    critical: bool,
    #[serde(with = "hex")]
    der: Vec<u8>,
}

/// A profile that has been checked. It parses from TOML.
pub struct Profile {
    text: Text,
    usage: Usage,
    purposes: Vec<Purpose>,
    constraints: Constraints,
    /// Nothing stands for RSA.
    algorithms: Option<Vec<Option<Algorithm>>>,
    others: Vec<Extension>,
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(source: &str) -> Result<Self> {
        Self::parse(source, Source::Typed)
    }
}

impl Profile {
    /// Reads a profile that a store holds. Its `permit` and `exclude` may have what a new one's may
    /// not: a host with characters that IDNA replaces, or a distinguished name as the first release
    /// read it.
    ///
    /// # Errors
    /// Fails if the profile is malformed.
    pub fn from_stored(source: &str) -> Result<Self> {
        Self::parse(source, Source::Stored)
    }

    fn parse(source: &str, origin: Source) -> Result<Self> {
        if source.len() > MAX_BYTES {
            return Err(invalid!("it is over {MAX_BYTES} bytes"));
        }
        let source = source.trim_start_matches('\u{feff}');
        let text: Text = toml::from_str(source).map_err(|error| {
            let line = source[..error.span().map_or(0, |span| span.start)]
                .matches('\n')
                .count()
                + 1;
            invalid!(
                "line {line}: {}",
                error.message().chars().take(400).collect::<String>()
            )
        })?;
        let usage = Usage::parse(&text.key_usage)?;
        if !(1..=MAX_DAYS).contains(&text.days) {
            return Err(invalid!("days must be from 1 to {MAX_DAYS}"));
        } else if usage.0.is_empty() {
            return Err(invalid!(
                "key_usage is missing; most certificates need digital-signature"
            ));
        } else if text.ca != usage.0.contains(KeyCertSign)
            || !text.ca && (text.path_length.is_some() || usage.has_ca_bits())
        {
            return Err(invalid!(
                "a CA needs key-cert-sign, and only a CA may have that, crl-sign or a path_length"
            ));
        }
        let algorithm = |name: &String| match name.eq_ignore_ascii_case("rsa") {
            true => Ok(None),
            false => name
                .parse()
                .map(Some)
                .map_err(|error| invalid!("{error}, or rsa")),
        };
        let algorithms = text
            .algorithms
            .as_ref()
            .map(|all| all.iter().map(algorithm).collect());
        Ok(Self {
            usage,
            purposes: text
                .extended_key_usage
                .iter()
                .map(|name| name.parse())
                .collect::<Result<_>>()?,
            constraints: Constraints::parse_with(&text.permit, &text.exclude, origin)?,
            algorithms: algorithms.transpose()?,
            others: other_extensions(&text)?,
            text,
        })
    }
}

fn other_extensions(text: &Text) -> Result<Vec<Extension>> {
    let mut list = Vec::new();
    if !text.policies.is_empty() {
        // A `PolicyInformation` without qualifiers is a sequence of one OID.
        let policies = text.policies.iter().map(|text| Ok([text.parse::<Oid>()?]));
        let mut policies = policies.collect::<Result<Vec<_>>>()?;
        let mut seen = BTreeSet::new();
        policies.retain(|policy| seen.insert(*policy));
        list.push(extension(
            ID_CE_CERTIFICATE_POLICIES,
            false,
            policies.to_der()?,
        )?);
    }
    for ExtensionText {
        oid: name,
        critical,
        der,
    } in &text.extensions
    {
        let oid: Oid = name.parse()?;
        if oid.is_among(&UNDERSTOOD) {
            return Err(invalid!(
                "the extension {name} is made from other settings; leave it out"
            ));
        }
        // Each reader knows tags that the other does not.
        if Value::from_der(der).is_err() && AnyRef::from_der(der).is_err() {
            return Err(invalid!(
                "the der of the extension {name} is not one DER value"
            ));
        }
        list.push(Extension {
            extn_id: oid,
            critical: *critical,
            extn_value: OctetString::new(&der[..])?,
        });
    }
    extensions::require_distinct(&list).map(|()| list)
}
