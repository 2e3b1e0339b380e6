//! `picnic.v1.CaService`

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use picnic_core::actions::{Issue, ListCas, ManageCa, Revoke, SignTbs, ViewCa, ViewKey};
use picnic_core::ca::{self, Cas, ProfileInfo, Publishing};
use picnic_core::{ApiError, Call, PageRequest};
use picnic_proto::v1;
use picnic_x509::Certificate;

use super::ca_messages::{
    ca_message, certificate_message, chain_message, read_ca_import, read_ca_spec,
    read_certificate_filter, read_issue_request, read_revoke_request, revocation_message,
};
use crate::convert::{present, read_duration};
use crate::service::{Replies, STREAM_BYTES, reserve_entries, service};

const CRL_CHUNK_BYTES: usize = 256 << 10;

/// The handlers of `CaService`.
pub struct CaApi {
    /// Runs the CAs.
    pub cas: Cas,
    /// Whether this server has a listener for CRLs and OCSP.
    pub is_listening: bool,
}

service! {
    impl ca_service_server::CaService for CaApi {
        type GetCrlStream = GetCrlResponse;

        fn create_ca(CreateCaRequest) -> v1::CreateCaResponse where ManageCa;
        fn import_ca(ImportCaRequest) -> v1::ImportCaResponse where ManageCa;
        fn get_ca(GetCaRequest) -> v1::GetCaResponse where ViewCa;
        fn list_cas(ListCasRequest) -> v1::ListCasResponse where ListCas;
        fn update_ca(UpdateCaRequest) -> v1::UpdateCaResponse where ManageCa;
        fn delete_ca(DeleteCaRequest) -> v1::DeleteCaResponse where ManageCa;
        fn get_chain(GetChainRequest) -> v1::GetChainResponse where ViewCa;
        fn create_csr(CreateCsrRequest) -> v1::CreateCsrResponse where ManageCa;
        fn install_chain(InstallChainRequest) -> v1::InstallChainResponse where ManageCa;
        fn renew_ca(RenewCaRequest) -> v1::RenewCaResponse where ManageCa;
        fn cross_sign(CrossSignRequest) -> v1::CrossSignResponse where ManageCa;
        fn set_profile(SetProfileRequest) -> v1::SetProfileResponse where ManageCa;
        fn delete_profile(DeleteProfileRequest) -> v1::DeleteProfileResponse where ManageCa;
        fn list_profiles(ListProfilesRequest) -> v1::ListProfilesResponse where ViewCa;
        fn issue_certificate(IssueCertificateRequest) -> v1::IssueCertificateResponse where Issue;
        fn sign_tbs(SignTbsRequest) -> v1::SignTbsResponse where SignTbs;
        fn get_key_certificate(GetKeyCertificateRequest) -> v1::GetKeyCertificateResponse
            where ViewKey;
        fn get_certificate(GetCertificateRequest) -> v1::GetCertificateResponse where ViewCa;
        fn list_certificates(ListCertificatesRequest) -> v1::ListCertificatesResponse where ViewCa;
        fn revoke_certificate(RevokeCertificateRequest) -> v1::RevokeCertificateResponse
            where Revoke;
        fn get_crl(GetCrlRequest) -> Self::GetCrlStream where ViewCa;
        fn renew_crl(RenewCrlRequest) -> v1::RenewCrlResponse where ManageCa;
        fn publish_crl(PublishCrlRequest) -> v1::PublishCrlResponse where ManageCa;
    }
}

impl CaApi {
    async fn create_ca(
        &self,
        call: Call,
        request: v1::CreateCaRequest,
    ) -> Result<v1::CreateCaResponse, ApiError> {
        reserve_entries(
            &call,
            request.permitted_names.len() + request.excluded_names.len(),
        )?;
        let proof = call.authorize(&request.name)?;
        let info = self
            .cas
            .create(&proof, read_ca_spec(&proof, request)?)
            .await?;
        let csr = info
            .request
            .as_ref()
            .map(|request| Bytes::copy_from_slice(request.der()));
        Ok(v1::CreateCaResponse {
            chain: chain_message(&info.chain),
            csr: csr.unwrap_or_default(),
            ca: Some(ca_message(info)),
        })
    }

    async fn import_ca(
        &self,
        call: Call,
        request: v1::ImportCaRequest,
    ) -> Result<v1::ImportCaResponse, ApiError> {
        reserve_entries(&call, request.chain.len() + request.crls.len())?;
        let proof = call.authorize(&request.name)?;
        let info = self
            .cas
            .import(&proof, read_ca_import(&proof, request)?)
            .await?;
        Ok(v1::ImportCaResponse {
            ca: Some(ca_message(info)),
        })
    }

