//! `picnic.v1.KeyService`

use std::sync::Arc;

use picnic_proto::v1::key_service_server::KeyService;
use picnic_proto::v1::{
    CreateKeyRequest, CreateKeyResponse, ErrorReason, GetKeyRequest, GetKeyResponse, Key,
    ListKeysRequest, ListKeysResponse,
};
use tonic::{Request, Response, Result};

use crate::error::ApiError;
use crate::key_name::KeyName;
use crate::keys::Keys;
use crate::store::KeyRecord;
use crate::telemetry::Metrics;

const MAX_PAGE: u32 = 1000;

pub struct KeysApi {
    pub keys: Arc<Keys>,
    pub metrics: Arc<Metrics>,
}

#[tonic::async_trait]
impl KeyService for KeysApi {
    async fn create_key(
        &self,
        request: Request<CreateKeyRequest>,
    ) -> Result<Response<CreateKeyResponse>> {
        let CreateKeyRequest { name, algorithm } = request.into_inner();
        let created = async {
            let record = self.keys.create(KeyName::new(&name)?, algorithm.parse()?).await?;
            Ok(CreateKeyResponse { key: Some(describe(record)) })
        };
        self.metrics.reply(created.await)
    }

    async fn get_key(&self, request: Request<GetKeyRequest>) -> Result<Response<GetKeyResponse>> {
        let found = async {
            let record = self.keys.get(&KeyName::new(&request.get_ref().name)?).await?;
            Ok(GetKeyResponse { key: Some(describe(record)) })
        };
        self.metrics.reply(found.await)
    }

    async fn list_keys(
        &self,
        request: Request<ListKeysRequest>,
    ) -> Result<Response<ListKeysResponse>> {
        let ListKeysRequest { page_size, page_token } = request.into_inner();
        let size = if page_size == 0 { MAX_PAGE } else { page_size.min(MAX_PAGE) };
        let page = async {
            // One more than the page tells whether another follows.
            let mut records = self.keys.list(read_token(&page_token)?, size + 1).await?;
            let has_more = records.len() > size as usize;
            records.truncate(size as usize);
            let last = records.last().filter(|_| has_more);
            let next_page_token =
                last.map(|record| hex::encode(record.name.as_str())).unwrap_or_default();
            Ok(ListKeysResponse {
                keys: records.into_iter().map(describe).collect(),
                next_page_token,
            })
        };
        self.metrics.reply(page.await)
    }
}

/// A token is the last name of the page before, in hex so that nobody comes to rely on that.
fn read_token(token: &str) -> Result<Option<KeyName>, ApiError> {
    if token.is_empty() {
        return Ok(None);
    }
    let name =
        hex::decode(token).ok().and_then(|bytes| KeyName::new(str::from_utf8(&bytes).ok()?).ok());
    let message = "the page token is not one that ListKeys gave; start again without one";
    name.map(Some).ok_or_else(|| ApiError::new(ErrorReason::InvalidRequest, message))
}

fn describe(record: KeyRecord) -> Key {
    Key {
        name: record.name.to_string(),
        algorithm: record.algorithm.to_string(),
        primary_version: record.primary_version,
        create_time: Some(record.created.into()),
    }
}
