//! The scheme from outside: known answers, the plain oracle, and bad input.

mod batches;
mod ds_vectors;
mod hedging;
mod keys;
mod known_answers;
mod oracle;
mod plain;
mod rejection;
mod support;
