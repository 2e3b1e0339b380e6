//! ACME's parsers, for the fuzz target and the property test.

use url::Url;

use super::identifier::Identifier;
use super::jws::{AccountKey, Jws, from_json, to_base64};

/// Reads `bytes` as a request, as its protected header, and as an identifier. None may panic.
pub fn parse_all(bytes: &[u8]) {
    let url = Url::parse("https://a/").expect("it is well formed");
    let wrapped = format!(
        r#"{{"protected":"{}","payload":"","signature":"AAAA"}}"#,
        to_base64(bytes)
    );
    for request in [bytes, wrapped.as_bytes()] {
        if let Ok(jws) = from_json::<Jws>(request, "it")
            && let Ok(header) = jws.header(&url)
            && let Some(Ok(key)) = header.jwk.clone().map(AccountKey::new)
        {
            assert!(key.authorization("token").is_ok());
            drop(jws.verify(&header, &key));
        }
    }
    if let Ok(identifier) = from_json(bytes, "it").and_then(|asked| Identifier::read(&asked)) {
        // What a client proves is what goes into its certificate.
        let certified = identifier.name().to_string().parse();
        assert_eq!(
            certified.ok().as_ref().and_then(Identifier::of),
            Some(identifier)
        );
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    const HEADER: &str = r#"\{"url":"https://a/","alg":"(ES256|RS256|EdDSA|HS256|none)","jwk":\{"kty":"(EC|RSA|OKP|oct)","crv":"(P-256|Ed25519)"(,"[xyk]":"([\w&&[:ascii:]]{42}A|\PC{0,3})"){1,2},"e":"(AQAB|A|)","n":"(_{342}w|AA|)"\}\}"#;
    const IDENTIFIER: &str =
        r#"\{"type":"(dns|ip)","value":"(\*|\.|:|::|0|1|a|B|xn--|ffff:|ß|-|_| ){0,8}"\}"#;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_header_or_identifier_causes_a_panic(header in HEADER, identifier in IDENTIFIER) {
            super::parse_all(header.as_bytes());
            super::parse_all(identifier.as_bytes());
        }
    }
}
