//! Which rules apply to a call.

use std::collections::BTreeMap;
use std::sync::Arc;

use picnic_store::{Record, RecordKind, Records, StoreError};
use serde::{Deserialize, Serialize};

use super::rule::{ApprovalRule, Operation};
use crate::names::KeyName;

/// The operations, any one of which makes a rule apply to a kind of call. A rule also covers the
/// calls that would get around it.
pub(crate) mod guarded_by {
    use super::Operation::{self, *};

    /// Any message could be the body of a certificate, and a certificate is a signature.
    pub const SIGNING: &[Operation] = &[Sign, Issue];
    /// Whoever has the secret can sign.
    pub const EXPORTING: &[Operation] = &[Sign, Issue, Export];
    pub const DESTROYING: &[Operation] = &[Destroy];
    pub const MANAGING: &[Operation] = &[Manage];
    /// For certifying a CA, and for bringing in a secret that is known outside.
    pub const SIGNING_OR_MANAGING: &[Operation] = &[Sign, Issue, Manage];
    pub const ANY_RULE: &[Operation] = Operation::ALL;
}

/// Rules by their names.
pub(super) type Rules = BTreeMap<String, Arc<ApprovalRule>>;

/// Something that a call does to one key or CA.
pub(crate) struct Guard {
    name: KeyName,
    reach: Reach,
    operations: &'static [Operation],
}

enum Reach {
    NameAlone,
    KeyAndItsCas,
    CaAndItsKey,
}

impl Guard {
    pub fn key(name: &KeyName, operations: &'static [Operation]) -> Self {
        Self::new(name, Reach::KeyAndItsCas, operations)
    }

    pub fn ca(name: &KeyName, operations: &'static [Operation]) -> Self {
        Self::new(name, Reach::CaAndItsKey, operations)
    }

    /// For the rule itself, or for a key that is known to be no CA's.
    pub fn name_alone(name: &KeyName, operations: &'static [Operation]) -> Self {
        Self::new(name, Reach::NameAlone, operations)
    }

    fn new(name: &KeyName, reach: Reach, operations: &'static [Operation]) -> Self {
        Self {
            name: name.clone(),
            reach,
            operations,
        }
    }

    pub fn has_rule(&self, records: &Records) -> Result<bool, StoreError> {
        Ok(!rules_for(records, std::slice::from_ref(self))?.is_empty())
    }

    fn related_names(&self, records: &Records) -> Result<Vec<String>, StoreError> {
        let name = self.name.as_str();
        let has_no_rules = || records.names::<ApprovalRule>("", "").next().is_none();
        if matches!(self.reach, Reach::NameAlone) || has_no_rules() {
            return Ok(Vec::new());
        }
        let KeysOfCas(keys) = &*records.derived(|| KeysOfCas::build(records))?;
        Ok(match self.reach {
            Reach::CaAndItsKey => keys.get(name).cloned().into_iter().collect(),
            _ => (keys.iter().filter(|(_, key)| *key == name))
                .map(|(ca, _)| ca.clone())
                .collect(),
        })
    }
}

/// Returns the rules that a call must satisfy, each by itself.
pub(super) fn rules_for(records: &Records, guards: &[Guard]) -> Result<Rules, StoreError> {
    let mut rules = Rules::new();
    for guard in guards {
        let related = guard.related_names(records)?;
        for name in (related.iter().map(String::as_str)).chain([guard.name.as_str()]) {
            if let Some(rule) = ApprovalRule::load(records, name)?
                && (guard.operations.iter()).any(|one| rule.operations.contains(one))
            {
                rules.insert(name.to_owned(), rule);
            }
        }
    }
    Ok(rules)
}

/// The name of each CA's key, by the CA's name.
struct KeysOfCas(BTreeMap<String, String>);

/// As much of a CA's record as rules need. The CAs depend on this module, and not it on them.
#[derive(Serialize, Deserialize)]
struct CaView {
    key: Option<KeyView>,
}

#[derive(Serialize, Deserialize)]
struct KeyView {
    name: String,
}

impl Record for CaView {
    const KIND: RecordKind = RecordKind::Ca;
}

impl KeysOfCas {
    fn build(records: &Records) -> Result<Self, StoreError> {
        let mut keys = BTreeMap::new();
        for ca in records.names::<CaView>("", "") {
            let CaView { key } = records.require(ca)?;
            keys.extend(key.map(|key| (ca.to_owned(), key.name)));
        }
        Ok(Self(keys))
    }
}
