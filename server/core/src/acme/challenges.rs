//! Answering challenges, and giving up authorizations (RFC 8555, section 7.5).

use picnic_audit::Event;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::identifier::Identifier;
use super::orders::{AuthorizationInfo, Status, authorization_name, check_allowed};
use super::problem::Problem;
use super::problem::ProblemType::Malformed;
use super::records::is_id;
use super::request::Request;
use super::rows::{Rows, Stored};
use super::service::Acme;
use super::validation::{ChallengeType, Validation};

#[derive(Deserialize)]
struct AuthorizationUpdate {
    status: Status,
}

impl Acme {
    /// Reads an authorization of an order, or deactivates it.
    ///
    /// # Errors
    /// Fails if it is another account's, or has been removed.
    pub async fn authorization(
        &self,
        request: &Request,
        (account, order, index): (&str, &str, usize),
    ) -> Result<AuthorizationInfo, Problem> {
        let name = owned_name(request, account, order, index)?;
        let deactivates = !request.only_reads();
        if deactivates && request.payload::<AuthorizationUpdate>()?.status != Status::Deactivated {
            return Err(
                Malformed.because("the only change to an authorization is to deactivate it")
            );
        }
        let rows = self.rows(&request.visit)?;
        // A validation can come between, once.
        loop {
            let mut stored = load(&rows, &name).await?;
            let current = stored.value.clone().at(request.visit.proof.now());
            if !deactivates || !matches!(current.status, Status::Pending | Status::Valid) {
                return Ok(current);
            }
            stored.value.status = Status::Deactivated;
            if rows.write(vec![rows.update(&stored)]).await? {
                return Ok(stored.value);
            }
        }
    }

    /// Reads a challenge, or tries it if the request has a payload. Returns its authorization.
    ///
    /// The reply waits for the result. No challenge is so left half done by a replica that stops:
    /// it stays pending, and the client can ask again.
    ///
    /// # Errors
    /// Fails if it is another account's or has been removed, its name is no longer allowed, or the
    /// account is over its limit. A challenge that is not passed is no error.
    pub async fn challenge(
        &self,
        request: &Request,
        (account, order, index): (&str, &str, usize),
        kind: ChallengeType,
    ) -> Result<AuthorizationInfo, Problem> {
        let name = owned_name(request, account, order, index)?;
        let visit = &request.visit;
        // A request that finds another one validating only reads.
        let attempt = (!request.only_reads())
            .then(|| self.validating.take(name.clone(), 1))
            .flatten();
        let mut stored = load(&self.rows(visit)?, &name).await?;
        let current = stored.value.clone().at(visit.proof.now());
        let AuthorizationInfo {
            identifier, token, ..
        } = &current;
        if !ChallengeType::suited_to(identifier).contains(&kind) {
            return Err(Problem::not_found(
                "the authorization has no such challenge",
            ));
        } else if attempt.is_none() || current.status != Status::Pending {
            return Ok(current);
        }
        request.payload::<IgnoredAny>()?;
        check_allowed(visit, std::slice::from_ref(identifier))?;
        for limit in &self.limits.validations {
            limit.take(visit.address, account, 1)?;
        }
        let validation = Validation {
            kind,
            identifier,
            token,
            key_authorization: &request.key.authorization(token)?,
            permitted: &visit.served()?.permitted,
        };
        let result = self.validator.validate(&validation).await;
        self.observer.validated(kind.into(), result.is_ok());

        let event = (visit.proof.event().with("order", order))
            .with("name", identifier.name().to_string())
            .with("challenge", kind);
        let event = match &result {
            Ok(address) => event.with("answered_by", address),
            Err(problem) => Event {
                outcome: "CHALLENGE_FAILED",
                ..event.with("problem", &problem.detail)
            },
        };
        let rows = self.rows(visit)?;
        visit.proof.record(event).await?;
        let mut writes = Vec::new();
        stored.value.status = Status::Invalid;
        if result.is_ok() {
            stored.value.status = Status::Valid;
            writes.push(rows.put(
                latest_proof_name(account, identifier),
                current.expires,
                &name,
            ));
        }
        stored.value.attempt = Some((kind, result.map(|_| visit.proof.now())));
        writes.push(rows.update(&stored));
        // Of attempts on two replicas at once, the first result stands.
        if !rows.write(writes).await? {
            stored = load(&rows, &name).await?;
        }
        Ok(stored.value.at(visit.proof.now()))
    }

    /// Returns whether the account that signed has a valid authorization for `identifier`.
    pub(super) async fn has_proved(
        &self,
        request: &Request,
        identifier: &Identifier,
    ) -> Result<bool, Problem> {
        let rows = self.rows(&request.visit)?;
        let latest = latest_proof_name(request.account(None)?, identifier);
        let Some(name) = rows.get::<String>(&latest).await? else {
            return Ok(false);
        };
        let stored = rows.get::<AuthorizationInfo>(&name.value).await?;
        Ok(stored
            .is_some_and(|one| one.value.at(request.visit.proof.now()).status == Status::Valid))
    }
}

/// The row that names the authorization with which an account last proved an identifier.
fn latest_proof_name(account: &str, identifier: &Identifier) -> String {
    format!("proof/{account}/{}", identifier.name())
}

fn owned_name(
    request: &Request,
    account: &str,
    order: &str,
    index: usize,
) -> Result<String, Problem> {
    request.account(Some(account))?;
    is_id(order)
        .then(|| authorization_name(account, order, index))
        .ok_or_else(gone)
}

async fn load(rows: &Rows<'_>, name: &str) -> Result<Stored<AuthorizationInfo>, Problem> {
    rows.get(name).await?.ok_or_else(gone)
}

fn gone() -> Problem {
    Problem::not_found("there is no such authorization, or it has expired; make a new order")
}
