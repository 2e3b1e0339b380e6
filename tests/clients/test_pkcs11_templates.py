"""What C_GenerateKeyPair takes and refuses, as a C program meets it."""

from contextlib import contextmanager
from ctypes import byref, c_ulong

import pytest

from servers import Server
from test_pkcs11_calls import CLASS, LABEL, VALUE, Module, buffer, mechanism, triples

RW_SESSION = 2
TOKEN, KEY_TYPE, ID, SENSITIVE, SIGN, DERIVE = 1, 0x100, 0x102, 0x103, 0x108, 0x10C
EXTRACTABLE, EC_PARAMS, PARAMETER_SET, ALLOWED_MECHANISMS = 0x162, 0x180, 0x61D, 0x40000600
# Each is a slot, and the mechanism that generates its keys.
ECDSA, ML_DSA, SLH_DSA, PICNIC = (0, 0x1040), (2, 0x1C), (3, 0x2D), (4, 0x80000000)
RSA, MODULUS_BITS, EXPONENT = (5, 0), 0x121, 0x122
RSA_2048 = {MODULUS_BITS: 2048}
P256, P521, ED25519 = map(bytes.fromhex, ["06082a8648ce3d030107", "06052b81040023", "06032b6570"])
YES, NO = b"\1", b"\0"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("templates")) as server:
        server.picnic("key create taken --algorithm ecdsa-p256")
        yield server


@pytest.fixture(autouse=True)
def settings(server, monkeypatch):
    monkeypatch.delenv("PICNIC_SERVER", raising=False)
    monkeypatch.setenv("PICNIC_PROFILE", str(server.profile))


@contextmanager
def opened(slot=0, flags=RW_SESSION):
    module = Module()
    assert module.Initialize(None) == "OK"
    try:
        yield module, module.open(slot, flags)
    finally:
        assert module.Finalize(None) == "OK"


def template(attributes):
    """The array and its length. It leaves out an attribute that is None."""
    items = [
        (kind, c_ulong(value) if isinstance(value, int) else buffer(value))
        for kind, value in attributes.items()
        if value is not None
    ]
    return triples(*items), len(items)


def generate(token=ECDSA, public=None, private=None, flags=RW_SESSION):
    public = template(({EC_PARAMS: P256} if token[0] == 0 else {}) | (public or {}))
    private = template({TOKEN: YES, LABEL: b"new"} | (private or {}))
    with opened(token[0], flags) as (module, session):
        handles = byref(c_ulong()), byref(c_ulong())
        return module.GenerateKeyPair(session, mechanism(token[1]), *public, *private, *handles)


