//! Having the server generate a key, and giving that key its ID.

use std::sync::Arc;

use cryptoki_sys::*;
use picnic_algorithms::Prehash;
use picnic_client::{ErrorKind, KeyOptions, KeyRef};

use crate::error::{self, Result, report, require};
use crate::key_template::KeyTemplate;
use crate::module::{self, Group};
use crate::objects::{Key, Object, Template};
use crate::remote::{Remote, Settings};
use crate::tokens::Token;
use crate::{ids, labels, search};

/// Returns the handles of the public and the private key.
pub fn generate(
    session: CK_SESSION_HANDLE,
    mechanism: &CK_MECHANISM,
    public: &Template,
    private: &Template,
) -> Result<[CK_OBJECT_HANDLE; 2]> {
    let (token, remote) = module::for_writing(session)?;
    if mechanism.mechanism != token.generator {
        let cause = format!(
            "the token {:?} generates keys with mechanism {:#x}, not {:#x}; each type of key has \
             its own token",
            token.label, token.generator, mechanism.mechanism
        );
        return Err(report(CKR_MECHANISM_INVALID, cause));
    }
    if mechanism.ulParameterLen != 0 {
        let cause = "the mechanism that generates keys takes no parameter";
        return Err(report(CKR_MECHANISM_PARAM_INVALID, cause));
    }
    let template = KeyTemplate::read(token, public, private)?;
    let name = name_for(&template, &remote.settings)?;
    let mut options = KeyOptions::default();
    if let Some(id) = template.id {
        options = options.label(labels::ID, labels::id_value(id)?);
        require_free(&remote, token, id, &name)?;
    }
    let (algorithm, prehash) = (template.algorithm, template.prehash);
    let key = remote.call(async |client| {
        let max_message_bytes = client.capabilities().await?.max_message_bytes;
        let created = client
            .create_key_with(&name, algorithm.name(), prehash.map(Prehash::name), options)
            .await;
        let created = match created {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(Err(error)),
            Err(error) if error.kind() == ErrorKind::InvalidInput => return Ok(Err(error)),
            created => created?,
        };
        let version = KeyRef::version(&name, created.primary_version);
        Ok(Ok(Key {
            public: client.public_key(version).await?,
            name: created.name,
            chosen_id: template.id.map(Vec::from),
            is_new: true,
            algorithm,
            prehash,
            max_message_bytes,
            token,
            placeholder_warning: Arc::default(),
        }))
    })?;
    let key = Arc::new(key.map_err(|error| report(CKR_ATTRIBUTE_VALUE_INVALID, error))?);
    let objects = Object::keys(&key).map_err(error::in_key(&key.name))?;
    match module::with(|module| Ok(module.replace_objects(&key, Group::Keys, objects)))?[..] {
        [private, public] => Ok([public, private]),
        _ => Err(CKR_GENERAL_ERROR),
    }
}

/// Java names a key only after signing with it, and the server renames no key. So a name from
/// outside the call stands for a label, and for the wish that the key lasts.
fn name_for(template: &KeyTemplate, settings: &Settings) -> Result<String> {
    let name = match (template.label, &settings.new_key) {
        (Some(label), _) if template.asks_to_last => String::from_utf8_lossy(label).into_owned(),
        (Some(_), _) => {
            let cause = "a key on the server outlasts its session; set CKA_TOKEN to true";
            return Err(report(CKR_TEMPLATE_INCOMPLETE, cause));
        }
        (None, Some(name)) => name.clone(),
        (None, None) => {
            let cause = "a new key needs a name; give CKA_LABEL, keytool's -alias or \
                         PICNIC_PKCS11_NEW_KEY";
            return Err(report(CKR_TEMPLATE_INCOMPLETE, cause));
        }
    };
    let prefix = &settings.key_prefix;
    if !name.starts_with(prefix) {
        let cause = format!("the name {name:?} must start with PICNIC_PKCS11_PREFIX, {prefix:?}");
        return Err(report(CKR_ATTRIBUTE_VALUE_INVALID, cause));
    }
    Ok(name)
}

/// Some programs find a key by its ID alone, and would sign with either of two.
fn require_free(remote: &Remote, token: &'static Token, id: &[u8], name: &str) -> Result {
    let keys = search::keys(remote, token, &remote.settings.key_prefix)?;
    let shown = (keys.iter()).find(|(key, _)| key.id() == id && key.name != name);
    let owner = match shown {
        Some((key, _)) => Some(key.name.clone()),
        None => ids::rival(remote, token, id, name)?,
    };
    match owner {
        Some(other) => Err(report(
            CKR_ATTRIBUTE_VALUE_INVALID,
            format!("key {other:?} has or had this CKA_ID; choose another"),
        )),
        None => Ok(()),
    }
}

/// Only the ID of a key that this process generated can change. Other programs may depend on
/// that of any other.
pub fn set_attributes(
    session: CK_SESSION_HANDLE,
    handle: CK_OBJECT_HANDLE,
    template: &Template,
) -> Result {
    let object = module::with(|module| module.object(session, handle))?;
    let (token, remote) = module::for_writing(session)?;
    let key = &object.key;
    let mut new_id = None;
    for (kind, value) in template {
        // Java sets the alias as the ID, and then reads all IDs again. It needs only that those
        // of a key and its certificate agree.
        let is_alias = *kind == CKA_ID && *value == key.name.as_bytes();
        if object.attribute(*kind) == Ok(value) || is_alias && remote.settings.program.is_java() {
            continue;
        }
        let name = &key.name;
        if !key.is_new || object.class == CKO_CERTIFICATE {
            let cause = format!("the attributes of key {name:?} cannot change");
            return Err(report(CKR_ACTION_PROHIBITED, cause));
        }
        if *kind != CKA_ID {
            let cause = format!("of the attributes of key {name:?}, only CKA_ID can change");
            return Err(report(CKR_ATTRIBUTE_READ_ONLY, cause));
        }
        require(new_id.replace(value).is_none(), CKR_TEMPLATE_INCONSISTENT)?;
    }
    let Some(id) = new_id else { return Ok(()) };
    let label = [(labels::ID, &*labels::id_value(id)?)];
    require_free(&remote, token, id, &key.name)?;
    remote.change_labels(&key.name, &label, &[])?;
    let changed = Arc::new(Key {
        chosen_id: Some(id.clone()),
        ..Key::clone(key)
    });
    module::with(|module| {
        module.change_key(&changed);
        Ok(())
    })
}
