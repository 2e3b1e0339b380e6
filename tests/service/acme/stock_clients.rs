//! certbot and lego, as they come.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use picnic_x509::Certificate;
use rustix::process::Signal;
use serde_json::Value;

use super::Site;
use crate::harness::tool;
use crate::node::Node;
use crate::proxy::Proxy;

impl Site {
    fn directory(&self) -> String {
        format!(
            "https://{}/acme/web/directory",
            self.node.server().https_address
        )
    }

    /// Returns a new external account key's ID and HMAC key.
    fn external_key(&self) -> [String; 2] {
        let key: Value =
            serde_json::from_str(&self.node.picnic("--json acme key create web", 0)).unwrap();
        ["key_id", "hmac_key"].map(|name| key[name].as_str().unwrap().to_owned())
    }

    fn script(&self, name: &str, line: &str) {
        self.node.write(name, format!("#!/bin/sh\n{line}\n"));
        fs::set_permissions(self.node.path(name), PermissionsExt::from_mode(0o700)).unwrap();
    }

    /// Returns whether it succeeded, and what it printed.
    fn run(&self, program: &mut Command, line: &str) -> (bool, String) {
        let output = program
            .args(line.split_whitespace())
            .current_dir(self.node.path(""))
            .output()
            .unwrap();
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        (output.status.success(), printed)
    }

    fn certbot(&self, directory: &str, line: &str) -> (bool, String) {
        let mut certbot = tool("certbot");
        certbot
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("REQUESTS_CA_BUNDLE", "data/tls/ca.pem");
        let folders = "--config-dir certbot --work-dir certbot --logs-dir certbot";
        self.run(
            &mut certbot,
            &format!("{line} {folders} --server {directory} --non-interactive --agree-tos"),
        )
    }

    fn standalone(&self) -> String {
        format!(
            "--standalone --http-01-address 127.0.0.1 --http-01-port {}",
            self.http.port()
        )
    }

