"""Other people's software, unchanged, on the PKCS#11 module."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pkcs11
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pkcs11 import Attribute, Mechanism, ObjectClass

from servers import MODULE, PATIENCE, reserve_address, run, tool

pytestmark = pytest.mark.usefixtures("module_env")
PICNIC = Mechanism._VENDOR_DEFINED


@pytest.fixture
def library():
    library = pkcs11.lib(str(MODULE))
    yield library
    library.finalize()


def public_key(hsm, name):
    return serialization.load_pem_public_key((hsm.folder / f"{name}.pem").read_bytes())


@pytest.mark.parametrize(
    ("token", "name", "mechanism"),
    [
        ("picnic", "picnic", PICNIC),
        ("picnic", "largest", PICNIC),
        ("ed25519", "edwards", Mechanism.EDDSA),
        ("ml-dsa", "lattice", Mechanism.ML_DSA),
    ],
)
def test_python_pkcs11_signs_and_verifies(library, hsm, token, name, mechanism):
    with library.get_token(token_label=token).open(user_pin="any") as session:
        private, public = (
            session.get_key(kind, label=name)
            for kind in (ObjectClass.PRIVATE_KEY, ObjectClass.PUBLIC_KEY)
        )
        assert private.id == public.id and private[Attribute.SENSITIVE]
        for data in (b"hello", iter([b"he", b"llo"])):
            signature = private.sign(data, mechanism=mechanism)
            assert public.verify(b"hello", signature, mechanism=mechanism)
            assert not public.verify(b"other", signature, mechanism=mechanism)
    (hsm.folder / "message").write_bytes(b"hello")
    (hsm.folder / "signature").write_bytes(signature)
    hsm.picnic(f"verify --public-key {name}.pem message --signature signature")


def test_threads_sign_at_once(library, hsm):
    def sign(message):
        with library.get_token(token_label="ed25519").open() as session:
            key = session.get_key(ObjectClass.PRIVATE_KEY, label="edwards")
            return key.sign(message, mechanism=Mechanism.EDDSA)

    messages = [bytes([index]) for index in range(64)]
    with ThreadPoolExecutor(8) as threads:
        for message, signature in zip(messages, threads.map(sign, messages), strict=True):
            public_key(hsm, "edwards").verify(signature, message)


@pytest.mark.parametrize(
    ("token", "name", "mechanism", "hashing", "size"),
    [
        ("ecdsa", "p256", "ECDSA", hashes.SHA256(), 5),
        ("ecdsa", "p256", "ECDSA-SHA256", hashes.SHA256(), 5000),
        ("ecdsa", "p384", "ECDSA-SHA384", hashes.SHA384(), 5000),
        ("ed25519", "edwards", "EDDSA", None, 5),
    ],
)
def test_pkcs11_tool_signs(hsm, tmp_path, token, name, mechanism, hashing, size):
    message, base = bytes(size), [tool("pkcs11-tool"), "--module", MODULE, "--token-label", token]
    (tmp_path / "in").write_bytes(
        hashes.Hash.hash(hashing, message) if mechanism == "ECDSA" else message
    )
    # Up to 0.23, it finds a key to sign with only by its ID.
    listing = run(*base, "--list-objects", "--type", "privkey")
    key_id = listing.split(f" {name}\n")[1].split("ID:")[1].split()[0]
    flags = f"--sign --id {key_id} -m {mechanism} --pin any --signature-format openssl -i in -o out"
    run(*base, *flags.split(), cwd=tmp_path)
    public_key(hsm, name).verify(
        (tmp_path / "out").read_bytes(), message, *([ec.ECDSA(hashing)] if hashing else [])
    )


def test_keytool_makes_a_request_and_sees_the_certificate_that_it_gets(hsm, tmp_path, monkeypatch):
    (tmp_path / "p11.cfg").write_text(f"name = picnic\nlibrary = {MODULE}\nslot = 0\n")
    store = "-keystore NONE -storetype PKCS11 -addprovider SunPKCS11 -providerarg p11.cfg"
    store += " -storepass unused -alias p256"
    run(
        tool("keytool"),
        *f"-certreq -file p256.csr -sigalg SHA256withECDSA {store}".split(),
        cwd=tmp_path,
    )
    hsm.picnic("ca init java --algorithm ecdsa-p384 --subject CN=JavaRoot")
    (tmp_path / "certificates").mkdir()
    files = f"--csr {tmp_path}/p256.csr --out {tmp_path}/certificates/p256.pem"
    hsm.picnic(f"ca issue java --profile-name client {files}")
    monkeypatch.setenv("PICNIC_PKCS11_CERTIFICATES", str(tmp_path / "certificates"))
    assert "Issuer: CN=JavaRoot" in run(tool("keytool"), *f"-list -v {store}".split(), cwd=tmp_path)


@pytest.mark.slow
def test_step_ca_issues_a_certificate(hsm, tmp_path, monkeypatch):
    step, address = tool("step"), reserve_address()
    monkeypatch.setenv("STEPPATH", str(tmp_path))
    (tmp_path / "password").write_text("only-for-this-test")
    flags = (
        f"--name Test --dns 127.0.0.1 --address {address} --provisioner me --password-file password"
    )
    run(step, "ca", "init", "--deployment-type", "standalone", *flags.split(), cwd=tmp_path)
    hsm.picnic("key create step --algorithm ecdsa-p256 --prehash")
    hsm.picnic("key public step --out step.pem")
    hsm.picnic(f"key csr step --subject CN=Step --out {tmp_path}/step.csr")
    flags = "--profile intermediate-ca --password-file password step.csr"
    flags += " certs/root_ca.crt secrets/root_ca_key"
    (tmp_path / "certs/intermediate_ca.crt").write_text(
        run(step, "certificate", "sign", *flags.split(), cwd=tmp_path)
    )
    (tmp_path / "secrets/intermediate_ca_key").unlink()
    key_id = (
        run(tool("pkcs11-tool"), "--module", MODULE, "-O", "--type", "privkey")
        .split(" step\n")[1]
        .split()[1]
    )
    settings = json.loads((tmp_path / "config/ca.json").read_text())
    settings["key"] = f"pkcs11:id={key_id};object=step"
    settings["kms"] = {
        "type": "pkcs11",
        "uri": f"pkcs11:module-path={MODULE};token=ecdsa?pin-value=unused",
    }
    (tmp_path / "config/ca.json").write_text(json.dumps(settings))

    with subprocess.Popen([tool("step-ca"), tmp_path / "config/ca.json"]) as ca:
        try:
            end = time.monotonic() + PATIENCE
            while subprocess.run([step, "ca", "health"], capture_output=True).returncode:
                assert ca.poll() is None and time.monotonic() < end
                time.sleep(0.1)
            flags = "web.example web.pem web.key --provisioner-password-file password"
            run(step, "ca", "certificate", *flags.split(), cwd=tmp_path)
        finally:
            ca.kill()
    leaf, issuer = x509.load_pem_x509_certificates((tmp_path / "web.pem").read_bytes())
    leaf.verify_directly_issued_by(issuer)
    assert issuer.public_key() == public_key(hsm, "step")
    assert '"step"' in hsm.picnic("audit export --key step").splitlines()[-1]
