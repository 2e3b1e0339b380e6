//! The values that the command line gives a circuit's inputs and outputs.

use std::io::{self, IsTerminal};
use std::path::Path;

use picnic_proof::{Circuit, Value};
use zeroize::Zeroizing;

use crate::arguments::indexed;
use crate::failure::Failure;
use crate::files::{Input, is_standard_stream};

/// A secret's file may have 16 bytes for each digit and some more, for spaces and UTF-16.
const SECRET_BYTES_PER_BIT: usize = 4;
const SPARE_BYTES: usize = 4096;

const SECRET_USAGE: &str = "--secret takes an input's number and the file that has its value, such as 0=key.hex, and never the value";

/// A circuit's inputs or its outputs, and what has been given for each.
pub struct Places<'a, T> {
    kind: &'static str,
    widths: &'a [usize],
    pub values: Vec<Option<T>>,
}

impl<'a, T> Places<'a, T> {
    pub fn inputs(circuit: &'a Circuit) -> Self {
        Self::new("input", circuit.input_widths())
    }

    pub fn outputs(circuit: &'a Circuit) -> Self {
        Self::new("output", circuit.output_widths())
    }

    fn new(kind: &'static str, widths: &'a [usize]) -> Self {
        Self {
            kind,
            widths,
            values: widths.iter().map(|_| None).collect(),
        }
    }

    /// Takes the arguments of one flag. `read` gets the text after the index, and the width.
    pub fn fill(
        &mut self,
        given: &[(usize, String)],
        read: impl Fn(&str, usize) -> Result<T, Failure>,
    ) -> Result<(), Failure> {
        let kind = self.kind;
        for (index, text) in given {
            let problem = match self.values.get_mut(*index) {
                None => format!(
                    "the circuit has no {kind} {index}; they count from 0, and its last is {}",
                    self.widths.len() - 1
                ),
                Some(Some(_)) => format!("{kind} {index} is given twice; give it once"),
                Some(place) => match read(text, self.widths[*index]) {
                    Ok(value) => {
                        *place = Some(value);
                        continue;
                    }
                    Err(failure) => format!("{kind} {index}: {}", failure.message),
                },
            };
            return Err(Failure::bad_input(problem));
        }
        Ok(())
    }

    /// Fails if one is missing. `flags` says how it could be given.
    pub fn all(self, flags: impl Fn(usize) -> String) -> Result<Vec<T>, Failure> {
        let missing = |index| {
            let bits = self.widths[index];
            Failure::bad_input(format!(
                "the {bits}-bit {} {index} has no value; pass {}",
                self.kind,
                flags(index)
            ))
        };
        (self.values.into_iter().enumerate())
            .map(|(index, value)| value.ok_or_else(|| missing(index)))
            .collect()
    }
}

pub fn parse(text: &str, bits: usize) -> Result<Value, Failure> {
    Value::from_hex(bits, text).map_err(|error| Failure::bad_input(error.to_string()))
}

/// Reads the arguments of `--secret`, and quotes none of them.
pub fn secret_files(arguments: &[String]) -> Result<Vec<(usize, String)>, Failure> {
    let parse = |argument: &String| indexed(argument).ok().filter(|(_, file)| !file.is_empty());
    let files: Option<_> = arguments.iter().map(parse).collect();
    files.ok_or_else(|| Failure::bad_input(SECRET_USAGE))
}

/// Reads a secret from its file, or asks for it on a terminal.
pub fn read(file: &str, bits: usize) -> Result<Value, Failure> {
    let path = Path::new(file);
    if is_standard_stream(path) && io::stdin().is_terminal() {
        let typed = rpassword::prompt_password(format!("Secret of {bits} bits, in hex: "));
        let typed =
            typed.map_err(|error| Failure::bad_input(format!("cannot read it: {error}")))?;
        return parse(&Zeroizing::new(typed), bits);
    }
    // The usual error would repeat the name, which may be the secret itself, or nearly.
    let is_mostly_hex = 2 * file.bytes().filter(u8::is_ascii_hexdigit).count() > file.len();
    if is_mostly_hex && !file.contains(['.', '/']) && !path.exists() {
        return Err(Failure::bad_input(format!(
            "there is no such file; {SECRET_USAGE}"
        )));
    }
    let input = Input::open(path)?;
    let name = input.name.clone();
    let text = input.into_text(
        SECRET_BYTES_PER_BIT * bits + SPARE_BYTES,
        "the value in hex",
    )?;
    Value::from_hex(bits, &text).map_err(|error| Failure::bad_input(format!("{name}: {error}")))
}
