//! Circuits as text, in Bristol Fashion and in the older Bristol format.

mod error;
mod read;
mod write;

pub use error::BristolError;
