"""The PKCS#11 module as a C program meets it."""

import ctypes
import os
import signal
import threading
from _ctypes import dlclose
from ctypes import POINTER, byref, c_ulong, c_void_p

import pytest
from cryptography.hazmat.primitives import serialization

from servers import MODULE, PATIENCE, Server, replace, reserve_address

pytestmark = pytest.mark.usefixtures("module_env")

# Places in CK_FUNCTION_LIST, and numbers of the standard.
PLACES = {
    "Initialize": 0,
    "Finalize": 1,
    "GetInfo": 2,
    "GetSlotList": 4,
    "GetTokenInfo": 6,
    "OpenSession": 12,
    "CloseSession": 13,
    "CreateObject": 20,
    "CopyObject": 21,
    "DestroyObject": 22,
    "GetAttributeValue": 24,
    "SetAttributeValue": 25,
    "FindObjectsInit": 26,
    "FindObjects": 27,
    "FindObjectsFinal": 28,
    "SignInit": 42,
    "Sign": 43,
    "SignUpdate": 44,
    "SignFinal": 45,
    "GenerateKeyPair": 59,
}
CODES = {
    0: "OK",
    3: "SLOT_ID_INVALID",
    0x62: "KEY_SIZE_RANGE",
    6: "FUNCTION_FAILED",
    7: "ARGUMENTS_BAD",
    0x11: "ATTRIBUTE_SENSITIVE",
    0x12: "ATTRIBUTE_TYPE_INVALID",
    0x13: "ATTRIBUTE_VALUE_INVALID",
    0x21: "DATA_LEN_RANGE",
    0x30: "DEVICE_ERROR",
    0x54: "FUNCTION_NOT_SUPPORTED",
    0x60: "KEY_HANDLE_INVALID",
    0x68: "KEY_FUNCTION_NOT_PERMITTED",
    0x70: "MECHANISM_INVALID",
    0x71: "MECHANISM_PARAM_INVALID",
    0x82: "OBJECT_HANDLE_INVALID",
    0x90: "OPERATION_ACTIVE",
    0x91: "OPERATION_NOT_INITIALIZED",
    0xB3: "SESSION_HANDLE_INVALID",
    0xB5: "SESSION_READ_ONLY",
    0xD0: "TEMPLATE_INCOMPLETE",
    0xD1: "TEMPLATE_INCONSISTENT",
    0x140: "CURVE_NOT_SUPPORTED",
    0x150: "BUFFER_TOO_SMALL",
    0x190: "CRYPTOKI_NOT_INITIALIZED",
    0x191: "CRYPTOKI_ALREADY_INITIALIZED",
    0x200: "FUNCTION_REJECTED",
    0x209: "PARAMETER_SET_NOT_SUPPORTED",
}
CLASS, LABEL, VALUE, PUBLIC_KEY, PRIVATE_KEY, SERIAL_SESSION = 0, 3, 0x11, 2, 3, 4
UNIQUE_ID, CERTIFICATE = 4, 1
EDDSA, SLH_DSA, PICNIC = 0x1057, 0x2E, 0x80000000
EDWARDS_SLOT, SLH_DSA_SLOT, PICNIC_SLOT = 1, 3, 4


def triples(*items):
    """An array of CK_ATTRIBUTE or CK_MECHANISM, from each type and its buffer."""
    words = [
        word
        for kind, value in items
        for word in (kind, ctypes.addressof(value), ctypes.sizeof(value))
    ]
    array = (c_ulong * len(words))(*words)
    array.keeps = items
    return array


def buffer(contents):
    return ctypes.create_string_buffer(contents, len(contents))


def mechanism(kind):
    return (c_ulong * 3)(kind, 0, 0)


class Module:
    """Its methods are the functions of the table, and give the name of the code."""

    def __init__(self):
        self.library, self.table = ctypes.CDLL(str(MODULE)), POINTER(c_void_p)()
        assert self.library.C_GetFunctionList(byref(self.table)) == 0

    def __getattr__(self, name):
        def call(*arguments):
            function = ctypes.CFUNCTYPE(c_ulong, *[c_void_p] * len(arguments))(
                self.table[1 + PLACES[name]]
            )
            return CODES[function(*arguments)]

        return call

    def open(self, slot=EDWARDS_SLOT, flags=0):
        session = c_ulong()
        assert self.OpenSession(slot, SERIAL_SESSION | flags, None, None, byref(session)) == "OK"
        return session.value

    def find(self, session, label=b"edwards", kind=PRIVATE_KEY):
        key, count = c_ulong(), c_ulong()
        assert (
            self.FindObjectsInit(
                session, triples((CLASS, c_ulong(kind)), (LABEL, buffer(label))), 2
            )
            == "OK"
        )
        assert (
            self.FindObjects(session, byref(key), 1, byref(count))
            == self.FindObjectsFinal(session)
            == "OK"
        )
        return key.value if count.value else None

    def sign(self, session, key):
        """Gives the signature, or the code of the failure."""
        out, length = buffer(bytes(64)), c_ulong(64)
        assert self.SignInit(session, mechanism(EDDSA), key) == "OK"
        code = self.Sign(session, b"m", 1, out, byref(length))
        return out.raw if code == "OK" else code


