//! Storing and removing a key's certificates. No key is ever imported or destroyed.

use std::sync::Arc;

use cryptoki_sys::*;
use picnic_x509::Certificate;

use crate::error::{self, Result, report, warn};
use crate::labels::{self, Labels};
use crate::module::{self, Group};
use crate::objects::{Key, Object, Source, Template, value_in};
use crate::remote::Remote;
use crate::search;

/// The certificate must be for a key, or be an issuer in the chain that was stored last.
pub fn create(session: CK_SESSION_HANDLE, template: &Template) -> Result<CK_OBJECT_HANDLE> {
    let (token, remote) = module::for_writing(session)?;
    let certificate = certificate_in(template)?;
    let keys = search::keys(&remote, token, &remote.settings.key_prefix)?;
    let (last, folder) =
        module::with(|module| Ok((module.last_certified.clone(), module.certificates.clone())))?;
    let label = value_in(template, CKA_LABEL).filter(|label| !label.is_empty());

    let as_own = keys.iter().find_map(|(key, labels)| {
        (key.public.der == certificate.key.der()).then_some((key, labels, Vec::new()))
    });
    let as_issuer = keys.iter().find_map(|(key, labels)| {
        last.as_ref().filter(|name| **name == key.name)?;
        let mut chain = labels::chain(labels, &key.public.der);
        let issued = |one: &Certificate| !one.is_root() && one.names_as_issuer(&certificate);
        chain.truncate(chain.iter().position(issued)? + 1);
        Some((key, labels, chain))
    });
    // An issuer's key may be in the token too. Java gives a label only to a key's own certificate.
    let place = match label {
        Some(_) => as_own.or(as_issuer),
        None => as_issuer.or(as_own),
    };
    let Some((key, labels, mut chain)) = place else {
        let cause = "the certificate is for no key in this token, and is not an issuer of the one \
                     that this program stored last";
        return Err(report(CKR_ATTRIBUTE_VALUE_INVALID, cause));
    };
    let index = chain.len();
    if index == 0 {
        require_names_of(key, label, value_in(template, CKA_ID))?;
    }
    chain.push(certificate);
    add_known_issuers(&mut chain, labels::room_for_chain(labels))?;
    let handles = store(&remote, key, labels, &chain)?;
    if index == 0 && folder.chain_of(&key.public.der).is_some() {
        warn(format_args!(
            "PICNIC_PKCS11_CERTIFICATES has a certificate for key {:?}, which programs will get \
             in place of this one",
            key.name
        ));
    }
    module::with(|module| {
        module.last_certified = Some(key.name.clone());
        Ok(handles[index])
    })
}

/// Removes a certificate, and its issuers with it.
pub fn destroy(session: CK_SESSION_HANDLE, handle: CK_OBJECT_HANDLE) -> Result {
    let object = module::with(|module| module.object(session, handle))?;
    let (_, remote) = module::for_writing(session)?;
    let (key, name) = (&object.key, &object.key.name);
    if object.class != CKO_CERTIFICATE {
        let cause = format!("the module destroys no key; use `picnic key destroy {name}`");
        return Err(report(CKR_ACTION_PROHIBITED, cause));
    }
    // Java destroys a certificate only to store another. If that fails, the old one must remain.
    if remote.settings.program.is_java() {
        return module::with(|module| {
            module.hide_certificates_from(key, handle);
            Ok(())
        });
    }
    if object.source != Source::Labels {
        let cause = format!("this certificate of key {name:?} was not stored through PKCS#11");
        return Err(report(CKR_ACTION_PROHIBITED, cause));
    }
    let labels = remote
        .call(async |client| client.get_key(name).await)?
        .labels;
    let mut chain = labels::chain(&labels, &key.public.der);
    let der = object.attribute(CKA_VALUE)?;
    let index = chain.iter().position(|one| one.der() == der);
    chain.truncate(index.ok_or(CKR_OBJECT_HANDLE_INVALID)?);
    store(&remote, key, &labels, &chain).map(drop)
}

