//! What the database should hold, with none of the server's code.

use std::collections::BTreeSet;

use jiff::Timestamp;
use picnic_x509::Certificate;

use super::steps::KEYS;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Key {
    #[default]
    Enabled,
    Disabled,
    /// It may be destroyed from this true time on.
    Doomed(Timestamp),
}

/// One state of the database. A snapshot is a clone, and so is what a replica has last seen.
#[derive(Clone, Default)]
pub struct State {
    /// A unique number for each commit that led here.
    pub commits: Vec<u64>,
    pub keys: [Key; KEYS],
    pub issued: Vec<Certificate>,
    /// Serial numbers.
    pub revoked: BTreeSet<String>,
    /// That of the last CRL that a caller got.
    pub crl_number: u128,
}

impl State {
    pub fn continues(&self, earlier: &Self) -> bool {
        self.commits.starts_with(&earlier.commits)
    }

    pub fn has_all(&self, certificates: &[Certificate]) -> bool {
        let has = |wanted: &Certificate| self.issued.iter().any(|one| one.serial == wanted.serial);
        certificates.iter().all(has)
    }
}
