//! `picnic sign`, with a signature file for each file.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use crate::Context;
use crate::arguments::{SignArguments, SignatureFormat};
use crate::failure::{Failure, Status};
use crate::files::{Input, is_standard_stream, replace, unwritable};
use crate::secrets::check_replaceable;
use crate::sign::Signer;

/// One batch of the server's. At its largest, that just fits in its queue.
const FILES_AT_ONCE: usize = 8;

/// A file that cannot be signed stops no other. A server that will not sign stops them all.
pub async fn run(context: &Context, arguments: &SignArguments) -> Result<(), Failure> {
    let pairs = destinations(arguments)?;
    let signer = Signer::new(context, arguments).await?;
    if let Some(folder) = &arguments.out_dir {
        std::fs::create_dir_all(folder).map_err(|error| unwritable(folder, &error))?;
    }
    let style = ProgressStyle::with_template("signing {wide_bar} {pos}/{len} {eta}")
        .expect("a valid template");
    let bar = ProgressBar::new(pairs.len() as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let sign = async |(file, out): &(&Path, PathBuf)| -> Result<_, Failure> {
        let signed = signer.sign(Input::open(file)?.without_progress()).await?;
        replace(out, &signed.signature)?;
        let file = file.to_string_lossy();
        let out = out.to_string_lossy();
        Ok(
            json!({ "file": file, "out": out, "key_version": signed.key_version, "algorithm": signed.algorithm }),
        )
    };
    let mut results = stream::iter(&pairs).map(sign).buffered(FILES_AT_ONCE);
    let mut signed = Vec::new();
    while let Some(result) = results.next().await {
        match result {
            Ok(description) => signed.push(description),
            Err(failure) if failure.status == Status::BadInput => {
                bar.suspend(|| context.output.failure(&failure))
            }
            Err(failure) => {
                let way_out = if failure.retry_delay.is_some() {
                    "; --retry SECONDS would wait"
                } else {
                    ""
                };
                return Err(failure.adding(&format!(
                    " (stopped after {} of {} files{way_out})",
                    signed.len(),
                    pairs.len()
                )));
            }
        }
        bar.inc(1);
    }
    drop(bar);
    let text = format!("Signed {} of {} files.", signed.len(), pairs.len());
    context
        .output
        .result(&text, &json!({ "key": arguments.key, "signed": signed }))?;
    match pairs.len() - signed.len() {
        0 => Ok(()),
        failed => Err(Failure::bad_input(format!(
            "not signed: {failed} of {} files",
            pairs.len()
        ))),
    }
}

/// Refuses, before anything is signed, whatever would lose a file or a signature.
fn destinations(
    SignArguments {
        files,
        out,
        suffix,
        out_dir,
        format,
        cert,
        ..
    }: &SignArguments,
) -> Result<Vec<(&Path, PathBuf)>, Failure> {
    if out.is_some() {
        return Err(Failure::bad_input(
            "--out takes the signature of one file; use --out-dir",
        ));
    }
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let inputs: HashSet<_> = (files.iter().chain(cert))
        .filter_map(|file| identity(file))
        .collect();
    let usual_suffix = match format {
        SignatureFormat::Raw => ".sig",
        SignatureFormat::Cms => ".p7s",
        SignatureFormat::Jws => ".jws",
    };
    let mut taken = HashSet::new();
    let mut pairs = Vec::new();
    for file in files {
        let refused = |problem: String| Failure::bad_input(format!("{} {problem}", file.display()));
        let name = file.file_name().filter(|_| !is_standard_stream(file));
        let mut name = name
            .ok_or_else(|| refused("has no name to give its signature; sign it alone".into()))?
            .to_owned();
        name.push(suffix.as_deref().unwrap_or(usual_suffix));
        let out = out_dir
            .as_deref()
            .or(file.parent())
            .unwrap_or(Path::new(""))
            .join(name);
        if identity(&out).is_some_and(|out| inputs.contains(&out)) {
            return Err(refused(format!(
                "would have its signature replace {}, which is to be signed; leave that out",
                out.display()
            )));
        } else if !taken.insert(out.clone()) {
            return Err(refused(format!(
                "would share {} with another file; sign them apart",
                out.display()
            )));
        }
        check_replaceable(&out)?;
        pairs.push((&**file, out));
    }
    Ok(pairs)
}
