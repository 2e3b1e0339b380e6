//! Distinguished names.

mod text;

use std::sync::OnceLock;

use const_oid::ObjectIdentifier as Oid;
use der::asn1::Any;
use der::{Encode, Tag, Tagged};
use x509_cert::name::{Name, RelativeDistinguishedName};

use crate::Result;
use crate::error::invalid;

const MAX_BYTES: usize = 4096;
pub(crate) const COMMON_NAME: Oid = Oid::new_unwrap("2.5.4.3");
pub(crate) const EMAIL: Oid = Oid::new_unwrap("1.2.840.113549.1.9.1");

/// With the string type to write, and the most characters (RFC 5280, appendix A). The first name
/// for an OID is the one to show.
const ATTRIBUTES: [(&str, Oid, Tag, usize); 18] = [
    ("CN", COMMON_NAME, Tag::Utf8String, 64),
    ("O", Oid::new_unwrap("2.5.4.10"), Tag::Utf8String, 64),
    ("OU", Oid::new_unwrap("2.5.4.11"), Tag::Utf8String, 64),
    ("C", Oid::new_unwrap("2.5.4.6"), Tag::PrintableString, 2),
    ("ST", Oid::new_unwrap("2.5.4.8"), Tag::Utf8String, 128),
    ("S", Oid::new_unwrap("2.5.4.8"), Tag::Utf8String, 128),
    ("L", Oid::new_unwrap("2.5.4.7"), Tag::Utf8String, 128),
    ("STREET", Oid::new_unwrap("2.5.4.9"), Tag::Utf8String, 128),
    (
        "DC",
        Oid::new_unwrap("0.9.2342.19200300.100.1.25"),
        Tag::Ia5String,
        63,
    ),
    (
        "UID",
        Oid::new_unwrap("0.9.2342.19200300.100.1.1"),
        Tag::Utf8String,
        256,
    ),
    (
        "serialNumber",
        Oid::new_unwrap("2.5.4.5"),
        Tag::PrintableString,
        64,
    ),
    ("emailAddress", EMAIL, Tag::Ia5String, 255),
    ("E", EMAIL, Tag::Ia5String, 255),
    ("SN", Oid::new_unwrap("2.5.4.4"), Tag::Utf8String, 128),
    ("GN", Oid::new_unwrap("2.5.4.42"), Tag::Utf8String, 128),
    ("title", Oid::new_unwrap("2.5.4.12"), Tag::Utf8String, 64),
    (
        "postalCode",
        Oid::new_unwrap("2.5.4.17"),
        Tag::Utf8String,
        40,
    ),
    (
        "organizationIdentifier",
        Oid::new_unwrap("2.5.4.97"),
        Tag::Utf8String,
        128,
    ),
];

/// Shown as in RFC 4514. Two are equal whatever their string types, letter case and spacing.
#[derive(Clone, Debug, Default)]
pub struct Dn(pub(crate) Name, OnceLock<Folded>);

/// The attributes of each part: text in lower case with single spaces, or else bytes.
type Folded = Vec<Vec<(Oid, Result<String, Vec<u8>>)>>;

impl Dn {
    pub(crate) fn new(name: Name) -> Self {
        Self(name, OnceLock::new())
    }

    /// Whether it has no attribute.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn values(&self, oid: Oid) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .filter(move |part| part.oid == oid)
            .filter_map(|part| text(&part.value))
    }

    /// The names of its attributes, as they are shown.
    pub(crate) fn attributes(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|part| attribute_name(part.oid))
    }

    pub(crate) fn is_within(&self, base: &Self) -> bool {
        self.folded().starts_with(base.folded())
    }

    /// Refuses what has no place in a new certificate.
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.to_der()?.len() > MAX_BYTES {
            return Err(invalid!(
                "the subject is over {MAX_BYTES} bytes; shorten it"
            ));
        }
        let is_bad = |value| {
            text(value).is_none_or(|text| text.is_empty() || text.contains(char::is_control))
        };
        match self.0.iter().find(|part| is_bad(&part.value)) {
            Some(part) => Err(invalid!(
                "the subject's {} is empty, is not text or has a control character; change it",
                attribute_name(part.oid)
            )),
            None if self.0.iter_rdn().any(RelativeDistinguishedName::is_empty) => {
                Err(invalid!("the subject has an empty part; make it again"))
            }
            None => Ok(()),
        }
    }

    /// For comparing: RFC 5280, section 7.1, without its Unicode normalisation.
    fn folded(&self) -> &Folded {
        let fold = |text: String| {
            text.to_lowercase()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        };
        let parts = self.0.iter_rdn().map(|rdn| {
            let mut part: Vec<_> = (rdn.iter())
                .map(|one| {
                    (
                        one.oid,
                        text(&one.value)
                            .map(fold)
                            .ok_or_else(|| one.value.value().to_vec()),
                    )
                })
                .collect();
            part.sort();
            part
        });
        self.1.get_or_init(|| parts.collect())
    }
}

impl PartialEq for Dn {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.0.len() == other.0.len() && self.folded() == other.folded()
    }
}

fn attribute_name(oid: Oid) -> String {
    ATTRIBUTES
        .iter()
        .find(|row| row.1 == oid)
        .map_or_else(|| oid.to_string(), |row| row.0.into())
}

fn text(value: &Any) -> Option<String> {
    let bytes = value.value();
    match value.tag() {
        Tag::BmpString => {
            let (units, []) = bytes.as_chunks() else {
                return None;
            };
            String::from_utf16(
                &units
                    .iter()
                    .copied()
                    .map(u16::from_be_bytes)
                    .collect::<Vec<_>>(),
            )
            .ok()
        }
        // Tools put Latin-1 there.
        Tag::TeletexString => Some(bytes.iter().copied().map(char::from).collect()),
        Tag::Utf8String
        | Tag::PrintableString
        | Tag::Ia5String
        | Tag::VisibleString
        | Tag::NumericString => String::from_utf8(bytes.to_vec()).ok(),
        _ => None,
    }
}
