//! ACME's parsers never panic, and an identifier that is accepted goes into a certificate unchanged.

#![no_main]

use picnicd::fuzzing::parse_acme;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    parse_acme(input);
    let text = String::from_utf8_lossy(input);
    for kind in ["dns", "ip"] {
        parse_acme(format!(r#"{{"type":"{kind}","value":"{text}"}}"#).as_bytes());
    }
    let rsa = format!(r#""kty":"RSA","n":"{}w","e":"{text}""#, "_".repeat(341));
    let edwards = format!(r#""kty":"OKP","crv":"Ed25519","x":"{text}""#);
    for (algorithm, key) in [
        ("RS256", &rsa),
        ("EdDSA", &edwards),
        ("ES256", &text.into_owned()),
    ] {
        parse_acme(
            format!(r#"{{"url":"https://a/","alg":"{algorithm}","jwk":{{{key}}}}}"#).as_bytes(),
        );
    }
});
