//! Where the secrets of the slots are kept: a key file, Shamir shares, or a PKCS#11 token.

pub mod key_file;
pub mod shares;
pub mod token;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::config::SealOptions;
use crate::directory::{self, Directory};
use crate::store::{Secret, Slot, SlotKind};
use token::Token;

/// What a host has for unsealing by itself.
#[derive(Clone)]
pub struct HostSeal {
    pub key_file: PathBuf,
    pub token: Option<Token>,
}

impl HostSeal {
    pub fn new(options: &SealOptions, directory: &Directory) -> Self {
        let key_file = options.seal_key_file.clone().unwrap_or_else(|| directory.key_file());
        Self { key_file, token: options.token() }
    }

    /// The secret of one of `slots`: from the token if one is set, or else from the key file.
    /// Nothing means that shares must do. Blocks.
    pub fn secret(&self, slots: &[Slot]) -> Result<Option<Secret>> {
        match &self.token {
            Some(token) => token.open(slots).map(Some),
            None => self.key_file_secret(slots),
        }
    }

    /// As [`HostSeal::secret`] for a command, which may have been given files of shares.
    pub fn secret_or_shares(&self, slots: &[Slot], files: &[PathBuf]) -> Result<Secret> {
        if !files.is_empty() {
            return shares::combine_files(slots, files);
        }
        let name = self.key_file.display();
        self.secret(slots)?.with_context(|| {
            format!("{name} is missing; pass --shares, --seal-key-file or a token's flags")
        })
    }

    pub fn key_file_secret(&self, slots: &[Slot]) -> Result<Option<Secret>> {
        let name = self.key_file.display();
        if !directory::exists(&self.key_file)? {
            if slots.iter().any(|slot| matches!(slot.kind, SlotKind::Shares { .. })) {
                return Ok(None);
            }
            bail!(
                "{name} is missing, and the store has no shares; put the key file back, or pass --seal-key-file or a token's flags"
            );
        }
        let secret = key_file::read(&self.key_file)?;
        match Slot::open(slots, &secret) {
            Err(crate::store::StoreError::WrongSecret) => bail!(
                "{name} is the wrong key file: it opens no slot; put the right one there, or move it away and use shares or a token"
            ),
            opened => Ok(opened.map(|_| Some(secret))?),
        }
    }
}
