//! `picnicd audit verify`

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use picnic_algorithms::MAX_KEY_FILE_BYTES;
use picnic_audit::{Anchor, Archived, AuditKey, AuditPublicKey, Head, Line, Lines, Log, Verifier};
use picnic_core::Installation;
use picnic_store::Store;
use picnic_store::database::Database;

use super::context::{locate, say};
use crate::config::{HostOptions, VerifyOptions};

pub async fn run(options: VerifyOptions) -> Result<()> {
    let VerifyOptions {
        logs,
        public_key,
        checkpoints,
        partial,
        host,
    } = options;
    if let Some(log) = logs.iter().find(|log| !log.exists()) {
        bail!("{} is missing", log.display());
    }
    let mut logs: Vec<_> = logs.into_iter().map(Log::Folder).collect();
    let store = if logs.is_empty() {
        Some(open_store(&host, &mut logs).await?)
    } else {
        None
    };
    let key = match (&public_key, &store) {
        (None, Some(store)) => {
            AuditPublicKey::decode(AuditKey::public_pem(&store.read_unverified())?.as_bytes())?
        }
        (path, _) => read_key(path.as_deref().context("pass --public-key")?)?,
    };

    let mut verifier = Verifier::new(key);
    let mut archived = BTreeMap::<String, Head>::new();
    if let Some(store) = &store {
        let records = store.read_unverified();
        for chain in records.names::<Anchor>("", "") {
            verifier.expect(
                chain,
                records.require::<Anchor>(chain)?.0,
                "the key store".to_owned(),
            );
        }
        for chain in records.names::<Archived>("", "") {
            archived.insert(chain.to_owned(), records.require::<Archived>(chain)?.0);
        }
    }
    checkpoints
        .iter()
        .try_for_each(|path| expect_checkpoints(&mut verifier, path))?;
    let mut torn = 0;
    for log in &logs {
        torn += verifier.read(log.lines()?)?;
    }
    let unseen = verifier.finish(&archived);
    let own_chains = store
        .as_ref()
        .map(|store| Installation::of(&store.read_unverified()))
        .transpose()?;
    let mut problems = Vec::new();
    for (name, chain) in &verifier.chains {
        let first = chain.start.sequence + 1;
        let last = chain.head.sequence;
        say(format!(
            "{name:?}: records {first} to {last}, {} checkpoints, {} records after the last",
            chain.checkpoints, chain.unsigned
        ))?;

        let advice = if store.is_some() {
            ""
        } else {
            "; if this is meant to be part of a log, pass --partial"
        };
        if !chain.goes_on_from(archived.get(name).copied().unwrap_or_default()) && !partial {
            problems.push(format!(
                "the chain {name:?} starts at record {first}, and those before it are \
                 missing{advice}"
            ));
        }
        if own_chains
            .as_ref()
            .is_some_and(|installation| !installation.owns_chain(name))
        {
            problems.push(format!(
                "the chain {name:?} is not this store's; move it away"
            ));
        }
        if chain.unsigned > 0 && !chain.is_end_witnessed && store.is_none() && !partial {
            problems.push(format!(
                "the chain {name:?} does not end with a checkpoint, so it may be cut short{advice}"
            ));
        }
    }
    if verifier.chains.values().all(|chain| chain.checkpoints == 0) {
        problems.push("there is no valid checkpoint, so nothing vouches for the log".to_owned());
    }
    problems
        .into_iter()
        .for_each(|problem| verifier.report(problem));
    if unseen > 0 {
        say(format!(
            "{unseen} checkpoints are from before these records; verify them with the archive."
        ))?;
    }
    if torn > 0 {
        say(
            "A file ends in part of a record, as after a crash or during a write. That record \
             does not count.",
        )?;
    }
    if verifier.problem_count > 0 {
        bail!(
            "the audit log does not verify, with {} problems:\n{}",
            verifier.problem_count,
            verifier.problems.join("\n")
        );
    }
    say("The audit log verifies.")
}

/// Unsealed if the host can do that, so that its key and its checkpoints are authentic.
async fn open_store(options: &HostOptions, logs: &mut Vec<Log>) -> Result<Store> {
    let (location, seal) = locate(&options.store)?;
    let store = location.open_store().await?;
    let slots = store.read_unverified().slots()?;
    if options.shares.is_empty() && seal.token.is_none() && !seal.key_file.exists() {
        say(
            "The store stays sealed, so its public key and checkpoints are taken on trust, unless \
             you pass your own.",
        )?;
    } else {
        store
            .unseal(seal.secret_or_shares(&slots, &options.shares)?)
            .await?;
    }
    logs.push(match &location.shared {
        Some(address) => Log::Table(Database::postgres(address, 1)),
        None => Log::Folder(location.directory.audit()),
    });
    Ok(store)
}

fn read_key(path: &Path) -> Result<AuditPublicKey> {
    let read = || {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?
            .take(MAX_KEY_FILE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        AuditPublicKey::decode(&bytes)
    };
    read().with_context(|| {
        format!(
            "cannot use {} as the log's public key, which the server has in audit.pem",
            path.display()
        )
    })
}

fn expect_checkpoints(verifier: &mut Verifier, path: &Path) -> Result<()> {
    let mut lines = Lines::of_file(path);
    let mut found = false;
    while lines.advance()? {
        match Line::parse(lines.line()) {
            Some(line) if verifier.is_checkpoint(&line) => {
                match line.fields.details.heads.is_empty() {
                    true => verifier.expect(&line.fields.chain, line.head, lines.position()),
                    false => verifier.expect_heads(&line, &lines.position()),
                }
                found = true;
            }
            Some(Line {
                signature: None,
                is_intact: true,
                ..
            }) => (),
            None if !lines.line().contains(&b'{') => (),
            _ => bail!(
                "{} is not a checkpoint under this public key; use the line exactly as it came",
                lines.position()
            ),
        }
    }
    found.then_some(()).with_context(|| {
        format!(
            "{} holds no checkpoint; get one with `picnic audit checkpoint`",
            path.display()
        )
    })
}
