//! The calls that run the server.

use std::time::SystemTime;

use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use picnic_proto::v1;
use tonic::Response;

use crate::replies::present;
use crate::retry::rpc;
use crate::{Client, Error};

/// A server's state.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The version of picnicd.
    pub version: String,
    /// Whether it is sealed.
    pub seal: SealState,
    /// Who it takes this client for.
    pub identity: String,
    /// Whether the last write to its audit log succeeded.
    pub audit_writable: bool,
    /// The key that verifies the log's checkpoints, unless it is sealed.
    pub audit_public_key_pem: Option<String>,
    /// Whether its memory is locked against swapping.
    pub memory_locked: bool,
}

/// The state of a server's seal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SealState {
    /// Whether it is sealed, so that nothing can be signed or changed.
    pub sealed: bool,
    /// How many shares it holds towards unsealing.
    pub shares_given: u32,
    /// How many of their set it needs in all; zero while it holds none.
    pub shares_needed: u32,
}

impl SealState {
    fn new(reply: Option<v1::SealState>) -> Result<Self, Error> {
        let v1::SealState {
            sealed,
            shares_given,
            shares_needed,
        } = reply.ok_or_else(Error::malformed_reply)?;
        Ok(Self {
            sealed,
            shares_given,
            shares_needed,
        })
    }
}

/// Which audit records to read. Each field that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditFilter {
    /// The SHA-256 of a signature, in hex.
    pub signature_sha256: Option<String>,
    /// The SHA-256 of a message, in hex.
    pub message_sha256: Option<String>,
    /// Up to 8 more digests, each of which will do in place of either of those.
    pub alternative_sha256: Vec<String>,
    /// A key's name.
    pub key: Option<String>,
    /// A caller's name.
    pub identity: Option<String>,
    /// The earliest time.
    pub start_time: Option<SystemTime>,
    /// The time before which to stop.
    pub end_time: Option<SystemTime>,
}

/// Bytes that come from the server a piece at a time.
pub struct Download {
    client: Client,
    pieces: BoxStream<'static, tonic::Result<Piece>>,
}

/// Some bytes, and how many records of the audit log have been searched for them.
type Piece = (bytes::Bytes, u64);

impl Download {
    pub(crate) fn new<Reply: Send + 'static>(
        client: &Client,
        replies: tonic::Streaming<Reply>,
        piece: fn(Reply) -> Piece,
    ) -> Self {
        Self {
            client: client.clone(),
            pieces: replies.map_ok(piece).boxed(),
        }
    }

    /// Has `report` told, again and again, how many records of the audit log have been searched.
    #[must_use]
    pub fn with_progress(self, mut report: impl FnMut(u64) + Send + 'static) -> Self {
        let pieces = self.pieces.inspect_ok(move |&(_, records)| report(records));
        Self {
            pieces: pieces.boxed(),
            ..self
        }
    }

    /// Returns the next piece, or `None` at the end. The client's timeout applies to each piece, and
    /// starts again whenever a search reports progress.
    ///
    /// # Errors
    /// Fails if the stream breaks off or times out.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Error> {
        loop {
            let next = async { self.pieces.try_next().await.map(Response::new) };
            match self.client.call(next).await? {
                Some((data, _)) if data.is_empty() => (),
                piece => return Ok(piece.map(|(data, _)| data.into())),
            }
        }
    }
}

impl std::fmt::Debug for Download {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Download").finish_non_exhaustive()
    }
}

impl Client {
    /// Describes the server, even while it is sealed.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn status(&self) -> Result<Status, Error> {
        let reply = rpc!(self.admin.get_status, Repeatable, v1::GetStatusRequest {}).await?;
        let v1::GetStatusResponse {
            version,
            seal,
            identity,
            audit_writable,
            audit_public_key_pem,
            memory_locked,
        } = reply;
        Ok(Status {
            version,
            seal: SealState::new(seal)?,
            identity,
            audit_writable,
            audit_public_key_pem: present(audit_public_key_pem),
            memory_locked,
        })
    }

    /// Has the server wipe its keys from memory.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn seal(&self) -> Result<SealState, Error> {
        SealState::new(rpc!(self.admin.seal, Once, v1::SealRequest {}).await?.seal)
    }

    /// Hands the server shares, which add up over calls. With none, it uses its key file or token.
    ///
    /// # Errors
    /// Fails if a share is wrong, or the key file or token does not open the store.
    pub async fn unseal(&self, shares: &[&str]) -> Result<SealState, Error> {
        let request = v1::UnsealRequest {
            shares: shares.iter().map(|&share| share.to_owned()).collect(),
        };
        SealState::new(rpc!(self.admin.unseal, Once, request).await?.seal)
    }

    /// Describes the server's FPGA cards.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn list_devices(&self) -> Result<Vec<Device>, Error> {
        let reply = rpc!(
            self.admin.list_devices,
            Repeatable,
            v1::ListDevicesRequest {}
        )
        .await?;
        Ok(reply.devices.into_iter().map(Device::new).collect())
    }

    /// Downloads an encrypted copy of the store, for `picnicd restore`.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn backup(&self) -> Result<Download, Error> {
        let replies = self
            .call(self.admin().create_backup(v1::CreateBackupRequest {}))
            .await?;
        Ok(Download::new(self, replies, |reply| (reply.data, 0)))
    }

    /// Has the server sign its audit log. The result is one line, to keep elsewhere.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn audit_checkpoint(&self) -> Result<String, Error> {
        let request = v1::CreateAuditCheckpointRequest {};
        Ok(
            rpc!(self.admin.create_audit_checkpoint, Repeatable, request)
                .await?
                .record,
        )
    }

    /// Downloads the audit records that match, as JSON Lines.
    ///
    /// # Errors
    /// Fails if the filter is malformed.
    pub async fn read_audit_log(&self, filter: AuditFilter) -> Result<Download, Error> {
        let request = v1::ReadAuditLogRequest {
            signature_sha256: filter.signature_sha256.unwrap_or_default(),
            message_sha256: filter.message_sha256.unwrap_or_default(),
            alternative_sha256: filter.alternative_sha256,
            key: filter.key.unwrap_or_default(),
            identity: filter.identity.unwrap_or_default(),
            start_time: filter.start_time.map(Into::into),
            end_time: filter.end_time.map(Into::into),
        };
        let replies = self.call(self.admin().read_audit_log(request)).await?;
        Ok(Download::new(self, replies, |reply| {
            (reply.data, reply.records_searched)
        }))
    }
}

/// An FPGA card. Its counts start with the server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// Its name in metrics.
    pub name: String,
    /// How the server's configuration describes it.
    pub location: String,
    /// The algorithm that it signs with.
    pub algorithm: String,
    /// Why it takes no work, if it does not.
    pub quarantine_cause: Option<String>,
    /// Its number of engines.
    pub engines: u32,
    /// The jobs that it has answered.
    pub jobs: u64,
    /// The clock cycles that it spent on them.
    pub cycles: u64,
    /// The faults that have quarantined it.
    pub faults: u64,
}

impl Device {
    pub(crate) fn new(reply: v1::Device) -> Self {
        let is_ready = reply.state() == v1::DeviceState::Ready;
        let v1::Device {
            name,
            location,
            algorithm,
            engines,
            jobs,
            cycles,
            faults,
            ..
        } = reply;
        let quarantine_cause = (!is_ready).then_some(reply.quarantine_cause);
        Self {
            name,
            location,
            algorithm,
            quarantine_cause,
            engines,
            jobs,
            cycles,
            faults,
        }
    }
}
