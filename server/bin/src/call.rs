//! One call, or one item of a batch: who makes it, and what they may do.

use std::sync::{Arc, OnceLock, RwLockReadGuard};
use std::time::Instant;

use picnic_audit::Event;
use picnic_proto::v1::ErrorReason;
use picnic_store::{Draft, Records};

use crate::auth::identities::Identity;
use crate::auth::{Peer, Permission, Role, Rule};
use crate::error::ApiError;
use crate::names::KeyName;
use crate::service::{Service, detached};
use crate::telemetry::Trace;

#[derive(Clone)]
pub struct Call {
    pub service: Arc<Service>,
    pub peer: Peer,
    /// Nothing for health and reflection.
    pub method: Option<Arc<str>>,
    pub deadline: Option<Instant>,
    pub trace: Trace,
    pub is_batch_item: bool,
    rule: Option<Rule>,
    /// The key that it has named. From then on, its permission must be on this key.
    key: Arc<OnceLock<KeyName>>,
}

impl Call {
    pub fn new(
        service: Arc<Service>,
        peer: Peer,
        method: Option<Arc<str>>,
        rule: Option<Rule>,
        deadline: Option<Instant>,
        trace: Trace,
    ) -> Self {
        Self {
            service,
            peer,
            method,
            deadline,
            trace,
            is_batch_item: false,
            rule,
            key: Arc::default(),
        }
    }

    /// Work that the server does by itself.
    pub fn own(service: &Arc<Service>, action: &str) -> Self {
        let rule = Rule { needs: None, while_sealed: false };
        Self::new(
            service.clone(),
            Peer::own(),
            Some(action.into()),
            Some(rule),
            None,
            Trace::default(),
        )
    }

    pub fn item(&self) -> Self {
        Self { key: Arc::default(), is_batch_item: true, ..self.clone() }
    }

    /// Lets in a caller who could do this to something, and takes a token for it.
    pub fn admit(&self) -> Result<(), ApiError> {
        let identity = self.authorize(&self.service.vault.store.read_unverified())?;
        if self.method.is_some() {
            self.service.rate_limits.take_token(&self.peer.actor.identity, identity.rate_limit)?;
        }
        Ok(())
    }

    /// The key or CA that a request names. The answer is the same whether or not it exists.
    pub fn key(&self, name: &str) -> Result<KeyName, ApiError> {
        let name = KeyName::new(name)?;
        self.key.set(name.clone()).map_err(|_| ApiError::internal("one call named two keys"))?;
        if !self.is_batch_item {
            self.trace.note("picnic.key", name.as_str());
        }
        self.trace.step("policy", || self.records().map(|_| name))
    }

    /// The records, if the caller is still allowed what it asks.
    pub fn records(&self) -> Result<RwLockReadGuard<'_, Records>, ApiError> {
        let records = self.service.vault.store.read_unverified();
        self.authorize(&records)?;
        Ok(records)
    }

    /// Changes the store, and records that.
    pub async fn change<T: Send + 'static>(
        &self,
        plan: impl FnOnce(&mut Draft, &mut Event) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let call = self.clone();
        detached(async move {
            let allowed = |draft: &mut Draft, event: &mut Event| {
                // Its caller has given up, and may since have asked for the opposite.
                if call.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                    return Err(ApiError::deadline_exceeded());
                }
                call.authorize(draft).and_then(|_| plan(draft, event))
            };
            call.trace.waiting("store", call.service.vault.change(call.event(), allowed)).await
        })
        .await
    }

    pub fn event(&self) -> Event {
        let action = self.method.clone().unwrap_or_else(|| "HealthOrReflection".into());
        Event {
            key: self.key.get().map(KeyName::to_string),
            trace_id: self.trace.id(),
            ..Event::new(self.peer.actor.clone(), action)
        }
    }

    /// Returns once the event is durable.
    pub async fn record(&self, event: Event) -> Result<(), ApiError> {
        self.trace
            .waiting("audit", async { Ok(self.service.vault.audit.record(event).await?) })
            .await
    }

    /// Counts and records an error on its way to the caller.
    pub fn refuse<Reply: From<ApiError>>(&self, error: ApiError) -> Reply {
        self.service.metrics.refused(error.reason);
        self.trace.note("picnic.refusal", error.reason.short_name());
        self.service
            .vault
            .audit
            .record_failure(Event { outcome: error.reason.short_name(), ..self.event() });
        error.into()
    }

    pub async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, ApiError> {
        match self.deadline {
            None => Ok(work.await),
            Some(at) => tokio::time::timeout_at(at.into(), work)
                .await
                .map_err(|_| ApiError::deadline_exceeded()),
        }
    }

    /// For a call that needs more than its method's rule asks.
    pub fn require(&self, needed: Permission, name: &KeyName) -> Result<(), ApiError> {
        self.check(&self.peer.identity(&*self.records()?)?, needed, Some(name))
    }

    fn authorize(&self, records: &Records) -> Result<Identity, ApiError> {
        if self.method.is_some() {
            self.service.vault.store.check_lease()?;
        }
        let identity = self.peer.identity(records)?;
        let unruled = || ApiError::new(ErrorReason::PermissionDenied, "no role allows this method");
        let rule = self.rule.ok_or_else(unruled)?;
        if let Some(needed) = rule.needs {
            self.check(&identity, needed, self.key.get())?;
        }
        if !rule.while_sealed {
            records.master()?;
        }
        Ok(identity)
    }

    fn check(
        &self,
        identity: &Identity,
        needed: Permission,
        name: Option<&KeyName>,
    ) -> Result<(), ApiError> {
        if identity.may(needed, name.map(KeyName::as_str)) {
            return Ok(());
        }
        let roles: Vec<_> =
            Role::ALL.into_iter().filter(|role| role.has(needed)).map(Role::name).collect();
        let (caller, method) =
            (&self.peer.actor.identity, self.method.as_deref().unwrap_or_default());
        let place = match name {
            Some(other) if name != self.key.get() => format!(" on \"{other}\""),
            Some(_) => " on this name".to_owned(),
            None => String::new(),
        };
        let message = format!(
            "\"{caller}\" has no grant for this {method}{place}; an administrator can give it the role {} with `picnic identity grant`",
            roles.join(" or ")
        );
        Err(ApiError::new(ErrorReason::PermissionDenied, message))
    }
}
