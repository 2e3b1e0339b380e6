//! A slot's secret in a file.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use zeroize::Zeroizing;

use crate::directory;
use crate::master_key::Secret;

/// The file is this, 64 hex digits and a line end.
const PREFIX: &str = "picnicd-seal-key-v1:";

/// Reads a key file, or creates one with a new secret.
///
/// # Errors
/// Fails as [`read`] does, or if the file cannot be written.
pub fn read_or_create(path: &Path) -> Result<Secret> {
    if directory::exists(path)? {
        return read(path);
    }
    let secret = Secret::generate()?;
    let digits = Zeroizing::new(hex::encode(secret.bytes()));
    directory::write(
        path,
        Zeroizing::new([PREFIX, &digits, "\n"].concat()).as_bytes(),
    )?;
    Ok(secret)
}

/// Reads a key file.
///
/// # Errors
/// Fails if it is unreadable or damaged, or if other users can access it.
pub fn read(path: &Path) -> Result<Secret> {
    let name = path.display();
    let secret = parse(&directory::read_text(path)?).with_context(|| {
        format!("the key file {name} is damaged, or from a later release; put back a good copy")
    })?;
    // Kubernetes and systemd hand a secret over as root's file, which the service's group may read.
    let file = path.metadata()?;
    let is_handed_over = file.uid() == 0 && !rustix::process::geteuid().is_root();
    if file.mode() & if is_handed_over { 0o037 } else { 0o077 } != 0 {
        bail!("other users can access the key file {name}; run chmod 600 on it");
    }
    Ok(secret)
}

/// Reads a key file's text, with any spaces and line ends that an editor has added.
pub fn parse(text: &str) -> Option<Secret> {
    let (prefix, digits) = text.trim().split_at_checked(PREFIX.len())?;
    let mut bytes = Zeroizing::new([0; 32]);
    hex::decode_to_slice(digits.trim_start(), &mut *bytes).ok()?;
    Secret::from_bytes(&*bytes).filter(|_| prefix.eq_ignore_ascii_case(PREFIX))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_file_survives_an_editor_but_not_a_lost_character(secret: [u8; 32], lost in 0..84usize) {
            let line = format!("{PREFIX}{}", hex::encode(secret));
            for saved in [line.clone(), format!("{line} \r\n\r\n"), line.to_uppercase()] {
                prop_assert_eq!(parse(&saved).map(|secret| *secret.bytes()), Some(secret));
            }
            prop_assert!(parse(&[&line[..lost], &line[lost + 1..]].concat()).is_none());
        }

        #[test]
        fn other_text_is_refused(text: String) {
            prop_assert!(parse(&text).is_none());
        }
    }
}