    fn lego(&self, program: &str, line: &str) -> (bool, String) {
        self.script("set-txt", r#"[ "$1" = cleanup ] || echo "$3" >>"txt/$2""#);
        let mut lego = tool(program);
        lego.env_clear()
            .env("LEGO_CA_CERTIFICATES", "data/tls/ca.pem")
            .env("EXEC_PATH", "./set-txt");
        lego.env("EXEC_POLLING_INTERVAL", "1")
            .env("EXEC_SEQUENCE_INTERVAL", "0");
        self.run(&mut lego, line)
    }

    /// Checks a chain that a client has saved against the root and the current CRLs.
    #[track_caller]
    fn verify(&self, file: &str, name: &str, is_revoked: bool) -> Certificate {
        self.node.picnic("ca crl root --out root.crl", 0);
        self.node.picnic("ca crl web --out web.crl", 0);
        let line =
            format!("cert verify {file} --ca root.pem --crl root.crl --crl web.crl --name {name}");
        assert_eq!(
            self.node
                .picnic(&line, is_revoked.into())
                .contains("was revoked"),
            is_revoked
        );
        Certificate::read(&self.node.read(file)).unwrap().remove(0)
    }
}

#[track_caller]
fn succeeds((has_succeeded, printed): (bool, String)) -> String {
    assert!(has_succeeded, "{printed}");
    printed
}

#[test]
#[ignore = "needs certbot; `make test` runs it"]
fn certbot_gets_renews_and_revokes_by_http_and_by_dns() {
    let site = Site::start(Node::clean(), "picnic3-l1-ds", "");
    let certbot = |line: &str| site.certbot(&site.directory(), line);
    site.script(
        "set-txt",
        r#"echo "$CERTBOT_VALIDATION" >>txt/delegated.example.net."#,
    );
    symlink(
        "delegated.example.net.",
        site.node.path("txt/_acme-challenge.example.com."),
    )
    .unwrap();
    let [id, key] = site.external_key();
    let account =
        format!("--email a@example.com --no-eff-email --eab-kid {id} --eab-hmac-key {key}");
    succeeds(certbot(&format!(
        "certonly {account} {} -d www.example.com --ip-address 127.0.0.1",
        site.standalone()
    )));
    succeeds(certbot(
        "certonly --manual --preferred-challenges dns --manual-auth-hook ./set-txt --key-type rsa -d example.com -d *.example.com",
    ));
    let by_http = "certbot/live/www.example.com/fullchain.pem";
    let by_dns = "certbot/live/example.com/fullchain.pem";
    let serials = |is_revoked| {
        [(by_http, "127.0.0.1"), (by_dns, "any.example.com")]
            .map(|(file, name)| site.verify(file, name, is_revoked).serial.clone())
    };
    let first = serials(false);

    succeeds(certbot(&format!(
        "revoke --cert-path {by_http} --reason superseded --no-delete-after-revoke"
    )));
    let with_key = "--key-path certbot/live/example.com/privkey.pem --reason keycompromise";
    succeeds(certbot(&format!(
        "revoke --cert-path {by_dns} {with_key} --no-delete-after-revoke"
    )));
    assert_eq!(serials(true), first);

    // Neither is near its end, so only the renewal information makes them due.
    succeeds(certbot("renew --no-random-sleep-on-renew"));
    assert!(serials(false).iter().all(|serial| !first.contains(serial)));
    assert!(
        site.node
            .picnic("acme accounts web", 0)
            .contains("mailto:a@example.com")
    );
    site.node.picnicd("audit verify", 0);
}

/// The flags of each challenge, with the name that it is to prove.
fn lego_challenges(site: &Site, no_propagation: &str) -> [(String, &'static str); 3] {
    [
        (
            format!("--http --http.port {}", site.http),
            "http.example.com",
        ),
        (format!("--tls --tls.port {}", site.tls), "tls.example.com"),
        (
            format!(
                "--dns exec --dns.resolvers {} {no_propagation}",
                site.dns.address
            ),
            "*.example.com",
        ),
    ]
}

#[test]
#[ignore = "needs lego; `make test` runs it"]
fn lego_gets_renews_and_revokes_by_each_challenge() {
    let site = Site::start(Node::clean(), "ecdsa-p256", "");
    let [id, key] = site.external_key();
    let account = format!(
        "--server {} --email a@example.com --accept-tos --eab --kid {id} --hmac {key}",
        site.directory()
    );
    for (challenge, name) in lego_challenges(&site, "--dns.disable-cp") {
        let lego = |command| {
            succeeds(site.lego(
                "lego",
                &format!("{account} {challenge} --domains {name} {command}"),
            ))
        };
        let file = format!(".lego/certificates/{}.crt", name.replace('*', "_"));
        let host = name.replace('*', "any");
        lego("run");
        let first = site.verify(&file, &host, false);
        lego("renew --days 400 --no-random-sleep");
        assert_ne!(site.verify(&file, &host, false).serial, first.serial);
        lego("revoke --keep");
        site.verify(&file, &host, true);
    }
    assert_eq!(
        site.node.server().metric("picnic_acme_challenges_total"),
        6.0
    );
}

#[test]
#[ignore = "needs certbot and PostgreSQL; `make test` runs it"]
fn an_order_goes_from_replica_to_replica_and_an_account_outlasts_a_restart() {
    let mut site = Site::start(Node::with_postgres(), "ecdsa-p256", "--open");
    let second = site.node.replica(&site.flags);
    // Each request has a connection of its own, so each goes to the other replica.
    let balancer = Proxy::balancing(&[&site.node.server().https_address, &second.https_address]);
    let directory = format!("https://{}/acme/web/directory", balancer.address);
    let order = format!(
        "certonly --register-unsafely-without-email {} -d example.com",
        site.standalone()
    );
    succeeds(site.certbot(&directory, &order));
    let log = String::from_utf8(site.node.read("certbot/letsencrypt.log")).unwrap();
    assert!(
        balancer.connections() >= 8 && !log.contains("badNonce"),
        "{log}"
    );
    let file = "certbot/live/example.com/fullchain.pem";
    site.verify(file, "example.com", false);

    drop(second);
    site.node.stop(Signal::TERM);
    site.node.start(&site.flags);
    balancer.set_targets(&[&site.node.server().https_address]);
    succeeds(site.certbot(
        &directory,
        &format!("revoke --cert-path {file} --no-delete-after-revoke"),
    ));
    site.verify(file, "example.com", true);
}
