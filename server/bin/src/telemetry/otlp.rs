//! The exporter of traces, from OpenTelemetry's standard variables. The SDK reads most by itself.

use anyhow::{Context, Result, bail};
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use picnic_store::directory;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

/// Returns `None` unless a collector is asked for. Spans wait in a bounded queue for a thread of
/// their
/// own, and are dropped when it is full.
pub fn provider() -> Result<Option<SdkTracerProvider>> {
    let endpoint = setting("ENDPOINT");
    let exporter = variable("OTEL_TRACES_EXPORTER");
    match exporter.map(|name| name.to_ascii_lowercase()).as_deref() {
        _ if is_true(variable("OTEL_SDK_DISABLED")) => return Ok(None),
        Some("none") => return Ok(None),
        None if endpoint.is_none() => return Ok(None),
        None | Some("otlp") => (),
        Some(other) => bail!("OTEL_TRACES_EXPORTER is {other:?}; use otlp or none"),
    }
    if let Some(other) = setting("PROTOCOL").filter(|name| !name.eq_ignore_ascii_case("grpc")) {
        bail!(
            "OTEL_EXPORTER_OTLP_PROTOCOL is {other:?}; use grpc, which collectors take on port \
             4317"
        );
    }
    let is_secure = endpoint.is_some_and(|url| match url.split_once("://") {
        Some((scheme, _)) => scheme.eq_ignore_ascii_case("https"),
        None => !is_true(setting("INSECURE")),
    });
    let builder = SpanExporter::builder().with_tonic();
    let builder = if is_secure {
        builder.with_tls_config(tls()?)
    } else {
        builder
    };
    let exporter = builder
        .build()
        .context("cannot export traces; check the OTEL_EXPORTER_OTLP variables")?;
    Ok(Some(
        SdkTracerProvider::builder()
            .with_resource(resource())
            .with_batch_exporter(exporter)
            .build(),
    ))
}

fn tls() -> Result<ClientTlsConfig> {
    let read = |name| {
        setting(name)
            .map(|path| directory::read_text(path.as_ref()))
            .transpose()
    };
    let config = match read("CERTIFICATE")? {
        Some(ca) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&*ca)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    match (read("CLIENT_CERTIFICATE")?, read("CLIENT_KEY")?) {
        (Some(certificate), Some(key)) => {
            Ok(config.identity(Identity::from_pem(&*certificate, &*key)))
        }
        (None, None) => Ok(config),
        _ => bail!(
            "set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY, or \
             neither"
        ),
    }
}

fn resource() -> Resource {
    let given = Resource::builder().build().get(&Key::new("service.name"));
    let builder = Resource::builder()
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    match given.is_some_and(|name| !name.as_str().starts_with("unknown_service")) {
        true => builder.build(),
        false => builder.with_service_name("picnicd").build(),
    }
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

fn is_true(value: Option<String>) -> bool {
    value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}
