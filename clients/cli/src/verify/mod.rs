//! `picnic verify`

mod bare;
mod key_file;
mod message;

use picnic_formats::signed::{MAX_MESSAGE_BYTES, Message};
use serde_json::json;

use crate::Context;
use crate::arguments::VerifyArguments;
use crate::failure::{Failure, Status};
use crate::files::{Input, require_one_standard_input};
use key_file::KeyFile;

pub async fn run(context: &Context, arguments: VerifyArguments) -> Result<(), Failure> {
    let VerifyArguments { ca, checks, .. } = &arguments;
    let inputs = [&arguments.file, &arguments.signature].into_iter();
    let trusted = ca.iter().chain(&checks.chain).chain(&checks.crl);
    require_one_standard_input(inputs.chain(&arguments.public_key).chain(trusted))?;
    let file = Input::open(&arguments.file)?;
    let mut signature = Input::open(&arguments.signature)?;
    let signature = signature.read_past(MAX_MESSAGE_BYTES)?;
    if !ca.is_empty() {
        return message::under_ca(context, &arguments, file, signature);
    }

    let key_file = arguments.public_key.as_ref();
    let key_file = key_file
        .map(|path| KeyFile::read(path, &arguments))
        .transpose()?;
    let (algorithm, key_version) = match Message::read(signature) {
        Ok(Some(message)) => {
            message::under_keys(context, &arguments, key_file, file, &message).await?
        }
        Ok(None) => {
            let signature = &signature[..signature.len().min(bare::MAX_SIGNATURE + 1)];
            let verified = match key_file {
                Some(keys) => bare::offline(&arguments, keys, file, signature)
                    .map(|algorithm| (algorithm.to_string(), None)),
                None => bare::remote(context, &arguments, file, signature.to_vec()).await,
            };
            verified.map_err(|failure| match failure.status {
                Status::InvalidSignature => failure.adding(bare::text_hint(signature)),
                _ => failure,
            })?
        }
        Err(error) => return Err(Failure::invalid_signature(error)),
    };
    let json = json!({ "valid": true, "algorithm": algorithm, "key_version": key_version });
    context
        .output
        .result(&format!("valid {algorithm} signature"), &json)
}
