"""Each call's request, and what to make of its replies. Nothing here does any I/O."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC
from importlib.resources import files
from typing import Any, Generic, TypeVar

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from ._errors import (
    BatchError,
    InvalidInputError,
    InvalidSignatureError,
    PicnicError,
    from_item,
    malformed_reply,
)
from ._values import Certificate, Key, KeyRef, PublicKey, Signed, Status, Verified

T = TypeVar("T")
Fields = dict[str, Any]

# A pool of its own, and no generated code, so that any version of protobuf will do.
_POOL = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(
    files(__package__).joinpath("api.binpb").read_bytes()
).file:
    _POOL.Add(_file)

_STATES = {1: "enabled", 2: "disabled", 3: "destruction-scheduled", 4: "destroyed"}


@dataclass(frozen=True)
class Call(Generic[T]):
    path: str
    request: bytes
    parse: Callable[[bytes], Any]
    read: Callable[[list[Any]], T]
    is_repeatable: bool


def sign(key: str | KeyRef, message: bytes) -> Call[Signed]:
    return _unary("SignerService.Sign", _input(key, message), _signed)


def verify(key: str | KeyRef, message: bytes, signature: bytes) -> Call[Verified]:
    return _unary(
        "SignerService.Verify", _input(key, message) | {"signature": _bytes(signature)}, _verified
    )


def verify_any_version(key: str | KeyRef, message: bytes, signature: bytes) -> Call[Verified]:
    fields = _input(key, message) | {"signature": _bytes(signature), "any_version": True}
    return _unary("SignerService.Verify", fields, _verified)


def verify_with(
    public_key: bytes,
    message: bytes,
    signature: bytes,
    algorithm: str | None,
    prehashed: bool,
    allow_insecure: bool,
) -> Call[Verified]:
    fields = {
        "public_key": _bytes(public_key),
        "signature": _bytes(signature),
        "algorithm": algorithm,
        "allow_insecure": allow_insecure,
    }
    return _unary(
        "SignerService.Verify",
        fields | {"digest" if prehashed else "message": _bytes(message)},
        _verified,
    )


def sign_batch(items: Iterable[tuple[str | KeyRef, bytes]]) -> Call[list[Signed | PicnicError]]:
    return _batch(
        "SignerService.BatchSign", [_input(key, message) for key, message in items], _signed
    )


def verify_batch(items: Iterable[tuple[str | KeyRef, bytes, bytes]]) -> Call[list[Verified]]:
    requests = [
        _input(key, message) | {"signature": _bytes(signature)} for key, message, signature in items
    ]
    call = _batch("SignerService.BatchVerify", requests, _verified)
    return Call(
        call.path, call.request, call.parse, lambda replies: _all_valid(call.read(replies)), True
    )


def _all_valid(results: list[Verified | PicnicError]) -> list[Verified]:
    if failures := [result for result in results if isinstance(result, PicnicError)]:
        raise BatchError(f"{len(failures)} of {len(results)} items did not verify", failures)
    return [result for result in results if isinstance(result, Verified)]


def public_key(key: str | KeyRef) -> Call[PublicKey]:
    def read(reply: Any) -> PublicKey:
        return PublicKey(
            **_copy(reply, "pem der raw key_version algorithm"), prehash=reply.prehash or None
        )

    return _unary("SignerService.GetPublicKey", _naming(key, "key"), read)


def create_key(
    name: str,
    algorithm: str,
    prehash: str | None,
    exportable: bool,
    labels: Mapping[str, str] | None,
) -> Call[Key]:
    fields = {
        "name": name,
        "algorithm": algorithm,
        "prehash": prehash,
        "exportable": exportable,
        "labels": labels,
    }
    return _unary(
        "KeyService.CreateKey", fields, lambda reply: _key(reply.key), is_repeatable=False
    )


def get_key(name: str) -> Call[Key]:
    return _unary("KeyService.GetKey", {"name": name}, lambda reply: _key(reply.key))


def rotate_key(name: str) -> Call[Key]:
    return _unary(
        "KeyService.RotateKey", {"name": name}, lambda reply: _key(reply.key), is_repeatable=False
    )


def enable_key(key: str | KeyRef) -> Call[Key]:
    return _unary("KeyService.EnableKey", _naming(key, "name"), lambda reply: _key(reply.key))


def disable_key(key: str | KeyRef) -> Call[Key]:
    return _unary("KeyService.DisableKey", _naming(key, "name"), lambda reply: _key(reply.key))


def key_page(prefix: str, token: str) -> Call[tuple[list[Key], str]]:
    fields = {"prefix": prefix, "page_token": token}
    return _unary(
        "KeyService.ListKeys",
        fields,
        lambda page: ([_key(key) for key in page.keys], page.next_page_token),
    )


def issue(
    ca: str,
    csr: bytes,
    profile: str,
    names: Iterable[str],
    days: int | None,
    request_id: str | None,
    include_chain: bool,
) -> Call[Certificate]:
    def read(reply: Any) -> Certificate:
        not_after = reply.certificate.not_after.ToDatetime(UTC)
        return Certificate(
            **_copy(reply.certificate, "der serial subject"),
            chain=tuple(reply.chain),
            not_after=not_after,
        )

    if isinstance(names, str):
        raise TypeError("names is a list of names, not one name")
    fields: Fields = {
        "ca": ca,
        "csr": _bytes(csr),
        "profile": profile,
        "names": list(names),
        "days": days,
    }
    fields |= {"request_id": request_id or secrets.token_hex(16), "include_chain": include_chain}
    return _unary("CaService.IssueCertificate", fields, read)


def revoke(ca: str, serial: str, reason: str | None) -> Call[None]:
    return _unary(
        "CaService.RevokeCertificate",
        {"ca": ca, "serial": serial, "reason": reason},
        lambda _: None,
    )


def crl(ca: str) -> Call[bytes]:
    return _call(
        "CaService.GetCrl", {"ca": ca}, lambda pieces: b"".join(piece.data for piece in pieces)
    )


def status() -> Call[Status]:
    def read(reply: Any) -> Status:
        return Status(**_copy(reply, "version identity audit_writable"), sealed=reply.seal.sealed)

    return _unary("AdminService.GetStatus", {}, read)


def _call(
    name: str, fields: Fields, read: Callable[[list[Any]], T], is_repeatable: bool = True
) -> Call[T]:
    service, _, short_name = f"picnic.v1.{name}".rpartition(".")
    method = _POOL.FindServiceByName(service).methods_by_name[short_name]
    try:
        request = message_factory.GetMessageClass(method.input_type)(**fields).SerializeToString()
    except ValueError as error:
        raise InvalidInputError(f"the request cannot be sent: {error}") from None
    parse = message_factory.GetMessageClass(method.output_type).FromString
    return Call(f"/{service}/{short_name}", request, parse, read, is_repeatable)


def _unary(
    name: str, fields: Fields, read: Callable[[Any], T], is_repeatable: bool = True
) -> Call[T]:
    def only(replies: list[Any]) -> T:
        if len(replies) != 1:
            raise malformed_reply()
        return read(replies[0])

    return _call(name, fields, only, is_repeatable)


def _batch(
    name: str, requests: list[Fields], read: Callable[[Any], T]
) -> Call[list[T | PicnicError]]:
    def item(reply: Any) -> T | PicnicError:
        try:
            if reply.HasField("response"):
                return read(reply.response)
            raise from_item(reply.error)
        except PicnicError as error:
            error.index = reply.index
            error.add_note(f"item {reply.index}")
            return error

    def each(replies: list[Any]) -> list[T | PicnicError]:
        if [reply.index for reply in replies] != list(range(len(requests))):
            raise malformed_reply()
        return [item(reply) for reply in replies]

    return _call(name, {"requests": requests}, each)


def _naming(key: str | KeyRef, field: str) -> Fields:
    return (
        {field: key.name, "key_version": key.version} if isinstance(key, KeyRef) else {field: key}
    )


def _input(key: str | KeyRef, message: bytes) -> Fields:
    return _naming(key, "key") | {
        "digest" if isinstance(key, KeyRef) and key.prehashed else "message": _bytes(message)
    }


def _bytes(value: bytes) -> bytes:
    """Protobuf would take None for an empty message."""
    return value if isinstance(value, bytes) else bytes(memoryview(value))


def _copy(reply: Any, names: str) -> Fields:
    return {name: getattr(reply, name) for name in names.split()}


def _signed(reply: Any) -> Signed:
    return Signed(**_copy(reply, "signature key_version algorithm"))


def _verified(reply: Any) -> Verified:
    if not reply.valid:
        raise InvalidSignatureError("the signature is not valid for this key and message")
    return Verified(key_version=reply.key_version or None, algorithm=reply.algorithm)


def _key(key: Any) -> Key:
    return Key(
        **_copy(key, "name algorithm primary_version latest_version exportable ca_only"),
        state=_STATES.get(key.state, "unknown"),
        prehash=key.prehash or None,
        labels=dict(key.labels),
        create_time=key.create_time.ToDatetime(UTC),
    )
