//! A slot's secret under an AES-256 key that never leaves a PKCS#11 token.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use cryptoki::context::{CInitializeArgs, CInitializeFlags, Pkcs11};
use cryptoki::mechanism::aead::GcmParams;
use cryptoki::mechanism::{Mechanism, MechanismType};
use cryptoki::object::{Attribute, ObjectClass, ObjectHandle};
use cryptoki::session::{Session, UserType};
use cryptoki::types::AuthPin;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::directory;
use crate::master_key::Secret;
use crate::slot::{Slot, SlotKind};

const NONCE_BYTES: usize = 12;
const IV_BYTES: usize = 16;
/// Tells CBC from GCM, whose nonce and tag make 60 bytes. The first release would drop a field for
/// that when it rotates the master key.
const CBC_BYTES: usize = IV_BYTES + 32;
/// The label of a key that was made with the vendor's tools.
const READY_MADE_KEY: &str = "picnicd-seal";

/// The ways to encrypt the secret, best first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Gcm,
    /// CloudHSM takes only zeros, and writes its own nonce over them. Another token would use them,
    /// so this is only for a new key.
    GcmWithTokensNonce,
    /// YubiHSM 2 and TPMs have no GCM. The slot's public key shows a secret that was altered.
    Cbc,
}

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
    /// Returns a slot that holds `secret` under a key on the token, once the token has shown that it
    /// decrypts it again. The key is a new one, if the token generates keys.
    ///
    /// # Errors
    /// Fails if the module does not load, or the token is absent or refuses.
    pub fn keep(&self, secret: &Secret) -> Result<SlotKind> {
        let (key_label, attempts) = self.with_session(|session, offered| {
            let methods = [Method::Gcm, Method::GcmWithTokensNonce, Method::Cbc];
            let mut methods = Vec::from(methods);
            methods.retain(|method| offered.contains(&method.mechanism()));
            if methods.is_empty() {
                bail!("it offers neither AES-GCM nor AES-CBC; use another token, or shares");
            }
            let (key_label, key) = provide_key(session, offered)?;
            if key_label == READY_MADE_KEY {
                methods.retain(|&method| method != Method::GcmWithTokensNonce);
            }
            let encrypt = |method: Method| method.encrypt(session, key, secret);
            Ok((
                key_label,
                methods.into_iter().map(encrypt).collect::<Vec<_>>(),
            ))
        })?;
        // A new session finds the key as a later start will.
        self.with_session(|session, _| {
            let key = find_key(session, &key_label)?.context("it did not keep the new key")?;
            let round_trip = |sealed: Vec<u8>| {
                let is_same = decrypt(session, key, &sealed)?
                    .bytes()
                    .ct_eq(secret.bytes());
                bool::from(is_same)
                    .then_some(sealed)
                    .context("it decrypts to something else")
            };
            let mut problems = Vec::new();
            for attempt in attempts {
                match attempt.and_then(round_trip) {
                    Ok(sealed_secret) => {
                        return Ok(SlotKind::Token {
                            key_label,
                            sealed_secret,
                        });
                    }
                    Err(problem) => problems.push(format!("{problem:#}")),
                }
            }
            if key_label != READY_MADE_KEY {
                drop(session.destroy_object(key));
            }
            problems.dedup();
            bail!(
                "its key {key_label:?} does not both encrypt and decrypt; check the key's and the \
                 user's rights on the token: {}",
                problems.join("; ")
            )
        })
    }

    /// Returns the secret of the first of `slots` whose key is on this token.
    ///
    /// # Errors
    /// Fails if the token cannot be used, or holds the key of no slot.
    pub fn open(&self, slots: &[Slot]) -> Result<Secret> {
        self.with_session(|session, _| {
            let mut damage = None;
            for slot in slots {
                let SlotKind::Token {
                    key_label,
                    sealed_secret,
                } = &slot.kind
                else {
                    continue;
                };
                let Some(key) = find_key(session, key_label)? else {
                    continue;
                };
                let opened = decrypt(session, key, sealed_secret).and_then(|secret| {
                    Slot::open(std::slice::from_ref(slot), &secret)?;
                    Ok(secret)
                });
                // Other tokens' ready-made keys have the same label, so a later slot may be this one's.
                match opened.with_context(|| {
                    format!("slot {} is damaged, or is another token's", slot.id())
                }) {
                    Ok(secret) => return Ok(secret),
                    Err(error) => damage = Some(error),
                }
            }
            Err(damage.unwrap_or_else(|| {
                anyhow!(
                    "it holds the key of no slot; check the token, or run `picnicd seal add-token`"
                )
            }))
        })
    }

    /// `work` is also given the mechanisms that the token offers.
    fn with_session<T>(
        &self,
        work: impl FnOnce(&Session, &[MechanismType]) -> Result<T>,
    ) -> Result<T> {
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
            let slot = slot.context("no token has this label; check --seal-token-label")?;
            let session = library.open_rw_session(slot)?;
            let pin = AuthPin::from(pin.trim_end_matches(['\r', '\n']));
            session
                .login(UserType::User, Some(&pin))
                .context("it refused the login; check the PIN in --seal-token-pin-file")?;
            work(&session, &library.get_mechanism_list(slot)?)
        };
        let result = run().with_context(|| format!("cannot use the token {label:?}"));
        drop(library.finalize());
        result
    }
}

