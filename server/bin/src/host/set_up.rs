//! Making a store. Its database is made under a draft's name and renamed last, so that a set-up
//! that was cut short can be told from a store that has lost a file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use picnic_audit::AuditKey;
use picnic_core::DEFAULT_TLS_DAYS;
use picnic_core::host::fill_new_store;
use picnic_store::database::Database;
use picnic_store::directory::{self, Directory};
use picnic_store::seal::{HostSeal, key_file};
use picnic_store::{Draft, Location, MasterKey, Secret, SlotKind, Store, SystemClock};

use super::context::{Host, event, locate, say};
use super::{access, migrate};
use crate::config::StoreOptions;

pub async fn init(options: &StoreOptions, names: &[String], server_url: &str) -> Result<()> {
    let (location, seal) = locate(options)?;
    let directory = &location.directory;
    let name = directory.path().display();
    let profile = directory.admin_profile();
    if directory::exists(&directory.database())? {
        bail!(
            "{name} already has a store, and init never overwrites; serve it, or choose another \
             --data-dir"
        );
    }
    migrate::require_empty(&location).await?;
    let _lock = directory.lock()?;
    let secret = create(directory, &seal, false, async |host| {
        access::write_certificate(host, names, DEFAULT_TLS_DAYS).await?;
        access::write_profile(host, None, server_url, &profile)
            .await
            .map(drop)
    })
    .await?;
    migrate::new_store(&location, secret).await?;
    let (place, flag) = match &location.shared {
        Some(address) => (address.to_string(), " --database-url URL"),
        None => (name.to_string(), ""),
    };
    let opener = seal.token.map_or_else(
        || seal.key_file.display().to_string(),
        |token| format!("the token {:?}", token.label),
    );
    say(format!(
        "Made a store in {place}. Only {opener} opens it, so add shares: picnicd seal \
         add-shares\nStart it:  picnicd serve --data-dir {name}{flag}\nCall it:   picnic \
         --profile {} status",
        profile.display()
    ))
}

/// Makes a store in a locked directory that has none. Returns what opens it.
pub async fn create(
    directory: &Directory,
    seal: &HostSeal,
    development: bool,
    finish: impl AsyncFnOnce(&Host) -> Result<()>,
) -> Result<Secret> {
    if !directory::exists(&directory.database_draft())? {
        for path in [
            directory.key_file(),
            directory.admin_profile(),
            directory.server_certificate(),
            directory.authority_certificate(),
            directory.audit_public_key(),
            directory.ledger(),
            directory.audit(),
        ] {
            if directory::exists(&path)? {
                bail!(
                    "{} is missing, though {} is there; restore a backup, or choose another \
                     --data-dir",
                    directory.database().display(),
                    path.display()
                );
            }
        }
    }
    let draft = directory.database_draft();
    start_draft(directory, &draft)?;
    let (kind, secret) = match &seal.token {
        Some(token) => Secret::generate()
            .map_err(Into::into)
            .and_then(|secret| token.keep(&secret).map(|kind| (kind, secret)))?,
        None => (SlotKind::KeyFile, key_file::read_or_create(&seal.key_file)?),
    };
    let fill = |draft: &mut Draft| {
        draft.add_slot(kind, &secret)?;
        fill_new_store(draft, development)
    };
    let master = Arc::new(MasterKey::new(Secret::generate()?));
    complete_draft(
        directory,
        &draft,
        master,
        secret.clone(),
        fill,
        async |host| {
            host.vault
                .audit
                .record(event("Init").with("development", development))
                .await?;
            finish(host).await
        },
    )
    .await?;
    Ok(secret)
}

/// Returns where an earlier audit log was moved to, since the new store knows nothing of it.
pub fn start_draft(directory: &Directory, draft: &Path) -> Result<Option<PathBuf>> {
    if directory::exists(&directory.database())? {
        bail!("{} already has a store", directory.path().display());
    }
    // SQLite would play back the journal of an earlier database into the new one.
    for database in [draft.to_owned(), directory.database()] {
        let mut journal = database.into_os_string();
        journal.push("-journal");
        if directory::exists(journal.as_ref())? {
            let aside = Path::new(&journal).with_added_extension("old");
            directory::rename(journal.as_ref(), &aside)?;
        }
    }
    directory::write(draft, b"")?;
    if !directory::exists(&directory.audit())? {
        return Ok(None);
    }
    let aside = directory
        .audit()
        .with_added_extension(format!("until-{}", jiff::Timestamp::now().as_microsecond()));
    directory::rename(&directory.audit(), &aside)
        .context("cannot move the earlier audit log aside")?;
    Ok(Some(aside))
}

pub async fn complete_draft(
    directory: &Directory,
    draft: &Path,
    master: Arc<MasterKey>,
    secret: Secret,
    fill: impl FnOnce(&mut Draft) -> Result<()>,
    finish: impl AsyncFnOnce(&Host) -> Result<()>,
) -> Result<()> {
    let database = Database::sqlite(draft);
    Store::create(&database, master, Timestamp::now(), fill).await?;
    let local = Location {
        directory: directory.clone(),
        shared: None,
    };
    Host::unsealing(
        local,
        Store::open(database, Arc::new(SystemClock)).await?,
        secret,
        async |host| {
            let public_key = AuditKey::public_pem(&*host.vault.store.read()?)?;
            directory::write(&directory.audit_public_key(), public_key.as_bytes())?;
            host.location.prepare_ledger(&host.ledger).await?;
            finish(host).await
        },
    )
    .await?;
    let database = directory.database();
    directory::rename(draft, &database)
        .with_context(|| format!("cannot create {}", database.display()))
}
