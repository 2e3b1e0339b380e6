//! The gate that every guarded operation passes.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;

use jiff::SignedDuration;
use picnic_audit::{Event, sha256};
use picnic_store::{Draft, Records};
use serde_json::json;

use super::details::Details;
use super::guard::{Guard, Rules, rules_for};
use super::limits::make_room;
use super::request::{ApprovalState, Ballot, LiveRequest, Request};
use crate::access::{Authorization, TrustRule};
use crate::error::ApiError;
use crate::reason::ErrorReason;

/// Sixteen times the most that a certificate's names can take.
const MAX_DETAILS_BYTES: usize = 1 << 20;
/// The audit log has only the start of a long description, and the digest of all of it.
const MAX_LOGGED_ENTRIES: usize = 24;
const MAX_LOGGED_CHARS: usize = 300;

/// Proof that a call has passed the gate, for the code that signs certificates.
#[derive(Clone, Copy)]
pub(crate) struct Cleared(());

/// Lets a call go on if no rule applies to it, or its request is approved. The call's first change
/// or audit record then uses that approval up. Otherwise this opens a request, and fails.
pub(crate) async fn require(
    proof: &Authorization,
    guards: impl Into<Vec<Guard>>,
    details: Details,
) -> Result<Cleared, ApiError> {
    require_lazily(proof, guards, || ready(Ok(details))).await
}

/// As [`require`], for calls that must not pay for a description unless a rule applies.
pub(crate) async fn require_lazily<Described: Future<Output = Result<Details, ApiError>>>(
    proof: &Authorization,
    guards: impl Into<Vec<Guard>>,
    describe: impl FnOnce() -> Described,
) -> Result<Cleared, ApiError> {
    let guards = guards.into();
    let (rules, revision) = look_up(proof, &guards)?;
    if rules.is_empty() {
        hold_to(proof, guards, &rules, revision);
    } else {
        // Boxed, to keep the futures of unguarded calls small.
        Box::pin(async { pass(proof, guards, describe().await?).await }).await?;
    }
    Ok(Cleared(()))
}

async fn pass(proof: &Authorization, guards: Vec<Guard>, details: Details) -> Result<(), ApiError> {
    if details.text_bytes() > MAX_DETAILS_BYTES {
        return Err(ApiError::invalid(format!(
            "approvers would have to read over {MAX_DETAILS_BYTES} bytes; ask for less at once"
        )));
    }
    // The last vote may have just reached another replica.
    proof.catch_up().await?;
    let (rules, revision) = look_up(proof, &guards)?;
    hold_to(proof, guards, &rules, revision);
    if rules.is_empty() {
        return Ok(());
    }
    let new = new_request(proof, &rules, with_trust_rule(proof, details)?);
    let prefix = name_prefix(proof, &new);
    let found = LiveRequest::usable(&*proof.records()?, &prefix, proof.now())?;
    match found {
        Some(live) if live.state() == ApprovalState::Approved => {
            use_up_with_call(proof, live.record_name);
            Ok(())
        }
        Some(live) => Err(must_wait(&*proof.records()?, &live, "")),
        None => Err(open(proof, prefix, new).await?),
    }
}

/// Returns the rules that apply, and the store's revision at that moment.
fn look_up(proof: &Authorization, guards: &[Guard]) -> Result<(Rules, i64), ApiError> {
    let records = proof.records()?;
    Ok((rules_for(&records, guards)?, records.revision()))
}

/// A rule that comes, or changes, while the call waits for a worker stops it.
fn hold_to(proof: &Authorization, guards: Vec<Guard>, rules: &Rules, revision: i64) {
    let expected = generations(rules);
    proof.call().only_while(move |records, _| {
        if records.revision() == revision || generations(&rules_for(records, &guards)?) == expected
        {
            return Ok(());
        }
        let message = "an approval rule has just changed, so nothing was done; send the call again";
        Err(ApiError::new(ErrorReason::ApprovalRequired, message))
    });
}

fn generations(rules: &Rules) -> BTreeMap<String, u64> {
    let generations = (rules.iter()).map(|(name, rule)| (name.clone(), rule.generation));
    generations.collect()
}

/// The store takes one change at a time, on all replicas, so only one call can remove the request.
fn use_up_with_call(proof: &Authorization, name: String) {
    proof.call().owe(Arc::new(move |draft: &mut Draft| {
        let live = LiveRequest::load(draft, &name, draft.now())?;
        let Some(live) = live.filter(|live| live.state() == ApprovalState::Approved) else {
            let message = "the approval has just been used by another call, or has ended; send \
                           the call again to ask anew";
            return Err(ApiError::new(ErrorReason::ApprovalRequired, message));
        };
        draft.remove::<Request>(&name);
        Ok(json!({ "id": live.id(), "approvers": live.approvers() }))
    }));
}

