//! Taking over a CA, and giving one a certificate from elsewhere.

use std::collections::BTreeMap;

use jiff::Timestamp;
use picnic_algorithms::PublicKey;
use picnic_audit::{Event, sha256};
use picnic_proto::v1::import_ca_request::Key;
use picnic_proto::v1::{ErrorReason, ImportCaRequest, InstallChainRequest};
use picnic_store::Records;
use picnic_x509::{Certificate, Crl, CrlEntry, Issuer, MAX_CHAIN, Reason, SubjectKey, order_chain};

use super::records::{Credential, CrlState, Der, Revocation, Settings, under};
use super::revoke::MAX_REVOCATIONS;
use super::settings::{self, NewKey};
use super::{Ca, about, crl, read_chain};
use crate::call::Call;
use crate::error::ApiError;
use crate::keys::create::{self, Material};
use crate::names::KeyName;

const MAX_CRLS: usize = 1000;

pub async fn import(call: &Call, request: ImportCaRequest) -> Result<KeyName, ApiError> {
    let name = call.key(&request.name)?;
    let settings = Settings::new(&request.base_url, request.crl_life)?;
    let number = Some(request.crl_number.trim()).filter(|text| !text.is_empty());
    let number = number
        .map_or(Ok(0), str::parse::<i128>)
        .ok()
        .and_then(|number| u128::try_from(number).ok());
    let number = number.ok_or_else(|| {
        ApiError::invalid("the CRL number must be a whole number below 2^127, in decimal")
    })?;
    let key = match request.key {
        Some(Key::PublishOnly(true)) => NewKey::Elsewhere,
        Some(Key::ExistingKey(key)) => NewKey::existing(call, key)?,
        Some(Key::WrappedKey(wrapped)) => {
            let unwrapping = create::unwrapping_key(&*call.records()?)?;
            let material =
                call.service.compute(move || Material::unwrap(&unwrapping, &wrapped)).await?;
            NewKey::Material { material, exportable: request.exportable }
        }
        _ => {
            return Err(ApiError::invalid(
                "the CA has no key; set wrapped_key, existing_key or publish_only",
            ));
        }
    };
    key.check_room(&*call.records()?, &name)?;
    let is_elsewhere = matches!(key, NewKey::Elsewhere);
    let public = (!is_elsewhere).then(|| key.public_key(&*call.records()?, &name)).transpose()?;

    let (files, crl_files) = (request.chain, request.crls);
    let (chain, mut crls) = (call.service)
        .compute(move || {
            let chain = checked_chain(read_chain(&files)?, public.as_ref())?;
            let crls = read_crls(&crl_files, &chain[0])?;
            Ok((chain, crls))
        })
        .await?;
    let number = crls.iter().filter_map(|crl| crl.number).fold(number, u128::max);
    if number >= 1 << 127 && !is_elsewhere {
        return Err(ApiError::invalid("the CRL's number is 2^127 or more, too high to go on from"));
    }
    crls.sort_by_key(|crl| (crl.this_update, crl.number));
    let published = crls.last().filter(|_| is_elsewhere).map(crl::from_elsewhere).transpose()?;
    let mut revocations = BTreeMap::new();
    for crl in crls.iter().filter(|_| !is_elsewhere) {
        // A later CRL can end a hold, and nothing else.
        let is_superseded = crls.iter().any(|later| later.supersedes(crl));
        let entries =
            crl.entries.iter().filter(|entry| !is_superseded || entry.reason != Reason::HOLD);
        revocations.extend(entries.cloned().map(
            |CrlEntry { serial, time, reason, invalid_since }| {
                (serial, Revocation { time, reason, invalid_since })
            },
        ));
    }
    if revocations.len() as u64 > MAX_REVOCATIONS {
        return Err(ApiError::invalid(format!("a CA has at most {MAX_REVOCATIONS} revocations")));
    }

    let stored = name.clone();
    call.change(move |draft, event| {
        let (parent, credential) = placed(draft, &stored, &chain)?;
        settings::store(draft, event, &stored, &key, Settings { parent, ..settings }, &credential)?;
        describe(event, &chain[0]);
        event.note("revocations", revocations.len());
        event.note("crl_number", number.to_string());
        let state = CrlState {
            revocations: revocations.len() as u64,
            last_revocation: Timestamp::now(),
            changes: 0,
            number,
        };
        draft.put(stored.as_str(), &state);
        published.iter().for_each(|crl| draft.put(stored.as_str(), crl));
        revocations
            .iter()
            .for_each(|(serial, revocation)| draft.put(&under(&stored, serial), revocation));
        Ok(())
    })
    .await?;
    crl::start(call, &name).await;
    Ok(name)
}

