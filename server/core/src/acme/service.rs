//! The parts that ACME works with, and the start of each request.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Instant;

use picnic_store::{Expiring, Records};
use tokio::sync::{Mutex, Semaphore};

use super::limits::Limits;
use super::nonces;
use super::places::{Place, Places};
use super::problem::{Problem, ProblemType};
use super::records::{AcmeSettings, Served};
use super::rows::Rows;
use super::validation::Validator;
use crate::access::{AccessControl, Authorization, Call, Grant, Identity, Principal, Role};
use crate::actions::VisitAcme;
use crate::ca::Cas;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::observer::CoreObserver;
use crate::tasks::detached;
use crate::vault::Vault;

/// An account's URL is its CA's, this, and its ID.
pub const ACCOUNT_PATH: &str = "/account/";
/// In the log and the ledger, an account is this and its ID. A stranger is this and `-`.
pub(super) const CALLER_PREFIX: &str = "acme:";

/// What [`Acme`] is made of.
pub struct AcmeParts {
    /// The store and the log.
    pub vault: Arc<Vault>,
    /// What calls are checked against.
    pub access: Arc<AccessControl>,
    /// The CAs.
    pub cas: Cas,
    /// The table of orders and used nonces.
    pub table: Expiring,
    /// Checks challenges.
    pub validator: Validator,
    /// Hears of each challenge.
    pub observer: Arc<dyn CoreObserver>,
    /// Multiplies every rate limit.
    pub rate_multiplier: NonZeroU32,
}

/// The ACME service of every CA.
pub struct Acme {
    pub(super) vault: Arc<Vault>,
    pub(super) access: Arc<AccessControl>,
    pub(super) cas: Cas,
    pub(super) table: Expiring,
    pub(super) validator: Validator,
    pub(super) observer: Arc<dyn CoreObserver>,
    pub(super) limits: Limits,
    /// The authorizations that this replica is validating.
    pub(super) validating: Places,
    /// One at a time, so that a caller who needs the ledger waits for at most one.
    pub(super) ledger_lookups: Semaphore,
    last_poll: Arc<Mutex<Option<Poll>>>,
}

/// When the database was last asked for changes, and how that ended.
type Poll = (Instant, Result<(), ApiError>);

/// One request to one CA's ACME service. It starts as a stranger's.
#[derive(Clone)]
pub struct Visit {
    pub(super) proof: Authorization,
    pub(super) address: IpAddr,
    method: &'static str,
}

impl Acme {
    /// Puts the parts together.
    pub fn new(parts: AcmeParts) -> Self {
        Self {
            vault: parts.vault,
            access: parts.access,
            cas: parts.cas,
            table: parts.table,
            validator: parts.validator,
            observer: parts.observer,
            validating: Places::default(),
            ledger_lookups: Semaphore::new(1),
            last_poll: Arc::default(),
            limits: Limits::new(parts.rate_multiplier),
        }
    }

    /// Admits a connection to a listener that has so many `places`, unless its address has its share
    /// of them.
    pub fn connect(&self, address: IpAddr, places: usize) -> Option<Place> {
        self.limits.connect(address, places)
    }

    /// Starts a request. `method` names it in the audit log.
    ///
    /// # Errors
    /// Fails if the address is over its limit, the CA does not serve ACME, or the server is sealed.
    pub async fn visit(
        &self,
        ca: &str,
        address: IpAddr,
        method: &'static str,
    ) -> Result<Visit, Problem> {
        self.limits.requests.take(address, "", 1)?;
        let ca = KeyName::new(ca)?;
        // The client's last request may have gone to another replica a moment ago.
        if self.vault.store.is_shared() {
            self.vault.store.check_lease()?;
            self.catch_up().await?;
        }
        Ok(self.visit_as(&ca, "-", address, method, None, |_, _| Ok(()))?)
    }

    /// Returns a nonce for a client's next request.
    ///
    /// # Errors
    /// Fails if the server is sealed.
    pub fn nonce(&self) -> Result<String, Problem> {
        let store = &self.vault.store;
        let rows = Rows::open(&self.table, store)?;
        Ok(nonces::issue(&rows, store.now())?)
    }

