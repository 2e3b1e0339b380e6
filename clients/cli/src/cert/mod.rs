//! `picnic cert`, which needs no server, and `picnic key csr`.

mod show;

use jiff::Timestamp;
use picnic_algorithms::{Prehash, PublicKey};
use picnic_client::{Client, KeyRef};
use picnic_x509::{Certificate, Crl, Extensions, Kind, Policy, Request, SignatureAlgorithm};
use serde_json::json;

use crate::arguments::{CertCommand, CertVerifyArguments, CsrArguments};
use crate::failure::{Failure, Status};
use crate::output::table;
use crate::{Context, x509};

pub fn run(context: &Context, command: CertCommand) -> Result<(), Failure> {
    match command {
        CertCommand::Show { file } => show::run(context, &file),
        CertCommand::Verify(arguments) => verify(context, arguments),
    }
}

fn verify(context: &Context, arguments: CertVerifyArguments) -> Result<(), Failure> {
    let CertVerifyArguments {
        file,
        ca,
        chain,
        crl,
        all_crls,
        name,
        purpose,
        at,
    } = arguments;
    let given = x509::read_all(
        &[vec![file], chain].concat(),
        Kind::Certificate,
        Certificate::read,
    )?;
    let policy = Policy {
        roots: &x509::read_all(&ca, Kind::Certificate, Certificate::read)?,
        intermediates: &given[1..],
        crls: &x509::read_all(&crl, Kind::Crl, Crl::read)?,
        requires_every_crl: all_crls,
        at: at
            .and_then(|at| at.try_into().ok())
            .unwrap_or_else(Timestamp::now),
        name,
        purpose,
    };
    let valid = policy
        .verify(&given[0])
        .map_err(|error| Failure::new(Status::InvalidSignature, error.to_string()))?;
    let last = valid.path.len() - 1;
    let rows = valid
        .path
        .iter()
        .enumerate()
        .map(|(place, (certificate, is_vouched))| {
            let standing = match is_vouched {
                _ if place == last => "trusted",
                true => "not revoked",
                false => "revocation not checked",
            };
            let name = certificate
                .extensions
                .names
                .first()
                .filter(|_| certificate.subject.is_empty());
            [
                String::new(),
                name.map_or_else(|| certificate.subject.to_string(), ToString::to_string),
                standing.to_owned(),
            ]
        });
    let path = valid.path.iter().map(|(certificate, is_vouched)| {
        json!({ "subject": certificate.subject.to_string(), "serial": certificate.serial.to_string(), "revocation_checked": is_vouched })
    });
    let json = json!({ "valid": true, "path": path.collect::<Vec<_>>() });
    context
        .output
        .result(&format!("valid certificate\n{}", table(rows)), &json)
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
    let public = client
        .public_key(KeyRef::version(&name, key_version.unwrap_or(0)))
        .await?;
    let unknown = |error: &dyn std::fmt::Display| {
        Failure::bad_input(format!("cannot use the key ({error}); upgrade picnic"))
    };
    let key = PublicKey::from_der(&public.der).map_err(|error| unknown(&error))?;
    let prehash = public
        .prehash
        .map(|name| name.parse::<Prehash>())
        .transpose()
        .map_err(|error| unknown(&error))?;

    let failed = |error| x509::failure("cannot make the request", error);
    let extensions = Extensions {
        names: san,
        ..Extensions::default()
    };
    let algorithm = SignatureAlgorithm::of(&key, prehash).map_err(failed)?;
    let unsigned = Request::build(
        &subject.unwrap_or_default(),
        &(&key).into(),
        &extensions,
        algorithm,
    )
    .map_err(failed)?;
    let signer = KeyRef::version(&name, public.key_version);
    let signed = match prehash {
        None => client.sign(signer, unsigned.body.clone()).await?,
        Some(prehash) => {
            let mut hasher = prehash.hasher();
            hasher.update(&unsigned.body);
            client.sign(signer.prehashed(), hasher.finish()).await?
        }
    };
    let json = json!({ "key": name, "key_version": signed.key_version });
    destination.write(
        context,
        Kind::Request,
        &[unsigned.signed(&signed.signature).map_err(failed)?],
        json,
    )
}
