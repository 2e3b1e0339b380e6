//! Adding, listing and removing trust rules.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::SignedDuration;
use picnic_algorithms::pem_encode;
use picnic_audit::{Event, sha256};
use picnic_x509::Certificate;

use super::claims::{check_owner, check_pattern};
use super::issuers::https_url;
use super::key_set::KeySet;
use crate::access::{Authorized, IssuerKeys, TrustRule};
use crate::actions::ManageIdentities;
use crate::error::ApiError;
use crate::identities::find_unrevoked;
use crate::names::{check_trust_rule, quoted};
use crate::pages::{Listed, Page, PageRequest};
use crate::reason::ErrorReason;

const MAX_RULES: usize = 1000;
const MAX_CLAIMS: usize = 32;
const MAX_TEXT_BYTES: usize = 512;
const DEFAULT_LIFE: SignedDuration = SignedDuration::from_mins(15);
const MAX_LIFE_SECONDS: u32 = 3600;

/// What a new trust rule is to be.
#[derive(Default)]
pub struct TrustRuleSpec {
    /// The tokens' `iss`.
    pub issuer: String,
    /// What their `aud` must be, or include.
    pub audience: String,
    /// The pattern that each of these claims must match.
    pub claims: BTreeMap<String, String>,
    /// The identity that a token's holder becomes.
    pub identity: String,
    /// A file with the issuer's keys, if they are not to be fetched.
    pub jwks: Option<Bytes>,
    /// Where to fetch them, if not where the issuer's discovery document says.
    pub jwks_url: Option<String>,
    /// A file of certificates to trust for those fetches, in place of the system's.
    pub issuer_ca: Option<Bytes>,
    /// The life of each credential, by default 15 minutes.
    pub valid_for: Option<SignedDuration>,
}

/// A trust rule, with its name.
pub struct NamedTrustRule {
    /// Its name.
    pub name: String,
    /// Its record.
    pub rule: TrustRule,
}

impl Listed for NamedTrustRule {
    fn text_bytes(&self) -> usize {
        serde_json::to_vec(&self.rule).map_or(0, |json| json.len())
    }
}

/// Adds a trust rule. Nothing is fetched until a token comes.
///
/// # Errors
/// Fails if the name is taken, the identity is missing or revoked, a field is malformed, or the
/// claims would let anyone in.
pub async fn add_rule(
    proof: &Authorized<ManageIdentities>,
    name: String,
    spec: TrustRuleSpec,
) -> Result<NamedTrustRule, ApiError> {
    check_trust_rule(&name)?;
    check_text("the issuer", &spec.issuer)?;
    check_text("the audience", &spec.audience)?;
    check_claims(&spec.claims)?;
    check_owner(&spec.issuer, &spec.claims)?;
    let rule = TrustRule {
        id: format!("{:016x}", getrandom::u64().map_err(ApiError::internal)?),
        keys: issuer_keys(&spec)?,
        valid_seconds: life_seconds(spec.valid_for.unwrap_or(DEFAULT_LIFE))?,
        issuer: spec.issuer,
        audience: spec.audience,
        claims: spec.claims,
        identity: spec.identity,
        created: proof.now(),
    };
    let change = proof.change(move |draft, event, _| {
        find_unrevoked(draft, &rule.identity)?;
        if draft.has::<TrustRule>(&name) {
            let message =
                format!("a trust rule is named \"{name}\"; remove it, or choose another name");
            return Err(ApiError::new(ErrorReason::TrustRuleAlreadyExists, message));
        } else if draft.names::<TrustRule>("", "").count() >= MAX_RULES {
            return Err(ApiError::invalid(format!(
                "a store has at most {MAX_RULES} trust rules; remove one"
            )));
        }
        describe(event, &name, &rule);
        draft.put(&name, &rule);
        Ok(NamedTrustRule { name, rule })
    });
    change.await
}

/// Lists the trust rules.
///
/// # Errors
/// Fails if the page token is malformed.
pub fn list_rules(
    proof: &Authorized<ManageIdentities>,
    page: &PageRequest,
) -> Result<Page<NamedTrustRule>, ApiError> {
    let records = proof.records()?;
    page.fill(records.names::<TrustRule>("", &page.cursor()?), |name| {
        Ok(Some(NamedTrustRule {
            name: name.to_owned(),
            rule: records.require(name)?,
        }))
    })
}

