//! The tables of functions, for versions 2.40, 3.0 and 3.2, and the three exported ways to them.

use std::ffi::CStr;

use cryptoki_sys::*;

use super::pointers::{read, write, write_all};
use super::{changes, objects, sessions, signing};
use crate::error::require;

const NAME: &CStr = c"PKCS 11";

/// A table may have no gaps, so each function that is not offered has a stand-in of its own type.
trait Unsupported {
    const STAND_IN: Self;
}

macro_rules! stand_ins {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Unsupported for Option<unsafe extern "C" fn($first, $($rest),*) -> CK_RV> {
            const STAND_IN: Self = {
                extern "C" fn refuse<$first, $($rest),*>(_: $first, $(_: $rest),*) -> CK_RV {
                    CKR_FUNCTION_NOT_SUPPORTED
                }
                Some(refuse::<$first, $($rest),*>)
            };
        }
        stand_ins!($($rest)*);
    };
}
stand_ins!(A B C D E F G H I J);

/// After the semicolon come the functions that are not offered.
macro_rules! version_2 {
    ($table:ident $major:literal $minor:literal $info:ident, $($field:ident: $function:expr,)* ; $($absent:ident)*) => {
        version_2!(@ $table $major $minor
            C_Initialize: sessions::initialize,
            C_Finalize: sessions::finalize,
            C_GetInfo: sessions::$info,
            C_GetFunctionList: C_GetFunctionList,
            C_GetSlotList: sessions::get_slot_list,
            C_GetSlotInfo: sessions::get_slot_info,
            C_GetTokenInfo: sessions::get_token_info,
            C_GetMechanismList: sessions::get_mechanism_list,
            C_GetMechanismInfo: sessions::get_mechanism_info,
            C_OpenSession: sessions::open_session,
            C_CloseSession: sessions::close_session,
            C_CloseAllSessions: sessions::close_all_sessions,
            C_GetSessionInfo: sessions::get_session_info,
            C_Login: sessions::login,
            C_Logout: sessions::logout,
            C_GetFunctionStatus: sessions::not_parallel,
            C_CancelFunction: sessions::not_parallel,
            C_GetAttributeValue: objects::get_attributes,
            C_FindObjectsInit: objects::find_init,
            C_FindObjects: objects::find,
            C_FindObjectsFinal: objects::find_final,
            C_GenerateKeyPair: changes::generate_key_pair,
            C_SetAttributeValue: changes::set_attributes,
            C_CreateObject: changes::create_object,
            C_DestroyObject: changes::destroy_object,
            C_SignInit: signing::sign_init,
            C_Sign: signing::sign,
            C_SignUpdate: signing::sign_update,
            C_SignFinal: signing::sign_final,
            C_VerifyInit: signing::verify_init,
            C_Verify: signing::verify,
            C_VerifyUpdate: signing::verify_update,
            C_VerifyFinal: signing::verify_final,
            $($field: $function,)*
            ; $($absent)*
            C_InitToken C_InitPIN C_SetPIN C_GetOperationState C_SetOperationState
            C_CopyObject C_GetObjectSize C_EncryptInit C_Encrypt
            C_EncryptUpdate C_EncryptFinal C_DecryptInit C_Decrypt C_DecryptUpdate C_DecryptFinal
            C_DigestInit C_Digest C_DigestUpdate C_DigestKey C_DigestFinal C_SignRecoverInit
            C_SignRecover C_VerifyRecoverInit C_VerifyRecover C_DigestEncryptUpdate
            C_DecryptDigestUpdate C_SignEncryptUpdate C_DecryptVerifyUpdate C_GenerateKey
            C_WrapKey C_UnwrapKey C_DeriveKey C_SeedRandom C_GenerateRandom
            C_WaitForSlotEvent
        )
    };
    (@ $table:ident $major:literal $minor:literal $($field:ident: $function:expr,)* ; $($absent:ident)*) => {
        $table {
            version: CK_VERSION { major: $major, minor: $minor },
            $($field: Some($function),)*
            $($absent: Unsupported::STAND_IN,)*
        }
    };
}

