//! An ACME client. Each method does what the front end does for one request.

use std::net::IpAddr;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL;
use picnic_algorithms::{Engine, PrivateKey};
use picnic_x509::{Certificate, Dn, Extensions, Request as Csr, SignatureAlgorithm};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Service;
use crate::acme::{AuthorizationInfo, ChallengeType, OrderInfo, Problem, Request, Status};
use crate::tests::external_ca::new_key;

pub const URL: &str = "https://ca.example/acme/web/any";

pub struct Client<'a> {
    pub service: &'a Service,
    pub ca: &'a str,
    pub address: IpAddr,
    pub key: PrivateKey,
    /// Empty until it has registered.
    pub id: String,
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64URL.encode(bytes)
}

/// Its members are in the order of a thumbprint.
pub fn jwk(key: &PrivateKey) -> Value {
    json!({ "crv": "Ed25519", "kty": "OKP", "x": encode(key.public_key().to_raw()) })
}

/// A payload of `null` is the empty one.
pub fn jws(header: &Value, payload: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> Value {
    let protected = encode(header.to_string());
    let payload = if payload.is_null() {
        String::new()
    } else {
        encode(payload.to_string())
    };
    let signature = encode(sign(format!("{protected}.{payload}").as_bytes()));
    json!({ "protected": protected, "payload": payload, "signature": signature })
}

pub fn signed(key: &PrivateKey, header: &Value, payload: &Value) -> Value {
    jws(header, payload, |text| {
        Engine::best().sign(key, text).unwrap()
    })
}

pub fn csr(key: &PrivateKey, subject: &str, names: &[&str]) -> Vec<u8> {
    let extensions = Extensions {
        names: names.iter().map(|name| name.parse().unwrap()).collect(),
        ..Extensions::default()
    };
    let subject = if subject.is_empty() {
        Dn::default()
    } else {
        subject.parse().unwrap()
    };
    let public = key.public_key();
    let algorithm = SignatureAlgorithm::of(&public, None).unwrap();
    let unsigned = Csr::build(&subject, &(&public).into(), &extensions, algorithm).unwrap();
    unsigned
        .signed(&Engine::best().sign(key, &unsigned.body).unwrap())
        .unwrap()
}

pub fn identifiers(names: &[&str]) -> Value {
    let identifier = |name: &&str| {
        let kind = if name.parse::<IpAddr>().is_ok() {
            "ip"
        } else {
            "dns"
        };
        json!({ "type": kind, "value": name })
    };
    json!({ "identifiers": names.iter().map(identifier).collect::<Vec<_>>() })
}

impl Service {
    pub fn stranger(&self) -> Client<'_> {
        Client {
            service: self,
            ca: "web",
            address: [198, 51, 100, 1].into(),
            key: new_key(),
            id: String::new(),
        }
    }

    pub async fn account(&self) -> Client<'_> {
        let mut client = self.stranger();
        client.register(json!({})).await.unwrap();
        client
    }
}

impl Client<'_> {
    pub fn account_url(&self) -> String {
        format!("https://ca.example/acme/{}/account/{}", self.ca, self.id)
    }

    pub fn header(&self) -> Value {
        let mut header =
            json!({ "alg": "EdDSA", "url": URL, "nonce": self.service.acme.nonce().unwrap() });
        match self.id.is_empty() {
            true => header["jwk"] = jwk(&self.key),
            false => header["kid"] = self.account_url().into(),
        }
        header
    }

    pub async fn send(&self, body: &Value) -> Result<Request, Problem> {
        let acme = &self.service.acme;
        let visit = acme.visit(self.ca, self.address, "Test").await?;
        acme.authenticate(&visit, URL.parse().unwrap(), body.to_string().as_bytes())
            .await
    }

    pub async fn request(&self, payload: Value) -> Result<Request, Problem> {
        self.send(&signed(&self.key, &self.header(), &payload))
            .await
    }

    /// Returns whether the account is new.
    pub async fn register(&mut self, payload: Value) -> Result<bool, Problem> {
        self.id.clear();
        let (info, is_new) = self
            .service
            .acme
            .new_account(&self.request(payload).await?)
            .await?;
        self.id = info.id;
        Ok(is_new)
    }

    pub async fn order(&self, names: &[&str]) -> Result<OrderInfo, Problem> {
        self.service
            .acme
            .new_order(&self.request(identifiers(names)).await?)
            .await
    }

    pub async fn status(&self, order: &OrderInfo) -> Result<Status, Problem> {
        let request = self.request(Value::Null).await?;
        Ok(self
            .service
            .acme
            .order(&request, &order.account, &order.id)
            .await?
            .status)
    }

    pub fn key_authorization(&self, token: &str) -> String {
        format!(
            "{token}.{}",
            encode(Sha256::digest(jwk(&self.key).to_string()))
        )
    }

    pub async fn answer(
        &self,
        order: &OrderInfo,
        index: usize,
        kind: ChallengeType,
    ) -> Result<AuthorizationInfo, Problem> {
        let request = self.request(json!({})).await?;
        self.service
            .acme
            .challenge(&request, (&order.account, &order.id, index), kind)
            .await
    }

    /// Passes `dns-01` for a host name, and `http-01` for an address.
    pub async fn prove(&self, order: &OrderInfo, index: usize) {
        let AuthorizationInfo {
            identifier, token, ..
        } = &order.authorizations[index];
        let (network, name) = (&self.service.network, identifier.to_string());
        let proof = self.key_authorization(token);
        let kind = if name.parse::<IpAddr>().is_ok() {
            network.serve(
                &format!("http://{name}/.well-known/acme-challenge/{token}"),
                200,
                &proof,
            );
            ChallengeType::Http
        } else {
            let record = format!("_acme-challenge.{}", name.trim_start_matches("*."));
            let mut texts = network.texts.lock().unwrap();
            texts
                .entry(record)
                .or_default()
                .push(encode(Sha256::digest(proof)));
            ChallengeType::Dns
        };
        assert_eq!(
            self.answer(order, index, kind).await.unwrap().status,
            Status::Valid
        );
    }

    pub async fn ready_order(&self, names: &[&str]) -> OrderInfo {
        let order = self.order(names).await.unwrap();
        for index in 0..names.len() {
            self.prove(&order, index).await;
        }
        order
    }

    pub async fn finalize(&self, order: &OrderInfo, csr: &[u8]) -> Result<OrderInfo, Problem> {
        let request = self.request(json!({ "csr": encode(csr) })).await?;
        self.service
            .acme
            .finalize(&request, &order.account, &order.id)
            .await
    }

    pub async fn download(&self, serial: &str) -> Result<Vec<Certificate>, Problem> {
        let request = self.request(Value::Null).await?;
        let chain = self
            .service
            .acme
            .certificate_chain(&request, serial)
            .await?;
        Ok(Certificate::read(chain.as_bytes()).unwrap())
    }

    pub async fn certificate(&self, key: &PrivateKey, names: &[&str]) -> Certificate {
        let order = self.ready_order(names).await;
        let order = self.finalize(&order, &csr(key, "", names)).await.unwrap();
        self.download(&order.serial.unwrap())
            .await
            .unwrap()
            .remove(0)
    }

    pub async fn revoke(&self, certificate: &Certificate, reason: u32) -> Result<(), Problem> {
        let payload = json!({ "certificate": encode(certificate.der()), "reason": reason });
        self.service
            .acme
            .revoke(&self.request(payload).await?)
            .await
    }
}
