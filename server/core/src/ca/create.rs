//! Creating CAs.

use picnic_algorithms::Algorithm;
use picnic_x509::{Constraints, SubjectKey, Template};

use super::approval::with_issuer;
use super::cas::Cas;
use super::describe::CaInfo;
use super::new_ca::{ExistingKey, KeySource, check_available, guards_of_new_ca, insert_ca};
use super::records::{Credential, Der, Settings};
use super::settings::Publishing;
use super::x509::x509_error;
use crate::access::Authorized;
use crate::actions::ManageCa;
use crate::approvals::{Details, Guard, guarded_by, require};
use crate::error::ApiError;
use crate::keys::KeyMaterial;

const ROOT_DAYS: u32 = 3650;
const INTERMEDIATE_DAYS: u32 = 1825;

/// What a new CA is to be.
pub struct CaSpec {
    /// Its key.
    pub key: NewCaKey,
    /// Who certifies it.
    pub issuer: CaIssuer,
    /// Its subject, as RFC 4514 text.
    pub subject: String,
    /// Its life, by default ten years for a root and five for any other.
    pub days: Option<u32>,
    /// How many CAs may follow below it, by default any number for a root and none for any other.
    pub path_length: Option<u32>,
    /// The name constraints that permit.
    pub permitted_names: Vec<String>,
    /// The name constraints that exclude.
    pub excluded_names: Vec<String>,
    /// How it publishes.
    pub publishing: Publishing,
}

/// The key of a new CA.
pub enum NewCaKey {
    /// A new key with the CA's name.
    Generate {
        /// Its algorithm.
        algorithm: Algorithm,
        /// Whether it may ever leave the server.
        exportable: bool,
    },
    /// A key that the server has.
    Existing(ExistingKey),
}

/// Who certifies a new CA.
pub enum CaIssuer {
    /// The CA itself, as a root.
    Itself,
    /// A CA here. The proof comes from [`crate::Authorization::also`].
    Parent(Authorized<ManageCa>),
    /// A CA elsewhere. The new one is pending until its certificate is installed.
    External,
}

impl Cas {
    /// Creates a CA. Its certificate is signed first, and then its key and the CA are stored
    /// together.
    ///
    /// # Errors
    /// Fails if the name or the key is taken, a field is malformed, or the parent is missing,
    /// cannot issue or does not allow such a CA.
    pub async fn create(
        &self,
        proof: &Authorized<ManageCa>,
        spec: CaSpec,
    ) -> Result<CaInfo, ApiError> {
        let mut settings = Settings::new(&spec.publishing, proof.now())?;
        let subject = spec
            .subject
            .parse()
            .map_err(x509_error("cannot use the subject"))?;
        let constraints = Constraints::parse(&spec.permitted_names, &spec.excluded_names)
            .map_err(x509_error("cannot use the name constraints"))?;
        let source = match spec.key {
            NewCaKey::Existing(key) => KeySource::existing(key)?,
            NewCaKey::Generate {
                algorithm,
                exportable,
            } => {
                let material = self
                    .compute
                    .run(proof.caller(), move || {
                        KeyMaterial::generate(algorithm, None)
                    })
                    .await?;
                KeySource::New {
                    material,
                    exportable,
                }
            }
        };
        check_available(&*proof.records()?, proof.name(), Some(&source))?;
        let key = source.signing_key(&*proof.records()?, proof.name())?;

        let (path_length, default_days) = match spec.issuer {
            CaIssuer::Itself => (spec.path_length, ROOT_DAYS),
            CaIssuer::Parent(_) | CaIssuer::External => {
                (spec.path_length.or(Some(0)), INTERMEDIATE_DAYS)
            }
        };
        let public_key = SubjectKey::from(&key.private.public_key());
        let template = Template::of_ca(
            subject,
            public_key,
            path_length,
            constraints,
            spec.days.unwrap_or(default_days),
        );
        let mut guards = guards_of_new_ca(proof.name(), Some(&source));
        let details = source.describe(Details::of("create-ca"), &*proof.records()?)?;
        let details = match &spec.issuer {
            CaIssuer::Itself => details.with("issuer", "(itself)"),
            CaIssuer::External => details.with("issuer", "(elsewhere)"),
            CaIssuer::Parent(parent) => {
                guards.push(Guard::ca(parent.name(), guarded_by::SIGNING_OR_MANAGING));
                with_issuer(details, parent)?.with("approval_rule", "none, until one is set")
            }
        };
        let details = details
            .with("subject", &spec.subject)
            .with("days", template.days)
            .with(
                "path_length",
                path_length.map_or("any".to_owned(), |most| most.to_string()),
            )
            .with_each("permit", &spec.permitted_names)
            .with_each("exclude", &spec.excluded_names);
        let cleared = require(proof, guards, spec.publishing.describe(details)).await?;

        let certificate = |der| Credential::Chain(vec![Der(der)]);
        let credential = match &spec.issuer {
            CaIssuer::Itself => certificate(
                self.self_sign(proof, &settings, key, &template, cleared)
                    .await?,
            ),
            CaIssuer::External => Credential::Request(Der(self
                .sign_request(proof, key, template, cleared)
                .await?)),
            CaIssuer::Parent(parent) => {
                settings.parent = Some(parent.name().to_string());
                certificate(self.certify(parent, template, cleared).await?.der)
            }
        };
        proof
            .change(move |draft, event, proof| {
                insert_ca(draft, event, proof, Some(&source), settings, &credential)
            })
            .await?;
        self.sign_first_crl(proof.name()).await;
        CaInfo::of(proof)
    }
}
