//! Distinguished names. One that is read is written back byte for byte.

mod attribute;
mod text;

use std::sync::OnceLock;

use der::{DecodeValue, Encode, EncodeValue, FixedTag, Header, Length, Reader, Tag, Writer};

use self::attribute::{Attribute, StringType};
pub(crate) use self::attribute::{COMMON_NAME, EMAIL, ORGANIZATION};
use crate::asn1::Set;
use crate::error::invalid;
use crate::folding::fold;
use crate::{Oid, Result};

const MAX_BYTES: usize = 4096;

/// A `RelativeDistinguishedName`, which nearly always has one attribute.
pub(crate) type Part = Set<Attribute>;

/// Shown as in RFC 4514. Two are equal whatever their string types, letter case, spacing and
/// Unicode spelling.
#[derive(Clone, Debug, Default)]
pub struct Dn(pub(crate) Vec<Part>, Notes);

/// What is known of a name besides its parts.
#[derive(Clone, Debug, Default)]
struct Notes {
    folded: OnceLock<Folded>,
    /// A CA has signed under it, so its bytes must stay, well formed or not.
    is_established: bool,
}

/// The attributes of each part: folded text, or else bytes.
type Folded = Vec<Vec<(Oid, Result<String, Vec<u8>>)>>;

impl Dn {
    fn new(parts: Vec<Part>) -> Self {
        Self(parts, Notes::default())
    }

    /// Whether it has no attribute.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the two have the same bytes, but for the order within each part, which some
    /// software changes when it copies a name.
    pub fn has_same_values(&self, other: &Self) -> bool {
        let sorted = |part: &Part| Set::sorted(part.0.clone());
        self.0.iter().map(sorted).eq(other.0.iter().map(sorted))
    }

    /// Returns it as the name of a CA that exists, for that CA's next certificate.
    pub(crate) fn established(&self) -> Self {
        let mut name = self.clone();
        name.1.is_established = true;
        name
    }

    pub(crate) fn child(&self, part: &Part) -> Self {
        Self::new(self.0.iter().chain([part]).cloned().collect())
    }

    fn all(&self) -> impl Iterator<Item = &Attribute> {
        self.0.iter().flat_map(|part| &part.0)
    }

    /// Returns it with only its common names and mailboxes.
    pub fn with_only_names(&self) -> Self {
        let is_name = |attribute: &&Attribute| [COMMON_NAME, EMAIL].contains(&attribute.oid);
        let kept = |part: &Part| Set(part.0.iter().filter(is_name).cloned().collect());
        let parts = self.0.iter().map(kept);
        Self::new(parts.filter(|part| !part.0.is_empty()).collect())
    }

    /// Returns its common names.
    pub fn common_names(&self) -> impl Iterator<Item = String> {
        self.values(COMMON_NAME)
    }

    pub(crate) fn values(&self, oid: Oid) -> impl Iterator<Item = String> {
        let wanted = self.all().filter(move |attribute| attribute.oid == oid);
        wanted.filter_map(Attribute::text)
    }

    /// Does as [`Dn::values`] does, but drops none. Other software may read what is not text here,
    /// so constraints must see it too.
    pub(crate) fn lossy_values(&self, oid: Oid) -> impl Iterator<Item = String> {
        let wanted = self.all().filter(move |attribute| attribute.oid == oid);
        wanted.map(Attribute::lossy_text)
    }

    /// The names of its attributes, as they are shown.
    pub(crate) fn attributes(&self) -> impl Iterator<Item = String> {
        self.all().map(Attribute::name)
    }

    pub(crate) fn attribute_types(&self) -> impl Iterator<Item = Oid> {
        self.all().map(|attribute| attribute.oid)
    }

    pub(crate) fn is_within(&self, base: &Self) -> bool {
        self.folded().starts_with(base.folded())
    }

    /// Refuses what has no place in a new certificate.
    pub(crate) fn check(&self) -> Result<()> {
        if self.1.is_established {
            return self.check_legible();
        }
        self.check_attributes()?;
        if !self.0.iter().all(Set::is_sorted) {
            return Err(invalid!(
                "the subject has a part whose attributes are not in the order of DER; sort them"
            ));
        }
        Ok(())
    }

    /// Whether it is well formed but for its order, and in string types that readers still know.
    pub(crate) fn is_fit_to_keep(&self) -> bool {
        let is_universal =
            |one: &Attribute| StringType::of(&one.value) == Some(StringType::Universal);
        self.check_attributes().is_ok() && !self.all().any(is_universal)
    }

    fn check_attributes(&self) -> Result<()> {
        self.check_size()?;
        for Set(part) in &self.0 {
            for (place, attribute) in part.iter().enumerate() {
                attribute.check()?;
                // X.501, section 9.3.
                if part[..place].iter().any(|other| other.oid == attribute.oid) {
                    return Err(attribute.fault("occurs twice in one part, joined by +"));
                }
            }
        }
        Ok(())
    }

    /// Refuses only what could mislead whoever reads it.
    pub(crate) fn check_legible(&self) -> Result<()> {
        self.check_size()?;
        self.all().try_for_each(|one| one.legible_text().map(drop))
    }

    fn check_size(&self) -> Result<()> {
        if usize::try_from(self.encoded_len()?)? > MAX_BYTES {
            Err(invalid!(
                "the subject is over {MAX_BYTES} bytes; shorten it"
            ))
        } else if self.0.iter().any(|part| part.0.is_empty()) {
            Err(invalid!("the subject has an empty part; make it again"))
        } else {
            Ok(())
        }
    }

    /// Returns an equal name, with the string types and the order that a new one must have.
    pub(crate) fn conformed(&self) -> Result<Self> {
        self.check_size()?;
        let conform = |Set(part): &Part| {
            let attributes = part.iter().map(Attribute::conformed);
            attributes.collect::<Result<_>>().map(Set::sorted)
        };
        let parts = self.0.iter().map(conform);
        parts.collect::<Result<_>>().map(Self::new)
    }

    /// For comparing: RFC 5280, section 7.1.
    fn folded(&self) -> &Folded {
        let comparable = |one: &Attribute| {
            let text = one.text().map(|text| fold(&text));
            (one.oid, text.ok_or_else(|| one.value.bytes.clone()))
        };
        let parts = self.0.iter().map(|Set(part)| {
            let mut part: Vec<_> = part.iter().map(comparable).collect();
            part.sort();
            part
        });
        self.1.folded.get_or_init(|| parts.collect())
    }
}

impl PartialEq for Dn {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.0.len() == other.0.len() && self.folded() == other.folded()
    }
}

impl FixedTag for Dn {
    const TAG: Tag = Tag::Sequence;
}

impl<'a> DecodeValue<'a> for Dn {
    type Error = der::Error;

    fn decode_value<R: Reader<'a>>(reader: &mut R, header: Header) -> der::Result<Self> {
        Vec::decode_value(reader, header).map(Self::new)
    }
}

impl EncodeValue for Dn {
    fn value_len(&self) -> der::Result<Length> {
        self.0.value_len()
    }

    fn encode_value(&self, writer: &mut impl Writer) -> der::Result<()> {
        self.0.encode_value(writer)
    }
}
