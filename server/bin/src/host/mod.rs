//! Commands on the server's host. They work whether or not the server runs, and have an audit
//! chain of their own.

mod access;
mod archive;
mod backup;
mod context;
mod migrate;
mod restore;
pub mod set_up;
mod slots;
mod verify;

use anyhow::Result;
use picnic_store::directory;

use crate::config::{ApprovalCommand, AuditCommand, HostCommand};
use crate::hardening;
use context::Host;

pub async fn run(command: HostCommand) -> Result<()> {
    // A command is soon over, so it does not warn where this fails.
    hardening::lock_memory();
    match command {
        HostCommand::Init {
            names,
            address,
            store,
        } => set_up::init(&store, &names, &address.server_url).await,
        HostCommand::AdminProfile {
            out,
            identity,
            address,
            host,
        } => {
            Host::with(&host, async |host| {
                access::admin_profile(host, identity, &address.server_url, &out).await
            })
            .await
        }
        HostCommand::RenewCertificate { names, days, host } => {
            Host::with(&host, async |host| {
                access::renew_certificate(host, &names, days).await
            })
            .await
        }
        HostCommand::Approval(ApprovalCommand::Remove { name, host }) => {
            Host::with(&host, async |host| access::lift_rule(host, &name).await).await
        }
        HostCommand::Seal(command) => slots::run(command).await,
        HostCommand::Audit(AuditCommand::Verify(options)) => verify::run(options).await,
        HostCommand::Audit(AuditCommand::Archive {
            to,
            allow_damage,
            host,
        }) => {
            Host::with(&host, async |host| {
                archive::run(host, &to, allow_damage).await
            })
            .await
        }
        HostCommand::Migrate(options) => migrate::run(&options).await,
        HostCommand::Restore { file, host } => restore::run(&host, &file).await,
        HostCommand::Backup { out, host } => {
            directory::require_absent(&out)?;
            Host::with(&host, async |host| backup::run(host, &out).await).await
        }
    }
}
