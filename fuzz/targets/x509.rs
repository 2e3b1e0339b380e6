//! The parsers of certificates, requests, CRLs, names and profiles never panic, and what a profile
//! lets through makes a certificate that can be read again.

#![no_main]

use std::sync::LazyLock;

use jiff::Timestamp;
use picnic_algorithms::{Algorithm, Engine, PrivateKey};
use picnic_x509::*;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// A root's certificate, a request and a CRL.
static SAMPLES: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| {
    let key = PrivateKey::from_raw(Algorithm::Ed25519, &[0; 32]).unwrap();
    let public = key.public_key();
    let serial = "01".parse::<Serial>().unwrap();
    let algorithm = SignatureAlgorithm::of(&public, None).unwrap();
    let limits = ["a.org", "10.0.0.0/8", "uri:.a.org", "email:a.org"].map(str::to_owned);
    let limits = Constraints::parse(&limits, &["b.a.org".to_owned()]).unwrap();
    let root = Template::of_ca(
        "CN=Root".parse().unwrap(),
        (&public).into(),
        Some(1),
        limits,
        9,
    );
    let (certificate, fields) = root.self_signed(&public, serial.clone(), NOW).unwrap();
    let names =
        ["c.a.org", "10.0.0.1", "s://c.a.org/d", "e@a.org"].map(|name| name.parse().unwrap());
    let extensions = Extensions {
        names: names.into(),
        ..Extensions::default()
    };
    let request = Request::build(
        &"CN=a.org".parse().unwrap(),
        &root.key,
        &extensions,
        algorithm.clone(),
    );
    let entry = CrlEntry {
        serial,
        time: NOW,
        reason: Reason::HOLD,
        invalid_since: Some(NOW),
    };
    let crl = CrlTemplate {
        number: 1,
        this_update: NOW,
        next_update: NOW,
    };
    let crl = crl.build(&fields, algorithm, std::iter::once(Ok::<_, Error>(entry)));
    [certificate, request.unwrap(), crl.unwrap()].map(|unsigned| {
        unsigned
            .signed(&Engine::best().sign(&key, &unsigned.body).unwrap())
            .unwrap()
    })
});

fn check(file: &[u8]) {
    static ROOT: LazyLock<Certificate> =
        LazyLock::new(|| Certificate::from_der(SAMPLES[0].clone()).unwrap());
    static PROFILE: LazyLock<Profile> = LazyLock::new(|| BUILT_IN_PROFILES[0].1.parse().unwrap());
    let issuer = Issuer::new(vec![&ROOT]);
    let issue = |template: Template| {
        if let Ok((unsigned, _)) = issuer.issue(&template, "02".parse().unwrap(), NOW) {
            Certificate::from_der(unsigned.signed(&[]).unwrap()).unwrap();
        }
    };
    for certificate in Certificate::read(file).unwrap_or_default() {
        drop(format!(
            "{} {} {}",
            certificate.subject, certificate.key, certificate.serial
        ));
        drop(Template::cross_signing(&certificate, None, &issuer, NOW).map(issue));
        let policy = Policy {
            roots: std::slice::from_ref(&*ROOT),
            intermediates: std::slice::from_ref(&certificate),
            crls: &[],
            requires_every_crl: false,
            at: NOW,
            name: None,
            purpose: None,
        };
        drop(policy.verify(&certificate));
        drop(order_chain(certificate, vec![ROOT.clone()], NOW));
    }
    if let Ok(Request {
        subject,
        key,
        extensions,
        ..
    }) = Request::read(file)
    {
        drop(
            PROFILE
                .apply(IssuanceRequest {
                    subject,
                    key,
                    extensions,
                    days: None,
                })
                .map(issue),
        );
    }
    drop((Crl::read(file), issuer.adopt(file.to_vec())));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    if let Some(mut file) = SAMPLES.get(usize::from(choice % 5)).cloned() {
        for &[low, high, byte] in bytes.as_chunks().0 {
            let place = usize::from(u16::from_le_bytes([low, high])) % file.len();
            file[place] = byte;
        }
        return check(&file);
    }
    check(bytes);
    let Ok(text) = str::from_utf8(bytes) else {
        return;
    };
    drop((
        text.parse::<Dn>(),
        text.parse::<Name>(),
        text.parse::<Subtree>(),
    ));
    drop((text.parse::<TypedSerial>(), text.parse::<Oid>()));
    drop((text.parse::<Serial>(), text.parse::<Profile>()));
});
