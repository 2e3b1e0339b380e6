//! Every signature takes fresh randomness, and does not depend on it alone.

use std::io;

use picnic_scheme::signature::rand_core::{TryCryptoRng, TryRng};
use picnic_scheme::signature::{Keypair, RandomizedSigner, SignatureEncoding, Signer, Verifier};
use picnic_scheme::{Engine, Error, Inline, ParameterSet, Signature, SigningKey};

use crate::support::{rng, sign_seeded, signing_key, signing_sets};

/// Fails its first request, then gives zeros.
struct FailsOnce(bool);

impl TryRng for FailsOnce {
    type Error = io::Error;

    fn try_next_u32(&mut self) -> io::Result<u32> {
        self.try_fill_bytes(&mut []).map(|()| 0)
    }

    fn try_next_u64(&mut self) -> io::Result<u64> {
        self.try_next_u32().map(u64::from)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        bytes.fill(0);
        if std::mem::replace(&mut self.0, true) {
            Ok(())
        } else {
            Err(io::Error::other("no entropy"))
        }
    }
}

impl TryCryptoRng for FailsOnce {}

#[test]
fn the_traits_sign_one_message_differently_each_time() {
    for set in signing_sets() {
        let key = signing_key(set, 1);
        let signatures = [
            key.sign(b""),
            key.sign(b""),
            key.sign_with_rng(&mut rng(1), b""),
        ];
        assert!(signatures[0] != signatures[1] && signatures[1] != signatures[2]);
        for signature in signatures {
            let decoded = Signature::from(&signature.to_vec()[..]);
            assert!(Keypair::verifying_key(&key).verify(b"", &decoded).is_ok());
            assert!(key.verifying_key().verify(b"\0", &decoded).is_err());
        }
    }
}

#[test]
fn a_failed_random_source_fails_its_own_call() {
    let set = ParameterSet::Picnic3L1Ds;
    let failure = Error::Randomness("no entropy".into());
    assert_eq!(
        SigningKey::generate_with_rng(set, &mut FailsOnce(false)).unwrap_err(),
        failure
    );
    let key = signing_key(set, 1);
    assert!(key.try_sign_with_rng(&mut FailsOnce(false), b"").is_err());
    let items = [(&key, &b"a"[..]), (&key, b"b")];
    let results = Engine::best().sign_batch_with_rng(&items, &Inline, &mut FailsOnce(false));
    assert_eq!(results[0], Err(failure));
    assert!(
        key.verifying_key()
            .verify(b"b", results[1].as_ref().unwrap())
            .is_ok()
    );
}

#[test]
fn repeated_randomness_still_gives_each_key_and_message_its_own_salt() {
    let set = ParameterSet::Picnic3L1Ds;
    let salt = |key, message| {
        sign_seeded(Engine::best(), &signing_key(set, key), message, 9)[32..64].to_vec()
    };
    assert_eq!(salt(1, b"a"), salt(1, b"a"));
    assert_ne!(salt(1, b"a"), salt(1, b"b"));
    assert_ne!(salt(1, b"a"), salt(2, b"a"));
}
