//! The commands of `picnic ca` that issue, find and revoke.

use std::path::PathBuf;
use std::time::SystemTime;

use picnic_client::{CertificateFilter, CertificateState, Client, Issue, Issued, Revoke};
use picnic_x509::{Certificate, Kind, Request};

use super::{describe, with};
use crate::arguments::{Destination, IssueArguments, State};
use crate::failure::Failure;
use crate::{Context, x509};

pub async fn issue(
    context: &Context,
    client: &Client,
    arguments: IssueArguments,
) -> Result<(), Failure> {
    let IssueArguments {
        name,
        csr,
        profile_name,
        destination,
        ..
    } = arguments;
    destination.check(context, Some(&csr))?;
    let csr = x509::read(&csr, Kind::Request, Request::read)?;
    let mut issue = Issue::new(&name, csr.der().to_vec(), &profile_name);
    issue = arguments
        .san
        .into_iter()
        .fold(issue, Issue::name)
        .replace_names(arguments.only_san);
    issue = with(issue, arguments.subject, Issue::subject);
    issue = with(issue, arguments.days, Issue::days);
    issue = with(issue, arguments.request_id, Issue::request_id);
    write(
        context,
        &destination,
        client.issue(issue.with_chain(arguments.chain)).await?,
    )
}

/// With any chain but its root, which whoever verifies has already.
pub fn write(context: &Context, destination: &Destination, issued: Issued) -> Result<(), Failure> {
    let Issued {
        der,
        mut chain,
        certificate,
        ..
    } = issued;
    chain.retain(|der| !Certificate::from_der(der.clone()).is_ok_and(|issuer| issuer.is_root()));
    chain.insert(0, der);
    let written = destination.write(
        context,
        Kind::Certificate,
        &chain,
        describe::certificate_json(&certificate),
    );
    written.map_err(|failure| {
        failure.adding(&format!(
            "; it is on record: picnic ca cert NAME --serial {}",
            certificate.serial
        ))
    })
}

pub fn to_revoke(
    cert: Option<PathBuf>,
    serial: Option<String>,
    unrecorded: bool,
) -> Result<Revoke, Failure> {
    Ok(match (cert, serial.unwrap_or_default()) {
        (Some(file), _) => {
            Revoke::Certificate(x509::read_der(&[file], Kind::Certificate)?.remove(0))
        }
        (None, serial) if unrecorded => Revoke::UnrecordedSerial(serial),
        (None, serial) => Revoke::Serial(serial),
    })
}

pub async fn list(
    context: &Context,
    client: &Client,
    ca: &str,
    filter: &CertificateFilter,
) -> Result<(), Failure> {
    let recorded = client.list_certificates(ca, filter).await?;
    // Nobody knows when an unrecorded certificate expires.
    let unrecorded = match (filter.state, filter.expires_before) {
        (Some(CertificateState::Revoked), None) => {
            client
                .list_unrecorded_revocations(ca, filter.search.as_deref())
                .await?
        }
        _ => Vec::new(),
    };
    describe::certificates(context, &recorded, &unrecorded)
}

pub fn filter(
    search: Option<String>,
    state: Option<State>,
    expires_before: Option<SystemTime>,
) -> CertificateFilter {
    let mut filter = CertificateFilter::default();
    filter.search = search;
    filter.expires_before = expires_before;
    filter.state = state.map(|state| match state {
        State::Valid => CertificateState::Valid,
        State::Expired => CertificateState::Expired,
        State::Revoked => CertificateState::Revoked,
    });
    filter
}
