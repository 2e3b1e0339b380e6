"""nginx serves HTTPS with keys on the server, through pkcs11-provider and the PKCS#11 module."""

import pytest

from nginx import Nginx, curl
from openssl import certify, program
from servers import MODULE, run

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
def test_both_workers_serve_a_page(pki, tmp_path, token, algorithm, version):
    kind = algorithm.split()[0]
    name = f"site-{kind}-{version}"
    pki.picnic(f"ca init for-{name} --algorithm {kind} --subject CN=Root --out for-{name}.pem")
    certify(pki, name, algorithm, ca=f"for-{name}", profile="server")
    pki.picnic(f"identity create {name} --role signer --keys {name} --out {name}.toml")
    provider = run(program("pkcs11-provider")).strip()
    (tmp_path / "openssl.cnf").write_text(OPENSSL.format(provider=provider, module=MODULE))
    env = {"OPENSSL_CONF": tmp_path / "openssl.cnf", "PICNIC_PROFILE": pki.folder / f"{name}.toml"}
    key = f"store:pkcs11:token={token};object={name};type=private"
    site = f'ssl_certificate {pki.folder}/{name}.pem; ssl_certificate_key "{key}";'
    flags = f"--cacert for-{name}.pem --tlsv{version} --tls-max {version}"

    before = pki.metric("picnic_signatures_total", kind)
    # A worker reads the profile again, so it must stay the user who can.
    with Nginx(tmp_path, env, site, "env PICNIC_PROFILE;", user="root root") as nginx:
        # It looks the key up at its first handshake, and must get the certified version.
        pki.picnic(f"key rotate {name}")
        nginx.ask_each_worker(lambda: curl(nginx.url, flags, {}, pki.folder))
    assert pki.metric("picnic_signatures_total", kind) == before + 2
    assert "[crit]" not in nginx.log.read_text()
