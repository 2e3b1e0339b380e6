//! A slot's secret as Shamir shares over GF(256).

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use getrandom::SysRng;
use getrandom::rand_core::UnwrapErr;
use picnic_formats::find_shares;
use sha2::{Digest, Sha256};
use vsss_rs::Gf256;
use zeroize::Zeroizing;

use crate::directory;
use crate::master_key::Secret;
use crate::slot::{Slot, SlotKind};

/// A share is this and then, in hex: its number, 32 bytes, and 4 of their SHA-256.
const PREFIX: &str = "picnic-share-v1:";
const SHARE_BYTES: usize = 33;
const CHECK_BYTES: usize = 4;

type Share = Zeroizing<Vec<u8>>;

/// What is wrong with a share. Each variant has the share's position, counted from 1.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShareError {
    #[error(
        "share {0} is mistyped or cut short; copy it again, from \"{PREFIX}\" to its last digit"
    )]
    /// It fails its checksum.
    Damaged(usize),
    #[error(
        "share {0} is whole, but belongs to another store or to a slot that was removed; use a \
         current one"
    )]
    /// It belongs to no slot of this store.
    Foreign(usize),
    #[error(
        "share {0} is of another set than those before it; use one set, and seal the server to \
         start again"
    )]
    /// It belongs to another slot than the shares before it.
    OtherSet(usize),
}

/// Splits a secret into `count` shares, and returns them with the slot that recognises them.
///
/// # Errors
/// Fails if the threshold is below 2 or above the count.
pub fn split(
    secret: &Secret,
    threshold: u8,
    count: u8,
) -> Result<(SlotKind, Vec<Zeroizing<String>>)> {
    let shares = Gf256::split_bytes(
        threshold.into(),
        count.into(),
        secret.bytes(),
        UnwrapErr(SysRng),
    );
    let shares =
        Zeroizing::new(shares.map_err(|error| anyhow!("cannot make the shares: {error}"))?);
    let digests = shares
        .iter()
        .map(|share| hex::encode(Sha256::digest(share)))
        .collect();
    let texts = shares.iter().map(|share| {
        let checked = Zeroizing::new([share, &Sha256::digest(share)[..CHECK_BYTES]].concat());
        Zeroizing::new([PREFIX, &Zeroizing::new(hex::encode(&checked))].concat())
    });
    Ok((SlotKind::Shares { threshold, digests }, texts.collect()))
}

/// The shares of one slot that have been given so far.
#[derive(Clone, Default)]
pub struct ShareSet {
    slot: String,
    threshold: u8,
    shares: BTreeMap<u8, Share>,
}

impl ShareSet {
    /// Returns how many shares have been given, and how many are needed in all.
    pub fn progress(&self) -> (usize, u8) {
        (self.shares.len(), self.threshold)
    }

    /// Adds shares. The same share counts once.
    ///
    /// # Errors
    /// Fails, and adds none, if one is damaged or belongs elsewhere.
    pub fn add(&mut self, slots: &[Slot], texts: &[impl AsRef<str>]) -> Result<(), ShareError> {
        let mut share_set = self.clone();
        for (text, position) in texts.iter().zip(1..) {
            let share = parse(text.as_ref()).ok_or(ShareError::Damaged(position))?;
            let digest = hex::encode(Sha256::digest(&share));
            let owner = slots.iter().find_map(|slot| match &slot.kind {
                SlotKind::Shares { threshold, digests } if digests.contains(&digest) => {
                    Some((slot.id(), *threshold))
                }
                _ => None,
            });
            let (slot, threshold) = owner.ok_or(ShareError::Foreign(position))?;
            if !share_set.shares.is_empty() && share_set.slot != slot {
                return Err(ShareError::OtherSet(position));
            }
            share_set.slot = slot;
            share_set.threshold = threshold;
            share_set.shares.insert(share[0], share);
        }
        *self = share_set;
        Ok(())
    }

    /// Returns the secret and empties the set, once there are enough shares.
    pub fn take_secret(&mut self) -> Option<Secret> {
        if self.shares.len() < usize::from(self.threshold).max(1) {
            return None;
        }
        let shares = std::mem::take(self).shares;
        let shares = Zeroizing::new(
            shares
                .values()
                .map(|share| share.to_vec())
                .collect::<Vec<_>>(),
        );
        Secret::from_bytes(&Zeroizing::new(Gf256::combine_bytes(&*shares).ok()?))
    }
}

/// Combines the shares in some files.
///
/// # Errors
/// Fails if a file is unreadable or has a bad share, or if there are too few shares.
pub fn combine_files(slots: &[Slot], files: &[PathBuf]) -> Result<Secret> {
    let mut share_set = ShareSet::default();
    for file in files {
        let text = directory::read_text(file)?;
        let shares = find_shares(&text);
        if shares.is_empty() {
            bail!(
                "{} holds no share; each starts with \"{PREFIX}\"",
                file.display()
            );
        }
        share_set
            .add(slots, &shares)
            .with_context(|| format!("in {}", file.display()))?;
    }
    let (given, needed) = share_set.progress();
    share_set.take_secret().with_context(|| {
        format!("{needed} different shares are needed, and {given} came; pass more with --shares")
    })
}

fn parse(text: &str) -> Option<Share> {
    let (prefix, digits) = text.trim().split_at_checked(PREFIX.len())?;
    let mut bytes = Zeroizing::new([0; SHARE_BYTES + CHECK_BYTES]);
    hex::decode_to_slice(digits, &mut *bytes).ok()?;
    let (share, check) = bytes.split_at(SHARE_BYTES);
    let is_whole = prefix.eq_ignore_ascii_case(PREFIX) && Sha256::digest(share).starts_with(check);
    is_whole.then(|| Zeroizing::new(share.to_vec()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_share_survives_other_letter_case_but_no_typing_mistake(secret: [u8; 32], position in 0..90usize, typed: char) {
            let (_, shares) = split(&Secret::from_bytes(&secret).unwrap(), 2, 3).unwrap();
            let mut text = shares[1].to_string();
            prop_assert!(parse(&text).is_some() && parse(&text) == parse(&text.to_uppercase()));
            text.replace_range(position..=position, &typed.to_string());
            prop_assert_eq!(parse(&text).is_some(), text.eq_ignore_ascii_case(&shares[1]));
        }
    }
}
