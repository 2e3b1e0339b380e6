//! Flags, exit statuses, JSON fields and metrics that a release offered are still there.

use std::collections::BTreeSet;

use jiff::Timestamp;
use picnic_tests::assert_still_offered;
use picnic_x509::{Certificate, Extensions, Issuer, Request, Serial, Template};
use serde_json::Value;

use crate::harness::{Server, binary};
use crate::node::Node;

/// Every command that has a JSON result, and a failure of each kind. They run in order.
const COMMANDS: &str = "
    status
    algorithms
    device list
    identity grant admin --role exporter --keys *
    identity grant admin --role tbs-signer --keys *
    identity create alice --role signer --keys k --out alice.toml
    identity create outsider --external
    identity limit alice --per-second 100
    identity renew alice --out alice-2.toml
    identity ungrant alice --role signer --keys k
    identity show alice
    identity revoke outsider
    identity list
    key create moving --algorithm ed25519 --prehash --exportable --label team=a
    key label moving team=b
    key rotate moving
    key set-primary moving --key-version 1
    key public moving --out moving.pem
    key wrapping-key --out wrapping.pem
    key export moving --wrapping-key wrapping.pem --out moving.wrapped
    key export moving --unencrypted --out moving.key
    key import again moving.wrapped
    key import fresh fresh.key
    key disable moving
    key enable moving
    key destroy moving --key-version 2
    key show moving
    key cancel-destroy moving
    key list
    sign --key k message --out message.sig
    sign --key k message moving.pem --out-dir signatures
    verify --key k message --signature message.sig
    verify --key k moving.pem --signature message.sig
    verify --public-key moving.pem message --signature message.sig
    audit find --signature message.sig
    audit checkpoint
    key csr k --subject CN=Leaf --san www.example.com --out leaf.csr
    ca init root --algorithm ed25519 --subject CN=Root --base-url http://pki.example.com --out root.pem
    ca init web --parent root --algorithm ed25519 --subject CN=Web --permit example.com --out web.pem
    ca init far --external --algorithm ed25519 --subject CN=Far --out far.csr
    ca issue root --csr far.csr --profile-name intermediate --out far.pem
    ca install far --cert far.pem
    ca csr far
    ca renew web
    ca update web --crl-life 30d
    ca chain web
    ca profile set web own own.toml
    ca profile show web own
    ca profile list web
    ca profile delete web own
    ca issue web --csr leaf.csr --profile-name server --chain --out leaf.pem
    ca sign-tbs root body
    ca cross-sign root --cert far.pem
    cert verify leaf.pem --ca root.pem
    ca revoke web --cert leaf.pem --reason superseded
    ca certs web
    ca crl web --out web.crl
    ca import copy --publish-only --cert web.pem --crl web.crl
    ca publish copy --crl web.crl
    ca show web
    ca list
    cert verify leaf.pem --ca root.pem --crl web.crl
    cert show leaf.pem
    cert show web.pem
    cert show leaf.csr
    cert show web.crl
    backup --out backup
    key show absent
    key unknown-command
    --profile alice.toml key create mine --algorithm ed25519
    seal
    key list --prefix k
    unseal
";

#[test]
fn commands_keep_their_flags_variables_and_defaults() {
    let mut offered = BTreeSet::new();
    for program in ["picnic", "picnicd"] {
        list_flags(program, &mut offered);
    }
    assert_still_offered("flags", &offered);
}

/// Reads the help of a command, and then that of each command under it.
fn list_flags(command: &str, offered: &mut BTreeSet<String>) {
    let mut words = command.split(' ');
    let output = binary(words.next().unwrap())
        .args(words)
        .arg("-h")
        .output()
        .unwrap();
    let help = String::from_utf8(output.stdout).unwrap();
    offered.insert(command.to_owned());
    for section in help.split("\n\n") {
        let (title, entries) = section.split_once('\n').unwrap_or_default();
        // In a wide list, the description is on a line of its own.
        let entries = entries.replace("\n          ", "  ");
        for (position, entry) in entries.lines().enumerate() {
            let (form, description) = entry.trim().split_once("  ").unwrap_or((entry.trim(), ""));
            let name = match title {
                "Examples:" => continue,
                "Commands:" if form == "help" => continue,
                "Commands:" => {
                    list_flags(&format!("{command} {form}"), offered);
                    continue;
                }
                "Arguments:" => format!("{command} argument {position}"),
                _ => format!("{command} {}", form.split(" <").next().unwrap()),
            };
            for note in description
                .split('[')
                .skip(1)
                .filter_map(|note| note.split_once(']'))
            {
                match note.0.split_once(": ") {
                    Some(("env", variable)) => {
                        offered.insert(format!("{name} env {variable}"));
                    }
                    // A default that is described in words is not a value.
                    Some(("default", value)) if !value.contains(' ') => {
                        offered.insert(format!("{name} default {value}"));
                    }
                    Some(("possible values", values)) => {
                        offered.extend(
                            values
                                .split(", ")
                                .map(|value| format!("{name} takes {value}")),
                        );
                    }
                    _ => (),
                }
            }
            offered.insert(name);
        }
    }
}

