//! What clients do with their accounts (RFC 8555, section 7.3).

use jiff::Timestamp;
use jsonwebtoken::jwk::AlgorithmParameters;
use picnic_store::{Draft, Records};
use picnic_x509::Name;
use serde::Deserialize;

use super::jws::{AccountKey, Jws, from_json};
use super::problem::Problem;
use super::problem::ProblemType::*;
use super::records::{Account, AccountByKey, ExternalKey, Served, is_id, new_id};
use super::request::{Request, account_id};
use super::service::Acme;
use crate::access::Role;
use crate::ca::records::scoped;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::names::quoted;
use crate::reason::ErrorReason;

const MAX_CONTACTS: usize = 10;
/// The key pairs that a CA's accounts have or have had, which every replica holds in memory.
/// Strangers stop at the first number, so that they cannot keep out those who have an external key.
const MAX_KEYS_WHILE_OPEN: usize = 100_000;
const MAX_KEYS: usize = 1_000_000;

/// An account, as its client sees it.
pub struct AccountInfo {
    /// Its ID.
    pub id: String,
    /// Its key, as a JWK.
    pub key: serde_json::Value,
    /// Its `mailto:` addresses.
    pub contacts: Vec<String>,
    /// When it was created.
    pub created: Timestamp,
    /// Whether it is deactivated.
    pub is_deactivated: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewAccount {
    contact: Option<Vec<String>>,
    only_return_existing: Option<bool>,
    external_account_binding: Option<Jws>,
}

#[derive(Default, Deserialize)]
struct AccountUpdate {
    contact: Option<Vec<String>>,
    status: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct KeyChange {
    account: String,
    old_key: AlgorithmParameters,
}

impl Acme {
    /// Creates an account, or finds the one that has this key. Returns whether it is new.
    ///
    /// # Errors
    /// Fails if the CA needs an external account key and the request has no good one, a contact is
    /// malformed, or there are too many accounts.
    pub async fn new_account(&self, request: &Request) -> Result<(AccountInfo, bool), Problem> {
        if request.account.is_some() {
            return Err(Malformed.because("this request needs the key as jwk, not a kid"));
        }
        let asked: NewAccount = request.payload()?;
        if let Some(existing) = self.existing_account(request)? {
            return Ok((existing, false));
        } else if asked.only_return_existing == Some(true) {
            return Err(AccountDoesNotExist.because("no account has this key; register one"));
        }
        let visit = &request.visit;
        let account = Account {
            key: request.key.clone(),
            contacts: checked_contacts(asked.contact.unwrap_or_default())?,
            external_key: (asked.external_account_binding)
                .map(|binding| bound_key(request, &binding))
                .transpose()?,
            created: visit.proof.now(),
            deactivated: None,
        };
        if account.external_key.is_none() && visit.needs_external_key()? {
            return Err(ExternalAccountRequired.because(
                "this CA needs an external account key; ask its manager to run `picnic acme key \
                 create`",
            ));
        }
        self.limits.accounts.take(visit.address, "", 1)?;
        let created = AccountInfo::new(new_id()?, &account);
        let id = created.id.clone();
        let outcome = visit.proof.change(move |draft, event, proof| {
            use_external_key(draft, proof.name(), &account)?;
            store_with_new_key(draft, proof.name(), &id, &account)?;
            event.note("account", &id);
            event.note("account_key", &account.key.fingerprint);
            event.note("external_key", &account.external_key);
            event.note("contacts", &account.contacts);
            Ok(())
        });
        match outcome.await {
            Ok(()) => Ok((created, true)),
            // A twin of this request may have come first.
            Err(error) => Ok((self.existing_account(request)?.ok_or(error)?, false)),
        }
    }

