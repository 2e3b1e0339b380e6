"""The OpenSSL provider outside TLS, on the first version with providers and on a recent one."""

import base64
import subprocess
import sys
from pathlib import Path

import pytest

from openssl import SETS, Openssl, certify, with_provider
from servers import PATIENCE, Server, replace, run

VERSIONS = ["3.0", "3.5"]
both_versions = pytest.mark.parametrize("version", VERSIONS)


def damage(folder, name):
    """Writes the PEM file `bad` with a bit changed in the signature of `name`."""
    first, *body, last = (folder / name).read_text().splitlines()
    der = bytearray(base64.b64decode("".join(body)))
    der[-40] ^= 1
    (folder / "bad").write_text(f"{first}\n{base64.encodebytes(der).decode()}{last}\n")


def libcrypto(openssl: Openssl) -> str:
    libraries = run("ldd", Path(openssl.program).resolve()).split()
    return libraries[libraries.index("libcrypto.so.3") + 2]


@pytest.mark.parametrize("algorithm", SETS)
def test_it_verifies_chains_crls_requests_and_cms_with_no_server(pki, algorithm):
    top, issuing, leaf = (f"{role}-{algorithm}" for role in ("top", "issuing", "leaf"))
    pki.picnic(f"ca init {top} --algorithm {algorithm} --subject CN=Top --out top.pem")
    pki.picnic(f"ca init {issuing} --algorithm {algorithm} --subject CN=Issuing --parent {top}")
    pki.picnic(f"key create {leaf} --algorithm {algorithm}")
    certify(pki, leaf, ca=issuing)
    (pki.folder / "file").write_text("hello\n")
    (pki.folder / "other").write_text("hullo\n")
    pki.picnic(f"sign --key {leaf} file --format cms --out file.p7s")
    for ca, file in [(top, "top"), (issuing, "before")]:
        pki.picnic(f"ca crl {ca} --out {file}.crl")
    pki.picnic(f"ca revoke {issuing} --cert {leaf}.pem")
    pki.picnic(f"ca crl {issuing} --out after.crl")
    assert "valid" in pki.picnic("verify file --signature file.p7s --ca top.pem")

    path = f"-check_ss_sig -CAfile top.pem -untrusted {leaf}.pem"
    crls = f"verify {path} -crl_check_all -CRLfile top.crl -CRLfile"
    cms = "cms -verify -binary -inform DER -in file.p7s -CAfile top.pem -purpose any -content"
    for version in VERSIONS:
        openssl = Openssl.verifying(pki, version)
        assert "OK" in openssl(f"{crls} before.crl {leaf}.pem")
        assert "certificate revoked" in openssl(f"{crls} after.crl {leaf}.pem", status=2)
        damage(pki.folder, "before.crl")
        assert "CRL signature failure" in openssl(f"{crls} bad {leaf}.pem", status=2)
        openssl(f"x509 -in {leaf}.pem -out alone.pem")
        damage(pki.folder, "alone.pem")
        assert "certificate signature failure" in openssl(f"verify {path} bad", status=2)
        assert "verify OK" in openssl(f"req -verify -noout -in {leaf}.csr")
        assert f"{algorithm} public key" in openssl(f"x509 -in {leaf}.pem -noout -text")
        assert "Verification successful" in openssl(f"{cms} file")
        assert "Verification failure" in openssl(f"{cms} other", status=4)
    Openssl(pki)(f"verify {path} {leaf}.pem", status=2)


