//! A slot's secret under an AES-256-GCM key that never leaves a PKCS#11 token.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use cryptoki::context::{CInitializeArgs, CInitializeFlags, Pkcs11};
use cryptoki::mechanism::Mechanism;
use cryptoki::mechanism::aead::GcmParams;
use cryptoki::object::{Attribute, ObjectClass};
use cryptoki::session::{Session, UserType};
use cryptoki::types::AuthPin;
use zeroize::Zeroizing;

use crate::directory;
use crate::master_key::Secret;
use crate::slot::{Slot, SlotKind};

const NONCE_BYTES: usize = 12;

/// A PKCS#11 token, and how to log in to it.
#[derive(Clone)]
pub struct Token {
    /// The vendor's library.
    pub module: PathBuf,
    /// The token's label.
    pub label: String,
    /// A file with the user PIN.
    pub pin_file: PathBuf,
}

impl Token {
    /// Generates a key on the token, and returns a slot that holds `secret` under that key.
    ///
    /// # Errors
    /// Fails if the module does not load, or the token is absent or refuses.
    pub fn keep(&self, secret: &Secret) -> Result<SlotKind> {
        let key_label = format!("picnicd-seal-{:016x}", getrandom::u64()?);
        self.with_session(|session| {
            let template = [
                Attribute::Label(key_label.clone().into()),
                Attribute::ValueLen(32.into()),
                Attribute::Token(true),
                Attribute::Private(true),
                Attribute::Sensitive(true),
                Attribute::Extractable(false),
                Attribute::Encrypt(true),
                Attribute::Decrypt(true),
            ];
            let key = session.generate_key(&Mechanism::AesKeyGen, &template)?;
            let mut nonce = [0; NONCE_BYTES];
            getrandom::fill(&mut nonce)?;
            let ciphertext = session.encrypt(&gcm(&mut nonce)?, key, secret.bytes())?;
            // Read after the call, since some tokens choose the nonce themselves.
            Ok(SlotKind::Token {
                key_label,
                sealed_secret: [&nonce[..], &ciphertext].concat(),
            })
        })
    }

    /// Returns the secret of the first of `slots` whose key is on this token.
    ///
    /// # Errors
    /// Fails if the token cannot be used, or holds the key of no slot.
    pub fn open(&self, slots: &[Slot]) -> Result<Secret> {
        self.with_session(|session| {
            for slot in slots {
                let SlotKind::Token {
                    key_label,
                    sealed_secret,
                } = &slot.kind
                else {
                    continue;
                };
                let template = [
                    Attribute::Class(ObjectClass::SECRET_KEY),
                    Attribute::Label(key_label.clone().into()),
                ];
                let Some(&key) = session.find_objects(&template)?.first() else {
                    continue;
                };
                let damaged = || format!("slot {} is damaged", slot.id());
                let (&(mut nonce), ciphertext) = sealed_secret
                    .split_first_chunk::<NONCE_BYTES>()
                    .with_context(damaged)?;
                let secret = Zeroizing::new(
                    session
                        .decrypt(&gcm(&mut nonce)?, key, ciphertext)
                        .with_context(damaged)?,
                );
                return Secret::from_bytes(&secret).with_context(damaged);
            }
            bail!("it holds the key of no slot; check the token, or run `picnicd seal add-token`")
        })
    }

    fn with_session<T>(&self, work: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        // A module is initialized and finalized for the whole process.
        static MODULE_LOCK: Mutex<()> = Mutex::new(());
        let _lock = MODULE_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        let Self {
            module,
            label,
            pin_file,
        } = self;
        let pin = directory::read_text(pin_file)?;
        let library = Pkcs11::new(module)
            .and_then(|library| {
                library
                    .initialize(CInitializeArgs::new(CInitializeFlags::OS_LOCKING_OK))
                    .map(|()| library)
            })
            .with_context(|| format!("cannot load the PKCS#11 module {}", module.display()))?;
        let run = || {
            let mut slots = library.get_slots_with_token()?.into_iter();
            let slot = slots.find(|&slot| {
                library
                    .get_token_info(slot)
                    .is_ok_and(|token| token.label() == label)
            });
            let session = library.open_rw_session(
                slot.context("no token has this label; check --seal-token-label")?,
            )?;
            let pin = AuthPin::from(pin.trim_end_matches(['\r', '\n']));
            session
                .login(UserType::User, Some(&pin))
                .context("it refused the login; check the PIN in --seal-token-pin-file")?;
            work(&session)
        };
        let result = run().with_context(|| format!("cannot use the token {label:?}"));
        drop(library.finalize());
        result
    }
}

fn gcm(nonce: &mut [u8]) -> Result<Mechanism<'_>> {
    Ok(Mechanism::AesGcm(GcmParams::new(
        nonce,
        b"picnicd v1 token slot",
        128.into(),
    )?))
}
