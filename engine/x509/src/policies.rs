//! Certificate policies along a chain (RFC 5280, sections 6.1.3 to 6.1.5).
//!
//! Any policy is acceptable here, so a chain fails only if a CA requires an explicit policy and none
//! holds all the way down. That depends only on the deepest level of RFC 9618's graph, so only that
//! level is kept. Time and memory grow with the size of the extensions, and not with their product.

use std::collections::BTreeSet;

use const_oid::ObjectIdentifier;
use const_oid::db::rfc5280::*;
use der::asn1::Any;
use der::{DecodeOwned, Sequence};

use crate::error::{not_allowed, unsupported};
use crate::{Fields, Oid, Result, extensions};

/// The extensions that are read here.
pub(crate) const EXTENSIONS: [ObjectIdentifier; 4] = [
    ID_CE_CERTIFICATE_POLICIES,
    ID_CE_POLICY_MAPPINGS,
    ID_CE_POLICY_CONSTRAINTS,
    ID_CE_INHIBIT_ANY_POLICY,
];

const ANY: Oid = Oid::of(ObjectIdentifier::new_unwrap("2.5.29.32.0"));
/// Of a list of policies or of mappings.
const MAX_BYTES: usize = 64 << 10;

#[derive(Sequence)]
struct PolicyInformation {
    id: Oid,
    qualifiers: Option<Any>,
}

#[derive(Sequence)]
struct Mapping {
    issuers: Oid,
    subjects: Oid,
}

/// Each is the number of certificates that may follow before it takes effect.
#[derive(Default, Sequence)]
struct PolicyConstraints {
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    require_explicit: Option<u64>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    inhibit_mapping: Option<u64>,
}

/// The state of section 6.1.2. A counter that no CA has set is too high to run out.
struct State<'a> {
    /// The policies under which the next certificate may be issued.
    expected: BTreeSet<Oid>,
    explicit_policy: u64,
    policy_mapping: u64,
    inhibit_any_policy: u64,
    /// The CA that set `explicit_policy`.
    required_by: &'a Fields,
}

/// Checks a chain that goes from a subject towards its root.
pub(crate) fn check(chain: &[&Fields]) -> Result<()> {
    let [subject, between @ .., top] = chain else {
        return Ok(());
    };
    let is_limited = |one: &&Fields| {
        find(one, ID_CE_POLICY_CONSTRAINTS)
            .or(find(one, ID_CE_POLICY_MAPPINGS))
            .is_some()
    };
    if !chain.iter().any(is_limited) {
        return Ok(());
    }

    let mut state = State {
        expected: [ANY].into(),
        explicit_policy: u64::MAX,
        policy_mapping: u64::MAX,
        inhibit_any_policy: u64::MAX,
        required_by: top,
    };
    // Section 6.1 starts below the trusted certificate, whose constraints count here too
    // (RFC 5937). Its policies do only if it has some from a CA above it.
    if !top.is_root() && find(top, ID_CE_CERTIFICATE_POLICIES).is_some() {
        state.expected = state.map(top, state.valid_policies(top, true)?)?;
    }
    state.constrain(top)?;
    for ca in between.iter().rev() {
        let valid = state.valid_policies(ca, ca.is_self_issued())?;
        state.require_one(&valid, ca)?;
        state.expected = state.map(ca, valid)?;
        if !ca.is_self_issued() {
            state.count_down();
        }
        state.constrain(ca)?;
    }

    // Section 6.1.5, steps (a), (b) and (g).
    let valid = state.valid_policies(subject, false)?;
    state.count_down();
    if constraints(subject)?.require_explicit == Some(0) {
        (state.explicit_policy, state.required_by) = (0, subject);
    }
    state.require_one(&valid, subject)
}

impl<'a> State<'a> {
    /// Section 6.1.3, steps (d) and (e). `is_exempt` if `inhibitAnyPolicy` does not bind it.
    fn valid_policies(&self, certificate: &Fields, is_exempt: bool) -> Result<BTreeSet<Oid>> {
        let listed: Option<Vec<PolicyInformation>> = read(certificate, ID_CE_CERTIFICATE_POLICIES)?;
        let mut valid = BTreeSet::new();
        let ids: BTreeSet<_> = listed
            .into_iter()
            .flatten()
            .map(|policy| policy.id)
            .collect();
        for id in ids {
            if id != ANY && (self.expected.contains(&id) || self.expected.contains(&ANY)) {
                valid.insert(id);
            } else if id == ANY && (self.inhibit_any_policy > 0 || is_exempt) {
                valid.extend(&self.expected);
            }
        }
        Ok(valid)
    }

