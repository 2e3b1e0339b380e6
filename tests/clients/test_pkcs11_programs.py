"""Other people's software, unchanged, on the PKCS#11 module."""

import json
import re
import subprocess
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import grpc
import pkcs11
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import pkcs7
from pkcs11 import Attribute, Mechanism, ObjectClass

from servers import MODULE, PATIENCE, Server, reserve_address, run, tool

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


@pytest.mark.parametrize("key", ["ecdsa-p256 --prehash=sha512", "ecdsa-p384 --prehash"])
def test_ecdsa_takes_a_digest_of_any_length(library, hsm, capfd, key):
    name = f"any-{key.split()[0]}"
    hsm.picnic(f"key create {name} --algorithm {key}")
    hsm.picnic(f"key public {name} --out {name}.pem")
    with library.get_token(token_label="ecdsa").open() as session:
        private = session.get_key(ObjectClass.PRIVATE_KEY, label=name)
        public = session.get_key(ObjectClass.PUBLIC_KEY, label=name)
        for mechanism, hashing in [
            (Mechanism.ECDSA, hashes.SHA224()),
            (Mechanism.ECDSA, hashes.SHA256()),
            (Mechanism.ECDSA, hashes.SHA384()),
            (Mechanism.ECDSA, hashes.SHA512()),
            (Mechanism.ECDSA_SHA256, hashes.SHA256()),
            (Mechanism.ECDSA_SHA384, hashes.SHA384()),
            (Mechanism.ECDSA_SHA512, hashes.SHA512()),
        ]:
            data = hashes.Hash.hash(hashing, b"m") if mechanism == Mechanism.ECDSA else b"m"
            signature = private.sign(data, mechanism=mechanism)
            assert public.verify(data, signature, mechanism=mechanism)
            assert not public.verify(
                bytes([data[0] ^ 1]) + data[1:], signature, mechanism=mechanism
            )
            half = len(signature) // 2
            r, s = (int.from_bytes(part, "big") for part in (signature[:half], signature[half:]))
            public_key(hsm, name).verify(utils.encode_dss_signature(r, s), b"m", ec.ECDSA(hashing))
        with pytest.raises(pkcs11.DataLenRange):
            private.sign(bytes(129), mechanism=Mechanism.ECDSA)
    errors = capfd.readouterr().err
    assert "hash the message first" in errors and "warning" not in errors


def test_ssh_keygen_lists_the_keys_and_nothing_else(hsm, tmp_path, monkeypatch):
    def download(status=0):
        command = [tool("ssh-keygen"), "-D", MODULE]
        # With no terminal, a question about a PIN cannot wait for an answer.
        return run(*command, status=status, stdin=subprocess.DEVNULL, start_new_session=True)

    algorithms = ["ecdsa-p256", "ed25519", "ml-dsa-44", "slh-dsa-shake-128f", "picnic3-l1-ds"]
    for algorithm in algorithms:
        prehash = "--prehash" if algorithm.startswith("ecdsa") else ""
        hsm.picnic(f"key create ssh-{algorithm} --algorithm {algorithm} {prehash}")
    hsm.picnic("ca init for-ssh --algorithm ecdsa-p384 --subject CN=Root --out root.pem")
    hsm.picnic("key csr ssh-ecdsa-p256 --subject CN=Me --out ssh.csr")
    leaf = hsm.picnic("ca issue for-ssh --csr ssh.csr --profile-name client")
    (tmp_path / "chain.pem").write_text(leaf + (hsm.folder / "root.pem").read_text())
    monkeypatch.setenv("PICNIC_PKCS11_CERTIFICATES", str(tmp_path))
    monkeypatch.setenv("PICNIC_PKCS11_PREFIX", "ssh-")

    def line(name):
        key = serialization.load_pem_public_key(hsm.picnic(f"key public {name}").encode())
        text = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
        return f"{text.decode()} {name}\n"

    version = re.search(r"OpenSSH_(\d+)\.(\d+)", run(tool("ssh"), "-V")).groups()
    reads_ed25519 = tuple(map(int, version)) >= (10, 1)
    expected = [line("ssh-ecdsa-p256")] + ([line("ssh-ed25519")] if reads_ed25519 else [])
    assert download() == "".join(expected)
    for key in expected:
        (tmp_path / "key.pub").write_text(key)
        run(tool("ssh-keygen"), "-D", MODULE, "-s", "key.pub", "-I", "me", "key.pub", cwd=tmp_path)
        signed = serialization.load_ssh_public_identity((tmp_path / "key-cert.pub").read_bytes())
        signed.verify_cert_signature()

    monkeypatch.setenv("PICNIC_PKCS11_PREFIX", "ssh-ml-dsa")
    assert download(status=255).strip() == "cannot read public key from pkcs11"