@pytest.fixture
def module():
    module = Module()
    assert module.Initialize(None) == "OK"
    yield module
    assert module.Finalize(None) == "OK"


@pytest.fixture
def signature(hsm):
    """Of "m". Ed25519 has only one."""
    (hsm.folder / "m").write_bytes(b"m")
    hsm.picnic("sign --key edwards m --out m.sig")
    signature = (hsm.folder / "m.sig").read_bytes()
    serialization.load_pem_public_key((hsm.folder / "edwards.pem").read_bytes()).verify(
        signature, b"m"
    )
    return signature


def test_calls_out_of_order(module):
    session, length = module.open(), c_ulong(64)
    key, out = module.find(session), buffer(bytes(64))
    assert module.Initialize(None) == "CRYPTOKI_ALREADY_INITIALIZED"
    assert module.Sign(session, b"m", 1, out, byref(length)) == "OPERATION_NOT_INITIALIZED"
    assert module.FindObjectsFinal(session) == "OPERATION_NOT_INITIALIZED"
    assert module.SignInit(session, mechanism(EDDSA), key) == "OK"
    assert module.SignInit(session, mechanism(EDDSA), key) == "OPERATION_ACTIVE"
    assert module.SignUpdate(session, b"m", 1) == "OK"
    assert module.Sign(session, b"m", 1, out, byref(length)) == "OPERATION_ACTIVE"
    assert module.CopyObject(*[None] * 5) == "FUNCTION_NOT_SUPPORTED"
    assert module.Finalize(None) == "OK"
    assert module.Finalize(None) == module.CloseSession(session) == "CRYPTOKI_NOT_INITIALIZED"
    assert module.Initialize(None) == "OK"


def test_null_pointers(module):
    session = module.open()
    key = module.find(session)
    assert module.library.C_GetFunctionList(None) == 7
    assert (
        module.GetInfo(None)
        == module.GetSlotList(0, None, None)
        == module.GetTokenInfo(0, None)
        == "ARGUMENTS_BAD"
    )
    assert module.OpenSession(0, SERIAL_SESSION, None, None, None) == "ARGUMENTS_BAD"
    assert (
        module.FindObjectsInit(session, None, 1)
        == module.GetAttributeValue(session, key, None, 1)
        == "ARGUMENTS_BAD"
    )
    assert module.SignInit(session, None, key) == "ARGUMENTS_BAD"
    for data, length in ((None, byref(c_ulong(64))), (b"m", None)):
        assert module.SignInit(session, mechanism(EDDSA), key) == "OK"
        assert module.Sign(session, data, 1, buffer(bytes(64)), length) == "ARGUMENTS_BAD"


def test_stale_and_wrong_handles(module):
    session, other = module.open(), module.open(PICNIC_SLOT)
    key = module.find(session)
    assert module.GetTokenInfo(99, buffer(bytes(256))) == "SLOT_ID_INVALID"
    assert (
        module.SignInit(other, mechanism(PICNIC), key)
        == module.SignInit(session, mechanism(EDDSA), 0)
        == "KEY_HANDLE_INVALID"
    )
    assert module.SignInit(session, mechanism(PICNIC), key) == "MECHANISM_INVALID"
    assert (
        module.SignInit(session, mechanism(EDDSA), module.find(session, kind=PUBLIC_KEY))
        == "KEY_FUNCTION_NOT_PERMITTED"
    )
    assert (
        module.GetAttributeValue(session, 999, triples((LABEL, c_ulong())), 1)
        == "OBJECT_HANDLE_INVALID"
    )
    assert (
        module.GetAttributeValue(session, key, triples((VALUE, buffer(bytes(64)))), 1)
        == "ATTRIBUTE_SENSITIVE"
    )
    assert module.CloseSession(session) == "OK"
    assert module.SignInit(session, mechanism(EDDSA), key) == "SESSION_HANDLE_INVALID"


