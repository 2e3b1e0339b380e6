//! The functions that OpenSSL lends a provider.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::transmute_copy;
use std::ptr::null;

use zeroize::Zeroizing;

use super::abi::{Dispatch, text};
use super::params::Param;
use crate::error::{Error, Reason, Result};

/// OpenSSL drops the whole text of an error if it is over 1,023 bytes.
const MAX_CAUSE_BYTES: usize = 1000;

pub type Handle = *const c_void;
/// `OSSL_CORE_BIO`, which is a stream.
pub type Bio = *mut c_void;
type Text = *const c_char;
/// On both x86-64 and AArch64, a `va_list` is passed as a pointer to at most 32 bytes.
type VaList = *mut [u64; 4];

pub struct Core {
    handle: Handle,
    get_params: unsafe extern "C" fn(Handle, *mut Param) -> c_int,
    new_error: unsafe extern "C" fn(Handle),
    set_error_debug: unsafe extern "C" fn(Handle, Text, c_int, Text),
    vset_error: unsafe extern "C" fn(Handle, u32, Text, VaList),
    set_error_mark: unsafe extern "C" fn(Handle) -> c_int,
    obj_add_sigid: unsafe extern "C" fn(Handle, Text, Text, Text) -> c_int,
    obj_create: unsafe extern "C" fn(Handle, Text, Text, Text) -> c_int,
    bio_read: unsafe extern "C" fn(Bio, *mut u8, usize, &mut usize) -> c_int,
    bio_write: unsafe extern "C" fn(Bio, *const u8, usize, &mut usize) -> c_int,
}

/// `F` must be the type of the function with that number.
unsafe fn function<F>(mut table: *const Dispatch, id: c_int) -> Option<F> {
    // SAFETY: the table ends with the number 0.
    unsafe {
        while let Some(entry) = table.as_ref().filter(|entry| entry.id != 0) {
            if entry.id == id && !entry.function.is_null() {
                return Some(transmute_copy(&entry.function));
            }
            table = table.add(1);
        }
    }
    None
}

pub fn c_string(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', " ")).expect("no zero is left")
}

impl Core {
    pub unsafe fn new(handle: Handle, table: *const Dispatch) -> Option<Self> {
        // SAFETY: the numbers and the types are those of `core_dispatch.h`.
        unsafe {
            Some(Self {
                handle,
                get_params: function(table, 2)?,
                new_error: function(table, 5)?,
                set_error_debug: function(table, 6)?,
                vset_error: function(table, 7)?,
                set_error_mark: function(table, 8)?,
                obj_add_sigid: function(table, 11)?,
                obj_create: function(table, 12)?,
                bio_read: function(table, 42)?,
                bio_write: function(table, 43)?,
            })
        }
    }

    /// Returns a value from the provider's section of the configuration.
    pub fn setting(&self, name: &'static CStr) -> Option<String> {
        let mut value = null();
        let mut list = [Param::asking_for_text(name, &mut value), Param::END];
        // SAFETY: the list is well formed, and OpenSSL leaves `value` null or points it at text.
        unsafe {
            (self.get_params)(self.handle, list.as_mut_ptr());
            text(value)
                .filter(|value| !value.is_empty())
                .map(Into::into)
        }
    }

    /// Runs `work`. If it fails or panics, puts the cause on OpenSSL's queue of errors.
    pub fn attempt<T>(&self, step: &'static CStr, work: impl FnOnce() -> Result<T>) -> Option<T> {
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        let panicked = || Reason::Internal.because("the provider has a bug; see standard error");
        let result = result.unwrap_or_else(|_| Err(panicked()));
        result.map_err(|error| self.report(step, &error)).ok()
    }

