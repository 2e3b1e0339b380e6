//! What must hold along a chain of certificates, for issuers and verifiers alike (RFC 5280,
//! section 6.1).

use jiff::Timestamp;
use x509_cert::Version;
use x509_cert::ext::pkix::KeyUsages::KeyCertSign;

use crate::constraints::constrained_names;
use crate::error::{Doubt, invalid, not_allowed};
use crate::{Certificate, Error, Fields, Name, Purpose, Result, extensions, policies};

/// The most certificates in a chain, its root included.
pub const MAX_CHAIN: usize = 10;

pub(crate) fn link(subject: &Certificate, issuer: &Certificate) -> Result<()> {
    subject
        .verify_issued_by(issuer)
        .map_err(|error| match error {
            Error::Insecure(_) => not_allowed!("{}: {error}", issuer.label()),
            _ => error.about(&format!(
                "{}, under the key of {}",
                subject.label(),
                issuer.label()
            )),
        })
}

/// All but signatures and revocation, for a chain that goes from a subject towards its root.
pub(crate) fn check_chain(chain: &[&Fields], at: Timestamp) -> Result<()> {
    let mut doubt = Doubt::default();
    for (place, certificate) in chain.iter().enumerate() {
        doubt.hold(check_alone(certificate, at))?;
        doubt.hold(check_link(certificate, &chain[place + 1..], place == 0))?;
    }
    doubt.hold(policies::check(chain))?;
    doubt.release()
}

/// What makes a certificate invalid on any path.
pub(crate) fn check_alone(certificate: &Fields, at: Timestamp) -> Result<()> {
    let Fields {
        not_before,
        not_after,
        ..
    } = certificate;
    let label = certificate.label();
    if at < *not_before {
        return Err(not_allowed!("{label} is not valid until {not_before}"));
    } else if at.as_second() > not_after.as_second() {
        return Err(not_allowed!("{label} expired at {not_after}"));
    } else if let Some(oid) = certificate.extensions.unknown_critical() {
        return Err(not_allowed!(
            "{label} has the unknown critical extension {}",
            extensions::name(oid)
        ));
    }
    certificate
        .key
        .require_secure()
        .map_err(|error| error.about(&label))
}

/// Whether `issuers`, nearest first, may have issued `subject`. `is_last` if nothing is below it.
pub(crate) fn check_link(subject: &Fields, issuers: &[&Fields], is_last: bool) -> Result<()> {
    let Some(issuer) = issuers.first() else {
        return Ok(());
    };
    require_ca(issuer, issuers.len() == 1)?;
    let is_counted = is_last || !subject.is_self_issued();
    if !is_last && is_counted && depth_below(issuers) == Some(0) {
        return Err(not_allowed!(
            "the path length constraint above {} allows no CA there",
            subject.label()
        ));
    }
    let names = &subject.extensions.names;
    let has_host_in_subject = is_last
        && !subject.extensions.is_ca()
        && !names.iter().any(|name| matches!(name, Name::Dns(_)));
    let names = constrained_names(&subject.subject, names, has_host_in_subject);
    let mut doubt = Doubt::default();
    for above in issuers.iter().filter(|_| is_counted) {
        doubt.hold(above.extensions.constraints.check(&names, &above.label()))?;
    }
    doubt.release()
}

pub(crate) fn require_ca(issuer: &Fields, is_top: bool) -> Result<()> {
    // Version 1 has no extensions, and survives only in old roots.
    let is_old_root = is_top && issuer.version == Version::V1 && issuer.is_root();
    if !issuer.extensions.is_ca() && !is_old_root {
        return Err(not_allowed!(
            "{} is not a CA, so it cannot issue certificates",
            issuer.label()
        ));
    } else if issuer
        .extensions
        .usage
        .is_some_and(|usage| !usage.0.contains(KeyCertSign))
    {
        return Err(not_allowed!(
            "the key usage of {} does not let it sign certificates",
            issuer.label()
        ));
    }
    Ok(())
}

pub(crate) fn check_purpose(purpose: Purpose, chain: &[&Fields]) -> Result<()> {
    match chain
        .iter()
        .find(|one| !purpose.is_within(one.extensions.purposes.as_deref()))
    {
        Some(one) => Err(not_allowed!(
            "the extended key usage of {} does not allow {purpose}",
            one.label()
        )),
        None => Ok(()),
    }
}

/// How many more CAs may follow below the first of `chain`, or `None` for any number.
pub(crate) fn depth_below(chain: &[&Fields]) -> Option<u32> {
    chain
        .iter()
        .rev()
        .fold(None, |above: Option<u32>, certificate| {
            let left =
                above.map(|above| above.saturating_sub((!certificate.is_self_issued()).into()));
            let own = certificate
                .extensions
                .basic
                .and_then(|basic| basic.path_length);
            left.into_iter().chain(own).min()
        })
}

/// Puts a CA's certificate, `first`, and its issuers in order, and checks them. The chain may stop
/// short of its root.
///
/// # Errors
/// Fails if a certificate is not part of the chain, a link is invalid at the time `at`, or the
/// chain is too long.
pub fn order_chain(
    first: Certificate,
    mut rest: Vec<Certificate>,
    at: Timestamp,
) -> Result<Vec<Certificate>> {
    if rest.len() >= MAX_CHAIN - 1 {
        return Err(invalid!(
            "a CA's chain has at most {} certificates",
            MAX_CHAIN - 1
        ));
    }
    let mut chain = vec![first];
    while let Some(last) = chain.last().filter(|last| !last.is_root())
        && let Some(place) = rest.iter().position(|issuer| last.names_as_issuer(issuer))
    {
        link(last, &rest[place]).map_err(Error::into_refusal)?;
        chain.push(rest.remove(place));
    }
    if let Some(stray) = rest.first() {
        return Err(invalid!(
            "{} is not an issuer in the chain; leave it out",
            stray.label()
        ));
    }
    let fields: Vec<&Fields> = chain.iter().map(|certificate| &**certificate).collect();
    require_ca(fields[0], fields.len() == 1)?;
    check_chain(&fields, at).map_err(Error::into_refusal)?;
    check_link(fields[0], &fields[1..], false).map_err(Error::into_refusal)?;
    check_self_signature(&chain[chain.len() - 1], false)?;
    Ok(chain)
}

/// A root is trusted as it is, so one that was signed with an old hash passes. A damaged one does
/// not. If it `is_alone` on its path, there is no other signature to check, so this one must be.
pub(crate) fn check_self_signature(root: &Certificate, is_alone: bool) -> Result<()> {
    let what = || format!("the signature of {} on itself", root.label());
    match root.is_root().then(|| root.verify_issued_by(root)) {
        Some(Err(error)) if error == crate::signature::wrong() => {
            Err(not_allowed!("{} is not valid", what()))
        }
        Some(Err(error)) if is_alone => Err(error.about(&format!("{} was not checked", what()))),
        _ => Ok(()),
    }
}
