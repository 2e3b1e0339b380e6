//! Checking a certificate against CRLs (RFC 5280, section 6.3).
//!
//! It is stricter than the RFC in one way: every authentic CRL that lists the certificate counts,
//! even a stale one, since a revocation is for good even when newer CRLs drop it. And one
//! that lists it but may or may not be authentic leaves its status in doubt.

use jiff::Timestamp;

use crate::distribution::{ReasonSet, all_reasons, covers_holds};
use crate::error::{not_allowed, quoted, unsupported};
use crate::{Crl, CrlEntry, Error, Fields, Reason, Result, extensions};

/// What CRLs say of a certificate that none revokes.
pub(crate) enum Status {
    Vouched,
    /// With the error for whoever requires a CRL.
    Unknown(Error),
}

/// Whether a CRL is from whom it says.
pub(crate) enum Origin {
    Proven,
    /// No valid certificate has its signer's key, for this cause.
    Unproven(String),
}

/// What one authentic CRL says of the certificate.
struct Evidence<'a> {
    crl: &'a Crl,
    /// The reasons for which it would list the certificate.
    reasons: ReasonSet,
    entry: Option<&'a CrlEntry>,
}

/// Fails if a CRL revokes the certificate, or if those that cover it are forged or stale. The
/// error is [`Error::Unsupported`] if the answer depends on a CRL whose signer is not proven.
pub(crate) fn check<'a>(
    subject: &Fields,
    crls: &'a [Crl],
    at: Timestamp,
    mut authenticate: impl FnMut(&'a Crl) -> Result<Origin>,
) -> Result<Status> {
    let mut all = Vec::new();
    let mut unproven = Vec::new();
    let mut unsupported = None;
    let mut may_be_revoked = false;
    for evidence in crls.iter().filter_map(|crl| Evidence::of(crl, subject)) {
        match authenticate(evidence.crl) {
            Ok(Origin::Proven) => all.push(evidence),
            Ok(Origin::Unproven(cause)) => unproven.push((evidence, cause)),
            Err(error @ Error::Unsupported(_)) => {
                may_be_revoked |= evidence.entry.is_some();
                unsupported = Some(error);
            }
            Err(error) => return Err(error),
        }
    }
    if let Some(entry) = all.iter().find_map(|one| one.revocation(&all, at)) {
        return Err(not_allowed!(
            "{} was revoked at {}: {}",
            subject.label(),
            entry.time,
            entry.reason
        ));
    }
    if let Some((_, cause)) = unproven
        .iter()
        .find(|(one, _)| one.revocation(&all, at).is_some())
    {
        return Err(unsupported!(
            "{} may be revoked, but the CRL that lists it is not proven: {cause}",
            subject.label()
        ));
    }

    let complete = all
        .iter()
        .filter(|one| one.is_usable() && one.crl.base_number.is_none());
    let (current, stale): (Vec<_>, Vec<_>) = complete.partition(|one| one.is_current(&all, at));
    let missing = (current.iter()).fold(all_reasons(), |left, one| left - one.reasons);
    if let Some(error) = unsupported.filter(|_| may_be_revoked || !missing.is_empty()) {
        return Err(error);
    } else if missing.is_empty() {
        return Ok(Status::Vouched);
    }
    let needed = stale.iter().filter(|one| !one.reasons.is_disjoint(missing));
    if let Some(latest) = needed.max_by_key(|one| one.crl.this_update) {
        return Err(out_of_date(latest.crl, at));
    }
    let advice = unproven
        .pop()
        .map_or_else(|| what_is_missing(subject, &all), |(_, cause)| cause);
    Ok(Status::Unknown(not_allowed!(
        "no CRL covers {}; {advice}",
        subject.label()
    )))
}

impl<'a> Evidence<'a> {
    /// Returns `None` if the CRL has nothing to say of `subject`.
    fn of(crl: &'a Crl, subject: &Fields) -> Option<Self> {
        let reasons = crl.scope.coverage(&crl.issuer, subject)?;
        let entry = crl.entry_for(subject);
        (entry.is_some() || !reasons.is_empty()).then_some(Self {
            crl,
            reasons,
            entry,
        })
    }

    /// Section 5.2: a CRL with an unknown critical extension vouches for nothing.
    fn is_usable(&self) -> bool {
        self.crl.unknown_critical.is_none()
    }

    /// Whether it is current, or a delta CRL brings it up to date (section 5.2.4).
    fn is_current(&self, all: &[Self], at: Timestamp) -> bool {
        let is_update = |delta: &Self| {
            delta.is_usable() && delta.crl.updates(self.crl) && delta.crl.is_current(at)
        };
        self.crl.is_current(at) || all.iter().any(is_update)
    }

    /// Returns its entry, if that revokes the certificate. A later CRL can end a hold, and nothing
    /// else.
    fn revocation(&self, all: &[Self], at: Timestamp) -> Option<&'a CrlEntry> {
        let is_removal = |entry: &CrlEntry| entry.reason == Reason::REMOVAL;
        let ends_hold = |later: &Self| match later.crl.base_number {
            Some(_) => later.entry.is_some_and(is_removal) && later.crl.supersedes(self.crl),
            None => covers_holds(later.reasons) && later.crl.is_later_than(self.crl),
        };
        let mut in_force = all
            .iter()
            .filter(|one| one.is_usable() && one.crl.this_update <= at);
        self.entry.filter(|entry| match entry.reason {
            Reason::HOLD => !in_force.any(ends_hold),
            _ => !is_removal(entry),
        })
    }
}

fn out_of_date(crl: &Crl, at: Timestamp) -> Error {
    let whose = quoted(&crl.issuer.to_string());
    match crl.next_update.filter(|_| crl.this_update <= at) {
        Some(end) => not_allowed!("the CRL of {whose} expired at {end}; get the current one"),
        None => not_allowed!("the CRL of {whose} is not valid until {}", crl.this_update),
    }
}

/// Says why the authentic CRLs that bear on a certificate do not cover it.
fn what_is_missing(subject: &Fields, all: &[Evidence<'_>]) -> String {
    if let Some(oid) = all.iter().find_map(|one| one.crl.unknown_critical) {
        format!(
            "its CRL has the unknown critical extension {}",
            extensions::name(oid)
        )
    } else if all.is_empty() {
        format!("pass the one of {}", quoted(&subject.issuer.to_string()))
    } else if all.iter().all(|one| one.crl.base_number.is_some()) {
        "pass the complete CRL with its delta CRL".to_owned()
    } else {
        "its CRLs are for only some reasons; pass those for the others too".to_owned()
    }
}
