//! The messages of `CaService`, to and from the core's types.

use std::sync::Arc;

use bytes::Bytes;
use picnic_core::actions::ManageCa;
use picnic_core::ca::{
    CaImport, CaInfo, CaIssuer, CaSpec, CaState, CertificateFilter, CertificateInfo,
    CertificateState, ExistingKey, Idempotency, ImportedCaKey, IssueRequest, NewCaKey, Publishing,
    Revocation, RevokeRequest, RevokeTarget, Settings,
};
use picnic_core::{ApiError, Authorized};
use picnic_proto::v1::{self, create_ca_request, import_ca_request, revoke_certificate_request};
use picnic_x509::Certificate;
use prost::Message;

use crate::convert::{present, read_duration, read_timestamp, timestamp};

pub fn read_ca_spec(
    proof: &Authorized<ManageCa>,
    request: v1::CreateCaRequest,
) -> Result<CaSpec, ApiError> {
    let key = match request.key {
        None => {
            return Err(ApiError::invalid(
                "the CA has no key; set algorithm or existing_key",
            ));
        }
        Some(create_ca_request::Key::ExistingKey(key)) => {
            NewCaKey::Existing(read_existing_key(proof, key)?)
        }
        Some(create_ca_request::Key::Algorithm(name)) => NewCaKey::Generate {
            algorithm: name.parse()?,
            exportable: request.exportable,
        },
    };
    let issuer = match request.issuer {
        None | Some(create_ca_request::Issuer::External(false)) => CaIssuer::Itself,
        Some(create_ca_request::Issuer::External(true)) => CaIssuer::External,
        Some(create_ca_request::Issuer::Parent(name)) => CaIssuer::Parent(proof.also(&name)?),
    };
    Ok(CaSpec {
        key,
        issuer,
        subject: request.subject,
        days: present(request.days),
        path_length: request.path_length,
        permitted_names: request.permitted_names,
        excluded_names: request.excluded_names,
        publishing: Publishing {
            base_url: Some(request.base_url),
            crl_life: request.crl_life.map(read_duration),
            ocsp: None,
        },
    })
}

pub fn read_ca_import(
    proof: &Authorized<ManageCa>,
    request: v1::ImportCaRequest,
) -> Result<CaImport, ApiError> {
    let key = match request.key {
        None | Some(import_ca_request::Key::PublishOnly(false)) => {
            return Err(ApiError::invalid(
                "the CA has no key; set wrapped_key, existing_key or publish_only",
            ));
        }
        Some(import_ca_request::Key::PublishOnly(true)) => None,
        Some(import_ca_request::Key::ExistingKey(key)) => {
            Some(ImportedCaKey::Existing(read_existing_key(proof, key)?))
        }
        Some(import_ca_request::Key::WrappedKey(key)) => Some(ImportedCaKey::Wrapped {
            key,
            exportable: request.exportable,
        }),
    };
    Ok(CaImport {
        key,
        chain: request.chain,
        crls: request.crls,
        crl_number: present(request.crl_number),
        publishing: Publishing {
            base_url: Some(request.base_url),
            crl_life: request.crl_life.map(read_duration),
            ocsp: None,
        },
    })
}

fn read_existing_key(
    proof: &Authorized<ManageCa>,
    key: v1::ExistingKey,
) -> Result<ExistingKey, ApiError> {
    Ok(ExistingKey {
        proof: proof.also(&key.name)?,
        number: present(key.key_version),
    })
}

pub fn read_issue_request(request: v1::IssueCertificateRequest) -> IssueRequest {
    let idempotency = present(request.request_id.clone()).map(|request_id| {
        let sent = request.clone();
        // A retry may send its CSR in another form, or want the chain.
        let encode = move |csr: Vec<u8>| {
            v1::IssueCertificateRequest {
                csr: csr.into(),
                include_chain: false,
                ..sent
            }
            .encode_to_vec()
        };
        Idempotency {
            request_id,
            encode: Box::new(encode),
        }
    });
    IssueRequest {
        csr: request.csr,
        profile: request.profile,
        names: request.names,
        replace_names: request.replace_names,
        subject: present(request.subject),
        days: present(request.days),
        idempotency,
    }
}

