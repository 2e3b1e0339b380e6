//! Requests and replies whose bytes count against their call's permit.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body::{Body, Frame};
use hyper::body::Incoming;
use picnic_core::{ApiError, Call, ErrorReason, UnreadReply};
use tokio::time::{Sleep, sleep};
use tonic::Status;
use tonic::codegen::http::HeaderMap;

use crate::activity::{CallGuard, PieceGuard, STEP_BYTES};
use crate::limits::Limits;
use crate::status::refuse;

/// A gRPC message starts with a flag, and its length in four bytes.
const PREFIX_BYTES: usize = 5;

pub struct RequestBody {
    body: Incoming,
    call: Call,
    limits: Limits,
    /// How many times each byte of the request can be in memory.
    copies: usize,
    prefix: [u8; PREFIX_BYTES],
    received: usize,
    reserved: usize,
    /// Started when the server first has to wait in each step.
    timer: Option<Pin<Box<Sleep>>>,
}

impl RequestBody {
    pub fn new(body: Incoming, call: Call, limits: Limits, copies: usize) -> Self {
        Self {
            body,
            call,
            limits,
            copies,
            prefix: [0; PREFIX_BYTES],
            received: 0,
            reserved: 0,
            timer: None,
        }
    }

    /// Reserves the whole message at its first bytes. Otherwise many large requests could each get
    /// half of what they need, and all fail.
    fn count(&mut self, data: &[u8]) -> Result<(), ApiError> {
        let before = self.received;
        self.received += data.len();
        if before / STEP_BYTES != self.received / STEP_BYTES {
            self.timer = None;
        }
        if self.received > PREFIX_BYTES + self.limits.max_request_bytes as usize {
            return Err(self.limits.request_too_large());
        }
        for (slot, &byte) in self.prefix.iter_mut().skip(before).zip(data) {
            *slot = byte;
        }
        let [_, length @ ..] = self.prefix;
        // The decoder refuses a longer one, with the right reason.
        let declared = Some(u32::from_be_bytes(length))
            .filter(|&length| length <= self.limits.max_request_bytes)
            .map_or(0, |length| PREFIX_BYTES + length as usize);
        let more = declared.max(self.received).saturating_sub(self.reserved);
        self.reserved += more;
        self.call.reserve_request(self.copies * more)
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
            let seconds = self.limits.stall_seconds;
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
            let counted = self.count(frame.data_ref().map_or(&[][..], |data| data));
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
    pub call: Call,
    pub activity: CallGuard,
}

/// HTTP/2 drops it once its last byte has gone to TLS or the socket.
pub struct Piece {
    bytes: Bytes,
    activity: PieceGuard,
    _unread: UnreadReply,
}

impl ReplyBody {
    /// A piece that is refused ends the reply.
    fn hold(&self, bytes: Bytes) -> Result<Frame<Piece>, Status> {
        match self.call.hold_reply(bytes.len()) {
            Ok(unread) => Ok(Frame::data(Piece {
                bytes,
                activity: self.activity.start_piece(),
                _unread: unread,
            })),
            Err(error) => {
                let mut trailers = HeaderMap::new();
                refuse(&self.call, error).add_header(&mut trailers)?;
                Ok(Frame::trailers(trailers))
            }
        }
    }
}

impl Body for ReplyBody {
    type Data = Piece;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Piece>, Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        Poll::Ready(frame.map(|frame| match frame?.into_data() {
            Ok(bytes) => self.hold(bytes),
            Err(end) => Ok(Frame::trailers(end.into_trailers().unwrap_or_default())),
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}

impl Buf for Piece {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        self.activity.sent(count);
    }
}
