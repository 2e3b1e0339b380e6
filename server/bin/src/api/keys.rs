//! `picnic.v1.KeyService`

use std::time::Duration;

use jiff::Timestamp;
use picnic_algorithms::{KeyTerms, WrappingKey};
use picnic_audit::Event;
use picnic_proto::v1::key_service_server::KeyService;
use picnic_proto::v1::{self, *};
use picnic_store::{Draft, Records};
use tonic::{Request, Response, Result};

use super::{pages, reply, time};
use crate::auth::Permission;
use crate::call::Call;
use crate::config::MAX_DESTRUCTION_DELAY_SECONDS;
use crate::error::ApiError;
use crate::keys::create::{self, Material};
use crate::keys::life_cycle::{self, Step};
use crate::keys::{self, Found, Version, labels};
use crate::names::KeyName;
use crate::service::off_thread;

const DEFAULT_DESTRUCTION_DELAY: Duration = Duration::from_hours(30 * 24);

pub struct KeysApi;

#[tonic::async_trait]
impl KeyService for KeysApi {
    async fn create_key(
        &self,
        request: Request<CreateKeyRequest>,
    ) -> Result<Response<CreateKeyResponse>> {
        reply(request, async |call, request| {
            let name = call.key(&request.name)?;
            let prehash =
                Some(&request.prehash).filter(|name| !name.is_empty()).map(|name| name.parse());
            let (algorithm, prehash) =
                (request.algorithm.parse()?, prehash.transpose().map_err(ApiError::invalid)?);
            let material =
                call.service.compute(move || Material::generate(algorithm, prehash)).await?;
            let key = material.new_key(request.exportable, labels::checked(request.labels)?);
            let key = change(&call, name, move |draft, event, name| {
                create::key(draft, event, name, key, &material)
            });
            Ok(CreateKeyResponse { key: key.await? })
        })
        .await
    }

    async fn get_key(&self, request: Request<GetKeyRequest>) -> Result<Response<GetKeyResponse>> {
        reply(request, async |call, request| {
            let name = call.key(&request.name)?;
            Ok(GetKeyResponse { key: Some(describe(&*call.records()?, &name)?) })
        })
        .await
    }

    async fn list_keys(
        &self,
        request: Request<ListKeysRequest>,
    ) -> Result<Response<ListKeysResponse>> {
        let list = |call: Call, request: ListKeysRequest| {
            let (records, wanted) = (call.records()?, labels::checked(request.labels)?);
            let caller = call.peer.identity(&records)?;
            let names =
                records.names::<keys::Key>(&request.prefix, &pages::after(&request.page_token)?);
            let visible = names.filter(|name| caller.may(Permission::ViewKey, Some(name)));
            let (keys, next_page_token) = pages::fill(request.page_size, visible, |name| {
                let key = describe(&records, &KeyName::new(name)?)?;
                Ok(wanted
                    .iter()
                    .all(|(label, value)| key.labels.get(label) == Some(value))
                    .then_some(key))
            })?;
            Ok(ListKeysResponse { keys, next_page_token })
        };
        reply(request, async move |call, request| off_thread(move || list(call, request)).await?)
            .await
    }

    async fn list_key_versions(
        &self,
        request: Request<ListKeyVersionsRequest>,
    ) -> Result<Response<ListKeyVersionsResponse>> {
        reply(request, async |call, request| {
            let name = call.key(&request.name)?;
            let records = call.records()?;
            let key = Found::new(&records, &name, 0)?.key;
            let names =
                records.names::<Version>(&format!("{name}/"), &pages::after(&request.page_token)?);
            let (versions, next_page_token) = pages::fill(request.page_size, names, |name| {
                let version: Version = records.require(name)?;
                Ok(Some(KeyVersion {
                    key_version: Version::split_name(name)?.1,
                    state: version.state(&key).into(),
                    create_time: Some(time(version.created)),
                    destroy_time: version.destroy_time.map(time),
                    imported: version.imported,
                }))
            })?;
            Ok(ListKeyVersionsResponse { versions, next_page_token })
        })
        .await
    }

