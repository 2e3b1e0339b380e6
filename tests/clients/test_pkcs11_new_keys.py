"""Other people's software makes its keys on the server, through the PKCS#11 module."""

import json
import re
import ssl
from pathlib import Path

import pkcs11
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from pkcs11 import Attribute, KeyType, Mechanism, ObjectClass
from pkcs11.util.ec import encode_named_curve_parameters

from servers import MODULE, PATIENCE, ROOT, Server, reserve_address, run, tool
from test_pkcs11_programs import issue_with_step_ca, sign_jar

GENERATE = "-genkeypair -providername SunPKCS11-picnic -keyalg EC"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """An empty one, so that a stray key shows."""
    with Server(tmp_path) as server:
        monkeypatch.delenv("PICNIC_SERVER", raising=False)
        monkeypatch.setenv("PICNIC_PROFILE", str(server.profile))
        monkeypatch.chdir(tmp_path)
        (tmp_path / "p11.cfg").write_text(f"name = picnic\nlibrary = {MODULE}\nslot = 0\n")
        yield server


@pytest.fixture
def library(server):
    library = pkcs11.lib(str(MODULE))
    yield library
    library.finalize()


def keytool(line, status=0):
    store = "-keystore NONE -storetype PKCS11 -addprovider SunPKCS11 -providerarg p11.cfg"
    return run(tool("keytool"), *f"{line} {store} -storepass unused".split(), status=status)


def pkcs11_tool(line, token="ecdsa", status=0):
    flags = f"--token-label {token} --pin unused {line}"
    return run(tool("pkcs11-tool"), "--module", MODULE, *flags.split(), status=status)


def names(server):
    return [line.split()[0] for line in server.picnic("key list").splitlines()[1:]]


def public_key(server, name):
    return serialization.load_pem_public_key(server.picnic(f"key public {name}").encode())


def chain_of(alias):
    return x509.load_pem_x509_certificates(keytool(f"-list -rfc -alias {alias}").encode())


@pytest.mark.parametrize("bits", [256, 384])
def test_keytool_generates_a_key_that_other_processes_use(server, tmp_path, monkeypatch, bits):
    server.picnic("identity create dev --role key-manager --keys Release --out dev.toml")
    server.picnic("identity grant dev --role signer --keys Release")
    monkeypatch.setenv("PICNIC_PROFILE", str(tmp_path / "dev.toml"))
    output = keytool(f"{GENERATE} -groupname secp{bits}r1 -alias Release -dname CN=Me,O=Example")
    assert "picnic-pkcs11" not in output and names(server) == ["Release"]
    shown = server.picnic("key show Release")
    assert f"ecdsa-p{bits}" in shown and "generated" in shown
    assert re.search(r"Exportable: +no", shown)

    (own,) = chain_of("Release")
    own.verify_directly_issued_by(own)
    assert own.public_key() == public_key(server, "Release")
    request = x509.load_pem_x509_csr(keytool("-certreq -alias Release").encode())
    assert request.is_signature_valid and request.subject.rfc4514_string() == "CN=Me,O=Example"
    output, certificates = sign_jar(tmp_path, "Release")
    assert certificates == [own] and "picnic-pkcs11" not in output
    assert "jar verified" in run(tool("jarsigner"), "-verify", "app.jar")


