//! The library, its slots and their sessions.

use cryptoki_sys::*;

use super::pointers::{read, write, write_all};
use crate::error::{Result, require};
use crate::module;
use crate::operation::Purpose;
use crate::tokens::{TOKENS, Token, library_info};

fn token(slot: CK_SLOT_ID) -> Result<&'static Token> {
    module::with(|_| Token::in_slot(slot))
}

fn generates() -> Result<bool> {
    module::with(|module| Ok(module.remote.settings.offers_to_generate()))
}

fn info(major: u8, minor: u8) -> Result<CK_INFO> {
    module::with(|_| Ok(library_info(CK_VERSION { major, minor })))
}

entry_points! {
    fn initialize(arguments: CK_VOID_PTR) {
        if let Ok(given) = read(arguments.cast::<CK_C_INITIALIZE_ARGS>()) {
            let locks = [
                given.CreateMutex.is_some(),
                given.DestroyMutex.is_some(),
                given.LockMutex.is_some(),
                given.UnlockMutex.is_some(),
            ];
            require(
                given.pReserved.is_null() && locks == [locks[0]; 4],
                CKR_ARGUMENTS_BAD,
            )?;
            require(
                !locks[0] || given.flags & CKF_OS_LOCKING_OK != 0,
                CKR_CANT_LOCK,
            )?;
        }
        module::initialize()
    }

    fn finalize(reserved: CK_VOID_PTR) {
        require(reserved.is_null(), CKR_ARGUMENTS_BAD)?;
        module::finalize()
    }

    fn get_info_2_40(out: CK_INFO_PTR) {
        write(out, info(2, 40)?)
    }

    fn get_info_3_0(out: CK_INFO_PTR) {
        write(out, info(3, 0)?)
    }

    fn get_info_3_2(out: CK_INFO_PTR) {
        write(out, info(3, 2)?)
    }

    fn get_slot_list(_with_token: CK_BBOOL, slots: CK_SLOT_ID_PTR, count: CK_ULONG_PTR) {
        write_all(
            &module::with(|_| Ok(Vec::from_iter(0..TOKENS.len() as CK_SLOT_ID)))?,
            slots,
            count,
        )
    }

    fn get_slot_info(slot: CK_SLOT_ID, out: CK_SLOT_INFO_PTR) {
        write(out, token(slot)?.slot_info())
    }

    fn get_token_info(slot: CK_SLOT_ID, out: CK_TOKEN_INFO_PTR) {
        let program = module::with(|module| Ok(module.remote.settings.program))?;
        write(out, token(slot)?.info(program.token_flags()))
    }

    fn get_mechanism_list(
        slot: CK_SLOT_ID,
        mechanisms: CK_MECHANISM_TYPE_PTR,
        count: CK_ULONG_PTR,
    ) {
        write_all(&token(slot)?.mechanism_list(generates()?), mechanisms, count)
    }

    fn get_mechanism_info(
        slot: CK_SLOT_ID,
        mechanism: CK_MECHANISM_TYPE,
        out: CK_MECHANISM_INFO_PTR,
    ) {
        write(out, token(slot)?.mechanism_info(mechanism, generates()?)?)
    }

    fn open_session(
        slot: CK_SLOT_ID,
        flags: CK_FLAGS,
        _application: CK_VOID_PTR,
        _notify: CK_NOTIFY,
        out: CK_SESSION_HANDLE_PTR,
    ) {
        module::with(|module| {
            require(!out.is_null(), CKR_ARGUMENTS_BAD)?;
            write(out, module.open_session(slot, flags)?)
        })
    }

    fn close_session(session: CK_SESSION_HANDLE) {
        module::with(|module| {
            let slot = module.session(session)?.slot;
            module.close_sessions(slot, Some(session))
        })
    }

    fn close_all_sessions(slot: CK_SLOT_ID) {
        module::with(|module| module.close_sessions(slot, None))
    }

    fn get_session_info(session: CK_SESSION_HANDLE, out: CK_SESSION_INFO_PTR) {
        write(out, module::with(|module| module.session_info(session))?)
    }

    fn cancel(session: CK_SESSION_HANDLE, flags: CK_FLAGS) {
        module::with(|module| {
            let session = module.session(session)?;
            session.found.take_if(|_| flags & CKF_FIND_OBJECTS != 0);
            session
                .operation(Purpose::Sign)
                .take_if(|_| flags & CKF_SIGN != 0);
            session
                .operation(Purpose::Verify)
                .take_if(|_| flags & CKF_VERIFY != 0);
            Ok(())
        })
    }

    fn login(
        session: CK_SESSION_HANDLE,
        user: CK_USER_TYPE,
        _pin: CK_UTF8CHAR_PTR,
        _len: CK_ULONG,
    ) {
        module::with(|module| {
            module.session(session)?;
            require(user == CKU_USER, CKR_USER_TYPE_INVALID)?;
            module.set_login(session, true)
        })
    }

    fn logout(session: CK_SESSION_HANDLE) {
        module::with(|module| module.set_login(session, false))
    }

    fn not_parallel(_session: CK_SESSION_HANDLE) {
        Err(CKR_FUNCTION_NOT_PARALLEL)
    }
}
