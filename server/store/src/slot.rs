//! Slots: each holds the master key, wrapped to a key pair that one secret gives.
//!
//! Wrapping to a public key lets the master key be rotated without the shares or the token at hand.
//! HPKE's pre-shared key stops an outsider from wrapping a master key of their own.

use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::XWing;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, PskBundle, Serializable};
use jiff::Timestamp;
use picnic_simd::Cpu;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::error::StoreError;
use crate::master_key::{MasterKey, Secret};
use crate::record::{Record, RecordKind};

const INFO: &[u8] = b"picnicd v1 slot";

/// One copy of the master key, which one secret opens. Its record's secret is the pre-shared key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Slot {
    /// Where the secret that opens it is kept.
    #[serde(flatten)]
    pub kind: SlotKind,
    /// When it was added.
    pub created: Timestamp,
    #[serde(with = "hex")]
    public_key: Vec<u8>,
    #[serde(with = "hex")]
    encapsulated: Vec<u8>,
    #[serde(with = "hex")]
    master_key: Vec<u8>,
}

impl Record for Slot {
    const KIND: RecordKind = RecordKind::Slot;
}

/// Where a slot's secret is kept.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum SlotKind {
    /// In a file on the host.
    KeyFile,
    /// Split among people, as Shamir shares.
    Shares {
        /// How many shares open the slot.
        threshold: u8,
        /// The SHA-256 of each share, so that a wrong one is named at once.
        digests: Vec<String>,
    },
    /// Encrypted under a key on a PKCS#11 token.
    Token {
        /// The label of the token's key.
        key_label: String,
        /// The nonce or the IV, and then the encrypted secret.
        #[serde(with = "hex")]
        sealed_secret: Vec<u8>,
    },
}

impl Slot {
    /// A slot that `secret` opens, and its pre-shared key.
    pub(crate) fn new(
        kind: SlotKind,
        secret: &Secret,
        master: &MasterKey,
        created: Timestamp,
    ) -> Result<(Self, Secret), StoreError> {
        let ((_, public), shared) = Cpu::scrubbed(|| keys(secret));
        let public_key = public.to_bytes().to_vec();
        let mut slot = Self {
            kind,
            created,
            public_key,
            encapsulated: Vec::new(),
            master_key: Vec::new(),
        };
        slot.wrap(master, &shared)?;
        Ok((slot, shared))
    }

    /// Returns the short name that commands use for the slot.
    pub fn id(&self) -> String {
        hex::encode(&Sha256::digest(&self.public_key)[..4])
    }

    pub(crate) fn wrap(&mut self, master: &MasterKey, shared: &Secret) -> Result<(), StoreError> {
        let sealed = Cpu::scrubbed(|| {
            let mode = OpModeS::Psk(PskBundle::new(shared.bytes(), INFO)?);
            let public = Deserializable::from_bytes(&self.public_key)?;
            hpke::single_shot_seal::<ChaCha20Poly1305, HkdfSha256, XWing>(
                &mode,
                &public,
                INFO,
                master.secret.bytes(),
                &[],
            )
        });
        let (encapsulated, master_key) = sealed.map_err(|_| self.damaged())?;
        self.encapsulated = encapsulated.to_bytes().to_vec();
        self.master_key = master_key;
        Ok(())
    }

    /// Returns the slot that `secret` belongs to, and the master key in it.
    ///
    /// # Errors
    /// Fails if the secret opens no slot, or its slot is damaged.
    pub fn open<'a>(
        slots: &'a [Self],
        secret: &Secret,
    ) -> Result<(&'a Self, MasterKey), StoreError> {
        Cpu::scrubbed(|| {
            let ((private, public), shared) = keys(secret);
            let slot = slots
                .iter()
                .find(|slot| slot.public_key == public.to_bytes()[..]);
            let slot = slot.ok_or(StoreError::WrongSecret)?;
            let open = || {
                let mode = OpModeR::Psk(PskBundle::new(shared.bytes(), INFO)?);
                let encapsulated = Deserializable::from_bytes(&slot.encapsulated)?;
                hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, XWing>(
                    &mode,
                    &private,
                    &encapsulated,
                    INFO,
                    &slot.master_key,
                    &[],
                )
            };
            let master = open()
                .ok()
                .and_then(|bytes| Secret::from_bytes(&Zeroizing::new(bytes)));
            Ok((slot, MasterKey::new(master.ok_or_else(|| slot.damaged())?)))
        })
    }

    fn damaged(&self) -> StoreError {
        StoreError::in_record(&Self::path(&self.id()), "fails authentication")
    }
}

fn keys(
    secret: &Secret,
) -> (
    (<XWing as Kem>::PrivateKey, <XWing as Kem>::PublicKey),
    Secret,
) {
    let pair = XWing::derive_keypair(secret.derive("picnicd v1 slot key pair").bytes());
    (pair, secret.derive("picnicd v1 slot pre-shared key"))
}
