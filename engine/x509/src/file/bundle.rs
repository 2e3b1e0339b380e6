//! PKCS#7 bundles: a `SignedData` that is only there to carry certificates and CRLs (RFC 5652,
//! section 5.1).

use const_oid::db::rfc5911::ID_SIGNED_DATA;
use der::asn1::{AnyRef, ObjectIdentifier};
use der::{Decode, Encode, Reader, Sequence, SliceReader, Tag, Tagged};
use picnic_algorithms::ber_to_der;

use super::Kind;
use crate::Result;
use crate::error::invalid;

/// The labels of RFC 7468, sections 8 and 9, and that of Windows.
pub(super) const LABELS: [&str; 3] = ["PKCS7", "CMS", "PKCS #7 SIGNED DATA"];

const SIGNED_DATA_FIELDS: usize = 6;
/// No certificate or CRL is shorter. Millions of tiny members would take many times their bytes.
const LEAST_MEMBER_BYTES: usize = 64;

/// Whether `ber` starts as a bundle does. It may be damaged further on.
pub(super) fn is_bundle(ber: &[u8]) -> bool {
    let contents = match ber {
        [0x30, 0..=0x80, rest @ ..] => Some(rest),
        [0x30, length @ 0x81..=0x84, rest @ ..] => rest.get(usize::from(length - 0x80)..),
        _ => None,
    };
    let content_type = contents.and_then(|bytes| SliceReader::new(bytes).ok()?.decode().ok());
    content_type == Some::<ObjectIdentifier>(ID_SIGNED_DATA)
}

/// Returns its certificates in the order of a chain, and then its CRLs.
pub(super) fn read(ber: &[u8]) -> Result<Vec<(Kind, Vec<u8>)>> {
    // Most are DER, and converting one with a long CRL would be slow.
    let (certificates, crls) = read_der(ber).or_else(|_| {
        let damaged = |cause| invalid!("{cause}; make or copy it again");
        let der = ber_to_der(ber, "the PKCS#7 bundle").map_err(damaged)?;
        read_der(&der).map_err(|error| damaged(format!("the PKCS#7 bundle is damaged ({error})")))
    })?;
    let certificates = Kind::in_chain_order(certificates).into_iter();
    let crls = crls.into_iter().map(|der| (Kind::Crl, der));
    Ok(certificates
        .map(|der| (Kind::Certificate, der))
        .chain(crls)
        .collect())
}

#[derive(Sequence)]
struct ContentInfo<'a> {
    content_type: ObjectIdentifier,
    #[asn1(context_specific = "0")]
    signed_data: AnyRef<'a>,
}

type Objects = Vec<Vec<u8>>;

fn read_der(der: &[u8]) -> der::Result<(Objects, Objects)> {
    let mut reader = SliceReader::new(ContentInfo::from_der(der)?.signed_data.value())?;
    let mut fields = Vec::<AnyRef>::new();
    while !reader.is_finished() && fields.len() < SIGNED_DATA_FIELDS {
        fields.push(reader.decode()?);
    }
    let members = |number| {
        let is_wanted = |field: &&AnyRef| {
            field.tag().is_context_specific() && field.tag().number().value() == number
        };
        let set = fields.iter().find(is_wanted);
        let mut reader = SliceReader::new(set.map_or(&[][..], |set| set.value()))?;
        let mut found = Vec::new();
        while !reader.is_finished() {
            let member: AnyRef = reader.decode()?;
            // The other choices, such as an attribute certificate, have tags of their own.
            if member.tag() == Tag::Sequence {
                if member.value().len() < LEAST_MEMBER_BYTES {
                    return Err(Tag::Sequence.length_error().into());
                }
                found.push(member.to_der()?);
            }
        }
        Ok::<_, der::Error>(found)
    };
    Ok((members(0)?, members(1)?))
}
