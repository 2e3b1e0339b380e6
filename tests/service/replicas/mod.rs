//! Several servers on one PostgreSQL database.

mod agreement;
mod approvals;
mod connecting;
mod faults;
mod large_changes;
mod logs;
mod rollbacks;
mod set_up;
mod standbys;

use std::collections::HashSet;

use picnic_client::Client;

use crate::harness::Server;
use crate::node::Node;
use crate::postgres;
use crate::proxy::Proxy;

async fn first_replica(flags: &str) -> Node {
    Node::with_postgres().initialized(flags).await
}

impl Node {
    /// A replica that gets no notification, and whose link to the database can be cut.
    fn distant_replica(&self) -> (Server, Proxy) {
        let link = Proxy::to_postgres(&self.database().address);
        (
            self.replica(&format!("--database-url {}", postgres::url(&link.address))),
            link,
        )
    }

    fn admin_at(&self, server: &Server) -> Client {
        self.client_at("data/admin.toml", &server.address)
    }

    fn logged_signatures(&self) -> HashSet<String> {
        self.records()
            .iter()
            .filter_map(|record| Some(record["signature_sha256"].as_str()?.to_owned()))
            .collect()
    }
}
