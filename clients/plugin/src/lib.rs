//! What a library needs to call the server from inside someone else's C program, which may have
//! threads, fork, and die of SIGPIPE. The PKCS#11 module and the OpenSSL provider are such libraries.
//!
//! Of the project's crates it depends only on `picnic-client`. It is not a stable interface.

mod connections;
#[expect(unsafe_code, reason = "it calls the C library")]
mod fork;
#[expect(unsafe_code, reason = "it calls the C library")]
mod sigpipe;

pub use connections::{CallError, Connections, Endpoint};
pub use fork::{Inherited, hold_across_fork};
pub use sigpipe::MutedSigpipe;
