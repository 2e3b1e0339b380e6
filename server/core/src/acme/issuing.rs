//! The two ends of an order: asking for names, and having them certified (RFC 8555, section 7.4).

use std::collections::BTreeSet;

use picnic_x509::Request as Csr;
use serde::Deserialize;

use super::certificates::is_own;
use super::identifier::Identifier;
use super::jws::from_base64;
use super::orders::{OrderInfo, Status, check_allowed, load_order, read_new_order};
use super::problem::Problem;
use super::problem::ProblemType::{
    AlreadyReplaced, BadCsr, Malformed, OrderNotReady, Unauthorized,
};
use super::request::Request;
use super::service::Acme;
use crate::access::Action;
use crate::actions::Issue;
use crate::ca::{CertificateInfo, Idempotency, IssueRequest};
use crate::error::ApiError;
use crate::names::quoted;
use crate::reason::ErrorReason;

/// The upper bound of RFC 5280.
const MAX_COMMON_NAME_BYTES: usize = 64;

#[derive(Deserialize)]
struct Finalization {
    csr: String,
}

impl Acme {
    /// Creates an order.
    ///
    /// # Errors
    /// Fails if a name is malformed or not allowed, the order cannot replace the certificate that it
    /// names, or the account is over its limit.
    pub async fn new_order(&self, request: &Request) -> Result<OrderInfo, Problem> {
        let (identifiers, replaces) = read_new_order(request)?;
        if let Some(id) = &replaces {
            self.check_replaceable(request, id, &identifiers).await?;
        }
        self.create_order(request, identifiers, replaces).await
    }

    /// Issues the certificate of an order that is ready.
    ///
    /// # Errors
    /// Fails if the order is another account's or is not ready, the request has other names than the
    /// order, or the profile or the CA refuses it.
    pub async fn finalize(
        &self,
        request: &Request,
        account: &str,
        id: &str,
    ) -> Result<OrderInfo, Problem> {
        request.account(Some(account))?;
        let visit = &request.visit;
        let der = from_base64(&request.payload::<Finalization>()?.csr, "the CSR")?;
        let rows = self.rows(visit)?;
        let (mut order, mut info) = load_order(&rows, account, id, visit.proof.now()).await?;
        if info.status != Status::Ready {
            let status = serde_json::json!(info.status);
            return Err(OrderNotReady.because(format!("the order is {status}, not ready")));
        }
        let identifiers = info.identifiers();
        check_allowed(visit, &identifiers)?;
        let csr = Csr::read(&der)
            .map_err(|error| BadCsr.because(format!("cannot read the CSR: {error}")))?;
        check_csr(&csr, &identifiers, request)?;

        visit.proof.call().admit(Issue::RULE)?;
        let issue = IssueRequest {
            csr: der.into(),
            profile: visit.served()?.settings.profile.clone(),
            names: identifiers
                .iter()
                .map(|one| one.name().to_string())
                .collect(),
            replace_names: true,
            subject: Some(subject(&csr, &identifiers)),
            days: None,
            // The ledger so holds an order to one certificate, whatever becomes of its row.
            idempotency: Some(Idempotency {
                request_id: id.to_owned(),
                encode: Box::new(|csr| csr),
            }),
        };
        let proof = visit.proof.also(visit.ca().as_str())?;
        let issued = self.cas.issue(&proof, issue).await.map_err(refusal)?;

        order.value.serial = Some(issued.certificate.entry.serial);
        let mut writes = vec![rows.update(&order)];
        if let Some(replaced) = &order.value.replaces {
            let old = self.identified(visit, replaced).await?;
            writes.push(rows.put(
                replacement_name(request, &old),
                old.entry.summary.not_after,
                &id,
            ));
        }
        // Only a twin of this request can have changed the row, and it got the same certificate.
        rows.write(writes).await?;
        info.status = Status::Valid;
        info.serial = order.value.serial;
        Ok(info)
    }

    /// RFC 9773, section 5. A certificate counts as replaced only once the new one is issued, so a
    /// client that fails half way can start again.
    async fn check_replaceable(
        &self,
        request: &Request,
        id: &str,
        identifiers: &[Identifier],
    ) -> Result<(), Problem> {
        let old = self
            .identified(&request.visit, id)
            .await
            .map_err(|problem| match problem.status {
                404 => Malformed.because(format!("cannot use `replaces`: {}", problem.detail)),
                _ => problem,
            })?;
        let has = |one: &Identifier| old.entry.summary.names.contains(&one.name().to_string());
        let rows = self.rows(&request.visit)?;
        if !is_own(request, &old) {
            Err(Unauthorized.because("another account ordered the certificate to replace"))
        } else if !identifiers.iter().any(has) {
            Err(Malformed.because("the order has no name of the certificate that it replaces"))
        } else if rows
            .get::<String>(&replacement_name(request, &old))
            .await?
            .is_some()
        {
            Err(AlreadyReplaced
                .because("the certificate has been replaced; order without `replaces`"))
        } else {
            Ok(())
        }
    }
}

/// The row that names the order which replaced a certificate.
fn replacement_name(request: &Request, old: &CertificateInfo) -> String {
    format!("replaced/{}/{}", request.visit.ca(), old.entry.serial)
}

/// The CSR must ask for just the order's names, among its alternative names and common names.
fn check_csr(csr: &Csr, identifiers: &[Identifier], request: &Request) -> Result<(), Problem> {
    if csr.key.fingerprint() == request.key.fingerprint {
        return Err(BadCsr.because("the account's key cannot be a certificate's too; make another"));
    }
    let unordered = |name: &str| {
        BadCsr.because(format!(
            "the CSR has {}, which the order lacks",
            quoted(name)
        ))
    };
    let mut asked = BTreeSet::new();
    for name in &csr.extensions.names {
        let identifier = identifiers
            .iter()
            .find(|&one| Identifier::of(name).as_ref() == Some(one));
        asked.insert(identifier.ok_or_else(|| unordered(&name.to_string()))?);
    }
    for name in csr.subject.common_names() {
        asked.insert(find(identifiers, &name).ok_or_else(|| unordered(&format!("CN={name}")))?);
    }
    match identifiers.iter().find(|one| !asked.contains(one)) {
        Some(missing) => {
            Err(BadCsr.because(format!("the CSR lacks {missing}, which the order has")))
        }
        None => Ok(()),
    }
}

/// A common name that was proved, and nothing else, since ACME proves nothing else. Without a name
/// that fits, the subject is empty.
fn subject(csr: &Csr, identifiers: &[Identifier]) -> String {
    let asked = csr
        .subject
        .common_names()
        .filter_map(|name| find(identifiers, &name));
    let hosts = identifiers
        .iter()
        .filter(|one| matches!(one, Identifier::Dns(_)));
    let mut names = asked.chain(hosts).map(Identifier::to_string);
    let name = names.find(|name| name.len() <= MAX_COMMON_NAME_BYTES);
    name.map(|name| format!("CN={name}")).unwrap_or_default()
}

fn find<'a>(identifiers: &'a [Identifier], text: &str) -> Option<&'a Identifier> {
    identifiers
        .iter()
        .find(|one| one.to_string().eq_ignore_ascii_case(text))
}

fn refusal(error: ApiError) -> Problem {
    match error.reason {
        ErrorReason::InvalidX509 | ErrorReason::InsecureAlgorithm | ErrorReason::NotAllowed => {
            BadCsr.because(error)
        }
        ErrorReason::CertificateAlreadyExists => OrderNotReady.because(
            "the order was finalized with another CSR; send that one, or make a new order",
        ),
        _ => error.into(),
    }
}
