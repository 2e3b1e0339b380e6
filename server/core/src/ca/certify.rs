//! The one path of every certificate: it is checked against its issuer, signed, logged and added to
//! the ledger, in that order, before anyone sees it.

use std::sync::Arc;

use picnic_audit::Event;
use picnic_x509::{
    Certificate, Extensions, Fields, Request, Serial, SignatureAlgorithm, Template, Unsigned,
};

use super::cas::Cas;
use super::compromise::is_compromised;
use super::ledger::{LedgerEntry, Origin, serial_taken};
use super::records::Settings;
use super::state::Ca;
use super::x509::x509_error;
use crate::access::{Authorization, Authorized};
use crate::actions::ManageCa;
use crate::approvals::Cleared;
use crate::error::ApiError;
use crate::reason::ErrorReason;
use crate::signing::SigningKey;
use crate::tasks::detached;

/// The ledger has them all.
const MAX_LOGGED_NAMES: usize = 10;

/// A certificate that its issuer's chain allows, and the key that is to sign it.
pub(super) struct Prepared {
    pub settings: Settings,
    pub key: SigningKey,
    pub unsigned: Unsigned,
    pub fields: Fields,
}

impl Cas {
    /// Has the CA that `issuer` is for issue a certificate.
    pub(super) async fn certify(
        &self,
        issuer: &Authorization,
        template: Template,
        cleared: Cleared,
    ) -> Result<LedgerEntry, ApiError> {
        let (prepared, _) = self.prepare(issuer, || Ok(template)).await?;
        self.sign_certificate(issuer, prepared, Origin::default(), cleared)
            .await
    }

    /// Builds a certificate's body. The template is made in the same job, to save a hand-over.
    pub(super) async fn prepare(
        &self,
        issuer: &Authorization,
        template: impl FnOnce() -> Result<Template, ApiError> + Send + 'static,
    ) -> Result<(Prepared, Template), ApiError> {
        let ca = Ca::of(issuer)?;
        let key = ca.issuing_key(&*issuer.records()?)?;
        let now = issuer.now();
        let builder = ca.clone();
        let build = move || {
            let template = template()?;
            let body = builder.issuer().issue(&template, new_serial()?, now);
            Ok((
                body.map_err(x509_error("the certificate is refused"))?,
                template,
            ))
        };
        let ((unsigned, fields), template) = self.compute.run(issuer.caller(), build).await?;
        reserve_reply(issuer, &ca.chain, key.signed_bytes(&unsigned.body))?;
        let prepared = Prepared {
            settings: ca.settings,
            key,
            unsigned,
            fields,
        };
        Ok((prepared, template))
    }

    /// Returns the DER of a root's certificate.
    pub(super) async fn self_sign(
        &self,
        proof: &Authorized<ManageCa>,
        settings: &Settings,
        key: SigningKey,
        template: &Template,
        cleared: Cleared,
    ) -> Result<Vec<u8>, ApiError> {
        let body = template.self_signed(&key.private.public_key(), new_serial()?, proof.now());
        let (unsigned, fields) = body.map_err(x509_error("the certificate is refused"))?;
        reserve_reply(proof, &[], key.signed_bytes(&unsigned.body))?;
        let prepared = Prepared {
            settings: settings.clone(),
            key,
            unsigned,
            fields,
        };
        Ok(self
            .sign_certificate(proof, prepared, Origin::default(), cleared)
            .await?
            .der)
    }

    /// Returns the DER of a CA's request for a certificate.
    pub(super) async fn sign_request(
        &self,
        proof: &Authorized<ManageCa>,
        key: SigningKey,
        template: Template,
        _: Cleared,
    ) -> Result<Vec<u8>, ApiError> {
        let failed = x509_error("cannot make the request");
        let Extensions {
            basic,
            usage,
            purposes,
            constraints,
            key_id,
            ..
        } = template.extensions;
        let extensions = Extensions {
            basic,
            usage,
            purposes,
            constraints,
            key_id,
            ..Extensions::default()
        };
        let algorithm = SignatureAlgorithm::of(&key.private.public_key(), None).map_err(&failed)?;
        let unsigned = Request::build(&template.subject, &template.key, &extensions, algorithm)
            .map_err(&failed)?;
        reserve_reply(proof, &[], key.signed_bytes(&unsigned.body))?;
        let event = proof
            .event()
            .with("ca", proof.name().as_str())
            .with("signed", "request");
        let signature = self
            .signer
            .sign_with(proof, &key, unsigned.body.clone().into(), event)
            .await?;
        unsigned.signed(&signature).map_err(failed)
    }

