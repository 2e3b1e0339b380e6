//! Revoking.

use jiff::Timestamp;
use picnic_proto::v1::revoke_certificate_request::Subject;
use picnic_proto::v1::{ErrorReason, RevokeCertificateRequest};
use picnic_store::{Draft, StoreError};
use picnic_x509::{Certificate, Reason, Serial};

use super::issued::{self, Issued};
use super::records::{CompromisedKey, CrlState, Revocation, under};
use super::{Ca, about};
use crate::auth::Permission;
use crate::call::Call;
use crate::error::ApiError;

/// About 50 MB of CRL.
pub const MAX_REVOCATIONS: u64 = 1_000_000;

/// Returns the serial number too.
pub async fn revoke(
    call: &Call,
    request: RevokeCertificateRequest,
) -> Result<(String, Revocation), ApiError> {
    let name = call.key(&request.ca)?;
    let ca = Ca::load(&*call.records()?, &name)?;
    let (own, reason) = (ca.certificate()?.clone(), reason(&request.reason)?);
    if ca.settings.key.is_none() {
        return Err(ca.unusable("has its key elsewhere; revoke there, and publish the CRL here"));
    }
    let (serial, given_key) = match request.subject {
        None => {
            return Err(ApiError::invalid(
                "the request names no certificate; set serial or certificate",
            ));
        }
        Some(Subject::Serial(text)) => (text.parse::<Serial>().map_err(ApiError::invalid)?, None),
        Some(Subject::Certificate(file)) => {
            let issuer = own.clone();
            let read = move || {
                let certificate = Certificate::read(&file)
                    .map_err(about("cannot read the certificate"))?
                    .remove(0);
                certificate
                    .verify_issued_by(&issuer)
                    .map_err(about("this CA did not issue the certificate"))?;
                Ok((certificate.serial.clone(), Some(certificate.key.fingerprint())))
            };
            call.service.compute(read).await?
        }
    };
    if own.is_root() && own.serial == serial {
        let message =
            "a root cannot revoke itself; disable its key, and have clients stop trusting it";
        return Err(ApiError::new(ErrorReason::NotAllowed, message));
    }

    let serial = serial.to_string();
    let found = issued::find(call, &ca.settings, &serial).await?;
    let is_own = |found: &Issued| {
        !found.summary.is_ca && *found.summary.requester == *call.peer.actor.identity
    };
    let as_manager = call.require(Permission::ManageCa, &name);
    if !found.as_ref().is_some_and(is_own) {
        as_manager.clone()?;
    }
    let key = given_key.or(found.map(|found| found.subject_key));
    let stored = under(&name, &serial);
    if key.is_none() && !request.unrecorded && !call.records()?.has::<Revocation>(&stored) {
        let message = format!(
            "the CA \"{name}\" has no record of the serial number {serial}; check it, or pass --unrecorded if it was issued before the CA came here"
        );
        return Err(ApiError::new(ErrorReason::CertificateNotFound, message));
    }
    // Anyone can have a stranger's key certified, so only a manager's word condemns a key.
    let key = key.filter(|key| {
        reason.is_compromise() && as_manager.is_ok() && *key != own.key.fingerprint()
    });
    let siblings = match &key {
        Some(key) => unexpired_serials(call, &ca, key).await?,
        None => Vec::new(),
    };
    let revoked = call.change(move |draft, event| {
        let state: CrlState = draft.require(name.as_str())?;
        if state.revocations >= MAX_REVOCATIONS && !draft.has::<Revocation>(&stored) {
            return Err(
                ca.unusable("has as many revocations as a CRL can take; have its parent revoke it")
            );
        }
        let new = Revocation { time: Timestamp::now(), reason, invalid_since: None };
        let (revocation, mut state) = apply(draft, &stored, new.clone(), state)?;
        for sibling in siblings.iter().filter(|&sibling| *sibling != serial) {
            state = apply(draft, &under(&name, sibling), new.clone(), state)?.1;
        }
        draft.put(name.as_str(), &state);
        if let Some(key) = key {
            draft.put(&under(&name, &key), &CompromisedKey {});
            event.note("compromised_key", key);
            event.note("certificates_of_key", siblings.len());
        }
        event.note("serial", &serial);
        event.note("reason", revocation.reason.to_string());
        Ok((serial, revocation))
    });
    revoked.await.inspect(|_| _ = call.service.metrics.revocations.inc())
}

async fn unexpired_serials(call: &Call, ca: &Ca, key: &str) -> Result<Vec<String>, ApiError> {
    let (mut serials, mut after, now) = (Vec::new(), String::new(), Timestamp::now());
    loop {
        let page = issued::summaries(call, &ca.settings, Some(key), &after).await?;
        let Some(last) = page.last() else { return Ok(serials) };
        after = last.cursor.clone();
        serials.extend(
            page.into_iter().filter(|one| now <= one.summary.not_after).map(|one| one.serial),
        );
    }
}

/// An earlier revocation keeps its time, and gives up its reason only for a graver one.
pub fn apply(
    draft: &mut Draft,
    name: &str,
    new: Revocation,
    mut state: CrlState,
) -> Result<(Revocation, CrlState), StoreError> {
    let gravity = |reason: Reason| (reason.is_compromise(), reason != Reason::HOLD);
    let revocation = match draft.get::<Revocation>(name)? {
        Some(old) if gravity(new.reason) <= gravity(old.reason) => return Ok((old, state)),
        Some(old) => Revocation { reason: new.reason, ..old },
        None => {
            state.revocations += 1;
            new
        }
    };
    draft.put(name, &revocation);
    let last_revocation = state.last_revocation.max(revocation.time);
    Ok((revocation, CrlState { changes: state.changes + 1, last_revocation, ..state }))
}

fn reason(text: &str) -> Result<Reason, ApiError> {
    match if text.is_empty() { Ok(Reason::UNSPECIFIED) } else { text.parse() } {
        Ok(Reason::HOLD) => {
            Err(ApiError::invalid("a revocation here is for good, so it cannot be a hold"))
        }
        parsed => parsed.map_err(ApiError::invalid),
    }
}
