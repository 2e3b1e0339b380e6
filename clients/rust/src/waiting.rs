//! Waiting for approvers.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use picnic_proto::v1;

use crate::replies::time;
use crate::retry::Safety;
use crate::{Client, Error, ErrorKind};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// What hears of each request that a call starts to wait for.
#[derive(Clone)]
pub(crate) struct OnWait(Arc<dyn Fn(&str) + Send + Sync>);

impl fmt::Debug for OnWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OnWait")
    }
}

impl Client {
    /// Has a call that needs approval wait for it, and then be sent again. `on_wait` gets the ID of
    /// each request. The wait has no deadline but the request's expiry, and outlasts a restart of
    /// the server. It fails with the reason `APPROVAL_REJECTED` or `APPROVAL_NOT_FOUND`. The items
    /// of a batch do not wait.
    #[must_use]
    pub fn waiting_for_approval(self, on_wait: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            on_wait: Some(OnWait(Arc::new(on_wait))),
            ..self
        }
    }

    /// Returns once the call that failed with `error` is approved, or else fails.
    pub(crate) async fn wait_after(&self, error: Error) -> Result<(), Error> {
        let (Some(id), Some(OnWait(on_wait))) = (error.approval_id(), &self.on_wait) else {
            return Err(error);
        };
        on_wait(id);
        let mut expires = None;
        loop {
            let request = v1::GetApprovalRequest { id: id.into() };
            let send = |request| async move { self.approvals().get_approval(request).await };
            match self.attempts(Safety::Repeatable, request, &send).await {
                Ok(reply) => {
                    let approval = reply.approval.ok_or_else(Error::malformed_reply)?;
                    match approval.state() {
                        v1::ApprovalState::Waiting => expires = approval.expire_time,
                        v1::ApprovalState::Rejected => {
                            return Err(Error::rejected(id, &approval.rejected_by));
                        }
                        _ => return Ok(()),
                    }
                }
                Err(error) if error.kind() == ErrorKind::NotFound => return Err(Error::ended(id)),
                Err(error) if is_passing(&error) && is_ahead(expires) => (),
                Err(error) => return Err(error),
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

fn is_passing(error: &Error) -> bool {
    use ErrorKind::{DeadlineExceeded, Overloaded, Unavailable};
    matches!(error.kind(), DeadlineExceeded | Overloaded | Unavailable)
}

fn is_ahead(expires: Option<prost_types::Timestamp>) -> bool {
    time(expires).is_ok_and(|time| time.elapsed().is_err())
}