    /// Reads the account `id`, changes its contacts, or deactivates it for good.
    ///
    /// # Errors
    /// Fails if it is not the account that signed, or a contact is malformed.
    pub async fn update_account(
        &self,
        request: &Request,
        id: &str,
    ) -> Result<AccountInfo, Problem> {
        let proof = &request.visit.proof;
        let name = scoped(proof.name(), request.account(Some(id))?);
        let asked = match request.only_reads() {
            true => AccountUpdate::default(),
            false => request.payload()?,
        };
        let contacts = asked.contact.map(checked_contacts).transpose()?;
        let deactivates = asked.status.as_deref() == Some("deactivated");
        let mut account: Account = proof.records()?.require(&name)?;
        if deactivates
            || contacts
                .as_ref()
                .is_some_and(|new| *new != account.contacts)
        {
            if !deactivates {
                self.limits.accounts.take(request.visit.address, "", 1)?;
            }
            let change = proof.change(move |draft, event, _| {
                let mut account: Account = draft.require(&name)?;
                account.contacts = contacts.unwrap_or(account.contacts);
                account.deactivated = deactivates.then(|| draft.now());
                event.note("contacts", &account.contacts);
                event.note("deactivated", deactivates);
                draft.put(&name, &account);
                Ok(account)
            });
            account = change.await?;
        }
        Ok(AccountInfo::new(id.to_owned(), &account))
    }

    /// Gives an account a new key pair, which must have signed the payload (section 7.3.5).
    ///
    /// # Errors
    /// Fails if the payload is for another account or key, or an account has the new key.
    pub async fn change_key(&self, request: &Request) -> Result<AccountInfo, Problem> {
        let id = request.account(None)?.to_owned();
        let proof = &request.visit.proof;
        let inner: Jws = request.payload()?;
        let header = inner.header(&request.url)?;
        let (Some(jwk), None, None) = (&header.jwk, &header.kid, &header.nonce) else {
            return Err(
                Malformed.because("the inner header needs the new key as jwk, and no kid or nonce")
            );
        };
        let key = AccountKey::new(jwk.clone())?;
        let change: KeyChange = from_json(&inner.verify(&header, &key)?, "the inner payload")?;
        if account_id(proof.name(), &change.account).as_ref() != Some(&id)
            || AccountKey::new(change.old_key)?.fingerprint != request.key.fingerprint
        {
            return Err(
                Malformed.because("the inner payload must name this account and its present key")
            );
        }
        if let Some((holder, _)) = Account::with_key(&*proof.records()?, proof.name(), &key)? {
            return Err(Problem {
                conflicting_account: Some(holder),
                ..Malformed
                    .because("an account has the new key already")
                    .with_status(409)
            });
        }
        self.limits.accounts.take(request.visit.address, "", 1)?;
        let change = proof.change(move |draft, event, proof| {
            let account = Account {
                key,
                ..draft.require(&scoped(proof.name(), &id))?
            };
            store_with_new_key(draft, proof.name(), &id, &account)?;
            event.note("account_key", &account.key.fingerprint);
            Ok(AccountInfo::new(id, &account))
        });
        Ok(change.await?)
    }