/// An administrator can add a trust rule under which any claims are believed. So approvers see which
/// rule vouches for them, and an approval is only for callers under that one.
fn with_trust_rule(proof: &Authorization, details: Details) -> Result<Details, ApiError> {
    let Some(login) = proof.call().principal().login() else {
        return Ok(details);
    };
    let rule = TrustRule::load(&*proof.records()?, &login.rule)?;
    let described = |rule: Arc<TrustRule>| format!("{}, added {:.0}", login.rule, rule.created);
    Ok(details.with_each("trust_rule", rule.map(described)))
}

fn new_request(proof: &Authorization, rules: &Rules, details: Details) -> Request {
    let life = rules.values().map(|rule| rule.life_seconds).min();
    let ballots = generations(rules).into_iter().map(|(name, generation)| {
        let votes = BTreeMap::new();
        (name, Ballot { generation, votes })
    });
    let login = proof.call().principal().login();
    let created = proof.now();
    Request {
        requester: proof.caller().to_string(),
        claims: login.map(|login| login.claims.clone()).unwrap_or_default(),
        subject: proof.name().to_string(),
        details,
        created,
        expires: created + SignedDuration::from_secs(life.unwrap_or(0).into()),
        ballots: ballots.collect(),
        rejected_by: None,
    }
}

/// The claims are left out, so that a job which is run again finds its approval.
fn name_prefix(proof: &Authorization, new: &Request) -> String {
    let covered = json!([new.requester, new.subject, new.details, new.ballots]);
    let fingerprint = sha256(covered.to_string().as_bytes());
    format!("{}/{fingerprint}/", proof.caller())
}

/// Stores a request in place of any earlier one for the same call. Returns what to tell the caller.
async fn open(proof: &Authorization, prefix: String, new: Request) -> Result<ApiError, ApiError> {
    let id = format!("{:016x}", getrandom::u64().map_err(ApiError::internal)?);
    let change = proof.change(move |draft, event, proof| {
        if let Some(twin) = LiveRequest::usable(draft, &prefix, draft.now())? {
            return Err(must_wait(draft, &twin, ""));
        }
        let mut history = String::new();
        let earlier = draft
            .names::<Request>(&prefix, "")
            .next()
            .map(str::to_owned);
        if let Some(name) = earlier {
            if let Some(approver) = draft.require::<Request>(&name)?.rejected_by {
                history = format!("\"{approver}\" rejected this before, and now ");
            }
            draft.remove::<Request>(&name);
        }
        make_room(draft, proof.caller())?;
        describe(event, &id, &new);
        let name = prefix + &id;
        draft.put(&name, &new);
        let live = LiveRequest::count(draft, &name, new.into())?;
        let live = live.ok_or_else(|| ApiError::internal("a new request has no rule"))?;
        Ok(must_wait(draft, &live, &history))
    });
    change.await
}

fn describe(event: &mut Event, id: &str, new: &Request) {
    let short = |(label, value): &(String, String)| {
        json!([
            label,
            String::from_iter(value.chars().take(MAX_LOGGED_CHARS))
        ])
    };
    let entries = new.details.entries.iter().take(MAX_LOGGED_ENTRIES);
    let whole = json!(new.details).to_string();
    event.action = "RequestApproval".into();
    event.note("approval", json!({ "id": id }));
    event.note("requested", &new.details.action);
    event.note("details", Vec::from_iter(entries.map(short)));
    event.note("details_sha256", sha256(whole.as_bytes()));
    event.note("expires", new.expires);
}

fn must_wait(records: &Records, live: &LiveRequest, history: &str) -> ApiError {
    let needs = live.tallies.iter().map(|tally| {
        let (have, required) = (tally.approvers.len(), tally.required);
        format!("{have} of {required} approvals for \"{}\"", tally.rule)
    });
    let (id, needs) = (live.id(), Vec::from_iter(needs).join(" and "));
    let warning = match live.can_pass(records) {
        Ok(true) => "",
        Ok(false) => {
            "too few approvers can vote on this, and only `picnicd approval remove` on the host lifts a rule without them; "
        }
        Err(error) => return error.into(),
    };
    let message = format!(
        "{warning}{history}request {id} has {needs}; have approvers run `picnic approval approve {id}`, \
         and send the same call again before {:.0}",
        live.request.expires
    );
    ApiError {
        approval_id: Some(id.to_owned()),
        ..ApiError::new(ErrorReason::ApprovalRequired, message)
    }
}
