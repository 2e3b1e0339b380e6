//! Where a certificate puts a CA among the others here, and who may move it.
//!
//! Power over one name gives none over another. So linking a CA to a parent needs a grant on both,
//! and so does taking a CA away from the issuer that could revoke it.

use std::sync::Arc;

use picnic_store::{Draft, Records};
use picnic_x509::{Certificate, MAX_CHAIN};

use super::chain::{Chain, has_key, is_revoked, issuances, missing_issuer};
use super::powers::{displaced_issuers, issuers_over_new_circles, overgrown_ca};
use super::records::{Credential, Settings};
use super::short_chains::complete_chains_below;
use super::state::Ca;
use crate::access::Authorization;
use crate::actions::ManageCa;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;

/// A CA's place in the hierarchy.
pub(super) struct Placement {
    /// The CA that it is linked to.
    pub parent: Option<String>,
    chain: Chain,
}

impl Placement {
    /// Places the CA of `proof` by a checked chain. From the first certificate that a CA here has
    /// signed, the chain goes on as that CA's does, whatever the caller sent.
    pub fn find(
        draft: &Draft,
        proof: &Authorization,
        mut chain: Chain,
        old_parent: Option<&str>,
    ) -> Result<Self, ApiError> {
        let others = other_cas(draft, proof.name())?;
        let mut parent = None;
        match first_local_issuer(draft, &others, &chain)? {
            Some((position, issuer)) => {
                let may_link = old_parent == Some(issuer.name.as_str())
                    || proof.require::<ManageCa>(draft, &issuer.name).is_ok();
                parent = (position == 0 && may_link).then(|| issuer.name.to_string());
                chain.truncate(position + 1);
                chain.extend_from_slice(&issuer.chain);
            }
            // An issuer whose key is destroyed, or that is itself below this CA, lends only its
            // certificate.
            None => match missing_issuer(draft, &chain)? {
                Some(issuer) => chain.push(issuer.certificate),
                None => chain.extend(chain.last().and_then(|top| published_root(&others, top))),
            },
        }
        if chain.len() >= MAX_CHAIN {
            return Err(chain_too_long(proof.name().as_str()));
        }
        Ok(Self { parent, chain })
    }

    /// Returns as much of the chain as is stored with the CA.
    pub fn credential(&self) -> Credential {
        match self.parent {
            Some(_) => Credential::of_chain(&self.chain[..1]),
            None => Credential::of_chain(&self.chain),
        }
    }
}

/// Gives a CA a checked chain in place of the one that it has.
pub(super) fn replace_chain(
    draft: &mut Draft,
    proof: &Authorization,
    ca: Ca,
    chain: Chain,
) -> Result<(), ApiError> {
    // A CA whose own certificate is revoked has ended. One below a revoked CA can still be moved.
    if is_revoked(draft, first_link(&ca.chain))? {
        ca.require_unrevoked()?;
    }
    let placement = Placement::find(draft, proof, chain, ca.settings.parent.as_deref())?;
    if is_revoked(draft, &placement.chain)? {
        let message = "this certificate, or one above it, is revoked; have a new one issued";
        return Err(ApiError::new(ErrorReason::NotAllowed, message));
    }
    if !has_key(draft, &ca.settings)? {
        unlink_others_children(draft, proof)?;
    } else if ca.chain.is_empty() {
        complete_chains_below(draft, &placement.chain[0])?;
    }
    draft.put(ca.name.as_str(), &placement.credential());
    let settings = Settings {
        parent: placement.parent,
        ..ca.settings
    };
    draft.put(ca.name.as_str(), &settings);
    check_moves(draft, proof, Some(ca.name.as_str()))
}

/// The last step of a change that gives a CA a certificate. The caller must manage each issuer that
/// loses a CA by it, or later could. `changed` is the CA of `proof`, unless that is new.
pub(super) fn check_moves(
    draft: &Draft,
    proof: &Authorization,
    changed: Option<&str>,
) -> Result<(), ApiError> {
    let after = draft.preview();
    let mut issuers = displaced_issuers(draft, &after, changed)?;
    issuers.extend(issuers_over_new_circles(draft, &after)?);
    for issuer in issuers {
        proof.require::<ManageCa>(draft, &KeyName::new(&issuer)?)?;
    }
    overgrown_ca(draft, &after)?.map_or(Ok(()), |ca| Err(chain_too_long(ca)))
}

