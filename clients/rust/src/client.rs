//! The connection, and the calls that sign and verify.

use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use picnic_proto::v1::admin_service_client::AdminServiceClient;
use picnic_proto::v1::ca_service_client::CaServiceClient;
use picnic_proto::v1::key_service_client::KeyServiceClient;
use picnic_proto::v1::signer_service_client::SignerServiceClient;
use picnic_proto::v1::{self, batch_sign_response, batch_verify_response};
use tokio::time::Instant;
use tonic::transport::{Channel, Endpoint, Uri};
use tonic::{Request, Response};

use crate::{Capabilities, Error, ErrorKind, KeyRef, Profile, PublicKey, Signed, Signer, Verified};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Far above any use, and short enough for the clock and for gRPC's header.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// `rpc!(self.keys.get_key, repeatable, message)` is the future of one call.
macro_rules! rpc {
    ($client:ident.$service:ident.$method:ident, $safety:ident, $message:expr) => {
        async { $client.call($client.$service().$method($client.request($message))).await }
    };
}

pub(crate) use rpc;

/// For request IDs, which only need to differ.
pub(crate) fn random() -> u64 {
    use std::hash::BuildHasher;
    getrandom::u64().unwrap_or_else(|_| std::hash::RandomState::new().hash_one(Instant::now()))
}

/// A connection to one server. Clones share it, and their calls run side by side.
#[derive(Clone, Debug)]
pub struct Client {
    channel: Channel,
    pub(crate) server: String,
    timeout: Duration,
    /// With which new profiles trust the server.
    pub(crate) ca: Option<String>,
}

