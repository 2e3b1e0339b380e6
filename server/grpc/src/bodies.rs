//! Requests and replies whose bytes are counted.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body::{Body, Frame};
use hyper::body::Incoming;
use picnic_core::{ApiError, Call, ErrorReason};
use tokio::time::{Sleep, sleep};
use tonic::Status;

use crate::admission::{Permit, STEP_BYTES};
use crate::status::refuse;

pub struct RequestBody {
    body: Incoming,
    call: Call,
    permit: Arc<Permit>,
    received: usize,
    stall_seconds: u32,
    /// Started when the server first has to wait in each step.
    timer: Option<Pin<Box<Sleep>>>,
}

impl RequestBody {
    pub fn new(body: Incoming, call: Call, permit: Arc<Permit>, stall_seconds: u32) -> Self {
        Self {
            body,
            call,
            permit,
            received: 0,
            stall_seconds,
            timer: None,
        }
    }

    fn count(&mut self, bytes: usize) -> Result<(), ApiError> {
        let before = self.received;
        self.received += bytes;
        if before / STEP_BYTES != self.received / STEP_BYTES {
            self.timer = None;
        }
        match self.received.saturating_sub(before.max(STEP_BYTES)) {
            0 => Ok(()),
            more => self.permit.take(more),
        }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
            let seconds = self.stall_seconds;
            let timer = self
                .timer
                .get_or_insert_with(|| Box::pin(sleep(Duration::from_secs(seconds.into()))));
            ready!(timer.as_mut().poll(context));
            let message = format!(
                "under {STEP_BYTES} bytes of the request came in {seconds} s; send it again"
            );
            return Poll::Ready(Some(Err(refuse(
                &self.call,
                ApiError::new(ErrorReason::RequestStalled, message),
            ))));
        };
        Poll::Ready(frame.map(|frame| {
            let frame = frame.map_err(|error| Status::from_error(error.into()))?;
            let counted = self.count(frame.data_ref().map_or(0, Bytes::len));
            counted
                .map(|()| frame)
                .map_err(|error| refuse(&self.call, error))
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}

pub struct ReplyBody {
    pub body: tonic::body::Body,
    pub permit: Arc<Permit>,
}

/// HTTP/2 drops it once its last byte has gone to the socket.
pub struct Piece(Bytes, Permit);

impl Body for ReplyBody {
    type Data = Piece;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Piece>, Status>>> {
        Pin::new(&mut self.body)
            .poll_frame(context)
            .map_ok(|frame| {
                frame.map_data(|bytes| {
                    let permit = self.permit.piece(bytes.len());
                    Piece(bytes, permit)
                })
            })
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}

impl Buf for Piece {
    fn remaining(&self) -> usize {
        self.0.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.0
    }

    fn advance(&mut self, count: usize) {
        self.0.advance(count);
        self.1.sent(count);
    }
}
