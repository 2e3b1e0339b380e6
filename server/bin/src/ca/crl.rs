//! CRLs: signing them when they are due, and publishing those from elsewhere.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use picnic_audit::{Unwritable, sha256};
use picnic_proto::v1::{CaState, ErrorReason, PublishCrlRequest};
use picnic_store::{Draft, Record, Records, Row, StoreError};
use picnic_x509::{Crl, CrlEntry, CrlTemplate, Unsigned};

use super::records::{CrlState, Published, Revocation, Settings, under};
use super::{Ca, about};
use crate::call::Call;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::service::{Service, detached, off_thread};
use crate::signing;

/// While nobody asks for a CRL, a run of revocations shares one.
const GATHERING: SignedDuration = SignedDuration::from_secs(5);
/// For clocks that run behind. A CRL is never dated before a revocation that it lists.
const BACKDATING: SignedDuration = SignedDuration::from_mins(5);

/// A CA's latest CRL, and how it stands.
pub struct Latest {
    pub crl: Option<Arc<Published>>,
    /// Whether it has every revocation.
    is_complete: bool,
}

impl Latest {
    pub fn of(records: &Records, name: &KeyName) -> Result<Self, StoreError> {
        let (name, state) = (name.as_str(), records.require::<CrlState>(name.as_str())?);
        let crl = records.cached::<Published, _>(name, || records.require::<Published>(name))?;
        Ok(Self { is_complete: crl.as_ref().is_some_and(|crl| crl.changes >= state.changes), crl })
    }

    /// The CRL, if it is complete and has had less than this share of its life.
    fn within(&self, share: f64) -> Option<Arc<Published>> {
        let is_young = |crl: &Arc<Published>| {
            Timestamp::now()
                < crl.this_update + crl.next_update.duration_since(crl.this_update).mul_f64(share)
        };
        self.crl.clone().filter(|crl| self.is_complete && is_young(crl))
    }
}

/// A CRL with every revocation that this process knows, signed now if need be.
pub async fn current(service: &Arc<Service>, name: &KeyName) -> Result<Arc<Published>, ApiError> {
    let (ca, latest) = {
        let records = service.vault.store.read()?;
        (Ca::load(&records, name)?, Latest::of(&records, name)?)
    };
    match (latest.within(1.0), &ca.settings.key) {
        (Some(crl), _) => Ok(crl),
        (None, None) => {
            Err(ca.unusable("has no current CRL; give it one with `picnic ca publish`"))
        }
        (None, Some(_)) => renew(Call::own(service, "RenewCrl"), name.clone(), false).await,
    }
}

/// Gives a CA that has just become able to sign its first CRL, so that its key can be put away at
/// once. If that fails, upkeep tries again.
pub async fn start(call: &Call, name: &KeyName) {
    drop(current(&call.service, name).await);
}

/// Unless `is_forced`, a CRL that another task has signed meanwhile will do.
pub async fn renew(call: Call, name: KeyName, is_forced: bool) -> Result<Arc<Published>, ApiError> {
    detached(async move {
        let service = &call.service;
        let _one_at_a_time = service.crl_signing.lock().await;
        let (ca, key) = {
            let records = call.records()?;
            if let Some(crl) = Latest::of(&records, &name)?.within(0.5).filter(|_| !is_forced) {
                return Ok(crl);
            }
            let ca = Ca::load(&records, &name)?;
            ca.certificate()?;
            let key = ca.signing_key(&records)?;
            (ca, key)
        };
        if !service.vault.audit.is_writable() {
            return Err(Unwritable.into());
        }
        let (state, template, rows) = service.vault.keep(|draft| begin(draft, &ca)).await?;
        let CrlTemplate { number, this_update, next_update } = template;
        let event = (call.event().with("ca", name.as_str()).with("signed", "crl"))
            .with("crl_number", number.to_string())
            .with("revocations", rows.len());
        let unsigned = off_thread(move || build(&ca, &template, &rows)).await??;
        let signature = signing::sign_with(&call, key, unsigned.body.clone().into(), event).await?;
        let der = unsigned.signed(&signature).map_err(ApiError::internal)?.into();
        let new = Published { number, this_update, next_update, changes: state.changes, der };

        let publish = |draft: &mut Draft| -> Result<(), StoreError> {
            // Another replica may have overtaken this one.
            if Latest::of(draft, &name)?.crl.is_none_or(|old| old.number < number) {
                draft.put(name.as_str(), &new);
            }
            Ok(())
        };
        service.vault.keep(publish).await?;
        Ok(Arc::new(new))
    })
    .await
}

/// The path and the row of each revocation.
type Rows = Vec<(String, Arc<Row>)>;

