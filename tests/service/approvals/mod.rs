//! Calls that wait for approvers, as people and their programs meet them.

mod collusion;
mod commands;

use std::fmt::Debug;

use picnic_client::{Client, Error, ErrorKind};

use crate::harness::assert_fails;
use crate::node::Node;

/// Requires `alice` and `bob` for everything on `name`, and returns them. Each has renewed itself,
/// and the administrator has kept the profile that it wrote, as `NAME-kept.toml`.
pub async fn guard(node: &Node, name: &str) -> [Client; 2] {
    let approvers = ["alice", "bob"].map(|approver| {
        let kept = format!("{approver}-kept.toml");
        node.picnic(
            &format!("identity create {approver} --role approver --keys * --out {kept}"),
            0,
        );
        node.picnic(
            &format!("--profile {kept} identity renew --self --out {approver}.toml"),
            0,
        );
        node.client(&format!("{approver}.toml"))
    });
    node.picnic(&format!("approval require {name} --approvals 2"), 0);
    approvers
}

/// Checks that a call waits, and returns the ID of its request.
#[track_caller]
pub fn waits<T: Debug>(result: Result<T, Error>) -> String {
    let error = assert_fails(result, ErrorKind::Refused, "APPROVAL_REQUIRED");
    error.approval_id().unwrap().to_owned()
}

fn waiting(node: &Node) -> Vec<String> {
    let list: serde_json::Value =
        serde_json::from_str(&node.picnic("--json approval list", 0)).unwrap();
    let approvals = list["approvals"].as_array().unwrap().iter();
    approvals
        .map(|one| one["id"].as_str().unwrap().to_owned())
        .collect()
}

/// Has both approve all that waits, with `flags`.
fn approve_all(node: &Node, flags: &str) {
    for id in waiting(node) {
        for approver in ["alice", "bob"] {
            node.picnic(
                &format!("--profile {approver}.toml approval approve {id} {flags}"),
                0,
            );
        }
    }
}
