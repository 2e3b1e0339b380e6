//! The calls that manage a CA's ACME service.

use std::fmt;
use std::net::SocketAddr;
use std::time::SystemTime;

use picnic_proto::v1;
use tonic::transport::Uri;

use crate::replies::{present, time};
use crate::retry::rpc;
use crate::{Client, Error};

/// A CA's ACME service.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Acme {
    /// The CA's name.
    pub ca: String,
    /// Whether it is on.
    pub enabled: bool,
    /// The certificate profile of every certificate, unless it has never been on.
    pub profile: Option<String>,
    /// The domains and networks in which it certifies names.
    pub permitted_names: Vec<String>,
    /// Whether an account needs no external account key.
    pub open: bool,
    /// Its directory on the server that answered, if that listens for ACME.
    pub directory_url: Option<String>,
}

/// An external account key, with which clients create accounts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AcmeKey {
    /// Its key ID.
    pub id: String,
    /// What its creator said of it.
    pub comment: String,
    /// Whether it may create only one account.
    pub once: bool,
    /// Whether it has created an account.
    pub used: bool,
    /// When it was created.
    pub create_time: SystemTime,
    /// When it was revoked.
    pub revoke_time: Option<SystemTime>,
}

/// A new external account key, with the only copy of its secret that the server gives.
#[derive(Clone)]
#[non_exhaustive]
pub struct NewAcmeKey {
    /// The key.
    pub key: AcmeKey,
    /// Its HMAC key, in base64url.
    pub hmac_key: String,
}

/// An ACME account.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AcmeAccount {
    /// Its ID.
    pub id: String,
    /// `valid`, `deactivated`, or `revoked` if it lacks an external account key that is in force.
    pub status: String,
    /// Its `mailto:` addresses.
    pub contacts: Vec<String>,
    /// The ID of the external account key that created it.
    pub key_id: Option<String>,
    /// When it was created.
    pub create_time: SystemTime,
}

impl Client {
    /// Turns ACME on for a CA, or replaces its settings. Unless it is `open`, an account needs an
    /// external account key.
    ///
    /// # Errors
    /// Fails if the CA cannot issue, the profile is missing or makes CAs, or a name is malformed.
    pub async fn enable_acme(
        &self,
        ca: &str,
        profile: &str,
        permitted_names: &[String],
        open: bool,
    ) -> Result<Acme, Error> {
        let request = v1::EnableAcmeRequest {
            ca: ca.into(),
            profile: profile.into(),
            permitted_names: permitted_names.into(),
            open,
        };
        self.read_acme(rpc!(self.acme.enable_acme, Repeatable, request).await?.acme)
    }

    /// Turns ACME off for a CA. Its settings, keys and accounts stay.
    ///
    /// # Errors
    /// Fails if there is no such CA, or it has never served ACME.
    pub async fn disable_acme(&self, ca: &str) -> Result<Acme, Error> {
        let request = v1::DisableAcmeRequest { ca: ca.into() };
        self.read_acme(
            rpc!(self.acme.disable_acme, Repeatable, request)
                .await?
                .acme,
        )
    }

    /// Describes a CA's ACME service.
    ///
    /// # Errors
    /// Fails if there is no such CA.
    pub async fn get_acme(&self, ca: &str) -> Result<Acme, Error> {
        let request = v1::GetAcmeRequest { ca: ca.into() };
        self.read_acme(rpc!(self.acme.get_acme, Repeatable, request).await?.acme)
    }

    /// Makes an external account key. With `once`, it creates only one account.
    ///
    /// # Errors
    /// Fails if the CA has never served ACME, or the comment is not one short line.
    pub async fn create_acme_key(
        &self,
        ca: &str,
        comment: &str,
        once: bool,
    ) -> Result<NewAcmeKey, Error> {
        let request = v1::CreateAcmeKeyRequest {
            ca: ca.into(),
            comment: comment.into(),
            once,
        };
        let reply = rpc!(self.acme.create_acme_key, Once, request).await?;
        Ok(NewAcmeKey {
            key: AcmeKey::new(reply.key)?,
            hmac_key: reply.hmac_key,
        })
    }

