"""What the conformance suite leaves out of the Python package."""

import asyncio
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from picnic_client import (
    AsyncClient,
    Client,
    InvalidInputError,
    InvalidSignatureError,
    RefusedError,
)

from servers import Server, replace


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        server.picnic("key create k --algorithm ed25519")
        yield server


def test_threads_share_a_client(server):
    messages = [bytes([index]) for index in range(64)]
    with Client.from_profile(server.profile) as client, ThreadPoolExecutor(8) as threads:
        signed = threads.map(
            lambda message: ("k", message, client.sign("k", message).signature), messages
        )
        assert len(client.verify_batch(signed)) == 64


def test_tasks_share_a_client_that_was_made_outside_the_loop(server):
    client = AsyncClient.from_profile(server.profile)

    async def sign():
        async with client:
            return await asyncio.gather(*(client.sign("k", bytes([index])) for index in range(64)))

    assert len({signed.signature for signed in asyncio.run(sign())}) == 64


def test_any_version_finds_the_one_that_signed(server):
    server.picnic("key create rotated --algorithm ed25519")

    async def verify(signature):
        async with AsyncClient.from_profile(server.profile) as client:
            return await client.verify_any_version("rotated", b"text", signature)

    with Client.from_profile(server.profile) as client:
        signature = client.sign("rotated", b"text").signature
        server.picnic("key rotate rotated")
        assert client.verify_any_version("rotated", b"text", signature).key_version == 1
        assert asyncio.run(verify(signature)).key_version == 1
        with pytest.raises(InvalidSignatureError):
            client.verify_any_version("rotated", b"other", signature)


def test_a_message_is_bytes_and_nothing_else(server):
    with Client.from_profile(server.profile) as client:
        assert client.sign("k", bytearray(b"m")) == client.sign("k", b"m")
        for message in (None, "text", 5):
            with pytest.raises(TypeError):
                client.sign("k", message)


def test_a_profile_is_followed_from_another_folder_but_not_into_a_pipe(
    server: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    path = server.signer_profile("moving", "k")
    monkeypatch.chdir(path.parent)
    with Client.from_profile(path.name) as client:
        monkeypatch.chdir(tmp_path)
        server.picnic("identity revoke moving")
        path.unlink()
        os.mkfifo(path)
        with pytest.raises(RefusedError):
            client.status()
        replace(path, server.profile.read_bytes())
        assert client.status().identity == "admin"


def test_any_damage_to_a_profile_gives_its_error_or_none(server, tmp_path):
    text, chance, refused = server.profile.read_text(), random.Random(1), 0
    for _ in range(300):
        start = chance.randrange(len(text))
        damaged = (
            text[:start]
            + chance.choice(["", '"', "=", "\n", "[", "\0", "é"])
            + text[start + chance.randrange(40) :]
        )
        (tmp_path / "p").write_text(damaged)
        try:
            AsyncClient.from_profile(tmp_path / "p")
        except InvalidInputError:
            refused += 1
    assert refused > 150
