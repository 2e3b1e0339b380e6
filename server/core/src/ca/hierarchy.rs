//! Where a certificate from elsewhere puts a CA among the others here.

use jiff::Timestamp;
use picnic_store::Records;
use picnic_x509::{Certificate, MAX_CHAIN};

use super::records::{Credential, Der, Settings};
use super::state::Ca;
use crate::error::ApiError;
use crate::names::KeyName;

/// The CA here that issued the first of `chain`, if one did, and as much of the chain as to keep.
pub(super) fn place(
    records: &Records,
    name: &KeyName,
    chain: &[Certificate],
    now: Timestamp,
) -> Result<(Option<String>, Credential), ApiError> {
    let own = &chain[0];
    let mut parent = None;
    for other in records
        .names::<Settings>("", "")
        .filter(|&other| other != name.as_str() && !own.is_root())
    {
        let above = Ca::load(records, &KeyName::new(other)?, now)?.chain;
        // A CA that is below this one cannot be above it too.
        if (1..MAX_CHAIN - 1).contains(&above.len())
            && above.iter().all(|certificate| certificate.key != own.key)
            && own.verify_issued_by(&above[0]).is_ok()
        {
            parent = Some(other.to_owned());
            break;
        }
    }
    let kept = chain
        .iter()
        .take(if parent.is_some() { 1 } else { chain.len() });
    Ok((
        parent,
        Credential::Chain(
            kept.map(|certificate| Der(certificate.der().to_vec()))
                .collect(),
        ),
    ))
}
