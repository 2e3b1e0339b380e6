//! The glue between tonic's generated traits and our handlers.

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use picnic_core::{ApiError, Call, Rule};
use tonic::{Request, Response, Status};

use crate::status::{refuse, status};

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

/// Sends each chunk of a file as a reply. An error ends the stream, and is recorded.
pub fn stream_chunks<Reply: 'static>(
    call: Call,
    chunks: impl Stream<Item = Result<Vec<u8>, ApiError>> + Send + 'static,
    reply: fn(Bytes) -> Reply,
) -> Replies<Reply> {
    chunks
        .map_ok(move |chunk| reply(chunk.into()))
        .map_err(move |error| refuse(&call, error))
        .boxed()
}
