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

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    let algorithm = Algorithm::all().nth(usize::from(choice % 32));
    check(bytes, algorithm);

    // The same bytes as changes to a valid file, to reach what lies behind the first checks.
    let Some(Algorithm::Picnic(set)) = algorithm else {
        return;
    };
    let mut raw = vec![0; set.public_key_bytes()];
    raw[0] = set.identifier();
    let key = PublicKey::decode(&raw, algorithm).unwrap();
    for mut file in [key.to_der(), key.to_pem().into_bytes()] {
        file.iter_mut()
            .zip(bytes)
            .for_each(|(byte, change)| *byte ^= change);
        check(&file, None);
    }
});
