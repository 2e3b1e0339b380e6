//! Logging in. A stranger learns only that its token was refused, and the log has the cause.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use jiff::{SignedDuration, Timestamp};
use picnic_algorithms::PublicKey;
use picnic_audit::{Actor, Event};
use picnic_store::StoreError;

use super::issuers::{Fetcher, Issuers, source_of};
use super::token::Token;
use crate::access::{AccessControl, Action, Call, Login, Principal, Terms, TrustRule, network_of};
use crate::actions::LogIn;
use crate::error::ApiError;
use crate::names::quoted;
use crate::observer::CoreObserver;
use crate::reason::ErrorReason;
use crate::tasks::detached;
use crate::tls_authority::{TlsAuthority, read_tls_key};
use crate::vault::Vault;

const ACTION: &str = "Login";
/// A whole fleet of runners can be behind one address.
const PER_ADDRESS: Quota = quota(20, 1000);
/// Of one address, so that it cannot keep the causes of others out of the log, and of all.
const LOGGED_OF_ADDRESS: Quota = quota(1, 100);
const LOGGED_REFUSALS: Quota = quota(20, 2000);
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// So that a refusal stays one short line, however many rules an issuer has.
const MAX_CAUSES: usize = 10;

const fn quota(per_second: u32, burst: u32) -> Quota {
    Quota::per_second(NonZeroU32::new(per_second).unwrap())
        .allow_burst(NonZeroU32::new(burst).unwrap())
}

/// A request for a client certificate.
pub struct LoginRequest {
    /// The OIDC token.
    pub token: String,
    /// The client's P-256 key, as a DER `SubjectPublicKeyInfo`.
    pub public_key: Vec<u8>,
    /// The only trust rule to try.
    pub rule: Option<String>,
}

/// A credential that a token was traded for.
pub struct LoggedIn {
    /// Whose it is.
    pub identity: String,
    /// The trust rule that gave it.
    pub rule: String,
    /// The client certificate, in PEM.
    pub certificate: String,
    /// When that expires.
    pub expires: Timestamp,
}

/// Trades tokens for client certificates.
pub struct Logins {
    vault: Arc<Vault>,
    access: Arc<AccessControl>,
    observer: Arc<dyn CoreObserver>,
    issuers: Issuers,
    per_address: DefaultKeyedRateLimiter<IpAddr>,
    logged_of_address: DefaultKeyedRateLimiter<IpAddr>,
    logged_refusals: DefaultDirectRateLimiter,
}

type NamedRule = (String, Arc<TrustRule>);

/// What the caller is told, and what only the log is.
struct Refusal {
    told: ApiError,
    cause: String,
}

impl Refusal {
    fn of_token(cause: String) -> Self {
        let message = "the token was not accepted; the server's log has the cause";
        Self {
            told: ApiError::new(ErrorReason::Unauthenticated, message),
            cause,
        }
    }
}

impl<E: Into<ApiError>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let told = error.into();
        Self {
            cause: told.message.clone(),
            told,
        }
    }
}

impl Logins {
    /// Puts the parts together.
    pub fn new(
        vault: Arc<Vault>,
        access: Arc<AccessControl>,
        fetcher: Arc<dyn Fetcher>,
        observer: Arc<dyn CoreObserver>,
    ) -> Self {
        Self {
            issuers: Issuers::new(fetcher, vault.store.clock()),
            vault,
            access,
            observer,
            per_address: RateLimiter::keyed(PER_ADDRESS),
            logged_of_address: RateLimiter::keyed(LOGGED_OF_ADDRESS),
            logged_refusals: RateLimiter::direct(LOGGED_REFUSALS),
        }
    }

    /// Certifies the caller's key for the identity of the trust rule that accepts its token.
    ///
    /// # Errors
    /// Fails if no rule accepts the token, or several do with different identities. It also fails if
    /// the issuer's keys cannot be fetched, the address is over its limit, or the server is sealed.
    pub async fn log_in(
        self: &Arc<Self>,
        address: IpAddr,
        request: LoginRequest,
    ) -> Result<LoggedIn, ApiError> {
        let logins = self.clone();
        // A stranger who hangs up must not cut short a fetch that others wait for.
        detached(async move {
            let result = logins.try_log_in(address, request).await;
            result.map_err(|refusal| logins.record_refusal(address, refusal))
        })
        .await
    }

    /// Forgets the addresses that have been quiet, and the keys that no rule needs.
    pub fn tidy(&self) {
        for limiter in [&self.per_address, &self.logged_of_address] {
            limiter.retain_recent();
            limiter.shrink_to_fit();
        }
        if let Ok(rules) = self.rules() {
            let named: HashSet<_> = rules.iter().map(|(_, rule)| source_of(rule)).collect();
            self.issuers.retain(|source| named.contains(source));
        }
    }