@pytest.mark.parametrize(
    ("token", "number", "algorithm"),
    [
        (ML_DSA, 1, "ml-dsa-44"),
        (ML_DSA, 3, "ml-dsa-87"),
        (SLH_DSA, 2, "slh-dsa-shake-128s"),
        (SLH_DSA, 4, "slh-dsa-shake-128f"),
        (PICNIC, 1, "picnic-l1-fs"),
        (PICNIC, 0x89, "picnic3-l5-ds"),
    ],
)
def test_the_parameter_set_chooses_the_algorithm(server, token, number, algorithm):
    assert generate(token, {PARAMETER_SET: number}, {LABEL: b"k%d-%d" % (token[0], number)}) == "OK"
    assert algorithm in server.picnic(f"key show k{token[0]}-{number}")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ({"flags": 0}, "SESSION_READ_ONLY", "read-only"),
        ({"token": (0, 0)}, "MECHANISM_INVALID", "its own token"),
        ({"token": RSA}, "TEMPLATE_INCOMPLETE", "CKA_MODULUS_BITS"),
        (
            {"token": RSA, "public": RSA_2048 | {EXPONENT: b"\3"}},
            "ATTRIBUTE_VALUE_INVALID",
            "65537",
        ),
        ({"token": RSA, "public": {MODULUS_BITS: 1024}}, "KEY_SIZE_RANGE", "2048"),
        ({"public": {EC_PARAMS: P521}}, "CURVE_NOT_SUPPORTED", "P-384"),
        ({"public": {EC_PARAMS: ED25519}}, "CURVE_NOT_SUPPORTED", "P-384"),
        ({"public": {EC_PARAMS: None}}, "TEMPLATE_INCOMPLETE", "CKA_EC_PARAMS"),
        ({"public": {LABEL: b"other"}}, "TEMPLATE_INCONSISTENT", "CKA_LABEL"),
        ({"public": {CLASS: 3}}, "TEMPLATE_INCONSISTENT", "CKA_CLASS"),
        ({"public": {KEY_TYPE: b"\3"}}, "TEMPLATE_INCONSISTENT", "CKA_KEY_TYPE"),
        ({"private": {LABEL: b""}}, "TEMPLATE_INCOMPLETE", "needs a name"),
        ({"private": {LABEL: b"taken"}}, "ATTRIBUTE_VALUE_INVALID", "taken"),
        ({"private": {LABEL: b"a \xff\0"}}, "ATTRIBUTE_VALUE_INVALID", "key name"),
        ({"private": {ID: bytes(129)}}, "ATTRIBUTE_VALUE_INVALID", "128 bytes"),
        ({"private": {TOKEN: NO}}, "ATTRIBUTE_VALUE_INVALID", "CKA_TOKEN"),
        ({"private": {TOKEN: None}}, "TEMPLATE_INCOMPLETE", "CKA_TOKEN"),
        ({"private": {TOKEN: b""}}, "ATTRIBUTE_VALUE_INVALID", "CK_BBOOL"),
        ({"private": {EXTRACTABLE: YES}}, "ATTRIBUTE_VALUE_INVALID", "--exportable"),
        ({"private": {SENSITIVE: NO}}, "ATTRIBUTE_VALUE_INVALID", "CKA_SENSITIVE"),
        ({"private": {SIGN: NO}}, "ATTRIBUTE_VALUE_INVALID", "CKA_SIGN"),
        ({"private": {DERIVE: YES}}, "TEMPLATE_INCONSISTENT", "only sign"),
        ({"private": {ALLOWED_MECHANISMS: 0x1041}}, "ATTRIBUTE_VALUE_INVALID", "mechanisms"),
        ({"private": {VALUE: bytes(32)}}, "ATTRIBUTE_TYPE_INVALID", "0x11"),
        ({"token": PICNIC}, "TEMPLATE_INCOMPLETE", "CKA_PARAMETER_SET"),
        ({"token": PICNIC, "public": {PARAMETER_SET: 7}}, "PARAMETER_SET_NOT_SUPPORTED", "-ds"),
        ({"token": SLH_DSA, "public": {PARAMETER_SET: 1}}, "PARAMETER_SET_NOT_SUPPORTED", "128s"),
        ({"token": ML_DSA, "public": {PARAMETER_SET: YES}}, "PARAMETER_SET_NOT_SUPPORTED", "-44"),
    ],
)
def test_what_cannot_be_honoured_changes_nothing(server, capfd, arguments, code, cause):
    before = server.picnic("key list"), server.picnic("key show taken")
    assert generate(**arguments) == code and cause in capfd.readouterr().err
    assert (server.picnic("key list"), server.picnic("key show taken")) == before


def test_a_new_key_needs_the_prefix_and_a_grant(server, monkeypatch, capfd):
    server.picnic("identity create team --role key-manager --keys team-* --out team.toml")
    monkeypatch.setenv("PICNIC_PROFILE", str(server.folder / "team.toml"))
    assert generate() == "FUNCTION_REJECTED" and "key-manager" in capfd.readouterr().err
    monkeypatch.setenv("PICNIC_PKCS11_PREFIX", "team-a")
    assert generate(private={LABEL: b"team-b"}) == "ATTRIBUTE_VALUE_INVALID"
    assert "PICNIC_PKCS11_PREFIX" in capfd.readouterr().err
    assert generate(private={LABEL: b"team-a"}) == "OK"


def test_null_pointers_make_no_key(server):
    before, out = server.picnic("key list"), byref(c_ulong())
    good = [mechanism(ECDSA[1]), *template({EC_PARAMS: P256})]
    good += [*template({TOKEN: YES, LABEL: b"new"}), out, out]
    no_value = (c_ulong * 3)(EC_PARAMS, 0, 10)
    with opened() as (module, session):
        for place, bad in [(0, None), (1, None), (1, no_value), (3, None), (5, None), (6, None)]:
            arguments = [*good[:place], bad, *good[place + 1 :]]
            assert module.GenerateKeyPair(session, *arguments) == "ARGUMENTS_BAD"
        with_parameter = (c_ulong * 3)(ECDSA[1], 0, 8)
        assert (
            module.GenerateKeyPair(session, with_parameter, *good[1:]) == "MECHANISM_PARAM_INVALID"
        )
        assert module.GenerateKeyPair(*[None] * 8) == "SESSION_HANDLE_INVALID"
        assert (
            module.CreateObject(session, None, 1, out)
            == module.CreateObject(session, None, 0, None)
            == module.SetAttributeValue(session, module.find(session, b"taken"), None, 1)
            == "ARGUMENTS_BAD"
        )
        assert module.CreateObject(session, None, 0, out) == "TEMPLATE_INCOMPLETE"
        assert module.DestroyObject(session, 0) == "OBJECT_HANDLE_INVALID"
    assert server.picnic("key list") == before