def sign_jar(folder, key, slot=0, kind="EC"):
    """Gives what jarsigner printed, and the certificates that it put into the archive."""
    (folder / "p11.cfg").write_text(f"name = picnic\nlibrary = {MODULE}\nslot = {slot}\n")
    with zipfile.ZipFile(folder / "app.jar", "w") as jar:
        jar.writestr("hello.txt", "hello")
    flags = "-keystore NONE -storetype PKCS11 -addprovider SunPKCS11 -providerArg p11.cfg"
    flags += f" -storepass unused -sigfile SIGNER app.jar {key}"
    output = run(tool("jarsigner"), *flags.split(), cwd=folder)
    with zipfile.ZipFile(folder / "app.jar") as jar:
        return output, pkcs7.load_der_pkcs7_certificates(jar.read(f"META-INF/SIGNER.{kind}"))


def test_jarsigner_follows_a_rotation_or_is_warned(hsm, tmp_path, monkeypatch):
    def certify(profile):
        hsm.picnic("key csr jar --subject CN=Jar --out jar.csr")
        line = f"--profile {profile} ca issue for-jars --csr jar.csr --profile-name code-signing"
        return hsm.picnic(line)

    def assert_signs_under(*chain):
        output, certificates = sign_jar(tmp_path, "jar")
        assert "picnic-pkcs11" not in output
        assert set(certificates) == set(x509.load_pem_x509_certificates("".join(chain).encode()))

    hsm.picnic("key create jar --algorithm ecdsa-p256 --prehash")
    root = hsm.picnic("ca init for-jars --algorithm ecdsa-p384 --subject CN=Root")
    hsm.picnic("identity create builder --role signer --keys jar --out builder.toml")
    hsm.picnic("identity create clerk --role issuer --keys for-jars --out clerk.toml")
    monkeypatch.setenv("PICNIC_PROFILE", str(hsm.folder / "builder.toml"))
    assert_signs_under(certify(hsm.profile), root)

    # The clerk has no power over the key, so its certificates count only once their CA is named.
    hsm.picnic("key rotate jar")
    older, newer = certify("clerk.toml"), certify("clerk.toml")
    output, _ = sign_jar(tmp_path, "jar")
    assert output.count('warning: version 2 of key "jar" has no certificate') == 1
    monkeypatch.setenv("PICNIC_PKCS11_CA", "for-jars")
    assert_signs_under(newer, root)

    (tmp_path / "chosen.pem").write_text(older)
    monkeypatch.setenv("PICNIC_PKCS11_CERTIFICATES", str(tmp_path))
    assert_signs_under(older)


class WithoutKeyCertificates(grpc.GenericRpcHandler):
    """Passes calls on to a server, but for the one that the first release lacks."""

    def __init__(self, channel):
        self.channel = channel

    def service(self, call):
        if call.method.endswith("/GetKeyCertificate"):
            return None
        forward = self.channel.unary_unary(call.method)
        return grpc.unary_unary_rpc_method_handler(lambda request, _: forward(request))


def test_a_server_that_finds_no_certificates_leaves_a_placeholder(tmp_path, monkeypatch):
    options = [("grpc.enable_http_proxy", 0)]
    with Server(tmp_path, "dev") as dev, grpc.insecure_channel(dev.address, options) as channel:
        dev.picnic("key create old --algorithm ecdsa-p256")
        earlier = grpc.server(ThreadPoolExecutor(1), [WithoutKeyCertificates(channel)])
        port = earlier.add_insecure_port("127.0.0.1:0")
        earlier.start()
        monkeypatch.delenv("PICNIC_PROFILE")
        monkeypatch.setenv("PICNIC_SERVER", f"http://127.0.0.1:{port}")
        try:
            listing = run(tool("pkcs11-tool"), "--module", MODULE, "-O", "--type", "cert")
        finally:
            earlier.stop(None).wait()
    assert "CN=old" in listing and "picnic-pkcs11" not in listing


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


def issue_with_step_ca(folder):
    """Starts the CA that is set up there, gets a certificate, and returns its checked issuer."""
    step = tool("step")
    with subprocess.Popen([tool("step-ca"), folder / "config/ca.json"]) as ca:
        try:
            end = time.monotonic() + PATIENCE
            while subprocess.run([step, "ca", "health"], capture_output=True).returncode:
                assert ca.poll() is None and time.monotonic() < end
                time.sleep(0.1)
            flags = "web.example web.pem web.key --provisioner-password-file password"
            run(step, "ca", "certificate", *flags.split(), cwd=folder)
        finally:
            ca.kill()
    leaf, issuer = x509.load_pem_x509_certificates((folder / "web.pem").read_bytes())
    leaf.verify_directly_issued_by(issuer)
    return issuer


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

    issuer = issue_with_step_ca(tmp_path)
    assert issuer.public_key() == public_key(hsm, "step")
    assert '"step"' in hsm.picnic("audit export --key step").splitlines()[-1]
