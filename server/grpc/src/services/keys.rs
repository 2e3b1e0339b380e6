//! `picnic.v1.KeyService`

use picnic_core::actions::{ExportKey, GetWrappingKey, ListKeys, ManageKey, ViewKey};
use picnic_core::keys::{
    self, ImportTarget, KeyFilter, KeyInfo, KeySpec, KeyState, Keys, VersionInfo,
};
use picnic_core::{ApiError, Call, PageRequest};
use picnic_proto::v1;

use crate::convert::{present, read_duration, text_or_empty, timestamp};
use crate::service::{reserve_entries, service};

/// The handlers of `KeyService`.
pub struct KeysApi {
    /// Makes keys, and schedules their destruction.
    pub keys: Keys,
}

service! {
    impl key_service_server::KeyService for KeysApi {
        fn create_key(CreateKeyRequest) -> v1::CreateKeyResponse where ManageKey;
        fn get_key(GetKeyRequest) -> v1::GetKeyResponse where ViewKey;
        fn list_keys(ListKeysRequest) -> v1::ListKeysResponse where ListKeys;
        fn list_key_versions(ListKeyVersionsRequest) -> v1::ListKeyVersionsResponse where ViewKey;
        fn update_key_labels(UpdateKeyLabelsRequest) -> v1::UpdateKeyLabelsResponse
            where ManageKey;
        fn rotate_key(RotateKeyRequest) -> v1::RotateKeyResponse where ManageKey;
        fn set_primary_version(SetPrimaryVersionRequest) -> v1::SetPrimaryVersionResponse
            where ManageKey;
        fn enable_key(EnableKeyRequest) -> v1::EnableKeyResponse where ManageKey;
        fn disable_key(DisableKeyRequest) -> v1::DisableKeyResponse where ManageKey;
        fn schedule_key_destruction(ScheduleKeyDestructionRequest) -> v1::ScheduleKeyDestructionResponse
            where ManageKey;
        fn cancel_key_destruction(CancelKeyDestructionRequest) -> v1::CancelKeyDestructionResponse
            where ManageKey;
        fn get_wrapping_key(GetWrappingKeyRequest) -> v1::GetWrappingKeyResponse
            where GetWrappingKey;
        fn import_key(ImportKeyRequest) -> v1::ImportKeyResponse where ManageKey;
        fn export_key(ExportKeyRequest) -> v1::ExportKeyResponse where ExportKey;
    }
}

impl KeysApi {
    async fn create_key(
        &self,
        call: Call,
        request: v1::CreateKeyRequest,
    ) -> Result<v1::CreateKeyResponse, ApiError> {
        reserve_entries(&call, request.labels.len())?;
        let proof = call.authorize(&request.name)?;
        let prehash = present(request.prehash).map(|name| name.parse());
        let spec = KeySpec {
            algorithm: request.algorithm.parse()?,
            prehash: prehash.transpose().map_err(ApiError::invalid)?,
            exportable: request.exportable,
            labels: request.labels.into_iter().collect(),
        };
        let info = self.keys.create(&proof, spec).await?;
        Ok(v1::CreateKeyResponse {
            key: Some(key_message(info)),
        })
    }

    async fn get_key(
        &self,
        call: Call,
        request: v1::GetKeyRequest,
    ) -> Result<v1::GetKeyResponse, ApiError> {
        let info = keys::get(&call.authorize(&request.name)?)?;
        Ok(v1::GetKeyResponse {
            key: Some(key_message(info)),
        })
    }

