//! Files as people save them.

mod bundle;
mod order;

use der::asn1::AnyRef;
use der::{Decode, Reader, SliceReader, Tag, Tagged};
use picnic_algorithms::{pem_blocks, pem_encode};

use crate::Result;
use crate::error::invalid;

/// The largest file of certificates or of a request: room for a chain of the largest signatures.
pub const MAX_FILE_BYTES: usize = 4 << 20;
/// The largest file of CRLs: over a million entries, in PEM.
pub const MAX_CRL_FILE_BYTES: usize = 128 << 20;

/// What a file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An X.509 certificate.
    Certificate,
    /// A PKCS#10 request.
    Request,
    /// A certificate revocation list.
    Crl,
}

impl Kind {
    const ALL: [Self; 3] = [Self::Certificate, Self::Request, Self::Crl];

    /// The first is the one to write.
    fn labels(self) -> &'static [&'static str] {
        match self {
            Self::Certificate => &["CERTIFICATE", "X509 CERTIFICATE", "X.509 CERTIFICATE"],
            Self::Request => &["CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST"],
            Self::Crl => &["X509 CRL", "CRL"],
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Certificate => "a certificate",
            Self::Request => "a certificate request",
            Self::Crl => "a CRL",
        }
    }

    /// The most bytes that such a file may have.
    pub fn max_file_bytes(self) -> usize {
        if self == Self::Crl {
            MAX_CRL_FILE_BYTES
        } else {
            MAX_FILE_BYTES
        }
    }

    /// `der` in a PEM block.
    pub fn pem(self, der: &[u8]) -> String {
        pem_encode(self.labels()[0], der)
    }

    /// Returns the DER of each distinct object of this kind in a file, and skips other PEM blocks.
    /// Those of a PKCS#7 bundle count too.
    ///
    /// # Errors
    /// Fails if there is none, or the file is damaged or too long.
    pub fn read(self, file: &[u8]) -> Result<Vec<Vec<u8>>> {
        let found = objects(file, &[self], self.max_file_bytes(), self.name())?;
        Ok(found.into_iter().map(|(_, der)| der).collect())
    }

    /// Returns the distinct objects of every kind in a file.
    ///
    /// # Errors
    /// Fails if there is none, or the file is damaged or too long.
    pub fn read_any(file: &[u8]) -> Result<Vec<(Self, Vec<u8>)>> {
        objects(
            file,
            &Self::ALL,
            MAX_CRL_FILE_BYTES,
            "a certificate, a request or a CRL",
        )
    }
}

fn objects(
    file: &[u8],
    kinds: &[Kind],
    limit: usize,
    wanted: &str,
) -> Result<Vec<(Kind, Vec<u8>)>> {
    if file.len() > limit {
        return Err(invalid!(
            "it is over {limit} bytes, far too large for {wanted}"
        ));
    } else if file.trim_ascii().is_empty() {
        return Err(invalid!("it is empty; pass {wanted} in PEM or DER form"));
    }
    let blocks = match whole_sequence(file).or(bundle::is_bundle(file).then_some(file)) {
        Some(der) => vec![(String::new(), der.to_vec().into())],
        None => pem_blocks(file)
            .map_err(|problem| invalid!("{problem}; pass {wanted} in PEM or DER form"))?
            .ok_or_else(|| invalid!("it is neither PEM nor whole DER; pass {wanted}"))?,
    };
    let mut found = Vec::new();
    let mut other = None;
    for (label, der) in &blocks {
        let labelled = Kind::ALL
            .into_iter()
            .find(|kind| kind.labels().contains(&&**label));
        // Windows gives a bundle the label of a certificate.
        if bundle::is_bundle(der)
            && (labelled.is_some() || label.is_empty() || bundle::LABELS.contains(&&**label))
        {
            let members = bundle::read(der)?.into_iter();
            found.extend(members.filter(|(kind, _)| kinds.contains(kind)));
            other.get_or_insert_with(|| "a PKCS#7 bundle of other things".to_owned());
            continue;
        }
        let shape = if labelled.is_some() || label.is_empty() {
            shape(der)
        } else {
            Err(None)
        };
        match shape.or_else(|name| labelled.filter(|_| name.is_none()).ok_or(name)) {
            Ok(kind) if kinds.contains(&kind) => found.push((kind, der.to_vec())),
            Ok(kind) => drop(other.get_or_insert(kind.name().to_owned())),
            Err(name) => drop(other.get_or_insert_with(|| describe(label, name))),
        }
    }
    match other {
        Some(other) if found.is_empty() => Err(invalid!("it is {other}, not {wanted}")),
        _ => Ok(distinct(found)),
    }
}

