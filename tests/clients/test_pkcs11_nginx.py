"""nginx serves HTTPS with keys on the server, through pkcs11-provider and the PKCS#11 module."""

import grp
import os
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from servers import MODULE, PATIENCE, reserve_address, run, tool

pytestmark = pytest.mark.usefixtures("module_env")

OPENSSL = """
openssl_conf = init
[init]
providers = providers
[providers]
default = default_provider
pkcs11 = pkcs11
[default_provider]
activate = 1
[pkcs11]
module = {provider}
pkcs11-module-path = {module}
activate = 1
"""
NGINX = """
daemon off;
{user}
worker_processes 2;
pid nginx.pid;
env PICNIC_PROFILE;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {{
        listen {address} ssl reuseport;
        ssl_certificate site.pem;
        ssl_certificate_key "store:{key}";
        return 200 "hello from $pid";
    }}
}}
"""


@contextmanager
def nginx(folder, key):
    """Gives its address and its master process."""
    address, provider = reserve_address(), run(tool("pkcs11-provider")).strip()
    (folder / "openssl.cnf").write_text(OPENSSL.format(provider=provider, module=MODULE))
    # A worker reads the profile again, so it must stay the user who can.
    user = f"user root {grp.getgrgid(0).gr_name};" if os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(NGINX.format(user=user, address=address, key=key))
    command = [tool("newer-nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    env = os.environ | {"OPENSSL_CONF": str(folder / "openssl.cnf")}
    with subprocess.Popen(command, env=env) as master:
        try:
            end, (host, port) = time.monotonic() + PATIENCE, address.split(":")
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex((host, int(port))) == 0:
                        break
                assert master.poll() is None and time.monotonic() < end
                time.sleep(0.05)
            yield address, master
        finally:
            master.terminate()


@pytest.mark.parametrize(
    ("token", "algorithm", "version"),
    [
        ("ecdsa", "ecdsa-p256 --prehash", "1.2"),
        ("ecdsa", "ecdsa-p256 --prehash", "1.3"),
        ("ecdsa", "ecdsa-p384 --prehash", "1.3"),
        ("ed25519", "ed25519", "1.3"),
        ("ml-dsa", "ml-dsa-65", "1.3"),
    ],
)
def test_both_workers_serve_a_page(hsm, tmp_path, monkeypatch, capfd, token, algorithm, version):
    name = f"site-{algorithm.split()[0]}-{version}"
    hsm.picnic(f"key create {name} --algorithm {algorithm}")
    root = f"--algorithm {algorithm.split()[0]} --subject CN=Root --out {tmp_path}/root.pem"
    hsm.picnic(f"ca init for-{name} {root}")
    hsm.picnic(f"key csr {name} --subject CN=Site --san 127.0.0.1 --out {name}.csr")
    hsm.picnic(
        f"ca issue for-{name} --csr {name}.csr --profile-name server --out {tmp_path}/site.pem"
    )
    hsm.picnic(f"identity create {name} --role signer --keys {name} --out {name}.toml")
    monkeypatch.setenv("PICNIC_PROFILE", str(hsm.folder / f"{name}.toml"))
    curl = [tool("newer-curl"), "-sS", "--noproxy", "*", "--cacert", tmp_path / "root.pem"]
    curl += [f"--tlsv{version}", "--tls-max", version]

    before, pages = hsm.metric("picnic_signatures_total", algorithm.split()[0]), []
    with nginx(tmp_path, f"pkcs11:token={token};object={name};type=private") as (address, master):
        # A worker looks the key up at its first handshake, and must get the certified version.
        hsm.picnic(f"key rotate {name}")
        while len(set(pages)) < 2:
            assert len(pages) < 100
            pages.append(run(*curl, f"https://{address}/"))
    assert all(page.startswith("hello from ") for page in pages)
    assert hsm.metric("picnic_signatures_total", algorithm.split()[0]) == before + len(pages)
    assert master.returncode == 0 and capfd.readouterr().err == ""
