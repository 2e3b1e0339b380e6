//! The parsers of tokens, key sets and claim patterns never panic.

#![no_main]

use picnicd::fuzzing::parse_login;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    parse_login(input);
    let text = String::from_utf8_lossy(input);
    parse_login(format!("e30.{text}.AA\n{{\"keys\":[{{{text}}}]}}").as_bytes());
    // The header is {"alg":"ES256"}.
    parse_login(format!("eyJhbGciOiJFUzI1NiJ9.{text}").as_bytes());
});
