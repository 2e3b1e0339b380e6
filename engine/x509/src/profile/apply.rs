//! What a request gets under a profile, and what it is refused for.

use super::{BUILT_IN_PROFILES, Profile};
use crate::constraints::{constrained_names, hosts_in};
use crate::dn::EMAIL;
use crate::error::{Audience, invalid, not_allowed, quoted};
use crate::extensions::{self, MAX_NAMES};
use crate::names::Form;
use crate::{
    Basic, Dn, Error, Extensions, Name, Oid, Purpose, Result, SubjectKey, Subtree, Template, Usage,
};

/// What a caller wants certified.
pub struct IssuanceRequest {
    /// The subject.
    pub subject: Dn,
    /// Its key.
    pub key: SubjectKey,
    /// The extensions of its request, with any other names added.
    pub extensions: Extensions,
    /// A life shorter than the profile's.
    pub days: Option<u32>,
}

impl Profile {
    /// Whether it makes CAs.
    pub fn is_ca(&self) -> bool {
        self.text.ca
    }

    /// Turns a request into a template under this certificate profile.
    ///
    /// # Errors
    /// Fails if it asks for more than the profile allows.
    pub fn apply(&self, asked: IssuanceRequest) -> Result<Template> {
        let IssuanceRequest {
            subject,
            key,
            extensions: wanted,
            days,
        } = asked;
        let days = days.unwrap_or(self.text.days);
        if days > self.text.days {
            return Err(not_allowed!(
                "{days} days is longer than the {} that the profile allows",
                self.text.days
            ));
        }
        self.check_key(&key)?;
        let subject = self.subject(&subject, &wanted)?;
        self.check_extensions(&wanted)?;
        let names = self.names(&subject, &wanted.names, Audience::Command)?;

        let mut extensions = Extensions {
            basic: Some(Basic {
                ca: false,
                path_length: None,
            }),
            usage: Some(self.usage.suited_to(&key)),
            purposes: self.allowed_purposes().map(<[_]>::to_vec),
            names,
            others: self.others.clone(),
            ..Extensions::default()
        };
        if self.is_ca() {
            let path_length = wanted
                .basic
                .and_then(|basic| basic.path_length)
                .or(self.text.path_length);
            extensions.basic = Some(Basic {
                ca: true,
                path_length,
            });
            let asked = wanted.purposes.iter().flatten();
            let unlisted = asked.filter(|purpose| !self.purposes.contains(purpose));
            refuse_long_arcs(unlisted.map(|purpose| purpose.0), "extended_key_usage")?;
            // A CA gets no more than it asks for.
            extensions.purposes = wanted.purposes.or(extensions.purposes);
            extensions.constraints = if self.constraints.is_empty() {
                wanted.constraints.check_form()?;
                wanted.constraints
            } else {
                self.constraints.clone()
            };
            // A CA that has signed already is found by the identifier that it had.
            extensions.key_id = wanted.key_id.filter(|id| (1..=64).contains(&id.len()));
        }
        Ok(Template {
            subject,
            key,
            extensions,
            days,
        })
    }

    /// Returns whether it allows names of the kind that `subtree` has.
    pub fn allows_kind_of(&self, subtree: &Subtree) -> bool {
        (self.text.names.iter()).any(|form| form.family() == subtree.family())
    }

    /// Checks names before there is a request for them. The error names no flag of `picnic`.
    ///
    /// # Errors
    /// Fails if the profile does not allow one.
    pub fn check_names(&self, names: &[Name]) -> Result<()> {
        self.names(&Dn::default(), names, Audience::Anyone)
            .map(drop)
    }

    fn check_key(&self, key: &SubjectKey) -> Result<()> {
        let fits = |listed: &Option<_>| listed.map_or(key.is_rsa(), |one| key.suits(one));
        let is_listed = (self.algorithms.as_ref()).is_none_or(|all| all.iter().any(fits));
        (is_listed && !self.usage.suited_to(key).0.is_empty())
            .then_some(())
            .ok_or_else(|| not_allowed!("the profile does not allow {key} keys"))
    }

    /// Returns the subject as it goes into the certificate.
    fn subject(&self, asked: &Dn, wanted: &Extensions) -> Result<Dn> {
        self.check_subject(asked)?;
        // A CA that brings its key identifier may have signed under these very bytes.
        if self.is_ca() && wanted.key_id.is_some() && asked.is_fit_to_keep() {
            return Ok(asked.established());
        }
        asked.conformed()
    }

    fn check_subject(&self, subject: &Dn) -> Result<()> {
        if subject.is_empty() && (self.text.require_subject || self.is_ca()) {
            return Err(not_allowed!(
                "the profile needs a subject; put one in the request, or pass --subject"
            ));
        }
        let Some(allowed) = &self.text.subject_attributes else {
            return refuse_long_arcs(subject.attribute_types(), "subject_attributes");
        };
        match subject
            .attributes()
            .find(|name| !allowed.iter().any(|one| one.eq_ignore_ascii_case(name)))
        {
            Some(name) => Err(not_allowed!(
                "the profile does not allow {name} in the subject"
            )),
            None => Ok(()),
        }
    }