    async fn update_key_labels(
        &self,
        request: Request<UpdateKeyLabelsRequest>,
    ) -> Result<Response<UpdateKeyLabelsResponse>> {
        reply(request, async |call, request| {
            let key = change(&call, call.key(&request.name)?, move |draft, event, name| {
                labels::update(
                    draft,
                    event,
                    name,
                    labels::checked(request.labels)?,
                    &request.remove,
                )
            });
            Ok(UpdateKeyLabelsResponse { key: key.await? })
        })
        .await
    }

    async fn rotate_key(
        &self,
        request: Request<RotateKeyRequest>,
    ) -> Result<Response<RotateKeyResponse>> {
        reply(request, async |call, request| {
            let name = call.key(&request.name)?;
            let keys::Key { algorithm, prehash, .. } = Found::new(&*call.records()?, &name, 0)?.key;
            let material =
                call.service.compute(move || Material::generate(algorithm, prehash)).await?;
            let key = change(&call, name, move |draft, event, name| {
                let key = Found::new(draft, name, 0)?.key;
                create::version(draft, event, name, key, &material, !request.keep_primary)
            });
            Ok(RotateKeyResponse { key: key.await? })
        })
        .await
    }

    async fn set_primary_version(
        &self,
        request: Request<SetPrimaryVersionRequest>,
    ) -> Result<Response<SetPrimaryVersionResponse>> {
        reply(request, async |call, request| {
            let key = change(&call, call.key(&request.name)?, move |draft, event, name| {
                life_cycle::set_primary(draft, event, name, request.key_version)
            });
            Ok(SetPrimaryVersionResponse { key: key.await? })
        })
        .await
    }

    async fn enable_key(
        &self,
        request: Request<EnableKeyRequest>,
    ) -> Result<Response<EnableKeyResponse>> {
        reply(request, async |call, request| {
            Ok(EnableKeyResponse {
                key: take(&call, &request.name, request.key_version, Step::Enable).await?,
            })
        })
        .await
    }

    async fn disable_key(
        &self,
        request: Request<DisableKeyRequest>,
    ) -> Result<Response<DisableKeyResponse>> {
        reply(request, async |call, request| {
            Ok(DisableKeyResponse {
                key: take(&call, &request.name, request.key_version, Step::Disable).await?,
            })
        })
        .await
    }

    async fn schedule_key_destruction(
        &self,
        request: Request<ScheduleKeyDestructionRequest>,
    ) -> Result<Response<ScheduleKeyDestructionResponse>> {
        reply(request, async |call, request| {
            let step = Step::ScheduleDestruction(destroy_time(
                request.delay,
                call.service.min_destruction_delay,
            )?);
            Ok(ScheduleKeyDestructionResponse {
                key: take(&call, &request.name, request.key_version, step).await?,
            })
        })
        .await
    }

    async fn cancel_key_destruction(
        &self,
        request: Request<CancelKeyDestructionRequest>,
    ) -> Result<Response<CancelKeyDestructionResponse>> {
        reply(request, async |call, request| {
            Ok(CancelKeyDestructionResponse {
                key: take(&call, &request.name, request.key_version, Step::CancelDestruction)
                    .await?,
            })
        })
        .await
    }

    async fn get_wrapping_key(
        &self,
        request: Request<GetWrappingKeyRequest>,
    ) -> Result<Response<GetWrappingKeyResponse>> {
        reply(request, async |call, _| {
            Ok(GetWrappingKeyResponse {
                pem: create::unwrapping_key(&*call.records()?)?.wrapping_key().to_pem(),
            })
        })
        .await
    }