    async fn list_keys(
        &self,
        call: Call,
        request: v1::ListKeysRequest,
    ) -> Result<v1::ListKeysResponse, ApiError> {
        let filter = KeyFilter {
            prefix: request.prefix,
            labels: request.labels.into_iter().collect(),
        };
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = keys::list(&call.authorize_server()?, filter, wanted).await?;
        Ok(v1::ListKeysResponse {
            keys: page.items.into_iter().map(key_message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn list_key_versions(
        &self,
        call: Call,
        request: v1::ListKeyVersionsRequest,
    ) -> Result<v1::ListKeyVersionsResponse, ApiError> {
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = keys::list_versions(&call.authorize(&request.name)?, &wanted)?;
        Ok(v1::ListKeyVersionsResponse {
            versions: page.items.into_iter().map(version_message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn update_key_labels(
        &self,
        call: Call,
        request: v1::UpdateKeyLabelsRequest,
    ) -> Result<v1::UpdateKeyLabelsResponse, ApiError> {
        reserve_entries(&call, request.labels.len() + request.remove.len())?;
        let proof = call.authorize(&request.name)?;
        let info =
            keys::update_labels(&proof, request.labels.into_iter().collect(), request.remove)
                .await?;
        Ok(v1::UpdateKeyLabelsResponse {
            key: Some(key_message(info)),
        })
    }

    async fn rotate_key(
        &self,
        call: Call,
        request: v1::RotateKeyRequest,
    ) -> Result<v1::RotateKeyResponse, ApiError> {
        let proof = call.authorize(&request.name)?;
        let info = self.keys.rotate(&proof, !request.keep_primary).await?;
        Ok(v1::RotateKeyResponse {
            key: Some(key_message(info)),
        })
    }

    async fn set_primary_version(
        &self,
        call: Call,
        request: v1::SetPrimaryVersionRequest,
    ) -> Result<v1::SetPrimaryVersionResponse, ApiError> {
        let proof = call.authorize(&request.name)?;
        let number = present(request.key_version)
            .ok_or_else(|| ApiError::invalid("the request names no version; set key_version"))?;
        let info = keys::set_primary(&proof, number).await?;
        Ok(v1::SetPrimaryVersionResponse {
            key: Some(key_message(info)),
        })
    }

    async fn enable_key(
        &self,
        call: Call,
        request: v1::EnableKeyRequest,
    ) -> Result<v1::EnableKeyResponse, ApiError> {
        let proof = call.authorize(&request.name)?;
        let info = keys::enable(&proof, present(request.key_version)).await?;
        Ok(v1::EnableKeyResponse {
            key: Some(key_message(info)),
        })
    }

    async fn disable_key(
        &self,
        call: Call,
        request: v1::DisableKeyRequest,
    ) -> Result<v1::DisableKeyResponse, ApiError> {
        let proof = call.authorize(&request.name)?;
        let info = keys::disable(&proof, present(request.key_version)).await?;
        Ok(v1::DisableKeyResponse {
            key: Some(key_message(info)),
        })
    }

    async fn schedule_key_destruction(
        &self,
        call: Call,
        request: v1::ScheduleKeyDestructionRequest,
    ) -> Result<v1::ScheduleKeyDestructionResponse, ApiError> {
        let proof = call.authorize(&request.name)?;
        let delay = request.delay.map(read_duration);
        let info = self
            .keys
            .schedule_destruction(&proof, present(request.key_version), delay)
            .await?;
        Ok(v1::ScheduleKeyDestructionResponse {
            key: Some(key_message(info)),
        })
    }

    async fn cancel_key_destruction(
        &self,
        call: Call,
        request: v1::CancelKeyDestructionRequest,
    ) -> Result<v1::CancelKeyDestructionResponse, ApiError> {
        let proof = call.authorize(&request.name)?;
        let info = keys::cancel_destruction(&proof, present(request.key_version)).await?;
        Ok(v1::CancelKeyDestructionResponse {
            key: Some(key_message(info)),
        })
    }

    async fn get_wrapping_key(
        &self,
        call: Call,
        _: v1::GetWrappingKeyRequest,
    ) -> Result<v1::GetWrappingKeyResponse, ApiError> {
        Ok(v1::GetWrappingKeyResponse {
            pem: keys::wrapping_key(&call.authorize_server()?)?.to_pem(),
        })
    }

    async fn import_key(
        &self,
        call: Call,
        request: v1::ImportKeyRequest,
    ) -> Result<v1::ImportKeyResponse, ApiError> {
        reserve_entries(&call, request.labels.len())?;
        let proof = call.authorize(&request.name)?;
        let target = if !request.add_version {
            ImportTarget::NewKey {
                exportable: request.exportable,
                labels: request.labels.into_iter().collect(),
            }
        } else if request.exportable || !request.labels.is_empty() {
            return Err(ApiError::invalid(
                "a new version takes its key's exportable and labels; leave them out",
            ));
        } else {
            ImportTarget::NewVersion
        };
        let info = self
            .keys
            .import(&proof, request.wrapped_key, target)
            .await?;
        Ok(v1::ImportKeyResponse {
            key: Some(key_message(info)),
        })
    }

    async fn export_key(
        &self,
        call: Call,
        request: v1::ExportKeyRequest,
    ) -> Result<v1::ExportKeyResponse, ApiError> {
        let proof = call.authorize(&request.name)?;
        let exported = keys::export(
            &proof,
            present(request.key_version),
            &request.wrapping_key,
            request.exportable,
        )
        .await?;
        Ok(v1::ExportKeyResponse {
            wrapped_key: exported.wrapped.into(),
            key_version: exported.number,
        })
    }
}

fn key_message(KeyInfo { name, key, state }: KeyInfo) -> v1::Key {
    v1::Key {
        name: name.to_string(),
        algorithm: key.algorithm.to_string(),
        primary_version: key.primary,
        create_time: Some(timestamp(key.created)),
        latest_version: key.latest,
        state: state_message(state).into(),
        prehash: text_or_empty(key.prehash),
        exportable: key.exportable,
        labels: key.labels.into_iter().collect(),
        ca_only: key.ca_only,
    }
}

fn version_message(
    VersionInfo {
        number,
        version,
        state,
    }: VersionInfo,
) -> v1::KeyVersion {
    v1::KeyVersion {
        key_version: number,
        state: state_message(state).into(),
        create_time: Some(timestamp(version.created)),
        destroy_time: version.destroy_time.map(timestamp),
        imported: version.imported,
    }
}

fn state_message(state: KeyState) -> v1::KeyState {
    match state {
        KeyState::Enabled => v1::KeyState::Enabled,
        KeyState::Disabled => v1::KeyState::Disabled,
        KeyState::DestructionScheduled => v1::KeyState::DestructionScheduled,
        KeyState::Destroyed => v1::KeyState::Destroyed,
    }
}
