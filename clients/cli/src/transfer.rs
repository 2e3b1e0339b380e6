//! `picnic key import` and `picnic key export`. A private key never travels unwrapped.

use std::path::Path;

use picnic_algorithms::{
    Algorithm, KeyTerms, MAX_KEY_FILE_BYTES, UnwrappingKey, WrapError, WrappingKey,
};
use picnic_client::{Client, Key, KeyRef, Profile};
use serde_json::json;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::Context;
use crate::arguments::KeySettings;
use crate::failure::{Failure, Status};
use crate::files::{Input, NewFile};
use crate::private_key::{FileKey, PrivateKeyFile};

pub async fn import(
    client: &Client,
    name: &str,
    path: &Path,
    algorithm: Option<Algorithm>,
    add_version: bool,
    settings: &KeySettings,
) -> Result<Key, Failure> {
    let mut file = PrivateKeyFile::read(path, algorithm, settings.prehash)?;
    if !add_version {
        let wrapped = wrap(client, file.key, settings.exportable).await?;
        return Ok(client.import_key(name, wrapped, settings.options()).await?);
    }
    let key = client.get_key(name).await?;
    if let (None, Ok(of_other_versions)) = (algorithm, key.algorithm.parse()) {
        file.adopt_padding(of_other_versions)?;
    }
    let wrapped = wrap(client, file.key, key.exportable).await?;
    Ok(client.import_key_version(name, wrapped).await?)
}

/// The key of a file, wrapped for the server.
pub async fn wrap(client: &Client, key: FileKey, exportable: bool) -> Result<Vec<u8>, Failure> {
    let (key, prehash) = match key {
        FileKey::Clear(key, prehash) => (key, prehash),
        FileKey::Wrapped(block) => return Ok(block),
    };
    WrappingKey::decode(client.wrapping_key().await?.as_bytes())
        .and_then(|recipient| recipient.wrap(&key, KeyTerms::new(prehash, exportable)))
        .map(String::into_bytes)
        .map_err(unexpected)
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
        let own = own_unwrapping_key(context, client, &key).await?;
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

/// An approval covers one wrapping key. So where the command will be run a second time, that comes
/// from the caller's client key, and is the same then.
async fn own_unwrapping_key(
    context: &Context,
    client: &Client,
    key: &KeyRef,
) -> Result<UnwrappingKey, Failure> {
    match &context.profile {
        Some(path) if !context.waits && client.public_key(key.clone()).await?.guarded => {
            let profile = Zeroizing::new(Profile::load(path)?.to_toml());
            let seed = Sha256::new_with_prefix("picnic key export").chain_update(&*profile);
            Ok(UnwrappingKey::derive(&Zeroizing::new(
                seed.finalize().into(),
            )))
        }
        _ => UnwrappingKey::generate().map_err(unexpected),
    }
}

fn unexpected(error: WrapError) -> Failure {
    Failure::new(
        Status::Unavailable,
        format!("the server's key cannot be used: {error}"),
    )
}
