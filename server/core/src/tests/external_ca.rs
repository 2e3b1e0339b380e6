//! Keys, requests and CAs that are outside the server.

use bytes::Bytes;
use jiff::SignedDuration;
use picnic_algorithms::{Algorithm, Engine, PrivateKey};
use picnic_x509::{
    Certificate, Constraints, CrlEntry, CrlTemplate, Extensions, Fields, Issuer, Reason, Request,
    Serial, SignatureAlgorithm, SubjectKey, Template, Unsigned,
};

use super::server::{DAY, START};

/// A CA whose key the test holds.
pub struct ExternalCa {
    pub key: PrivateKey,
    pub certificate: Certificate,
}

impl ExternalCa {
    pub fn root(name: &str) -> Self {
        Self::self_signed(name, new_key(), 3650)
    }

    pub fn self_signed(name: &str, key: PrivateKey, days: u32) -> Self {
        let template = Template {
            days,
            ..ca_template(name, &key, None)
        };
        let (body, _) = template
            .self_signed(&key.public_key(), new_serial(), START)
            .unwrap();
        Self {
            certificate: signed_certificate(&key, &body),
            key,
        }
    }

    pub fn child(&self, name: &str) -> Self {
        let key = new_key();
        Self {
            certificate: self.issue(&ca_template(name, &key, None)),
            key,
        }
    }

    pub fn issue(&self, template: &Template) -> Certificate {
        signed_certificate(
            &self.key,
            &unsigned(&self.certificate, template, new_serial()),
        )
    }

    /// Signs a CRL that lasts a week. A higher number is later.
    pub fn crl(&self, number: u128, revoked: &[(&Certificate, Reason)]) -> Bytes {
        let this_update = START + SignedDuration::from_secs(number.min(1000) as i64);
        let template = CrlTemplate {
            number,
            this_update,
            next_update: this_update + DAY * 7,
        };
        let entries = revoked.iter().map(|&(certificate, reason)| {
            Ok::<_, picnic_x509::Error>(CrlEntry {
                serial: certificate.serial.clone(),
                time: START,
                reason,
                invalid_since: None,
            })
        });
        let algorithm = SignatureAlgorithm::of(&self.key.public_key(), None).unwrap();
        sign(
            &self.key,
            &template
                .build(&self.certificate, algorithm, entries)
                .unwrap(),
        )
        .into()
    }

    /// Answers the CSR of a pending CA.
    pub fn certify(&self, csr: &[u8]) -> Certificate {
        let Request { subject, key, .. } = Request::read(csr).unwrap();
        self.issue(&Template::of_ca(
            subject,
            key,
            Some(0),
            Constraints::default(),
            1000,
        ))
    }
}

pub fn new_key() -> PrivateKey {
    PrivateKey::generate(Algorithm::Ed25519).unwrap()
}

pub fn new_serial() -> Serial {
    Serial::generate().unwrap()
}

pub fn ca_template(name: &str, key: &PrivateKey, path_length: Option<u32>) -> Template {
    let Template { subject, key, .. } = leaf_template(name, key);
    Template::of_ca(subject, key, path_length, Constraints::default(), 1825)
}

pub fn leaf_template(name: &str, key: &PrivateKey) -> Template {
    Template {
        subject: format!("CN={name}").parse().unwrap(),
        key: SubjectKey::from(&key.public_key()),
        extensions: Extensions::default(),
        days: 90,
    }
}

/// Builds a certificate's body for `issuer` to sign.
pub fn unsigned(issuer: &Fields, template: &Template, serial: Serial) -> Unsigned {
    let issuer = Issuer::new(vec![issuer]);
    issuer.issue(template, serial, START).unwrap().0
}

pub fn csr(name: &str, key: &PrivateKey) -> Bytes {
    let Template {
        subject,
        key: public,
        extensions,
        ..
    } = leaf_template(name, key);
    let algorithm = SignatureAlgorithm::of(&key.public_key(), None).unwrap();
    sign(
        key,
        &Request::build(&subject, &public, &extensions, algorithm).unwrap(),
    )
    .into()
}

fn signed_certificate(key: &PrivateKey, unsigned: &Unsigned) -> Certificate {
    Certificate::from_der(sign(key, unsigned)).unwrap()
}

fn sign(key: &PrivateKey, unsigned: &Unsigned) -> Vec<u8> {
    unsigned
        .signed(&Engine::best().sign(key, &unsigned.body).unwrap())
        .unwrap()
}
