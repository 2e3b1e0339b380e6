//! The calls of certificate authorities. Certificates, requests and CRLs go in as PEM or DER, and
//! come out as DER.

mod replies;
mod requests;

use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use picnic_proto::v1::{self, revoke_certificate_request::Subject};
use tonic::Response;

pub use replies::{Ca, CaState, Certificate, CrlSummary, DeletedCa, Issued, Revocation, UpdatedCa};
pub use requests::{CaImport, CertificateFilter, CertificateState, Issue, NewCa, Revoke};

use crate::retry::{Safety, rpc};
use crate::{Client, Error, KeyRef};

fn chain(all: Vec<Bytes>) -> Vec<Vec<u8>> {
    all.into_iter().map(Vec::from).collect()
}

impl Client {
    /// Makes a CA. [`Client::ca_chain`] gives its certificate, or if it is external,
    /// [`Client::ca_csr`] its request.
    ///
    /// # Errors
    /// Fails if the name or the key is taken, a field is malformed, or the parent does not allow
    /// such a CA.
    pub async fn create_ca(&self, ca: NewCa) -> Result<Ca, Error> {
        Ca::new(rpc!(self.ca.create_ca, Once, ca.0).await?.ca)
    }

    /// Takes over a CA, or only publishes its certificate and CRL.
    ///
    /// # Errors
    /// Fails if the name or the key is taken, or the chain or a CRL is invalid or is not for the
    /// key.
    pub async fn import_ca(&self, ca: CaImport) -> Result<Ca, Error> {
        Ca::new(rpc!(self.ca.import_ca, Once, ca.0).await?.ca)
    }

    /// Describes one CA.
    ///
    /// # Errors
    /// Fails if there is no such CA.
    pub async fn get_ca(&self, name: &str) -> Result<Ca, Error> {
        Ca::new(
            rpc!(
                self.ca.get_ca,
                Repeatable,
                v1::GetCaRequest { name: name.into() }
            )
            .await?
            .ca,
        )
    }

