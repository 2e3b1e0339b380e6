//! The key parsers never panic, and what they accept survives being written and read again.

#![no_main]

use std::sync::LazyLock;

use picnic_algorithms::{Algorithm, Prehash, PrivateKey, PublicKey, UnwrappingKey, WrappingKey};
use picnic_scheme::SigningKey;

fn check(bytes: &[u8], algorithm: Option<Algorithm>) {
    if let Ok(key) = PublicKey::decode(bytes, algorithm) {
        for form in [key.to_raw(), key.to_der(), key.to_pem().into_bytes()] {
            assert_eq!(
                PublicKey::decode(&form, Some(key.algorithm())).as_ref(),
                Ok(&key)
            );
        }
    }
    if let Ok(key) = PrivateKey::decode(bytes) {
        assert_eq!(
            PrivateKey::decode(key.to_pem().as_bytes())
                .unwrap()
                .to_raw(),
            key.to_raw()
        );
    }
    static RECIPIENT: LazyLock<UnwrappingKey> = LazyLock::new(|| UnwrappingKey::derive(&[0; 32]));
    drop((
        RECIPIENT.open(bytes),
        WrappingKey::decode(bytes),
        Prehash::of_key_file(bytes),
    ));
    if let Ok(key) = SigningKey::from_bytes(bytes) {
        assert_eq!(*key.to_bytes(), bytes);
    }
}

fn changed(mut file: Vec<u8>, changes: &[u8]) -> Vec<u8> {
    for (byte, change) in file.iter_mut().zip(changes) {
        *byte ^= change;
    }
    file
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    let algorithm = Algorithm::all().nth(usize::from(choice % 40));
    check(bytes, algorithm);

    // The same bytes as changes to a valid file, to reach what lies behind the first checks.
    if let Some(rsa @ Algorithm::Rsa(..)) = algorithm {
        let raw = include_bytes!("../../engine/algorithms/src/standard/answers/rsa-2048.der");
        let public = PrivateKey::decode(raw).unwrap().public_key();
        for file in [raw.to_vec(), public.to_raw(), public.to_der()] {
            check(&changed(file, bytes), Some(rsa));
        }
    }
    let Some(Algorithm::Picnic(set)) = algorithm else {
        return;
    };
    let mut raw = vec![0; set.public_key_bytes()];
    raw[0] = set.identifier();
    let key = PublicKey::decode(&raw, algorithm).unwrap();
    for file in [key.to_der(), key.to_pem().into_bytes()] {
        check(&changed(file, bytes), None);
    }
});
