//! What a certificate is checked against, and how its path is shown.

use std::path::PathBuf;

use jiff::Timestamp;
use picnic_x509::{Certificate, Crl, Kind, Policy, Valid};
use serde_json::{Value, json};

use crate::arguments::PathChecks;
use crate::failure::Failure;
use crate::output::table;
use crate::x509::read_all;

pub struct Trust<'a> {
    roots: Vec<Certificate>,
    intermediates: Vec<Certificate>,
    crls: Vec<Crl>,
    checks: &'a PathChecks,
}

impl<'a> Trust<'a> {
    pub fn read(
        roots: &[PathBuf],
        checks: &'a PathChecks,
        mut intermediates: Vec<Certificate>,
    ) -> Result<Self, Failure> {
        intermediates.extend(read_all(
            &checks.chain,
            Kind::Certificate,
            Certificate::read,
        )?);
        Ok(Self {
            roots: read_all(roots, Kind::Certificate, Certificate::read)?,
            intermediates,
            crls: read_all(&checks.crl, Kind::Crl, Crl::read)?,
            checks,
        })
    }

    pub fn add_intermediates(&mut self, more: &[Certificate]) {
        self.intermediates.extend_from_slice(more);
    }

    pub fn policy(&self) -> Policy<'_> {
        let at = self.checks.at.and_then(|at| at.try_into().ok());
        Policy {
            roots: &self.roots,
            intermediates: &self.intermediates,
            crls: &self.crls,
            requires_every_crl: self.checks.all_crls,
            at: at.unwrap_or_else(Timestamp::now),
            name: self.checks.name.clone(),
            purpose: self.checks.purpose,
        }
    }
}

/// Its subject, or its first name if the subject is empty.
pub fn shown_name(certificate: &Certificate) -> String {
    let name = certificate.extensions.names.first();
    name.filter(|_| certificate.subject.is_empty())
        .map_or_else(|| certificate.subject.to_string(), ToString::to_string)
}

/// Returns an indented table, and the same as JSON.
pub fn describe_path(valid: &Valid<'_>) -> (String, Value) {
    let last = valid.path.len() - 1;
    let rows = (valid.path.iter().enumerate()).map(|(place, (certificate, is_vouched))| {
        let standing = match is_vouched {
            _ if place == last => "trusted",
            true => "not revoked",
            false => "revocation not checked",
        };
        [String::new(), shown_name(certificate), standing.to_owned()]
    });
    let path = valid.path.iter().map(|(certificate, is_vouched)| {
        json!({ "subject": certificate.subject.to_string(), "serial": certificate.serial.printed(), "revocation_checked": is_vouched })
    });
    (table(rows), path.collect())
}
