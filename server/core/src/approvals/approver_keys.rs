//! Keeping an approver's vote with the key that it has made for itself.

use picnic_store::{Draft, StoreError};

use super::rule::{ApprovalRule, ApproverKeys};
use crate::access::OwnKey;

/// Moves the vote of `approver` from the key `old` to `new`, in each rule where `old` has it.
/// Returns the rules in which another key keeps it.
pub(crate) fn follow_renewal(
    draft: &mut Draft,
    approver: &str,
    (old, new): (&str, &str),
) -> Result<Vec<String>, StoreError> {
    let names = Vec::from_iter(draft.names::<ApprovalRule>("", "").map(str::to_owned));
    let mut without_vote = Vec::new();
    for name in names {
        let Some(rule) = ApprovalRule::load(draft, &name)? else {
            continue;
        };
        let known = match rule.approvers.get(approver) {
            None => continue,
            Some(ApproverKeys::Written(keys)) => (&keys[..], None),
            Some(ApproverKeys::Own(own)) => (&[][..], Some(own)),
        };
        match OwnKey::succeeding(known, (old, new), draft.now()) {
            Some(own) => {
                let mut rule = ApprovalRule::clone(&rule);
                (rule.approvers).insert(approver.to_owned(), ApproverKeys::Own(own));
                draft.put(&name, &rule);
            }
            None => without_vote.push(name),
        }
    }
    Ok(without_vote)
}
