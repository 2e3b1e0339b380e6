//! DER that is put together byte by byte, as no careful library would write it.

use der::Encode;

use super::*;

pub type Der = Vec<u8>;

pub const UTF8: u8 = 0x0c;
pub const PRINTABLE: u8 = 0x13;
pub const IA5: u8 = 0x16;
pub const CN: &str = "2.5.4.3";

pub fn tlv(tag: u8, contents: impl AsRef<[u8]>) -> Der {
    let contents = contents.as_ref();
    let length = der::Length::try_from(contents.len()).unwrap();
    [&[tag][..], &length.to_der().unwrap(), contents].concat()
}

pub fn sequence(items: &[Der]) -> Der {
    tlv(0x30, items.concat())
}

pub fn oid(text: &str) -> Der {
    text.parse::<Oid>().unwrap().to_der().unwrap()
}

pub fn attribute(id: &str, tag: u8, value: impl AsRef<[u8]>) -> Der {
    sequence(&[oid(id), tlv(tag, value)])
}

/// A distinguished name of one part, with its attributes in this order.
pub fn name(attributes: &[Der]) -> Der {
    sequence(&[tlv(0x31, attributes.concat())])
}

pub fn common_name(text: &str) -> Der {
    name(&[attribute(CN, UTF8, text)])
}

pub fn extension(id: &str, critical: bool, der: Der) -> Extension {
    Extension {
        extn_id: id.parse().unwrap(),
        critical,
        extn_value: der::asn1::OctetString::new(der).unwrap(),
    }
}

/// A `UTCTime` or a `GeneralizedTime`, by its length.
pub fn time(text: &str) -> Der {
    tlv(if text.len() == 13 { 0x17 } else { 0x18 }, text)
}

pub fn ed25519() -> Der {
    sequence(&[oid("1.3.101.112")])
}

pub fn signed(key: &PrivateKey, body: Der) -> Der {
    let signature = Engine::best().sign(key, &body).unwrap();
    sequence(&[body, ed25519(), tlv(3, [&[0], &signature[..]].concat())])
}

/// The body of a CA's certificate.
pub fn ca_body(issuer: &Der, subject: &Der, key: &PrivateKey, [start, end]: [&str; 2]) -> Der {
    let extensions = vec![
        extension("2.5.29.19", true, sequence(&[tlv(1, [0xff])])),
        extension("2.5.29.15", true, tlv(3, [1, 6])),
    ];
    sequence(&[
        tlv(0xa0, tlv(2, [2])),
        tlv(2, [1]),
        ed25519(),
        issuer.clone(),
        sequence(&[time(start), time(end)]),
        subject.clone(),
        key.public_key().to_der(),
        tlv(0xa3, extensions.to_der().unwrap()),
    ])
}

pub const ALWAYS: [&str; 2] = ["500101000000Z", "99991231235959Z"];

pub fn root(subject: &Der, validity: [&str; 2]) -> Result<Party> {
    let key = new_key();
    let der = signed(&key, ca_body(subject, subject, &key, validity));
    let certificate = Certificate::from_der(der)?;
    Ok(Party { key, certificate })
}

pub fn odd_request(subject: &Der, attributes: &[Der]) -> Der {
    let key = new_key();
    let public = key.public_key().to_der();
    let attributes = tlv(0xa0, attributes.concat());
    signed(
        &key,
        sequence(&[tlv(2, [0]), subject.clone(), public, attributes]),
    )
}

/// The attribute of a request that asks for extensions.
pub fn asking_for(extensions: Vec<Extension>) -> Der {
    attribute("1.2.840.113549.1.9.14", 0x31, extensions.to_der().unwrap())
}

/// Issues a certificate as the server does.
pub fn certify(profile: &Profile, request: &[u8]) -> Result<Certificate> {
    let read = Request::read(request)?;
    read.verify()?;
    let template = profile.apply(IssuanceRequest {
        subject: read.subject,
        key: read.key,
        extensions: read.extensions,
        days: None,
    })?;
    issue(&[&Party::root(|_| ())], &template)
}

pub fn issue(chain: &[&Party], template: &Template) -> Result<Certificate> {
    let serial = Serial::generate().unwrap();
    let (unsigned, _) = issuer(chain).issue(template, serial, Timestamp::now())?;
    Ok(Certificate::from_der(sign(&chain[0].key, &unsigned)).unwrap())
}

pub fn count(bytes: &[u8], part: &[u8]) -> usize {
    bytes.windows(part.len()).filter(|one| *one == part).count()
}

/// The same cases in every run.
pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 500,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
