//! `picnicd audit archive`

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use picnic_audit::{
    Anchor, Archived, AuditKey, AuditPublicKey, Ended, Head, Line, Lines, Log, Part, SegmentInfo,
    Unwritable, Verifier, files, table,
};
use picnic_store::{StoreError, directory};

use super::context::{Host, event, say};

/// Each segment is durable in the archive before it is removed. Unless the disk is full, the store
/// has noted that first, too.
pub async fn run(host: &Host, archive: &Path, allow_damage: bool) -> Result<()> {
    let log = &host.vault.audit.log;
    directory::create_folders(archive)
        .with_context(|| format!("cannot create {}", archive.display()))?;
    let heads = match log {
        Log::Folder(folder) if archive.canonicalize()?.starts_with(folder.canonicalize()?) => {
            bail!("the archive would be inside the log; choose another --to")
        }
        Log::Folder(_) => Default::default(),
        Log::Table(database) => table::heads(database)?,
    };
    let mut moved = 0;
    for segments in log.segments()?.chunk_by(|a, b| a.chain == b.chain) {
        let chain = &segments[0].chain;
        let unnoted = unnoted_segments(host, archive, &segments[0])?;
        let (Anchor(anchor), ended) = {
            let records = host.vault.store.read()?;
            (
                records.get(chain)?.unwrap_or_default(),
                records.get(chain)?.map(|Ended(head)| head),
            )
        };
        let mut moving: Vec<_> = unnoted
            .iter()
            .chain(segments)
            .filter(|segment_info| {
                segment_info
                    .first
                    .is_some_and(|first| first <= anchor.sequence)
            })
            .collect();
        // Until a chain has ended, the segment with the store's checkpoint stays for its writer.
        let has_ended = ended.is_some() && ended == heads.get(chain).copied();
        let kept = if has_ended { None } else { moving.pop() };
        if moving.is_empty() {
            continue;
        }
        let (head, problems) = check(host, chain, &moving, kept, anchor)?;
        if !problems.is_empty() && !allow_damage {
            bail!(
                "archiving would hide damage from `picnicd audit verify`; find out why, and then \
                 pass --allow-damage:\n{}",
                problems.join("\n")
            );
        }
        let in_log = moving.get(unnoted.len()..).unwrap_or_default();
        for SegmentInfo { first, part, .. } in in_log {
            copy(
                part,
                &files::segment_path(&archive.join(chain), first.unwrap_or_default()),
            )?;
        }
        let archived = event("ArchiveAuditLog")
            .with("chain", chain)
            .with("through", head.sequence)
            .with("problems", problems);
        let note = || {
            host.vault.change(archived.clone(), |draft, _| {
                draft.put(chain, &Archived(head));
                anyhow::Ok(())
            })
        };
        match note().await {
            Ok(()) => remove(in_log)?,
            // Removing rows gives PostgreSQL's disk nothing back.
            Err(error) if is_unwritable(&error) && matches!(log, Log::Folder(_)) => {
                remove(in_log)?;
                note().await.context(
                    "the segments are in the archive, but the log does not verify until the store \
                     notes that; free some space, and run this again with the same --to",
                )?;
            }
            Err(error) => return Err(error),
        }
        moved += moving.len();
    }
    say(format!("Moved {moved} segments to {}.", archive.display()))
}

/// Returns the segments before `oldest` that an earlier run moved to the archive without a note.
fn unnoted_segments(host: &Host, archive: &Path, oldest: &SegmentInfo) -> Result<Vec<SegmentInfo>> {
    let noted = host.vault.store.read()?.get(&oldest.chain)?;
    let noted = noted.map_or(0, |Archived(head)| head.sequence);
    let mut segments = Log::Folder(archive.join(&oldest.chain)).segments()?;
    segments.retain(|segment| segment.first > Some(noted) && segment.first < oldest.first);
    Ok(segments)
}

fn is_unwritable(error: &anyhow::Error) -> bool {
    error.is::<Unwritable>() || matches!(error.downcast_ref(), Some(StoreError::Unavailable(_)))
}

fn remove(segments: &[&SegmentInfo]) -> Result<()> {
    segments.iter().try_for_each(|SegmentInfo { part, .. }| {
        part.remove()
            .with_context(|| format!("cannot remove {part}"))
    })
}

/// The last record that moves, and what is wrong between the archive and `anchor`.
fn check(
    host: &Host,
    chain: &str,
    moving: &[&SegmentInfo],
    kept: Option<&SegmentInfo>,
    anchor: Head,
) -> Result<(Head, Vec<String>)> {
    let (key, archived) = {
        let records = host.vault.store.read()?;
        (
            AuditKey::public_pem(&records)?,
            records.get(chain)?.map(|Archived(head)| head),
        )
    };
    let before = |kept: &SegmentInfo| {
        let mut first = Lines::of([kept.part.clone()]);
        first.advance()?;
        let damaged = || {
            format!(
                "{} is damaged; archive after the next segment starts",
                first.position()
            )
        };
        anyhow::Ok(
            Line::parse(first.line())
                .with_context(damaged)?
                .predecessor(),
        )
    };
    let last = kept.map_or(Ok(anchor), before)?;
    let mut verifier = Verifier::new(AuditPublicKey::decode(key.as_bytes())?);
    verifier.expect(chain, anchor, "the key store".to_owned());
    verifier.read(Lines::of(
        moving
            .iter()
            .chain(&kept)
            .map(|segment_info| segment_info.part.clone()),
    ))?;
    verifier.finish(&Default::default());
    if verifier
        .chains
        .get(chain)
        .is_some_and(|seen| !seen.goes_on_from(archived.unwrap_or_default()))
    {
        verifier.report(format!(
            "records at the start of the chain {chain:?} are missing"
        ));
    }
    Ok((last, verifier.problems))
}

fn copy(from: &Part, to: &Path) -> Result<()> {
    if !directory::exists(to)? {
        return directory::write_with(to, |copy| std::io::copy(&mut from.open()?, copy).map(drop));
    }
    // From a run that was cut short.
    let mut lines = Vec::new();
    from.open()?.read_to_end(&mut lines)?;
    if lines != std::fs::read(to)? {
        bail!(
            "{} exists and differs from {from}; find out why, and move it away",
            to.display()
        );
    }
    Ok(())
}
