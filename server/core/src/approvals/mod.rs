//! Calls that wait for approvers. `docs/approvals.md` describes what users see.
//!
//! A rule names its approvers together with their keys, so that nothing an administrator can do to
//! an identity gives a vote. A guarded operation describes itself to the gate, which
//! opens a request the first time. Once that has its votes, the same call passes, and uses the
//! request up in the store before it takes effect.

mod approver_keys;
mod details;
mod gate;
mod guard;
mod limits;
mod request;
mod rule;
mod rule_changes;
mod rule_info;
mod upkeep;
mod votes;

pub use request::{ApprovalInfo, ApprovalState, Tally};
pub use rule::Operation;
pub use rule_changes::{RuleSpec, set_rule};
pub use rule_info::{ApproverInfo, RuleInfo, Standing, list_rules};
pub use upkeep::{count_waiting, remove_ended};
pub use votes::{approve, get, list, reject};

pub(crate) use approver_keys::follow_renewal;
pub(crate) use details::Details;
pub(crate) use gate::{Cleared, require, require_lazily};
pub(crate) use guard::{Guard, guarded_by};
pub(crate) use request::Request;
pub(crate) use rule::ApprovalRule;
pub(crate) use rule_changes::lift_rule;
