//! Showing approval rules.

use picnic_client::{ApprovalRule, Approver};
use serde_json::{Value, json};

use crate::Context;
use crate::failure::Failure;
use crate::output::{fields, period, time};

/// Enough of a key's SHA-256 to compare by eye. The JSON has all of it.
const SHOWN_DIGITS: usize = 32;

pub fn show_changed(context: &Context, rule: &ApprovalRule) -> Result<(), Failure> {
    let written = (rule.approvers.iter()).filter(|one| one.standing == "written-key");
    let written = Vec::from_iter(written.map(|one| one.name.as_str()));
    if !written.is_empty() {
        context.output.warn(&format!(
            "whoever wrote an approver's profile can vote with it, until that approver runs `picnic \
             identity renew --self`; not renewed yet: {}",
            written.join(", ")
        ));
    }
    context.output.result(&text(rule), &describe(rule))
}

pub fn show_all(context: &Context, rules: &[ApprovalRule]) -> Result<(), Failure> {
    let text = match rules {
        [] => "There are no approval rules.".to_owned(),
        _ => Vec::from_iter(rules.iter().map(text)).join("\n\n"),
    };
    let json = json!({ "rules": Vec::from_iter(rules.iter().map(describe)) });
    context.output.result(&text, &json)
}

fn text(rule: &ApprovalRule) -> String {
    if rule.approvals == 0 {
        return format!("\"{}\" needs no approvals now.", rule.name);
    }
    let terms = [
        ("name", rule.name.clone()),
        ("approvals", rule.approvals.to_string()),
        ("for", rule.operations.join(", ")),
        ("expires after", period(rule.expires_after)),
    ];
    let approvers = rule.approvers.iter().map(|one| ("approver", standing(one)));
    let own = rule.has_callers_key.map(|votes| match votes {
        true => ("your vote", "is with this profile".to_owned()),
        false => (
            "your vote",
            "IS WITH ANOTHER KEY, not this profile's".to_owned(),
        ),
    });
    fields(terms.into_iter().chain(approvers).chain(own))
}

fn standing(approver: &Approver) -> String {
    let keys = (approver.key_sha256.iter()).map(|key| format!("{key:.SHOWN_DIGITS$}"));
    let keys = Vec::from_iter(keys).join(" or ");
    let how = match (approver.standing.as_str(), approver.own_key_time) {
        ("own-key", Some(since)) => format!("its own key since {} ({keys})", time(since)),
        ("written-key", _) => format!("NOT RENEWED, a key that an administrator wrote ({keys})"),
        ("not-in-rule", _) => "no vote, until the rule is set again".to_owned(),
        ("lost-role", _) => "no vote, as it is revoked or has lost the role".to_owned(),
        (other, _) => other.to_owned(),
    };
    format!("{}: {how}", approver.name)
}

fn describe(rule: &ApprovalRule) -> Value {
    let approver = |one: &Approver| {
        json!({
            "name": one.name,
            "standing": one.standing,
            "key_sha256": one.key_sha256,
            "own_key_time": one.own_key_time.map(time),
        })
    };
    json!({
        "name": rule.name,
        "approvals": rule.approvals,
        "has_callers_key": rule.has_callers_key,
        "operations": rule.operations,
        "expires_after_seconds": rule.expires_after.as_secs(),
        "approvers": Vec::from_iter(rule.approvers.iter().map(approver)),
    })
}
