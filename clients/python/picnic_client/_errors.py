"""How calls fail."""

from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]


class PicnicError(Exception):
    """Its text says what went wrong, and what to do."""

    reason: str | None = None
    """The server's stable reason, such as KEY_NOT_FOUND, if the error came from the server."""
    retry_delay: float | None = None
    """Seconds to wait before trying again, where the server says that it helps."""
    approval_id: str | None = None
    """The ID of the request that waits for approvers, with the reason APPROVAL_REQUIRED."""
    index: int | None = None
    """The place of the item that failed, in a batch."""

    def __init__(
        self,
        message: str,
        reason: str | None = None,
        retry_delay: float | None = None,
        *,
        approval_id: str | None = None,
    ) -> None:
        super().__init__(message)
        self.reason, self.retry_delay, self.approval_id = reason, retry_delay, approval_id


class BatchError(ExceptionGroup[PicnicError], PicnicError):
    """Some items of a batch did not verify. `exceptions` has the error of each."""


class InvalidSignatureError(PicnicError):
    """The signature is wrong or malformed."""


class InvalidInputError(PicnicError):
    """The input, the address or the profile is malformed or over a limit."""


class NotFoundError(PicnicError):
    """The key, its version or the CA does not exist."""


class AlreadyExistsError(PicnicError):
    """The name is taken."""


class RefusedError(PicnicError):
    """The server will not do this, or not for this caller; or a certificate was not accepted."""


class OverloadedError(PicnicError):
    """The server is too busy, or the caller is over its rate limit."""


class DeadlineExceededError(PicnicError):
    """No answer came in time."""


class UnavailableError(PicnicError):
    """The server cannot be reached, or cannot serve now."""


class InternalError(PicnicError):
    """The server failed, or its reply makes no sense."""


_KINDS: dict[int, type[PicnicError]] = {
    code.value[0]: kind
    for code, kind in {
        grpc.StatusCode.INVALID_ARGUMENT: InvalidInputError,
        grpc.StatusCode.OUT_OF_RANGE: InvalidInputError,
        grpc.StatusCode.NOT_FOUND: NotFoundError,
        grpc.StatusCode.ALREADY_EXISTS: AlreadyExistsError,
        grpc.StatusCode.FAILED_PRECONDITION: RefusedError,
        grpc.StatusCode.PERMISSION_DENIED: RefusedError,
        grpc.StatusCode.UNAUTHENTICATED: RefusedError,
        grpc.StatusCode.RESOURCE_EXHAUSTED: OverloadedError,
        grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineExceededError,
        grpc.StatusCode.UNAVAILABLE: UnavailableError,
        grpc.StatusCode.CANCELLED: UnavailableError,
    }.items()
}


def from_item(error: Any) -> PicnicError:
    delay = (
        error.retry_delay.ToTimedelta().total_seconds() if error.HasField("retry_delay") else None
    )
    kind = _KINDS.get(error.code, InternalError)
    return kind(error.message, error.reason, delay, approval_id=error.approval_id or None)


def from_call(error: grpc.RpcError) -> PicnicError:
    """Its reason is None if the server did not send it."""
    info, retry = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
    trailers: Any = error.trailing_metadata() or ()
    try:
        for name, value in trailers:
            if name == "grpc-status-details-bin":
                for detail in status_pb2.Status.FromString(value).details:
                    _ = detail.Unpack(info) or detail.Unpack(retry)
    except DecodeError:
        return malformed_reply()
    delay = (
        retry.retry_delay.ToTimedelta().total_seconds() if retry.HasField("retry_delay") else None
    )
    kind = _KINDS.get(error.code().value[0], InternalError)
    message, approval_id = error.details() or error.code().name, info.metadata.get("approval_id")
    return kind(message, info.reason or None, delay, approval_id=approval_id or None)


def malformed_reply() -> PicnicError:
    return InternalError("the reply is incomplete; check that the server is picnicd")
