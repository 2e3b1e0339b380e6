//! Printing results for people or as JSON.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::failure::{Failure, Status};
use crate::files::{is_standard_stream, unwritable};
use crate::secrets::check_replaceable;

/// One long cell must not pad every other row to its length.
const MAX_COLUMN: usize = 130;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn result(&self, text: &str, json: &Value) -> Result<(), Failure> {
        let text = if self.json {
            json.to_string()
        } else {
            text.to_owned()
        };
        print(format!("{text}\n").as_bytes())
    }

    /// Refuses, before any work is done, to send bytes that are not text to a terminal.
    pub fn check_binary_destination(&self, out: Option<&Path>) -> Result<(), Failure> {
        if out.is_none() && !self.json && io::stdout().is_terminal() {
            return Err(Failure::bad_input(
                "the output is binary; pass --out FILE, or redirect it",
            ));
        }
        Ok(())
    }

    /// Writes `bytes` to `out`, or else to standard output. With `--json`, standard output gets
    /// `json` in either case. It never replaces a file that holds a secret.
    pub fn artifact(&self, bytes: &[u8], out: Option<&Path>, json: &Value) -> Result<(), Failure> {
        let file = out.filter(|path| !is_standard_stream(path));
        if let Some(path) = file {
            check_replaceable(path)?;
            std::fs::write(path, bytes).map_err(|error| unwritable(path, &error))?;
        }
        match (self.json, file) {
            (true, _) => self.result("", json),
            (false, None) => print(bytes),
            (false, Some(_)) => Ok(()),
        }
    }

    /// Tells the user of something that the command did, on standard error.
    pub fn warn(&self, message: &str) {
        // The command has succeeded whether or not anyone reads this.
        drop(if self.json {
            writeln!(io::stderr(), "{}", json!({ "warning": message }))
        } else {
            writeln!(io::stderr(), "picnic: warning: {message}")
        });
    }

    /// Tells the user which request the command waits for, on standard error.
    pub fn waiting(&self, id: &str) {
        drop(if self.json {
            writeln!(
                io::stderr(),
                "{}",
                json!({ "waiting": { "approval_id": id } })
            )
        } else {
            writeln!(
                io::stderr(),
                "picnic: waiting for approvers to run `picnic approval approve {id}`"
            )
        });
    }

    /// Returns whether a person is there to answer a question.
    pub fn is_interactive(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Shows `warning`, and fails unless the user agrees to go on.
    pub fn confirm(&self, warning: &str) -> Result<(), Failure> {
        drop(write!(io::stderr(), "picnic: {warning}\nGo on? [y/N] "));
        let answer = io::stdin().lines().next().and_then(Result::ok);
        match answer.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Failure::bad_input("nothing was changed")),
        }
    }

    pub fn failure(&self, failure: &Failure) {
        let Failure {
            status,
            reason,
            message,
            retry_delay,
            approval_id,
        } = failure;
        // If these writes fail, only the exit status is left to speak.
        if *status == Status::InvalidSignature {
            drop(self.result(&format!("INVALID: {message}"), &json!({ "valid": false })));
        } else if self.json {
            let retry = retry_delay.map(|delay| delay.as_secs_f64());
            let mut error = json!({ "error": { "reason": reason, "message": message, "retry_delay_seconds": retry } });
            if let Some(id) = approval_id {
                error["error"]["approval_id"] = id.as_str().into();
            }
            drop(writeln!(io::stderr(), "{error}"));
        } else if approval_id.is_some() {
            drop(writeln!(
                io::stderr(),
                "picnic: APPROVAL_REQUIRED: {message}, or add --wait"
            ));
        } else {
            drop(writeln!(io::stderr(), "picnic: {message}"));
        }
    }
}

fn print(bytes: &[u8]) -> Result<(), Failure> {
    print_piece(bytes).map(drop)
}

/// Returns whether anyone still reads.
pub fn print_piece(bytes: &[u8]) -> Result<bool, Failure> {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::bad_input(
            format!("cannot write standard output: {error}"),
        )),
        written => Ok(written.is_ok()),
    }
}

/// RFC 3339, to the second.
pub fn time(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time)
        .map_or_else(|error| error.to_string(), |time| format!("{time:.0}"))
}

/// As flags take it, such as `1h 30m`.
pub fn period(period: Duration) -> String {
    jiff::SignedDuration::try_from(period)
        .map_or_else(|error| error.to_string(), |period| format!("{period:#}"))
}

/// Someone else's text, with whatever could steer a terminal or reorder the line escaped.
pub fn printable(text: &str) -> String {
    let shown = |letter: char| match letter {
        '"' | '\'' | '\\' => letter.to_string(),
        _ => letter.escape_debug().to_string(),
    };
    text.chars().map(shown).collect()
}

/// Labels and their values, one on each line.
pub fn fields(rows: impl IntoIterator<Item = (&'static str, String)>) -> String {
    table(
        rows.into_iter()
            .map(|(label, value)| [format!("{label}:"), value]),
    )
}

pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// Lines up the columns of `rows`.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [_; COLUMNS] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    let lines = rows.iter().map(|row| {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:0$}", width.min(MAX_COLUMN)))
            .collect();
        cells.join("  ").trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}
