//! `picnic proof`, which needs no server.

mod values;
mod work;

use std::path::{Path, PathBuf};

use picnic_proof::{Circuit, Error, Input, Params, Rejection, Statement};
use serde_json::json;

use self::values::Places;
use crate::Context;
use crate::arguments::{ProofCommand, ProofCreateArguments, ProofVerifyArguments};
use crate::failure::{Failure, Status};
use crate::files::{self, is_standard_stream, require_one_standard_input, would_overwrite};
use crate::secrets::check_writable;

/// Room for the most gates that a circuit may have, at 64 bytes a line.
const MAX_CIRCUIT_BYTES: usize = 64 * Circuit::MAX_GATES;

pub fn run(context: &Context, command: ProofCommand) -> Result<(), Failure> {
    match command {
        ProofCommand::Create(arguments) => create(context, arguments),
        ProofCommand::Verify(arguments) => verify(context, arguments),
    }
}

fn create(context: &Context, arguments: ProofCreateArguments) -> Result<(), Failure> {
    let ProofCreateArguments {
        statement,
        secret,
        system,
        level,
        out,
    } = arguments;
    let secret = values::secret_files(&secret)?;
    let mut sources: Vec<_> = secret.iter().map(|(_, file)| PathBuf::from(file)).collect();
    sources.push(statement.circuit.clone());
    require_one_standard_input(&sources)?;
    check_destination(&out, &sources)?;

    let circuit = read_circuit(&statement.circuit)?;
    let mut inputs = Places::inputs(&circuit);
    inputs.fill(&statement.public, |text, bits| {
        values::parse(text, bits).map(Input::Public)
    })?;
    inputs.fill(&secret, |file, bits| {
        values::read(file, bits).map(Input::Secret)
    })?;
    let inputs = inputs.all(|index| format!("--secret {index}=FILE or --public {index}=HEX"))?;

    let purpose = statement.context.unwrap_or_default();
    let proved = work::run("proving", context.output, |engine| {
        engine.prove(
            Params { system, level },
            &circuit,
            &inputs,
            purpose.as_bytes(),
        )
    })?;

    let outputs: Vec<_> = proved
        .statement
        .outputs()
        .iter()
        .map(|value| value.to_hex())
        .collect();
    let json = json!({
        "system": system.name(),
        "level": level.name(),
        "proof_bytes": proved.proof.len(),
        "outputs": outputs,
    });
    context.output.artifact(&proved.proof, Some(&out), &json)?;
    if context.output.json {
        return Ok(());
    }
    let lines: Vec<_> = (outputs.iter().enumerate())
        .map(|(index, hex)| format!("{index}={hex}"))
        .collect();
    context.output.result(&lines.join("\n"), &json)
}

fn verify(context: &Context, arguments: ProofVerifyArguments) -> Result<(), Failure> {
    let ProofVerifyArguments {
        proof,
        statement,
        output,
        level,
    } = arguments;
    require_one_standard_input([&proof, &statement.circuit])?;
    let mut proof = files::Input::open(&proof)?;
    let circuit = read_circuit(&statement.circuit)?;
    let mut inputs = Places::inputs(&circuit);
    inputs.fill(&statement.public, values::parse)?;
    let mut outputs = Places::outputs(&circuit);
    outputs.fill(&output, values::parse)?;
    let outputs = outputs.all(|index| format!("--output {index}=HEX"))?;
    let purpose = statement.context.unwrap_or_default();
    let statement = Statement::new(&circuit, inputs.values, outputs, purpose.as_bytes())?;

    // An input without --public is taken as secret, which the verifier must not overlook.
    let secret: Vec<_> = (statement.public_inputs().iter().enumerate())
        .filter_map(|(index, value)| value.is_none().then_some(index))
        .collect();
    let listed = match &secret[..] {
        [] => "none".to_owned(),
        indices => Vec::from_iter(indices.iter().map(usize::to_string)).join(", "),
    };

    // A longer file is cut just past the limit, and stays invalid.
    let proof = proof.read_past(statement.max_proof_bytes())?;
    let verdict = work::run("verifying", context.output, |engine| {
        engine.verify(&statement, level, proof)
    });
    let Params { system, level } = verdict.map_err(|rejection| match rejection {
        Rejection::Malformed | Rejection::Wrong => Failure::invalid_signature(rejection).adding(
            &format!("; inputs without --public, and so secret: {listed}"),
        ),
        _ => Failure::invalid_signature(rejection),
    })?;
    let text = format!("valid {system} proof at level {level}, with secret inputs: {listed}");
    let json = json!({ "valid": true, "system": system.name(), "level": level.name(), "secret_inputs": secret });
    context.output.result(&text, &json)
}

/// Fails before the work, which can be long.
fn check_destination(out: &Path, sources: &[PathBuf]) -> Result<(), Failure> {
    if is_standard_stream(out) {
        return Err(Failure::bad_input(
            "standard output takes the circuit's outputs; name a file for the proof",
        ));
    } else if sources.iter().any(|source| would_overwrite(source, out)) {
        return Err(Failure::bad_input(
            "--out is the file of the circuit or of a secret, which would be lost; choose another name",
        ));
    }
    check_writable(out)
}

fn read_circuit(path: &Path) -> Result<Circuit, Failure> {
    let mut file = files::Input::open(path)?;
    let name = file.name.clone();
    let Some(bytes) = file.read_within(MAX_CIRCUIT_BYTES)? else {
        return Err(Failure::bad_input(format!(
            "{name} is over the limit of {MAX_CIRCUIT_BYTES} bytes for a circuit"
        )));
    };
    Circuit::from_bristol(&encoding_rs::UTF_8.decode(bytes).0)
        .map_err(|error| Failure::bad_input(format!("{name}, {error}")))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Randomness(_) | Error::Fault => Status::Unavailable,
            _ => Status::BadInput,
        };
        Self::new(status, error.to_string())
    }
}
