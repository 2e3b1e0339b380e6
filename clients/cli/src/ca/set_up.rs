//! `picnic ca init` and `picnic ca import`

use picnic_client::{Ca, CaImport, CaState, Client, NewCa};
use picnic_x509::Kind;

use super::{describe, with};
use crate::arguments::{Destination, ImportArguments, InitArguments};
use crate::failure::Failure;
use crate::{Context, transfer, x509};

pub async fn init(
    context: &Context,
    client: &Client,
    arguments: InitArguments,
) -> Result<(), Failure> {
    let InitArguments {
        name,
        subject,
        publishing,
        destination,
        ..
    } = arguments;
    destination.check(context, None)?;
    let mut new = match arguments.key {
        Some(key) => NewCa::with_key(&name, &subject, key),
        None => NewCa::new(&name, &subject, &arguments.algorithm.unwrap_or_default()),
    };
    if arguments.external {
        new = new.external();
    }
    new = with(new, arguments.parent.as_deref(), NewCa::parent);
    new = with(new, arguments.days, NewCa::days);
    new = with(new, arguments.path_length, NewCa::path_length);
    new = with(new, publishing.base_url, NewCa::base_url);
    new = with(new, publishing.crl_life, NewCa::crl_life);
    new = arguments.permit.into_iter().fold(new, NewCa::permit);
    new = arguments.exclude.into_iter().fold(new, NewCa::exclude);
    let ca = client
        .create_ca(new.exportable(arguments.exportable))
        .await?;
    write_own(context, client, &destination, &ca).await
}

/// Writes its certificate, or the request for one.
pub async fn write_own(
    context: &Context,
    client: &Client,
    destination: &Destination,
    ca: &Ca,
) -> Result<(), Failure> {
    let (kind, command, der) = match ca.state {
        CaState::Pending => (Kind::Request, "csr", vec![client.ca_csr(&ca.name).await?]),
        _ => (
            Kind::Certificate,
            "chain",
            client
                .ca_chain(&ca.name)
                .await?
                .into_iter()
                .take(1)
                .collect(),
        ),
    };
    let written = destination.write(context, kind, &der, describe::ca_json(ca));
    written.map_err(|failure| {
        failure.adding(&format!(
            "; the server has it: picnic ca {command} {}",
            ca.name
        ))
    })
}

pub async fn import(client: &Client, arguments: ImportArguments) -> Result<Ca, Failure> {
    let ImportArguments {
        name,
        publishing,
        exportable,
        ..
    } = arguments;
    let chain = x509::read_der(&arguments.cert, Kind::Certificate)?;
    let crls = x509::read_der(&arguments.crl, Kind::Crl)?;
    let mut ca = match (arguments.private_key, arguments.key) {
        (Some(file), _) => CaImport::with_wrapped_key(
            &name,
            transfer::wrap(client, &file, None, exportable).await?,
        ),
        (None, Some(key)) => CaImport::with_key(&name, key),
        (None, None) => CaImport::publish_only(&name),
    };
    ca = chain.into_iter().fold(ca, CaImport::certificate);
    ca = crls.into_iter().fold(ca, CaImport::crl);
    ca = with(ca, arguments.crl_number, CaImport::crl_number);
    ca = with(ca, publishing.base_url, CaImport::base_url);
    ca = with(ca, publishing.crl_life, CaImport::crl_life);
    Ok(client.import_ca(ca.exportable(exportable)).await?)
}
