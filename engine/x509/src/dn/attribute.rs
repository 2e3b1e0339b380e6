//! The attributes of a distinguished name: their string types and their bounds.

use const_oid::ObjectIdentifier;
use der::Sequence;
use der::asn1::PrintableStringRef;

use super::MAX_BYTES;
use crate::asn1::Value;
use crate::error::invalid;
use crate::{Oid, Result, syntax};

const fn oid(text: &str) -> Oid {
    Oid::of(ObjectIdentifier::new_unwrap(text))
}

pub(crate) const COMMON_NAME: Oid = oid("2.5.4.3");
pub(crate) const ORGANIZATION: Oid = oid("2.5.4.10");
pub(crate) const EMAIL: Oid = oid("1.2.840.113549.1.9.1");
const DOMAIN_COMPONENT: Oid = oid("0.9.2342.19200300.100.1.25");
const UNSTRUCTURED_NAME: Oid = oid("1.2.840.113549.1.9.2");
const DATE_OF_BIRTH: Oid = oid("1.3.6.1.5.5.7.9.1");
const GENDER: Oid = oid("1.3.6.1.5.5.7.9.3");
const USER_PKCS_12: Oid = oid("2.16.840.1.113730.3.1.216");
const PKCS_9: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9");

/// The string types, by their tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StringType {
    Utf8 = 0x0c,
    Numeric = 0x12,
    Printable = 0x13,
    Teletex = 0x14,
    Ia5 = 0x16,
    Visible = 0x1a,
    Universal = 0x1c,
    Bmp = 0x1e,
}

use StringType::*;

impl StringType {
    pub fn of(value: &Value) -> Option<Self> {
        [
            Utf8, Numeric, Printable, Teletex, Ia5, Visible, Universal, Bmp,
        ]
        .into_iter()
        .find(|&one| one as u8 == value.tag)
    }

    pub fn allows(self, text: &str) -> bool {
        match self {
            Printable => PrintableStringRef::new(text).is_ok(),
            Ia5 | Visible => text.is_ascii(),
            Numeric => text.chars().all(|c| c.is_ascii_digit() || c == ' '),
            Bmp => text.chars().all(|c| c.len_utf16() == 1),
            Utf8 | Teletex | Universal => true,
        }
    }

    /// RFC 5280, section 4.1.2.6, keeps these for names that are already in use.
    fn is_obsolete(self) -> bool {
        matches!(self, Teletex | Universal | Bmp)
    }

    fn is_directory_string(self) -> bool {
        !matches!(self, Numeric | Ia5 | Visible)
    }

    /// Reads characters that the type does not allow too, since tools write them.
    fn decode(self, bytes: &[u8]) -> Option<String> {
        match self {
            Bmp => {
                let (units, []) = bytes.as_chunks() else {
                    return None;
                };
                let units = units.iter().copied().map(u16::from_be_bytes);
                char::decode_utf16(units).map(|c| c.ok()).collect()
            }
            Universal => {
                let (units, []) = bytes.as_chunks() else {
                    return None;
                };
                let units = units.iter().copied().map(u32::from_be_bytes);
                units.map(char::from_u32).collect()
            }
            // Tools put Latin-1 there.
            Teletex => Some(bytes.iter().copied().map(char::from).collect()),
            Utf8 | Printable | Ia5 | Visible | Numeric => String::from_utf8(bytes.to_vec()).ok(),
        }
    }
}

/// What the standards say of one type of attribute.
pub(super) struct Rule {
    /// The first is the one to show. With none, it is shown by its OID.
    pub names: &'static [&'static str],
    pub oid: Oid,
    /// The type to write. `Utf8` stands for `DirectoryString`, a choice of five.
    pub string_type: StringType,
    /// In characters.
    pub most: usize,
}

const fn rule(
    names: &'static [&'static str],
    oid: Oid,
    string_type: StringType,
    most: usize,
) -> Rule {
    Rule {
        names,
        oid,
        string_type,
        most,
    }
}

