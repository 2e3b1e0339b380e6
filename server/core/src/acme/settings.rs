//! What a CA's manager does with its ACME service.

use jiff::Timestamp;
use picnic_store::{Record, Records, Secret};
use picnic_x509::{PermittedNames, Subtree};
use zeroize::Zeroizing;

use super::jws::to_base64;
use super::records::{Account, AcmeSettings, Barred, ExternalKey, is_id, new_id};
use super::service::{Acme, CALLER_PREFIX};
use crate::access::{Authorization, Authorized};
use crate::actions::{ManageCa, OpenAcme, ViewCa};
use crate::approvals::Details;
use crate::ca::records::scoped;
use crate::ca::{Ca, approve_managing, find_profile};
use crate::error::ApiError;
use crate::names::{KeyName, normal_profile_name, quoted};
use crate::pages::{Listed, Page, PageRequest};
use crate::reason::ErrorReason;

const MAX_COMMENT_BYTES: usize = 256;

/// What a CA serves through ACME.
#[derive(Default)]
pub struct AcmeSpec {
    /// The certificate profile of every certificate.
    pub profile: String,
    /// The domains and networks in which it certifies names.
    pub permitted_names: Vec<String>,
    /// Whether an account needs no external account key.
    pub open: bool,
}

/// A CA's ACME service.
pub struct AcmeInfo {
    /// Whether it is on.
    pub enabled: bool,
    /// Its latest settings, or `None` if it has never been on.
    pub spec: Option<AcmeSpec>,
}

/// An external account key, without its secret.
pub struct ExternalKeyInfo {
    /// Its key ID.
    pub id: String,
    /// What its creator said of it.
    pub comment: String,
    /// Whether it may create only one account.
    pub once: bool,
    /// Whether it has created an account.
    pub used: bool,
    /// When it was created.
    pub created: Timestamp,
    /// When it was revoked.
    pub revoked: Option<Timestamp>,
}

/// An account, as a manager sees it.
pub struct AccountSummary {
    /// Its ID.
    pub id: String,
    /// `valid`, `deactivated`, or `revoked` if it lacks an external account key that is in force.
    pub status: &'static str,
    /// Its `mailto:` addresses.
    pub contacts: Vec<String>,
    /// The ID of the external account key that created it.
    pub external_key: Option<String>,
    /// When it was created.
    pub created: Timestamp,
}

impl Listed for ExternalKeyInfo {
    fn text_bytes(&self) -> usize {
        self.comment.len()
    }
}

impl Listed for AccountSummary {
    fn text_bytes(&self) -> usize {
        self.contacts.iter().map(String::len).sum()
    }
}

impl Acme {
    /// Turns ACME on for a CA, or replaces its settings.
    ///
    /// # Errors
    /// Fails if the CA cannot issue, the profile is missing or makes CAs, or a permitted name is
    /// malformed or of a kind that ACME cannot prove or the profile does not allow.
    pub async fn enable(
        &self,
        proof: &Authorized<ManageCa>,
        spec: AcmeSpec,
    ) -> Result<AcmeInfo, ApiError> {
        proof.also::<OpenAcme>(proof.name().as_str())?;
        let permitted = PermittedNames::parse(&spec.permitted_names).map_err(ApiError::invalid)?;
        let subtrees = permitted.subtrees();
        if let Some(other) = subtrees
            .iter()
            .find(|one| !matches!(one, Subtree::Dns(_) | Subtree::Ip(_)))
        {
            return Err(ApiError::invalid(format!(
                "ACME proves only host names and addresses; leave out {}",
                quoted(&other.to_string())
            )));
        }
        let settings = AcmeSettings {
            enabled: true,
            profile: normal_profile_name(&spec.profile),
            permit: subtrees.iter().map(Subtree::to_string).collect(),
            open: spec.open,
        };
        // The manager, and not the first client, should hear if the table cannot be made.
        Ca::of(proof)?;
        self.table.prepare().await?;
        let details = Details::of("enable-acme")
            .with("profile", &settings.profile)
            .with_each("permit", &settings.permit)
            .with("open", settings.open);
        approve_managing(proof, details).await?;
        let change = proof.change(move |draft, event, proof| {
            let ca = Ca::load(draft, proof.name(), draft.now())?;
            ca.issuing_key(draft)?;
            let profile = find_profile(draft, &ca.name, &settings.profile)?;
            if profile.is_ca() {
                let message = "ACME must not make CAs; choose a profile such as server";
                return Err(ApiError::new(ErrorReason::NotAllowed, message));
            } else if let Some(subtree) =
                (permitted.subtrees().iter()).find(|one| !profile.allows_kind_of(one))
            {
                let message =
                    format!("the profile allows no name of the kind of {subtree}; choose another");
                return Err(ApiError::new(ErrorReason::NotAllowed, message));
            }
            event.note("profile", &settings.profile);
            event.note("permit", &settings.permit);
            event.note("open", settings.open);
            draft.put(ca.name.as_str(), &settings);
            Ok(AcmeInfo::new(Some(settings)))
        });
        change.await
    }
}

