//! Finding and validating a path to a trusted certificate (RFC 5280, section 6.1).

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use jiff::Timestamp;
use x509_cert::ext::pkix::KeyUsages::CRLSign;

use crate::chain::{
    MAX_CHAIN, check_alone, check_chain, check_purpose, check_self_signature, link,
};
use crate::error::{Doubt, not_allowed, quoted, unsupported};
use crate::revocation::{Origin, Status};
use crate::{Certificate, Crl, Error, Fields, Name, Purpose, Result, revocation};

/// Certificates that all name each other would otherwise give more paths than can be tried. The
/// paths of CRL signers count too.
const MAX_LINKS_TRIED: usize = 100;
/// Pairs of a CRL and a certificate off the path that may have signed it.
const MAX_SIGNERS_TRIED: usize = 10_000;

/// What a certificate is checked against.
pub struct Policy<'a> {
    /// Those that are trusted. Their dates and constraints count too.
    pub roots: &'a [Certificate],
    /// Others that may be on the path or sign its CRLs, in any order.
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
    /// Fails if there is none, with the error of the path that got furthest. That is
    /// [`Error::Unsupported`] if a path may be valid, but cannot be checked.
    pub fn verify(&self, certificate: &'a Certificate) -> Result<Valid<'a>> {
        check_alone(certificate, self.at)?;
        let mut seen = BTreeSet::new();
        let all = self.roots.iter().chain(self.intermediates);
        let mut search = Search {
            policy: self,
            known: all.filter(|one| seen.insert(one.der())).collect(),
            links_left: MAX_LINKS_TRIED,
            signer_tries_left: MAX_SIGNERS_TRIED,
            signers: Vec::new(),
            crl_signatures: BTreeMap::new(),
        };
        search.find(certificate, Goal::Subject)
    }

    /// Whether a path ends here. A trusted certificate still answers to its issuer, if that is
    /// trusted too.
    fn is_complete(&self, path: &[&Certificate]) -> bool {
        let last = path[path.len() - 1];
        let is_above = |root: &Certificate| last.names_as_issuer(root) && !is_on(path, root);
        self.roots.iter().any(|root| root.der() == last.der())
            && (last.is_root() || !self.roots.iter().any(is_above))
    }

    fn check_name_and_purpose(&self, chain: &[&Fields]) -> Result<()> {
        let subject = chain[0];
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
        self.purpose
            .map_or(Ok(()), |purpose| check_purpose(purpose, chain))
    }
}

fn is_on(path: &[&Certificate], certificate: &Certificate) -> bool {
    path.iter().any(|seen| seen.der() == certificate.der())
}

/// Whose path is wanted.
#[derive(Clone, Copy)]
enum Goal<'a> {
    /// That of the certificate that the caller asked about.
    Subject,
    /// That of a CRL's signer, which must end at the same root (section 6.3.3, step (f)).
    CrlSigner { root: &'a Certificate },
}

/// How far a path got. The error of the highest is the one to report.
#[derive(PartialEq, PartialOrd)]
enum Progress {
    /// It broke off at this length: for want of an issuer, or after finding one.
    Broken { length: usize, has_issuer: bool },
    /// It reached a trusted certificate, and is invalid.
    Complete,
    /// It may be valid.
    Undecided,
}

type Outcome<'a> = Result<Valid<'a>, (Progress, Error)>;

/// The work of one [`Policy::verify`].
struct Search<'p, 'a> {
    policy: &'p Policy<'a>,
    /// The roots and then the intermediates, each once.
    known: Vec<&'a Certificate>,
    links_left: usize,
    signer_tries_left: usize,
    /// The CRL signers that have been looked at, each with its root and the verdict on its path.
    signers: Vec<(&'a Certificate, &'a Certificate, Result<()>)>,
    /// A CRL can be large, and be asked about for many paths.
    crl_signatures: BTreeMap<(*const Crl, *const Certificate), Result<()>>,
}

