//! Finding and validating a path to a trusted certificate (RFC 5280, section 6.1).

use std::cell::Cell;

use jiff::Timestamp;

use crate::chain::{MAX_CHAIN, check_chain, check_purpose, check_self_signature, link};
use crate::error::{not_allowed, quoted};
use crate::{Certificate, Crl, Error, Fields, Name, Purpose, Result, revocation};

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
