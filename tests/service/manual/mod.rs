//! The manual's pages, each typed into a shell from top to bottom as a reader would.

mod page;
mod shell;

use std::collections::BTreeSet;
use std::fs;

use crate::harness::root;

macro_rules! pages {
    ($($(#[$attribute:meta])* $test:ident: $path:literal,)*) => {
        $(
            #[test]
            $(#[$attribute])*
            fn $test() {
                shell::run_page($path);
            }
        )*

        const TESTED: &[&str] = &[$($path),*];
    };
}

pages! {
    #[ignore = "needs certbot; `make test` runs it"]
    readme: "README.md",
    access: "docs/access.md",
    #[ignore = "needs certbot and lego; `make test` runs it"]
    acme: "docs/acme.md",
    algorithms: "docs/algorithms.md",
    approvals: "docs/approvals.md",
    #[ignore = "needs grpcurl; `make test` runs it"]
    api: "docs/api.md",
    audit: "docs/audit.md",
    backups: "docs/backups.md",
    ca: "docs/ca.md",
    ca_hierarchy: "docs/ca-hierarchy.md",
    #[ignore = "needs OpenSSL; `make test` runs it"]
    ca_takeover: "docs/ca-takeover.md",
    certificates: "docs/certificates.md",
    cli: "docs/cli.md",
    #[ignore = "needs Python's gRPC; `make test` runs it"]
    clients: "docs/clients.md",
    credentials: "docs/credentials.md",
    #[ignore = "needs the card's simulator; `make test` runs it"]
    fpga: "docs/fpga.md",
    #[ignore = "needs nginx, curl and pkcs11-provider; `make test` runs it"]
    https: "docs/https.md",
    #[ignore = "needs OpenSSL; `make test` runs it"]
    key_transfer: "docs/key-transfer.md",
    keys: "docs/keys.md",
    login: "docs/login.md",
    #[ignore = "needs curl; `make test` runs it"]
    monitoring: "docs/monitoring.md",
    #[ignore = "needs OpenSSL and curl; `make test` runs it"]
    ocsp: "docs/ocsp.md",
    #[ignore = "needs curl; `make test` runs it"]
    offline_root: "docs/offline-root.md",
    #[ignore = "needs OpenSSL; `make test` runs it"]
    openssl: "docs/openssl.md",
    #[ignore = "needs pkcs11-tool; `make test` runs it"]
    pkcs11: "docs/pkcs11.md",
    profiles: "docs/profiles.md",
    proofs: "docs/proofs.md",
    release: "docs/release.md",
    #[ignore = "needs PostgreSQL; `make test` runs it"]
    replicas: "docs/replicas.md",
    #[ignore = "needs curl; `make test` runs it"]
    revoking: "docs/revoking.md",
    runbooks: "docs/runbooks.md",
    seal: "docs/seal.md",
    server: "docs/server.md",
    #[ignore = "needs OpenSSL; `make test` runs it"]
    signed_files: "docs/signed-files.md",
    #[ignore = "needs OpenSSL; `make test` runs it"]
    signing: "docs/signing.md",
    tls: "docs/tls.md",
    upgrading: "docs/upgrading.md",
}

/// The path and the text of every page.
fn all_pages() -> Vec<(String, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap();
    let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let paths = docs.chain(["README.md", "CONTRIBUTING.md", "SECURITY.md"].map(String::from));
    paths
        .filter(|path| path.ends_with(".md"))
        .map(|path| {
            let text = fs::read_to_string(root().join(&path)).unwrap();
            (path, text)
        })
        .collect()
}

#[test]
fn every_page_with_examples_is_run() {
    let with_examples: BTreeSet<_> = all_pages()
        .into_iter()
        .filter(|(_, text)| !page::steps(text).is_empty())
        .map(|(path, _)| path)
        .collect();
    assert_eq!(
        with_examples,
        TESTED.iter().map(|&path| path.to_owned()).collect()
    );
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (path, text) in all_pages() {
        for link in page::local_links(&text) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let mut target = root().join(&path);
            if !file.is_empty() {
                target.set_file_name(file);
            }
            let has_anchor =
                || page::anchors(&fs::read_to_string(&target).unwrap()).contains(anchor);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{path}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
