//! `picnic.v1.SignerService`

use futures_util::stream::{self, BoxStream, StreamExt};
use picnic_algorithms::Algorithm;
use picnic_proto::v1::signer_service_server::SignerService;
use picnic_proto::v1::{
    self, BatchSignRequest, BatchSignResponse, BatchVerifyRequest, BatchVerifyResponse,
    GetPublicKeyRequest, GetPublicKeyResponse, ItemError, ListAlgorithmsRequest,
    ListAlgorithmsResponse, SignRequest, SignResponse, VerifyRequest, VerifyResponse,
    batch_sign_response, batch_verify_response,
};
use tonic::{Request, Response, Result, Status};

use super::reply;
use crate::call::Call;
use crate::error::ApiError;
use crate::keys::Found;
use crate::signing;

/// Items of one batch call in progress for each worker: a batch running, one ready to follow, and
/// one on its way to the audit log.
const WINDOW_PER_WORKER: usize = 24;

pub struct SignerApi;

/// Runs the items of a batch a few at a time, and only as fast as the caller reads. A batch thus
/// neither fills the queue nor holds all its signatures in memory.
fn batch<Item, Output, Reply, Work>(
    call: Call,
    items: Vec<Item>,
    bytes: fn(&Item) -> usize,
    run: fn(Call, Item) -> Work,
    reply: fn(u32, Result<Output, ItemError>) -> Reply,
) -> Result<BoxStream<'static, Result<Reply>>, ApiError>
where
    Item: Send + 'static,
    Output: Send + 'static,
    Reply: Send + 'static,
    Work: Future<Output = Result<Output, ApiError>> + Send + 'static,
{
    let limits = call.service.limits;
    if items.len() > limits.max_batch_items as usize {
        return Err(ApiError::batch_too_large(limits));
    }
    // By itself, a batch must always fit in the queue.
    let largest = items.iter().map(bytes).max().unwrap_or(0).max(1);
    let most = (WINDOW_PER_WORKER * call.service.workers).min(limits.max_queue_items as usize);
    let window = (limits.max_queue_bytes as usize / largest).clamp(1, most);

    let replies = stream::iter(items.into_iter().zip(0..)).map(move |(item, index)| {
        let call = call.item();
        async move {
            // The call itself took the first item's token.
            let result = async {
                if index > 0 {
                    call.admit()?
                }
                run(call.clone(), item).await
            }
            .await;
            if call.deadline.is_some_and(|deadline| deadline <= std::time::Instant::now()) {
                return Err(call.refuse::<Status>(ApiError::deadline_exceeded()));
            }
            Ok(reply(index, result.map_err(|error| call.refuse(error))))
        }
    });
    Ok(replies.buffered(window).boxed())
}

#[tonic::async_trait]
impl SignerService for SignerApi {
    type BatchSignStream = BoxStream<'static, Result<BatchSignResponse>>;
    type BatchVerifyStream = BoxStream<'static, Result<BatchVerifyResponse>>;

    async fn sign(&self, request: Request<SignRequest>) -> Result<Response<SignResponse>> {
        reply(request, signing::sign).await
    }

    async fn verify(&self, request: Request<VerifyRequest>) -> Result<Response<VerifyResponse>> {
        reply(request, signing::verify).await
    }

    async fn batch_sign(
        &self,
        request: Request<BatchSignRequest>,
    ) -> Result<Response<Self::BatchSignStream>> {
        use batch_sign_response::Result::{Error, Response};
        reply(request, async |call, request| {
            batch(
                call,
                request.requests,
                |item| item.message.len(),
                signing::sign,
                |index, result| BatchSignResponse {
                    index,
                    result: Some(result.map_or_else(Error, Response)),
                },
            )
        })
        .await
    }

    async fn batch_verify(
        &self,
        request: Request<BatchVerifyRequest>,
    ) -> Result<Response<Self::BatchVerifyStream>> {
        use batch_verify_response::Result::{Error, Response};
        reply(request, async |call, request| {
            batch(
                call,
                request.requests,
                |item| item.message.len() + item.signature.len(),
                signing::verify,
                |index, result| BatchVerifyResponse {
                    index,
                    result: Some(result.map_or_else(Error, Response)),
                },
            )
        })
        .await
    }

    async fn get_public_key(
        &self,
        request: Request<GetPublicKeyRequest>,
    ) -> Result<Response<GetPublicKeyResponse>> {
        reply(request, async |call, request| {
            let name = call.key(&request.key)?;
            let found = Found::new(&*call.records()?, &name, request.key_version)?;
            let (public, prehash) = (found.public_key()?, found.key.prehash);
            Ok(GetPublicKeyResponse {
                pem: prehash.map_or_else(|| public.to_pem(), |prehash| prehash.annotate(&public)),
                der: public.to_der().into(),
                raw: public.to_raw().into(),
                key_version: found.number,
                algorithm: public.algorithm().to_string(),
                prehash: prehash.map(|prehash| prehash.to_string()).unwrap_or_default(),
            })
        })
        .await
    }

    async fn list_algorithms(
        &self,
        request: Request<ListAlgorithmsRequest>,
    ) -> Result<Response<ListAlgorithmsResponse>> {
        reply(request, async |call, _| {
            let limits = call.service.limits;
            Ok(ListAlgorithmsResponse {
                algorithms: Algorithm::all().map(describe).collect(),
                limits: Some(v1::Limits {
                    max_message_bytes: limits.max_message_bytes,
                    max_batch_items: limits.max_batch_items,
                    max_request_bytes: limits.max_request_bytes,
                    max_queue_items: limits.max_queue_items,
                    max_queue_bytes: limits.max_queue_bytes,
                    max_connections: limits.max_connections,
                    max_calls: limits.max_calls,
                    max_held_bytes: limits.max_held_bytes,
                }),
            })
        })
        .await
    }
}

fn describe(algorithm: Algorithm) -> v1::Algorithm {
    v1::Algorithm {
        name: algorithm.to_string(),
        can_sign: !algorithm.is_insecure(),
        insecure: algorithm.is_insecure(),
        public_key_bytes: algorithm.public_key_bytes() as u32,
        private_key_bytes: algorithm.private_key_bytes() as u32,
        max_signature_bytes: algorithm.max_signature_bytes() as u32,
        classical_security_bits: algorithm.classical_security_bits(),
        quantum_security_bits: algorithm.quantum_security_bits(),
    }
}