    async fn try_log_in(
        &self,
        address: IpAddr,
        request: LoginRequest,
    ) -> Result<LoggedIn, Refusal> {
        if self.per_address.check_key(&network_of(address)).is_err() {
            let message = "this address logs in too often; retry in a few seconds";
            return Err(ApiError::new(ErrorReason::RateLimited, message)
                .retry_after(RETRY_DELAY)
                .into());
        }
        let key = read_tls_key(&request.public_key)?;
        let mut rules = self.rules()?;
        let token = Arc::new(Token::read(&request.token).map_err(Refusal::of_token)?);
        token
            .check_time(self.vault.store.now())
            .map_err(Refusal::of_token)?;
        rules.retain(|(name, rule)| {
            token.issuer() == Some(&rule.issuer)
                && request.rule.as_ref().is_none_or(|wanted| wanted == name)
        });
        if rules.is_empty() {
            let named = request.rule.map(|name| format!(" named {}", quoted(&name)));
            return Err(Refusal::of_token(format!(
                "no trust rule{} has its issuer {}",
                named.unwrap_or_default(),
                quoted(token.issuer().unwrap_or_default())
            )));
        }
        let rule = self.accepting_rule(rules, &token).await?;
        self.certify(address, rule, &token, &key)
            .await
            .map_err(|error| match error.reason {
                ErrorReason::Unauthenticated => Refusal::of_token(error.message),
                _ => error.into(),
            })
    }

    fn rules(&self) -> Result<Vec<NamedRule>, StoreError> {
        let records = self.vault.store.read()?;
        let mut rules = Vec::new();
        for name in records.names::<TrustRule>("", "") {
            rules.extend(TrustRule::load(&records, name)?.map(|rule| (name.to_owned(), rule)));
        }
        Ok(rules)
    }

    /// The signature comes first, so that a forged token learns nothing of a rule's claims.
    async fn accepting_rule(
        &self,
        rules: Vec<NamedRule>,
        token: &Arc<Token>,
    ) -> Result<NamedRule, Refusal> {
        let mut verdicts = HashMap::new();
        let mut accepting: Vec<NamedRule> = Vec::new();
        let mut causes = Vec::new();
        for (name, rule) in rules {
            let source = source_of(&rule);
            if !verdicts.contains_key(&source) {
                verdicts.insert(source.clone(), self.issuers.verify(&source, token).await);
            }
            let checked = match &verdicts[&source] {
                Ok(true) => token.check_against(&rule),
                Ok(false) => Err("its signature is by none of the issuer's keys".to_owned()),
                Err(cause) => Err(cause.clone()),
            };
            match checked {
                Ok(()) => accepting.push((name, rule)),
                Err(cause) => causes.push(format!("rule \"{name}\": {cause}")),
            }
        }
        causes.truncate(MAX_CAUSES);
        let cause = causes.join("; ");
        match &accepting[..] {
            [] if verdicts.values().all(Result::is_err) => {
                let message = "the token cannot be checked now; retry, and see the server's log";
                let told = ApiError::new(ErrorReason::StoreUnavailable, message);
                Err(Refusal {
                    told: told.retry_after(RETRY_DELAY),
                    cause,
                })
            }
            [] => Err(Refusal::of_token(cause)),
            [(first, rule), others @ ..] => {
                match others.iter().find(|(_, other)| other.identity != rule.identity) {
                    None => Ok((first.clone(), rule.clone())),
                    Some((second, _)) => Err(ApiError::invalid(format!(
                        "the trust rules \"{first}\" and \"{second}\" accept this token as different \
                         identities; choose one with --rule"
                    ))
                    .into()),
                }
            }
        }
    }

    async fn certify(
        &self,
        address: IpAddr,
        (name, rule): NamedRule,
        token: &Token,
        key: &PublicKey,
    ) -> Result<LoggedIn, ApiError> {
        let login = Login {
            rule: name.clone(),
            rule_id: rule.id.clone(),
            claims: token.claims.telling(),
        };
        let principal = Principal::of_token(&rule.identity, login.clone(), address);
        let call = Call::new(
            self.access.clone(),
            principal,
            Some(ACTION.into()),
            None,
            None,
        );
        call.admit(LogIn::RULE)?;
        let proof = call.authorize_server::<LogIn>()?;

        let now = proof.now();
        let expires = now + SignedDuration::from_secs(rule.valid_seconds.into());
        let mut event = proof.event().with("claims", &token.claims.0);
        let authority = TlsAuthority::load(&*proof.records()?, now).map_err(ApiError::internal)?;
        let issued = authority.certify_client(
            &mut event,
            &rule.identity,
            key,
            expires,
            &Terms::Login(login),
        );
        let issued = issued.map_err(ApiError::internal)?;
        // Every later record of this credential has the same, and so leads here.
        event.actor.certificate = Some(issued.fields.serial.to_string().into());
        proof.record(event).await?;
        Ok(LoggedIn {
            identity: rule.identity.clone(),
            rule: name,
            certificate: issued.pem,
            expires: issued.fields.not_after,
        })
    }

    fn record_refusal(&self, address: IpAddr, Refusal { told, cause }: Refusal) -> ApiError {
        self.observer.refused(told.reason);
        if self
            .logged_of_address
            .check_key(&network_of(address))
            .is_ok()
            && self.logged_refusals.check().is_ok()
        {
            let address = address.to_canonical().to_string();
            tracing::warn!(address, cause, "refused a login");
            let actor = Actor {
                identity: "(login)".into(),
                address: Some(address.into()),
                ..Actor::default()
            };
            let event = Event::new(actor, ACTION).with("cause", cause);
            self.vault.audit.record_failure(Event {
                outcome: told.reason.name(),
                ..event
            });
        }
        told
    }
}
