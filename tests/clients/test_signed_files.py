"""CMS, JWS, key sets and SSH keys, between `picnic` and programs that we did not write."""

import json
import os
import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from jwcrypto import jwk, jws

from openssl import Openssl, certify, program
from servers import BINARIES, run

STANDARD = ["ecdsa-p256", "ecdsa-p384", "ed25519", "ml-dsa-44", "ml-dsa-65", "ml-dsa-87"]
STANDARD += ["rsa-pkcs1-2048", "rsa-pss-2048", "slh-dsa-shake-128f"]
CMS_VERIFY = "cms -verify -binary -inform DER -purpose codesign -out /dev/null"


@pytest.fixture(scope="module")
def files(pki):
    """The server, with an ECDSA hierarchy that stock OpenSSL reads, and two files."""
    pki.picnic("ca init top --algorithm ecdsa-p384 --subject CN=Top --out top.pem")
    pki.picnic("ca init code --algorithm ecdsa-p256 --subject CN=Code --parent top --out code.pem")
    (pki.folder / "app").write_bytes(b"one\ntwo\r\n\xff")
    (pki.folder / "forged").write_bytes(b"one\ntwo\r\n\xfe")
    return pki


def peak_memory_mib(server, line):
    command = [BINARIES / "picnic", *line.split()]
    process = subprocess.Popen(
        command, env=server.env, cwd=server.folder, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


@pytest.mark.parametrize("algorithm", [*STANDARD, "ecdsa-p256 --prehash=sha512"])
def test_stock_openssl_verifies_our_cms(files, algorithm):
    name = "cms-" + algorithm.replace(" ", "").replace("=", "")
    certify(files, name, algorithm, ca="code")
    files.picnic(f"sign --key {name} app --format cms --cert {name}.pem --out app.p7s")
    verify = f"{CMS_VERIFY} -in app.p7s -CAfile top.pem -content"
    assert "Verification successful" in Openssl(files)(f"{verify} app -cades")
    Openssl(files)(f"{verify} forged", status=4)
    assert f"by CN={name}" in files.picnic("verify app --signature app.p7s --ca top.pem")


@pytest.mark.parametrize("algorithm", ["ml-dsa-65", "ecdsa-p256", "ed25519", "picnic3-l1-ds"])
def test_100_mb_are_signed_and_verified_in_constant_memory(files, algorithm):
    name = f"large-{algorithm}"
    certify(files, name, algorithm, ca="code")
    with (files.folder / "large").open("wb") as file:
        file.truncate(100_000_000)
    for line in [
        f"sign --key {name} FILE --format cms --out FILE.p7s",
        "verify FILE --signature FILE.p7s --ca top.pem",
    ]:
        small, large = (peak_memory_mib(files, line.replace("FILE", f)) for f in ("app", "large"))
        assert large < small + 10
    openssl = Openssl.verifying(files) if "picnic" in algorithm else Openssl(files)
    assert "successful" in openssl(f"{CMS_VERIFY} -in large.p7s -CAfile top.pem -content large")


def local_signer(files, name, key):
    openssl = Openssl(files)
    openssl(f"req -new -newkey {key} -noenc -keyout {name}.key -subj /CN={name} -out {name}.csr")
    files.picnic(f"ca issue code --csr {name}.csr --profile-name code-signing --out {name}.pem")
    return f"-signer {name}.pem -inkey {name}.key"


@pytest.mark.parametrize(
    ("key", "flags"),
    [
        ("ec -pkeyopt group:P-384", ""),
        ("rsa:2048", "-md sha384"),
        ("rsa:2048", "-keyopt rsa_padding_mode:pss"),
        ("ed25519", "-md sha512"),
        ("ML-DSA-65", "-md sha512"),
        ("ML-DSA-44", "-md shake256"),
        ("SLH-DSA-SHAKE-128f", "-md shake128"),
    ],
)
def test_we_verify_each_algorithm_that_openssl_signs_with(files, key, flags):
    signer = local_signer(files, "local", key)
    Openssl(files)(f"cms -sign -binary -in app {signer} {flags} -certfile code.pem -out theirs")
    assert "by CN=local" in files.picnic("verify app --signature theirs --ca top.pem")
    assert "not the one" in files.picnic("verify forged --signature theirs --ca top.pem", status=1)


def test_we_read_each_form_that_openssl_writes(files):
    first = local_signer(files, "first", "ec -pkeyopt group:P-256")
    second = local_signer(files, "second", "rsa:2048")
    sign = f"-sign -binary -in app {first} -certfile code.pem -out theirs"
    for version, command in [("3.5", "cms"), ("3.0", "cms"), ("3.5", "smime")]:
        forms = ["", "-nodetach", "-outform DER", "-outform PEM", "-outform DER -nodetach"]
        forms += ["-outform DER -nodetach -stream", "-outform PEM -nodetach -stream"]
        forms += [
            "-outform DER -noattr",
            "-outform DER -noattr -nodetach",
            f"-outform DER {second}",
        ]
        forms += ["-keyid", "-cades", "-crlfeol"] if command == "cms" else []
        for form in forms:
            Openssl(files, version)(f"{command} {sign} {form}")
            verify = "verify --signature theirs --ca top.pem"
            assert "by CN=first" in files.picnic(f"{verify} app"), form
            files.picnic(f"{verify} forged", status=1)

    openssl = Openssl(files)
    openssl(f"cms {sign} {second} -md sha512")
    found = json.loads(files.picnic("--json verify app --signature theirs --ca top.pem"))
    assert sorted(one["subject"] for one in found["signers"]) == ["CN=first", "CN=second"]
    openssl(f"cms {sign.replace('-binary', '')}")
    assert "-binary" in files.picnic("verify app --signature theirs --ca top.pem", status=1)
    openssl(f"cms {sign} -md sha1")
    assert "SHA-256 or better" in files.picnic("verify app --signature theirs --ca top.pem", 1)
    openssl(f"cms -sign -binary -in app {first} -nocerts -out theirs")
    assert "--chain" in files.picnic("verify app --signature theirs --ca top.pem", status=1)
    files.picnic("verify app --signature theirs --ca top.pem --chain first.pem --chain code.pem")
    files.picnic("verify app --signature theirs --public-key first.pem")


@pytest.mark.parametrize(
    "algorithm", [*STANDARD[:-1], "ecdsa-p384 --prehash", "rsa-pss-2048 --prehash=sha384"]
)
def test_a_jose_library_accepts_our_jws_through_a_rotation(files, algorithm):
    name = "jws-" + algorithm.replace(" ", "").replace("=", "")
    files.picnic(f"key create {name} --algorithm {algorithm}")
    tokens = []
    for _ in range(2):
        tokens.append(files.picnic(f"sign --key {name} app --format jws"))
        files.picnic(f"key rotate {name}")

    def key_set():
        return jwk.JWKSet.from_json(files.picnic(f"key public {name} --format jwks"))

    def verify(token, keys):
        message = jws.JWS()
        message.allowed_algs = [key["alg"] for key in keys]
        message.deserialize(token, keys)
        return message.payload

    keys = key_set()
    assert [key["kid"] == key.thumbprint() for key in keys] == [True] * 3
    assert [verify(token, keys) for token in tokens] == [(files.folder / "app").read_bytes()] * 2
    files.picnic(f"key disable {name} --key-version 1")
    verify(tokens[1], key_set())
    with pytest.raises(jws.JWKeyNotFound):
        verify(tokens[0], key_set())


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("ES256", {"kty": "EC", "crv": "P-256"}),
        ("ES384", {"kty": "EC", "crv": "P-384"}),
        ("EdDSA", {"kty": "OKP", "crv": "Ed25519"}),
        ("RS512", {"kty": "RSA"}),
        ("PS256", {"kty": "RSA"}),
        ("ML-DSA-65", {"kty": "AKP", "alg": "ML-DSA-65"}),
    ],
)
def test_we_verify_what_a_jose_library_signs(files, name, kind):
    key, keys = jwk.JWK.generate(**kind), jwk.JWKSet()
    for one in [jwk.JWK.generate(kty="RSA"), jwk.JWK.generate(**kind), key]:
        keys.add(one)
    (files.folder / "their.jwks").write_text(keys.export(private_keys=False))
    message = jws.JWS((files.folder / "app").read_bytes())
    message.allowed_algs = [name]
    message.add_signature(key, protected={"alg": name})
    header, _, signature = message.serialize(compact=True).split(".")
    for token in [message.serialize(compact=True), f"{header}..{signature}"]:
        (files.folder / "their.jws").write_text(token)
        files.picnic("verify app --signature their.jws --public-key their.jwks")
        files.picnic("verify forged --signature their.jws --public-key their.jwks", status=1)


@pytest.mark.parametrize("algorithm", ["ecdsa-p256", "ecdsa-p384", "ed25519", "rsa-pkcs1-2048"])
def test_openssh_reads_our_key(files, algorithm):
    name = f"ssh-{algorithm}"
    files.picnic(f"key create {name} --algorithm {algorithm}")
    files.picnic(f"key public {name} --format ssh --out key.pub")
    assert f" {name} " in run(program("ssh-keygen"), "-l", "-f", "key.pub", cwd=files.folder)
    ours = jwk.JWK.from_pem(files.picnic(f"key public {name}").encode()).get_op_key("verify")
    assert load_ssh_public_key((files.folder / "key.pub").read_bytes()) == ours
