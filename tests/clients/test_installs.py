"""Each way to get the product, used outside the checkout. Those from git take the last commit."""

import os
import sys

import pytest

from openssl import Openssl, with_provider
from servers import ROOT, Server, run, tool

pytestmark = pytest.mark.slow
DIST, HOUR = ROOT / "target/dist", 3600
PROGRAM = """
import sys
from picnic_client import Client
client = Client(sys.argv[1])
print(client.verify("demo", b"hello", client.sign("demo", b"hello").signature).algorithm)
"""


def sign_and_verify(server):
    (server.folder / "file").write_text("hello")
    server.picnic("sign --key demo file --out file.sig")
    assert "valid" in server.picnic("verify --key demo file --signature file.sig")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    assert run("sha256sum", "--check", "SHA256SUMS", cwd=DIST).count(": OK") == 2
    folder, [archive] = tmp_path_factory.mktemp("archive"), DIST.glob("*.tar.gz")
    run("tar", "-xf", archive, "--strip-components=1", "-C", folder)
    return folder


def test_the_archive(unpacked, tmp_path):
    with Server(tmp_path, "dev", unpacked / "bin") as server:
        sign_and_verify(server)
        server.picnic("key create p256 --algorithm ecdsa-p256")
        assert "p256" in run(
            tool("pkcs11-tool"),
            "--module",
            unpacked / "lib/libpicnic_pkcs11.so",
            "-O",
            env=server.env,
        )
        env = with_provider(tmp_path, unpacked / "lib/libpicnic_openssl.so", server=server.address)
        Openssl(server, env=env)("dgst -sign picnic:demo -out file.sig file")
        server.picnic("verify --key demo file --signature file.sig")
    assert "aws-lc-sys" in (unpacked / "THIRD-PARTY-LICENSES").read_text()


def test_cargo_install_from_git(tmp_path):
    flags = ["--root", tmp_path, "--target-dir", ROOT / "target/install-test"]
    run(
        "cargo",
        "install",
        "--locked",
        "--git",
        ROOT.as_uri(),
        "picnicd",
        "picnic-cli",
        *flags,
        cwd=tmp_path,
        timeout=HOUR,
    )
    with Server(tmp_path, "dev", tmp_path / "bin") as server:
        sign_and_verify(server)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_install(unpacked, tmp_path, source):
    [wheel] = DIST.glob("*.whl")
    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}#subdirectory=clients/python"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", package, cwd=tmp_path, env=env, timeout=HOUR)
    with Server(tmp_path, "dev", unpacked / "bin") as server:
        output = run(
            tmp_path / "venv/bin/python",
            "-I",
            "-c",
            PROGRAM,
            f"http://{server.address}",
            cwd=tmp_path,
        )
    assert "picnic3-l1-ds" in output
