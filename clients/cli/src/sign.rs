//! `picnic sign`

use jiff::Timestamp;
use picnic_client::{Client, Signed};
use picnic_formats::signed::{CmsSigner, JwsSigner, check_file_signer};
use picnic_x509::{Certificate, Kind};
use serde_json::json;

use crate::arguments::{SignArguments, SignatureFormat};
use crate::failure::Failure;
use crate::files::{Input, require_one_standard_input, would_overwrite};
use crate::output::base64;
use crate::remote_key::RemoteKey;
use crate::secrets::check_writable;
use crate::{Context, sign_many, x509};

pub async fn run(context: &Context, arguments: SignArguments) -> Result<(), Failure> {
    let SignArguments {
        files,
        key,
        out,
        suffix,
        out_dir,
        format,
        cert,
        ..
    } = &arguments;
    require_one_standard_input(files.iter().take(1).chain(cert))?;
    let ([file], None, None) = (&files[..], suffix, out_dir) else {
        return sign_many::run(context, &arguments).await;
    };
    if !matches!(format, SignatureFormat::Jws) {
        context.output.check_binary_destination(out.as_deref())?;
    }
    if out.as_ref().is_some_and(|out| would_overwrite(file, out)) {
        return Err(Failure::bad_input(
            "--out is the file being signed, which would be lost; choose another name",
        ));
    }
    if (out.as_ref()).is_some_and(|out| cert.iter().any(|chain| would_overwrite(chain, out))) {
        return Err(Failure::bad_input(
            "--out is the file of --cert, which would be lost; choose another name",
        ));
    }
    out.as_deref().map_or(Ok(()), check_writable)?;
    let input = Input::open(file)?;
    let signed = Signer::new(context, &context.client()?, &arguments)
        .await?
        .sign(input)
        .await?;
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

/// One version of a key, and the form of its signatures.
pub struct Signer {
    key: RemoteKey,
    container: Container,
}

enum Container {
    None,
    Cms(CmsSigner),
    Jws(JwsSigner),
}

impl Signer {
    pub async fn new(
        context: &Context,
        client: &Client,
        arguments: &SignArguments,
    ) -> Result<Self, Failure> {
        let mut chain = x509::read_all(&arguments.cert, Kind::Certificate, Certificate::read)?;
        let key = RemoteKey::fetch(client, &arguments.key, arguments.key_version).await?;
        let container = match arguments.format {
            SignatureFormat::Raw if chain.is_empty() => Container::None,
            SignatureFormat::Raw => {
                return Err(Failure::bad_input(
                    "a bare signature has no place for --cert; add --format cms",
                ));
            }
            SignatureFormat::Cms => {
                if chain.is_empty() {
                    chain = key.certificates().await?;
                }
                let signer = CmsSigner::new(&key.public_key()?, key.prehash()?, chain)?;
                warn_if_unfit(context, signer.certificate());
                Container::Cms(signer)
            }
            SignatureFormat::Jws => {
                Container::Jws(JwsSigner::new(&key.public_key()?, key.prehash()?, chain)?)
            }
        };
        Ok(Self { key, container })
    }

    /// Returns the same signer, with another client for its calls.
    pub fn through(self, client: Client) -> Self {
        Self {
            key: self.key.through(client),
            ..self
        }
    }

    /// The reply's signature is the whole container.
    pub async fn sign(&self, input: Input) -> Result<Signed, Failure> {
        match &self.container {
            Container::None => self.key.sign_file(input).await,
            Container::Cms(signer) => {
                let unsigned = signer.begin(&input.into_digest_aside(signer.digest()).await?)?;
                let mut signed = self.key.sign_bytes(&unsigned.body).await?;
                signed.signature = unsigned.signed(&signed.signature)?;
                Ok(signed)
            }
            Container::Jws(signer) => {
                let limit = self.key.max_message_bytes().await?;
                let limit = signer.max_payload_bytes(limit);
                let unsigned = signer.begin(&input.into_message(limit, "use --format cms")?);
                let mut signed = self.key.sign_bytes(unsigned.body.as_bytes()).await?;
                signed.signature = unsigned.signed(&signed.signature)?.into();
                Ok(signed)
            }
        }
    }
}

/// Another verifier may have other rules, so this stops nothing.
fn warn_if_unfit(context: &Context, certificate: &Certificate) {
    let problem = match check_file_signer(certificate) {
        Err(error) => error.to_string(),
        Ok(_) if certificate.not_after < Timestamp::now() => {
            format!(
                "{} expired at {}",
                certificate.label(),
                certificate.not_after
            )
        }
        Ok(_) => return,
    };
    let warning = format!("`picnic verify --ca` will refuse this signature: {problem}");
    context.output.warn(&warning);
}
