//! The parser.

use std::iter::Peekable;
use std::num::IntErrorKind;

use super::error::{BristolError, Problem};
use crate::circuit::builder::total_bits;
use crate::{Builder, Circuit, LimitError, Wire};

const MAX_WIRES: usize = Circuit::MAX_VALUE_BITS + Circuit::MAX_GATES;
/// The most of an unknown gate's name that an error shows.
const SHOWN_LETTERS: usize = 12;

/// A line that is not blank, after its number.
type Line<'a> = (usize, &'a str);

impl Circuit {
    /// Reads a circuit in Bristol Fashion, or in the older Bristol format.
    ///
    /// No memory is taken on the header's word before all the gates have been read and found right.
    ///
    /// # Errors
    /// Fails, with the line, if the text is not a whole and consistent circuit within the limits.
    pub fn from_bristol(text: &str) -> Result<Self, BristolError> {
        let line_end = if text.contains('\n') { '\n' } else { '\r' };
        let lines = text.trim_start_matches('\u{feff}').split(line_end);
        let lines = (1..).zip(lines.map(str::trim_ascii));
        let mut lines = lines.filter(|(_, line)| !line.is_empty()).peekable();
        let header = Header::read(&mut lines)?;
        Self::from_gates(&header, lines, text.len()).map_err(|error| BristolError {
            is_older_format: header.is_older_format,
            ..error
        })
    }

    fn from_gates<'a>(
        header: &Header,
        lines: impl Iterator<Item = Line<'a>>,
        file_bytes: usize,
    ) -> Result<Self, BristolError> {
        let at_header = |problem: Problem| problem.at(header.line);

        let mut reader = GateReader::new(header, file_bytes).map_err(at_header)?;
        let mut found = 0;
        for (number, line) in lines {
            if found == header.gates {
                return Err(Problem::ExtraGate(header.gates).at(number));
            }
            reader.read(line).map_err(|problem| problem.at(number))?;
            found += 1;
        }
        if found < header.gates {
            let counted = header.gates;
            return Err(at_header(Problem::MissingGates { counted, found }));
        }
        reader.finish(&header.outputs).map_err(at_header)
    }
}

struct Header {
    line: usize,
    gates: usize,
    wires: usize,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    is_older_format: bool,
}

impl Header {
    fn read<'a>(
        lines: &mut Peekable<impl Iterator<Item = Line<'a>>>,
    ) -> Result<Self, BristolError> {
        let (line, counts) = lines.next().unwrap_or((1, ""));
        let Some(&[gates, wires]) = numbers(counts).as_deref() else {
            return Err(Problem::Header.at(line));
        };
        if gates > Circuit::MAX_GATES {
            return Err(Problem::from(LimitError::Gates).at(line));
        } else if wires > MAX_WIRES {
            return Err(Problem::WireLimit(MAX_WIRES).at(line));
        }

        let second = lines.next().unwrap_or((line + 1, ""));
        let is_gate = |(_, text): &Line| text.ends_with(|last: char| last.is_ascii_alphabetic());
        let is_older_format = lines.peek().is_some_and(is_gate);
        let (inputs, outputs, output_line) = if is_older_format {
            let Some(&[first, other, output]) = numbers(second.1).as_deref() else {
                return Err(Problem::OlderWidths.at(second.0));
            };
            // The older format gives a circuit with one input a second of no bits.
            let inputs = [first, other].into_iter().filter(|&width| width > 0);
            (inputs.collect(), vec![output], second.0)
        } else {
            let third = lines.next().unwrap_or((second.0 + 1, ""));
            (widths("input", second)?, widths("output", third)?, third.0)
        };
        for (kind, widths, line) in [
            ("input", &inputs, second.0),
            ("output", &outputs, output_line),
        ] {
            let bits = total_bits(kind, widths).map_err(|error| Problem::from(error).at(line))?;
            if bits > wires {
                return Err(Problem::TooFewWires { wires, kind, bits }.at(line));
            }
        }
        Ok(Self {
            line,
            gates,
            wires,
            inputs,
            outputs,
            is_older_format,
        })
    }
}

fn widths(kind: &'static str, (line, text): Line) -> Result<Vec<usize>, BristolError> {
    match numbers(text).as_deref() {
        Some([count, widths @ ..]) if *count == widths.len() => Ok(widths.to_vec()),
        _ => Err(Problem::Widths(kind).at(line)),
    }
}

fn numbers(text: &str) -> Option<Vec<usize>> {
    // A number that is too large to hold is still past a limit, which is the better error.
    let number = |word: &str| match word.parse::<usize>() {
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(usize::MAX),
        parsed => parsed.ok(),
    };
    // One number past the most that a header's line can have is enough to refuse it.
    let words = text
        .split_ascii_whitespace()
        .take(Circuit::MAX_VALUE_BITS + 2);
    words.map(number).collect()
}

struct GateReader {
    builder: Builder,
    input_bits: usize,
    /// What each of the file's wires after the inputs has been set to.
    wires: Vec<Option<Wire>>,
    /// The numbers of the current line.
    numbers: Vec<usize>,
}

