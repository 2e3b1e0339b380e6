//! What earlier releases stored opens whole. `tests/fixtures` has a folder for each set of formats.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use picnic_client::Profile;
use rustix::process::Signal;
use serde_json::{Map, Value};
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use crate::acme::register_account;
use crate::ca::add_root;
use crate::harness::{eventually, root};
use crate::node::{Node, contents};
use crate::postgres::Postgres;

/// Nothing in a fixture may expire or fall due, so lives are a century and `gone` is destroyed now.
const SET_UP: &[&str] = &[
    "identity grant admin --role signer --keys *",
    "identity grant admin --role exporter --keys *",
    "key create ds --algorithm picnic3-l1-ds --label team=büild",
    "sign --key ds message --out ds.sig",
    "key rotate ds",
    "key rotate ds --keep-primary",
    "key disable ds --key-version 3",
    "key create zkb --algorithm picnic-l1-full --prehash",
    "key create ml --algorithm ml-dsa-44",
    "key create slh --algorithm slh-dsa-shake-128f",
    "key create ec --algorithm ecdsa-p256 --prehash",
    "key create gone --algorithm ed25519 --exportable",
    "key wrapping-key --out wrapping.pem",
    "key export gone --wrapping-key wrapping.pem --out gone.wrapped",
    "key destroy gone --after 1s",
    "identity create alice --role signer --keys d* --out alice.toml",
    "identity limit alice --per-second 7",
    "identity create bob --role auditor --out bob.toml",
    "identity revoke bob",
    "ca init root --algorithm picnic3-l1-ds --subject CN=Root --days 36500 --out root.pem",
    "ca init web --parent root --algorithm ed25519 --subject CN=Web --days 36000 --permit \
     example.com",
    "ca profile set web lasting lasting.toml",
    "key csr ml --subject CN=Leaf --san www.example.com --out leaf.csr",
    "ca issue web --csr leaf.csr --profile-name lasting --request-id 1 --chain --out leaf.pem",
    "ca issue web --csr leaf.csr --profile-name lasting --chain --out revoked.pem",
    "ca revoke web --cert revoked.pem --reason superseded",
    "ca crl web --out web.crl",
    "key create rsa --algorithm rsa-pss-2048",
    "ca update web --ocsp on",
    "acme enable web --profile-name lasting --permit example.com --open",
    "acme key create web --comment old --once",
    "identity create carol --role approver --keys guarded --out carol.toml",
    "--profile carol.toml identity renew --self --out carol.toml",
    "identity create dave --role approver --keys guarded --out dave.toml",
    "identity grant dave --role issuer --keys web --profile-name lasting --permit example.com",
    "identity trust add job --issuer https://issuer.example --audience a --claim b=c --identity dave",
    "key create guarded --algorithm ed25519",
    "approval require guarded --approvals 2 --for sign --expires-after 1s",
];
const SIGNING_KEYS: [&str; 6] = ["ds", "zkb", "ml", "slh", "ec", "rsa"];
const VIEWS: &[&str] = &[
    "key list",
    "key show ds",
    "key show gone",
    "key public gone",
    "identity show alice",
    "identity show bob",
    "ca list",
    "ca chain web",
    "ca certs root",
    "ca certs web",
    "ca profile show web lasting",
    "acme key list web",
    "acme accounts web",
    "identity show dave",
    "identity trust list",
    "approval rules",
];

#[test]
fn what_each_release_stored_opens_whole() {
    released_fixtures()
        .iter()
        .for_each(|folder| opens_whole(folder));
}

#[test]
#[ignore = "needs PostgreSQL; `make test` runs it"]
fn what_each_release_stored_on_postgres_opens_whole() {
    released_fixtures()
        .iter()
        .for_each(|folder| dump_opens_whole(folder));
}

