//! `picnic.v1.SignerService`

use std::sync::Arc;

use futures_util::StreamExt;
use picnic_algorithms::Algorithm;
use picnic_core::actions::{ReadStatus, Sign, Verify, ViewKey};
use picnic_core::keys::{self, PublicKeyInfo};
use picnic_core::signing::{BatchItem, Input, Signer, VerifyRequest};
use picnic_core::{Action, ApiError, Call, Rule};
use picnic_proto::v1::{self, ItemError};

use crate::convert::{present, text_or_empty};
use crate::limits::Limits;
use crate::service::{Replies, service};
use crate::status::{item_error, refuse};

/// The handlers of `SignerService`.
pub struct SignerApi {
    /// Signs and verifies.
    pub signer: Arc<Signer>,
    /// The limits that batches keep to, and that `ListAlgorithms` reports.
    pub limits: Limits,
}

service! {
    impl signer_service_server::SignerService for SignerApi {
        type BatchSignStream = BatchSignResponse;
        type BatchVerifyStream = BatchVerifyResponse;

        fn sign(SignRequest) -> v1::SignResponse where Sign;
        fn verify(VerifyRequest) -> v1::VerifyResponse where Verify;
        fn batch_sign(BatchSignRequest) -> Self::BatchSignStream where Sign;
        fn batch_verify(BatchVerifyRequest) -> Self::BatchVerifyStream where Verify;
        fn get_public_key(GetPublicKeyRequest) -> v1::GetPublicKeyResponse where ViewKey;
        fn list_algorithms(ListAlgorithmsRequest) -> v1::ListAlgorithmsResponse where ReadStatus;
    }
}

impl SignerApi {
    async fn sign(
        &self,
        call: Call,
        request: v1::SignRequest,
    ) -> Result<v1::SignResponse, ApiError> {
        SignItem(request).run(&self.signer, &call).await
    }

    async fn verify(
        &self,
        call: Call,
        request: v1::VerifyRequest,
    ) -> Result<v1::VerifyResponse, ApiError> {
        VerifyItem(request).run(&self.signer, &call).await
    }

    async fn batch_sign(
        &self,
        call: Call,
        request: v1::BatchSignRequest,
    ) -> Result<Replies<v1::BatchSignResponse>, ApiError> {
        use v1::batch_sign_response::Result::{Error, Response};
        call.reserve_request(request.requests.iter().map(|item| item.key.len()).sum())?;
        let items = request.requests.into_iter().map(SignItem).collect();
        self.run_batch(call, items, |index, result| v1::BatchSignResponse {
            index,
            result: Some(result.map_or_else(Error, Response)),
        })
    }

    async fn batch_verify(
        &self,
        call: Call,
        request: v1::BatchVerifyRequest,
    ) -> Result<Replies<v1::BatchVerifyResponse>, ApiError> {
        use v1::batch_verify_response::Result::{Error, Response};
        call.reserve_request(request.requests.iter().map(text_bytes).sum())?;
        let items = request.requests.into_iter().map(VerifyItem).collect();
        self.run_batch(call, items, |index, result| v1::BatchVerifyResponse {
            index,
            result: Some(result.map_or_else(Error, Response)),
        })
    }

    fn run_batch<Item: BatchItem, Reply>(
        &self,
        call: Call,
        items: Vec<Item>,
        reply: impl Fn(u32, Result<Item::Output, ItemError>) -> Reply + Send + 'static,
    ) -> Result<Replies<Reply>, ApiError> {
        if items.len() > self.limits.max_batch_items as usize {
            return Err(self.limits.batch_too_large());
        }
        let results = self.signer.run_batch(&call, items)?;
        let replies = results.enumerate().map(move |(index, result)| {
            let result = result.map_err(|error| refuse(&call, error))?;
            Ok(reply(index as u32, result.map_err(item_error)))
        });
        Ok(replies.boxed())
    }

