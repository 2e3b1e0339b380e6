//! Loading a client's profile never panics, and one that loads can be written and loaded again.

#![no_main]

use picnic_client::Profile;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    let load = |contents: &[u8]| {
        std::fs::write(&file, contents).unwrap();
        Profile::load(&file)
    };
    if let Ok(profile) = load(input) {
        assert_eq!(
            load(profile.to_toml().as_bytes()).unwrap().server(),
            profile.server()
        );
    }
});
