//! The prover's checks of its own work. After a fault, even a valid proof can give away the secret.

use picnic_scheme::shared::{Salt, difference};
use picnic_simd::taint;
use zeroize::Zeroize;

use crate::Error;
use crate::context::Context;
use crate::encoding::{header, prefix_bytes};

/// Fails unless `differences` is zero, and reveals nothing else about it.
pub(crate) fn require_zero(differences: u64) -> Result<(), Error> {
    match taint::reveal_is_zero(differences) {
        true => Ok(()),
        false => Err(Error::Fault),
    }
}

/// Encodes a proof from the fields of `body`, and reads it back against `expected`.
///
/// The two lists are made apart, each from its own derivation of the seeds and its own expansion of
/// the challenge. So one wrong index, which could publish a hidden seed, makes them differ.
pub(crate) fn release(
    context: &Context,
    challenge: &[u8],
    body: &[&[u8]],
    second_salt: &Salt,
    expected: &[&[u8]],
) -> Result<Vec<u8>, Error> {
    let header = header(Some(context.params()));
    let body_bytes: usize = body.iter().map(|field| field.len()).sum();
    let mut proof = Vec::with_capacity(prefix_bytes(context.params()) + body_bytes);
    for field in [&header, challenge, &context.salt].iter().chain(body) {
        proof.extend_from_slice(field);
    }

    // `black_box` makes the compiler read the bytes, and not reuse what it has just stored in them.
    let mut unread = std::hint::black_box(&proof[..]);
    let mut differences = 0;
    for field in [&header, challenge, second_salt].iter().chain(expected) {
        differences |= difference(unread.split_off(..field.len()).unwrap_or_default(), field);
    }
    if let Err(fault) = require_zero(differences | unread.len() as u64) {
        proof.zeroize();
        return Err(fault);
    }
    Ok(proof)
}
