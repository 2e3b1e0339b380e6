//! `picnic.v1.SignerService`

use std::sync::Arc;
use std::time::Instant;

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

use super::deadline::Deadline;
use crate::error::ApiError;
use crate::keys::Keys;
use crate::signing::Signing;
use crate::telemetry::Metrics;

/// Items of one batch call in progress for each worker: a batch running, and one ready to follow.
const WINDOW_PER_WORKER: usize = 16;

pub struct SignerApi {
    signing: Arc<Signing>,
    keys: Arc<Keys>,
    metrics: Arc<Metrics>,
    window: usize,
}

impl SignerApi {
    pub fn new(signing: Signing, keys: Arc<Keys>, metrics: Arc<Metrics>, workers: usize) -> Self {
        let window = (WINDOW_PER_WORKER * workers).min(signing.limits.max_queue_items as usize);
        Self { signing: Arc::new(signing), keys, metrics, window }
    }

    /// Runs the items of a batch a few at a time, and only as fast as the caller reads. A batch
    /// thus neither fills the queue nor holds all its signatures in memory.
    fn batch<Item, Output, Reply, Work>(
        &self,
        items: Vec<Item>,
        deadline: Option<Instant>,
        bytes: fn(&Item) -> usize,
        run: impl Fn(Arc<Signing>, Item) -> Work + Send + 'static,
        reply: fn(u32, Result<Output, ItemError>) -> Reply,
    ) -> Result<Response<BoxStream<'static, Result<Reply>>>>
    where
        Item: Send + 'static,
        Output: Send + 'static,
        Reply: Send + 'static,
        Work: Future<Output = Result<Output, ApiError>> + Send + 'static,
    {
        let limits = self.signing.limits;
        if items.len() > limits.max_batch_items as usize {
            return self.metrics.reply(Err(ApiError::batch_too_large(limits)));
        }
        // By itself, a batch must always fit in the queue.
        let largest = items.iter().map(bytes).max().unwrap_or(0).max(1);
        let window = (limits.max_queue_bytes as usize / largest).clamp(1, self.window);

        let (signing, metrics) = (self.signing.clone(), self.metrics.clone());
        let results =
            stream::iter(items).map(move |item| run(signing.clone(), item)).buffered(window);
        let replies = results.zip(stream::iter(0..)).map(move |(result, index)| {
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(metrics.refuse::<Status>(ApiError::deadline_exceeded()));
            }
            Ok(reply(index, result.map_err(|error| metrics.refuse(error))))
        });
        Ok(Response::new(replies.boxed()))
    }
}

#[tonic::async_trait]
impl SignerService for SignerApi {
    type BatchSignStream = BoxStream<'static, Result<BatchSignResponse>>;
    type BatchVerifyStream = BoxStream<'static, Result<BatchVerifyResponse>>;

    async fn sign(&self, request: Request<SignRequest>) -> Result<Response<SignResponse>> {
        let deadline = Deadline::of(&request);
        self.metrics.reply(self.signing.sign(request.into_inner(), deadline).await)
    }

    async fn verify(&self, request: Request<VerifyRequest>) -> Result<Response<VerifyResponse>> {
        let deadline = Deadline::of(&request);
        self.metrics.reply(self.signing.verify(request.into_inner(), deadline).await)
    }

    async fn batch_sign(
        &self,
        request: Request<BatchSignRequest>,
    ) -> Result<Response<Self::BatchSignStream>> {
        use batch_sign_response::Result::{Error, Response};
        let deadline = Deadline::of(&request);
        self.batch(
            request.into_inner().requests,
            deadline,
            |item| item.message.len(),
            move |signing, item| async move { signing.sign(item, deadline).await },
            |index, result| BatchSignResponse {
                index,
                result: Some(result.map_or_else(Error, Response)),
            },
        )
    }

    async fn batch_verify(
        &self,
        request: Request<BatchVerifyRequest>,
    ) -> Result<Response<Self::BatchVerifyStream>> {
        use batch_verify_response::Result::{Error, Response};
        let deadline = Deadline::of(&request);
        self.batch(
            request.into_inner().requests,
            deadline,
            |item| item.message.len() + item.signature.len(),
            move |signing, item| async move { signing.verify(item, deadline).await },
            |index, result| BatchVerifyResponse {
                index,
                result: Some(result.map_or_else(Error, Response)),
            },
        )
    }

    async fn get_public_key(
        &self,
        request: Request<GetPublicKeyRequest>,
    ) -> Result<Response<GetPublicKeyResponse>> {
        let GetPublicKeyRequest { key, key_version } = request.into_inner();
        self.metrics.reply(self.keys.version(&key, key_version).await.map(|version| {
            let public = version.key.public_key();
            GetPublicKeyResponse {
                pem: public.to_pem(),
                der: public.to_der().into(),
                raw: public.to_raw().into(),
                key_version: version.number,
                algorithm: public.algorithm().to_string(),
            }
        }))
    }

    async fn list_algorithms(
        &self,
        _: Request<ListAlgorithmsRequest>,
    ) -> Result<Response<ListAlgorithmsResponse>> {
        let limits = self.signing.limits;
        Ok(Response::new(ListAlgorithmsResponse {
            algorithms: Algorithm::all().map(describe).collect(),
            limits: Some(v1::Limits {
                max_message_bytes: limits.max_message_bytes,
                max_batch_items: limits.max_batch_items,
                max_request_bytes: limits.max_request_bytes,
                max_queue_items: limits.max_queue_items,
                max_queue_bytes: limits.max_queue_bytes,
            }),
        }))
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
