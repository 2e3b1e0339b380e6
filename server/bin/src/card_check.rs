//! `picnicd card check`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use picnic_algorithms::Engine;
use picnic_fpga::check::{Failure, check};

use crate::config::CardCommand;

/// Checks each card in turn, and prints each step as it ends. Blocks.
pub fn run(CardCommand::Check { card, soak_seconds }: CardCommand) -> Result<()> {
    let engine = Engine::best();
    let soak = Duration::from_secs(soak_seconds.into());
    for spec in card {
        let mut passed = |step, found: &str| say(&format!("{step:<13} ok      {found}"));
        match check(spec.level, || spec.connect(), &engine, soak, &mut passed) {
            Ok(()) => say(&format!("The card {spec} passed.")),
            Err(Failure {
                step,
                cause,
                advice,
            }) => {
                say(&format!("{step:<13} FAILED  {cause}"));
                bail!("the card {spec} failed at the step \"{step}\". Look at {advice}.");
            }
        }
    }
    Ok(())
}

/// A reader that has gone must not end the check early, for its exit status is the verdict.
fn say(line: &str) {
    _ = writeln!(io::stdout(), "{line}");
}
