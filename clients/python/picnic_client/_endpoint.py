"""What both clients know of their server: its address, and when to send a call again."""

import random
import time
from datetime import UTC, datetime
from urllib.parse import urlsplit

import grpc

from . import _errors
from ._errors import (
    DeadlineExceededError,
    InvalidInputError,
    OverloadedError,
    PicnicError,
    RefusedError,
    UnavailableError,
)
from ._following import ProfileFile
from ._profile import Profile

_MAX_SECONDS = 365 * 86_400
_FIRST_PAUSE, _LONGEST_PAUSE = 0.025, 1.0

OPTIONS = (
    # A chain of the largest certificates passes the usual 4 MiB.
    ("grpc.max_receive_message_length", 64 << 20),
    # By default, a restarted server is found only after up to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 30_000),
    ("grpc.use_local_subchannel_pool", 1),
)


def credentials(profile: Profile) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials(profile.ca, profile.key, profile.certificate)


class Endpoint:
    def __init__(
        self, server: str, file: ProfileFile | None, timeout: float, retry_limit: float
    ) -> None:
        if not (timeout > 0 and retry_limit >= 0):
            raise InvalidInputError("timeout must be above zero, and retry_limit not below it")
        self.timeout, self.retry_limit = min(timeout, _MAX_SECONDS), retry_limit
        self.file = file
        self.target = _target(server.strip(), "https" if file else "http")
        # Until then, a server that cannot be reached is more likely a wrong address than a restart.
        self.has_been_answered = False

    def explain(self, failure: grpc.RpcError, profile: Profile | None) -> PicnicError:
        error = _errors.from_call(failure)
        if error.reason is not None:
            self.has_been_answered = True
            return error
        if isinstance(error, DeadlineExceededError):
            return DeadlineExceededError(
                f"{self.target} gave no answer in {self.timeout:g} s; allow more time"
            )
        if not isinstance(error, UnavailableError):
            return type(error)(f"the call to {self.target} failed: {error}")
        # gRPC keeps only the text of a TLS error, and often loses the server's alert.
        cause, text = f"cannot reach the server at {self.target} ({error})", str(error).lower()
        if profile and profile.expires < datetime.now(UTC):
            return RefusedError(
                f"this client's certificate expired at {profile.expires}; ask for a new profile"
            )
        if "_alert_" in text:
            return RefusedError(
                f"{cause}; it refused this client's certificate; ask for a new profile"
            )
        if any(
            sign in text
            for sign in ("certificate_verify_failed", "verification", "peer certificate")
        ):
            return RefusedError(
                f"{cause}; its certificate is not one that the profile trusts for this address"
            )
        advice = (
            "`picnicd serve` runs there, and trusts this profile"
            if profile
            else "`picnicd dev` runs there"
        )
        return UnavailableError(f"{cause}; check that {advice}")


class Attempts:
    """The attempts of one call."""

    def __init__(self, endpoint: Endpoint, is_repeatable: bool) -> None:
        self._endpoint, self._is_repeatable = endpoint, is_repeatable
        self._start, self._pause = time.monotonic(), _FIRST_PAUSE
        self._was_renewed = False

    def time_left(self) -> float:
        return max(0.0, self._start + self._endpoint.timeout - time.monotonic())

    def pause_after(self, failure: grpc.RpcError, profile: Profile | None) -> float:
        """Raises the error instead, unless the call may be sent again. It used `profile`."""
        endpoint = self._endpoint
        error = endpoint.explain(failure, profile)
        if not self._was_renewed and self._is_renewed_after(failure, profile):
            self._was_renewed = True
            return 0
        # Uneven, so that clients who failed together do not come back together.
        pause = max(self._pause, error.retry_delay or 0) * (1 + random.random() / 2)
        self._pause = min(_LONGEST_PAUSE, 2 * self._pause)
        is_in_time = time.monotonic() + pause < self._start + min(
            endpoint.timeout, endpoint.retry_limit
        )
        if is_in_time and self._may_retry(error, failure):
            return pause
        raise error from None

    def _is_renewed_after(self, failure: grpc.RpcError, profile: Profile | None) -> bool:
        """Whether the server did nothing, perhaps because of a credential that is now replaced."""
        file = self._endpoint.file
        # gRPC can lose the alert that refuses a certificate, so any failure to connect may be one.
        may_be_refusal = failure.code() is grpc.StatusCode.UNAUTHENTICATED or _was_never_sent(
            failure
        )
        if file is None or not may_be_refusal:
            return False
        file.look()
        return file.profile is not profile

    def _may_retry(self, error: PicnicError, failure: grpc.RpcError) -> bool:
        if isinstance(error, OverloadedError):
            return error.retry_delay is not None
        # Only a person can unseal a server.
        if not isinstance(error, UnavailableError) or error.reason == "SEALED":
            return False
        was_never_sent = error.reason is None and _was_never_sent(failure)
        return self._endpoint.has_been_answered and (self._is_repeatable or was_never_sent)


def _was_never_sent(failure: grpc.RpcError) -> bool:
    is_unavailable = failure.code() is grpc.StatusCode.UNAVAILABLE
    return is_unavailable and "failed to connect to all addresses" in (failure.details() or "")


def _target(server: str, scheme: str) -> str:
    try:
        url = urlsplit(server if "://" in server else f"{scheme}://{server}")
        host, port = url.hostname, url.port
    except ValueError:
        url, host, port = None, None, None
    if url and url.scheme == "https" and scheme == "http":
        raise InvalidInputError("an https:// server needs a client certificate; use from_profile")
    if not url or not host or url.scheme != scheme:
        raise InvalidInputError(
            f"the server address is not valid; write it as {scheme}://127.0.0.1:50051"
        )
    return f"{f'[{host}]' if ':' in host else host}:{port or (443 if scheme == 'https' else 80)}"
