//! One call, or one item of a batch, before it is authorized.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use picnic_audit::Event;
use picnic_store::Records;

use super::control::AccessControl;
use super::identity::Identity;
use super::principal::Principal;
use super::rule::Rule;
use crate::error::ApiError;
use crate::names::KeyName;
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
    deadline: Option<Instant>,
    trace: Option<Arc<dyn CallTrace>>,
    is_batch_item: bool,
    /// The first key or CA that it named, for its audit records.
    subject: OnceLock<KeyName>,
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
            control,
            principal,
            method,
            deadline,
            trace,
            is_batch_item: false,
            subject: OnceLock::new(),
        }))
    }

    /// Starts work that the server does by itself, and is allowed anything for.
    pub(crate) fn of_server(control: &Arc<AccessControl>, method: &str) -> Self {
        Self::new(
            control.clone(),
            Principal::server(),
            Some(method.into()),
            None,
            None,
        )
    }

    /// Starts one item of this call's batch, which is authorized on its own.
    pub fn batch_item(&self) -> Self {
        let CallState {
            control,
            principal,
            method,
            deadline,
            trace,
            ..
        } = &*self.0;
        Self(Arc::new(CallState {
            control: control.clone(),
            principal: principal.clone(),
            method: method.clone(),
            deadline: *deadline,
            trace: trace.clone(),
            is_batch_item: true,
            subject: OnceLock::new(),
        }))
    }

    /// Checks that the caller passes `rule` on at least one name, and charges its rate limit. A
    /// front end does this before it reads the request. It authorizes nothing.
    ///
    /// # Errors
    /// Fails if the caller is unknown, has no such grant or is over its limit, or if the store is
    /// sealed or out of touch with its database.
    pub fn admit(&self, rule: Rule) -> Result<(), ApiError> {
        let identity = self.check(&self.vault().store.read_unverified(), rule, None)?;
        if self.0.method.is_some() {
            self.0
                .control
                .rate_limits
                .take_token(self.caller(), identity.rate_limit)?;
        }
        Ok(())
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

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.0.deadline
    }

    pub(crate) fn is_batch_item(&self) -> bool {
        self.0.is_batch_item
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
        if let Some(trace) = self.trace().filter(|_| !self.0.is_batch_item) {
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
        if !rule.while_sealed {
            records.master()?;
        }
        Ok(identity)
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
