//! Orders and their authorizations (RFC 8555, sections 7.1.3 to 7.1.6, and 7.4).
//!
//! Each order has authorizations of its own, so control of a name is proved anew for each
//! certificate. An order's status is never stored: it follows from theirs.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use picnic_x509::Name;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::identifier::{Asked, Identifier};
use super::jws::to_base64;
use super::problem::Problem;
use super::problem::ProblemType::{Malformed, RejectedIdentifier};
use super::records::{is_id, new_id};
use super::request::Request;
use super::rows::{Rows, Stored};
use super::service::{Acme, Visit};
use super::validation::ChallengeType;
use crate::ca::{Ca, find_profile};
use crate::error::ApiError;

const MAX_IDENTIFIERS: u32 = 100;
const LIFE: SignedDuration = SignedDuration::from_hours(24);
/// How long a client can still see that its order has expired.
const KEPT_AFTER: SignedDuration = SignedDuration::from_hours(1);
const ORDERS_PER_PAGE: u32 = 50;

/// The status of an order, an authorization or a challenge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the RFC defines each")]
pub enum Status {
    Pending,
    Ready,
    Valid,
    Invalid,
    Deactivated,
    Expired,
}

/// An order, as its client sees it.
pub struct OrderInfo {
    /// The ID of its account.
    pub account: String,
    /// Its ID.
    pub id: String,
    /// Its status.
    pub status: Status,
    /// When it ends, unless it is valid by then.
    pub expires: Timestamp,
    /// One for each identifier.
    pub authorizations: Vec<AuthorizationInfo>,
    /// The serial number of its certificate.
    pub serial: Option<String>,
    /// The certificate that it renews, as the client named it.
    pub replaces: Option<String>,
}

