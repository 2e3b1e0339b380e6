"""A client for the picnicd signing service."""

from ._asyncio import AsyncClient
from ._blocking import Client
from ._errors import (
    AlreadyExistsError,
    BatchError,
    DeadlineExceededError,
    InternalError,
    InvalidInputError,
    InvalidSignatureError,
    NotFoundError,
    OverloadedError,
    PicnicError,
    RefusedError,
    UnavailableError,
)
from ._values import Certificate, Key, KeyRef, PublicKey, Signed, Status, Verified

__all__ = [
    "AlreadyExistsError",
    "AsyncClient",
    "BatchError",
    "Certificate",
    "Client",
    "DeadlineExceededError",
    "InternalError",
    "InvalidInputError",
    "InvalidSignatureError",
    "Key",
    "KeyRef",
    "NotFoundError",
    "OverloadedError",
    "PicnicError",
    "PublicKey",
    "RefusedError",
    "Signed",
    "Status",
    "UnavailableError",
    "Verified",
]
