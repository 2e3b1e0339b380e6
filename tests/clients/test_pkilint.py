"""Whatever a request holds, the CA refuses it or issues something that pkilint accepts."""

import json
import os
import subprocess
import urllib.request
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.x509 import ocsp
from picnic_client import Client, InvalidInputError, RefusedError

from odd_requests import OddRequests
from servers import PATIENCE, Server, reserve_address, tool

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
    server = Server(tmp_path_factory.mktemp("pkilint"))
    server.crl_address = reserve_address()
    server.flags = ["--crl-listen", server.crl_address]
    with server:
        (server.folder / "made").mkdir()
        (server.folder / "wide.toml").write_text(WIDE_PROFILE)
        for ca, flags in CAS.items():
            flags += f" --base-url http://ca.example.com --format der --out made/{ca}.crt"
            server.picnic(f"ca init {ca} {flags}")
            server.picnic(f"ca update {ca} --ocsp on")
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


def ask_status(server, ca, file, digest):
    """Saves the OCSP answer beside the certificate, and gives its status."""
    leaf, issuer = (
        x509.load_der_x509_certificate(path.read_bytes())
        for path in (file, file.with_name(f"{ca}.crt"))
    )
    request = ocsp.OCSPRequestBuilder().add_certificate(leaf, issuer, digest).build()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    body = request.public_bytes(serialization.Encoding.DER)
    with direct.open(f"http://{server.crl_address}/{ca}.ocsp", body, PATIENCE) as reply:
        answer = reply.read()
    file.with_suffix(".ocsp").write_bytes(answer)
    return ocsp.load_der_ocsp_response(answer).certificate_status.name


def test_pkilint_finds_no_error_in_what_odd_requests_get(server, issued):
    assert REQUESTS / 4 < len(issued) < REQUESTS
    for ca in CAS:
        server.picnic(f"ca crl {ca} --format der --out made/{ca}.crl")
    for number, (ca, file) in enumerate(issued, 1):
        status = ask_status(server, ca, file, hashes.SHA1() if number % 2 else hashes.SHA256())
        assert status == ("GOOD" if number % 5 else "REVOKED")
    assert lint(server.folder / "made") == {}


def test_pkilint_does_find_errors(server, tmp_path):
    sound = (server.folder / "made/classic.crt").read_bytes()
    (tmp_path / "bad.crt").write_bytes(sound.replace(b"\x13\x02DE", b"\x13\x02D_"))
    assert list(lint(tmp_path)) == ["bad.crt"]
