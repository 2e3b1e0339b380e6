//! Finding and validating a path to a trusted certificate (RFC 5280, section 6.1).

use std::cell::Cell;

use jiff::Timestamp;
use x509_cert::Version;
use x509_cert::ext::pkix::KeyUsages::KeyCertSign;

use crate::constraints::constrained_names;
use crate::error::{invalid, not_allowed, quoted};
use crate::{Certificate, Crl, Error, Fields, Name, Purpose, Result, extensions, revocation};

/// The most certificates in a chain, its root included.
pub const MAX_CHAIN: usize = 10;
/// Certificates that all name each other would otherwise give more paths than can be tried.
const MAX_LINKS_TRIED: usize = 100;

/// What a certificate is checked against.
pub struct Policy<'a> {
    /// Those that are trusted. Their dates and constraints count too.
    pub roots: &'a [Certificate],
    /// Others that may be on the path, in any order.
    pub intermediates: &'a [Certificate],
    /// If there are any, one must vouch for the certificate itself.
    pub crls: &'a [Crl],
    /// Whether one must vouch for each intermediate too.
    pub requires_every_crl: bool,
    /// When it must be valid.
    pub at: Timestamp,
    /// A name that it must have, among its alternative names or as its subject.
    pub name: Option<Name>,
    /// A purpose that it and its issuers must allow.
    pub purpose: Option<Purpose>,
}

/// A path that passed.
pub struct Valid<'a> {
    /// From the certificate to a trusted one, each with whether a CRL vouches for it.
    pub path: Vec<(&'a Certificate, bool)>,
}

impl<'a> Policy<'a> {
    /// Finds a valid path from `certificate` to a trusted one.
    ///
    /// # Errors
    /// Fails if there is none, with the error of the path that got furthest.
    pub fn verify(&self, certificate: &'a Certificate) -> Result<Valid<'a>> {
        self.extend(&mut vec![certificate], &Cell::new(MAX_LINKS_TRIED))
            .map_err(|(_, error)| error)
    }

    fn extend(
        &self,
        path: &mut Vec<&'a Certificate>,
        budget: &Cell<usize>,
    ) -> Result<Valid<'a>, (usize, Error)> {
        let last = path[path.len() - 1];
        // A trusted certificate still answers to its issuer, if that is trusted too.
        let is_new = |issuer: &Certificate| path.iter().all(|seen| seen.der() != issuer.der());
        let is_above = |root: &Certificate| last.names_as_issuer(root) && is_new(root);
        if self.roots.iter().any(|root| root.der() == last.der())
            && (last.is_root() || !self.roots.iter().any(is_above))
        {
            return self.validate(path).map_err(|error| (usize::MAX, error));
        }
        let issuer = quoted(&last.issuer.to_string());
        let mut failure = (
            2 * path.len(),
            not_allowed!(
                "the issuer of {}, {issuer}, is not among the trusted or given certificates",
                last.label()
            ),
        );
        for issuer in self.roots.iter().chain(self.intermediates) {
            if !last.names_as_issuer(issuer) || path.iter().any(|seen| seen.der() == issuer.der()) {
                continue;
            } else if path.len() == MAX_CHAIN || budget.get() == 0 {
                let error = not_allowed!(
                    "no path was found within {MAX_CHAIN} certificates and {MAX_LINKS_TRIED} \
                     signatures"
                );
                return Err(if failure.0 == usize::MAX {
                    failure
                } else {
                    (usize::MAX - 1, error)
                });
            }
            budget.set(budget.get() - 1);
            let outcome = match link(last, issuer) {
                Ok(()) => {
                    path.push(issuer);
                    let outcome = self.extend(path, budget);
                    path.pop();
                    outcome
                }
                Err(error) => Err((2 * path.len() + 1, error)),
            };
            match outcome {
                Err(further) if further.0 > failure.0 => failure = further,
                Err(_) => (),
                valid => return valid,
            }
        }
        Err(failure)
    }

    /// Every link's signature has been verified.
    fn validate(&self, path: &[&'a Certificate]) -> Result<Valid<'a>> {
        let subject = path[0];
        let root = path[path.len() - 1];
        let fields: Vec<&Fields> = path.iter().map(|certificate| &***certificate).collect();
        check_chain(&fields, self.at)?;
        check_self_signature(root)?;
        let is_subject =
            |name: &Name| matches!(name, Name::Directory(own) if *own == subject.subject);
        if let Some(name) = self.name.as_ref().filter(|name| !is_subject(name))
            && !subject.extensions.names.iter().any(|own| own.covers(name))
        {
            return Err(not_allowed!(
                "{} does not have the name {name}",
                subject.label()
            ));
        }
        if let Some(purpose) = self.purpose {
            check_purpose(purpose, &fields)?;
        }

        let mut checked = Vec::new();
        for pair in path.windows(2) {
            checked.push((
                pair[0],
                revocation::check(pair[0], pair[1], self.crls, self.at)?,
            ));
        }
        let required = if self.requires_every_crl {
            checked.len()
        } else {
            self.crls.len().min(1)
        };
        if let Some((unchecked, _)) = checked
            .iter()
            .take(required)
            .find(|(_, is_vouched)| !is_vouched)
        {
            let issuer = quoted(&unchecked.issuer.to_string());
            return Err(not_allowed!(
                "no CRL covers {}; pass the one of {issuer}",
                unchecked.label()
            ));
        }
        checked.push((root, false));
        Ok(Valid { path: checked })
    }
}

fn link(subject: &Certificate, issuer: &Certificate) -> Result<()> {
    subject
        .verify_issued_by(issuer)
        .map_err(|error| match error {
            Error::Insecure(_) => not_allowed!("{}: {error}", issuer.label()),
            _ => not_allowed!(
                "{}, under the key of {}: {error}",
                subject.label(),
                issuer.label()
            ),
        })
}

/// All but signatures and revocation, for a chain that goes from a subject towards its root.
pub(crate) fn check_chain(chain: &[&Fields], at: Timestamp) -> Result<()> {
    for (place, certificate) in chain.iter().enumerate() {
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
            .map_err(|error| not_allowed!("{label}: {error}"))?;
        check_link(certificate, &chain[place + 1..], place == 0)?;
    }
    Ok(())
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
    let mut constraining = issuers.iter().filter(|_| is_counted);
    constraining.try_for_each(|above| above.extensions.constraints.check(&names, &above.label()))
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
        link(last, &rest[place])?;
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
    check_chain(&fields, at)?;
    check_link(fields[0], &fields[1..], false)?;
    check_self_signature(&chain[chain.len() - 1])?;
    Ok(chain)
}

/// A root is trusted as it is, so one that was signed with an old hash passes. A damaged one does not.
fn check_self_signature(root: &Certificate) -> Result<()> {
    if root.is_root() && root.verify_issued_by(root) == Err(crate::signature::wrong()) {
        return Err(not_allowed!(
            "the signature of {} on itself is not valid",
            root.label()
        ));
    }
    Ok(())
}
