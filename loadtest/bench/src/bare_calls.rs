//! Nothing but signatures, for `loadtest/service.py` to take the CPU time of.

use std::error::Error;

use picnic_bench::peer_keys;
use picnic_bindings::signature::Signer;
use picnic_scheme::{Engine, ParameterSet, SigningKey};

use crate::timing::keep;

/// The argument that starts this part. The library, the set and a count follow it.
pub const CHILD: &str = "--bare-calls";
const MESSAGE: &[u8] = &[0; 32];

pub fn run(arguments: &[String]) -> Result<(), Box<dyn Error>> {
    let usage = || format!("usage: picnic-bench {CHILD} libpicnic|picnicd SET COUNT");
    let [library, set, count] = arguments else {
        return Err(usage().into());
    };
    let set = ParameterSet::from_name(set).ok_or("no such parameter set")?;
    let mut calls = 0..count.parse::<u32>()?;
    match library.as_str() {
        "libpicnic" => {
            let (key, _) = peer_keys(set)?;
            calls.try_for_each(|_| key.try_sign(MESSAGE).map(keep))?;
        }
        "picnicd" => {
            let key = SigningKey::generate(set)?;
            calls.try_for_each(|_| Engine::best().sign(&key, MESSAGE).map(keep))?;
        }
        _ => return Err(usage().into()),
    }
    Ok(())
}
