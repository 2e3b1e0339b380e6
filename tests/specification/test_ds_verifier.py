"""Check the verifier that was written from the specification against the published vectors."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

import ds_verifier
from ds_verifier import Refused, check, verify

VECTORS = json.loads((Path(__file__).resolve().parents[2] / "docs/ds-vectors.json").read_text())
REASONS = {
    "wrong_secret": "simulation",
    "unrepaired_commitments": "challenge",
    "masked_key_padding": "padding",
}


def inputs(vector: dict[str, Any]) -> tuple[bytes, bytes, bytes]:
    key, message, signature = (vector[name] for name in ("public_key", "message", "signature"))
    return bytes.fromhex(key), bytes.fromhex(message), bytes.fromhex(signature)


def flip(data: bytes, index: int, bit: int = 0x80) -> bytes:
    changed = bytearray(data)
    changed[index] ^= bit
    return bytes(changed)


def layout(vector: dict[str, Any]) -> dict[str, range]:
    """Locate the fields of an L1 signature from the vector's lists, not from the verifier."""
    sizes = {
        "h": 32,
        "salt": 32,
        "top_seeds": 16 * len(vector["seed_nodes"]),
        "merkle_values": 32 * len(vector["merkle_nodes"]),
    }
    for t, party in sorted(HIDDEN.items()):
        sizes[f"seeds_{t}"] = 64
        if party != 15:
            sizes[f"aux_{t}"] = 65
        sizes |= {f"masked_key_{t}": 17, f"msgs_{t}": 65, f"com_{t}": 32}
    fields, start = {}, 0
    for name, size in sizes.items():
        fields[name] = range(start, start + size)
        start += size
    assert start == len(SIGNATURE)
    return fields


L1 = next(vector for vector in VECTORS["valid"] if vector["set"] == "picnic3-l1-ds")
KEY, MESSAGE, SIGNATURE = inputs(L1)
HIDDEN = dict(zip(L1["opened_repetitions"], L1["hidden_parties"], strict=True))
FIELDS = layout(L1)
# Two proofs stand for the rest: the first that has aux, and the last that has none.
WITH_AUX = min(t for t, party in HIDDEN.items() if party != 15)
WITHOUT_AUX = max(t for t, party in HIDDEN.items() if party == 15)
SAMPLE = ["h", "salt", "top_seeds", "merkle_values"] + [
    name for name in FIELDS if name.endswith((f"_{WITH_AUX}", f"_{WITHOUT_AUX}"))
]
PADDED = [name for name in SAMPLE if name.startswith(("aux", "masked_key", "msgs"))]


def test_the_vectors_cover_every_set_and_reason() -> None:
    assert VECTORS["format"] == 1
    assert {v["set"] for v in VECTORS["valid"]} == {f"picnic3-l{n}-ds" for n in (1, 3, 5)}
    assert {v["reason"] for v in VECTORS["invalid"]} == set(REASONS)


@pytest.mark.parametrize("vector", VECTORS["valid"], ids=lambda vector: vector["set"])
def test_a_valid_vector_is_accepted(vector: dict[str, Any]) -> None:
    assert verify(*inputs(vector))


@pytest.mark.parametrize("vector", VECTORS["valid"], ids=lambda vector: vector["set"])
def test_the_constants_match(vector: dict[str, Any]) -> None:
    n = ds_verifier.SETS[inputs(vector)[0][:1]].n
    cipher = ds_verifier.lowmc(n)
    rows = [row for matrix in (*cipher.L, cipher.RC, *cipher.K) for row in matrix]
    encoded = b"".join(ds_verifier.encode([row], n) for row in rows)
    assert hashlib.sha256(encoded).hexdigest() == vector["lowmc_sha256"]


@pytest.mark.parametrize("vector", VECTORS["invalid"], ids=lambda vector: vector["reason"])
def test_an_invalid_vector_is_refused_for_its_reason(vector: dict[str, Any]) -> None:
    assert not verify(*inputs(vector))
    with pytest.raises(Refused, match=REASONS[vector["reason"]]):
        check(*inputs(vector))


@pytest.mark.parametrize(
    "message", [flip(MESSAGE, 0), MESSAGE + b"\0", b""], ids=["changed", "extended", "empty"]
)
def test_a_changed_message_is_refused(message: bytes) -> None:
    assert not verify(KEY, message, SIGNATURE)


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        pytest.param(flip(KEY, 1), "simulation", id="C"),
        pytest.param(flip(KEY, 18), "simulation", id="p"),
        pytest.param(flip(KEY, 17, 0x01), "padding", id="padding of C"),
        pytest.param(flip(KEY, 34, 0x40), "padding", id="padding of p"),
        pytest.param(flip(KEY, 0), "key identifier", id="unknown identifier"),
        pytest.param(b"", "key identifier", id="empty"),
        pytest.param(b"\x88" + KEY[1:], "key length", id="another set"),
        pytest.param(KEY[:-1], "key length", id="cut"),
        pytest.param(KEY + b"\0", "key length", id="extended"),
    ],
)
def test_a_changed_key_is_refused(key: bytes, reason: str) -> None:
    assert not verify(key, MESSAGE, SIGNATURE)
    with pytest.raises(Refused, match=reason):
        check(key, MESSAGE, SIGNATURE)


@pytest.mark.parametrize("length", [0, 31, 32, 64, len(SIGNATURE) - 1])
def test_a_cut_signature_is_refused(length: int) -> None:
    assert not verify(KEY, MESSAGE, SIGNATURE[:length])


def test_an_extended_signature_is_refused() -> None:
    assert not verify(KEY, MESSAGE, SIGNATURE + b"\0")


@pytest.mark.parametrize("end", [0, -1], ids=["first byte", "last byte"])
@pytest.mark.parametrize("field", SAMPLE)
def test_a_changed_bit_in_a_field_is_refused(field: str, end: int) -> None:
    assert not verify(KEY, MESSAGE, flip(SIGNATURE, FIELDS[field][end]))


@pytest.mark.parametrize("field", PADDED)
def test_set_padding_is_refused(field: str) -> None:
    with pytest.raises(Refused, match="padding"):
        check(KEY, MESSAGE, flip(SIGNATURE, FIELDS[field][-1], 0x01))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("key message good", 0), ("key message cut", 1), ("key message", 2), ("key absent good", 2)],
)
def test_the_command_line(tmp_path: Path, arguments: str, status: int) -> None:
    files = {"key": KEY, "message": MESSAGE, "good": SIGNATURE, "cut": SIGNATURE[:-1]}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    command = [sys.executable, ds_verifier.__file__, *arguments.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == status
    assert result.stdout == {0: "valid\n", 1: "invalid\n", 2: ""}[status]
    assert "Traceback" not in result.stderr