fn certificate_in(template: &Template) -> Result<Certificate> {
    let required = |kind, name| {
        value_in(template, kind).ok_or_else(|| {
            report(
                CKR_TEMPLATE_INCOMPLETE,
                format!("a new object needs {name}"),
            )
        })
    };
    let invalid = |cause: &str| report(CKR_ATTRIBUTE_VALUE_INVALID, cause);
    if required(CKA_CLASS, "CKA_CLASS")? != CKO_CERTIFICATE.to_ne_bytes() {
        return Err(invalid(
            "the module stores only certificates; import a key with `picnic key import`, or have \
             keytool generate it with `-keyalg EC` and `-providername SunPKCS11-NAME`, where NAME is \
             the name in the provider's file",
        ));
    }
    if value_in(template, CKA_TOKEN).is_none_or(|value| !matches!(value, [1..=u8::MAX])) {
        return Err(invalid(
            "a certificate outlasts its session; set CKA_TOKEN to true",
        ));
    }
    if value_in(template, CKA_TRUSTED).is_some_and(|value| value != [CK_FALSE]) {
        return Err(invalid(
            "no certificate is trusted; set CKA_TRUSTED to false",
        ));
    }
    Certificate::from_der(required(CKA_VALUE, "CKA_VALUE")?.to_vec())
        .map_err(|error| invalid(&format!("CKA_VALUE is not a certificate: {error}")))
}

/// Java gives the alias as the ID.
fn require_names_of(key: &Key, label: Option<&[u8]>, id: Option<&[u8]>) -> Result {
    let name = key.name.as_bytes();
    if label.is_none_or(|label| label == name)
        && id.is_none_or(|id| id.is_empty() || id == name || id == key.id())
    {
        return Ok(());
    }
    let cause = format!(
        "the certificate is for key {:?}, so it must have that label and the ID {}; a key cannot \
         be renamed",
        key.name,
        labels::hex(&key.id())
    );
    Err(report(CKR_ATTRIBUTE_VALUE_INVALID, cause))
}

/// Java leaves out an issuer that the token has for another key, which the next caller may not see.
fn add_known_issuers(chain: &mut Vec<Certificate>, room: usize) -> Result {
    let known = module::with(|module| Ok(module.certificates_seen()))?;
    let mut known: Vec<_> = (known.into_iter())
        .filter_map(|der| Certificate::from_der(der).ok())
        .collect();
    while let Some(last) = chain.last().filter(|last| !last.is_root()) {
        known.retain(|one| one.der() != last.der() && size(chain) + one.der().len() <= room);
        let issuers = known
            .iter()
            .filter(|one| last.verify_issued_by(one).is_ok());
        match issuers.max_by_key(|one| one.not_after) {
            Some(issuer) => chain.push(issuer.clone()),
            None => break,
        }
    }
    Ok(())
}

fn size(chain: &[Certificate]) -> usize {
    chain.iter().map(|one| one.der().len()).sum()
}

/// Replaces the stored chain in one change, and returns the handles of the new one.
fn store(
    remote: &Remote,
    key: &Arc<Key>,
    old: &Labels,
    chain: &[Certificate],
) -> Result<Vec<CK_OBJECT_HANDLE>> {
    let (size, room) = (size(chain), labels::room_for_chain(old));
    if size > room {
        let cause = format!(
            "the labels of key {:?} have room for {room} bytes of certificates, not {size}; put \
             them into PICNIC_PKCS11_CERTIFICATES",
            key.name
        );
        return Err(report(CKR_DEVICE_MEMORY, cause));
    }
    let objects = Object::certificates(key, chain.iter().map(Certificate::der), Source::Labels)
        .map_err(error::in_key(&key.name))?;
    let new = labels::of_chain(chain);
    let set: Vec<_> = (new.iter())
        .map(|(name, value)| (&**name, &**value))
        .collect();
    let remove: Vec<_> = labels::chain_names(old)
        .filter(|name| !new.contains_key(*name))
        .collect();
    remote.change_labels(&key.name, &set, &remove)?;
    module::with(|module| Ok(module.replace_objects(key, Group::Certificates, objects)))
}
