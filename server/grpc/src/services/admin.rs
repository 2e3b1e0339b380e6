//! `picnic.v1.AdminService`

use std::sync::Arc;

use picnic_core::actions::{
    ManageIdentities, Operate, ReadAudit, ReadStatus, RenewOwnIdentity, SealOrUnseal,
};
use picnic_core::{
    ApiError, AuditFilter, AuditReader, Backups, Call, DeviceInfo, Devices, PageRequest, RateLimit,
    Seal, SealStatus, identities, login,
};
use picnic_proto::v1;
use zeroize::Zeroizing;

use super::identity_messages::{
    identity_message, read_certificate_request, read_grant, read_trust_rule, trust_rule_message,
};
use crate::convert::{present, read_timestamp, text_or_empty, timestamp};
use crate::readiness::Readiness;
use crate::service::{Replies, service, stream_chunks};

/// The handlers of `AdminService`.
pub struct AdminApi {
    /// Seals and unseals.
    pub seal: Seal,
    /// Is told at once when the seal changes.
    pub readiness: Arc<Readiness>,
    /// Reads the audit log.
    pub audit_reader: AuditReader,
    /// Makes backups.
    pub backups: Backups,
    /// Lists the cards.
    pub devices: Devices,
    /// Whether the process's memory is kept out of swap.
    pub is_memory_locked: bool,
    /// Whether this server has a listener for logins.
    pub is_listening: bool,
}

service! {
    impl admin_service_server::AdminService for AdminApi {
        type CreateBackupStream = CreateBackupResponse;
        type ReadAuditLogStream = ReadAuditLogResponse;

        fn get_status(GetStatusRequest) -> v1::GetStatusResponse where ReadStatus;
        fn seal(SealRequest) -> v1::SealResponse where SealOrUnseal;
        fn unseal(UnsealRequest) -> v1::UnsealResponse where SealOrUnseal;
        fn create_identity(CreateIdentityRequest) -> v1::CreateIdentityResponse
            where ManageIdentities;
        fn get_identity(GetIdentityRequest) -> v1::GetIdentityResponse where ManageIdentities;
        fn list_identities(ListIdentitiesRequest) -> v1::ListIdentitiesResponse
            where ManageIdentities;
        fn renew_identity(RenewIdentityRequest) -> v1::RenewIdentityResponse
            where ManageIdentities;
        fn renew_own_identity(RenewOwnIdentityRequest) -> v1::RenewOwnIdentityResponse
            where RenewOwnIdentity;
        fn revoke_identity(RevokeIdentityRequest) -> v1::RevokeIdentityResponse
            where ManageIdentities;
        fn add_grant(AddGrantRequest) -> v1::AddGrantResponse where ManageIdentities;
        fn remove_grant(RemoveGrantRequest) -> v1::RemoveGrantResponse where ManageIdentities;
        fn set_rate_limit(SetRateLimitRequest) -> v1::SetRateLimitResponse where ManageIdentities;
        fn add_trust_rule(AddTrustRuleRequest) -> v1::AddTrustRuleResponse where ManageIdentities;
        fn list_trust_rules(ListTrustRulesRequest) -> v1::ListTrustRulesResponse
            where ManageIdentities;
        fn remove_trust_rule(RemoveTrustRuleRequest) -> v1::RemoveTrustRuleResponse
            where ManageIdentities;
        fn list_devices(ListDevicesRequest) -> v1::ListDevicesResponse where Operate;
        fn create_backup(CreateBackupRequest) -> Self::CreateBackupStream where Operate;
        fn create_audit_checkpoint(CreateAuditCheckpointRequest) -> v1::CreateAuditCheckpointResponse
            where ReadAudit;
        fn read_audit_log(ReadAuditLogRequest) -> Self::ReadAuditLogStream where ReadAudit;
    }
}

impl AdminApi {
    async fn get_status(
        &self,
        call: Call,
        _: v1::GetStatusRequest,
    ) -> Result<v1::GetStatusResponse, ApiError> {
        let status = self.seal.status(&call.authorize_server()?).await?;
        Ok(v1::GetStatusResponse {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            seal: Some(seal_message(status.seal)),
            identity: status.identity.to_string(),
            audit_writable: status.is_audit_writable,
            audit_public_key_pem: status.audit_public_key.unwrap_or_default(),
            memory_locked: self.is_memory_locked,
        })
    }

    async fn seal(&self, call: Call, _: v1::SealRequest) -> Result<v1::SealResponse, ApiError> {
        let status = self.seal.seal(&call.authorize_server()?).await?;
        self.readiness.report();
        Ok(v1::SealResponse {
            seal: Some(seal_message(status)),
        })
    }

