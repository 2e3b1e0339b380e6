//! The calls that read requests for approval, and vote on them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use picnic_proto::v1;

use crate::replies::{present, time};
use crate::retry::rpc;
use crate::{Client, Error};

/// One exact call of one caller, which waits for approvers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Approval {
    /// Its ID.
    pub id: String,
    /// Where it stands.
    pub state: ApprovalState,
    /// The caller whose call it covers.
    pub requester: String,
    /// The claims of the job that first asked, if it had logged in.
    pub claims: BTreeMap<String, String>,
    /// The key or CA that the call names.
    pub name: String,
    /// What the call does, such as `sign`.
    pub action: String,
    /// Labels and values for all else that it covers. The values are the requester's text.
    pub details: Vec<(String, String)>,
    /// When it was opened.
    pub create_time: SystemTime,
    /// When it ends, with whatever votes it has.
    pub expire_time: SystemTime,
    /// The votes under each rule that applies. Every one must have enough.
    pub tallies: Vec<Tally>,
    /// Who has rejected it.
    pub rejected_by: Option<String>,
}

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ApprovalState {
    /// It lacks votes.
    Waiting,
    /// The same call will now succeed, once.
    Approved,
    /// An approver has refused it.
    Rejected,
}

/// The votes that count under one rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// The rule's name.
    pub rule: String,
    /// How many it needs.
    pub required: u32,
    /// Who has approved.
    pub approvers: Vec<String>,
}

impl Approval {
    fn new(reply: Option<v1::Approval>) -> Result<Self, Error> {
        let reply = reply.ok_or_else(Error::malformed_reply)?;
        let state = match reply.state() {
            v1::ApprovalState::Waiting => ApprovalState::Waiting,
            v1::ApprovalState::Approved => ApprovalState::Approved,
            v1::ApprovalState::Rejected => ApprovalState::Rejected,
            v1::ApprovalState::Unspecified => return Err(Error::malformed_reply()),
        };
        let tally = |tally: v1::ApprovalTally| Tally {
            rule: tally.rule,
            required: tally.required,
            approvers: tally.approvers,
        };
        Ok(Self {
            id: reply.id,
            state,
            requester: reply.requester,
            claims: reply.claims.into_iter().collect(),
            name: reply.name,
            action: reply.action,
            details: (reply.details.into_iter().map(|one| (one.label, one.value))).collect(),
            create_time: time(reply.create_time)?,
            expire_time: time(reply.expire_time)?,
            tallies: reply.tallies.into_iter().map(tally).collect(),
            rejected_by: present(reply.rejected_by),
        })
    }
}

impl Client {
    /// Describes the waiting requests that the caller may see, oldest first. With `all`, it has
    /// approved and rejected ones too.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn list_approvals(&self, all: bool) -> Result<Vec<Approval>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListApprovalsRequest {
                page_size: 0,
                page_token,
                all,
            };
            let page = rpc!(self.approvals.list_approvals, Repeatable, request).await?;
            Ok((page.approvals, page.next_page_token))
        });
        let approvals = pages.await?.into_iter().map(Some).map(Approval::new);
        let mut approvals = approvals.collect::<Result<Vec<_>, _>>()?;
        approvals.sort_by_key(|approval| approval.create_time);
        Ok(approvals)
    }

    /// Describes a request.
    ///
    /// # Errors
    /// Fails if it is used or has ended, or the caller may not see it.
    pub async fn get_approval(&self, id: &str) -> Result<Approval, Error> {
        let request = v1::GetApprovalRequest { id: id.into() };
        Approval::new(
            rpc!(self.approvals.get_approval, Repeatable, request)
                .await?
                .approval,
        )
    }

    /// Votes for a request.
    ///
    /// # Errors
    /// Fails if it is used, has ended, was rejected or is the caller's own, or if the caller's key
    /// has no vote.
    pub async fn approve(&self, id: &str) -> Result<Approval, Error> {
        let request = v1::ApproveRequest { id: id.into() };
        Approval::new(
            rpc!(self.approvals.approve, Repeatable, request)
                .await?
                .approval,
        )
    }

    /// Ends a request, whatever votes it has.
    ///
    /// # Errors
    /// Fails if it is used or has ended, or the caller's key has no vote.
    pub async fn reject(&self, id: &str) -> Result<Approval, Error> {
        let request = v1::RejectRequest { id: id.into() };
        Approval::new(
            rpc!(self.approvals.reject, Repeatable, request)
                .await?
                .approval,
        )
    }
}
