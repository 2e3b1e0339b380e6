//! Protobuf, with a bound on how far a message can swell when it is decoded.
//!
//! An empty batch item is two bytes on the wire and over a hundred in memory, so a request within
//! the byte limit could take gigabytes before anything counted its items.

use std::marker::PhantomData;

use prost::Message;
use prost::bytes::Buf;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use tonic::Status;
use tonic::codec::{BufferSettings, Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic_prost::{ProstCodec, ProstDecoder};

/// The most top-level fields of one message, and so the most items that a batch can ever have.
pub const MAX_FIELDS: u32 = 100_000;
/// The message of the `OUT_OF_RANGE` status that refuses more.
pub const TOO_MANY_FIELDS: &str = "the message has too many fields";

/// What a buffer starts at. It grows to fit a message, and tonic's 8 KiB is slow to allocate.
const BUFFER_BYTES: usize = 512;
/// tonic's own default: a stream's messages are sent once they come to this.
const YIELD_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(crate) struct Bounded<Inner>(Inner);

pub(crate) type BoundedCodec<Out, In> = Bounded<ProstCodec<Out, In>>;

impl<Out: Message + 'static, In: Message + Default + 'static> Codec for BoundedCodec<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = ExactEncoder<Out>;
    type Decoder = Bounded<ProstDecoder<In>>;

    fn encoder(&mut self) -> Self::Encoder {
        ExactEncoder(PhantomData)
    }

    fn decoder(&mut self) -> Self::Decoder {
        Bounded(ProstDecoder::new(BufferSettings::new(
            BUFFER_BYTES,
            YIELD_BYTES,
        )))
    }
}

impl<In: Message + Default> Decoder for Bounded<ProstDecoder<In>> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        // tonic holds a message in one piece. A malformed field ends the count, and fails below.
        let mut rest = buffer.chunk();
        let mut fields = std::iter::from_fn(|| {
            let (tag, wire_type) = decode_key(&mut rest).ok()?;
            skip_field(wire_type, tag, &mut rest, DecodeContext::default()).ok()
        });
        if fields.nth(MAX_FIELDS as usize).is_some() {
            return Err(Status::out_of_range(TOO_MANY_FIELDS));
        }
        self.0.decode(buffer)
    }

    fn buffer_settings(&self) -> BufferSettings {
        self.0.buffer_settings()
    }
}

/// Takes a message's room at once. Growing for the fields after a signature would copy it again.
pub(crate) struct ExactEncoder<Out>(PhantomData<Out>);

impl<Out: Message> Encoder for ExactEncoder<Out> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, message: Out, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.reserve(message.encoded_len());
        (message.encode(buffer)).map_err(|error| Status::internal(error.to_string()))
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(BUFFER_BYTES, YIELD_BYTES)
    }
}
