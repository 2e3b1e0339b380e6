//! Recognizing the files that hold a secret, so that no output replaces one.
//!
//! A file is judged by its outward form and is not parsed in full. That also covers keys that are
//! encrypted, damaged or of an algorithm that `picnic` does not know.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use picnic_algorithms::{MAX_KEY_FILE_BYTES, ParameterSet, PrivateKey, UnwrappingKey};
use picnic_formats::find_shares;
use zeroize::Zeroizing;

use crate::failure::Failure;
use crate::files::{is_standard_stream, unwritable, would_overwrite};
use crate::password;

const PRIVATE_KEY: &str = "a private key";

/// In upper case.
const PRIVATE_KEY_MARKERS: [&str; 5] = [
    // PEM, with any word before it, such as RSA, ENCRYPTED or OPENSSH.
    "PRIVATE KEY-----",
    // OpenPGP.
    "PRIVATE KEY BLOCK-----",
    // ssh.com.
    "PRIVATE KEY ----",
    "PUTTY-USER-KEY-FILE-",
    "AGE-SECRET-KEY-",
];

/// Fails early where writing `path` would, since what is signed for it may use up an approval.
pub fn check_writable(path: &Path) -> Result<(), Failure> {
    check_replaceable(path)?;
    let tried = match path.metadata() {
        _ if is_standard_stream(path) => Ok(()),
        Ok(kind) if kind.is_file() || kind.is_dir() => {
            File::options().append(true).open(path).map(drop)
        }
        // Opening a pipe would wait for its reader.
        Ok(_) => Ok(()),
        Err(_) => tempfile::tempfile_in(path.with_file_name(".")).map(drop),
    };
    tried.map_err(|error| unwritable(path, &error))
}

/// Fails if `path` is a file that holds a secret, or one that cannot be read to find out.
pub fn check_replaceable(path: &Path) -> Result<(), Failure> {
    // Reading a pipe or a terminal would wait, and writing to one loses nothing.
    if is_standard_stream(path) || !path.is_file() {
        return Ok(());
    }
    let problem = match read_start(path).map(|contents| kind_of_secret(&contents)) {
        _ if password::file().is_some_and(|file| would_overwrite(file, path)) => {
            "it is the file of --password-file, which would be lost".to_owned()
        }
        Ok(None) => return Ok(()),
        Ok(Some(kind)) => format!("it holds {kind}, which would be lost"),
        Err(error) => format!("it may hold a private key, and cannot be read ({error})"),
    };
    Err(Failure::bad_input(format!(
        "cannot write {}: {problem}; choose another name, or remove the file first",
        path.display()
    )))
}

fn read_start(path: &Path) -> io::Result<Zeroizing<Vec<u8>>> {
    let file = File::open(path)?;
    let len = file.metadata()?.len().min(MAX_KEY_FILE_BYTES as u64);
    // A buffer that had to grow would leave a copy of the secret behind.
    let mut contents = Zeroizing::new(Vec::with_capacity(len as usize));
    file.take(len).read_to_end(&mut contents)?;
    Ok(contents)
}

fn kind_of_secret(contents: &[u8]) -> Option<&'static str> {
    let text = ascii_text(contents);
    if is_client_profile(&text) {
        return Some("a client profile");
    }
    kind_of_binary(contents)
        .or_else(|| kind_of_text(&text))
        .or_else(|| kind_of_secret(&decode_digits(&text)?))
}

/// A key may be kept as bare hex or base64, such as the value of a Kubernetes Secret.
fn decode_digits(text: &str) -> Option<Zeroizing<Vec<u8>>> {
    let mut digits = Zeroizing::new(String::with_capacity(text.len()));
    digits.extend(text.split_whitespace());
    let decoded = hex::decode(&*digits).or_else(|_| BASE64_STANDARD.decode(&*digits));
    let decoded = Zeroizing::new(decoded.ok()?);
    (!decoded.is_empty()).then_some(decoded)
}

/// Leaving out the other bytes removes a byte order mark, and turns UTF-16 into ASCII.
fn ascii_text(contents: &[u8]) -> Zeroizing<String> {
    let mut text = Zeroizing::new(String::with_capacity(contents.len()));
    let ascii = contents.iter().filter(|byte| (1..0x80).contains(*byte));
    text.extend(ascii.map(|&byte| char::from(byte)));
    text
}