impl<'a> Search<'_, 'a> {
    fn find(&mut self, certificate: &'a Certificate, goal: Goal<'a>) -> Result<Valid<'a>> {
        let outcome = self.extend(&mut vec![certificate], goal);
        outcome.map_err(|(_, error)| error)
    }

    /// Tries each issuer of the last certificate of `path`.
    fn extend(&mut self, path: &mut Vec<&'a Certificate>, goal: Goal<'a>) -> Outcome<'a> {
        if self.policy.is_complete(path) {
            return self.validate(path, goal).map_err(|error| match error {
                Error::Unsupported(_) => (Progress::Undecided, error),
                _ => (Progress::Complete, error),
            });
        }
        let (length, last) = (path.len(), path[path.len() - 1]);
        let mut failure = (
            Progress::Broken {
                length,
                has_issuer: false,
            },
            not_allowed!(
                "the issuer of {}, {}, is not among the trusted or given certificates",
                last.label(),
                quoted(&last.issuer.to_string())
            ),
        );
        let mut issuers = self.known.clone();
        issuers.retain(|issuer| last.names_as_issuer(issuer) && !is_on(path, issuer));
        for issuer in issuers {
            if length == MAX_CHAIN || self.links_left == 0 {
                return Err((Progress::Undecided, too_much_work()));
            }
            self.links_left -= 1;
            match self.extend_with(path, issuer, goal) {
                Err(further) if further.0 > failure.0 => failure = further,
                Err(_) => (),
                valid => return valid,
            }
        }
        Err(failure)
    }

    fn extend_with(
        &mut self,
        path: &mut Vec<&'a Certificate>,
        issuer: &'a Certificate,
        goal: Goal<'a>,
    ) -> Outcome<'a> {
        let length = path.len();
        // Past a signature that cannot be checked, the path may still turn out to be invalid.
        let unchecked = match link(path[length - 1], issuer) {
            Ok(()) => None,
            Err(error @ Error::Unsupported(_)) => Some(error),
            Err(error) => {
                return Err((
                    Progress::Broken {
                        length,
                        has_issuer: true,
                    },
                    error,
                ));
            }
        };
        path.push(issuer);
        let outcome = self.extend(path, goal);
        path.pop();
        match (outcome, unchecked) {
            (Ok(_) | Err((Progress::Undecided, _)), Some(error)) => {
                Err((Progress::Undecided, error))
            }
            (outcome, _) => outcome,
        }
    }

    /// Checks all but the signatures of the links.
    fn validate(&mut self, path: &[&'a Certificate], goal: Goal<'a>) -> Result<Valid<'a>> {
        let policy = self.policy;
        let top = path[path.len() - 1];
        let chain: Vec<&Fields> = path.iter().map(|certificate| &***certificate).collect();
        let mut doubt = Doubt::default();
        doubt.hold(check_chain(&chain, policy.at))?;
        match goal {
            Goal::Subject => policy.check_name_and_purpose(&chain)?,
            Goal::CrlSigner { root } if top.succeeds(root) => (),
            Goal::CrlSigner { root } => {
                return Err(not_allowed!("its path does not end at {}", root.label()));
            }
        }
        doubt.hold(check_self_signature(top, path.len() == 1))?;

        let mut checked = Vec::new();
        let mut uncovered = None;
        for (place, &certificate) in path[..path.len() - 1].iter().enumerate() {
            let authenticate = |crl| self.authenticate(crl, &path[place + 1..]);
            let status = revocation::check(certificate, policy.crls, policy.at, authenticate);
            let Some(status) = doubt.hold(status)? else {
                continue;
            };
            checked.push((certificate, matches!(status, Status::Vouched)));
            let is_subject = place == 0 && matches!(goal, Goal::Subject);
            if let Status::Unknown(error) = status
                && (policy.requires_every_crl || is_subject && !policy.crls.is_empty())
            {
                uncovered.get_or_insert(error);
            }
        }
        checked.push((top, false));
        uncovered.map_or_else(|| doubt.release(), Err)?;
        Ok(Valid { path: checked })
    }

    /// Finds who signed a CRL: one of `issuers`, which lead to the root, or a certificate with a
    /// path of its own. Fails if the CRL names one of `issuers`, and nobody is found.
    fn authenticate(&mut self, crl: &'a Crl, issuers: &[&'a Certificate]) -> Result<Origin> {
        let mut failure = None;
        for issuer in issuers.iter().filter(|one| crl.names_as_issuer(one)) {
            match self.check_crl_signature(crl, issuer) {
                Ok(()) => return Ok(Origin::Proven),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let whose = quoted(&crl.issuer.to_string());
        let mut cause = format!(
            "the CRL of {whose} is signed with another key; pass that key's certificate with --chain"
        );
        let mut others = self.known.clone();
        others.retain(|one| crl.names_as_issuer(one) && !is_on(issuers, one));
        for signer in others {
            self.signer_tries_left = self.signer_tries_left.checked_sub(1).ok_or_else(|| {
                unsupported!("too many certificates could have signed the CRL of {whose}; pass only those that the path needs")
            })?;
            let checked = self.check_signer(signer, issuers[issuers.len() - 1]);
            match checked.and_then(|()| self.check_crl_signature(crl, signer)) {
                Ok(()) => return Ok(Origin::Proven),
                Err(error @ Error::Unsupported(_)) => failure = Some(error),
                Err(error) => {
                    cause = format!("the signer of the CRL of {whose} is refused: {error}")
                }
            }
        }
        failure.map_or(Ok(Origin::Unproven(cause)), Err)
    }

    /// Validates the path of a certificate that signs CRLs.
    fn check_signer(&mut self, signer: &'a Certificate, root: &'a Certificate) -> Result<()> {
        // Without this, any end certificate that has a CA's name could speak for that CA.
        if signer.extensions.usage.is_none() && !signer.extensions.is_ca() {
            return Err(may_not_sign_crls(signer));
        }
        let mut seen = self.signers.iter();
        if let Some((_, _, verdict)) =
            seen.find(|one| ptr::eq(one.0, signer) && ptr::eq(one.1, root))
        {
            return verdict.clone();
        }
        // A signer's own CRL may be the one that covers it, so it counts as valid meanwhile.
        // That favours neither of two signers that revoke each other: the CRL of the one that
        // fails still lists the other, which leaves that one in doubt.
        let place = self.signers.len();
        self.signers.push((signer, root, Ok(())));
        let verdict = self.find(signer, Goal::CrlSigner { root }).map(drop);
        if verdict.is_err() {
            // The verdicts since then may rest on its CRL.
            self.signers.truncate(place);
            self.signers.push((signer, root, verdict.clone()));
        }
        verdict
    }

    fn check_crl_signature(&mut self, crl: &Crl, signer: &Certificate) -> Result<()> {
        if (signer.extensions.usage).is_some_and(|usage| !usage.0.contains(CRLSign)) {
            return Err(may_not_sign_crls(signer));
        }
        let verify = || {
            let verdict = crl.verify_issued_by(signer);
            verdict.map_err(|error| error.about(&format!("the CRL of {}", signer.label())))
        };
        let pair = (ptr::from_ref(crl), ptr::from_ref(signer));
        self.crl_signatures
            .entry(pair)
            .or_insert_with(verify)
            .clone()
    }
}

fn may_not_sign_crls(signer: &Fields) -> Error {
    not_allowed!(
        "the key usage of {} does not let it sign CRLs",
        signer.label()
    )
}

fn too_much_work() -> Error {
    unsupported!(
        "no path was found within {MAX_CHAIN} certificates and {MAX_LINKS_TRIED} signatures; pass \
         only the certificates that it needs"
    )
}