@both_versions
@pytest.mark.parametrize("prehash", ["", "--prehash"])
@pytest.mark.parametrize("algorithm", ["picnic3-l1-ds", "picnic-l1-full"])
def test_what_it_signs_is_what_picnic_verifies(pki, version, algorithm, prehash):
    name = f"both-{algorithm}-{version}{prehash}"
    pki.picnic(f"key create {name} --algorithm {algorithm} {prehash}")
    openssl, verifier = Openssl.signing(pki, version), Openssl.verifying(pki, version)
    openssl(f"pkey -in picnic:{name} -out reference.key")
    openssl("pkey -in reference.key -outform DER -out reference.der")
    openssl("pkey -in reference.der -pubout -out public.pem")
    pki.picnic(f"key rotate {name}")

    openssl("req -new -key reference.key -subj /CN=both -out both.csr")
    assert "verify OK" in verifier("req -verify -noout -in both.csr")
    pki.picnic("ca issue root --csr both.csr --profile-name code-signing --out both.pem")

    (pki.folder / "file").write_bytes(b"1" * 3_000_000)
    openssl("dgst -sign reference.key -out file.sig file")
    pki.picnic(f"verify --key {name} --key-version 1 file --signature file.sig")
    digest = "-sha512" if prehash else ""
    verifier(f"dgst {digest} -verify public.pem -signature file.sig file")
    other = "" if prehash else "-sha512"
    verifier(f"dgst {other} -verify public.pem -signature file.sig file", status=1)

    cms = "cms -verify -binary -inform DER -in file.p7s -CAfile root.pem -purpose any -content file"
    pki.picnic(f"sign --key {name} --key-version 1 file --format cms --out file.p7s")
    verifier(f"{cms} -out /dev/null")
    if version != "3.0":
        sign = "cms -sign -binary -in file -signer both.pem -inkey reference.key -md sha512"
        if prehash:
            assert "--format cms" in openssl(f"{sign} -outform DER -out file.p7s", status=3)
        else:
            openssl(f"{sign} -outform DER -out file.p7s")
            assert "by CN=both" in pki.picnic("verify file --signature file.p7s --ca root.pem")
            openssl(f"{sign} -noattr -outform DER -out file.p7s", status=3)


@both_versions
def test_it_never_takes_a_set_that_leaks(pki, version):
    openssl = Openssl.verifying(pki, version)
    pki.picnic(f"key create donor-{version} --algorithm picnic-l1-full")
    pki.picnic(f"key public donor-{version} --format der --out donor.der")
    openssl("pkey -pubin -inform DER -in donor.der -noout")
    # Picnic3 has the same cipher. Its identifier ends the OID and starts the key.
    oid, key = (pki.folder / "donor.der").read_bytes().split(b"\x0a\x03\x26\x00\x04\x23\x0a")
    for in_oid, in_key in [(7, 7), (10, 7), (7, 10)]:
        middle = bytes([in_oid]) + b"\x03\x26\x00\x04\x23" + bytes([in_key])
        (pki.folder / "leaking.der").write_bytes(oid + middle + key)
        openssl("pkey -pubin -inform DER -in leaking.der -noout", status=1)
    names = openssl("list -key-managers -signature-algorithms").replace(",", " ").split()
    assert {name for name in names if name.startswith("picnic") and name != "picnicd"} == {
        *SETS,
        *("picnic", "picnic-ds", "picnic-key-reference"),
    }


@both_versions
def test_an_error_reaches_the_queue_with_its_cause(pki, version):
    curve, held, gone = (f"{name}-{version}" for name in ("curve", "held", "gone"))
    pki.picnic(f"key create {curve} --algorithm ecdsa-p256")
    pki.picnic(f"key create rsa-{version} --algorithm rsa-pss-2048")
    pki.picnic(f"key create {held} --algorithm picnic3-l5-ds --exportable")
    pki.picnic(f"identity grant admin --role exporter --keys {held}")
    pki.picnic(f"key export {held} --unencrypted --out {held}.secret")
    pki.picnic(f"identity create {gone} --role verifier --keys * --out {gone}.toml")
    openssl = Openssl.signing(pki, version)
    openssl(f"pkey -in picnic:{held} -out held.key")

    def configured(**settings):
        return Openssl(pki, version, with_provider(pki.folder, **settings))

    sign = "dgst -sign held.key -out /dev/null root.pem"
    for command, line, cause in [
        (openssl, "pkey -in picnic:absent", 'no key is named "absent"'),
        (openssl, f"pkey -in picnic:{held}?version=9", "version 9"),
        (openssl, "pkey -in picnic:a?%s%n", "picnic:a?%s%n\" is not a key's URI"),
        (openssl, f"pkey -in picnic:{'é' * 500}", "picnic:éé"),
        (openssl, f"pkey -in picnic:{curve}", "use pkcs11-provider"),
        (openssl, f"pkey -in picnic:rsa-{version}", "is rsa-pss-2048, and this provider has only"),
        (openssl, f"pkey -in {held}.secret", "picnic key import"),
        (openssl, sign.replace("dgst", "dgst -sha1"), "not used with"),
        (openssl, sign.replace("dgst", "dgst -sha256"), "too weak for picnic3-l5-ds"),
        (configured(), "pkey -in held.key", "only verifies"),
        (configured(profile="absent.toml"), "pkey -in held.key", "absent.toml"),
        (configured(profile=pki.profile, timeout="soon"), sign, '`timeout` is "soon"'),
        (configured(profile=f"{gone}.toml"), sign, "signer"),
    ]:
        assert cause in command(line, status=1), line
    # Whoever cannot read the profile still verifies.
    configured(profile="absent.toml")("verify -check_ss_sig -CAfile root.pem root.pem")


