//! Who a front end has authenticated.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use picnic_audit::Actor;
use picnic_store::Records;
use picnic_x509::Certificate;
use serde_json::json;

use super::identity::Identity;
use super::terms::{Login, Terms};
use super::trust_rule::TrustRule;
use crate::admission::Holder;
use crate::error::ApiError;
use crate::names::{check_identity, share_name};
use crate::reason::ErrorReason;

/// The other end of a connection, as a front end has authenticated it.
#[derive(Clone)]
pub struct Principal {
    pub(super) actor: Actor,
    authentication: Authentication,
    /// `None` if it has shown none, or one that only TLS's parser reads.
    certificate: Option<Arc<Certificate>>,
    terms: Arc<Terms>,
    /// Tells this connection from the identity's others. The server's own work has 0.
    connection: u64,
}

/// Works out, from the latest records, what a caller that has no identity of its own may do.
pub(crate) type Standing = dyn Fn(&Records) -> Result<Arc<Identity>, ApiError> + Send + Sync;

#[derive(Clone)]
enum Authentication {
    /// `dev` asks for none, nor does the server of itself.
    Unneeded,
    Certificate {
        expires: Timestamp,
    },
    /// The certificate is trusted, but has no common name that an identity could have.
    Nameless,
    /// Another part of the core has authenticated it, as ACME does an account.
    Delegated(Arc<Standing>),
}

impl Principal {
    /// Returns the holder of a client certificate that TLS has verified.
    pub fn of_certificate(
        common_name: &str,
        serial: &str,
        expires: Timestamp,
        address: IpAddr,
    ) -> Self {
        if check_identity(common_name).is_err() {
            return Self::nameless(address);
        }
        let mut principal = Self::new(
            common_name,
            address,
            Authentication::Certificate { expires },
        );
        principal.actor.certificate = Some(serial.into());
        principal
    }

    /// Adds the DER of the certificate, which has the holder's key and may limit it.
    #[must_use]
    pub fn holding(self, der: &[u8]) -> Self {
        // The store's own authority writes none that this refuses.
        let Ok(certificate) = Certificate::from_der(der.to_vec()) else {
            return self;
        };
        match Terms::read(&certificate.extensions.names) {
            Some(terms) => Self {
                certificate: Some(certificate.into()),
                ..self.on_terms(terms)
            },
            None => Self {
                authentication: Authentication::Nameless,
                ..self
            },
        }
    }

    /// Returns the holder of a token that a trust rule has just accepted.
    pub(crate) fn of_token(identity: &str, login: Login, address: IpAddr) -> Self {
        let authentication = Authentication::Certificate {
            expires: Timestamp::MAX,
        };
        Self::new(identity, address, authentication).on_terms(Terms::Login(login))
    }

    fn on_terms(mut self, terms: Terms) -> Self {
        if let Terms::Login(Login { rule, claims, .. }) = &terms {
            self.actor.login = Some(json!({ "rule": rule, "claims": claims }).into());
        }
        Self {
            terms: terms.into(),
            ..self
        }
    }

    /// Returns the holder of a verified certificate that names nobody. It may do nothing.
    pub fn nameless(address: IpAddr) -> Self {
        Self::new("(nameless)", address, Authentication::Nameless)
    }

    /// Returns a caller of a development server. It may do everything.
    pub fn development(address: IpAddr) -> Self {
        Self::new("(dev)", address, Authentication::Unneeded)
    }

    /// Returns a caller that has no identity's record. Its name must have a colon, which no
    /// identity's has.
    pub(crate) fn delegated(name: &str, address: IpAddr, standing: Arc<Standing>) -> Self {
        debug_assert!(name.contains(':'));
        Self::new(name, address, Authentication::Delegated(standing))
    }

    /// Returns the name of its identity, or a description in brackets.
    pub fn name(&self) -> &Arc<str> {
        &self.actor.identity
    }

    pub(crate) fn certificate(&self) -> Option<&Certificate> {
        self.certificate.as_deref()
    }

    pub(crate) fn key_fingerprint(&self) -> Option<String> {
        self.certificate()
            .map(|certificate| certificate.key.fingerprint())
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.terms
    }

    pub(crate) fn login(&self) -> Option<&Login> {
        match self.terms() {
            Terms::Login(login) => Some(login),
            Terms::Plain | Terms::RenewableUntil(_) => None,
        }
    }

    pub(super) fn server() -> Self {
        Self {
            actor: Actor::own(),
            authentication: Authentication::Unneeded,
            certificate: None,
            terms: Arc::default(),
            connection: 0,
        }
    }

    pub(super) fn holder(&self) -> Holder {
        Holder {
            identity: share_name(self.name()),
            connection: self.connection,
        }
    }

    fn new(name: &str, address: IpAddr, authentication: Authentication) -> Self {
        static CONNECTIONS: AtomicU64 = AtomicU64::new(1);
        let address = Some(address.to_canonical().to_string().into());
        Self {
            actor: Actor {
                identity: name.into(),
                certificate: None,
                address,
                login: None,
            },
            authentication,
            certificate: None,
            terms: Arc::default(),
            connection: CONNECTIONS.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// Returns its identity as it is now. Every check asks again, so that a revocation or an expiry
    /// reaches connections that are open.
    pub(super) fn identity(
        &self,
        records: &Records,
        now: Timestamp,
    ) -> Result<Arc<Identity>, ApiError> {
        static UNRESTRICTED: LazyLock<Arc<Identity>> =
            LazyLock::new(|| Arc::new(Identity::unrestricted()));
        let name = self.name();
        let advice = match self.login() {
            Some(_) => "run `picnic login` again",
            None => "ask an administrator for a new profile",
        };
        let problem = match self.authentication {
            Authentication::Unneeded => return Ok(UNRESTRICTED.clone()),
            Authentication::Delegated(ref standing) => return standing(records),
            Authentication::Nameless => {
                "the client certificate's common name is not an identity's name".to_owned()
            }
            Authentication::Certificate { expires } if expires < now => {
                format!("the client certificate expired at {expires}")
            }
            Authentication::Certificate { .. } if self.has_lost_trust_rule(records)? => {
                "the trust rule that gave this credential has been removed".to_owned()
            }
            Authentication::Certificate { .. } => match Identity::load(records, name)? {
                None => format!("no identity is named \"{name}\""),
                Some(identity) => match identity.revoked {
                    None => return Ok(identity),
                    Some(time) => format!("the identity \"{name}\" was revoked at {time:.0}"),
                },
            },
        };
        Err(ApiError::new(
            ErrorReason::Unauthenticated,
            format!("{problem}; {advice}"),
        ))
    }

    fn has_lost_trust_rule(&self, records: &Records) -> Result<bool, ApiError> {
        let Some(login) = self.login() else {
            return Ok(false);
        };
        Ok(TrustRule::load(records, &login.rule)?.is_none_or(|rule| rule.id != login.rule_id))
    }
}
