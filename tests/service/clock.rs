//! A server whose time of day jumps, under libfaketime.

use std::time::Duration;

use jiff::Timestamp;
use picnic_client::KeyState;
use picnic_x509::Crl;

use crate::harness::{Server, binary, eventually, http_bytes, tool};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it needs libfaketime; `make test` runs it"]
async fn a_year_ahead_for_a_moment_raises_an_alert_and_leaves_no_trace_in_keys_or_crls() {
    let preload = tool("faketime")
        .args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])
        .output();
    let preload = String::from_utf8(preload.unwrap().stdout).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let offset_file = folder.path().join("offset");
    // Renamed into place, since the library reads the file at every look at the clock.
    let set_offset = |offset: &str| {
        let new = folder.path().join("new");
        std::fs::write(&new, offset).unwrap();
        std::fs::rename(new, &offset_file).unwrap();
    };
    set_offset("+0");
    let server = Server::launch(
        binary("picnicd")
            .args(["dev", "--crl-listen", "127.0.0.1:0", "--data-dir"])
            .arg(folder.path().join("data"))
            .env("LD_PRELOAD", preload.trim())
            .env("FAKETIME_TIMESTAMP_FILE", &offset_file)
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    );
    let server = server.unwrap();
    for line in [
        "ca init root --subject CN=root --algorithm ed25519",
        "key create old --algorithm ed25519",
        "key destroy old",
    ] {
        let mut command = binary("picnic");
        command.args(["--server", &server.address]);
        let output = command.args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let is_dated_ahead = || {
        let der = http_bytes(&server.crl_address, "/root.crl").unwrap().1;
        Crl::from_der(der).unwrap().this_update > Timestamp::now()
    };
    let client = server.client();

    set_offset("+365d");
    assert!(is_dated_ahead());
    client.sign("demo", "").await.unwrap();
    eventually("the jump is counted", || {
        (server.metric("picnic_clock_jumps_total") == 1.0).then_some(())
    });
    // Long enough for several rounds of destruction.
    tokio::time::sleep(Duration::from_secs(3)).await;
    set_offset("+0");

    assert!(!is_dated_ahead());
    let state = client.get_key("old").await.unwrap().state;
    assert_eq!(state, KeyState::DestructionScheduled);
    eventually("both jumps are counted", || {
        (server.metric("picnic_clock_jumps_total") == 2.0).then_some(())
    });
    assert_eq!(server.metric("picnic_crls_misdated_total"), 1.0);
    assert!(server.logs().contains("the clock jumped"));
}
