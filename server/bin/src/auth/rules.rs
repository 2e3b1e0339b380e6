//! What each method asks of its caller. A method that is not here is denied.

use super::Permission::*;
use super::roles::Permission;

#[derive(Clone, Copy)]
pub struct Rule {
    /// Nothing, if any identity may call it. A method on a key needs this on that key.
    pub needs: Option<Permission>,
    /// Whether it works while nothing vouches for the identities.
    pub while_sealed: bool,
}

impl Rule {
    pub fn of(path: &str) -> Option<Self> {
        let (service, method) = path.strip_prefix('/')?.split_once('/')?;
        let needs = match (service.strip_prefix("picnic.v1.").unwrap_or(service), method) {
            ("grpc.health.v1.Health", _)
            | (
                "grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection",
                _,
            )
            | ("SignerService", "ListAlgorithms")
            | ("AdminService", "GetStatus") => {
                return Some(Self { needs: None, while_sealed: true });
            }
            ("AdminService", "Seal" | "Unseal") => {
                return Some(Self { needs: Some(Operate), while_sealed: true });
            }

            ("SignerService", "Sign" | "BatchSign") => Sign,
            ("SignerService", "Verify" | "BatchVerify") => Verify,
            ("SignerService", "GetPublicKey")
            | ("KeyService", "GetKey" | "ListKeys" | "ListKeyVersions") => ViewKey,
            ("KeyService", "CreateKey" | "UpdateKeyLabels" | "RotateKey" | "SetPrimaryVersion")
            | ("KeyService", "EnableKey" | "DisableKey" | "ImportKey")
            | ("KeyService", "ScheduleKeyDestruction" | "CancelKeyDestruction") => ManageKey,
            ("KeyService", "GetWrappingKey") => Import,
            ("KeyService", "ExportKey") => ExportKey,
            ("CaService", "GetCa" | "ListCas" | "GetChain" | "ListProfiles" | "GetCrl")
            | ("CaService", "GetCertificate" | "ListCertificates") => ViewCa,
            ("CaService", "IssueCertificate") => Issue,
            ("CaService", "SignTbs") => SignTbs,
            ("CaService", "RevokeCertificate") => Revoke,
            ("CaService", "CreateCa" | "ImportCa" | "UpdateCa" | "CreateCsr" | "InstallChain")
            | ("CaService", "RenewCa" | "CrossSign" | "SetProfile" | "DeleteProfile")
            | ("CaService", "RenewCrl" | "PublishCrl") => ManageCa,
            (
                "AdminService",
                "CreateIdentity" | "GetIdentity" | "ListIdentities" | "RenewIdentity",
            )
            | ("AdminService", "RevokeIdentity" | "AddGrant" | "RemoveGrant" | "SetRateLimit") => {
                ManageIdentities
            }
            ("AdminService", "ListDevices" | "CreateBackup") => Operate,
            ("AdminService", "CreateAuditCheckpoint" | "ReadAuditLog") => ReadAudit,
            _ => return None,
        };
        Some(Self { needs: Some(needs), while_sealed: false })
    }
}
