//! The settings and set-ups with which `psql` reaches a database.

use std::fs;
use std::process::{Command, Stdio};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustix::process::Signal;

use super::*;
use crate::harness::{eventually, tool};
use crate::node::FAST;
use crate::ports::reserve_address;
use crate::postgres::Postgres;

type Authority = CertifiedIssuer<'static, KeyPair>;

/// The URL's parameters, the environment, and whether a client connects.
type Case<'a> = (&'a str, &'a str, bool);

fn authority_params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn authority(name: &str) -> Authority {
    CertifiedIssuer::self_signed(authority_params(name), KeyPair::generate().unwrap()).unwrap()
}

/// Returns a certificate and its key, in PEM.
fn issue(name: &str, issuer: &Authority) -> [String; 2] {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    [
        params.signed_by(&key, issuer).unwrap().pem(),
        key.serialize_pem(),
    ]
}

impl Node {
    /// Restarts the database, which then takes only TLS connections.
    fn serve_tls(&mut self, [certificate, key]: &[String; 2], login: &str, settings: &str) {
        let postgres = self.postgres.as_mut().unwrap();
        postgres.stop(Signal::INT);
        postgres.write("server.crt", certificate);
        postgres.write("server.key", key);
        let rules = format!("local all all trust\nhostssl all all 127.0.0.1/32 {login}\n");
        postgres.write("pg_hba.conf", &rules);
        postgres.resume(&format!("ssl=on {settings}"));
    }

    /// Runs `psql` and then picnicd, and returns the error of each. The system's only CA is that
    /// of `system.pem`.
    fn connect_both(&self, url: &str, environment: &str) -> [Result<(), String>; 2] {
        let mut psql = tool("newer-psql");
        psql.env_clear().args(["-Xw", "-cSELECT 1", url]);
        let mut picnicd = self.command("picnicd", "seal list");
        picnicd.env("PICNICD_DATABASE_URL", url);
        [psql, picnicd].map(|mut command: Command| {
            let variables = environment.split_whitespace();
            let output = command
                .current_dir(self.path(""))
                .env("HOME", self.path(""))
                .env("SSL_CERT_FILE", "system.pem")
                .envs(variables.map(|variable| variable.split_once('=').unwrap()))
                .output()
                .unwrap();
            let error = String::from_utf8_lossy(&output.stderr).into_owned();
            output.status.success().then_some(()).ok_or(error)
        })
    }

    fn url_with(&self, parameters: &str) -> String {
        self.database().url().replace("sslmode=disable", parameters)
    }

    /// Returns the cases in which either client does something else.
    fn disagreements(&self, cases: &[Case]) -> Vec<String> {
        let check = |&(parameters, environment, connects): &Case| {
            let results = self.connect_both(&self.url_with(parameters), environment);
            let agree = results.iter().all(|result| result.is_ok() == connects);
            (!agree).then(|| format!("{parameters} {environment}: {results:?}"))
        };
        cases.iter().filter_map(check).collect()
    }
}