    async fn unseal(
        &self,
        call: Call,
        request: v1::UnsealRequest,
    ) -> Result<v1::UnsealResponse, ApiError> {
        let shares = Zeroizing::new(request.shares);
        let status = self.seal.unseal(&call.authorize_server()?, shares).await?;
        self.readiness.report();
        Ok(v1::UnsealResponse {
            seal: Some(seal_message(status)),
        })
    }

    async fn create_identity(
        &self,
        call: Call,
        request: v1::CreateIdentityRequest,
    ) -> Result<v1::CreateIdentityResponse, ApiError> {
        let proof = call.authorize_server()?;
        let grants = request
            .grants
            .into_iter()
            .map(read_grant)
            .collect::<Result<_, _>>()?;
        let certificate = present(request.public_key)
            .map(|key| {
                read_certificate_request(
                    key,
                    request.valid_days,
                    request.valid_for,
                    request.renewable_for,
                )
            })
            .transpose()?;
        let (identity, pem) = identities::create(&proof, request.name, grants, certificate).await?;
        Ok(v1::CreateIdentityResponse {
            identity: Some(identity_message(identity)),
            certificate_pem: pem.unwrap_or_default(),
        })
    }

    async fn get_identity(
        &self,
        call: Call,
        request: v1::GetIdentityRequest,
    ) -> Result<v1::GetIdentityResponse, ApiError> {
        let info = identities::get(&call.authorize_server()?, request.name)?;
        Ok(v1::GetIdentityResponse {
            identity: Some(identity_message(info)),
        })
    }

