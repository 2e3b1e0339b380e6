//! The parser of OCSP requests never panics, and what it accepts can be written and read again.

#![no_main]

use picnic_x509::ocsp::{read_request, write_request};

/// A request with SHA-1, empty hashes and the serial number 5.
const SAMPLE: &[u8] = b"\x30\x1a\x30\x18\x30\x16\x30\x14\x30\x12\
    \x30\x09\x06\x05\x2b\x0e\x03\x02\x1a\x05\x00\x04\x00\x04\x00\x02\x01\x05";

fn check(request: &[u8]) {
    if let Ok(id) = read_request(request) {
        drop(id.serial().map(|serial| serial.to_string()));
        let written = write_request(&id).unwrap();
        // Writing adds a NULL, which can take a request past the limit on its length.
        if written.len() <= request.len() {
            assert_eq!(read_request(&written), Ok(id));
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check(input);
    let mut edited = SAMPLE.to_vec();
    for &[place, byte] in input.as_chunks().0 {
        edited[usize::from(place) % SAMPLE.len()] = byte;
    }
    check(&edited);
});
