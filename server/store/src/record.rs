//! The types that are stored as records.

use serde::Serialize;
use serde::de::DeserializeOwned;
use strum::{IntoStaticStr, VariantArray};

/// Something that is stored as JSON under `KIND/name`, with or without a sealed secret.
pub trait Record: Serialize + DeserializeOwned {
    /// The first part of the path of each record of this type.
    const KIND: RecordKind;

    /// Returns the first format of the store whose releases all understand this value. Storing it
    /// raises the store to that format.
    fn format(&self) -> u32 {
        1
    }

    /// Returns the path of the record `name`.
    fn path(name: &str) -> String {
        [Self::KIND.name(), "/", name].concat()
    }
}

/// Every kind of record. A variant's name is stored, so it never changes.
///
/// The list is closed so that code that must treat each kind, such as merging a backup, does not
/// compile until it has a rule for a new one.
#[derive(Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum RecordKind {
    /// The identifiers of the store.
    Installation,
    /// The store's format, once that is past 1.
    Format,
    /// The last change of each recent writer.
    History,
    /// A copy of the master key.
    Slot,
    /// The CA of the API's TLS certificates.
    Authority,
    /// The names in the server's TLS certificate.
    ServerNames,
    /// A caller and its grants.
    Identity,
    /// The key that signs checkpoints.
    AuditKey,
    /// A chain's latest checkpoint.
    AuditAnchor,
    /// How much of a chain has been archived.
    AuditArchived,
    /// The end of a chain whose writer has stopped.
    AuditEnded,
    /// A named key.
    Key,
    /// One key pair of a key.
    Version,
    /// A version that is due to be destroyed.
    Destruction,
    /// The use that a secret has been put to.
    SecretUse,
    /// The key that hashes secrets for those records.
    FingerprintKey,
    /// A key that came in as a CA's, and stays one for good.
    KeyReservation,
    /// A CA's settings.
    Ca,
    /// A pending CA that was deleted.
    DeletedCa,
    /// A CA's certificate, or its request for one.
    CaCredential,
    /// A certificate profile.
    CaProfile,
    /// A revoked serial number.
    Revocation,
    /// A key that a CA never certifies again.
    CompromisedKey,
    /// A CA's CRL counters.
    CrlState,
    /// A CA's latest CRL.
    Crl,
    /// The key that authenticates the ledger.
    LedgerKey,
    /// How a CA serves ACME.
    Acme,
    /// A key with which ACME accounts are created.
    AcmeKey,
    /// An ACME account.
    AcmeAccount,
    /// The account that has, or had, a key pair.
    AcmeAccountByKey,
    /// Which OIDC tokens log in as an identity.
    TrustRule,
    /// Who must approve what is done with a key or a CA.
    ApprovalRule,
    /// A call that waits for approvers.
    Approval,
}

impl RecordKind {
    /// Every kind.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The kinds of which a change may remove a record. A removal leaves no row behind, so other
    /// processes find it by listing the names of these kinds.
    pub(crate) const REMOVABLE: &[Self] = &[
        Self::Slot,
        Self::Destruction,
        Self::Ca,
        Self::CaCredential,
        Self::CaProfile,
        Self::CrlState,
        Self::TrustRule,
        Self::Approval,
    ];

    pub(crate) fn is_removable(path: &str) -> bool {
        Self::REMOVABLE.iter().any(|kind| kind.has(path))
    }

    /// Returns whether the record at `path` is of this kind.
    pub(crate) fn has(self, path: &str) -> bool {
        path.split('/').next() == Some(self.name())
    }

    /// Returns the first part of the path of each record of this kind.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
