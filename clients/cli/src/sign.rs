//! `picnic sign`

use picnic_client::{Client, KeyRef, Signed};
use serde_json::json;

use crate::arguments::SignArguments;
use crate::failure::Failure;
use crate::files::{Input, would_overwrite};
use crate::output::base64;
use crate::secrets::check_replaceable;
use crate::{Context, sign_many};

pub async fn run(context: &Context, arguments: SignArguments) -> Result<(), Failure> {
    let SignArguments {
        files,
        key,
        out,
        suffix,
        out_dir,
        ..
    } = &arguments;
    let ([file], None, None) = (&files[..], suffix, out_dir) else {
        return sign_many::run(context, &arguments).await;
    };
    context.output.check_binary_destination(out.as_deref())?;
    if out.as_ref().is_some_and(|out| would_overwrite(file, out)) {
        return Err(Failure::bad_input(
            "--out is the file being signed, which would be lost; choose another name",
        ));
    }
    out.as_deref().map_or(Ok(()), check_replaceable)?;
    let input = Input::open(file)?;
    let signed = Signer::new(context, &arguments).await?.sign(input).await?;
    let json = json!({
        "key": key,
        "key_version": signed.key_version,
        "algorithm": signed.algorithm,
        "signature": base64(&signed.signature),
    });
    context
        .output
        .artifact(&signed.signature, out.as_deref(), &json)
}

/// One version of a key, even if it is rotated meanwhile.
pub struct Signer {
    client: Client,
    key: KeyRef,
    prehash: Option<String>,
}

impl Signer {
    pub async fn new(
        context: &Context,
        SignArguments {
            key, key_version, ..
        }: &SignArguments,
    ) -> Result<Self, Failure> {
        let client = context.client()?;
        let public = client
            .public_key(KeyRef::version(key, key_version.unwrap_or(0)))
            .await?;
        let key = KeyRef::version(key, public.key_version);
        Ok(Self {
            client,
            key: if public.prehash.is_some() {
                key.prehashed()
            } else {
                key
            },
            prehash: public.prehash,
        })
    }

    pub async fn sign(&self, input: Input) -> Result<Signed, Failure> {
        let input = input
            .into_input_for(&self.client, self.prehash.as_deref())
            .await?;
        Ok(self.client.sign(self.key.clone(), input).await?)
    }
}
