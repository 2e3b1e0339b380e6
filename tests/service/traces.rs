//! Traces, as a collector gets them.

use std::collections::HashSet;
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use picnic_proto::v1::SignRequest;
use picnic_proto::v1::signer_service_client::SignerServiceClient;
use prost::Message;
use rustix::process::Signal;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, ServerTlsConfig};
use tonic::{Request, Response};

use crate::harness::{Process, Server, eventually, root, tool};
use crate::node::{Node, holds};
use crate::ports::reserve_address;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<ExportTraceServiceRequest>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> tonic::Result<Response<ExportTraceServiceResponse>> {
        self.0.lock().unwrap().push(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

impl Collector {
    fn start(tls: Option<Identity>) -> (Self, String) {
        let collector = Self::default();
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let mut server = tonic::transport::Server::builder();
        let address = incoming.local_addr().unwrap();
        let url = format!(
            "{}://{address}",
            if tls.is_some() { "https" } else { "http" }
        );
        if let Some(identity) = tls {
            server = server
                .tls_config(ServerTlsConfig::new().identity(identity))
                .unwrap();
        }
        tokio::spawn(
            server.serve_with_incoming(TraceServiceServer::new(collector.clone()), incoming),
        );
        (collector, url)
    }

    fn spans(&self) -> Vec<Span> {
        let resources = self
            .0
            .lock()
            .unwrap()
            .clone()
            .into_iter()
            .flat_map(|export| export.resource_spans);
        resources
            .flat_map(|resource| resource.scope_spans)
            .flat_map(|scope| scope.spans)
            .collect()
    }

    fn bytes(&self) -> Vec<u8> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .flat_map(Message::encode_to_vec)
            .collect()
    }
}

fn traced(node: &Node, url: &str, more: &[(&str, &str)]) -> Result<Server, String> {
    let mut command = node.command("picnicd", "dev --workers 1 --log-level debug");
    Server::launch(
        command
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", url)
            .envs(more.iter().copied()),
    )
}

async fn sign(server: &Server, traceparent: &str) -> Vec<u8> {
    let mut request = Request::new(SignRequest {
        key: "demo".into(),
        message: "confidential".into(),
        ..Default::default()
    });
    request
        .metadata_mut()
        .insert("traceparent", traceparent.parse().unwrap());
    SignerServiceClient::new(server.channel())
        .sign(request)
        .await
        .unwrap()
        .into_inner()
        .signature
        .into()
}

/// A stop sends the spans that wait.
fn stop(mut server: Server) -> String {
    server.signal(Signal::TERM);
    assert!(server.wait().success());
    eventually("the logs end", || {
        Some(server.logs()).filter(|logs| logs.contains("stopped"))
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_callers_trace_goes_through_policy_queue_compute_and_audit_and_holds_no_message() {
    let node = Node::with_files();
    let (collector, url) = Collector::start(None);
    let server = traced(&node, &url, &[("OTEL_RESOURCE_ATTRIBUTES", "zone=north")]).unwrap();
    let signature = sign(&server, &format!("00-{TRACE}-{CALLER}-01")).await;
    server
        .client()
        .sign("confidential message", "")
        .await
        .unwrap_err();
    let logs = stop(server);

    let spans: Vec<_> = collector
        .spans()
        .into_iter()
        .filter(|span| hex::encode(&span.trace_id) == TRACE)
        .collect();
    let named = |name: &str| spans.iter().find(|span| span.name == name).expect(name);
    let call = named("picnic.v1.SignerService/Sign");
    assert_eq!(hex::encode(&call.parent_span_id), CALLER);
    let steps = ["admission", "policy", "queue", "compute", "audit"].map(named);
    assert!(steps.iter().all(|step| step.parent_span_id == call.span_id));
    assert!(steps.is_sorted_by_key(|step| step.end_time_unix_nano));
    assert_eq!(call.links[0].span_id, named("batch").span_id);

    let exported = collector.bytes();
    let log = std::fs::read_to_string(&node.segments()[0]).unwrap();
    assert!(
        ["picnicd", "north", "demo", "INVALID_KEY_NAME"]
            .iter()
            .all(|text| holds(&exported, text.as_bytes()))
    );
    assert!(logs.contains(TRACE) && log.contains(TRACE));
    for told in [&exported, logs.as_bytes()] {
        assert!(!holds(told, b"confidential") && !holds(told, &signature[..16]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_share_a_batch_link_to_one_span() {
    let node = Node::with_files();
    let (collector, url) = Collector::start(None);
    let server = traced(&node, &url, &[]).unwrap();
    let client = server.client();
    futures_util::future::try_join_all((0..64).map(|_| client.sign("demo", "")))
        .await
        .unwrap();
    stop(server);
    let spans = collector.spans();
    let batches: HashSet<_> = spans
        .iter()
        .filter(|span| span.name == "batch")
        .map(|span| (&span.trace_id, &span.span_id))
        .collect();
    let links: Vec<_> = spans
        .iter()
        .filter(|span| span.name.ends_with("/Sign"))
        .flat_map(|span| &span.links)
        .collect();
    assert!(links.len() == 64 && batches.len() < 64);
    assert_eq!(
        links
            .iter()
            .map(|link| (&link.trace_id, &link.span_id))
            .collect::<HashSet<_>>(),
        batches
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_standard_variables_are_obeyed() {
    let node = Node::with_files();
    let tls = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    node.write("collector.pem", tls.cert.pem());
    let trust = ("OTEL_EXPORTER_OTLP_CERTIFICATE", "collector.pem");
    let sampled = format!("00-{TRACE}-{CALLER}-01");
    for (variable, traceparent, is_exported) in [
        (("OTEL_SERVICE_NAME", "signer-7"), "not a traceparent", true),
        (
            ("OTEL_SERVICE_NAME", "signer-7"),
            &format!("00-{TRACE}-{CALLER}-00"),
            false,
        ),
        (("OTEL_TRACES_SAMPLER", "always_off"), &sampled, false),
        (("OTEL_SDK_DISABLED", "TRUE"), &sampled, false),
    ] {
        let (collector, url) = Collector::start(Some(Identity::from_pem(
            tls.cert.pem(),
            tls.signing_key.serialize_pem(),
        )));
        let server = traced(&node, &url, &[trust, variable]).unwrap();
        sign(&server, traceparent).await;
        assert_eq!(stop(server).contains(TRACE), traceparent.contains(TRACE));
        assert_eq!(collector.spans().is_empty(), !is_exported, "{variable:?}");
        assert_eq!(holds(&collector.bytes(), b"signer-7"), is_exported);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn exporters_are_a_list_and_an_unsupported_value_is_only_warned_of() {
    let node = Node::with_files();
    for (name, value, is_exported) in [
        ("OTEL_TRACES_EXPORTER", "otlp,console", true),
        ("OTEL_TRACES_EXPORTER", "zipkin", true),
        ("OTEL_TRACES_EXPORTER", "console, None,", false),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", true),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "snappy", true),
        ("OTEL_TRACES_SAMPLER", "xray", true),
        ("OTEL_SDK_DISABLED", "1", true),
    ] {
        let (collector, url) = Collector::start(None);
        let server = traced(&node, &url, &[(name, value)]).unwrap();
        sign(&server, &format!("00-{TRACE}-{CALLER}-01")).await;
        let logs = stop(server);
        let is_warning = |line: &&str| line.contains("WARN") && line.contains(name);
        assert_eq!(logs.lines().filter(is_warning).count(), 1, "{logs}");
        assert_eq!(collector.spans().is_empty(), !is_exported, "{value}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_has_the_current_rpc_attributes_beside_the_older_ones() {
    let node = Node::with_files();
    let (collector, url) = Collector::start(None);
    let server = traced(&node, &url, &[]).unwrap();
    let client = server.client();
    client.sign("demo", "").await.unwrap();
    client.get_key("absent").await.unwrap_err();
    client.seal().await.unwrap();
    client.list_keys().await.unwrap_err();
    stop(server);

    let spans = collector.spans();
    let text = |text: &str| Value::StringValue(text.to_owned());
    for (method, number, status, error) in [
        ("Sign", 0, "OK", None),
        ("GetKey", 5, "NOT_FOUND", None),
        ("ListKeys", 14, "UNAVAILABLE", Some("UNAVAILABLE")),
    ] {
        let span = spans.iter().find(|span| span.name.ends_with(method));
        let attribute = |key: &str| {
            let found = span?.attributes.iter().find(|one| one.key == key)?;
            found.value.clone()?.value
        };
        assert_eq!(attribute("rpc.system.name"), Some(text("grpc")));
        assert_eq!(attribute("rpc.response.status_code"), Some(text(status)));
        assert_eq!(attribute("error.type"), error.map(text));
        assert_eq!(attribute("rpc.system"), Some(text("grpc")));
        assert_eq!(attribute("rpc.method"), Some(text(method)));
        assert_eq!(
            attribute("rpc.grpc.status_code"),
            Some(Value::IntValue(number))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_collector_that_is_absent_or_never_reads_holds_up_neither_signing_nor_a_stop() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let absent = reserve_address();
    for address in [silent.local_addr().unwrap().to_string(), absent.to_string()] {
        let node = Node::with_files();
        // Far more spans than its queue takes, and an export that would wait for an hour.
        let settings = [
            ("OTEL_BSP_MAX_QUEUE_SIZE", "16"),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ];
        let server = traced(&node, &format!("http://{address}"), &settings).unwrap();
        let client = server.client();
        for _ in 0..100 {
            client.sign("demo", "").await.unwrap();
        }
        stop(server);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the OpenTelemetry Collector; `make test-full` runs it"]
async fn slow_the_opentelemetry_collector_gets_the_spans() {
    let node = Node::with_files();
    let address = reserve_address();
    let config = std::fs::read_to_string(root().join("deploy/compose/collector.yaml")).unwrap();
    node.write("collector.yaml", config.replace("0.0.0.0:4317", &address));
    let mut collector = tool("otelcol");
    collector
        .arg("--config")
        .arg(node.path("collector.yaml"))
        .stdout(Stdio::null());
    let _collector = Process(
        collector
            .stderr(std::fs::File::create(node.path("printed")).unwrap())
            .spawn()
            .unwrap(),
    );
    eventually("the collector listens", || {
        std::net::TcpStream::connect(&*address).ok()
    });

    let server = traced(
        &node,
        &format!("http://{address}"),
        &[("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")],
    )
    .unwrap();
    sign(&server, &format!("00-{TRACE}-{CALLER}-01")).await;
    stop(server);
    for name in [
        "picnic.v1.SignerService/Sign",
        "policy",
        "queue",
        "compute",
        "audit",
        "batch",
    ] {
        eventually(name, || {
            node.text("printed")
                .contains(&format!("{name} {TRACE}"))
                .then_some(())
        });
    }
}
