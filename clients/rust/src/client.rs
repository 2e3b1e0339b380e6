//! The connection, and the calls that sign and verify.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use picnic_proto::v1::acme_service_client::AcmeServiceClient;
use picnic_proto::v1::admin_service_client::AdminServiceClient;
use picnic_proto::v1::approval_service_client::ApprovalServiceClient;
use picnic_proto::v1::ca_service_client::CaServiceClient;
use picnic_proto::v1::key_service_client::KeyServiceClient;
use picnic_proto::v1::signer_service_client::SignerServiceClient;
use picnic_proto::v1::{self, batch_sign_response, batch_verify_response};
use tonic::Response;
use tonic::transport::{Channel, Endpoint, Uri};

use crate::connection::Connection;
use crate::retry::{Safety, rpc};
use crate::waiting::OnWait;
use crate::{
    Capabilities, Error, ErrorKind, KeyRef, Profile, PublicKey, Signatory, Signed, Verified,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a connection with calls may be silent before a ping, and after one.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// A chain of the largest certificates passes the usual 4 MiB.
const MAX_CA_REPLY_BYTES: usize = 64 << 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_RETRY_LIMIT: Duration = Duration::from_secs(30);
/// Far above any use, and short enough for the clock and for gRPC's header.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// A connection to one server. Clones share it, and their calls run side by side.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) connection: Arc<Connection>,
    pub(crate) server: String,
    pub(crate) timeout: Duration,
    pub(crate) retry_limit: Duration,
    /// Until then, a server that cannot be reached is more likely a wrong address than a restart.
    pub(crate) has_been_answered: Arc<AtomicBool>,
    pub(crate) on_wait: Option<OnWait>,
}

