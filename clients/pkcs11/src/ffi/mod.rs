//! The C interface. A null pointer is refused. Any other is trusted to be what PKCS#11 says it is,
//! which is the condition of every unsafe function here.

/// Defines entry points whose bodies give a [`Result`](crate::error::Result), and let no panic out.
macro_rules! entry_points {
    ($($(#[$meta:meta])* fn $name:ident($($argument:ident: $kind:ty),* $(,)?) $body:block)*) => {$(
        $(#[$meta])*
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $name($($argument: $kind),*) -> CK_RV {
            let _muted = picnic_plugin::MutedSigpipe::start();
            // SAFETY: the caller keeps the rules of PKCS#11 for each pointer.
            let run = || -> crate::error::Result { unsafe { $body } };
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
            result.unwrap_or(Err(CKR_GENERAL_ERROR)).err().unwrap_or(CKR_OK)
        }
    )*};
}

mod changes;
mod interfaces;
mod objects;
mod pointers;
mod sessions;
mod signing;
