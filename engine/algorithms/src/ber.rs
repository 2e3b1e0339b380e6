//! Files may be in BER, and the libraries of their structures read all of only DER.

use asn1_rs::{Any, Class, FromBer, Tag};
use der::{Encode, Length};
use zeroize::Zeroizing;

/// A message that has a time stamp, which has certificates, goes about half as deep.
const MAX_DEPTH: usize = 40;

/// Gives each value its shortest definite length, and joins strings that were written in pieces.
/// Not a stable interface.
///
/// # Errors
/// Fails, with a sentence about `what`, unless `ber` is one whole value.
pub fn to_der(ber: &[u8], what: &str) -> Result<Zeroizing<Vec<u8>>, String> {
    let (rest, value) = next(ber, what)?;
    // A shell may have added a line end.
    if !rest.trim_ascii().is_empty() {
        return Err(format!("other bytes follow {what}"));
    }
    let mut der = room_for(ber);
    write(&value, MAX_DEPTH, what, &mut der)?;
    Ok(der)
}

/// The value may be a private key, and a buffer that had to grow would leave a copy behind.
fn room_for(ber: &[u8]) -> Zeroizing<Vec<u8>> {
    Zeroizing::new(Vec::with_capacity(ber.len()))
}

fn next<'a>(ber: &'a [u8], what: &str) -> Result<(&'a [u8], Any<'a>), String> {
    Any::from_ber(ber).map_err(|_| format!("{what} is damaged or cut short"))
}

fn is_octet_string(value: &Any<'_>) -> bool {
    (value.class(), value.tag()) == (Class::Universal, Tag::OctetString)
}

fn write(value: &Any<'_>, depth: usize, what: &str, der: &mut Vec<u8>) -> Result<(), String> {
    let mut contents = room_for(value.data);
    write_contents(value, depth, what, &mut contents)?;
    match is_octet_string(value) {
        true => der.push(Tag::OctetString.0 as u8),
        false => der.extend(value.header.raw_tag().unwrap_or_default()),
    }
    Length::try_from(contents.len())
        .and_then(|length| length.encode_to_vec(der))
        .map_err(|error| format!("{what} is damaged ({error})"))?;
    der.extend_from_slice(&contents);
    Ok(())
}

fn write_contents(
    value: &Any<'_>,
    depth: usize,
    what: &str,
    der: &mut Vec<u8>,
) -> Result<(), String> {
    if value.header.is_primitive() {
        der.extend(value.data);
        return Ok(());
    } else if depth == 0 {
        return Err(format!("{what} is nested over {MAX_DEPTH} levels deep"));
    }
    let mut rest = value.data;
    while !rest.is_empty() {
        let part;
        (rest, part) = next(rest, what)?;
        if !is_octet_string(value) {
            write(&part, depth - 1, what, der)?;
        } else if is_octet_string(&part) {
            write_contents(&part, depth - 1, what, der)?;
        } else {
            return Err(format!("a string in {what} is damaged"));
        }
    }
    Ok(())
}
