//! The forms in which a CMS message is saved.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use const_oid::db::rfc5911::ID_SIGNED_DATA;
use picnic_algorithms::{decode_text, pem_blocks};

use crate::signed::Result;
use crate::signed::error::{ensure, error};

const LABELS: [&str; 3] = ["CMS", "PKCS7", "PKCS #7 SIGNED DATA"];
const MEDIA_TYPES: [&str; 2] = ["pkcs7-", "x-pkcs7-"];
/// The type comes first, after a tag and a length.
const TYPE_WITHIN_BYTES: usize = 24;

/// Returns the BER in a file, or `None` if the file is in none of the forms.
pub fn unwrap(file: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
    let oid = ID_SIGNED_DATA.as_bytes();
    let mut start = file.windows(oid.len()).take(TYPE_WITHIN_BYTES);
    if start.any(|bytes| bytes == oid) {
        return Ok(Some(file.into()));
    }
    let text = decode_text(file);
    // The signed part of an S/MIME message may itself be PEM.
    match from_smime(&text)? {
        Some(ber) => Ok(Some(ber.into())),
        None if text.to_ascii_uppercase().contains("-----BEGIN ") => from_pem(file),
        None => Ok(None),
    }
}

fn from_pem(file: &[u8]) -> Result<Option<Cow<'static, [u8]>>> {
    let blocks = pem_blocks(file)
        .map_err(|problem| error!("the signature file cannot be read: {problem}"))?
        .unwrap_or_default();
    let mut messages = blocks.iter().filter(|block| LABELS.contains(&&*block.0));
    let first = messages.next();
    ensure!(
        messages.all(|other| first.is_some_and(|first| first.1 == other.1)),
        "the signature file holds several CMS messages; keep only one"
    );
    Ok(first.map(|block| block.1.to_vec().into()))
}

/// RFC 8551, section 3.5, which `openssl cms` writes unless it is told otherwise. A mail parser would
/// follow every nested part of a stranger's file, and only the last part is wanted.
fn from_smime(text: &str) -> Result<Option<Vec<u8>>> {
    let lower = text.to_ascii_lowercase();
    let headers = MEDIA_TYPES.map(|name| lower.rfind(&format!("content-type: application/{name}")));
    let Some(start) = headers.into_iter().flatten().max() else {
        return Ok(None);
    };
    let lines = text[start..].lines().map(str::trim);
    let body = lines.skip_while(|line| !line.is_empty());
    let base64: String = body.take_while(|line| !line.starts_with("--")).collect();
    let ber = BASE64_STANDARD.decode(base64);
    ber.map(Some)
        .map_err(|cause| error!("the S/MIME message is damaged ({cause})"))
}
