//! `picnicd audit archive`

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Host, event, say};
use crate::audit::files::{self, Lines};
use crate::audit::verify::Verifier;
use crate::audit::{Anchor, Archived, AuditKey, AuditPublicKey, Head};
use crate::directory;

/// Each segment is durable in the archive, and noted in the store, before it is removed.
pub async fn run(host: &Host, archive: &Path, allow_damage: bool) -> Result<()> {
    let log = host.directory.audit();
    directory::create_folders(archive)
        .with_context(|| format!("cannot create {}", archive.display()))?;
    if archive.canonicalize()?.starts_with(log.canonicalize()?) {
        bail!("the archive would be inside the log; choose another --to");
    }
    let mut moved = 0;
    for folder in files::chains(&log)? {
        let chain = folder.file_name().unwrap_or_default().to_string_lossy();
        // The segment with the store's checkpoint stays, for the writer to find when it starts.
        let Anchor(anchor) = host.vault.store.read()?.get(&chain)?.unwrap_or_default();
        let mut segments = files::segments(&folder)?;
        segments.retain(|path| *path <= files::segment_path(&folder, anchor.sequence));
        let Some(kept) = segments.pop().filter(|_| !segments.is_empty()) else { continue };

        let (head, problems) = check(host, &chain, &segments, kept, anchor)?;
        if !problems.is_empty() && !allow_damage {
            bail!(
                "archiving would hide damage from `picnicd audit verify`; find out why, and then pass --allow-damage:\n{}",
                problems.join("\n")
            );
        }
        for segment in &segments {
            copy(segment, &archive.join(&*chain).join(segment.file_name().unwrap_or_default()))?;
        }
        let event = event("ArchiveAuditLog")
            .with("chain", &chain)
            .with("through", head.sequence)
            .with("problems", problems);
        let noted = host.vault.change(event, |draft, _| {
            draft.put(&chain, &Archived(head));
            anyhow::Ok(())
        });
        noted.await?;
        for segment in &segments {
            fs::remove_file(segment)
                .with_context(|| format!("cannot remove {}", segment.display()))?;
        }
        moved += segments.len();
    }
    say(format!("Moved {moved} segments to {}.", archive.display()))
}

/// The record before the first of `kept`, and what is wrong between the archive and `anchor`.
fn check(
    host: &Host,
    chain: &str,
    moving: &[PathBuf],
    kept: PathBuf,
    anchor: Head,
) -> Result<(Head, Vec<String>)> {
    let (key, archived) = {
        let records = host.vault.store.read()?;
        (AuditKey::public_pem(&records)?, records.get(chain)?.map(|Archived(head)| head))
    };
    let mut first = Lines::new(vec![kept.clone()]);
    first.advance()?;
    let first = crate::audit::Line::parse(first.line()).with_context(|| {
        format!("{} is damaged; archive after the next segment starts", first.place())
    })?;

    let mut verifier = Verifier::new(AuditPublicKey::decode(key.as_bytes())?);
    verifier.expect(chain, anchor, "the key store".to_owned());
    verifier.read(Lines::new([moving, &[kept]].concat()))?;
    verifier.finish();
    if verifier
        .chains
        .get(chain)
        .is_some_and(|seen| !seen.goes_on_from(archived.unwrap_or_default()))
    {
        verifier.report(format!("records at the start of the chain {chain:?} are missing"));
    }
    Ok((first.predecessor(), verifier.problems))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    if !directory::exists(to)? {
        return directory::write_with(to, |copy| {
            std::io::copy(&mut File::open(from)?, copy).map(drop)
        });
    }
    // From a run that was cut short.
    if fs::read(from)? != fs::read(to)? {
        bail!(
            "{} exists and differs from {}; find out why, and move it away",
            to.display(),
            from.display()
        );
    }
    Ok(())
}
