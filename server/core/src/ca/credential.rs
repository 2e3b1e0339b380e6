//! A CA's certificates, or its request for one, as they are stored and as they are used.

use std::sync::Arc;

use picnic_store::{Record, Records, StoreError};
use picnic_x509::{Certificate, Request};

use super::records::{Credential, Der};

/// A [`Credential`], parsed.
#[derive(Default)]
pub(super) struct ParsedCredential {
    pub chain: Vec<Arc<Certificate>>,
    pub request: Option<Arc<Request>>,
}

impl ParsedCredential {
    pub fn load(records: &Records, ca: &str) -> Result<Arc<Self>, StoreError> {
        let damaged = || StoreError::in_record(&Credential::path(ca), "is malformed");
        let parse = || Self::parse(records.require(ca)?).map_err(|_| damaged());
        records
            .cached::<Credential, _>(ca, parse)?
            .ok_or_else(damaged)
    }

    fn parse(credential: Credential) -> picnic_x509::Result<Self> {
        let mut parsed = Self::default();
        match credential {
            Credential::Request(Der(der)) => parsed.request = Some(Arc::new(Request::read(&der)?)),
            Credential::Chain(all) => {
                for Der(der) in all {
                    parsed.chain.push(Arc::new(Certificate::from_der(der)?));
                }
            }
        }
        Ok(parsed)
    }
}

impl Credential {
    pub(super) fn of_chain(chain: &[Arc<Certificate>]) -> Self {
        Self::Chain(chain.iter().map(|one| Der(one.der().to_vec())).collect())
    }
}