impl GateReader {
    fn new(header: &Header, file_bytes: usize) -> Result<Self, Problem> {
        let input_bits = total_bits("input", &header.inputs)?;
        // Setting a wire takes at least a digit and a space.
        if header.wires - input_bits > file_bytes / 2 {
            return Err(Problem::TooManyWires(header.wires));
        }
        Ok(Self {
            builder: Builder::new(&header.inputs)?,
            input_bits,
            wires: vec![None; header.wires - input_bits],
            numbers: Vec::new(),
        })
    }

    fn read(&mut self, line: &str) -> Result<(), Problem> {
        let mut words = line.split_ascii_whitespace();
        let name = words.next_back().ok_or(Problem::Gate)?;
        let mut numbers = std::mem::take(&mut self.numbers);
        numbers.clear();
        // One number too many is enough to refuse a line. A gate has two counts, and at most three
        // wires for each one that it sets.
        for word in words.take(3 + 3 * self.wire_count()) {
            numbers.push(word.parse().map_err(|_| Problem::Gate)?);
        }
        match &numbers[..] {
            [inputs, outputs, wires @ ..] if inputs.checked_add(*outputs) == Some(wires.len()) => {
                let (inputs, outputs) = wires.split_at(*inputs);
                self.add(name, inputs, outputs)?;
            }
            _ => return Err(Problem::Gate),
        }
        self.numbers = numbers;
        Ok(())
    }

    fn add(&mut self, name: &str, inputs: &[usize], outputs: &[usize]) -> Result<(), Problem> {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        let wire = match (inputs, outputs) {
            (&[left, right], [_]) if is("XOR") => {
                self.builder.xor(self.get(left)?, self.get(right)?)
            }
            (&[left, right], [_]) if is("AND") => {
                self.builder.and(self.get(left)?, self.get(right)?)
            }
            (&[input], [_]) if is("INV") || is("NOT") => self.builder.not(self.get(input)?),
            (&[input], [_]) if is("EQW") => self.get(input)?,
            ([0], [_]) if is("EQ") => Wire::ZERO,
            ([1], [_]) if is("EQ") => Wire::ONE,
            ([_], [_]) if is("EQ") => return Err(Problem::Constant),
            (_, [_, ..]) if is("MAND") && inputs.len() == 2 * outputs.len() => {
                return self.add_many_ands(inputs, outputs);
            }
            _ if is("XOR") || is("AND") => {
                return Err(Problem::Arity("XOR and AND take two inputs and one output"));
            }
            _ if is("MAND") => {
                return Err(Problem::Arity(
                    "MAND takes two inputs for each output, and at least one output",
                ));
            }
            _ if ["INV", "NOT", "EQW", "EQ"].into_iter().any(is) => {
                return Err(Problem::Arity(
                    "INV, NOT, EQ and EQW take one input and one output",
                ));
            }
            _ => {
                return Err(Problem::UnknownGate(
                    name.chars().take(SHOWN_LETTERS).collect(),
                ));
            }
        };
        self.set(outputs[0], wire)
    }

    /// A MAND gate lists the left inputs of all its AND gates, and then their right inputs.
    fn add_many_ands(&mut self, inputs: &[usize], outputs: &[usize]) -> Result<(), Problem> {
        let inputs: Vec<_> = inputs
            .iter()
            .map(|&wire| self.get(wire))
            .collect::<Result<_, _>>()?;
        let (lefts, rights) = inputs.split_at(outputs.len());
        for ((&left, &right), &output) in lefts.iter().zip(rights).zip(outputs) {
            let wire = self.builder.and(left, right);
            self.set(output, wire)?;
        }
        Ok(())
    }

    fn finish(mut self, output_widths: &[usize]) -> Result<Circuit, Problem> {
        let mut next = self.wire_count() - output_widths.iter().sum::<usize>();
        for width in output_widths {
            let wires = (next..next + width)
                .map(|wire| self.get(wire).map_err(|_| Problem::UnsetOutput(wire)));
            self.builder.output(&wires.collect::<Result<Vec<_>, _>>()?);
            next += width;
        }
        drop(self.wires);
        Ok(self.builder.finish()?)
    }

    fn get(&self, wire: usize) -> Result<Wire, Problem> {
        match self.place(wire)? {
            None => Ok(Wire::input(wire)),
            Some(place) => self.wires[place].ok_or(Problem::Unset(wire)),
        }
    }

    fn set(&mut self, wire: usize, value: Wire) -> Result<(), Problem> {
        let place = self.place(wire)?.ok_or(Problem::SetsInput(wire))?;
        match self.wires[place].replace(value) {
            None => Ok(()),
            Some(_) => Err(Problem::SetTwice(wire)),
        }
    }

    /// The place of `wire` in `self.wires`, or `None` for an input.
    fn place(&self, wire: usize) -> Result<Option<usize>, Problem> {
        let wires = self.wire_count();
        if wire >= wires {
            return Err(Problem::NoSuchWire { wire, wires });
        }
        Ok(wire.checked_sub(self.input_bits))
    }

    fn wire_count(&self) -> usize {
        self.input_bits + self.wires.len()
    }
}