impl Method {
    fn mechanism(self) -> MechanismType {
        match self {
            Self::Gcm | Self::GcmWithTokensNonce => MechanismType::AES_GCM,
            Self::Cbc => MechanismType::AES_CBC,
        }
    }

    /// Returns the nonce or the IV, and then the ciphertext.
    fn encrypt(self, session: &Session, key: ObjectHandle, secret: &Secret) -> Result<Vec<u8>> {
        if self == Self::Cbc {
            let mut iv = [0; IV_BYTES];
            getrandom::fill(&mut iv)?;
            let ciphertext = session.encrypt(&Mechanism::AesCbc(iv), key, secret.bytes())?;
            return Ok([&iv[..], &ciphertext].concat());
        }
        let mut nonce = [0; NONCE_BYTES];
        if self == Self::Gcm {
            getrandom::fill(&mut nonce)?;
        }
        let ciphertext = session.encrypt(&gcm(&mut nonce)?, key, secret.bytes())?;
        // Read after the call, since some tokens choose the nonce themselves.
        Ok([&nonce[..], &ciphertext].concat())
    }
}

/// Generates a key, or else finds the ready-made one. Returns its label too.
fn provide_key(session: &Session, offered: &[MechanismType]) -> Result<(String, ObjectHandle)> {
    let label = format!("picnicd-seal-{:016x}", getrandom::u64()?);
    let template = [
        Attribute::Label(label.clone().into()),
        Attribute::ValueLen(32.into()),
        Attribute::Token(true),
        Attribute::Private(true),
        Attribute::Sensitive(true),
        Attribute::Extractable(false),
        Attribute::Encrypt(true),
        Attribute::Decrypt(true),
    ];
    let mut refusal = "it does not offer that".to_owned();
    if offered.contains(&MechanismType::AES_KEY_GEN) {
        match session.generate_key(&Mechanism::AesKeyGen, &template) {
            Ok(key) => return Ok((label, key)),
            Err(error) => refusal = error.to_string(),
        }
    }
    let key = find_key(session, READY_MADE_KEY)?.with_context(|| {
        format!(
            "it generates no AES key ({refusal}); make one of 256 bits with the token's own tools, \
             and label it {READY_MADE_KEY}"
        )
    })?;
    Ok((READY_MADE_KEY.to_owned(), key))
}

fn find_key(session: &Session, label: &str) -> Result<Option<ObjectHandle>> {
    let template = [
        Attribute::Class(ObjectClass::SECRET_KEY),
        Attribute::Label(label.into()),
    ];
    Ok(session.find_objects(&template)?.first().copied())
}

fn decrypt(session: &Session, key: ObjectHandle, sealed: &[u8]) -> Result<Secret> {
    let plain = Zeroizing::new(if sealed.len() == CBC_BYTES {
        let (&iv, ciphertext) = sealed.split_first_chunk().context("it is too short")?;
        session.decrypt(&Mechanism::AesCbc(iv), key, ciphertext)?
    } else {
        let (&(mut nonce), ciphertext) = sealed
            .split_first_chunk::<NONCE_BYTES>()
            .context("it is too short")?;
        session.decrypt(&gcm(&mut nonce)?, key, ciphertext)?
    });
    Secret::from_bytes(&plain).context("it decrypts to the wrong length")
}

fn gcm(nonce: &mut [u8]) -> Result<Mechanism<'_>> {
    Ok(Mechanism::AesGcm(GcmParams::new(
        nonce,
        b"picnicd v1 token slot",
        128.into(),
    )?))
}
