//! The parsers of audit records, backups, key files, shares and settings never panic.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| picnicd::fuzzing::parse_all(input));
