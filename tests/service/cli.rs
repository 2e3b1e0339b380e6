//! The `picnic` command.

mod overwriting;
mod proofs;
mod signed_files;
mod verifying;

use std::fs;
use std::io::Write;
use std::process::Stdio;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use picnic_x509::Certificate;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Server, binary, insecure_signature};
use crate::node::Node;

/// A folder that holds `message`, and a server to call.
struct Shell {
    folder: TempDir,
    server: Option<Server>,
    address: String,
}

impl Shell {
    fn new() -> Self {
        let server = Server::start(&[]);
        let shell = Self {
            folder: tempfile::tempdir().unwrap(),
            address: server.address.clone(),
            server: Some(server),
        };
        shell.write("message", "hello");
        shell
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.path().join(name)).unwrap()
    }

    /// Returns standard output after status 0 or 1, and standard error after any other.
    #[track_caller]
    fn pipe(&self, input: &[u8], line: &str, status: i32) -> Vec<u8> {
        let mut command = binary("picnic");
        command
            .args(line.split(' '))
            .env("PICNIC_SERVER", &self.address)
            .current_dir(self.folder.path());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            output.status.code(),
            Some(status),
            "{line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        if status < 2 {
            output.stdout
        } else {
            output.stderr
        }
    }

    #[track_caller]
    fn run(&self, line: &str, status: i32) -> String {
        String::from_utf8(self.pipe(b"", line, status)).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str, status: i32) -> Value {
        serde_json::from_str(&self.run(&format!("--json {line}"), status)).unwrap()
    }
}

#[test]
fn create_sign_and_verify_on_the_server_and_offline() {
    let mut shell = Shell::new();
    assert!(
        shell
            .run("key create release --algorithm PICNIC3_L3_DS", 0)
            .contains("picnic3-l3-ds")
    );
    assert_eq!(shell.run("key list", 0).lines().count(), 3);
    assert!(shell.run("algorithms", 0).contains("picnic3-l5-ds"));
    shell.run("sign --key release message --out signature", 0);
    shell.run("verify --key release message --signature signature", 0);
    shell.run("verify --key demo message --signature signature", 1);
    for format in ["pem", "der", "raw"] {
        shell.run(
            &format!("key public release --format {format} --out key.{format}"),
            0,
        );
    }
    assert_eq!(
        shell.run("key public release", 0).as_bytes(),
        shell.read("key.pem")
    );

    shell.server = None;
    for format in ["pem", "der", "raw"] {
        shell.run(
            &format!("verify --public-key key.{format} message --signature signature"),
            0,
        );
        shell.run(
            &format!("verify --public-key key.{format} key.pem --signature signature"),
            1,
        );
    }
    assert!(
        shell
            .run("sign --key release message --out signature", 4)
            .contains("cannot reach the server")
    );
    shell.run(
        "verify --public-key key.pem message --signature signature",
        0,
    );
}

#[test]
fn a_dash_is_standard_input() {
    let shell = Shell::new();
    let signature = shell.pipe(b"hello", "sign --key demo -", 0);
    shell.pipe(&signature, "verify --key demo message --signature -", 0);
    shell.write("signature", &signature);
    shell.pipe(b"hello", "verify --key demo - --signature signature", 0);
    shell.pipe(b"", "verify --key demo - --signature signature", 1);
    shell.pipe(
        shell.run("key public demo", 0).as_bytes(),
        "verify --public-key - message --signature signature",
        0,
    );
    assert!(
        shell
            .run("verify --key demo - --signature -", 2)
            .contains("only one input")
    );
}

#[test]
fn json_covers_results_and_errors() {
    let shell = Shell::new();
    let created = shell.json("key create release --algorithm picnic3-l1-ds", 0);
    assert_eq!(shell.json("key show release", 0), created);
    assert_eq!(
        shell.json("key list", 0)["keys"][1]["create_time"],
        created["create_time"]
    );
    assert_eq!(
        shell.json("key public release", 0)["pem"],
        shell.run("key public release", 0)
    );

    let signed = shell.json("sign --key release message --out signature", 0);
    assert_eq!(
        signed["signature"],
        BASE64_STANDARD.encode(shell.read("signature"))
    );
    let valid = json!({ "valid": true, "algorithm": "picnic3-l1-ds", "key_version": 1 });
    assert_eq!(
        shell.json("verify --key release message --signature signature", 0),
        valid
    );
    assert_eq!(
        shell.json("verify --key demo message --signature signature", 1),
        json!({ "valid": false })
    );
    assert_eq!(
        shell.json("key show absent", 2)["error"]["reason"],
        "KEY_NOT_FOUND"
    );
}