    fn report(&self, step: &'static CStr, Error { reason, cause }: &Error) {
        // Stable Rust cannot make a list of arguments, so the text is a format that takes none.
        let cause = &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)];
        let format = c_string(cause.replace(char::is_control, " ").replace('%', "%%"));
        // SAFETY: each text ends with a zero, and the arguments are never read.
        unsafe {
            (self.new_error)(self.handle);
            (self.set_error_debug)(self.handle, c"libpicnic_openssl".as_ptr(), 0, step.as_ptr());
            (self.vset_error)(self.handle, *reason as u32, format.as_ptr(), &mut [0; 4]);
        }
    }

    /// Keeps the last error on the queue. When OpenSSL cannot read a file as a key, it drops the errors
    /// back to its last mark, and says only "unsupported". Each level of decoding takes one mark away.
    pub fn keep_error(&self) {
        const LEVELS: usize = 4;
        for _ in 0..LEVELS {
            // SAFETY: it takes only the handle.
            unsafe { (self.set_error_mark)(self.handle) };
        }
    }

    /// Gives an OID a name, for the whole process.
    pub fn name_oid(&self, oid: impl ToString, name: &str) -> Result {
        let (oid, text) = (c_string(oid), c_string(name));
        // SAFETY: each text ends with a zero, and OpenSSL copies it.
        let done =
            unsafe { (self.obj_create)(self.handle, oid.as_ptr(), text.as_ptr(), text.as_ptr()) };
        registered(done, name)
    }

    /// Says which digest, if any, and which type of key the signature of this name takes.
    pub fn add_signature(&self, name: &str, digest: &str, key_type: &str) -> Result {
        let texts = [name, digest, key_type].map(c_string);
        let [signature, digest, key_type] = texts.each_ref().map(|text| text.as_ptr());
        // SAFETY: each text ends with a zero.
        let done = unsafe { (self.obj_add_sigid)(self.handle, signature, digest, key_type) };
        registered(done, name)
    }

    /// Returns the first `limit` bytes of a stream, which may be someone's private key.
    pub unsafe fn read(&self, bio: Bio, limit: usize) -> Zeroizing<Vec<u8>> {
        let mut bytes = Zeroizing::new(vec![0; limit]);
        let mut filled = 0;
        while filled < limit {
            let (rest, mut count) = (&mut bytes[filled..], 0);
            // SAFETY: `rest` has that much room.
            if unsafe { (self.bio_read)(bio, rest.as_mut_ptr(), rest.len(), &mut count) } <= 0
                || count == 0
            {
                break;
            }
            filled += count;
        }
        bytes.truncate(filled);
        bytes
    }

    pub unsafe fn write(&self, bio: Bio, mut bytes: &[u8]) -> Result {
        while !bytes.is_empty() {
            let mut count = 0;
            // SAFETY: there are that many bytes.
            if unsafe { (self.bio_write)(bio, bytes.as_ptr(), bytes.len(), &mut count) } <= 0
                || count == 0
            {
                return Err(Reason::Internal.because("the key cannot be written"));
            }
            bytes = &bytes[count..];
        }
        Ok(())
    }
}

fn registered(result: c_int, name: &str) -> Result {
    let taken = || {
        Reason::Internal.because(format!(
            "OpenSSL refused the name {name}, which another provider may have"
        ))
    };
    (result > 0).then_some(()).ok_or_else(taken)
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    thread_local!(static QUEUE: RefCell<Vec<(u32, String)>> = const { RefCell::new(Vec::new()) });

    callbacks! {
        fn new_error(_handle: Handle) {}
        fn set_error_debug(_handle: Handle, _file: Text, _line: c_int, _function: Text) {}
        fn vset_error(_handle: Handle, reason: u32, format: Text, _arguments: VaList) {
            QUEUE.with_borrow_mut(|queue| queue.push((reason, text(format).unwrap().into())))
        }
        fn panics() -> *const u8 {
            panic!("a bug")
        }
    }

    #[test]
    fn a_panic_becomes_a_failure_and_an_error() {
        const TABLE: &[Dispatch] = dispatch![
            5 => new_error, 6 => set_error_debug, 7 => vset_error,
            2 => panics, 8 => panics, 11 => panics, 12 => panics, 42 => panics, 43 => panics,
        ];
        // SAFETY: only the functions for errors are called, and `panics` takes no pointer.
        let (core, result) = unsafe { (Core::new(null(), TABLE.as_ptr()).unwrap(), panics()) };
        assert!(result.is_null());
        assert_eq!(core.attempt::<()>(c"step", || panic!("a bug")), None);
        let [(reason, cause)] = QUEUE.take().try_into().unwrap();
        assert_eq!(reason, Reason::Internal as u32);
        assert!(cause.contains("bug"));
    }
}
