//! What programs store with a key. It lasts in the key's labels on the server.

use std::collections::BTreeMap;

use cryptoki_sys::*;
use picnic_algorithms::{pem_contents, pem_encode};
use picnic_x509::Certificate;
use x509_cert::der::{Reader, SliceReader};

use crate::error::{Result, report};

pub type Labels = BTreeMap<String, String>;

/// In hexadecimal.
pub const ID: &str = "pkcs11.id";
/// With a number after it. In order, the values are the base64 of a chain's certificates.
const CHAIN: &str = "pkcs11.chain.";

// The server's limits.
const MAX_LABELS: usize = 64;
const MAX_VALUE_BYTES: usize = 256;

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn id_value(id: &[u8]) -> Result<String> {
    const MOST: usize = MAX_VALUE_BYTES / 2;
    if !(1..=MOST).contains(&id.len()) {
        let cause = format!("CKA_ID has 1 to {MOST} bytes, not {}", id.len());
        return Err(report(CKR_ATTRIBUTE_VALUE_INVALID, cause));
    }
    Ok(hex(id))
}

/// An ID names one key pair, so the label is only for the version that the module generated.
/// People can set labels too, and a malformed one counts as none.
pub fn id(labels: &Labels, version: u32) -> Option<Vec<u8>> {
    let digits = labels
        .get(ID)
        .filter(|digits| version == 1 && !digits.is_empty())?;
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair[0])? * 16 + digit(*pair.get(1)?)?) as u8);
    digits.as_bytes().chunks(2).map(byte).collect()
}

pub fn chain_names(labels: &Labels) -> impl Iterator<Item = &str> {
    let names = labels.keys().map(String::as_str);
    names.filter(|name| name.starts_with(CHAIN))
}

/// Returns how many bytes of certificates fit beside the key's other labels.
pub fn room_for_chain(labels: &Labels) -> usize {
    let others = labels.len() - chain_names(labels).count();
    MAX_LABELS.saturating_sub(others) * MAX_VALUE_BYTES / 4 * 3
}

pub fn of_chain(chain: &[Certificate]) -> Labels {
    let der: Vec<_> = chain.iter().flat_map(Certificate::der).copied().collect();
    let base64 = |part| {
        let block = pem_encode("PART", part);
        let lines = block.lines().filter(|line| !line.starts_with('-'));
        lines.collect()
    };
    (der.chunks(MAX_VALUE_BYTES / 4 * 3).enumerate())
        .map(|(index, part)| (format!("{CHAIN}{index:02}"), base64(part)))
        .collect()
}

/// Returns no certificates if they are damaged, or are for another version than `key_info`'s. The
/// chain ends before any certificate that did not issue the one before it.
pub fn chain(labels: &Labels, key_info: &[u8]) -> Vec<Certificate> {
    let read = || {
        let base64: String = chain_names(labels).map(|name| &*labels[name]).collect();
        let block = format!("-----BEGIN PART-----\n{base64}\n-----END PART-----\n");
        let der = pem_contents(block.as_bytes(), "PART").ok()?;
        let mut reader = SliceReader::new(&der).ok()?;
        let mut chain = Vec::new();
        while !reader.is_finished() {
            chain.push(Certificate::from_der(reader.tlv_bytes().ok()?.to_vec()).ok()?);
        }
        let links = chain
            .windows(2)
            .take_while(|pair| pair[0].verify_issued_by(&pair[1]).is_ok());
        chain.truncate(1 + links.count());
        (chain.first()?.key.der() == key_info).then_some(chain)
    };
    read().unwrap_or_default()
}