pub async fn install(call: &Call, request: InstallChainRequest) -> Result<KeyName, ApiError> {
    let name = call.key(&request.name)?;
    let public = {
        let records = call.records()?;
        Ca::load(&records, &name)?.key(&records)?.map(|found| found.public_key()).transpose()?
    };
    let chain = call
        .service
        .compute(move || checked_chain(read_chain(&request.chain)?, public.as_ref()))
        .await?;
    let stored = name.clone();
    call.change(move |draft, event| {
        let (ca, new) = (Ca::load(draft, &stored)?, &chain[0]);
        if let Some(old) = ca.chain.first().filter(|old| !new.succeeds(old)) {
            let message = format!(
                "the certificate must have the key, the key identifier and the subject ({}) of the one before, or what the CA has issued would not find it",
                old.subject
            );
            return Err(ApiError::new(ErrorReason::NotAllowed, message));
        }
        ca.require_unrevoked()?;
        let (parent, credential) = placed(draft, &stored, &chain)?;
        describe(event, new);
        draft.put(stored.as_str(), &credential);
        draft.put(stored.as_str(), &Settings { parent, ..ca.settings });
        Ok(())
    })
    .await?;
    crl::start(call, &name).await;
    Ok(name)
}

/// Starts at the certificate of `key`, or else at the first.
fn checked_chain(
    mut all: Vec<Certificate>,
    key: Option<&PublicKey>,
) -> Result<Vec<Certificate>, ApiError> {
    let is_own =
        |certificate: &Certificate| key.is_none_or(|key| certificate.key == SubjectKey::from(key));
    let own = all.iter().position(is_own).ok_or_else(|| {
        ApiError::new(
            ErrorReason::InvalidX509,
            "no certificate is for the CA's key; check that they go together",
        )
    })?;
    let own = all.remove(own);
    let checked = Issuer::check_usage(&own).and_then(|()| order_chain(own, all, Timestamp::now()));
    checked.map_err(about("cannot use the certificate"))
}

fn read_crls(files: &[bytes::Bytes], issuer: &Certificate) -> Result<Vec<Crl>, ApiError> {
    let mut all = Vec::new();
    for file in files {
        all.extend(Crl::read(file).map_err(about("cannot read the CRL"))?);
        if all.len() > MAX_CRLS {
            return Err(ApiError::invalid(format!("send at most {MAX_CRLS} CRLs")));
        }
    }
    all.iter()
        .try_for_each(|crl| crl.verify_issued_by(issuer))
        .map_err(about("cannot use the CRL"))?;
    Ok(all)
}

/// The CA here that issued the first of `chain`, if one did, and as much of the chain as to keep.
fn placed(
    records: &Records,
    name: &KeyName,
    chain: &[Certificate],
) -> Result<(Option<String>, Credential), ApiError> {
    let (own, mut parent) = (&chain[0], None);
    for other in
        records.names::<Settings>("", "").filter(|&other| other != name.as_str() && !own.is_root())
    {
        let above = Ca::load(records, &KeyName::new(other)?)?.chain;
        // A CA that is below this one cannot be above it too.
        if (1..MAX_CHAIN - 1).contains(&above.len())
            && above.iter().all(|certificate| certificate.key != own.key)
            && own.verify_issued_by(&above[0]).is_ok()
        {
            parent = Some(other.to_owned());
            break;
        }
    }
    let kept = chain.iter().take(if parent.is_some() { 1 } else { chain.len() });
    Ok((
        parent,
        Credential::Chain(kept.map(|certificate| Der(certificate.der().to_vec())).collect()),
    ))
}

fn describe(event: &mut Event, certificate: &Certificate) {
    event.note("certificate_sha256", sha256(certificate.der()));
    event.note("not_after", certificate.not_after);
}
