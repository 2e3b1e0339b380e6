"""One suite for the Rust, Python and Go clients, against a real server over mutual TLS.

Each client has a driver. That reads a command on each line, as JSON with bytes in base64, and
answers on a line with the result, or with the error's kind, reason, text and retry delay.
"""

import base64
import hashlib
import json
import os
import secrets
import select
import signal
import subprocess
import sys
import time
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from proxy import Proxy
from servers import PATIENCE, ROOT, Server, replace, reserve_address, run, tool

PEM = serialization.Encoding.PEM
DRIVERS = {
    "rust": [ROOT / "target/debug/examples/conformance"],
    "python": [sys.executable, ROOT / "tests/clients/driver.py", "Client"],
    "asyncio": [sys.executable, ROOT / "tests/clients/driver.py", "AsyncClient"],
    "go": [ROOT / "target/go/conformance"],
}


class Failure(Exception):
    pass


class Driver:
    def __init__(self, process):
        self.process = process

    def __call__(self, do, **fields):
        self.send(do, **fields)
        return self.receive()

    def connect(self, profile="", server="", timeout_ms=60_000, retry_ms=0):
        self(
            "connect", profile=str(profile), server=server, timeout_ms=timeout_ms, retry_ms=retry_ms
        )

    def send(self, do, **fields):
        line = json.dumps(
            {"do": do, **fields}, default=lambda data: base64.b64encode(data).decode()
        )
        print(line, file=self.process.stdin, flush=True)

    def has_answered(self) -> bool:
        return bool(select.select([self.process.stdout], [], [], 0)[0])

    def receive(self):
        def decode(fields):
            return fields | {
                name: base64.b64decode(fields[name] or "")
                for name in fields.keys() & {"signature", "der"}
            }

        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the driver hangs"
        answer = json.loads(self.process.stdout.readline(), object_hook=decode)
        if "error" in answer:
            raise Failure("{error} {reason}: {text}".format(**answer), answer["delay"])
        return answer


def fails(pattern):
    """The text of a failure is `Kind REASON: sentence`."""
    return pytest.raises(Failure, match=pattern)