#[test]
#[ignore = "needs PostgreSQL and psql 16 or later; `make test` runs it"]
fn psql_and_picnicd_agree_on_each_tls_setting() {
    let mut node = Node::with_postgres();
    node.picnicd("init", 0);
    let [ours, other, system] = ["ours", "other", "system"].map(authority);
    node.write("ours.pem", ours.pem());
    node.write("other.pem", other.pem());
    node.write("system.pem", system.pem());
    for (home, root) in [("trusting", &ours), ("doubting", &other)] {
        fs::create_dir_all(node.path(home).join(".postgresql")).unwrap();
        node.write(&format!("{home}/.postgresql/root.crt"), root.pem());
    }
    let mut wrong = node.disagreements(&[
        ("", "", true),
        ("sslmode=allow", "", true),
        ("sslmode=require", "", false),
        ("sslmode=require&sslrootcert=ours.pem", "", false),
        ("sslrootcert=system", "", false),
    ]);

    node.serve_tls(&issue("127.0.0.1", &ours), "trust", "");
    wrong.extend(node.disagreements(&[
        ("", "", true),
        ("sslmode=disable", "", false),
        ("sslmode=allow", "", true),
        ("sslmode=require", "", true),
        ("sslmode=require&sslrootcert=ours.pem", "", true),
        ("sslmode=require&sslrootcert=other.pem", "", false),
        ("sslmode=require&sslrootcert=absent.pem", "", true),
        ("sslmode=require", "PGSSLROOTCERT=other.pem", false),
        ("sslmode=require", "HOME=trusting", true),
        ("sslmode=require", "HOME=doubting", false),
        ("sslrootcert=other.pem", "PGSSLMODE=require", false),
        ("", "PGSSLMODE=verify_full", false),
        ("", "PGSSLMODE=", false),
        ("sslmode=require", "PGSSLMODE=verify_full", true),
        ("sslmode=verify_full", "", false),
        ("sslmode=verify-ca&sslrootcert=ours.pem", "", true),
        ("sslmode=verify-ca&sslrootcert=other.pem", "", false),
        ("sslmode=verify-ca&sslrootcert=absent.pem", "", false),
        ("sslmode=verify-ca", "HOME=trusting", true),
        ("sslmode=verify-full&sslrootcert=ours.pem", "", true),
        ("sslmode=verify-full&sslrootcert=other.pem", "", false),
        ("sslmode=verify-full", "HOME=trusting", true),
        ("sslrootcert=system", "", false),
        ("", "PGSSLROOTCERT=system", false),
    ]));

    // Anyone can get such a certificate for a name of their own.
    node.serve_tls(&issue("stranger.example", &system), "trust", "");
    wrong.extend(node.disagreements(&[
        ("sslmode=verify-ca", "", false),
        ("sslmode=verify-ca&sslrootcert=ours.pem", "", false),
        ("sslmode=require&sslrootcert=ours.pem", "", false),
        ("sslmode=verify-ca&sslrootcert=system.pem", "", true),
        ("sslmode=verify-full&sslrootcert=system.pem", "", false),
        ("sslrootcert=system", "", false),
    ]));

    node.serve_tls(&issue("127.0.0.1", &system), "trust", "");
    wrong.extend(node.disagreements(&[
        ("sslrootcert=system", "", true),
        ("sslmode=verify-full", "PGSSLROOTCERT=system", true),
        ("sslmode=verify-ca&sslrootcert=system", "", false),
        ("sslmode=require&sslrootcert=system", "", false),
        ("sslrootcert=system", "PGSSLMODE=prefer", false),
    ]));
    // The documented difference: picnicd always trusts the system's CAs for the right name.
    for parameters in [
        "sslmode=verify-full",
        "sslmode=verify-full&sslrootcert=ours.pem",
    ] {
        let results = node.connect_both(&node.url_with(parameters), "");
        assert!(matches!(results, [Err(_), Ok(())]), "{results:?}");
    }

    for (year, is_current) in [(4000, true), (2000, false)] {
        let key = KeyPair::generate().unwrap();
        let mut params = authority_params("self-signed");
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        let certificate = params.self_signed(&key).unwrap().pem();
        node.write("itself.pem", &certificate);
        node.serve_tls(&[certificate, key.serialize_pem()], "trust", "");
        wrong.extend(node.disagreements(&[
            ("sslmode=require&sslrootcert=itself.pem", "", is_current),
            ("sslmode=require&sslrootcert=ours.pem", "", false),
        ]));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs PostgreSQL and psql 16 or later; `make test` runs it"]
fn a_host_address_is_used_in_place_of_the_default_socket() {
    let mut node = Node::with_postgres();
    node.picnicd("init", 0);
    let [ours, other] = ["ours", "other"].map(authority);
    node.write("ours.pem", ours.pem());
    node.write("other.pem", other.pem());
    node.serve_tls(&issue("db.example", &ours), "trust", "");
    let port = node.database().address.port();
    let url = format!("postgres:///postgres?user=picnicd&port={port}&sslmode=verify-ca");
    let folder = node.path("no-socket-here");
    for (parameters, variable, connects) in [
        ("sslrootcert=ours.pem&hostaddr=127.0.0.1", "", true),
        ("sslrootcert=other.pem&hostaddr=127.0.0.1", "", false),
        ("sslrootcert=ours.pem", "PGHOSTADDR=127.0.0.1", true),
        ("sslrootcert=ours.pem&host=127.0.0.1", "PGHOSTADDR=x", false),
        (
            "sslrootcert=ours.pem&host=localhost,localhost",
            "PGHOSTADDR=127.0.0.1,127.0.0.1",
            true,
        ),
    ] {
        let environment = format!("PGHOST={} {variable}", folder.display());
        let results = node.connect_both(&format!("{url}&{parameters}"), &environment);
        let agree = results.iter().all(|result| result.is_ok() == connects);
        assert!(agree, "{parameters} {variable}: {results:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn a_replica_works_under_verify_ca_with_a_client_certificate_across_a_restart() {
    let mut node = Node::with_postgres();
    node.picnicd("init", 0);
    let ca = authority("ours");
    let [certificate, key] = issue("picnicd", &ca);
    node.write("client.pem", certificate);
    node.write("client.key", key);
    node.write("ca.der", ca.der());
    node.write(
        "ca.pem",
        format!("\u{feff}{}", ca.pem().replace('\n', "\r\n")),
    );
    node.database().write("clients.pem", &ca.pem());
    let server = issue("127.0.0.1", &ca);
    node.serve_tls(&server, "cert", "ssl_ca_file=clients.pem");
    let flag = |parameters: &str| {
        let client = "sslcert=client.pem&sslkey=client.key";
        format!("--database-url {}&{client}", node.url_with(parameters))
    };
    for mode in ["verify-ca", "verify-full"] {
        let list = |file| {
            format!(
                "seal list {}",
                flag(&format!("sslmode={mode}&sslrootcert={file}"))
            )
        };
        node.picnicd(&list("ca.der"), 0);
        node.picnicd(&list("ca.pem"), 0);
        node.refuses(&list("client.key"), "has no certificate");
    }

    let flag = flag("sslmode=verify-ca&sslrootcert=ca.pem");
    node.start(&flag);
    node.admin().create_key("before", FAST).await.unwrap();
    node.serve_tls(&server, "cert", "ssl_ca_file=clients.pem");
    let listeners = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
    eventually("it listens for changes again", || {
        (node.database().sql(listeners) == "1" && node.server().get("/readyz").0 == 200)
            .then_some(())
    });
    node.admin().create_key("after", FAST).await.unwrap();
}

#[test]
#[ignore = "needs PostgreSQL, psql 16 or later and OpenSSL; `make test` runs it"]
fn a_version_1_certificate_is_refused_with_a_cure_that_works() {
    let mut node = Node::with_postgres();
    node.picnicd("init", 0);
    let openssl = |node: &Node, line: &str| {
        let mut openssl = tool("openssl-3.5");
        let output = openssl
            .args(line.split(' '))
            .current_dir(node.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    let request = "req -new -nodes -newkey rsa:2048 -keyout key.pem -subj /CN=db -config /dev/null";
    openssl(&node, &format!("{request} -x509v1 -out old.pem"));
    node.serve_tls(&[node.text("old.pem"), node.text("key.pem")], "trust", "");
    for parameters in [
        "",
        "sslmode=require",
        "sslmode=verify-ca&sslrootcert=old.pem",
    ] {
        let [psql, picnicd] = node.connect_both(&node.url_with(parameters), "");
        psql.unwrap();
        let error = picnicd.unwrap_err();
        assert!(
            error.contains("version 1") && error.contains("-extfile"),
            "{error}"
        );
    }

    node.write("names", "subjectAltName = IP:127.0.0.1");
    openssl(&node, &format!("{request} -out new.csr"));
    openssl(
        &node,
        "x509 -req -in new.csr -key key.pem -extfile names -out new.pem",
    );
    node.serve_tls(&[node.text("new.pem"), node.text("key.pem")], "trust", "");
    let verified = ("sslmode=verify-full&sslrootcert=new.pem", "", true);
    assert_eq!(node.disagreements(&[verified]), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and PgBouncer; `make test` runs it"]
async fn a_replica_works_through_a_stock_pgbouncer() {
    let mut node = Node::with_postgres();
    let address = reserve_address();
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=picnicd\n[pgbouncer]\nlisten_addr = \
         127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\n",
        node.database().address.port(),
        address.port()
    );
    let mut pgbouncer = tool("pgbouncer");
    if rustix::process::geteuid().is_root() {
        pgbouncer.arg("--user=nobody");
    }
    pgbouncer.arg(node.database().write("pgbouncer.ini", &settings));
    let _pgbouncer = crate::harness::Process(pgbouncer.stderr(Stdio::null()).spawn().unwrap());
    eventually("PgBouncer starts", || {
        std::net::TcpStream::connect(&*address).ok()
    });

    let flag = format!("--database-url {}", postgres::url(&address));
    node.picnicd(&format!("init {flag}"), 0);
    node.start(&flag);
    node.admin().create_key("k", FAST).await.unwrap();
    node.picnicd(&format!("seal rotate {flag}"), 0);
    node.identity("alice", "signer", "k")
        .await
        .sign("k", "")
        .await
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn with_several_hosts_a_replica_finds_the_primary_before_and_after_a_failover() {
    let mut node = first_replica("").await;
    let standby: Postgres = node.database().standby("");
    let absent = reserve_address();
    let hosts = [&*absent, &*standby.address, &*node.database().address].join(",");
    let flag = format!(
        "--database-url {}&target_session_attrs=read-write",
        postgres::url(&hosts)
    );
    node.start(&flag);
    node.admin().create_key("before", FAST).await.unwrap();

    // A clean shutdown sends the standby everything.
    node.postgres.replace(standby).unwrap().stop(Signal::INT);
    let error = node.picnicd(&format!("seal list {flag}"), 1);
    assert!(
        error.contains("is a standby") && error.contains(&*absent),
        "{error}"
    );
    node.database().sql("SELECT pg_promote()");
    let admin = node
        .admin()
        .with_retry_limit(std::time::Duration::from_secs(60));
    admin.sign("before", "").await.unwrap();
    node.picnicd("audit verify", 0);
}
