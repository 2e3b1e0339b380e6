//! Two pieces of DER that must be written back exactly as they were read.

use der::{
    Decode, DecodeValue, Encode, EncodeValue, ErrorKind, FixedTag, Header, Length, Reader, Tag,
    Writer,
};

/// Any value. The library's `Any` refuses the tags that it does not know, such as that of
/// `UniversalString`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub tag: u8,
    pub bytes: Vec<u8>,
}

impl<'a> Decode<'a> for Value {
    type Error = der::Error;

    fn decode<R: Reader<'a>>(reader: &mut R) -> der::Result<Self> {
        const CONTINUES_IN_NEXT_BYTE: u8 = 0x1f;
        let tag = reader.read_byte()?;
        if tag & CONTINUES_IN_NEXT_BYTE == CONTINUES_IN_NEXT_BYTE {
            return Err(reader.error(ErrorKind::TagNumberInvalid));
        }
        let length = Length::decode(reader)?;
        let bytes = reader.read_slice(length)?.to_vec();
        Ok(Self { tag, bytes })
    }
}

impl Encode for Value {
    fn encoded_len(&self) -> der::Result<Length> {
        let length = Length::try_from(self.bytes.len())?;
        (Length::ONE + length.encoded_len()?)? + length
    }

    fn encode(&self, writer: &mut impl Writer) -> der::Result<()> {
        writer.write_byte(self.tag)?;
        Length::try_from(self.bytes.len())?.encode(writer)?;
        writer.write(&self.bytes)
    }
}

/// A `SET OF` that keeps its order. The library's sorts it, which changes the bytes of a name that
/// its CA did not sort.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Set<T>(pub Vec<T>);

impl<T: Encode> Set<T> {
    /// Returns the set in the order that DER asks for.
    pub fn sorted(mut items: Vec<T>) -> Self {
        items.sort_by_cached_key(|item| item.to_der().ok());
        Self(items)
    }

    pub fn is_sorted(&self) -> bool {
        self.0.len() < 2 || self.0.is_sorted_by_key(|item| item.to_der().ok())
    }
}

impl<T> FixedTag for Set<T> {
    const TAG: Tag = Tag::Set;
}

impl<'a, T: Decode<'a, Error = der::Error>> DecodeValue<'a> for Set<T> {
    type Error = der::Error;

    fn decode_value<R: Reader<'a>>(reader: &mut R, header: Header) -> der::Result<Self> {
        Vec::decode_value(reader, header).map(Self)
    }
}

impl<T: Encode> EncodeValue for Set<T> {
    fn value_len(&self) -> der::Result<Length> {
        self.0.value_len()
    }

    fn encode_value(&self, writer: &mut impl Writer) -> der::Result<()> {
        self.0.encode_value(writer)
    }
}
