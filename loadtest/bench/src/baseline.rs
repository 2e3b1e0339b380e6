//! What signing costs beside the engine of another commit.
//!
//! One program cannot link both engines, so each runs in a child, and the two take turns.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use picnic_scheme::{ParameterSet, Tier};

use crate::timing::{heading, median};

/// The argument that makes this program a [`signer`](crate::signer).
pub const CHILD: &str = "signer";
const PAIRS: usize = 201;

pub fn run(
    commit: &str,
    tier: Tier,
    sets: impl Iterator<Item = ParameterSet>,
) -> Result<(), Box<dyn Error>> {
    let mut baseline = Signer::start(&mut Command::new(build(commit)?))?;
    let mut ours = Signer::start(Command::new(std::env::current_exe()?).arg(CHILD))?;
    heading(
        &format!("Time to sign, over that of {commit}"),
        &["Set", "Alone", "Batched"],
    );
    for set in sets {
        let mut percent_more = |batch: usize| -> Result<f64, Box<dyn Error>> {
            let request = format!("{tier} {set} {batch}");
            let ratios = (0..PAIRS)
                .map(|_| Ok(ours.time(&request)? / baseline.time(&request)?))
                .collect::<Result<_, Box<dyn Error>>>()?;
            Ok(100.0 * (median(ratios) - 1.0))
        };
        let (alone, batched) = (percent_more(1)?, percent_more(8)?);
        println!("| {set} | {alone:+.1}% | {batched:+.1}% |");
    }
    Ok(())
}

/// Returns the path of a signer with the engine of `commit`.
fn build(commit: &str) -> Result<String, Box<dyn Error>> {
    let built = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/build-baseline"))
        .arg(commit)
        .stderr(Stdio::inherit())
        .output()?;
    if !built.status.success() {
        return Err(format!("cannot build the engine of {commit}").into());
    }
    Ok(String::from_utf8(built.stdout)?.trim_end().to_owned())
}

/// It ends when its input closes.
struct Signer(Child);

impl Signer {
    fn start(command: &mut Command) -> std::io::Result<Self> {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.spawn().map(Self)
    }

    fn time(&mut self, request: &str) -> Result<f64, Box<dyn Error>> {
        writeln!(self.0.stdin.as_mut().ok_or("no input")?, "{request}")?;
        let output = BufReader::new(self.0.stdout.as_mut().ok_or("no output")?);
        let answer = output.lines().next().ok_or("a signer has ended")??;
        Ok(answer.parse()?)
    }
}