#[test]
fn bad_input_gets_its_status_and_its_cause() {
    let shell = Shell::new();
    shell.run("sign --key demo message --out signature", 0);
    shell.run("key public demo --out key.pem", 0);
    shell.write("base64", BASE64_STANDARD.encode(shell.read("signature")));
    shell.write("empty", "");
    shell.write("huge", vec![0; (16 << 20) + 1]);
    for (line, status, cause) in [
        (
            "verify --key demo message --signature empty",
            1,
            "not valid",
        ),
        (
            "verify --key demo message --signature /dev/zero",
            1,
            "not valid",
        ),
        (
            "verify --public-key key.pem message --signature base64",
            1,
            "decode it",
        ),
        (
            "verify --public-key message message --signature signature",
            2,
            "PEM",
        ),
        (
            "verify --public-key /dev/zero message --signature signature",
            2,
            "too large",
        ),
        ("verify message --signature signature", 2, "--public-key"),
        ("sign --key absent message", 2, "no key is named \"absent\""),
        ("sign --key a/b message", 2, "contains '/'"),
        ("sign --key demo absent", 2, "cannot read absent"),
        ("sign --key demo huge", 2, "limit of 16777216"),
        ("sign --key demo /dev/zero", 2, "limit of 16777216"),
        (
            "sign --key demo message --out ./message",
            2,
            "would be lost",
        ),
        (
            "sign --key demo message --out absent/signature",
            2,
            "cannot write",
        ),
        ("key create demo --algorithm picnic3-l1-ds", 2, "exists"),
        (
            "key create leaky --algorithm picnic3-l1",
            3,
            "picnic3-l1-ds",
        ),
        ("--server ftp://127.0.0.1:1 key list", 2, "http://"),
        ("--server 127.0.0.1:99999 key list", 2, "port"),
    ] {
        let output = shell.run(line, status);
        assert!(output.contains(cause), "{line}: {output}");
    }
    assert_eq!(shell.read("message"), b"hello");
}

#[test]
fn an_unrepaired_set_verifies_only_on_request() {
    let shell = Shell::new();
    let (key, signature) = insecure_signature("picnic3-l1", "picnic3-l1-ds", b"hello");
    shell.write("key.pem", key.to_pem());
    shell.write("signature", signature);
    let line = "verify --public-key key.pem message --signature signature";
    assert!(shell.run(line, 3).contains("--allow-insecure"));
    shell.run(&format!("{line} --allow-insecure"), 0);

    let (key, signature) = insecure_signature("picnic2-l5", "picnic-l5-fs", b"hello");
    shell.write("key.pem", key.to_pem());
    shell.write("signature", signature);
    shell.run(line, 3);
    shell.run(&format!("{line} --algorithm picnic2-l5"), 3);
    shell.run(
        &format!("{line} --algorithm picnic2-l5 --allow-insecure"),
        0,
    );
}

#[test]
fn many_files_each_get_a_signature_and_a_bad_one_stops_no_other() {
    let shell = Shell::new();
    let names: Vec<_> = (0..20).map(|index| format!("file-{index}")).collect();
    names.iter().for_each(|name| shell.write(name, name));
    let all = names.join(" ");
    assert!(
        shell
            .run(&format!("sign --key demo {all}"), 0)
            .contains("Signed 20 of 20")
    );
    let signed = shell.json(
        &format!("sign --key demo {all} --out-dir out --suffix .picnic"),
        0,
    );
    for (index, name) in names.iter().enumerate() {
        assert_eq!(signed["signed"][index]["out"], format!("out/{name}.picnic"));
        shell.run(
            &format!("verify --key demo {name} --signature {name}.sig"),
            0,
        );
        shell.run(
            &format!("verify --key demo {name} --signature out/{name}.picnic"),
            0,
        );
    }

    assert!(
        shell
            .run("sign --key demo absent message", 2)
            .contains("cannot read absent")
    );
    shell.run("verify --key demo message --signature message.sig", 0);
    let signature = shell.read("message.sig");
    for (line, cause) in [
        ("message message.sig", "which is to be signed"),
        ("message out/../message --out-dir out", "would share"),
        ("message -", "sign it alone"),
        ("message file-0 --out x", "--out-dir"),
    ] {
        let output = shell.run(&format!("sign --key demo {line}"), 2);
        assert!(output.contains(cause), "{line}: {output}");
    }
    shell.run("key disable demo", 0);
    assert!(
        shell
            .run("sign --key demo message file-0", 3)
            .contains("stopped after 0 of 2")
    );
    assert_eq!(shell.read("message.sig"), signature);
}