fn distinct(all: Vec<(Kind, Vec<u8>)>) -> Vec<(Kind, Vec<u8>)> {
    let mut seen = std::collections::HashSet::new();
    let is_first: Vec<_> = all.iter().map(|(_, der)| seen.insert(der)).collect();
    let marked = all.into_iter().zip(is_first);
    marked
        .filter_map(|(one, keep)| keep.then_some(one))
        .collect()
}

/// The DER that is all of the file, but for a line end that a shell has added.
fn whole_sequence(file: &[u8]) -> Option<&[u8]> {
    let der = SliceReader::new(file).ok()?.tlv_bytes().ok()?;
    (file[0] == 0x30 && file[der.len()..].trim_ascii().is_empty()).then_some(der)
}

/// Tells objects apart by their tags. The error may say what else it is.
fn shape(der: &[u8]) -> Result<Kind, Option<&'static str>> {
    fn fields(sequence: AnyRef<'_>) -> Vec<AnyRef<'_>> {
        let Ok(mut reader) = SliceReader::new(sequence.value()) else {
            return Vec::new();
        };
        std::iter::from_fn(|| reader.decode().ok())
            .take(5)
            .collect()
    }
    let tags = |fields: &[AnyRef]| fields.iter().map(Tagged::tag).collect::<Vec<_>>();
    let outer = fields(AnyRef::from_der(der).map_err(|_| None)?);
    let inner = match tags(&outer)[..] {
        [Tag::Sequence, Tag::Sequence, Tag::BitString] => tags(&fields(outer[0])),
        [Tag::Sequence, Tag::BitString] => return Err(Some("a public key")),
        [Tag::Sequence, Tag::OctetString] => return Err(Some("an encrypted private key")),
        [Tag::ObjectIdentifier, ..] => return Err(Some("a PKCS#7 message")),
        [Tag::Integer, ..] if outer[0].value() == [3] => return Err(Some("a PKCS#12 file")),
        [Tag::Integer, ..] => return Err(Some("a private key")),
        [Tag::ContextSpecific { .. }, Tag::Integer, ..] => {
            return Err(Some("the unsigned body of a certificate"));
        }
        _ => return Err(None),
    };
    match inner[..] {
        _ if inner
            .iter()
            .any(|tag| matches!(tag, Tag::UtcTime | Tag::GeneralizedTime)) =>
        {
            Ok(Kind::Crl)
        }
        [_, _, _, _, _] => Ok(Kind::Certificate),
        [Tag::Integer, Tag::Sequence, Tag::Sequence, ..] => Ok(Kind::Request),
        _ => Err(None),
    }
}

fn describe(label: &str, shape: Option<&str>) -> String {
    match (shape, label) {
        (Some(shape), _) => shape.to_owned(),
        (_, "") => "DER of some other kind".to_owned(),
        (_, "PKCS7" | "CMS") => "a PKCS#7 message".to_owned(),
        _ if label.ends_with("PRIVATE KEY") => "a private key".to_owned(),
        _ if label.ends_with("PUBLIC KEY") => "a public key".to_owned(),
        _ => format!("a {label:?} block"),
    }
}
