//! Reading and writing the caller's memory.

use cryptoki_sys::*;

use crate::error::{Result, require};
use crate::objects::Template;

/// Null stands for nothing, if the length is zero.
pub unsafe fn slice<'a, T>(items: *const T, len: CK_ULONG) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    require(
        !items.is_null() && len as usize <= isize::MAX as usize / size_of::<T>(),
        CKR_ARGUMENTS_BAD,
    )?;
    // SAFETY: the caller has this many items there.
    Ok(unsafe { std::slice::from_raw_parts(items, len as usize) })
}

pub unsafe fn template(attributes: *const CK_ATTRIBUTE, count: CK_ULONG) -> Result<Template> {
    // SAFETY: the caller has this many attributes there, each with a value of its length.
    unsafe {
        let copy = |index| {
            let one = read(attributes.add(index))?;
            let value = slice(one.pValue.cast::<u8>(), one.ulValueLen)?;
            Ok((one.type_, value.to_vec()))
        };
        (0..slice(attributes, count)?.len()).map(copy).collect()
    }
}

pub unsafe fn read<T: Copy>(place: *const T) -> Result<T> {
    require(!place.is_null(), CKR_ARGUMENTS_BAD)?;
    // SAFETY: the caller has one there.
    Ok(unsafe { place.read_unaligned() })
}

pub unsafe fn write<T>(place: *mut T, value: T) -> Result {
    require(!place.is_null(), CKR_ARGUMENTS_BAD)?;
    // SAFETY: the caller has room for one there.
    unsafe { place.write_unaligned(value) };
    Ok(())
}

/// Writes the length, and the items unless `buffer` is null (PKCS#11, section 5.2).
pub unsafe fn write_all<T: Copy>(items: &[T], buffer: *mut T, len: *mut CK_ULONG) -> Result {
    // SAFETY: `len` says how much room `buffer` has, and is read only if there is a buffer.
    unsafe {
        let fits = buffer.is_null() || read(len)? as usize >= items.len();
        write(len, items.len() as CK_ULONG)?;
        require(fits, CKR_BUFFER_TOO_SMALL)?;
        if !buffer.is_null() {
            buffer
                .cast::<u8>()
                .copy_from_nonoverlapping(items.as_ptr().cast(), size_of_val(items));
        }
    }
    Ok(())
}