/// From RFC 5280, appendix A, and from X.520, RFC 2985, RFC 4519, RFC 4524 and the CA/Browser
/// Forum's EV Guidelines.
pub(super) static RULES: [Rule; 39] = [
    rule(&["CN"], COMMON_NAME, Utf8, 64),
    rule(&["O"], ORGANIZATION, Utf8, 64),
    rule(&["OU"], oid("2.5.4.11"), Utf8, 64),
    rule(&["C"], oid("2.5.4.6"), Printable, 2),
    rule(&["ST", "S"], oid("2.5.4.8"), Utf8, 128),
    rule(&["L"], oid("2.5.4.7"), Utf8, 128),
    rule(&["STREET"], oid("2.5.4.9"), Utf8, 128),
    rule(&["DC"], DOMAIN_COMPONENT, Ia5, 63),
    rule(&["UID"], oid("0.9.2342.19200300.100.1.1"), Utf8, 256),
    rule(&["serialNumber"], oid("2.5.4.5"), Printable, 64),
    rule(&["emailAddress", "E"], EMAIL, Ia5, 255),
    rule(&["SN"], oid("2.5.4.4"), Utf8, MAX_BYTES),
    rule(&["GN"], oid("2.5.4.42"), Utf8, MAX_BYTES),
    rule(&["title"], oid("2.5.4.12"), Utf8, 64),
    rule(&["postalCode"], oid("2.5.4.17"), Utf8, 40),
    rule(
        &["organizationIdentifier"],
        oid("2.5.4.97"),
        Utf8,
        MAX_BYTES,
    ),
    rule(&[], oid("2.5.4.15"), Utf8, 128), // businessCategory
    rule(&[], oid("2.5.4.41"), Utf8, MAX_BYTES), // name
    rule(&[], oid("2.5.4.43"), Utf8, MAX_BYTES), // initials
    rule(&[], oid("2.5.4.44"), Utf8, MAX_BYTES), // generationQualifier
    rule(&[], oid("2.5.4.46"), Printable, MAX_BYTES), // dnQualifier
    rule(&[], oid("2.5.4.65"), Utf8, 128), // pseudonym
    rule(&[], UNSTRUCTURED_NAME, Utf8, 255),
    rule(&[], oid("1.2.840.113549.1.9.8"), Utf8, 255), // unstructuredAddress
    rule(&[], oid("1.3.6.1.5.5.7.9.2"), Utf8, 255),    // placeOfBirth
    rule(&[], GENDER, Printable, 1),
    rule(&[], oid("1.3.6.1.5.5.7.9.4"), Printable, 2), // countryOfCitizenship
    rule(&[], oid("1.3.6.1.5.5.7.9.5"), Printable, 2), // countryOfResidence
    rule(&[], oid("1.3.6.1.4.1.311.60.2.1.3"), Printable, 2), // jurisdictionCountryName
    rule(&[], oid("2.5.4.20"), Printable, 32),         // telephoneNumber
    rule(&[], oid("1.3.6.1.4.1.311.60.2.1.1"), Utf8, 128), // jurisdictionLocalityName
    rule(&[], oid("1.3.6.1.4.1.311.60.2.1.2"), Utf8, 128), // jurisdictionStateOrProvinceName
    rule(&[], oid("2.5.4.13"), Utf8, 1024),            // description
    rule(&[], oid("2.5.4.18"), Utf8, 40),              // postOfficeBox
    rule(&[], oid("2.5.4.19"), Utf8, 128),             // physicalDeliveryOfficeName
    rule(&[], oid("2.5.4.24"), Numeric, 15),           // x121Address
    rule(&[], oid("2.5.4.25"), Numeric, 16),           // internationalISDNNumber
    rule(&[], oid("2.5.4.27"), Printable, 128),        // destinationIndicator
    rule(&[], oid("0.9.2342.19200300.100.1.3"), Ia5, 256), // mail
];

/// Whether an attribute that has no rule is known to have no place for text in a name.
fn holds_no_text(oid: &Oid) -> bool {
    let dotted = oid.to_string();
    let x520_arc = dotted
        .strip_prefix("2.5.4.")
        .and_then(|arc| arc.parse::<u8>().ok());
    // Such as postalAddress (16), a sequence, and uniqueIdentifier (45), a string of bits.
    matches!(
        x520_arc,
        Some(0 | 1 | 14 | 16 | 21..=23 | 26 | 28..=40 | 45 | 47..=50 | 52 | 53 | 58 | 72)
    ) || [DATE_OF_BIRTH, USER_PKCS_12].contains(oid)
        || oid.is_under(PKCS_9)
}

impl Rule {
    pub fn of(oid: &Oid) -> Option<&'static Self> {
        RULES.iter().find(|rule| rule.oid == *oid)
    }

    /// A country has exactly two letters.
    pub fn least(&self) -> usize {
        if self.most == 2 { 2 } else { 1 }
    }

    fn takes(&self, string_type: StringType) -> bool {
        match (self.string_type, string_type) {
            (Utf8, Ia5) => self.oid == UNSTRUCTURED_NAME,
            (Utf8, other) => other.is_directory_string(),
            (required, other) => required == other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Sequence)]