#[tokio::test]
async fn commands_keep_their_exit_statuses_and_json_fields() {
    let node = Node::with_files().initialized("").await;
    let key = picnic_algorithms::PrivateKey::generate("ed25519".parse().unwrap()).unwrap();
    node.write("fresh.key", &*key.to_pem());
    node.write("message", "hello");
    node.write("own.toml", "days = 1\nkey_usage = ['digital-signature']");
    let mut offered = BTreeSet::new();
    for line in COMMANDS.trim().lines().map(str::trim) {
        if line.starts_with("ca sign-tbs") {
            node.write("body", certificate_body(&node));
        }
        let output = node
            .command("picnic", &format!("--json {line}"))
            .output()
            .unwrap();
        offered.insert(format!(
            "picnic {line}: exits {}",
            output.status.code().unwrap()
        ));
        for (stream, bytes) in [("stdout", output.stdout), ("stderr", output.stderr)] {
            for json in serde_json::Deserializer::from_slice(&bytes)
                .into_iter()
                .map_while(Result::ok)
            {
                list_fields(&format!("picnic {line}: {stream} "), &json, &mut offered);
            }
        }
    }
    for line in [
        "seal list",
        "audit verify",
        "init",
        "restore absent",
        "serve --workers none",
    ] {
        let status = node.command("picnicd", line).output().unwrap().status;
        offered.insert(format!("picnicd {line}: exits {}", status.code().unwrap()));
    }
    for record in node.records() {
        list_fields(
            &format!("audit record {}: ", record["action"]),
            &record,
            &mut offered,
        );
    }
    assert_still_offered("outputs", &offered);
}

fn certificate_body(node: &Node) -> Vec<u8> {
    let root = Certificate::read(&node.read("root.pem")).unwrap().remove(0);
    let Request { subject, key, .. } = Request::read(&node.read("leaf.csr")).unwrap();
    let template = Template {
        subject,
        key,
        extensions: Extensions::default(),
        days: 1,
    };
    let issuer = Issuer::new(vec![&root]);
    issuer
        .issue(&template, Serial::generate().unwrap(), Timestamp::now())
        .unwrap()
        .0
        .body
}

fn list_fields(path: &str, json: &Value, offered: &mut BTreeSet<String>) {
    let kind = match json {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(name, field)| list_fields(&format!("{path}.{name}"), field, offered));
            "an object"
        }
        Value::Array(items) => {
            items
                .iter()
                .for_each(|item| list_fields(&format!("{path}[]"), item, offered));
            "a list"
        }
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
    };
    offered.insert(format!("{path} is {kind}"));
}

#[tokio::test]
#[ignore = "needs the card's simulator; `make test` runs it"]
async fn metrics_keep_their_names_types_and_labels() {
    let server = Server::start(&["--backend", "fpga-sim"]);
    let client = server.client();
    let signature = client.sign("demo", "").await.unwrap().signature;
    client.verify("demo", "", signature).await.unwrap();

    let mut offered = BTreeSet::new();
    for line in server.get("/metrics").1.lines() {
        if let Some(typed) = line.strip_prefix("# TYPE ") {
            offered.insert(typed.to_owned());
        } else if let Some((name, rest)) = line.split_once('{') {
            let labels = rest.split_once('}').unwrap().0.split(',');
            offered.extend(
                labels.map(|label| format!("{name} has {}", label.split_once('=').unwrap().0)),
            );
        }
    }
    assert_still_offered("metrics", &offered);
}
