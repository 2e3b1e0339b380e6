//! Holding a key (`provider-keymgmt(7)`). Keys come only from the decoders and the store.

use std::ffi::c_int;

use super::abi::{Dispatch, PRIVATE_KEY, PUBLIC_KEY};
use super::context::Provider;
use super::params::{self, INTEGER, Param, TEXT, Value};
use crate::key::Key;

pub const FUNCTIONS: &[Dispatch] = dispatch![
    8 => load,
    10 => free,
    11 => get_params,
    12 => gettable_params,
    21 => has,
    22 => validate,
    23 => matches,
    44 => duplicate,
];

callbacks! {
    fn load(reference: *const Key, size: usize) -> Option<Box<Key>> {
        (size == size_of::<Key>()).then(|| reference.as_ref().cloned().map(Box::new))?
    }

    fn free(key: Option<Box<Key>>) {
        drop(key)
    }

    fn duplicate(key: &Key, selection: c_int) -> Option<Box<Key>> {
        Some(Box::new(match selection & PRIVATE_KEY {
            0 => key.clone().without_private_half(),
            _ => key.clone(),
        }))
    }

    fn has(key: Option<&Key>, selection: c_int) -> c_int {
        key.is_some_and(|key| selection & PRIVATE_KEY == 0 || key.private.is_some()).into()
    }

    /// A key was checked when it was read.
    fn validate(key: Option<&Key>, selection: c_int, _thoroughness: c_int) -> c_int {
        has(key, selection)
    }

    /// The public half decides, as it does for any key of OpenSSL's own.
    fn matches(one: Option<&Key>, other: Option<&Key>, selection: c_int) -> c_int {
        let is_same = |(one, other): (&Key, &Key)| match selection & (PRIVATE_KEY | PUBLIC_KEY) {
            0 => one.public.algorithm() == other.public.algorithm(),
            _ => one.public == other.public,
        };
        one.zip(other).is_some_and(is_same).into()
    }

    fn gettable_params(_provider: &Provider) -> *const Param {
        const LIST: &[Param] = &[
            Param::described(c"bits", INTEGER),
            Param::described(c"security-bits", INTEGER),
            Param::described(c"max-size", INTEGER),
            Param::described(c"mandatory-digest", TEXT),
            Param::END,
        ];
        LIST.as_ptr()
    }

    fn get_params(key: &Key, list: *mut Param) -> c_int {
        let algorithm = key.public.algorithm();
        let prehash = key.private.as_ref().and_then(|private| private.prehash);
        // An empty name tells OpenSSL to pass the message itself.
        let digest = prehash.map(|hash| hash.to_string()).unwrap_or_default();
        let values = [
            (c"bits", Value::Number(8 * algorithm.public_key_bytes() as u32)),
            (c"security-bits", Value::Number(algorithm.classical_security_bits())),
            (c"max-size", Value::Number(algorithm.max_signature_bytes() as u32)),
            (c"mandatory-digest", Value::Text(&digest)),
        ];
        params::answer(list, &values).into()
    }
}
