//! Profiles: what a certificate gets, and what its request may ask for. `docs/profiles.md` has the
//! format.

use std::collections::BTreeSet;
use std::str::FromStr;

use const_oid::db::rfc5280::ID_CE_CERTIFICATE_POLICIES;
use der::asn1::OctetString;
use der::{Decode, Encode};
use picnic_algorithms::Algorithm;
use serde::Deserialize;
use x509_cert::ext::pkix::KeyUsages::KeyCertSign;

use crate::asn1::Value;
use crate::constraints::{constrained_names, hosts_in};
use crate::dn::EMAIL;
use crate::error::{invalid, not_allowed, quoted};
use crate::extensions::{self, MAX_NAMES, UNDERSTOOD, extension};
use crate::names::Form;
use crate::syntax::{HostReader, host_name, mapped_host_name};
use crate::{
    Basic, Constraints, Dn, Error, Extension, Extensions, Name, Oid, Purpose, Result, SubjectKey,
    Template, Usage,
};

/// A hundred years.
pub const MAX_DAYS: u32 = 36_525;
const MAX_BYTES: usize = 64 << 10;

/// The names and the texts of the profiles that a CA starts with.
pub const BUILT_IN_PROFILES: [(&str, &str); 5] = [
    ("client", include_str!("../profiles/client.toml")),
    (
        "code-signing",
        include_str!("../profiles/code-signing.toml"),
    ),
    (
        "intermediate",
        include_str!("../profiles/intermediate.toml"),
    ),
    ("server", include_str!("../profiles/server.toml")),
    (
        "server-client",
        include_str!("../profiles/server-client.toml"),
    ),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Text {
    days: u32,
    ca: bool,
    path_length: Option<u32>,
    key_usage: Vec<String>,
    extended_key_usage: Vec<String>,
    names: Vec<Form>,
    require_name: bool,
    require_subject: bool,
    wildcards: bool,
    permit: Vec<String>,
    exclude: Vec<String>,
    subject_attributes: Option<Vec<String>>,
    algorithms: Option<Vec<String>>,
    policies: Vec<String>,
    extensions: Vec<ExtensionText>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExtensionText {
    oid: String,
    #[serde(default)]
    critical: bool,
    #[serde(with = "hex")]
    der: Vec<u8>,
}

/// A profile that has been checked. It parses from TOML.
pub struct Profile {
    text: Text,
    usage: Usage,
    purposes: Vec<Purpose>,
    constraints: Constraints,
    /// Nothing stands for RSA.
    algorithms: Option<Vec<Option<Algorithm>>>,
    others: Vec<Extension>,
}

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

impl FromStr for Profile {
    type Err = Error;

    fn from_str(source: &str) -> Result<Self> {
        Self::parse(source, host_name)
    }
}

impl Profile {
    /// Reads a profile that a store holds. It may spell a host in `permit` or `exclude` with
    /// characters that IDNA replaces, as a new one may not.
    ///
    /// # Errors
    /// Fails if the profile is malformed.
    pub fn from_stored(source: &str) -> Result<Self> {
        Self::parse(source, mapped_host_name)
    }

    fn parse(source: &str, read_host: HostReader) -> Result<Self> {
        if source.len() > MAX_BYTES {
            return Err(invalid!("it is over {MAX_BYTES} bytes"));
        }
        let source = source.trim_start_matches('\u{feff}');
        let text: Text = toml::from_str(source).map_err(|error| {
            let line = source[..error.span().map_or(0, |span| span.start)]
                .matches('\n')
                .count()
                + 1;
            invalid!(
                "line {line}: {}",
                error.message().chars().take(400).collect::<String>()
            )
        })?;
        let usage = Usage::parse(&text.key_usage)?;
        if !(1..=MAX_DAYS).contains(&text.days) {
            return Err(invalid!("days must be from 1 to {MAX_DAYS}"));
        } else if usage.0.is_empty() {
            return Err(invalid!(
                "key_usage is missing; most certificates need digital-signature"
            ));
        } else if text.ca != usage.0.contains(KeyCertSign)
            || !text.ca && (text.path_length.is_some() || usage.has_ca_bits())
        {
            return Err(invalid!(
                "a CA needs key-cert-sign, and only a CA may have that, crl-sign or a path_length"
            ));
        }
        let algorithm = |name: &String| match name.eq_ignore_ascii_case("rsa") {
            true => Ok(None),
            false => name
                .parse()
                .map(Some)
                .map_err(|error| invalid!("{error}, or rsa")),
        };
        let algorithms = text
            .algorithms
            .as_ref()
            .map(|all| all.iter().map(algorithm).collect());
        Ok(Self {
            usage,
            purposes: text
                .extended_key_usage
                .iter()
                .map(|name| name.parse())
                .collect::<Result<_>>()?,
            constraints: Constraints::parse_with(&text.permit, &text.exclude, read_host)?,
            algorithms: algorithms.transpose()?,
            others: other_extensions(&text)?,
            text,
        })
    }
}

fn other_extensions(text: &Text) -> Result<Vec<Extension>> {
    let mut list = Vec::new();
    if !text.policies.is_empty() {
        // A `PolicyInformation` without qualifiers is a sequence of one OID.
        let policies = text.policies.iter().map(|text| Ok([text.parse::<Oid>()?]));
        let mut policies = policies.collect::<Result<Vec<_>>>()?;
        let mut seen = BTreeSet::new();
        policies.retain(|policy| seen.insert(*policy));
        list.push(extension(
            ID_CE_CERTIFICATE_POLICIES,
            false,
            policies.to_der()?,
        )?);
    }
    for ExtensionText {
        oid: name,
        critical,
        der,
    } in &text.extensions
    {
        let oid: Oid = name.parse()?;
        if oid.is_among(&UNDERSTOOD) {
            return Err(invalid!(
                "the extension {name} is made from other settings; leave it out"
            ));
        }
        Value::from_der(der)
            .map_err(|_| invalid!("the der of the extension {name} is not one DER value"))?;
        list.push(Extension {
            extn_id: oid,
            critical: *critical,
            extn_value: OctetString::new(&der[..])?,
        });
    }
    extensions::require_distinct(&list).map(|()| list)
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
        let names = self.names(&subject, &wanted.names)?;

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

    /// Checks names before there is a request for them.
    ///
    /// # Errors
    /// Fails if the profile does not allow one.
    pub fn check_names(&self, names: &[Name]) -> Result<()> {
        self.names(&Dn::default(), names).map(drop)
    }

    fn check_key(&self, key: &SubjectKey) -> Result<()> {
        let is_listed = self
            .algorithms
            .as_ref()
            .is_none_or(|all| all.contains(&key.algorithm()));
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

    fn names(&self, subject: &Dn, wanted: &[Name]) -> Result<Vec<Name>> {
        if wanted.len() > MAX_NAMES {
            return Err(invalid!("a certificate has at most {MAX_NAMES} names"));
        }
        let mut names = Vec::new();
        for name in wanted {
            let name = self.allowed(name)?;
            names.extend((!names.contains(&name)).then_some(name));
        }
        if names.is_empty() && (self.text.require_name || subject.is_empty()) {
            return Err(not_allowed!(
                "the request has no subject alternative name, and the profile needs one; add it \
                 to the request, or pass --san"
            ));
        }
        // A CA's constraints are for what it will issue.
        if !self.is_ca() {
            self.check_mailbox_in(subject)?;
            let is_server = Purpose::SERVER.is_within(self.allowed_purposes());
            if is_server && !names.iter().any(|name| matches!(name, Name::Dns(_))) {
                hosts_in(subject).try_for_each(|host| self.allowed(&host).map(drop))?;
            }
            self.constraints.check(
                &constrained_names(subject, &names, is_server),
                "the profile",
            )?;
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
    fn allowed(&self, name: &Name) -> Result<Name> {
        let shown = || quoted(&name.to_string());
        if !self
            .text
            .names
            .iter()
            .any(|form| form.family() == name.family())
        {
            return Err(not_allowed!(
                "the profile does not allow the name {}, nor any of its kind; leave it out with \
                 --only-san, or see the profile's `names`",
                shown()
            ));
        }
        match name.normalized()? {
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