/// Copy what this leaves in `target/tmp/fixture` when a format changes.
#[test]
#[ignore = "needs PostgreSQL; `make test` runs it"]
fn what_this_version_stores_opens_whole() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixture");
    drop(fs::remove_dir_all(&folder));
    copy(&make().path(""), &folder);
    opens_whole(&folder);
    dump_opens_whole(&folder);
}

fn released_fixtures() -> Vec<PathBuf> {
    let folders = fs::read_dir(root().join("tests/fixtures")).unwrap();
    let mut folders: Vec<_> = folders.map(|entry| entry.unwrap().path()).collect();
    folders.retain(|folder| {
        folder
            .file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with("format-")
    });
    assert!(folders.iter().any(|folder| folder.ends_with("format-1")));
    folders
}

fn make() -> Node {
    let mut node = Node::with_files();
    node.picnicd("init", 0);
    node.write("shares", node.picnicd("seal add-shares", 0));
    node.write("message", "hello");
    node.write(
        "lasting.toml",
        "days = 35000\nkey_usage = ['digital-signature']\nnames = ['dns']",
    );
    node.start("--min-destruction-delay-seconds 1 --https-listen 127.0.0.1:0");
    SET_UP.iter().for_each(|line| drop(node.picnic(line, 0)));
    register_account(&node);
    node.picnic("sign --key guarded message --out guarded.sig", 3);
    eventually("it is destroyed", || {
        (view(&node, "key show gone")["state"] == "destroyed").then_some(())
    });
    for key in SIGNING_KEYS {
        node.picnic(&format!("key public {key} --out {key}.pem"), 0);
    }
    let views: Map<_, _> = VIEWS
        .iter()
        .map(|line| (line.to_string(), view(&node, line)))
        .collect();
    node.write("views.json", format!("{:#}\n", Value::from(views)));
    node.picnic("backup --out backup", 0);
    node.picnic("audit export --out log.jsonl", 0);
    node.stop(Signal::TERM);

    let moved = Node::with_files();
    let postgres = Postgres::start();
    copy(&node.path("data"), &moved.path("data"));
    moved.picnicd(&format!("migrate --database-url {}", postgres.url()), 0);
    node.write("postgres.sql", postgres.dump());
    node
}

fn copied(fixture: &Path) -> Node {
    let node = Node::with_files();
    copy(fixture, &node.path(""));
    node
}

fn opens_whole(fixture: &Path) {
    let directory = copied(fixture);
    Profile::load(directory.path("alice.toml")).unwrap();
    directory.picnicd("audit verify --public-key data/audit.pem log.jsonl", 0);
    keeps_its_log(&serves_everything(directory));

    let restored = copied(fixture);
    fs::remove_dir_all(restored.path("data")).unwrap();
    restored.picnicd("restore backup --shares shares", 0);
    restored.picnicd("seal add-key-file data/seal.key --shares shares", 0);
    serves_everything(restored);
}

fn dump_opens_whole(fixture: &Path) {
    let mut replica = copied(fixture);
    fs::remove_dir_all(replica.path("data/audit")).unwrap();
    for name in ["data/keys.db", "data/certificates.db"] {
        fs::remove_file(replica.path(name)).unwrap();
    }
    replica
        .postgres
        .insert(Postgres::start())
        .load(fs::File::open(fixture.join("postgres.sql")).unwrap());
    keeps_its_log(&serves_everything(replica));
}

