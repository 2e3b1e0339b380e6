//! Distinguished names as people read and type them (RFC 4514).

use std::fmt::{self, Write};
use std::str::FromStr;

use const_oid::ObjectIdentifier as Oid;
use der::asn1::{Any, PrintableStringRef};
use der::{Decode, Encode, Tag, Tagged};
use x509_cert::attr::AttributeTypeAndValue as Attribute;
use x509_cert::name::{Name, RdnSequence};

use super::{ATTRIBUTES, Dn, MAX_BYTES, attribute_name, text};
use crate::error::{invalid, quoted};
use crate::{Error, Result};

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
