//! The ML-DSA-65 key that signs checkpoints.

use std::io;

use anyhow::{Context, Result};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{KeyPair, ML_DSA_65, ML_DSA_65_SIGNING, ParsedPublicKey, PqdsaKeyPair};
use picnic_store::{Draft, Record, RecordKind, Records, Secret, StoreError};
use serde::{Deserialize, Serialize};

const DOMAIN: &[u8] = b"picnicd audit checkpoint 1\n";
const NAME: &str = "checkpoints";

/// Its record's secret is the key's seed.
#[derive(Serialize, Deserialize)]
struct Stored {
    public_key_pem: String,
}

impl Record for Stored {
    const KIND: RecordKind = RecordKind::AuditKey;
}

/// The private key that signs checkpoints.
pub struct AuditKey(PqdsaKeyPair);

impl AuditKey {
    /// Generates the key, and puts it in a new store.
    ///
    /// # Errors
    /// Fails if the random source does.
    pub fn create(draft: &mut Draft) -> Result<()> {
        let seed = Secret::generate()?;
        let pair = PqdsaKeyPair::from_seed(&ML_DSA_65_SIGNING, seed.bytes())?;
        let block = pem::Pem::new("PUBLIC KEY", pair.public_key().as_der()?.as_ref());
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        let stored = Stored {
            public_key_pem: pem::encode_config(&block, config),
        };
        Ok(draft.put_with_secret(NAME, &stored, Some(seed.bytes()))?)
    }

    /// Reads the key from the store.
    ///
    /// # Errors
    /// Fails if the store is sealed or damaged.
    pub fn load(records: &Records) -> Result<Self, StoreError> {
        let pair = PqdsaKeyPair::from_seed(&ML_DSA_65_SIGNING, &records.secret::<Stored>(NAME)?);
        pair.map(Self)
            .map_err(|_| StoreError::in_record(&Stored::path(NAME), "is malformed"))
    }

    /// Returns the public key, in PEM.
    ///
    /// # Errors
    /// Fails if its record is missing or malformed.
    pub fn public_pem(records: &Records) -> Result<String, StoreError> {
        Ok(records.require::<Stored>(NAME)?.public_key_pem)
    }

    pub(crate) fn sign(&self, hash: &[u8; 32]) -> io::Result<Vec<u8>> {
        let mut signature = vec![0; ML_DSA_65_SIGNING.signature_len()];
        self.0
            .sign(&[DOMAIN, hash].concat(), &mut signature)
            .map_err(io::Error::other)?;
        Ok(signature)
    }
}

/// The public key that verifies checkpoints.
pub struct AuditPublicKey(ParsedPublicKey);

impl AuditPublicKey {
    /// Reads PEM or DER.
    ///
    /// # Errors
    /// Fails unless the file holds an ML-DSA-65 public key.
    pub fn decode(file: &[u8]) -> Result<Self> {
        let der = picnic_algorithms::pem_contents(file, "PUBLIC KEY")?;
        ParsedPublicKey::new(&ML_DSA_65, &*der)
            .map(Self)
            .ok()
            .context("it is not an ML-DSA-65 public key")
    }

    pub(crate) fn verifies(&self, hash: &[u8; 32], signature: &[u8]) -> bool {
        self.0
            .verify_sig(&[DOMAIN, hash].concat(), signature)
            .is_ok()
    }
}
