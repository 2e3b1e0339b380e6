//! What a change does to the power of CAs over each other.
//!
//! One certificate can move many CAs, because chains follow their issuers'. So no rule foresees what
//! a change will do. Every chain is compared instead, before the change and after it.

use std::collections::BTreeSet;

use picnic_store::{Records, StoreError};
use picnic_x509::MAX_CHAIN;

use super::chain::{Chain, has_key, issuances, load_chain};
use super::records::Settings;

/// The fingerprints of keys that certify each other. They are the same wherever a chain enters the
/// circle, and after a renewal.
type Circle = BTreeSet<String>;

/// An issuer here can revoke a certificate in some CA's chain, or has revoked it.
#[derive(PartialEq)]
struct Power {
    issuer: String,
    issuer_has_key: bool,
    /// The fingerprint of the certified key, which a renewal does not change.
    subject_key: String,
}

/// Returns the issuers that lose a power over a CA with a key, or over `changed`.
///
/// An issuer may let its child go without asking the CAs above it. In `root > middle > web`, moving
/// `web` away returns only `middle`, as long as `root` can still revoke `middle`. In a circle
/// `middle` may itself descend from `web`, so there `root` is returned too.
pub(crate) fn displaced_issuers(
    before: &Records,
    after: &Records,
    changed: Option<&str>,
) -> Result<BTreeSet<String>, StoreError> {
    let mut displaced = BTreeSet::new();
    for ca in cas_with_keys(before)?.into_iter().chain(changed) {
        let kept = powers_over(after, ca)?;
        let has_circle = !circle_in(&load_chain(before, ca)?).is_empty();
        let mut above_issuers_left = Vec::new();
        for power in powers_over(before, ca)? {
            if kept.contains(&power) || above_issuers_left.contains(&power) {
                continue;
            }
            if power.issuer_has_key && !has_circle {
                above_issuers_left.extend(powers_over(after, &power.issuer)?);
            }
            displaced.insert(power.issuer);
        }
    }
    Ok(displaced)
}

/// Returns the issuers that come to stand in a circle, or above one. A chain in a circle ends
/// differently as keys are destroyed, and a destruction cannot be refused, so they must agree now.
pub(super) fn issuers_over_new_circles(
    before: &Records,
    after: &Records,
) -> Result<BTreeSet<String>, StoreError> {
    let agreed = powers_over_circles(before)?;
    let new = powers_over_circles(after)?
        .into_iter()
        .filter(|power| !agreed.contains(power));
    Ok(new.map(|(issuer, _)| issuer).collect())
}

/// Returns a CA that still has its key, and whose chain grows too long for what it issues.
pub(super) fn overgrown_ca<'a>(
    before: &Records,
    after: &'a Records,
) -> Result<Option<&'a str>, StoreError> {
    for ca in cas_with_keys(after)? {
        let length = load_chain(after, ca)?.len();
        if length >= MAX_CHAIN
            && (!before.has::<Settings>(ca) || length > load_chain(before, ca)?.len())
            && has_key(after, &after.require(ca)?)?
        {
            return Ok(Some(ca));
        }
    }
    Ok(None)
}

/// Returns the powers over `ca`, nearest first.
fn powers_over(records: &Records, ca: &str) -> Result<Vec<Power>, StoreError> {
    let chain = load_chain(records, ca)?;
    let powers = issuances(records, &chain)?
        .into_iter()
        .filter(|issuance| issuance.has_key || issuance.is_revoked)
        .map(|issuance| Power {
            subject_key: chain[issuance.position].key.fingerprint(),
            issuer_has_key: issuance.has_key,
            issuer: issuance.ca,
        });
    Ok(powers.collect())
}

/// Returns each issuer that has power over a chain with a circle, together with that circle.
fn powers_over_circles(records: &Records) -> Result<BTreeSet<(String, Circle)>, StoreError> {
    let mut all = BTreeSet::new();
    for ca in cas_with_keys(records)? {
        let circle = circle_in(&load_chain(records, ca)?);
        if !circle.is_empty() {
            for power in powers_over(records, ca)? {
                all.insert((power.issuer, circle.clone()));
            }
        }
    }
    Ok(all)
}

/// Returns the keys of `chain` from one that is in it twice up to its return, or else none.
fn circle_in(chain: &Chain) -> Circle {
    let mut circle = Circle::new();
    for (start, first) in chain.iter().enumerate() {
        let above = &chain[start + 1..];
        if let Some(end) = above.iter().position(|one| one.key == first.key) {
            circle.extend(above[..=end].iter().map(|one| one.key.fingerprint()));
        }
    }
    circle
}

/// Returns the CAs whose keys are or were here. Publish-only CAs are left out, because anyone can
/// import a public chain, and must not stand in another's way with it.
fn cas_with_keys(records: &Records) -> Result<Vec<&str>, StoreError> {
    let mut names = Vec::new();
    for name in records.names::<Settings>("", "") {
        if records.require::<Settings>(name)?.key.is_some() {
            names.push(name);
        }
    }
    Ok(names)
}
