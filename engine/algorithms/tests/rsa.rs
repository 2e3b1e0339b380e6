//! RSA keys and their files. The service's tests check them against OpenSSL.

#[path = "support/keys.rs"]
mod keys;

use der::asn1::{AnyRef, UintRef};
use der::{Decode, Encode};
use picnic_algorithms::{
    Algorithm, Engine, KeyTerms, PrivateKey, PublicKey, RsaPadding, UnwrappingKey, pem_encode,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn key(name: &str) -> PrivateKey {
    keys::key_of(name.parse().unwrap())
}

fn facts(key: &PrivateKey) -> (Algorithm, Vec<u8>) {
    (key.algorithm(), key.to_raw().to_vec())
}

#[test]
fn a_key_keeps_its_padding_in_a_file_and_wrapped() {
    let recipient = UnwrappingKey::derive(&[7; 32]);
    for algorithm in Algorithm::all().filter(|one| one.rsa_padding().is_some()) {
        let key = keys::key_of(algorithm);
        assert!(key.to_raw().len() <= algorithm.private_key_bytes());
        let wrapped = recipient.wrapping_key().wrap(&key, KeyTerms::default());
        let (opened, _) = recipient.open(wrapped.unwrap().as_bytes()).unwrap();
        let read = PrivateKey::decode(key.to_pem().as_bytes()).unwrap();
        assert_eq!([facts(&opened), facts(&read)], [facts(&key), facts(&key)]);
    }
}

#[test]
fn pkcs1_files_are_read_in_pem_and_der() {
    let (private, pss) = (key("rsa-pkcs1-3072"), key("rsa-pss-3072").public_key());
    let (raw, public) = (private.to_raw(), private.public_key());
    for file in [&raw, pem_encode("RSA PRIVATE KEY", &raw).as_bytes()] {
        assert_eq!(facts(&PrivateKey::decode(file).unwrap()), facts(&private));
    }
    let raw = public.to_raw();
    for file in [
        &raw,
        pem_encode("RSA PUBLIC KEY", &raw).as_bytes(),
        &pss.to_der(),
    ] {
        assert_eq!(PublicKey::decode(file, None).as_ref(), Ok(&public));
        assert_eq!(
            PublicKey::decode(file, Some(pss.algorithm())).as_ref(),
            Ok(&pss)
        );
        assert!(PublicKey::decode(file, "rsa-pss-2048".parse().ok()).is_err());
    }
    assert_eq!(public.pss_twin(), Some(pss));
}

#[test]
fn a_new_key_signs_with_its_own_padding_only() {
    let pss = PrivateKey::generate("rsa-pss-2048".parse().unwrap()).unwrap();
    let pkcs1 = PrivateKey::from_raw("rsa-pkcs1-2048".parse().unwrap(), &pss.to_raw()).unwrap();
    let engine = Engine::best();
    for (signer, other) in [(&pss, &pkcs1), (&pkcs1, &pss)] {
        let signature = engine.sign(signer, b"m").unwrap();
        assert!(engine.verify(&signer.public_key(), b"m", &signature));
        assert!(!engine.verify(&other.public_key(), b"m", &signature));
    }
    assert_eq!(pss.secret_identity(), pkcs1.secret_identity());
    // The modulus alone, so that other exponents for the same primes change nothing.
    let public = pss.public_key();
    assert_eq!(*pss.secret_identity(), public.rsa_numbers().unwrap()[0]);
    assert_ne!(pss.secret_identity(), key("rsa-pss-2048").secret_identity());
}

#[test]
fn a_key_of_another_size_or_shape_is_refused_with_the_cause() {
    let raw = key("rsa-pkcs1-2048").to_raw();
    let fields = Vec::<AnyRef>::from_der(&raw).unwrap();
    let with = |place: usize, number: &[u8]| {
        let number = UintRef::new(number).unwrap().to_der().unwrap();
        let mut fields = fields.clone();
        fields.splice(
            place..(place + 1).min(9),
            [AnyRef::from_der(&number).unwrap()],
        );
        fields.to_der().unwrap()
    };
    for (file, cause) in [
        (
            with(1, &[0xff; 128]),
            "1024 bits, and not 2048, 3072 or 4096",
        ),
        (with(1, &[0x7f; 256]), "2047 bits"),
        (with(9, &[1]), "two primes"),
        (with(8, &[1]), "halves do not match"),
        (key("rsa-pss-2048").public_key().to_raw(), "a public key"),
        (
            key("rsa-pss-2048").to_pem().replace("pss", "oaep").into(),
            "does not say pss",
        ),
    ] {
        let error = PrivateKey::decode(&file).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
    for numbers in [[&[0xff; 256][..], &[1]], [&[0xfe; 256], &[3]], [&[], &[]]] {
        assert!(PublicKey::from_rsa_numbers(RsaPadding::Pss, numbers).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_change_to_a_key_goes_unnoticed(place: prop::sample::Index, change in 1..=255u8) {
        let key = key("rsa-pkcs1-2048");
        let (mut private, mut public) = (key.to_raw(), key.public_key().to_der());
        *place.get_mut(&mut private) ^= change;
        *place.get_mut(&mut public) ^= change;
        prop_assert!(PrivateKey::decode(&private).is_err());
        prop_assert_ne!(PublicKey::decode(&public, None), Ok(key.public_key()));
    }
}
