//! The glue between tonic's generated traits and our handlers.

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use picnic_core::{ApiError, Call, Rule};
use tonic::{Request, Response, Status};

use crate::status::{refuse, status};

/// The most of a file that is in memory for one call: HTTP/2's send buffer of 400 KB, a chunk that
/// is being encoded and one that is being read.
pub const STREAM_BYTES: usize = 1 << 20;
/// What an entry of a list can take once it is decoded, however short it was in the request.
const ENTRY_BYTES: usize = 128;

/// The replies of a streaming method.
pub type Replies<Reply> = BoxStream<'static, Result<Reply, Status>>;

/// The methods of one service, each with the rule that admits its callers.
pub trait Methods {
    const SERVICE_NAME: &str;
    /// Each method is named by its request's type, which is the method's name and `Request`.
    const RULES: &[(&str, Rule)];
}

/// Implements a service's trait with the handlers of the same names, and lists its methods.
///
/// Each line gives the action that a caller needs on at least one name before its request is even
/// read. The handler then authorizes the call for the name in the request.
macro_rules! service {
    (
        impl $module:ident::$service:ident for $api:ident {
            $(type $stream:ident = $item:ident;)*
            $(fn $method:ident($request:ident) -> $reply:ty where $action:ident;)*
        }
    ) => {
        #[tonic::async_trait]
        impl v1::$module::$service for $api {
            $(type $stream = $crate::service::Replies<v1::$item>;)*

            $(async fn $method(
                &self,
                request: tonic::Request<v1::$request>,
            ) -> tonic::Result<tonic::Response<$reply>> {
                $crate::service::answer(request, |call, request| $api::$method(self, call, request))
                    .await
            })*
        }

        impl $crate::service::Methods for $api {
            const SERVICE_NAME: &str = v1::$module::SERVICE_NAME;
            const RULES: &[(&str, picnic_core::Rule)] = &[$((
                stringify!($request),
                <$action as picnic_core::Action>::RULE,
            )),*];
        }
    };
}

pub(crate) use service;

/// Runs the handler of a request that the layer has admitted.
pub async fn answer<In, Out, Work>(
    request: Request<In>,
    handle: impl FnOnce(Call, In) -> Work,
) -> Result<Response<Out>, Status>
where
    Work: Future<Output = Result<Out, ApiError>>,
{
    let (_, mut extensions, message) = request.into_parts();
    let call: Call = extensions
        .remove()
        .ok_or_else(|| status(ApiError::internal("a call was not admitted")))?;
    handle(call.clone(), message)
        .await
        .map(Response::new)
        .map_err(|error| refuse(&call, error))
}

/// Reserves room for the entries of a request's lists, which wait for the call's turn with it.
pub fn reserve_entries(call: &Call, entries: usize) -> Result<(), ApiError> {
    call.reserve_request(entries * ENTRY_BYTES)
}

/// Sends each chunk of a file as a reply. An error ends the stream, and is recorded.
pub fn stream_chunks<Chunk: Send + 'static, Reply: 'static>(
    call: Call,
    chunks: impl Stream<Item = Result<Chunk, ApiError>> + Send + 'static,
    reply: fn(Chunk) -> Reply,
) -> Replies<Reply> {
    let chunks = match call.reserve_reply(STREAM_BYTES) {
        Ok(()) => chunks.left_stream(),
        Err(error) => stream::iter([Err(error)]).right_stream(),
    };
    chunks
        .map_ok(reply)
        .map_err(move |error| refuse(&call, error))
        .boxed()
}
