//! Signing and verifying. An operation leaves its session for each call, so that any failure ends it.

use cryptoki_sys::*;
use picnic_algorithms::RsaPadding;

use super::pointers::{read, slice, write, write_all};
use crate::error::{Result, require};
use crate::module;
use crate::operation::Operation;
use crate::operation::Purpose::{self, Sign, Verify};
use crate::remote::Remote;

/// Data with its length, or `None` at the end of an operation in parts.
type Data = Option<(CK_BYTE_PTR, CK_ULONG)>;

entry_points! {
    fn sign_init(session: CK_SESSION_HANDLE, mechanism: CK_MECHANISM_PTR, key: CK_OBJECT_HANDLE) {
        begin(session, Sign, mechanism, key)
    }

    fn sign(
        session: CK_SESSION_HANDLE,
        data: CK_BYTE_PTR,
        len: CK_ULONG,
        out: CK_BYTE_PTR,
        out_len: CK_ULONG_PTR,
    ) {
        end_signing(session, Some((data, len)), out, out_len)
    }

    fn sign_update(session: CK_SESSION_HANDLE, part: CK_BYTE_PTR, len: CK_ULONG) {
        update(session, Sign, part, len)
    }

    fn sign_final(session: CK_SESSION_HANDLE, out: CK_BYTE_PTR, out_len: CK_ULONG_PTR) {
        end_signing(session, None, out, out_len)
    }

    fn verify_init(session: CK_SESSION_HANDLE, mechanism: CK_MECHANISM_PTR, key: CK_OBJECT_HANDLE) {
        begin(session, Verify, mechanism, key)
    }

    fn verify(
        session: CK_SESSION_HANDLE,
        data: CK_BYTE_PTR,
        len: CK_ULONG,
        signature: CK_BYTE_PTR,
        signature_len: CK_ULONG,
    ) {
        let (mut operation, remote) = take(session, Verify, true)?;
        operation.add(slice(data, len)?)?;
        operation.verify(&remote, slice(signature, signature_len)?)
    }

    fn verify_update(session: CK_SESSION_HANDLE, part: CK_BYTE_PTR, len: CK_ULONG) {
        update(session, Verify, part, len)
    }

    fn verify_final(session: CK_SESSION_HANDLE, signature: CK_BYTE_PTR, len: CK_ULONG) {
        let (operation, remote) = take(session, Verify, false)?;
        operation.verify(&remote, slice(signature, len)?)
    }
}

unsafe fn begin(
    session: CK_SESSION_HANDLE,
    purpose: Purpose,
    mechanism: CK_MECHANISM_PTR,
    key: CK_OBJECT_HANDLE,
) -> Result {
    module::with(|module| {
        let active = module.session(session)?.operation(purpose);
        // SAFETY: it is the caller's mechanism.
        let Ok(mechanism) = (unsafe { read(mechanism) }) else {
            // Since version 3, that ends an operation.
            return active.take().map(drop).ok_or(CKR_ARGUMENTS_BAD);
        };
        require(active.is_none(), CKR_OPERATION_ACTIVE)?;
        let object = module
            .object(session, key)
            .map_err(|_| CKR_KEY_HANDLE_INVALID)?;
        let operation = Operation::new(purpose, &object, mechanism.mechanism)?;
        match (object.key.rsa_scheme()).filter(|scheme| scheme.padding == RsaPadding::Pss) {
            // SAFETY: as above.
            Some(scheme) => scheme.check_pss(unsafe { pss_parameter(mechanism) })?,
            // SAFETY: as above.
            None => require(unsafe { is_plain(mechanism) }, CKR_MECHANISM_PARAM_INVALID)?,
        }
        *module.session(session)?.operation(purpose) = Some(operation);
        Ok(())
    })
}

unsafe fn pss_parameter(mechanism: CK_MECHANISM) -> Option<CK_RSA_PKCS_PSS_PARAMS> {
    if mechanism.ulParameterLen as usize != size_of::<CK_RSA_PKCS_PSS_PARAMS>() {
        return None;
    }
    // SAFETY: the caller says that it has that length.
    unsafe { read(mechanism.pParameter.cast()) }.ok()
}

/// The server signs with no context and no prehashing variant, and always hedges.
unsafe fn is_plain(
    CK_MECHANISM {
        mechanism,
        pParameter: parameter,
        ulParameterLen: len,
    }: CK_MECHANISM,
) -> bool {
    // SAFETY: each is read only if the caller says that it has that length.
    unsafe {
        match mechanism {
            _ if len == 0 => true,
            CKM_EDDSA if len as usize == size_of::<CK_EDDSA_PARAMS>() => read(parameter.cast())
                .is_ok_and(|given: CK_EDDSA_PARAMS| {
                    given.phFlag == CK_FALSE && given.ulContextDataLen == 0
                }),
            CKM_ML_DSA | CKM_SLH_DSA if len as usize == size_of::<CK_SIGN_ADDITIONAL_CONTEXT>() => {
                read(parameter.cast()).is_ok_and(|given: CK_SIGN_ADDITIONAL_CONTEXT| {
                    given.ulContextLen == 0 && given.hedgeVariant <= CKH_HEDGE_REQUIRED
                })
            }
            _ => false,
        }
    }
}

unsafe fn update(
    session: CK_SESSION_HANDLE,
    purpose: Purpose,
    part: CK_BYTE_PTR,
    len: CK_ULONG,
) -> Result {
    let (mut operation, _) = take(session, purpose, false)?;
    // SAFETY: it is the caller's data.
    operation.add(unsafe { slice(part, len) }?)?;
    operation.is_in_parts = true;
    put_back(session, purpose, operation)
}

/// Nothing is signed, and the operation goes on, until there is room for the longest signature.
unsafe fn end_signing(
    session: CK_SESSION_HANDLE,
    data: Data,
    out: CK_BYTE_PTR,
    out_len: CK_ULONG_PTR,
) -> Result {
    let (mut operation, remote) = take(session, Sign, data.is_some())?;
    let most = operation.max_signature_bytes() as CK_ULONG;
    // SAFETY: these are the caller's data and buffer.
    unsafe {
        let data = data.map_or(Ok(&[][..]), |(data, len)| slice(data, len))?;
        if out.is_null() || read(out_len)? < most {
            write(out_len, most)?;
            put_back(session, Sign, operation)?;
            return require(out.is_null(), CKR_BUFFER_TOO_SMALL);
        }
        operation.add(data)?;
        write_all(&operation.sign(&remote)?, out, out_len)
    }
}

fn take(
    session: CK_SESSION_HANDLE,
    purpose: Purpose,
    is_single_part: bool,
) -> Result<(Operation, Remote)> {
    module::with(|module| {
        let operation = module
            .session(session)?
            .operation(purpose)
            .take()
            .ok_or(CKR_OPERATION_NOT_INITIALIZED)?;
        require(
            !(is_single_part && operation.is_in_parts),
            CKR_OPERATION_ACTIVE,
        )?;
        Ok((operation, module.remote.clone()))
    })
}

fn put_back(session: CK_SESSION_HANDLE, purpose: Purpose, operation: Operation) -> Result {
    module::with(|module| {
        module
            .session(session)
            .map(|session| *session.operation(purpose) = Some(operation))
    })
}