fn serves_everything(mut node: Node) -> Node {
    // The fixture's own TLS certificates will have expired.
    node.picnicd("renew-certificate", 0);
    drop(fs::remove_file(node.path("data/admin.toml")));
    node.picnicd("admin-profile --identity today --out data/admin.toml", 0);
    node.start("");
    let views: Map<_, _> = serde_json::from_slice(&node.read("views.json")).unwrap();
    assert!(!views.is_empty());
    for (line, recorded) in &views {
        assert_keeps(recorded, &view(&node, line), line);
    }

    node.picnic("identity grant today --role signer --keys *", 0);
    node.picnic("verify --key ds message --signature ds.sig", 0);
    // Format 1 has no RSA key.
    let has_rsa = views["key list"].to_string().contains("rsa-pss");
    for key in SIGNING_KEYS
        .into_iter()
        .filter(|&key| key != "rsa" || has_rsa)
    {
        node.picnic(&format!("sign --key {key} message --out new.sig"), 0);
        node.picnic(
            &format!("verify --public-key {key}.pem message --signature new.sig"),
            0,
        );
    }
    if views.contains_key("approval rules") {
        let refusal = node.picnic("sign --key guarded message --out new.sig", 3);
        assert!(refusal.contains("APPROVAL_REQUIRED"), "{refusal}");
    }
    node.picnic("key import back gone.wrapped", 0);
    assert_eq!(
        view(&node, "key public back")["pem"],
        views["key public gone"]["pem"]
    );

    node.picnic(
        "ca issue web --csr leaf.csr --profile-name lasting --chain --out new.pem",
        0,
    );
    node.picnic("ca crl web --renew --out new.crl", 0);
    node.picnic("ca crl root --renew --out root.crl", 0);
    for (certificate, status) in [("new", 0), ("leaf", 0), ("revoked", 1)] {
        let line =
            format!("cert verify {certificate}.pem --ca root.pem --crl new.crl --crl root.crl");
        assert_eq!(
            node.picnic(&line, status).contains("superseded"),
            status == 1
        );
    }
    node
}

fn keeps_its_log(node: &Node) {
    let recorded = node.text("log.jsonl");
    let log = node.picnic("audit export", 0);
    assert!(recorded.lines().count() > SET_UP.len() / 2);
    assert_eq!(recorded.lines().find(|line| !log.contains(line)), None);
    node.picnicd("audit verify", 0);
}

/// A later version may add fields, and renews CRLs as time passes.
fn assert_keeps(recorded: &Value, now: &Value, place: &str) {
    match (recorded, now) {
        (Value::Object(fields), _) => {
            for (name, value) in fields.iter().filter(|(name, _)| *name != "crl") {
                assert_keeps(value, &now[name], &format!("{place}: {name}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => old
            .iter()
            .zip(new)
            .for_each(|(old, new)| assert_keeps(old, new, place)),
        _ => assert_eq!(recorded, now, "{place}"),
    }
}

fn view(node: &Node, line: &str) -> Value {
    serde_json::from_str(&node.picnic(&format!("--json {line}"), 0)).unwrap()
}

/// With the modes of a data directory, which git does not keep.
fn copy(from: &Path, to: &Path) {
    for (path, bytes) in contents(from) {
        let path: PathBuf = to.join(path.strip_prefix(from).unwrap());
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path.parent().unwrap())
            .unwrap();
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(path, PermissionsExt::from_mode(0o600)).unwrap();
    }
}

#[tokio::test]
async fn a_store_keeps_format_1_until_it_holds_what_the_first_release_would_misread() {
    for line in [
        "key create rsa --algorithm rsa-pkcs1-2048",
        "ca update root --ocsp on",
        "acme enable root --profile-name server --permit example.com",
    ] {
        let node = add_root(Node::with_files().initialized("").await);
        node.picnic("ca update root --ocsp off", 0);
        for format in [1, 2] {
            let options = SqliteConnectOptions::new().filename(node.path("data/keys.db"));
            let mut store = options.connect().await.unwrap();
            let stored = sqlx::query_scalar::<_, i64>("SELECT format FROM store");
            assert_eq!(
                stored.fetch_one(&mut store).await.unwrap(),
                format,
                "{line}"
            );
            node.picnic(&format!("backup --out {format}.backup"), 0);
            let first_line = format!("picnicd backup {format} ");
            assert!(
                node.read(&format!("{format}.backup"))
                    .starts_with(first_line.as_bytes())
            );
            if format == 1 {
                node.picnic(line, 0);
            }
        }
    }
}
