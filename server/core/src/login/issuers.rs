//! Fetching and keeping the keys of token issuers. Strangers cause these fetches, so they are paced.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use picnic_store::Clock;
use serde::Deserialize;
use url::Url;

use super::key_set::KeySet;
use super::token::Token;
use crate::access::{IssuerKeys, TrustRule};
use crate::tasks::off_thread;

/// How long a key that the issuer has withdrawn is still accepted.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// The same, while the issuer cannot be reached.
const STALE_FOR: Duration = Duration::from_secs(3600);
/// An issuer is asked once in this time, after a burst.
const FETCH_PERIOD: Duration = Duration::from_secs(5);
const FETCH_BURST: u32 = 3;
/// For the discovery document and the keys together.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Gets documents over verified HTTPS. It follows no redirect, and bounds what it reads.
pub trait Fetcher: Send + Sync {
    /// Returns the body at `url`, or else a cause that has nothing of what the host sent. `ca` has
    /// the certificates to trust in place of the system's, in PEM.
    fn get<'a>(
        &'a self,
        url: &'a Url,
        ca: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<u8>, String>>;
}

/// An issuer, and where its keys come from. Rules that agree on both share the keys.
pub(super) type Source = (String, IssuerKeys);

pub(super) fn source_of(rule: &TrustRule) -> Source {
    (rule.issuer.clone(), rule.keys.clone())
}

pub(super) struct Issuers {
    fetcher: Arc<dyn Fetcher>,
    clock: Arc<dyn Clock>,
    /// Holds only what trust rules name, so strangers cannot grow it.
    all: Mutex<HashMap<Source, Arc<Issuer>>>,
}

#[derive(Default)]
struct Issuer {
    /// The last keys that were read, and the uptime then.
    keys: Mutex<Option<(Arc<KeySet>, Duration)>>,
    /// Held during a fetch, so that tokens which wait together share one.
    fetches: tokio::sync::Mutex<Fetches>,
}

#[derive(Default)]
struct Fetches {
    /// The uptime at which the whole burst is free again.
    paid_until: Duration,
    /// The uptime at which the last one ended, and its failure.
    last: Option<(Duration, Option<String>)>,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: String,
}

impl Issuers {
    pub fn new(fetcher: Arc<dyn Fetcher>, clock: Arc<dyn Clock>) -> Self {
        Self {
            fetcher,
            clock,
            all: Mutex::default(),
        }
    }

    /// Returns whether one of the issuer's keys signed `token`, or else why they cannot be had.
    pub async fn verify(&self, source: &Source, token: &Arc<Token>) -> Result<bool, String> {
        let issuer = lock(&self.all).entry(source.clone()).or_default().clone();
        let arrived = self.clock.uptime();
        if self.verify_with_kept(&issuer, FRESH_FOR, token).await == Some(true) {
            return Ok(true);
        }
        // The keys are old, or the issuer may have a new one.
        let failure = self.refresh(source, &issuer, arrived).await;
        match (
            self.verify_with_kept(&issuer, STALE_FOR, token).await,
            failure,
        ) {
            (Some(true), _) => Ok(true),
            (_, Some(cause)) => Err(cause),
            (_, None) => Ok(false),
        }
    }

    /// Forgets the issuers that no rule names any more.
    pub fn retain(&self, is_named: impl Fn(&Source) -> bool) {
        lock(&self.all).retain(|source, _| is_named(source));
    }

    async fn verify_with_kept(
        &self,
        issuer: &Issuer,
        max_age: Duration,
        token: &Arc<Token>,
    ) -> Option<bool> {
        let kept = lock(&issuer.keys).clone();
        let (keys, _) = kept.filter(|(_, read)| self.clock.uptime() <= *read + max_age)?;
        let token = token.clone();
        off_thread(move || keys.verifies(&token)).await.ok()
    }

    /// Reads the keys again, if that is due. Returns the failure of the last attempt.
    async fn refresh(&self, source: &Source, issuer: &Issuer, arrived: Duration) -> Option<String> {
        let mut fetches = issuer.fetches.lock().await;
        let now = self.clock.uptime();
        let is_shared = (fetches.last.as_ref()).is_some_and(|(ended, _)| arrived < *ended);
        if !is_shared && fetches.paid_until <= now + FETCH_PERIOD * (FETCH_BURST - 1) {
            fetches.paid_until = fetches.paid_until.max(now) + FETCH_PERIOD;
            let read = tokio::time::timeout(TIMEOUT, self.read(source)).await;
            let read = read.unwrap_or_else(|_| Err(format!("no answer came in {TIMEOUT:?}")));
            if let Err(cause) = &read {
                tracing::warn!(issuer = source.0, cause, "cannot get a token issuer's keys");
            }
            let failure = read
                .map(|keys| *lock(&issuer.keys) = Some((keys.into(), now)))
                .err();
            fetches.last = Some((self.clock.uptime(), failure));
        }
        fetches.last.as_ref()?.1.clone()
    }

    async fn read(&self, (issuer, keys): &Source) -> Result<KeySet, String> {
        let file = match keys {
            IssuerKeys::Given(json) => json.clone().into_bytes(),
            IssuerKeys::Fetched { url, ca } => {
                let url = match url {
                    Some(url) => https_url(url).ok_or("the rule's address is malformed")?,
                    None => self.discover(issuer, ca.as_deref()).await?,
                };
                let fetched = self.fetcher.get(&url, ca.as_deref()).await;
                fetched.map_err(|cause| format!("the key set cannot be fetched: {cause}"))?
            }
        };
        KeySet::read_published(&file).map_err(|cause| format!("the key set is refused: {cause}"))
    }

    /// OpenID Connect Discovery 1.0, section 4.
    async fn discover(&self, issuer: &str, ca: Option<&str>) -> Result<Url, String> {
        let url = format!(
            "{}/.well-known/openid-configuration",
            issuer.trim_end_matches('/')
        );
        let url = https_url(&url).ok_or("the issuer is no https address")?;
        let body = self.fetcher.get(&url, ca).await;
        let body = body.map_err(|cause| format!("{url} cannot be fetched: {cause}"))?;
        let document: Discovery =
            serde_json::from_slice(&body).map_err(|_| format!("{url} is no discovery document"))?;
        if document.issuer != issuer {
            return Err(format!("{url} names another issuer than the rule does"));
        }
        // Only an administrator chooses where the server connects.
        let keys = https_url(&document.jwks_uri).filter(|keys| keys.origin() == url.origin());
        keys.ok_or_else(|| format!("{url} has the keys on another host; give the rule --jwks-url"))
    }
}

/// Reads an `https` address with no user in it.
pub(super) fn https_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    (url.scheme() == "https" && url.username().is_empty() && url.password().is_none())
        .then_some(url)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
