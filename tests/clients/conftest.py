import os

import pytest

from servers import Server

KEYS = {
    "picnic": "picnic3-l1-ds",
    "largest": "picnic-l5-ur",
    "p256": "ecdsa-p256 --prehash",
    "p384": "ecdsa-p384",
    "edwards": "ed25519",
    "lattice": "ml-dsa-44",
    "hashes": "slh-dsa-shake-128f",
}


@pytest.fixture(scope="session")
def hsm(tmp_path_factory):
    """A server with a key of each type, and `NAME.pem` for each."""
    with Server(tmp_path_factory.mktemp("hsm")) as server:
        for name, algorithm in KEYS.items():
            server.picnic(f"key create {name} --algorithm {algorithm}")
            server.picnic(f"key public {name} --out {name}.pem")
        yield server


@pytest.fixture
def module_env(hsm, monkeypatch):
    """The module's settings, in this process and for others."""
    monkeypatch.delenv("PICNIC_SERVER", raising=False)
    monkeypatch.setenv("PICNIC_PROFILE", str(hsm.profile))
    return os.environ


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """A server with a Picnic CA, whose certificate is `root.pem`."""
    with Server(tmp_path_factory.mktemp("pki")) as server:
        server.picnic("ca init root --algorithm picnic3-l1-ds --subject CN=Root --out root.pem")
        yield server
