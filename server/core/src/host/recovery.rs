//! Getting back into a key or a CA whose approvers are lost.

use anyhow::Result;
use picnic_audit::Event;
use picnic_store::Draft;

use crate::approvals::lift_rule;

/// Lifts the approval rule of a key or a CA, with no approvals.
///
/// # Errors
/// Fails if `name` has no rule.
pub fn remove_approval_rule(draft: &mut Draft, event: &mut Event, name: &str) -> Result<()> {
    Ok(lift_rule(draft, event, name)?)
}
