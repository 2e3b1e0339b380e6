//! Authenticating a signed request (RFC 8555, sections 6.2 to 6.5).

use picnic_store::Records;
use serde::de::DeserializeOwned;
use url::Url;

use super::jws::{AccountKey, Jws, from_json};
use super::nonces;
use super::problem::Problem;
use super::problem::ProblemType::{AccountDoesNotExist, Malformed, Unauthorized};
use super::records::{Account, Barred, Served, is_id};
use super::service::{ACCOUNT_PATH, Acme, Visit};
use crate::access::Role;
use crate::ca::records::scoped;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::names::quoted;
use crate::reason::ErrorReason;

/// A request whose signature is right, and whose nonce was fresh.
pub struct Request {
    /// The visit, as that of the account if one signed.
    pub visit: Visit,
    pub(super) url: Url,
    pub(super) key: AccountKey,
    /// The ID of the account that signed. Without one, the request carried its key.
    pub(super) account: Option<String>,
    payload: Vec<u8>,
}

impl Acme {
    /// Checks the body of a POST to `url`, and uses up its nonce.
    ///
    /// # Errors
    /// Fails if it is malformed, was signed for another address or by another key, has been sent
    /// before, or names an account that can do nothing.
    pub async fn authenticate(
        &self,
        visit: &Visit,
        url: Url,
        body: &[u8],
    ) -> Result<Request, Problem> {
        let jws: Jws = from_json(body, "the request")?;
        let header = jws.header(&url)?;
        header.check_algorithm()?;
        let (key, account) = match (&header.jwk, &header.kid) {
            (Some(jwk), None) => (AccountKey::new(jwk.clone())?, None),
            (None, Some(kid)) => {
                let unknown = || {
                    AccountDoesNotExist.because(format!(
                        "{} is no account of this CA; register again",
                        quoted(kid)
                    ))
                };
                let id = account_id(visit.ca(), kid).ok_or_else(unknown)?;
                let account = visit
                    .proof
                    .records()?
                    .get::<Account>(&scoped(visit.ca(), &id))?;
                (account.ok_or_else(unknown)?.key, Some(id))
            }
            _ => return Err(Malformed.because("the protected header needs either jwk or kid")),
        };
        let payload = jws.verify(&header, &key)?;
        let visit = match &account {
            Some(id) => self.as_account(visit, id, &key, Role::Issuer)?,
            None => {
                self.limits.without_account.take(visit.address, "", 1)?;
                visit.clone()
            }
        };
        nonces::redeem(
            &self.rows(&visit)?,
            header.nonce.as_deref(),
            visit.proof.now(),
        )
        .await?;
        Ok(Request {
            visit,
            url,
            key,
            account,
            payload,
        })
    }

    /// The grant ends, even for a call in progress, when the account is shut out or changes its key.
    pub(super) fn as_account(
        &self,
        visit: &Visit,
        id: &str,
        key: &AccountKey,
        role: Role,
    ) -> Result<Visit, ApiError> {
        let ca = visit.ca().clone();
        let name = scoped(&ca, id);
        let fingerprint = key.fingerprint.clone();
        let check = move |records: &Records, served: &Served| {
            let account = records.cached::<Account, Account>(&name, || records.require(&name))?;
            let Some(account) = account.filter(|account| account.key.fingerprint == fingerprint)
            else {
                return Err(ApiError::new(
                    ErrorReason::Unauthenticated,
                    "the account's key has just changed",
                ));
            };
            let problem = match account.barred(records, &ca, &served.settings)? {
                None => return Ok(()),
                Some(Barred::Deactivated) => "the account is deactivated",
                Some(Barred::KeyRevoked) => "the account's external account key is revoked",
                Some(Barred::Unbound) => "the CA now needs an external account key",
            };
            let message = format!("{problem}; register a new account, with a new key pair");
            Err(ApiError::new(ErrorReason::Unauthenticated, message))
        };
        self.continue_as(visit, id, role, check)
    }
}

/// Only the path counts, since replicas may have different host names.
pub(super) fn account_id(ca: &KeyName, url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let id = url
        .path()
        .strip_prefix(&format!("/acme/{ca}{ACCOUNT_PATH}"))?;
    is_id(id).then(|| id.to_owned())
}

impl Request {
    /// Returns the ID of the account that signed, which must be `owner` if that is given.
    pub(super) fn account(&self, owner: Option<&str>) -> Result<&str, Problem> {
        let id = self.account.as_deref();
        let id = id.ok_or_else(|| {
            Malformed.because("this request needs the account's URL as kid, not a jwk")
        })?;
        match owner {
            Some(owner) if owner != id => {
                Err(Unauthorized.because("this belongs to another account"))
            }
            _ => Ok(id),
        }
    }

    pub(super) fn payload<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        from_json(&self.payload, "the payload")
    }

    /// Returns whether it is a POST-as-GET (section 6.3).
    pub(super) fn only_reads(&self) -> bool {
        self.payload.is_empty()
    }

    pub(super) fn require_only_reading(&self) -> Result<(), Problem> {
        (self.only_reads())
            .then_some(())
            .ok_or_else(|| Malformed.because("this can only be read; send an empty payload"))
    }
}
