//! Other people's programs against the server.

use std::net::TcpListener;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::harness::{Process, Server, eventually, http_get, tool};

#[tokio::test]
async fn grpcurl_signs_through_reflection_alone() {
    let server = Server::start(&[]);
    let call = |request: &str, method: &str| {
        let output = tool("grpcurl")
            .args(["-plaintext", "-d", request, &server.address, method])
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let reply = call(r#"{"key": "demo", "message": "aGVsbG8="}"#, "picnic.v1.SignerService/Sign");
    let reply: Value = serde_json::from_str(&reply).expect(&reply);
    let signature = BASE64_STANDARD.decode(reply["signature"].as_str().unwrap()).unwrap();
    server.client().verify("demo", "hello", signature).await.unwrap();

    assert!(
        call(r#"{"key": "absent"}"#, "picnic.v1.SignerService/Sign")
            .contains(r#""reason": "KEY_NOT_FOUND""#)
    );
    assert!(call("{}", "grpc.health.v1.Health/Check").contains("\"SERVING\""));
}

#[tokio::test]
async fn prometheus_scrapes_the_server() {
    let server = Server::start(&[]);
    server.client().sign("demo", "").await.unwrap();

    let folder = tempfile::tempdir().unwrap();
    let config = format!(
        "scrape_configs: [{{job_name: picnicd, scrape_interval: 1s, static_configs: [{{targets: ['{}']}}]}}]",
        server.metrics_address
    );
    std::fs::write(folder.path().join("prometheus.yml"), config).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut prometheus = tool("prometheus");
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--log.level=error",
    ]);
    let _prometheus = Process(
        prometheus.arg("--web.listen-address").arg(&address).current_dir(&folder).spawn().unwrap(),
    );

    for query in [
        "up",
        "sum(picnic_signatures_total)",
        "picnic_request_duration_seconds_count",
        "picnic_queue_wait_seconds_count",
        "picnic_compute_duration_seconds_count",
        "picnic_batch_size_count",
        "picnic_cpu_tier_info",
        "count(picnic_queue_depth)",
    ] {
        let value = eventually(query, || {
            let (_, body) = http_get(&address, &format!("/api/v1/query?query={query}")).ok()?;
            Some(
                serde_json::from_str::<Value>(&body).ok()?["data"]["result"][0]["value"][1]
                    .as_str()?
                    .to_owned(),
            )
        });
        assert_eq!(value, "1", "{query}");
    }
}