fn chain_too_long(ca: &str) -> ApiError {
    let message = format!(
        "with its issuers here the chain of \"{ca}\" is too long; a CA's has at most {} \
         certificates, so have it certified by a CA higher up",
        MAX_CHAIN - 1
    );
    ApiError::new(ErrorReason::NotAllowed, message)
}

/// Returns the CA here that renews `ca`: its parent, or else the one that signed its certificate.
pub(super) fn renewing_issuer(records: &Records, ca: &Ca) -> Result<Option<String>, ApiError> {
    if ca.settings.parent.is_some() {
        return Ok(ca.settings.parent.clone());
    }
    let issuance = issuances(records, first_link(&ca.chain))?
        .into_iter()
        .find(|issuance| issuance.has_key);
    Ok(issuance.map(|issuance| issuance.ca))
}

fn first_link(chain: &Chain) -> &[Arc<Certificate>] {
    &chain[..chain.len().min(2)]
}

/// Before a CA that lacks its key changes, each child that the caller does not manage keeps the chain
/// that it has. Earlier releases linked CAs even to published copies.
fn unlink_others_children(draft: &mut Draft, proof: &Authorization) -> Result<(), ApiError> {
    for child in other_cas(draft, proof.name())? {
        if child.settings.parent.as_deref() == Some(proof.name().as_str())
            && proof.require::<ManageCa>(draft, &child.name).is_err()
        {
            let name = child.name.as_str();
            draft.put(name, &Credential::of_chain(&child.chain));
            let unlinked = Settings {
                parent: None,
                ..child.settings
            };
            draft.put(name, &unlinked);
        }
    }
    Ok(())
}

/// Loads every CA that has a certificate, but for `except`.
fn other_cas(draft: &Draft, except: &KeyName) -> Result<Vec<Ca>, ApiError> {
    let mut all = Vec::new();
    for name in draft.names::<Settings>("", "") {
        let ca = Ca::load(draft, &KeyName::new(name)?, draft.now())?;
        if ca.name != *except && !ca.chain.is_empty() {
            all.push(ca);
        }
    }
    Ok(all)
}

/// Finds the first certificate of `chain` that was signed with the key of one of `cas`.
fn first_local_issuer<'a>(
    records: &Records,
    cas: &'a [Ca],
    chain: &Chain,
) -> Result<Option<(usize, &'a Ca)>, ApiError> {
    let mut candidates = Vec::new();
    for ca in cas {
        // A CA that is below this one cannot be above it too.
        let is_below = ca.chain.iter().any(|above| above.key == chain[0].key);
        if !is_below && has_key(records, &ca.settings)? {
            candidates.push(ca);
        }
    }
    let mut below_root = chain.iter().take_while(|one| !one.is_root()).enumerate();
    Ok(below_root.find_map(|(position, certificate)| {
        // The store is locked, so no signature is checked where the chain shows another key.
        let known_key = chain.get(position + 1).map(|issuer| &issuer.key);
        let issuer = candidates.iter().find(|ca| {
            known_key.is_none_or(|key| *key == ca.chain[0].key)
                && certificate.verify_issued_by(&ca.chain[0]).is_ok()
        });
        issuer.map(|&ca| (position, ca))
    }))
}

/// Finds the root above `top` among the published copies. Anyone may have imported those, so it must
/// carry its own key's signature, and must not cut the chain's life short.
fn published_root(cas: &[Ca], top: &Certificate) -> Option<Arc<Certificate>> {
    if top.is_root() {
        return None;
    }
    let copies = cas.iter().filter(|ca| ca.settings.key.is_none());
    copies
        .map(|ca| &ca.chain[0])
        .find(|root| {
            top.not_after <= root.not_after
                && top.verify_issued_by(root).is_ok()
                && root.verify_issued_by(root).is_ok()
        })
        .cloned()
}
