//! Loading the provider, and what it tells OpenSSL of itself.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use picnic_formats::key_reference;

use super::abi::{Callback, Dispatch, Implementation, Item, text};
use super::context::Provider;
use super::core::{Core, Handle, c_string};
use super::params::{self, INTEGER, Param, TEXT_POINTER, UNSIGNED, Value};
use super::{decoder, encoder, keymgmt, signature, store};
use crate::error::{Reason, Result};
use crate::key_type::{KEY_TYPES, KeyType, REFERENCE_NAME};
use crate::server::{Server, Settings};

const FUNCTIONS: &[Dispatch] = dispatch![
    1024 => teardown,
    1025 => gettable_params,
    1026 => get_params,
    1027 => query_operation,
    1029 => get_reason_strings,
    1030 => get_capabilities,
];

/// The numbers of the operations.
const KEYMGMT: c_int = 10;
const SIGNATURE: c_int = 12;
const ENCODER: c_int = 20;
const DECODER: c_int = 21;
const STORE: c_int = 22;

const OURS: &CStr = c"provider=picnic";
const VERSION: &CStr =
    match CStr::from_bytes_with_nul(concat!(env!("CARGO_PKG_VERSION"), "\0").as_bytes()) {
        Ok(version) => version,
        Err(_) => panic!("a version has no zero byte"),
    };
const TLS_1_3: c_int = 0x0304;

callbacks! {
    #[unsafe(export_name = "OSSL_provider_init")]
    fn init(
        handle: Handle,
        core_functions: *const Dispatch,
        functions: &mut *const Dispatch,
        context: *mut *mut Provider,
    ) -> c_int {
        let Some(core) = Core::new(handle, core_functions) else { return 0 };
        if core.attempt(c"init", || register_oids(&core)).is_none() {
            return 0;
        }
        *functions = FUNCTIONS.as_ptr();
        context.write(Box::into_raw(Box::new(new_provider(core))));
        1
    }

    fn teardown(provider: Option<Box<Provider>>) {
        drop(provider)
    }

    fn gettable_params(_provider: &Provider) -> *const Param {
        const LIST: &[Param] = &[
            Param::described(c"name", TEXT_POINTER),
            Param::described(c"version", TEXT_POINTER),
            Param::described(c"buildinfo", TEXT_POINTER),
            Param::described(c"status", INTEGER),
            Param::END,
        ];
        LIST.as_ptr()
    }

    fn get_params(_provider: &Provider, list: *mut Param) -> c_int {
        let values = [
            (c"name", Value::Constant(c"Picnic provider of picnicd")),
            (c"version", Value::Constant(VERSION)),
            (c"buildinfo", Value::Constant(VERSION)),
            (c"status", Value::Number(1)),
        ];
        params::answer(list, &values).into()
    }

    fn query_operation(provider: &Provider, operation: c_int, no_cache: *mut c_int) -> *const Implementation {
        if !no_cache.is_null() {
            no_cache.write(0);
        }
        let found = provider.operations.iter().find(|(id, _)| *id == operation);
        found.map_or(null(), |(_, list)| list.as_ptr())
    }

    fn get_reason_strings(provider: &Provider) -> *const Item {
        provider.reasons.as_ptr()
    }

    /// It must succeed for a capability that it does not know, or all TLS fails.
    fn get_capabilities(_provider: &Provider, name: *const c_char, callback: Callback, argument: *mut c_void) -> c_int {
        let is_tls = text(name).is_some_and(|name| name.eq_ignore_ascii_case("TLS-SIGALG"));
        (!is_tls || KEY_TYPES.iter().all(|kind| offer_to_tls(kind, callback, argument))).into()
    }
}

/// OpenSSL finds the code for an OID only through a name.
fn register_oids(core: &Core) -> Result {
    let oid = |kind: &KeyType, prehash| kind.family.oid(prehash).expect("the family has it");
    for kind in &KEY_TYPES {
        core.name_oid(oid(kind, None), kind.name)?;
        core.add_signature(kind.name, "", kind.name)?;
    }
    // To label a CMS signature, OpenSSL searches these by digest and type, and a form without a digest
    // matches any. The result is sure only if the other forms name an alias that was registered later.
    for kind in &KEY_TYPES {
        kind.sets()
            .try_for_each(|set| core.name_oid(set.key_oid(), set.name()))?;
        let alias = kind.sets().next().expect("a type has sets").name();
        for &prehash in kind.family.prehashes() {
            let name = format!("{}-with-{prehash}", kind.name).to_ascii_lowercase();
            core.name_oid(oid(kind, Some(prehash)), &name)?;
            core.add_signature(&name, &prehash.to_string(), alias)?;
        }
    }
    core.name_oid(key_reference::OID, REFERENCE_NAME)
}

fn new_provider(core: Core) -> Provider {
    static TYPE_NAMES: LazyLock<[CString; 2]> =
        LazyLock::new(|| KEY_TYPES.each_ref().map(|kind| c_string(kind.names())));
    let types = TYPE_NAMES.each_ref().map(CString::as_c_str);
    let server = Server::new(Settings {
        server: core.setting(c"server"),
        profile: core.setting(c"profile"),
        timeout: core.setting(c"timeout"),
    });
    let reason = |(reason, text): (Reason, &'static CStr)| Item {
        id: reason as c_uint,
        text: text.as_ptr(),
    };
    let end = Item {
        id: 0,
        text: null(),
    };
    Provider {
        core,
        server: server.into(),
        operations: vec![
            (KEYMGMT, list(&types, &[(OURS, keymgmt::FUNCTIONS)])),
            (SIGNATURE, list(&types, &[(OURS, signature::FUNCTIONS)])),
            (ENCODER, list(&types, encoder::FORMS)),
            (DECODER, list(&types, decoder::FORMS)),
            (STORE, list(&[c"picnic"], &[(OURS, store::FUNCTIONS)])),
        ],
        reasons: Reason::TEXTS.map(reason).into_iter().chain([end]).collect(),
    }
}

/// Each form, which is properties and functions, under each set of names.
fn list(
    names: &[&'static CStr],
    forms: &[(&'static CStr, &'static [Dispatch])],
) -> Vec<Implementation> {
    let all = names.iter().flat_map(|names| {
        forms.iter().map(|(properties, functions)| Implementation {
            names: names.as_ptr(),
            properties: properties.as_ptr(),
            functions: functions.as_ptr(),
            description: c"Picnic, from picnicd".as_ptr(),
        })
    });
    all.chain([Implementation::END]).collect()
}

unsafe fn offer_to_tls(kind: &KeyType, callback: Callback, argument: *mut c_void) -> bool {
    let name = c_string(kind.name);
    let code_point = c_uint::from(kind.code_point);
    let list = [
        Param::text(c"tls-sigalg-iana-name", &name),
        Param::text(c"tls-sigalg-name", &name),
        Param::new(c"tls-sigalg-code-point", UNSIGNED, &code_point),
        // The most that any set has, so that each key's own strength decides.
        Param::new::<c_uint>(c"tls-sigalg-sec-bits", UNSIGNED, &256),
        Param::new(c"tls-min-tls", INTEGER, &TLS_1_3),
        Param::new::<c_int>(c"tls-max-tls", INTEGER, &0),
        Param::END,
    ];
    // SAFETY: the list is well formed, and the argument is the callback's own.
    unsafe { callback(list.as_ptr(), argument) > 0 }
}