/// Turns ACME off for a CA. Its settings, keys and accounts stay.
///
/// # Errors
/// Fails if there is no such CA, or it has never served ACME.
pub async fn disable(proof: &Authorized<ManageCa>) -> Result<AcmeInfo, ApiError> {
    let change = proof.change(|draft, _, proof| {
        let settings = AcmeSettings {
            enabled: false,
            ..settings(draft, proof)?
        };
        draft.put(proof.name().as_str(), &settings);
        Ok(AcmeInfo::new(Some(settings)))
    });
    change.await
}

/// Describes a CA's ACME service.
///
/// # Errors
/// Fails if there is no such CA.
pub fn describe(proof: &Authorized<ViewCa>) -> Result<AcmeInfo, ApiError> {
    Ca::of(proof)?;
    Ok(AcmeInfo::new(proof.records()?.get(proof.name().as_str())?))
}

/// Creates an external account key, and returns it with its HMAC key in base64url.
///
/// # Errors
/// Fails if there is no such CA, it has never served ACME, or the comment is not one short line.
pub async fn create_external_key(
    proof: &Authorized<ManageCa>,
    comment: String,
    once: bool,
) -> Result<(ExternalKeyInfo, Zeroizing<String>), ApiError> {
    proof.also::<OpenAcme>(proof.name().as_str())?;
    if comment.len() > MAX_COMMENT_BYTES || comment.contains(char::is_control) {
        return Err(ApiError::invalid(format!(
            "a comment is one line of at most {MAX_COMMENT_BYTES} bytes"
        )));
    }
    let details = Details::of("create-acme-key").with("comment", &comment);
    // The reply is a secret, so it goes only to the client key that asked.
    let client = proof.call().principal().key_fingerprint();
    let details = details.with_each("client_key_sha256", client);
    approve_managing(proof, details.with("once", once)).await?;
    let id = new_id()?;
    let (secret, text) = loop {
        let secret = Secret::generate().map_err(ApiError::internal)?;
        let text = Zeroizing::new(to_base64(secret.bytes()));
        // certbot would take that for an option.
        if !text.starts_with('-') {
            break (secret, text);
        }
    };
    let change = proof.change(move |draft, event, proof| {
        settings(draft, proof)?;
        let key = ExternalKey {
            comment,
            once,
            used: false,
            created: draft.now(),
            revoked: None,
        };
        event.note("external_key", &id);
        event.note("comment", &key.comment);
        event.note("once", once);
        draft.put_with_secret(&scoped(proof.name(), &id), &key, Some(secret.bytes()))?;
        Ok(ExternalKeyInfo::new(id, key))
    });
    Ok((change.await?, text))
}

/// Revokes an external account key for good, which shuts out every account that it created.
///
/// # Errors
/// Fails if the CA has no such key.
pub async fn revoke_external_key(
    proof: &Authorized<ManageCa>,
    id: String,
) -> Result<ExternalKeyInfo, ApiError> {
    let change = proof.change(move |draft, event, proof| {
        settings(draft, proof)?;
        let (name, mut key) = find::<ExternalKey>(
            draft,
            proof.name(),
            &id,
            ("external account key", "key list"),
        )?;
        key.revoked.get_or_insert(draft.now());
        event.note("external_key", id.to_ascii_lowercase());
        draft.put_with_secret(&name, &key, None)?;
        Ok(ExternalKeyInfo::new(id.to_ascii_lowercase(), key))
    });
    change.await
}

