//! `picnic verify`

use std::path::Path;

use bytes::Bytes;
use picnic_algorithms::{Algorithm, Engine, MAX_KEY_FILE_BYTES, PublicKey};
use picnic_client::{ErrorKind, KeyRef, KeyState, Signatory};
use serde_json::json;

use crate::Context;
use crate::arguments::VerifyArguments;
use crate::failure::{Failure, Status};
use crate::files::{self, Input, is_standard_stream};

/// A message is held in memory. This is the most that a server can be set to sign.
const MAX_OFFLINE_MESSAGE: usize = 1 << 30;
/// Several times the longest signature. A longer file is cut just past it, and stays invalid.
const MAX_SIGNATURE: usize = 512 << 10;

pub async fn run(context: &Context, arguments: VerifyArguments) -> Result<(), Failure> {
    let inputs = [
        Some(&arguments.file),
        Some(&arguments.signature),
        arguments.public_key.as_ref(),
    ];
    if inputs
        .into_iter()
        .flatten()
        .filter(|path| is_standard_stream(path))
        .count()
        > 1
    {
        return Err(Failure::bad_input(
            "only one input can be standard input; name files for the others",
        ));
    }
    let message = Input::open(&arguments.file)?;
    let signature = Input::open(&arguments.signature)?
        .read_past(MAX_SIGNATURE)?
        .to_vec();
    let hint = text_hint(&signature);

    let verified = match &arguments.public_key {
        Some(path) => offline(&arguments, path, message, &signature)
            .map(|algorithm| (algorithm.to_string(), None)),
        None => remote(context, &arguments, message, signature).await,
    };
    let (algorithm, key_version) = verified.map_err(|mut failure| {
        if failure.status == Status::InvalidSignature {
            failure.message.push_str(hint);
        }
        failure
    })?;
    let json = json!({ "valid": true, "algorithm": algorithm, "key_version": key_version });
    context
        .output
        .result(&format!("valid {algorithm} signature"), &json)
}

fn offline(
    arguments: &VerifyArguments,
    path: &Path,
    message: Input,
    signature: &[u8],
) -> Result<Algorithm, Failure> {
    let mut file = Input::open(path)?;
    let key = PublicKey::decode(file.read_past(MAX_KEY_FILE_BYTES)?, arguments.algorithm).map_err(
        |error| {
            Failure::bad_input(format!(
                "cannot read the public key in {}: {error}",
                file.name
            ))
            .because("INVALID_PUBLIC_KEY")
        },
    )?;
    let algorithm = key.algorithm();
    if !arguments.allow_insecure {
        let refusal = |error: picnic_algorithms::InsecureAlgorithm| {
            Failure::new(Status::Refused, error.to_string())
        };
        algorithm
            .require_secure()
            .map_err(|error| refusal(error).because("INSECURE_ALGORITHM"))?;
    }
    let name = file.name.clone();
    let prehash = files::prehash(
        arguments.prehash,
        file.read_past(MAX_KEY_FILE_BYTES)?,
        &name,
    )?;
    let message = match prehash {
        Some(prehash) => message.into_digest(prehash)?,
        None => message.into_message(
            MAX_OFFLINE_MESSAGE,
            "if the key signs digests, pass --prehash",
        )?,
    };
    let key = if prehash.is_some() {
        key.prehashed()
    } else {
        key
    };
    if Engine::best().verify(&key, &message, signature) {
        Ok(algorithm)
    } else {
        let guessed = algorithm.is_insecure() && arguments.algorithm.is_none();
        let hint = if guessed {
            format!("; the key was read as {algorithm}, which --algorithm overrides")
        } else if prehash.is_none() {
            "; if the key signs digests, pass --prehash".to_owned()
        } else {
            String::new()
        };
        Err(Failure::new(
            Status::InvalidSignature,
            format!("the signature is not valid for this key and message{hint}"),
        ))
    }
}

async fn remote(
    context: &Context,
    arguments: &VerifyArguments,
    message: Input,
    signature: Vec<u8>,
) -> Result<(String, Option<u32>), Failure> {
    let client = context.client()?;
    let name = arguments.key.as_deref().unwrap_or_default();
    let key = client.get_key(name).await?;
    let mut versions = vec![arguments.key_version.unwrap_or(key.primary_version)];
    if arguments.key_version.is_none() && key.latest_version > 1 {
        // A bare signature does not say which version made it.
        let enabled = client
            .list_key_versions(name)
            .await?
            .into_iter()
            .filter(|version| version.state == KeyState::Enabled);
        let others: Vec<_> = enabled
            .map(|version| version.key_version)
            .rev()
            .filter(|&number| number != key.primary_version)
            .collect();
        versions.retain(|_| key.state == KeyState::Enabled || others.is_empty());
        versions.extend(others);
    }

    let input = Bytes::from(
        message
            .into_input_for(&client, key.prehash.as_deref())
            .await?,
    );
    let signature = Bytes::from(signature);
    let mut versions = versions.into_iter().peekable();
    loop {
        let version = KeyRef::version(name, versions.next().unwrap_or_default());
        let signer = Signatory::from(if key.prehash.is_some() {
            version.prehashed()
        } else {
            version
        })
        .algorithm(arguments.algorithm.map_or("", Algorithm::name))
        .allow_insecure(arguments.allow_insecure);
        match client
            .verify(signer, input.clone(), signature.clone())
            .await
        {
            Err(error)
                if error.kind() == ErrorKind::InvalidSignature && versions.peek().is_some() => {}
            verdict => {
                return Ok(verdict.map(|verified| (verified.algorithm, verified.key_version))?);
            }
        }
    }
}

fn text_hint(signature: &[u8]) -> &'static str {
    let is_text =
        !signature.is_empty() && str::from_utf8(signature).is_ok_and(|text| !text.contains('\0'));
    if is_text {
        "; the signature file is text, so decode it if it is base64 or hex"
    } else {
        ""
    }
}
