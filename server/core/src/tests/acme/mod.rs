//! ACME's rules, with a client of the tests' own and a network that exists only in memory.

mod accounts;
mod approvals;
mod certificates;
mod client;
mod network;
mod orders;
mod requests;
mod validation;

use std::num::NonZeroU32;
use std::sync::Arc;

pub use client::csr;
use network::FakeNetwork;

use super::caller::Caller;
use crate::acme::{Acme, AcmeParts, AcmeSpec, AddressFilter, Problem, ProblemType, Validator};

/// A server whose CA `web` serves ACME for `example.com` and `192.0.2.0/24`.
struct Service {
    admin: Caller,
    acme: Acme,
    network: Arc<FakeNetwork>,
}

impl Service {
    async fn open() -> Self {
        let admin = Caller::on_new_server().await;
        admin.create_root("root").await;
        admin.create_child("web", "root").await;
        let service = Self::on(admin);
        service
            .enable("web", true, &["example.com", "192.0.2.0/24"])
            .await;
        service
    }

    fn on(admin: Caller) -> Self {
        let network = Arc::new(FakeNetwork::default());
        let server = &admin.server;
        let acme = Acme::new(AcmeParts {
            vault: server.vault.clone(),
            access: server.access.clone(),
            cas: server.cas.clone(),
            table: server.ledger.expiring().unwrap(),
            validator: Validator {
                network: network.clone(),
                filter: AddressFilter::default(),
                http_port: 80,
                tls_port: 443,
            },
            observer: Arc::new(()),
            rate_multiplier: NonZeroU32::MIN,
        });
        Self {
            admin,
            acme,
            network,
        }
    }

    async fn enable(&self, ca: &str, open: bool, names: &[&str]) {
        let spec = AcmeSpec {
            profile: "server".to_owned(),
            permitted_names: names.iter().map(|&name| name.to_owned()).collect(),
            open,
        };
        self.acme.enable(&self.admin.on(ca), spec).await.unwrap();
    }
}

/// Checks that a request was refused with this type of problem, and returns it.
#[track_caller]
fn refused<T>(result: Result<T, Problem>, kind: ProblemType) -> Problem {
    let Err(problem) = result else {
        panic!("it succeeded, and should fail with {kind:?}")
    };
    assert_eq!(problem.kind, kind, "{}", problem.detail);
    problem
}
