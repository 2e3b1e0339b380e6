//! Every action that a caller can be authorized for, and the roles that allow it.

use crate::access::Role::*;
use crate::access::{Action, Rule, Server};
use crate::names::KeyName;

macro_rules! actions {
    ($($(#[$doc:meta])* $action:ident on $resource:ident = $rule:expr;)*) => {$(
        $(#[$doc])*
        pub enum $action {}

        impl Action for $action {
            type Resource = $resource;
            const RULE: Rule = $rule;
        }
    )*};
}

// An administrator does not sign or export until it grants itself that, which the log shows.
actions! {
    /// Signing with a key.
    Sign on KeyName = Rule::roles(&[Signer]);
    /// Verifying with a stored key.
    Verify on KeyName = Rule::roles(&[Signer, Verifier, KeyManager, Admin]);
    /// Verifying with a public key that the caller sends.
    VerifyWithPublicKey on Server = Verify::RULE;
    /// Reading a key's description, versions and public keys.
    ViewKey on KeyName = Rule::roles(&[Signer, Verifier, KeyManager, Exporter, Admin]).only_reading();
    /// Listing the keys that the caller may view.
    ListKeys on Server = ViewKey::RULE;
    /// Creating, importing, changing and destroying a key, or giving it to a CA.
    ManageKey on KeyName = Rule::roles(&[KeyManager, Admin]);
    /// Getting the public key to which imports are wrapped.
    GetWrappingKey on Server = Rule::roles(&[KeyManager, CaManager, Admin]).only_reading();
    /// Exporting a key.
    ExportKey on KeyName = Rule::roles(&[Exporter]);

    /// Reading a CA's description, chain, profiles, certificates and CRL.
    ViewCa on KeyName = Rule::roles(&[Issuer, TbsSigner, CaManager, Admin]).only_reading();
    /// Listing the CAs that the caller may view.
    ListCas on Server = ViewCa::RULE;
    /// Issuing a certificate under a profile.
    Issue on KeyName = Rule::roles(&[Issuer, CaManager, Admin]);
    /// Signing a certificate body that the caller has built.
    SignTbs on KeyName = Rule::roles(&[TbsSigner]);
    /// Revoking a certificate that the caller asked for. Any other needs [`ManageCa`] too.
    Revoke on KeyName = Rule::roles(&[Issuer, TbsSigner, CaManager, Admin]);
    /// Setting up and changing a CA, and having it certify other CAs.
    ManageCa on KeyName = Rule::roles(&[CaManager, Admin]);
    /// Letting ACME clients in, whose accounts outlast any credential.
    OpenAcme on KeyName = ManageCa::RULE.not_after_login();
    /// Sending a request to a CA's ACME service. What it may ask for depends on who signed it.
    VisitAcme on KeyName = Rule::ANY_IDENTITY;

    /// Setting, changing and lifting the approval rule of a key or a CA.
    SetApprovalRule on KeyName = ManageIdentities::RULE;
    /// Listing the approval rules of the names on which the caller has one of these roles.
    ListApprovalRules on Server = Rule::roles(&[Approver, KeyManager, CaManager, Admin, Auditor]).only_reading();
    /// Reading requests for approval: the caller's own, and those that it approves or audits.
    ViewApprovals on Server = Rule::ANY_IDENTITY.only_reading();
    /// Approving or rejecting a request. Its rule must also have the caller's key.
    Vote on Server = Rule::roles(&[Approver]).not_after_login();

    /// Reading and changing identities, their grants, and trust rules.
    ManageIdentities on Server = Rule::roles(&[Admin]).not_after_login();
    /// Replacing the caller's own certificate.
    RenewOwnIdentity on Server = Rule::ANY_IDENTITY.not_after_login();
    /// Getting a certificate for a token that a trust rule has accepted.
    LogIn on Server = Rule::ANY_IDENTITY;
    /// Making backups, and listing the FPGA cards.
    Operate on Server = Rule::roles(&[Admin, Operator]);
    /// Sealing and unsealing the server.
    SealOrUnseal on Server = Operate::RULE.even_while_sealed();
    /// Reading the audit log, and having it signed.
    ReadAudit on Server = Rule::roles(&[Admin, Auditor]);
    /// Reading the server's status, health, limits and API description.
    ReadStatus on Server = Rule::ANY_IDENTITY.even_while_sealed().only_reading();
}
