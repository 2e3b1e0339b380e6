//! The driver of the FPGA signing card. Internal to picnicd.
//!
//! A [`Card`] decides whether to trust a [`Link`], which runs [`frame`]s over a [`Transport`].
//!
//! It depends on the scheduler and the crates below that, and on nothing of the server.

mod attempt;
mod card;
pub mod check;
mod fault;
pub mod frame;
mod level;
mod link;
mod location;
pub mod registers;
mod self_test;
mod simulator;
mod transport;
mod xdma;

pub use card::{Card, Report, Settings, Verification};
pub use fault::{Fault, FaultKind, OpenError};
pub use level::Level;
pub use link::{Link, Submitted};
pub use location::{CardSpec, Location};
pub use transport::{Control, Pipe, Transport};
