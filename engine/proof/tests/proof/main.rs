//! The tests of circuits and proofs.

mod bristol;
mod changes;
mod cheating;
mod leaks;
mod memory;
mod oracle;
mod parameters;
mod plain;
mod released;
mod standard;
mod support;
mod values;
