//! Setting, changing and lifting rules. A change that could let more through needs the approvals of
//! the rule as it is.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use picnic_audit::Event;
use picnic_store::{Draft, RecordKind, Records};

use super::details::Details;
use super::gate::require;
use super::guard::{Guard, guarded_by};
use super::rule::{ApprovalRule, ApproverKeys, Operation, is_approver};
use super::rule_info::RuleInfo;
use crate::access::{Authorized, Identity};
use crate::actions::SetApprovalRule;
use crate::error::ApiError;
use crate::names::{KeyName, quoted};
use crate::reason::ErrorReason;

const MAX_APPROVERS: usize = 64;
const DEFAULT_LIFE_SECONDS: u32 = 24 * 3600;
const MAX_LIFE_SECONDS: u32 = 30 * 24 * 3600;

/// What a rule is to be. Its approvers are those who have that role on its name now.
#[derive(Default)]
pub struct RuleSpec {
    /// How many must approve. Zero lifts the rule.
    pub count: u32,
    /// What they must approve. None means all.
    pub operations: BTreeSet<Operation>,
    /// How long a request lasts, by default as before, and at first a day.
    pub life: Option<SignedDuration>,
    /// Approvers who are to vote with their newest key, in place of the one that the rule has.
    pub new_keys: BTreeSet<String>,
}

/// A rule as it is, and as a change would leave it.
struct Change {
    old: ApprovalRule,
    new: ApprovalRule,
}

/// Sets or lifts the rule of a key or a CA.
///
/// # Errors
/// Fails if nothing has this name, there are too few or too many approvers, the life is out of range,
/// or the change waits for approval.
pub async fn set_rule(
    proof: &Authorized<SetApprovalRule>,
    spec: RuleSpec,
) -> Result<RuleInfo, ApiError> {
    proof.catch_up().await?;
    let to_approve = Change::plan(&*proof.records()?, proof.name(), &spec)?.to_approve();
    if let Some(details) = to_approve.clone() {
        let guard = Guard::name_alone(proof.name(), guarded_by::ANY_RULE);
        require(proof, [guard], details).await?;
    }
    let change = proof.change(move |draft, event, proof| {
        let change = Change::plan(draft, proof.name(), &spec)?;
        if change.to_approve() != to_approve {
            let message = "the rule or its approvers have just changed, so nothing was done; send \
                           the call again";
            return Err(ApiError::new(ErrorReason::ApprovalRequired, message));
        }
        change.store(draft, event, proof.name())
    });
    change.await
}

/// Lifts a rule without approvals, for whoever can unseal the store.
pub(crate) fn lift_rule(draft: &mut Draft, event: &mut Event, name: &str) -> Result<(), ApiError> {
    let name = KeyName::new(name)?;
    event.key = Some(name.to_string());
    let change = Change::plan(draft, &name, &RuleSpec::default())?;
    change.store(draft, event, &name).map(drop)
}

impl Change {
    fn plan(records: &Records, name: &KeyName, spec: &RuleSpec) -> Result<Self, ApiError> {
        let old: ApprovalRule = records.get(name.as_str())?.unwrap_or_default();
        let mut new = ApprovalRule {
            generation: old.generation,
            ..ApprovalRule::default()
        };
        if spec.count > 0 {
            require_key_or_ca(records, name)?;
            new.count = spec.count;
            new.operations = match spec.operations.is_empty() {
                true => Operation::ALL.iter().copied().collect(),
                false => spec.operations.clone(),
            };
            new.life_seconds = life_seconds(spec.life, &old)?;
            new.approvers = approvers(records, name, spec, &old)?;
        } else if old.count == 0 {
            return Err(ApiError::invalid(format!(
                "\"{name}\" has no approval rule; see `picnic approval rules`"
            )));
        }
        Ok(Self { old, new })
    }

