//! How time and memory grow from one SHA-256 block to a chain of ten.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use picnic_proof::{Builder, Circuit, Engine, Level, Params, System, Tier};

use super::circuits::{Case, verify};
use crate::timing::{heading, keep, median, race};

/// The argument with which the benchmark starts itself, to measure a process that makes one proof.
pub const CHILD: &str = "one-proof";
const LINKS: usize = 10;
const READINGS: usize = 15;

pub fn run(engine: &Engine, tier: Tier, sha_256: &Circuit) -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let cases = [
        Case::new("one", sha_256.clone()),
        Case::new("chain", chain(sha_256)?),
    ];

    for case in &cases {
        let mut text = Vec::new();
        case.circuit.write_bristol(&mut text)?;
        std::fs::write(folder.path().join(&case.name), &text)?;
    }
    let [one, chain] = &cases;

    heading(
        "From one SHA-256 block to a chain of ten, at L1",
        &["Measure", "One", "Ten", "Ratio"],
    );
    row(
        "Thousands of gates",
        cases
            .each_ref()
            .map(|case| case.circuit.gates() as f64 / 1e3),
    );
    row(
        "Thousands of wires kept at once",
        cases
            .each_ref()
            .map(|case| case.circuit.width() as f64 / 1e3),
    );
    let in_ms = |times: [f64; 2]| times.map(|seconds| 1e3 * seconds);
    let paths = cases.each_ref().map(|case| folder.path().join(&case.name));
    // In one process, the allocator would keep the small circuit's memory and not the large one's.
    let mut readings = [Vec::new(), Vec::new()];
    for _ in 0..READINGS {
        for (path, times) in paths.iter().zip(&mut readings) {
            times.push(in_new_process(tier, System::ZkbPlusPlus, path)?.0);
        }
    }
    row("Reading the circuit, ms", in_ms(readings.map(median)));
    for &system in System::ALL {
        let params = Params {
            system,
            level: Level::L1,
        };
        let proving = race([&mut || keep(one.prove(engine, params)), &mut || {
            keep(chain.prove(engine, params))
        }]);
        row(&format!("{system}: proving, ms"), in_ms(proving));
        let proofs = cases.each_ref().map(|case| case.prove(engine, params));
        let verifying = race([&mut || verify(engine, &proofs[0]), &mut || {
            verify(engine, &proofs[1])
        }]);
        row(&format!("{system}: verifying, ms"), in_ms(verifying));
        let peak = |path| in_new_process(tier, system, path).map(|(_, kib)| kib / 1024.0);
        row(
            &format!("{system}: peak memory, MiB"),
            [peak(&paths[0])?, peak(&paths[1])?],
        );
    }
    Ok(())
}

/// Reads a circuit, proves and verifies. Prints the reading's seconds and the peak memory in KiB.
pub fn child(tier: Tier, arguments: &[String]) -> Result<(), Box<dyn Error>> {
    let [system, path] = arguments else {
        return Err("expected a system and a circuit's file".into());
    };
    let start = Instant::now();
    let case = Case::new("", Circuit::from_bristol(&std::fs::read_to_string(path)?)?);
    let reading = start.elapsed().as_secs_f64();
    let engine = Engine::new(tier)?;
    verify(
        &engine,
        &case.prove(
            &engine,
            Params {
                system: system.parse()?,
                level: Level::L1,
            },
        ),
    );
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status
        .split_whitespace()
        .skip_while(|&word| word != "VmHWM:")
        .nth(1);
    println!(
        "{reading} {}",
        peak.ok_or("the kernel gives no peak of memory")?
    );
    Ok(())
}

/// Returns what [`child`] prints.
fn in_new_process(
    tier: Tier,
    system: System,
    circuit: &Path,
) -> Result<(f64, f64), Box<dyn Error>> {
    let output = Command::new(std::env::current_exe()?)
        .args(["--tier", tier.name(), CHILD, system.name()])
        .arg(circuit)
        .output()?;
    let printed = str::from_utf8(&output.stdout)?.trim();
    let (seconds, kib) = printed.split_once(' ').ok_or(format!("{output:?}"))?;
    Ok((seconds.parse()?, kib.parse()?))
}

/// Hashes ten secret blocks.
fn chain(compress: &Circuit) -> Result<Circuit, Box<dyn Error>> {
    let mut builder = Builder::new(&[LINKS * 512, 256])?;
    let mut state = builder.input(1);
    for block in builder.input(0).chunks(512) {
        state = builder.call(compress, &[block, &state]).concat();
    }
    builder.output(&state);
    Ok(builder.finish()?)
}

fn row(measure: &str, [one, ten]: [f64; 2]) {
    println!("| {measure} | {one:.1} | {ten:.1} | {:.1} |", ten / one);
}
