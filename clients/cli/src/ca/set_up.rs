//! `picnic ca init`, `picnic ca import` and `picnic ca delete`

use picnic_client::{Ca, CaImport, CaState, Client, DeletedCa, NewCa};
use picnic_x509::{Certificate, Kind};
use serde_json::json;

use super::{describe, with};
use crate::arguments::{Destination, ImportArguments, InitArguments};
use crate::failure::Failure;
use crate::private_key::{FileKey, PrivateKeyFile};
use crate::{Context, transfer, x509};

const IRREVERSIBLE: &str = "this cannot be undone";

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
    let way_back = if arguments.external {
        format!("until the CA has a certificate, `picnic ca delete {name}` frees it")
    } else {
        IRREVERSIBLE.to_owned()
    };
    let warning = ask_to_reserve(
        context,
        client,
        arguments.key.as_deref(),
        &way_back,
        arguments.yes,
    )
    .await?;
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
    if let Some(warning) = warning {
        context.output.warn(&warning);
    }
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

pub async fn import(
    context: &Context,
    client: &Client,
    arguments: ImportArguments,
) -> Result<Ca, Failure> {
    let ImportArguments {
        name,
        publishing,
        exportable,
        ..
    } = arguments;
    let mut chain = x509::read_der(&arguments.cert, Kind::Certificate)?;
    let key_file = (arguments.private_key.as_deref())
        .map(|path| PrivateKeyFile::read(path, arguments.algorithm, None))
        .transpose()?;
    if let Some(file) = &key_file {
        complete_chain(&mut chain, file)?;
    }
    let crls = x509::read_der(&arguments.crl, Kind::Crl)?;
    let warning = ask_to_reserve(
        context,
        client,
        arguments.key.as_deref(),
        IRREVERSIBLE,
        arguments.yes,
    )
    .await?;
    let mut ca = match (key_file, arguments.key) {
        (Some(file), _) => {
            CaImport::with_wrapped_key(&name, transfer::wrap(client, file.key, exportable).await?)
        }
        (None, Some(key)) => CaImport::with_key(&name, key),
        (None, None) => CaImport::publish_only(&name),
    };
    ca = chain.into_iter().fold(ca, CaImport::certificate);
    ca = crls.into_iter().fold(ca, CaImport::crl);
    ca = with(ca, arguments.crl_number, CaImport::crl_number);
    ca = with(ca, publishing.base_url, CaImport::base_url);
    ca = with(ca, publishing.crl_life, CaImport::crl_life);
    let imported = client.import_ca(ca.exportable(exportable)).await?;
    if let Some(warning) = warning {
        context.output.warn(&warning);
    }
    Ok(imported)
}

/// Adds the certificates that lie beside the key, unless `--cert` has given the CA's own. That may
/// be a newer one.
fn complete_chain(chain: &mut Vec<Vec<u8>>, file: &PrivateKeyFile) -> Result<(), Failure> {
    let has_own = match &file.key {
        FileKey::Clear(key, _) => chain.iter().any(|der| {
            Certificate::from_der(der.clone()).is_ok_and(|one| one.key.is_for(&key.public_key()))
        }),
        FileKey::Wrapped(_) => !chain.is_empty(),
    };
    if !has_own {
        chain.extend_from_slice(&file.certificates);
    }
    if chain.is_empty() {
        return Err(Failure::bad_input(format!(
            "{} holds no certificate; pass the CA's with --cert",
            file.name
        )));
    }
    Ok(())
}

pub async fn delete(context: &Context, client: &Client, name: &str) -> Result<(), Failure> {
    let DeletedCa { key, key_freed, .. } = client.delete_ca(name).await?;
    let fate = if key_freed {
        "is kept, and can sign messages.\nIf a parent has certified it all the same, have that certificate revoked"
    } else {
        "is kept, and still signs only for a CA"
    };
    context.output.result(
        &format!("Deleted the CA {name}. The key {key} {fate}."),
        &json!({ "name": name, "key": key, "key_freed": key_freed }),
    )
}

/// A key that a CA takes stops signing messages. A person is asked first. A script goes on, and is
/// to be given the returned warning once the CA exists.
async fn ask_to_reserve(
    context: &Context,
    client: &Client,
    key: Option<&str>,
    way_back: &str,
    is_agreed: bool,
) -> Result<Option<String>, Failure> {
    let Some(key) = key else {
        return Ok(None);
    };
    // If the key cannot be read, the call that takes it gives the better error.
    if client.get_key(key).await.is_ok_and(|key| key.ca_only) {
        return Ok(None);
    }
    let warning =
        format!("as a CA's key, \"{key}\" signs no messages, with any of its versions; {way_back}");
    if is_agreed || !context.output.is_interactive() {
        return Ok(Some(warning));
    }
    context.output.confirm(&warning).map(|()| None)
}
