//! The tests of circuits and proofs.

mod changes;
mod cheating;
mod leaks;
mod oracle;
mod plain;
mod support;
