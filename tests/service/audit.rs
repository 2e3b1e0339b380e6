//! What the log holds, and what verifying it detects.

use std::fs;
use std::sync::mpsc;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use picnic_client::AuditFilter;
use rustix::process::Signal;
use serde_json::json;

use crate::harness::Server;
use crate::node::{FAST, Node, contents, holds, sha256};

/// A line with its hash made right again, as a careful forger would leave it.
fn rehashed(line: &str) -> String {
    let (hashed, rest) = line.rsplit_once(",\"hash\":\"").unwrap();
    format!("{hashed},\"hash\":\"{}{}", sha256(hashed), &rest[64..])
}

fn hash_of(line: &str) -> &str {
    &line.rsplit_once(",\"hash\":\"").unwrap().1[..64]
}

#[tokio::test]
async fn the_log_says_who_made_a_signature_and_who_was_refused() {
    let node = Node::serving("").await;
    let alice = node.identity("alice@example.org", "signer", "k").await;
    node.admin().rotate_key("k").await.unwrap();
    let signature = alice
        .sign_batch([("k", "pay 100"), ("other", "")])
        .await
        .unwrap()
        .remove(0)
        .unwrap()
        .signature;
    node.write("signature", &signature);
    node.write("message", "pay 100");

    let records = node.records();
    let [signed, refused] = ["k", "other"].map(|key| {
        records
            .iter()
            .find(|record| record["action"] == "BatchSign" && record["key"] == key)
            .unwrap()
    });
    let expected = json!({
        "identity": "alice@example.org", "address": "127.0.0.1", "outcome": "OK", "key_version": 2,
        "message_sha256": sha256("pay 100"), "signature_sha256": sha256(&signature),
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| assert_eq!(&signed[name], value));
    assert_eq!(refused["outcome"], "PERMISSION_DENIED");
    assert!(
        records
            .iter()
            .any(|record| record["action"] == "CreateIdentity"
                && record["details"]["certificate"] == signed["certificate"])
    );

    for subject in [
        "--signature signature",
        "--message message",
        &format!("--signature-sha256 {}", sha256(&signature).to_uppercase()),
    ] {
        let found = node.picnic(&format!("audit find {subject}"), 0);
        assert!(
            found.contains("alice@example.org") && found.lines().count() == 2,
            "{found}"
        );
    }
    assert!(
        node.picnic("audit find --signature message", 2)
            .contains("no record")
    );
    assert_eq!(
        node.picnic(
            "audit export --identity alice@example.org --since 2020-01-01",
            0
        )
        .lines()
        .count(),
        2
    );
    assert_eq!(node.picnic("audit export --until 2020-01-01", 0), "");
}

#[tokio::test]
async fn dev_keeps_the_log_too() {
    let node = Node::with_files();
    let server = Server::start_in(&node.path("data"), &[]).unwrap();
    let signature = server.client().sign("demo", "").await.unwrap().signature;
    assert!(
        fs::read_to_string(&node.segments()[0])
            .unwrap()
            .contains(&sha256(signature))
    );
    node.picnicd("audit verify", 0);
}

#[tokio::test]
async fn an_edited_removed_or_reordered_record_is_detected() {
    let mut node = Node::with_files().initialized("").await;
    node.admin().sign_batch([("k", ""); 6]).await.unwrap();
    node.stop(Signal::TERM);
    node.picnicd("audit verify", 0);
    let segment = node.segments().remove(0);
    let honest: Vec<_> = fs::read_to_string(&segment)
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect();
    let blame = |line: &String| line.replace("\"identity\":\"admin\"", "\"identity\":\"alice\"");

    let rewrite_the_rest = |lines: &mut Vec<String>| {
        lines[5] = rehashed(&blame(&lines[5]));
        for index in 6..lines.len() {
            lines[index] = rehashed(
                &lines[index].replace(hash_of(&honest[index - 1]), hash_of(&lines[index - 1])),
            );
        }
    };
    type Edit<'a> = &'a dyn Fn(&mut Vec<String>);
    let edits: [(&str, Edit); 9] = [
        ("line 6: record 6 was edited", &|lines| {
            lines[5] = blame(&lines[5])
        }),
        ("rewritten", &|lines| lines[5] = rehashed(&blame(&lines[5]))),
        ("signature is not valid", &rewrite_the_rest),
        ("record 7 follows record 5", &|lines| drop(lines.remove(5))),
        ("reordered", &|lines| lines.swap(4, 5)),
        ("repeated", &|lines| lines.insert(4, lines[4].clone())),
        ("starts at record 2", &|lines| drop(lines.remove(0))),
        ("cut short", &|lines| lines.truncate(6)),
        ("is missing", &Vec::clear),
    ];
    for (cause, edit) in edits {
        let mut lines = honest.clone();
        edit(&mut lines);
        fs::write(
            &segment,
            lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        )
        .unwrap();
        node.refuses("audit verify", cause);
    }
}

#[tokio::test]
async fn an_export_verifies_offline_and_a_kept_checkpoint_shows_it_cut_short() {
    let node = Node::serving("").await;
    let auditor = Node::with_files();
    auditor.write("early", node.picnic("audit export", 0));
    node.admin().sign("k", "").await.unwrap();
    auditor.write("kept", node.picnic("audit checkpoint", 0));
    let export = node.picnic("audit export", 0);
    auditor.write("late", format!("\u{feff}{}", export.replace('\n', "\r\n")));
    auditor.write(
        "key.pem",
        node.admin()
            .status()
            .await
            .unwrap()
            .audit_public_key_pem
            .unwrap(),
    );
    assert_eq!(auditor.read("key.pem"), node.read("data/audit.pem"));

    auditor.picnicd(
        "audit verify --public-key key.pem late --checkpoint kept",
        0,
    );
    auditor.picnicd("audit verify --public-key key.pem early", 0);
    auditor.refuses(
        "audit verify --public-key key.pem early --checkpoint kept",
        "cut short",
    );
    // A replica's export starts with a witness, which shows a cut even with `--partial`.
    let chains: Vec<_> = export
        .lines()
        .filter(|line| !line.contains("\"witness-"))
        .collect();
    auditor.write("part", chains[..chains.len() - 1].join("\n"));
    auditor.refuses(
        "audit verify --public-key key.pem part",
        "does not end with a checkpoint",
    );
    auditor.picnicd("audit verify --public-key key.pem part --partial", 0);
    auditor.picnicd("init", 0);
    auditor.refuses(
        "audit verify --public-key data/audit.pem late",
        "not valid under this public key",
    );
}

#[tokio::test]
async fn a_whole_host_put_back_in_time_is_cut_short_of_a_kept_checkpoint() {
    let mut node = Node::with_files().initialized("").await;
    node.stop(Signal::TERM);
    let earlier = contents(&node.path("data"));
    node.start("");
    node.admin().sign("k", "").await.unwrap();
    node.write("kept", node.picnic("audit checkpoint", 0));
    node.stop(Signal::TERM);
    node.picnicd("audit verify --checkpoint kept", 0);
    earlier
        .iter()
        .for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    node.picnicd("audit verify", 0);
    node.refuses("audit verify --checkpoint kept", "cut short");
}

#[tokio::test]
async fn closed_segments_are_archived_and_verify_on_both_sides() {
    let node = Node::with_files()
        .initialized("--audit-segment-bytes 16384")
        .await;
    for _ in 0..4 {
        node.admin().sign_batch([("k", ""); 40]).await.unwrap();
    }
    node.picnic("audit checkpoint", 0);
    let segments = node.segments();
    assert!(segments.len() > 2);
    fs::rename(&segments[0], node.path("taken")).unwrap();
    node.refuses("audit verify", "those before it are missing");
    node.refuses("audit archive --to archive", "would hide damage");
    fs::rename(node.path("taken"), &segments[0]).unwrap();

    node.refuses("audit archive --to data/audit/old", "inside the log");
    node.picnicd("audit archive --to archive", 0);
    assert_eq!(node.segments(), segments[segments.len() - 1..]);
    node.admin().sign("k", "").await.unwrap();
    node.picnic("audit checkpoint", 0);
    node.picnicd("audit verify", 0);
    node.picnicd("audit verify --public-key data/audit.pem archive", 0);
    node.picnicd(
        "audit verify --public-key data/audit.pem archive data/audit",
        0,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_denied_calls_is_counted_and_not_written_out() {
    let node = Node::serving("").await;
    let flooder = node.identity("flooder", "signer", "none").await;
    for results in join_all((0..10).map(|_| flooder.sign_batch([("k", ""); 1000]))).await {
        assert!(results.unwrap().iter().all(Result::is_err));
    }
    let records = node.records();
    let written = records
        .iter()
        .filter(|record| record["identity"] == "flooder")
        .count();
    let counts = records
        .iter()
        .filter_map(|record| record["details"]["counts"].as_array())
        .flatten();
    assert_eq!(
        written as u64
            + counts
                .map(|count| count["calls"].as_u64().unwrap())
                .sum::<u64>(),
        10_000
    );
    assert!((1000..1100).contains(&written), "{written}");
}

#[tokio::test]
async fn the_server_never_vouches_for_a_log_that_was_made_anew() {
    let mut node = Node::with_files()
        .initialized("--audit-segment-bytes 16384")
        .await;
    node.stop(Signal::TERM);
    let segment = node.segments().remove(0);
    let mut forged = String::new();
    let mut previous = "0".repeat(64);
    let first = fs::read_to_string(&segment)
        .unwrap()
        .lines()
        .next()
        .unwrap()
        .to_owned();
    for sequence in 1..=100 {
        let line = first.replace("\"sequence\":1,", &format!("\"sequence\":{sequence},"));
        let line = rehashed(&line.replace(&"0".repeat(64), &previous));
        previous = hash_of(&line).to_owned();
        forged += &format!("{line}\n");
    }
    fs::write(&segment, forged).unwrap();
    for _ in 0..2 {
        node.start("");
        node.stop(Signal::TERM);
        node.refuses("audit verify", "rewritten");
    }
}

/// A server whose log has 10,000 more lines, so many times over, before its own.
async fn with_long_log(times: usize) -> Node {
    let node = Node::with_files().initialized("").await;
    node.admin().sign("k", "").await.unwrap();
    let log = fs::read_to_string(&node.segments()[0]).unwrap();
    let record = log.split_inclusive('\n').next_back().unwrap();
    node.write("lines", record.repeat(10_000));
    fs::create_dir(node.path("data/audit/earlier")).unwrap();
    for number in 0..times {
        let segment = node.path(&format!("data/audit/earlier/{number}.jsonl"));
        fs::hard_link(node.path("lines"), segment).unwrap();
    }
    node.admin().create_key("wanted", FAST).await.unwrap();
    node
}

#[tokio::test]
async fn a_search_reports_progress_while_nothing_matches() {
    let node = with_long_log(4).await;
    let mut filter = AuditFilter::default();
    filter.key = Some("wanted".to_owned());
    let (report, reports) = mpsc::channel();
    let download = node.admin().read_audit_log(filter).await.unwrap();
    let mut download = download.with_progress(move |records| report.send(records).unwrap());
    assert!(holds(
        &download.next().await.unwrap().unwrap(),
        b"CreateKey"
    ));
    assert!(download.next().await.unwrap().is_none());
    let reports: Vec<_> = reports.try_iter().collect();
    assert!(
        matches!(reports[..], [20_000, 40_000, last] if last > 40_000),
        "{reports:?}"
    );
}

#[tokio::test]
#[ignore = "slow; `make test-full` runs it"]
async fn slow_a_search_of_3_million_records_outlasts_the_timeout() {
    let node = with_long_log(300).await;
    let found = node.picnic("--timeout 10 audit export --key wanted", 0);
    assert_eq!(found.lines().count(), 1);
}

#[tokio::test]
async fn a_signature_is_found_in_each_form_and_a_file_under_each_prehash() {
    let node = Node::serving("").await;
    node.write("release", "version 1");
    node.picnic("sign --key k release --out k.sig", 0);
    for (key, algorithm, prehash, scalar_bytes) in [
        ("small", "ecdsa-p256", "sha256", 32),
        ("medium", "ecdsa-p384", "sha384", 48),
        ("large", "ecdsa-p384", "sha512", 48),
    ] {
        node.picnic(
            &format!("key create {key} --algorithm {algorithm} --prehash={prehash}"),
            0,
        );
        let json = node.picnic(&format!("--json sign --key {key} release"), 0);
        let signed: serde_json::Value = serde_json::from_str(&json).unwrap();
        let der = BASE64_STANDARD
            .decode(signed["signature"].as_str().unwrap())
            .unwrap();
        let bare = picnic_x509::ecdsa_from_der(&der, scalar_bytes).unwrap();
        let base64 = BASE64_STANDARD.encode(&der);
        for form in [
            json.into_bytes(),
            format!("\u{feff}{}\r\n{}\r\n", &base64[..64], &base64[64..]).into(),
            hex::encode_upper(&der).into(),
            BASE64_URL_SAFE_NO_PAD.encode(&bare).into(),
            format!("{}\n", hex::encode(&bare)).into(),
            bare,
        ] {
            node.write("form", form);
            let found = node.picnic("audit find --signature form", 0);
            assert!(found.lines().count() == 2 && found.contains(key), "{found}");
        }
    }
    let count = |flags: &str| {
        node.picnic(&format!("audit find {flags}"), 0)
            .lines()
            .count()
            - 1
    };
    assert_eq!(count("--message release"), 4);
    assert_eq!(count("--message release --key medium"), 1);
    node.write("k.hex", hex::encode(node.read("k.sig")));
    assert_eq!(count("--signature k.hex"), 1);
    assert!(
        node.picnic("audit find --signature release", 2)
            .contains("base64 or hex")
    );

    for (digest, alternatives) in [(Some(sha256("")), 9), (None, 1)] {
        let mut filter = AuditFilter::default();
        filter.message_sha256 = digest;
        filter.alternative_sha256 = vec![sha256(""); alternatives];
        let refusal = node.admin().read_audit_log(filter).await.unwrap_err();
        assert!(refusal.to_string().contains("at most 8"), "{refusal}");
    }
}
