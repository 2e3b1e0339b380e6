//! Finding objects, and reading their attributes.

use cryptoki_sys::*;

use super::pointers::{read, slice, template, write, write_all};
use crate::error::require;
use crate::{module, search};

entry_points! {
    fn get_attributes(
        session: CK_SESSION_HANDLE,
        object: CK_OBJECT_HANDLE,
        template: CK_ATTRIBUTE_PTR,
        count: CK_ULONG,
    ) {
        let object = module::with(|module| module.object(session, object))?;
        // Each attribute is answered, whatever is wrong with the others.
        let mut outcome = Ok(());
        for place in (0..slice(template, count)?.len()).map(|index| template.add(index)) {
            let CK_ATTRIBUTE {
                type_: kind,
                pValue: buffer,
                ..
            } = read(place)?;
            let len = &raw mut (*place).ulValueLen;
            if let Err(code) = object
                .read(kind)
                .and_then(|value| write_all(value, buffer.cast(), len))
            {
                write(len, CK_UNAVAILABLE_INFORMATION)?;
                outcome = outcome.and(Err(code));
            }
        }
        outcome
    }

    fn find_init(session: CK_SESSION_HANDLE, attributes: CK_ATTRIBUTE_PTR, count: CK_ULONG) {
        module::with(|module| module.session(session).map(drop))?;
        search::begin(session, &template(attributes, count)?)
    }

    fn find(
        session: CK_SESSION_HANDLE,
        handles: CK_OBJECT_HANDLE_PTR,
        most: CK_ULONG,
        count: CK_ULONG_PTR,
    ) {
        module::with(|module| {
            let found = module
                .session(session)?
                .found
                .as_mut()
                .ok_or(CKR_OPERATION_NOT_INITIALIZED)?;
            require(!handles.is_null(), CKR_ARGUMENTS_BAD)?;
            write(count, most)?;
            write_all(
                &Vec::from_iter(found.drain(..found.len().min(most as usize))),
                handles,
                count,
            )
        })
    }

    fn find_final(session: CK_SESSION_HANDLE) {
        module::with(|module| {
            module
                .session(session)?
                .found
                .take()
                .map(drop)
                .ok_or(CKR_OPERATION_NOT_INITIALIZED)
        })
    }
}