    /// Other key usages and extensions that are not critical are left out in silence, since stock
    /// configurations ask for them.
    fn check_extensions(&self, wanted: &Extensions) -> Result<()> {
        let is_for_ca = wanted.is_ca()
            || wanted.usage.is_some_and(Usage::has_ca_bits)
            || !wanted.constraints.is_empty();
        let depths = wanted
            .basic
            .and_then(|basic| basic.path_length)
            .zip(self.text.path_length);
        let allowed = self.allowed_purposes();
        let is_given = |oid| self.others.iter().any(|other| other.extn_id == oid);
        if is_for_ca && !self.is_ca() {
            Err(not_allowed!(
                "the request asks to be a CA, which the profile does not allow"
            ))
        } else if self.is_ca() && wanted.basic.is_some_and(|basic| !basic.ca) {
            Err(not_allowed!(
                "the request says that it is not for a CA, but the profile makes one"
            ))
        } else if !self.constraints.is_empty()
            && !wanted.constraints.is_empty()
            && wanted.constraints != self.constraints
        {
            Err(not_allowed!(
                "the request asks for other name constraints than the profile's; ask for the \
                 same, or none"
            ))
        } else if let Some((depth, most)) = depths.filter(|(depth, most)| depth > most) {
            Err(not_allowed!(
                "the request asks for a path length of {depth}, and the profile allows {most}"
            ))
        } else if let Some(purpose) = wanted
            .purposes
            .iter()
            .flatten()
            .find(|one| !one.is_within(allowed))
        {
            Err(not_allowed!(
                "the request asks for the extended key usage {purpose}, which the profile does \
                 not allow; {}",
                advice_on_purposes(wanted)
            ))
        } else if self.is_ca() && wanted.purposes.as_ref().is_some_and(Vec::is_empty) {
            Err(invalid!(
                "the request's extended key usage is empty; name one, or leave it out"
            ))
        } else if let Some(other) = wanted
            .others
            .iter()
            .find(|other| other.critical && !is_given(other.extn_id))
        {
            Err(not_allowed!(
                "the request asks for the critical extension {}, which the profile does not give",
                extensions::name(other.extn_id)
            ))
        } else {
            Ok(())
        }
    }

    fn names(&self, subject: &Dn, wanted: &[Name], audience: Audience) -> Result<Vec<Name>> {
        if wanted.len() > MAX_NAMES {
            return Err(invalid!("a certificate has at most {MAX_NAMES} names"));
        }
        let mut names = Vec::new();
        for name in wanted {
            let name = self.allowed(name, audience)?;
            names.extend((!names.contains(&name)).then_some(name));
        }
        if names.is_empty() && (self.text.require_name || subject.is_empty()) {
            return Err(not_allowed!(
                "the request has no subject alternative name, and the profile needs one; add it \
                 to the request{}",
                audience.hint(", or pass --san")
            ));
        }
        // A CA's constraints are for what it will issue.
        if !self.is_ca() {
            self.check_mailbox_in(subject)?;
            let is_server = Purpose::SERVER.is_within(self.allowed_purposes());
            if is_server && !names.iter().any(|name| matches!(name, Name::Dns(_))) {
                hosts_in(subject).try_for_each(|host| self.allowed(&host, audience).map(drop))?;
            }
            self.constraints
                .check(
                    &constrained_names(subject, &names, is_server),
                    "the profile",
                )
                .map_err(Error::into_refusal)?;
        }
        Ok(names)
    }

    /// A mailbox in the subject becomes an alternative name too. That gives nothing to a
    /// certificate that is only for servers, since no client knows a server by its mailbox.
    fn check_mailbox_in(&self, subject: &Dn) -> Result<()> {
        let is_allowed =
            self.text.names.contains(&Form::Email) || self.purposes == [Purpose::SERVER];
        if !is_allowed && subject.values(EMAIL).next().is_some() {
            return Err(not_allowed!(
                "the subject's emailAddress must be an alternative name too, and the profile \
                 allows no mailbox; pass a --subject without it"
            ));
        }
        Ok(())
    }

    /// The name in normal form.
    fn allowed(&self, name: &Name, audience: Audience) -> Result<Name> {
        let shown = || quoted(&name.to_string());
        if !self
            .text
            .names
            .iter()
            .any(|form| form.family() == name.family())
        {
            return Err(not_allowed!(
                "the profile does not allow the name {}, nor any of its kind{}",
                shown(),
                audience.hint("; leave it out with --only-san, or see the profile's `names`")
            ));
        }
        match name.normalized(audience)? {
            Name::Dns(host) if host.starts_with('*') && !self.text.wildcards => Err(not_allowed!(
                "the profile does not allow a wildcard such as {}",
                shown()
            )),
            name => Ok(name),
        }
    }

    /// Nothing, if it does not limit them.
    fn allowed_purposes(&self) -> Option<&[Purpose]> {
        Some(&self.purposes[..]).filter(|all| !all.is_empty())
    }
}

/// Such an OID is sound, but some readers refuse the whole certificate for it. So a request cannot
/// bring one in unless the profile's `setting` lists it.
fn refuse_long_arcs(mut oids: impl Iterator<Item = Oid>, setting: &str) -> Result<()> {
    match oids.find(Oid::has_long_arc) {
        Some(oid) => Err(not_allowed!(
            "the OID {oid} has an arc of over 32 bits, which some software cannot read; leave it \
             out, or list it in the profile's `{setting}`"
        )),
        None => Ok(()),
    }
}

/// Names the first built-in profile for end certificates that has all the purposes of a request.
fn advice_on_purposes(wanted: &Extensions) -> String {
    let has_all = |profile: Profile| {
        let mut purposes = wanted.purposes.iter().flatten();
        purposes.all(|purpose| profile.purposes.contains(purpose))
    };
    let mut built_in = BUILT_IN_PROFILES.into_iter().filter(|_| !wanted.is_ca());
    match built_in.find(|(_, text)| text.parse().is_ok_and(has_all)) {
        Some((name, _)) => format!("the built-in profile \"{name}\" has all that it asks for"),
        None => "use a profile whose `extended_key_usage` has it".to_owned(),
    }
}
