//! One line of the log. `docs/formats.md` has the format.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::key::AuditKey;

pub const FORMAT: u32 = 1;
pub const CHECKPOINT: &str = "Checkpoint";
/// A record is under 64 KiB.
pub const MAX_LINE_BYTES: u64 = 1 << 20;
const HASH_FIELD: &str = ",\"hash\":\"";
const SIGNATURE_FIELD: &str = "\",\"checkpoint_signature\":\"";

pub type Hash = [u8; 32];

/// Who did what, and how it ended.
#[derive(Clone, Default, Serialize)]
pub struct Event {
    /// Who did it.
    #[serde(flatten)]
    pub actor: Actor,
    /// What was done: the name of an RPC, or of the server's own work.
    pub action: Arc<str>,
    /// `OK`, or the reason for a failure.
    pub outcome: &'static str,
    /// The name of the key or CA.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The key's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_version: Option<u32>,
    /// The key's algorithm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<&'static str>,
    /// The hash of what was signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_sha256: Option<String>,
    /// The hash of the signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature_sha256: Option<String>,
    /// The call's trace, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    /// Whatever else the action notes.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub details: Map<String, Value>,
}

/// Who caused an event.
#[derive(Clone, Default, Serialize)]
pub struct Actor {
    /// An identity's name, or a description in brackets, which no name can have.
    pub identity: Arc<str>,
    /// The serial number of the client's certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Arc<str>>,
    /// The client's IP address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<Arc<str>>,
    /// The trust rule and the main claims of the token that the certificate was traded for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<Arc<Value>>,
}

impl Actor {
    /// Returns the server itself.
    pub fn own() -> Self {
        Self {
            identity: "(picnicd)".into(),
            ..Self::default()
        }
    }
}

/// Returns the SHA-256 of `bytes` in hex, as records have it.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Event {
    /// Starts an event whose outcome is `OK`.
    pub fn new(actor: Actor, action: impl Into<Arc<str>>) -> Self {
        Self {
            actor,
            action: action.into(),
            outcome: "OK",
            ..Self::default()
        }
    }

    /// Starts an event for something that picnicd did by itself.
    pub fn own(action: &str) -> Self {
        Self::new(Actor::own(), action)
    }

    /// Adds a detail.
    pub fn note(&mut self, name: &str, value: impl Serialize) {
        self.details.insert(
            name.to_owned(),
            serde_json::to_value(value).unwrap_or_default(),
        );
    }

    /// Adds a detail, and returns the event.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.note(name, value);
        self
    }
}

/// A record's place in its chain. It is all zeros before the first record.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The record's number, counted from 1.
    pub sequence: u64,
    /// The record's hash.
    #[serde(with = "hex")]
    pub hash: Hash,
}

#[derive(Serialize)]
struct HashedFields<'a> {
    format: u32,
    chain: &'a str,
    sequence: u64,
    time: Timestamp,
    #[serde(flatten)]
    event: &'a Event,
    #[serde(with = "hex")]
    previous: Hash,
}

/// Appends the line that follows `head`. With a key, it is a checkpoint.
pub fn append(
    out: &mut Vec<u8>,
    chain: &str,
    head: Head,
    time: Timestamp,
    event: &Event,
    key: Option<&AuditKey>,
) -> std::io::Result<Head> {
    let start = out.len();
    let sequence = head.sequence.saturating_add(1);

    serde_json::to_writer(
        &mut *out,
        &HashedFields {
            format: FORMAT,
            chain,
            sequence,
            time,
            event,
            previous: head.hash,
        },
    )?;
    out.pop();
    let hash: Hash = Sha256::digest(&out[start..]).into();
    out.extend([HASH_FIELD, &hex::encode(hash)].concat().bytes());
    if let Some(key) = key {
        out.extend(
            [SIGNATURE_FIELD, &BASE64_STANDARD.encode(key.sign(&hash)?)]
                .concat()
                .bytes(),
        );
    }
    out.extend(b"\"}\n");
    Ok(Head { sequence, hash })
}

/// The fields that chain a line to the others, and that searches use.
#[derive(Deserialize)]
pub struct Fields {
    pub format: u32,
    pub chain: String,
    pub sequence: u64,
    pub time: Timestamp,
    pub identity: String,
    pub action: String,
    pub key: Option<String>,
    pub message_sha256: Option<String>,
    pub signature_sha256: Option<String>,
    #[serde(default)]
    pub details: Details,
    #[serde(with = "hex")]
    previous: Hash,
}

#[derive(Default, Deserialize)]
pub struct Details {
    pub store_revision: Option<i64>,
    /// Of a witness.
    #[serde(default)]
    pub heads: BTreeMap<String, Head>,
}

/// A line of the log, parsed.
pub struct Line {
    /// What it says.
    pub fields: Fields,
    /// Its number, and the hash that it states.
    pub head: Head,
    /// Its signature, if it is a checkpoint.
    pub signature: Option<Vec<u8>>,
    /// Whether its hash is that of its contents.
    pub is_intact: bool,
}

impl Line {
    /// Returns the record that this one says it follows.
    pub fn predecessor(&self) -> Head {
        Head {
            sequence: self.head.sequence.saturating_sub(1),
            hash: self.fields.previous,
        }
    }

    /// Reads a line, or returns `None` if it is no record. It allows a byte order mark and any line
    /// end.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let text = str::from_utf8(line)
            .ok()?
            .trim_start_matches('\u{feff}')
            .trim_ascii();
        let (hashed, rest) = text.strip_suffix("\"}")?.rsplit_once(HASH_FIELD)?;
        let (hash, signature) = match rest.split_once(SIGNATURE_FIELD) {
            Some((hash, signature)) => (hash, Some(BASE64_STANDARD.decode(signature).ok()?)),
            None => (rest, None),
        };
        let fields: Fields = serde_json::from_str(text).ok()?;
        let head = Head {
            sequence: fields.sequence,
            hash: hex::FromHex::from_hex(hash).ok()?,
        };
        Some(Self {
            is_intact: hex::encode(Sha256::digest(hashed)) == hash,
            fields,
            head,
            signature,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_stays_in_its_line_and_any_edit_shows(text: String, place: prop::sample::Index, byte: u8) {
            let event = Event::own("Test").with(&text, &text).with("hash", format!("\n{HASH_FIELD}"));
            let mut line = Vec::new();
            let head = append(&mut line, "chain", Head::default(), Timestamp::UNIX_EPOCH, &event, None).unwrap();
            prop_assert_eq!(line.pop(), Some(b'\n'));
            prop_assert!(!line.contains(&b'\n'));
            prop_assert!(Line::parse(&line).is_some_and(|line| line.is_intact && line.head == head));

            let old = std::mem::replace(place.get_mut(&mut line), byte);
            prop_assert_eq!(Line::parse(&line).is_some_and(|line| line.is_intact), old == byte);
        }
    }
}
