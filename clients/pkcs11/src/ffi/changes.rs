//! The functions that change what a token holds.

use cryptoki_sys::*;

use super::pointers::{read, template, write};
use crate::error::require;
use crate::{module, new_keys, storing};

entry_points! {
    fn generate_key_pair(
        session: CK_SESSION_HANDLE,
        mechanism: CK_MECHANISM_PTR,
        public: CK_ATTRIBUTE_PTR,
        public_count: CK_ULONG,
        private: CK_ATTRIBUTE_PTR,
        private_count: CK_ULONG,
        public_out: CK_OBJECT_HANDLE_PTR,
        private_out: CK_OBJECT_HANDLE_PTR,
    ) {
        module::with(|module| module.session(session).map(drop))?;
        require(
            !public_out.is_null() && !private_out.is_null(),
            CKR_ARGUMENTS_BAD,
        )?;
        let [public, private] = new_keys::generate(
            session,
            &read(mechanism)?,
            &template(public, public_count)?,
            &template(private, private_count)?,
        )?;
        write(public_out, public)?;
        write(private_out, private)
    }

    fn set_attributes(
        session: CK_SESSION_HANDLE,
        object: CK_OBJECT_HANDLE,
        attributes: CK_ATTRIBUTE_PTR,
        count: CK_ULONG,
    ) {
        module::with(|module| module.session(session).map(drop))?;
        new_keys::set_attributes(session, object, &template(attributes, count)?)
    }

    fn create_object(
        session: CK_SESSION_HANDLE,
        attributes: CK_ATTRIBUTE_PTR,
        count: CK_ULONG,
        out: CK_OBJECT_HANDLE_PTR,
    ) {
        module::with(|module| module.session(session).map(drop))?;
        require(!out.is_null(), CKR_ARGUMENTS_BAD)?;
        write(out, storing::create(session, &template(attributes, count)?)?)
    }

    fn destroy_object(session: CK_SESSION_HANDLE, object: CK_OBJECT_HANDLE) {
        storing::destroy(session, object)
    }
}
