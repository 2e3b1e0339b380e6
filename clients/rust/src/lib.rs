//! A client for the picnicd signing service. It needs a tokio runtime.
//!
//! ```no_run
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), picnic_client::Error> {
//! let client = picnic_client::Client::new("http://127.0.0.1:50051")?;
//! let signed = client.sign("demo", "hello").await?;
//! // A wrong signature is an error, so that it cannot be overlooked.
//! client.verify("demo", "hello", signed.signature).await?;
//! # Ok(())
//! # }
//! ```

mod client;
mod error;
mod replies;
mod requests;

pub use client::Client;
pub use error::{Error, ErrorKind};
pub use replies::{AlgorithmInfo, Capabilities, Device, Key, PublicKey, Signed, Verified};
pub use requests::{KeyRef, Signer};
