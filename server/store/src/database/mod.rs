//! One way to run SQL, on an SQLite file or on the PostgreSQL database that replicas share.

pub mod address;
mod connect;
mod notices;
mod postgres;
mod relay;
mod session;
mod sqlite;
mod statement;
mod tls;

pub use address::Address;
pub use notices::listen;
pub use session::{Database, Session};
pub use statement::{Access, Columns, Value};