    pub(super) async fn sign_certificate(
        &self,
        proof: &Authorization,
        prepared: Prepared,
        origin: Origin,
        _: Cleared,
    ) -> Result<LedgerEntry, ApiError> {
        let Prepared {
            settings,
            key,
            unsigned,
            fields,
        } = prepared;
        // A self-issued certificate counts against no path length and no name constraint (RFC 5280,
        // section 6.1), so its holder would be this CA in all but name.
        let as_manager = (fields.extensions.is_ca() && fields.is_self_issued())
            .then(|| proof.also::<ManageCa>(proof.name().as_str()))
            .transpose()?;
        let proof = as_manager.as_deref().unwrap_or(proof);
        if is_compromised(&*proof.records()?, proof.name(), &fields.key.fingerprint()) {
            return Err(compromised());
        }
        let event = describe(proof.event().with("ca", proof.name().as_str()), &fields)
            .with("profile", &origin.profile);
        let signature = self
            .signer
            .sign_with(proof, &key, unsigned.body.clone().into(), event.clone())
            .await?;
        let der = unsigned.signed(&signature).map_err(ApiError::internal)?;
        let cas = self.clone();
        let proof = proof.clone();
        detached(async move {
            let entry = cas
                .add_to_ledger(&proof, &settings, &fields, der, &origin, event)
                .await?;
            if cas
                .revoke_if_compromised(proof.name(), &entry.subject_key)
                .await?
            {
                return Err(compromised());
            }
            Ok(entry)
        })
        .await
    }

    /// Returns the new entry, or else the one that a twin of this call added first. The log has the
    /// signature already, so it is told if the certificate is not kept.
    async fn add_to_ledger(
        &self,
        proof: &Authorization,
        settings: &Settings,
        fields: &Fields,
        der: Vec<u8>,
        origin: &Origin,
        event: Event,
    ) -> Result<LedgerEntry, ApiError> {
        let added = self.ledger.add(proof, settings, fields, der, origin).await;
        if let Ok(Some(entry)) = added {
            self.observer.issued();
            return Ok(entry);
        }
        let is_unknown = added
            .as_ref()
            .is_err_and(|error| error.reason == ErrorReason::StoreUnavailable);
        let outcome = if is_unknown {
            "UNCONFIRMED"
        } else {
            "NOT_STORED"
        };
        drop(proof.record(Event { outcome, ..event }).await);
        added?;
        let twin = self
            .ledger
            .by_idempotency_key(proof, settings, origin.idempotency_key.as_ref())
            .await?;
        twin.ok_or_else(serial_taken)
    }
}

/// Reserves room for a reply with a certificate, a description that repeats its parts, and the
/// issuer's chain.
pub(super) fn reserve_reply(
    proof: &Authorization,
    chain: &[Arc<Certificate>],
    certificate_bytes: usize,
) -> Result<(), ApiError> {
    let chain_bytes: usize = chain.iter().map(|issuer| issuer.der().len()).sum();
    proof
        .call()
        .reserve_reply(chain_bytes + 2 * certificate_bytes)
}

fn compromised() -> ApiError {
    let message = "this key was revoked as compromised, and is not certified again; make a new one";
    ApiError::new(ErrorReason::NotAllowed, message)
}

fn new_serial() -> Result<Serial, ApiError> {
    Serial::generate().map_err(ApiError::internal)
}

fn describe(event: Event, fields: &Fields) -> Event {
    let short = |text: String| text.chars().take(300).collect::<String>();
    let names = fields.extensions.names.iter().take(MAX_LOGGED_NAMES);
    let names: Vec<_> = names.map(|name| short(name.to_string())).collect();
    event
        .with("signed", "certificate")
        .with("serial", fields.serial.to_string())
        .with("subject", short(fields.subject.to_string()))
        .with("names", names)
        .with("not_after", fields.not_after)
}
