//! `picnic key import` and `picnic key export`. A private key never travels unwrapped.

use std::path::Path;

use picnic_algorithms::{
    Error, KeyTerms, MAX_KEY_FILE_BYTES, Prehash, PrivateKey, PrivateKeyError, UnwrappingKey,
    WrapError, WrappingKey,
};
use picnic_client::{Client, Key, KeyRef};
use serde_json::json;

use crate::Context;
use crate::arguments::KeySettings;
use crate::failure::{Failure, Status};
use crate::files::{Input, NewFile};

pub async fn import(
    client: &Client,
    name: &str,
    path: &Path,
    add_version: bool,
    settings: &KeySettings,
) -> Result<Key, Failure> {
    let exportable = if add_version {
        client.get_key(name).await?.exportable
    } else {
        settings.exportable
    };
    let wrapped = wrap(client, path, settings.prehash, exportable).await?;
    Ok(if add_version {
        client.import_key_version(name, wrapped).await?
    } else {
        client.import_key(name, wrapped, settings.options()).await?
    })
}

/// The key of a file, wrapped for the server. A `prehash` that names no hash means the usual one.
pub async fn wrap(
    client: &Client,
    path: &Path,
    prehash: Option<Option<Prehash>>,
    exportable: bool,
) -> Result<Vec<u8>, Failure> {
    let mut file = Input::open(path)?;
    let source = file.name.clone();
    let contents = file.read_past(MAX_KEY_FILE_BYTES)?;
    Ok(if !UnwrappingKey::is_wrapped(contents) {
        let key = PrivateKey::decode(contents).map_err(|error| {
            let message = format!("cannot import {source}: {error}");
            match error {
                PrivateKeyError::Key(Error::LeaksKey(_)) => {
                    Failure::new(Status::Refused, message).because("INSECURE_ALGORITHM")
                }
                _ => Failure::bad_input(message),
            }
        })?;
        let usual = prehash.map(|_| Prehash::usual_for(key.algorithm()));
        let prehash = crate::files::prehash(prehash.flatten(), contents, &source)?.or(usual);
        let recipient = WrappingKey::decode(client.wrapping_key().await?.as_bytes());
        recipient
            .and_then(|recipient| recipient.wrap(&key, KeyTerms::new(prehash, exportable)))
            .map_err(unexpected)?
            .into_bytes()
    } else if prehash.is_none() {
        // Only the block, in case the file has a key in the clear beside it.
        let block = picnic_algorithms::pem_contents(contents, "PICNIC WRAPPED KEY");
        block
            .map_err(|problem| {
                Failure::bad_input(format!(
                    "cannot import {source}: {problem}; export the key again"
                ))
                .because("INVALID_WRAPPED_KEY")
            })?
            .to_vec()
    } else {
        return Err(Failure::bad_input(
            "a wrapped key brings its own prehash; leave --prehash out",
        ));
    })
}

pub async fn export(
    context: &Context,
    client: &Client,
    key: KeyRef,
    wrapping_key: Option<&Path>,
    exportable: bool,
    out: &Path,
) -> Result<(), Failure> {
    let mut file = NewFile::create(out)?;
    if let Some(path) = wrapping_key {
        let mut input = Input::open(path)?;
        let recipient = WrappingKey::decode(input.read_past(MAX_KEY_FILE_BYTES)?);
        let recipient = recipient
            .map_err(|error| Failure::bad_input(format!("cannot use {}: {error}", input.name)))?;
        file.write(
            &client
                .export_key(key, recipient.to_pem(), exportable)
                .await?,
        )?;
    } else {
        let own = UnwrappingKey::generate().map_err(unexpected)?;
        let (private, terms) = own
            .open(
                &client
                    .export_key(key, own.wrapping_key().to_pem(), true)
                    .await?,
            )
            .map_err(unexpected)?;
        if let Some(prehash) = terms.prehash {
            file.write(format!("Prehash: {prehash}\n").as_bytes())?;
        }
        file.write(private.to_pem().as_bytes())?;
    }
    file.finish()?;
    if wrapping_key.is_none() {
        context.output.warn(
            "no limit follows an unencrypted key: whoever reads the file can sign anything with \
             it, even if it is a CA's or signs only digests here",
        );
    }
    let form = if wrapping_key.is_some() {
        "wrapped"
    } else {
        "unencrypted"
    };
    context.output.result(
        &format!("Wrote the {form} key to {}.", out.display()),
        &json!({ "wrapped": wrapping_key.is_some() }),
    )
}

fn unexpected(error: WrapError) -> Failure {
    Failure::new(
        Status::Unavailable,
        format!("the server's key cannot be used: {error}"),
    )
}