    async fn list_identities(
        &self,
        call: Call,
        request: v1::ListIdentitiesRequest,
    ) -> Result<v1::ListIdentitiesResponse, ApiError> {
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = identities::list(&call.authorize_server()?, &wanted)?;
        Ok(v1::ListIdentitiesResponse {
            identities: page.items.into_iter().map(identity_message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn renew_identity(
        &self,
        call: Call,
        request: v1::RenewIdentityRequest,
    ) -> Result<v1::RenewIdentityResponse, ApiError> {
        let certificate = read_certificate_request(
            request.public_key,
            request.valid_days,
            request.valid_for,
            request.renewable_for,
        )?;
        let (identity, certificate_pem) =
            identities::renew(&call.authorize_server()?, request.name, certificate).await?;
        Ok(v1::RenewIdentityResponse {
            identity: Some(identity_message(identity)),
            certificate_pem,
        })
    }

    async fn renew_own_identity(
        &self,
        call: Call,
        request: v1::RenewOwnIdentityRequest,
    ) -> Result<v1::RenewOwnIdentityResponse, ApiError> {
        let renewal = identities::renew_own(&call.authorize_server()?, request.public_key).await?;
        Ok(v1::RenewOwnIdentityResponse {
            identity: Some(identity_message(renewal.identity)),
            certificate_pem: renewal.pem,
            expire_time: Some(timestamp(renewal.expires)),
            renewable_until: Some(timestamp(renewal.renewable_until)),
            key_sha256: renewal.key_fingerprint,
            rules_without_vote: renewal.rules_without_vote,
        })
    }

    async fn revoke_identity(
        &self,
        call: Call,
        request: v1::RevokeIdentityRequest,
    ) -> Result<v1::RevokeIdentityResponse, ApiError> {
        let info = identities::revoke(&call.authorize_server()?, request.name).await?;
        Ok(v1::RevokeIdentityResponse {
            identity: Some(identity_message(info)),
        })
    }

    async fn add_grant(
        &self,
        call: Call,
        request: v1::AddGrantRequest,
    ) -> Result<v1::AddGrantResponse, ApiError> {
        let proof = call.authorize_server()?;
        let grant = read_grant(request.grant.unwrap_or_default())?;
        let info = identities::add_grant(&proof, request.name, grant).await?;
        Ok(v1::AddGrantResponse {
            identity: Some(identity_message(info)),
        })
    }

    async fn remove_grant(
        &self,
        call: Call,
        request: v1::RemoveGrantRequest,
    ) -> Result<v1::RemoveGrantResponse, ApiError> {
        let proof = call.authorize_server()?;
        let grant = read_grant(request.grant.unwrap_or_default())?;
        let info = identities::remove_grant(&proof, request.name, grant).await?;
        Ok(v1::RemoveGrantResponse {
            identity: Some(identity_message(info)),
        })
    }

    async fn set_rate_limit(
        &self,
        call: Call,
        request: v1::SetRateLimitRequest,
    ) -> Result<v1::SetRateLimitResponse, ApiError> {
        let proof = call.authorize_server()?;
        let limit = request
            .rate_limit
            .map(|limit| RateLimit::new(limit.per_second, limit.burst))
            .transpose()?;
        let info = identities::set_rate_limit(&proof, request.name, limit).await?;
        Ok(v1::SetRateLimitResponse {
            identity: Some(identity_message(info)),
        })
    }

    async fn add_trust_rule(
        &self,
        call: Call,
        request: v1::AddTrustRuleRequest,
    ) -> Result<v1::AddTrustRuleResponse, ApiError> {
        let (name, spec) = read_trust_rule(request.rule.unwrap_or_default());
        let rule = login::add_rule(&call.authorize_server()?, name, spec).await?;
        Ok(v1::AddTrustRuleResponse {
            rule: Some(trust_rule_message(rule)),
            is_listening: self.is_listening,
        })
    }

    async fn list_trust_rules(
        &self,
        call: Call,
        request: v1::ListTrustRulesRequest,
    ) -> Result<v1::ListTrustRulesResponse, ApiError> {
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = login::list_rules(&call.authorize_server()?, &wanted)?;
        Ok(v1::ListTrustRulesResponse {
            rules: page.items.into_iter().map(trust_rule_message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn remove_trust_rule(
        &self,
        call: Call,
        request: v1::RemoveTrustRuleRequest,
    ) -> Result<v1::RemoveTrustRuleResponse, ApiError> {
        let rule = login::remove_rule(&call.authorize_server()?, request.name).await?;
        Ok(v1::RemoveTrustRuleResponse {
            rule: Some(trust_rule_message(rule)),
        })
    }

    async fn list_devices(
        &self,
        call: Call,
        _: v1::ListDevicesRequest,
    ) -> Result<v1::ListDevicesResponse, ApiError> {
        let devices = self.devices.list(&call.authorize_server()?);
        Ok(v1::ListDevicesResponse {
            devices: devices.into_iter().map(device_message).collect(),
        })
    }

    async fn create_backup(
        &self,
        call: Call,
        _: v1::CreateBackupRequest,
    ) -> Result<Replies<v1::CreateBackupResponse>, ApiError> {
        let pieces = self.backups.create(&call.authorize_server()?).await?;
        Ok(stream_chunks(call, pieces, |data| {
            v1::CreateBackupResponse { data: data.into() }
        }))
    }

    async fn create_audit_checkpoint(
        &self,
        call: Call,
        _: v1::CreateAuditCheckpointRequest,
    ) -> Result<v1::CreateAuditCheckpointResponse, ApiError> {
        let record = self
            .audit_reader
            .checkpoint(&call.authorize_server()?)
            .await?;
        Ok(v1::CreateAuditCheckpointResponse { record })
    }

    async fn read_audit_log(
        &self,
        call: Call,
        request: v1::ReadAuditLogRequest,
    ) -> Result<Replies<v1::ReadAuditLogResponse>, ApiError> {
        let proof = call.authorize_server()?;
        let filter = AuditFilter {
            signature_sha256: present(request.signature_sha256),
            message_sha256: present(request.message_sha256),
            alternative_sha256: request.alternative_sha256,
            key: present(request.key),
            identity: present(request.identity),
            start_time: request.start_time.map(read_timestamp).transpose()?,
            end_time: request.end_time.map(read_timestamp).transpose()?,
        };
        let pieces = self.audit_reader.read(&proof, filter).await?;
        Ok(stream_chunks(call, pieces, |piece| {
            v1::ReadAuditLogResponse {
                data: piece.lines.into(),
                records_searched: piece.records_searched,
            }
        }))
    }
}

fn seal_message(status: SealStatus) -> v1::SealState {
    v1::SealState {
        sealed: status.is_sealed,
        shares_given: status.shares_given as u32,
        shares_needed: status.shares_needed.into(),
    }
}

fn device_message(DeviceInfo { name, spec, report }: DeviceInfo) -> v1::Device {
    let state = match report.quarantine {
        Some(_) => v1::DeviceState::Quarantined,
        None => v1::DeviceState::Ready,
    };
    v1::Device {
        name,
        location: spec.to_string(),
        algorithm: spec.level.algorithm().to_string(),
        state: state.into(),
        quarantine_cause: text_or_empty(report.quarantine),
        engines: report.engines,
        jobs: report.jobs,
        cycles: report.cycles,
        faults: report.faults.iter().sum(),
    }
}
