//! What a restore puts into a store. Each kind of record has its rule here.

use std::collections::HashSet;

use anyhow::{Result, bail};
use picnic_audit::{Anchor, Archived, Ended};
use picnic_store::backup::DecryptedBackup;
use picnic_store::{Draft, History, Record, RecordKind};
use serde::Serialize;

use crate::access::Identity;
use crate::acme::records::{Account, AccountByKey, AcmeSettings, ExternalKey};
use crate::approvals::{ApprovalRule, Request};
use crate::ca::records::{
    CompromisedKey, Credential, CrlState, DeletedCa, ProfileText, Published, Revocation, Settings,
    apply_revocation, scoped,
};
use crate::ca::{complete_chains_across, displaced_issuers};
use crate::installation::Installation;
use crate::keys::{Destruction, Key, KeyReservation, SecretUse, Version};

const ADVICE: &str = "restore the backup into an empty directory";

/// What a merge changed.
#[derive(Default, Serialize)]
pub struct Merged {
    /// Keys that were added.
    pub keys: usize,
    /// Versions that were added.
    pub versions: usize,
    /// Identities that were added.
    pub identities: usize,
    /// CAs that were added.
    pub cas: usize,
    /// Revocations that were added.
    pub revocations: u64,
    /// Versions that were disabled, and identities, ACME keys and accounts that were revoked.
    pub shut_out: usize,
}

/// Fills a new store, whose master key must be the backup's. Its history and its audit chains
/// start afresh.
///
/// # Errors
/// Fails if a record of the backup is malformed.
pub fn fill_from_backup(draft: &mut Draft, backup: &DecryptedBackup) -> Result<()> {
    let left_behind = [
        History::path(""),
        Anchor::path(""),
        Archived::path(""),
        Ended::path(""),
        // One that was used after the backup would pass a second time.
        Request::path(""),
    ];
    for (path, row) in backup
        .records
        .rows()
        .filter(|(path, _)| !left_behind.iter().any(|kind| path.starts_with(kind)))
    {
        draft.adopt(path, row, &backup.master)?;
    }
    for name in backup.records.names::<CrlState>("", "") {
        draft.put(
            name,
            &backup
                .records
                .require::<CrlState>(name)?
                .restored(draft.now()),
        );
    }
    let mut installation = Installation::of(&backup.records)?;
    getrandom::fill(&mut installation.id)?;
    draft.put(Installation::NAME, &installation);
    Ok(())
}

/// Adds what a live store lacks, and shuts out what the backup knows to be destroyed or revoked.
/// The store keeps the records of its own destroyed keys and revoked identities, so those cannot
/// come back.
///
/// # Errors
/// Fails if the backup is of another store, has another key or CA under a name that the store
/// uses, or has a CA that would take a key or a child from one of the store's.
pub fn merge_backup(draft: &mut Draft, backup: &DecryptedBackup) -> Result<Merged> {
    let mut merge = Merge {
        draft,
        backup,
        merged: Merged::default(),
    };
    RecordKind::ALL
        .iter()
        .try_for_each(|&kind| merge.kind(kind))?;
    if let Some(issuer) = displaced_issuers(merge.draft, &merge.draft.preview(), None)?.first() {
        bail!(
            "it has a CA whose certificate would take the CAs below it away from \"{issuer}\" in \
             this store; {ADVICE}"
        );
    }
    Ok(merge.merged)
}

/// The draft reads as the store was before, so no rule sees what another has done.
struct Merge<'a, 'store> {
    draft: &'a mut Draft<'store>,
    backup: &'a DecryptedBackup,
    merged: Merged,
}

impl Merge<'_, '_> {
    fn kind(&mut self, kind: RecordKind) -> Result<()> {
        match kind {
            RecordKind::Installation => self.check_same_store(),
            RecordKind::Format => {
                self.draft.require_format(self.backup.records.format()?);
                Ok(())
            }
            RecordKind::Identity => self.identities(),
            RecordKind::Key => self.keys(),
            RecordKind::Version => self.versions(),
            RecordKind::SecretUse => self.secret_uses(),
            RecordKind::Ca => self.cas(),
            RecordKind::CompromisedKey => self.adopt_missing::<CompromisedKey>().map(drop),
            RecordKind::KeyReservation => self.adopt_missing::<KeyReservation>().map(drop),
            RecordKind::DeletedCa => self.adopt_missing::<DeletedCa>().map(drop),
            RecordKind::Acme => self.adopt_missing::<AcmeSettings>().map(drop),
            RecordKind::AcmeKey => self.external_account_keys(),
            RecordKind::AcmeAccount => self.acme_accounts(),
            RecordKind::AcmeAccountByKey => self.adopt_missing::<AccountByKey>().map(drop),
            // The store may have removed one, and a merge only ever narrows access.
            RecordKind::TrustRule => Ok(()),
            RecordKind::ApprovalRule => self.approval_rules(),
            // The store may have used one since.
            RecordKind::Approval => Ok(()),
            // These go with their version.
            RecordKind::Destruction => Ok(()),
            // These go with their CA.
            RecordKind::CaCredential
            | RecordKind::CaProfile
            | RecordKind::Revocation
            | RecordKind::CrlState
            | RecordKind::Crl => Ok(()),
            // These never change, so the store has the same.
            RecordKind::Authority
            | RecordKind::AuditKey
            | RecordKind::FingerprintKey
            | RecordKind::LedgerKey => Ok(()),
            // The store keeps its own: a removed slot must not come back, and the rest describe
            // this host.
            RecordKind::Slot
            | RecordKind::History
            | RecordKind::ServerNames
            | RecordKind::AuditAnchor
            | RecordKind::AuditArchived
            | RecordKind::AuditEnded => Ok(()),
        }
    }

