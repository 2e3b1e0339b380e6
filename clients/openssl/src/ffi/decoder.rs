//! Reading a key from DER (`provider-decoder(7)`). OpenSSL has already taken off any PEM.

use std::ffi::{CStr, c_int, c_void};

use super::abi::{Callback, Dispatch, PRIVATE_KEY, PUBLIC_KEY, selects};
use super::context::{Provider, offer, share, unshare};
use super::core::Bio;
use crate::error::Result;
use crate::key::Key;

pub const FORMS: &[(&CStr, &[Dispatch])] = &[
    (
        c"provider=picnic,input=der,structure=SubjectPublicKeyInfo",
        dispatch![1 => share, 2 => unshare, 10 => selects_public, 11 => decode_public],
    ),
    (
        c"provider=picnic,input=der,structure=PrivateKeyInfo",
        dispatch![1 => share, 2 => unshare, 10 => selects_private, 11 => decode_private],
    ),
];

/// Above any key of ours, and any reference file.
const MAX_BYTES: usize = 2048;

callbacks! {
    fn selects_public(_provider: &Provider, selection: c_int) -> c_int {
        selects(selection, PUBLIC_KEY)
    }

    fn selects_private(_provider: &Provider, selection: c_int) -> c_int {
        selects(selection, PRIVATE_KEY)
    }

    fn decode_public(
        provider: &Provider,
        input: Bio,
        _selection: c_int,
        callback: Callback,
        argument: *mut c_void,
        _ask_password: *const c_void,
        _password_argument: *mut c_void,
    ) -> c_int {
        decode(provider, input, callback, argument, Key::from_public_key_info)
    }

    fn decode_private(
        provider: &Provider,
        input: Bio,
        _selection: c_int,
        callback: Callback,
        argument: *mut c_void,
        _ask_password: *const c_void,
        _password_argument: *mut c_void,
    ) -> c_int {
        let parse = |der: &[u8]| Key::from_private_key_info(&provider.server, der);
        let result = decode(provider, input, callback, argument, parse);
        // Not so for a public key: a certificate is read even if its key is not.
        if result == 0 {
            provider.core.keep_error();
        }
        result
    }
}

unsafe fn decode(
    provider: &Provider,
    input: Bio,
    callback: Callback,
    argument: *mut c_void,
    parse: impl FnOnce(&[u8]) -> Result<Option<Key>>,
) -> c_int {
    // SAFETY: the stream, the callback and its argument are OpenSSL's own.
    unsafe {
        let der = provider.core.read(input, MAX_BYTES);
        match provider.core.attempt(c"decode", || parse(&der)) {
            Some(Some(key)) => offer(&key, callback, argument),
            // It is another provider's, and OpenSSL goes on to that only after a success.
            Some(None) => 1,
            None => 0,
        }
    }
}