    /// Section 6.1.3, step (f).
    fn require_one(&self, valid: &BTreeSet<Oid>, certificate: &Fields) -> Result<()> {
        if self.explicit_policy > 0 || !valid.is_empty() {
            return Ok(());
        }
        let some: Vec<_> = self.expected.iter().take(5).map(Oid::to_string).collect();
        let advice = if self.expected.is_empty() {
            "the CAs above it have none in common".to_owned()
        } else if self.expected.contains(&ANY) {
            "it needs one, from the `policies` of its profile".to_owned()
        } else {
            format!(
                "it needs one of {}, from the `policies` of its profile",
                some.join(", ")
            )
        };
        Err(not_allowed!(
            "{} requires an explicit policy, and none holds for {}; {advice}",
            self.required_by.label(),
            certificate.label()
        ))
    }

    /// Section 6.1.4, steps (a) and (b). Returns the policies that are expected below `ca`.
    fn map(&self, ca: &Fields, valid: BTreeSet<Oid>) -> Result<BTreeSet<Oid>> {
        let mappings: Vec<Mapping> = read(ca, ID_CE_POLICY_MAPPINGS)?.unwrap_or_default();
        if mappings
            .iter()
            .any(|one| one.issuers == ANY || one.subjects == ANY)
        {
            return Err(not_allowed!(
                "{} maps a policy to or from anyPolicy",
                ca.label()
            ));
        }
        let mut expected = valid.clone();
        for mapping in &mappings {
            expected.remove(&mapping.issuers);
        }
        if self.policy_mapping > 0 {
            let applies = |one: &&Mapping| valid.contains(&one.issuers) || valid.contains(&ANY);
            expected.extend(mappings.iter().filter(applies).map(|one| one.subjects));
        }
        Ok(expected)
    }

    /// Section 6.1.4, step (h).
    fn count_down(&mut self) {
        for counter in [
            &mut self.explicit_policy,
            &mut self.policy_mapping,
            &mut self.inhibit_any_policy,
        ] {
            *counter = counter.saturating_sub(1);
        }
    }

    /// Section 6.1.4, steps (i) and (j).
    fn constrain(&mut self, ca: &'a Fields) -> Result<()> {
        let own = constraints(ca)?;
        if let Some(skip) = own
            .require_explicit
            .filter(|&skip| skip < self.explicit_policy)
        {
            (self.explicit_policy, self.required_by) = (skip, ca);
        }
        self.policy_mapping = self
            .policy_mapping
            .min(own.inhibit_mapping.unwrap_or(u64::MAX));
        let inhibit_any = read(ca, ID_CE_INHIBIT_ANY_POLICY)?.unwrap_or(u64::MAX);
        self.inhibit_any_policy = self.inhibit_any_policy.min(inhibit_any);
        Ok(())
    }
}

fn constraints(certificate: &Fields) -> Result<PolicyConstraints> {
    Ok(read(certificate, ID_CE_POLICY_CONSTRAINTS)?.unwrap_or_default())
}

fn find(certificate: &Fields, oid: ObjectIdentifier) -> Option<&[u8]> {
    let mut others = certificate.extensions.others.iter();
    Some(
        others
            .find(|other| other.extn_id.is(oid))?
            .extn_value
            .as_bytes(),
    )
}

/// They are decoded only here, since most chains have no use for them.
fn read<T: DecodeOwned<Error = der::Error>>(
    certificate: &Fields,
    oid: ObjectIdentifier,
) -> Result<Option<T>> {
    let what = || {
        format!(
            "the extension {} of {}",
            extensions::name(Oid::of(oid)),
            certificate.label()
        )
    };
    match find(certificate, oid) {
        None => Ok(None),
        Some(der) if der.len() > MAX_BYTES => {
            Err(unsupported!("{} is over {MAX_BYTES} bytes", what()))
        }
        Some(der) => (T::from_der(der).map(Some))
            .map_err(|error| not_allowed!("{} is malformed ({error})", what())),
    }
}
