//! Zero-knowledge proofs about Boolean circuits, with no I/O and no threads of their own.
//!
//! A proof shows that its maker knows secret inputs which take a circuit, with given public inputs,
//! to given outputs. The format is this project's own, and no cryptographer has reviewed it.
//!
//! Of the project's crates it depends only on `picnic-scheme`, `picnic-lowmc` and `picnic-simd`.
//!
//! ```
//! use picnic_proof::{Builder, Engine, Input, Level, Params, Statement, System, Value};
//!
//! // "I know the LowMC key that encrypts this block to that one."
//! let cipher = picnic_lowmc::LowMc::generate(128, 10, 20)?;
//! let mut builder = Builder::new(&[128, 128])?;
//! let ciphertext = builder.lowmc(&cipher, &builder.input(0), &builder.input(1));
//! builder.output(&ciphertext);
//! let circuit = builder.finish()?;
//!
//! let key = Value::from_be_bytes(b"sixteen byte key");
//! let block = Value::from_be_bytes(&[0; 16]);
//! let inputs = [Input::Secret(key), Input::Public(block.clone())];
//! let params = Params { system: System::Kkw, level: Level::L1 };
//! let proved = Engine::best().prove(params, &circuit, &inputs, b"an example")?;
//!
//! let outputs = proved.statement.outputs().to_vec();
//! let statement = Statement::new(&circuit, vec![None, Some(block)], outputs, b"an example")?;
//! Engine::best().verify(&statement, Level::L1, &proved.proof)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// A new system or level must not get another's behaviour by default.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

mod check;
mod circuit;
mod context;
mod draws;
mod encoding;
mod engine;
mod error;
mod hash;
mod kkw;
mod lanes;
mod params;
mod progress;
mod seeds;
mod statement;
mod value;
mod witness;
mod zkb;

pub use circuit::{BristolError, Builder, Circuit, LimitError, Wire};
pub use engine::{Engine, Proved};
pub use error::{Error, Rejection};
pub use params::{Level, Params, System, UnknownName};
pub use picnic_scheme::signature::rand_core;
pub use picnic_scheme::{Executor, Inline, Task, Tier, TierError};
pub use statement::Statement;
pub use value::{Value, ValueError};
pub use witness::Input;
