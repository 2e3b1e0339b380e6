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
    let (input, mut signer) =
        (Input::open(&file)?, KeyRef::version(&key, key_version.unwrap_or(0)));
    let prehash = client.public_key(signer.clone()).await?.prehash;
    if prehash.is_some() {
        signer = signer.prehashed();
    }
    let signed =
        client.sign(signer, input.into_input_for(&client, prehash.as_deref()).await?).await?;
    let json = json!({
        "key": key,
        "key_version": signed.key_version,
        "algorithm": signed.algorithm,
        "signature": base64(&signed.signature),
    });
    context.output.artifact(&signed.signature, out.as_deref(), &json)
}
