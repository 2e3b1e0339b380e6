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

#[cfg(test)]
pub(crate) mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::seeds::{Hedge, Secrets};
    use crate::witness::Witness;
    use crate::{Builder, Engine, Input, Level, Params, System, Value};

    /// Begins a proof about the product of two secret bits, which are both 1.
    pub(crate) fn begin(system: System) -> (Context, Secrets) {
        let mut builder = Builder::new(&[2]).unwrap();
        let product = builder.and(builder.input(0)[0], builder.input(0)[1]);
        builder.output(&[product]);
        let params = Params {
            system,
            level: Level::L1,
        };
        let inputs = [Input::Secret(Value::from_fn(2, |_| true))];
        let hedge = Hedge::draw(params, &mut getrandom::SysRng).unwrap();
        Engine::best()
            .begin(params, &builder.finish().unwrap(), &inputs, b"", hedge)
            .unwrap()
    }

    fn prove(system: System, fault: impl Fn(&mut Context, &mut Secrets)) -> Result<(), Error> {
        let (mut context, mut secrets) = begin(system);
        fault(&mut context, &mut secrets);
        Engine::best().finish(context, &secrets).map(drop)
    }

    fn witness(secrets: &mut Secrets) -> &mut Witness {
        Arc::get_mut(&mut secrets.witness).unwrap()
    }

    /// Such a proof would verify, and its seeds could be guessed.
    #[test]
    fn a_zeroed_root_or_salt_releases_nothing() {
        for &system in System::ALL {
            assert_eq!(prove(system, |_, _| ()), Ok(()));
            assert_eq!(
                prove(system, |_, secrets| secrets.root.seed.fill(0)),
                Err(Error::Fault)
            );
            assert_eq!(
                prove(system, |context, _| context.salt.fill(0)),
                Err(Error::Fault)
            );
        }
    }

    #[test]
    fn repetitions_that_end_in_another_output_release_nothing() {
        for &system in System::ALL {
            let fault = |context: &mut Context, _: &mut Secrets| {
                context.statement.output_bits = Value::from_fn(1, |_| false);
            };
            assert_eq!(prove(system, fault), Err(Error::Fault));
        }
    }

    #[test]
    fn a_wrong_bit_in_what_the_merged_prover_remembers_releases_nothing() {
        let result = prove(System::Kkw, |_, secrets| {
            witness(secrets).and_inputs[0][1] ^= 1
        });
        assert_eq!(result, Err(Error::Fault));
    }

    #[test]
    fn fields_that_differ_from_the_expected_ones_release_nothing() {
        let (context, _) = begin(System::Kkw);
        let release =
            |body: &[&[u8]]| release(&context, &[0; 32], body, &context.salt, &[b"ab", b"c"]);
        assert!(release(&[b"ab", b"c"]).is_ok());
        for body in [&[&b"ab"[..], b"d"][..], &[b"ab"], &[b"ab", b"c", b"d"]] {
            assert_eq!(release(body), Err(Error::Fault));
        }
    }
}
