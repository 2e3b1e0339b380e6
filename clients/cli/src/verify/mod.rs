//! `picnic verify`

use std::path::Path;

use bytes::Bytes;
use picnic_algorithms::{Algorithm, Engine, MAX_KEY_FILE_BYTES, PublicKey};
use picnic_client::{KeyRef, Signatory};
use picnic_x509::{Certificate, Kind, Request, SubjectKey, ecdsa_from_der, ecdsa_to_der};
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
        Some(path) => offline(&arguments, path, message, signature)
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
    signature: Vec<u8>,
) -> Result<Algorithm, Failure> {
    let mut file = Input::open(path)?;
    let key = read_public_key(file.read_past(MAX_KEY_FILE_BYTES)?, arguments.algorithm).map_err(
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
    if Engine::best().verify(&key, &message, &in_usual_form(algorithm, signature)) {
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
    let input = Bytes::from(
        message
            .into_input_for(&client, key.prehash.as_deref())
            .await?,
    );
    let signature = Bytes::from(match key.algorithm.parse() {
        Ok(algorithm) => in_usual_form(algorithm, signature),
        Err(_) => signature,
    });
    let version = KeyRef::version(name, arguments.key_version.unwrap_or(0));
    let signer = Signatory::from(match key.prehash {
        Some(_) => version.prehashed(),
        None => version,
    })
    .algorithm(arguments.algorithm.map_or("", Algorithm::name))
    .allow_insecure(arguments.allow_insecure);
    // A bare signature does not say which version made it.
    let signer = match arguments.key_version {
        Some(_) => signer,
        None => signer.any_version(),
    };
    let verified = client.verify(signer, input, signature).await?;
    Ok((verified.algorithm, verified.key_version))
}

/// Reads a public key, or else takes it from a certificate or a request, whose own signature and
/// dates are not checked.
fn read_public_key(
    file: &[u8],
    algorithm: Option<Algorithm>,
) -> Result<PublicKey, Box<dyn std::error::Error>> {
    let not_a_key = match PublicKey::decode(file, algorithm) {
        Ok(key) => return Ok(key),
        Err(error) => error,
    };
    let objects = Kind::read_any(file).unwrap_or_default();
    let has = |wanted| objects.iter().any(|(kind, _)| *kind == wanted);
    let key = if has(Kind::Certificate) {
        leaf_key(&Certificate::read(file)?)
            .ok_or("it holds certificates for several keys; keep only the signer's")?
    } else if has(Kind::Request) {
        Request::read(file)?.key.clone()
    } else {
        return Err(not_a_key.into());
    };
    Ok(PublicKey::decode(&key.der(), algorithm)?)
}

/// Returns the one key that has certified no other among these, so a chain can be in any order.
fn leaf_key(certificates: &[Certificate]) -> Option<SubjectKey> {
    let is_issuer = |issuer: &Certificate| {
        certificates
            .iter()
            .any(|other| other.key != issuer.key && other.names_as_issuer(issuer))
    };
    let mut leaves = certificates.iter().filter(|one| !is_issuer(one));
    let key = &leaves.next()?.key;
    leaves.all(|leaf| leaf.key == *key).then(|| key.clone())
}

/// Turns an ECDSA signature of the form `r ‖ s` into DER, and leaves any other as it is.
fn in_usual_form(algorithm: Algorithm, signature: Vec<u8>) -> Vec<u8> {
    let scalar_bytes = algorithm.private_key_bytes();
    let is_two_scalars = matches!(algorithm, Algorithm::EcdsaP256 | Algorithm::EcdsaP384)
        && signature.len() == 2 * scalar_bytes
        && ecdsa_from_der(&signature, scalar_bytes).is_none();
    if is_two_scalars && let Some(der) = ecdsa_to_der(&signature) {
        return der;
    }
    signature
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
