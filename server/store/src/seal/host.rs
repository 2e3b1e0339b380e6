//! Unsealing with what is on the host.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::token::Token;
use super::{key_file, shares};
use crate::directory;
use crate::error::StoreError;
use crate::master_key::Secret;
use crate::slot::{Slot, SlotKind};

/// What a host has for unsealing by itself.
#[derive(Clone)]
pub struct HostSeal {
    /// The key file, which need not exist.
    pub key_file: PathBuf,
    /// A token, which is used in place of the key file.
    pub token: Option<Token>,
}

impl HostSeal {
    /// Returns the secret of one of `slots` from the token or the key file, or `None` if shares are
    /// needed. It blocks.
    ///
    /// # Errors
    /// Fails if the token or the key file opens no slot, or if there is neither and no slot has
    /// shares.
    pub fn secret(&self, slots: &[Slot]) -> Result<Option<Secret>> {
        match &self.token {
            Some(token) => token.open(slots).map(Some),
            None => self.key_file_secret(slots),
        }
    }

    /// Combines the shares in `files`, or does as [`HostSeal::secret`] if there are no files.
    ///
    /// # Errors
    /// Fails if these give no slot's secret.
    pub fn secret_or_shares(&self, slots: &[Slot], files: &[PathBuf]) -> Result<Secret> {
        if !files.is_empty() {
            return shares::combine_files(slots, files);
        }
        let name = self.key_file.display();
        self.secret(slots)?.with_context(|| {
            format!("{name} is missing; pass --shares, --seal-key-file or a token's flags")
        })
    }

    fn key_file_secret(&self, slots: &[Slot]) -> Result<Option<Secret>> {
        let name = self.key_file.display();
        if !directory::exists(&self.key_file)? {
            if slots
                .iter()
                .any(|slot| matches!(slot.kind, SlotKind::Shares { .. }))
            {
                return Ok(None);
            }
            bail!(
                "{name} is missing, and the store has no shares; put the key file back, or pass \
                 --seal-key-file or a token's flags"
            );
        }
        let secret = key_file::read(&self.key_file)?;
        match Slot::open(slots, &secret) {
            Err(StoreError::WrongSecret) => bail!(
                "{name} is the wrong key file: it opens no slot; put the right one there, or move \
                 it away and use shares or a token"
            ),
            opened => Ok(opened.map(|_| Some(secret))?),
        }
    }
}
