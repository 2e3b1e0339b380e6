"""TLS 1.3 with Picnic keys on the server, through stock nginx, curl, s_server and s_client."""

import contextlib
import signal
import subprocess

import pytest

from nginx import Nginx, accepts, curl, eventually
from openssl import Openssl, certify, with_provider
from servers import Server, reserve_address, run

FITTING = ["picnic3-l1-ds", "picnic3-l3-ds", "picnic3-l5-ds"]
FITTING += ["picnic-l1-fs", "picnic-l1-ur", "picnic-l1-full"]
TLS_FAILED, NOT_TRUSTED = 35, 60


def site(server, name, key=None):
    key = key or f"store:picnic:{name}"
    return f'ssl_certificate {server.folder}/{name}.pem; ssl_certificate_key "{key}";'


def visitor(server, nginx):
    """curl with a provider that only verifies."""
    env = with_provider(server.folder)
    return lambda flags="--cacert root.pem", **how: curl(
        nginx.url, flags, env, server.folder, **how
    )


@contextlib.contextmanager
def s_server(openssl, flags):
    """Gives its address and its log."""
    address, log = reserve_address(), openssl.folder / "s_server.log"
    command = openssl.command(f"s_server -accept {address} -www {flags}")
    with log.open("w") as output:
        options = {"env": openssl.env, "cwd": openssl.folder, "stdout": output, "stderr": output}
        with subprocess.Popen(command, **options) as process:
            try:
                eventually(lambda: process.poll() is not None or accepts(address))
                yield address, log
            finally:
                process.kill()


def s_client(openssl, address, flags="", status=0):
    checks = "-CAfile root.pem -verify_return_error -verify_ip 127.0.0.1"
    line = f"s_client -connect {address} {checks} -ign_eof {flags}"
    return openssl(line, status, input=b"GET / HTTP/1.0\r\n\r\n")


def test_nginx_serves_through_a_rotation_and_a_reload(pki, tmp_path):
    certify(pki, "site", "picnic3-l1-ds", profile="server")
    openssl = Openssl.signing(pki)
    openssl("pkey -in picnic:site -out site-1.key")
    with Nginx(tmp_path, openssl.env, site(pki, "site")) as nginx:
        fetch = visitor(pki, nginx)
        nginx.ask_each_worker(fetch)
        pki.picnic("key rotate site")
        nginx.ask_each_worker(fetch)

        # Each of these names the version that has the certificate.
        for key in ["store:picnic:site?version=1", pki.folder / "site-1.key"]:
            nginx.configure(site(pki, "site", key))
            nginx.reload()
            nginx.ask_each_worker(fetch)

        nginx.configure(site(pki, "site"))
        assert "key values mismatch" in run(*nginx.command, "-t", env=nginx.env, status=1)
        certify(pki, "site", profile="server")
        nginx.reload()
        pki.picnic("key disable site --key-version 1")
        nginx.ask_each_worker(fetch)


def test_curl_refuses_another_root_of_the_same_name(pki, tmp_path):
    certify(pki, "named", "picnic3-l1-ds", profile="server")
    pki.picnic("ca init twin --algorithm picnic3-l1-ds --subject CN=Root --out twin.pem")
    # With the root's key identifier too, only the signature tells the two apart.
    openssl = Openssl.signing(pki)
    identifier = openssl("x509 -in root.pem -noout -ext subjectKeyIdentifier").split()[-1]
    pki.picnic("key create forger --algorithm picnic3-l1-ds")
    openssl(
        "req -x509 -key picnic:forger -subj /CN=Root -addext basicConstraints=critical,CA:true "
        f"-addext subjectKeyIdentifier={identifier} -out forged.pem"
    )
    with Nginx(tmp_path, openssl.env, site(pki, "named")) as nginx:
        fetch = visitor(pki, nginx)
        assert "worker=" in fetch()
        assert "issuer" in fetch("--cacert twin.pem", status=NOT_TRUSTED)
        assert "signature" in fetch("--cacert forged.pem", status=NOT_TRUSTED)


def test_nginx_and_curl_do_mutual_tls(pki, tmp_path):
    certify(pki, "inner", "picnic3-l1-ds", profile="server")
    certify(pki, "caller", "picnic-l1-fs", profile="client")
    pki.picnic("ca init foreign --algorithm picnic3-l1-ds --subject CN=Root --out foreign.pem")
    certify(pki, "stranger", "picnic3-l1-ds", ca="foreign", profile="client")
    openssl = Openssl.signing(pki)
    settings = f"ssl_verify_client on; ssl_client_certificate {pki.folder}/root.pem;"
    with Nginx(tmp_path, openssl.env, site(pki, "inner") + settings) as nginx:

        def fetch(name):
            openssl(f"pkey -in picnic:{name} -out {name}.key")
            flags = f"--cacert root.pem --cert {name}.pem --key {name}.key"
            return curl(nginx.url, flags, openssl.env, pki.folder)

        assert "client=CN=caller" in fetch("caller")
        assert "The SSL certificate error" in fetch("stranger")
        assert "No required SSL certificate" in visitor(pki, nginx)()


