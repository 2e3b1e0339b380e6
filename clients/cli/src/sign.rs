//! `picnic sign`

use picnic_client::KeyRef;
use serde_json::json;

use crate::Context;
use crate::arguments::SignArguments;
use crate::failure::Failure;
use crate::files::{Input, would_overwrite};
use crate::output::base64;

pub async fn run(context: &Context, arguments: SignArguments) -> Result<(), Failure> {
    let SignArguments { file, key, key_version, out } = arguments;
    context.output.check_binary_destination(out.as_deref())?;
    if out.as_ref().is_some_and(|out| would_overwrite(&file, out)) {
        return Err(Failure::bad_input(
            "--out is the file being signed, which would be lost; choose another name",
        ));
    }
    let client = context.client()?;
    let message = Input::open(&file)?.into_message_for(&client).await?;
    let signed = client.sign(KeyRef::version(&key, key_version.unwrap_or(0)), message).await?;
    let json = json!({
        "key": key,
        "key_version": signed.key_version,
        "algorithm": signed.algorithm,
        "signature": base64(&signed.signature),
    });
    context.output.artifact(&signed.signature, out.as_deref(), &json)
}
