//! `picnic key import` and `picnic key export`. A private key never travels unwrapped.

use std::path::Path;

use picnic_algorithms::{
    Algorithm, KeyTerms, MAX_KEY_FILE_BYTES, PrivateKey, UnwrappingKey, WrapError, WrappingKey,
};
use picnic_client::{Client, Key, KeyRef};
use serde_json::json;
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
        let (private, terms) = fetch_unwrapped(context, client, key, out).await?;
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

/// Exports a key to this process. An approval covers one wrapping key, so while one is awaited, the
/// seed of that is kept in a file for the second try.
async fn fetch_unwrapped(
    context: &Context,
    client: &Client,
    key: KeyRef,
    out: &Path,
) -> Result<(PrivateKey, KeyTerms), Failure> {
    let kept = out.with_added_extension("waiting");
    let mut seed = Zeroizing::new([0; 32]);
    let is_second_try = kept.exists();
    if is_second_try {
        let mut input = Input::open(&kept)?;
        hex::decode_to_slice(input.read_past(MAX_KEY_FILE_BYTES)?, &mut *seed).map_err(|_| {
            Failure::bad_input(format!(
                "{} is not from `picnic key export`; move it",
                kept.display()
            ))
        })?;
    } else {
        getrandom::fill(&mut *seed)
            .map_err(|error| unexpected(WrapError::Randomness(error.to_string())))?;
    }
    let own = UnwrappingKey::derive(&seed);
    match client
        .export_key(key, own.wrapping_key().to_pem(), true)
        .await
    {
        Ok(wrapped) => {
            if is_second_try && std::fs::remove_file(&kept).is_err() {
                context
                    .output
                    .warn(&format!("remove {} now", kept.display()));
            }
            own.open(&wrapped).map_err(unexpected)
        }
        Err(error) => {
            if error.approval_id().is_some() && !is_second_try {
                let mut file = NewFile::create(&kept)?;
                file.write(Zeroizing::new(hex::encode(&seed[..])).as_bytes())?;
                file.finish()?;
            }
            Err(error.into())
        }
    }
}

fn unexpected(error: WrapError) -> Failure {
    Failure::new(
        Status::Unavailable,
        format!("the server's key cannot be used: {error}"),
    )
}