pub fn read_certificate_filter(
    request: &v1::ListCertificatesRequest,
) -> Result<CertificateFilter, ApiError> {
    let state = match request.state() {
        v1::CertificateState::Unspecified => None,
        v1::CertificateState::Valid => Some(CertificateState::Valid),
        v1::CertificateState::Expired => Some(CertificateState::Expired),
        v1::CertificateState::Revoked => Some(CertificateState::Revoked),
    };
    Ok(CertificateFilter {
        search: request.search.clone(),
        state,
        expires_before: request.expires_before.map(read_timestamp).transpose()?,
    })
}

pub fn read_revoke_request(
    request: v1::RevokeCertificateRequest,
) -> Result<RevokeRequest, ApiError> {
    let target = match request.subject {
        None => {
            return Err(ApiError::invalid(
                "the request names no certificate; set serial or certificate",
            ));
        }
        Some(revoke_certificate_request::Subject::Serial(serial)) => RevokeTarget::Serial(serial),
        Some(revoke_certificate_request::Subject::Certificate(file)) => {
            RevokeTarget::Certificate(file)
        }
    };
    Ok(RevokeRequest {
        target,
        reason: present(request.reason),
        unrecorded: request.unrecorded,
    })
}

pub fn ca_message(info: CaInfo) -> v1::Ca {
    let Settings {
        key,
        parent,
        base_url,
        crl_life_seconds,
        ocsp,
        created,
        ..
    } = info.settings;
    let state = match info.state {
        CaState::Active => v1::CaState::Active,
        CaState::Pending => v1::CaState::Pending,
        CaState::Offline => v1::CaState::Offline,
        CaState::PublishOnly => v1::CaState::PublishOnly,
        CaState::Expired => v1::CaState::Expired,
        CaState::Revoked => v1::CaState::Revoked,
        CaState::Retired => v1::CaState::Retired,
    };
    v1::Ca {
        name: info.name.to_string(),
        state: state.into(),
        subject: info.subject,
        algorithm: info.algorithm,
        key_version: key.as_ref().map_or(0, |key| key.version),
        key: key.map(|key| key.name).unwrap_or_default(),
        parent: parent.unwrap_or_default(),
        not_after: info.not_after.map(timestamp),
        base_url: base_url.unwrap_or_default(),
        crl_life: Some(prost_types::Duration {
            seconds: crl_life_seconds.into(),
            nanos: 0,
        }),
        crl: info.crl.map(|crl| v1::CrlSummary {
            number: crl.number.to_string(),
            this_update: Some(timestamp(crl.this_update)),
            next_update: Some(timestamp(crl.next_update)),
        }),
        revocations: info.revocations,
        create_time: Some(timestamp(created)),
        ocsp,
    }
}

pub fn chain_message(chain: &[Arc<Certificate>]) -> Vec<Bytes> {
    chain
        .iter()
        .map(|certificate| Bytes::copy_from_slice(certificate.der()))
        .collect()
}

pub fn certificate_message(
    CertificateInfo { entry, revocation }: CertificateInfo,
) -> v1::Certificate {
    let summary = entry.summary;
    v1::Certificate {
        revocation: revocation
            .map(|revocation| revocation_message(entry.serial.clone(), &revocation)),
        serial: entry.serial,
        subject: summary.subject,
        names: summary.names,
        key_algorithm: summary.key_algorithm,
        is_ca: summary.is_ca,
        not_before: Some(timestamp(summary.not_before)),
        not_after: Some(timestamp(summary.not_after)),
        profile: summary.profile.unwrap_or_default(),
        requester: summary.requester,
        der: entry.der.into(),
    }
}

pub fn revocation_message(serial: String, revocation: &Revocation) -> v1::Revocation {
    v1::Revocation {
        serial,
        revoke_time: Some(timestamp(revocation.time)),
        reason: revocation.reason.to_string(),
    }
}
