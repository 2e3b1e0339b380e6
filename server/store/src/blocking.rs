//! Long work that borrows from an async task.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs `work`, while another thread takes over this one's tasks if the runtime has more than one.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
