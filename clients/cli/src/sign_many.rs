//! `picnic sign`, with a signature file for each file.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use crate::Context;
use crate::arguments::{SignArguments, SignatureFormat};
use crate::failure::{Failure, Status};
use crate::files::{Input, check_before_replacing, is_standard_stream, replace, unwritable};
use crate::secrets::check_replaceable;
use crate::sign::Signer;

/// One batch of the server's. At its largest, that just fits in its queue.
const FILES_AT_ONCE: usize = 8;

/// A file, and where its signature goes.
type Pair<'a> = (&'a Path, PathBuf);

/// A file that cannot be signed stops no other. A server that will not sign stops them all.
pub async fn run(context: &Context, arguments: &SignArguments) -> Result<(), Failure> {
    let pairs = destinations(arguments)?;
    // Approvers should see all the requests at once, so the first pass waits for none.
    let client = context.client_that_never_waits()?;
    let signer = Signer::new(context, &client, arguments).await?;
    if let Some(folder) = &arguments.out_dir {
        std::fs::create_dir_all(folder).map_err(|error| unwritable(folder, &error))?;
    }
    let mut run = Run::new(context, pairs.len());
    let mut unapproved = run
        .sign_each(&signer, pairs.iter().collect(), FILES_AT_ONCE)
        .await?;
    if context.waits {
        run.bar.finish_and_clear();
        let signer = signer.through(context.waiting_if_asked(client));
        // One at a time, since files that are equal share a request.
        unapproved = run.sign_each(&signer, unapproved, 1).await?;
    }
    let Run { bar, signed, .. } = run;
    drop(bar);
    let text = format!("Signed {} of {} files.", signed.len(), pairs.len());
    let failed = pairs.len() - signed.len();
    context
        .output
        .result(&text, &json!({ "key": arguments.key, "signed": signed }))?;
    let message = format!("not signed: {failed} of {} files", pairs.len());
    match (failed, unapproved.len()) {
        (0, _) => Ok(()),
        (_, 0) => Err(Failure::bad_input(message)),
        _ => Err(Failure::new(
            Status::Refused,
            message + "; once they are approved, sign only those",
        )
        .because("APPROVAL_REQUIRED")),
    }
}

struct Run<'a> {
    context: &'a Context,
    files: usize,
    bar: ProgressBar,
    /// What the JSON says of each signed file.
    signed: Vec<Value>,
}

impl<'a> Run<'a> {
    fn new(context: &'a Context, files: usize) -> Self {
        let style = ProgressStyle::with_template("signing {wide_bar} {pos}/{len} {eta}")
            .expect("a valid template");
        let bar = ProgressBar::new(files as u64)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        Self {
            context,
            files,
            bar,
            signed: Vec::new(),
        }
    }

    /// Returns the files that need approval.
    async fn sign_each<'p>(
        &mut self,
        signer: &Signer,
        pairs: Vec<&'p Pair<'p>>,
        at_once: usize,
    ) -> Result<Vec<&'p Pair<'p>>, Failure> {
        let sign = async |pair| (pair, sign_one(signer, pair).await);
        let mut results = stream::iter(pairs).map(sign).buffered(at_once);
        let mut unapproved = Vec::new();
        while let Some((pair, result)) = results.next().await {
            match result {
                Ok(description) => self.signed.push(description),
                Err(failure) if failure.approval_id.is_some() => {
                    unapproved.push(pair);
                    if let (true, Some(id)) = (self.context.waits, &failure.approval_id) {
                        self.bar.suspend(|| self.context.output.waiting(id));
                    } else {
                        let message = format!("{}: {}", pair.0.display(), failure.message);
                        self.report(&Failure { message, ..failure });
                    }
                }
                Err(failure) if failure.status == Status::BadInput => self.report(&failure),
                Err(failure) => return Err(self.stopped_by(failure)),
            }
            self.bar.inc(1);
        }
        Ok(unapproved)
    }

    fn report(&self, failure: &Failure) {
        self.bar.suspend(|| self.context.output.failure(failure));
    }

    fn stopped_by(&self, failure: Failure) -> Failure {
        let way_out = match failure.retry_delay {
            Some(_) => "; --retry SECONDS would wait",
            None => "",
        };
        let (signed, files) = (self.signed.len(), self.files);
        failure.adding(&format!(
            " (stopped after {signed} of {files} files{way_out})"
        ))
    }
}

async fn sign_one(signer: &Signer, (file, out): &Pair<'_>) -> Result<Value, Failure> {
    let input = Input::open(file)?.without_progress();
    check_before_replacing(out)?;
    let signed = signer.sign(input).await?;
    replace(out, &signed.signature)?;
    Ok(json!({
        "file": file.to_string_lossy(),
        "out": out.to_string_lossy(),
        "key_version": signed.key_version,
        "algorithm": signed.algorithm,
    }))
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
) -> Result<Vec<Pair<'_>>, Failure> {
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
