//! Verifying a signature that has no container.

use bytes::Bytes;
use picnic_algorithms::{Algorithm, Engine, Prehash, PublicKey};
use picnic_client::{KeyRef, Signatory};
use picnic_x509::{ecdsa_from_der, ecdsa_to_der};

use super::key_file::KeyFile;
use crate::Context;
use crate::arguments::VerifyArguments;
use crate::failure::Failure;
use crate::files::Input;

/// A message is held in memory. This is the most that a server can be set to sign.
const MAX_OFFLINE_MESSAGE: usize = 1 << 30;
/// Several times the longest signature. A longer file is cut just past it, and stays invalid.
pub const MAX_SIGNATURE: usize = 512 << 10;

pub fn offline(
    arguments: &VerifyArguments,
    KeyFile { keys, prehash }: KeyFile,
    message: Input,
    signature: &[u8],
) -> Result<Algorithm, Failure> {
    let prehash = prehash.or(keys[0].1);
    let message = match prehash {
        Some(prehash) => message.into_digest(prehash)?,
        None => message.into_message(
            MAX_OFFLINE_MESSAGE,
            "if the key signs digests, pass --prehash",
        )?,
    };
    let verifies = |key: &&PublicKey| {
        let signature = in_usual_form(key.algorithm(), signature.to_vec());
        let key = match prehash {
            Some(_) => (*key).clone().prehashed(),
            None => (*key).clone(),
        };
        Engine::best().verify(&key, &message, &signature)
    };
    let mut suited = keys
        .iter()
        .filter_map(|(key, hash)| (hash.is_none() || *hash == prehash).then_some(key));
    if let Some(key) = suited.find(verifies) {
        return Ok(key.algorithm());
    }
    let algorithm = keys[0].0.algorithm();
    let hint = if algorithm.is_insecure() && arguments.algorithm.is_none() {
        format!("; the key was read as {algorithm}, which --algorithm overrides")
    } else if algorithm.rsa_padding().is_some() {
        let hash = prehash.unwrap_or(Prehash::usual_for(algorithm));
        format!(
            "; it was checked with {hash}, which --prehash changes, and a PSS salt must be as long \
             as the digest"
        )
    } else if prehash.is_none() {
        "; if the key signs digests, pass --prehash".to_owned()
    } else {
        String::new()
    };
    Err(Failure::invalid_signature(format!(
        "the signature is not valid for this key and message{hint}"
    )))
}

pub async fn remote(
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

pub fn text_hint(signature: &[u8]) -> &'static str {
    let is_text =
        !signature.is_empty() && str::from_utf8(signature).is_ok_and(|text| !text.contains('\0'));
    if is_text {
        "; the signature file is text, so decode it if it is base64 or hex"
    } else {
        ""
    }
}