    async fn get_public_key(
        &self,
        call: Call,
        request: v1::GetPublicKeyRequest,
    ) -> Result<v1::GetPublicKeyResponse, ApiError> {
        let proof = call.authorize(&request.key)?;
        let PublicKeyInfo {
            public_key,
            number,
            prehash,
            is_guarded,
        } = keys::public_key(&proof, present(request.key_version))?;
        Ok(v1::GetPublicKeyResponse {
            pem: prehash.map_or_else(
                || public_key.to_pem(),
                |prehash| prehash.annotate(&public_key),
            ),
            der: public_key.to_der().into(),
            raw: public_key.to_raw().into(),
            key_version: number,
            algorithm: public_key.algorithm().to_string(),
            prehash: text_or_empty(prehash),
            guarded: is_guarded,
        })
    }

    async fn list_algorithms(
        &self,
        call: Call,
        _: v1::ListAlgorithmsRequest,
    ) -> Result<v1::ListAlgorithmsResponse, ApiError> {
        call.authorize_server::<ReadStatus>()?;
        let limits = self.limits;
        Ok(v1::ListAlgorithmsResponse {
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
    }
}

struct SignItem(v1::SignRequest);

impl BatchItem for SignItem {
    type Output = v1::SignResponse;

    const RULE: Rule = <Sign as Action>::RULE;

    fn max_reply_bytes() -> usize {
        let signing = Algorithm::all().filter(|algorithm| !algorithm.is_insecure());
        signing
            .map(Algorithm::max_signature_bytes)
            .max()
            .unwrap_or(0)
    }

    async fn run(self, signer: &Signer, call: &Call) -> Result<Self::Output, ApiError> {
        let Self(request) = self;
        let proof = call.authorize(&request.key)?;
        let input = Input {
            message: request.message,
            digest: request.digest,
            preimage: request.preimage,
        };
        let signature = signer
            .sign(&proof, present(request.key_version), input)
            .await?;
        Ok(v1::SignResponse {
            signature: signature.bytes.into(),
            key_version: signature.number,
            algorithm: signature.algorithm.to_string(),
        })
    }
}

struct VerifyItem(v1::VerifyRequest);

impl BatchItem for VerifyItem {
    type Output = v1::VerifyResponse;

    const RULE: Rule = <Verify as Action>::RULE;

    fn max_reply_bytes() -> usize {
        size_of::<Self::Output>()
    }

    async fn run(self, signer: &Signer, call: &Call) -> Result<Self::Output, ApiError> {
        let Self(request) = self;
        let check = VerifyRequest {
            input: Input {
                message: request.message,
                digest: request.digest,
                ..Input::default()
            },
            signature: request.signature,
            algorithm: present(request.algorithm)
                .map(|name| name.parse())
                .transpose()?,
            allow_insecure: request.allow_insecure,
        };
        let number = present(request.key_version);
        let verification = match request.signer {
            None => {
                return Err(ApiError::invalid(
                    "the request names no key; set key or public_key",
                ));
            }
            Some(_) if request.any_version && number.is_some() => {
                return Err(ApiError::invalid(
                    "set key_version or any_version, not both",
                ));
            }
            Some(v1::verify_request::Signer::Key(name)) if request.any_version => {
                signer
                    .verify_any_version(&call.authorize(&name)?, check)
                    .await?
            }
            Some(v1::verify_request::Signer::Key(name)) => {
                signer
                    .verify(&call.authorize(&name)?, number, check)
                    .await?
            }
            Some(v1::verify_request::Signer::PublicKey(_))
                if number.is_some() || request.any_version =>
            {
                return Err(ApiError::invalid(
                    "a public_key has no versions; leave key_version and any_version out",
                ));
            }
            Some(v1::verify_request::Signer::PublicKey(file)) => {
                signer
                    .verify_with_public_key(&call.authorize_server()?, file, check)
                    .await?
            }
        };
        Ok(v1::VerifyResponse {
            valid: verification.is_valid,
            key_version: verification.number.unwrap_or(0),
            algorithm: verification.algorithm.to_string(),
        })
    }
}

fn text_bytes(request: &v1::VerifyRequest) -> usize {
    let name = match &request.signer {
        Some(v1::verify_request::Signer::Key(name)) => name.len(),
        Some(v1::verify_request::Signer::PublicKey(_)) | None => 0,
    };
    name + request.algorithm.len()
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