    async fn get_ca(
        &self,
        call: Call,
        request: v1::GetCaRequest,
    ) -> Result<v1::GetCaResponse, ApiError> {
        let info = ca::get(&call.authorize(&request.name)?)?;
        Ok(v1::GetCaResponse {
            ca: Some(ca_message(info)),
        })
    }

    async fn list_cas(
        &self,
        call: Call,
        request: v1::ListCasRequest,
    ) -> Result<v1::ListCasResponse, ApiError> {
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = ca::list(&call.authorize_server()?, &wanted)?;
        Ok(v1::ListCasResponse {
            cas: page.items.into_iter().map(ca_message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn update_ca(
        &self,
        call: Call,
        request: v1::UpdateCaRequest,
    ) -> Result<v1::UpdateCaResponse, ApiError> {
        let proof = call.authorize(&request.name)?;
        let publishing = Publishing {
            base_url: request.base_url,
            crl_life: request.crl_life.map(read_duration),
            ocsp: request.ocsp,
        };
        let info = ca::update(&proof, publishing).await?;
        Ok(v1::UpdateCaResponse {
            ca: Some(ca_message(info)),
            is_listening: self.is_listening,
        })
    }

    async fn delete_ca(
        &self,
        call: Call,
        request: v1::DeleteCaRequest,
    ) -> Result<v1::DeleteCaResponse, ApiError> {
        let outcome = ca::delete(&call.authorize(&request.name)?).await?;
        Ok(v1::DeleteCaResponse {
            key: outcome.key.to_string(),
            key_freed: outcome.is_key_freed,
        })
    }

    async fn get_chain(
        &self,
        call: Call,
        request: v1::GetChainRequest,
    ) -> Result<v1::GetChainResponse, ApiError> {
        let chain = ca::chain(&call.authorize(&request.name)?)?;
        Ok(v1::GetChainResponse {
            chain: chain_message(&chain),
        })
    }

    async fn create_csr(
        &self,
        call: Call,
        request: v1::CreateCsrRequest,
    ) -> Result<v1::CreateCsrResponse, ApiError> {
        let csr = self.cas.create_csr(&call.authorize(&request.name)?).await?;
        Ok(v1::CreateCsrResponse { csr: csr.into() })
    }

    async fn install_chain(
        &self,
        call: Call,
        request: v1::InstallChainRequest,
    ) -> Result<v1::InstallChainResponse, ApiError> {
        reserve_entries(&call, request.chain.len())?;
        let info = self
            .cas
            .install(&call.authorize(&request.name)?, request.chain)
            .await?;
        Ok(v1::InstallChainResponse {
            ca: Some(ca_message(info)),
        })
    }

    async fn renew_ca(
        &self,
        call: Call,
        request: v1::RenewCaRequest,
    ) -> Result<v1::RenewCaResponse, ApiError> {
        let info = self
            .cas
            .renew(&call.authorize(&request.name)?, present(request.days))
            .await?;
        Ok(v1::RenewCaResponse {
            chain: chain_message(&info.chain),
            ca: Some(ca_message(info)),
        })
    }

    async fn cross_sign(
        &self,
        call: Call,
        request: v1::CrossSignRequest,
    ) -> Result<v1::CrossSignResponse, ApiError> {
        let proof = call.authorize(&request.ca)?;
        let issued = self
            .cas
            .cross_sign(&proof, request.certificate, present(request.days))
            .await?;
        Ok(v1::CrossSignResponse {
            certificate: Some(certificate_message(issued.certificate)),
        })
    }

    async fn set_profile(
        &self,
        call: Call,
        request: v1::SetProfileRequest,
    ) -> Result<v1::SetProfileResponse, ApiError> {
        let proof = call.authorize(&request.ca)?;
        let v1::CertificateProfile { name, definition } = request.profile.unwrap_or_default();
        ca::set_profile(&proof, ProfileInfo { name, definition }).await?;
        Ok(v1::SetProfileResponse {})
    }

    async fn delete_profile(
        &self,
        call: Call,
        request: v1::DeleteProfileRequest,
    ) -> Result<v1::DeleteProfileResponse, ApiError> {
        ca::delete_profile(&call.authorize(&request.ca)?, request.profile).await?;
        Ok(v1::DeleteProfileResponse {})
    }

    async fn list_profiles(
        &self,
        call: Call,
        request: v1::ListProfilesRequest,
    ) -> Result<v1::ListProfilesResponse, ApiError> {
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = ca::list_profiles(&call.authorize(&request.ca)?, &wanted)?;
        let message =
            |ProfileInfo { name, definition }| v1::CertificateProfile { name, definition };
        Ok(v1::ListProfilesResponse {
            profiles: page.items.into_iter().map(message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn issue_certificate(
        &self,
        call: Call,
        request: v1::IssueCertificateRequest,
    ) -> Result<v1::IssueCertificateResponse, ApiError> {
        reserve_entries(&call, request.names.len())?;
        let proof = call.authorize(&request.ca)?;
        let include_chain = request.include_chain;
        let issued = self.cas.issue(&proof, read_issue_request(request)).await?;
        Ok(v1::IssueCertificateResponse {
            certificate: Some(certificate_message(issued.certificate)),
            chain: if include_chain {
                chain_message(&issued.chain)
            } else {
                Vec::new()
            },
        })
    }

    async fn sign_tbs(
        &self,
        call: Call,
        request: v1::SignTbsRequest,
    ) -> Result<v1::SignTbsResponse, ApiError> {
        let issued = self
            .cas
            .sign_tbs(&call.authorize(&request.ca)?, request.tbs_certificate)
            .await?;
        let parsed = Certificate::from_der(issued.certificate.entry.der.clone())?;
        Ok(v1::SignTbsResponse {
            signature: Bytes::copy_from_slice(parsed.signature()),
            certificate: Some(certificate_message(issued.certificate)),
        })
    }

    async fn get_key_certificate(
        &self,
        call: Call,
        request: v1::GetKeyCertificateRequest,
    ) -> Result<v1::GetKeyCertificateResponse, ApiError> {
        let proof = call.authorize(&request.key)?;
        let issuer = present(request.ca);
        let chain = self
            .cas
            .key_certificate(&proof, present(request.key_version), issuer.as_deref())
            .await?;
        Ok(v1::GetKeyCertificateResponse {
            chain: chain.into_iter().map(Bytes::from).collect(),
        })
    }

    async fn get_certificate(
        &self,
        call: Call,
        request: v1::GetCertificateRequest,
    ) -> Result<v1::GetCertificateResponse, ApiError> {
        let info = self
            .cas
            .certificate(&call.authorize(&request.ca)?, &request.serial)
            .await?;
        Ok(v1::GetCertificateResponse {
            certificate: Some(certificate_message(info)),
        })
    }

    async fn list_certificates(
        &self,
        call: Call,
        request: v1::ListCertificatesRequest,
    ) -> Result<v1::ListCertificatesResponse, ApiError> {
        let proof = call.authorize(&request.ca)?;
        let filter = read_certificate_filter(&request)?;
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        if request.unrecorded {
            let page = self
                .cas
                .list_unrecorded(&proof, &filter.search, &wanted)
                .await?;
            let message = |(serial, revocation)| revocation_message(serial, &revocation);
            return Ok(v1::ListCertificatesResponse {
                certificates: Vec::new(),
                next_page_token: page.next_token,
                unrecorded: page.items.into_iter().map(message).collect(),
            });
        }
        let page = self.cas.list_certificates(&proof, &filter, &wanted).await?;
        Ok(v1::ListCertificatesResponse {
            certificates: page.items.into_iter().map(certificate_message).collect(),
            next_page_token: page.next_token,
            unrecorded: Vec::new(),
        })
    }

    async fn revoke_certificate(
        &self,
        call: Call,
        request: v1::RevokeCertificateRequest,
    ) -> Result<v1::RevokeCertificateResponse, ApiError> {
        let proof = call.authorize(&request.ca)?;
        let (serial, revocation) = self
            .cas
            .revoke(&proof, read_revoke_request(request)?)
            .await?;
        Ok(v1::RevokeCertificateResponse {
            revocation: Some(revocation_message(serial, &revocation)),
        })
    }

    async fn get_crl(
        &self,
        call: Call,
        request: v1::GetCrlRequest,
    ) -> Result<Replies<v1::GetCrlResponse>, ApiError> {
        let der = self
            .cas
            .crl(&call.authorize(&request.ca)?)
            .await?
            .der
            .clone();
        call.reserve_reply(der.len().min(STREAM_BYTES))?;
        let chunks = (0..der.len()).step_by(CRL_CHUNK_BYTES).map(move |start| {
            let end = der.len().min(start + CRL_CHUNK_BYTES);
            Ok(v1::GetCrlResponse {
                data: der.slice(start..end),
            })
        });
        Ok(stream::iter(chunks).boxed())
    }

    async fn renew_crl(
        &self,
        call: Call,
        request: v1::RenewCrlRequest,
    ) -> Result<v1::RenewCrlResponse, ApiError> {
        let info = self.cas.renew_crl(&call.authorize(&request.ca)?).await?;
        Ok(v1::RenewCrlResponse {
            ca: Some(ca_message(info)),
        })
    }

    async fn publish_crl(
        &self,
        call: Call,
        request: v1::PublishCrlRequest,
    ) -> Result<v1::PublishCrlResponse, ApiError> {
        let info = self
            .cas
            .publish_crl(&call.authorize(&request.ca)?, request.crl)
            .await?;
        Ok(v1::PublishCrlResponse {
            ca: Some(ca_message(info)),
        })
    }
}
