//! CMS may be in BER, and the library of its structures reads all of only DER.

use asn1_rs::{Any, Class, FromBer, Tag};
use der::{Encode, Length};

use crate::signed::Result;
use crate::signed::error::{ensure, error};

/// A message that has a time stamp, which has certificates, goes about half as deep.
const MAX_DEPTH: usize = 40;

/// Gives each value its shortest definite length, and joins strings that were written in pieces.
pub fn to_der(ber: &[u8]) -> Result<Vec<u8>> {
    let (rest, message) = next(ber)?;
    // A shell may have added a line end.
    ensure!(
        rest.trim_ascii().is_empty(),
        "other bytes follow the CMS message"
    );
    let mut der = Vec::with_capacity(ber.len());
    write(&message, MAX_DEPTH, &mut der)?;
    Ok(der)
}

fn next(ber: &[u8]) -> Result<(&[u8], Any<'_>)> {
    Any::from_ber(ber).map_err(|_| error!("the CMS message is damaged or cut short"))
}

fn is_octet_string(value: &Any<'_>) -> bool {
    (value.class(), value.tag()) == (Class::Universal, Tag::OctetString)
}

fn write(value: &Any<'_>, depth: usize, der: &mut Vec<u8>) -> Result<()> {
    let mut contents = Vec::new();
    write_contents(value, depth, &mut contents)?;
    match is_octet_string(value) {
        true => der.push(Tag::OctetString.0 as u8),
        false => der.extend(value.header.raw_tag().unwrap_or_default()),
    }
    Length::try_from(contents.len())?.encode_to_vec(der)?;
    der.extend(contents);
    Ok(())
}

fn write_contents(value: &Any<'_>, depth: usize, der: &mut Vec<u8>) -> Result<()> {
    if value.header.is_primitive() {
        der.extend(value.data);
        return Ok(());
    }
    ensure!(
        depth > 0,
        "the CMS message is nested over {MAX_DEPTH} levels deep"
    );
    let mut rest = value.data;
    while !rest.is_empty() {
        let part;
        (rest, part) = next(rest)?;
        if is_octet_string(value) {
            ensure!(
                is_octet_string(&part),
                "a string in the CMS message is damaged"
            );
            write_contents(&part, depth - 1, der)?;
        } else {
            write(&part, depth - 1, der)?;
        }
    }
    Ok(())
}
