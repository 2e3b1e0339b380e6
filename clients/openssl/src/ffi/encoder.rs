//! Writing a key (`provider-encoder(7)`). Where a private key is asked for, it writes a reference.

use std::ffi::{CStr, c_int, c_void};

use picnic_algorithms::pem_encode;

use super::abi::{Dispatch, PRIVATE_KEY};
use super::context::{Provider, share, unshare};
use super::core::Bio;
use super::decoder::{selects_private, selects_public};
use crate::error::{Reason, Result};
use crate::key::Key;

pub const FORMS: &[(&CStr, &[Dispatch])] = &[
    (
        c"provider=picnic,output=der,structure=SubjectPublicKeyInfo",
        dispatch![1 => share, 2 => unshare, 10 => selects_public, 11 => public_der],
    ),
    (
        c"provider=picnic,output=pem,structure=SubjectPublicKeyInfo",
        dispatch![1 => share, 2 => unshare, 10 => selects_public, 11 => public_pem],
    ),
    (
        c"provider=picnic,output=der,structure=PrivateKeyInfo",
        dispatch![1 => share, 2 => unshare, 10 => selects_private, 11 => reference_der],
    ),
    (
        c"provider=picnic,output=pem,structure=PrivateKeyInfo",
        dispatch![1 => share, 2 => unshare, 10 => selects_private, 11 => reference_pem],
    ),
    (
        c"provider=picnic,output=text",
        dispatch![1 => share, 2 => unshare, 11 => description],
    ),
];

/// Defines encoders, each from how it turns a key and a selection into bytes.
macro_rules! encoders {
    ($($name:ident = $encode:expr;)*) => {callbacks! {$(
        fn $name(
            provider: &Provider,
            output: Bio,
            key: Option<&Key>,
            _foreign_key: *const c_void,
            selection: c_int,
            _ask_password: *const c_void,
            _password_argument: *mut c_void,
        ) -> c_int {
            let encode: fn(&Key, c_int) -> Result<Vec<u8>> = $encode;
            let write = |key| provider.core.attempt(c"encode", || provider.core.write(output, &encode(key, selection)?));
            key.and_then(write).is_some().into()
        }
    )*}};
}

encoders! {
    public_der = |key, _| Ok(key.public.to_der());
    public_pem = |key, _| Ok(key.public.to_pem().into());
    reference_der = |key, _| reference(key);
    reference_pem = |key, _| Ok(pem_encode("PRIVATE KEY", &reference(key)?).into());
    description = |key, selection| Ok(key.describe(selection & PRIVATE_KEY != 0).into());
}

fn reference(key: &Key) -> Result<Vec<u8>> {
    let private = key.private.as_ref();
    let private =
        private.ok_or_else(|| Reason::BadKey.because("the key has only its public half"))?;
    Ok(private.reference.to_der())
}
