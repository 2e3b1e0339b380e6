//! Finding objects, among the keys that the server has now.

use std::sync::Arc;

use cryptoki_sys::*;
use futures_util::{StreamExt, TryStreamExt, stream};
use picnic_client::{Client, Error, KeyRef, KeyState};
use picnic_x509::Certificate;
use x509_cert::der;

use crate::certificates::Certificates;
use crate::error::{self, Result, require};
use crate::ids;
use crate::labels::{self, Labels};
use crate::module::{self, Group};
use crate::objects::{Key, Object, Source, Template, value_in};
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
    // Only an issuer's certificate has a label that is no key's name.
    let name = value_in(template, CKA_LABEL)
        .and_then(|label| str::from_utf8(label).ok())
        .filter(|name| !name.contains('='));
    let prefix = name
        .filter(|name| name.starts_with(allowed) && name.len() <= 128)
        .unwrap_or(allowed);
    let mut keys = keys(&remote, token, prefix)?;
    if let Some(id) = value_in(template, CKA_ID)
        && let Some((key, labels)) = keys.iter_mut().find(|(key, _)| Some(&*key.name) == name)
        && key.id() != id
        && let Some(version) = version_with_id(&remote, key, labels, id)?
    {
        *key = version;
    }
    if let (Some(id), None) = (value_in(template, CKA_ID), value_in(template, CKA_LABEL)) {
        ids::drop_contested(&remote, &mut keys, id)?;
    }
    if program.reads_certificates() && may_match_certificates(template) {
        fetch_certificates(&remote, &certificates, &keys)?;
    }
    module::with(|module| {
        let mut found: Vec<_> = keys
            .iter()
            .flat_map(|(key, _)| {
                [Group::Keys, Group::Certificates]
                    .map(|group| module.handles_of(&key.version(), group))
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
        // Java takes the first certificate that has an issuer's name, which one key's labels must not
        // decide for a key that a CA here has certified.
        found.sort_by_key(|&handle| {
            let object = module.object(session, handle);
            object.is_ok_and(|object| object.source == Source::Labels)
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

/// Returns the token's keys whose names have a prefix, each with the labels that it has now.
pub fn keys(
    remote: &Remote,
    token: &'static Token,
    prefix: &str,
) -> Result<Vec<(Arc<Key>, Labels)>> {
    let mut listed = remote.call(async |client| client.find_keys(prefix, &[]).await)?;
    listed.retain(|key| {
        key.state == KeyState::Enabled
            && !key.ca_only
            && remote.settings.program.reads_key_type(token.key_type)
            && key
                .algorithm
                .parse()
                .is_ok_and(|algorithm| token.holds(algorithm))
    });
    let version = |key: &picnic_client::Key| (key.name.clone(), key.primary_version);
    let new: Vec<_> = module::with(|module| {
        Ok(listed
            .iter()
            .filter(|key| module.handles_of(&version(key), Group::Keys).is_none())
            .collect())
    })?;
    for key in remote.call(async |client| describe(client, token, new).await)? {
        let key = Arc::new(key);
        add_objects(&key, Group::Keys, Object::keys(&key))?;
    }
    let mut keys = module::with(|module| {
        Ok(listed
            .into_iter()
            .filter_map(|key| Some((module.key(&version(&key))?, key.labels)))
            .collect())
    })?;
    ids::drop_borrowed(&mut keys);
    Ok(keys)
}

/// pkcs11-provider looks a key up again in each forked worker, by its label and ID. That must give
/// the version which the parent had, even after a rotation.
fn version_with_id(
    remote: &Remote,
    primary: &Key,
    labels: &Labels,
    id: &[u8],
) -> Result<Option<Arc<Key>>> {
    let found = remote.call(async |client| {
        let versions = client.list_key_versions(&primary.name).await?;
        for version in versions
            .iter()
            .rev()
            .filter(|one| one.state == KeyState::Enabled)
        {
            let version = version.key_version;
            let key = Key {
                public: client
                    .public_key(KeyRef::version(&primary.name, version))
                    .await?,
                chosen_id: labels::id(labels, version),
                is_new: false,
                placeholder_warning: Arc::default(),
                ..primary.clone()
            };
            if key.id() == id {
                return Ok(Some(Arc::new(key)));
            }
        }
        Ok(None)
    })?;
    let Some(key) = found else { return Ok(None) };
    add_objects(&key, Group::Keys, Object::keys(&key))?;
    module::with(|module| Ok(module.key(&key.version())))
}

fn fetch_certificates(
    remote: &Remote,
    folder: &Certificates,
    keys: &[(Arc<Key>, Labels)],
) -> Result {
    let new: Vec<_> = module::with(|module| {
        Ok(keys
            .iter()
            .filter(|(key, _)| {
                module
                    .handles_of(&key.version(), Group::Certificates)
                    .is_none()
            })
            .collect())
    })?;
    let ca = remote.settings.ca.as_deref();
    let chains: Vec<_> = remote.call(async |client| {
        let chains =
            stream::iter(&new).map(|(key, labels)| best_chain(client, folder, ca, key, labels));
        chains.buffered(CALLS_AT_ONCE).try_collect().await
    })?;
    for ((key, _), chain) in new.iter().zip(chains) {
        add_objects(key, Group::Certificates, chain)?;
    }
    Ok(())
}

async fn best_chain(
    client: &Client,
    folder: &Certificates,
    ca: Option<&str>,
    key: &Arc<Key>,
    labels: &Labels,
) -> std::result::Result<der::Result<Vec<Object>>, Error> {
    if let Some(chain) = folder.chain_of(&key.public.der) {
        return Ok(Object::certificates(key, chain, Source::Found));
    }
    let stored = labels::chain(labels, &key.public.der);
    // keytool signs a certificate for each key that it generates, which only waits for a real one.
    if stored.first().is_none_or(|own| own.is_root()) {
        let version = KeyRef::version(&key.name, key.public.key_version);
        let chain = match client.key_certificate(version, ca).await {
            Err(error) if error.is_unimplemented() => Vec::new(),
            chain => chain?,
        };
        if !chain.is_empty() {
            return Ok(Object::certificates(key, chain, Source::Found));
        }
    }
    Ok(if stored.is_empty() {
        Object::placeholder(key)
    } else {
        Object::certificates(key, stored.iter().map(Certificate::der), Source::Labels)
            .or_else(|_| Object::placeholder(key))
    })
}

fn add_objects(key: &Key, group: Group, objects: der::Result<Vec<Object>>) -> Result {
    let objects = objects.map_err(error::in_key(&key.name))?;
    module::with(|module| {
        module.add_objects(key, group, objects);
        Ok(())
    })
}

/// Leaves out a key whose prehash is newer than this module.
async fn describe(
    client: &Client,
    token: &'static Token,
    listed: Vec<&picnic_client::Key>,
) -> std::result::Result<Vec<Key>, Error> {
    if listed.is_empty() {
        return Ok(Vec::new());
    }
    let max_message_bytes = client.capabilities().await?.max_message_bytes;
    let keys = stream::iter(listed).map(async |key| {
        let public = client
            .public_key(KeyRef::version(&key.name, key.primary_version))
            .await?;
        let known = public
            .algorithm
            .parse()
            .ok()
            .zip(public.prehash.as_deref().map(str::parse).transpose().ok());
        Ok(known.map(|(algorithm, prehash)| Key {
            name: key.name.clone(),
            chosen_id: labels::id(&key.labels, key.primary_version),
            is_new: false,
            placeholder_warning: Arc::default(),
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
