//! The statements that are measured.

use std::error::Error;
use std::path::Path;

use picnic_lowmc::LowMc;
use picnic_proof::{Builder, Circuit, Engine, Input, Level, Params, Proved, Value};

pub const SHA_256: &str = "SHA-256";

/// A circuit whose first input is secret, and whose second is public.
pub struct Case {
    pub name: String,
    pub circuit: Circuit,
    pub inputs: [Input; 2],
}

impl Case {
    pub fn new(name: &str, circuit: Circuit) -> Self {
        let value = |input: usize| {
            Value::from_fn(circuit.input_widths()[input], |bit| bit % (3 + input) == 0)
        };
        Self {
            name: name.to_owned(),
            inputs: [Input::Secret(value(0)), Input::Public(value(1))],
            circuit,
        }
    }

    pub fn prove(&self, engine: &Engine, params: Params) -> Proved {
        engine
            .prove(params, &self.circuit, &self.inputs, b"")
            .expect("the inputs fit")
    }
}

pub fn verify(engine: &Engine, proved: &Proved) {
    engine
        .verify(&proved.statement, Level::L1, &proved.proof)
        .expect("the proof is right");
}

pub fn all() -> Result<Vec<Case>, Box<dyn Error>> {
    let mut cases = Vec::new();
    for (name, file) in [("AES-128", "aes_128.txt"), (SHA_256, "sha256.txt")] {
        match std::env::var_os("PICNIC_SHARED_DIR").filter(|folder| !folder.is_empty()) {
            Some(folder) => {
                let path = Path::new(&folder).join("circuits").join(file);
                let text = std::fs::read_to_string(&path)
                    .map_err(|error| format!("{}: {error}", path.display()))?;
                cases.push(Case::new(name, Circuit::from_bristol(&text)?));
            }
            None => println!("NOT RUN: proofs about {name}, because PICNIC_SHARED_DIR is not set"),
        }
    }
    for (bits, sboxes, rounds) in [(129, 43, 4), (128, 10, 20)] {
        let cipher = LowMc::generate(bits, sboxes, rounds)?;
        let mut builder = Builder::new(&[bits, bits])?;
        let ciphertext = builder.lowmc(&cipher, &builder.input(0), &builder.input(1));
        builder.output(&ciphertext);
        cases.push(Case::new(
            &format!("LowMC {bits}-{sboxes}-{rounds}"),
            builder.finish()?,
        ));
    }
    Ok(cases)
}
