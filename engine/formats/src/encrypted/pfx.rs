//! PKCS#12 (RFC 7292), with the MAC of RFC 9579 too.
//!
//! The structures here borrow their bytes, so that no copy of a key is left unwiped.

use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc5911::{ID_DATA, ID_ENCRYPTED_DATA};
use der::asn1::{AnyRef, OctetStringRef};
use der::{Decode, Encode, Reader, Sequence, SliceReader, Tagged};
use picnic_x509::Kind;
use pkcs12::kdf::Pkcs12KeyType;
use pkcs12::pbe_params::Pbes2Params;
use pkcs12::{
    MacData, PKCS_12_CERT_BAG_OID, PKCS_12_CRL_BAG_OID, PKCS_12_KEY_BAG_OID,
    PKCS_12_PKCS8_KEY_BAG_OID, PKCS_12_SAFE_CONTENTS_BAG_OID, PKCS_12_X509_CERT_OID,
};
use x509_cert::AlgorithmIdentifier;

use super::hash::Hash;
use super::password::Attempt;
use super::{Contents, Error, Result, Secret, Wanted, decrypt_key, scheme, to_der};

const PBMAC1: Oid = Oid::new_unwrap("1.2.840.113549.1.5.14");
const X509_CRL: Oid = Oid::new_unwrap("1.2.840.113549.1.9.23.1");

#[derive(Sequence)]
struct Pfx<'a> {
    version: u8,
    safes: Typed<'a>,
    mac: Option<MacData>,
}

/// The form of a `ContentInfo`, of a bag, and of what a bag of a certificate or a CRL holds.
#[derive(Sequence)]
struct Typed<'a> {
    kind: Oid,
    #[asn1(context_specific = "0")]
    value: AnyRef<'a>,
    attributes: Option<AnyRef<'a>>,
}

/// RFC 5652, section 8.
#[derive(Sequence)]
struct EncryptedData<'a> {
    version: u8,
    content: EncryptedContent<'a>,
    attributes: Option<AnyRef<'a>>,
}

#[derive(Sequence)]
struct EncryptedContent<'a> {
    kind: Oid,
    scheme: AlgorithmIdentifier,
    ciphertext: AnyRef<'a>,
}

/// Whether it is a sequence that starts with version 3, whole or not.
pub(super) fn starts_as_one(file: &[u8]) -> bool {
    let fields = match file {
        [0x30, 0..=0x80, rest @ ..] => Some(rest),
        [0x30, length @ 0x81..=0x84, rest @ ..] => rest.get(usize::from(length - 0x80)..),
        _ => None,
    };
    matches!(fields, Some([0x02, 1, 3, 0x30, ..]))
}

pub(super) fn open(der: &[u8], attempt: &mut Attempt, wanted: Wanted) -> Result<Contents> {
    let Pfx { safes, mac, .. } = Pfx::from_der(der)?;
    if safes.kind != ID_DATA {
        return Err(Error::Unsupported("a public key".to_owned()));
    }
    let safes = octets(safes.value)?;
    if let Some(mac) = &mac {
        check_mac(mac, safes, attempt)?;
    }
    match read_safes(safes, attempt, wanted) {
        Err(Error::WrongPassword) if mac.is_some() => Err(Error::TwoPasswords),
        outcome => outcome,
    }
}

fn check_mac(mac: &MacData, safes: &[u8], attempt: &mut Attempt) -> Result<()> {
    let algorithm = &mac.mac.algorithm;
    let (hash, key) = if algorithm.oid == PBMAC1 {
        // Its parameters have the form of PBES2's, with a MAC in the place of the cipher.
        let Pbes2Params { kdf, encryption } = scheme::parameters(algorithm)?;
        let hash = Hash::identified_by(encryption.oid)?;
        (hash, scheme::pbes2_key(&kdf, None, attempt)?)
    } else {
        let hash = Hash::identified_by(algorithm.oid)?;
        let (salt, len) = (mac.mac_salt.as_bytes(), (hash.bytes)());
        let iterations = mac.iterations.try_into().unwrap_or(0);
        let key = scheme::pkcs12_key(hash, salt, iterations, Pkcs12KeyType::Mac, len, attempt)?;
        (hash, key)
    };
    let is_right = (hash.is_hmac)(&key, safes, mac.mac.digest.as_bytes());
    is_right.then_some(()).ok_or(Error::WrongPassword)
}

fn read_safes(ber: &[u8], attempt: &mut Attempt, wanted: Wanted) -> Result<Contents> {
    let mut contents = Contents::default();
    let der = to_der(ber, "the PKCS#12 file")?;
    for safe in Vec::<Typed>::from_der(&der)? {
        let bags = match safe.kind {
            ID_DATA => to_der(octets(safe.value)?, "a part of the PKCS#12 file")?,
            ID_ENCRYPTED_DATA => {
                let EncryptedData { content, .. } = safe.value.decode_as()?;
                scheme::decrypt(&content.scheme, &joined(content.ciphertext)?, attempt)?
            }
            _ => return Err(Error::Unsupported("a public key".to_owned())),
        };
        read_bags(AnyRef::from_der(&bags)?, attempt, wanted, &mut contents)?;
    }
    contents.certificates = Kind::in_chain_order(contents.certificates);
    Ok(contents)
}

/// [`to_der`] has bounded how deep they nest.
fn read_bags(
    bags: AnyRef<'_>,
    attempt: &mut Attempt,
    wanted: Wanted,
    contents: &mut Contents,
) -> Result<()> {
    let public = |bag: AnyRef<'_>, kind| {
        let inner: Typed = bag.decode_as()?;
        let der = (inner.kind == kind).then(|| octets(inner.value).map(Vec::from));
        der.transpose()
    };
    for Typed { kind, value, .. } in bags.decode_as::<Vec<Typed>>()? {
        match kind {
            PKCS_12_CERT_BAG_OID => {
                (contents.certificates).extend(public(value, PKCS_12_X509_CERT_OID)?)
            }
            PKCS_12_CRL_BAG_OID => contents.crls.extend(public(value, X509_CRL)?),
            PKCS_12_SAFE_CONTENTS_BAG_OID => read_bags(value, attempt, wanted, contents)?,
            PKCS_12_KEY_BAG_OID if wanted == Wanted::All => {
                contents.keys.push(Secret::new(value.to_der()?));
            }
            PKCS_12_PKCS8_KEY_BAG_OID if wanted == Wanted::All => {
                contents.keys.push(decrypt_key(&value.to_der()?, attempt)?);
            }
            // Such as Java's secret keys.
            _ => (),
        }
    }
    Ok(())
}

fn octets(string: AnyRef<'_>) -> der::Result<&[u8]> {
    string.decode_as().map(OctetStringRef::as_bytes)
}

/// A string with a tag of its own may be in pieces still, since [`to_der`] cannot know it for one.
fn joined(string: AnyRef<'_>) -> der::Result<Vec<u8>> {
    if !string.tag().is_constructed() {
        return Ok(string.value().to_vec());
    }
    let mut pieces = SliceReader::new(string.value())?;
    let mut whole = Vec::new();
    while !pieces.is_finished() {
        whole.extend(octets(pieces.decode()?)?);
    }
    Ok(whole)
}
