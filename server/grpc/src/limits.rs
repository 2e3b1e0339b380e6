//! The limits on what clients send and hold.

use picnic_core::{ApiError, ErrorReason};

/// The most that [`Limits::max_batch_items`] can be.
pub const MAX_BATCH_ITEMS: u32 = picnic_proto::MAX_FIELDS;

/// The server's limits, which callers can read with `ListAlgorithms`.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The longest message to sign or verify.
    pub max_message_bytes: u32,
    /// The most items in one batch.
    pub max_batch_items: u32,
    /// The longest encoded request, a whole batch included.
    pub max_request_bytes: u32,
    /// The most items that wait for a worker.
    pub max_queue_items: u32,
    /// The most bytes of messages and signatures that wait for a worker.
    pub max_queue_bytes: u64,
    /// The most open gRPC connections.
    pub max_connections: u32,
    /// The most calls in progress.
    pub max_calls: u32,
    /// The most bytes of requests in progress, and of their replies until those are read.
    pub max_held_bytes: u64,
    /// How long a client may take to send or read the next 16 KiB.
    pub stall_seconds: u32,
    /// When a client is asked to connect again, so that it finds new replicas.
    pub max_connection_age_seconds: u32,
}

impl Limits {
    /// A client holds back the calls that its connection has no stream for, while their deadlines
    /// run. With more streams than the queue takes, those calls are shed at once instead.
    pub(crate) fn max_streams(self) -> u32 {
        const SPARE_STREAMS: u32 = 1024;
        self.max_queue_items.min(self.max_calls) + SPARE_STREAMS
    }

    pub(crate) fn batch_too_large(self) -> ApiError {
        let message = format!(
            "the batch is over the limit of {} items; split it",
            self.max_batch_items
        );
        ApiError::new(ErrorReason::BatchTooLarge, message)
    }

    pub(crate) fn request_too_large(self) -> ApiError {
        let Self {
            max_request_bytes,
            max_message_bytes,
            ..
        } = self;
        let message = format!(
            "the request is too large: the limits are {max_request_bytes} bytes in all, \
             {max_message_bytes} for one message, and 256 KiB for a call to KeyService or \
             AdminService; send a smaller message or batch"
        );
        ApiError::new(ErrorReason::RequestTooLarge, message)
    }
}
