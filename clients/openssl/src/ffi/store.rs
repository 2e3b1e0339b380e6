//! Opening `picnic:NAME` (`provider-storemgmt(7)`).

use std::ffi::{c_char, c_int, c_void};

use super::abi::{Callback, Dispatch, text};
use super::context::{Provider, offer};
use super::params::{self, INTEGER, Param};
use crate::error::Reason;
use crate::key::Key;

pub const FUNCTIONS: &[Dispatch] = dispatch![
    1 => open,
    3 => settable_params,
    4 => set_params,
    5 => load,
    6 => is_at_end,
    7 => close,
];

/// `OSSL_STORE_INFO_PUBKEY`
const EXPECTS_PUBLIC_KEY: c_int = 3;

pub struct Loader {
    provider: &'static Provider,
    /// None once it has been loaded.
    uri: Option<String>,
    is_public: bool,
}

callbacks! {
    fn open(provider: &'static Provider, uri: *const c_char) -> Option<Box<Loader>> {
        let uri = Some(text(uri)?.into_owned());
        Some(Box::new(Loader { provider, uri, is_public: false }))
    }

    fn settable_params(_provider: &Provider) -> *const Param {
        const LIST: &[Param] = &[Param::described(c"expect", INTEGER), Param::END];
        LIST.as_ptr()
    }

    fn set_params(loader: &mut Loader, list: *const Param) -> c_int {
        if let Some(expected) = params::integer(list, c"expect") {
            loader.is_public = expected == EXPECTS_PUBLIC_KEY;
        }
        1
    }

    fn load(
        loader: &mut Loader,
        callback: Callback,
        argument: *mut c_void,
        _ask_password: *const c_void,
        _password_argument: *mut c_void,
    ) -> c_int {
        let Some(uri) = loader.uri.take() else { return 0 };
        let Provider { core, server, .. } = loader.provider;
        let fetch = || Key::fetch(server, &uri.parse().map_err(|error| Reason::BadKey.because(error))?);
        match core.attempt(c"load", fetch) {
            Some(key) if loader.is_public => offer(&key.without_private_half(), callback, argument),
            Some(key) => offer(&key, callback, argument),
            None => 0,
        }
    }

    fn is_at_end(loader: &Loader) -> c_int {
        loader.uri.is_none().into()
    }

    fn close(loader: Option<Box<Loader>>) -> c_int {
        drop(loader);
        1
    }
}
