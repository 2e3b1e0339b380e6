//! `OSSL_PARAM`: the named values that OpenSSL and a provider ask of each other.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

pub const INTEGER: c_uint = 1;
pub const UNSIGNED: c_uint = 2;
pub const TEXT: c_uint = 4;
pub const BYTES: c_uint = 5;
pub const TEXT_POINTER: c_uint = 6;

#[repr(C)]
pub struct Param {
    name: *const c_char,
    kind: c_uint,
    data: *mut c_void,
    size: usize,
    returned_size: usize,
}

/// An answer to a request for a parameter.
pub enum Value<'a> {
    Number(u32),
    Text(&'a str),
    Constant(&'static CStr),
    Bytes(&'a [u8]),
}

impl Param {
    pub const END: Self = Self {
        name: null(),
        ..Self::described(c"", 0)
    };

    /// For a list of what can be asked for.
    pub const fn described(name: &'static CStr, kind: c_uint) -> Self {
        Self {
            name: name.as_ptr(),
            kind,
            data: null_mut(),
            size: 0,
            returned_size: usize::MAX,
        }
    }

    /// `value` must outlive the result.
    pub fn new<T: ?Sized>(name: &'static CStr, kind: c_uint, value: &T) -> Self {
        Self {
            data: std::ptr::from_ref(value).cast_mut().cast(),
            size: size_of_val(value),
            ..Self::described(name, kind)
        }
    }

    /// `text` must outlive the result.
    pub fn text(name: &'static CStr, text: &CStr) -> Self {
        Self {
            size: text.count_bytes(),
            ..Self::new(name, TEXT, text)
        }
    }

    /// Asks OpenSSL to put a pointer to its own text in `place`.
    pub fn asking_for_text(name: &'static CStr, place: &mut *const c_char) -> Self {
        Self {
            data: std::ptr::from_mut(place).cast(),
            ..Self::described(name, TEXT_POINTER)
        }
    }

    /// Returns whether the value is of the type that was asked for, and fits.
    unsafe fn set(&mut self, value: &Value<'_>) -> bool {
        let (small, large, address);
        let (bytes, reported): (&[u8], _) = match (value, self.kind, self.size) {
            (&Value::Number(number), INTEGER | UNSIGNED, 0 | 4) => {
                small = number.to_ne_bytes();
                (&small, 4)
            }
            (&Value::Number(number), INTEGER | UNSIGNED, 8) => {
                large = u64::from(number).to_ne_bytes();
                (&large, 8)
            }
            (Value::Constant(text), TEXT_POINTER, _) => {
                address = text.as_ptr().expose_provenance().to_ne_bytes();
                (&address, text.count_bytes())
            }
            (Value::Text(text), TEXT, _) => (text.as_bytes(), text.len()),
            (Value::Bytes(bytes), BYTES, _) => (bytes, bytes.len()),
            _ => return false,
        };
        self.returned_size = reported;
        if self.data.is_null() {
            // It asks only for the size.
            return true;
        } else if self.kind != TEXT_POINTER && self.size < bytes.len() {
            return false;
        }
        // SAFETY: there is room for a pointer, or for `size` bytes.
        unsafe {
            let data = self.data.cast::<u8>();
            data.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            if self.kind == TEXT && bytes.len() < self.size {
                data.add(bytes.len()).write(0);
            }
        }
        true
    }
}

/// Returns the first parameter of a list that has this name.
pub unsafe fn find(mut list: *const Param, name: &CStr) -> Option<*const Param> {
    // SAFETY: the list ends with a parameter that has no name.
    unsafe {
        while let Some(param) = list.as_ref().filter(|param| !param.name.is_null()) {
            if CStr::from_ptr(param.name) == name {
                return Some(list);
            }
            list = list.add(1);
        }
    }
    None
}

/// Fills in those of `values` that the list asks for. Returns whether they all fit.
pub unsafe fn answer(list: *mut Param, values: &[(&CStr, Value<'_>)]) -> bool {
    // SAFETY: the list is the caller's to have filled in.
    values.iter().all(|(name, value)| unsafe {
        find(list, name).is_none_or(|param| (*param.cast_mut()).set(value))
    })
}

pub unsafe fn integer(list: *const Param, name: &CStr) -> Option<c_int> {
    // SAFETY: the data has the type and the size that the parameter states.
    unsafe {
        let param = &*find(list, name)?;
        let is_int = (param.kind, param.size) == (INTEGER, size_of::<c_int>());
        (is_int && !param.data.is_null()).then(|| param.data.cast::<c_int>().read_unaligned())
    }
}
