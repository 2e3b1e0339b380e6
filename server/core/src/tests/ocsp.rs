//! What OCSP says of each certificate, and how little a stranger can make a CA sign.

mod limits;
mod statuses;

use std::ops::Deref;

use jiff::SignedDuration;
use picnic_algorithms::{Algorithm, PrivateKey};
use picnic_x509::Certificate;
use picnic_x509::ocsp::{CertId, IdHash, Refusal, Response, Status, write_request};

use super::caller::Caller;
use super::external_ca::{ExternalCa, csr, new_key};
use crate::ca::{self, CaInfo, OcspResponder, Publishing};
use crate::error::ApiError;
use crate::names::KeyName;

const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// A CA that answers OCSP, with its administrator.
struct Answering {
    admin: Caller,
    responder: OcspResponder,
    name: KeyName,
    certificate: Certificate,
}

impl Answering {
    async fn new_root() -> Self {
        let admin = Caller::on_new_server().await;
        admin.create_root("root").await;
        Self::turn_on(admin, "root").await
    }

    async fn new_root_with(algorithm: Algorithm) -> Self {
        let admin = Caller::on_new_server().await;
        let key = PrivateKey::generate(algorithm).unwrap();
        let ExternalCa { key, certificate } = ExternalCa::self_signed("Root", key, 3650);
        let imported = admin.import_ca("root", Some(&key), &[&certificate]).await;
        imported.unwrap();
        Self::turn_on(admin, "root").await
    }

    async fn turn_on(admin: Caller, name: &str) -> Self {
        set_ocsp(&admin, name, true).await.unwrap();
        Self {
            responder: OcspResponder::new(admin.server.cas.clone()),
            name: KeyName::new(name).unwrap(),
            certificate: admin.chain(name).remove(0),
            admin,
        }
    }

    async fn new_leaf(&self) -> Certificate {
        let request = csr("leaf", &new_key());
        let issued = self.issue(self.name.as_str(), "client", &request).await;
        issued.unwrap()
    }

    async fn revoke_leaf(&self, leaf: &Certificate, reason: &str) {
        self.revoke(self.name.as_str(), leaf, reason).await.unwrap();
    }

    /// Returns the answer, after checking that it is the CA's and is about what was asked.
    async fn ask_by(&self, hash: IdHash, leaf: &Certificate) -> Result<Response, Refusal> {
        let id = CertId::of(leaf, &self.certificate, hash).unwrap();
        let request = write_request(&id).unwrap();
        let answer = self.responder.answer(&self.name, &request).await?;
        let response = Response::verified(&answer.der, &self.certificate).unwrap();
        assert_eq!(response.id, id);
        assert_eq!(response.next_update, answer.next_update);
        Ok(response)
    }

    async fn ask(&self, leaf: &Certificate) -> Result<Response, Refusal> {
        self.ask_by(IdHash::Sha1, leaf).await
    }

    /// Returns `good`, the reason of a revocation, or the name of a refusal.
    async fn says(&self, leaf: &Certificate) -> String {
        match self.ask(leaf).await.map(|response| response.status) {
            Ok(Status::Good) => "good".to_owned(),
            Ok(Status::Revoked { reason, .. }) => reason.to_string(),
            Err(refusal) => format!("{refusal:?}"),
        }
    }

    /// Counts the answers that the audit log has.
    fn signed_answers(&self) -> usize {
        let records = self.server.audit_records();
        let is_answer = |record: &&serde_json::Value| record["action"] == "AnswerOcsp";
        records.iter().filter(is_answer).count()
    }
}

impl Deref for Answering {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.admin
    }
}

async fn set_ocsp(admin: &Caller, name: &str, is_on: bool) -> Result<CaInfo, ApiError> {
    let publishing = Publishing {
        ocsp: Some(is_on),
        ..Publishing::default()
    };
    ca::update(&admin.on(name), publishing).await
}