def until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def private_pem(key):
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def certificate(name, key, issuer_key, last_year):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (name, "outside"))
    life = (datetime(year, 1, 1, tzinfo=UTC) for year in (2019, last_year))
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), *life
    )
    builder = builder.add_extension(x509.BasicConstraints(key is issuer_key, None), critical=True)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(PEM)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It also trusts a second CA for clients, so that a certificate can have expired."""
    server = Server(tmp_path_factory.mktemp("server"))
    server.outside_key = key = ec.generate_private_key(ec.SECP256R1())
    both = (server.folder / "data/tls/ca.pem").read_bytes() + certificate("outside", key, key, 2200)
    (server.folder / "clients.pem").write_bytes(both)
    server.flags = ["--tls-client-ca", server.folder / "clients.pem"]
    with server:
        server.picnic("key create demo --algorithm picnic3-l1-ds")
        server.picnic("key create largest --algorithm picnic-l5-ur")
        server.picnic("key create web --algorithm ecdsa-p256")
        server.picnic("key csr web --subject CN=web --san web.example --out web.csr")
        server.picnic("ca init root --algorithm ecdsa-p256 --subject CN=Root --out root.pem")
        server.csr = (server.folder / "web.csr").read_bytes()
        yield server


@pytest.fixture(scope="module", params=DRIVERS)
def driver(request):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(DRIVERS[request.param], text=True, **pipes) as process:
        yield Driver(process)
        process.kill()


@pytest.fixture
def client(driver, server):
    driver.connect(server.profile)
    return driver


@pytest.fixture
def name():
    return f"n{secrets.token_hex(6)}"


@pytest.mark.parametrize("message", [b"", b"hello"])
def test_only_the_right_signature_verifies(client, message):
    signature, public = (
        client("sign", key="demo", message=message)["signature"],
        client("public_key", key="demo")["der"],
    )
    client("verify", key="demo", message=message, signature=signature)
    client("verify_with", public=public, message=message, signature=signature)
    for wrong in (
        {"message": b"other", "signature": signature},
        {"message": message, "signature": b""},
    ):
        with fails("InvalidSignature"):
            client("verify", key="demo", **wrong)
        with fails("InvalidSignature"):
            client("verify_with", public=public, **wrong)


def test_the_largest_message_and_signatures_pass(client):
    client("sign", key="demo", message=bytes(16 << 20))
    with fails("InvalidInput MESSAGE_TOO_LARGE"):
        client("sign", key="demo", message=bytes((16 << 20) + 1))
    items = [{"key": "largest", "message": bytes([index])} for index in range(24)]
    signed = [
        item | result
        for item, result in zip(items, client("sign_batch", items=items)["items"], strict=True)
    ]
    assert sum(len(item["signature"]) for item in signed) > 4 << 20
    assert client("verify_batch", items=signed)["items"] == [{}] * 24


def test_an_item_of_a_batch_fails_alone(client):
    items = [{"key": key, "message": b"m"} for key in ("demo", "absent", "demo")]
    first, absent, last = client("sign_batch", items=items)["items"]
    assert (absent["error"], absent["reason"]) == ("NotFound", "KEY_NOT_FOUND")
    items = [items[0] | first, items[1] | first, items[2] | last | {"message": b"other"}]
    results = client("verify_batch", items=items)["items"]
    assert [result.get("error") for result in results] == [None, "NotFound", "InvalidSignature"]


def test_a_key_goes_through_its_life(client, name):
    assert client("create_key", key=name, algorithm="ED25519") == {"version": 1, "enabled": True}
    with fails("AlreadyExists KEY_ALREADY_EXISTS"):
        client("create_key", key=name, algorithm="ed25519")
    assert client("rotate_key", key=name)["version"] == client("sign", key=name)["version"] == 2
    assert client("sign", key=name, version=1)["version"] == 1
    assert not client("disable_key", key=name)["enabled"]
    with fails("Refused KEY_DISABLED"):
        client("sign", key=name)
    assert (
        client("enable_key", key=name)
        == client("get_key", key=name)
        == {"version": 2, "enabled": True}
    )
    assert client("list_keys", key=name)["count"] == 1


def test_a_key_with_a_prehash_signs_digests(client, name):
    client("create_key", key=name, algorithm="ecdsa-p256", prehash="sha256")
    signed = client("sign", key=name, prehashed=True, message=hashlib.sha256(b"m").digest())
    public = serialization.load_der_public_key(client("public_key", key=name)["der"])
    public.verify(signed["signature"], b"m", ec.ECDSA(hashes.SHA256()))
    with fails("InvalidInput WRONG_INPUT"):
        client("sign", key=name, message=b"m")


def test_a_digest_does_not_pass_for_a_message_under_a_supplied_key(client, server, name):
    client("create_key", key=name, algorithm="ed25519", prehash="sha512")
    digest, public = hashlib.sha512(b"m").digest(), server.picnic(f"key public {name}").encode()
    signature = client("sign", key=name, prehashed=True, message=digest)["signature"]
    client("verify_with", public=public, prehashed=True, message=digest, signature=signature)
    with fails("InvalidInput WRONG_INPUT"):
        client("verify_with", public=public, message=digest, signature=signature)


def test_a_certificate_is_issued_and_revoked(client, server):
    issued = client("issue", key="root", csr=server.csr)
    leaf = x509.load_der_x509_certificate(issued["der"])
    leaf.verify_directly_issued_by(
        x509.load_pem_x509_certificate((server.folder / "root.pem").read_bytes())
    )
    client("revoke", key="root", serial=issued["serial"])
    crl = x509.load_der_x509_crl(client("crl", key="root")["der"])
    assert crl.get_revoked_certificate_by_serial_number(leaf.serial_number) is not None


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_call_outlasts_a_restart(client, server, ending):
    client.connect(server.profile, retry_ms=60_000)
    assert client("status") == {"identity": "admin", "sealed": False}
    server.process.send_signal(ending)
    server.process.wait(PATIENCE)
    client.send("sign", key="demo", message=b"m")
    time.sleep(0.2)
    server.start()
    client("verify", key="demo", message=b"m", signature=client.receive()["signature"])


def test_after_a_lost_answer_only_a_safe_call_is_sent_again(client, server, name):
    def on_record():
        return len(json.loads(server.picnic("--json ca certs root"))["certificates"])

    def version():
        return json.loads(server.picnic(f"--json key show {name}"))["primary_version"]

    proxy = Proxy(server.address)
    client.connect(server.profile, proxy.address, retry_ms=60_000)
    client("create_key", key=name, algorithm="ed25519")
    before = on_record()
    with proxy.losing_answers():
        client.send("issue", key="root", csr=server.csr)
        until(lambda: on_record() > before)
    assert client.receive()["der"] and on_record() == before + 1
    with proxy.losing_answers():
        client.send("rotate_key", key=name)
        until(lambda: version() == 2)
    with fails("Unavailable"):
        client.receive()
    assert client("get_key", key=name)["version"] == 2
    proxy.close()


def test_the_retry_delay_is_reported_and_honoured(client, server, name):
    def refusals():
        return server.metric("picnic_refusals_total", "RATE_LIMITED")

    server.picnic(f"identity create {name} --role signer --keys web --out {name}.toml")
    server.picnic(f"identity limit {name} --per-second 1 --burst 1")
    client.connect(server.folder / f"{name}.toml")
    with fails("Overloaded RATE_LIMITED") as caught:
        for _ in range(20):
            client("sign", key="web")
    assert 0 < caught.value.args[1] <= 1
    client.connect(server.folder / f"{name}.toml", retry_ms=60_000)
    before = refusals()
    assert before > 0 and client("sign", key="web")["signature"]
    assert refusals() <= before + 1


def test_a_silent_server_costs_only_the_deadline(client, server):
    client.connect(server.profile, timeout_ms=300, retry_ms=60_000)
    server.process.send_signal(signal.SIGSTOP)
    try:
        with fails("DeadlineExceeded.*no answer"):
            client("sign", key="demo")
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_nobody_waits_for_an_absent_or_sealed_server(client, server):
    # A wait for this long would fail the driver.
    patient = {"timeout_ms": 10_000 * PATIENCE, "retry_ms": 10_000 * PATIENCE}
    address = reserve_address()
    client.connect(server.profile, address, **patient)
    with fails(f"Unavailable : cannot reach.*{address}.*(?i:refused)"):
        client("sign", key="demo")
    client.connect(server.profile, **patient)
    server.picnic("seal")
    try:
        assert client("status")["sealed"]
        with fails("Unavailable SEALED.*unseal"):
            client("sign", key="demo")
    finally:
        server.picnic("unseal")


def test_a_denied_call_names_its_cause(client, server, name):
    server.picnic(f"identity create {name} --role verifier --keys demo --out {name}.toml")
    client.connect(server.folder / f"{name}.toml")
    with fails(f"Refused PERMISSION_DENIED.*{name}"):
        client("sign", key="demo")


def outside_profile(server, folder, last_year, ca=None, name="admin"):
    key = ec.generate_private_key(ec.SECP256R1())
    (folder / "key.pem").write_bytes(private_pem(key))
    (folder / "me.pem").write_bytes(certificate(name, key, server.outside_key, last_year))
    files = {
        "key": "key.pem",
        "certificate": "me.pem",
        "ca": ca or server.folder / "data/tls/ca.pem",
    }
    lines = [
        f"server = '{server.address}'",
        *(f"{part}_file = '{file}'" for part, file in files.items()),
    ]
    (folder / "profile.toml").write_text("\n".join(lines))
    return folder / "profile.toml"


def test_certificates_are_checked_both_ways(client, server, tmp_path):
    client.connect(outside_profile(server, tmp_path, 2200))
    assert client("status")["identity"] == "admin"
    client.connect(outside_profile(server, tmp_path, 2020))
    with fails("Refused.*(?i:expired)"):
        client("status")
    client.connect(outside_profile(server, tmp_path, 2200, ca=server.folder / "root.pem"))
    with fails("Refused.*not one that the profile trusts"):
        client("status")


def test_a_profile_is_read_as_people_save_it(client, server, tmp_path):
    text = server.profile.read_text()
    for saved in (
        "\ufeff" + text.replace("\n", "\r\n"),
        "# Zoë's\n" + text.replace("\n", "\n    ").rstrip(),
    ):
        (tmp_path / "é p.toml").write_bytes(saved.encode())
        client.connect(tmp_path / "é p.toml")
        assert client("status")["identity"] == "admin"


def test_a_damaged_profile_is_named_and_never_quoted(client, server, tmp_path):
    text, path = server.profile.read_text(), tmp_path / "profile.toml"
    key = tomllib.loads(text)["key"]
    secret, other = key.splitlines()[1], private_pem(server.outside_key).decode()
    with fails("InvalidInput.*profile.toml.*(?i:no such file)"):
        client.connect(path)
    with fails("InvalidInput.*put them in a file") as caught:
        client.connect(text)
    assert secret[:20] not in str(caught.value)
    for damaged, cause in {
        text[: text.index(secret) + 40].encode(): "near",
        text.replace("format = 1", "format = 2").encode(): "later release",
        text.replace(key, key[:60]).encode(): "`key`",
        text.replace(key, other).encode(): "go together",
        text.replace("server =", "sever =").encode(): "server",
        text.replace("key =", "key_file =").encode(): "`key_file`",
        text.encode("utf-16"): "UTF-8",
        bytes(5 << 20): "over",
    }.items():
        path.write_bytes(damaged)
        with fails(f"InvalidInput.*{cause}") as caught:
            client.connect(path)
        assert secret[:20] not in str(caught.value)


@pytest.mark.parametrize(
    "address", ["https://127.0.0.1:1", "ftp://127.0.0.1:1", "127.0.0.1:port", ""]
)
def test_a_bad_address_is_refused(driver, address):
    with fails("InvalidInput"):
        driver.connect(server=address)


def test_a_dev_server_needs_no_profile(driver, tmp_path):
    with Server(tmp_path, "dev") as server:
        driver.connect(server=f"http://{server.address}")
        driver("verify", key="demo", signature=driver("sign", key="demo")["signature"])


def test_a_refused_call_goes_again_with_a_replaced_profile(
    driver: Driver, server: Server, name: str
) -> None:
    path, second = server.signer_profile(name, "demo"), server.signer_profile(f"{name}-2", "web")
    driver.connect(path)
    with fails("Refused PERMISSION_DENIED"):
        driver("sign", key="web")
    # The client keeps its address.
    replace(path, second.read_text().replace(server.address, reserve_address()).encode())
    server.picnic(f"identity revoke {name}")
    assert driver("sign_batch", items=[{"key": "web"}])["items"][0]["signature"]
    with fails("Refused PERMISSION_DENIED"):
        driver("sign", key="demo")
    server.picnic(f"identity revoke {name}-2")
    with fails(f"Refused UNAUTHENTICATED.*{name}-2"):
        driver("sign", key="web")


def test_a_swapped_link_is_followed_without_a_refusal(
    driver: Driver, server: Server, name: str, tmp_path: Path
) -> None:
    (tmp_path / "link").symlink_to(server.signer_profile(name, "demo"))
    (tmp_path / "next").symlink_to(server.profile)
    driver.connect(tmp_path / "link")
    assert driver("status")["identity"] == name
    (tmp_path / "next").replace(tmp_path / "link")
    time.sleep(1.05)
    assert driver("status")["identity"] == "admin"


def test_a_refused_handshake_goes_again_with_replaced_pem_files(
    driver: Driver, server: Server, name: str, tmp_path: Path
) -> None:
    driver.connect(outside_profile(server, tmp_path, 2020))
    outside_profile(server, tmp_path, 2200)
    # Even a call that is not safe to repeat, since the server never saw it.
    assert driver("create_key", key=name, algorithm="ed25519")["version"] == 1


def test_a_damaged_replacement_keeps_the_credential_in_use(
    driver: Driver, server: Server, name: str, tmp_path: Path
) -> None:
    # Its identity does not exist yet, so each call is refused and makes the client look at once.
    path, text = outside_profile(server, tmp_path, 2200, name=name), server.profile.read_text()
    parts = tomllib.loads(text)
    driver.connect(path)
    for damaged in (
        text[: len(text) // 2],
        text.replace(parts["key"], private_pem(server.outside_key).decode()),
        text.replace(parts["certificate"], parts["certificate"] + parts["ca"][:100]),
        "",
        None,
    ):
        if damaged is None:
            path.unlink()
        else:
            replace(path, damaged.encode())
        with fails(f"Refused UNAUTHENTICATED.*{name}"):
            driver("status")
    server.signer_profile(name, "web")
    assert driver("sign", key="web")["signature"]
    replace(path, text.encode())
    server.picnic(f"identity revoke {name}")
    assert driver("status")["identity"] == "admin"


def test_replacements_lose_no_call_and_leave_one_connection(
    driver: Driver, server: Server, name: str, tmp_path: Path
) -> None:
    def signatures() -> float:
        return server.metric("picnic_signatures_total")

    path, proxy = server.signer_profile(f"{name}-0", "demo"), Proxy(server.address)
    driver.connect(path, proxy.address)
    for turn in range(3):
        stop, before = tmp_path / f"stop-{turn}", signatures()
        renewed = server.signer_profile(f"{name}-{turn + 1}", "demo").read_bytes()
        driver.send("keep_signing", key="demo", callers=6, stop=str(stop))
        try:
            until(lambda before=before: signatures() > before or driver.has_answered())
            replace(path, renewed)
            server.picnic(f"identity revoke {name}-{turn}")
        finally:
            stop.touch()
        driver.receive()
    assert driver("status")["identity"] == f"{name}-3"
    until(lambda: proxy.open_connections() == 1)
    proxy.close()


def test_the_go_package_and_its_signer(server):
    env = os.environ | {"PICNIC_PROFILE": str(server.profile)}
    output = run(
        tool("go"), "test", "-v", "-count=1", ".", cwd=ROOT / "clients/go", env=env, timeout=600
    )
    assert "PASS: TestTheStandardLibrary" in output and "NOT RUN" not in output
