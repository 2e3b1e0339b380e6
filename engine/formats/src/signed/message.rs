//! Verifying a signed message, whatever its format.

use std::fmt;

use picnic_algorithms::{Prehash, PublicKey, decode_text};
use picnic_x509::{Certificate, Policy, Purpose, SubjectKey, Valid};

use super::error::{ensure, error};
use super::{Content, Result, cms, jose};

/// Room for a chain of the largest certificates in PEM, and for a JWS of the largest payload.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// Several chains. Each may have to be tried on a path.
pub(super) const MAX_CERTIFICATES: usize = 64;

/// A container for signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// RFC 5652.
    Cms,
    /// RFC 7515.
    Jws,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cms => "CMS",
            Self::Jws => "JWS",
        })
    }
}

/// One signature of a message.
pub(super) trait Signature {
    /// What the other methods will ask of the file.
    fn needs(&self) -> Needs;
    /// Whether the message says that this is the signer's certificate.
    fn names(&self, certificate: &Certificate) -> bool;
    /// Whether it is a bare signature of the file, which may have been made for something else.
    fn is_bare(&self) -> bool;
    /// Fails unless `key` made it. It may cover only a claim about the file.
    fn verify(&self, content: &Content, key: &SubjectKey) -> Result<()>;
    /// Fails unless what was signed is true of the file.
    fn check_content(&self, content: &Content) -> Result<()>;
}

/// What a signature must know of the file.
pub(super) enum Needs {
    Digest(picnic_x509::Digest),
    Whole { most_bytes: usize },
}

/// A CMS or JWS message that is well formed. Nothing else about it has been checked.
pub struct Message {
    pub(super) format: Format,
    pub(super) certificates: Vec<Certificate>,
    /// At least one.
    pub(super) signatures: Vec<Box<dyn Signature>>,
}

impl Message {
    /// Reads CMS in DER, BER, PEM or S/MIME form, or a compact JWS. Returns `None` for anything
    /// else, such as a bare signature.
    ///
    /// # Errors
    /// Fails if the file starts as such a message, but is damaged, unsigned or over a limit.
    pub fn read(file: &[u8]) -> Result<Option<Self>> {
        ensure!(
            file.len() <= MAX_MESSAGE_BYTES,
            "the signature is not valid: it is over {MAX_MESSAGE_BYTES} bytes; have a large file \
             signed as detached CMS"
        );
        ensure!(
            !file.is_empty(),
            "the signature is not valid: its file is empty"
        );
        match cms::unwrap(file)? {
            Some(ber) => cms::read(&ber).map(Some),
            None => jose::read(&decode_text(file)),
        }
    }

    /// Its format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The certificates that came with it.
    pub fn certificates(&self) -> &[Certificate] {
        &self.certificates
    }

    /// Returns where to put the file, before verifying this message.
    pub fn content(&self) -> Content {
        let (mut digests, mut most_held) = (Vec::new(), None);
        for signature in &self.signatures {
            match signature.needs() {
                Needs::Digest(digest) => digests.push(digest),
                Needs::Whole { most_bytes } => most_held = Some(most_bytes),
            }
        }
        Content::new(digests.into_iter(), most_held)
    }

    /// Returns the place of a key that has signed the file. Certificates play no part.
    ///
    /// # Errors
    /// Fails if none has.
    pub fn verify_with_keys(&self, content: &Content, keys: &[SubjectKey]) -> Result<usize> {
        let mut failure = error!("there is no key to verify with");
        for (place, key) in keys.iter().enumerate() {
            for signature in &self.signatures {
                match signature.verify(content, key) {
                    Ok(()) => return signature.check_content(content).map(|()| place),
                    // That of a key of the right algorithm says the most.
                    Err(error) if failure != wrong_signature() => failure = error,
                    Err(_) => (),
                }
            }
        }
        Err(failure)
    }

