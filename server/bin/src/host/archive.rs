//! `picnicd audit archive`

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use picnic_audit::{
    Anchor, Archived, AuditKey, AuditPublicKey, Ended, Head, Line, Lines, Log, Part, SegmentInfo,
    Verifier, files, table,
};
use picnic_store::directory;

use super::context::{Host, event, say};

/// Each segment is durable in the archive, and noted in the store, before it is removed.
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
        let (Anchor(anchor), ended) = {
            let records = host.vault.store.read()?;
            (
                records.get(chain)?.unwrap_or_default(),
                records.get(chain)?.map(|Ended(head)| head),
            )
        };
        let mut moving: Vec<_> = segments
            .iter()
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
        for SegmentInfo { first, part, .. } in &moving {
            copy(
                part,
                &files::segment_path(&archive.join(chain), first.unwrap_or_default()),
            )?;
        }
        let archived = event("ArchiveAuditLog")
            .with("chain", chain)
            .with("through", head.sequence)
            .with("problems", problems);
        let noted = host.vault.change(archived, |draft, _| {
            draft.put(chain, &Archived(head));
            anyhow::Ok(())
        });
        noted.await?;
        for SegmentInfo { part, .. } in &moving {
            part.remove()
                .with_context(|| format!("cannot remove {part}"))?;
        }
        moved += moving.len();
    }
    say(format!("Moved {moved} segments to {}.", archive.display()))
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