    /// Revokes an external account key for good, which shuts out every account that it created.
    ///
    /// # Errors
    /// Fails if the CA has no such key.
    pub async fn revoke_acme_key(&self, ca: &str, id: &str) -> Result<AcmeKey, Error> {
        let request = v1::RevokeAcmeKeyRequest {
            ca: ca.into(),
            id: id.into(),
        };
        AcmeKey::new(
            rpc!(self.acme.revoke_acme_key, Repeatable, request)
                .await?
                .key,
        )
    }

    /// Describes a CA's external account keys.
    ///
    /// # Errors
    /// Fails if there is no such CA.
    pub async fn list_acme_keys(&self, ca: &str) -> Result<Vec<AcmeKey>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListAcmeKeysRequest {
                ca: ca.into(),
                page_size: 0,
                page_token,
            };
            let page = rpc!(self.acme.list_acme_keys, Repeatable, request).await?;
            Ok((page.keys, page.next_page_token))
        });
        pages
            .await?
            .into_iter()
            .map(Some)
            .map(AcmeKey::new)
            .collect()
    }

    /// Describes a CA's ACME accounts.
    ///
    /// # Errors
    /// Fails if there is no such CA.
    pub async fn list_acme_accounts(&self, ca: &str) -> Result<Vec<AcmeAccount>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListAcmeAccountsRequest {
                ca: ca.into(),
                page_size: 0,
                page_token,
            };
            let page = rpc!(self.acme.list_acme_accounts, Repeatable, request).await?;
            Ok((page.accounts, page.next_page_token))
        });
        pages
            .await?
            .into_iter()
            .map(Some)
            .map(AcmeAccount::new)
            .collect()
    }

    /// Deactivates an ACME account for good. Its certificates stay valid.
    ///
    /// # Errors
    /// Fails if the CA has no such account.
    pub async fn deactivate_acme_account(&self, ca: &str, id: &str) -> Result<AcmeAccount, Error> {
        let request = v1::DeactivateAcmeAccountRequest {
            ca: ca.into(),
            id: id.into(),
        };
        AcmeAccount::new(
            rpc!(self.acme.deactivate_acme_account, Repeatable, request)
                .await?
                .account,
        )
    }

    fn read_acme(&self, reply: Option<v1::Acme>) -> Result<Acme, Error> {
        let reply = reply.ok_or_else(Error::malformed_reply)?;
        let url = |address: SocketAddr| {
            // A server that listens on every address is reached as it is for this call.
            let authority = match address.ip().is_unspecified() {
                true => format!(
                    "{}:{}",
                    self.server.parse::<Uri>().ok()?.host()?,
                    address.port()
                ),
                false => address.to_string(),
            };
            Some(format!("https://{authority}/acme/{}/directory", reply.ca))
        };
        Ok(Acme {
            directory_url: reply.listen_address.parse().ok().and_then(url),
            ca: reply.ca,
            enabled: reply.enabled,
            profile: present(reply.profile),
            permitted_names: reply.permitted_names,
            open: reply.open,
        })
    }
}

impl AcmeKey {
    fn new(reply: Option<v1::AcmeKey>) -> Result<Self, Error> {
        let reply = reply.ok_or_else(Error::malformed_reply)?;
        Ok(Self {
            id: reply.id,
            comment: reply.comment,
            once: reply.once,
            used: reply.used,
            create_time: time(reply.create_time)?,
            revoke_time: time(reply.revoke_time).ok(),
        })
    }
}

impl AcmeAccount {
    fn new(reply: Option<v1::AcmeAccount>) -> Result<Self, Error> {
        let reply = reply.ok_or_else(Error::malformed_reply)?;
        Ok(Self {
            id: reply.id,
            status: reply.status,
            contacts: reply.contacts,
            key_id: present(reply.key_id),
            create_time: time(reply.create_time)?,
        })
    }
}

/// Leaves out the secret.
impl fmt::Debug for NewAcmeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewAcmeKey")
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}