    /// Returns what approvers must agree to, or `None` if the change lets nothing more through.
    fn to_approve(&self) -> Option<Details> {
        let Self { old, new } = self;
        let is_kept = |name: &String, keys: &ApproverKeys| old.approvers.get(name) == Some(keys);
        let is_as_strict = new.count >= old.count
            && new.operations.is_superset(&old.operations)
            && new.life_seconds <= old.life_seconds
            && new.approvers.iter().all(|(name, keys)| is_kept(name, keys));
        if old.count == 0 || is_as_strict {
            return None;
        } else if new.count == 0 {
            return Some(Details::of("remove-rule"));
        }
        let life = SignedDuration::from_secs(new.life_seconds.into());
        let mut details = Details::of("change-rule")
            .with(
                "required",
                format_args!("{}, in place of {}", new.count, old.count),
            )
            .with_each("for", new.operations.iter().map(|one| one.name()))
            .with_each(
                "no_longer_for",
                old.operations
                    .difference(&new.operations)
                    .map(|one| one.name()),
            )
            .with("expires_after", format_args!("{life:#}"));
        for (name, keys) in &new.approvers {
            let maker = match keys {
                ApproverKeys::Written(_) => "written by an administrator",
                ApproverKeys::Own(_) => "from a renewal",
            };
            let described = |key| format!("{name}, with the key {key}, {maker}");
            details = match is_kept(name, keys) {
                true => details.with("approver", name),
                false => {
                    details.with_each("new_approver", keys.fingerprints().iter().map(described))
                }
            };
        }
        Some(details)
    }

    fn store(
        self,
        draft: &mut Draft,
        event: &mut Event,
        name: &KeyName,
    ) -> Result<RuleInfo, ApiError> {
        let Self { old, mut new } = self;
        // A script that sets the same rule again must not end the requests that wait.
        new.generation += u64::from(new != old);
        event.note("approvals", new.count);
        event.note("for", &new.operations);
        event.note("life_seconds", new.life_seconds);
        event.note("approvers", &new.approvers);
        draft.put(name.as_str(), &new);
        RuleInfo::new(draft, name.as_str(), &new)
    }
}

/// A rule on a misspelt name would guard nothing.
fn require_key_or_ca(records: &Records, name: &KeyName) -> Result<(), ApiError> {
    let has = |kind: RecordKind| records.row(&format!("{}/{name}", kind.name())).is_some();
    if has(RecordKind::Key) || has(RecordKind::Ca) {
        return Ok(());
    }
    let message = format!("no key or CA is named \"{name}\"; create it first");
    Err(ApiError::new(ErrorReason::KeyNotFound, message))
}

fn life_seconds(life: Option<SignedDuration>, old: &ApprovalRule) -> Result<u32, ApiError> {
    let seconds = match life {
        Some(life) => life.as_secs().try_into().ok(),
        None if old.count > 0 => Some(old.life_seconds),
        None => Some(DEFAULT_LIFE_SECONDS),
    };
    (seconds.filter(|seconds| (1..=MAX_LIFE_SECONDS).contains(seconds)))
        .ok_or_else(|| ApiError::invalid("a request for approval lasts from a second to 30 days"))
}

fn approvers(
    records: &Records,
    name: &KeyName,
    spec: &RuleSpec,
    old: &ApprovalRule,
) -> Result<BTreeMap<String, ApproverKeys>, ApiError> {
    let mut approvers = BTreeMap::new();
    for approver in records.names::<Identity>("", "") {
        let identity = Identity::load(records, approver)?;
        let Some(identity) = identity.filter(|one| is_approver(one, name.as_str())) else {
            continue;
        };
        let own = identity.own_key.clone().map(ApproverKeys::Own);
        let written = &identity.written_keys;
        let keys = if spec.new_keys.contains(approver) {
            let newest = written.first().map(|key| vec![key.clone()]);
            newest.map(ApproverKeys::Written).or(own)
        } else {
            let written = (!written.is_empty()).then(|| ApproverKeys::Written(written.clone()));
            old.approvers.get(approver).cloned().or(own).or(written)
        };
        approvers.extend(keys.map(|keys| (approver.to_owned(), keys)));
    }
    let found = approvers.len();
    let problem = if let Some(stranger) =
        (spec.new_keys.iter()).find(|one| !approvers.contains_key(*one))
    {
        format!(
            "{} is not an approver of \"{name}\" with a profile; see `picnic identity show`",
            quoted(stranger)
        )
    } else if found < spec.count as usize {
        format!(
            "\"{name}\" has {found} approvers, too few for {} approvals. First give each the role, \
             as in `picnic identity create NAME --role approver --keys {name} --out FILE`. One \
             whose profile is from an earlier release or another CA counts only once it has one \
             from `picnic identity renew`",
            spec.count
        )
    } else if found > MAX_APPROVERS {
        format!("a rule has at most {MAX_APPROVERS} approvers; take the role back from some")
    } else {
        return Ok(approvers);
    };
    Err(ApiError::invalid(problem))
}
