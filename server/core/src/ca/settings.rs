//! Where a CA's CRLs are published, how long they last, and whether it answers OCSP.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use picnic_audit::Event;
use picnic_x509::MAX_DAYS;
use url::Url;

use super::approval::approve_managing;
use super::describe::CaInfo;
use super::records::{CrlState, Settings};
use super::state::Ca;
use crate::access::Authorized;
use crate::actions::ManageCa;
use crate::approvals::Details;
use crate::error::ApiError;
use crate::names::KeyName;

const MAX_URL_BYTES: usize = 512;
const DEFAULT_CRL_LIFE_SECONDS: u32 = 7 * 86_400;
const CRL_LIFE_SECONDS: RangeInclusive<u32> = 5..=MAX_DAYS * 86_400;

/// How a CA publishes. A field that is `None` keeps its value, or for a new CA takes the default.
#[derive(Default)]
pub struct Publishing {
    /// The `http` address that its certificates name for its CRL and certificate. Empty means none,
    /// which is the default.
    pub base_url: Option<String>,
    /// How long each CRL lasts, by default a week.
    pub crl_life: Option<SignedDuration>,
    /// Whether it answers OCSP, which by default it does not.
    pub ocsp: Option<bool>,
}

impl Publishing {
    pub(super) fn describe(&self, details: Details) -> Details {
        details
            .with_each(
                "base_url",
                self.base_url.as_ref().map(|url| format!("{url:?}")),
            )
            .with_each("crl_life", self.crl_life.map(|life| format!("{life:#}")))
            .with_each("ocsp", self.ocsp)
    }
}

/// Changes how a CA publishes.
///
/// # Errors
/// Fails if there is no such CA, the address or the life is not allowed, or a CA whose key is
/// elsewhere is to answer OCSP.
pub async fn update(
    proof: &Authorized<ManageCa>,
    publishing: Publishing,
) -> Result<CaInfo, ApiError> {
    Ca::of(proof)?.settings.apply(&publishing)?;
    approve_managing(proof, publishing.describe(Details::of("update-ca"))).await?;
    proof
        .change(move |draft, event, proof| {
            let name = proof.name();
            let ca = Ca::load(draft, name, draft.now())?;
            if publishing.ocsp == Some(true) && ca.settings.key.is_none() {
                return Err(ca.unusable(
                    "has its key elsewhere, so it cannot sign OCSP answers; publish its CRL instead",
                ));
            }
            let mut settings = ca.settings;
            settings.apply(&publishing)?;
            if publishing.crl_life.is_some() {
                let state: CrlState = draft.require(name.as_str())?;
                draft.put(
                    name.as_str(),
                    &CrlState {
                        changes: state.changes + 1,
                        ..state
                    },
                );
            }
            settings.describe(event, name);
            draft.put(name.as_str(), &settings);
            Ok(())
        })
        .await?;
    CaInfo::of(proof)
}

impl Settings {
    pub(super) fn new(publishing: &Publishing, created: Timestamp) -> Result<Self, ApiError> {
        let id = format!("{:016x}", getrandom::u64().map_err(ApiError::internal)?);
        let mut settings = Self {
            id,
            key: None,
            parent: None,
            base_url: None,
            crl_life_seconds: DEFAULT_CRL_LIFE_SECONDS,
            ocsp: false,
            created,
        };
        settings.apply(publishing)?;
        Ok(settings)
    }

    pub(super) fn describe(&self, event: &mut Event, name: &KeyName) {
        event.note("ca", name.as_str());
        event.note("base_url", &self.base_url);
        event.note("crl_life_seconds", self.crl_life_seconds);
        event.note("ocsp", self.ocsp);
    }

    fn apply(&mut self, publishing: &Publishing) -> Result<(), ApiError> {
        if let Some(url) = &publishing.base_url {
            self.base_url = checked_url(url)?;
        }
        if let Some(life) = publishing.crl_life {
            let seconds = life
                .as_secs()
                .try_into()
                .ok()
                .filter(|seconds| CRL_LIFE_SECONDS.contains(seconds));
            self.crl_life_seconds = seconds
                .ok_or_else(|| ApiError::invalid("a CRL lasts from 5 seconds to 100 years"))?;
        }
        self.ocsp = publishing.ocsp.unwrap_or(self.ocsp);
        Ok(())
    }
}

/// The text goes into certificates as it is, so it must need none of the repairs that a parser
/// makes.
fn checked_url(text: &str) -> Result<Option<String>, ApiError> {
    let url = text.trim().trim_end_matches('/');
    if url.is_empty() {
        return Ok(None);
    }
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    let is_plain = scheme.eq_ignore_ascii_case("http")
        && url.len() <= MAX_URL_BYTES
        && rest
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c))
        && !authority.is_empty()
        && !authority.ends_with(':')
        && !authority.contains('%')
        && Url::parse(url).is_ok();
    if !is_plain {
        return Err(ApiError::invalid(
            "the base URL must be like http://pki.example.com, in ASCII and with no query; \
             clients do not fetch CRLs over https",
        ));
    }
    Ok(Some(format!("http://{rest}")))
}