/// A client profile need not hold its key, but may name a file for it.
fn is_client_profile(text: &str) -> bool {
    let has_setting = |wanted| {
        text.lines()
            .filter_map(|line| line.split_once('='))
            .any(|(name, _)| name.trim().trim_matches(['"', '\'']) == wanted)
    };
    has_setting("server") && (has_setting("key") || has_setting("key_file"))
}

fn kind_of_text(text: &str) -> Option<&'static str> {
    let upper = Zeroizing::new(text.to_ascii_uppercase());
    let has = |marker: &str| upper.contains(marker);
    let is_private_jwk = text.trim_start().starts_with('{')
        && text.contains("\"kty\"")
        && (text.contains("\"d\"") || text.contains("\"priv\""));
    if is_private_jwk || PRIVATE_KEY_MARKERS.into_iter().any(has) {
        Some(PRIVATE_KEY)
    } else if UnwrappingKey::is_wrapped(upper.as_bytes()) {
        Some("a wrapped private key")
    } else if has("PICNICD-SEAL-KEY-") {
        Some("the key of a server's seal")
    } else if !find_shares(text).is_empty() {
        Some("a share of a server's seal")
    } else if upper.starts_with("PICNICD BACKUP ") {
        Some("a backup of a server's keys")
    } else if upper.starts_with("SQLITE FORMAT 3") && has("CREATE TABLE RECORDS") {
        Some("a server's keys")
    } else {
        None
    }
}

fn kind_of_binary(contents: &[u8]) -> Option<&'static str> {
    if let [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] = contents {
        return Some("a Java key store");
    }
    // The arcs of PKCS#5 and PKCS#12, which name the ways to encrypt a PKCS#8 key.
    let is_encryption = |algorithm: &[u8]| {
        matches!(
            algorithm,
            [0x06, _, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 5 | 12, ..]
        )
    };
    match inside_sequence(contents) {
        // A version: 3 for PKCS#12, and 0 or 1 for PKCS#8, PKCS#1 and SEC 1. The first number of
        // an ECDSA signature is far longer.
        Some([0x02, 1, 3, ..]) => Some("a PKCS#12 key store"),
        Some([0x02, 1, 0 | 1, ..]) => Some(PRIVATE_KEY),
        Some(fields) if inside_sequence(fields).is_some_and(is_encryption) => Some(PRIVATE_KEY),
        _ => is_raw_picnic_key(contents).then_some(PRIVATE_KEY),
    }
}

/// A key of a set that never signs cannot be decoded, so it is known by its identifier and length.
fn is_raw_picnic_key(contents: &[u8]) -> bool {
    let has_form = |set: ParameterSet| {
        contents.len() == set.private_key_bytes() && contents[0] == set.identifier()
    };
    PrivateKey::decode(contents).is_ok() || ParameterSet::all().any(has_form)
}

/// Returns what follows the tag and the length of an ASN.1 SEQUENCE, whether or not it is whole.
fn inside_sequence(bytes: &[u8]) -> Option<&[u8]> {
    match bytes {
        [0x30, 0..=0x80, rest @ ..] => Some(rest),
        [0x30, length @ 0x81..=0x84, rest @ ..] => rest.get(usize::from(length - 0x80)..),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_identifier_byte_marks_a_key_only_at_the_keys_length() {
        for set in ParameterSet::all() {
            let kind = |len| kind_of_secret(&vec![set.identifier(); len]);
            assert_eq!(kind(set.private_key_bytes()), Some(PRIVATE_KEY));
            for len in [set.public_key_bytes(), 64, 96, 2420] {
                assert_eq!(kind(len), None);
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_signature_is_no_secret(bytes in prop::collection::vec(any::<u8>(), 0..200)) {
            let der = picnic_x509::ecdsa_to_der(&bytes.repeat(32)).unwrap_or_default();
            let base64 = BASE64_STANDARD.encode(&bytes);
            for form in [&bytes, &der, base64.as_bytes(), hex::encode(&bytes).as_bytes()] {
                prop_assert_eq!(kind_of_secret(form), None);
            }
        }

        #[test]
        fn a_key_is_found_amid_any_bytes(before: Vec<u8>, after: Vec<u8>) {
            let key = b"-----BEGIN EC PRIVATE KEY-----";
            prop_assert!(kind_of_secret(&[&before[..], key, &after].concat()).is_some());
        }
    }
}