@both_versions
def test_it_changes_nothing_for_other_algorithms(pki, version):
    loaded, stock = Openssl.signing(pki, version), Openssl(pki, version)
    for algorithm in ["EC -pkeyopt group:P-256", "ED25519", "RSA"]:
        loaded(f"genpkey -algorithm {algorithm} -out plain.key")
        loaded("pkey -in plain.key -outform DER -out plain.der")
        loaded("pkey -in plain.key -aes256 -passout pass:secret -out locked.key")
        for source in ["plain.key", "plain.der", "locked.key -passin pass:secret"]:
            assert loaded(f"pkey -in {source} -text") == stock(f"pkey -in {source} -text")
        loaded("req -x509 -key plain.key -subj /CN=plain -out plain.pem")
        assert loaded("x509 -in plain.pem -text") == stock("x509 -in plain.pem -text")
        loaded("verify -check_ss_sig -CAfile plain.pem plain.pem")


@both_versions
def test_it_signs_from_many_threads_and_after_a_fork(pki, version):
    openssl = Openssl.signing(pki, version)
    pki.picnic(f"key create busy-{version} --algorithm picnic3-l1-ds")
    openssl(f"pkey -in picnic:busy-{version} -out busy.key")
    library = libcrypto(openssl)
    script = Path(__file__).with_name("libcrypto_user.py")
    output = run(sys.executable, script, library, "busy.key", env=openssl.env, cwd=pki.folder)
    assert output == "done\n"


def test_a_replaced_profile_is_taken_up(pki: Server) -> None:
    pki.picnic("key create lasting --algorithm picnic3-l1-ds")
    path, renewed = (pki.signer_profile(name, "lasting") for name in ("outgoing", "incoming"))
    openssl = Openssl(pki, env=with_provider(pki.folder, profile=path))
    openssl("pkey -in picnic:lasting -out lasting.key")
    script = Path(__file__).with_name("libcrypto_signer.py")
    command = [sys.executable, script, libcrypto(openssl), "lasting.key", str(PATIENCE)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=openssl.env, cwd=pki.folder, **pipes) as signer:
        print("before", file=signer.stdin, flush=True)
        assert signer.stdout.readline() == "signed\n"
        replace(path, renewed.read_bytes())
        pki.picnic("identity revoke outgoing")
        assert signer.communicate("after\n")[0] == "signed\n"


def test_a_guarded_key_signs_once_for_each_approval(pki: Server) -> None:
    pki.picnic("key create guarded --algorithm picnic3-l1-ds")
    approver = pki.guard("guarded")
    (pki.folder / "guarded.txt").write_text("the release")
    openssl = Openssl.signing(pki)
    sign = "pkeyutl -sign -rawin -inkey picnic:guarded -in guarded.txt -out guarded.sig"
    pki.approve(approver, openssl(sign, status=1))
    openssl(sign)
    pki.picnic("verify guarded.txt --key guarded --signature guarded.sig")
    openssl(sign, status=1)
