//! One way to run SQL, on an SQLite file or on the PostgreSQL database that replicas share.

pub mod address;
mod notices;
mod postgres;
mod session;
mod sqlite;
mod statement;

pub use address::Address;
pub use notices::listen;
pub use session::{Database, Session};
pub use statement::{Access, Columns, Value};
