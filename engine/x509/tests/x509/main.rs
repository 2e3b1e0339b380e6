//! Certificates that are built, signed and checked in one process.

mod by_hand;
mod constraints;
mod dates;
mod files;
mod names;
mod oids;
mod paths;
mod pkits;
mod policies;
mod profiles;
mod revocation;
mod serials;
mod subjects;

use jiff::{SignedDuration, Timestamp};
use picnic_algorithms::{Engine, PrivateKey};
use picnic_x509::*;

const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone)]
struct Party {
    key: PrivateKey,
    certificate: Certificate,
}

fn new_key() -> PrivateKey {
    PrivateKey::generate("ed25519".parse().unwrap()).unwrap()
}

fn sign(key: &PrivateKey, unsigned: &Unsigned) -> Vec<u8> {
    unsigned
        .signed(&Engine::best().sign(key, &unsigned.body).unwrap())
        .unwrap()
}

fn ca(subject: &str, key: &PrivateKey) -> Template {
    Template::of_ca(
        subject.parse().unwrap(),
        (&key.public_key()).into(),
        None,
        Constraints::default(),
        100,
    )
}

fn leaf(subject: &str, names: &[&str], key: &PrivateKey) -> Template {
    let names = names.iter().map(|name| name.parse().unwrap()).collect();
    Template {
        extensions: Extensions {
            names,
            ..Extensions::default()
        },
        days: 10,
        ..ca(subject, key)
    }
}

fn constraints(permitted: &str, excluded: &str) -> Constraints {
    let list = |text: &str| {
        text.split_whitespace()
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    Constraints::parse(&list(permitted), &list(excluded)).unwrap()
}

fn issuer<'a>(chain: &[&'a Party]) -> Issuer<'a> {
    Issuer::new(chain.iter().map(|party| &*party.certificate).collect())
}

impl Party {
    fn root(change: impl FnOnce(&mut Template)) -> Self {
        let key = new_key();
        let mut template = ca("CN=Root", &key);
        change(&mut template);
        let (unsigned, _) = template
            .self_signed(
                &key.public_key(),
                Serial::generate().unwrap(),
                Timestamp::now(),
            )
            .unwrap();
        Self {
            certificate: Certificate::from_der(sign(&key, &unsigned)).unwrap(),
            key,
        }
    }

    /// As a careless CA would: its own certificate's limits are not looked at.
    fn issues(&self, template: impl FnOnce(&PrivateKey) -> Template) -> Self {
        let key = new_key();
        let mut own = (*self.certificate).clone();
        own.extensions = Extensions {
            key_id: own.extensions.key_id,
            ..ca("CN=x", &key).extensions
        };
        let careless = Issuer::new(vec![&own]);
        let (unsigned, _) = careless
            .issue(
                &template(&key),
                Serial::generate().unwrap(),
                Timestamp::now(),
            )
            .unwrap();
        Self {
            certificate: Certificate::from_der(sign(&self.key, &unsigned)).unwrap(),
            key,
        }
    }

    fn crl(&self, start: Timestamp, revoked: &[&Party]) -> Crl {
        let entries = revoked.iter().map(|party| {
            let serial = party.certificate.serial.clone();
            let reason = "superseded".parse()?;
            Ok::<_, Error>(CrlEntry {
                serial,
                time: start,
                reason,
                invalid_since: Some(start),
            })
        });
        let template = CrlTemplate {
            number: 1,
            this_update: start,
            next_update: start + DAY,
        };
        let unsigned = template.build(
            &self.certificate,
            issuer(&[self]).algorithm().unwrap(),
            entries,
        );
        Crl::from_der(sign(&self.key, &unsigned.unwrap())).unwrap()
    }
}

fn request(template: &Template, key: &PrivateKey) -> Vec<u8> {
    let algorithm = SignatureAlgorithm::of(&key.public_key(), None).unwrap();
    sign(
        key,
        &Request::build(
            &template.subject,
            &template.key,
            &template.extensions,
            algorithm,
        )
        .unwrap(),
    )
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, cause: &str) {
    let error = result
        .err()
        .unwrap_or_else(|| panic!("accepted, despite: {cause}"))
        .to_string();
    assert!(error.contains(cause), "{cause}: {error}");
}

#[track_caller]
fn assert_undecided<T>(result: Result<T>, cause: &str) {
    let error = result.err();
    assert!(
        matches!(&error, Some(Error::Unsupported(text)) if text.contains(cause)),
        "{cause}: {error:?}"
    );
}

#[track_caller]
fn assert_not_allowed<T>(result: Result<T>, cause: &str) {
    let error = result.err();
    assert!(
        matches!(&error, Some(Error::NotAllowed(text)) if text.contains(cause)),
        "{cause}: {error:?}"
    );
}
