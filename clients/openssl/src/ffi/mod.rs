//! The C interface (OpenSSL's `provider-base(7)` and the pages that it lists).
//!
//! OpenSSL hands back only what it was given, so contexts and keys are typed as references and boxes.
//! Any other pointer that is not null is trusted to be what those pages say it is, which is the
//! condition of every unsafe function here.

/// Defines functions for OpenSSL to call. A panic in one returns zero or null, which is failure.
macro_rules! callbacks {
    ($(
        $(#[$meta:meta])*
        fn $name:ident($($argument:ident: $kind:ty),* $(,)?) $(-> $result:ty)? $body:block
    )*) => {$(
        $(#[$meta])*
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $name($($argument: $kind),*) $(-> $result)? {
            // SAFETY: OpenSSL keeps the rules of its provider interface for each pointer.
            let run = move || $(-> $result)? { unsafe { $body } };
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_or_default()
        }
    )*};
}

/// A table of functions, by their numbers in `core_dispatch.h`.
macro_rules! dispatch {
    ($($id:literal => $function:expr),* $(,)?) => {
        &[$(crate::ffi::abi::Dispatch { id: $id, function: $function as *const () },)* crate::ffi::abi::Dispatch::END]
    };
}

mod abi;
mod context;
mod core;
mod decoder;
mod encoder;
mod keymgmt;
mod params;
mod provider;
mod signature;
mod store;
