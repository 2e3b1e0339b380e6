//! Reading requests, however they are written, and reading back responses.

use const_oid::db::rfc6960::ID_PKIX_OCSP_NONCE;
use der::asn1::{Any, OctetString};
use der::{Decode, Encode};
use jiff::{SignedDuration, Timestamp};
use picnic_algorithms::{Algorithm, Engine, PrivateKey};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use x509_cert::ext::Extension;

use super::request::Request;
use super::*;
use crate::{Certificate, Constraints, Error, Result, SignatureAlgorithm, Template};

const NOW: Timestamp = Timestamp::constant(1_900_000_000, 0);
const SHA1: &str = "06052b0e03021a";

fn root(seed: u8) -> (PrivateKey, Certificate) {
    let key = PrivateKey::from_raw(Algorithm::Ed25519, &[seed; 32]).unwrap();
    let public = key.public_key();
    let subject = "CN=Root".parse().unwrap();
    let template = Template::of_ca(subject, (&public).into(), None, Constraints::default(), 9);
    let serial = "80ff".parse().unwrap();
    let (unsigned, _) = template.self_signed(&public, serial, NOW).unwrap();
    let signature = Engine::best().sign(&key, &unsigned.body).unwrap();
    let der = unsigned.signed(&signature).unwrap();
    (key, Certificate::from_der(der).unwrap())
}

fn sequence(content: &str) -> String {
    format!("30{:02x}{content}", content.len() / 2)
}

/// A request with this hash algorithm and this serial number, each as DER in hex.
fn request(algorithm: &str, serial: &str) -> Vec<u8> {
    let hash = format!("0414{}", "ab".repeat(20));
    let id = sequence(&format!("{}{hash}{hash}{serial}", sequence(algorithm)));
    hex::decode((0..4).fold(id, |inner, _| sequence(&inner))).unwrap()
}

fn plain_request() -> Vec<u8> {
    request(&format!("{SHA1}0500"), "020105")
}

fn read_edited(edit: impl FnOnce(&mut Request)) -> Result<CertId> {
    let mut request = Request::from_der(&plain_request()).unwrap();
    edit(&mut request);
    read_request(&request.to_der().unwrap())
}

fn nonce(critical: bool, bytes: usize) -> Option<Vec<Extension>> {
    Some(vec![Extension {
        extn_id: ID_PKIX_OCSP_NONCE,
        critical,
        extn_value: OctetString::new(vec![7; bytes]).unwrap(),
    }])
}

#[test]
fn every_way_to_ask_about_one_certificate_gives_one_identifier() {
    let id = read_request(&plain_request()).unwrap();
    assert_eq!(id.serial().unwrap().to_string(), "05");
    assert_eq!(write_request(&id).unwrap(), plain_request());
    for other in [
        read_request(&request(SHA1, "020105")),
        read_edited(|request| request.body.version = Some(0)),
        read_edited(|request| request.body.extensions = nonce(false, 32)),
        read_edited(|request| request.body.list[0].extensions = nonce(false, 1)),
        read_edited(|request| request.body.requestor = Some(Any::null())),
        read_edited(|request| request.signature = Some(Any::null())),
    ] {
        assert_eq!(other.as_ref(), Ok(&id));
    }
}

#[test]
fn a_request_outside_the_profile_is_refused_with_the_cause() {
    let second = Request::from_der(&plain_request()).unwrap().body.list;
    let long = nonce(false, MAX_REQUEST_BYTES);
    for (cause, result) in [
        ("exactly one", read_edited(|r| r.body.list.clear())),
        ("exactly one", read_edited(|r| r.body.list.extend(second))),
        ("version", read_edited(|r| r.body.version = Some(1))),
        (
            "critical",
            read_edited(|r| r.body.extensions = nonce(true, 1)),
        ),
        (
            "critical",
            read_edited(|r| r.body.list[0].extensions = nonce(true, 1)),
        ),
        ("8192 bytes", read_edited(|r| r.body.extensions = long)),
        (
            "parameters",
            read_request(&request(&format!("{SHA1}0400"), "020105")),
        ),
        ("DER", read_request(&request(SHA1, "02020005"))),
        ("DER", read_request(&[plain_request(), vec![0]].concat())),
        ("DER", read_request(&[])),
    ] {
        let is_expected = matches!(&result, Err(Error::Invalid(text)) if text.contains(cause));
        assert!(is_expected, "{cause}: {result:?}");
    }
    let md5 = read_request(&request("06082a864886f70d0205", "020105"));
    assert!(matches!(md5, Err(Error::Unsupported(_))), "{md5:?}");
}

#[test]
fn a_response_reads_back_with_each_status_and_only_under_its_issuer() {
    let (key, issuer) = root(1);
    let reasons = "unspecified key-compromise ca-compromise affiliation-changed superseded \
                   cessation-of-operation certificate-hold privilege-withdrawn aa-compromise";
    let revoked = reasons.split(' ').map(|name| Status::Revoked {
        time: NOW - SignedDuration::from_hours(2),
        reason: name.parse().unwrap(),
    });
    let hashes = [IdHash::Sha1, IdHash::Sha256].into_iter().cycle();
    for (status, hash) in revoked.chain([Status::Good]).zip(hashes) {
        let response = Response {
            id: CertId::of(&issuer, &issuer, hash).unwrap(),
            status,
            produced_at: NOW,
            this_update: NOW - SignedDuration::from_hours(1),
            next_update: NOW + SignedDuration::from_hours(1),
        };
        assert_eq!(response.id.serial().unwrap(), issuer.serial);
        let algorithm = SignatureAlgorithm::of(&key.public_key(), None).unwrap();
        let unsigned = response.build(&issuer, algorithm).unwrap();
        let signature = Engine::best().sign(&key, &unsigned.body).unwrap();
        let der = successful(&unsigned, &signature).unwrap();
        assert_eq!(Response::verified(&der, &issuer), Ok(response));
        assert!(Response::verified(&der, &root(2).1).is_err());
    }
    assert!(Response::verified(&Refusal::TryLater.to_der(), &issuer).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(6960),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_request_is_refused_or_names_what_it_reads_back_as(
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        cut in prop::option::weighted(0.1, any::<prop::sample::Index>()),
    ) {
        let mut der = plain_request();
        for (place, byte) in edits {
            *place.get_mut(&mut der) = byte;
        }
        if let Some(cut) = cut {
            der.truncate(cut.index(der.len()));
            prop_assert!(read_request(&der).is_err());
        } else if let Ok(id) = read_request(&der) {
            prop_assert_eq!(read_request(&write_request(&id).unwrap()), Ok(id));
        }
    }
}
