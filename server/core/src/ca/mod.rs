//! Certificate authorities. `docs/ca.md` describes what they do.

mod cas;
mod certificates;
mod certify;
mod chain;
mod compromise;
mod create;
mod credential;
mod crl;
mod crl_signing;
mod crl_upkeep;
mod delete;
mod describe;
mod followers;
mod hierarchy;
mod import;
mod issue;
mod ledger;
mod new_ca;
mod profiles;
mod publish;
pub(crate) mod records;
mod renew;
mod revoke;
mod settings;
mod short_chains;
mod state;
mod x509;

pub use cas::Cas;
pub use certificates::{CertificateFilter, CertificateInfo, CertificateState};
pub use create::{CaIssuer, CaSpec, NewCaKey};
pub use crl_upkeep::{CrlReport, CrlUpkeep};
pub use delete::{DeletionOutcome, delete};
pub use describe::{CaInfo, chain, get, list};
pub use import::{CaImport, ImportedCaKey};
pub use issue::{Idempotency, IssueRequest, IssuedCertificate};
pub use ledger::{LedgerEntry, Summary};
pub use new_ca::ExistingKey;
pub use profiles::{ProfileInfo, delete_profile, list_profiles, set_profile};
pub use records::{KeyBinding, Published, Revocation, Settings};
pub use revoke::{RevokeRequest, RevokeTarget};
pub use settings::{Publishing, update};
pub use state::CaState;

pub(crate) use followers::{displaced_by_restoring, keep_followers_chains};
pub(crate) use ledger::create_ledger_key;
pub(crate) use short_chains::complete_chains_across;
