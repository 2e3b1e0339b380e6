//! Answering OCSP for anyone. `docs/ocsp.md` has the rules as clients meet them.
//!
//! Every request reads the certificate's revocation from the records in memory (`question`). The
//! `cache` only spares a signature on what those say, so nothing has to be removed from it when they
//! change. What it lacks is looked up and signed (`signing`) at a bounded rate (`pace`).

mod answer;
mod cache;
mod pace;
mod question;
mod recency;
mod responder;
mod signing;

pub use answer::OcspAnswer;
pub use responder::OcspResponder;
