//! The exit status of `cert verify`: 0 if valid, 1 if invalid, and 2 if it cannot tell.

use super::inputs::add_inputs;
use crate::node::Node;

#[test]
fn paths_of_other_cas() {
    let node = add_inputs(Node::clean());
    for (line, status, text) in [
        ("explicit-policy.pem --ca root.pem", 1, "explicit policy"),
        (
            "directory-point.pem --ca root.pem --crl directory-point.crl",
            0,
            "not revoked",
        ),
        (
            "rollover.pem --ca root.pem --crl rollover.crl",
            0,
            "not revoked",
        ),
        (
            "rollover.pem --ca root.pem --crl rollover.crl --all-crls",
            1,
            "no CRL covers \"CN=Rolling CA\"",
        ),
        (
            "damaged-root.pem --ca damaged-root.pem",
            1,
            "on itself is not valid",
        ),
    ] {
        let said = node.picnic(&format!("cert verify {line} --at 2027-01-01"), status);
        assert!(said.contains(text), "{line}: {said}");
    }
}