/// An authorization, as it is stored and as its client sees it.
#[derive(Clone, Serialize, Deserialize)]
pub struct AuthorizationInfo {
    /// The name that it is for, which may be a wildcard.
    pub identifier: Identifier,
    /// Its status.
    pub status: Status,
    /// When it ends.
    pub expires: Timestamp,
    /// The token of each of its challenges.
    pub token: String,
    /// The one challenge that was tried, and when it was passed or why it failed.
    pub attempt: Option<(ChallengeType, Result<Timestamp, Problem>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub expires: Timestamp,
    /// How many authorizations it has, so that a missing row is noticed.
    names: usize,
    pub serial: Option<String>,
    pub replaces: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewOrder {
    identifiers: Vec<Asked>,
    not_before: Option<IgnoredAny>,
    not_after: Option<IgnoredAny>,
    replaces: Option<String>,
}

impl Acme {
    /// Stores an order whose contents have been checked.
    pub(super) async fn create_order(
        &self,
        request: &Request,
        identifiers: Vec<Identifier>,
        replaces: Option<String>,
    ) -> Result<OrderInfo, Problem> {
        let (visit, account) = (&request.visit, request.account(None)?);
        for limit in &self.limits.ordered_names {
            limit.take(visit.address, account, identifiers.len())?;
        }
        let id = new_id()?;
        let order = Order {
            expires: Timestamp::constant(visit.proof.now().as_second(), 0) + LIFE,
            names: identifiers.len(),
            serial: None,
            replaces,
        };
        let pending = |identifier| AuthorizationInfo::new(identifier, order.expires);
        let authorizations = identifiers
            .into_iter()
            .map(pending)
            .collect::<Result<Vec<_>, _>>()?;

        let rows = self.rows(visit)?;
        let removal = order.expires + KEPT_AFTER;
        let mut writes = vec![rows.insert(order_name(account, &id), removal, &order)];
        for (index, authorization) in authorizations.iter().enumerate() {
            writes.push(rows.insert(
                authorization_name(account, &id, index),
                removal,
                authorization,
            ));
        }
        rows.write(writes).await?;
        Ok(OrderInfo::new(
            account,
            &id,
            &order,
            authorizations,
            visit.proof.now(),
        ))
    }

    /// Reads an order.
    ///
    /// # Errors
    /// Fails if it is another account's, or has been removed.
    pub async fn order(
        &self,
        request: &Request,
        account: &str,
        id: &str,
    ) -> Result<OrderInfo, Problem> {
        request.account(Some(account))?;
        request.require_only_reading()?;
        let rows = self.rows(&request.visit)?;
        Ok(load_order(&rows, account, id, request.visit.proof.now())
            .await?
            .1)
    }

    /// Lists the IDs of an account's orders that follow `after` and are not invalid. It also returns
    /// where the next page starts, if there may be one.
    ///
    /// # Errors
    /// Fails if the account is not the one that signed.
    pub async fn orders(
        &self,
        request: &Request,
        account: &str,
        after: Option<&str>,
    ) -> Result<(Vec<String>, Option<String>), Problem> {
        request.account(Some(account))?;
        request.require_only_reading()?;
        if after.is_some_and(|after| !is_id(after)) {
            return Err(Problem::not_found("there is no such page of orders"));
        }
        let rows = self.rows(&request.visit)?;
        let folder = format!("order/{account}");
        let page = rows
            .list::<Order>(&folder, after.unwrap_or(""), ORDERS_PER_PAGE)
            .await?;
        let id_of = |order: &Stored<Order>| order.name[folder.len() + 1..].to_owned();
        // Each status is read from the order's authorizations, and each of those counts as a request.
        let reads = page.iter().map(|order| order.value.names).sum();
        self.limits
            .requests
            .take(request.visit.address, "", reads)?;
        let now = request.visit.proof.now();
        let mut ids = Vec::new();
        for order in page.iter().filter(|order| now <= order.value.expires) {
            let (_, info) = load_order(&rows, account, &id_of(order), now).await?;
            ids.extend((info.status != Status::Invalid).then_some(info.id));
        }
        Ok((ids, page.get(ORDERS_PER_PAGE as usize - 1).map(id_of)))
    }
}

/// Reads what a new order asks for: its identifiers, each once, and the certificate that it renews.
pub(super) fn read_new_order(
    request: &Request,
) -> Result<(Vec<Identifier>, Option<String>), Problem> {
    request.account(None)?;
    let asked: NewOrder = request.payload()?;
    if asked.not_before.is_some() || asked.not_after.is_some() {
        return Err(Malformed.because(
            "the CA's profile sets a certificate's life; leave out notBefore and notAfter",
        ));
    } else if !(1..=MAX_IDENTIFIERS as usize).contains(&asked.identifiers.len()) {
        return Err(Malformed.because(format!(
            "an order has from 1 to {MAX_IDENTIFIERS} identifiers"
        )));
    }
    let mut identifiers = asked
        .identifiers
        .iter()
        .map(Identifier::read)
        .collect::<Result<Vec<_>, _>>()?;
    let mut seen = BTreeSet::new();
    identifiers.retain(|identifier| seen.insert(identifier.clone()));
    check_allowed(&request.visit, &identifiers)?;
    Ok((identifiers, asked.replaces))
}

/// Checks names against the settings, the profile and the CA's own constraints, as they are now.
pub(super) fn check_allowed(visit: &Visit, identifiers: &[Identifier]) -> Result<(), Problem> {
    let served = visit.served()?;
    let ca = Ca::of(&visit.proof)?;
    let profile = find_profile(&*visit.proof.records()?, &ca.name, &served.settings.profile)?;
    let names: Vec<Name> = identifiers.iter().map(Identifier::name).collect();
    (names
        .iter()
        .try_for_each(|name| served.permitted.check(name, "this ACME service")))
    .and_then(|()| profile.check_names(&names))
    .and_then(|()| ca.issuer().check_names(&names))
    .map_err(|error| RejectedIdentifier.because(error))
}

pub(super) async fn load_order(
    rows: &Rows<'_>,
    account: &str,
    id: &str,
    now: Timestamp,
) -> Result<(Stored<Order>, OrderInfo), Problem> {
    let gone = || Problem::not_found("there is no such order, or it has expired; make a new one");
    is_id(id).then_some(()).ok_or_else(gone)?;
    let order: Stored<Order> = rows.get(&order_name(account, id)).await?.ok_or_else(gone)?;
    let folder = format!("authorization/{account}/{id}");
    let stored = rows.list(&folder, "", MAX_IDENTIFIERS).await?;
    if stored.len() != order.value.names {
        return Err(gone());
    }
    let authorizations = stored.into_iter().map(|one| one.value).collect();
    let info = OrderInfo::new(account, id, &order.value, authorizations, now);
    Ok((order, info))
}

fn order_name(account: &str, id: &str) -> String {
    format!("order/{account}/{id}")
}

pub(super) fn authorization_name(account: &str, order: &str, index: usize) -> String {
    format!("authorization/{account}/{order}/{index:03}")
}

impl OrderInfo {
    fn new(
        account: &str,
        id: &str,
        order: &Order,
        authorizations: Vec<AuthorizationInfo>,
        now: Timestamp,
    ) -> Self {
        let authorizations: Vec<_> = authorizations.into_iter().map(|one| one.at(now)).collect();
        let all_are = |statuses: &[Status]| {
            authorizations
                .iter()
                .all(|one| statuses.contains(&one.status))
        };
        let status = if order.serial.is_some() {
            Status::Valid
        } else if all_are(&[Status::Valid]) {
            Status::Ready
        } else if all_are(&[Status::Valid, Status::Pending]) {
            Status::Pending
        } else {
            Status::Invalid
        };
        Self {
            account: account.to_owned(),
            id: id.to_owned(),
            status,
            expires: order.expires,
            authorizations,
            serial: order.serial.clone(),
            replaces: order.replaces.clone(),
        }
    }

    /// Returns the names that it asks for.
    pub fn identifiers(&self) -> Vec<Identifier> {
        let identifier = |one: &AuthorizationInfo| one.identifier.clone();
        self.authorizations.iter().map(identifier).collect()
    }
}

impl AuthorizationInfo {
    fn new(identifier: Identifier, expires: Timestamp) -> Result<Self, ApiError> {
        let mut token = [0; 32];
        getrandom::fill(&mut token).map_err(ApiError::internal)?;
        // A client may pass it to a program, which would take a leading dash for an option.
        token[0] &= 0x7f;
        Ok(Self {
            identifier,
            status: Status::Pending,
            expires,
            token: to_base64(&token),
            attempt: None,
        })
    }

    /// Returns it with the status that it has at `now`.
    pub(super) fn at(mut self, now: Timestamp) -> Self {
        if self.expires < now && matches!(self.status, Status::Pending | Status::Valid) {
            self.status = Status::Expired;
        }
        self
    }
}