def test_handles_from_before_a_new_start_name_nothing(module):
    old_session = module.open()
    old_key = module.find(old_session)
    assert module.Finalize(None) == module.Initialize(None) == "OK"
    session = module.open(PICNIC_SLOT)
    module.find(session, b"picnic")
    assert module.CloseSession(old_session) == "SESSION_HANDLE_INVALID"
    assert module.SignInit(session, mechanism(PICNIC), old_key) == "KEY_HANDLE_INVALID"


def test_each_object_has_a_unique_id_that_lasts(module, hsm):
    def unique_ids():
        session, ids = module.open(), set()
        for kind in (PRIVATE_KEY, PUBLIC_KEY, CERTIFICATE):
            handle, value = module.find(session, b"unique", kind), buffer(bytes(256))
            assert module.GetAttributeValue(session, handle, triples((UNIQUE_ID, value)), 1) == "OK"
            ids.add(value.value.decode())
        return ids

    hsm.picnic("key create unique --algorithm ed25519")
    first = unique_ids()
    assert module.Finalize(None) == module.Initialize(None) == "OK"
    assert unique_ids() == first
    hsm.picnic("key rotate unique")
    assert len(first | unique_ids()) == 6


def test_a_length_query_and_a_short_buffer_sign_nothing(module, hsm):
    session, length, count = module.open(PICNIC_SLOT), c_ulong(), c_ulong(1)
    key, before = module.find(session, b"largest"), hsm.metric("picnic_signatures_total", "l5-ur")
    assert (
        module.GetSlotList(0, byref(c_ulong()), byref(count)) == "BUFFER_TOO_SMALL"
        and count.value == 6
    )
    assert (
        module.GetAttributeValue(session, key, triples((LABEL, buffer(b"1"))), 1)
        == "BUFFER_TOO_SMALL"
    )
    assert (
        module.SignInit(session, mechanism(PICNIC), key)
        == module.Sign(session, b"m", 1, None, byref(length))
        == "OK"
    )
    assert length.value == 209_506
    length.value = 512
    assert module.Sign(session, b"m", 1, buffer(bytes(512)), byref(length)) == "BUFFER_TOO_SMALL"
    assert module.Sign(session, b"m", 1, buffer(bytes(length.value)), byref(length)) == "OK"
    assert hsm.metric("picnic_signatures_total", "l5-ur") == before + 1
    assert module.SignInit(session, mechanism(PICNIC), key) == "OK"
    assert module.SignUpdate(session, bytes((16 << 20) + 1), (16 << 20) + 1) == "DATA_LEN_RANGE"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("starts_anew", [False, True])
def test_a_child_signs_while_its_parent_does(module, signature, starts_anew):
    session, busy, is_done, results = module.open(), module.open(), threading.Event(), set()
    key = module.find(session)

    def keep_signing():
        while not is_done.is_set():
            results.add(module.sign(busy, key))

    thread = threading.Thread(target=keep_signing, daemon=True)
    thread.start()
    for _ in range(10):
        if (child := os.fork()) == 0:
            try:
                signal.alarm(PATIENCE)
                if starts_anew:
                    assert module.Initialize(None) == "OK"
                    key = module.find(session := module.open())
                os._exit(module.sign(session, key) != signature or module.Finalize(None) != "OK")
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0
    is_done.set()
    thread.join()
    assert results == {signature}


def test_loading_and_unloading_leaves_nothing_behind(signature):
    def in_use():
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

    after = []
    for _ in range(20):
        module = Module()
        assert module.Initialize(None) == "OK"
        session = module.open()
        assert module.sign(session, module.find(session)) == signature
        assert module.Finalize(None) == "OK"
        dlclose(module.library._handle)
        after.append(in_use())
    assert all(last <= first for first, last in zip(after[0], after[-1], strict=True))


def test_slh_dsa_signs(module, hsm):
    """python-pkcs11 does not know this mechanism."""
    session, out, length = module.open(SLH_DSA_SLOT), buffer(bytes(17_088)), c_ulong(17_088)
    assert module.SignInit(session, mechanism(SLH_DSA), module.find(session, b"hashes")) == "OK"
    assert module.Sign(session, b"m", 1, out, byref(length)) == "OK"
    (hsm.folder / "message").write_bytes(b"m")
    (hsm.folder / "signature").write_bytes(out.raw)
    hsm.picnic("verify --public-key hashes.pem message --signature signature")


