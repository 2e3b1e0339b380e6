//! The provider's own context, which OpenSSL passes to whatever starts an operation.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use super::abi::{Callback, Implementation, Item};
use super::core::{Core, c_string};
use super::params::{BYTES, INTEGER, Param};
use crate::key::Key;
use crate::server::Server;

/// `OSSL_OBJECT_PKEY`
const KEY_OBJECT: c_int = 2;

/// OpenSSL frees it only after every key and every other context.
pub struct Provider {
    pub core: Core,
    pub server: Arc<Server>,
    /// Each operation's number, and its list.
    pub operations: Vec<(c_int, Vec<Implementation>)>,
    pub reasons: Vec<Item>,
}

/// Offers OpenSSL a key. It passes the reference to `keymgmt::load`, before this returns.
pub unsafe fn offer(key: &Key, callback: Callback, argument: *mut c_void) -> c_int {
    let type_name = c_string(key.kind.name);
    let object = [
        Param::new(c"type", INTEGER, &KEY_OBJECT),
        Param::text(c"data-type", &type_name),
        Param::new(c"reference", BYTES, key),
        Param::END,
    ];
    // SAFETY: the list is well formed, and the argument is the callback's own.
    unsafe { callback(object.as_ptr(), argument) }
}

callbacks! {
    /// A decoder or an encoder has no state of its own.
    fn share(provider: *mut Provider) -> *mut Provider {
        provider
    }

    fn unshare(_provider: *mut Provider) {}
}
