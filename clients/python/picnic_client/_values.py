"""What calls take and give. Later releases may add fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class KeyRef:
    """A key on the server. Where one is wanted, a plain name means the primary version.

    But to enable_key and disable_key, a plain name or version zero means the whole key.
    """

    name: str
    version: int = 0
    prehashed: bool = False
    """For a key with a prehash: what is signed or verified under it is a digest."""


@dataclass(frozen=True, kw_only=True)
class Signed:
    signature: bytes = field(repr=False)
    key_version: int
    algorithm: str


@dataclass(frozen=True, kw_only=True)
class Verified:
    """The key under which a signature is valid."""

    key_version: int | None
    algorithm: str


@dataclass(frozen=True, kw_only=True)
class PublicKey:
    pem: str
    der: bytes = field(repr=False)
    raw: bytes = field(repr=False)
    key_version: int
    algorithm: str
    prehash: str | None


@dataclass(frozen=True, kw_only=True)
class Key:
    name: str
    algorithm: str
    primary_version: int
    latest_version: int
    state: str
    """enabled, disabled, destruction-scheduled, destroyed or unknown."""
    prehash: str | None
    exportable: bool
    ca_only: bool
    labels: Mapping[str, str]
    create_time: datetime


@dataclass(frozen=True, kw_only=True)
class Certificate:
    der: bytes = field(repr=False)
    chain: tuple[bytes, ...] = field(repr=False)
    """Its issuer's certificate and those above it, if they were asked for."""
    serial: str
    subject: str
    not_after: datetime


@dataclass(frozen=True, kw_only=True)
class Status:
    version: str
    identity: str
    sealed: bool
    audit_writable: bool
