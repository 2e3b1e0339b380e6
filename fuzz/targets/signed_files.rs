//! The parsers of CMS, JWS, key sets, SSH keys, key references and encrypted files never panic,
//! and no message that is made from a signature of one file verifies for another.

#![no_main]

use std::sync::LazyLock;

use jiff::Timestamp;
use picnic_algorithms::{Algorithm, Engine, PrivateKey, pem_encode};
use picnic_formats::encrypted::{Encrypted, Wanted};
use picnic_formats::key_reference::KeyReference;
use picnic_formats::signed::*;
use picnic_x509::{Certificate, Constraints, Policy, Template};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

static KEY: LazyLock<PrivateKey> =
    LazyLock::new(|| PrivateKey::from_raw(Algorithm::Ed25519, &[0; 32]).unwrap());

fn sign(body: &[u8]) -> Vec<u8> {
    Engine::best().sign(&KEY, body).unwrap()
}

static ROOT: LazyLock<Vec<Certificate>> = LazyLock::new(|| {
    let (subject, key) = ("CN=Root".parse().unwrap(), KEY.public_key());
    let template = Template::of_ca(subject, (&key).into(), None, Constraints::default(), 9);
    let (unsigned, _) = template
        .self_signed(&key, "01".parse().unwrap(), NOW)
        .unwrap();
    vec![Certificate::from_der(unsigned.signed(&sign(&unsigned.body)).unwrap()).unwrap()]
});

static SAMPLES: LazyLock<[Vec<u8>; 10]> = LazyLock::new(|| {
    let key = KEY.public_key();
    let signer = CmsSigner::new(&key, None, ROOT.clone()).unwrap();
    let unsigned = signer.begin(&signer.digest().of(b"one file")).unwrap();
    let signature = sign(&unsigned.body);
    let cms = unsigned.signed(&signature).unwrap();
    let unsigned = JwsSigner::new(&key, None, ROOT.clone())
        .unwrap()
        .begin(b"one file");
    let signature = sign(unsigned.body.as_bytes());
    let body = pem_encode("CMS", &cms)
        .replace("-----BEGIN CMS-----", "")
        .replace("-----END CMS-----", "");
    let smime = format!(
        "Content-Type: multipart/signed; boundary=b\n\n--b\n\nx\n--b\nContent-Type: \
         application/pkcs7-signature\nContent-Transfer-Encoding: base64\n{body}--b--\n"
    );
    [
        cms,
        smime.into(),
        unsigned.signed(&signature).unwrap().into(),
        ssh::write(&key, None, "web").unwrap().into(),
        jwks::write(&[key], None).unwrap().to_string().into(),
        "picnic:web?version=2"
            .parse::<KeyReference>()
            .unwrap()
            .to_der(),
        include_bytes!("../../engine/formats/tests/fixtures/no-mac.p12").into(),
        include_bytes!("../../engine/formats/tests/fixtures/pbmac1.p12").into(),
        include_bytes!("../../engine/formats/tests/fixtures/scrypt.key").into(),
        include_bytes!("../../engine/formats/tests/fixtures/traditional-des3.key").into(),
    ]
});

fn check(file: &[u8]) {
    drop((
        jwks::read(file),
        ssh::read(file),
        KeyReference::from_der(file),
    ));
    drop(String::from_utf8_lossy(file).parse::<KeyReference>());
    is_signed_attributes(file);
    drop(Summary::of(file));
    // A CMS message is a PKCS#7 bundle too.
    drop(picnic_x509::Kind::read_any(file));
    if let Ok(Some(encrypted)) = Encrypted::find(file, Wanted::All) {
        drop(encrypted.open(b"test", Wanted::All));
    }
    let Ok(Some(message)) = Message::read(file) else {
        return;
    };
    let mut content = message.content();
    content.update(b"another file").unwrap();
    let policy = Policy {
        roots: &ROOT,
        intermediates: message.certificates(),
        crls: &[],
        requires_every_crl: false,
        at: NOW,
        name: None,
        purpose: None,
    };
    assert!(message.verify_with_policy(&content, &policy).is_err());
    assert!(
        message
            .verify_with_keys(&content, std::slice::from_ref(&ROOT[0].key))
            .is_err()
    );
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    let Some(mut file) = SAMPLES.get(usize::from(choice % 20)).cloned() else {
        return check(bytes);
    };
    for &[low, high, byte] in bytes.as_chunks().0 {
        let place = usize::from(u16::from_le_bytes([low, high])) % file.len();
        file[place] = byte;
    }
    check(&file);
});
