//! `picnic cert`, which needs no server, and `picnic key csr`.

mod show;

use picnic_client::Client;
use picnic_x509::{Certificate, Error, Extensions, Kind, Request, SignatureAlgorithm};
use serde_json::json;

use crate::arguments::{CertCommand, CertVerifyArguments, CsrArguments};
use crate::failure::Failure;
use crate::remote_key::RemoteKey;
use crate::trust::{Trust, describe_path};
use crate::{Context, x509};

pub fn run(context: &Context, command: CertCommand) -> Result<(), Failure> {
    match command {
        CertCommand::Show { file } => show::run(context, &file),
        CertCommand::Verify(arguments) => verify(context, *arguments),
    }
}

fn verify(context: &Context, arguments: CertVerifyArguments) -> Result<(), Failure> {
    let mut given = x509::read(&arguments.file, Kind::Certificate, Certificate::read)?;
    let certificate = given.remove(0);
    let trust = Trust::read(&arguments.ca, &arguments.checks, given)?;
    let valid = (trust.policy().verify(&certificate)).map_err(|error| match error {
        Error::Unsupported(_) => {
            x509::failure("cannot tell whether the certificate is valid", error)
        }
        _ => Failure::invalid_signature(error),
    })?;
    let (text, path) = describe_path(&valid);
    let json = json!({ "valid": true, "path": path });
    context
        .output
        .result(&format!("valid certificate\n{text}"), &json)
}

pub async fn request(
    context: &Context,
    client: &Client,
    arguments: CsrArguments,
) -> Result<(), Failure> {
    let CsrArguments {
        name,
        key_version,
        subject,
        san,
        destination,
    } = arguments;
    destination.check(context, None)?;
    let key = RemoteKey::fetch(client, &name, key_version).await?;
    let (public, prehash) = (key.public_key()?, key.prehash()?);
    let failed = |error| x509::failure("cannot make the request", error);
    let extensions = Extensions {
        names: san,
        ..Extensions::default()
    };
    let algorithm = SignatureAlgorithm::of(&public, prehash).map_err(failed)?;
    let unsigned = Request::build(
        &subject.unwrap_or_default(),
        &(&public).into(),
        &extensions,
        algorithm,
    )
    .map_err(failed)?;
    let signed = key.sign_bytes(&unsigned.body).await?;
    let json = json!({ "key": name, "key_version": signed.key_version });
    destination.write(
        context,
        Kind::Request,
        &[unsigned.signed(&signed.signature).map_err(failed)?],
        json,
    )
}
