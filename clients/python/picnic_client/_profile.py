"""The file that says where a server is, and who a client is. No error here quotes it."""

import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from ._errors import InvalidInputError

_FORMAT = 1
_MAX_FILE_BYTES = 4 << 20
_PARTS = ("ca", "certificate", "key")
_TEXTS = {"server", *_PARTS, *(f"{part}_file" for part in _PARTS)}


@dataclass(frozen=True)
class Profile:
    server: str
    ca: bytes
    certificate: bytes
    key: bytes = field(repr=False)
    expires: datetime
    path: Path
    source: tuple[bytes, ...] = field(repr=False)
    """Each part as it was read, which tells cheaply whether it has changed."""


class _Problem(Exception):
    pass


def load(path: str | PathLike[str]) -> Profile:
    if "-----BEGIN" in str(path):
        raise InvalidInputError("a profile's contents were given as its path; put them in a file")
    try:
        file = _absolute(Path(path))
        return _parse(file, *_gather(file, _read))
    except _Problem as problem:
        raise _unusable(path, problem) from None


def reload(old: Profile) -> Profile:
    """Gives `old` itself, unless its file now has another certificate, key or CA."""
    try:
        server, source = _gather(old.path, _read_again)
        if source == old.source:
            return old
        # The parser would take the whole certificates of a half-written chain, and skip the rest.
        if any(pem.count(b"-----BEGIN") != pem.count(b"-----END") for pem in source):
            raise _Problem("a PEM block has no end")
        return _parse(old.path, server, source)
    except _Problem as problem:
        raise _unusable(old.path, problem) from None


def _unusable(path: str | PathLike[str], problem: _Problem) -> InvalidInputError:
    return InvalidInputError(f"cannot use the profile {path}: {problem}")


def _absolute(path: Path) -> Path:
    """It leaves links as they are, because Kubernetes replaces a file by swapping one."""
    try:
        return path.absolute()
    except OSError as error:
        raise _Problem(error.strerror) from None


def _gather(path: Path, read: Callable[[Path], str]) -> tuple[str, tuple[bytes, ...]]:
    """Gives the server's address, and the PEM of each part."""
    text = read(path)
    try:
        settings = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at (line \d+)", str(error))
        raise _Problem(
            f"it is not TOML near {line[1] if line else 'its end'};"
            " correct it, or get a new profile"
        ) from None
    version = settings.pop("format", _FORMAT)
    if type(version) is int and version > _FORMAT:
        raise _Problem(f"it has format {version}, from a later release; upgrade this client")
    is_text = all(name in _TEXTS and isinstance(value, str) for name, value in settings.items())
    if type(version) is not int or not is_text or "server" not in settings:
        raise _Problem(
            "it must have `server`, and beside `format` only texts named "
            + ", ".join(sorted(_TEXTS))
        )
    return settings["server"], tuple(_pem(settings, part, path.parent, read) for part in _PARTS)


def _parse(path: Path, server: str, source: tuple[bytes, ...]) -> Profile:
    ca, certificate, key = source
    chain, authorities = _certificates(certificate, "certificate"), _certificates(ca, "ca")
    try:
        private = serialization.load_pem_private_key(key, None)
        is_pair = private.public_key() == chain[0].public_key()
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise _no_block("key") from None
    if not is_pair:
        raise _Problem("its certificate and key do not go together; get a new profile")
    pem = serialization.Encoding.PEM
    return Profile(
        server,
        b"".join(one.public_bytes(pem) for one in authorities),
        b"".join(one.public_bytes(pem) for one in chain),
        private.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        chain[0].not_valid_after_utc,
        path,
        source,
    )


def _pem(settings: dict[str, Any], part: str, folder: Path, read: Callable[[Path], str]) -> bytes:
    inline, file = settings.get(part), settings.get(f"{part}_file")
    if (inline is None) == (file is None):
        raise _Problem(f"it must have one of `{part}` and `{part}_file`")
    try:
        text = str(inline) if file is None else read(folder / file)
    except _Problem as problem:
        raise _Problem(f"its `{part}_file`: {problem}") from None
    # Editors indent what is inside quotes.
    return "".join(f"{line.strip()}\n" for line in text.splitlines() if line.strip()).encode()


def _certificates(pem: bytes, part: str) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except (ValueError, x509.InvalidVersion):
        raise _no_block(part) from None


def _no_block(part: str) -> _Problem:
    return _Problem(
        f"its `{part}` has no whole, unencrypted PEM block of that kind; get a new profile"
    )


def _read_again(path: Path) -> str:
    # A second read of a pipe would wait for ever, or take input that is meant for the program.
    if not os.path.isfile(path):
        raise _Problem("it is not a regular file")
    return _read(path)


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            contents = file.read(_MAX_FILE_BYTES + 1)
        if len(contents) > _MAX_FILE_BYTES:
            raise _Problem(f"it is over {_MAX_FILE_BYTES} bytes; check that it is the right file")
        return contents.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _Problem("it is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise _Problem(error.strerror) from None
    except ValueError:
        raise _Problem("that is not a file's name") from None
