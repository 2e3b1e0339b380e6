//! The dashboard and the alerts, against a real Prometheus.

use std::fs;

use serde_json::Value;

use crate::harness::{Process, Server, eventually, http_get, root, tool};
use crate::node::Node;
use crate::ports::{ReservedAddress, reserve_address};

struct Prometheus {
    _process: Process,
    _folder: tempfile::TempDir,
    address: ReservedAddress,
}

impl Prometheus {
    fn scraping(server: &Server) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let address = reserve_address();
        let config = format!(
            "scrape_configs: [{{job_name: picnicd, scrape_interval: 1s, static_configs: \
             [{{targets: ['{}']}}]}}]",
            server.metrics_address
        );
        fs::write(folder.path().join("prometheus.yml"), config).unwrap();
        let mut prometheus = tool("prometheus");
        prometheus.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--log.level=error",
        ]);
        let process = Process(
            prometheus
                .arg("--web.listen-address")
                .arg(&*address)
                .current_dir(&folder)
                .spawn()
                .unwrap(),
        );
        Self {
            _process: process,
            _folder: folder,
            address,
        }
    }

    /// The first result that is a number.
    fn value(&self, query: &str) -> Option<f64> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let (_, body) = http_get(&self.address, &format!("/api/v1/query?query={encoded}")).ok()?;
        let reply: Value = serde_json::from_str(&body).ok()?;
        assert_ne!(reply["errorType"], "bad_data", "{query}: {reply}");
        let values = reply["data"]["result"]
            .as_array()?
            .iter()
            .filter_map(|series| series["value"][1].as_str()?.parse().ok());
        values.into_iter().find(|value: &f64| value.is_finite())
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn metric_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("picnic_"))
}

#[tokio::test]
#[ignore = "needs Prometheus; `make test` runs it"]
async fn prometheus_scrapes_the_server() {
    let server = Server::start(&[]);
    server.client().sign("demo", "").await.unwrap();
    let prometheus = Prometheus::scraping(&server);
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
        assert_eq!(
            eventually(query, || prometheus.value(query)),
            1.0,
            "{query}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Prometheus and the card's simulator; `make test` runs it"]
async fn every_query_of_the_dashboard_and_every_metric_of_an_alert_has_data() {
    let node = crate::ca::add_root(Node::serving("--card l1:sim").await);
    let prometheus = Prometheus::scraping(node.server());
    let client = node.admin();
    let _load = tokio::spawn(async move {
        for _ in 0..2000 {
            let signature = client.sign("k", "").await.unwrap().signature;
            client.verify("k", "", signature).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    });
    let dashboard: Value = serde_json::from_str(&read("deploy/monitoring/dashboard.json")).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|panel| panel["targets"].as_array())
        .flatten();
    let queries: Vec<_> = targets
        .map(|target| target["expr"].as_str().unwrap())
        .collect();
    assert!(queries.len() > 20);
    for query in queries
        .into_iter()
        .chain(metric_names(&read("deploy/monitoring/alerts.yaml")))
    {
        let query = query
            .replace("$__rate_interval", "1m")
            .replace("$instance", ".+");
        eventually(&query, || prometheus.value(&query));
    }
    let manual = read("docs/monitoring.md");
    let metrics = node.server().get("/metrics").1;
    for family in metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        assert!(manual.contains(family), "{family} is not in the manual");
    }
}

#[test]
#[ignore = "needs Prometheus; `make test` runs it"]
fn every_alert_has_a_runbook_and_passes_a_test_in_which_it_fires() {
    let rules = read("deploy/monitoring/alerts.yaml");
    let tests = read("deploy/monitoring/alerts.test.yaml");
    let runbooks = read("docs/alerts.md");
    let alerts: Vec<_> = rules
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- alert: "))
        .collect();
    assert!(alerts.len() >= 7);
    for alert in alerts {
        let runbook = format!("docs/alerts.md#{}", alert.to_lowercase());
        assert!(
            rules.contains(&runbook)
                && tests.contains(&runbook)
                && runbooks.contains(&format!("## {alert}\n")),
            "{alert}"
        );
    }
    let output = tool("promtool")
        .args(["test", "rules", "alerts.test.yaml"])
        .current_dir(root().join("deploy/monitoring"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}
