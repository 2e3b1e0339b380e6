//! Keys for tests that go through every algorithm.

use picnic_algorithms::{Algorithm, PrivateKey};

/// Returns a new key, or for RSA that of the self-test, since generating one takes seconds.
pub fn key_of(algorithm: Algorithm) -> PrivateKey {
    let Algorithm::Rsa(_, size) = algorithm else {
        return PrivateKey::generate(algorithm).unwrap();
    };
    let raw: &[u8] = match size.bits() {
        2048 => include_bytes!("../../src/standard/answers/rsa-2048.der"),
        3072 => include_bytes!("../../src/standard/answers/rsa-3072.der"),
        _ => include_bytes!("../../src/standard/answers/rsa-4096.der"),
    };
    PrivateKey::from_raw(algorithm, raw).unwrap()
}
