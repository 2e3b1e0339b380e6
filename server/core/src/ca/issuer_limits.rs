//! The certificate profiles and the names to which an issuer's grants limit it.

use picnic_x509::{Fields, PermittedNames};

use crate::access::{Action, Authorized, Grant};
use crate::actions::Issue;
use crate::error::ApiError;
use crate::reason::ErrorReason;

/// A caller's grants for one profile of one CA, all of them limited. One must allow all the names.
pub(super) struct IssuerLimits {
    caller: String,
    /// There is at least one. `None` permits every name.
    grants: Vec<(Grant, Option<PermittedNames>)>,
}

impl IssuerLimits {
    /// Returns `None` if the caller may issue anything, and fails if it may not use `profile`.
    pub fn of(proof: &Authorized<Issue>, profile: &str) -> Result<Option<Self>, ApiError> {
        let identity = proof.check_in(&*proof.records()?)?;
        let all = || identity.grants_for(Issue::RULE, Some(proof.name().as_str()));
        if let Some(whole) = all().find(|grant| !grant.is_limited()) {
            rely_on(proof, whole.clone());
            return Ok(None);
        }
        let mut grants = Vec::new();
        for grant in all().filter(|one| one.profiles.is_empty() || one.profiles.contains(profile)) {
            let permit = Vec::from_iter(grant.permit.iter().cloned());
            let names = (!permit.is_empty()).then(|| PermittedNames::parse(&permit));
            grants.push((grant.clone(), names.transpose()?));
        }
        let caller = proof.caller().to_string();
        if grants.is_empty() {
            let allowed = all().flat_map(|grant| &grant.profiles).take(20);
            return Err(denial(format!(
                "\"{caller}\" has no grant for this profile, but only for {}",
                Vec::from_iter(allowed.map(String::as_str)).join(", ")
            )));
        }
        Ok(Some(Self { caller, grants }))
    }

    /// Returns whether a subject can have anything but a common name and a mailbox.
    pub fn allows_whole_subjects(&self) -> bool {
        let mut all = self.grants.iter().map(|(_, names)| names.as_ref());
        all.any(|names| names.is_none_or(PermittedNames::lists_subjects))
    }

    /// Finds the grant that permits every name of a certificate.
    pub fn grant_for(self, certificate: &Fields) -> Result<Grant, ApiError> {
        let whose = format!("the grant of \"{}\"", self.caller);
        let mut cause = String::new();
        for (grant, permitted) in self.grants {
            match permitted.map(|permitted| permitted.check_certificate(certificate, &whose)) {
                None | Some(Ok(())) => return Ok(grant),
                Some(Err(refusal)) => cause = refusal.to_string(),
            }
        }
        Err(denial(format!(
            "{cause}; one grant must permit every name, the subject's too"
        )))
    }
}

/// Ends the call if the caller loses `grant`, even if it keeps a narrower one.
pub(super) fn rely_on(proof: &Authorized<Issue>, grant: Grant) {
    proof.call().only_while(move |_, caller| {
        let lost = || denial("the grant that allowed this has just been taken back".to_owned());
        caller
            .grants
            .contains(&grant)
            .then_some(())
            .ok_or_else(lost)
    });
}

fn denial(cause: String) -> ApiError {
    let message = format!("{cause}. An administrator can allow more with `picnic identity grant`");
    ApiError::new(ErrorReason::PermissionDenied, message)
}
