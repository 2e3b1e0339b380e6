//! The values that the command line gives a circuit's inputs and outputs.

use std::path::Path;

use picnic_proof::{Circuit, Value};

use crate::failure::Failure;
use crate::files::Input;

/// Sixteen bytes for each digit of the widest value, which leaves room for spaces and UTF-16.
const MAX_SECRET_BYTES: usize = 4 * Circuit::MAX_VALUE_BITS;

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
                "{} {index}, of {bits} bits, has no value; pass {}",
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

/// Reads a secret from its file.
pub fn read(file: &str, bits: usize) -> Result<Value, Failure> {
    let path = Path::new(file);
    // The usual error would repeat the file's name, which is then the secret.
    if Value::from_hex(bits, file).is_ok() && !path.exists() {
        return Err(Failure::bad_input(
            "there is no such file; --secret takes the name of a file that has the value, and never the value",
        ));
    }
    let input = Input::open(path)?;
    let name = input.name.clone();
    let text = input.into_text(MAX_SECRET_BYTES, "the value in hex")?;
    Value::from_hex(bits, &text).map_err(|error| Failure::bad_input(format!("{name}: {error}")))
}