pub(crate) struct Attribute {
    pub oid: Oid,
    pub value: Value,
}

impl Attribute {
    /// The type must be one whose bytes are ASCII or UTF-8.
    pub(super) fn new(oid: Oid, string_type: StringType, bytes: Vec<u8>) -> Self {
        let tag = string_type as u8;
        let value = Value { tag, bytes };
        Self { oid, value }
    }

    pub(super) fn name(&self) -> String {
        let name = Rule::of(&self.oid).and_then(|rule| rule.names.first());
        name.map_or_else(|| self.oid.to_string(), |&name| name.to_owned())
    }

    pub(super) fn text(&self) -> Option<String> {
        StringType::of(&self.value)?.decode(&self.value.bytes)
    }

    /// Returns its text, with U+FFFD for whatever cannot be read.
    pub(super) fn lossy_text(&self) -> String {
        self.text()
            .unwrap_or_else(|| match StringType::of(&self.value) {
                Some(Bmp | Universal) | None => char::REPLACEMENT_CHARACTER.into(),
                Some(_) => String::from_utf8_lossy(&self.value.bytes).into_owned(),
            })
    }

    /// Returns its text, unless that could mislead whoever reads it.
    pub(super) fn legible_text(&self) -> Result<String> {
        let is_legible = |text: &String| !text.is_empty() && !text.contains(char::is_control);
        (self.text().filter(is_legible))
            .ok_or_else(|| self.fault("is empty, is not text or has a control character"))
    }

    /// Fails unless it is well formed as it stands.
    pub(super) fn check(&self) -> Result<()> {
        match self.has_valid_type(&self.valid_text()?) {
            true => Ok(()),
            false => Err(self.fault("has a string type that does not go with it or with its text")),
        }
    }

    /// Returns the same text, in a string type that a new name may have.
    pub(super) fn conformed(&self) -> Result<Self> {
        let text = self.valid_text()?;
        let own = StringType::of(&self.value);
        if own == Some(Teletex) && !text.is_ascii() && str::from_utf8(&self.value.bytes).is_ok() {
            return Err(self.fault("is a TeletexString that could be either Latin-1 or UTF-8"));
        } else if self.has_valid_type(&text) && !own.is_some_and(StringType::is_obsolete) {
            return Ok(self.clone());
        }
        let string_type = Rule::of(&self.oid).map_or(Utf8, |rule| rule.string_type);
        Ok(Self::new(self.oid, string_type, text.into_bytes()))
    }

    fn has_valid_type(&self, text: &str) -> bool {
        StringType::of(&self.value).is_some_and(|own| {
            // Strict readers take an attribute that they do not know for a `DirectoryString`.
            own.allows(text)
                && Rule::of(&self.oid).map_or(own.is_directory_string(), |rule| rule.takes(own))
        })
    }

    /// Returns its text, if that is valid in some string type.
    fn valid_text(&self) -> Result<String> {
        let text = self.legible_text()?;
        let Some(rule) = Rule::of(&self.oid) else {
            return match holds_no_text(&self.oid) {
                true => Err(self.fault("is not an attribute that holds text")),
                false => Ok(text),
            };
        };
        let length = text.chars().count();
        let problem = if !(rule.least()..=rule.most).contains(&length) {
            match rule.least() == rule.most {
                true => format!("has {length} characters, and must have {}", rule.most),
                false => format!("has {length} characters, and may have {}", rule.most),
            }
        } else if !rule.string_type.allows(&text) {
            match rule.string_type {
                Printable => "may have only ASCII letters, digits, spaces and '()+,-./:=?".into(),
                Numeric => "may have only digits and spaces".into(),
                _ => "may have only ASCII".into(),
            }
        } else if self.oid == EMAIL && !syntax::is_mailbox(&text) {
            "is not a mailbox such as a@example.com".into()
        } else if self.oid == DOMAIN_COMPONENT && !syntax::is_label(&text) {
            "is not one label of a domain name".into()
        } else if self.oid == GENDER && !"MFmf".contains(&text) {
            "must be M or F".into()
        } else {
            return Ok(text);
        };
        Err(self.fault(&problem))
    }

    pub(super) fn fault(&self, problem: &str) -> crate::Error {
        invalid!(
            "the subject's {} {problem}; change it, or pass another --subject",
            self.name()
        )
    }
}
