//! Verifying a CMS or JWS message.

use picnic_algorithms::Prehash;
use picnic_formats::signed::{Content, Message};
use picnic_x509::{SubjectKey, Valid};
use serde_json::{Value, json};

use super::key_file::KeyFile;
use crate::Context;
use crate::arguments::VerifyArguments;
use crate::failure::Failure;
use crate::files::Input;
use crate::remote_key::RemoteKey;
use crate::trust::{Trust, describe_path, shown_name};

pub fn under_ca(
    context: &Context,
    arguments: &VerifyArguments,
    file: Input,
    signature: &[u8],
) -> Result<(), Failure> {
    // A wrong file among these is the user's to mend, whatever the signature is.
    let mut trust = Trust::read(&arguments.ca, &arguments.checks, Vec::new())?;
    let message = Message::read(signature).map_err(Failure::invalid_signature)?;
    let message = message.ok_or_else(|| {
        Failure::invalid_signature(
            "the file of --signature is neither CMS nor JWS; verify a bare signature with --public-key",
        )
    })?;
    trust.add_intermediates(message.certificates());
    let signers = message
        .verify_with_policy(&content(&message, file)?, &trust.policy())
        .map_err(|error| match error.is_undecided {
            true => Failure::bad_input(format!(
                "cannot tell whether the signer's certificate is valid: {error}"
            ))
            .because("INVALID_X509"),
            false => Failure::invalid_signature(error),
        })?;
    let (texts, signers): (Vec<_>, Vec<_>) = signers.iter().map(describe_signer).unzip();
    let json = json!({ "valid": true, "algorithm": signers[0]["algorithm"], "key_version": null, "signers": signers });
    context.output.result(&texts.join("\n"), &json)
}

fn describe_signer(valid: &Valid<'_>) -> (String, Value) {
    let (signer, _) = valid.path[0];
    let (table, path) = describe_path(valid);
    let names: Vec<_> = signer
        .extensions
        .names
        .iter()
        .map(ToString::to_string)
        .collect();
    (
        format!(
            "valid {} signature by {}\n{table}",
            signer.key,
            shown_name(signer)
        ),
        json!({ "subject": signer.subject.to_string(), "names": names, "algorithm": signer.key.to_string(), "path": path }),
    )
}

/// Takes the keys of the file, or else those on the server. Returns the algorithm and the version.
pub async fn under_keys(
    context: &Context,
    arguments: &VerifyArguments,
    key_file: Option<KeyFile>,
    file: Input,
    message: &Message,
) -> Result<(String, Option<u32>), Failure> {
    if arguments.prehash.is_some() {
        return Err(Failure::bad_input(format!(
            "a {} signature names its own hash; leave --prehash out",
            message.format()
        )));
    }
    let (keys, versions) = match key_file {
        Some(KeyFile { keys, prehash }) => {
            let keys = keys.into_iter().map(|(key, hash)| (key, hash.or(prehash)));
            (keys.collect(), Vec::new())
        }
        None => {
            let name = arguments.key.as_deref().unwrap_or_default();
            let all = RemoteKey::enabled(&context.client()?, name, arguments.key_version).await?;
            let with_hash = |remote: &RemoteKey| {
                let key = remote.public_key()?;
                let hash = remote
                    .prehash()?
                    .unwrap_or(Prehash::usual_for(key.algorithm()));
                Ok((key, Some(hash)))
            };
            let keys = all
                .iter()
                .map(with_hash)
                .collect::<Result<Vec<_>, Failure>>()?;
            (keys, all.iter().map(|key| key.public.key_version).collect())
        }
    };
    let found = keys[0].0.algorithm();
    if let Some(wanted) = arguments.algorithm.filter(|&wanted| wanted != found) {
        return Err(Failure::bad_input(format!(
            "the key is {found}, not {wanted}; leave --algorithm out"
        )));
    }
    let subjects: Vec<_> = keys
        .iter()
        .map(|(key, hash)| SubjectKey::limited_to(key, *hash))
        .collect();
    let place = message
        .verify_with_keys(&content(message, file)?, &subjects)
        .map_err(Failure::invalid_signature)?;
    Ok((
        keys[place].0.algorithm().to_string(),
        versions.get(place).copied(),
    ))
}

fn content(message: &Message, file: Input) -> Result<Content, Failure> {
    let mut content = message.content();
    file.for_each_block(|block| Ok(content.update(block)?))?;
    Ok(content)
}