/// Lists a CA's external account keys.
///
/// # Errors
/// Fails if there is no such CA, or the page token is malformed.
pub fn list_external_keys(
    proof: &Authorized<ManageCa>,
    page: &PageRequest,
) -> Result<Page<ExternalKeyInfo>, ApiError> {
    let prefix = scoped(Ca::of(proof)?.name, "");
    let records = proof.records()?;
    page.fill(
        records.names::<ExternalKey>(&prefix, &page.cursor()?),
        |name| {
            let id = name[prefix.len()..].to_owned();
            Ok(Some(ExternalKeyInfo::new(id, records.require(name)?)))
        },
    )
}

/// Lists a CA's accounts.
///
/// # Errors
/// Fails if there is no such CA, or the page token is malformed.
pub fn list_accounts(
    proof: &Authorized<ManageCa>,
    page: &PageRequest,
) -> Result<Page<AccountSummary>, ApiError> {
    let prefix = scoped(Ca::of(proof)?.name, "");
    let records = proof.records()?;
    page.fill(records.names::<Account>(&prefix, &page.cursor()?), |name| {
        let id = name[prefix.len()..].to_owned();
        AccountSummary::new(&records, proof.name(), id, records.require(name)?).map(Some)
    })
}

/// Deactivates an account for good. Its certificates stay valid.
///
/// # Errors
/// Fails if the CA has no such account.
pub async fn deactivate_account(
    proof: &Authorized<ManageCa>,
    id: String,
) -> Result<AccountSummary, ApiError> {
    let change = proof.change(move |draft, event, proof| {
        settings(draft, proof)?;
        // As the ledger and the log name it.
        let id = id.trim_start_matches(CALLER_PREFIX).to_ascii_lowercase();
        let (name, mut account) =
            find::<Account>(draft, proof.name(), &id, ("account", "accounts"))?;
        account.deactivated.get_or_insert(draft.now());
        event.note("account", &id);
        draft.put(&name, &account);
        AccountSummary::new(draft, proof.name(), id, account)
    });
    change.await
}

fn settings(records: &Records, proof: &Authorization) -> Result<AcmeSettings, ApiError> {
    let ca = Ca::load(records, proof.name(), proof.now())?.name;
    records.get(ca.as_str())?.ok_or_else(|| {
        let message = format!("the CA \"{ca}\" has never served ACME; run `picnic acme enable`");
        ApiError::new(ErrorReason::AcmeNotFound, message)
    })
}

/// Returns the name and the record of one of a CA's keys or accounts.
fn find<R: Record>(
    records: &Records,
    ca: &KeyName,
    id: &str,
    (what, lister): (&str, &str),
) -> Result<(String, R), ApiError> {
    let name = scoped(ca, id.to_ascii_lowercase());
    match records.get(&name)?.filter(|_| is_id(id)) {
        Some(record) => Ok((name, record)),
        None => {
            let message = format!(
                "the CA \"{ca}\" has no {what} with this ID; see `picnic acme {lister} {ca}`"
            );
            Err(ApiError::new(ErrorReason::AcmeNotFound, message))
        }
    }
}

impl AcmeInfo {
    fn new(settings: Option<AcmeSettings>) -> Self {
        Self {
            enabled: settings.as_ref().is_some_and(|settings| settings.enabled),
            spec: settings.map(|settings| AcmeSpec {
                profile: settings.profile,
                permitted_names: settings.permit,
                open: settings.open,
            }),
        }
    }
}

impl ExternalKeyInfo {
    fn new(id: String, key: ExternalKey) -> Self {
        Self {
            id,
            comment: key.comment,
            once: key.once,
            used: key.used,
            created: key.created,
            revoked: key.revoked,
        }
    }
}

impl AccountSummary {
    fn new(
        records: &Records,
        ca: &KeyName,
        id: String,
        account: Account,
    ) -> Result<Self, ApiError> {
        Ok(Self {
            id,
            status: match account.barred(records, ca, &records.require(ca.as_str())?)? {
                None => "valid",
                Some(Barred::Deactivated) => "deactivated",
                Some(Barred::KeyRevoked | Barred::Unbound) => "revoked",
            },
            contacts: account.contacts,
            external_key: account.external_key,
            created: account.created,
        })
    }
}