    fn check_same_store(&self) -> Result<()> {
        if Installation::of(&self.backup.records)?.store_id
            != Installation::of(self.draft)?.store_id
        {
            bail!("it is of another store; {ADVICE}");
        }
        Ok(())
    }

    fn identities(&mut self) -> Result<()> {
        let old = &self.backup.records;
        for name in old.names::<Identity>("", "") {
            let backed_up: Identity = old.require(name)?;
            let Some(live) = self.draft.get::<Identity>(name)? else {
                continue;
            };
            let revoked = live.revoked.or(backed_up.revoked);
            let expires = live.expires.max(backed_up.expires);
            self.merged.shut_out += usize::from(revoked != live.revoked);
            if revoked != live.revoked || expires != live.expires {
                self.draft.put(
                    name,
                    &Identity {
                        revoked,
                        expires,
                        ..live
                    },
                );
            }
        }
        self.merged.identities = self.adopt_missing::<Identity>()?;
        Ok(())
    }

    /// A later rule replaces an earlier one, but no backup lifts a rule that the store has.
    fn approval_rules(&mut self) -> Result<()> {
        let old = &self.backup.records;
        for name in old.names::<ApprovalRule>("", "") {
            let backed_up: ApprovalRule = old.require(name)?;
            let is_later = |live: ApprovalRule| live.generation < backed_up.generation;
            if backed_up.count > 0 && self.draft.get(name)?.is_some_and(is_later) {
                self.draft.put(name, &backed_up);
            }
        }
        self.adopt_missing::<ApprovalRule>().map(drop)
    }

    fn external_account_keys(&mut self) -> Result<()> {
        let old = &self.backup.records;
        for name in old.names::<ExternalKey>("", "") {
            let backed_up: ExternalKey = old.require(name)?;
            let Some(mut live) = self.draft.get::<ExternalKey>(name)? else {
                continue;
            };
            if backed_up.revoked.is_some() && live.revoked.is_none() {
                live.revoked = backed_up.revoked;
                self.draft.put_with_secret(name, &live, None)?;
                self.merged.shut_out += 1;
            }
            if backed_up.used && !live.used {
                self.draft.put(name, &ExternalKey { used: true, ..live });
            }
        }
        self.adopt_missing::<ExternalKey>().map(drop)
    }

    fn acme_accounts(&mut self) -> Result<()> {
        let old = &self.backup.records;
        for name in old.names::<Account>("", "") {
            let deactivated = old.require::<Account>(name)?.deactivated;
            if let Some(live) = self.draft.get::<Account>(name)?
                && live.deactivated.is_none()
                && deactivated.is_some()
            {
                self.draft.put(
                    name,
                    &Account {
                        deactivated,
                        ..live
                    },
                );
                self.merged.shut_out += 1;
            }
        }
        self.adopt_missing::<Account>().map(drop)
    }

    fn keys(&mut self) -> Result<()> {
        let old = &self.backup.records;
        let mut keys_of_cas = HashSet::new();
        for name in self.undeleted_cas()? {
            keys_of_cas.extend(old.require::<Settings>(&name)?.key.map(|key| key.name));
        }
        for name in old.names::<Key>("", "") {
            let latest = old.require::<Key>(name)?.latest;
            let ca_only = keys_of_cas.contains(name) || old.has::<KeyReservation>(name);
            if let Some(live) = self.draft.get::<Key>(name)?
                && (live.latest < latest || ca_only && !live.ca_only)
            {
                self.draft.put(
                    name,
                    &Key {
                        latest: latest.max(live.latest),
                        ca_only: ca_only || live.ca_only,
                        ..live
                    },
                );
            }
        }
        self.merged.keys = self.adopt_missing::<Key>()?;
        Ok(())
    }

    fn versions(&mut self) -> Result<()> {
        let old = &self.backup.records;
        for name in old.names::<Version>("", "") {
            let version: Version = old.require(name)?;
            match self.draft.get::<Version>(name)? {
                // A destruction that the store has since cancelled or finished does not come back.
                None => _ = self.adopt_if_missing::<Destruction>(name)?,
                Some(live) if live.public_key != version.public_key => {
                    let (key, number) = Version::split_name(name)?;
                    bail!(
                        "version {number} of key \"{key}\" is another key pair in this store; \
                         {ADVICE}"
                    );
                }
                Some(live) if version.destroyed && !live.destroyed && !live.disabled => {
                    self.draft.put(
                        name,
                        &Version {
                            disabled: true,
                            ..live
                        },
                    );
                    self.merged.shut_out += 1;
                }
                Some(_) => (),
            }
        }
        self.merged.versions = self.adopt_missing::<Version>()?;
        Ok(())
    }