/// Takes the number and the revocations in one step, so that no number is used twice and a higher
/// one never lists less.
fn begin(draft: &mut Draft, ca: &Ca) -> Result<(CrlState, CrlTemplate, Rows), StoreError> {
    let name = ca.name.as_str();
    let (mut state, settings) =
        (draft.require::<CrlState>(name)?, draft.require::<Settings>(name)?);
    state.number += 1;
    draft.put(name, &state);
    let life = SignedDuration::from_secs(settings.crl_life_seconds.into());
    let earlier = Latest::of(draft, &ca.name)?.crl.map(|crl| crl.this_update).unwrap_or_default();
    let start =
        (Timestamp::now() - BACKDATING.min(life / 10)).max(earlier).max(state.last_revocation);
    let this_update = Timestamp::from_second(start.as_second()).unwrap_or(start);
    let next_update = this_update + life;
    let rows = draft
        .rows_of::<Revocation>(&under(name, ""))
        .map(|(path, row)| (path.to_owned(), row.clone()));
    Ok((state, CrlTemplate { number: state.number, this_update, next_update }, rows.collect()))
}

fn build(ca: &Ca, template: &CrlTemplate, rows: &Rows) -> Result<Unsigned, ApiError> {
    let start = Revocation::path(&under(&ca.name, "")).len();
    let entries = rows.iter().map(|(path, row)| -> Result<_, ApiError> {
        let Revocation { time, reason, invalid_since } = row.parse(path)?;
        Ok(CrlEntry { serial: path[start..].parse()?, time, reason, invalid_since })
    });
    template.build(ca.certificate()?, ca.issuer().algorithm()?, entries)
}

pub async fn publish(call: &Call, request: PublishCrlRequest) -> Result<KeyName, ApiError> {
    let name = call.key(&request.ca)?;
    let ca = Ca::load(&*call.records()?, &name)?;
    if ca.settings.key.is_some() {
        return Err(ca.unusable("has its key here, and signs its own CRLs"));
    }
    let read = move || {
        let [crl] =
            <[_; 1]>::try_from(Crl::read(&request.crl).map_err(about("cannot read the CRL"))?)
                .map_err(|_| {
                    ApiError::invalid("there is more than one CRL; send the latest alone")
                })?;
        crl.verify_issued_by(ca.certificate()?).map_err(about("cannot use the CRL"))?;
        from_elsewhere(&crl)
    };
    let new = call.service.compute(read).await?;
    call.change(move |draft, event| {
        let order = |crl: &Published| (crl.number, crl.this_update);
        if Latest::of(draft, &name)?
            .crl
            .is_some_and(|old| order(&old) >= order(&new) && old.der != new.der)
        {
            let message = "the CRL is not newer than the one that is published; send the latest";
            return Err(ApiError::new(ErrorReason::NotAllowed, message));
        }
        event.note("crl_number", new.number.to_string());
        event.note("crl_sha256", sha256(&new.der));
        draft.put(name.as_str(), &new);
        Ok(name)
    })
    .await
}

pub fn from_elsewhere(crl: &Crl) -> Result<Published, ApiError> {
    let next_update = crl.next_update.filter(|&next| next > Timestamp::now().max(crl.this_update));
    let next_update = next_update.ok_or_else(|| {
        ApiError::new(ErrorReason::NotAllowed, "the CRL has expired, or has no end; sign a new one")
    })?;
    if crl.is_partial() {
        return Err(ApiError::new(
            ErrorReason::NotAllowed,
            "the CRL covers only some certificates; send a full one",
        ));
    }
    // Nothing that happens here outdates it.
    let (number, changes) = (crl.number.unwrap_or(0), u64::MAX);
    Ok(Published {
        number,
        this_update: crl.this_update,
        next_update,
        changes,
        der: crl.der().to_vec().into(),
    })
}

/// Signs the CRLs that are due, and reports on the rest.
pub async fn upkeep(service: Arc<Service>) -> Result<(), String> {
    let names: Vec<_> =
        service.vault.store.read_unverified().names::<Settings>("", "").map(KeyName::new).collect();
    let (mut overdue, mut first_expiry, mut problem) = (0, None::<Timestamp>, None);
    for name in names.into_iter().flatten() {
        let look = || -> Result<_, ApiError> {
            let records = service.vault.store.read_unverified();
            Ok((Ca::load(&records, &name)?, Latest::of(&records, &name)?))
        };
        let (ca, latest) = look().map_err(|error| error.to_string())?;
        if !matches!(ca.state, CaState::Active | CaState::Offline | CaState::PublishOnly) {
            continue;
        }
        first_expiry = first_expiry.into_iter().chain([ca.issuer().validity().1]).min();
        let is_recent =
            latest.crl.as_ref().is_some_and(|crl| Timestamp::now() < crl.this_update + GATHERING);
        if latest.within(0.5).is_some() || !latest.is_complete && is_recent {
            continue;
        }
        let renewed = match ca.state {
            CaState::Active => renew(Call::own(&service, "RenewCrl"), name.clone(), false).await,
            _ => Err(ca.unusable("has its key offline; sign a new CRL with it")),
        };
        if let (Err(error), None) = (renewed, latest.within(0.75)) {
            overdue += 1;
            problem.get_or_insert_with(|| format!("the CRL of \"{name}\" is overdue: {error}"));
        }
    }
    service.metrics.overdue_crls.set(overdue);
    service.metrics.ca_expiry.set(first_expiry.map_or(0, |time| time.as_second()));
    problem.map_or(Ok(()), Err)
}
