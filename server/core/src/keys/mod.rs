//! Named keys and their versions.

mod describe;
mod insert;
mod labels;
mod life_cycle;
mod manage;
mod material;
mod records;
mod secret_use;
mod transfer;
mod version;

pub use describe::{
    KeyFilter, KeyInfo, PublicKeyInfo, VersionInfo, get, list, list_versions, public_key,
};
pub use manage::{
    KeySpec, Keys, MAX_DESTRUCTION_DELAY_SECONDS, cancel_destruction, disable, enable, set_primary,
    update_labels,
};
pub use records::{Key, KeyState, Labels, Version};
pub use transfer::{ExportedKey, ImportTarget, export, wrapping_key};

pub(crate) use insert::insert_key;
pub(crate) use material::{KeyMaterial, unwrapping_key};
#[cfg(test)]
pub(crate) use records::FingerprintKey;
pub(crate) use records::{Destruction, KeyReservation, SecretUse};
pub(crate) use secret_use::create_fingerprint_key;
pub(crate) use version::KeyVersion;
