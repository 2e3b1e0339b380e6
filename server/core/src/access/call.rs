//! One call, or one item of a batch, before it is authorized.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use picnic_audit::Event;
use picnic_scheduler::{Admission, JobOptions};
use picnic_store::{Draft, Records};
use serde_json::Value;

use super::control::AccessControl;
use super::identity::Identity;
use super::principal::Principal;
use super::rule::Rule;
use crate::admission::{Permit, UnreadReply};
use crate::error::ApiError;
use crate::names::{KeyName, share_name};
use crate::reason::ErrorReason;
use crate::trace::{CallTrace, TraceSpan};
use crate::vault::Vault;

/// One request of one principal. It can reach nothing until it is authorized for an action.
#[derive(Clone)]
pub struct Call(Arc<CallState>);

struct CallState {
    control: Arc<AccessControl>,
    principal: Principal,
    method: Option<Arc<str>>,
    started: Instant,
    deadline: Option<Instant>,
    trace: Option<Arc<dyn CallTrace>>,
    permit: Arc<Permit>,
    batch_place: Option<BatchPlace>,
    /// The first key or CA that it named, for its audit records.
    subject: OnceLock<KeyName>,
    conditions: Mutex<Vec<Box<Condition>>>,
    approval: Mutex<Option<Arc<UseApproval>>>,
}

/// What an operation has found to allow its call, beyond a role. It must go on holding.
type Condition = dyn Fn(&Records, &Identity) -> Result<(), ApiError> + Send;

/// Takes a call's approval out of the store, and returns what the audit log is to say of it.
pub(crate) type UseApproval = dyn Fn(&mut Draft) -> Result<Value, ApiError> + Send + Sync;

/// Where an item stands in its batch.
#[derive(Clone, Copy)]
pub(crate) struct BatchPlace {
    pub is_first: bool,
    /// How many later items will take its place in the queue, one after another.
    pub followers: u64,
}

impl Call {
    /// Starts a call. `method` names it in the audit log. It is `None` for health checks and
    /// reflection, which are not rate-limited, and work without the database.
    pub fn new(
        control: Arc<AccessControl>,
        principal: Principal,
        method: Option<Arc<str>>,
        deadline: Option<Instant>,
        trace: Option<Arc<dyn CallTrace>>,
    ) -> Self {
        Self(Arc::new(CallState {
            permit: Permit::for_call(&control.admission, principal.holder()),
            control,
            principal,
            method,
            started: Instant::now(),
            deadline,
            trace,
            batch_place: None,
            subject: OnceLock::new(),
            conditions: Mutex::default(),
            approval: Mutex::default(),
        }))
    }

    /// Starts work that the server does by itself, and is allowed anything for.
    pub(crate) fn of_server(control: &Arc<AccessControl>, method: &str) -> Self {
        let call = Self::new(
            control.clone(),
            Principal::server(),
            Some(method.into()),
            None,
            None,
        );
        call.part(None, call.permit().uncounted())
    }

    /// Starts one item of this call's batch, which is authorized on its own.
    pub(crate) fn batch_item(&self, place: BatchPlace, permit: Arc<Permit>) -> Self {
        self.part(Some(place), permit)
    }

    fn part(&self, batch_place: Option<BatchPlace>, permit: Arc<Permit>) -> Self {
        Self(Arc::new(CallState {
            control: self.0.control.clone(),
            principal: self.0.principal.clone(),
            method: self.0.method.clone(),
            started: Instant::now(),
            deadline: self.0.deadline,
            trace: self.0.trace.clone(),
            permit,
            batch_place,
            subject: OnceLock::new(),
            conditions: Mutex::default(),
            approval: Mutex::default(),
        }))
    }

    /// Checks that the caller passes `rule` on at least one name, charges its rate limit, and takes
    /// a place among the calls in progress. A front end does this before it reads the request. It
    /// authorizes nothing.
    ///
    /// # Errors
    /// Fails if the caller is unknown, has no such grant or is over its limit, if the server is
    /// busy, or if the store is sealed or out of touch with its database.
    pub fn admit(&self, rule: Rule) -> Result<(), ApiError> {
        let identity = self.check(&self.vault().store.read_unverified(), rule, None)?;
        if self.0.method.is_some() {
            let limits = &self.0.control.rate_limits;
            limits.take_token(self.caller(), identity.rate_limit, rule.is_read)?;
        }
        if self.0.batch_place.is_none() {
            self.0.permit.enter(rule.is_read)?;
        }
        Ok(())
    }

    /// Reserves room for `more` bytes of the request, before they are read or kept.
    ///
    /// # Errors
    /// Fails if the server has no more room for this caller.
    pub fn reserve_request(&self, more: usize) -> Result<(), ApiError> {
        self.0.permit.reserve_request(more as u64)
    }

    /// Reserves room for as much of the reply as will be in memory at once, before it is made.
    ///
    /// # Errors
    /// Fails if the server has no more room for this caller.
    pub fn reserve_reply(&self, bytes: usize) -> Result<(), ApiError> {
        self.0.permit.reserve_reply(bytes as u64)
    }

    /// Counts a piece of the reply until the caller has read it, against any reservation first.
    ///
    /// # Errors
    /// Fails if the call only reads, and the server has no more room for this caller.
    pub fn hold_reply(&self, bytes: usize) -> Result<UnreadReply, ApiError> {
        self.0.permit.hold_reply(bytes as u64)
    }

    /// Counts and records an error that is on its way to the caller.
    pub fn record_refusal(&self, error: &ApiError) {
        let outcome = error.reason.name();
        self.0.control.observer.refused(error.reason);
        if let Some(trace) = self.trace() {
            trace.note("picnic.refusal", outcome);
        }
        self.vault().audit.record_failure(Event {
            outcome,
            ..self.event()
        });
    }