    /// Returns the path of each signer. The policy's intermediates must include the message's
    /// [certificates](Self::certificates). If it has no purpose, any of those for signing files does.
    ///
    /// # Errors
    /// Fails unless every signature is valid for the file, and every signer passes the policy.
    pub fn verify_with_policy<'a>(
        &self,
        content: &Content,
        policy: &Policy<'a>,
    ) -> Result<Vec<Valid<'a>>> {
        ensure!(
            self.format == Format::Cms || !self.certificates.is_empty(),
            "the JWS has no certificate; have it signed with --cert, or verify with --public-key"
        );
        let verify = |signature: &dyn Signature| {
            let mut known = policy.intermediates.iter().chain(policy.roots);
            let signer = known.find(|one| signature.names(one)).ok_or_else(|| {
                error!(
                    "the signer's certificate is not in the message, or has been changed; pass it \
                     with --chain, or verify with --public-key"
                )
            })?;
            // Anyone could put the signature of a certificate or a CRL into such a message.
            ensure!(
                !(signature.is_bare() && signer.extensions.is_ca()),
                "the signer is a CA, whose signature of a file must have signed attributes"
            );
            signature.verify(content, &signer.key)?;
            signature.check_content(content)?;
            verify_path(signer, policy)
        };
        self.signatures.iter().map(|one| verify(&**one)).collect()
    }
}

pub(super) fn wrong_signature() -> super::Error {
    error!("the signature is not valid for this key; it or what it covers has been changed")
}

fn verify_path<'a>(signer: &'a Certificate, policy: &Policy<'a>) -> Result<Valid<'a>> {
    if policy.purpose.is_some() {
        check_key_usage(signer)?;
        return policy.verify(signer).map_err(super::Error::of_path);
    }
    // One purpose must hold along the whole path.
    let mut results = check_file_signer(signer)?.into_iter().map(|purpose| {
        let policy = Policy {
            purpose: Some(purpose),
            name: policy.name.clone(),
            ..*policy
        };
        policy.verify(signer)
    });
    let first = results.next().expect("there is a purpose");
    first
        .or_else(|error| results.find_map(Result::ok).ok_or(error))
        .map_err(super::Error::of_path)
}

/// Returns the purposes for which a certificate may sign a file.
///
/// # Errors
/// Fails if there is none.
pub fn check_file_signer(certificate: &Certificate) -> Result<Vec<Purpose>> {
    check_key_usage(certificate)?;
    let allowed = certificate.extensions.purposes.as_deref();
    let purposes = Purpose::FILE_SIGNING.into_iter();
    let purposes: Vec<_> = purposes.filter(|one| one.is_within(allowed)).collect();
    ensure!(
        !purposes.is_empty(),
        "the extended key usage of {} does not allow code-signing, or another purpose for files",
        certificate.label()
    );
    Ok(purposes)
}

fn check_key_usage(certificate: &Certificate) -> Result<()> {
    let usage = certificate.extensions.usage;
    ensure!(
        usage.is_none_or(|usage| usage.allows_signing()),
        "the key usage of {} does not let it sign files",
        certificate.label()
    );
    Ok(())
}

/// Reads the certificates that a message carries.
pub(super) fn read_certificates(
    all: impl ExactSizeIterator<Item = Result<Vec<u8>>>,
) -> Result<Vec<Certificate>> {
    ensure!(
        all.len() <= MAX_CERTIFICATES,
        "the message has over {MAX_CERTIFICATES} certificates"
    );
    let read = |der| {
        Certificate::from_der(der)
            .map_err(|cause| error!("a certificate in the message cannot be read: {cause}"))
    };
    all.map(|der| read(der?)).collect()
}

/// Returns the certificate of `key` and then its issuers in order, but not their root: a verifier
/// has its own copy of that, and would never look at this one.
pub(super) fn chain_to_send(
    key: &PublicKey,
    prehash: Option<Prehash>,
    mut given: Vec<Certificate>,
) -> Result<Vec<Certificate>> {
    let own = given
        .iter()
        .enumerate()
        .filter(|(_, one)| one.key.is_for(key));
    let (place, _) = own.max_by_key(|(_, one)| one.not_after).ok_or_else(|| {
        error!(
            "no certificate is for this version of the key; pass the right one, or choose its \
             version with --key-version"
        )
    })?;
    let mut chain = vec![given.remove(place)];
    let hash = prehash.unwrap_or(Prehash::usual_for(key.algorithm()));
    ensure!(
        chain[0].key.only_hash().is_none_or(|only| only == hash),
        "the certificate limits its key to another hash than {hash}; have another issued"
    );
    while let Some(last) = chain.last().filter(|last| !last.is_root())
        && let Some(place) =
            (given.iter()).position(|one| last.names_as_issuer(one) && !one.is_root())
    {
        ensure!(
            chain.len() < picnic_x509::MAX_CHAIN,
            "the chain has over {} certificates",
            picnic_x509::MAX_CHAIN
        );
        chain.push(given.remove(place));
    }
    Ok(chain)
}
