//! Files under a password, as other programs write them. `fixtures/generate` makes them.

use std::path::Path;

use der::asn1::AnyRef;
use der::{Decode, Reader, SliceReader};
use picnic_algorithms::PublicKey;
use picnic_formats::encrypted::{Contents, Encrypted, Error, Wanted};
use picnic_x509::Kind;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::fs::read(folder.join(name)).unwrap()
}

fn open(file: &[u8], password: &[u8]) -> Result<Contents, Error> {
    let encrypted = Encrypted::find(file, Wanted::All)?.expect("it is encrypted");
    encrypted.open(password, Wanted::All)
}

fn public_key(file: &[u8]) -> PublicKey {
    PrivateKey::decode(file).unwrap().public_key()
}

fn replaced(file: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let start = file.windows(old.len()).position(|found| found == old);
    let (before, rest) = file.split_at(start.unwrap());
    [before, new, &rest[old.len()..]].concat()
}

/// Checks that only `password` opens a fixture, and returns what is in it.
#[track_caller]
fn opened(name: &str, password: &[u8]) -> Contents {
    let file = fixture(name);
    assert_eq!(
        open(&file, b"Test").err(),
        Some(Error::WrongPassword),
        "{name}"
    );
    let contents = open(&file, password).unwrap_or_else(|error| panic!("{name}: {error}"));
    let keys: Vec<_> = contents.keys.iter().map(|der| public_key(der)).collect();
    assert_eq!(keys, [public_key(&fixture("key.pem"))], "{name}");
    contents
}

#[test]
fn each_pkcs12_file_gives_its_key_and_its_chain() {
    let chain = Kind::Certificate.read(&fixture("chain.pem")).unwrap();
    let usual = ["aes", "rc2-40", "rc2-128", "no-mac", "clear", "pbmac1"];
    let others: [(_, &[u8]); 4] = [
        ("empty-password", b""),
        ("unicode-password", "Zoë 🔑".as_bytes()),
        ("latin-1-password", b"Zo\xeb"),
        ("java-longer-password", b"longer"),
    ];
    for (name, password) in usual
        .map(|name| (name, &b"test"[..]))
        .into_iter()
        .chain(others)
    {
        assert_eq!(
            opened(&format!("{name}.p12"), password).certificates,
            chain,
            "{name}"
        );
    }
}

/// Writes every length as indefinite and every string in pieces, in each layer that is not
/// encrypted. Bouncy Castle's own files are like that, but have too many iterations for a test.
fn in_ber(der: &[u8]) -> Vec<u8> {
    let indefinite = |tag: u8, contents: &[u8]| [&[tag | 0x20, 0x80], contents, &[0, 0]].concat();
    let mut ber = Vec::new();
    let mut reader = SliceReader::new(der).unwrap();
    while !reader.is_finished() {
        let whole = reader.tlv_bytes().unwrap();
        let contents = AnyRef::from_der(whole).unwrap().value();
        ber.extend(match whole[0] {
            tag @ (0x04 | 0x80) => {
                let is_layer = tag == 0x04 && Vec::<AnyRef>::from_der(contents).is_ok();
                let bytes = if is_layer {
                    in_ber(contents)
                } else {
                    contents.to_vec()
                };
                let pieces = bytes
                    .chunks(100)
                    .map(|piece| [&[4, piece.len() as u8], piece].concat());
                indefinite(tag, &pieces.collect::<Vec<_>>().concat())
            }
            tag if tag & 0x20 != 0 => indefinite(tag, &in_ber(contents)),
            _ => whole.to_vec(),
        });
    }
    ber
}

#[test]
fn ber_is_read_in_every_layer() {
    for (name, certificates) in [("no-mac.p12", 2), ("aes-der.key", 0)] {
        let contents = open(&in_ber(&fixture(name)), b"test").unwrap();
        assert_eq!(
            public_key(&contents.keys[0]),
            public_key(&fixture("key.pem"))
        );
        assert_eq!(contents.certificates.len(), certificates);
    }
}

#[test]
fn each_encrypted_key_opens() {
    for name in [
        "aes",
        "aes-der",
        "des3-sha1",
        "scrypt",
        "md5-des",
        "sha1-rc2",
        "sha1-des3",
        "traditional-aes256",
        "traditional-aes128",
        "traditional-des3",
    ] {
        opened(&format!("{name}.key"), b"test");
    }
}

#[test]
fn certificates_beside_an_encrypted_key_need_no_password() {
    for key in ["aes.key", "traditional-des3.key"] {
        let text = String::from_utf8([fixture(key), fixture("chain.pem")].concat()).unwrap();
        let file = text.replace('\n', "\r\n").into_bytes();
        assert!(Encrypted::find(&file, Wanted::Public).unwrap().is_none());
        assert_eq!(Certificate::read(&file).unwrap().len(), 2);
        assert_eq!(open(&file, b"test").unwrap().keys.len(), 1);
    }
    let store = Encrypted::find(&fixture("aes.p12"), Wanted::Public).unwrap();
    let public = store.unwrap().open(b"test", Wanted::Public).unwrap();
    assert_eq!((public.keys.len(), public.certificates.len()), (0, 2));
}

#[test]
fn a_file_that_cannot_be_opened_is_refused_with_the_cause() {
    let store = fixture("aes.p12");
    let traditional = fixture("traditional-aes128.key");
    for (file, cause) in [
        (fixture("refused-rc4.p12"), "RC4"),
        (store[..store.len() - 1].to_vec(), "cut short"),
        (
            replaced(&traditional, b"AES-128", b"ARIA-128"),
            "ARIA-128-CBC",
        ),
        (
            [fixture("key.pem"), fixture("aes.key")].concat(),
            "more than one",
        ),
    ] {
        assert_refused(open(&file, b"test"), cause);
    }
}

#[test]
fn no_file_can_ask_for_unbounded_work() {
    // Each has a salt of 16 bytes or 8, which gives up some room to a longer number.
    let with_cost = |der: &[u8], cost: &[u8]| {
        let end = der
            .windows(cost.len())
            .position(|found| found == cost)
            .unwrap();
        let salt = if der[end - 10..][..2] == [4, 8] {
            8
        } else {
            16
        };
        let longer = [2, 4, 0x40, 0, 0, 0];
        let rest = salt - (longer.len() - cost.len());
        let new = [&[4, rest as u8][..], &vec![0; rest], &longer].concat();
        replaced(der, &der[end - salt - 2..end + cost.len()], &new)
    };
    let der =
        |name| picnic_algorithms::pem_contents(&fixture(name), "ENCRYPTED PRIVATE KEY").unwrap();
    let usual = [2, 2, 8, 0];
    for name in ["aes.key", "md5-des.key", "sha1-des3.key"] {
        assert_refused(
            open(&with_cost(&der(name), &usual), b"test"),
            "20000000 iterations",
        );
    }
    assert_refused(
        open(&with_cost(&fixture("clear.p12"), &usual), b"test"),
        "iterations",
    );
    assert_refused(
        open(&with_cost(&der("scrypt.key"), &[2, 1, 64]), b"test"),
        "256 MiB",
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_opened_or_refused(sample: Index, place: Index, bit in 0..8u8) {
        let names = ["no-mac.p12", "pbmac1.p12", "aes-der.key", "scrypt.key", "traditional-des3.key"];
        let mut file = fixture(sample.get::<&str>(&names));
        *place.get_mut(&mut file) ^= 1u8 << bit;
        if let Ok(Some(encrypted)) = Encrypted::find(&file, Wanted::All) {
            drop(encrypted.open(b"test", Wanted::All));
        }
    }
}