    async fn import_key(
        &self,
        request: Request<ImportKeyRequest>,
    ) -> Result<Response<ImportKeyResponse>> {
        reply(request, async |call, request| {
            let ImportKeyRequest { name, wrapped_key, exportable, labels, add_version } = request;
            let name = call.key(&name)?;
            if add_version && (exportable || !labels.is_empty()) {
                return Err(ApiError::invalid(
                    "a new version takes its key's exportable and labels; leave them out",
                ));
            }
            let unwrapping = create::unwrapping_key(&*call.records()?)?;
            let material =
                call.service.compute(move || Material::unwrap(&unwrapping, &wrapped_key)).await?;
            let key = change(&call, name, move |draft, event, name| {
                if add_version {
                    let key = Found::new(draft, name, 0)?.key;
                    return create::version(draft, event, name, key, &material, false);
                }
                create::key(
                    draft,
                    event,
                    name,
                    material.new_key(exportable, labels::checked(labels)?),
                    &material,
                )
            });
            Ok(ImportKeyResponse { key: key.await? })
        })
        .await
    }

    async fn export_key(
        &self,
        request: Request<ExportKeyRequest>,
    ) -> Result<Response<ExportKeyResponse>> {
        reply(request, export).await
    }
}

async fn export(call: Call, request: ExportKeyRequest) -> Result<ExportKeyResponse, ApiError> {
    let name = call.key(&request.name)?;
    let unusable = |error| ApiError::invalid(format!("cannot use the wrapping key: {error}"));
    let recipient = WrappingKey::decode(&request.wrapping_key).map_err(unusable)?;
    let (found, wrapped) = {
        let records = call.records()?;
        let found = Found::new(&records, &name, request.key_version)?.enabled()?;
        if !found.key.exportable {
            let message = format!(
                "key \"{name}\" was not created exportable, and never leaves the server; a backup holds it"
            );
            return Err(ApiError::new(ErrorReason::KeyNotExportable, message));
        }
        let terms = KeyTerms::new(found.key.prehash, request.exportable);
        let wrapped = recipient.wrap(&found.private_key(&records)?, terms).map_err(unusable)?;
        (found, wrapped)
    };
    let mut event = call.event().with("wrapping_key_sha256", hex::encode(recipient.fingerprint()));
    found.describe(&mut event);
    call.record(event.with("exportable", request.exportable)).await?;
    Ok(ExportKeyResponse { wrapped_key: wrapped.into(), key_version: found.number })
}

/// Changes a key, and describes it as it is afterwards.
async fn change(
    call: &Call,
    name: KeyName,
    plan: impl FnOnce(&mut Draft, &mut Event, &KeyName) -> Result<(), ApiError> + Send + 'static,
) -> Result<Option<v1::Key>, ApiError> {
    let changed = name.clone();
    call.change(move |draft, event| plan(draft, event, &changed)).await?;
    describe(&call.service.vault.store.read_unverified(), &name).map(Some)
}

async fn take(
    call: &Call,
    name: &str,
    number: u32,
    step: Step,
) -> Result<Option<v1::Key>, ApiError> {
    change(call, call.key(name)?, move |draft, event, name| {
        life_cycle::take(draft, event, name, number, step)
    })
    .await
}

fn destroy_time(
    delay: Option<prost_types::Duration>,
    least: Duration,
) -> Result<Timestamp, ApiError> {
    let delay =
        delay.map_or(Some(DEFAULT_DESTRUCTION_DELAY.max(least)), |delay| delay.try_into().ok());
    let allowed = least..=Duration::from_secs(MAX_DESTRUCTION_DELAY_SECONDS.into());
    delay.filter(|delay| allowed.contains(delay)).map(|delay| Timestamp::now() + delay).ok_or_else(|| {
        let least = least.as_secs();
        ApiError::invalid(format!("the delay must be from {least} seconds to 365 days; the key can be disabled at once"))
    })
}

fn describe(records: &Records, name: &KeyName) -> Result<v1::Key, ApiError> {
    let found = Found::new(records, name, 0)?;
    let (state, key) = (found.state(), found.key);
    Ok(v1::Key {
        name: name.to_string(),
        algorithm: key.algorithm.to_string(),
        primary_version: key.primary,
        create_time: Some(time(key.created)),
        latest_version: key.latest,
        state: state.into(),
        prehash: key.prehash.map(|prehash| prehash.to_string()).unwrap_or_default(),
        exportable: key.exportable,
        labels: key.labels.into_iter().collect(),
        ca_only: key.ca_only,
    })
}
