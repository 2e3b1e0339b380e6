//! `picnic.v1.CaService`

use futures_util::stream::{self, BoxStream, StreamExt};
use picnic_proto::v1::ca_service_server::CaService;
use picnic_proto::v1::{self, *};
use tonic::{Request, Response, Result};

use super::{ca_lists, reply};
use crate::ca::issued::Issued;
use crate::ca::{Ca, create, crl, import, issue, profiles, renew, revoke, settings};
use crate::call::Call;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::service::detached;

const PIECE_BYTES: usize = 256 << 10;

pub struct CaApi;

#[tonic::async_trait]
impl CaService for CaApi {
    type GetCrlStream = BoxStream<'static, Result<GetCrlResponse>>;

    async fn create_ca(
        &self,
        request: Request<CreateCaRequest>,
    ) -> Result<Response<CreateCaResponse>> {
        reply(request, async |call, request| {
            let name = create::create(&call, request).await?;
            let ca = Ca::load(&*call.records()?, &name)?;
            let csr = ca.request.as_ref().map(|request| request.der().to_vec().into());
            Ok(CreateCaResponse {
                ca: described(&call, &name)?,
                chain: ca.chain_der(),
                csr: csr.unwrap_or_default(),
            })
        })
        .await
    }

    async fn import_ca(
        &self,
        request: Request<ImportCaRequest>,
    ) -> Result<Response<ImportCaResponse>> {
        reply(request, async |call, request| {
            Ok(ImportCaResponse { ca: described(&call, &import::import(&call, request).await?)? })
        })
        .await
    }

    async fn get_ca(&self, request: Request<GetCaRequest>) -> Result<Response<GetCaResponse>> {
        reply(request, async |call, request| {
            Ok(GetCaResponse { ca: described(&call, &call.key(&request.name)?)? })
        })
        .await
    }

    async fn list_cas(
        &self,
        request: Request<ListCasRequest>,
    ) -> Result<Response<ListCasResponse>> {
        reply(request, ca_lists::cas).await
    }

    async fn update_ca(
        &self,
        request: Request<UpdateCaRequest>,
    ) -> Result<Response<UpdateCaResponse>> {
        reply(request, async |call, request| {
            Ok(UpdateCaResponse { ca: described(&call, &settings::update(&call, request).await?)? })
        })
        .await
    }

    async fn get_chain(
        &self,
        request: Request<GetChainRequest>,
    ) -> Result<Response<GetChainResponse>> {
        reply(request, async |call, request| {
            let ca = Ca::named(&call, &request.name)?;
            ca.certificate().map(|_| GetChainResponse { chain: ca.chain_der() })
        })
        .await
    }

    async fn create_csr(
        &self,
        request: Request<CreateCsrRequest>,
    ) -> Result<Response<CreateCsrResponse>> {
        reply(request, async |call, request| {
            Ok(CreateCsrResponse { csr: renew::request(&call, request).await?.into() })
        })
        .await
    }

    async fn install_chain(
        &self,
        request: Request<InstallChainRequest>,
    ) -> Result<Response<InstallChainResponse>> {
        reply(request, async |call, request| {
            Ok(InstallChainResponse {
                ca: described(&call, &import::install(&call, request).await?)?,
            })
        })
        .await
    }

    async fn renew_ca(
        &self,
        request: Request<RenewCaRequest>,
    ) -> Result<Response<RenewCaResponse>> {
        reply(request, async |call, request| {
            let name = renew::renew(&call, request).await?;
            let chain = Ca::load(&*call.records()?, &name)?.chain_der();
            Ok(RenewCaResponse { ca: described(&call, &name)?, chain })
        })
        .await
    }

    async fn cross_sign(
        &self,
        request: Request<CrossSignRequest>,
    ) -> Result<Response<CrossSignResponse>> {
        reply(request, async |call, request| {
            let (ca, issued) = renew::cross_sign(&call, request).await?;
            Ok(CrossSignResponse { certificate: certificate(&call, &ca, &issued)? })
        })
        .await
    }

    async fn set_profile(
        &self,
        request: Request<SetProfileRequest>,
    ) -> Result<Response<SetProfileResponse>> {
        reply(request, async |call, request| {
            profiles::set(&call, request).await.map(|()| SetProfileResponse {})
        })
        .await
    }