macro_rules! version_3 {
    ($table:ident $minor:literal $info:ident; $($absent:ident)*) => {
        version_2!($table 3 $minor $info,
            C_GetInterfaceList: C_GetInterfaceList,
            C_GetInterface: C_GetInterface,
            C_SessionCancel: sessions::cancel,
            ; $($absent)*
            C_LoginUser C_MessageEncryptInit C_EncryptMessage C_EncryptMessageBegin
            C_EncryptMessageNext C_MessageEncryptFinal C_MessageDecryptInit C_DecryptMessage
            C_DecryptMessageBegin C_DecryptMessageNext C_MessageDecryptFinal C_MessageSignInit
            C_SignMessage C_SignMessageBegin C_SignMessageNext C_MessageSignFinal
            C_MessageVerifyInit C_VerifyMessage C_VerifyMessageBegin C_VerifyMessageNext
            C_MessageVerifyFinal
        )
    };
}

static V2_40: CK_FUNCTION_LIST = version_2!(CK_FUNCTION_LIST 2 40 get_info_2_40, ;);
static V3_0: CK_FUNCTION_LIST_3_0 = version_3!(CK_FUNCTION_LIST_3_0 0 get_info_3_0;);
static V3_2: CK_FUNCTION_LIST_3_2 = version_3!(CK_FUNCTION_LIST_3_2 2 get_info_3_2;
    C_EncapsulateKey C_DecapsulateKey C_VerifySignatureInit C_VerifySignature
    C_VerifySignatureUpdate C_VerifySignatureFinal C_GetSessionValidationFlags C_AsyncComplete
    C_AsyncGetID C_AsyncJoin C_WrapKeyAuthenticated C_UnwrapKeyAuthenticated
);

struct Interfaces([CK_INTERFACE; 3]);

// SAFETY: its pointers are to statics that nobody writes to.
unsafe impl Sync for Interfaces {}

/// The first is the default.
static INTERFACES: Interfaces = Interfaces([interface(&V3_2), interface(&V3_0), interface(&V2_40)]);

const fn interface<Table>(table: &'static Table) -> CK_INTERFACE {
    CK_INTERFACE {
        pInterfaceName: NAME.as_ptr().cast_mut().cast(),
        pFunctionList: std::ptr::from_ref(table).cast_mut().cast(),
        flags: CKF_INTERFACE_FORK_SAFE,
    }
}

entry_points! {
    #[unsafe(no_mangle)]
    fn C_GetFunctionList(out: *mut *mut CK_FUNCTION_LIST) {
        write(out, (&raw const V2_40).cast_mut())
    }

    #[unsafe(no_mangle)]
    fn C_GetInterfaceList(out: *mut CK_INTERFACE, count: CK_ULONG_PTR) {
        write_all(&INTERFACES.0, out, count)
    }

    #[unsafe(no_mangle)]
    fn C_GetInterface(
        name: CK_UTF8CHAR_PTR,
        version: CK_VERSION_PTR,
        out: *mut *mut CK_INTERFACE,
        flags: CK_FLAGS,
    ) {
        require(
            name.is_null() || CStr::from_ptr(name.cast()) == NAME,
            CKR_ARGUMENTS_BAD,
        )?;
        // Each table starts with its version.
        let number =
            |version: CK_VERSION_PTR| read(version).map(|version| (version.major, version.minor));
        let found = INTERFACES.0.iter().find(|interface| {
            flags & !interface.flags == 0
                && (version.is_null() || number(version) == number(interface.pFunctionList.cast()))
        });
        write(
            out,
            std::ptr::from_ref(found.ok_or(CKR_ARGUMENTS_BAD)?).cast_mut(),
        )
    }
}
