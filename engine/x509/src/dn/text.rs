//! Distinguished names as people read and type them (RFC 4514).

use std::fmt::{self, Write};
use std::str::FromStr;

use der::{Decode, Encode};
use x509_cert::attr::AttributeTypeAndValue;

use super::attribute::{Attribute, RULES, Rule, StringType};
use super::{Dn, MAX_BYTES};
use crate::asn1::{Set, Value};
use crate::error::{invalid, quoted};
use crate::{Error, Result};

impl fmt::Display for Dn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for Set(part) in self.0.iter().rev() {
            for attribute in part {
                write!(f, "{separator}{}=", attribute.name())?;
                match attribute.text() {
                    Some(text) => escape(&text, f)?,
                    None => {
                        let der = attribute.value.to_der().or(Err(fmt::Error))?;
                        write!(f, "#{}", hex::encode(der))?;
                    }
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
        Self::parse(text, Grammar::Current)
    }
}

/// The rules by which a name is read.
#[derive(Clone, Copy, PartialEq)]
enum Grammar {
    Current,
    /// No value is in hex, and an attribute that has no name takes any text.
    FirstRelease,
}

impl Dn {
    /// Reads a name that a store holds, and so must go on being read.
    pub(crate) fn from_stored(text: &str) -> Result<Self> {
        Self::parse(text, Grammar::Current).or_else(|_| Self::parse(text, Grammar::FirstRelease))
    }

    fn parse(text: &str, grammar: Grammar) -> Result<Self> {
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
        let mut sequence = Vec::new();
        for part in parts {
            let attributes = split(part, '+')
                .into_iter()
                .map(|part| attribute(part, openssl_form.is_none(), grammar))
                .collect::<Result<Vec<_>>>();
            sequence.push(Set::sorted(attributes?));
        }
        let name = Self::new(sequence);
        name.check_legible().map(|()| name)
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
fn attribute(part: &str, is_rfc_4514: bool, grammar: Grammar) -> Result<Attribute> {
    let bad = |problem: &str| {
        invalid!(
            "{} in the name {problem}; write it as \"CN=Example CA, O=Example\", with \\ before a \
             comma or a plus sign in a value",
            quoted(part)
        )
    };
    let (name, value) = part.split_once('=').ok_or_else(|| bad("has no ="))?;
    let is_meant = |own: &&str| own.eq_ignore_ascii_case(name.trim());
    let known = RULES.iter().find(|rule| rule.names.iter().any(is_meant));
    let oid = (known.map(|rule| rule.oid))
        .or_else(|| name.trim().parse().ok())
        .ok_or_else(|| bad("is not a known attribute, nor an OID"))?;
    let is_current = grammar == Grammar::Current;
    let rule = Rule::of(&oid).filter(|rule| is_current || !rule.names.is_empty());
    let (usual, least, most) = rule.map_or((StringType::Utf8, 1, MAX_BYTES), |rule| {
        (rule.string_type, rule.least(), rule.most)
    });

    let value = value.trim_start();
    let attribute = match hex_value(value).filter(|_| is_rfc_4514 && is_current) {
        Some(der) => {
            let value = Value::from_der(&der).map_err(|_| {
                bad("has # and hex digits, which are not DER (for the character #, write \\#)")
            })?;
            Attribute { oid, value }
        }
        None => {
            let text = unescape(value).ok_or_else(|| bad("has a bad escape"))?;
            Attribute::new(oid, usual, text)
        }
    };
    // An attribute that is written as UTF-8 may have any type of string. The others have one.
    let own = StringType::of(&attribute.value);
    if usual != StringType::Utf8 && own != Some(usual) {
        return Err(bad(&format!("must have the type {usual:?}String")));
    }
    let (own, text) = own
        .zip(attribute.text())
        .ok_or_else(|| bad("is not text"))?;
    if !own.allows(&text) || !(least..=most).contains(&text.chars().count()) {
        return Err(bad(&format!(
            "needs {least} to {most} characters that its type allows"
        )));
    }
    Ok(attribute)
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
    let marked =
        AttributeTypeAndValue::from_str(&format!("2.5.4.3=[{}]", pieces.join("\\\\"))).ok()?;
    let marked = str::from_utf8(marked.value.value()).ok()?;
    Some(marked.strip_prefix('[')?.strip_suffix(']')?.into())
}
