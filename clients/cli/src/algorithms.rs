//! `picnic algorithms`

use serde_json::json;

use crate::Context;
use crate::failure::Failure;
use crate::output::table;

pub async fn run(context: &Context) -> Result<(), Failure> {
    let algorithms = context.client()?.capabilities().await?.algorithms;
    let heading = [
        "NAME",
        "USE",
        "PUBLIC KEY",
        "MAX SIGNATURE",
        "CLAIMED BITS (CLASSICAL/QUANTUM)",
    ]
    .map(str::to_owned);
    let rows = algorithms.iter().map(|algorithm| {
        let claim = format!(
            "{}/{}",
            algorithm.classical_security_bits, algorithm.quantum_security_bits
        );
        [
            algorithm.name.clone(),
            if algorithm.can_sign {
                "sign, verify"
            } else {
                "verify"
            }
            .to_owned(),
            algorithm.public_key_bytes.to_string(),
            algorithm.max_signature_bytes.to_string(),
            if algorithm.insecure {
                "insecure: signatures reveal the key".to_owned()
            } else {
                claim
            },
        ]
    });
    let described = algorithms.iter().map(|algorithm| {
        json!({
            "name": algorithm.name,
            "can_sign": algorithm.can_sign,
            "insecure": algorithm.insecure,
            "public_key_bytes": algorithm.public_key_bytes,
            "private_key_bytes": algorithm.private_key_bytes,
            "max_signature_bytes": algorithm.max_signature_bytes,
            "classical_security_bits": algorithm.classical_security_bits,
            "quantum_security_bits": algorithm.quantum_security_bits,
        })
    });
    let json = json!({ "algorithms": described.collect::<Vec<_>>() });
    context
        .output
        .result(&table(std::iter::once(heading).chain(rows)), &json)
}