    /// Counts a problem that is on its way to the client, and records it unless there are many.
    pub fn record_refusal(&self, visit: &Visit, problem: &Problem) {
        // Clients meet these in their ordinary course.
        if problem.kind == ProblemType::BadNonce || problem.status == 404 {
            return;
        }
        let error = ApiError::new(problem.reason(), &problem.detail);
        match self.limits.logged_refusals.check() {
            Ok(()) => visit.proof.call().record_refusal(&error),
            Err(_) => self.observer.refused(error.reason),
        }
    }

    /// Removes some of what has expired, and returns whether there may be more.
    ///
    /// # Errors
    /// Fails if the database is unavailable.
    pub async fn remove_expired(&self) -> Result<bool, ApiError> {
        self.limits.tidy();
        // Without ACME the table is not even created.
        if (self
            .vault
            .store
            .read_unverified()
            .names::<AcmeSettings>("", "")
            .next())
        .is_none()
        {
            return Ok(false);
        }
        // A clock that has jumped ahead must not free nonces that are valid once it is set right.
        let now = self.vault.clock.read().earliest();
        Ok(self.table.remove_expired(now).await?)
    }

    /// Reads the store's latest changes. Requests that wait together share one query.
    async fn catch_up(&self) -> Result<(), ApiError> {
        let arrived = Instant::now();
        let (store, last_poll) = (self.vault.store.clone(), self.last_poll.clone());
        detached(async move {
            let mut last = last_poll.lock().await;
            if let Some((_, outcome)) = last.as_ref().filter(|(began, _)| arrived < *began) {
                return outcome.clone();
            }
            let began = Instant::now();
            let outcome = store.refresh().await.map_err(ApiError::from);
            *last = Some((began, outcome.clone()));
            outcome
        })
        .await
    }

    pub(super) fn rows(&self, visit: &Visit) -> Result<Rows<'_>, ApiError> {
        visit.proof.check()?;
        Ok(Rows::open(&self.table, &self.vault.store)?)
    }

    /// Goes on with a visit as `caller`, who has `role` on the CA for as long as `check` passes.
    pub(super) fn continue_as(
        &self,
        visit: &Visit,
        caller: &str,
        role: Role,
        check: impl Fn(&Records, &Served) -> Result<(), ApiError> + Send + Sync + 'static,
    ) -> Result<Visit, ApiError> {
        self.visit_as(
            visit.ca(),
            caller,
            visit.address,
            visit.method,
            Some(role),
            check,
        )
    }

    fn visit_as(
        &self,
        ca: &KeyName,
        caller: &str,
        address: IpAddr,
        method: &'static str,
        role: Option<Role>,
        check: impl Fn(&Records, &Served) -> Result<(), ApiError> + Send + Sync + 'static,
    ) -> Result<Visit, ApiError> {
        let grant = role.map(|role| Grant::unlimited(role, ca.as_str()));
        let identity = Arc::new(Identity::unrecorded(grant.into_iter().collect()));
        let name = ca.clone();
        let standing = move |records: &Records| {
            check(records, &*Served::load(records, &name)?).map(|()| identity.clone())
        };
        let caller = format!("{CALLER_PREFIX}{caller}");
        let principal = Principal::delegated(&caller, address, Arc::new(standing));
        let call = Call::new(
            self.access.clone(),
            principal,
            Some(method.into()),
            None,
            None,
        );
        Ok(Visit {
            proof: (*call.authorize::<VisitAcme>(ca.as_str())?).clone(),
            address,
            method,
        })
    }
}

impl Visit {
    /// Returns whether a new account needs an external account key.
    ///
    /// # Errors
    /// Fails if ACME has just been turned off.
    pub fn needs_external_key(&self) -> Result<bool, Problem> {
        Ok(!self.served()?.settings.open)
    }

    /// Reserves room for `more` bytes of the request, before they are kept.
    ///
    /// # Errors
    /// Fails if the server has no more room for ACME.
    pub fn reserve(&self, more: usize) -> Result<(), Problem> {
        Ok(self.proof.call().reserve_request(more)?)
    }

    pub(super) fn ca(&self) -> &KeyName {
        self.proof.name()
    }

    pub(super) fn served(&self) -> Result<Arc<Served>, ApiError> {
        Served::load(&*self.proof.records()?, self.ca())
    }
}
