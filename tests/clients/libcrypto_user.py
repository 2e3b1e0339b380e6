"""Signs through libcrypto from many threads, forks meanwhile, and signs in each child."""

import ctypes
import os
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p

THREADS, SIGNATURES, CHILDREN = 8, 64, 8

crypto = ctypes.CDLL(sys.argv[1])
for name in ("BIO_new_file", "PEM_read_bio_PrivateKey", "EVP_MD_CTX_new", "d2i_X509"):
    getattr(crypto, name).restype = c_void_p
file = c_void_p(crypto.BIO_new_file(sys.argv[2].encode(), b"r"))
key = c_void_p(crypto.PEM_read_bio_PrivateKey(file, None, None, None))
assert key

# A certificate whose key is damaged can still be read, and must leave no error behind.
with open("root.pem") as root:
    der = ssl.PEM_cert_to_DER_cert(root.read())
damaged = der.replace(b"\x03\x26\x00\x04\x23\x87", b"\x03\x26\x00\x04\x23\x07")
assert damaged != der
assert crypto.d2i_X509(None, byref(ctypes.c_char_p(damaged)), ctypes.c_long(len(damaged)))
assert crypto.ERR_peek_error() == 0


def sign_and_verify(number):
    message = b"message %d" % number
    data, length = (message, c_size_t(len(message))), c_size_t()
    context = c_void_p(crypto.EVP_MD_CTX_new())
    assert crypto.EVP_DigestSignInit(context, None, None, None, key) == 1
    assert crypto.EVP_DigestSign(context, None, byref(length), *data) == 1
    signature = ctypes.create_string_buffer(length.value)
    assert crypto.EVP_DigestSign(context, signature, byref(length), *data) == 1

    crypto.EVP_MD_CTX_reset(context)
    assert crypto.EVP_DigestVerifyInit(context, None, None, None, key) == 1
    assert crypto.EVP_DigestVerify(context, signature, length, *data) == 1

    crypto.EVP_MD_CTX_reset(context)
    small = ctypes.create_string_buffer(16)
    assert crypto.EVP_DigestSignInit(context, None, None, None, key) == 1
    assert crypto.EVP_DigestSign(context, small, byref(c_size_t(8)), *data) == 0
    assert small.raw == bytes(16)
    crypto.EVP_MD_CTX_free(context)


def call_server(context):
    """OpenSSL's own locks do not survive a fork, and this takes none of them."""
    signature, length = ctypes.create_string_buffer(1 << 16), c_size_t(1 << 16)
    return crypto.EVP_DigestSign(context, signature, byref(length), b"x", c_size_t(1))


def started_context():
    context = c_void_p(crypto.EVP_MD_CTX_new())
    assert crypto.EVP_DigestSignInit(context, None, None, None, key) == 1
    return context


with ThreadPoolExecutor(THREADS) as pool:
    list(pool.map(sign_and_verify, range(SIGNATURES)))

    contexts = [started_context() for _ in range(SIGNATURES)]
    results = pool.map(call_server, contexts)
    for number in range(CHILDREN):
        if (child := os.fork()) == 0:
            status = 1
            try:
                sign_and_verify(number)
                status = 0
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0
    assert list(results) == [1] * SIGNATURES
sign_and_verify(0)
print("done")