impl Client {
    /// Returns a client for a `dev` server at `http://HOST:PORT`, or `HOST:PORT`. It connects on
    /// the first call, and again after a lost connection.
    ///
    /// # Errors
    /// Fails if the address is malformed.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(server: &str) -> Result<Self, Error> {
        Self::connect(server, None)
    }

    /// Returns a client for the server of a client profile, over mutual TLS. If the profile came
    /// from a file, the client takes up a new certificate and key when that is replaced.
    ///
    /// # Errors
    /// Fails if the profile's address, certificates or key cannot be used.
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
        let server = if server.contains("://") {
            server.to_owned()
        } else {
            format!("{scheme}://{server}")
        };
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
            && uri
                .authority()
                .is_some_and(|authority| authority != authority.host())
        {
            return Err(invalid("has a bad port"));
        }
        let endpoint = Endpoint::from(uri)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE);

        Ok(Self {
            connection: Connection::new(endpoint, profile)?.into(),
            server,
            timeout: DEFAULT_TIMEOUT,
            retry_limit: DEFAULT_RETRY_LIMIT,
            has_been_answered: Arc::default(),
            on_wait: None,
        })
    }

    /// Sets the deadline of each call, which is 60 seconds at first and at most a year. The server
    /// drops work that has passed it.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: timeout.min(MAX_TIMEOUT),
            ..self
        }
    }

    /// Sets how long a call may go on starting new attempts, within its deadline. That is 30 seconds
    /// at first, and zero turns retries off.
    ///
    /// A call is sent again after the delay that a busy server asks for. If it is safe to repeat, it
    /// is also sent again after a lost connection, or a fault of the server's database or log.
    #[must_use]
    pub fn with_retry_limit(self, limit: Duration) -> Self {
        Self {
            retry_limit: limit.min(MAX_TIMEOUT),
            ..self
        }
    }

    /// Shares with `other` whether the server has ever answered. For `picnic-plugin` only.
    #[doc(hidden)]
    #[must_use]
    pub fn sharing_answers(self, has_been_answered: Arc<AtomicBool>) -> Self {
        Self {
            has_been_answered,
            ..self
        }
    }

    /// Signs a message.
    ///
    /// # Errors
    /// Fails if the key is missing, not enabled or a CA's, or the message is too long or of the
    /// wrong kind.
    pub async fn sign(
        &self,
        key: impl Into<KeyRef>,
        message: impl Into<Bytes>,
    ) -> Result<Signed, Error> {
        let request = key.into().sign_request(message.into());
        rpc!(self.signer.sign, Repeatable, request)
            .await
            .map(Signed::new)
    }

    /// Signs a digest, with a key that has a prehash, and shows its approvers what that is of.
    ///
    /// # Errors
    /// Fails as [`Client::sign`] does, or if `preimage` is too long or has another digest.
    pub async fn sign_with_preimage(
        &self,
        key: impl Into<KeyRef>,
        digest: impl Into<Bytes>,
        preimage: impl Into<Bytes>,
    ) -> Result<Signed, Error> {
        let request = v1::SignRequest {
            preimage: preimage.into(),
            ..key.into().prehashed().sign_request(digest.into())
        };
        rpc!(self.signer.sign, Repeatable, request)
            .await
            .map(Signed::new)
    }

    /// Checks a signature.
    ///
    /// # Errors
    /// Fails with [`ErrorKind::InvalidSignature`] if it is wrong, and with another kind if the key
    /// cannot be used.
    pub async fn verify(
        &self,
        signer: impl Into<Signatory>,
        message: impl Into<Bytes>,
        signature: impl Into<Bytes>,
    ) -> Result<Verified, Error> {
        let request = signer
            .into()
            .verify_request(message.into(), signature.into());
        Verified::new(rpc!(self.signer.verify, Repeatable, request).await?)
    }

    /// Signs each `(key, message)` in one call. The results are in the order of the items.
    ///
    /// # Errors
    /// Fails if the batch is over a limit. Each item can fail alone, as [`Client::sign`] does.
    pub async fn sign_batch(
        &self,
        items: impl IntoIterator<Item = (impl Into<KeyRef>, impl Into<Bytes>)>,
    ) -> Result<Vec<Result<Signed, Error>>, Error> {
        let requests: Vec<_> = items
            .into_iter()
            .map(|(key, message)| key.into().sign_request(message.into()))
            .collect();
        let send = |request| async move { self.signer().batch_sign(request).await };
        self.batch(
            requests.len(),
            v1::BatchSignRequest { requests },
            send,
            |reply| {
                let result = match reply.result? {
                    batch_sign_response::Result::Response(response) => Ok(Signed::new(response)),
                    batch_sign_response::Result::Error(error) => Err(Error::from_item(error)),
                };
                Some((reply.index, result))
            },
        )
        .await
    }

    /// Checks each `(signer, message, signature)` in one call.
    ///
    /// # Errors
    /// Fails with the error of the first item that does not verify, or if the batch is over a
    /// limit.
    pub async fn verify_batch(
        &self,
        items: impl IntoIterator<Item = (impl Into<Signatory>, impl Into<Bytes>, impl Into<Bytes>)>,
    ) -> Result<Vec<Verified>, Error> {
        let results = self.verify_each(items).await?.into_iter().enumerate();
        results
            .map(|(index, result)| result.map_err(|error| error.of_item(index)))
            .collect()
    }

    /// Checks a batch, and returns a result for each item, in order. Look at each: the call
    /// succeeds even if every signature is wrong.
    ///
    /// # Errors
    /// Fails if the batch is over a limit.
    pub async fn verify_each(
        &self,
        items: impl IntoIterator<Item = (impl Into<Signatory>, impl Into<Bytes>, impl Into<Bytes>)>,
    ) -> Result<Vec<Result<Verified, Error>>, Error> {
        let requests: Vec<_> = (items.into_iter())
            .map(|(signer, message, signature)| {
                signer
                    .into()
                    .verify_request(message.into(), signature.into())
            })
            .collect();
        let send = |request| async move { self.signer().batch_verify(request).await };
        self.batch(
            requests.len(),
            v1::BatchVerifyRequest { requests },
            send,
            |reply| {
                let result = match reply.result? {
                    batch_verify_response::Result::Response(response) => Verified::new(response),
                    batch_verify_response::Result::Error(error) => Err(Error::from_item(error)),
                };
                Some((reply.index, result))
            },
        )
        .await
    }

    /// Returns the public key of a key or of one of its versions.
    ///
    /// # Errors
    /// Fails if there is no such key or version.
    pub async fn public_key(&self, key: impl Into<KeyRef>) -> Result<PublicKey, Error> {
        let KeyRef { name, version, .. } = key.into();
        let request = v1::GetPublicKeyRequest {
            key: name,
            key_version: version,
        };
        rpc!(self.signer.get_public_key, Repeatable, request)
            .await
            .map(PublicKey::new)
    }

    /// Returns the server's algorithms and limits.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn capabilities(&self) -> Result<Capabilities, Error> {
        let request = v1::ListAlgorithmsRequest {};
        Capabilities::new(rpc!(self.signer.list_algorithms, Repeatable, request).await?)
    }

    pub(crate) fn acme(&self) -> AcmeServiceClient<Channel> {
        AcmeServiceClient::new(self.connection.channel())
    }

    pub(crate) fn admin(&self) -> AdminServiceClient<Channel> {
        AdminServiceClient::new(self.connection.channel())
    }

    pub(crate) fn approvals(&self) -> ApprovalServiceClient<Channel> {
        ApprovalServiceClient::new(self.connection.channel())
    }

    pub(crate) fn ca(&self) -> CaServiceClient<Channel> {
        CaServiceClient::new(self.connection.channel())
            .max_decoding_message_size(MAX_CA_REPLY_BYTES)
    }

    fn signer(&self) -> SignerServiceClient<Channel> {
        SignerServiceClient::new(self.connection.channel())
    }

    pub(crate) fn keys(&self) -> KeyServiceClient<Channel> {
        KeyServiceClient::new(self.connection.channel())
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
    async fn batch<Message: Clone, Reply, Sent, T>(
        &self,
        count: usize,
        message: Message,
        send: impl Fn(tonic::Request<Message>) -> Sent,
        read: impl Fn(Reply) -> Option<(u32, Result<T, Error>)>,
    ) -> Result<Vec<Result<T, Error>>, Error>
    where
        Sent: Future<Output = tonic::Result<Response<tonic::Streaming<Reply>>>>,
    {
        let whole = |request| {
            let sent = send(request);
            let read = &read;
            async move {
                sent.await?
                    .into_inner()
                    .map_ok(read)
                    .try_collect()
                    .await
                    .map(Response::new)
            }
        };
        let replies: Vec<_> = self.retrying(Safety::Repeatable, message, whole).await?;
        let results = (0..)
            .zip(replies)
            .map(|(place, reply)| Some(reply.filter(|(index, _)| *index == place)?.1));
        results
            .collect::<Option<Vec<_>>>()
            .filter(|results| results.len() == count)
            .ok_or_else(Error::malformed_reply)
    }
}