def test_a_handshake_fails_promptly_and_the_log_says_why(tmp_path):
    (tmp_path / "nginx").mkdir()
    with Server(tmp_path) as server:
        server.picnic("ca init root --algorithm picnic3-l1-ds --subject CN=Root --out root.pem")
        certify(server, "web", "picnic3-l1-ds", profile="server")
        env = with_provider(tmp_path, profile=server.profile, timeout=3)
        with Nginx(tmp_path / "nginx", env, site(server, "web")) as nginx:
            fetch = visitor(server, nginx)

            def fails_because(cause):
                # curl gives up before the 30 seconds that the other clients would retry for.
                fetch("--cacert root.pem --max-time 20", status=TLS_FAILED)
                eventually(lambda: cause in nginx.log.read_text())

            nginx.ask_each_worker(fetch)
            server.picnic("key disable web")
            fails_because('picnic:web?version=1: key "web" is disabled')
            server.picnic("key enable web")

            server.process.send_signal(signal.SIGSTOP)
            fails_because("gave no answer in 3s")
            server.process.send_signal(signal.SIGCONT)

            server.stop()
            fails_because("cannot reach the server")
            assert "cannot reach the server" in run(*nginx.command, "-t", env=env, status=1)
            server.start()
            nginx.ask_each_worker(fetch)


@pytest.mark.parametrize("algorithm", FITTING)
def test_each_set_that_fits_signs_for_both_ends(pki, algorithm):
    ends = [f"{end}-{algorithm}" for end in ("server", "client")]
    for end in ends:
        certify(pki, end, algorithm, profile=end.partition("-")[0])
    server, client = (f"-cert {end}.pem -key picnic:{end}" for end in ends)
    openssl = Openssl.signing(pki)
    checks = "-Verify 1 -verify_return_error -verifyCAfile root.pem"
    with s_server(openssl, f"{server} {checks}") as (address, _):
        output = s_client(openssl, address, client)
    kind = "picnic-ds" if algorithm.endswith("-ds") else "picnic"
    assert f"Peer signature type: {kind}\n" in output
    assert "TLSv1.3" in output
    assert f"Subject: CN={ends[1]}" in output


def test_it_signs_and_verifies_on_the_small_stack_of_an_async_job(pki):
    certify(pki, "async", "picnic3-l5-ds", profile="server")
    openssl = Openssl.signing(pki)
    with s_server(openssl, "-async -cert async.pem -key picnic:async") as (address, _):
        for _ in range(2):
            assert "200 ok" in s_client(openssl, address, "-async")


@pytest.mark.parametrize(
    ("name", "algorithm", "cause"),
    [
        ("too-long", "picnic-l3-full", "over its 65535 bytes"),
        ("digests", "picnic3-l1-ds --prehash", "signs only digests"),
    ],
)
def test_a_key_that_cannot_serve_says_why(pki, name, algorithm, cause):
    certify(pki, name, algorithm, profile="server")
    openssl = Openssl.signing(pki)
    with s_server(openssl, f"-cert {name}.pem -key picnic:{name}") as (address, log):
        s_client(openssl, address, status=1)
        eventually(lambda: cause in log.read_text())


def test_a_key_keeps_its_own_security_level(pki):
    pki.picnic("ca init strong --algorithm picnic3-l3-ds --subject CN=Strong --out strong.pem")
    openssl = Openssl.signing(pki)
    for level, status in [("l1", 1), ("l3", 0)]:
        name = f"level-{level}"
        certify(pki, name, f"picnic3-{level}-ds", ca="strong", profile="server")
        with s_server(openssl, f"-cert {name}.pem -key picnic:{name}") as (address, _):
            output = s_client(openssl, address, "-CAfile strong.pem -auth_level 4", status)
        assert ("key too weak" in output) == bool(status)


@pytest.mark.parametrize("key", ["ec -pkeyopt group:P-256", "rsa:2048", "ed25519", "ML-DSA-44"])
def test_other_algorithms_do_tls_as_before(pki, key):
    loaded, stock = Openssl.signing(pki), Openssl(pki)
    names = "-subj /CN=other -addext subjectAltName=IP:127.0.0.1"
    loaded(f"req -x509 -newkey {key} -noenc -keyout other.key {names} -out other.pem")
    versions = ["-tls1_3"] if key == "ML-DSA-44" else ["-tls1_3", "-tls1_2"]
    for server, client in [(loaded, stock), (stock, loaded)]:
        with s_server(server, "-cert other.pem -key other.key") as (address, _):
            for version in versions:
                assert "200 ok" in s_client(client, address, f"-CAfile other.pem {version}")
