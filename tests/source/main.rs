//! Checks of the source code itself. They start no server.

mod layers;
mod modules;
mod released;
