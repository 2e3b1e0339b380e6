//! The exporter of traces, from OpenTelemetry's standard variables. The SDK reads most by itself.

use anyhow::{Context, Result, bail};
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use picnic_store::directory;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

/// Returns `None` unless a collector is asked for. Spans wait in a bounded queue for a thread of
/// their own, and are dropped when it is full.
///
/// As OpenTelemetry's specification requires, a value that is not supported gets a warning and is
/// ignored. These variables are often set for every service of a cluster at once.
pub fn provider() -> Result<Option<SdkTracerProvider>> {
    let endpoint = setting("ENDPOINT");
    let is_disabled = is_true("OTEL_SDK_DISABLED", variable("OTEL_SDK_DISABLED"));
    if is_disabled || !is_otlp_chosen().unwrap_or(endpoint.is_some()) {
        return Ok(None);
    }
    if let Some(other) = setting("PROTOCOL").filter(|name| !name.eq_ignore_ascii_case("grpc")) {
        tracing::warn!(
            "OTEL_EXPORTER_OTLP_PROTOCOL is {other:?}, which is ignored; traces use grpc, which \
             collectors take on port 4317"
        );
    }
    // The exporter ignores such a value too, but says nothing.
    let is_supported = |name: &String| ["gzip", "none"].contains(&&*name.to_ascii_lowercase());
    if let Some(other) = setting("COMPRESSION").filter(|name| !is_supported(name)) {
        tracing::warn!(
            "OTEL_EXPORTER_OTLP_COMPRESSION is {other:?}, which is ignored; use gzip or none"
        );
    }
    let is_secure = endpoint.is_some_and(|url| match url.split_once("://") {
        Some((scheme, _)) => scheme.eq_ignore_ascii_case("https"),
        None => !is_true("OTEL_EXPORTER_OTLP_INSECURE", setting("INSECURE")),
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

/// Reads the list of exporters. Returns `None` if it names neither `otlp` nor `none`.
fn is_otlp_chosen() -> Option<bool> {
    let list = variable("OTEL_TRACES_EXPORTER")?.to_ascii_lowercase();
    let mut is_chosen = None;
    for name in list.split(',').map(str::trim) {
        match name {
            "none" => is_chosen = Some(false),
            "otlp" => is_chosen = is_chosen.or(Some(true)),
            "" => (),
            other => tracing::warn!(
                "OTEL_TRACES_EXPORTER has {other:?}, which is ignored; use otlp or none"
            ),
        }
    }
    is_chosen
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

fn is_true(name: &str, value: Option<String>) -> bool {
    match value.map(|value| value.to_ascii_lowercase()).as_deref() {
        Some("true") => true,
        Some("false") | None => false,
        Some(other) => {
            tracing::warn!("{name} is {other:?}, which counts as false; use true or false");
            false
        }
    }
}