def test_a_rotation_changes_no_handle_and_a_restart_ends_no_session(module, hsm):
    hsm.picnic("key create rotated --algorithm ed25519")
    session = module.open()
    key = module.find(session, b"rotated")
    before = module.sign(session, key)
    hsm.picnic("key rotate rotated")
    hsm.stop()
    hsm.start()
    assert (
        module.sign(session, key)
        == before
        != module.sign(session, module.find(session, b"rotated"))
    )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_broken_pipe_does_not_end_the_program(module, monkeypatch):
    monkeypatch.setenv("PICNIC_PROFILE", "absent.toml")
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            reader, writer = os.pipe()
            os.dup2(writer, 2)
            os.close(reader)
            module.Finalize(None)
            code = module.Initialize(None)
            is_blocked = signal.SIGPIPE in signal.pthread_sigmask(signal.SIG_BLOCK, [])
            os._exit(code != "FUNCTION_FAILED" or is_blocked)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_what_the_server_refuses_has_a_code_and_a_cause(module, hsm, capfd):
    hsm.picnic("key create disabled --algorithm ed25519")
    session = module.open()
    key = module.find(session, b"disabled")
    hsm.picnic("key disable disabled")
    assert (
        module.sign(session, key) == "FUNCTION_REJECTED" and "is disabled" in capfd.readouterr().err
    )
    assert module.find(session, b"disabled") is None
    hsm.picnic("seal")
    code = module.sign(session, key)
    hsm.picnic("unseal")
    assert code == "DEVICE_ERROR" and "sealed" in capfd.readouterr().err


def test_bad_settings_have_a_code_and_a_cause(hsm, tmp_path, monkeypatch, capfd):
    module = Module()
    hsm.picnic("identity create reader --role verifier --keys * --out reader.toml")
    monkeypatch.setenv("PICNIC_PROFILE", str(hsm.folder / "reader.toml"))
    monkeypatch.setenv("PICNIC_PKCS11_PREFIX", "edw")
    assert module.Initialize(None) == "OK"
    assert module.find(module.open(PICNIC_SLOT), b"picnic") is None
    session = module.open()
    assert module.sign(session, module.find(session)) == "FUNCTION_REJECTED"
    assert module.Finalize(None) == "OK" and "reader" in capfd.readouterr().err

    monkeypatch.setenv("PICNIC_SERVER", reserve_address())
    assert module.Initialize(None) == "OK"
    assert module.FindObjectsInit(module.open(), None, 0) == "DEVICE_ERROR"
    assert module.Finalize(None) == "OK" and "cannot reach" in capfd.readouterr().err

    (tmp_path / "damaged.toml").write_bytes(hsm.profile.read_bytes()[:300])
    monkeypatch.setenv("PICNIC_PROFILE", str(tmp_path / "damaged.toml"))
    assert module.Initialize(None) == "FUNCTION_FAILED" and "damaged.toml" in capfd.readouterr().err


def test_a_replaced_profile_is_taken_up(
    hsm: Server, signature: bytes, monkeypatch: pytest.MonkeyPatch
) -> None:
    path, renewed = (hsm.signer_profile(name, "edwards") for name in ("outgoing", "incoming"))
    monkeypatch.setenv("PICNIC_PROFILE", str(path))
    module = Module()
    assert module.Initialize(None) == "OK"
    try:
        session = module.open()
        key = module.find(session)
        assert module.sign(session, key) == signature
        replace(path, renewed.read_bytes())
        hsm.picnic("identity revoke outgoing")
        assert module.sign(session, key) == signature
    finally:
        assert module.Finalize(None) == "OK"


def test_each_version_of_the_interface_is_offered():
    library, interface = ctypes.CDLL(str(MODULE)), POINTER(c_void_p)()
    for asked, given in ((None, b"\3\2"), (b"\3\0", b"\3\0"), (b"\2\x28", b"\2\x28")):
        assert library.C_GetInterface(b"PKCS 11", asked, byref(interface), c_ulong()) == 0
        assert ctypes.string_at(interface[1], 2) == given
    assert library.C_GetInterface(b"other", None, byref(interface), c_ulong()) == 7


def test_a_guarded_key_signs_once_for_each_approval(tmp_path, monkeypatch, capfd):
    with Server(tmp_path) as server:
        server.picnic("key create edwards --algorithm ed25519")
        approver = server.guard("edwards")
        monkeypatch.setenv("PICNIC_PROFILE", str(server.profile))
        module = Module()
        assert module.Initialize(None) == "OK"
        try:
            session = module.open()
            key = module.find(session)
            assert module.sign(session, key) == "FUNCTION_REJECTED"
            server.approve(approver, capfd.readouterr().err)
            assert isinstance(module.sign(session, key), bytes)
            assert module.sign(session, key) == "FUNCTION_REJECTED"
        finally:
            assert module.Finalize(None) == "OK"
