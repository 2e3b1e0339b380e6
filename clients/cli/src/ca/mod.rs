//! `picnic ca`

mod certificates;
mod describe;
mod profiles;
mod set_up;

use picnic_client::UpdatedCa;
use picnic_x509::Kind;
use serde_json::json;

use crate::arguments::{CaCommand, Destination, Format};
use crate::failure::Failure;
use crate::{Context, x509};

pub async fn run(context: &Context, command: CaCommand) -> Result<(), Failure> {
    let client = &context.client()?;
    let ca = match command {
        CaCommand::Init(arguments) => return set_up::init(context, client, arguments).await,
        CaCommand::Issue(arguments) => {
            return certificates::issue(context, client, arguments).await;
        }
        CaCommand::Profile(command) => return profiles::run(context, client, command).await,
        CaCommand::Delete { name } => return set_up::delete(context, client, &name).await,
        CaCommand::List => return describe::cas(context, &client.list_cas().await?),
        CaCommand::Chain { name, out } => {
            let chain = client.ca_chain(&name).await?;
            let destination = Destination {
                out,
                format: Format::Pem,
            };
            return destination.write(context, Kind::Certificate, &chain, json!({ "ca": name }));
        }
        CaCommand::Revoke {
            name,
            cert,
            serial,
            reason,
            unrecorded,
        } => {
            let which = certificates::to_revoke(cert, serial, unrecorded)?;
            return describe::revocation(
                context,
                &client.revoke(&name, which, reason.as_deref()).await?,
            );
        }
        CaCommand::Crl {
            name,
            renew,
            destination,
        } => {
            destination.check(context, None)?;
            if renew {
                client.renew_crl(&name).await?;
            }
            return destination.write(
                context,
                Kind::Crl,
                &[client.crl(&name).await?],
                json!({ "ca": name }),
            );
        }
        CaCommand::Certs {
            name,
            search,
            state,
            expires_before,
        } => {
            let filter = certificates::filter(search, state, expires_before);
            return certificates::list(context, client, &name, &filter).await;
        }
        CaCommand::Cert {
            name,
            serial,
            destination,
        } => {
            destination.check(context, None)?;
            return certificates::write(
                context,
                &destination,
                client.get_certificate(&name, &serial).await?,
            );
        }
        CaCommand::Renew {
            name,
            days,
            destination,
        } => {
            destination.check(context, None)?;
            return set_up::write_own(
                context,
                client,
                &destination,
                &client.renew_ca(&name, days).await?,
            )
            .await;
        }
        CaCommand::Csr { name, destination } => {
            destination.check(context, None)?;
            return destination.write(
                context,
                Kind::Request,
                &[client.ca_csr(&name).await?],
                json!({ "ca": name }),
            );
        }
        CaCommand::CrossSign {
            name,
            cert,
            days,
            destination,
        } => {
            destination.check(context, Some(&cert))?;
            let other = x509::read_der(&[cert], Kind::Certificate)?.remove(0);
            return certificates::write(
                context,
                &destination,
                client.cross_sign(&name, other, days).await?,
            );
        }
        CaCommand::SignTbs {
            name,
            file,
            destination,
        } => {
            destination.check(context, Some(&file))?;
            let body = x509::read(&file, Kind::Certificate, |body| Ok(body.to_vec()))?;
            return certificates::write(
                context,
                &destination,
                client.sign_tbs(&name, body).await?.0,
            );
        }
        CaCommand::Import(arguments) => set_up::import(context, client, arguments).await?,
        CaCommand::Show { name } => client.get_ca(&name).await?,
        CaCommand::Update {
            name,
            publishing,
            ocsp,
        } => {
            let base_url = publishing.base_url.as_deref();
            let UpdatedCa {
                ca, is_listening, ..
            } = client
                .update_ca_with_ocsp(&name, base_url, publishing.crl_life, ocsp)
                .await?;
            if ocsp == Some(true) && !ca.ocsp {
                return Err(Failure::bad_input("this server has no OCSP; upgrade it"));
            } else if ca.ocsp && !is_listening {
                context
                    .output
                    .warn("this server does not listen for OCSP; start it with --crl-listen ADDR");
            }
            ca
        }
        CaCommand::Install { name, cert } => {
            client
                .install_ca_chain(&name, x509::read_der(&cert, Kind::Certificate)?)
                .await?
        }
        CaCommand::Publish { name, crl } => {
            let [crl] = <[_; 1]>::try_from(x509::read_der(&[crl], Kind::Crl)?).map_err(|_| {
                Failure::bad_input("the file has several CRLs; keep the latest alone")
            })?;
            client.publish_crl(&name, crl).await?
        }
    };
    describe::ca(context, &ca)
}

/// Sets an option that was given.
fn with<Builder, T>(
    builder: Builder,
    value: Option<T>,
    set: impl FnOnce(Builder, T) -> Builder,
) -> Builder {
    match value {
        Some(value) => set(builder, value),
        None => builder,
    }
}
