//! `picnic login`

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{CONTENT_TYPE, HOST};
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use picnic_algorithms::{Algorithm, PrivateKey};
use picnic_client::{Client, Profile};
use picnic_x509::Kind;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsConnector;
use zeroize::Zeroizing;

use crate::arguments::LoginArguments;
use crate::failure::{Failure, Status};
use crate::files::{Input, NewFile, require_one_standard_input};
use crate::output::{base64, printable};
use crate::{Context, x509};

/// A profile that starts with this is soon worthless, so the next login may replace it.
const HEADING: &str = "# Written by `picnic login`, which may replace it.\n";
/// Room for the server's limit, in UTF-16.
const MAX_TOKEN_FILE_BYTES: usize = 64 << 10;
const MAX_REPLY_BYTES: usize = 64 << 10;
const RETRY_PAUSE: Duration = Duration::from_secs(2);

pub async fn run(context: &Context, arguments: LoginArguments) -> Result<(), Failure> {
    let LoginArguments {
        url,
        ca,
        token_file,
        rule,
        out,
    } = arguments;
    require_one_standard_input([&ca, &token_file])?;
    let server = context.server.as_deref().ok_or_else(|| {
        Failure::bad_input("the profile needs the server's gRPC address; pass --server URL")
    })?;
    let url = read_url(&url)?;
    let ca = x509::read_pem(ca, Kind::Certificate)?;
    if token_file.to_string_lossy().starts_with("eyJ") && !token_file.exists() {
        return Err(Failure::bad_input(
            "a token was given as its file's name; put it in a file, or pipe it to --token-file -",
        ));
    }
    let token = Input::open(&token_file)?.into_text(MAX_TOKEN_FILE_BYTES, "the job's token")?;
    let is_earlier_login = out.is_file()
        && Input::open(&out)?
            .read_past(HEADING.len())?
            .starts_with(HEADING.as_bytes());
    let mut file = match is_earlier_login {
        true => NewFile::replacing(&out)?,
        false => NewFile::create(&out)?,
    };

    let key = PrivateKey::generate(Algorithm::EcdsaP256).map_err(|error| {
        Failure::new(Status::Unavailable, format!("cannot make a key: {error}"))
    })?;
    let request =
        json!({ "token": *token, "public_key": base64(&key.public_key().to_der()), "rule": rule });
    let mut reply = call(context, &url, &ca, request.to_string().into())
        .await
        .map_err(
            |failure| match token.starts_with("eyJ") && token.matches('.').count() == 2 {
                true => failure,
                false => {
                    failure.adding(". The file should hold one JWT and nothing else, and does not")
                }
            },
        )?;
    let certificate = reply["certificate"].as_str().unwrap_or_default().to_owned();
    let profile = Profile::new(server, ca, certificate, key.to_pem().to_string());
    // This connects to nothing, and finds a malformed address or reply.
    Client::from_profile(&profile)?;
    file.write(HEADING.as_bytes())?;
    file.write(Zeroizing::new(profile.to_toml()).as_bytes())?;
    file.finish()?;

    let field = |name: &str| printable(reply[name].as_str().unwrap_or_default());
    let text = format!(
        "Wrote {}, for \"{}\" until {}.",
        out.display(),
        field("identity"),
        field("expire_time")
    );
    reply
        .as_object_mut()
        .map(|fields| fields.shift_remove("certificate"));
    context.output.result(&text, &reply)
}

fn read_url(text: &str) -> Result<Uri, Failure> {
    let url = format!(
        "{}/login",
        text.trim().trim_end_matches('/').trim_end_matches("/login")
    );
    let url = url
        .parse()
        .ok()
        .filter(|url: &Uri| url.scheme_str() == Some("https"));
    url.ok_or_else(|| {
        Failure::bad_input(
            "--url must be like https://signer.example:8443, since the token is a secret",
        )
    })
}

/// Returns the reply to a login, which is safe to repeat.
async fn call(context: &Context, url: &Uri, ca: &str, body: Bytes) -> Result<Value, Failure> {
    let give_up = Instant::now() + context.retry_limit;
    loop {
        let answer = timeout(context.timeout, post(url, ca, body.clone())).await;
        let answer = answer.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let failure = match answer {
            Ok((StatusCode::OK, reply)) => return Ok(reply),
            Ok((status, reply)) => refusal(url, status, &reply["error"]),
            Err(cause) => Failure::new(
                Status::Unavailable,
                format!(
                    "cannot log in at {url} ({cause}); check --url, --ca and the server's --https-listen"
                ),
            ),
        };
        let may_pass = failure.status == Status::Unavailable || failure.retry_delay.is_some();
        if !may_pass || Instant::now() + RETRY_PAUSE > give_up {
            return Err(failure);
        }
        sleep(RETRY_PAUSE).await;
    }
}

fn refusal(url: &Uri, status: StatusCode, error: &Value) -> Failure {
    let (Some(reason), Some(message)) = (error["reason"].as_str(), error["message"].as_str())
    else {
        let message = format!("{url} gave the status {status}; check --url, or upgrade the server");
        return Failure::new(Status::Unavailable, message);
    };
    let exit = match status {
        StatusCode::BAD_REQUEST => Status::BadInput,
        StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS => Status::Refused,
        _ => Status::Unavailable,
    };
    Failure {
        retry_delay: (status == StatusCode::TOO_MANY_REQUESTS).then_some(RETRY_PAUSE),
        ..Failure::new(exit, printable(message)).because(reason)
    }
}

async fn post(
    url: &Uri,
    ca: &str,
    body: Bytes,
) -> Result<(StatusCode, Value), Box<dyn Error + Send + Sync>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca.as_bytes()).flatten());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();

    let authority = url.authority().ok_or("it has no host")?;
    let host = authority.host().trim_matches(['[', ']']);
    let socket = TcpStream::connect((host, authority.port_u16().unwrap_or(443))).await?;
    let name = ServerName::try_from(host.to_owned())?;
    let stream = TlsConnector::from(Arc::new(config))
        .connect(name, socket)
        .await?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);

    let request = Request::post(url.path())
        .header(HOST, authority.as_str())
        .header(CONTENT_TYPE, "application/json")
        .body(Full::new(body))?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = Limited::new(body, MAX_REPLY_BYTES)
        .collect()
        .await?
        .to_bytes();
    Ok((
        head.status,
        serde_json::from_slice(&body).unwrap_or_default(),
    ))
}
