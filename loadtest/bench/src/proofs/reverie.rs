//! Reverie, Trail of Bits' KKW prover, run as a program beside our library.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

use picnic_proof::{Engine, Input, Statement};

use super::KKW_L1;
use super::circuits::{Case, verify};
use crate::timing::{heading, keep, race};

pub fn run(engine: &Engine, cases: &[Case]) -> Result<(), Box<dyn Error>> {
    let built = Command::new("./build-reverie")
        .stderr(std::io::stderr())
        .output()?;
    if !built.status.success() {
        println!("NOT RUN: the comparison with Reverie, which did not build");
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let reverie = Reverie {
        program: String::from_utf8(built.stdout)?.trim().into(),
        folder: folder.path(),
    };
    heading(
        "KKW at L1 beside Reverie, on one thread",
        &[
            "Circuit",
            "Reverie, kB",
            "Ours, kB",
            "Its start-up, ms",
            "Its proving, ms",
            "Ours, ms",
            "Speed-up",
            "Its verifying, ms",
            "Ours, ms",
            "Speed-up",
        ],
    );
    for case in cases {
        let proved = case.prove(engine, KKW_L1);
        std::fs::write(folder.path().join("program"), program(&proved.statement)?)?;
        std::fs::write(folder.path().join("witness"), witness(&case.inputs))?;
        let [start_up, its_proving, proving, its_verifying, verifying] = race([
            &mut || reverie.run("oneshot"),
            &mut || reverie.run("prove"),
            &mut || keep(case.prove(engine, KKW_L1)),
            &mut || reverie.run("verify"),
            &mut || verify(engine, &proved),
        ])
        .map(|seconds| 1e3 * seconds);
        // Our times have no start-up, so it is not held against Reverie.
        let [its_proving, its_verifying] = [its_proving, its_verifying].map(|ms| ms - start_up);
        println!(
            "| {} | {:.1} | {:.1} | {start_up:.1} | {its_proving:.1} | {proving:.1} | {:.1} | {its_verifying:.1} | {verifying:.1} | {:.1} |",
            case.name,
            folder.path().join("proof").metadata()?.len() as f64 / 1e3,
            proved.proof.len() as f64 / 1e3,
            its_proving / proving,
            its_verifying / verifying,
        );
    }
    Ok(())
}

struct Reverie<'a> {
    program: PathBuf,
    folder: &'a Path,
}

impl Reverie<'_> {
    /// `oneshot` only reads the program and runs it in the clear.
    fn run(&self, operation: &str) {
        let files = "--program-path program --witness-path witness --proof-path proof";
        let output = Command::new(&self.program)
            .args(["--operation", operation])
            .args(files.split(' '))
            .env("RAYON_NUM_THREADS", "1")
            .current_dir(self.folder)
            .output()
            .expect("Reverie was built");
        // It exits with 0 after some failures.
        let last_line: &[u8] = if operation == "oneshot" {
            b"\n()\n"
        } else {
            b"\nOk(())\n"
        };
        assert!(
            output.status.success() && output.stdout.ends_with(last_line),
            "{output:?}"
        );
    }
}

/// The secret bits, as digits.
fn witness(inputs: &[Input]) -> String {
    let mut digits = String::new();
    for input in inputs {
        if let Input::Secret(value) = input {
            digits.extend((0..value.bits()).map(|bit| if value.bit(bit) { '1' } else { '0' }));
        }
    }
    digits
}

/// The numbers of Reverie's operations on bits.
#[derive(Clone, Copy)]
enum Operation {
    Input = 0,
    Xor = 2,
    XorConstant = 3,
    And = 6,
    AssertZero = 8,
    Constant = 9,
}

/// The statement as Reverie reads it: a list of operations in bincode, which ends by asserting that
/// each output bit is the statement's.
fn program(statement: &Statement) -> Result<Vec<u8>, Box<dyn Error>> {
    const ON_BITS: u32 = 0;
    const SIZE_HINT: u32 = 3;
    let circuit = statement.circuit();
    let mut operations = Vec::new();
    let mut add = |operation: Operation, wires: &[usize], constant: Option<bool>| {
        let mut bytes = [ON_BITS, operation as u32].map(u32::to_le_bytes).concat();
        bytes.extend(wires.iter().flat_map(|&wire| (wire as u64).to_le_bytes()));
        bytes.extend(constant.map(u8::from));
        operations.push(bytes);
    };

    let mut wire_count = 0;
    for (&width, public) in circuit.input_widths().iter().zip(statement.public_inputs()) {
        for bit in 0..width {
            match public {
                None => add(Operation::Input, &[wire_count], None),
                Some(value) => add(Operation::Constant, &[wire_count], Some(value.bit(bit))),
            }
            wire_count += 1;
        }
    }

    let mut text = Vec::new();
    circuit.write_bristol(&mut text)?;
    let mut output_bits =
        (statement.outputs().iter()).flat_map(|value| (0..value.bits()).map(|bit| value.bit(bit)));
    for line in String::from_utf8(text)?.lines().skip(4) {
        let (numbers, name) = line.rsplit_once(' ').ok_or(line)?;
        let wires: Vec<usize> = numbers
            .split(' ')
            .skip(2)
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        match (name, &wires[..]) {
            ("XOR", &[left, right, to]) => add(Operation::Xor, &[to, left, right], None),
            ("AND", &[left, right, to]) => add(Operation::And, &[to, left, right], None),
            ("INV", &[from, to]) => add(Operation::XorConstant, &[to, from], Some(true)),
            ("EQ", &[constant, to]) => add(Operation::Constant, &[to], Some(constant == 1)),
            // The writer copies a wire only to make it an output.
            ("EQW", &[from, to]) => {
                add(Operation::XorConstant, &[to, from], output_bits.next());
                add(Operation::AssertZero, &[to], None);
            }
            _ => return Err(line.into()),
        }
        wire_count += 1;
    }

    let count = 1 + operations.len() as u64;
    // The hint has the number of wires for words, and then of those for bits.
    let wire_counts = [1, wire_count as u64].map(u64::to_le_bytes).concat();
    Ok([
        &count.to_le_bytes()[..],
        &SIZE_HINT.to_le_bytes(),
        &wire_counts,
        &operations.concat(),
    ]
    .concat())
}
