//! Checks of the source code itself. They start no server.

mod modules;
mod released;