    /// Fails if the request's key is that of an account which can do nothing.
    fn existing_account(&self, request: &Request) -> Result<Option<AccountInfo>, Problem> {
        let visit = &request.visit;
        let found = Account::with_key(&*visit.proof.records()?, visit.ca(), &request.key)?;
        let Some((id, account)) = found else {
            return Ok(None);
        };
        self.as_account(visit, &id, &request.key, Role::Issuer)?;
        Ok(Some(AccountInfo::new(id, &account)))
    }
}

impl AccountInfo {
    fn new(id: String, account: &Account) -> Self {
        Self {
            id,
            key: serde_json::json!(account.key.jwk),
            contacts: account.contacts.clone(),
            created: account.created,
            is_deactivated: account.deactivated.is_some(),
        }
    }
}

/// Returns the ID of the external account key that vouches for the request's key (section 7.3.4).
fn bound_key(request: &Request, binding: &Jws) -> Result<String, Problem> {
    let header = binding.header(&request.url)?;
    let (Some(id), None) = (&header.kid, &header.nonce) else {
        return Err(Malformed.because("the external account binding needs a kid, and no nonce"));
    };
    // The same answer for each, so that nobody learns which IDs exist.
    let wrong = || {
        Unauthorized.because(format!(
            "the external account key {} is unknown or revoked, or its HMAC key is wrong",
            quoted(id)
        ))
    };
    let records = request.visit.proof.records()?;
    let name = scoped(request.visit.ca(), id);
    if !is_id(id) || !is_unrevoked(&records, &name)? {
        return Err(wrong());
    }
    let secret = records.secret::<ExternalKey>(&name)?;
    let payload = binding
        .verify_mac(&header, &secret)
        .ok()
        .flatten()
        .ok_or_else(wrong)?;
    let vouched = AccountKey::new(from_json(&payload, "the external account binding")?)?;
    if vouched.fingerprint != request.key.fingerprint {
        return Err(Unauthorized.because("the external account binding is for another key"));
    }
    Ok(id.clone())
}

fn is_unrevoked(records: &Records, name: &str) -> Result<bool, ApiError> {
    Ok(records
        .get::<ExternalKey>(name)?
        .is_some_and(|key| key.revoked.is_none()))
}

fn use_external_key(draft: &mut Draft, ca: &KeyName, account: &Account) -> Result<(), ApiError> {
    let refused = |problem| Err(ApiError::new(ErrorReason::Unauthenticated, problem));
    if (account.barred(draft, ca, &Served::load(draft, ca)?.settings)?).is_some() {
        return refused("this way of registering has just been closed");
    }
    let Some(name) = account.external_key.as_ref().map(|id| scoped(ca, id)) else {
        return Ok(());
    };
    let key: ExternalKey = draft.require(&name)?;
    if key.once && key.used {
        return refused("the external account key has created its one account; ask for another");
    } else if !key.used {
        draft.put(&name, &ExternalKey { used: true, ..key });
    }
    Ok(())
}

fn store_with_new_key(
    draft: &mut Draft,
    ca: &KeyName,
    id: &str,
    account: &Account,
) -> Result<(), ApiError> {
    let most = match account.external_key {
        Some(_) => MAX_KEYS,
        None => MAX_KEYS_WHILE_OPEN,
    };
    if Account::with_key(draft, ca, &account.key)?.is_some() {
        return Err(ApiError::invalid("an account has this key already"));
    } else if draft
        .names::<AccountByKey>(&scoped(ca, ""), "")
        .nth(most - 1)
        .is_some()
    {
        let message = format!(
            "this CA has had {most} account keys, and takes no more in this way; tell its manager"
        );
        return Err(ApiError::new(ErrorReason::RateLimited, message));
    }
    draft.put(&scoped(ca, id), account);
    draft.put(
        &scoped(ca, &account.key.fingerprint),
        &AccountByKey(id.to_owned()),
    );
    Ok(())
}

fn checked_contacts(contacts: Vec<String>) -> Result<Vec<String>, Problem> {
    if contacts.len() > MAX_CONTACTS {
        return Err(
            InvalidContact.because(format!("an account has at most {MAX_CONTACTS} contacts"))
        );
    }
    for contact in &contacts {
        let Some(mailbox) = contact.strip_prefix("mailto:") else {
            let detail = format!("the contact {} must start with mailto:", quoted(contact));
            return Err(UnsupportedContact.because(detail));
        };
        let is_plain = mailbox.len() <= 254
            && mailbox
                .bytes()
                .all(|byte| byte.is_ascii_graphic() && byte != b'?');
        if !is_plain || format!("email:{mailbox}").parse::<Name>().is_err() {
            let detail = format!(
                "write the contact {} as mailto:a@example.com",
                quoted(contact)
            );
            return Err(InvalidContact.because(detail));
        }
    }
    Ok(contacts)
}