/// Removes a trust rule, which ends its credentials, on their open connections too.
///
/// # Errors
/// Fails if none has this name.
pub async fn remove_rule(
    proof: &Authorized<ManageIdentities>,
    name: String,
) -> Result<NamedTrustRule, ApiError> {
    check_trust_rule(&name)?;
    let change = proof.change(move |draft, event, _| {
        let rule = draft.get(&name)?.ok_or_else(|| {
            let message =
                format!("no trust rule is named \"{name}\"; see `picnic identity trust list`");
            ApiError::new(ErrorReason::TrustRuleNotFound, message)
        })?;
        describe(event, &name, &rule);
        draft.remove::<TrustRule>(&name);
        Ok(NamedTrustRule { name, rule })
    });
    change.await
}

fn check_text(what: &str, text: &str) -> Result<(), ApiError> {
    let is_plain = !text.contains(char::is_control) && text.trim() == text;
    if !(is_plain && (1..=MAX_TEXT_BYTES).contains(&text.len())) {
        return Err(ApiError::invalid(format!(
            "{what} must be one line of 1 to {MAX_TEXT_BYTES} bytes, with no space around it"
        )));
    }
    Ok(())
}

fn check_claims(claims: &BTreeMap<String, String>) -> Result<(), ApiError> {
    if !(1..=MAX_CLAIMS).contains(&claims.len()) {
        return Err(ApiError::invalid(format!(
            "a trust rule needs from 1 to {MAX_CLAIMS} claims, since anyone can get a token for any \
             audience; name your own, as in repository=acme/app"
        )));
    }
    for (claim, pattern) in claims {
        check_text("the name of a claim", claim)?;
        check_text(&format!("the pattern of {}", quoted(claim)), pattern)?;
        check_pattern(claim, pattern)?;
    }
    Ok(())
}

fn life_seconds(life: SignedDuration) -> Result<u32, ApiError> {
    let seconds = life.as_secs().try_into().ok();
    (seconds.filter(|seconds| (1..=MAX_LIFE_SECONDS).contains(seconds))).ok_or_else(|| {
        ApiError::invalid(
            "a credential from a token lasts from a second to an hour; a longer job logs in again",
        )
    })
}

fn issuer_keys(spec: &TrustRuleSpec) -> Result<IssuerKeys, ApiError> {
    if let Some(file) = &spec.jwks {
        if spec.jwks_url.is_some() || spec.issuer_ca.is_some() {
            return Err(ApiError::invalid(
                "keys that are given are not fetched; leave out the address and the CA",
            ));
        }
        let keys = KeySet::read(file)
            .map_err(|cause| ApiError::invalid(format!("cannot use the JWK set: {cause}")))?;
        return Ok(IssuerKeys::Given(keys.to_json()));
    }
    let issuer = https_url(&spec.issuer);
    if issuer.is_none_or(|url| url.query().is_some() || url.fragment().is_some()) {
        return Err(ApiError::invalid(
            "the issuer must be an https address with no query, as in the tokens' iss; for any \
             other, give its keys with --jwks",
        ));
    }
    if let Some(url) = &spec.jwks_url {
        check_text("the address of the keys", url)?;
        https_url(url).ok_or_else(|| ApiError::invalid("the keys must be at an https address"))?;
    }
    let ca = spec.issuer_ca.as_deref().map(Certificate::read).transpose();
    let ca = ca.map_err(|error| {
        ApiError::new(
            ErrorReason::InvalidX509,
            format!("cannot read the issuer's CA: {error}"),
        )
    })?;
    let pem = |one: &Certificate| pem_encode("CERTIFICATE", one.der());
    Ok(IssuerKeys::Fetched {
        url: spec.jwks_url.clone(),
        ca: ca.map(|all| all.iter().map(pem).collect()),
    })
}

fn describe(event: &mut Event, name: &str, rule: &TrustRule) {
    event.note("rule", name);
    event.note("identity", &rule.identity);
    event.note("issuer", &rule.issuer);
    event.note("audience", &rule.audience);
    event.note("claims", &rule.claims);
    event.note("valid_seconds", rule.valid_seconds);
    match &rule.keys {
        IssuerKeys::Given(json) => event.note("jwks_sha256", sha256(json.as_bytes())),
        IssuerKeys::Fetched { url, ca } => {
            event.note("jwks_url", url);
            event.note(
                "issuer_ca_sha256",
                ca.as_ref().map(|pem| sha256(pem.as_bytes())),
            );
        }
    }
}
