//! The stable reasons for which an operation fails.

use strum::{IntoStaticStr, VariantArray};

/// Why an operation failed. Programs act on these, so a reason never changes its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorReason {
    /// A field is missing, or fields contradict each other.
    InvalidRequest,
    /// The key name breaks the rules of names.
    InvalidKeyName,
    /// No key has this name.
    KeyNotFound,
    /// The key has no such version.
    KeyVersionNotFound,
    /// A key has this name.
    KeyAlreadyExists,
    /// No algorithm has this name.
    UnknownAlgorithm,
    /// The algorithm's signatures reveal the private key.
    InsecureAlgorithm,
    /// The public key is malformed.
    InvalidPublicKey,
    /// The message is too long.
    MessageTooLarge,
    /// The batch has too many items.
    BatchTooLarge,
    /// The encoded request is too long.
    RequestTooLarge,
    /// The queue is full.
    QueueFull,
    /// The call's deadline passed.
    DeadlineExceeded,
    /// The key store could not be read or written.
    StoreUnavailable,
    /// The server failed, and its log has the cause. No signature was released.
    Internal,
    /// The key or its version is disabled.
    KeyDisabled,
    /// The version is going to be destroyed.
    KeyDestructionScheduled,
    /// The version's secret is gone.
    KeyDestroyed,
    /// The key was not created, or wrapped, as exportable.
    KeyNotExportable,
    /// A message for a key that signs digests, the reverse, or a bad digest length.
    WrongInput,
    /// The wrapped key is damaged, is for another server, or holds no usable key.
    InvalidWrappedKey,
    /// The server holds this secret, or has held it under other settings.
    SecretReused,
    /// The caller's identity is unknown or revoked, or its certificate has expired.
    Unauthenticated,
    /// The caller has no grant for this. It says nothing of whether a key exists.
    PermissionDenied,
    /// The caller is over its rate limit.
    RateLimited,
    /// No identity has this name.
    IdentityNotFound,
    /// An identity has this name, or had it.
    IdentityAlreadyExists,
    /// The identity that the request names is revoked.
    IdentityRevoked,
    /// The server is sealed.
    Sealed,
    /// A share is damaged, or is not one of this store.
    InvalidShare,
    /// The server has no key file or token that opens the store.
    UnsealFailed,
    /// The audit log cannot be written, so nothing was done.
    AuditUnavailable,
    /// No CA has this name.
    CaNotFound,
    /// A CA has this name.
    CaAlreadyExists,
    /// The CA is pending, expired or revoked, or its key or parent is elsewhere.
    CaUnusable,
    /// The key is a CA's, and signs only for that CA.
    KeyReservedForCa,
    /// A request, certificate, CRL, name or profile is malformed or wrongly signed.
    InvalidX509,
    /// The profile, or the CA's own certificate, does not allow this.
    NotAllowed,
    /// The CA has no such profile.
    ProfileNotFound,
    /// The CA has no record of this serial number.
    CertificateNotFound,
    /// The request ID or the serial number is another certificate's.
    CertificateAlreadyExists,
    /// The server has as many calls in progress, or holds as many bytes for them, as it may.
    ServerBusy,
    /// The request stopped arriving.
    RequestStalled,
    /// The CA has no such ACME settings, external account key or account.
    AcmeNotFound,
    /// No trust rule has this name.
    TrustRuleNotFound,
    /// A trust rule has this name.
    TrustRuleAlreadyExists,
    /// The call waits for approvers.
    ApprovalRequired,
    /// The caller can see no request with this ID.
    ApprovalNotFound,
    /// An approver has rejected the request.
    ApprovalRejected,
}

impl ErrorReason {
    /// Every reason.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Returns the reason as errors, metrics and the audit log spell it, such as `KEY_NOT_FOUND`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
