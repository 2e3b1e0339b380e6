"""Whatever a request holds, the CA refuses it or issues something that pkilint accepts."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from picnic_client import Client, InvalidInputError, RefusedError

from odd_requests import OddRequests
from servers import PATIENCE, Server, tool

REQUESTS = int(os.environ.get("PICNIC_ODD_REQUESTS", "300"))
# The second outlasts 2049, after which times have another type.
CAS = {
    "classic": "--algorithm ecdsa-p256 --subject CN=Zoë,E=ca@example.com,C=DE",
    "lattice": "--algorithm ml-dsa-44 --subject CN=Root+OU=a --days 30000",
}
PROFILES = ["client", "server", "server-client", "wide", "wide", "intermediate"]
WIDE_PROFILE = """
days = 20000
key_usage = ["digital-signature", "key-encipherment", "key-agreement"]
extended_key_usage = ["server-auth", "client-auth", "time-stamping"]
names = ["dns", "ip", "uri", "email", "upn"]
policies = ["1.3.6.1.4.1.32473.1", "1.3.6.1.4.1.32473.1"]
"""
REASONS = ["unspecified", "superseded", "cessation-of-operation", "privilege-withdrawn"]


def lint(folder):
    """Gives the errors of each file in `folder` that has any."""
    runner = Path(__file__).with_name("pkilint_runner.py")
    output = subprocess.check_output([tool("pkilint-python"), runner, folder], timeout=PATIENCE)
    results = json.loads(output)
    assert results
    return {file: errors for file, errors in results.items() if errors}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its folder `made` is for what is linted, in DER."""
    with Server(tmp_path_factory.mktemp("pkilint")) as server:
        (server.folder / "made").mkdir()
        (server.folder / "wide.toml").write_text(WIDE_PROFILE)
        for ca, flags in CAS.items():
            flags += f" --base-url http://ca.example.com --format der --out made/{ca}.crt"
            server.picnic(f"ca init {ca} {flags}")
            server.picnic(f"ca profile set {ca} wide wide.toml")
        yield server


@pytest.fixture(scope="module")
def issued(server):
    """The CA and the file of each certificate. Every fifth is revoked."""
    stream, granted = OddRequests(seed=1), []
    with Client.from_profile(server.profile) as client:
        for number in range(REQUESTS):
            ca, profile = stream.random.choice(list(CAS)), stream.random.choice(PROFILES)
            try:
                certificate = client.issue(ca, stream.request(profile == "intermediate"), profile)
            except (InvalidInputError, RefusedError):
                continue
            file = server.folder / f"made/{number}.crt"
            file.write_bytes(certificate.der)
            granted.append((ca, file))
            if len(granted) % 5 == 0:
                client.revoke(ca, certificate.serial, reason=stream.random.choice(REASONS))
    return granted


def test_pkilint_finds_no_error_in_what_odd_requests_get(server, issued):
    assert REQUESTS / 4 < len(issued) < REQUESTS
    for ca in CAS:
        server.picnic(f"ca crl {ca} --format der --out made/{ca}.crl")
    assert lint(server.folder / "made") == {}


def test_pkilint_does_find_errors(server, tmp_path):
    sound = (server.folder / "made/classic.crt").read_bytes()
    (tmp_path / "bad.crt").write_bytes(sound.replace(b"\x13\x02DE", b"\x13\x02D_"))
    assert list(lint(tmp_path)) == ["bad.crt"]