def test_keytool_installs_the_reply_of_a_ca(server, tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    with Server(tmp_path / "other") as other:
        root = other.picnic("ca init outside --algorithm ecdsa-p384 --subject CN=Outside")
        keytool(f"{GENERATE} -alias first -dname CN=First")
        server.picnic("key create second --algorithm ecdsa-p256 --prehash")
        ids = re.findall("ID: .*", pkcs11_tool("-O --type privkey"))
        for alias in ("first", "second", "first"):
            keytool(f"-certreq -alias {alias} -file other/my.csr")
            reply = other.picnic("ca issue outside --csr my.csr --profile-name code-signing") + root
            (tmp_path / "reply.pem").write_text(reply)
            output = keytool(f"-importcert -noprompt -alias {alias} -file reply.pem")
            assert "picnic-pkcs11" not in output
            # Each key has the whole chain, though the token had the root already.
            with monkeypatch.context() as alone:
                alone.setenv("PICNIC_PKCS11_PREFIX", alias)
                assert chain_of(alias) == x509.load_pem_x509_certificates(reply.encode())
    assert re.findall("ID: .*", pkcs11_tool("-O --type privkey")) == ids


def test_a_certificate_from_the_server_replaces_a_self_signed_one(server, tmp_path):
    root = server.picnic("ca init code --algorithm ecdsa-p384 --subject CN=Root")
    keytool(f"{GENERATE} -alias jar -dname CN=Jar")
    keytool("-certreq -alias jar -file jar.csr")
    reply = server.picnic("ca issue code --csr jar.csr --profile-name code-signing") + root
    chain = x509.load_pem_x509_certificates(reply.encode())
    assert chain_of("jar") == chain
    (tmp_path / "reply.pem").write_text(reply)
    keytool("-importcert -noprompt -alias jar -file reply.pem")
    assert chain_of("jar") == chain
    server.picnic("key rotate jar")
    assert chain_of("jar")[0].public_key() == public_key(server, "jar")


def test_keytool_has_one_key_certify_another(server):
    keytool(f"{GENERATE} -alias root -dname CN=Root -ext bc:c")
    keytool(f"{GENERATE} -alias leaf -dname CN=Leaf -signer root")
    leaf, root = chain_of("leaf")
    leaf.verify_directly_issued_by(root)
    assert root.public_key() == public_key(server, "root")
    keytool(f"{GENERATE} -alias next -dname CN=Next -signer root")
    assert chain_of("root") == [root] == chain_of("next")[1:]


def test_keytool_loses_no_key_and_leaves_none(server):
    keytool(f"{GENERATE} -alias kept -dname CN=Kept")
    server.picnic("key create other-type --algorithm ed25519")
    before = server.picnic("key show kept"), server.picnic("key list")
    for line, cause in [
        (f"{GENERATE} -alias kept -dname CN=A", "already exists"),
        (f"{GENERATE} -alias other-type -dname CN=A", "CKR_ATTRIBUTE_VALUE_INVALID"),
        (f"{GENERATE} -dname CN=A", "needs a name"),
        (f"{GENERATE} -alias new -groupname secp521r1 -dname CN=A", "keytool error"),
        ("-genkeypair -keyalg EC -alias new -dname CN=A", "-providername"),
        ("-delete -alias kept", "destroys no key"),
        ("-changealias -alias kept -destalias new", "cannot be renamed"),
    ]:
        assert cause in keytool(line, status=1)
    assert (server.picnic("key show kept"), server.picnic("key list")) == before


def test_a_java_program_generates_a_key_only_if_it_has_a_name(server, tmp_path, monkeypatch):
    (tmp_path / "Main.java").write_text("""
        import java.security.*;
        class Main {
            public static void main(String[] arguments) throws Exception {
                var provider = Security.getProvider("SunPKCS11").configure("p11.cfg");
                Security.insertProviderAt(provider, 1);
                var generator = KeyPairGenerator.getInstance("EC");
                generator.generateKeyPair();
                System.out.print(generator.getProvider().getName());
            }
        }""")
    java = Path(tool("keytool")).resolve().with_name("java")
    assert run(java, "Main.java") == "SunEC" and names(server) == []
    monkeypatch.setenv("PICNIC_PKCS11_NEW_KEY", "app")
    assert run(java, "Main.java") == "SunPKCS11-picnic" and names(server) == ["app"]


@pytest.mark.parametrize(
    ("token", "curve", "algorithm", "mechanism"),
    [
        ("ecdsa", "prime256v1", "ecdsa-p256", "ECDSA-SHA256"),
        ("ecdsa", "secp384r1", "ecdsa-p384", "ECDSA-SHA384"),
        ("ed25519", "edwards25519", "ed25519", "EDDSA"),
    ],
)
def test_pkcs11_tool_generates_a_key(server, tmp_path, token, curve, algorithm, mechanism):
    for name, key_id in (("another", "01"), ("mine", "00ff")):
        pkcs11_tool(f"--keypairgen --key-type EC:{curve} --label {name} --id {key_id}", token)
    assert algorithm in server.picnic("key show mine")
    (tmp_path / "in").write_text("hello")
    pkcs11_tool(f"--sign --id 00ff -m {mechanism} -i in -o out", token)
    server.picnic("verify --key mine in --signature out")
    line = f"--keypairgen --key-type EC:{curve} --label third --id 01"
    assert 'key "another" has or had this CKA_ID' in pkcs11_tool(line, token, status=1)
    assert names(server) == ["another", "mine"]


def test_pkcs11_tool_stores_and_deletes_a_certificate_but_no_key(server, tmp_path):
    pkcs11_tool("--keypairgen --key-type EC:prime256v1 --label mine --id 01")
    server.picnic("key label mine team=red")
    before = server.picnic("key show mine")
    assert "was not stored" in pkcs11_tool("--delete-object --type cert --id 01", status=1)
    server.picnic("ca init ca --algorithm ecdsa-p384 --subject CN=Root --out root.pem")
    server.picnic("key csr mine --subject CN=Mine --out my.csr")
    server.picnic("ca issue ca --csr my.csr --profile-name client --out my.pem")
    assert "for no key" in pkcs11_tool("--write-object root.pem --type cert", status=1)
    pkcs11_tool("--write-object my.pem --type cert --id 01 --label mine")
    assert "pkcs11.chain.00" in server.picnic("--json key show mine")
    assert "pkcs11.chain.*=..." in server.picnic("key show mine")
    pkcs11_tool("--delete-object --type cert --id 01")
    for kind in ("privkey", "pubkey"):
        assert "destroys no key" in pkcs11_tool(f"--delete-object --type {kind} --id 01", status=1)
    assert "cannot change" in pkcs11_tool("--set-id 02 --type privkey --id 01", status=1)
    assert server.picnic("key show mine") == before


def test_labels_that_people_set_do_no_harm(server):
    for name in ("copy", "damaged", "real"):
        server.picnic(f"key create {name} --algorithm ecdsa-p256")
    before = pkcs11_tool("-O")
    server.picnic("key label damaged pkcs11.id=abc pkcs11.chain.00=MAMCAQE=")
    assert pkcs11_tool("-O") == before
    real_id = re.search(r" real\n +ID: +(\w+)", before)[1]
    server.picnic(f"key label copy pkcs11.id={real_id}")
    listing = pkcs11_tool("-O --type privkey")
    assert 'key "copy" is hidden' in listing and listing.count(real_id) == 1


def test_one_key_never_signs_for_the_id_of_another(server, tmp_path):
    def sign(key_id, status):
        return pkcs11_tool(
            f"--sign -m ECDSA-SHA256 --id {key_id} -i p11.cfg -o out.sig", status=status
        )

    pkcs11_tool("--keypairgen --key-type EC:prime256v1 --label chosen --id 7331")
    server.picnic("key create usual --algorithm ecdsa-p256 --prehash")
    usual = re.search(r" usual\n +ID: +(\w+)", pkcs11_tool("-O --type privkey"))[1]
    server.picnic("key create another --algorithm ecdsa-p256 --prehash")
    for name, key_id in [("chosen", "7331"), ("usual", usual)]:
        sign(key_id, status=0)
        server.picnic(f"key label another pkcs11.id={key_id}")
        if name == "chosen":
            assert "have one ID" in sign(key_id, status=1)
        for change in ("disable", "enable", "rotate"):
            server.picnic(f"key {change} {name}")
            if change != "enable":
                assert "have one ID" in sign(key_id, status=1)
        generate = f"--keypairgen --key-type EC:prime256v1 --label new --id {key_id}"
        server.picnic("key label another --remove pkcs11.id")
        assert "has or had" in pkcs11_tool(generate, status=1)


def test_a_stored_issuer_comes_after_one_from_the_server(server, library):
    root = server.picnic("ca init code --algorithm ecdsa-p384 --subject CN=Root")
    server.picnic("key create victim --algorithm ecdsa-p256 --prehash")
    server.picnic("key csr victim --subject CN=Victim --out victim.csr")
    server.picnic("ca issue code --csr victim.csr --profile-name code-signing")
    keytool(f"{GENERATE} -alias first -dname CN=Root -ext bc:c")
    root = x509.load_pem_x509_certificate(root.encode())
    named = {Attribute.CLASS: ObjectClass.CERTIFICATE}
    with library.get_token(token_label="ecdsa").open() as session:
        values = [one[Attribute.VALUE] for one in list(session.get_objects(named))]
    certificates = map(x509.load_der_x509_certificate, values)
    first, _stored = (one for one in certificates if one.subject.rfc4514_string() == "CN=Root")
    assert first == root


def curve(name):
    return {Attribute.EC_PARAMS: encode_named_curve_parameters(name)}


@pytest.mark.parametrize(
    ("token", "key_type", "template", "algorithm", "mechanism"),
    [
        ("ecdsa", KeyType.EC, curve("secp256r1"), "ecdsa-p256", Mechanism.ECDSA_SHA256),
        ("ed25519", KeyType.EC_EDWARDS, curve("1.3.101.112"), "ed25519", Mechanism.EDDSA),
        ("ml-dsa", KeyType.ML_DSA, {Attribute.PARAMETER_SET: 2}, "ml-dsa-65", Mechanism.ML_DSA),
        (
            "picnic",
            KeyType._VENDOR_DEFINED,
            {Attribute.PARAMETER_SET: 0x87},
            "picnic3-l1-ds",
            Mechanism._VENDOR_DEFINED,
        ),
    ],
)
def test_python_pkcs11_generates_a_key(
    server, library, tmp_path, token, key_type, template, algorithm, mechanism
):
    options = {"label": "mine", "public_template": template}
    if token == "picnic":
        options |= {"mechanism": mechanism, "capabilities": pkcs11.MechanismFlag.SIGN}
    with library.get_token(token_label=token).open(rw=True) as session:
        with pytest.raises(pkcs11.AttributeValueInvalid):
            session.generate_keypair(key_type, **options)
        public, private = session.generate_keypair(key_type, store=True, **options)
        (tmp_path / "out").write_bytes(private.sign(b"hello", mechanism=mechanism))
        private[Attribute.ID] = b"later"
        assert public[Attribute.ID] == b"later"
        with pytest.raises(pkcs11.AttributeReadOnly):
            private[Attribute.LABEL] = "renamed"
    library.reinitialize()
    with library.get_token(token_label=token).open() as session:
        assert session.get_key(ObjectClass.PRIVATE_KEY, id=b"later").label == "mine"
    (tmp_path / "in").write_text("hello")
    assert algorithm in server.picnic("verify --key mine in --signature out")


def test_an_id_stays_with_its_version(server, library):
    def versions(**names):
        with library.get_token(token_label="ecdsa").open() as session:
            template = {Attribute[kind.upper()]: value for kind, value in names.items()}
            found = session.get_objects({Attribute.CLASS: ObjectClass.PUBLIC_KEY} | template)
            return [key[Attribute.EC_POINT] for key in list(found)]

    pkcs11_tool("--keypairgen --key-type EC:prime256v1 --label mine --id 01")
    (first,) = versions(id=b"\1")
    server.picnic("key rotate mine")
    library.reinitialize()
    assert versions(label="mine", id=b"\1") == [first]
    assert versions(label="mine") not in ([], [first])
    assert versions(id=b"\1") == versions(label="mine", id=b"\2") == []
    server.picnic("key disable mine --key-version 1")
    assert versions(label="mine", id=b"\1") == []


def test_a_certificate_that_does_not_fit_is_refused(server, library, capfd):
    server.picnic("ca init large --algorithm picnic-l1-fs --subject CN=Root")
    server.picnic("key create mine --algorithm ed25519")
    server.picnic("key csr mine --subject CN=Mine --out my.csr")
    pem = server.picnic("ca issue large --csr my.csr --profile-name client")
    template = {
        Attribute.CLASS: ObjectClass.CERTIFICATE,
        Attribute.TOKEN: True,
        Attribute.VALUE: ssl.PEM_cert_to_DER_cert(pem),
    }
    with library.get_token(token_label="ed25519").open(rw=True) as session:
        with pytest.raises(pkcs11.DeviceMemory):
            session.create_object(template)
        with pytest.raises(pkcs11.AttributeValueInvalid):
            session.create_object(template | {Attribute.VALUE: b"junk"})
    assert "PICNIC_PKCS11_CERTIFICATES" in capfd.readouterr().err
    assert "pkcs11" not in server.picnic("key show mine")


@pytest.mark.slow
def test_step_ca_issues_with_a_key_that_its_library_made(server, tmp_path, monkeypatch):
    folder, step_kms = ROOT / "tests/clients/step_kms", tmp_path / "step_kms"
    run(tool("go"), "build", "-C", folder, "-o", step_kms, ".", timeout=10 * PATIENCE)
    kms = f"pkcs11:module-path={MODULE};token=ecdsa?pin-value=unused"
    key = "pkcs11:id=7331;object=intermediate"
    made = run(step_kms, kms, "create", key)
    assert serialization.load_pem_public_key(made.encode()) == public_key(server, "intermediate")
    assert "already exists" in run(step_kms, kms, "create", key, status=1)

    step, address = tool("step"), reserve_address()
    monkeypatch.setenv("STEPPATH", str(tmp_path))
    (tmp_path / "password").write_text("only-for-this-test")
    (tmp_path / "key.pem").write_text(made)
    flags = f"--name Test --dns 127.0.0.1 --address {address} --provisioner me"
    run(step, *f"ca init --deployment-type standalone {flags} --password-file password".split())
    flags = "--profile intermediate-ca --key key.pem --skip-csr-signature --force"
    flags += " --ca certs/root_ca.crt --ca-key secrets/root_ca_key --ca-password-file password"
    run(step, *f"certificate create {flags} Step certs/intermediate_ca.crt".split())
    (tmp_path / "secrets/intermediate_ca_key").unlink()
    run(step_kms, kms, "store", key, "certs/intermediate_ca.crt")
    assert run(step_kms, kms, "load", key) == (tmp_path / "certs/intermediate_ca.crt").read_text()

    settings = tmp_path / "config/ca.json"
    ours = {"key": key, "kms": {"type": "pkcs11", "uri": kms}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | ours))
    issuer = issue_with_step_ca(tmp_path)
    assert issuer.public_key() == public_key(server, "intermediate")
    assert names(server) == ["intermediate"]
