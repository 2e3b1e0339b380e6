//! Finding objects, among the keys that the server has now.

use std::sync::Arc;

use cryptoki_sys::*;
use futures_util::{StreamExt, TryStreamExt, stream};
use picnic_client::{Client, Error, KeyRef, KeyState};

use crate::error::{Result, report, require};
use crate::module;
use crate::objects::{Key, Object, Template};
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
            && key
                .algorithm
                .parse()
                .is_ok_and(|algorithm| token.holds(algorithm))
    });
    let versions: Vec<_> = keys
        .into_iter()
        .map(|key| (key.name, key.primary_version))
        .collect();

    let new: Vec<_> = module::with(|module| {
        Ok(versions
            .iter()
            .filter(|key| module.handles_of(key).is_none())
            .collect())
    })?;
    for key in remote
        .call(async |client| describe(client, token, new).await)?
        .into_iter()
        .map(Arc::new)
    {
        let objects = certificates
            .chain_of(&key.name, &key.public.der)
            .and_then(|chain| Object::all_of(&key, &chain));
        let objects = objects
            .map_err(|error| report(CKR_FUNCTION_FAILED, format!("key {:?}: {error}", key.name)))?;
        module::with(|module| {
            module.add_objects((key.name.clone(), key.public.key_version), objects);
            Ok(())
        })?;
    }
    module::with(|module| {
        let mut found: Vec<_> = versions
            .iter()
            .filter_map(|key| module.handles_of(key))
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

/// Leaves out a key whose prehash is newer than this module.
async fn describe(
    client: &Client,
    token: &'static Token,
    versions: Vec<&(String, u32)>,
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
