//! Reading requests, and voting on them.

use jiff::Timestamp;
use picnic_audit::Event;
use picnic_store::Records;
use serde_json::json;

use super::request::{ApprovalInfo, ApprovalState, LiveRequest, Request, id_in};
use super::rule::ApprovalRule;
use crate::access::{Action, Authorization, Authorized, Identity, Server};
use crate::actions::{ReadAudit, ViewApprovals, Vote};
use crate::error::ApiError;
use crate::pages::{Page, PageRequest};
use crate::reason::ErrorReason;

/// Lists the waiting requests that the caller may see. With `all`, it lists approved and rejected
/// ones too.
///
/// # Errors
/// Fails if the page token is malformed.
pub async fn list(
    proof: &Authorized<ViewApprovals>,
    all: bool,
    page: &PageRequest,
) -> Result<Page<ApprovalInfo>, ApiError> {
    proof.catch_up().await?;
    let records = proof.records()?;
    let caller = proof.check_in(&records)?;
    // A page's token holds the name of a record, which is no secret.
    page.fill(records.names::<Request>("", &page.cursor()?), |name| {
        let live = LiveRequest::load(&records, name, proof.now())?;
        let live = live.filter(|live| may_see(proof.caller(), &caller, &live.request));
        let wanted = live.filter(|live| all || live.state() == ApprovalState::Waiting);
        Ok(wanted.map(LiveRequest::into_info))
    })
}

/// Reads a request.
///
/// # Errors
/// Fails if it is used or has ended, or the caller may not see it.
pub async fn get(proof: &Authorized<ViewApprovals>, id: &str) -> Result<ApprovalInfo, ApiError> {
    proof.catch_up().await?;
    Ok(find(&*proof.records()?, proof, id)?.into_info())
}

/// Adds the caller's vote. A second one changes nothing.
///
/// # Errors
/// Fails if the request is used, has ended, was rejected or is the caller's own, or if the caller's
/// key has no vote.
pub async fn approve(proof: &Authorized<Vote>, id: String) -> Result<ApprovalInfo, ApiError> {
    decide(proof, id, |request, voter, votes| {
        if let Some(approver) = &request.rejected_by {
            let message = format!("\"{approver}\" has rejected this; its caller can ask again");
            return Err(ApiError::new(ErrorReason::ApprovalRejected, message));
        } else if request.requester == voter {
            let message = "nobody approves their own request; ask another approver";
            return Err(ApiError::new(ErrorReason::PermissionDenied, message));
        }
        for (rule, ballot) in &mut request.ballots {
            let vote = votes.iter().find(|(name, _)| name == rule);
            (ballot.votes).extend(vote.map(|&(_, own_since)| (voter.to_owned(), own_since)));
        }
        Ok(())
    })
    .await
}

/// Ends a request, whatever votes it has.
///
/// # Errors
/// Fails if it is used or has ended, or the caller's key has no vote.
pub async fn reject(proof: &Authorized<Vote>, id: String) -> Result<ApprovalInfo, ApiError> {
    decide(proof, id, |request, voter, _| {
        request.rejected_by.get_or_insert_with(|| voter.to_owned());
        Ok(())
    })
    .await
}

/// The rules under which a caller's key votes, each with the time since which that is its own.
type Votes = [(String, Option<Timestamp>)];

async fn decide(
    proof: &Authorized<Vote>,
    id: String,
    change: fn(&mut Request, &str, &Votes) -> Result<(), ApiError>,
) -> Result<ApprovalInfo, ApiError> {
    let decided = proof.change(move |draft, event, proof| {
        let live = find(draft, proof, &id)?;
        let votes = votes_of_caller(draft, proof, &live.request)?;
        let mut request = Request::clone(&live.request);
        change(&mut request, proof.caller(), &votes)?;
        describe(event, &live);
        draft.put(&live.record_name, &request);
        let counted = LiveRequest::count(draft, &live.record_name, request.into())?;
        Ok(counted.ok_or_else(not_found)?.into_info())
    });
    decided.await
}

/// Fails if the caller has none.
fn votes_of_caller(
    records: &Records,
    proof: &Authorization<Server>,
    request: &Request,
) -> Result<Box<Votes>, ApiError> {
    let caller = proof.caller();
    let key = proof.call().principal().key_fingerprint();
    let mut votes = Vec::new();
    let mut problem = format!(
        "\"{caller}\" is not among the approvers of this rule; after a grant, an administrator \
         must run `picnic approval require` again, which needs approvals"
    );
    for name in request.ballots.keys() {
        let rule = ApprovalRule::load(records, name)?.ok_or_else(not_found)?;
        match rule.keys_of(records, name, caller)? {
            Some(keys) if (key.as_ref()).is_some_and(|key| keys.fingerprints().contains(key)) => {
                votes.push((name.clone(), keys.own_since()));
            }
            Some(_) => {
                problem = format!(
                    "another key of \"{caller}\" has its vote for \"{name}\"; use that profile, or \
                     have an administrator set the rule again with --new-key {caller}"
                );
            }
            None => (),
        }
    }
    if votes.is_empty() {
        return Err(ApiError::new(ErrorReason::PermissionDenied, problem));
    }
    Ok(votes.into())
}

fn find(
    records: &Records,
    proof: &Authorization<Server>,
    id: &str,
) -> Result<LiveRequest, ApiError> {
    let caller = proof.check_in(records)?;
    let mut names = records.names::<Request>("", "");
    let name = names.find(|name| id_in(name).eq_ignore_ascii_case(id.trim()));
    let live = LiveRequest::load(records, name.ok_or_else(not_found)?, proof.now())?;
    live.filter(|live| may_see(proof.caller(), &caller, &live.request))
        .ok_or_else(not_found)
}

fn may_see(name: &str, caller: &Identity, request: &Request) -> bool {
    request.requester == name
        || caller.may(ReadAudit::RULE, None)
        || (request.ballots.keys()).any(|rule| caller.may(Vote::RULE, Some(rule)))
}

fn not_found() -> ApiError {
    let message = "you can see no request with this ID; it may have been used, have expired, or \
                   have ended with a change of its rule. See `picnic approval list`";
    ApiError::new(ErrorReason::ApprovalNotFound, message)
}

fn describe(event: &mut Event, live: &LiveRequest) {
    event.key = Some(live.request.subject.clone());
    event.note("approval", json!({ "id": live.id() }));
    event.note("requester", &live.request.requester);
    event.note("requested", &live.request.details.action);
}
