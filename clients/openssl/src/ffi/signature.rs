//! Signing and verifying a message, whole or in pieces (`provider-signature(7)`).
//!
//! It has none of the functions that take a ready digest, so OpenSSL cannot make or accept a CMS
//! signature without attributes, in which it would pass the digest off as the message.

use std::ffi::{CStr, c_char, c_int};

use picnic_x509::Digest;

use super::abi::{Dispatch, bytes, text};
use super::context::Provider;
use super::params::{self, BYTES, Param, Value};
use crate::error::{Reason, Result};
use crate::key::Key;
use crate::operation::Operation;

pub const FUNCTIONS: &[Dispatch] = dispatch![
    1 => new,
    8 => start,
    9 => update,
    10 => finish_signing,
    11 => sign,
    12 => start,
    13 => update,
    14 => finish_verifying,
    15 => verify,
    16 => free,
    17 => duplicate,
    18 => get_params,
    19 => gettable_params,
];

#[derive(Clone)]
pub struct Context {
    provider: &'static Provider,
    operation: Option<Operation>,
}

impl Context {
    fn attempt(
        &mut self,
        step: &'static CStr,
        work: impl FnOnce(&mut Operation) -> Result,
    ) -> c_int {
        let unstarted = || Reason::BadKey.because("no key was given");
        let work = || work(self.operation.as_mut().ok_or_else(unstarted)?);
        self.provider.core.attempt(step, work).is_some().into()
    }
}

fn digest_named(name: &str) -> Result<Digest> {
    Digest::named(name).ok_or_else(|| {
        Reason::Unsupported.because(format!(
            "Picnic is not used with {name}; name no digest, or SHA512"
        ))
    })
}

callbacks! {
    fn new(provider: &'static Provider, _properties: *const c_char) -> Option<Box<Context>> {
        Some(Box::new(Context { provider, operation: None }))
    }

    fn free(context: Option<Box<Context>>) {
        drop(context)
    }

    fn duplicate(context: &Context) -> Option<Box<Context>> {
        Some(Box::new(context.clone()))
    }

    /// With no key, it starts the last operation again.
    fn start(context: &mut Context, digest: *const c_char, key: Option<&Key>, _list: *const Param) -> c_int {
        let last = context.operation.take();
        context.operation = context.provider.core.attempt(c"start", || {
            let named = text(digest).filter(|name| !name.is_empty());
            let named = named.map(|name| digest_named(&name)).transpose()?;
            match (key, last) {
                (Some(key), _) => Ok(Operation::new(key.clone(), named)),
                (None, Some(last)) => Ok(Operation::new(last.key.clone(), named.or(last.digest()))),
                (None, None) => Err(Reason::BadKey.because("no key was given")),
            }
        });
        context.operation.is_some().into()
    }

    fn update(context: &mut Context, data: *const u8, len: usize) -> c_int {
        context.attempt(c"update", |operation| operation.update(bytes(data, len)))
    }

    /// With no buffer, it gives the longest length, and signs nothing.
    fn finish_signing(context: &mut Context, buffer: *mut u8, len: *mut usize, room: usize) -> c_int {
        context.attempt(c"sign", |operation| {
            if buffer.is_null() {
                len.write(operation.key.public.algorithm().max_signature_bytes());
                return Ok(());
            }
            let signature = operation.sign()?;
            if room < signature.len() {
                return Err(Reason::Unsupported.because(format!(
                    "the program has room for {room} bytes, and the signature has {}",
                    signature.len()
                )));
            }
            buffer.copy_from_nonoverlapping(signature.as_ptr(), signature.len());
            len.write(signature.len());
            Ok(())
        })
    }

    fn sign(context: &mut Context, buffer: *mut u8, len: *mut usize, room: usize, data: *const u8, data_len: usize) -> c_int {
        // The context stays as it was, since a program may call again with a larger buffer.
        let mut once = context.clone();
        let has_message = buffer.is_null() || update(&mut once, data, data_len) == 1;
        if has_message { finish_signing(&mut once, buffer, len, room) } else { 0 }
    }

    fn finish_verifying(context: &mut Context, signature: *const u8, len: usize) -> c_int {
        context.attempt(c"verify", |operation| operation.verify(bytes(signature, len)))
    }

    fn verify(context: &mut Context, signature: *const u8, len: usize, data: *const u8, data_len: usize) -> c_int {
        let mut once = context.clone();
        if update(&mut once, data, data_len) == 1 { finish_verifying(&mut once, signature, len) } else { 0 }
    }

    fn gettable_params(_context: Option<&Context>, _provider: Option<&Provider>) -> *const Param {
        const LIST: &[Param] = &[Param::described(c"algorithm-id", BYTES), Param::END];
        LIST.as_ptr()
    }

    fn get_params(context: &mut Context, list: *mut Param) -> c_int {
        if params::find(list, c"algorithm-id").is_none() {
            return 1;
        }
        context.attempt(c"algorithm-id", |operation| {
            let der = operation.algorithm_identifier()?;
            let fits = params::answer(list, &[(c"algorithm-id", Value::Bytes(&der))]);
            fits.then_some(()).ok_or_else(|| Reason::Internal.because("the identifier does not fit"))
        })
    }
}