    fn secret_uses(&mut self) -> Result<()> {
        let old = &self.backup.records;
        for name in old.names::<SecretUse>("", "") {
            let SecretUse { key, version } = old.require(name)?;
            if self.draft.has::<SecretUse>(name)
                && !self.draft.has::<Version>(&Version::name(&key, version))
            {
                bail!("this store has the secret of key \"{key}\" in another key; {ADVICE}");
            }
        }
        self.adopt_missing::<SecretUse>().map(drop)
    }

    /// A CA that the store has keeps its settings, certificate and profiles, and gains revocations.
    fn cas(&mut self) -> Result<()> {
        let old = &self.backup.records;
        let now = self.draft.now();
        let mut arrivals = Vec::new();
        for name in &self.undeleted_cas()? {
            let theirs: CrlState = old.require(name)?;
            let prefix = scoped(name, "");
            let mut state = match self.draft.get::<Settings>(name)? {
                Some(live) if live.id != old.require::<Settings>(name)?.id => {
                    bail!("the CA \"{name}\" is another one in this store; {ADVICE}")
                }
                Some(live) => {
                    if self.complete_if_pending(name, live)? {
                        arrivals.push(name.clone());
                    }
                    self.draft.require(name)?
                }
                None => {
                    self.adopt_if_missing::<Settings>(name)?;
                    self.adopt_if_missing::<Credential>(name)?;
                    self.adopt_if_missing::<Published>(name)?;
                    for profile in old.names::<ProfileText>(&prefix, "") {
                        self.adopt_if_missing::<ProfileText>(profile)?;
                    }
                    self.merged.cas += 1;
                    arrivals.push(name.clone());
                    CrlState {
                        revocations: 0,
                        ..theirs.restored(now)
                    }
                }
            };
            if state.number < theirs.number {
                state = CrlState {
                    number: theirs.number,
                    ..state
                }
                .restored(now);
            }
            let before = state.revocations;
            for revoked in old.names::<Revocation>(&prefix, "") {
                (_, state) = apply_revocation(self.draft, revoked, old.require(revoked)?, state)?;
            }
            self.merged.revocations += state.revocations - before;
            self.draft.put(name, &state);
        }
        for name in &arrivals {
            self.check_arrival(name)?;
        }
        Ok(complete_chains_across(self.draft, old, &arrivals)?)
    }

    /// A CA that comes from the backup must not take the key of one in the store.
    fn check_arrival(&self, name: &str) -> Result<()> {
        let old = &self.backup.records;
        let Some(key) = old.require::<Settings>(name)?.key else {
            return Ok(());
        };
        for live in self.draft.names::<Settings>("", "") {
            if live != name && self.draft.require::<Settings>(live)?.key.as_ref() == Some(&key) {
                bail!(
                    "its CA \"{name}\" has the key of \"{live}\" in this store; run `picnic ca \
                     delete {live}` if that is pending, or else {ADVICE}"
                );
            }
        }
        Ok(())
    }

    /// A CA that has had a certificate must not look as if it never had, or it could be deleted.
    /// Returns whether it gained its certificate.
    fn complete_if_pending(&mut self, name: &str, live: Settings) -> Result<bool> {
        let old = &self.backup.records;
        if let Credential::Request(_) = self.draft.require(name)?
            && let certified @ Credential::Chain(_) = old.require(name)?
        {
            let parent = old.require::<Settings>(name)?.parent;
            self.draft.put(name, &certified);
            self.draft.put(name, &Settings { parent, ..live });
            return Ok(true);
        }
        Ok(false)
    }

    /// Returns the backup's CAs, but for the pending ones that the store has since deleted.
    fn undeleted_cas(&self) -> Result<Vec<String>> {
        let old = &self.backup.records;
        let mut names = Vec::new();
        for name in old.names::<Settings>("", "") {
            let is_pending = matches!(old.require(name)?, Credential::Request(_));
            if !(is_pending
                && self
                    .draft
                    .has::<DeletedCa>(&old.require::<Settings>(name)?.id))
            {
                names.push(name.to_owned());
            }
        }
        Ok(names)
    }

    /// Copies the records of one kind that the store lacks, and returns how many.
    fn adopt_missing<R: Record>(&mut self) -> Result<usize> {
        let names = self.backup.records.names::<R>("", "");
        names
            .map(|name| self.adopt_if_missing::<R>(name).map(usize::from))
            .sum()
    }

    fn adopt_if_missing<R: Record>(&mut self, name: &str) -> Result<bool> {
        let path = R::path(name);
        let Some(row) = self
            .backup
            .records
            .row(&path)
            .filter(|_| !self.draft.has::<R>(name))
        else {
            return Ok(false);
        };
        self.draft.adopt(&path, row, &self.backup.master)?;
        Ok(true)
    }
}
