//! NIST's path validation suite, with its default inputs.

use std::io::Write;
use std::path::Path;

use super::*;

/// They are signed with DSA.
const UNSUPPORTED: [&str; 3] = ["4.1.4", "4.1.5", "4.1.6"];

fn validate(folder: &Path, certificates: &str, crls: &str, is_reversed: bool) -> Result<()> {
    let read = |kind: &str, name: &str| std::fs::read(folder.join(kind).join(name)).unwrap();
    let certificates = certificates
        .split(' ')
        .map(|name| Certificate::from_der(read("certs", name)));
    let mut certificates = certificates.collect::<Result<Vec<_>>>()?;
    let crls = crls
        .split(' ')
        .map(|name| Crl::from_der(read("crls", name)));
    let mut crls = crls.collect::<Result<Vec<_>>>()?;
    let subject = certificates.pop().unwrap();
    let (roots, intermediates) = certificates.split_at_mut(1);
    if is_reversed {
        intermediates.reverse();
        crls.reverse();
    }
    let policy = Policy {
        roots,
        intermediates,
        crls: &crls,
        requires_every_crl: true,
        at: "2020-01-01T00:00:00Z".parse().unwrap(),
        name: None,
        purpose: None,
    };
    policy.verify(&subject).map(drop)
}

#[test]
fn every_case_but_those_of_dsa_agrees() {
    let Some(shared) = std::env::var_os("PICNIC_SHARED_DIR").filter(|folder| !folder.is_empty())
    else {
        let notice =
            b"NOT RUN: NIST's path validation suite, because PICNIC_SHARED_DIR is not set\n";
        return std::io::stderr().write_all(notice).unwrap();
    };
    let folder = Path::new(&shared).join("pkits");
    let table = std::fs::read_to_string(folder.join("cases.tsv")).unwrap();
    let cases: Vec<Vec<_>> = table
        .lines()
        .skip(1)
        .map(|row| row.split('\t').collect())
        .collect();
    assert_eq!(cases.len(), 214);
    let mut wrong = Vec::new();
    for case in cases {
        let [name, is_valid, certificates, crls] = case[..] else {
            panic!("{case:?}");
        };
        for is_reversed in [false, true] {
            let result = validate(&folder, certificates, crls, is_reversed);
            let agrees = match &result {
                Err(Error::Unsupported(_)) => UNSUPPORTED.contains(&name),
                Err(Error::NotAllowed(_)) => is_valid == "no",
                Err(_) => false,
                Ok(()) => is_valid == "yes",
            };
            wrong.extend((!agrees).then(|| format!("{name}: {result:?}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