    async fn delete_profile(
        &self,
        request: Request<DeleteProfileRequest>,
    ) -> Result<Response<DeleteProfileResponse>> {
        reply(request, async |call, request| {
            profiles::delete(&call, request).await.map(|()| DeleteProfileResponse {})
        })
        .await
    }

    async fn list_profiles(
        &self,
        request: Request<ListProfilesRequest>,
    ) -> Result<Response<ListProfilesResponse>> {
        reply(request, ca_lists::profiles).await
    }

    async fn issue_certificate(
        &self,
        request: Request<IssueCertificateRequest>,
    ) -> Result<Response<IssueCertificateResponse>> {
        reply(request, async |call, request| {
            let include_chain = request.include_chain;
            let (ca, issued) = issue::from_request(&call, request).await?;
            let chain = if include_chain { ca.chain_der() } else { Vec::new() };
            Ok(IssueCertificateResponse { certificate: certificate(&call, &ca, &issued)?, chain })
        })
        .await
    }

    async fn sign_tbs(
        &self,
        request: Request<SignTbsRequest>,
    ) -> Result<Response<SignTbsResponse>> {
        reply(request, async |call, request| {
            let (ca, issued) = issue::from_body(&call, request).await?;
            let certificate = certificate(&call, &ca, &issued)?;
            let signature = picnic_x509::Certificate::from_der(issued.der)?.signature().to_vec();
            Ok(SignTbsResponse { signature: signature.into(), certificate })
        })
        .await
    }

    async fn get_certificate(
        &self,
        request: Request<GetCertificateRequest>,
    ) -> Result<Response<GetCertificateResponse>> {
        reply(request, ca_lists::certificate).await
    }

    async fn list_certificates(
        &self,
        request: Request<ListCertificatesRequest>,
    ) -> Result<Response<ListCertificatesResponse>> {
        reply(request, ca_lists::certificates).await
    }

    async fn revoke_certificate(
        &self,
        request: Request<RevokeCertificateRequest>,
    ) -> Result<Response<RevokeCertificateResponse>> {
        reply(request, async |call, request| {
            let (serial, revocation) = revoke::revoke(&call, request).await?;
            Ok(RevokeCertificateResponse {
                revocation: Some(ca_lists::describe_revocation(serial, &revocation)),
            })
        })
        .await
    }

    async fn get_crl(
        &self,
        request: Request<GetCrlRequest>,
    ) -> Result<Response<Self::GetCrlStream>> {
        reply(request, async |call, request| {
            let (name, service) = (call.key(&request.ca)?, call.service.clone());
            // Another process may have acknowledged a revocation just now.
            let crl = detached(async move {
                service.vault.store.refresh().await?;
                crl::current(&service, &name).await
            });
            let der = crl.await?.der.clone();
            let pieces = (0..der.len()).step_by(PIECE_BYTES).map(move |start| {
                Ok(GetCrlResponse { data: der.slice(start..der.len().min(start + PIECE_BYTES)) })
            });
            Ok(stream::iter(pieces).boxed())
        })
        .await
    }

    async fn renew_crl(
        &self,
        request: Request<RenewCrlRequest>,
    ) -> Result<Response<RenewCrlResponse>> {
        reply(request, async |call, request| {
            let name = call.key(&request.ca)?;
            Ca::load(&*call.records()?, &name)?;
            crl::renew(call.clone(), name.clone(), true).await?;
            Ok(RenewCrlResponse { ca: described(&call, &name)? })
        })
        .await
    }

    async fn publish_crl(
        &self,
        request: Request<PublishCrlRequest>,
    ) -> Result<Response<PublishCrlResponse>> {
        reply(request, async |call, request| {
            Ok(PublishCrlResponse { ca: described(&call, &crl::publish(&call, request).await?)? })
        })
        .await
    }
}

fn described(call: &Call, name: &KeyName) -> Result<Option<v1::Ca>, ApiError> {
    ca_lists::describe_ca(&*call.records()?, name).map(Some)
}

fn certificate(call: &Call, ca: &Ca, issued: &Issued) -> Result<Option<Certificate>, ApiError> {
    ca_lists::describe_certificate(&*call.records()?, &ca.name, issued).map(Some)
}
