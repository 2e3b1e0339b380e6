//! The few types and numbers of OpenSSL's headers that a provider needs. They are the same from 3.0 on.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null;

use super::params::Param;

/// `OSSL_DISPATCH`
#[repr(C)]
pub struct Dispatch {
    pub id: c_int,
    pub function: *const (),
}

impl Dispatch {
    pub const END: Self = Self {
        id: 0,
        function: null(),
    };
}

/// `OSSL_ALGORITHM`
#[repr(C)]
pub struct Implementation {
    pub names: *const c_char,
    pub properties: *const c_char,
    pub functions: *const Dispatch,
    pub description: *const c_char,
}

impl Implementation {
    pub const END: Self = Self {
        names: null(),
        properties: null(),
        functions: null(),
        description: null(),
    };
}

/// `OSSL_ITEM`
#[repr(C)]
pub struct Item {
    pub id: c_uint,
    pub text: *const c_char,
}

/// `OSSL_CALLBACK`
pub type Callback = unsafe extern "C" fn(*const Param, *mut c_void) -> c_int;

/// Bits of a *selection*, which says what parts of a key are meant.
pub const PRIVATE_KEY: c_int = 1;
pub const PUBLIC_KEY: c_int = 2;

/// A selection of nothing means anything. Otherwise its most secret part decides.
pub fn selects(selection: c_int, part: c_int) -> c_int {
    let most_secret = selection & selection.wrapping_neg();
    (selection == 0 || most_secret == part).into()
}

pub unsafe fn text<'a>(pointer: *const c_char) -> Option<std::borrow::Cow<'a, str>> {
    // SAFETY: it ends with a zero.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy())
}

pub unsafe fn bytes<'a>(pointer: *const u8, len: usize) -> &'a [u8] {
    if pointer.is_null() {
        return &[];
    }
    // SAFETY: it has that many bytes.
    unsafe { std::slice::from_raw_parts(pointer, len) }
}
