//! Proof that a caller may do an action. It is the only way from a call to the store.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Arc, RwLockReadGuard};

use jiff::Timestamp;
use picnic_audit::{Event, Unwritable};
use picnic_store::{Draft, Records};

use super::call::Call;
use super::identity::Identity;
use super::rule::{Action, Resource, Rule, Server};
use crate::clock_watch::WatchedTime;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::tasks::detached;
use crate::trace::end_span;

/// The detail of an audit record that names the approval which its call used.
const APPROVAL: &str = "approval";

/// Proof that a call may do the action `A` to one resource.
///
/// Only [`Call::authorize`] and [`Call::authorize_server`] make one, and each operation takes one.
pub struct Authorized<A: Action> {
    authorization: Authorization<A::Resource>,
    action: PhantomData<fn() -> A>,
}

/// An [`Authorized`] of any action on a resource of type `R`, for the steps that operations share.
#[derive(Clone)]
pub struct Authorization<R = KeyName> {
    call: Call,
    rule: Rule,
    resource: R,
    /// The proof that this one was derived from, which must go on holding too.
    first: Option<Arc<Authorization>>,
}

impl Call {
    /// Checks that the caller may do `A` to the key or CA `name`, whether or not that exists.
    ///
    /// # Errors
    /// Fails if the name is malformed, the caller is unknown or has no such grant, or the store is
    /// sealed or out of touch with its database.
    pub fn authorize<A: Action<Resource = KeyName>>(
        &self,
        name: &str,
    ) -> Result<Authorized<A>, ApiError> {
        let name = KeyName::new(name)?;
        self.set_subject(&name);
        end_span(self.start_span("policy"), Authorized::new(self, name, None))
    }

    /// Checks that the caller may do `A`, which names no key or CA.
    ///
    /// # Errors
    /// Fails as [`Call::authorize`] does.
    pub fn authorize_server<A: Action<Resource = Server>>(
        &self,
    ) -> Result<Authorized<A>, ApiError> {
        Authorized::new(self, Server, None)
    }
}

impl<A: Action> Authorized<A> {
    fn new(
        call: &Call,
        resource: A::Resource,
        first: Option<Arc<Authorization>>,
    ) -> Result<Self, ApiError> {
        let authorization = Authorization {
            call: call.clone(),
            rule: A::RULE,
            resource,
            first,
        };
        authorization.check()?;
        Ok(Self {
            authorization,
            action: PhantomData,
        })
    }
}

impl<A: Action> Clone for Authorized<A> {
    fn clone(&self) -> Self {
        Self {
            authorization: self.authorization.clone(),
            action: PhantomData,
        }
    }
}

impl<A: Action> Deref for Authorized<A> {
    type Target = Authorization<A::Resource>;

    fn deref(&self) -> &Self::Target {
        &self.authorization
    }
}

impl Authorization {
    /// Returns the name of the key or CA.
    pub fn name(&self) -> &KeyName {
        &self.resource
    }

    /// Checks that the same call may also do `A` to `name`. The new proof holds only while this one
    /// does.
    ///
    /// # Errors
    /// Fails as [`Call::authorize`] does.
    pub fn also<A: Action<Resource = KeyName>>(
        &self,
        name: &str,
    ) -> Result<Authorized<A>, ApiError> {
        Authorized::new(
            &self.call,
            KeyName::new(name)?,
            Some(Arc::new(self.clone())),
        )
    }
}

impl<R: Resource> Authorization<R> {
    pub(crate) fn call(&self) -> &Call {
        &self.call
    }

    pub(crate) fn caller(&self) -> &Arc<str> {
        self.call.caller()
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.call.vault().store.now()
    }

    /// For a decision that a wrong clock would make for good.
    pub(crate) fn watched_time(&self) -> WatchedTime {
        self.call.vault().clock.read()
    }

