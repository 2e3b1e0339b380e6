"""Signs each line of its input through libcrypto, with one key that stays loaded.

Its arguments are the library, the key's file, and the seconds after which it gives up.
"""

import ctypes
import signal
import sys
from ctypes import byref, c_size_t, c_void_p

signal.alarm(int(sys.argv[3]))
crypto = ctypes.CDLL(sys.argv[1])
for name in ("BIO_new_file", "PEM_read_bio_PrivateKey", "EVP_MD_CTX_new"):
    getattr(crypto, name).restype = c_void_p
file = c_void_p(crypto.BIO_new_file(sys.argv[2].encode(), b"r"))
key = c_void_p(crypto.PEM_read_bio_PrivateKey(file, None, None, None))
assert key

for line in sys.stdin.buffer:
    context = c_void_p(crypto.EVP_MD_CTX_new())
    assert crypto.EVP_DigestSignInit(context, None, None, None, key) == 1
    signature, length = ctypes.create_string_buffer(1 << 16), c_size_t(1 << 16)
    result = crypto.EVP_DigestSign(context, signature, byref(length), line, c_size_t(len(line)))
    crypto.EVP_MD_CTX_free(context)
    print("signed" if result == 1 else "failed", flush=True)
