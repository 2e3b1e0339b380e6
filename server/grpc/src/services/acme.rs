//! `picnic.v1.AcmeService`

use std::net::SocketAddr;
use std::sync::Arc;

use picnic_core::acme::{self, AccountSummary, Acme, AcmeInfo, AcmeSpec, ExternalKeyInfo};
use picnic_core::actions::{ManageCa, ViewCa};
use picnic_core::{ApiError, Call, PageRequest};
use picnic_proto::v1;

use crate::convert::{text_or_empty, timestamp};
use crate::service::{reserve_entries, service};

/// The handlers of `AcmeService`.
pub struct AcmeApi {
    /// Serves ACME.
    pub acme: Arc<Acme>,
    /// Where this server listens for ACME's clients.
    pub listen_address: Option<SocketAddr>,
}

service! {
    impl acme_service_server::AcmeService for AcmeApi {
        fn enable_acme(EnableAcmeRequest) -> v1::EnableAcmeResponse where ManageCa;
        fn disable_acme(DisableAcmeRequest) -> v1::DisableAcmeResponse where ManageCa;
        fn get_acme(GetAcmeRequest) -> v1::GetAcmeResponse where ViewCa;
        fn create_acme_key(CreateAcmeKeyRequest) -> v1::CreateAcmeKeyResponse where ManageCa;
        fn revoke_acme_key(RevokeAcmeKeyRequest) -> v1::RevokeAcmeKeyResponse where ManageCa;
        fn list_acme_keys(ListAcmeKeysRequest) -> v1::ListAcmeKeysResponse where ManageCa;
        fn list_acme_accounts(ListAcmeAccountsRequest) -> v1::ListAcmeAccountsResponse
            where ManageCa;
        fn deactivate_acme_account(DeactivateAcmeAccountRequest)
            -> v1::DeactivateAcmeAccountResponse where ManageCa;
    }
}

impl AcmeApi {
    async fn enable_acme(
        &self,
        call: Call,
        request: v1::EnableAcmeRequest,
    ) -> Result<v1::EnableAcmeResponse, ApiError> {
        reserve_entries(&call, request.permitted_names.len())?;
        let spec = AcmeSpec {
            profile: request.profile,
            permitted_names: request.permitted_names,
            open: request.open,
        };
        let info = self
            .acme
            .enable(&call.authorize(&request.ca)?, spec)
            .await?;
        Ok(v1::EnableAcmeResponse {
            acme: Some(self.acme_message(request.ca, info)),
        })
    }

    async fn disable_acme(
        &self,
        call: Call,
        request: v1::DisableAcmeRequest,
    ) -> Result<v1::DisableAcmeResponse, ApiError> {
        let info = acme::disable(&call.authorize(&request.ca)?).await?;
        Ok(v1::DisableAcmeResponse {
            acme: Some(self.acme_message(request.ca, info)),
        })
    }

    async fn get_acme(
        &self,
        call: Call,
        request: v1::GetAcmeRequest,
    ) -> Result<v1::GetAcmeResponse, ApiError> {
        let info = acme::describe(&call.authorize(&request.ca)?)?;
        Ok(v1::GetAcmeResponse {
            acme: Some(self.acme_message(request.ca, info)),
        })
    }

    async fn create_acme_key(
        &self,
        call: Call,
        request: v1::CreateAcmeKeyRequest,
    ) -> Result<v1::CreateAcmeKeyResponse, ApiError> {
        let proof = call.authorize(&request.ca)?;
        let (key, hmac_key) =
            acme::create_external_key(&proof, request.comment, request.once).await?;
        Ok(v1::CreateAcmeKeyResponse {
            key: Some(key_message(key)),
            hmac_key: hmac_key.to_string(),
        })
    }

    async fn revoke_acme_key(
        &self,
        call: Call,
        request: v1::RevokeAcmeKeyRequest,
    ) -> Result<v1::RevokeAcmeKeyResponse, ApiError> {
        let key = acme::revoke_external_key(&call.authorize(&request.ca)?, request.id).await?;
        Ok(v1::RevokeAcmeKeyResponse {
            key: Some(key_message(key)),
        })
    }

    async fn list_acme_keys(
        &self,
        call: Call,
        request: v1::ListAcmeKeysRequest,
    ) -> Result<v1::ListAcmeKeysResponse, ApiError> {
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = acme::list_external_keys(&call.authorize(&request.ca)?, &wanted)?;
        Ok(v1::ListAcmeKeysResponse {
            keys: page.items.into_iter().map(key_message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn list_acme_accounts(
        &self,
        call: Call,
        request: v1::ListAcmeAccountsRequest,
    ) -> Result<v1::ListAcmeAccountsResponse, ApiError> {
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = acme::list_accounts(&call.authorize(&request.ca)?, &wanted)?;
        Ok(v1::ListAcmeAccountsResponse {
            accounts: page.items.into_iter().map(account_message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn deactivate_acme_account(
        &self,
        call: Call,
        request: v1::DeactivateAcmeAccountRequest,
    ) -> Result<v1::DeactivateAcmeAccountResponse, ApiError> {
        let account = acme::deactivate_account(&call.authorize(&request.ca)?, request.id).await?;
        Ok(v1::DeactivateAcmeAccountResponse {
            account: Some(account_message(account)),
        })
    }

    fn acme_message(&self, ca: String, info: AcmeInfo) -> v1::Acme {
        let spec = info.spec.unwrap_or_default();
        v1::Acme {
            ca,
            enabled: info.enabled,
            profile: spec.profile,
            permitted_names: spec.permitted_names,
            open: spec.open,
            listen_address: text_or_empty(self.listen_address),
        }
    }
}

fn key_message(key: ExternalKeyInfo) -> v1::AcmeKey {
    v1::AcmeKey {
        id: key.id,
        comment: key.comment,
        once: key.once,
        used: key.used,
        create_time: Some(timestamp(key.created)),
        revoke_time: key.revoked.map(timestamp),
    }
}

fn account_message(account: AccountSummary) -> v1::AcmeAccount {
    v1::AcmeAccount {
        id: account.id,
        status: account.status.to_owned(),
        contacts: account.contacts,
        key_id: account.external_key.unwrap_or_default(),
        create_time: Some(timestamp(account.created)),
    }
}