    /// Describes every CA that the caller may see, in the order of their names.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn list_cas(&self) -> Result<Vec<Ca>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let page = rpc!(
                self.ca.list_cas,
                Repeatable,
                v1::ListCasRequest {
                    page_size: 0,
                    page_token
                }
            );
            page.await.map(|page| (page.cas, page.next_page_token))
        });
        pages.await?.into_iter().map(Some).map(Ca::new).collect()
    }

    /// Changes the settings that are given. An empty `base_url` removes it.
    ///
    /// # Errors
    /// Fails if there is no such CA, or the address or the life is not allowed.
    pub async fn update_ca(
        &self,
        name: &str,
        base_url: Option<&str>,
        crl_life: Option<Duration>,
    ) -> Result<Ca, Error> {
        Ok(self
            .update_ca_with_ocsp(name, base_url, crl_life, None)
            .await?
            .ca)
    }

    /// As [`Client::update_ca`], and in the same change turns OCSP on or off. A server from before
    /// OCSP ignores that, as [`Ca::ocsp`] then shows.
    ///
    /// # Errors
    /// Fails as [`Client::update_ca`] does, or if a CA whose key is elsewhere is to answer OCSP.
    pub async fn update_ca_with_ocsp(
        &self,
        name: &str,
        base_url: Option<&str>,
        crl_life: Option<Duration>,
        ocsp: Option<bool>,
    ) -> Result<UpdatedCa, Error> {
        let base_url = base_url.map(Into::into);
        let crl_life = crl_life.map(crate::requests::duration);
        let request = v1::UpdateCaRequest {
            name: name.into(),
            base_url,
            crl_life,
            ocsp,
        };
        let reply = rpc!(self.ca.update_ca, Repeatable, request).await?;
        Ok(UpdatedCa {
            ca: Ca::new(reply.ca)?,
            is_listening: reply.is_listening,
        })
    }

    /// Deletes a CA that has never had a certificate, and frees its key.
    ///
    /// # Errors
    /// Fails if there is no such CA, or it has a certificate.
    pub async fn delete_ca(&self, name: &str) -> Result<DeletedCa, Error> {
        let request = v1::DeleteCaRequest { name: name.into() };
        let reply = rpc!(self.ca.delete_ca, Once, request).await?;
        Ok(DeletedCa {
            key: reply.key,
            key_freed: reply.key_freed,
        })
    }

    /// Returns a CA's certificate, and then its issuers'.
    ///
    /// # Errors
    /// Fails if there is no such CA, or it is pending.
    pub async fn ca_chain(&self, name: &str) -> Result<Vec<Vec<u8>>, Error> {
        let request = v1::GetChainRequest { name: name.into() };
        Ok(chain(
            rpc!(self.ca.get_chain, Repeatable, request).await?.chain,
        ))
    }

    /// Returns a request for a CA's own key, to take to a parent elsewhere.
    ///
    /// # Errors
    /// Fails if there is no such CA, or its key is elsewhere or disabled.
    pub async fn ca_csr(&self, name: &str) -> Result<Vec<u8>, Error> {
        let request = v1::CreateCsrRequest { name: name.into() };
        Ok(rpc!(self.ca.create_csr, Repeatable, request)
            .await?
            .csr
            .into())
    }

    /// Gives a CA a certificate from elsewhere, with any of its issuers'.
    ///
    /// # Errors
    /// Fails if the chain is invalid, revoked or for another key or subject, or it takes the CA
    /// from a parent that the caller does not manage.
    pub async fn install_ca_chain(
        &self,
        name: &str,
        chain: impl IntoIterator<Item = impl Into<Bytes>>,
    ) -> Result<Ca, Error> {
        let request = v1::InstallChainRequest {
            name: name.into(),
            chain: chain.into_iter().map(Into::into).collect(),
        };
        Ca::new(rpc!(self.ca.install_chain, Repeatable, request).await?.ca)
    }

    /// Gives a root, or a CA whose parent is on the server, a new certificate: for `days`, or as
    /// long as its last.
    ///
    /// # Errors
    /// Fails if the CA is missing, pending or revoked, or its parent is elsewhere or cannot issue.
    pub async fn renew_ca(&self, name: &str, days: Option<u32>) -> Result<Ca, Error> {
        let request = v1::RenewCaRequest {
            name: name.into(),
            days: days.unwrap_or(0),
        };
        Ca::new(rpc!(self.ca.renew_ca, Once, request).await?.ca)
    }

    /// Has `ca` certify another CA: for `days`, or until that one's `certificate` expires.
    ///
    /// # Errors
    /// Fails if `ca` cannot issue, or the certificate is malformed, expired or not a CA's.
    pub async fn cross_sign(
        &self,
        ca: &str,
        certificate: impl Into<Bytes>,
        days: Option<u32>,
    ) -> Result<Issued, Error> {
        let request = v1::CrossSignRequest {
            ca: ca.into(),
            certificate: certificate.into(),
            days: days.unwrap_or(0),
        };
        Issued::new(
            rpc!(self.ca.cross_sign, Once, request).await?.certificate,
            Vec::new(),
        )
    }

    /// Adds or replaces one of a CA's profiles. `definition` is TOML.
    ///
    /// # Errors
    /// Fails if there is no such CA, or the name or the definition is malformed.
    pub async fn set_certificate_profile(
        &self,
        ca: &str,
        name: &str,
        definition: &str,
    ) -> Result<(), Error> {
        let profile = Some(v1::CertificateProfile {
            name: name.into(),
            definition: definition.into(),
        });
        rpc!(
            self.ca.set_profile,
            Repeatable,
            v1::SetProfileRequest {
                ca: ca.into(),
                profile
            }
        )
        .await
        .map(drop)
    }

    /// Removes one of a CA's profiles.
    ///
    /// # Errors
    /// Fails if there is no such CA or certificate profile.
    pub async fn delete_certificate_profile(&self, ca: &str, name: &str) -> Result<(), Error> {
        let request = v1::DeleteProfileRequest {
            ca: ca.into(),
            profile: name.into(),
        };
        rpc!(self.ca.delete_profile, Once, request).await.map(drop)
    }

    /// Returns the name and the definition of each of a CA's certificate profiles.
    ///
    /// # Errors
    /// Fails if there is no such CA.
    pub async fn list_certificate_profiles(
        &self,
        ca: &str,
    ) -> Result<Vec<(String, String)>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListProfilesRequest {
                ca: ca.into(),
                page_size: 0,
                page_token,
            };
            rpc!(self.ca.list_profiles, Repeatable, request)
                .await
                .map(|page| (page.profiles, page.next_page_token))
        });
        Ok(pages
            .await?
            .into_iter()
            .map(|profile| (profile.name, profile.definition))
            .collect())
    }

    /// Issues a certificate.
    ///
    /// # Errors
    /// Fails if the CA cannot issue, the request is malformed, or the certificate profile or the
    /// CA's chain does not allow it.
    pub async fn issue(&self, Issue(mut request): Issue) -> Result<Issued, Error> {
        if request.request_id.is_empty() {
            request.request_id = format!(
                "{:016x}{:016x}",
                crate::retry::random(),
                crate::retry::random()
            );
        }
        let reply = rpc!(self.ca.issue_certificate, Repeatable, request).await?;
        Issued::new(reply.certificate, chain(reply.chain))
    }

    /// Signs a DER `TBSCertificate`. Returns the bare signature too.
    ///
    /// # Errors
    /// Fails if the CA cannot issue, the body is malformed or goes beyond the CA's chain, or its
    /// serial number is taken.
    pub async fn sign_tbs(
        &self,
        ca: &str,
        body: impl Into<Bytes>,
    ) -> Result<(Issued, Vec<u8>), Error> {
        let request = v1::SignTbsRequest {
            ca: ca.into(),
            tbs_certificate: body.into(),
        };
        let reply = rpc!(self.ca.sign_tbs, Repeatable, request).await?;
        Ok((
            Issued::new(reply.certificate, Vec::new())?,
            reply.signature.into(),
        ))
    }

    /// Returns the newest valid certificate that the server's CAs have issued for a key, and then
    /// its issuers'. The list is empty if there is none.
    ///
    /// Unless `ca` names the issuer, a certificate counts only if the identity that asked for it is
    /// the caller, or may sign with the key or manage it.
    ///
    /// # Errors
    /// Fails if there is no such key or version, or the server [lacks](Error::is_unimplemented)
    /// this call.
    pub async fn key_certificate(
        &self,
        key: impl Into<KeyRef>,
        ca: Option<&str>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let KeyRef { name, version, .. } = key.into();
        let request = v1::GetKeyCertificateRequest {
            key: name,
            key_version: version,
            ca: ca.unwrap_or_default().into(),
        };
        let reply = rpc!(self.ca.get_key_certificate, Repeatable, request).await?;
        Ok(chain(reply.chain))
    }

    /// Finds a certificate in the ledger by its serial number, in hex.
    ///
    /// # Errors
    /// Fails if the CA has no record of it.
    pub async fn get_certificate(&self, ca: &str, serial: &str) -> Result<Issued, Error> {
        let request = v1::GetCertificateRequest {
            ca: ca.into(),
            serial: serial.into(),
        };
        Issued::new(
            rpc!(self.ca.get_certificate, Repeatable, request)
                .await?
                .certificate,
            Vec::new(),
        )
    }

    /// Describes the certificates on record that match, oldest first.
    ///
    /// # Errors
    /// Fails if there is no such CA.
    pub async fn list_certificates(
        &self,
        ca: &str,
        filter: &CertificateFilter,
    ) -> Result<Vec<Certificate>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let page = rpc!(
                self.ca.list_certificates,
                Repeatable,
                filter.request(ca, page_token)
            );
            page.await
                .map(|page| (page.certificates, page.next_page_token))
        });
        pages.await?.into_iter().map(Certificate::new).collect()
    }

    /// Lists the serial numbers that a CA has revoked but has no certificate on record for, such as
    /// those from before a takeover. Each must have `search` in it.
    ///
    /// # Errors
    /// Fails if there is no such CA.
    pub async fn list_unrecorded_revocations(
        &self,
        ca: &str,
        search: Option<&str>,
    ) -> Result<Vec<Revocation>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListCertificatesRequest {
                ca: ca.into(),
                page_token,
                search: search.unwrap_or_default().into(),
                unrecorded: true,
                ..Default::default()
            };
            let page = rpc!(self.ca.list_certificates, Repeatable, request).await?;
            Ok((page.unrecorded, page.next_page_token))
        });
        pages.await?.into_iter().map(Revocation::new).collect()
    }

    /// Revokes a certificate for good, with a reason such as `key-compromise`.
    ///
    /// # Errors
    /// Fails if the certificate is not the CA's or is not on record, or the reason is unknown.
    pub async fn revoke(
        &self,
        ca: &str,
        which: Revoke,
        reason: Option<&str>,
    ) -> Result<Revocation, Error> {
        let unrecorded = matches!(which, Revoke::UnrecordedSerial(_));
        let subject = Some(match which {
            Revoke::Serial(serial) | Revoke::UnrecordedSerial(serial) => Subject::Serial(serial),
            Revoke::Certificate(certificate) => Subject::Certificate(certificate.into()),
        });
        let reason = reason.unwrap_or_default().into();
        let request = v1::RevokeCertificateRequest {
            ca: ca.into(),
            subject,
            reason,
            unrecorded,
        };
        let reply = rpc!(self.ca.revoke_certificate, Repeatable, request).await?;
        Revocation::new(reply.revocation.ok_or_else(Error::malformed_reply)?)
    }

    /// Returns a current CRL, with every revocation that has been acknowledged.
    ///
    /// # Errors
    /// Fails if the CA has no current CRL and cannot sign one.
    pub async fn crl(&self, ca: &str) -> Result<Vec<u8>, Error> {
        let whole = |request| async move {
            let pieces = self.ca().get_crl(request).await?.into_inner();
            pieces
                .map_ok(|piece| Vec::from(piece.data))
                .try_concat()
                .await
                .map(Response::new)
        };
        self.retrying(
            Safety::Repeatable,
            v1::GetCrlRequest { ca: ca.into() },
            whole,
        )
        .await
    }

    /// Has a CA sign a new CRL now.
    ///
    /// # Errors
    /// Fails if the CA is missing or pending, or its key is elsewhere or disabled.
    pub async fn renew_crl(&self, ca: &str) -> Result<Ca, Error> {
        Ca::new(
            rpc!(
                self.ca.renew_crl,
                Repeatable,
                v1::RenewCrlRequest { ca: ca.into() }
            )
            .await?
            .ca,
        )
    }

    /// Replaces the CRL of a CA whose key is elsewhere.
    ///
    /// # Errors
    /// Fails if the CRL is invalid, expired or older than the published one, or the CA has its key
    /// here.
    pub async fn publish_crl(&self, ca: &str, crl: impl Into<Bytes>) -> Result<Ca, Error> {
        let request = v1::PublishCrlRequest {
            ca: ca.into(),
            crl: crl.into(),
        };
        Ca::new(rpc!(self.ca.publish_crl, Repeatable, request).await?.ca)
    }
}
