//! Distinguished names.

use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::OnceLock;

use const_oid::ObjectIdentifier as Oid;
use der::asn1::{Any, PrintableStringRef};
use der::{Decode, Encode, Tag, Tagged};
use x509_cert::attr::AttributeTypeAndValue as Attribute;
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};

use crate::error::{invalid, quoted};
use crate::{Error, Result};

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

    /// Returns its common names.
    pub fn common_names(&self) -> impl Iterator<Item = String> {
        self.values(COMMON_NAME)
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

impl fmt::Display for Dn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rdns: Vec<_> = self.0.iter_rdn().collect();
        let mut separator = "";
        for rdn in rdns.into_iter().rev() {
            for Attribute { oid, value } in rdn.iter() {
                write!(f, "{separator}{}=", attribute_name(*oid))?;
                match text(value) {
                    Some(text) => escape(&text, f)?,
                    None => write!(f, "#{}", hex::encode(value.to_der().or(Err(fmt::Error))?))?,
                }
                separator = "+";
            }
            separator = ",";
        }
        Ok(())
    }
}

/// RFC 4514, section 2.4, and whatever would move a terminal's cursor or turn its text around.
fn escape(text: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    for (place, c) in text.char_indices() {
        let is_edge = place == 0 && "# ".contains(c) || place + 1 == text.len() && c == ' ';
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            c.to_string()
                .bytes()
                .try_for_each(|byte| write!(f, "\\{byte:02x}"))?;
        } else if is_edge || "\"+,;<>\\".contains(c) {
            write!(f, "\\{c}")?;
        } else {
            f.write_char(c)?;
        }
    }
    Ok(())
}

impl FromStr for Dn {
    type Err = Error;

    /// `CN=Root, O=Acme` as in RFC 4514, which starts with the last part, or OpenSSL's
    /// `/O=Acme/CN=Root`.
    fn from_str(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(invalid!("the name is over {MAX_BYTES} bytes; shorten it"));
        }
        let openssl_form = text.trim_start().strip_prefix('/');
        let parts = match openssl_form {
            Some(rest) => split(
                rest.trim_end()
                    .strip_suffix('/')
                    .filter(|rest| !rest.ends_with('\\'))
                    .unwrap_or(rest),
                '/',
            ),
            None => split(text, ',').into_iter().rev().collect::<Vec<_>>(),
        };
        let mut sequence = RdnSequence::default();
        for part in parts {
            let attributes = split(part, '+')
                .into_iter()
                .map(|part| attribute(part, openssl_form.is_none()))
                .collect::<Result<Vec<_>>>();
            sequence.push(attributes?.try_into()?);
        }
        let name = Self::new(Name::from_der(&sequence.to_der()?)?);
        name.check().map(|()| name)
    }
}

/// At each `separator` that is not escaped, and without the spaces around it.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut end = 0;
    let mut is_escaped = false;
    for (place, c) in text.char_indices() {
        if c == separator && !is_escaped {
            parts.push(text[start..end].trim_start());
            start = place + 1;
            end = place + 1;
        } else if is_escaped || !c.is_whitespace() {
            end = place + c.len_utf8();
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    parts.push(text[start..end].trim_start());
    parts
}

/// Only RFC 4514 has values in hex. In OpenSSL's form, `#` is a character like any other.
fn attribute(part: &str, is_rfc_4514: bool) -> Result<Attribute> {
    let bad = |problem: &str| {
        invalid!(
            "{} in the name {problem}; write it as \"CN=Example CA, O=Example\", with \\ before a \
             comma or a plus sign in a value",
            quoted(part)
        )
    };
    let (name, value) = part.split_once('=').ok_or_else(|| bad("has no ="))?;
    let known = ATTRIBUTES
        .iter()
        .find(|row| row.0.eq_ignore_ascii_case(name.trim()));
    let oid = known
        .map(|row| row.1)
        .or_else(|| Oid::new(name.trim()).ok());
    let oid = oid.ok_or_else(|| bad("is not a known attribute, nor an OID"))?;
    let (tag, most) = (ATTRIBUTES.iter().find(|row| row.1 == oid))
        .map_or((Tag::Utf8String, MAX_BYTES), |row| (row.2, row.3));

    let value = value.trim_start();
    let value = match hex_value(value).filter(|_| is_rfc_4514) {
        Some(der) => Any::from_der(&der).map_err(|_| {
            bad("has # and hex digits, which are not DER (for the character #, write \\#)")
        })?,
        None => {
            let text = unescape(value).ok_or_else(|| bad("has a bad escape"))?;
            Any::new(tag, text)?
        }
    };
    // An attribute that is written as UTF-8 may have any type of string. The others have one.
    if tag != Tag::Utf8String && value.tag() != tag {
        return Err(bad(&format!("must have the type {tag}")));
    }
    let text = text(&value).ok_or_else(|| bad("is not text"))?;
    let least = if most == 2 { 2 } else { 1 };
    if !type_allows(value.tag(), &text) || !(least..=most).contains(&text.chars().count()) {
        return Err(bad(&format!(
            "needs {least} to {most} characters that its type allows"
        )));
    }
    Ok(Attribute { oid, value })
}

/// Returns the bytes of a `hexstring` (RFC 4514, section 3). Any other value that starts with `#`,
/// such as `#1 Supplier`, can only be meant as text.
fn hex_value(value: &str) -> Option<Vec<u8>> {
    let bytes = hex::decode(value.strip_prefix('#')?).ok()?;
    (!bytes.is_empty()).then_some(bytes)
}

/// Undoes the escapes of RFC 4514, and OpenSSL's `\/`.
fn unescape(value: &str) -> Option<Vec<u8>> {
    // A slash that follows an escaped backslash is not itself escaped.
    let pieces: Vec<_> = value
        .split("\\\\")
        .map(|piece| piece.replace("\\/", "/"))
        .collect();
    // Without the brackets, the parser would drop an escape that is cut short by the end.
    let marked = Attribute::from_str(&format!("2.5.4.3=[{}]", pieces.join("\\\\"))).ok()?;
    let marked = str::from_utf8(marked.value.value()).ok()?;
    Some(marked.strip_prefix('[')?.strip_suffix(']')?.into())
}

fn type_allows(tag: Tag, text: &str) -> bool {
    match tag {
        Tag::PrintableString => PrintableStringRef::new(text).is_ok(),
        Tag::Ia5String | Tag::VisibleString => text.is_ascii(),
        Tag::NumericString => text.chars().all(|c| c.is_ascii_digit() || c == ' '),
        _ => true,
    }
}
