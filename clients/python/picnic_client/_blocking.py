"""The blocking client."""

import time
from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from typing import Self, TypeVar

import grpc

from . import _calls
from ._channels import Channels
from ._endpoint import OPTIONS, Attempts, Endpoint, credentials
from ._errors import PicnicError
from ._following import ProfileFile
from ._profile import Profile
from ._values import Certificate, Key, KeyRef, PublicKey, Signed, Status, Verified

T = TypeVar("T")


class Client:
    """A connection to one server, which threads may share. It connects on the first call.

    `timeout` is each call's deadline. For `retry_limit` seconds of that, a call is sent again where
    that is safe; zero turns retries off.
    """

    def __init__(self, server: str, *, timeout: float = 60, retry_limit: float = 30) -> None:
        """For a `picnicd dev` server, at http://HOST:PORT."""
        self._open(Endpoint(server, None, timeout, retry_limit))

    @classmethod
    def from_profile(
        cls,
        path: str | PathLike[str],
        *,
        server: str | None = None,
        timeout: float = 60,
        retry_limit: float = 30,
    ) -> Self:
        """Over mutual TLS. `server` overrides the profile's address.

        When the file is replaced, the client takes up its certificate, key and CA.
        """
        client, file = cls.__new__(cls), ProfileFile(path)
        client._open(Endpoint(server or file.profile.server, file, timeout, retry_limit))
        return client

    def sign(self, key: str | KeyRef, message: bytes) -> Signed:
        """Signs a message."""
        return self._run(_calls.sign(key, message))

    def verify(self, key: str | KeyRef, message: bytes, signature: bytes) -> Verified:
        """Raises InvalidSignatureError for a wrong signature, so that it cannot be overlooked."""
        return self._run(_calls.verify(key, message, signature))

    def verify_any_version(self, key: str | KeyRef, message: bytes, signature: bytes) -> Verified:
        """As verify, under whichever enabled version of the key fits. The result names it."""
        return self._run(_calls.verify_any_version(key, message, signature))

    def verify_with(
        self,
        public_key: bytes,
        message: bytes,
        signature: bytes,
        *,
        algorithm: str | None = None,
        prehashed: bool = False,
        allow_insecure: bool = False,
    ) -> Verified:
        """As verify, with a public key in PEM, DER or raw form that the server need not hold."""
        return self._run(
            _calls.verify_with(public_key, message, signature, algorithm, prehashed, allow_insecure)
        )

    def sign_batch(self, items: Iterable[tuple[str | KeyRef, bytes]]) -> list[Signed | PicnicError]:
        """Signs each (key, message) in one call. An item that fails has its error in its place."""
        return self._run(_calls.sign_batch(items))

    def verify_batch(self, items: Iterable[tuple[str | KeyRef, bytes, bytes]]) -> list[Verified]:
        """Checks each (key, message, signature). If any fails, raises a BatchError."""
        return self._run(_calls.verify_batch(items))

    def public_key(self, key: str | KeyRef) -> PublicKey:
        """A key's public half."""
        return self._run(_calls.public_key(key))

    def create_key(
        self,
        name: str,
        algorithm: str,
        *,
        prehash: str | None = None,
        exportable: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> Key:
        """Generates a key.

        Except with ECDSA and RSA, a key with a `prehash` signs the digest as a plain message. That
        is not HashML-DSA, HashSLH-DSA or Ed25519ph. To verify it elsewhere, pass the output
        of `openssl dgst -binary` to `openssl pkeyutl -verify -rawin`.
        """
        return self._run(_calls.create_key(name, algorithm, prehash, exportable, labels))

    def get_key(self, name: str) -> Key:
        """Describes a key."""
        return self._run(_calls.get_key(name))

    def list_keys(self, prefix: str = "") -> list[Key]:
        """The keys that the caller may see, in the order of their names."""
        keys, token = self._run(_calls.key_page(prefix, ""))
        while token:
            page, token = self._run(_calls.key_page(prefix, token))
            keys += page
        return keys

    def rotate_key(self, name: str) -> Key:
        """Generates another version, and makes it the primary."""
        return self._run(_calls.rotate_key(name))

    def enable_key(self, key: str | KeyRef) -> Key:
        """Undoes disable_key."""
        return self._run(_calls.enable_key(key))

    def disable_key(self, key: str | KeyRef) -> Key:
        """Stops a key, or one version, from signing and verifying."""
        return self._run(_calls.disable_key(key))

    def issue(
        self,
        ca: str,
        csr: bytes,
        profile: str,
        *,
        names: Iterable[str] = (),
        days: int | None = None,
        request_id: str | None = None,
        include_chain: bool = False,
    ) -> Certificate:
        """Issues a certificate. Asking again with one request_id gives the same certificate."""
        return self._run(_calls.issue(ca, csr, profile, names, days, request_id, include_chain))

    def revoke(self, ca: str, serial: str, *, reason: str | None = None) -> None:
        """Revokes a certificate, for good."""
        self._run(_calls.revoke(ca, serial, reason))

    def crl(self, ca: str) -> bytes:
        """A CRL in DER, with every revocation that has been acknowledged."""
        return self._run(_calls.crl(ca))

    def status(self) -> Status:
        """Describes the server, even while it is sealed."""
        return self._run(_calls.status())

    def close(self) -> None:
        for channel in self._channels.give_up():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._channels = Channels(endpoint.file, partial(_connect, endpoint.target))

    def _run(self, call: _calls.Call[T]) -> T:
        attempts = Attempts(self._endpoint, call.is_repeatable)
        while True:
            link = self._channels.take()
            try:
                # On the wire, one reply is a stream of one.
                send = link.channel.unary_stream(call.path, bytes, call.parse)
                replies = list(send(call.request, timeout=attempts.time_left()))
            except grpc.RpcError as failure:
                pause = attempts.pause_after(failure, link.profile)
            else:
                self._endpoint.has_been_answered = True
                return call.read(replies)
            finally:
                for channel in self._channels.give_back(link):
                    channel.close()
            time.sleep(pause)


def _connect(target: str, profile: Profile | None) -> grpc.Channel:
    if profile:
        return grpc.secure_channel(target, credentials(profile), OPTIONS)
    return grpc.insecure_channel(target, OPTIONS)
