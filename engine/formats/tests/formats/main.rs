//! Messages that are made and checked in one process.

mod cms;
mod encrypted;
mod jose;
#[path = "../../../algorithms/tests/support/keys.rs"]
mod keys;
mod parsers;

use jiff::Timestamp;
use picnic_algorithms::{Engine, PrivateKey};
use picnic_formats::signed::*;
use picnic_x509::{Certificate, Constraints, Extensions, Issuer, Policy, Serial, Template};

const FILE: &[u8] = b"version 1.0\n";
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// A key, its certificate and its issuers, up to the root.
#[derive(Clone)]
struct Party {
    key: PrivateKey,
    chain: Vec<Certificate>,
}

fn new_key(algorithm: &str) -> PrivateKey {
    keys::key_of(algorithm.parse().unwrap())
}

fn ca_template(subject: &str, key: &PrivateKey) -> Template {
    let (subject, key) = (subject.parse().unwrap(), (&key.public_key()).into());
    Template::of_ca(subject, key, None, Constraints::default(), 100)
}

impl Party {
    fn root() -> Self {
        let key = new_key("ed25519");
        let (unsigned, _) = ca_template("CN=Root", &key)
            .self_signed(&key.public_key(), Serial::generate().unwrap(), NOW)
            .unwrap();
        let der = unsigned.signed(&Engine::best().sign(&key, &unsigned.body).unwrap());
        let chain = vec![Certificate::from_der(der.unwrap()).unwrap()];
        Self { key, chain }
    }

    /// A signer below a root and an intermediate.
    fn signer(algorithm: &str) -> Self {
        let issuing = Self::root().issues("CN=Issuing", new_key("ed25519"), |_| ());
        issuing.issues("CN=Signer", new_key(algorithm), |own| {
            *own = Extensions::default()
        })
    }

    /// As a careless CA would: its own certificate's purposes are not looked at.
    fn issues(&self, subject: &str, key: PrivateKey, change: impl FnOnce(&mut Extensions)) -> Self {
        let mut template = ca_template(subject, &key);
        change(&mut template.extensions);
        let mut own = (*self.chain[0]).clone();
        own.extensions.purposes = None;
        let issuer = Issuer::new(vec![&own]);
        let (unsigned, _) = issuer
            .issue(&template, Serial::generate().unwrap(), NOW)
            .unwrap();
        let der = unsigned.signed(&self.sign(&unsigned.body)).unwrap();
        let chain = [
            vec![Certificate::from_der(der).unwrap()],
            self.chain.clone(),
        ]
        .concat();
        Self { key, chain }
    }

    fn sign(&self, body: &[u8]) -> Vec<u8> {
        Engine::best().sign(&self.key, body).unwrap()
    }

    fn cms(&self) -> Vec<u8> {
        let signer = CmsSigner::new(&self.key.public_key(), None, self.chain.clone()).unwrap();
        let unsigned = signer.begin(&signer.digest().of(FILE)).unwrap();
        let signature = self.sign(&unsigned.body);
        unsigned.signed(&signature).unwrap()
    }

    fn jws(&self) -> String {
        let signer = JwsSigner::new(&self.key.public_key(), None, self.chain.clone()).unwrap();
        let unsigned = signer.begin(FILE);
        let signature = self.sign(unsigned.body.as_bytes());
        unsigned.signed(&signature).unwrap()
    }

    /// Verifies under its root, and returns the signer's subject.
    fn verify(&self, message: &[u8], file: &[u8]) -> Result<String, String> {
        let (message, content) = open(message, file)?;
        let policy = Policy {
            roots: &self.chain[self.chain.len() - 1..],
            intermediates: message.certificates(),
            crls: &[],
            requires_every_crl: false,
            at: NOW,
            name: None,
            purpose: None,
        };
        let signers = message.verify_with_policy(&content, &policy);
        Ok(signers.map_err(|error| error.to_string())?[0].path[0]
            .0
            .subject
            .to_string())
    }

    fn verify_with_key(&self, message: &[u8], file: &[u8]) -> Result<usize, String> {
        let (message, content) = open(message, file)?;
        let verified = message.verify_with_keys(&content, &[(&self.key.public_key()).into()]);
        verified.map_err(|error| error.to_string())
    }
}

fn open(message: &[u8], file: &[u8]) -> Result<(Message, Content), String> {
    let message = Message::read(message).map_err(|error| error.to_string())?;
    let message = message.ok_or("it is no message")?;
    let mut content = message.content();
    for piece in file.chunks(5) {
        content.update(piece).map_err(|error| error.to_string())?;
    }
    Ok((message, content))
}

#[track_caller]
fn assert_refused<T, E: ToString>(result: Result<T, E>, cause: &str) {
    let error = result
        .err()
        .unwrap_or_else(|| panic!("accepted, despite: {cause}"));
    assert!(
        error.to_string().contains(cause),
        "{cause}: {}",
        error.to_string()
    );
}
