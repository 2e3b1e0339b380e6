//! Getting a store into PostgreSQL, and logging in there.

use picnic_client::{CertificateFilter, Issue, Revoke};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustix::process::Signal;

use super::*;
use crate::node::{FAST, contents};
use crate::postgres::Postgres;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn migrate_moves_an_installation_whole_or_not_at_all() {
    let mut node = crate::ca::add_root(
        Node::with_files()
            .initialized("--audit-segment-bytes 400000")
            .await,
    );
    let admin = node.admin();
    let csr = node.read("leaf.csr");
    node.identity("alice", "signer", "k").await;
    node.write("shares", node.picnicd("seal add-shares", 0));
    for name in ["a-b", "a.b", "aa", "a_b"] {
        admin.create_key(name, FAST).await.unwrap();
    }
    let request = |id: usize| Issue::new("root", csr.clone(), "server").request_id(id.to_string());
    let issued = futures_util::future::try_join_all((0..40).map(|id| admin.issue(request(id))))
        .await
        .unwrap();
    admin
        .revoke(
            "root",
            Revoke::Serial(issued[0].certificate.serial.clone()),
            None,
        )
        .await
        .unwrap();
    let signature = admin
        .sign_batch([("k", ""); 1000])
        .await
        .unwrap()
        .remove(0)
        .unwrap()
        .signature;
    let state = async |admin: Client| {
        let certificates = admin
            .list_certificates("root", &CertificateFilter::default())
            .await
            .unwrap();
        (
            admin.list_keys().await.unwrap(),
            admin.list_identities().await.unwrap(),
            certificates,
            admin.crl("root").await.unwrap(),
        )
    };
    let before = state(admin).await;
    let log = node.picnic("audit export", 0);

    let postgres = Postgres::start();
    let migrate = format!("migrate --database-url {}", postgres.url());
    node.refuses(&migrate, "another picnicd");
    node.stop(Signal::TERM);
    node.refuses(
        &format!("serve --database-url {}", postgres.url()),
        "picnicd migrate",
    );
    let stray = node.segments()[0].with_file_name("stray.jsonl");
    std::fs::write(&stray, "x").unwrap();
    assert!(node.picnicd(&migrate, 1).contains("not a segment"));
    assert_eq!(
        postgres.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"),
        "0"
    );
    std::fs::remove_file(stray).unwrap();

    assert!(node.picnicd(&migrate, 0).contains("41 certificates"));
    // As if it had been cut short after its commit.
    let is_aside = |path: &std::path::PathBuf| path.to_str().unwrap().contains("before-postgres");
    let aside = std::fs::read_dir(node.path("data"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(is_aside)
        .unwrap();
    for name in [
        "keys.db",
        "certificates.db",
        "certificates.db-journal",
        "audit",
    ] {
        std::fs::rename(aside.join(name), node.path("data").join(name)).unwrap();
    }
    node.picnicd(&migrate, 0);
    node.refuses("serve", "keys.db is missing");
    node.refuses(&migrate, "already has a store");
    node.postgres = Some(postgres);
    node.start("");
    assert!(state(node.admin()).await == before);
    assert_eq!(
        node.admin().issue(request(7)).await.unwrap().der,
        issued[7].der
    );
    node.client("alice.toml")
        .verify("k", "", signature)
        .await
        .unwrap();
    let moved = node.picnic("audit export", 0);
    let moved: HashSet<_> = moved.lines().collect();
    assert!(log.lines().all(|line| moved.contains(line)));
    node.picnicd("audit verify --shares shares", 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn the_database_is_reached_over_verified_tls_with_a_password_that_is_never_shown() {
    const PASSWORD: &str = "correct-horse";
    let authority = |name: &str| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    };
    let mut node = Node::with_files();
    let mut postgres = Postgres::start();
    let ca = authority("ours");
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &ca)
        .unwrap();
    postgres.sql(&format!("CREATE ROLE signer LOGIN PASSWORD '{PASSWORD}'"));
    postgres.sql("CREATE DATABASE keys OWNER signer");
    let url = format!(
        "postgres://signer@{}/keys?sslmode=verify-full&sslrootcert=ca.pem",
        postgres.address
    );
    node.write("ca.pem", ca.pem());
    node.write("other.pem", authority("other").pem());
    node.write("password", format!("\u{feff}{PASSWORD}\r\n \r\n"));
    node.write("wrong", "wrong");
    let flags = format!("--database-url {url} --database-password-file password");
    node.refuses(&format!("init {flags}"), "TLS");

    postgres.stop(Signal::INT);
    postgres.write("server.crt", &certificate.pem());
    postgres.write("server.key", &key.serialize_pem());
    postgres.write(
        "pg_hba.conf",
        "local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n",
    );
    postgres.resume("ssl=on");
    node.refuses(
        &format!("init {}", flags.replace("ca.pem", "other.pem")),
        "certificate",
    );
    node.refuses(
        &format!("init {}", flags.replace("file password", "file wrong")),
        "authentication failed",
    );
    assert!(
        node.picnicd(&format!("init {}", flags.replace("sslmode", "sslmod")), 2)
            .contains("unknown parameter")
    );
    let with_password = url.replace('@', &format!(":{PASSWORD}@"));
    let refusal = node.picnicd(&format!("init --database-url {with_password}"), 2);
    assert!(refusal.contains("--database-password-file") && !refusal.contains(PASSWORD));
    assert!(!node.path("data").exists());

    node.picnicd(&format!("init {flags}"), 0);
    node.write("settings.toml", format!("database_url = '{with_password}'"));
    node.start("--config settings.toml --log-level debug");
    node.admin().create_key("k", FAST).await.unwrap();
    let help = node
        .command("picnicd", "serve --help")
        .env("PICNICD_DATABASE_URL", &with_password)
        .output()
        .unwrap();
    let shown = [
        node.picnic("audit export", 0),
        node.stop(Signal::TERM),
        String::from_utf8(help.stdout).unwrap(),
    ];
    assert!(!shown.concat().contains(PASSWORD));
    let files: Vec<_> = contents(&node.path("data"))
        .into_keys()
        .map(|path| path.file_name().unwrap().to_owned())
        .collect();
    assert_eq!(
        files,
        [
            "admin.toml",
            "audit.pem",
            "seal.key",
            "ca.pem",
            "server.pem"
        ]
    );
}
