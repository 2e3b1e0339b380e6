//! Finding objects, among the keys that the server has now.

use std::sync::Arc;

use cryptoki_sys::*;
use futures_util::{StreamExt, TryStreamExt, stream};
use picnic_client::{Client, Error, KeyRef, KeyState};
use x509_cert::der;

use crate::certificates::{Certificates, PlaceholderWarning};
use crate::error::{Result, report, require};
use crate::module::{self, Group, KeyVersion};
use crate::objects::{Key, Object, Template};
use crate::remote::Remote;
use crate::tokens::Token;

const CALLS_AT_ONCE: usize = 16;

pub fn begin(session: CK_SESSION_HANDLE, template: &Template) -> Result {
    let (token, remote, certificates) = module::with(|module| {
        let session = module.session(session)?;
        require(session.found.is_none(), CKR_OPERATION_ACTIVE)?;
        Ok((
            Token::in_slot(session.slot)?,
            module.remote.clone(),
            module.certificates.clone(),
        ))
    })?;
    let program = remote.settings.program;
    let allowed = &*remote.settings.key_prefix;
    let label = template.iter().find(|(kind, _)| *kind == CKA_LABEL);
    // Only an issuer's certificate has a label that is no key's name.
    let name = label
        .and_then(|(_, label)| str::from_utf8(label).ok())
        .filter(|name| !name.contains('='));
    let prefix = name
        .filter(|name| name.starts_with(allowed) && name.len() <= 128)
        .unwrap_or(allowed);
    let mut keys = remote.call(async |client| client.find_keys(prefix, &[]).await)?;
    keys.retain(|key| {
        key.state == KeyState::Enabled
            && !key.ca_only
            && program.reads_key_type(token.key_type)
            && key
                .algorithm
                .parse()
                .is_ok_and(|algorithm| token.holds(algorithm))
    });
    let versions: Vec<_> = keys
        .into_iter()
        .map(|key| (key.name, key.primary_version))
        .collect();

    fetch_keys(&remote, token, &versions)?;
    if program.reads_certificates() && may_match_certificates(template) {
        fetch_certificates(&remote, &certificates, &versions)?;
    }
    module::with(|module| {
        let mut found: Vec<_> = versions
            .iter()
            .flat_map(|key| {
                [Group::Keys, Group::Certificates].map(|group| module.handles_of(key, group))
            })
            .flatten()
            .flatten()
            .copied()
            .collect();
        found.retain(|&handle| {
            module
                .object(session, handle)
                .is_ok_and(|object| object.matches(template))
        });
        module.session(session)?.found = Some(found.into());
        Ok(())
    })
}

fn may_match_certificates(template: &Template) -> bool {
    template
        .iter()
        .all(|(kind, value)| *kind != CKA_CLASS || *value == CKO_CERTIFICATE.to_ne_bytes())
}

fn fetch_keys(remote: &Remote, token: &'static Token, versions: &[KeyVersion]) -> Result {
    let new: Vec<_> = module::with(|module| {
        Ok(versions
            .iter()
            .filter(|key| module.handles_of(key, Group::Keys).is_none())
            .collect())
    })?;
    for key in remote.call(async |client| describe(client, token, new).await)? {
        let key = Arc::new(key);
        add_objects(&key, Group::Keys, Object::keys(&key))?;
    }
    Ok(())
}

/// A certificate in the folder comes before any that the server has.
fn fetch_certificates(remote: &Remote, folder: &Certificates, versions: &[KeyVersion]) -> Result {
    let new: Vec<_> = module::with(|module| {
        Ok(versions
            .iter()
            .filter(|key| module.handles_of(key, Group::Certificates).is_none())
            .filter_map(|key| module.key(key))
            .collect())
    })?;
    let ca = remote.settings.ca.as_deref();
    let chains: Vec<_> = remote.call(async |client| {
        let chains = stream::iter(&new).map(async |key| {
            if let Some(chain) = folder.chain_of(&key.public.der) {
                return Ok(chain.to_vec());
            }
            let version = KeyRef::version(&key.name, key.public.key_version);
            match client.key_certificate(version, ca).await {
                Err(error) if error.is_unimplemented() => Ok(Vec::new()),
                chain => chain,
            }
        });
        chains.buffered(CALLS_AT_ONCE).try_collect().await
    })?;
    for (key, chain) in new.iter().zip(chains) {
        add_objects(key, Group::Certificates, Object::certificates(key, &chain))?;
    }
    Ok(())
}

fn add_objects(key: &Key, group: Group, objects: der::Result<Vec<Object>>) -> Result {
    let objects = objects
        .map_err(|error| report(CKR_FUNCTION_FAILED, format!("key {:?}: {error}", key.name)))?;
    module::with(|module| {
        module.add_objects(key, group, objects);
        Ok(())
    })
}

/// Leaves out a key whose prehash is newer than this module.
async fn describe(
    client: &Client,
    token: &'static Token,
    versions: Vec<&KeyVersion>,
) -> std::result::Result<Vec<Key>, Error> {
    if versions.is_empty() {
        return Ok(Vec::new());
    }
    let max_message_bytes = client.capabilities().await?.max_message_bytes;
    let keys = stream::iter(versions).map(async |(name, version)| {
        let public = client.public_key(KeyRef::version(name, *version)).await?;
        let known = public
            .algorithm
            .parse()
            .ok()
            .zip(public.prehash.as_deref().map(str::parse).transpose().ok());
        Ok(known.map(|(algorithm, prehash)| Key {
            name: name.clone(),
            placeholder_warning: PlaceholderWarning::default(),
            public,
            algorithm,
            prehash,
            max_message_bytes,
            token,
        }))
    });
    Ok(keys
        .buffered(CALLS_AT_ONCE)
        .try_collect::<Vec<_>>()
        .await?
        .into_iter()
        .flatten()
        .collect())
}