impl Client {
    /// A client for a `dev` server at `http://HOST:PORT`, or `HOST:PORT`. It connects on the first
    /// call, and again after a lost connection.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(server: &str) -> Result<Self, Error> {
        Self::connect(server, None)
    }

    /// As [`Client::new`], for the server of a profile, over mutual TLS.
    pub fn from_profile(profile: &Profile) -> Result<Self, Error> {
        Self::connect(profile.server(), Some(profile))
    }

    fn connect(server: &str, profile: Option<&Profile>) -> Result<Self, Error> {
        let scheme = if profile.is_some() { "https" } else { "http" };
        let invalid = |problem: &str| {
            let message =
                format!("the server address {problem}; write it as {scheme}://127.0.0.1:50051");
            Error::new(ErrorKind::InvalidInput, message)
        };
        let server = server.trim();
        let server =
            if server.contains("://") { server.to_owned() } else { format!("{scheme}://{server}") };
        let uri: Uri = server.parse().map_err(|_| invalid("is not a URL"))?;
        if uri.scheme_str() == Some("https") && profile.is_none() {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "an https:// server needs a client certificate; pass a profile, such as admin.toml",
            ));
        } else if uri.scheme_str() != Some(scheme) {
            return Err(invalid(&format!("must start with {scheme}://")));
        }
        if uri.port().is_none()
            && uri.authority().is_some_and(|authority| authority != authority.host())
        {
            return Err(invalid("has a bad port"));
        }
        let mut endpoint = Endpoint::from(uri).connect_timeout(CONNECT_TIMEOUT);
        if let Some(profile) = profile {
            endpoint = profile.secure(endpoint)?;
        }
        let ca = profile.map(|profile| profile.ca_pem().to_owned());
        Ok(Self { channel: endpoint.connect_lazy(), server, timeout: DEFAULT_TIMEOUT, ca })
    }

    /// Sets the deadline of each call, which is 60 seconds at first and at most a year. The server
    /// drops work that has passed it.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(MAX_TIMEOUT), ..self }
    }

    /// Signs a message.
    pub async fn sign(
        &self,
        key: impl Into<KeyRef>,
        message: impl Into<Bytes>,
    ) -> Result<Signed, Error> {
        let request = self.request(key.into().sign_request(message.into()));
        self.call(self.signer().sign(request)).await.map(Signed::new)
    }

    /// Checks a signature. A wrong one is an error of kind [`ErrorKind::InvalidSignature`].
    pub async fn verify(
        &self,
        signer: impl Into<Signer>,
        message: impl Into<Bytes>,
        signature: impl Into<Bytes>,
    ) -> Result<Verified, Error> {
        let request = self.request(signer.into().verify_request(message.into(), signature.into()));
        Verified::new(self.call(self.signer().verify(request)).await?)
    }

    /// Signs each `(key, message)` in one call. The results are in the order of the items.
    pub async fn sign_batch(
        &self,
        items: impl IntoIterator<Item = (impl Into<KeyRef>, impl Into<Bytes>)>,
    ) -> Result<Vec<Result<Signed, Error>>, Error> {
        let requests: Vec<_> = items
            .into_iter()
            .map(|(key, message)| key.into().sign_request(message.into()))
            .collect();
        let (count, request) = (requests.len(), self.request(v1::BatchSignRequest { requests }));
        self.batch(count, self.signer().batch_sign(request), |reply| {
            let result = match reply.result? {
                batch_sign_response::Result::Response(response) => Ok(Signed::new(response)),
                batch_sign_response::Result::Error(error) => Err(Error::from_item(error)),
            };
            Some((reply.index, result))
        })
        .await
    }

    /// Checks each `(signer, message, signature)` in one call. The results are in the order of the
    /// items, and each must be looked at: the call succeeds even if every signature is wrong.
    pub async fn verify_batch(
        &self,
        items: impl IntoIterator<Item = (impl Into<Signer>, impl Into<Bytes>, impl Into<Bytes>)>,
    ) -> Result<Vec<Result<Verified, Error>>, Error> {
        let requests: Vec<_> = (items.into_iter())
            .map(|(signer, message, signature)| {
                signer.into().verify_request(message.into(), signature.into())
            })
            .collect();
        let (count, request) = (requests.len(), self.request(v1::BatchVerifyRequest { requests }));
        self.batch(count, self.signer().batch_verify(request), |reply| {
            let result = match reply.result? {
                batch_verify_response::Result::Response(response) => Verified::new(response),
                batch_verify_response::Result::Error(error) => Err(Error::from_item(error)),
            };
            Some((reply.index, result))
        })
        .await
    }

    /// A key's public half.
    pub async fn public_key(&self, key: impl Into<KeyRef>) -> Result<PublicKey, Error> {
        let KeyRef { name, version, .. } = key.into();
        let request = self.request(v1::GetPublicKeyRequest { key: name, key_version: version });
        self.call(self.signer().get_public_key(request)).await.map(PublicKey::new)
    }

    /// The server's algorithms and limits.
    pub async fn capabilities(&self) -> Result<Capabilities, Error> {
        let request = self.request(v1::ListAlgorithmsRequest {});
        Capabilities::new(self.call(self.signer().list_algorithms(request)).await?)
    }

    pub(crate) fn admin(&self) -> AdminServiceClient<Channel> {
        AdminServiceClient::new(self.channel.clone())
    }

    pub(crate) fn ca(&self) -> CaServiceClient<Channel> {
        CaServiceClient::new(self.channel.clone())
    }

    fn signer(&self) -> SignerServiceClient<Channel> {
        SignerServiceClient::new(self.channel.clone())
    }

    pub(crate) fn keys(&self) -> KeyServiceClient<Channel> {
        KeyServiceClient::new(self.channel.clone())
    }

    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.set_timeout(self.timeout);
        request
    }

    pub(crate) async fn call<T>(
        &self,
        call: impl Future<Output = tonic::Result<Response<T>>>,
    ) -> Result<T, Error> {
        let deadline = Instant::now() + self.timeout;
        match tokio::time::timeout_at(deadline, call).await {
            Ok(Ok(response)) => Ok(response.into_inner()),
            // Past the deadline, the status is tonic's own timeout, which it calls a cancellation.
            Ok(Err(status)) if Instant::now() < deadline => {
                Err(Error::from_status(&status, &self.server))
            }
            _ => {
                let message = format!(
                    "{} gave no answer in {:?}; allow more time",
                    self.server, self.timeout
                );
                Err(Error::new(ErrorKind::DeadlineExceeded, message))
            }
        }
    }

    /// Every item of a list. `page` takes a token, and gives items and the next token.
    pub(crate) async fn all_pages<T, Page>(
        &self,
        page: impl Fn(String) -> Page,
    ) -> Result<Vec<T>, Error>
    where
        Page: Future<Output = Result<(Vec<T>, String), Error>>,
    {
        let (mut all, mut token) = page(String::new()).await?;
        while !token.is_empty() {
            let (items, next) = page(token).await?;
            all.extend(items);
            token = next;
        }
        Ok(all)
    }

    /// Reads a batch's stream, which must hold one reply for each of `count` items, in order.
    async fn batch<Reply, T>(
        &self,
        count: usize,
        call: impl Future<Output = tonic::Result<Response<tonic::Streaming<Reply>>>>,
        read: impl Fn(Reply) -> Option<(u32, Result<T, Error>)>,
    ) -> Result<Vec<Result<T, Error>>, Error> {
        let replies =
            async { call.await?.into_inner().map_ok(read).try_collect().await.map(Response::new) };
        let replies: Vec<_> = self.call(replies).await?;
        let results = (0..)
            .zip(replies)
            .map(|(place, reply)| Some(reply.filter(|(index, _)| *index == place)?.1));
        results
            .collect::<Option<Vec<_>>>()
            .filter(|results| results.len() == count)
            .ok_or_else(Error::malformed_reply)
    }
}
