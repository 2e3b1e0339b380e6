//! Showing requests for approval. Their text is the requester's, so all of it is escaped.

use std::iter::once;
use std::path::Path;

use picnic_client::{Approval, ApprovalState, Tally};
use picnic_x509::Digest;
use serde_json::{Value, json};

use crate::Context;
use crate::failure::Failure;
use crate::files::Input;
use crate::output::{printable, table, time};

/// The labels, or their starts, of the details that tell requests apart in a list.
const TELLING: [&str; 3] = ["file_", "name", "subject"];

pub fn show(context: &Context, approval: &Approval) -> Result<(), Failure> {
    let row = |label: &str, value: &str| [format!("{}:", printable(label)), printable(value)];
    let mut rows = vec![
        row("id", &approval.id),
        row("state", state(approval)),
        row("expires", &time(approval.expire_time)),
    ];
    for tally in &approval.tallies {
        let by = match &tally.approvers[..] {
            [] => String::new(),
            approvers => format!(", by {}", approvers.join(", ")),
        };
        rows.push(row(
            "approvals",
            &format!("{} for {}{by}", count(tally), tally.rule),
        ));
    }
    rows.extend((approval.rejected_by.iter()).map(|approver| row("rejected by", approver)));
    rows.push(row("requester", &approval.requester));
    let claims = approval.claims.iter();
    rows.extend(claims.map(|(claim, value)| row("claim", &format!("{claim}={value}"))));
    rows.push(row("action", &approval.action));
    rows.push(row("key or CA", &approval.name));
    let details = approval.details.iter();
    rows.extend(details.map(|(label, value)| row(&label.replace('_', " "), value)));
    context.output.result(&table(rows), &describe(approval))
}

pub fn show_all(context: &Context, approvals: &[Approval]) -> Result<(), Failure> {
    let heading = [
        "ID",
        "STATE",
        "APPROVALS",
        "REQUESTER",
        "ACTION",
        "KEY OR CA",
        "WHAT",
    ];
    let rows = approvals.iter().map(|approval| {
        [
            approval.id.clone(),
            state(approval).to_owned(),
            Vec::from_iter(approval.tallies.iter().map(count)).join(", "),
            approval.requester.clone(),
            approval.action.clone(),
            approval.name.clone(),
            gist(approval),
        ]
        .map(|cell| printable(&cell))
    });
    let json = json!({ "approvals": Vec::from_iter(approvals.iter().map(describe)) });
    let text = table(once(heading.map(str::to_owned)).chain(rows));
    context.output.result(&text, &json)
}

/// Fails unless the request is for a signature of this file.
pub async fn check_file(approval: &Approval, path: &Path) -> Result<(), Failure> {
    let signed = approval
        .details
        .iter()
        .find_map(|(label, value)| Some((Digest::named(label.strip_prefix("file_")?)?, value)));
    let Some((digest, expected)) = signed else {
        return Err(Failure::bad_input(
            "this request is not to sign a file, so you have not voted; see `picnic approval show`",
        ));
    };
    let found = hex::encode(Input::open(path)?.into_digest_aside(digest).await?);
    if found != *expected {
        return Err(Failure::bad_input(format!(
            "the request is for another file, so you have not voted: the {digest} of {} is {found}, \
             and not {}",
            path.display(),
            printable(expected)
        )));
    }
    Ok(())
}

/// One telling detail, and how many like it are left out.
fn gist(approval: &Approval) -> String {
    let labelled = |start: &'static str| {
        let details = approval.details.iter();
        Vec::from_iter(details.filter(|(label, _)| label.starts_with(start)))
    };
    let found = TELLING
        .into_iter()
        .map(labelled)
        .find(|all| !all.is_empty());
    match found.as_deref().unwrap_or_default() {
        [] => String::new(),
        [(_, value)] => value.clone(),
        [(_, value), more @ ..] => format!("{value} and {} more", more.len()),
    }
}

fn count(tally: &Tally) -> String {
    format!("{} of {}", tally.approvers.len(), tally.required)
}

fn state(approval: &Approval) -> &'static str {
    match approval.state {
        ApprovalState::Approved => "approved",
        ApprovalState::Rejected => "rejected",
        _ => "waiting",
    }
}

fn describe(approval: &Approval) -> Value {
    let detail = |(label, value): &(String, String)| json!({ "label": label, "value": value });
    let tally = |tally: &Tally| json!({ "rule": tally.rule, "required": tally.required, "approvers": tally.approvers });
    json!({
        "id": approval.id,
        "state": state(approval),
        "requester": approval.requester,
        "claims": approval.claims,
        "name": approval.name,
        "action": approval.action,
        "details": Vec::from_iter(approval.details.iter().map(detail)),
        "create_time": time(approval.create_time),
        "expire_time": time(approval.expire_time),
        "tallies": Vec::from_iter(approval.tallies.iter().map(tally)),
        "rejected_by": approval.rejected_by,
    })
}