    /// Checks that the proof still holds.
    pub(crate) fn check(&self) -> Result<(), ApiError> {
        self.records().map(drop)
    }

    /// Checks that the proof holds in `records`, and returns the caller's identity there.
    pub(crate) fn check_in(&self, records: &Records) -> Result<Arc<Identity>, ApiError> {
        if let Some(first) = &self.first {
            first.check_in(records)?;
        }
        self.call.check(records, self.rule, self.resource.name())
    }

    /// Checks, inside a change, that the same caller may also do `A` to `name`.
    pub(crate) fn require<A: Action<Resource = KeyName>>(
        &self,
        records: &Records,
        name: &KeyName,
    ) -> Result<(), ApiError> {
        self.call.check(records, A::RULE, Some(name)).map(drop)
    }

    /// Returns the records, if the proof still holds.
    pub(crate) fn records(&self) -> Result<RwLockReadGuard<'_, Records>, ApiError> {
        let records = self.call.vault().store.read_unverified();
        self.check_in(&records)?;
        Ok(records)
    }

    /// Changes the store and records that, if the proof still holds when the change has its turn.
    pub(crate) async fn change<T: Send + 'static>(
        &self,
        plan: impl FnOnce(&mut Draft, &mut Event, &Self) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let proof = self.clone();
        detached(async move {
            let checked_plan = |draft: &mut Draft, event: &mut Event| {
                // A caller that has given up may since have asked for the opposite.
                proof.call.check_deadline()?;
                proof.check_in(draft)?;
                let approval = proof.call.unused_approval().clone();
                if let Some(use_up) = approval {
                    event.note(APPROVAL, use_up(draft)?);
                }
                plan(draft, event, &proof)
            };
            let span = proof.call.start_span("store");
            let changed = proof.call.vault().change(proof.event(), checked_plan).await;
            end_span(span, changed).inspect(|_| *proof.call.unused_approval() = None)
        })
        .await
    }

    /// Makes a change, and then reads its result. The read is not checked again: a caller whose
    /// change was made is told so, even if it has just lost its grant.
    pub(crate) async fn change_and_read<T>(
        &self,
        plan: impl FnOnce(&mut Draft, &mut Event, &Self) -> Result<(), ApiError> + Send + 'static,
        read: impl FnOnce(&Records, &Self) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        self.change(plan).await?;
        read(&self.call.vault().store.read_unverified(), self)
    }

    /// Starts an audit record of this call.
    pub(crate) fn event(&self) -> Event {
        self.call.event()
    }

    /// Reads what other replicas have changed, without waiting for the next poll.
    pub(crate) async fn catch_up(&self) -> Result<(), ApiError> {
        let store = self.call.vault().store.clone();
        if !store.is_shared() {
            return Ok(());
        }
        detached(async move { Ok(store.refresh().await?) }).await
    }

    /// Returns once the event is durable.
    pub(crate) async fn record(&self, mut event: Event) -> Result<(), ApiError> {
        if self.call.unused_approval().is_some() {
            // Boxed, to keep the futures of other calls small.
            let used = Box::pin(self.change(|_, event, _| {
                event.action = "UseApproval".into();
                Ok(event.details.get(APPROVAL).cloned())
            }));
            event.note(APPROVAL, used.await?);
        }
        let span = self.call.start_span("audit");
        end_span(
            span,
            self.call
                .vault()
                .audit
                .record_for_call(event, self.call.age())
                .await
                .map_err(ApiError::from),
        )
    }

    /// Fails if the log or the ledger has been found to lack rows. It takes no lock.
    pub(crate) fn check_rollback_alarm(&self) -> Result<(), ApiError> {
        Ok(self.call.vault().store.check_alarm()?)
    }

    /// Fails early if a record would fail.
    pub(crate) fn check_audit_writable(&self) -> Result<(), ApiError> {
        if self.call.vault().audit.is_writable() {
            Ok(())
        } else {
            Err(Unwritable.into())
        }
    }
}
