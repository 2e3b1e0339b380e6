"""RSA keys through the PKCS#11 module."""

import pkcs11
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from pkcs11 import MGF, Attribute, Mechanism, ObjectClass

from servers import MODULE, run, tool
from test_pkcs11_new_keys import chain_of, keytool, library, pkcs11_tool, public_key, server
from test_pkcs11_programs import sign_jar

__all__ = ["library", "server"]

SHA256_INFO = bytes.fromhex("3031300d060960864801650304020105000420")
MESSAGE = bytes(5000)
DIGEST = hashes.Hash.hash(hashes.SHA256(), MESSAGE)
PKCS1, PSS = padding.PKCS1v15(), padding.PSS(padding.MGF1(hashes.SHA256()), 32)


@pytest.mark.parametrize(
    ("allowed", "scheme", "inputs"),
    [
        ("", PKCS1, {"RSA-PKCS": SHA256_INFO + DIGEST, "SHA256-RSA-PKCS": MESSAGE}),
        (
            "--allowed-mechanisms RSA-PKCS-PSS",
            PSS,
            {"RSA-PKCS-PSS --hash-algorithm SHA256": DIGEST, "SHA256-RSA-PKCS-PSS": MESSAGE},
        ),
    ],
    ids=["pkcs1", "pss"],
)
def test_pkcs11_tool_generates_a_key_and_signs(server, tmp_path, allowed, scheme, inputs):
    pkcs11_tool(f"--keypairgen --key-type rsa:2048 --label new --id 01 {allowed}", "rsa")
    assert "RSA 2048 bits" in pkcs11_tool("--list-objects --type pubkey", "rsa")
    for mechanism, data in inputs.items():
        (tmp_path / "in").write_bytes(data)
        pkcs11_tool(f"--sign --id 01 -m {mechanism} -i in -o out", "rsa")
        signature = (tmp_path / "out").read_bytes()
        public_key(server, "new").verify(signature, MESSAGE, scheme, hashes.SHA256())
        checked = pkcs11_tool(f"--verify --id 01 -m {mechanism} -i in --signature-file out", "rsa")
        assert "Signature is valid" in checked


def test_a_key_signs_nothing_but_its_own_padding_and_hash(server, library, capfd):
    server.picnic("key create digests --algorithm rsa-pkcs1-2048 --prehash")
    server.picnic("key create messages --algorithm rsa-pss-2048")
    usual, short_salt = ((Mechanism.SHA256, MGF.SHA256, salt) for salt in (32, 20))
    with library.get_token(token_label="rsa").open() as session:
        for name, mechanism, parameter, data, cause in [
            ("digests", Mechanism.RSA_PKCS, None, DIGEST, "the DigestInfo of a sha256"),
            ("digests", Mechanism.RSA_PKCS, None, b"\0" + SHA256_INFO + DIGEST, "DigestInfo"),
            ("digests", Mechanism.SHA384_RSA_PKCS, None, b"m", "only with PKCS#1 v1.5 and sha256"),
            ("messages", Mechanism.SHA256_RSA_PKCS, None, b"m", "only with PSS"),
            ("messages", Mechanism.RSA_PKCS_PSS, usual, DIGEST, "--prehash"),
            ("messages", Mechanism.SHA256_RSA_PKCS_PSS, short_salt, b"m", "salt of 32 bytes"),
        ]:
            key = session.get_key(ObjectClass.PRIVATE_KEY, label=name)
            with pytest.raises(pkcs11.PKCS11Error):
                key.sign(data, mechanism=mechanism, mechanism_param=parameter)
            assert cause in capfd.readouterr().err
        signature = key.sign(b"m", mechanism=mechanism, mechanism_param=usual)
        public = public_key(server, "messages")
        public.verify(signature, b"m", PSS, hashes.SHA256())
        assert int.from_bytes(key[Attribute.MODULUS]) == public.public_numbers().n
        with pytest.raises(pkcs11.AttributeSensitive):
            key[Attribute.PRIME_1]


def test_keytool_generates_a_key_that_signs_a_jar(server, tmp_path):
    (tmp_path / "p11.cfg").write_text(f"name = picnic\nlibrary = {MODULE}\nslot = 5\n")
    kind = "-providername SunPKCS11-picnic -keyalg RSA -keysize 2048 -sigalg SHA256withRSA"
    assert "picnic-pkcs11" not in keytool(f"-genkeypair {kind} -alias jar -dname CN=Me")
    (own,) = chain_of("jar")
    own.verify_directly_issued_by(own)
    assert own.public_key() == public_key(server, "jar")
    assert sign_jar(tmp_path, "jar", slot=5, kind="RSA")[1] == [own]
    assert "jar verified" in run(tool("jarsigner"), "-verify", "app.jar")