#[test]
fn help_has_examples_and_bash_completes_commands() {
    let shell = Shell::new();
    assert!(shell.run("sign --help", 0).contains("picnic sign --key"));
    shell.write("completions", shell.run("completions bash", 0));
    let script = "source completions; COMP_WORDS=(picnic key ro); COMP_CWORD=2; _picnic picnic ro \
                  key; echo $COMPREPLY";
    let completed = std::process::Command::new("bash")
        .args(["-c", script])
        .current_dir(shell.folder.path())
        .output()
        .unwrap();
    assert_eq!(completed.stdout, b"rotate\n");
}

#[test]
fn global_flags_have_their_own_heading() {
    for line in ["ca issue --help", "sign -h", "--help"] {
        let output = binary("picnic").args(line.split(' ')).output().unwrap();
        let help = String::from_utf8(output.stdout).unwrap();
        let (own, rest) = help.split_once("Global options:\n").expect(line);
        let global = rest.split("Examples:").next().unwrap();
        for flag in [
            "--server <",
            "--profile <",
            "--timeout <",
            "--retry <",
            "--wait",
            "--json",
            "--password-file <",
        ] {
            assert!(global.contains(flag) && !own.contains(flag), "{help}");
        }
        assert_eq!(global.matches("  --").count(), 7, "{help}");
    }
}

#[test]
fn a_new_version_of_a_cas_key_comes_with_advice_that_works() {
    let shell = Shell::new();
    let warning = |line: &str| {
        let mut command = binary("picnic");
        command.args(line.split(' ')).current_dir(&shell.folder);
        let output = command
            .env("PICNIC_SERVER", &shell.address)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    shell.run(
        "ca init root --algorithm ed25519 --subject CN=Root --out root.pem",
        0,
    );
    let key = picnic_algorithms::PrivateKey::generate("ed25519".parse().unwrap()).unwrap();
    shell.write("key.pem", &*key.to_pem());
    assert_eq!(warning("key rotate demo"), "");
    assert_eq!(warning("key show root"), "");
    for line in [
        "key rotate root",
        "key rotate root --keep-primary",
        "key import root key.pem --add-version",
        "key set-primary root --key-version 3",
    ] {
        let advice = warning(line);
        assert!(
            advice.contains("the version that it was created with"),
            "{line}"
        );
        assert!(
            advice.contains("picnic ca init NEW --key root --subject DN"),
            "{line}"
        );
    }
    shell.run(
        "ca init next --key root --subject CN=Next --out next.pem",
        0,
    );
    shell.run("ca cross-sign root --cert next.pem --out cross.pem", 0);
    shell.run("cert verify cross.pem --ca root.pem", 0);
    let versions =
        ["root", "next"].map(|ca| shell.json(&format!("ca show {ca}"), 0)["key_version"].clone());
    assert_eq!(versions, [1, 3]);
}

#[tokio::test]
async fn an_identity_expires_with_the_last_of_its_certificates() {
    let node = Node::serving("").await;
    node.picnic("identity create alice --days 10 --out first.toml", 0);
    node.picnic("identity renew alice --days 30 --out longest.toml", 0);
    node.picnic("identity renew alice --days 20 --out newest.toml", 0);
    node.picnic("identity grant alice --role auditor", 0);
    node.picnic("identity create outsider --external", 0);
    let expiry = |profile| {
        let certificates = Certificate::read(&node.read(profile)).unwrap();
        let own = certificates.iter().find(|one| !one.is_root()).unwrap();
        own.not_after.to_string()
    };
    let expected = [expiry("data/admin.toml"), expiry("longest.toml")];

    let text = node.picnic("identity list", 0);
    let last_column: Vec<_> = text
        .lines()
        .flat_map(|row| row.rsplit(' ').next())
        .collect();
    assert_eq!(
        last_column,
        ["EXPIRES", &expected[0], &expected[1], "unknown"]
    );
    let listed: Value = serde_json::from_str(&node.picnic("--json identity list", 0)).unwrap();
    let times = [0, 1, 2].map(|index| listed["identities"][index]["expire_time"].as_str());
    assert_eq!(times, [Some(&*expected[0]), Some(&*expected[1]), None]);
}

#[test]
fn a_keys_certificate_is_found_by_the_keys_name() {
    let shell = Shell::new();
    let root = shell.run("ca init root --algorithm ed25519 --subject CN=Root", 0);
    shell.run("key csr demo --subject CN=Demo --out demo.csr", 0);
    let leaf = shell.run("ca issue root --csr demo.csr --profile-name client", 0);
    assert_eq!(shell.run("key cert demo", 0), leaf.clone() + &root);
    assert!(shell.run("key cert demo --ca other", 2).contains("--ca"));

    shell.run("key rotate demo", 0);
    let error = shell.json("key cert demo", 2);
    assert_eq!(error["error"]["reason"], "CERTIFICATE_NOT_FOUND");
    let found = shell.json("key cert demo --key-version 1 --ca root", 0);
    assert_eq!(found["pem"], leaf + &root);
}
