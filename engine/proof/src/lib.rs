//! Zero-knowledge proofs about Boolean circuits, with no I/O and no threads of their own.
//!
//! A proof shows that its maker knows secret inputs which take a circuit, with given public inputs,
//! to given outputs. The format is this project's own, and no cryptographer has reviewed it.
//!
//! Of the project's crates it depends only on `picnic-scheme`, `picnic-lowmc` and `picnic-simd`.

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
pub use error::{Error, Rejection};
pub use params::{Level, Params, System, UnknownName};
pub use picnic_scheme::signature::rand_core;
pub use picnic_scheme::{Executor, Inline, Task, Tier, TierError};
pub use statement::Statement;
pub use value::{Value, ValueError};
pub use witness::Input;
