//! Client certificates of short life, and their renewal by their holders.

use std::net::Ipv4Addr;

use bytes::Bytes;
use jiff::SignedDuration;
use picnic_algorithms::{Algorithm, PrivateKey};
use picnic_x509::{Certificate, Name};

use super::assert_fails;
use super::caller::{Caller, grant};
use super::external_ca::{ExternalCa, leaf_template};
use super::server::{DAY, START};
use crate::access::Principal;
use crate::actions::ReadStatus;
use crate::error::ApiError;
use crate::identities::{self, ClientCertificateRequest, OwnRenewal};
use crate::reason::ErrorReason::*;

pub const HOUR: SignedDuration = SignedDuration::from_hours(1);
pub const SECOND: SignedDuration = SignedDuration::from_secs(1);

pub fn client_key() -> Bytes {
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    key.public_key().to_der().into()
}

impl Caller {
    /// Returns the holder of a client certificate, as TLS would have authenticated it.
    pub fn holding(&self, name: &str, file: &[u8]) -> Self {
        let certificate = Certificate::read(file).unwrap().remove(0);
        let (serial, address) = (certificate.serial.to_string(), Ipv4Addr::LOCALHOST.into());
        let principal = Principal::of_certificate(name, &serial, certificate.not_after, address);
        Self {
            server: self.server.clone(),
            principal: principal.holding(certificate.der()),
        }
    }

    /// Creates an identity, and returns the holder of a profile for it.
    pub async fn add_person(&self, name: &str, grants: &[&str]) -> Self {
        self.add_identity(name, grants).await;
        self.write_profile(name, None, None).await.unwrap()
    }

    pub async fn write_profile(
        &self,
        name: &str,
        valid_for: Option<SignedDuration>,
        renewable_for: Option<SignedDuration>,
    ) -> Result<Self, ApiError> {
        let request = ClientCertificateRequest {
            public_key: client_key(),
            valid_for,
            renewable_for,
        };
        let (_, pem) =
            identities::renew(&self.call().authorize_server()?, name.into(), request).await?;
        Ok(self.holding(name, pem.as_bytes()))
    }

    pub async fn renew_own(&self, key: Bytes) -> Result<(Self, OwnRenewal), ApiError> {
        let renewal = identities::renew_own(&self.call().authorize_server()?, key).await?;
        Ok((
            self.holding(self.principal.name(), renewal.pem.as_bytes()),
            renewal,
        ))
    }

    pub async fn renewed(&self) -> Self {
        self.renew_own(client_key()).await.unwrap().0
    }

    pub async fn grant(&self, name: &str, text: &str) {
        let manage = self.call().authorize_server().unwrap();
        identities::add_grant(&manage, name.into(), grant(text))
            .await
            .unwrap();
    }

    pub async fn ungrant(&self, name: &str, text: &str) {
        let manage = self.call().authorize_server().unwrap();
        identities::remove_grant(&manage, name.into(), grant(text))
            .await
            .unwrap();
    }

    pub async fn revoke_identity(&self, name: &str) {
        let manage = self.call().authorize_server().unwrap();
        identities::revoke(&manage, name.into()).await.unwrap();
    }

    pub fn status(&self) -> Result<(), ApiError> {
        self.call().authorize_server::<ReadStatus>().map(drop)
    }
}

async fn holder(
    valid_for: SignedDuration,
    renewable_for: Option<SignedDuration>,
) -> (Caller, Caller) {
    let admin = Caller::on_new_server().await;
    admin.add_identity("a", &[]).await;
    let holder = admin
        .write_profile("a", Some(valid_for), renewable_for)
        .await;
    (admin, holder.unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_lasts_as_little_as_a_second() {
    let (admin, brief) = holder(SECOND, None).await;
    brief.status().unwrap();
    admin.server.advance_clock(SECOND);
    assert_fails(brief.status(), Unauthenticated);
    for bad in [SECOND / 2, -SECOND, DAY * 3651] {
        assert_fails(
            admin.write_profile("a", Some(bad), None).await,
            InvalidRequest,
        );
        assert_fails(
            admin.write_profile("a", None, Some(bad)).await,
            InvalidRequest,
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renewal_lasts_as_long_again_but_never_past_the_limit() {
    let (admin, mut current) = holder(HOUR * 2, Some(HOUR * 4)).await;
    for end in [3, 4, 4] {
        admin.server.advance_clock(HOUR);
        let (next, renewal) = current.renew_own(client_key()).await.unwrap();
        assert_eq!(renewal.expires, START + HOUR * end);
        assert_eq!(renewal.renewable_until, START + HOUR * 4);
        assert_eq!(renewal.identity.identity.expires, Some(renewal.expires));
        assert!(renewal.identity.identity.created > START);
        current = next;
    }
    admin.server.advance_clock(HOUR);
    assert_fails(current.renew_own(client_key()).await, Unauthenticated);
}

#[tokio::test(flavor = "multi_thread")]
async fn by_default_a_renewal_gives_a_new_key_and_no_more_time() {
    let (admin, first) = holder(HOUR * 2, None).await;
    admin.server.advance_clock(HOUR);
    let key = client_key();
    let (second, renewal) = first.renew_own(key.clone()).await.unwrap();
    assert_eq!(renewal.expires, START + HOUR * 2);
    assert_fails(second.renew_own(key).await, InvalidRequest);
    first.status().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_later_limit_does_not_help_a_thief_and_an_earlier_one_stops_it() {
    let (admin, stolen) = holder(HOUR * 3, Some(HOUR * 4)).await;
    admin
        .write_profile("a", Some(HOUR), Some(DAY))
        .await
        .unwrap();
    admin.server.advance_clock(HOUR * 2);
    let (stolen, renewal) = stolen.renew_own(client_key()).await.unwrap();
    assert_eq!(renewal.expires, START + HOUR * 4);

    admin
        .write_profile("a", Some(SECOND), Some(SECOND))
        .await
        .unwrap();
    admin.server.advance_clock(SECOND);
    assert_fails(stolen.renew_own(client_key()).await, NotAllowed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_profile_keeps_the_identitys_limit_unless_it_outlasts_that() {
    let (admin, _) = holder(HOUR, Some(DAY)).await;
    for (life, limit) in [(HOUR, DAY), (DAY * 2, DAY * 2)] {
        let holder = admin.write_profile("a", Some(life), None).await.unwrap();
        let (_, renewal) = holder.renew_own(client_key()).await.unwrap();
        assert_eq!(renewal.renewable_until, START + limit);
    }
    let next = identities::next_expiry(&admin.server.vault).unwrap();
    assert_eq!(next, Some(START + DAY * 2));
    admin.revoke_identity("a").await;
    assert_eq!(identities::next_expiry(&admin.server.vault).unwrap(), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn another_cas_certificate_is_not_renewed_and_unknown_terms_are_refused() {
    let (admin, _) = holder(HOUR, Some(DAY)).await;
    let other = ExternalCa::root("other");
    let mut template = leaf_template("a", &other.key);
    let foreign = admin.holding("a", other.issue(&template).der());
    foreign.status().unwrap();
    assert_fails(foreign.renew_own(client_key()).await, NotAllowed);
    assert_fails(admin.renew_own(client_key()).await, NotAllowed);

    template.extensions.names = vec![Name::Uri("urn:picnicd:terms:e30".to_owned())];
    assert_fails(
        admin.holding("a", other.issue(&template).der()).status(),
        Unauthenticated,
    );
}
