//! Sharing the process's file descriptors, so that sockets never take those of the store and the log.

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For what is opened after the start: connections to the database, the log's next file and its
/// readers, TLS files, the trace exporter, and a connection that is accepted only to be refused.
const RESERVED: u64 = 40;
const MAX_HTTP_CONNECTIONS: u64 = 512;

/// How many connections each listener may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Connections {
    pub grpc: u32,
    /// For each of the two plain HTTP listeners, and for HTTPS.
    pub http: usize,
}

impl Connections {
    /// Raises the limit on open files as far as it may go, and shares what is not yet in use.
    pub fn within_file_limit(max_connections: u32, has_https: bool) -> Result<Self> {
        let limit = getrlimit(Resource::Nofile);
        let raised = Rlimit {
            current: limit.maximum,
            ..limit
        };
        _ = setrlimit(Resource::Nofile, raised);
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let open = std::fs::read_dir("/proc/self/fd").context("cannot count the open files")?;
        let free = files.saturating_sub(open.count() as u64 + RESERVED);
        let connections = Self::share(free, max_connections, has_https);
        if connections.grpc < max_connections {
            tracing::warn!(
                max_connections = connections.grpc,
                "the limit on open files allows only so many connections; raise it, or lower \
                 --max-connections"
            );
        }
        Ok(connections)
    }

    fn share(free: u64, max_connections: u32, has_https: bool) -> Self {
        // A connection to HTTPS can have two more sockets, for a validation's DNS queries.
        let sockets_per_place = if has_https { 5 } else { 2 };
        let http = (free / (4 * sockets_per_place)).clamp(1, MAX_HTTP_CONNECTIONS);
        let grpc = free
            .saturating_sub(sockets_per_place * http)
            .clamp(1, max_connections.into());
        Self {
            grpc: grpc as u32,
            http: http as usize,
        }
    }
}
