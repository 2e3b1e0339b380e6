//! One version of a key on the server, even if the key is rotated meanwhile.

use picnic_algorithms::{Prehash, PublicKey};
use picnic_client::{Client, KeyRef, KeyState, Signed};
use picnic_x509::{Certificate, Digest};

use crate::failure::{Failure, Status};
use crate::files::{Input, parse_prehash};
use crate::x509;

pub struct RemoteKey {
    client: Client,
    name: String,
    pub public: picnic_client::PublicKey,
}

impl RemoteKey {
    /// Takes the primary, if no version is named.
    pub async fn fetch(client: &Client, name: &str, version: Option<u32>) -> Result<Self, Failure> {
        let key = KeyRef::version(name, version.unwrap_or(0));
        Ok(Self {
            public: client.public_key(key).await?,
            client: client.clone(),
            name: name.to_owned(),
        })
    }

    /// Returns every enabled version, newest first, or `only` that one. There is at least one.
    pub async fn enabled(
        client: &Client,
        name: &str,
        only: Option<u32>,
    ) -> Result<Vec<Self>, Failure> {
        let only = match only {
            Some(_) => Some(Self::fetch(client, name, only).await?.public.key_version),
            None => None,
        };
        let mut keys = Vec::new();
        for version in client.list_key_versions(name).await?.iter().rev() {
            let number = version.key_version;
            if version.state == KeyState::Enabled && only.is_none_or(|only| only == number) {
                keys.push(Self::fetch(client, name, Some(number)).await?);
            }
        }
        if keys.is_empty() {
            let which = if only.is_some() {
                "this version"
            } else {
                "every version"
            };
            let message =
                format!("{which} of {name:?} is disabled or destroyed; see `picnic key show`");
            return Err(Failure::new(Status::Refused, message).because("KEY_DISABLED"));
        }
        Ok(keys)
    }

    pub fn public_key(&self) -> Result<PublicKey, Failure> {
        // The DER of an RSA key does not tell its padding.
        PublicKey::decode(&self.public.der, self.public.algorithm.parse().ok()).map_err(|error| {
            Failure::bad_input(format!("cannot use the key ({error}); upgrade picnic"))
        })
    }

    pub fn prehash(&self) -> Result<Option<Prehash>, Failure> {
        self.public
            .prehash
            .as_deref()
            .map(parse_prehash)
            .transpose()
    }

    /// Returns its newest certificate from the server's CAs, and the issuers of that.
    pub async fn certificates(&self) -> Result<Vec<Certificate>, Failure> {
        let chain = self.client.key_certificate(self.reference(), None).await?;
        if chain.is_empty() {
            let message = format!(
                "no valid certificate was found for this version of {:?}; pass one with --cert, or \
                 have a CA certify the output of `picnic key csr`",
                self.name
            );
            return Err(Failure::bad_input(message).because("CERTIFICATE_NOT_FOUND"));
        }
        let chain = chain.into_iter().map(Certificate::from_der);
        (chain.collect::<Result<_, _>>())
            .map_err(|error| x509::failure("cannot read the key's certificate", error))
    }

    /// The most that [`RemoteKey::sign_bytes`] takes.
    pub async fn max_message_bytes(&self) -> Result<usize, Failure> {
        match self.public.prehash {
            Some(_) => Ok(usize::MAX),
            None => Ok(self.client.capabilities().await?.max_message_bytes),
        }
    }

    pub async fn sign_file(&self, file: Input) -> Result<Signed, Failure> {
        let input = file.into_input_for(&self.client, self.public.prehash.as_deref());
        Ok(self.client.sign(self.reference(), input.await?).await?)
    }

    pub async fn sign_bytes(&self, message: &[u8]) -> Result<Signed, Failure> {
        let Some(prehash) = self.prehash()? else {
            return Ok(self.client.sign(self.reference(), message.to_vec()).await?);
        };
        let digest = Digest::from(prehash).of(message);
        // Without the message, approvers would see a digest that is of no file they have.
        let is_shown = self.public.guarded
            && message.len() <= self.client.capabilities().await?.max_message_bytes;
        let preimage = if is_shown {
            message.to_vec()
        } else {
            Vec::new()
        };
        Ok(self
            .client
            .sign_with_preimage(self.reference(), digest, preimage)
            .await?)
    }

    pub fn through(self, client: Client) -> Self {
        Self { client, ..self }
    }

    fn reference(&self) -> KeyRef {
        let key = KeyRef::version(&self.name, self.public.key_version);
        match self.public.prehash {
            Some(_) => key.prehashed(),
            None => key,
        }
    }
}
