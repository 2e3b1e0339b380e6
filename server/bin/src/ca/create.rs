//! New CAs.

use picnic_proto::v1::CreateCaRequest;
use picnic_proto::v1::create_ca_request::{Issuer, Key};
use picnic_x509::{Constraints, Template};

use super::records::{Credential, Der, Settings};
use super::settings::{self, NewKey};
use super::{Ca, about, crl, days, issue, renew};
use crate::auth::Permission;
use crate::call::Call;
use crate::error::ApiError;
use crate::keys::create::Material;
use crate::names::KeyName;

const ROOT_DAYS: u32 = 3650;
const INTERMEDIATE_DAYS: u32 = 1825;

/// The certificate is signed first, and then the key and the CA are stored together.
pub async fn create(call: &Call, request: CreateCaRequest) -> Result<KeyName, ApiError> {
    let name = call.key(&request.name)?;
    let mut settings = Settings::new(&request.base_url, request.crl_life)?;
    let subject = request.subject.parse().map_err(about("cannot use the subject"))?;
    let constraints = Constraints::parse(&request.permitted_names, &request.excluded_names)
        .map_err(about("cannot use the name constraints"))?;
    let issuer = request.issuer.filter(|issuer| *issuer != Issuer::External(false));
    let key = match request.key {
        None => return Err(ApiError::invalid("the CA has no key; set algorithm or existing_key")),
        Some(Key::ExistingKey(key)) => NewKey::existing(call, key)?,
        Some(Key::Algorithm(algorithm)) => {
            let algorithm = algorithm.parse()?;
            let material =
                call.service.compute(move || Material::generate(algorithm, None)).await?;
            NewKey::Material { material, exportable: request.exportable }
        }
    };
    key.check_room(&*call.records()?, &name)?;
    let own = key.signing_key(&*call.records()?, &name)?;

    let (path_length, usual_days) = match issuer {
        None => (request.path_length, ROOT_DAYS),
        Some(_) => (request.path_length.or(Some(0)), INTERMEDIATE_DAYS),
    };
    let (public, days) = (own.private.public_key(), days(request.days).unwrap_or(usual_days));
    let template = Template::of_ca(subject, (&public).into(), path_length, constraints, days);
    let chain = |der| Credential::Chain(vec![Der(der)]);
    let credential = match issuer {
        None => chain(issue::self_sign(call, &name, &settings, own, &template).await?),
        Some(Issuer::External(_)) => {
            Credential::Request(Der(renew::sign_request(call, &name, own, template).await?))
        }
        Some(Issuer::Parent(parent)) => {
            let parent = KeyName::new(&parent)?;
            call.require(Permission::ManageCa, &parent)?;
            settings.parent = Some(parent.to_string());
            let parent = Ca::load(&*call.records()?, &parent)?;
            chain(issue::certify(call, &parent, template, Default::default()).await?.der)
        }
    };
    let stored = name.clone();
    call.change(move |draft, event| {
        settings::store(draft, event, &stored, &key, settings, &credential)
    })
    .await?;
    crl::start(call, &name).await;
    Ok(name)
}