    /// Waits for `work` until the call's deadline.
    ///
    /// # Errors
    /// Fails if the deadline passes first.
    pub async fn before_deadline<T>(&self, work: impl Future<Output = T>) -> Result<T, ApiError> {
        let Some(deadline) = self.0.deadline else {
            return Ok(work.await);
        };
        tokio::time::timeout_at(deadline.into(), work)
            .await
            .map_err(|_| ApiError::deadline_exceeded())
    }

    /// Checks that the caller is still waiting.
    ///
    /// # Errors
    /// Fails if the deadline has passed.
    pub fn check_deadline(&self) -> Result<(), ApiError> {
        match self.0.deadline {
            Some(deadline) if deadline <= Instant::now() => Err(ApiError::deadline_exceeded()),
            _ => Ok(()),
        }
    }

    pub(crate) fn caller(&self) -> &Arc<str> {
        self.0.principal.name()
    }

    pub(crate) fn principal(&self) -> &Principal {
        &self.0.principal
    }

    /// Has every later check of this call's proofs ask `condition` too.
    pub(crate) fn only_while(
        &self,
        condition: impl Fn(&Records, &Identity) -> Result<(), ApiError> + Send + 'static,
    ) {
        self.conditions().push(Box::new(condition));
    }

    /// Has this call use up an approval, with its first change or before its first audit record.
    /// A call that fails before then, as for a full queue, so keeps it.
    pub(crate) fn owe(&self, approval: Arc<UseApproval>) {
        *self.unused_approval() = Some(approval);
    }

    pub(super) fn unused_approval(&self) -> MutexGuard<'_, Option<Arc<UseApproval>>> {
        (self.0.approval.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn age(&self) -> Duration {
        self.0.started.elapsed()
    }

    pub(crate) fn permit(&self) -> &Arc<Permit> {
        &self.0.permit
    }

    /// The terms on which the call's first job waits for a worker. `cost` is that of all its jobs,
    /// and `later_cost` that of those which follow the first.
    pub(crate) fn job_options(&self, cost: u64, later_cost: u64) -> JobOptions {
        let (admission, followers) = match self.0.batch_place {
            None => (Admission::Single, 0),
            Some(place) if place.is_first => (Admission::FirstOfBatch, place.followers),
            Some(place) => (Admission::Admitted, place.followers),
        };
        JobOptions {
            tenant: share_name(self.caller()),
            deadline: self.0.deadline,
            admission,
            later_cost: later_cost + followers * cost,
        }
    }

    /// The terms of a job that continues what the call was admitted for.
    pub(crate) fn later_job_options(&self) -> JobOptions {
        JobOptions {
            admission: Admission::Admitted,
            ..self.job_options(0, 0)
        }
    }

    pub(crate) fn trace(&self) -> Option<&dyn CallTrace> {
        self.0.trace.as_deref()
    }

    pub(super) fn start_span(&self, name: &'static str) -> Option<Box<dyn TraceSpan>> {
        self.trace()?.start_span(name)
    }

    pub(super) fn vault(&self) -> &Vault {
        &self.0.control.vault
    }

    /// Notes what the call is about, so that a refusal is recorded under that name too.
    pub(super) fn set_subject(&self, name: &KeyName) {
        self.0.subject.get_or_init(|| name.clone());
        if let Some(trace) = self.trace().filter(|_| self.0.batch_place.is_none()) {
            trace.note("picnic.key", name.as_str());
        }
    }

    pub(super) fn event(&self) -> Event {
        let action = self
            .0
            .method
            .clone()
            .unwrap_or_else(|| "HealthOrReflection".into());
        Event {
            key: self.0.subject.get().map(KeyName::to_string),
            trace_id: self.trace().map(CallTrace::id),
            ..Event::new(self.0.principal.actor.clone(), action)
        }
    }

    /// The one access check. Its answer is the same whether or not `name` exists.
    pub(super) fn check(
        &self,
        records: &Records,
        rule: Rule,
        name: Option<&KeyName>,
    ) -> Result<Arc<Identity>, ApiError> {
        let store = &self.vault().store;
        if self.0.method.is_some() {
            store.check_lease()?;
        }
        let identity = self.0.principal.identity(records, store.now())?;
        if !identity.may(rule, name.map(KeyName::as_str)) {
            return Err(self.denial(rule, name));
        }
        if !rule.after_login && self.principal().login().is_some() {
            let message = "a credential from `picnic login` neither renews itself nor manages \
                           access; log in again, or use a client profile";
            return Err(ApiError::new(ErrorReason::PermissionDenied, message));
        }
        if !rule.while_sealed {
            records.master()?;
            store.check_alarm()?;
        }
        (self.conditions().iter()).try_for_each(|condition| condition(records, &identity))?;
        Ok(identity)
    }

    fn conditions(&self) -> MutexGuard<'_, Vec<Box<Condition>>> {
        (self.0.conditions.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    fn denial(&self, rule: Rule, name: Option<&KeyName>) -> ApiError {
        let roles = rule
            .roles
            .unwrap_or_default()
            .iter()
            .map(|role| role.name());
        let roles = roles.collect::<Vec<_>>().join(" or ");
        let caller = self.caller();
        let method = self.0.method.as_deref().unwrap_or_default();
        let scope = match name {
            Some(other) if name != self.0.subject.get() => format!(" on \"{other}\""),
            Some(_) => " on this name".to_owned(),
            None => String::new(),
        };
        let message = format!(
            "\"{caller}\" has no grant for this {method}{scope}; an administrator can give it the \
             role {roles} with `picnic identity grant`"
        );
        ApiError::new(ErrorReason::PermissionDenied, message)
    }
}
